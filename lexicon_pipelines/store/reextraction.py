"""Reads the rows that `lexicon reextract` works on, and keeps it apart from the site's crawls."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from itertools import starmap
from typing import Any

from sqlalchemy import Connection, bindparam, select, update

from lexicon_pipelines.store import batches, leases, results, sites, steps
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.models import IS_GONE, PageRow, TextRow
from lexicon_pipelines.store.results import Content
from lexicon_pipelines.store.statements import SEGMENT, SITE
from lexicon_pipelines.store.states import Role

_PAGES_PER_READ = 1000


@dataclass(frozen=True, slots=True)
class FetchedPage:
    """Holds what a page's row says about the fetch that gave it its values."""

    id: int
    url: str
    final_url: str | None
    status: str
    fetched_at: datetime
    content_type: str | None
    etag: str | None
    last_modified: str | None
    noindex: bool | None
    fields: dict[str, str] | None
    rules_digest: str
    added_columns: str | None
    raw_page: dict[str, Any] | None


_FETCHED = (
    select(*(getattr(PageRow, field.name) for field in fields(FetchedPage)))
    .where(PageRow.site_id == SITE, PageRow.segment == SEGMENT, PageRow.id > bindparam("after"))
    .where(PageRow.rules_digest.is_not(None), ~IS_GONE)
    .order_by(PageRow.id)
    .limit(_PAGES_PER_READ)
)
_TEXTS = (
    select(PageRow.html_title, PageRow.title, PageRow.description, PageRow.author, TextRow.text)
    .outerjoin(TextRow)
    .where(PageRow.id == bindparam("page"))
)


def hold_site(connection: Connection, site_id: int, process_id: str) -> bool:
    """Take the planner's lease, unless the site is being crawled. A crawl that starts later waits for that lease.

    A member's lease would not do, since workers would take it for a sign that an interrupted crawl is running again.
    """
    if not sites.lock_if_stored(connection, site_id):
        raise leases.LeaseLostError
    is_crawled = leases.holders(connection, site_id, Role.MEMBER)
    return not is_crawled and leases.acquire(connection, site_id, Role.PLANNER, process_id)


def fetched_pages(connection: Connection, site_id: int, segment: int, after_id: int) -> list[FetchedPage]:
    """Return the segment's next pages that have values and are not gone."""
    rows = connection.execute(_FETCHED, {"site": site_id, "of_segment": segment, "after": after_id})
    return list(starmap(FetchedPage, rows))


def texts_and_links(connection: Connection, page: FetchedPage) -> tuple[list[str], list[str] | None]:
    """Return what a crawl has read from a page. The links are None if it followed none."""
    texts = connection.execute(_TEXTS, {"page": page.id}).first() or ()
    return [*(page.fields or {}).values(), *filter(None, texts)], steps.links_of(connection, [page.id]).get(page.id)


def mark_raw_page_outdated(connection: Connection, page_id: int) -> None:
    connection.execute(update(PageRow).where(PageRow.id == page_id, PageRow.raw_page.is_(None)).values(raw_page={}))


def save(
    connection: Connection, crawl: CrawlRecord, process_id: str, extracted: Sequence[tuple[FetchedPage, Content]]
) -> int:
    """Store the new values, and return the number of pages that have changed.

    A run of the fetching stage alone needs no planner, so it may have saved a newer version of a page meanwhile.
    """
    sites.lock_if_stored(connection, crawl.site_id)
    leases.require(connection, crawl.site_id, Role.PLANNER, process_id)
    stored = {page.id: page for page in batches.stored_pages(connection, [page.id for page, _ in extracted])}
    current = [
        (stored[page.id], content) for page, content in extracted if stored[page.id].fetched_at == page.fetched_at
    ]
    return results.save_contents(connection, crawl, current)
