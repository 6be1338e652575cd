"""Stores each crawl: its plan, its progress and its outcome."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, update

from lexicon_pipelines.base.stored_json import JsonFormat
from lexicon_pipelines.config.plan import PLAN_FORMAT, Plan
from lexicon_pipelines.store import leases, prepared, sites, statements
from lexicon_pipelines.store.models import BatchRow, CrawlRow, FetchRow, LeaseRow, PageRow, SiteRow
from lexicon_pipelines.store.statements import CRAWL, MANY, SITE, now
from lexicon_pipelines.store.states import Outcome, PageStatus, Phase, Role


@dataclass(frozen=True)
class CrawlScope:
    """Holds what discovery learned about where a site is, and which of its rows the crawl covers."""

    origin: str
    private: bool
    moved_to: list[str]
    sections: list[str]  # rows below these paths are covered, as are all that the discovery found
    found_in: int  # the id of the crawl that did the discovery
    starts: list[str] = field(default_factory=list)  # the pages from which links are followed, or a workflow's seed
    is_whole: bool = False  # the discovery read all the site's sitemaps, and they were not empty


SCOPE_FORMAT = JsonFormat(
    CrawlScope,
    {
        "origin": "origin",
        "private": "private",
        "moved_to": "moved_to",
        "sections": "sections",
        "found_in": "found_in",
        "starts": "starts",
        "is_whole": "is_whole",
    },
)


@dataclass(frozen=True)
class CrawlRecord:
    id: int
    site_id: int
    plan: Plan
    scope: CrawlScope | None
    phase: Phase
    outcome: Outcome | None
    error: str | None
    started_at: datetime


@dataclass(frozen=True)
class CrawlProgress:
    """Holds the part of a crawl's record that changes while it runs."""

    phase: Phase
    outcome: Outcome | None
    found: int
    planned: int
    settled: int


_GET = select(CrawlRow).where(CrawlRow.id == CRAWL)
_STATE = select(CrawlRow.scope, CrawlRow.phase, CrawlRow.outcome, CrawlRow.error).where(CrawlRow.id == CRAWL)
_LATEST = select(CrawlRow).join(SiteRow).where(SiteRow.key == bindparam("key")).order_by(CrawlRow.id.desc()).limit(1)
_NEWEST_OF_SITES = select(func.max(CrawlRow.id)).join(SiteRow).where(SiteRow.key.in_(MANY)).group_by(CrawlRow.site_id)
_LATEST_OF_KEYS = select(SiteRow.key, CrawlRow).join(CrawlRow).where(CrawlRow.id.in_(_NEWEST_OF_SITES.correlate(None)))
_PROGRESS = select(
    CrawlRow.id, CrawlRow.phase, CrawlRow.outcome, CrawlRow.found, CrawlRow.planned, CrawlRow.settled
).where(CrawlRow.id.in_(MANY))
_OF_SITE = select(CrawlRow.id).where(CrawlRow.site_id == SITE)
_DROP_BATCHES = delete(BatchRow).where(BatchRow.crawl_id.in_(_OF_SITE))
_SUPERSEDE = update(CrawlRow).where(CrawlRow.site_id == SITE, CrawlRow.outcome.is_(None))
_START = insert(CrawlRow).returning(CrawlRow)
_BEFORE = {
    phase: update(CrawlRow).where(CrawlRow.id == CRAWL, statements.is_one_of(CrawlRow.phase, list(Phase)[:position]))
    for position, phase in enumerate(Phase)
}
_BATCHED = update(CrawlRow).where(CrawlRow.id == CRAWL, CrawlRow.phase == Phase.BATCHED)
_NOT_ENDED = update(CrawlRow).where(CrawlRow.id == CRAWL, CrawlRow.ended_at.is_(None))
_ENDED = update(CrawlRow).where(CrawlRow.id == CRAWL, CrawlRow.ended_at.is_not(None), CrawlRow.outcome.is_(None))
_NEWEST = _OF_SITE.order_by(CrawlRow.id.desc()).limit(2)
IS_NO_SWEEP = CrawlRow.plan[("options", "sitemaps", 0)].as_string().is_(None)
IS_NO_AUDIT = CrawlRow.plan[("options", "audit")].as_boolean().is_not(True)
_USUAL_DISCOVERIES = _OF_SITE.order_by(CrawlRow.id.desc()).where(
    IS_NO_SWEEP,
    CrawlRow.outcome == Outcome.COMPLETED,
    CrawlRow.plan[("usual", "key")].as_string().is_(None),
    CrawlRow.scope["found_in"].as_integer() == CrawlRow.id,
)


