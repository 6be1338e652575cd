"""Stores what discovery finds: sitemap files, and the pages that they list."""

import hashlib
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, select, update

from lexicon_pipelines.base import urls
from lexicon_pipelines.sitemaps import Entry
from lexicon_pipelines.store import crawls, duplicates, leases, prepared, sites, statements
from lexicon_pipelines.store.changes import COMPARED, PageUpdate, record_change
from lexicon_pipelines.store.comparison import Comparison
from lexicon_pipelines.store.crawls import CrawlRecord, CrawlScope
from lexicon_pipelines.store.models import CrawlRow, PageRow, SitemapRow, SiteRow
from lexicon_pipelines.store.statements import CRAWL, MANY, SEGMENT, SITE
from lexicon_pipelines.store.states import DiscoveryMethod, PageStatus, Phase, Role, SitemapStatus

SEGMENT_ROWS = 10_000

_REPORTS_PER_TRANSACTION = 5000
_SAMPLE_SIZE = 40
_PAGES_TO_ANALYSE = 5000  # and again each time that the site has doubled
_ANALYSE = f"ANALYZE (SKIP_LOCKED) {PageRow.__tablename__} (site_id, segment, url_hash)"
_NEVER = datetime.min.replace(tzinfo=UTC)
_SITEMAP_COLUMNS = ("lastmod", "changefreq", "priority", "sitemap_url")
_sitemap_values = attrgetter(*_SITEMAP_COLUMNS)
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


class FoundPage(NamedTuple):
    """Holds an entry, with where it was found."""

    url_hash: bytes
    url: str
    lastmod: datetime | None
    changefreq: str | None
    priority: float | None
    alternate: bool
    sitemap_url: str | None
    is_in_feed: bool
    is_new: bool | None


def url_hash(url: str) -> bytes:
    return hashlib.blake2b(urls.identity(url).encode(), digest_size=16).digest()


def save_sitemaps(connection: Connection, crawl: CrawlRecord, records: Iterable[SitemapRecord]) -> None:
    sites.lock(connection, crawl.site_id)
    if prepared.scalar(connection, _DISCOVERING, {"crawl": crawl.id}) is None:
        raise leases.LeaseLostError
    rows = [
        vars(record) | {"site_id": crawl.site_id, "url_hash": url_hash(record.url), "seen_in": crawl.id}
        for record in records
    ]
    statements.put(connection, SitemapRow, rows, by=("site_id", "url_hash"))


def drop_unseen_sitemaps(connection: Connection, crawl: CrawlRecord) -> None:
    prepared.execute(connection, _DROP_SITEMAPS, {"site": crawl.site_id, "crawl": crawl.id})


def abandon_unread_sitemaps(connection: Connection, crawl: CrawlRecord, cause: str) -> None:
    unread = SitemapRow.status.in_((SitemapStatus.PENDING, SitemapStatus.PROCESSING))
    abandoned = update(SitemapRow).where(SitemapRow.site_id == crawl.site_id, SitemapRow.seen_in > 0, unread)
    connection.execute(abandoned.values(status=SitemapStatus.ERROR, error=f"not read: {cause}"))


def found_pages(
    entries: Iterable[Entry], sitemap: str | None, is_feed: bool, is_new: Callable[[Entry], bool] | None = None
) -> list[FoundPage]:
    """Return the best entry for each URL. `is_new` tells a page that the site has added from one of the baseline."""
    best: dict[bytes, Entry] = {}
    for entry in entries:
        digest = url_hash(entry.url)
        if digest not in best or _rank(entry) > _rank(best[digest]):
            best[digest] = entry
    return [FoundPage(key, *entry, sitemap, is_feed, is_new(entry) if is_new else None) for key, entry in best.items()]


