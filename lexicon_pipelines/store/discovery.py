"""Stores what discovery finds: sitemap files, and the pages that they list."""

import hashlib
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, select, update

from lexicon_pipelines.base import urls
from lexicon_pipelines.sitemaps import Entry
from lexicon_pipelines.store import crawls, duplicates, leases, sites, statements
from lexicon_pipelines.store.changes import COMPARED, PageUpdate, record_change
from lexicon_pipelines.store.comparison import Comparison
from lexicon_pipelines.store.crawls import CrawlRecord, CrawlScope
from lexicon_pipelines.store.models import CrawlRow, PageRow, SitemapRow, SiteRow
from lexicon_pipelines.store.statements import CRAWL, MANY, SEGMENT, SITE
from lexicon_pipelines.store.states import DiscoveryMethod, PageStatus, Phase, Role, SitemapStatus

SEGMENT_ROWS = 10_000

_REPORTS_PER_TRANSACTION = 5000
_NEVER = datetime.min.replace(tzinfo=UTC)
_SITEMAP_COLUMNS = ("lastmod", "changefreq", "priority", "sitemap_url")
_KNOWN = (
    select(
        PageRow.id,
        PageRow.url_hash,
        PageRow.segment,
        PageRow.listed,
        PageRow.only_in_feeds,
        PageRow.only_in_links,
        PageRow.only_in_audits,
        PageRow.seen_in,
    )
    .add_columns(*(getattr(PageRow, name) for name in _SITEMAP_COLUMNS))
    .where(PageRow.site_id == SITE, PageRow.url_hash.in_(MANY))
)
_DISCOVERING = select(CrawlRow.id).where(
    CrawlRow.id == CRAWL, CrawlRow.phase == Phase.DISCOVERING, CrawlRow.outcome.is_(None)
)
_DROP_SITEMAPS = delete(SitemapRow).where(
    SitemapRow.site_id == SITE, SitemapRow.seen_in < CRAWL, SitemapRow.discovery_method != DiscoveryMethod.MANUAL
)
_UPDATE_BY_IDS = update(PageRow).where(PageRow.id.in_(MANY))
_UNSEEN = select(PageRow.id, PageRow.segment, PageRow.listed).where(
    PageRow.site_id == SITE,
    PageRow.segment == SEGMENT,
    PageRow.seen_in != CRAWL,
    PageRow.listed,
    ~PageRow.only_in_feeds,
)
_EMPTY_SITEMAPS = select(SitemapRow.url).where(SitemapRow.site_id == SITE, SitemapRow.url_count == 0)
_UNREPORTED = (
    COMPARED.where(PageRow.site_id == SITE, PageRow.unlisted_in.is_not(None))
    .where((PageRow.unlisted_in < CRAWL) | func.coalesce(PageRow.sitemap_url, "").not_in(_EMPTY_SITEMAPS))
    .order_by(PageRow.unlisted_in, PageRow.id)
    .limit(_REPORTS_PER_TRANSACTION)
)
_COMPARED_BY_ID = COMPARED.where(PageRow.id.in_(MANY))
_ADD_TO_PAGE_COUNT = (
    update(SiteRow)
    .where(SiteRow.id == SITE)
    .values(page_count=SiteRow.page_count + bindparam("more"))
    .returning(SiteRow.page_count)
)


@dataclass
class SitemapRecord:
    url: str
    discovery_method: DiscoveryMethod
    status: SitemapStatus = SitemapStatus.PENDING
    sitemap_type: str | None = None
    error: str | None = None
    url_count: int = 0
    has_lastmod: bool = False
    has_priority: bool = False
    has_changefreq: bool = False
    error_kind: str | None = None
    size_bytes: int | None = None


def url_hash(url: str) -> bytes:
    return hashlib.blake2b(urls.identity(url).encode(), digest_size=16).digest()


