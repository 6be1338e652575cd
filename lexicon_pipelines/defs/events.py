"""Reports a crawl's records to its Dagster run, as events, outputs and the run's failure."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any

from dagster import (
    AssetCheckEvaluation,
    AssetCheckKey,
    AssetCheckSeverity,
    AssetExecutionContext,
    AssetKey,
    AssetMaterialization,
    AssetObservation,
    DagsterRunStatus,
    Failure,
    MaterializeResult,
    MetadataValue,
    OpExecutionContext,
    TableColumn,
    TableRecord,
    TableSchema,
)

from lexicon_pipelines.catalog.records import Columns, FailedSite, Metadata, Outcome, Place, SiteRecord, Table, Verdict
from lexicon_pipelines.defs.instance import BACKFILL_TAG, PARTITIONS, add_partitions, domains, fail_dead_runs, sites_tag
from lexicon_pipelines.defs.internals.events import report_planned, shown_as_failed, storing_together

log = logging.getLogger(__name__)

Context = AssetExecutionContext | OpExecutionContext

FAILED_SITES = "failed"  # in the metadata of a run's failure

_MAX_FAILURES_LISTED = 20
_MAX_FLAGS_IN_TABLE = 100
_MAX_FLAGS_IN_DESCRIPTION = 3


def begin(context: Context, keys: Collection[str]) -> None:
    context.instance.add_run_tags(context.run.run_id, sites_tag(keys))
    fail_dead_runs(context.instance)
    add_partitions(context.instance, keys)


def log_sites(context: Context, sites: Sequence[SiteRecord]) -> None:
    with storing_together(context.instance):
        for site in sites:
            for asset, metadata in {**site.stages, **site.tables, **site.empty_tables}.items():
                context.log_event(AssetMaterialization(asset, partition=site.key, metadata=dagster_values(metadata)))
            for observation in observations(site):
                context.log_event(observation)


def observations(site: SiteRecord) -> Iterator[AssetObservation]:
    for asset, metadata in site.observations.items():
        yield AssetObservation(asset, partition=site.key, metadata=dagster_values(metadata))


def outputs(
    context: AssetExecutionContext, by_name: Mapping[str, SiteRecord], implied: Collection[str] = ()
) -> Iterator[MaterializeResult[Any]]:
    """Report a run whose partitions have all succeeded. Only an output, not an event, starts downstream steps.

    An output is for all the partitions, so a table that none of them has is skipped, and so are the steps after it. But
    a backfill counts a skipped partition as failed, and only a materialisation clears an earlier failure.
    """
    selected = {asset.to_user_string() for asset in context.selected_asset_keys}

    def beside_outputs(site: SiteRecord) -> SiteRecord:
        if site.key not in by_name:  # the outputs go to the name that was typed
            return site
        stages = {asset: site.stages[asset] for asset in implied}
        return replace(site, stages=stages, tables={}, empty_tables={})

    sites = list({site.key: site for site in by_name.values()}.values())
    log_sites(context, [beside_outputs(site) for site in sites])
    for asset in (stage for stage in sites[0].stages if stage in selected):
        yield _output(context, asset, {name: site.stages[asset] for name, site in by_name.items()})
    tables = {name: {**site.tables, **site.empty_tables} for name, site in by_name.items()}
    for asset in (table for table in tables[next(iter(by_name))] if table in selected):
        is_needed = any(asset in site.tables for site in sites) or BACKFILL_TAG in context.run.tags
        if is_needed or shown_as_failed(context.instance, AssetKey(asset), domains) & by_name.keys():
            yield _output(context, asset, {name: own[asset] for name, own in tables.items()})
    unselected = [
        SiteRecord(site.key, tables={asset: site.tables[asset] for asset in site.tables if asset not in selected})
        for site in sites
        if site.key in by_name
    ]
    log_sites(context, unselected)


def _output(context: AssetExecutionContext, asset: str, by_name: Mapping[str, Metadata]) -> MaterializeResult[Any]:
    if len(by_name) == 1:
        return MaterializeResult(asset_key=asset, metadata=dagster_values(*by_name.values()))
    for name, metadata in by_name.items():
        context.add_asset_metadata(dagster_values(metadata), asset_key=asset, partition_key=name)
    return MaterializeResult(asset_key=asset)


def finish(
    context: AssetExecutionContext,
    outcome: Outcome,
    unreadable: Sequence[FailedSite] = (),
    check_stop: Callable[[], None] = lambda: None,
) -> Iterator[AssetCheckEvaluation]:
    """Yield the checks as events, since Dagster cannot place check results in a run without partitions."""
    planned = set(partition_keys(context))
    for site in (site for site in outcome.failed if site.key not in planned):
        check_stop()
        report_planned(context, site.key, map(AssetKey, site.stages))
    known = set(outcome.keys)  # deleting its partition is how the UI drops a site
    if any(verdict.flagged for verdict in outcome.verdicts):
        known.update(context.instance.get_dynamic_partitions(PARTITIONS))
    for verdict in outcome.verdicts:
        key = AssetCheckKey(AssetKey(verdict.check.asset), verdict.check.name)
        if verdict.is_always_shown or key in context.selected_asset_check_keys:
            yield _evaluation(key, verdict, known)
    if failed := [*unreadable, *outcome.failed]:
        heading = f"{len(failed)} of {len(outcome.keys) + len(unreadable)} site(s) failed."
        lines = [f"{site.key}: {site.error}" for site in failed[:_MAX_FAILURES_LISTED]]
        raise Failure("\n".join([heading, *lines]), metadata={FAILED_SITES: {site.key: site.error for site in failed}})


def _evaluation(key: AssetCheckKey, verdict: Verdict, known: Collection[str]) -> AssetCheckEvaluation:
    found = [site for site in verdict.flagged if site.key in known]
    named = [f"{site.key}: {site.markdown}" for site in found[:_MAX_FLAGS_IN_DESCRIPTION]]
    more = [f"and {len(found) - len(named):,} more"] if len(found) > len(named) else []
    metadata: Metadata = {"domains_checked": verdict.site_count, "domains_flagged": len({site.key for site in found})}
    if found:
        metadata["flagged"] = Table([site.row for site in found[:_MAX_FLAGS_IN_TABLE]])
    return AssetCheckEvaluation(
        asset_key=key.asset_key,
        check_name=key.name,
        passed=not found,
        severity=AssetCheckSeverity.WARN,
        description="; ".join(named + more) or "No site is flagged.",
        metadata=dagster_values(metadata),
    )


def partition_keys(context: AssetExecutionContext) -> list[str]:
    if context.has_partition_key:
        return [context.partition_key]
    return list(context.partition_keys) if context.has_partition_key_range else []


def dagster_values(metadata: Metadata) -> dict[str, Any]:
    return {name: _dagster_value(value) for name, value in metadata.items()}


def _dagster_value(value: object) -> object:
    match value:
        case datetime():
            return MetadataValue.timestamp(value)
        case Place(path):
            return MetadataValue.path(path)
        case Columns():
            return _schema(value)
        case Table(rows):
            columns = Columns(tuple((name, "string") for name in rows[0]))
            return MetadataValue.table([TableRecord(row) for row in rows], _schema(columns))
    return value


@cache
def _schema(columns: Columns) -> TableSchema:
    return TableSchema([TableColumn(name, kind) for name, kind in columns.types])


def log_line(context: Context, line: str) -> None:
    with suppress(Exception):  # whatever Dagster's storage raises while its database restarts
        context.log.info(line)


def log_interrupt(context: Context) -> None:
    with suppress(Exception):  # without this the run only shows as failed, not as cancelled
        context.instance.report_run_canceling(context.run, "Interrupted by a signal.")


def is_terminated(context: Context) -> bool:
    """Read the run's status, since Dagster cannot signal a run of the command line."""
    try:
        run = context.instance.get_run_by_id(context.run.run_id)
    except Exception as error:  # whatever Dagster's storage raises while its database restarts
        log.debug("cannot read the run's status: %s", error)
        return False
    return run is not None and run.status in (DagsterRunStatus.CANCELING, DagsterRunStatus.CANCELED)
