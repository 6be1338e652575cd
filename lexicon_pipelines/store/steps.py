"""Stores each crawl step's progress, the items that it has found, and the links that are to be followed."""

import hashlib
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, case, delete, func, insert, select, update

from lexicon_pipelines.base.errors import SiteError
from lexicon_pipelines.store import crawls, discovery, leases, sites, statements
from lexicon_pipelines.store.batches import STORED_PAGES, StoredPage
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.discovery import url_hash
from lexicon_pipelines.store.models import CrawlRow, ItemRow, LinksRow, PageRow, StepRow
from lexicon_pipelines.store.statements import now, upsert
from lexicon_pipelines.store.states import PageStatus, Role, StepStatus

ItemData = dict[str, Any]

ITEMS_PER_TRANSACTION = 1000
MAX_UNREAD_URLS = 100

_RESULT_COLUMNS = ("final_url", "title", "description", "author", "language", "canonical_url", "date")


@dataclass(frozen=True)
class StepRecord:
    name: str
    status: str = StepStatus.RUNNING
    note: str | None = None
    pages: int = 0  # of listings
    bookmark: dict[str, Any] = field(default_factory=dict)
    count: int = 0  # of its items; `save` sets this and the times
    started_at: datetime | None = None
    ended_at: datetime | None = None

    @property
    def is_over(self) -> bool:
        return self.status in (StepStatus.COMPLETED, StepStatus.SKIPPED)

    @property
    def seconds(self) -> float | None:
        start, end = self.started_at, self.ended_at
        return round((end - start).total_seconds(), 1) if start and end else None


@dataclass(frozen=True)
class NewItem:
    url: str | None
    data: ItemData
    is_page: bool = False
    is_new: bool = False  # if the page has no row yet, the site has added it since the baseline

    @property
    def digest(self) -> bytes:
        if self.url:
            return url_hash(self.url)
        return hashlib.blake2b(orjson.dumps(self.data, option=orjson.OPT_SORT_KEYS), digest_size=16).digest()


@dataclass(frozen=True)
class ItemRecord:
    id: int
    page_id: int | None
    data: ItemData


_RECORDS = select(*(getattr(StepRow, name) for name in StepRecord.__dataclass_fields__))


def of_crawl(connection: Connection, crawl_id: int) -> dict[str, StepRecord]:
    found = connection.execute(_RECORDS.where(StepRow.crawl_id == crawl_id).order_by(StepRow.started_at))
    return {row.name: StepRecord(*row) for row in found}


def save(
    connection: Connection,
    crawl: CrawlRecord,
    process_id: str,
    record: StepRecord,
    new_items: Sequence[NewItem] = (),
    unchanged: int = 0,
) -> StepRecord:
    """Save a step's progress and its new items together. `unchanged` counts pages that needed no request."""
    moment = sites.tick(connection, crawl.site_id)
    leases.require(connection, crawl.site_id, Role.PLANNER, process_id)
    before = of_crawl(connection, crawl.id).get(record.name)
    if unchanged and not (before and (before.status, before.bookmark) == (record.status, record.bookmark)):
        crawls.count(connection, crawl.id, {"unchanged": unchanged})
    values = {name: getattr(record, name) for name in ("status", "note", "pages", "bookmark")}
    values["count"] = (before.count if before else 0) + _add_items(connection, crawl, record.name, new_items, moment)
    values["ended_at"] = moment if record.is_over else None
    statement = upsert(connection, StepRow).values(crawl_id=crawl.id, name=record.name, started_at=moment, **values)
    statement = statement.on_conflict_do_update(index_elements=["crawl_id", "name"], set_=values)
    return StepRecord(*connection.execute(statement.returning(*_RECORDS.selected_columns)).one())


def fail_running(connection: Connection, crawl_id: int, cause: str) -> None:
    running = update(StepRow).where(StepRow.crawl_id == crawl_id, StepRow.status == StepStatus.RUNNING)
    connection.execute(running.values(status=StepStatus.FAILED, note=cause, ended_at=now(connection)))


