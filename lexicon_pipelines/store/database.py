"""Connects to SQLite or PostgreSQL, runs the store's functions as transactions, and retries transient errors."""

import asyncio
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import orjson
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError

from lexicon_pipelines.base.errors import ConfigError, StoreError
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.store import prepared, retrying, schema
from lexicon_pipelines.store.retrying import Contact, Retrier, cause_of, contact_with

P = ParamSpec("P")
T = TypeVar("T")
Work = Callable[[Connection], Any]
_Entry = tuple[Work, asyncio.Future[Any]]

APPLICATION_NAME = "lexicon"
STALL_TIMEOUT = 10

_END_STALLED_STATEMENTS = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = :name
        AND backend_xid IS NOT NULL AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
        AND state_change < clock_timestamp() - make_interval(secs => :seconds)
""")

_IS_POOLED = "lexicon_is_pooled"  # in the `info` of a connection

_ENGINE_OPTIONS: dict[str, Any] = {
    "pool_size": 10,
    "max_overflow": 0,
    "json_serializer": lambda value: orjson.dumps(value).decode(),
    "json_deserializer": orjson.loads,
    "hide_parameters": True,
}

# Options of libpq. Without them, a connection to a host that has vanished, as in a failover, hangs for many minutes.
CONNECTION_TIMEOUTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 30_000,
}

_MAX_GROUP_SECONDS = 0.05  # other processes wait for the lock meanwhile
_FIRST_RETRY_TIMEOUT = 3.0  # enough for a restart, while a wrong address or password is still reported promptly
_MAX_LOCK_WAIT = 0.1
# SQLSTATE prefixes: connection lost, deadlock, server stopping or starting, idle too long, too many connections.
_TRANSIENT_STATES = ("08", "40", "57P", "25P03", "53300")


class Database:
    """Runs transactions. One that is cut off is retried, perhaps after it committed, so each must be idempotent."""

    def __init__(self, engine: Engine) -> None:
        self.retry_timeout = retrying.RETRY_TIMEOUT  # seconds for which an outage is waited out
        self.contact = contact_for(engine.url)
        self._engine = engine
        self._is_sqlite = engine.dialect.name == "sqlite"
        self._write_retrier = Retrier(self.contact, is_transient)
        # SQLite answers reads while it is locked, which must not restart the writers' timeout.
        self._read_retrier = (
            Retrier(Contact(self.contact.name), is_transient) if self._is_sqlite else self._write_retrier
        )
        self._readers = ThreadPoolExecutor(4, "lexicon-read")
        self._writers = ThreadPoolExecutor(1 if self._is_sqlite else 4, "lexicon-write")
        self._lock = threading.Lock()
        self._lock_deadline = 0.0
        self._group = GroupCommit(self.write, self._writers)

    @classmethod
    def open(cls, environment: Environment) -> Self:
        database = cls(engine_for(environment))
        try:
            if not database.read(schema.is_current):
                database.write(schema.upgrade)
                # Looking for a missing table opens SQLite's temporary database, and `sort_on_disk` would then fail.
                database._engine.dispose()
        except BaseException:
            database.close()
            raise
        return database

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._readers.shutdown()
        self._writers.shutdown()
        self._engine.dispose()

    def read(self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(lambda connection: query(connection, *args, **kwargs), writes=False)

    def write(self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return self._run(lambda connection: change(connection, *args, **kwargs), writes=True)

    async def aread(self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        read = partial(self.read, query, *args, **kwargs)
        result: asyncio.Future[T] = asyncio.Future()
        self._readers.submit(_settle_with, result, read)
        return await result

    async def awrite(self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """A cancellation waits until the write is over, so that the caller's clean-up cannot overtake it."""
        result: asyncio.Future[T] = _Uncancellable()
        if self._is_sqlite:
            self._group.add(lambda connection: change(connection, *args, **kwargs), result)
        else:  # in groups, processes would lock their sites in different orders, and deadlock
            self._writers.submit(_settle_with, result, partial(self.write, change, *args, **kwargs))
        try:
            return await result
        except DBAPIError as error:  # of one transaction in a group
            raise self.contact.failure(cause_of(error)) from error

    def _run(self, work: Callable[[Connection], T], *, writes: bool) -> T:
        def attempt() -> T:
            with self._one_at_a_time(), self._engine.connect() as connection, connection.begin():
                self.contact.has_connected = True
                if self._is_sqlite:
                    # A reader that becomes a writer fails at once when the database is busy; a writer waits.
                    prepared.raw(connection, "BEGIN IMMEDIATE" if writes else "BEGIN")
                return work(connection)

        try:
            return (self._write_retrier if writes else self._read_retrier).run(attempt, self._timeout)
        except DBAPIError as error:
            raise self.contact.failure(cause_of(error)) from error

    def _timeout(self) -> float:
        return self.retry_timeout if self.contact.has_connected or self._is_sqlite else _FIRST_RETRY_TIMEOUT

    @contextmanager
    def _one_at_a_time(self) -> Iterator[None]:
        """Make a SQLite transaction wait for the previous one, unless that is a long one.

        sqlite3 releases the GIL for each row, and threads that overlap spend their time passing it back and forth.
        """
        has_lock = self._is_sqlite and self._lock.acquire(timeout=max(self._lock_deadline - time.monotonic(), 0))
        if has_lock:
            self._lock_deadline = time.monotonic() + _MAX_LOCK_WAIT
        try:
            yield
        finally:
            if has_lock:
                self._lock.release()