def save_sitemaps(connection: Connection, crawl: CrawlRecord, records: Iterable[SitemapRecord]) -> None:
    sites.lock(connection, crawl.site_id)
    if connection.scalar(_DISCOVERING, {"crawl": crawl.id}) is None:
        raise leases.LeaseLostError
    rows = [
        vars(record) | {"site_id": crawl.site_id, "url_hash": url_hash(record.url), "seen_in": crawl.id}
        for record in records
    ]
    statements.put(connection, SitemapRow, rows, by=("site_id", "url_hash"))


def drop_unseen_sitemaps(connection: Connection, crawl: CrawlRecord) -> None:
    connection.execute(_DROP_SITEMAPS, {"site": crawl.site_id, "crawl": crawl.id})


def abandon_unread_sitemaps(connection: Connection, crawl: CrawlRecord, cause: str) -> None:
    unread = SitemapRow.status.in_((SitemapStatus.PENDING, SitemapStatus.PROCESSING))
    abandoned = update(SitemapRow).where(SitemapRow.site_id == crawl.site_id, SitemapRow.seen_in > 0, unread)
    connection.execute(abandoned.values(status=SitemapStatus.ERROR, error=f"not read: {cause}"))


def save_entries(
    connection: Connection,
    crawl: CrawlRecord,
    process_id: str,
    entries: Sequence[Entry],
    sitemap: str | None,
    is_feed: bool,
    is_new: Callable[[Entry], bool] | None = None,
) -> None:
    """Add a pending row for each unknown URL, and update the sitemap columns of the others.

    `is_new` tells a page that the site has added from one of the baseline.
    """
    moment = sites.tick(connection, crawl.site_id)
    leases.require(connection, crawl.site_id, Role.PLANNER, process_id)
    best: dict[bytes, Entry] = {}
    for entry in entries:
        digest = url_hash(entry.url)
        if digest not in best or _rank(entry) > _rank(best[digest]):
            best[digest] = entry
    known = connection.execute(_KNOWN, {"site": crawl.site_id, "many": list(best)}).all()

    _adopt(connection, crawl, known, lambda digest: bool(is_new and is_new(best[digest])), moment)

    unchanged_ids, updates = [], []
    for row in known:
        if values := _changed_values(row, best.pop(row.url_hash), sitemap, is_feed, crawl.id):
            updates.append(PageUpdate(row, values | {"seen_in": crawl.id}))
        elif row.seen_in != crawl.id:
            unchanged_ids.append(row.id)
    if unchanged_ids:
        connection.execute(_UPDATE_BY_IDS, {"many": unchanged_ids, "seen_in": crawl.id})
    new = [{"url": entry.url, "url_hash": digest, **_values_of(entry, sitemap)} for digest, entry in best.items()]
    if is_new:
        new = [row | {"is_new": is_new(entry)} for row, entry in zip(new, best.values(), strict=True)]
    updates += _new_pages(connection, crawl, new, moment, only_in_feeds=is_feed)
    _record(connection, crawl, updates, moment)
    crawls.count(connection, crawl.id, {"found": len(best) + sum(row.seen_in != crawl.id for row in known)})


def save_links(
    connection: Connection,
    crawl: CrawlRecord,
    urls_by_hash: Mapping[bytes, str],
    added: Container[bytes],
    moment: datetime,
) -> dict[bytes, int]:
    """Add a row for each URL that has none, and return the rows' ids. Both are keyed by `url_hash`.

    Those in `added` are not of the baseline.
    """
    page_ids, found = _save_linked(connection, crawl, urls_by_hash, added, moment)
    crawls.count(connection, crawl.id, {"found": found})
    return page_ids


