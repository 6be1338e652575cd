"""Stores the change history, which is the table `changes`."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, select, update

from lexicon_pipelines.store import prepared, statements, watches
from lexicon_pipelines.store.models import ChangeRow, SiteRow
from lexicon_pipelines.store.statements import SITE, now
from lexicon_pipelines.store.states import ChangeKind

_TAKE_IDS = (
    update(SiteRow)
    .where(SiteRow.id == SITE)
    .values(last_change_id=SiteRow.last_change_id + bindparam("more"))
    .returning(SiteRow.last_change_id)
)
_OF_SITE = ChangeRow.site_id == SITE
_OLDEST = (
    select(ChangeRow.change_id, ChangeRow.changed_at)
    .where(_OF_SITE)
    .order_by(ChangeRow.change_id)
    .limit(bindparam("most"))
    .subquery()
)
_LAST_EXPIRED = select(func.max(_OLDEST.c.change_id)).where(_OLDEST.c.changed_at < bindparam("cutoff"))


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
    cutoff = now(connection) - timedelta(seconds=retention)
    last = prepared.scalar(connection, _LAST_EXPIRED, {"site": site_id, "most": limit, "cutoff": cutoff})
    if last is None:
        return False
    expired = delete(ChangeRow).where(_OF_SITE, ChangeRow.change_id <= last, watches.is_delivered(connection))
    return connection.execute(expired, {"site": site_id}).rowcount == limit
