"""Runs a command's crawl, shows its progress and prints its summary."""

import logging
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from lexicon_pipelines.base.errors import LexiconError
from lexicon_pipelines.base.logs import ROOT
from lexicon_pipelines.base.process import tune_gc
from lexicon_pipelines.catalog.checks import outcome_of
from lexicon_pipelines.catalog.messages import RunResult
from lexicon_pipelines.cli.remote_run import RemoteRun
from lexicon_pipelines.cli.terminal import EXIT_FAILED, EXIT_FLAGGED, EXIT_INTERRUPTED, emit_json, say
from lexicon_pipelines.config.environment import Environment, Location, output_folder
from lexicon_pipelines.config.run_options import RunOptions
from lexicon_pipelines.coordination.coordinators import Progress
from lexicon_pipelines.crawling.checks import Check
from lexicon_pipelines.crawling.crawler import Crawler, CrawlThread
from lexicon_pipelines.crawling.planning import CrawlRequest
from lexicon_pipelines.crawling.progress import ShowProgress, progress_bar, totals
from lexicon_pipelines.crawling.run_request import request_of
from lexicon_pipelines.crawling.site import SiteResult
from lexicon_pipelines.crawling.supervision import supervise
from lexicon_pipelines.crawling.validation import check_request
from lexicon_pipelines.runtime.stop import StopReason
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.reports import Report
from lexicon_pipelines.store.states import PageStatus

log = logging.getLogger(__name__)

Summary = dict[str, Any]

MAX_SITES_IN_DETAIL = 20

_EXIT_STATUS = {"completed": 0, "failed": EXIT_FAILED, "cancelled": EXIT_FAILED, "interrupted": EXIT_INTERRUPTED}
_PROGRESS_LINE_INTERVAL = 5  # seconds, when stderr is not a terminal
_CHANGES = ("new", "changed", "unchanged", "gone")
_COUNTS = (*_CHANGES, "not_checked")


@dataclass(frozen=True)
class Crawled:
    """Holds what a command's crawl came to."""

    results: Sequence[SiteResult]
    summary: Summary  # what --json prints
    failure: str | None  # of the run as a whole


def crawl_and_report(
    options: RunOptions,
    environment: Environment,
    run_process: Connection,
    *,
    as_json: bool = False,
    fail_on_checks: bool = False,
) -> int:
    """Run the crawl, print its summary and return the exit status."""
    crawled = crawl_sites(options, environment, run_process)
    lines = _summary_lines(crawled.summary)
    return conclude(crawled, lines, as_json=as_json, fail_on_checks=fail_on_checks)


def crawl_sites(options: RunOptions, environment: Environment, run_process: Connection) -> Crawled:
    started = time.monotonic()
    request = request_of(options, is_one_off=False)
    check_request(request, environment)
    keys, output = list(request.targets), request.output or environment.output
    # With absolute paths, the run's config means the same files when it is re-executed from another folder.
    config_file = request.config_file or environment.config_file
    options = options.model_copy(update={"config_file": str(config_file) if config_file else None, "out": str(output)})
    request = replace(request, config_file=config_file, output=output)
    with Database.open(environment) as database, _showing_progress(len(keys)) as show:
        run = RemoteRun(run_process, options, keys, environment)
        by_key, ended = _crawl(Crawler(environment, database), request, run, show)

    results = [by_key.get(key) or SiteResult(key, error=ended.failure) for key in keys]
    status = _status(run, ended, results)
    seconds = time.monotonic() - started
    summary = _summarise(results, status=status, run_id=ended.run_id, output=output, seconds=seconds)
    return Crawled(results, summary, None if ended.is_of_sites else ended.failure)


def _crawl(
    crawler: Crawler, request: CrawlRequest, run: RemoteRun, show: ShowProgress
) -> tuple[Mapping[str, SiteResult], RunResult]:
    has_one_site = len(request.targets) == 1  # its run has a partition, whose outputs come at the end
    tune_gc()
    thread = CrawlThread(partial(crawler.run, request, early=not has_one_site))
    try:
        supervise(crawler, thread, run, sites=request.targets, show=show, reports_at_end=has_one_site)
        if run.stop.reason:
            return thread.results, run.end()
        results = [thread.results[key] for key in request.targets]
        outcome = outcome_of(crawler.database, results, with_audits=request.options.audit)
    except KeyboardInterrupt:  # a second signal, or one after the last page
        ROOT.setLevel(logging.CRITICAL)  # the crawl is abandoned, and would report each thing that closes under it
        run.stop.set(StopReason.INTERRUPTED)
        run.note_interrupt()
        return thread.results, run.end()
    except LexiconError as error:
        return thread.results, run.end(error=str(error))
    except Exception as error:
        log.exception("unexpected error")
        return thread.results, run.end(error=f"{type(error).__name__}: {error}")
    return thread.results, run.end(outcome, results[0] if has_one_site else None)


def conclude(crawled: Crawled, lines: Iterable[str], *, as_json: bool, fail_on_checks: bool) -> int:
    """Print the command's own lines and then what went wrong, and return the exit status."""
    status = crawled.summary["status"]
    for line in (*lines, *_problem_lines(crawled)):
        say(line)
    if as_json:
        emit_json(crawled.summary)
    if fail_on_checks and status == "completed" and any(result.flags for result in crawled.results):
        return EXIT_FLAGGED
    return _EXIT_STATUS[status]


def _status(run: RemoteRun, ended: RunResult, results: list[SiteResult]) -> str:
    if run.has_broken:
        return "failed"
    if run.stop.reason:
        return run.stop.reason.value
    if all(result.stop_reason is StopReason.CANCELLED and not result.has_failed for result in results):
        return StopReason.CANCELLED.value
    return "failed" if ended.failure else "completed"


