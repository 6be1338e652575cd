"""Runs the small statements that every site needs, without SQLAlchemy's cost for each execution.

SQLite answers one in a few microseconds, and SQLAlchemy adds twenty times that. So here SQLAlchemy compiles a statement
once, and the driver runs it. PostgreSQL's round trip outweighs all this, so there the statement is executed as usual.

A statement must be built once, since it is looked up by its identity. It cannot have an IN with a list of values
(see `statements.is_one_of`), and a column's default has to be a constant.
"""

import sqlite3
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar, cast

from sqlalchemy import Connection, Dialect, Select, UpdateBase
from sqlalchemy.exc import DBAPIError, NoResultFound
from sqlalchemy.sql.dml import ReturningInsert, ReturningUpdate

T = TypeVar("T")
_OneColumn = Select[T] | ReturningInsert[T] | ReturningUpdate[T]
Statement = Select[*tuple[Any, ...]] | UpdateBase
Parameters = Mapping[str, Any]
_Converters = list[tuple[int, Callable[[Any], Any]]]


def execute(connection: Connection, statement: UpdateBase, *rows: Parameters) -> int:
    """Run the statement with each row of parameters, and return the number of rows that it has changed."""
    if connection.dialect.name != "sqlite":
        return connection.execute(statement, rows).rowcount
    compiled = _compile(connection.dialect, statement, tuple(rows[0]))
    try:
        return _driver(connection).executemany(compiled.sql, map(compiled.bind, rows)).rowcount
    except sqlite3.Error as error:
        raise _wrapped(error, compiled.sql) from error


def rows(connection: Connection, statement: Statement, parameters: Parameters) -> Sequence[Any]:
    """Return the rows as named tuples."""
    if connection.dialect.name != "sqlite":
        return connection.execute(statement, parameters).all()
    compiled = _compile(connection.dialect, statement, tuple(parameters))
    try:
        found = _driver(connection).execute(compiled.sql, compiled.bind(parameters)).fetchall()
    except sqlite3.Error as error:
        raise _wrapped(error, compiled.sql) from error
    return list(map(compiled.row, found))


def first(connection: Connection, statement: Statement, parameters: Parameters) -> Any:
    """Return the first row, or None."""
    found = rows(connection, statement, parameters)
    return found[0] if found else None


def one(connection: Connection, statement: Statement, parameters: Parameters) -> Any:
    """Return the first row, or raise NoResultFound."""
    if (row := first(connection, statement, parameters)) is None:
        raise NoResultFound("the statement has returned no row")
    return row


def scalar(connection: Connection, statement: "_OneColumn[T]", parameters: Parameters) -> T | None:
    row = first(connection, statement, parameters)
    return None if row is None else cast("T", row[0])


def scalar_one(connection: Connection, statement: "_OneColumn[T]", parameters: Parameters) -> T:
    return cast("T", one(connection, statement, parameters)[0])


def raw(connection: Connection, sql: str, values: tuple[object, ...] = ()) -> Sequence[Any]:
    """Run SQL as it is written, with a `?` for each value, and return its rows. On SQLite, it need not be a query."""
    if connection.dialect.name != "sqlite":
        return connection.exec_driver_sql(sql.replace("?", "%s"), values).all()
    try:
        return _driver(connection).execute(sql, values).fetchall()
    except sqlite3.Error as error:
        raise _wrapped(error, sql) from error


class _Compiled:
    """Holds a statement's SQL, and converts values for it as its types do."""

    def __init__(self, dialect: Dialect, statement: Statement, names: tuple[str, ...]) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=list(names))
        assert not compiled.post_compile_params, "the statement's SQL depends on its parameters"
        self.sql = str(compiled)
        self._names = compiled.positiontup or []
        binds = [compiled.binds[name] for name in self._names]
        self._constants = {name: bind.value for name, bind in zip(self._names, binds, strict=True) if not bind.required}
        self._constants |= {column.key: cast("Any", column.default).arg for column in compiled.insert_prefetch}
        self._to_driver = _by_position([bind.type.dialect_impl(dialect).bind_processor(dialect) for bind in binds])
        columns = statement.exported_columns
        self._from_driver = _by_position(
            [column.type.dialect_impl(dialect).result_processor(dialect, None) for column in columns]
        )
        self._row = cast("Any", namedtuple)("Row", columns.keys(), rename=True)._make if columns else tuple

    def bind(self, parameters: Parameters) -> list[Any]:
        given = {**self._constants, **parameters}
        return _converted([given[name] for name in self._names], self._to_driver)

    def row(self, values: tuple[Any, ...]) -> Any:
        return self._row(_converted(list(values), self._from_driver))


_compile = lru_cache(maxsize=512)(_Compiled)


def _by_position(converters: list[Callable[[Any], Any] | None]) -> _Converters:
    return [(position, convert) for position, convert in enumerate(converters) if convert]


def _converted(values: list[Any], converters: _Converters) -> list[Any]:
    for position, convert in converters:
        values[position] = convert(values[position])
    return values


def _driver(connection: Connection) -> sqlite3.Connection:
    return cast("sqlite3.Connection", connection.connection.dbapi_connection)


def _wrapped(error: sqlite3.Error, sql: str) -> Exception:
    """Return the exception that SQLAlchemy would raise."""
    return DBAPIError.instance(sql, None, error, sqlite3.Error)
