"""Provides SQL for any table: what differs between the databases, cached statements, bulk writes and paging."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, lru_cache
from itertools import chain
from typing import Any, Generic, TypeVar

import orjson
from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Connection,
    Dialect,
    Insert,
    LargeBinary,
    Select,
    SQLColumnExpression,
    Text,
    Update,
    bindparam,
    func,
    literal,
    select,
    update,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.sql.dml import ReturningInsert

from lexicon_pipelines.base.sorting import batched
from lexicon_pipelines.store import prepared
from lexicon_pipelines.store.models import Base, Message, UtcTime, storable

T = TypeVar("T")
Row = Mapping[str, Any]
Rows = Sequence[Row]

_ROWS_IN_A_STATEMENT = 250
_CLOCK = select(func.clock_timestamp(type_=UtcTime))

# An UPDATE would take a parameter that has a column's name for that column's new value.
SITE: BindParameter[int] = bindparam("site")
CRAWL: BindParameter[int] = bindparam("crawl")
PROCESS: BindParameter[str] = bindparam("process")
SEGMENT: BindParameter[int] = bindparam("of_segment")
MANY: BindParameter[Any] = bindparam("many", expanding=True)


@dataclass(frozen=True)
class Window:
    limit: int
    offset: int = 0


@dataclass(frozen=True)
class Paginated(Generic[T]):
    items: list[T]
    total: int


def now(connection: Connection) -> datetime:
    """Return the database's time, on which hosts with different clocks agree."""
    if connection.dialect.name == "sqlite":
        return datetime.now(UTC)
    return connection.execute(_CLOCK).scalar_one()


def is_one_of(column: SQLColumnExpression[Any], values: Iterable[str]) -> ColumnElement[bool]:
    """Return IN for constants. Given plain values, SQLAlchemy would rewrite the SQL on each execution."""
    return column.in_([literal(value, Text) for value in values])