@contextmanager
def _showing_progress(sites: int) -> Iterator[ShowProgress]:
    if sys.stderr.isatty():
        with progress_bar(sites, redirect_stderr=True) as (show, _):
            yield show
        return
    printed_at = time.monotonic()

    def print_periodically(running: Mapping[str, Progress], ended: Mapping[str, SiteResult]) -> None:
        nonlocal printed_at
        if time.monotonic() - printed_at >= _PROGRESS_LINE_INTERVAL:
            printed_at = time.monotonic()
            say(totals(sites, running, ended).description)

    yield print_periodically


def _summarise(
    results: Sequence[SiteResult], *, status: str, run_id: str | None, output: Location, seconds: float
) -> Summary:
    reports = [result.report for result in results if result.report]
    return {
        "status": status,
        "run_id": run_id,
        "output": str(output),
        "seconds": round(seconds, 1),
        "pages": {state.value: sum(report.pages[state] for report in reports) for state in PageStatus},
        **{name: sum(getattr(report, name) for report in reports) for name in _COUNTS},
        "sites": {result.key: _site_summary(result) for result in results},
    }


def _site_summary(result: SiteResult) -> Summary:
    outcome: Summary = {"status": "failed" if result.error else "completed", "error": result.error}
    outcome["flags"] = [flag.as_json() for flag in result.flags]
    if result.written:
        outcome["complete_through"] = result.written.complete_through
    if result.report:
        outcome["tables"] = {name: table.rows for name, table in result.tables.items() if table.rows}
    return outcome | _statistics(result.report) if result.report else outcome


def _statistics(report: Report) -> Summary:
    traffic = report.traffic
    return {
        "pages": report.pages,
        **{name: getattr(report, name) for name in _COUNTS},
        "sitemaps": report.sitemaps,
        "sitemap_errors": report.sitemap_errors,
        "pages_per_second": report.pages_per_second,
        "coverage": report.coverage,
        "top_errors": report.top_errors,
        "requests": traffic.requests,
        "error_rate": traffic.error_rate,
        "cache": traffic.cache,
        "cache_hit_ratio": traffic.hit_ratio,
        "response_ms": traffic.response_ms,
        "steps": report.steps,
    }


def _summary_lines(summary: Summary) -> Iterator[str]:
    sites = summary["sites"]
    if len(sites) <= MAX_SITES_IN_DETAIL:
        for key, site in sites.items():
            yield from _site_lines(key, site)
    if len(sites) > 1:
        outcomes = Counter(site["status"] for site in sites.values())
        yield f"{outcomes['completed']:,} of {len(sites):,} sites completed: {_counts(summary)}"
    if any(site.get("complete_through") for site in sites.values()):
        yield f"Rows are in {output_folder(summary['output']) / 'pages'} (after {summary['seconds']:g} s)"
    for name, rows in sum((Counter(site.get("tables")) for site in sites.values()), Counter[str]()).items():
        yield f"{name.capitalize()} are in {output_folder(summary['output']) / name} ({rows:,} in all)"


def _problem_lines(crawled: Crawled) -> Iterator[str]:
    summary = crawled.summary
    yield from _flag_lines(summary["sites"])
    if summary["status"] in ("interrupted", "cancelled"):
        yield f"The crawl was {summary['status']}. What it fetched is saved; the same command carries on."
        return
    # A run that fails stops its sites, which then have nothing of their own to say.
    failed = [each for each in crawled.results if each.error and each.stop_reason is not StopReason.INTERRUPTED]
    yield from (f"error: {result.key}: {result.error}" for result in failed if result.error != crawled.failure)
    if crawled.failure:
        yield f"error: {crawled.failure}"


def _flag_lines(sites: Mapping[str, Summary]) -> Iterator[str]:
    for key, site in sites.items():
        for flag in site["flags"]:
            if not (site["error"] and flag["check"] == Check.CRAWL_FAILED):  # which would repeat the error
                yield f"warning: {key}: {flag['message']} ({flag['check']})"
    if any(flag["check"] == Check.URL_DROP for site in sites.values() for flag in site["flags"]):
        yield "If a site is meant to have fewer URLs, crawl it once with --accept-url-drop."


def _site_lines(key: str, site: Summary) -> Iterator[str]:
    if "pages" not in site or (site["error"] and not any(site["pages"].values())):
        return
    yield f"{key}: {_counts(site)}"
    if site["requests"]:
        facts = [f"{site['requests']:,} requests", f"{site['error_rate']:.1%} errors"]
        if site["cache_hit_ratio"] is not None:
            facts.append(f"{site['cache_hit_ratio']:.1%} cache hits")
        facts.extend(f"{percentile} {ms:,.0f} ms" for percentile, ms in site["response_ms"].items())
        yield f"  {', '.join(facts)}"
    if site["sitemap_errors"]:
        yield f"  {site['sitemap_errors']:,} of {site['sitemaps']:,} sitemaps had errors"
    yield from (f"  {count:,} × {error}" for error, count in site["top_errors"].items())


def _counts(statistics: Summary) -> str:
    rows = ", ".join(f"{count:,} {state}" for state, count in statistics["pages"].items() if count) or "no pages"
    changes = ", ".join(f"{statistics[change]:,} {change}" for change in _CHANGES)
    not_checked = f"; {statistics['not_checked']:,} not checked" if statistics["not_checked"] else ""
    return f"{rows} ({changes}){not_checked}"
