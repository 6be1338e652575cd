"""Stores batches of pages, and the leases under which workers hold them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from itertools import starmap

from sqlalchemy import Connection, bindparam, case, delete, exists, func, insert, select, update

from lexicon_pipelines.base.errors import ErrorKind
from lexicon_pipelines.store import crawls, leases, prepared, sites, statements, url_lists
from lexicon_pipelines.store.audit_models import TargetRow
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.models import BatchRow, ChangeRow, CrawlRow, FetchRow, LinksRow, PageRow, WorkerRow
from lexicon_pipelines.store.statements import CRAWL, MANY, PROCESS, SEGMENT, SITE
from lexicon_pipelines.store.states import BatchState, ChangeKind, PageStatus, Phase, Role

NewBatch = tuple[str, list[int]]  # a worker type and page ids


@dataclass(slots=True)
class StoredPage:
    """Holds what earlier crawls stored about a page, for deciding whether and how to fetch it."""

    id: int
    segment: int
    url: str
    final_url: str | None
    status: str
    priority: float | None
    lastmod: datetime | None
    fetched_lastmod: datetime | None
    fetched_at: datetime | None
    seen_in: int
    settled_in: int | None
    retryable: bool | None
    failures: int | None
    etag: str | None
    last_modified: str | None
    rules_digest: str | None
    added_columns: str | None
    audited_by: str | None = None
    has_title: bool = False


@dataclass(frozen=True)
class WorkerSlot:
    id: str
    crawl_id: int
    process_id: str
    worker_type: str


@dataclass(frozen=True)
class Claim:
    """Holds a batch that a worker has leased."""

    token: str
    losses: int
    pages: list[StoredPage]  # those without a result in this crawl


STORED_PAGES = select(
    *(getattr(PageRow, field.name) for field in fields(StoredPage)[:-1]), PageRow.html_title.is_not(None)
)
_IN_SEGMENT = STORED_PAGES.where(PageRow.site_id == SITE, PageRow.segment == SEGMENT, PageRow.listed)
_LISTED = _IN_SEGMENT.where(~PageRow.only_in_links)
_FOLLOWED = PageRow.only_in_links & ~PageRow.only_in_audits
_LISTED_OR_PENDING = _IN_SEGMENT.where(~PageRow.only_in_links | (_FOLLOWED & (PageRow.status == PageStatus.PENDING)))
# A page that only a workflow has scraped has no stored links. Fetching it without its step would erase its fields.
_LINKED = _IN_SEGMENT.where(_FOLLOWED, PageRow.rules_digest.is_(None) | exists().where(LinksRow.page_id == PageRow.id))
_SEEN = _IN_SEGMENT.where(PageRow.seen_in == CRAWL)
_BY_ID = STORED_PAGES.where(PageRow.id.in_(MANY))
# The rows of one fetch share their time, and are one change.
_CHANGES = (
    select(
        PageRow.id,
        ChangeRow.changed_at,
        func.row_number().over(partition_by=PageRow.id, order_by=ChangeRow.changed_at.desc()).label("number"),
    )
    .join(ChangeRow, (ChangeRow.site_id == PageRow.site_id) & (ChangeRow.url_hash == PageRow.url_hash))
    .where(PageRow.id.in_(MANY), ChangeRow.kind == ChangeKind.CHANGED)
    .group_by(PageRow.id, ChangeRow.changed_at)
    .subquery()
)
_LATEST_CHANGES = (
    select(_CHANGES.c.id, _CHANGES.c.changed_at)
    .where(_CHANGES.c.number <= bindparam("most"))
    .order_by(_CHANGES.c.number.desc())
)
# A row from 1.0 has no added columns and no history. All that is known is that it has been quiet since `changed_at`.
_HISTORY_BEGINS = select(
    PageRow.id, case((PageRow.added_columns.is_(None), PageRow.changed_at), else_=PageRow.first_seen_at)
).where(PageRow.id.in_(MANY))
_ADD = insert(BatchRow)
_CLEAR = delete(BatchRow).where(BatchRow.crawl_id == CRAWL)
_CLAIMED = select(BatchRow.page_ids, BatchRow.losses).where(BatchRow.token == bindparam("token"))
_FIRST_OPEN = (
    select(BatchRow.id)
    .where(BatchRow.crawl_id == CRAWL, BatchRow.state == BatchState.OPEN, BatchRow.worker_type == bindparam("kind"))
    .order_by(BatchRow.id)
    .limit(1)
    .with_for_update(skip_locked=True)
)
_CLAIM = (
    update(BatchRow).where(BatchRow.id == _FIRST_OPEN.scalar_subquery()).returning(BatchRow.page_ids, BatchRow.losses)
)
_WITH_TOKENS = update(BatchRow).where(BatchRow.token.in_(MANY))
_STILL_HELD = _WITH_TOKENS.values(losses=0).returning(BatchRow.token, BatchRow.worker_id)
_HELD = update(BatchRow).where(BatchRow.crawl_id == CRAWL, BatchRow.process_id == PROCESS)
_REMOVE_WORKERS = delete(WorkerRow).where(WorkerRow.crawl_id == CRAWL, WorkerRow.process_id == PROCESS)
_UNFINISHED = (
    select(BatchRow.worker_type, BatchRow.state)
    .join(CrawlRow)
    .where(CrawlRow.id == CRAWL, CrawlRow.outcome.is_(None))
    .where(statements.is_one_of(BatchRow.state, (BatchState.OPEN, BatchState.LEASED)))
    .distinct()
)


def listed_pages(
    connection: Connection, site_id: int, segment: int, with_pending_links: bool = False
) -> list[StoredPage]:
    query = _LISTED_OR_PENDING if with_pending_links else _LISTED
    return list(starmap(StoredPage, connection.execute(query, {"site": site_id, "of_segment": segment}).all()))


def seen_pages(connection: Connection, site_id: int, segment: int, found_in: int) -> list[StoredPage]:
    ids = {"site": site_id, "of_segment": segment, "crawl": found_in}
    return list(starmap(StoredPage, connection.execute(_SEEN, ids).all()))


def linked_pages(connection: Connection, site_id: int, segment: int) -> list[StoredPage]:
    """Return the pages that no sitemap lists, and that some crawl has found by a link."""
    return list(starmap(StoredPage, connection.execute(_LINKED, {"site": site_id, "of_segment": segment}).all()))


def stored_pages(connection: Connection, page_ids: Sequence[int]) -> list[StoredPage]:
    found = {page.id: page for page in starmap(StoredPage, connection.execute(_BY_ID, {"many": page_ids}).all())}
    return [found[page_id] for page_id in page_ids]


def change_times(connection: Connection, page_ids: Sequence[int], most: int) -> dict[int, list[datetime]]:
    """Return for each page the times of its `most` latest changes, latest first, and then when its history begins."""
    times = {page_id: [start] for page_id, start in connection.execute(_HISTORY_BEGINS, {"many": page_ids}).all()}
    for page_id, changed_at in connection.execute(_LATEST_CHANGES, {"many": page_ids, "most": most}).all():
        times[page_id].insert(0, changed_at)
    return times


def since_last_crawl(connection: Connection, crawl: CrawlRecord) -> timedelta:
    earlier = select(CrawlRow.started_at).where(CrawlRow.site_id == crawl.site_id, CrawlRow.id < crawl.id)
    earlier = earlier.where(crawls.IS_NO_AUDIT, url_lists.IS_NO_LIST)
    return crawl.started_at - (connection.scalar(earlier.order_by(CrawlRow.id.desc()).limit(1)) or crawl.started_at)


def latest_done_url(connection: Connection, site_id: int) -> str | None:
    done = select(PageRow.url).where(PageRow.site_id == site_id, PageRow.status == PageStatus.DONE)
    return connection.scalar(done.order_by(PageRow.fetched_at.desc()).limit(1))


def begin_planning(connection: Connection, crawl: CrawlRecord, process_id: str) -> list[int]:
    """Remove the batches of an earlier attempt, and return the numbers of the site's segments."""
    _require_planner(connection, crawl, process_id)
    prepared.execute(connection, _CLEAR, {"crawl": crawl.id})
    return list(sites.segment_versions(connection, crawl.site_id))