def unknown(connection: Connection, crawl_id: int, step: str, urls: Collection[str]) -> set[str]:
    by_digest = {url_hash(url): url for url in urls}
    digests = list(by_digest)
    for first in range(0, len(digests), ITEMS_PER_TRANSACTION):
        for digest in _known(connection, crawl_id, step, digests[first : first + ITEMS_PER_TRANSACTION]):
            del by_digest[digest]
    return set(by_digest.values())


def last_item(connection: Connection, crawl_id: int, step: str) -> int:
    return connection.scalar(select(func.max(ItemRow.id)).where(*_of_step(crawl_id, step))) or 0


def items_after(connection: Connection, crawl_id: int, step: str, after: int, limit: int) -> list[ItemRecord]:
    query = select(ItemRow.id, ItemRow.page_id, ItemRow.data).where(*_of_step(crawl_id, step))
    query = query.where(ItemRow.id > after).order_by(ItemRow.id).limit(limit)
    return [ItemRecord(*row) for row in connection.execute(query)]


def urls_marked(connection: Connection, crawl_id: int, step: str, mark: str) -> Sequence[str]:
    marked = select(ItemRow.data["url"].as_string()).where(*_of_step(crawl_id, step), ItemRow.data[mark].as_boolean())
    return connection.scalars(marked).all()


def results_after(connection: Connection, crawl_id: int, step: str, after: int, limit: int) -> list[ItemRecord]:
    """Return what a step passes to the next. For a scrape step, that is its done pages with their fields."""
    columns = (getattr(PageRow, name) for name in _RESULT_COLUMNS)
    query = select(ItemRow.id, ItemRow.page_id, ItemRow.data, PageRow.url, PageRow.fields, *columns)
    query = query.select_from(ItemRow).outerjoin(PageRow, PageRow.id == ItemRow.page_id)
    query = query.where(*_of_step(crawl_id, step))
    query = query.where(ItemRow.id > after, ItemRow.page_id.is_(None) | (PageRow.status == PageStatus.DONE))
    results = []
    for row in connection.execute(query.order_by(ItemRow.id).limit(limit)):
        data = row.data
        if row.page_id:
            data = data | {name: str(value) for name in _RESULT_COLUMNS if (value := getattr(row, name))}
            data |= (row.fields or {}) | {"url": row.url, "row_fields": row.fields}
        results.append(ItemRecord(row.id, row.page_id, data))
    return results


def pages_after(connection: Connection, crawl_id: int, step: str, after: int) -> dict[int, StoredPage]:
    """Return the next pages of a step's items, keyed by item id."""
    query = STORED_PAGES.add_columns(ItemRow.id).join(ItemRow, ItemRow.page_id == PageRow.id)
    query = query.where(*_of_step(crawl_id, step), ItemRow.id > after).order_by(ItemRow.id).limit(5000)
    return {row[-1]: StoredPage(*row[:-1]) for row in connection.execute(query)}


def data_of(
    connection: Connection, crawl_id: int, step: str, pages: Sequence[StoredPage]
) -> dict[int | None, ItemData]:
    query = select(ItemRow.page_id, ItemRow.data).where(*_of_step(crawl_id, step))
    return dict(connection.execute(query.where(ItemRow.digest.in_([url_hash(page.url) for page in pages]))).all())


def raise_if_all_failed(connection: Connection, crawl_id: int, step: str) -> None:
    """Raise SiteError if a step's pages all failed or were skipped. It is for a step that starts from the seed."""
    pages = select(PageRow.url, PageRow.status, PageRow.error, PageRow.retryable)
    pages = pages.join(ItemRow, ItemRow.page_id == PageRow.id)
    found = connection.execute(pages.where(*_of_step(crawl_id, step)).limit(100)).all()
    if found and all(page.status in (PageStatus.FAILED, PageStatus.SKIPPED) for page in found):
        raise SiteError(f"cannot read {found[0].url}: {found[0].error}", retryable=bool(found[0].retryable))


