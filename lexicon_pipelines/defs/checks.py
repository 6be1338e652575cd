"""Defines the asset checks. Each names every site that is flagged, whichever sites its run has crawled."""

from collections.abc import Iterator, Mapping, Sequence

from dagster import AssetCheckEvaluation, AssetCheckSeverity, AssetCheckSpec, AssetExecutionContext
from sqlalchemy import Connection

from lexicon_pipelines.audit.checks import CHECKS as AUDIT_CHECKS
from lexicon_pipelines.audit.checks import Severity
from lexicon_pipelines.audit.results import Summary
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling import checks
from lexicon_pipelines.crawling.checks import Check
from lexicon_pipelines.crawling.site import SiteResult
from lexicon_pipelines.defs.instance import PARTITIONS
from lexicon_pipelines.defs.metadata import table
from lexicon_pipelines.defs.partition_names import is_key
from lexicon_pipelines.defs.tables import AUDIT_FINDINGS
from lexicon_pipelines.store import audits, flags
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.flags import Flag

_MAX_FLAGS_IN_TABLE = 100
_MAX_FLAGS_IN_DESCRIPTION = 3
_MAX_MESSAGE_CHARS = 300


def _check(check: Check, stage: Stage, description: str) -> AssetCheckSpec:
    return AssetCheckSpec(check.value, asset=stage.value, description=description)


_NEW_ERRORS = AssetCheckSpec(
    "new_errors", asset=AUDIT_FINDINGS, description="No site's latest audit has an error that the one before did not."
)
CHECKS = (
    _check(
        Check.URL_DROP,
        Stage.DISCOVER,
        f"No site has lost {checks.URL_DROP_PERCENT}% of its URLs. A run with `accept_url_drop` accepts a drop.",
    ),
    _check(
        Check.FAILURE_SHARE, Stage.FETCH, f"At most {checks.MAX_FAILED_PERCENT}% of any site's listed pages failed."
    ),
    _check(Check.TITLE_COVERAGE, Stage.FETCH, f"{checks.MIN_TITLED_PERCENT}% of each site's HTML pages have a title."),
    _NEW_ERRORS,
)


def evaluate(
    context: AssetExecutionContext, database: Database, results: Sequence[SiteResult]
) -> Iterator[AssetCheckEvaluation]:
    """Yield the selected checks as events, since Dagster cannot place check results in a run without partitions."""
    checks.judge_unchecked_sites(database)
    if unplanned := [each for each in results if each.plan is None and each.has_failed and is_key(each.key)]:
        database.write(_flag_unplanned, unplanned)
    specs = [spec for spec in CHECKS if spec.key in context.selected_asset_check_keys]
    keys = {result.key for result in results}

    def shown(flagged: dict[str, list[Flag]]) -> dict[str, list[Flag]]:
        """Deleting its partition is how the UI drops a site."""
        known = keys.union(context.instance.get_dynamic_partitions(PARTITIONS)) if flagged else ()
        return {key: own for key, own in flagged.items() if key in known}

    if of_crawls := [spec for spec in specs if spec is not _NEW_ERRORS]:
        flagged, site_count = shown(database.read(flags.of_sites)), database.read(flags.site_count)
        yield from (_evaluation(spec, flagged, site_count, keys) for spec in of_crawls)
    is_wanted = _NEW_ERRORS in specs or any(result.audit for result in results)  # `crawl_job` audits for the API
    if is_wanted and (summaries := database.read(audits.summaries)):
        flagged = {key: own for key in summaries if (own := _new_errors(Summary.model_validate(summaries[key])))}
        yield _evaluation(_NEW_ERRORS, shown(flagged), len(summaries), keys)


def _new_errors(audit: Summary) -> list[Flag]:
    errors = {check.name for check in AUDIT_CHECKS if check.severity is Severity.ERROR}
    named = [f"{counts.new:,} {name}" for name, counts in audit.counts.items() if name in errors and counts.new]
    return [Flag(_NEW_ERRORS.name, f"new errors: {', '.join(named)}", audit.audited_at)] if named else []


def _flag_unplanned(connection: Connection, results: Sequence[SiteResult]) -> None:
    """Flag the sites that never reached the crawler."""
    for result in sorted(results, key=lambda result: result.key):  # one order of locks for everyone
        result.flags = checks.flag_unstarted(connection, result.key, result.attempt)


def _evaluation(
    spec: AssetCheckSpec, flagged: Mapping[str, list[Flag]], site_count: int, keys_of_run: set[str]
) -> AssetCheckEvaluation:
    found = [(key, flag) for key in flagged for flag in flagged[key] if flag.check in (spec.name, Check.CRAWL_FAILED)]
    # The lists are cut short, so what only this check can say comes first, and then the run's sites and the newest.
    found.sort(key=lambda pair: (pair[1].check == spec.name, pair[0] in keys_of_run, pair[1].since), reverse=True)
    rows = table(
        {"domain": key, "found": flag.message, "since": f"{flag.since:%Y-%m-%d %H:%M} UTC"}
        for key, flag in found[:_MAX_FLAGS_IN_TABLE]
    )
    counts = {"domains_checked": site_count, "domains_flagged": len({key for key, _ in found})}
    return AssetCheckEvaluation(
        asset_key=spec.asset_key,
        check_name=spec.name,
        passed=not found,
        severity=AssetCheckSeverity.WARN,
        description=_description(found),
        metadata={**counts, "flagged": rows} if rows else counts,
    )


def _description(found: Sequence[tuple[str, Flag]]) -> str:
    named = [f"{key}: {_as_markdown(flag)}" for key, flag in found[:_MAX_FLAGS_IN_DESCRIPTION]]
    more = [f"and {len(found) - len(named):,} more"] if len(found) > len(named) else []
    return "; ".join(named + more) or "No site is flagged."


def _as_markdown(flag: Flag) -> str:
    """Put a failure into a code span, since it may quote the site and the UI renders descriptions."""
    if flag.check != Check.CRAWL_FAILED:
        return flag.message
    return "`" + " ".join(flag.message[:_MAX_MESSAGE_CHARS].replace("`", "'").split()) + "`"
