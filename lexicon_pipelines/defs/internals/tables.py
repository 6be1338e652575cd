"""Creates Dagster's tables, the same as Dagster does, but in one transaction.

Dagster commits each statement, and later takes one file or table as proof of the rest. So a process that was killed
meanwhile would leave a storage that never works.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from dagster._core.storage.event_log.migration import ASSET_DATA_MIGRATIONS, EVENT_LOG_DATA_MIGRATIONS
from dagster._core.storage.event_log.schema import SqlEventLogStorageMetadata
from dagster._core.storage.event_log.sqlite import sqlite_event_log
from dagster._core.storage.runs.migration import OPTIONAL_DATA_MIGRATIONS, REQUIRED_DATA_MIGRATIONS
from dagster._core.storage.runs.schema import RunStorageSqlMetadata
from dagster._core.storage.schedules.migration import (
    OPTIONAL_SCHEDULE_DATA_MIGRATIONS,
    REQUIRED_SCHEDULE_DATA_MIGRATIONS,
)
from dagster._core.storage.schedules.schema import ScheduleStorageSqlMetadata
from dagster._core.storage.sql import get_alembic_config
from sqlalchemy import Connection, MetaData


class Schema(NamedTuple):
    tables: MetaData
    data_migrations: Sequence[str] = ()  # empty tables need none, so they are only marked as done


RUNS = Schema(RunStorageSqlMetadata, [*REQUIRED_DATA_MIGRATIONS, *OPTIONAL_DATA_MIGRATIONS])
EVENTS = Schema(SqlEventLogStorageMetadata, [*EVENT_LOG_DATA_MIGRATIONS, *ASSET_DATA_MIGRATIONS])
EVENTS_OF_A_RUN = Schema(SqlEventLogStorageMetadata)  # on SQLite, each run has a file
SCHEDULES = Schema(ScheduleStorageSqlMetadata, [*REQUIRED_SCHEDULE_DATA_MIGRATIONS, *OPTIONAL_SCHEDULE_DATA_MIGRATIONS])


def create_tables(connection: Connection, *schemas: Schema) -> None:
    """Create and stamp the tables, in the caller's transaction."""
    for tables, data_migrations in schemas:
        tables.create_all(connection)
        if done := [{"name": name, "migration_completed": datetime.now(UTC)} for name in data_migrations]:
            connection.execute(tables.tables["secondary_indexes"].insert(), done)
    MigrationContext.configure(connection).stamp(_migrations(), "head")


@cache
def _migrations() -> ScriptDirectory:
    return ScriptDirectory.from_config(get_alembic_config(sqlite_event_log.__file__))