def _save_linked(
    connection: Connection,
    crawl: CrawlRecord,
    urls_by_hash: Mapping[bytes, str],
    added: Container[bytes],
    moment: datetime,
) -> tuple[dict[bytes, int], int]:
    """Also return how many of the pages no sitemap has counted."""
    of_these = (PageRow.site_id == crawl.site_id, PageRow.url_hash.in_(urls_by_hash))
    known = connection.execute(_KNOWN, {"site": crawl.site_id, "many": list(urls_by_hash)}).all()
    linked = {"only_in_feeds": True, "only_in_links": True}
    _adopt(connection, crawl, known, added.__contains__, moment)
    # An audit brings a page back only where the site's own crawl would.
    relists = not crawl.plan.options.audit or crawl.plan.settings.follow_links
    updates = [PageUpdate(row, {"listed": True, **linked}) for row in known if relists and not row.listed]
    if crawl.plan.steps:  # an earlier step may have scraped them in another way
        connection.execute(update(PageRow).where(*of_these, PageRow.settled_in == crawl.id).values(settled_in=None))
    stored = {row.url_hash for row in known}
    new = [
        {"url": url, "url_hash": digest, "is_new": digest in added}
        for digest, url in urls_by_hash.items()
        if digest not in stored
    ]
    _record(connection, crawl, updates + _new_pages(connection, crawl, new, moment, **linked), moment)
    found = len(new) + sum(bool(crawl.plan.steps) or row.only_in_links or not row.listed for row in known)
    return dict(connection.execute(select(PageRow.url_hash, PageRow.id).where(*of_these)).all()), found


def save_named(connection: Connection, crawl: CrawlRecord, process_id: str, named: Sequence[str]) -> None:
    """Mark the pages of a user's list as seen by this crawl. A new one is of the baseline, and counts as linked."""
    moment = sites.tick(connection, crawl.site_id)
    leases.require(connection, crawl.site_id, Role.PLANNER, process_id)
    by_hash = {url_hash(url): url for url in named}
    for row in connection.execute(_KNOWN, {"site": crawl.site_id, "many": list(by_hash)}).all():
        if row.seen_in == crawl.id:
            del by_hash[row.url_hash]
    page_ids, _ = _save_linked(connection, crawl, by_hash, (), moment)
    connection.execute(_UPDATE_BY_IDS, {"many": list(page_ids.values()), "seen_in": crawl.id})
    crawls.count(connection, crawl.id, {"found": len(by_hash)})


def unlist_unseen(connection: Connection, crawl: CrawlRecord, process_id: str, segment: int) -> None:
    """Mark the segment's pages that this crawl has found in no sitemap as not listed."""
    moment = sites.tick(connection, crawl.site_id)
    leases.require(connection, crawl.site_id, Role.PLANNER, process_id)
    unseen = connection.execute(_UNSEEN, {"site": crawl.site_id, "of_segment": segment, "crawl": crawl.id}).all()
    if unseen:
        updates = [PageUpdate(row, {"listed": False, "unlisted_in": crawl.id}) for row in unseen]
        _record(connection, crawl, updates, moment)
        crawls.count(connection, crawl.id, {"gone": len(unseen)})


def report_unlisted(connection: Connection, crawl: CrawlRecord, process_id: str, found_in: int) -> bool:
    """Tell the history of some unlisted pages, and return whether there may be more.

    This is apart from unlisting them, since a link may yet lead to one, and an empty sitemap may be an outage. Its
    pages wait for the discovery after `found_in`. A page that is listed again before that has never gone.
    """
    moment = sites.tick(connection, crawl.site_id)
    leases.require(connection, crawl.site_id, Role.PLANNER, process_id)
    rows = connection.execute(_UNREPORTED, {"site": crawl.site_id, "crawl": found_in}).all()
    updates = [PageUpdate(row, {"unlisted_in": None}, shows_in_files=False) for row in rows]
    record_change(connection, crawl.site_id, updates, moment, Comparison())
    return len(rows) == _REPORTS_PER_TRANSACTION


def finish_discovery(connection: Connection, crawl: CrawlRecord, process_id: str, scope: CrawlScope) -> None:
    sites.lock(connection, crawl.site_id)
    leases.require(connection, crawl.site_id, Role.PLANNER, process_id)
    crawls.advance(connection, crawl.id, Phase.DISCOVERED, scope=crawls.SCOPE_FORMAT.dump(scope))


