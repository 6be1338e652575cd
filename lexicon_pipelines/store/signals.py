"""Stores named values that expire, through which processes share state."""

from collections.abc import Callable, Collection, Mapping
from datetime import timedelta
from typing import Any, TypeVar

from sqlalchemy import Connection, bindparam, delete, select

from lexicon_pipelines.store import prepared, statements
from lexicon_pipelines.store.models import SignalRow
from lexicon_pipelines.store.statements import MANY, now

T = TypeVar("T")
Value = dict[str, Any]

_GET = select(SignalRow.name, SignalRow.value).where(SignalRow.name.in_(MANY), SignalRow.expires_at > bindparam("now"))
_LOCK = (
    select(SignalRow.name, SignalRow.value, SignalRow.expires_at)
    .where(SignalRow.name.in_(MANY))
    .order_by(SignalRow.name)
    .with_for_update()
)
_REMOVE = delete(SignalRow).where(SignalRow.name == bindparam("signal"))


def get(connection: Connection, names: Collection[str]) -> dict[str, Value]:
    return dict(connection.execute(_GET, {"many": list(names), "now": now(connection)}).all())


def put(connection: Connection, values: Mapping[str, Value], lifetime: float) -> None:
    if not values:
        return
    expires_at = now(connection) + timedelta(seconds=lifetime)
    # Sorted, so that everyone takes the locks in one order.
    rows = [{"name": name, "value": values[name], "expires_at": expires_at} for name in sorted(values)]
    statements.put(connection, SignalRow, rows, by=("name",))


def remove(connection: Connection, name: str) -> None:
    prepared.execute(connection, _REMOVE, {"signal": name})


def remove_expired(connection: Connection) -> None:
    connection.execute(delete(SignalRow).where(SignalRow.expires_at < now(connection)))


def change(
    connection: Connection,
    names: Collection[str],
    step: Callable[[str, Value, float], tuple[Value, T]],
    lifetime: float,
) -> dict[str, T]:
    """Atomically pass each value through `step`, with its name and the time. A missing value is empty."""
    rows = connection.execute(_LOCK, {"many": list(names)}).all()
    while missing := sorted(set(names) - {row.name for row in rows}):
        empty = {"value": {}, "expires_at": now(connection)}
        statements.add_missing(connection, SignalRow, *({"name": name, **empty} for name in missing))
        rows = connection.execute(_LOCK, {"many": list(names)}).all()
    moment = now(connection)
    changed, results = {}, {}
    for name, stored, expires_at in rows:
        before = stored if expires_at > moment else {}
        after, results[name] = step(name, before, moment.timestamp())
        if after != before:
            changed[name] = after
    put(connection, changed, lifetime)
    return results