def add(connection: Connection, crawl: CrawlRecord, process_id: str, batches: Iterable[NewBatch]) -> None:
    """Add batches, in the order in which they are to be claimed."""
    _require_planner(connection, crawl, process_id)
    common = {"crawl_id": crawl.id, "state": BatchState.OPEN}
    if rows := [common | {"worker_type": worker_type, "page_ids": page_ids} for worker_type, page_ids in batches]:
        prepared.execute(connection, _ADD, *rows)


def finish_planning(
    connection: Connection,
    crawl: CrawlRecord,
    process_id: str,
    planned: int,
    not_due: int,
    last: Iterable[NewBatch] = (),
) -> None:
    add(connection, crawl, process_id, last)
    crawls.advance(connection, crawl.id, Phase.BATCHED, planned=planned, unchanged=not_due)


def finish_step_planning(
    connection: Connection, crawl: CrawlRecord, process_id: str, planned: int, last: Iterable[NewBatch] = ()
) -> None:
    """Add the last batches of a workflow's step. A step is planned when all earlier batches are done."""
    add(connection, crawl, process_id, last)
    connection.execute(update(CrawlRow).where(CrawlRow.id == crawl.id).values(planned=CrawlRow.settled + planned))
    crawls.advance(connection, crawl.id, Phase.BATCHED)