def get(connection: Connection, crawl_id: int) -> CrawlRecord:
    return _record(connection.execute(_GET, {"crawl": crawl_id}).one())


def refreshed(connection: Connection, crawl: CrawlRecord) -> CrawlRecord:
    """Reload a crawl's state. This is cheaper than `get`, since a running crawl's plan never changes."""
    return replace(crawl, **_state(prepared.one(connection, _STATE, {"crawl": crawl.id})))


def latest(connection: Connection, key: str) -> CrawlRecord | None:
    row = prepared.first(connection, _LATEST, {"key": key})
    return _record(row) if row else None


def latest_of(connection: Connection, keys: Collection[str]) -> dict[str, CrawlRecord]:
    return {row.key: _record(row) for row in connection.execute(_LATEST_OF_KEYS, {"many": list(keys)}).all()}


def previous_failed(connection: Connection, crawl: CrawlRecord) -> bool:
    """Return whether the site's last earlier crawl that began to fetch pages failed."""
    earlier = select(CrawlRow.outcome).where(CrawlRow.site_id == crawl.site_id, CrawlRow.id < crawl.id)
    last = earlier.where(CrawlRow.fetching_since.is_not(None)).order_by(CrawlRow.id.desc()).limit(1)
    return connection.scalar(last) == Outcome.FAILED


def last_ends(connection: Connection, keys: Collection[str]) -> dict[str, datetime]:
    """Return when each of these sites' crawls last completed or failed."""
    ended = select(SiteRow.key, func.max(CrawlRow.ended_at)).join(CrawlRow).where(SiteRow.key.in_(keys))
    ended = ended.where(CrawlRow.outcome.in_((Outcome.COMPLETED, Outcome.FAILED)))
    return {key: end for key, end in connection.execute(ended.group_by(SiteRow.key)) if end}


def keys_crawled(connection: Connection, since: datetime | None) -> set[str]:
    """Return the sites with a crawl that has begun or ended since then, or with any crawl."""
    query = select(SiteRow.key).join(CrawlRow).distinct()
    if since:
        query = query.where((CrawlRow.started_at >= since) | (CrawlRow.ended_at >= since))
    return set(connection.scalars(query))


def running(connection: Connection, except_sites: Collection[int], limit: int) -> list[CrawlRecord]:
    """Return the crawls that have batches and a process that works on them, by priority."""
    has_members = CrawlRow.site_id.in_(select(LeaseRow.site_id).where(LeaseRow.role == Role.MEMBER))
    query = select(CrawlRow).where(has_members, CrawlRow.ended_at.is_(None), CrawlRow.phase == Phase.FETCHING)
    priority = CrawlRow.plan[("settings", "priority")].as_integer()
    query = query.where(CrawlRow.site_id.not_in(except_sites)).order_by(priority.desc(), CrawlRow.id).limit(limit)
    return [_record(row) for row in connection.execute(query)]


def progress_of(connection: Connection, crawl_ids: Collection[int]) -> dict[int, CrawlProgress]:
    return {
        crawl_id: CrawlProgress(Phase(phase), Outcome(outcome) if outcome else None, *counts)
        for crawl_id, phase, outcome, *counts in connection.execute(_PROGRESS, {"many": list(crawl_ids)}).all()
    }