def sort_on_disk(connection: Connection) -> None:
    """Let this connection's long sorts use temporary files from now on, as PostgreSQL's always do."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA temp_store=FILE")


def upsert(connection: Connection, model: type[Base]) -> sqlite.Insert | postgresql.Insert:
    """Return an INSERT that can take an ON CONFLICT clause."""
    return _dialect_insert(connection.dialect.name, model)


def _dialect_insert(dialect: str, model: type[Base]) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(model) if dialect == "sqlite" else postgresql.insert(model)


def paginate(
    connection: Connection, query: Select[*tuple[Any, ...]], window: Window, record: Callable[..., T]
) -> Paginated[T]:
    total = connection.execute(select(func.count()).select_from(query.order_by(None).subquery())).scalar_one()
    return Paginated(records(connection, query.limit(window.limit).offset(window.offset), record), total)


def records(connection: Connection, query: Select[*tuple[Any, ...]], record: Callable[..., T]) -> list[T]:
    return [record(**row) for row in connection.execute(query).mappings()]


def put(connection: Connection, model: type[Base], rows: Rows, by: tuple[str, ...], keep: tuple[str, ...] = ()) -> None:
    """Insert the rows, or update those with the same values in the columns `by`. An update leaves `keep` alone."""
    if rows:
        updated = tuple(name for name in rows[0] if name not in by and name not in keep)
        prepared.execute(connection, _put_statement(connection.dialect.name, model, updated, by), *rows)


def add_missing(connection: Connection, model: type[Base], *rows: Row) -> None:
    prepared.execute(connection, _add_statement(connection.dialect.name, model), *rows)


def add_if_missing(connection: Connection, model: type[Base], row: Row) -> int | None:
    """Insert a row and return its id, or None if it conflicts with another."""
    return prepared.scalar(connection, _add_returning_id(connection.dialect.name, model), row)


def change(connection: Connection, model: type[Base], row_id: object, values: Row) -> None:
    prepared.execute(connection, _update_statement(model, ()), {"row": row_id, **values})


def increase(connection: Connection, model: type[Base], row_id: object, amounts: Mapping[str, int]) -> None:
    parameters = {f"by_{name}": amount for name, amount in amounts.items()}
    prepared.execute(connection, _update_statement(model, tuple(amounts)), {"row": row_id, **parameters})


@cache
def _put_statement(dialect: str, model: type[Base], updated: tuple[str, ...], by: tuple[str, ...]) -> Insert:
    statement = _dialect_insert(dialect, model)
    latest = {name: statement.excluded[name] for name in updated}
    return statement.on_conflict_do_update(index_elements=by, set_=latest)


@cache
def _add_statement(dialect: str, model: type[Base]) -> Insert:
    return _dialect_insert(dialect, model).on_conflict_do_nothing()


@cache
def _add_returning_id(dialect: str, model: type[Base]) -> ReturningInsert[int]:
    return _add_statement(dialect, model).returning(model.__table__.c.id)


@cache
def _update_statement(model: type[Base], increased: tuple[str, ...]) -> Update:
    columns = model.__table__.c
    statement = update(model).where(columns.id == bindparam("row"))
    sums = {name: columns[name] + bindparam(f"by_{name}") for name in increased}
    return statement.values(sums) if increased else statement


def insert_many(connection: Connection, model: type[Base], rows: Rows) -> None:
    """Insert rows in bulk. PostgreSQL gets one JSON document to unpack, and SQLite one prepared statement."""
    if not rows:
        return
    table, names = model.__tablename__, tuple(rows[0])
    columns = ", ".join(f'"{name}"' for name in names)
    if connection.dialect.name == "sqlite":
        placeholders = ", ".join("?" * len(names))
        _execute_many(connection, f"INSERT INTO {table} ({columns}) VALUES ({placeholders})", model, rows, names)
    else:
        sql = f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {_json_rows(table)}"
        _execute_json(connection, sql, model, rows)


def insert_columns(connection: Connection, model: type[Base], own: Mapping[str, Sequence[Any]], shared: Row) -> None:
    """Insert many short rows, given by column, which all have the values in `shared`. No two may be equal."""
    if connection.dialect.name != "sqlite":
        rows = [dict(zip(own, row, strict=True), **shared) for row in zip(*own.values(), strict=True)]
        insert_many(connection, model, rows)
        return
    # For such rows, binding values and running the statement cost more than storing them.
    uniform = {name: values[0] for name, values in own.items() if values.count(values[0]) == len(values) > 1}
    shared, own = {**shared, **uniform}, {name: values for name, values in own.items() if name not in uniform}
    constants = [value for name in shared for value in _converted(connection, model, name, [shared[name]])]
    by_row = zip(*(_converted(connection, model, name, values) for name, values in own.items()), strict=True)
    columns, placeholders = ", ".join(f'"{name}"' for name in (*shared, *own)), f"({', '.join('?' * len(own))})"
    start = f"INSERT INTO {model.__tablename__} ({columns}) SELECT {'?, ' * len(shared)}* FROM"
    for part in batched(by_row, _ROWS_IN_A_STATEMENT):
        sql = f"{start} (VALUES {', '.join([placeholders] * len(part))})"
        connection.exec_driver_sql(sql, (*constants, *chain.from_iterable(part)))


def update_many(connection: Connection, model: type[Base], rows: Rows) -> None:
    """Update rows by their `id`, in bulk as `insert_many` does."""
    table, names = model.__tablename__, tuple(name for name in rows[0] if name != "id")
    if connection.dialect.name == "sqlite":
        changes = ", ".join(f'"{name}" = ?' for name in names)
        _execute_many(connection, f"UPDATE {table} SET {changes} WHERE id = ?", model, rows, (*names, "id"))
    else:
        changes = ", ".join(f'"{name}" = given."{name}"' for name in names)
        # The list of ids keeps the planner to the index, whatever it guesses of the document's length.
        where = f"{table}.id = given.id AND {table}.id = ANY(%(ids)s::bigint[])"
        ids = "{" + ",".join(str(row["id"]) for row in rows) + "}"
        sql = f"UPDATE {table} SET {changes} FROM {_json_rows(table)} WHERE {where}"
        _execute_json(connection, sql, model, rows, ids=ids)


def _json_rows(table: str) -> str:
    return f"json_populate_recordset(NULL::{table}, %(rows)s::json) AS given"


def _execute_json(connection: Connection, sql: str, model: type[Base], rows: Rows, **more: str) -> None:
    for name in rows[0]:
        if isinstance(model.__table__.c[name].type, Message):
            rows = [{**row, name: storable(row[name])} if row[name] else row for row in rows]
    document = orjson.dumps(rows, default=lambda digest: f"\\x{digest.hex()}")
    connection.exec_driver_sql(sql, {"rows": document.decode(), **more})


def _execute_many(connection: Connection, sql: str, model: type[Base], rows: Rows, names: tuple[str, ...]) -> None:
    columns = [_converted(connection, model, name, [row[name] for row in rows]) for name in names]
    connection.exec_driver_sql(sql, list(zip(*columns, strict=True)))


def _converted(connection: Connection, model: type[Base], name: str, values: Iterable[Any]) -> Iterable[Any]:
    convert = _converter(connection.dialect, model, name)
    return map(convert, values) if convert else values


@lru_cache(maxsize=256)
def _converter(dialect: Dialect, model: type[Base], name: str) -> Callable[[Any], Any] | None:
    kind = model.__table__.c[name].type
    return None if isinstance(kind, LargeBinary) else kind.dialect_impl(dialect).bind_processor(dialect)
