"""Builds what a site's partition shows.

The UI shows the metadata of a partition's latest materialisation, with that of later observations in place of entries
of the same name. So an entry that may be observed is never left out, but says "none".
"""

import re
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.catalog import tables
from lexicon_pipelines.catalog.records import Metadata, Place, SiteRecord
from lexicon_pipelines.catalog.values import cell, columns_of, table
from lexicon_pipelines.config.loading import Config, load_config
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling.checks import Check
from lexicon_pipelines.crawling.site import SiteResult
from lexicon_pipelines.jobs.schedules import site_schedule
from lexicon_pipelines.output.folder import SiteFolder
from lexicon_pipelines.store.datasets import PAGES
from lexicon_pipelines.store.reports import CrawlSummary, Report
from lexicon_pipelines.store.schedules import SiteSchedule

_SHOW_STATE = (Stage.FETCH, Stage.WRITE)  # the others may be reported long before it is known how the crawl ends
_CONFIG_CACHE_SECONDS = 15


def site_record(result: SiteResult, config_file: Path | None, selected_tables: Collection[str] = ()) -> SiteRecord:
    """A table that the run has selected is reported even if the site has none, or a failed run would fail it."""
    state = _state(result, config_file) if result.is_final else {}
    stages = [stage for stage in result.passed if stage not in result.reported_early]
    is_written = Stage.WRITE in result.passed
    having = tables.of_site(result) if is_written else []
    return SiteRecord(
        result.key,
        result.error,
        stages={stage.value: _stage(stage, result, state) for stage in stages},
        tables={asset: tables.metadata(asset, result) for asset in having},
        empty_tables={
            asset: tables.metadata(asset, result) for asset in selected_tables if is_written and asset not in having
        },
        observations=_observations(result, state) if result.is_final else {},
    )


def schedule_record(key: str, schedule: SiteSchedule) -> SiteRecord:
    return SiteRecord(key, observations={stage.value: _schedule(schedule) for stage in _SHOW_STATE})


def _stage(stage: Stage, result: SiteResult, state: Metadata) -> Metadata:
    report = result.report
    if report is None:
        return {}
    values: dict[str, Any] = dict(state) if stage in _SHOW_STATE else {}
    values |= _used(result) | report.pages
    values["steps"] = table(report.steps)
    match stage:
        case Stage.DISCOVER:
            values |= {
                "urls": report.urls_found,
                "gone": report.gone,
                "sitemaps": report.sitemaps,
                "sitemap_errors": report.sitemap_errors,
                "top_errors": table({"sitemap": url, "error": why} for url, why in report.top_sitemap_errors.items()),
            }
        case Stage.BATCH:
            values |= {
                "pages_due": report.planned,
                "batches": sum(report.batches.values()),
                "workers": table({"worker": name, "batches": count} for name, count in report.batches.items()),
            }
        case Stage.FETCH:
            values |= _pages(report) | _traffic(report)
        case Stage.WRITE:
            values |= _pages(report) | _files(result, report)
    return {name: value for name, value in values.items() if value is not None}


def _observations(result: SiteResult, state: Metadata) -> dict[str, Metadata]:
    """Return the site's state for the assets that its run has not materialised, and that would show an older one."""
    stages = [stage for stage in Stage if stage not in result.passed and stage in (*_SHOW_STATE, *result.stages)]
    return {stage.value: state | _used(result) if stage in result.stages else state for stage in stages}


def _state(result: SiteResult, config_file: Path | None) -> dict[str, Any]:
    """A sweep is no crawl of the site, so it leaves the site as its last crawl did."""
    is_sweep = bool(result.plan and result.plan.options.sitemaps)
    last_crawls = list(result.report.last_crawls) if result.report else []
    last_run = datetime.now(UTC)
    if last_crawls and is_sweep:
        last_run = last_crawls[0].ended_at
    elif last_crawls and result.error:  # the database holds neither a stop's reason nor a failure to write
        state = "failed" if result.has_failed else str(result.stop_reason)
        last_crawls[0] = replace(last_crawls[0], state=state, error=result.error if result.has_failed else None)
    values = {
        "status": _status(result, last_crawls[0] if last_crawls else None, is_sweep=is_sweep),
        "last_run": "none" if is_sweep and not last_crawls else last_run,
        **(_schedule_of(result.key, result.report, config_file) if result.report else {}),
    }
    return values | (
        {"last_crawls": table(_crawl_row(result.key, each) for each in last_crawls)} if last_crawls else {}
    )