def budget_left(connection: Connection, crawl: CrawlRecord) -> int | None:
    """Return how many more URLs `max_pages` allows."""
    if (budget := crawl.plan.options.max_pages) is None:
        return None
    spent_before = connection.scalar(select(CrawlRow.spent_before).where(CrawlRow.id == crawl.id)) or 0
    return max(budget + spent_before - _urls_requested(connection, crawl), 0)


def renew_budget(connection: Connection, crawl: CrawlRecord) -> None:
    """Let `max_pages` count from here on, in a crawl that no process works on. Its batches were for the old budget."""
    prepared.execute(connection, _CLEAR, {"crawl": crawl.id})
    statements.change(connection, CrawlRow, crawl.id, {"spent_before": _urls_requested(connection, crawl)})


def _urls_requested(connection: Connection, crawl: CrawlRecord) -> int:
    pages = select(func.count(FetchRow.url.distinct())).where(FetchRow.crawl_id == crawl.id)
    targets = select(func.count()).where(TargetRow.site_id == crawl.site_id, TargetRow.checked_in == crawl.id)
    targets = targets.where(TargetRow.error_kind.is_distinct_from(ErrorKind.ROBOTS))
    return connection.execute(pages).scalar_one() + connection.execute(targets).scalar_one()


def claim(connection: Connection, worker: WorkerSlot, token: str) -> Claim | None:
    """Lease the first open batch of the worker's type. The caller picks the token, so a repeat gets the same batch."""
    leases.require_alive(connection, worker.process_id)
    batch = prepared.first(connection, _CLAIMED, {"token": token})
    if batch is None:
        lease = {"state": BatchState.LEASED, "token": token, "process_id": worker.process_id, "worker_id": worker.id}
        batch = prepared.first(connection, _CLAIM, {"crawl": worker.crawl_id, "kind": worker.worker_type, **lease})
    if batch is None:
        return None
    statements.add_missing(connection, WorkerRow, vars(worker))
    pages = [page for page in stored_pages(connection, batch.page_ids) if page.settled_in != worker.crawl_id]
    return Claim(token, batch.losses, pages)


def reset_losses(connection: Connection, tokens: Iterable[str]) -> dict[str, str]:
    """Reset the loss count of the batches that these tokens still hold, and return the worker ids by token."""
    return {row.token: row.worker_id for row in connection.execute(_STILL_HELD, {"many": list(tokens)})}


def finish(connection: Connection, tokens: Sequence[str]) -> None:
    connection.execute(_WITH_TOKENS, {"many": tokens, "state": BatchState.DONE, "page_ids": [], **leases.UNCLAIMED})


def release(connection: Connection, crawl_id: int, process_id: str) -> None:
    """Release the batches that a process holds in a crawl, and free its workers' slots."""
    own = {"crawl": crawl_id, "process": process_id}
    prepared.execute(connection, _HELD, own | {"state": BatchState.OPEN, **leases.UNCLAIMED})
    prepared.execute(connection, _REMOVE_WORKERS, own)


def unfinished(connection: Connection, crawl_id: int) -> set[tuple[str, str]]:
    """Return the worker types and states of the batches that are left. An ended crawl has none."""
    return {(worker_type, state) for worker_type, state in prepared.rows(connection, _UNFINISHED, {"crawl": crawl_id})}


def _require_planner(connection: Connection, crawl: CrawlRecord, process_id: str) -> None:
    sites.lock(connection, crawl.site_id)
    leases.require(connection, crawl.site_id, Role.PLANNER, process_id)