def _adopt(
    connection: Connection, crawl: CrawlRecord, found: Iterable[Any], is_new: Callable[[bytes], bool], moment: datetime
) -> None:
    """Make an audit's rows the site's own. A page that is new to the site's crawl is read as if for the first time."""
    updates = []
    for row in (row for row in found if row.only_in_audits):
        if is_new(row.url_hash):
            unread = {"is_new": True, "rules_digest": None, "fetched_at": None}
            updates.append(PageUpdate(row, {"only_in_audits": False, **unread}))
        elif not crawl.plan.options.audit:
            updates.append(PageUpdate(row, {"only_in_audits": False}))
    if updates:
        record_change(connection, crawl.site_id, updates, moment)
        duplicates.queue_checks(connection, [update.before.id for update in updates])


def _record(connection: Connection, crawl: CrawlRecord, updates: list[PageUpdate], moment: datetime) -> None:
    relisted = {update.before.id: update.values for update in updates if update.before and not update.before.listed}
    if relisted:  # only these need all that the history compares
        updates = [update for update in updates if not update.before or update.before.listed]
        rows = connection.execute(_COMPARED_BY_ID.order_by(PageRow.id), {"many": list(relisted)})
        returned = [PageUpdate(row, relisted[row.id] | {"unlisted_in": None}) for row in rows]
        record_change(connection, crawl.site_id, returned, moment, Comparison())
    changes = record_change(connection, crawl.site_id, updates, moment)
    unlisted = [update.before.id for update, changed in zip(updates, changes, strict=True) if "listed" in changed]
    duplicates.queue_checks(connection, [*relisted, *unlisted])


def _new_pages(
    connection: Connection, crawl: CrawlRecord, rows: list[dict[str, Any]], moment: datetime, **shared: Any
) -> list[PageUpdate]:
    """Complete the rows of new pages, and assign each to the segment in which it will stay."""
    if not rows:
        return []
    first = connection.execute(_ADD_TO_PAGE_COUNT, {"site": crawl.site_id, "more": len(rows)}).scalar_one() - len(rows)
    shared |= {"site_id": crawl.site_id, "status": PageStatus.PENDING.value, "listed": True, "seen_in": crawl.id}
    for number, row in enumerate(rows, first):
        row.update(shared, segment=number // SEGMENT_ROWS, first_seen_at=moment)
        row["only_in_audits"] = crawl.plan.options.audit and not row.get("is_new")
    return [PageUpdate(None, row) for row in rows]


def _changed_values(row: Any, entry: Entry, sitemap: str | None, is_feed: bool, crawl_id: int) -> dict[str, Any]:
    """Return the row's new values, if any. Of several entries the same one wins, in whatever order they are read."""
    stored = {name: getattr(row, name) for name in _SITEMAP_COLUMNS}
    if entry.alternate:
        replaces = False
    elif is_feed and not row.only_in_feeds:
        replaces = (entry.lastmod or _NEVER) > (row.lastmod or _NEVER)
    else:
        replaces = row.seen_in != crawl_id or (*_rank(entry), sitemap or "") > (*_rank(row), row.sitemap_url or "")
    values = _values_of(entry, sitemap) if replaces else stored
    only_in_feeds = row.only_in_feeds and is_feed
    if values == stored and row.listed and only_in_feeds == row.only_in_feeds and not row.only_in_links:
        return {}
    return values | {"listed": True, "only_in_feeds": only_in_feeds, "only_in_links": False}


def _rank(entry: Any) -> tuple[datetime, float, str]:
    return entry.lastmod or _NEVER, -1 if entry.priority is None else entry.priority, entry.changefreq or ""


def _values_of(entry: Entry, sitemap: str | None) -> dict[str, Any]:
    return {
        "lastmod": entry.lastmod,
        "changefreq": entry.changefreq,
        "priority": entry.priority,
        "sitemap_url": sitemap,
    }