def start(connection: Connection, site_id: int, plan: Plan, after: CrawlRecord | None = None) -> CrawlRecord:
    """Replace the site's earlier crawls. With `after`, take over that crawl's discovery."""
    prepared.execute(connection, _DROP_BATCHES, {"site": site_id})
    prepared.execute(
        connection, _SUPERSEDE, {"site": site_id, "outcome": Outcome.SUPERSEDED, "ended_at": now(connection)}
    )
    if not (after and after.scope):
        return add(connection, site_id, plan)
    found = connection.scalar(select(CrawlRow.found).where(CrawlRow.id == after.id))
    return add(connection, site_id, plan, phase=Phase.DISCOVERED, scope=SCOPE_FORMAT.dump(after.scope), found=found)


def add(connection: Connection, site_id: int, plan: Plan, **values: Any) -> CrawlRecord:
    """Start a crawl of a site that has no unfinished one."""
    row = {"site_id": site_id, "plan": PLAN_FORMAT.dump(plan), "started_at": now(connection), "failed": 0}
    return _record(prepared.one(connection, _START, row | {"phase": Phase.DISCOVERING} | values))


def take_over(connection: Connection, crawl: CrawlRecord, plan: Plan) -> CrawlRecord:
    """Give a crawl that no process works on another plan with the same fingerprint."""
    statements.change(connection, CrawlRow, crawl.id, {"plan": PLAN_FORMAT.dump(plan)})
    return replace(crawl, plan=plan)


def change_plan(connection: Connection, crawl: CrawlRecord, plan: Plan) -> None:
    """Give a site's last crawl the settings that the next one is to keep. Its batches are of no use with others."""
    take_over(connection, crawl, plan)
    if plan.fingerprint != crawl.plan.fingerprint and (crawl.outcome is None or plan.workers != crawl.plan.workers):
        connection.execute(delete(BatchRow).where(BatchRow.crawl_id == crawl.id))
        ending = {"site": crawl.site_id, "outcome": Outcome.SUPERSEDED, "ended_at": now(connection)}
        connection.execute(_SUPERSEDE.where(CrawlRow.id == crawl.id), ending)


def advance(connection: Connection, crawl_id: int, phase: Phase, /, **values: Any) -> None:
    """Move a crawl on to a phase. It never moves back, which a planner that resumes late would otherwise cause."""
    prepared.execute(connection, _BEFORE[phase], {"crawl": crawl_id, "phase": phase, **values})


def save_scope(connection: Connection, crawl_id: int, scope: CrawlScope) -> None:
    statements.change(connection, CrawlRow, crawl_id, {"scope": SCOPE_FORMAT.dump(scope)})


def begin_fetching(connection: Connection, crawl_id: int) -> None:
    fetching = {"phase": Phase.FETCHING, "fetching_since": now(connection)}
    prepared.execute(connection, _BATCHED, {"crawl": crawl_id, **fetching})


def count(connection: Connection, crawl_id: int, increments: Mapping[str, int]) -> None:
    statements.increase(connection, CrawlRow, crawl_id, increments)


def end_fetching(connection: Connection, crawl_id: int) -> bool:
    """Return False if the crawl had ended already."""
    return bool(prepared.execute(connection, _NOT_ENDED, {"crawl": crawl_id, "ended_at": now(connection)}))


def has_ended(connection: Connection, crawl_id: int) -> bool:
    return connection.scalar(select(CrawlRow.ended_at).where(CrawlRow.id == crawl_id)) is not None


def has_read_a_page(connection: Connection, crawl: CrawlRecord) -> bool:
    done = PageRow.site_id == crawl.site_id, PageRow.settled_in == crawl.id, PageRow.status == PageStatus.DONE
    return connection.scalar(select(PageRow.id).where(*done).limit(1)) is not None


def complete(connection: Connection, crawl_id: int) -> None:
    """Mark a crawl as completed, unless it has pages left or has failed."""
    prepared.execute(connection, _ENDED, {"crawl": crawl_id, "outcome": Outcome.COMPLETED})


