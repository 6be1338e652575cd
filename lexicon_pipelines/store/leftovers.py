"""Removes Markdown and chunks that are turned off from the pages that no fetch has cleared: failed and unlisted ones.

This waits until all other pages have been fetched without them, so a partial crawl erases nothing beyond its pages.
"""

from sqlalchemy import ColumnElement, Connection, delete, exists, select, update

from lexicon_pipelines.config.settings import SiteSettings
from lexicon_pipelines.store import sites
from lexicon_pipelines.store.changes import PageUpdate, record_change
from lexicon_pipelines.store.models import ChunkRow, PageRow, TextRow
from lexicon_pipelines.store.states import PageStatus

_NO_RULES = "cleared"  # no digest equals it, so the page is fetched in full if the setting comes back


def are_left(connection: Connection, site_id: int, settings: SiteSettings) -> bool:
    pages = select(PageRow.id).where(*_affected(site_id, settings)).limit(1)
    can_be_fetched = pages.where(PageRow.listed, PageRow.status == PageStatus.DONE)
    return connection.scalar(pages) is not None and connection.scalar(can_be_fetched) is None


def remove(connection: Connection, site_id: int, settings: SiteSettings) -> None:
    moment = sites.tick(connection, site_id)
    if not are_left(connection, site_id, settings):
        return
    pages = select(PageRow.id).where(*_affected(site_id, settings))
    updates = []
    for row in connection.execute(pages.add_columns(PageRow.segment, PageRow.added_columns, PageRow.markdown_digest)):
        values: dict[str, object] = {"rules_digest": _NO_RULES}
        if not settings.has_markdown:
            kept = [name for name in row.added_columns.split() if name != "markdown_digest"]
            values |= {"markdown_digest": None, "added_columns": " ".join(kept)}
        updates.append(PageUpdate(row, values))
    if not settings.has_markdown:
        connection.execute(update(TextRow).where(TextRow.page_id.in_(pages)).values(markdown=None))
    connection.execute(delete(ChunkRow).where(ChunkRow.page_id.in_(pages)))
    record_change(connection, site_id, updates, moment)


def _affected(site_id: int, settings: SiteSettings) -> list[ColumnElement[bool]]:
    """Select the site's pages that hold something that is turned off, given that chunks are."""
    with_markdown = [PageRow.site_id == site_id, PageRow.markdown_digest.is_not(None)]
    has_chunks = exists().where(ChunkRow.page_id == PageRow.id).correlate(PageRow)
    return [*with_markdown, has_chunks] if settings.has_markdown else with_markdown
