"""Builds what a site's partition shows. Text from pages and users is never given as Markdown.

The UI shows the metadata of a partition's latest materialisation, with that of later observations in place of entries
of the same name. So an entry that may be observed is never left out, but says "none".
"""

import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from dagster import (
    AssetExecutionContext,
    AssetKey,
    AssetObservation,
    MaterializeResult,
    MetadataValue,
    TableColumn,
    TableRecord,
    TableSchema,
)

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.loading import Config, load_config
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling.checks import Check
from lexicon_pipelines.crawling.site import SiteResult
from lexicon_pipelines.jobs.schedules import site_schedule
from lexicon_pipelines.output.folder import SiteFolder
from lexicon_pipelines.store.datasets import PAGES, Dataset
from lexicon_pipelines.store.reports import CrawlSummary, Report
from lexicon_pipelines.store.schedules import SiteSchedule

_MAX_CELL_CHARS = 300
_SHOW_STATE = (Stage.FETCH, Stage.WRITE)  # the others may be reported long before it is known how the crawl ends
_CONFIG_CACHE_SECONDS = 15


def column_schema(dataset: Dataset) -> TableSchema:
    return TableSchema([TableColumn(field.name, str(field.type)) for field in dataset.schema])


PAGES_SCHEMA = column_schema(PAGES)


def output(
    context: AssetExecutionContext, asset: AssetKey, by_partition: Mapping[str, dict[str, Any]]
) -> MaterializeResult[Any]:
    """Return the output for all the run's partitions. Only an output, not an event, starts downstream steps."""
    if len(by_partition) == 1:
        return MaterializeResult(asset_key=asset, metadata=next(iter(by_partition.values())))
    for name, metadata in by_partition.items():
        context.add_asset_metadata(metadata, asset_key=asset, partition_key=name)
    return MaterializeResult(asset_key=asset)


def metadata_for(stage: Stage, result: SiteResult, config_file: Path | None) -> dict[str, Any]:
    report = result.report
    if report is None:
        return {}
    values = _state(result, config_file) if stage in _SHOW_STATE else {}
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


def observations(result: SiteResult, config_file: Path | None) -> list[AssetObservation]:
    """Return the site's state for the assets that its run has not materialised, and that would show an older one."""
    stages = [stage for stage in Stage if stage not in result.passed and stage in (*_SHOW_STATE, *result.stages)]
    if not (result.is_final and stages):
        return []
    state, used = _state(result, config_file), _used(result)
    return [
        AssetObservation(stage.value, partition=result.key, metadata=state | used if stage in result.stages else state)
        for stage in stages
    ]


def schedule_observations(key: str, schedule: SiteSchedule) -> list[AssetObservation]:
    return [AssetObservation(stage.value, partition=key, metadata=_schedule(schedule)) for stage in _SHOW_STATE]


def table(rows: Iterable[Mapping[str, Any]]) -> MetadataValue[Any] | None:
    records = [TableRecord({name: _cell(value) for name, value in row.items()}) for row in rows]
    if not records:
        return None
    return MetadataValue.table(records, TableSchema([TableColumn(name) for name in records[0].data]))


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
        "last_run": "none" if is_sweep and not last_crawls else MetadataValue.timestamp(last_run),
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
        cause = f"failed: {_cell(result.error)}" if result.has_failed else result.error
        problems.append(kind + cause)
    elif last and last.state == "interrupted":
        problems.append(last.state)
    has_named_failure = result.has_failed and not kind
    flags = [flag for flag in result.flags if not (has_named_failure and flag.check == Check.CRAWL_FAILED)]
    problems += [f"flagged by {flag.check}: {_cell(flag.message)}" for flag in flags]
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
    next_run = MetadataValue.timestamp(schedule.next_run_time) if schedule.next_run_time else "none"
    return {"schedule": schedule.description, "next_run": next_run}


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
        "target": _cell(" ".join(options.sitemaps or plan.targets)),
        "filters": _cell("; ".join(f"{name}: {value}" for name, value in filters.items() if value)) or "none",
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
        "path": MetadataValue.path(str(SiteFolder(written.output, result.key).pages)),
        "segments": written.segments,
        "segments_rewritten": written.rewritten,
        "complete_through": written.complete_through and MetadataValue.timestamp(written.complete_through),
        "dagster/partition_row_count": sum(report.pages.values()),
        "dagster/column_schema": PAGES_SCHEMA,
    }


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    return text if len(text) <= _MAX_CELL_CHARS else f"{text[:_MAX_CELL_CHARS]}…"
