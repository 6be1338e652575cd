"""Stores each watch's cursor in each site's change history, and reads the changes that lie beyond it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from lexicon_pipelines.base import process
from lexicon_pipelines.config.watches import Watch
from lexicon_pipelines.store import leases, statements
from lexicon_pipelines.store.models import ChangeRow, SiteRow
from lexicon_pipelines.store.service_models import WatchCursorRow
from lexicon_pipelines.store.statements import now

_CLAIM_TIMEOUT = timedelta(seconds=45)  # well above the time that one message may take
_FIRST_RETRY_DELAY = timedelta(seconds=5)
_MAX_RETRY_DELAY = timedelta(minutes=10)
_ABANDONED_AFTER = timedelta(days=30)
_ROWS_PER_QUERY = 200

_COLUMNS = ("change_id", "changed_at", "url", "kind", "field", "item", "old", "new", "diff")
_CURSORS = select(WatchCursorRow.__table__, SiteRow.key, SiteRow.last_change_id).join(SiteRow)
_BEHIND = _CURSORS.where(WatchCursorRow.change_id < SiteRow.last_change_id)
_NOT_FAILING = {"failures": 0, "error": None, "failing_since": None, "retry_at": None}


@dataclass(frozen=True)
class Cursor:
    site_id: int
    key: str
    watch: str
    config_file: str
    change_id: int
    last_change_id: int  # of the site
    used_at: datetime
    failures: int
    error: str | None
    failing_since: datetime | None
    retry_at: datetime | None
    claim: str | None
    claimed_by: str | None


def register(connection: Connection, site_id: int, names: Collection[str], config_file: Path | None) -> set[str]:
    """Give each watch a cursor, and return those that are behind. A new one starts at the end of the history."""
    last = connection.scalar(select(SiteRow.last_change_id).where(SiteRow.id == site_id))
    if last is not None:
        row = {"site_id": site_id, "config_file": str(config_file or ""), "change_id": last, "used_at": now(connection)}
        rows = [row | {"watch": name} for name in sorted(names)]
        statements.put(connection, WatchCursorRow, rows, by=("site_id", "watch"), keep=("change_id", "used_at"))
        # Not a claimed one, or the claim of a process that died on another host would be renewed by every crawl.
        free = (WatchCursorRow.site_id == site_id, WatchCursorRow.watch.in_(names), WatchCursorRow.claim.is_(None))
        connection.execute(update(WatchCursorRow).where(*free).values(used_at=row["used_at"]))
    return {row.watch for row in connection.execute(_BEHIND.where(SiteRow.id == site_id))}


def of_config(connection: Connection, config_file: Path) -> list[Cursor]:
    return statements.records(connection, _CURSORS.where(WatchCursorRow.config_file == str(config_file)), Cursor)


def remove(connection: Connection, cursors: Collection[Cursor]) -> None:
    for cursor in cursors:
        connection.execute(delete(WatchCursorRow).where(*_is(cursor.site_id, cursor.watch)))


def behind(connection: Connection, key: str | None = None) -> list[Cursor]:
    """Return the cursors that are not at the end of their site's history."""
    query = _BEHIND.where(SiteRow.key == key) if key else _BEHIND
    return statements.records(connection, query.order_by(SiteRow.key, WatchCursorRow.watch), Cursor)


def due(connection: Connection) -> list[Cursor]:
    """Return the cursors that the service is to move. A running crawl sends its own changes, in fewer messages."""
    is_time = WatchCursorRow.retry_at.is_(None) | (WatchCursorRow.retry_at <= now(connection))
    found = statements.records(connection, _BEHIND.where(is_time).order_by(WatchCursorRow.used_at), Cursor)
    crawled = leases.keys_being_crawled(connection, {cursor.key for cursor in found}) if found else ()
    return [cursor for cursor in found if cursor.key not in crawled]


def is_behind(connection: Connection, site_id: int, name: str) -> bool:
    return connection.execute(_BEHIND.where(*_is(site_id, name))).first() is not None


