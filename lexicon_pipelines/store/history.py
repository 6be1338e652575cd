"""Stores the change history, which is the table `changes`."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, update

from lexicon_pipelines.store import statements
from lexicon_pipelines.store.models import ChangeRow, SiteRow
from lexicon_pipelines.store.statements import SITE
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