def _status(result: SiteResult, last: CrawlSummary | None, *, is_sweep: bool) -> str:
    """Say all that is wrong with the site, the worst first."""
    problems = []
    kind = "sitemap sweep " if is_sweep else "audit " if result.plan and result.plan.options.audit else ""
    if result.error:
        cause = f"failed: {cell(result.error)}" if result.has_failed else result.error
        problems.append(kind + cause)
    elif last and last.state == "interrupted":
        problems.append(last.state)
    has_named_failure = result.has_failed and not kind
    flags = [flag for flag in result.flags if not (has_named_failure and flag.check == Check.CRAWL_FAILED)]
    problems += [f"flagged by {flag.check}: {cell(flag.message)}" for flag in flags]
    if not problems and last and not (last.urls or last.settled):
        return "empty: the crawl found no URLs"
    return "; ".join(problems) or "healthy"


def _crawl_row(key: str, crawl: CrawlSummary) -> dict[str, Any]:
    """The site's own URLs become paths, since a long word would push the table out of the UI's pane."""
    own_origin = rf"https?://{re.escape(key.replace('_', ':'))}(?=/)"
    return {
        "started (UTC)": f"{crawl.started_at.astimezone(UTC):%Y-%m-%d %H:%M}",
        "outcome": crawl.state,
        "urls": crawl.urls,
        "fetched": crawl.settled,
        "new": crawl.new,
        "changed": crawl.changed,
        "failed": crawl.failed,
        "seconds": crawl.seconds,
        "error": re.sub(own_origin, "", crawl.error or ""),
    }


def _schedule_of(key: str, report: Report, file: Path | None) -> dict[str, Any]:
    """Return the schedule by the installation's config. The plan may come from another, which schedules nothing."""
    config = None
    if file:
        with suppress(OSError):
            config = _config(file, file.stat().st_mtime_ns, time.monotonic() // _CONFIG_CACHE_SECONDS)
    return _schedule(site_schedule(key, report.schedules, config, datetime.now(UTC)))


@lru_cache(maxsize=1)
def _config(file: Path, *_version: object) -> Config | None:
    """Load the config once for many sites. The cache also expires, since the config may name a file of sites."""
    try:
        return load_config(file)
    except ConfigError:
        return None


def _schedule(schedule: SiteSchedule) -> dict[str, Any]:
    return {"schedule": schedule.description, "next_run": schedule.next_run_time or "none"}


def _used(result: SiteResult) -> dict[str, Any]:
    if result.plan is None:
        return {}
    plan = result.crawl_plan or result.plan
    options, settings = plan.options, plan.settings
    filters = {
        "include": ", ".join(options.include or settings.include),
        "exclude": ", ".join((*options.exclude, *settings.exclude)),
        "include_sitemaps": ", ".join(settings.include_sitemaps),
        "exclude_sitemaps": ", ".join(settings.exclude_sitemaps),
        "since": options.since,
        "max_pages": options.max_pages,
    }
    return {
        "target": cell(" ".join(options.sitemaps or plan.targets)),
        "filters": cell("; ".join(f"{name}: {value}" for name, value in filters.items() if value)) or "none",
        "output": str(result.plan.output),
    }


def _pages(report: Report) -> dict[str, Any]:
    return {
        "pages_per_second": report.pages_per_second,
        "new": report.new,
        "changed": report.changed,
        "unchanged": report.unchanged,
        "not_checked": report.not_checked,
        **{f"{field}_coverage": share for field, share in report.coverage.items()},
        "top_errors": table({"error": error, "pages": count} for error, count in report.top_errors.items()),
        "preview": table(report.preview),
    }


def _traffic(report: Report) -> dict[str, Any]:
    traffic = report.traffic
    return {
        "requests": traffic.requests,
        "error_rate": traffic.error_rate,
        "cache_hit_ratio": traffic.hit_ratio,
        **{f"response_ms_{percentile}": value for percentile, value in traffic.response_ms.items()},
    }


def _files(result: SiteResult, report: Report) -> dict[str, Any]:
    written = result.written
    assert written is not None
    return {
        "path": Place(str(SiteFolder(written.output, result.key).pages)),
        "segments": written.segments,
        "segments_rewritten": written.rewritten,
        "complete_through": written.complete_through,
        "dagster/partition_row_count": sum(report.pages.values()),
        "dagster/column_schema": columns_of(PAGES),
    }