def claim(connection: Connection, site_id: int, name: str, token: str) -> Cursor | None:
    """Take the right to send, and return the cursor. Return None if another has that right, or the cursor is gone."""
    query = _CURSORS.where(*_is(site_id, name)).with_for_update(of=WatchCursorRow)
    if not (found := statements.records(connection, query, Cursor)):
        return None
    [cursor], moment = found, now(connection)
    is_taken = cursor.claim not in (None, token) and moment < cursor.used_at + _CLAIM_TIMEOUT
    if is_taken and cursor.claimed_by and not process.is_dead(cursor.claimed_by):
        return None
    mine = update(WatchCursorRow).where(*_is(site_id, name))
    connection.execute(mine.values(claim=token, claimed_by=process.identity(), used_at=moment))
    return cursor


def release(connection: Connection, site_id: int, name: str, token: str) -> None:
    _change(connection, site_id, name, token, claim=None, claimed_by=None)


def advance(connection: Connection, cursor: Cursor, token: str, change_id: int) -> bool:
    """Move the cursor and renew the claim. Return False if the claim has been lost."""
    values = {"change_id": change_id, "used_at": now(connection), **_NOT_FAILING}
    return _change(connection, cursor.site_id, cursor.watch, token, **values)


def fail(connection: Connection, cursor: Cursor, token: str, error: str) -> None:
    moment = now(connection)
    delay = min(_FIRST_RETRY_DELAY * 2 ** min(cursor.failures, 20), _MAX_RETRY_DELAY)
    values = {"failures": cursor.failures + 1, "failing_since": cursor.failing_since or moment}
    _change(connection, cursor.site_id, cursor.watch, token, error=error, retry_at=moment + delay, **values)


def changes(connection: Connection, site_id: int, watch: Watch, after: int, through: int) -> Iterator[dict[str, Any]]:
    """Yield in order the rows that the watch hears of."""
    query = select(*(ChangeRow.__table__.c[name] for name in _COLUMNS)).where(*_matches(site_id, watch))
    query = query.where(ChangeRow.change_id <= through).order_by(ChangeRow.change_id).limit(_ROWS_PER_QUERY)
    while rows := connection.execute(query.where(ChangeRow.change_id > after)).all():
        yield from (dict(zip(_COLUMNS, row, strict=True)) for row in rows if watch.covers_page(row.url))
        after = rows[-1].change_id


def count_undelivered(connection: Connection, cursor: Cursor, watch: Watch | None) -> int:
    """Without the watch, whose filters are then unknown, count every change."""
    if watch is None:
        return cursor.last_change_id - cursor.change_id
    beyond = (*_matches(cursor.site_id, watch), ChangeRow.change_id > cursor.change_id)
    if watch.paths:
        return sum(map(watch.covers_page, connection.scalars(select(ChangeRow.url).where(*beyond))))
    return connection.execute(select(func.count()).where(*beyond)).scalar_one()


def count_pruned(connection: Connection, cursor: Cursor) -> int:
    """Return how many of the changes beyond the cursor are no longer stored."""
    beyond = (ChangeRow.site_id == cursor.site_id, ChangeRow.change_id > cursor.change_id)
    first = connection.scalar(select(func.min(ChangeRow.change_id)).where(*beyond)) or cursor.last_change_id + 1
    return first - cursor.change_id - 1


def is_delivered(connection: Connection) -> ColumnElement[bool]:
    """Return the condition for pruning a change. A cursor whose config has vanished must not hold that up for ever."""
    waiting = (WatchCursorRow.site_id == ChangeRow.site_id, WatchCursorRow.change_id < ChangeRow.change_id)
    in_use = WatchCursorRow.used_at > now(connection) - _ABANDONED_AFTER
    return ~select(WatchCursorRow.watch).where(*waiting, in_use).exists()


def _matches(site_id: int, watch: Watch) -> list[ColumnElement[bool]]:
    conditions = [ChangeRow.site_id == site_id, ChangeRow.kind.in_(watch.wanted_kinds)]
    if watch.fields:
        conditions.append(ChangeRow.field.is_(None) | ChangeRow.field.in_(watch.fields))
    return conditions


def _is(site_id: int, name: str) -> tuple[ColumnElement[bool], ...]:
    return WatchCursorRow.site_id == site_id, WatchCursorRow.watch == name


def _change(connection: Connection, site_id: int, name: str, token: str, **values: object) -> bool:
    claimed = update(WatchCursorRow).where(*_is(site_id, name), WatchCursorRow.claim == token)
    return bool(connection.execute(claimed.values(values)).rowcount)
