"""Computes the statistics of a site and its latest crawl, for summaries, Dagster and `lexicon status`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, Select, bindparam, func, select

from lexicon_pipelines.base import process
from lexicon_pipelines.net.messages import HTML_TYPES
from lexicon_pipelines.store import crawls, flags, leases, prepared, rule_matches, schedules, steps
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.flags import Flag
from lexicon_pipelines.store.models import (
    BatchRow,
    CrawlRow,
    FetchRow,
    FlagRow,
    PageRow,
    ProcessRow,
    SitemapRow,
    SiteRow,
    WorkerRow,
)
from lexicon_pipelines.store.schedules import WantedSchedule
from lexicon_pipelines.store.statements import CRAWL, SITE, is_one_of, sort_on_disk
from lexicon_pipelines.store.states import BatchState, Outcome, PageStatus, Phase, Role, SitemapStatus

COVERED_FIELDS = ("title", "description", "author", "date")

_SERVED_FROM_CACHE = ("HIT", "STALE", "REVALIDATED")
_PERCENTILES = {"p50": 50, "p95": 95, "p99": 99}
_TOP_COUNT = 5
_MAX_SORTED_IN_MEMORY = 200_000  # pages, whose errors and response times are ranked
_LAST_CRAWL_COUNT = 5

_CRAWL = select(SiteRow.key, SiteRow.clock, CrawlRow).join(CrawlRow).where(CrawlRow.id == CRAWL)
_LAST_CRAWLS = (
    select(*(column for column in CrawlRow.__table__.c if column.name not in ("plan", "scope")))
    .where(CrawlRow.site_id == SITE, CrawlRow.id <= CRAWL)
    .where(crawls.IS_NO_SWEEP)
    .order_by(CrawlRow.id.desc())
    .limit(_LAST_CRAWL_COUNT)
)
_WAS_READ = (SitemapRow.site_id == SITE, SitemapRow.seen_in == bindparam("found_in"))
_SITEMAPS = select(func.count(), func.count(SitemapRow.error)).where(*_WAS_READ)
_BROKEN_SITEMAPS = (
    select(SitemapRow.url, SitemapRow.error)
    .where(*_WAS_READ, SitemapRow.error.is_not(None))
    .order_by(SitemapRow.status != SitemapStatus.ERROR, SitemapRow.id)
    .limit(_TOP_COUNT)
)
_BATCHES = select(BatchRow.worker_type, func.count()).where(BatchRow.crawl_id == CRAWL).group_by(BatchRow.worker_type)
# With GROUP BY, SQLite would sort all of the site's rows in memory.
_STATUSES = select(*(func.count().filter(PageRow.status == each) for each in PageStatus)).where(PageRow.site_id == SITE)
_PAGE_TOTAL = select(SiteRow.page_count).where(SiteRow.id == SITE)
_IN_THE_LIST = PageRow.seen_in == bindparam("found_in")
_TOP_ERRORS = (
    select(PageRow.error, func.count())
    .where(PageRow.site_id == SITE, PageRow.error.is_not(None))
    .group_by(PageRow.error)
    .order_by(func.count().desc(), PageRow.error)
    .limit(_TOP_COUNT)
)
_TOP_ERRORS_IN_THE_LIST = _TOP_ERRORS.where(_IN_THE_LIST)
_PREVIEW = (
    select(PageRow.url, PageRow.status, PageRow.title, PageRow.author, PageRow.date)
    .where(PageRow.site_id == SITE, PageRow.segment == 0)
    .order_by(PageRow.status != PageStatus.DONE, PageRow.id)
    .limit(_TOP_COUNT)
)
_ATTEMPTS = select(
    func.count(), func.count(FetchRow.error), func.count(FetchRow.response_ms), func.count(FetchRow.cache_status)
).where(FetchRow.crawl_id == CRAWL)
_CACHE_STATUSES = (
    select(FetchRow.cache_status, func.count())
    .where(FetchRow.crawl_id == CRAWL, FetchRow.cache_status.is_not(None))
    .group_by(FetchRow.cache_status)
)
_RANKED = (
    select(func.row_number().over(order_by=FetchRow.response_ms).label("position"), FetchRow.response_ms)
    .where(FetchRow.crawl_id == CRAWL, FetchRow.response_ms.is_not(None))
    .subquery()
)
_TIMES = select(_RANKED).where(_RANKED.c.position.in_([bindparam(name) for name in _PERCENTILES]))


@dataclass(frozen=True)
class RequestStats:
    """Summarises every attempt to fetch a page in one crawl."""

    requests: int
    error_rate: float | None
    cache: dict[str, int]
    hit_ratio: float | None  # of the responses that had a cache status
    response_ms: dict[str, float]  # p50, p95 and p99


@dataclass(frozen=True)
class CrawlSummary:
    started_at: datetime
    ended_at: datetime  # or when it was last worked on
    state: str  # its outcome, or how far it came without one
    urls: int
    settled: int
    new: int
    changed: int
    failed: int | None  # None for a crawl of 1.0
    seconds: float  # without its pauses
    error: str | None


@dataclass(frozen=True)
class Report:
    """Holds the statistics of one crawl and its site."""

    started_at: datetime
    sitemaps: int
    sitemap_errors: int
    top_sitemap_errors: dict[str, str]
    urls_found: int
    batches: dict[str, int]  # by worker type
    planned: int
    settled: int
    pages_per_second: float | None
    new: int
    changed: int
    unchanged: int
    gone: int
    not_checked: int  # the rows that this crawl made no request for
    pages: dict[str, int]  # all of the site's rows, or those of the crawl's list, by status
    coverage: dict[str, float]  # the share of done HTML pages that have each field
    top_errors: dict[str, int]
    preview: list[dict[str, Any]]
    traffic: RequestStats
    steps: list[dict[str, Any]]
    last_crawls: list[CrawlSummary]  # from this one back, without sweeps
    schedules: list[WantedSchedule]


@dataclass(frozen=True)
class WorkerStatus:
    type: str
    process: str
    batches: list[int]
    pages: int
    heartbeat_at: datetime


@dataclass(frozen=True)
class SiteStatus:
    key: str
    state: str
    is_running: bool
    error: str | None
    started_at: datetime
    ended_at: datetime | None
    planned: int
    settled: int
    pages: dict[str, int]
    batches: dict[str, int]
    workers: list[WorkerStatus]
    output: str | None
    flags: list[Flag]
    schedule: str | None = None  # this and the next need the config, so `lexicon status` fills them in
    next_run_time: datetime | None = None


def report(connection: Connection, record: CrawlRecord) -> Report:
    crawl_id, plan = record.id, record.plan
    crawl = prepared.one(connection, _CRAWL, {"crawl": crawl_id})
    found_in = (crawl.scope or {}).get("found_in", crawl_id)
    ids = {"site": crawl.site_id, "crawl": crawl_id, "found_in": found_in}
    sitemap_count, sitemap_errors = prepared.one(connection, _SITEMAPS, ids)
    end = crawl.ended_at or crawls.last_activity(crawl, crawl.clock)
    seconds = crawl.fetching_since and (end - crawl.fetching_since).total_seconds()
    is_list, custom_fields = bool(plan.options.url_list), tuple(rule_matches.custom_fields(plan))
    counts = prepared.one(connection, _page_counts(is_list, custom_fields), ids)
    pages, (requested, html, *with_field) = _by_status(counts), counts[len(PageStatus) :]
    coverage = zip((*COVERED_FIELDS, *custom_fields), with_field, strict=True)
    if sum(pages.values()) - pages["pending"] > _MAX_SORTED_IN_MEMORY:
        sort_on_disk(connection)
    top_errors = _TOP_ERRORS_IN_THE_LIST if is_list else _TOP_ERRORS
    return Report(
        started_at=crawl.started_at,
        sitemaps=sitemap_count,
        sitemap_errors=sitemap_errors,
        top_sitemap_errors=_mapping(connection, _BROKEN_SITEMAPS, ids) if sitemap_errors else {},
        urls_found=crawl.found,
        batches=_mapping(connection, _BATCHES, ids),
        planned=crawl.planned,
        settled=crawl.settled,
        pages_per_second=round(crawl.settled / seconds, 1) if seconds and crawl.settled else None,
        new=crawl.new,
        changed=crawl.changed,
        unchanged=crawl.unchanged,
        gone=crawl.gone,
        not_checked=sum(pages.values()) - requested,
        pages=pages,
        coverage={name: round(count / html, 4) for name, count in coverage if html},
        top_errors=_mapping(connection, top_errors, ids) if pages["failed"] or pages["skipped"] else {},
        preview=[row._asdict() for row in prepared.rows(connection, _PREVIEW, ids)],
        traffic=_traffic(connection, crawl_id),
        steps=_steps(connection, crawl_id) if plan.settings.steps or plan.settings.follow_links else [],
        last_crawls=[_summary(row, crawl.clock) for row in prepared.rows(connection, _LAST_CRAWLS, ids)],
        schedules=schedules.wanted(connection, crawl.key).get(crawl.key, []),
    )


def status_counts(connection: Connection, site_id: int) -> dict[str, int]:
    return _by_status(connection.execute(_STATUSES, {"site": site_id}).one())


def _by_status(counts: Sequence[int]) -> dict[str, int]:
    return {status.value: count for status, count in zip(PageStatus, counts, strict=False)}


def page_total(connection: Connection, site_id: int) -> int:
    return prepared.scalar_one(connection, _PAGE_TOTAL, {"site": site_id})


def _summary(crawl: Any, site_clock: datetime) -> CrawlSummary:
    end = crawl.ended_at or crawls.last_activity(crawl, site_clock)
    outcome = None if crawl.outcome == Outcome.SUPERSEDED else crawl.outcome  # which would hide how far it came
    return CrawlSummary(
        started_at=crawl.started_at,
        ended_at=end,
        state=_state(outcome, crawl.phase, is_running=False),
        urls=crawl.found,
        settled=crawl.settled,
        new=crawl.new,
        changed=crawl.changed,
        failed=crawl.failed,
        seconds=round(max((end - crawl.started_at).total_seconds() - (crawl.paused_seconds or 0), 0), 1),
        error=crawl.error,
    )


def _steps(connection: Connection, crawl_id: int) -> list[dict[str, Any]]:
    return [
        {"name": step.name, "status": step.status, "count": step.count, "listing_pages": step.pages}
        | {"seconds": step.seconds, "note": step.note}
        for step in steps.of_crawl(connection, crawl_id).values()
    ]


@lru_cache(maxsize=64)
def _page_counts(is_list: bool, custom_fields: tuple[str, ...]) -> Select[*tuple[Any, ...]]:
    """Count in one pass the pages of each status, those requested, the HTML pages, and those with each field."""
    is_html = (PageRow.status == PageStatus.DONE, is_one_of(PageRow.content_type, HTML_TYPES))
    fields = [getattr(PageRow, name).is_not(None) for name in COVERED_FIELDS]
    fields += map(rule_matches.has_field, custom_fields)
    query = _STATUSES.add_columns(
        func.count().filter(PageRow.requested_in == CRAWL),
        func.count().filter(*is_html),
        *(func.count().filter(*is_html, has_field) for has_field in fields),
    )
    return query.where(_IN_THE_LIST) if is_list else query


def _traffic(connection: Connection, crawl_id: int) -> RequestStats:
    requests, errors, timed, cached = prepared.one(connection, _ATTEMPTS, {"crawl": crawl_id})
    cache = _mapping(connection, _CACHE_STATUSES, {"crawl": crawl_id}) if cached else {}
    hits = sum(cache.get(status, 0) for status in _SERVED_FROM_CACHE)

    positions = {name: math.ceil(timed * percent / 100) for name, percent in _PERCENTILES.items() if timed}
    times = _mapping(connection, _TIMES, {"crawl": crawl_id, **positions}) if timed else {}
    return RequestStats(
        requests=requests,
        error_rate=round(errors / requests, 4) if requests else None,
        cache=cache,
        hit_ratio=round(hits / sum(cache.values()), 4) if cache else None,
        response_ms={name: round(times[position], 1) for name, position in positions.items()},
    )


def _mapping(connection: Connection, pairs: Any, parameters: dict[str, Any]) -> dict[Any, Any]:
    return dict(prepared.rows(connection, pairs, parameters))


def keys_with_status(connection: Connection) -> set[str]:
    crawled = select(SiteRow.key).where(select(CrawlRow.id).where(CrawlRow.site_id == SiteRow.id).exists())
    return set(connection.scalars(crawled.union(select(FlagRow.key))))


def site_statuses(connection: Connection, *keys: str) -> list[SiteStatus]:
    """Return the statuses of these sites, or with no KEY those of all."""
    newest = select(func.max(CrawlRow.id)).group_by(CrawlRow.site_id)
    query = select(SiteRow.key, CrawlRow).join(CrawlRow).where(CrawlRow.id.in_(newest))
    dead = set(leases.dead_processes(connection))
    flagged = flags.of_sites(connection, keys or None)
    statuses = []
    for crawl in connection.execute(query.where(SiteRow.key.in_(keys)) if keys else query).all():
        is_running = bool(leases.holders(connection, crawl.site_id, Role.MEMBER) - dead)
        by_state = select(BatchRow.state, func.count()).where(BatchRow.crawl_id == crawl.id).group_by(BatchRow.state)
        batches = dict(connection.execute(by_state).all())
        statuses.append(
            SiteStatus(
                key=crawl.key,
                state=_state(crawl.outcome, crawl.phase, is_running),
                is_running=is_running,
                error=crawl.error,
                started_at=crawl.started_at,
                ended_at=crawl.ended_at,
                planned=crawl.planned,
                settled=crawl.settled,
                pages=status_counts(connection, crawl.site_id),
                batches={state.value: batches.get(state, 0) for state in BatchState},
                workers=_workers(connection, crawl.id, dead) if is_running else [],
                output=crawl.plan["output"],
                flags=flagged.get(crawl.key, []),
            )
        )
    crawled = {status.key for status in statuses}
    statuses += [_never_started(key, own) for key, own in flagged.items() if key not in crawled]
    return sorted(statuses, key=lambda status: status.key)


def _never_started(key: str, own: list[Flag]) -> SiteStatus:
    """Describe a site that has only failed before its crawl could start."""
    return SiteStatus(
        key=key,
        state=Outcome.FAILED,
        is_running=False,
        error=own[0].message,
        started_at=own[0].since,
        ended_at=own[0].since,
        planned=0,
        settled=0,
        pages={status.value: 0 for status in PageStatus},
        batches={state.value: 0 for state in BatchState},
        workers=[],
        output=None,
        flags=own,
    )


def workload(connection: Connection) -> tuple[int, int]:
    """Return the number of batches that wait in unfinished crawls, and the number of live workers."""
    waiting = (
        select(func.count(BatchRow.id))
        .join(CrawlRow)
        .where(CrawlRow.outcome.is_(None), BatchRow.state == BatchState.OPEN)
    )
    workers = select(func.count(WorkerRow.id)).where(WorkerRow.process_id.not_in(leases.dead_processes(connection)))
    return connection.execute(waiting).scalar_one(), connection.execute(workers).scalar_one()


def _state(outcome: Outcome | None, phase: Phase, is_running: bool) -> str:
    if outcome:
        return outcome
    return phase if is_running or phase in (Phase.DISCOVERED, Phase.BATCHED) else "interrupted"


def _workers(connection: Connection, crawl_id: int, dead: set[str]) -> list[WorkerStatus]:
    leased = select(BatchRow.worker_id, BatchRow.id).where(
        BatchRow.crawl_id == crawl_id, BatchRow.state == BatchState.LEASED
    )
    held = connection.execute(leased.order_by(BatchRow.id)).all()
    workers = (
        select(WorkerRow, ProcessRow.identity, ProcessRow.heartbeat_at)
        .join(ProcessRow)
        .where(WorkerRow.crawl_id == crawl_id)
    )
    return [
        WorkerStatus(
            type=worker.worker_type,
            process=process.label(worker.identity),
            batches=[batch.id for batch in held if batch.worker_id == worker.id],
            pages=worker.pages,
            heartbeat_at=worker.heartbeat_at,
        )
        for worker in connection.execute(workers.order_by(ProcessRow.identity, WorkerRow.worker_type))
        if worker.process_id not in dead
    ]
