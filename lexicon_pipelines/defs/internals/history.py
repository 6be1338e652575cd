"""Reads and deletes the history in Dagster's own tables."""

import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from dagster import (
    AssetKey,
    DagsterEventType,
    DagsterInstance,
    DagsterRun,
    DagsterRunStatus,
    EventLogEntry,
    RunsFilter,
    deserialize_value,
)
from dagster._core.execution.backfill import BULK_ACTION_TERMINAL_STATUSES, PartitionBackfill
from dagster._core.storage.event_log.schema import (
    AssetCheckExecutionsTable,
    AssetEventTagsTable,
    SqlEventLogStorageTable,
)
from dagster._core.storage.event_log.sql_event_log import SqlEventLogStorage
from dagster._core.storage.event_log.sqlite.sqlite_event_log import SqliteEventLogStorage
from dagster._core.storage.runs.schema import BackfillTagsTable, BulkActionsTable, RunsTable, RunTagsTable
from dagster._core.storage.runs.sql_run_storage import SqlRunStorage
from dagster._core.storage.schedules.schema import JobTickTable
from dagster._core.storage.schedules.sql_schedule_storage import SqlScheduleStorage
from dagster._core.storage.tags import PARENT_RUN_ID_TAG, ROOT_RUN_ID_TAG
from sqlalchemy import ColumnElement, Connection, Select, case, func, select

_RUNLESS = ""  # the run id of an event that was reported outside a run
_MATERIALISED = DagsterEventType.ASSET_MATERIALIZATION.value
_OBSERVED = DagsterEventType.ASSET_OBSERVATION.value
_PLANNED = DagsterEventType.ASSET_MATERIALIZATION_PLANNED.value
_ATTEMPTS = (_PLANNED, DagsterEventType.ASSET_FAILED_TO_MATERIALIZE.value)
_EVENTS, _CHECKS = SqlEventLogStorageTable, AssetCheckExecutionsTable


@dataclass(frozen=True)
class StoredRun:
    position: int
    run: DagsterRun
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True)
class StoredBackfill:
    position: int
    id: str
    job_name: str | None
    assets: frozenset[AssetKey]
    ended_at: datetime | None


