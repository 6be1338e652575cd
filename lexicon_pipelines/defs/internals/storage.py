"""Dagster's SQLite storage, with the same files and rows, but quicker to open and to write.

Dagster's own classes load its 150 migrations up to twice for each file, also for each run's. They open a file for
each statement, and compile it anew.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from alembic.runtime.migration import MigrationContext
from dagster import DagsterInstance, EventLogEntry
from dagster._core.errors import DagsterRunAlreadyExists
from dagster._core.instance import InstanceRef
from dagster._core.storage.base_storage import DagsterStorage
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage
from dagster._core.storage.runs.sqlite.sqlite_run_storage import SqliteRunStorage
from dagster._core.storage.schedules.sqlite.sqlite_schedule_storage import SqliteScheduleStorage
from dagster._core.storage.sqlite import create_db_conn_string
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage
from dagster._serdes import ConfigurableClass, ConfigurableClassData
from sqlalchemy import Connection, Engine, StaticPool, create_engine
from sqlalchemy.event import listen
from sqlalchemy.exc import OperationalError

from lexicon_pipelines.defs.internals.tables import EVENTS, EVENTS_OF_A_RUN, RUNS, SCHEDULES, Schema, create_tables

__all__ = [
    "ConfigurableClass",
    "ConfigurableClassData",
    "DagsterRunAlreadyExists",
    "DagsterStorage",
    "SqliteStorage",
    "instance_without_defs_state",
]

_MAX_ENGINES = 20
_LOCK_TIMEOUT = 30


def instance_without_defs_state(home: Path) -> DagsterInstance:
    """Open an instance that loads no components. The storage of their state would import fsspec, which is slow."""
    return DagsterInstance.from_ref(_RefWithoutDefsState._make(InstanceRef.from_dir(str(home))))


class _RefWithoutDefsState(InstanceRef):
    @property
    def defs_state_storage(self) -> None:
        return None


class SqliteStorage(DagsterSqliteStorage):
    def __init__(self, folder: Path, inst_data: ConfigurableClassData | None) -> None:
        self.base_dir, self._inst_data = str(folder), inst_data
        self._run_storage = _FastRunStorage(_set_up_file(folder / "history", "runs", RUNS))
        self._schedule_storage = SqliteScheduleStorage(_set_up_file(folder / "schedules", "schedules", SCHEDULES))
        self._event_log_storage = _FastEventLog(str(folder / "history" / "runs"))
        super(DagsterSqliteStorage, self).__init__()  # type: ignore[no-untyped-call]


def _set_up_file(folder: Path, name: str, schema: Schema) -> str:
    """Return the URL of a file that has these tables."""
    folder.mkdir(parents=True, exist_ok=True)
    url = create_db_conn_string(str(folder), name)
    engine = _engine_for(url)
    try:
        _set_up(engine, schema)
    finally:
        engine.dispose()
    return url


def _engine_for(url: str) -> Engine:
    options = {"timeout": _LOCK_TIMEOUT, "check_same_thread": False}
    engine = create_engine(url, poolclass=StaticPool, connect_args=options)
    listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=NORMAL"))
    return engine


def _set_up(engine: Engine, schema: Schema) -> None:
    with engine.begin() as connection:
        if not MigrationContext.configure(connection).get_current_revision():
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            create_tables(connection, schema)


class _FastRunStorage(SqliteRunStorage):
    def __init__(self, url: str) -> None:
        # Not `_engine_for`: threads use this without a lock, and a run's status is synced to disk at each commit.
        self._engine = create_engine(url, pool_size=1, max_overflow=-1)
        super().__init__(url)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with self._engine.begin() as connection:
            yield connection

    def dispose(self) -> None:
        self._engine.dispose()


class _FastEventLog(SqliteEventLogStorage):
    def __init__(self, base_dir: str) -> None:
        self._engines: dict[str, Engine] = {}
        self._serialised: tuple[EventLogEntry | None, str] = (None, "")
        self._has_index_columns = False
        self._tables: set[str] = set()
        _set_up_file(Path(base_dir), INDEX_SHARD_NAME, EVENTS)
        super().__init__(base_dir)

    def _initdb(self, engine: Engine, for_index_shard: bool = False) -> None:
        try:
            _set_up(engine, EVENTS_OF_A_RUN)
        except OperationalError:  # the UI may be creating the same file, and Dagster's own method retries
            super()._initdb(engine, for_index_shard)

    @contextmanager
    def _connect(self, shard: str) -> Iterator[Connection]:
        with self._db_lock:
            if shard not in self._initialized_dbs or len(self._engines) > _MAX_ENGINES:  # the former after a wipe too
                self._close()
            if shard not in self._engines:
                self._engines[shard] = _engine_for(self.conn_string_for_shard(shard))
            if shard not in self._initialized_dbs:
                self._initdb(self._engines[shard])
                self._initialized_dbs.add(shard)
            with self._engines[shard].begin() as connection:
                yield connection

    def _close(self) -> None:
        while self._engines:
            self._engines.popitem()[1].dispose()

    def store_event(self, event: EventLogEntry) -> None:
        super().store_event(event)
        if event.dagster_event and event.dagster_event.is_job_event:  # a run's status is never ahead of its events
            for shard in (event.run_id, INDEX_SHARD_NAME):
                with self._connect(shard) as connection:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint")
        self._touch(event.run_id)

    def store_event_batch(self, events: Sequence[EventLogEntry]) -> None:
        """Store materialisations or observations of one asset in two transactions, as Dagster does on PostgreSQL."""
        kinds = {(event.run_id, event.dagster_event_type, event.get_dagster_event().asset_key) for event in events}
        if len(kinds) != 1 or not (events[0].asset_materialization or events[0].asset_observation):
            return super().store_event_batch(events)
        rows, insert = [self._event_to_row(event) for event in events], SqlEventLogStorageTable.insert()
        with self.run_connection(events[0].run_id) as connection:
            connection.execute(insert, rows)
        with self.index_connection() as connection:
            ids = [connection.execute(insert, row).lastrowid for row in rows]
            self._store_asset_event_tags(connection, events, ids)
            self._store_asset_event(connection, events[-1], ids[-1])
        return self._touch(events[0].run_id)

    def _touch(self, run_id: str) -> None:
        """Touch the run's file, which the UI watches and an open connection leaves unchanged."""
        with suppress(FileNotFoundError):
            os.utime(self.path_for_shard(run_id))

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._tables and super().has_table(table_name):
            self._tables.add(table_name)
        return table_name in self._tables

    def _has_asset_key_index_cols_on_connection(self, conn: Connection) -> bool:
        self._has_index_columns = self._has_index_columns or super()._has_asset_key_index_cols_on_connection(conn)
        return self._has_index_columns

    def _event_to_row(self, event: EventLogEntry) -> dict[str, Any]:
        row = super()._event_to_row(event)
        self._serialised = (event, row["event"])
        return row

    def _get_asset_entry_values(
        self, event: EventLogEntry, event_id: int, has_asset_key_index_cols: bool
    ) -> dict[str, Any]:
        """Return the same values as Dagster does, without serialising a materialisation a second time."""
        last, text = self._serialised
        if last is not event or not event.get_dagster_event().is_step_materialization or not has_asset_key_index_cols:
            return super()._get_asset_entry_values(event, event_id, has_asset_key_index_cols)
        record = f'{{"__class__": "EventLogRecord", "event_log_entry": {text}, "storage_id": {event_id}}}'
        return {
            "last_materialization": record,
            "last_run_id": event.run_id,
            "last_materialization_timestamp": datetime.fromtimestamp(event.timestamp, UTC),
        }

    def dispose(self) -> None:
        super().dispose()
        with self._db_lock:
            self._close()
