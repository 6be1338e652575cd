"""Removes Markdown, chunks and links that are turned off from the pages that no fetch clears, such as failed ones.

This waits until all other pages have been fetched without them, so a partial crawl erases nothing beyond its pages.
"""

from functools import cache

from sqlalchemy import ColumnElement, Connection, Select, delete, exists, func, or_, select, update

from lexicon_pipelines.config.settings import SiteSettings
from lexicon_pipelines.store import prepared, sites
from lexicon_pipelines.store.audit_models import PageLinksRow
from lexicon_pipelines.store.changes import PageUpdate, record_change
from lexicon_pipelines.store.comparison import LINKS, keeps_links, without_links
from lexicon_pipelines.store.models import ChunkRow, PageRow, TextRow
from lexicon_pipelines.store.statements import SITE
from lexicon_pipelines.store.states import PageStatus

_NO_RULES = "cleared"  # no digest equals it, so the page is fetched in full if the setting comes back
_KEEPS_LINKS = PageRow.extracted_by.like(f'%"{LINKS}":%')
_CAN_BE_FETCHED = PageRow.listed & (PageRow.status == PageStatus.DONE) & ~PageRow.only_in_audits


def segments(connection: Connection, site_id: int, settings: SiteSettings) -> list[int]:
    """Return the segments that have leftovers, or none while a fetch may still clear some page."""
    query = _by_segment(settings.links, bool(settings.chunks), settings.has_markdown)
    found = dict(prepared.rows(connection, query, {"site": site_id}))
    return [] if any(found.values()) else list(found)


def remove(connection: Connection, site_id: int, settings: SiteSettings, segment: int) -> None:
    moment = sites.tick(connection, site_id)
    affected = _affected(settings.links, bool(settings.chunks), settings.has_markdown)
    pages = select(PageRow.id).where(PageRow.site_id == site_id, PageRow.segment == segment, affected, ~_CAN_BE_FETCHED)
    columns = PageRow.segment, PageRow.added_columns, PageRow.markdown_digest, PageRow.extracted_by
    updates = []
    for row in connection.execute(pages.add_columns(*columns)):
        values: dict[str, object] = {"rules_digest": _NO_RULES}
        if not settings.has_markdown:
            kept = [name for name in row.added_columns.split() if name != "markdown_digest"]
            values |= {"markdown_digest": None, "added_columns": " ".join(kept)}
        if not settings.links and keeps_links(row.extracted_by):
            values |= {"extracted_by": without_links(row.extracted_by), "audited_by": None}
        updates.append(PageUpdate(row, values))
    if not settings.links:
        connection.execute(delete(PageLinksRow).where(PageLinksRow.page_id.in_(pages.where(_KEEPS_LINKS))))
    if not settings.has_markdown:
        connection.execute(update(TextRow).where(TextRow.page_id.in_(pages)).values(markdown=None))
    if not settings.chunks:
        connection.execute(delete(ChunkRow).where(ChunkRow.page_id.in_(pages)))
    record_change(connection, site_id, updates, moment)


@cache
def _by_segment(links: bool, chunks: bool, markdown: bool) -> Select[int, int]:
    counts = select(PageRow.segment, func.count().filter(_CAN_BE_FETCHED))
    return counts.where(PageRow.site_id == SITE, _affected(links, chunks, markdown)).group_by(PageRow.segment)


def _affected(links: bool, chunks: bool, markdown: bool) -> ColumnElement[bool]:
    """Select the pages that hold something that is turned off."""
    held: list[ColumnElement[bool]] = [] if links else [_KEEPS_LINKS]
    if not chunks:
        has_markdown = PageRow.markdown_digest.is_not(None)
        has_chunks = exists().where(ChunkRow.page_id == PageRow.id).correlate(PageRow)
        held.append(has_markdown & has_chunks if markdown else has_markdown)
    return or_(*held)