class HistoryTables:
    """Reads and deletes an instance's history in bulk, through indexes. A position is the id of a row.

    Dagster's `delete_run` opens several connections for each run, and leaves its files and check evaluations.
    """

    def __init__(self, instance: DagsterInstance) -> None:
        self._instance = instance
        self._runs = cast(SqlRunStorage, instance.run_storage)
        self._events = cast(SqlEventLogStorage, instance.event_log_storage)
        self._ticks = cast(SqlScheduleStorage, instance.schedule_storage)

    @property
    def are_in_sql(self) -> bool:
        return isinstance(self._instance.event_log_storage, SqlEventLogStorage)

    def note(self, key: str) -> str | None:
        return self._runs.get_cursor_values({key}).get(key)

    def save_note(self, key: str, text: str) -> None:
        self._runs.set_cursor_values({key: text})

    def runs(self, after: int, limit: int) -> list[StoredRun]:
        columns = RunsTable.c["id", "run_body", "status", "create_timestamp", "update_timestamp"]
        with self._runs.connect() as connection:
            rows = connection.execute(_page(select(*columns), RunsTable.c.id, after, limit)).all()
        return [
            StoredRun(
                row.id,
                deserialize_value(row.run_body, DagsterRun).with_status(DagsterRunStatus(row.status)),
                row.create_timestamp.replace(tzinfo=UTC),
                row.update_timestamp.replace(tzinfo=UTC),
            )
            for row in rows
        ]

    def ops(self, snapshot_id: str | None) -> dict[str, list[str]]:
        """Return the ops of a run's job, each with the names of its outputs."""
        if not snapshot_id or not self._instance.has_job_snapshot(snapshot_id):
            return {}
        ops = self._instance.get_job_snapshot(snapshot_id).node_defs_snapshot.op_def_snaps
        return {op.name: [output.name for output in op.output_def_snaps] for op in ops}

    def event_counts(self, run_ids: Collection[str]) -> dict[str, int]:
        query = select(_EVENTS.c.run_id, func.count()).where(_EVENTS.c.run_id.in_(run_ids)).group_by(_EVENTS.c.run_id)
        with self._events.index_connection() as connection:
            return dict(connection.execute(query).all())

    def re_executed(self, run_ids: Collection[str]) -> set[str]:
        tags = RunTagsTable.c
        query = select(tags.value).where(tags.key.in_([ROOT_RUN_ID_TAG, PARENT_RUN_ID_TAG]), tags.value.in_(run_ids))
        with self._runs.connect() as connection:
            return set(connection.scalars(query))

    def with_latest_state(self, run_ids: Collection[str]) -> set[str]:
        """Return those of the runs that the state of a partition, an asset or a check rests on."""
        is_attempt = _EVENTS.c.dagster_event_type.in_(_ATTEMPTS) & _EVENTS.c.partition.is_not(None)
        query = select(_EVENTS.c.run_id, _next_run(), is_attempt).where(
            _EVENTS.c.run_id.in_(run_ids),
            case((_EVENTS.c.asset_key.is_(None), False), (is_attempt, ~_later(_MATERIALISED).exists()), else_=True),
        )
        observations = select(*_EVENTS.c["id", "run_id"]).where(_EVENTS.c.run_id.in_(run_ids), _is_in_the_pane())
        with self._events.index_connection() as connection:
            rows = connection.execute(query.distinct()).all()
            latest = {run_id for run_id, next_run, _ in rows if next_run is None}
            for event_id, run_id in connection.execute(observations).all():
                if run_id not in latest and _has_latest_entry(connection, event_id):
                    latest.add(run_id)
            # SQLite would use the highest id again, and readers whose cursor is past it would miss events.
            newest = connection.scalar(select(_EVENTS.c.run_id).order_by(_EVENTS.c.id.desc()).limit(1))
        # A failure is not replaced by an attempt that was cancelled or has yet to end.
        attempts = [(run_id, next_run) for run_id, next_run, attempt in rows if attempt and next_run is not None]
        failed = self._failed({run_id for pair in attempts for run_id in pair})
        latest |= {run_id for run_id, next_run in attempts if run_id in failed and next_run not in failed}
        return latest | {run_id for run_id in run_ids if run_id == newest or run_id in self._runs_of_latest_checks}

    def _failed(self, run_ids: Collection[str]) -> set[str]:
        if not run_ids:
            return set()
        query = select(RunsTable.c.run_id, RunsTable.c.status).where(RunsTable.c.run_id.in_(run_ids))
        with self._runs.connect() as connection:
            return {run_id for run_id, status in connection.execute(query) if status == DagsterRunStatus.FAILURE.value}

    @cached_property
    def _latest_checks(self) -> Sequence[Any]:
        """The last row of each check and partition, and the last that has a result."""
        check = _CHECKS.c["asset_key", "check_name", "partition"]
        last = select(func.max(_CHECKS.c.id)).group_by(*check)
        ids = last.union(last.where(_CHECKS.c.execution_status != "PLANNED"))
        query = select(*_CHECKS.c["id", "run_id", "asset_key", "check_name"]).where(_CHECKS.c.id.in_(ids))
        with self._events.index_connection() as connection:
            return connection.execute(query).all()

    @cached_property
    def _runs_of_latest_checks(self) -> set[str]:
        return {row.run_id for row in self._latest_checks}

    @cached_property
    def _check_keys(self) -> set[tuple[str, str]]:
        return {(row.asset_key, row.check_name) for row in self._latest_checks}

    def delete_runs(self, run_ids: Collection[str]) -> None:
        """Delete the runs' own rows last, so that what an interruption leaves is found again."""
        for run_id in run_ids:
            self._instance.compute_log_manager.delete_logs(prefix=[run_id])
            with suppress(FileNotFoundError):
                shutil.rmtree(Path(self._instance.storage_directory(), run_id))
            if isinstance(self._events, SqliteEventLogStorage):
                for suffix in ("-wal", "-shm", ""):
                    Path(self._events.path_for_shard(run_id) + suffix).unlink(missing_ok=True)
        check_keys = self._check_keys
        with self._events.index_connection() as connection:
            for asset, name in check_keys:  # the table has no index that begins with the run
                of_check = (_CHECKS.c.asset_key == asset) & (_CHECKS.c.check_name == name)
                connection.execute(_CHECKS.delete().where(of_check, _CHECKS.c.run_id.in_(run_ids)))
            _delete_events(connection, _EVENTS.c.run_id.in_(run_ids))
        with self._runs.connect() as connection:
            for table in (RunTagsTable, RunsTable):
                connection.execute(table.delete().where(table.c.run_id.in_(run_ids)))

    def prune_runless_events(
        self, assets: Collection[AssetKey], before: datetime, after: int, limit: int
    ) -> tuple[int | None, int]:
        """Delete the superseded ones among the next events. Return the position, None at the end, and their number."""
        keys = {asset.to_string() for asset in assets}
        query = select(*_EVENTS.c["id", "asset_key", "timestamp"], _next_run().label("next_run"))
        query = query.add_columns(_is_in_the_pane().label("is_in_the_pane"))
        query = _page(query.where(_EVENTS.c.run_id == _RUNLESS), _EVENTS.c.id, after, limit)
        with self._events.index_connection() as connection:
            old = [row for row in connection.execute(query) if row.timestamp < _naive(before)]
            followed = [row for row in old if row.asset_key in keys and row.next_run is not None]
            ids = [row.id for row in followed if not (row.is_in_the_pane and _has_latest_entry(connection, row.id))]
            _delete_events(connection, _EVENTS.c.id.in_(ids))
        return old[-1].id if old else None, len(ids)

    def prune_runless_copies(self, before: datetime, limit: int) -> int:
        """Delete old rows of the file in which SQLite has a second copy of runless events. The UI reads the first."""
        if not isinstance(self._events, SqliteEventLogStorage):
            return 0
        if not Path(self._events.path_for_shard(_RUNLESS)).exists():
            return 0
        first = _page(select(_EVENTS.c.id), _EVENTS.c.id, 0, limit)
        old = _EVENTS.delete().where(_EVENTS.c.id.in_(first), _EVENTS.c.timestamp < _naive(before))
        with self._events.run_connection(_RUNLESS) as connection:
            return int(connection.execute(old).rowcount)

    def backfills(self, after: int, limit: int) -> list[StoredBackfill]:
        query = _page(select(*BulkActionsTable.c["id", "body"]), BulkActionsTable.c.id, after, limit)
        with self._runs.connect() as connection:
            found = {row.id: deserialize_value(row.body, PartitionBackfill) for row in connection.execute(query)}
        return [
            StoredBackfill(position, each.backfill_id, each.job_name, frozenset(each.asset_selection or ()), _end(each))
            for position, each in found.items()
        ]

    def unfinished_backfills(self) -> set[str]:
        ended = [status.value for status in BULK_ACTION_TERMINAL_STATUSES]
        query = select(BulkActionsTable.c.key).where(BulkActionsTable.c.status.not_in(ended))
        with self._runs.connect() as connection:
            return set(connection.scalars(query))

    def backfill_runs(self, backfill_id: str) -> int:
        return self._instance.get_runs_count(RunsFilter.for_backfill(backfill_id))

    def delete_backfill(self, backfill_id: str) -> None:
        with self._runs.connect() as connection:
            connection.execute(BackfillTagsTable.delete().where(BackfillTagsTable.c.backfill_id == backfill_id))
            connection.execute(BulkActionsTable.delete().where(BulkActionsTable.c.key == backfill_id))

    def instigators(self) -> list[dict[str, str]]:
        """Return the sensors and schedules of each code location, as ids by name."""
        found: dict[str, dict[str, str]] = {}
        for state in self._instance.all_instigator_state() if self._instance.schedule_storage else ():
            found.setdefault(state.repository_selector_id, {})[state.instigator_name] = state.selector_id
        return list(found.values())

    def prune_ticks(self, instigator: str, before: datetime, limit: int) -> int:
        """Delete the oldest ticks but never the last, from which the daemon goes on. Return their number."""
        ticks = JobTickTable.c
        last = select(func.max(ticks.timestamp)).where(ticks.selector_id == instigator)
        with self._ticks.connect() as connection:
            if not (newest := connection.scalar(last)):
                return 0
            old = select(ticks.id).where(ticks.selector_id == instigator, ticks.timestamp < min(_naive(before), newest))
            oldest = old.order_by(ticks.timestamp).limit(limit)
            return connection.execute(JobTickTable.delete().where(ticks.id.in_(oldest))).rowcount


