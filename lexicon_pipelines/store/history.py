"""Stores the change history, which is the table `changes`."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, select, update

from lexicon_pipelines.store import statements, watches
from lexicon_pipelines.store.models import ChangeRow, SiteRow
from lexicon_pipelines.store.statements import SITE, now
from lexicon_pipelines.store.states import ChangeKind

_TAKE_IDS = (
    update(SiteRow)
    .where(SiteRow.id == SITE)
    .values(last_change_id=SiteRow.last_change_id + bindparam("more"))
    .returning(SiteRow.last_change_id)
)


class NewChange(NamedTuple):
    url: str
    url_hash: bytes
    kind: ChangeKind
    field: str | None = None
    item: str | None = None
    old: str | None = None
    new: str | None = None
    diff: str | None = None


def add(connection: Connection, site_id: int, changes: Sequence[NewChange], moment: datetime) -> None:
    """Append rows to the history. `moment` is from `sites.tick`, whose lock keeps the ids in the order of commits."""
    if changes:
        last = connection.execute(_TAKE_IDS, {"site": site_id, "more": len(changes)}).scalar_one()
        rows = [
            change._asdict() | {"site_id": site_id, "change_id": change_id, "changed_at": moment}
            for change_id, change in enumerate(changes, last - len(changes) + 1)
        ]
        statements.insert_many(connection, ChangeRow, rows)


def prune(connection: Connection, site_id: int, retention: float | None, limit: int = 10_000) -> bool:
    """Delete some of the rows that are past the retention, lowest ids first, and return whether there may be more.

    Those that a watch still waits for stay.
    """
    if retention is None:
        return False
    of_site = ChangeRow.site_id == site_id
    oldest = select(ChangeRow.change_id, ChangeRow.changed_at).where(of_site).order_by(ChangeRow.change_id)
    first, cutoff = oldest.limit(limit).subquery(), now(connection) - timedelta(seconds=retention)
    last = connection.scalar(select(func.max(first.c.change_id)).where(first.c.changed_at < cutoff))
    if last is None:
        return False
    expired = delete(ChangeRow).where(of_site, ChangeRow.change_id <= last, watches.is_delivered(connection))
    return connection.execute(expired).rowcount == limit