def fail(connection: Connection, crawl: CrawlRecord, process_id: str, cause: str) -> None:
    """Fail a crawl, keeping the first cause. A process presumed dead may not, as its freeze may be the cause."""
    leases.require(connection, crawl.site_id, Role.MEMBER, process_id)
    unfinished = update(CrawlRow).where(CrawlRow.id == crawl.id, CrawlRow.ended_at.is_(None))
    connection.execute(unfinished.values(outcome=Outcome.FAILED, error=cause, ended_at=now(connection)))


def end_pause(connection: Connection, crawl: CrawlRecord) -> None:
    """Count the time for which no process has worked on an unfinished crawl. A process calls this before it joins."""
    if crawl.outcome or leases.holders(connection, crawl.site_id, Role.MEMBER) - set(leases.dead_processes(connection)):
        return
    row = connection.execute(_GET, {"crawl": crawl.id}).one()
    if row.ended_at is None:  # a killed process records no end, but each of its saves has moved the site's clock
        _add_pause(connection, row, last_activity(row, sites.clock(connection, crawl.site_id)))


def last_activity(crawl: Any, site_clock: datetime) -> datetime:
    return max(site_clock, crawl.fetching_since or crawl.started_at)


def _add_pause(connection: Connection, crawl: Any, since: datetime) -> None:
    """Add the time from `since`. It also moves `fetching_since`, as only some pauses fall within the fetching."""
    pause = max(sites.tick(connection, crawl.site_id) - since, timedelta())
    values = {
        "paused_seconds": (crawl.paused_seconds or 0) + pause.total_seconds(),
        "fetching_since": crawl.fetching_since and crawl.fetching_since + pause,
    }
    statements.change(connection, CrawlRow, crawl.id, values)


def reopen(connection: Connection, crawl_id: int) -> CrawlRecord:
    ended = connection.execute(_GET, {"crawl": crawl_id}).one()
    _add_pause(connection, ended, ended.ended_at)
    connection.execute(update(CrawlRow).where(CrawlRow.id == crawl_id).values(outcome=None, error=None, ended_at=None))
    return get(connection, crawl_id)


def prune_history(connection: Connection, site_id: int, retention: float, limit: int = 10_000) -> bool:
    """Delete some of what is older than the retention period, and return whether there is more.

    The two newest crawls stay for the summary, and the last that read all sitemaps for the check of their URLs.
    """
    cutoff = now(connection) - timedelta(seconds=retention)
    newest = [row.id for row in prepared.rows(connection, _NEWEST, {"site": site_id})]
    if len(newest) < 2:
        return False
    old_crawls = select(CrawlRow.id).where(
        CrawlRow.site_id == site_id, CrawlRow.started_at < cutoff, CrawlRow.id != newest[0]
    )
    old = select(FetchRow.id).where(FetchRow.crawl_id.in_(old_crawls), FetchRow.fetched_at < cutoff).limit(limit)
    if connection.execute(delete(FetchRow).where(FetchRow.id.in_(old))).rowcount == limit:
        return True
    ended_before = func.coalesce(CrawlRow.ended_at, CrawlRow.started_at) < cutoff
    baseline = _USUAL_DISCOVERIES.where(CrawlRow.id != newest[0]).limit(1).correlate(None)
    kept = CrawlRow.id.in_(newest) | CrawlRow.id.in_(baseline)
    connection.execute(delete(CrawlRow).where(CrawlRow.site_id == SITE, ~kept, ended_before), {"site": site_id})
    return False


def _record(row: Row[*tuple[Any, ...]]) -> CrawlRecord:
    return CrawlRecord(
        id=row.id,
        site_id=row.site_id,
        plan=PLAN_FORMAT.load(row.plan),
        started_at=row.started_at,
        **_state(row),
    )


def _state(row: Any) -> dict[str, Any]:
    scope, outcome = row.scope and SCOPE_FORMAT.load(row.scope), row.outcome and Outcome(row.outcome)
    return {"scope": scope, "phase": Phase(row.phase), "outcome": outcome, "error": row.error}