def _page(query: Select[*tuple[Any, ...]], position: ColumnElement[int], after: int, limit: int) -> Any:
    return query.where(position > after).order_by(position).limit(limit)


def _later(event_type: Any, *, in_partition: bool = True) -> Select[Any]:
    """Select the runs of the asset's events of a type that follow the event of the enclosing query."""
    later = _EVENTS.alias()
    query = select(later.c.run_id).where(
        later.c.asset_key == _EVENTS.c.asset_key, later.c.dagster_event_type == event_type, later.c.id > _EVENTS.c.id
    )
    return (query.where(later.c.partition == _EVENTS.c.partition) if in_partition else query).order_by(later.c.id)


def _next_run() -> ColumnElement[Any]:
    """Select the run of the next event of the same asset, partition and type, which is null after the latest."""
    of_asset, of_partition = (
        _later(_EVENTS.c.dagster_event_type, in_partition=each).limit(1).scalar_subquery() for each in (False, True)
    )
    return case((_EVENTS.c.partition.is_(None), of_asset), else_=of_partition)


def _is_in_the_pane() -> ColumnElement[bool]:
    """The UI merges the observations that follow a partition's latest materialisation into its metadata."""
    is_observation = (_EVENTS.c.dagster_event_type == _OBSERVED) & _EVENTS.c.partition.is_not(None)
    return case((is_observation, ~_later(_MATERIALISED).exists()), else_=False)


