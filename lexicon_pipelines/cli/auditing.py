"""Runs a command's audit, writes its report and prints its findings."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from multiprocessing.connection import Connection
from operator import attrgetter
from pathlib import Path

from lexicon_pipelines.audit.checks import CHECKS, Severity
from lexicon_pipelines.audit.report import counted, write_report
from lexicon_pipelines.audit.results import Summary, load_audit
from lexicon_pipelines.base.errors import ConfigError, OutputError
from lexicon_pipelines.cli.crawling import MAX_SITES_IN_DETAIL, Crawled, conclude, crawl_sites
from lexicon_pipelines.cli.sites import open_sites
from lexicon_pipelines.cli.terminal import EXIT_FLAGGED, say
from lexicon_pipelines.config.audit import parse_check
from lexicon_pipelines.config.environment import Environment, Location, output_folder
from lexicon_pipelines.config.run_options import RunOptions
from lexicon_pipelines.output.folder import SiteFolder
from lexicon_pipelines.output.storage import access, check_writable, replace_file

_SEVERITIES = {check.name: check.severity for check in CHECKS}


def audit_and_report(
    options: RunOptions,
    environment: Environment,
    run_process: Connection,
    *,
    report: str | None = None,
    fail_on: Iterable[str] = (),
    as_json: bool = False,
    fail_on_checks: bool = False,
) -> int:
    """Run the audit, print its summary and return the exit status."""
    failing = failing_checks(fail_on)
    file = None if report is None else report_file(report)
    crawled = crawl_sites(options, environment, run_process)
    audits = [result.audit for result in crawled.results if result.audit]
    _add_findings(crawled, audits)

    lines = list(summary_lines(audits))
    if file and audits and crawled.summary["status"] != "interrupted":
        try:
            _write_report(file, [audit.key for audit in audits], environment)
            lines.append(f"The report is {file}")
        except OutputError as error:
            lines.append(f"error: {error}")
            if crawled.summary["status"] == "completed":
                crawled.summary["status"] = "failed"
    elif reports := [site["report"] for site in crawled.summary["sites"].values() if site.get("report")]:
        lines.append(
            f"The report is {reports[0]}" if len(reports) == 1 else f"Reports are in {reports[0].parent.parent}"
        )

    exit_status = conclude(crawled, lines, as_json=as_json, fail_on_checks=fail_on_checks)
    if found := [name for name, total in crawled.summary["findings"].items() if total and name in failing]:
        say(f"--fail-on is met by {', '.join(found)}")
        return exit_status or EXIT_FLAGGED
    return exit_status


def failing_checks(fail_on: Iterable[str]) -> set[str]:
    """Return the checks that the values of --fail-on stand for. A severity includes the graver ones."""
    severities: list[str] = list(Severity)
    checks = set[str]()
    for word in (word.strip() for value in fail_on for word in value.split(",")):
        if word in severities:
            checks |= {check.name for check in CHECKS if severities.index(check.severity) <= severities.index(word)}
        else:
            try:
                checks.add(parse_check(word, severities))
            except ValueError as error:
                raise ConfigError(f"--fail-on: {error}") from None
    return checks


def report_file(name: str) -> Location:
    """Return the file that --report names, or raise now if it could not be written after the audit."""
    if not name.lower().endswith((".html", ".htm")):  # so that a slip cannot overwrite a config or a target list
        raise ConfigError(f"--report takes the name of an HTML file, such as report.html, not {name!r}")
    file = output_folder(name)
    try:
        with access(file):
            if isinstance(file, Path) and file.exists() and not file.is_file():
                raise OutputError(f"{file} is not a file")
        check_writable(file.parent)
    except OutputError as error:
        raise ConfigError(f"--report: {error}") from None
    return file


def _write_report(file: Location, keys: Iterable[str], environment: Environment) -> None:
    with open_sites(environment, None) as (database, site_ids):
        audits = [database.read(load_audit, site_ids[key]) for key in keys if key in site_ids]
    replace_file(file, partial(write_report, list(filter(None, audits))), lambda: None)


def _add_findings(crawled: Crawled, audits: Collection[Summary]) -> None:
    """Add the keys that only an audit's --json has."""
    crawled.summary.update(_findings(audits))
    output = output_folder(crawled.summary["output"])
    for audit in audits:
        site = crawled.summary["sites"][audit.key]
        report = SiteFolder(output, audit.key).report if "complete_through" in site else None
        site.update(_findings([audit]), left_out=audit.left_out, gaps=audit.gaps, report=report)


def _findings(audits: Collection[Summary]) -> dict[str, dict[str, int]]:
    """Add up the counts of each check that ran."""
    by_check = {name: [audit.counts[name] for audit in audits if name in audit.counts] for name in _SEVERITIES}
    return {
        key: {name: sum(map(attrgetter(field), counts)) for name, counts in by_check.items() if counts}
        for key, field in (("findings", "total"), ("new_findings", "new"), ("fixed_findings", "fixed"))
    }


def summary_lines(audits: Collection[Summary]) -> Iterator[str]:
    """Yield a headline for each site, and then one table of the checks that have something to say."""
    in_detail = audits if len(audits) <= MAX_SITES_IN_DETAIL else ()
    yield from (f"{audit.key}: {_headline([audit])}" for audit in in_detail)
    if len(audits) > 1:
        yield f"{len(audits):,} sites: {_headline(audits)}"
    totals, new, fixed = _findings(audits).values()
    for name, total in totals.items():
        if total or fixed[name]:
            yield f"  {_SEVERITIES[name]:<9}{name:<26}{total:>7,}{_changes(new[name], fixed[name])}"
    for audit in in_detail:
        for reason in dict.fromkeys(audit.left_out.values()):
            names = [name for name, its_reason in audit.left_out.items() if its_reason == reason]
            yield f"{audit.key}: left out {', '.join(names)}. {reason}"
    yield from (f"warning: {audit.key}: {gap}" for audit in audits for gap in audit.gaps)


def _headline(audits: Collection[Summary]) -> str:
    totals = {severity: sum(audit.sum_of(severity).total for audit in audits) for severity in Severity}
    findings = ", ".join(counted(total, severity) for severity, total in totals.items() if total) or "no findings"
    counts = [audit.sum_of(*Severity) for audit in audits]
    changes = _changes(sum(each.new for each in counts), sum(each.fixed for each in counts))
    return f"{findings} in {counted(sum(audit.pages for audit in audits), 'page')}{changes}"


def _changes(new: int, fixed: int) -> str:
    changes = [f"{count:,} {word}" for word, count in (("new", new), ("fixed", fixed)) if count]
    return f" ({', '.join(changes)})" if changes else ""
