"""Reports and reads events in ways that Dagster has no public API for."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from dagster import (
    AssetExecutionContext,
    AssetKey,
    DagsterEvent,
    DagsterEventType,
    DagsterInstance,
    EventLogEntry,
    PartitionsDefinition,
)
from dagster._core.events import AssetMaterializationPlannedData


def report_planned(context: AssetExecutionContext, key: str, assets: Iterable[AssetKey]) -> None:
    """Report a partition as planned in a run without partitions. If the run fails first, it then shows as failed."""
    step = str(context.op_execution_context.op_handle)
    for asset in assets:
        planned = AssetMaterializationPlannedData(asset, partition=key)
        event = DagsterEvent.build_asset_materialization_planned_event(context.job_name, step, planned)
        context.instance.report_dagster_event(event, context.run.run_id)


def shown_as_failed(instance: DagsterInstance, asset: AssetKey, partitions: PartitionsDefinition) -> set[str]:
    """Return the partitions that Dagster's cache holds as failed. A run that skips them leaves them so."""
    cached = next((record.asset_entry.cached_status for record in instance.get_asset_records([asset])), None)
    return set(cached.deserialize_failed_partition_subsets(partitions).get_partition_keys()) if cached else set()


def reported_partitions(instance: DagsterInstance, asset: AssetKey) -> set[str]:
    """Return the partitions for which the asset has been materialised or observed, even if they are deleted."""
    kinds = (DagsterEventType.ASSET_MATERIALIZATION, DagsterEventType.ASSET_OBSERVATION)
    return {key for kind in kinds for key in instance.get_latest_storage_id_by_partition(asset, kind)}


def drop_noise(record: logging.LogRecord) -> bool:
    """Filter `context.log`: drop a false warning, and the stack of an expected error. Neither has a setting."""
    event = getattr(record, "dagster_event", None)
    if not isinstance(event, DagsterEvent):
        # The checks are reported as events, since a run without partitions cannot give them as outputs.
        return "did not yield or return expected outputs" not in str(record.msg)
    error = event.step_failure_data.error if event.is_step_failure else None
    if error and error.cls_name in ("Failure", "DagsterExecutionInterruptedError") and isinstance(error.stack, list):
        error.stack.clear()  # in place, since the run's own failure repeats this event
    return True


@contextmanager
def storing_together(instance: DagsterInstance) -> Iterator[None]:
    """Store the events of the block at its end, each asset's in one batch.

    `log_event` stores each in transactions of its own, and Dagster batches only the partitions of one output.
    """
    storage = instance.event_log_storage
    store_event, held = storage.store_event, list[EventLogEntry]()
    storage.store_event = held.append  # type: ignore[assignment,method-assign]
    try:
        yield
    finally:
        storage.store_event = store_event  # type: ignore[method-assign]
        for batch in _batches(held):
            storage.store_event_batch(batch) if len(batch) > 1 else store_event(*batch)


def _batches(entries: Iterable[EventLogEntry]) -> Iterator[list[EventLogEntry]]:
    """Group the events by asset and type. Those of one partition keep their order, and other events stay alone."""
    batches: dict[object, list[EventLogEntry]] = {}
    seen: set[object] = set()
    for entry in entries:
        event = entry.asset_materialization or entry.asset_observation
        if event and (event.asset_key, event.partition) in seen:
            yield from batches.values()
            batches, seen = {}, set()
        if event:
            seen.add((event.asset_key, event.partition))
        batches.setdefault((event.asset_key, type(event)) if event else object(), []).append(entry)
    yield from batches.values()