class GroupCommit:
    """Commits SQLite's waiting writes together. `transact` runs its argument as a transaction, perhaps repeatedly."""

    def __init__(self, transact: Callable[[Work], Any], thread: Executor) -> None:
        self._transact = transact
        self._thread = thread
        self._waiting: deque[_Entry] = deque()
        self._lock = threading.Lock()
        self._is_running = False

    def add(self, work: Work, result: asyncio.Future[Any]) -> None:
        """Queue a write, whose result is set after the commit."""
        with self._lock:
            if not self._is_running:
                self._thread.submit(self._run)
                self._is_running = True
            self._waiting.append((work, result))

    def _run(self) -> None:
        while True:
            with self._lock:
                self._is_running = bool(self._waiting)
                if not self._is_running:
                    return
            self._commit([self._waiting.popleft()])

    def _commit(self, group: list[_Entry]) -> None:
        try:
            outcomes = self._transact(lambda connection: list(self._outcomes(connection, group)))
        except BaseException as error:
            outcomes = [(None, error)] * len(group)
        for (_, result), outcome in zip(group, outcomes, strict=True):
            _settle(result, *outcome)

    def _outcomes(self, connection: Connection, group: list[_Entry]) -> Iterator[tuple[Any, Exception | None]]:
        """Run each write in a savepoint, so that one that raises is undone alone, unless the database has failed."""
        deadline = time.monotonic() + _MAX_GROUP_SECONDS
        for entry in group:  # it grows
            work, _ = entry
            prepared.raw(connection, "SAVEPOINT work")
            try:
                yield work(connection), None
            except OperationalError:
                raise
            except Exception as error:
                prepared.raw(connection, "ROLLBACK TO work")
                yield None, error
            prepared.raw(connection, "RELEASE work")
            if entry is group[-1] and self._waiting and time.monotonic() < deadline:
                group.append(self._waiting.popleft())


class _Uncancellable(asyncio.Future[T]):
    """A task that is cancelled while it waits for this gets its CancelledError only once this is done."""

    def cancel(self, msg: object = None) -> bool:
        return False


def _settle_with(result: asyncio.Future[T], call: Callable[[], T]) -> None:
    try:
        if not result.cancelled():
            _settle(result, call(), None)
    except BaseException as error:
        _settle(result, None, error)


def _settle(result: asyncio.Future[Any], value: object, error: BaseException | None) -> None:
    """Set a future from another thread. `asyncio.wrap_future` would cost more than most transactions do."""

    def set_outcome() -> None:
        if result.cancelled():
            return
        if error is None:
            result.set_result(value)
        else:
            result.set_exception(error)

    with suppress(RuntimeError):  # its event loop has been closed
        result.get_loop().call_soon_threadsafe(set_outcome)


def contact_for(url: URL) -> Contact:
    if url.get_backend_name() == "sqlite":
        return contact_with(str(url.database))
    return contact_with(url.set(drivername="postgresql", query={}).render_as_string())


def is_transient(error: Exception) -> bool:
    if not isinstance(error, DBAPIError):
        return False
    if isinstance(error.orig, sqlite3.Error):
        return getattr(error.orig, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
    state = getattr(error.orig, "sqlstate", None) or getattr(error.orig, "pgcode", None)  # psycopg 3, or 2
    return state.startswith(_TRANSIENT_STATES) if state else isinstance(error, OperationalError | InterfaceError)


def sqlite_file(environment: Environment) -> Path:
    return environment.home / "lexicon.db"


def database_exists(environment: Environment) -> bool:
    """Return whether there is a database, so that a read-only command need not create one."""
    return bool(environment.database_url) or sqlite_file(environment).exists()


def engine_for(environment: Environment) -> Engine:
    if environment.database_url:
        return postgres_engine(environment.database_url)
    try:
        environment.home.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"cannot create {environment.home}: {error.strerror}; set LEXICON_HOME") from None
    return sqlite_engine(sqlite_file(environment))


def sqlite_engine(file: Path) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(file)), connect_args={"timeout": 2}, **_ENGINE_OPTIONS)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # `Database` begins transactions, so the driver need not guess
        for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON", "temp_store=MEMORY"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def postgres_engine(url: str) -> Engine:
    engine = create_engine(
        postgres_url(url, driver="psycopg"),
        connect_args={**CONNECTION_TIMEOUTS, "client_encoding": "utf8", "application_name": APPLICATION_NAME},
        pool_recycle=300,
        pool_pre_ping=True,
        **_ENGINE_OPTIONS,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, record: Any) -> None:
        # A pooler such as PgBouncer makes up the process id that it announces. It may give each transaction another
        # session, which lacks this client's prepared statements and settings, and has those of other clients.
        record.info[_IS_POOLED] = (
            connection.execute("SELECT pg_backend_pid()").fetchone()[0] != connection.info.backend_pid
        )
        if record.info[_IS_POOLED]:
            connection.prepare_threshold = None
        else:
            connection.execute(_settings("SESSION"))
        connection.commit()

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        if connection.info.get(_IS_POOLED):  # Dagster's UI leaves a statement timeout on each session that it gets
            connection.exec_driver_sql(f"{_settings('LOCAL')}; SET LOCAL statement_timeout TO DEFAULT")

    return engine


def _settings(scope: str) -> str:
    return f"SET {scope} TIME ZONE 'UTC'; SET {scope} idle_in_transaction_session_timeout = '{STALL_TIMEOUT}s'"


def postgres_url(url: str, driver: str) -> URL:
    try:
        return make_url(url).set(drivername=f"postgresql+{driver}")
    except (ArgumentError, ValueError):
        raise ConfigError("LEXICON_DATABASE_URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/NAME") from None


def end_stalled_statements(connection: Connection) -> None:
    """End half-sent bulk statements. PostgreSQL times out an idle transaction, but waits for ever on these."""
    connection.execute(_END_STALLED_STATEMENTS, {"name": APPLICATION_NAME, "seconds": STALL_TIMEOUT})