def _has_latest_entry(connection: Connection, event_id: int) -> bool:
    """Return whether an observation has a metadata entry that no later one of its partition has."""

    def names(row: Any) -> set[str]:
        observation = deserialize_value(row.event, EventLogEntry).asset_observation
        return set(observation.metadata if observation else ())

    events = select(*_EVENTS.c["id", "asset_key", "partition", "event"])
    if not (row := connection.execute(events.where(_EVENTS.c.id == event_id)).first()):
        return False  # another process is pruning too
    own = events.filter_by(asset_key=row.asset_key, partition=row.partition, dagster_event_type=_OBSERVED)
    left = names(row)
    while left and (row := connection.execute(_page(own, _EVENTS.c.id, row.id, 1)).first()):
        left -= names(row)
    return bool(left)


def _delete_events(connection: Connection, which: ColumnElement[bool]) -> None:
    ids = select(_EVENTS.c.id).where(which)
    connection.execute(AssetEventTagsTable.delete().where(AssetEventTagsTable.c.event_id.in_(ids)))
    connection.execute(_EVENTS.delete().where(which))


def _end(backfill: PartitionBackfill) -> datetime | None:
    if backfill.status not in BULK_ACTION_TERMINAL_STATUSES:
        return None
    return datetime.fromtimestamp(backfill.backfill_end_timestamp or backfill.backfill_timestamp, UTC)


def _naive(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None)