def drop_items(connection: Connection, crawl: CrawlRecord, limit: int = 10_000) -> bool:
    """Delete some items of an ended crawl and of the site's earlier crawls. Return whether more may be left."""
    over = select(CrawlRow.id).where(CrawlRow.site_id == crawl.site_id, CrawlRow.id <= crawl.id)
    some = select(ItemRow.id).where(ItemRow.crawl_id.in_(over)).limit(limit)
    return connection.execute(delete(ItemRow).where(ItemRow.id.in_(some))).rowcount == limit


def save_links(connection: Connection, crawl_id: int, by_page: Mapping[int, Sequence[str]]) -> None:
    rows = [
        {"page_id": page, "packed": zlib.compress("\n".join(urls).encode(), 1), "first_in": crawl_id}
        for page, urls in by_page.items()
    ]
    statements.put(connection, LinksRow, rows, by=("page_id",), keep=("first_in",))


def links_of(connection: Connection, page_ids: Collection[int], only_done: bool = False) -> dict[int, list[str]]:
    """Return the stored links. Those of a page that has failed are from an earlier fetch."""
    query = select(LinksRow.page_id, LinksRow.packed).where(LinksRow.page_id.in_(page_ids))
    found = connection.execute(query.join(PageRow).where(PageRow.status == PageStatus.DONE) if only_done else query)
    return {page_id: zlib.decompress(packed).decode().splitlines() for page_id, packed in found}


def links_known_since(connection: Connection, page_ids: Collection[int]) -> dict[int, int]:
    """Return the crawl that first stored each page's links. It is 0 for a new page, whose links were never hidden."""
    since = case((PageRow.is_new.is_(True), 0), else_=func.coalesce(LinksRow.first_in, 0))
    found = select(LinksRow.page_id, since).join(PageRow).where(LinksRow.page_id.in_(page_ids))
    return dict(connection.execute(found).all())


def unread_urls(connection: Connection, crawl_id: int, names: Collection[str]) -> set[str]:
    """Return some of the listings that these steps have failed to read, and of their pages that were never read."""
    records = of_crawl(connection, crawl_id)
    found = {url for name in names for url in records[name].bookmark.get("unread", ())}
    pages = select(PageRow.url).join(ItemRow, ItemRow.page_id == PageRow.id)
    pages = pages.where(ItemRow.crawl_id == crawl_id, ItemRow.step.in_(names), PageRow.rules_digest.is_(None))
    pending_first = pages.order_by(PageRow.status != PageStatus.PENDING, PageRow.id)
    return found | set(connection.scalars(pending_first.limit(MAX_UNREAD_URLS)))


def _add_items(
    connection: Connection, crawl: CrawlRecord, step: str, new_items: Sequence[NewItem], moment: datetime
) -> int:
    new: dict[bytes, NewItem] = {}
    for new_item in new_items:
        new.setdefault(new_item.digest, new_item)
    for digest in _known(connection, crawl.id, step, new) if new else ():
        del new[digest]
    for_rows = {digest: new_item.url for digest, new_item in new.items() if new_item.is_page and new_item.url}
    added = {digest for digest in for_rows if new[digest].is_new}
    page_ids = discovery.save_links(connection, crawl, for_rows, added, moment) if for_rows else {}
    if rows := [{"digest": digest, "page_id": page_ids.get(digest), "data": new[digest].data} for digest in new]:
        connection.execute(insert(ItemRow).values(crawl_id=crawl.id, step=step), rows)
    return len(new)


def _known(connection: Connection, crawl_id: int, step: str, digests: Collection[bytes]) -> Sequence[bytes]:
    query = select(ItemRow.digest).where(*_of_step(crawl_id, step), ItemRow.digest.in_(digests))
    return connection.scalars(query).all()


def _of_step(crawl_id: int, step: str) -> tuple[ColumnElement[bool], ...]:
    return ItemRow.crawl_id == crawl_id, ItemRow.step == step
