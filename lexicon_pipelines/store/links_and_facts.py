"""Saves each page's links, and the facts that an audit needs of it."""

from collections.abc import Mapping, Sequence
from datetime import datetime, time, timedelta
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select, update

from lexicon_pipelines.store import statements
from lexicon_pipelines.store.audit_models import PageFactsRow, PageLinksRow
from lexicon_pipelines.store.changes import PageUpdate
from lexicon_pipelines.store.comparison import keeps_links
from lexicon_pipelines.store.statements import MANY

_DAY_ANYWHERE = timedelta(hours=36)  # from midnight in UTC, until that day has ended everywhere
_VERSIONS = select(
    *(PageFactsRow.page_id, PageFactsRow.audited_by, PageFactsRow.content_digest),
    *(PageFactsRow.content_lastmod, PageFactsRow.is_lastmod_stale),
).where(PageFactsRow.page_id.in_(MANY))
_LASTMOD_HAS_MOVED = (
    update(PageFactsRow)
    .where(PageFactsRow.page_id == bindparam("page"))
    .values(content_lastmod=bindparam("lastmod"), is_lastmod_stale=False)
)


def save_links(connection: Connection, updates: Sequence[PageUpdate]) -> None:
    """Replace the links of the pages that were extracted. Those that an audit made stay until the next one."""
    links = {
        before.id: extracted.get("links")
        for before, values, _, extracted in updates
        if extracted is not None
        and (values.get("audited_by") or keeps_links(values["extracted_by"]) or keeps_links(before.extracted_by))
    }
    _replace(connection, PageLinksRow, links)


def save_facts(connection: Connection, updates: Sequence[PageUpdate]) -> None:
    """Replace the facts of the pages that an audit has extracted, and note the lastmod of those that gave a 304."""
    stored = {row.page_id: row for row in connection.execute(_VERSIONS, {"many": [u.before.id for u in updates]})}
    facts, moved = {}, []
    for before, values, _, extracted in updates:
        earlier, lastmod = stored.get(before.id), _binding_lastmod(values)
        if extracted is not None:
            found = extracted.get("facts")
            facts[before.id] = found and _with_lastmod(found | {"audited_by": values["audited_by"]}, lastmod, earlier)
        elif earlier and values.get("http_status") == 304 and lastmod != earlier.content_lastmod:
            moved.append({"page": before.id, "lastmod": lastmod})
    _replace(connection, PageFactsRow, facts)
    if moved:
        connection.execute(_LASTMOD_HAS_MOVED, moved)


def _binding_lastmod(values: Mapping[str, Any]) -> datetime | None:
    """Return the lastmod, if a change after this fetch would have to move it. Today's date may rightly stay."""
    lastmod: datetime | None = values.get("fetched_lastmod")
    return None if lastmod and lastmod.time() == time() and values["fetched_at"] - lastmod < _DAY_ANYWHERE else lastmod


def _with_lastmod(facts: dict[str, Any], lastmod: datetime | None, earlier: Any) -> dict[str, Any]:
    is_stale = False
    if lastmod and earlier and earlier.content_lastmod == lastmod:
        digests = {earlier.content_digest, facts["content_digest"]}
        has_changed = earlier.audited_by == facts["audited_by"] and len(digests - {None}) == 2
        is_stale = has_changed or earlier.is_lastmod_stale
    return facts | {"content_lastmod": lastmod, "is_lastmod_stale": is_stale}


def _replace(
    connection: Connection, model: type[PageLinksRow | PageFactsRow], rows: Mapping[int, dict[str, Any] | None]
) -> None:
    if without := [page for page, row in rows.items() if row is None]:
        connection.execute(delete(model).where(model.page_id.in_(without)))
    statements.put(connection, model, [row | {"page_id": page} for page, row in rows.items() if row], by=("page_id",))