def are_adjacent(connection: Connection, crawl: CrawlRecord, pages: Sequence[FoundPage]) -> bool:
    """Return whether, going by a sample, these pages have rows, and those were added one after another."""
    sample = pages[len(pages) // 2 :][:_SAMPLE_SIZE]
    ids = sorted(row.id for row in _known(connection, crawl, [page.url_hash for page in sample]))
    return 2 * sum(second - first == 1 for first, second in pairwise(ids)) >= len(sample) - 1


def save_pages(connection: Connection, crawl: CrawlRecord, process_id: str, found: Iterable[FoundPage]) -> None:
    """Add a pending row for each unknown URL, and update the sitemap columns of the others. No URL may come twice."""
    moment = sites.tick(connection, crawl.site_id)
    leases.require(connection, crawl.site_id, Role.PLANNER, process_id)
    pages = {page.url_hash: page for page in found}
    known = _known(connection, crawl, list(pages))
    _adopt(connection, crawl, known, lambda digest: bool(pages[digest].is_new), moment)

    unchanged_ids, updates = [], []
    for row in known:
        if values := _changed_values(row, pages.pop(row.url_hash), crawl.id):
            updates.append(PageUpdate(row, values | {"seen_in": crawl.id}))
        elif row.seen_in != crawl.id:
            unchanged_ids.append(row.id)
    if unchanged_ids:
        connection.execute(_UPDATE_BY_IDS, {"many": unchanged_ids, "seen_in": crawl.id})
    if updates:
        _record(connection, crawl, updates, moment)
    if pages:
        new = dict(zip(FoundPage._fields, zip(*pages.values(), strict=True), strict=True))
        new["only_in_feeds"] = new.pop("is_in_feed")
        del new["alternate"]
        _add_pages(connection, crawl, new, moment)
    crawls.count(connection, crawl.id, {"found": len(pages) + sum(row.seen_in != crawl.id for row in known)})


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
    known = _known(connection, crawl, list(urls_by_hash))
    linked = {"only_in_feeds": True, "only_in_links": True}
    _adopt(connection, crawl, known, added.__contains__, moment)
    # An audit brings a page back only where the site's own crawl would.
    relists = not crawl.plan.options.audit or crawl.plan.settings.follow_links
    updates = [PageUpdate(row, {"listed": True, **linked}) for row in known if relists and not row.listed]
    if crawl.plan.steps:  # an earlier step may have scraped them in another way
        connection.execute(update(PageRow).where(*of_these, PageRow.settled_in == crawl.id).values(settled_in=None))
    stored = {row.url_hash for row in known}
    _record(connection, crawl, updates, moment)
    if new := {digest: url for digest, url in urls_by_hash.items() if digest not in stored}:
        is_new = [digest in added for digest in new]
        _add_pages(connection, crawl, {"url_hash": [*new], "url": [*new.values()], "is_new": is_new}, moment, **linked)
    found = len(new) + sum(bool(crawl.plan.steps) or row.only_in_links or not row.listed for row in known)
    return dict(connection.execute(select(PageRow.url_hash, PageRow.id).where(*of_these)).all()), found


def save_named(connection: Connection, crawl: CrawlRecord, process_id: str, named: Sequence[str]) -> None:
    """Mark the pages of a user's list as seen by this crawl. A new one is of the baseline, and counts as linked."""
    moment = sites.tick(connection, crawl.site_id)
    leases.require(connection, crawl.site_id, Role.PLANNER, process_id)
    by_hash = {url_hash(url): url for url in named}
    for row in _known(connection, crawl, list(by_hash)):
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


def _known(connection: Connection, crawl: CrawlRecord, hashes: list[bytes]) -> Sequence[Any]:
    return connection.execute(_KNOWN, {"site": crawl.site_id, "many": hashes}).all()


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
    relisted = {update.before.id: update.values for update in updates if not update.before.listed}
    if relisted:  # only these need all that the history compares
        updates = [update for update in updates if update.before.listed]
        rows = connection.execute(_COMPARED_BY_ID.order_by(PageRow.id), {"many": list(relisted)})
        returned = [PageUpdate(row, relisted[row.id] | {"unlisted_in": None}) for row in rows]
        record_change(connection, crawl.site_id, returned, moment, Comparison())
    changes = record_change(connection, crawl.site_id, updates, moment)
    unlisted = [update.before.id for update, changed in zip(updates, changes, strict=True) if "listed" in changed]
    duplicates.queue_checks(connection, [*relisted, *unlisted])


def _add_pages(
    connection: Connection, crawl: CrawlRecord, columns: Mapping[str, Sequence[Any]], moment: datetime, **shared: Any
) -> None:
    """Add pending rows, each in the segment in which it will stay. They are given by column, which is quickest."""
    count, is_audit = len(columns["url"]), crawl.plan.options.audit
    total = prepared.scalar_one(connection, _ADD_TO_PAGE_COUNT, {"site": crawl.site_id, "more": count})
    segments = [number // SEGMENT_ROWS for number in range(total - count, total)]
    own = {**columns, "segment": segments, "only_in_audits": [is_audit and not is_new for is_new in columns["is_new"]]}
    shared |= {"site_id": crawl.site_id, "status": PageStatus.PENDING.value, "listed": True, "seen_in": crawl.id}
    statements.insert_columns(connection, PageRow, own, shared | {"first_seen_at": moment, "changed_at": moment})
    sites.touch_segments(connection, crawl.site_id, segments, moment)
    # Without statistics that know of a large site, PostgreSQL may read all of it to find a few URLs.
    has_doubled = (total // _PAGES_TO_ANALYSE).bit_length() > ((total - count) // _PAGES_TO_ANALYSE).bit_length()
    if has_doubled and connection.dialect.name == "postgresql":
        connection.exec_driver_sql(_ANALYSE)


def _changed_values(row: Any, page: FoundPage, crawl_id: int) -> dict[str, Any]:
    """Return the row's new values, if any. Of several entries the same one wins, in whatever order they are read."""
    if page.alternate:
        replaces = False
    elif page.is_in_feed and not row.only_in_feeds:
        replaces = (page.lastmod or _NEVER) > (row.lastmod or _NEVER)
    elif row.seen_in == crawl_id:
        replaces = (*_rank(page), page.sitemap_url or "") > (*_rank(row), row.sitemap_url or "")
    else:
        replaces = True
    stored = _sitemap_values(row)
    values = _sitemap_values(page) if replaces else stored
    only_in_feeds = row.only_in_feeds and page.is_in_feed
    if values == stored and row.listed and only_in_feeds == row.only_in_feeds and not row.only_in_links:
        return {}
    listed = {"listed": True, "only_in_feeds": only_in_feeds, "only_in_links": False}
    return dict(zip(_SITEMAP_COLUMNS, values, strict=True)) | listed


def _rank(entry: Any) -> tuple[datetime, float, str]:
    return entry.lastmod or _NEVER, -1 if entry.priority is None else entry.priority, entry.changefreq or ""
