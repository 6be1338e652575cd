"""The four stages as assets, partitioned by site, and their jobs. docs/architecture.md says why they share one step."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from dagster import (
    AssetExecutionContext,
    AssetKey,
    AssetMaterialization,
    AssetSelection,
    AssetSpec,
    BackfillPolicy,
    DagsterExecutionInterruptedError,
    DagsterRun,
    DagsterRunStatus,
    Failure,
    define_asset_job,
    in_process_executor,
    multi_asset,
)
from sqlalchemy.exc import OperationalError

from lexicon_pipelines.base import process
from lexicon_pipelines.base.errors import LexiconError
from lexicon_pipelines.base.logs import report_unexpected_errors, show_logs
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling.crawler import Crawler
from lexicon_pipelines.crawling.planning import CrawlRequest
from lexicon_pipelines.crawling.site import SiteResult
from lexicon_pipelines.defs import checks, tables
from lexicon_pipelines.defs.auditing import with_audit
from lexicon_pipelines.defs.instance import (
    ASSET_RETRY_TAG,
    AUDIT_TAG,
    BACKFILL_TAG,
    PARTITIONS,
    PROCESS_TAG,
    add_partitions,
    domains,
    fail_dead_runs,
    sites_tag,
    storage_error,
)
from lexicon_pipelines.defs.internals import drop_noise, report_planned
from lexicon_pipelines.defs.job_runs import crawl_for_jobs
from lexicon_pipelines.defs.metadata import PAGES_SCHEMA, metadata_for, observations, output
from lexicon_pipelines.defs.partition_names import PartitionNames, read_names, with_typed_targets
from lexicon_pipelines.defs.resources import CrawlConfig, LexiconResource, environment_of, request_of
from lexicon_pipelines.defs.supervision import Context, supervise
from lexicon_pipelines.store.database import Database

log = logging.getLogger(__name__)

STEP_NAME = "crawl"
STAGE_ASSETS = [AssetKey(stage.value) for stage in Stage]

_DESCRIPTIONS = {
    Stage.DISCOVER: "Every URL that the site's sitemaps and feeds list, or its workflow's listings.",
    Stage.BATCH: "The pages that are due, in batches for each worker type.",
    Stage.FETCH: "Each page's title, description, author, date and custom fields.",
    Stage.WRITE: "The site's rows as Parquet files.",
}
_MAX_SITES_PER_BACKFILL_RUN = 200
_MAX_FAILURES_LISTED = 20


@multi_asset(
    name=STEP_NAME,
    specs=[
        AssetSpec(
            stage.value,
            deps=[upstream.value] if upstream else [],
            description=_DESCRIPTIONS[stage],
            group_name="lexicon",
            partitions_def=domains,
            skippable=True,
            kinds={"parquet"} if stage is Stage.WRITE else set(),
            metadata={"dagster/column_schema": PAGES_SCHEMA} if stage is Stage.WRITE else {},
        )
        for upstream, stage in zip([None, *Stage], Stage, strict=False)
    ]
    + tables.SPECS,
    check_specs=checks.CHECKS,
    can_subset=True,
    backfill_policy=BackfillPolicy.multi_run(_MAX_SITES_PER_BACKFILL_RUN),
)
def crawl_assets(context: AssetExecutionContext, config: CrawlConfig, lexicon: LexiconResource) -> Iterator[Any]:
    context.log.addFilter(drop_noise)
    context.instance.add_run_tags(context.run.run_id, {PROCESS_TAG: process.identity()})
    try:
        report_unexpected_errors()
        environment, config = environment_of(lexicon), with_audit(context, config)
        with Database.open(environment) as database:
            crawler = Crawler(environment, database)
            if config.dispatch:
                yield from _run_jobs(context, crawler, config.dispatch)
            elif not (stages := _stages(context, config)):
                yield from checks.evaluate(context, database, [])
            elif names := _partition_keys(context):
                yield from _crawl_partitions(context, crawler, config, stages, read_names(names))
            else:
                yield from _crawl_targets(context, crawler, replace(request_of(config), stages=stages))
    except LexiconError as error:
        raise Failure(str(error)) from None
    except OperationalError as error:
        raise Failure(str(storage_error(error, Environment.read()))) from None
    except DagsterExecutionInterruptedError:
        if _ends_as_cancelled(context):  # Dagster would log a stack trace for the interrupt
            raise Failure("The run was stopped.", allow_retries=False) from None
        raise
    except Failure:
        raise
    except Exception:
        log.exception("unexpected error in the run %s", context.run.run_id)
        raise


def _stages(context: AssetExecutionContext, config: CrawlConfig) -> tuple[Stage, ...]:
    """Return the selected stages, or for a retry of several sites those of the first attempt.

    A retry leaves out each asset that the run before has materialised, even if that was for only one of its sites.
    """
    if config.audit and context.selected_asset_keys:  # it needs them all
        return tuple(Stage)
    selected: Collection[AssetKey] | None = context.selected_asset_keys
    run: DagsterRun | None = context.run
    while run and run.parent_run_id and ASSET_RETRY_TAG in run.tags and not context.has_partition_key:
        run = context.instance.get_run_by_id(run.parent_run_id)
        selected = run.asset_selection if run else None
    if selected and any(asset in selected for asset in tables.TABLES):  # that stage writes their files
        selected = [*selected, AssetKey(Stage.WRITE.value)]
    return tuple(stage for stage in Stage if selected is None or AssetKey(stage.value) in selected)


def _ends_as_cancelled(context: AssetExecutionContext) -> bool:
    """Return whether a failure of this step would end the run at once, and as cancelled."""
    run = context.instance.get_run_by_id(context.run.run_id)
    return len(context.job_def.nodes) == 1 and run is not None and run.status is DagsterRunStatus.CANCELING


def _begin(context: AssetExecutionContext, crawler: Crawler, request: CrawlRequest) -> None:
    context.instance.add_run_tags(context.run.run_id, sites_tag(request.targets))
    crawler.load_config(request.config_file or crawler.environment.config_file)  # a broken one fails the whole run
    fail_dead_runs(context.instance)
    add_partitions(context.instance, request.targets)


def _crawl_targets(context: AssetExecutionContext, crawler: Crawler, request: CrawlRequest) -> Iterator[Any]:
    """Report each site while others are being fetched, since Dagster takes a minute for a thousand."""
    _begin(context, crawler, request)
    work, report = partial(crawler.run, request, early=True), partial(log_materialisations, context)
    by_key = supervise(crawler, work, context, report, sites=request.targets)
    yield from _finish_run(context, crawler.database, [by_key[key] for key in request.targets])


def _crawl_partitions(
    context: AssetExecutionContext,
    crawler: Crawler,
    config: CrawlConfig,
    stages: tuple[Stage, ...],
    names: PartitionNames,
) -> Iterator[Any]:
    unreadable = [SiteResult(name, error=error) for name, error in names.errors.items()]
    try:
        if not names.keys:
            yield from _finish_run(context, crawler.database, [], unreadable)
            return
        request = replace(request_of(config, list(names.keys.values())), stages=stages)
        request = with_typed_targets(request, names.targets.values(), crawler)
        for name, target in names.targets.items():
            context.log.warning(f"The partition {name!r} is not a KEY. {target.key} takes its place.")
        _begin(context, crawler, request)
        planned = tables.selected(context)
        work, report = partial(crawler.run, request), partial(log_materialisations, context, planned_tables=planned)
        by_key = supervise(crawler, work, context, report, sites=request.targets, reports_at_end=True)
        results = [by_key[key] for key in request.targets]
        selected = [stage for stage in stages if AssetKey(stage.value) in context.selected_asset_keys]
        implied = [stage for stage in stages if config.audit and stage not in selected]
        is_selected = all(stage in (*selected, *implied) or (stage is Stage.WRITE and planned) for stage in stages)
        has_outputs = is_selected and not any(result.error for result in (*results, *unreadable))
        for result in results:
            if not has_outputs or result.key not in names.keys:
                report(result)
            else:
                _log_stages(context, result, implied)
                log_observations(context, result)
        if has_outputs:
            by_name = {name: by_key[key] for name, key in names.keys.items()}
            for stage in selected:
                metadata = {
                    name: metadata_for(stage, result, _config_file(context)) for name, result in by_name.items()
                }
                yield output(context, AssetKey(stage.value), metadata)
            yield from tables.outputs(context, by_name, is_backfill=BACKFILL_TAG in context.run.tags)
        yield from _finish_run(context, crawler.database, results, unreadable)
    finally:
        # A backfill or a later step still needs them, and then a sensor removes them.
        if BACKFILL_TAG not in context.run.tags and len(context.job_def.nodes) == 1:
            for name in (*names.targets, *names.errors):
                context.instance.delete_dynamic_partition(PARTITIONS, name)


def _run_jobs(context: AssetExecutionContext, crawler: Crawler, dispatch: str) -> Iterator[Any]:
    show_logs()
    known = set(context.instance.get_dynamic_partitions(PARTITIONS))

    def report(result: SiteResult) -> None:
        if result.key not in known and result.plan and not result.stop_reason:  # or its website may have been deleted
            add_partitions(context.instance, [result.key])
        log_materialisations(context, result)

    results = crawl_for_jobs(context, crawler, dispatch, report)
    yield from _finish_run(context, crawler.database, results)


def _finish_run(
    context: AssetExecutionContext,
    database: Database,
    results: Sequence[SiteResult],
    unreadable: Sequence[SiteResult] = (),
) -> Iterator[Any]:
    failed = [result for result in results if result.error]
    planned = set(_partition_keys(context))
    for result in (result for result in failed if result.key not in planned):
        passed = (*result.passed, *result.reported_early)
        report_planned(context, result.key, [AssetKey(stage.value) for stage in result.stages if stage not in passed])
    yield from checks.evaluate(context, database, results)
    if failed or unreadable:
        raise _failure([*unreadable, *failed], len(results) + len(unreadable))


def _partition_keys(context: AssetExecutionContext) -> list[str]:
    if context.has_partition_key:
        return [context.partition_key]
    return list(context.partition_keys) if context.has_partition_key_range else []


def log_materialisations(context: Context, result: SiteResult, planned_tables: Collection[AssetKey] = ()) -> None:
    _log_stages(context, result, [stage for stage in result.passed if stage not in result.reported_early])
    for event in tables.materialisations(result, planned_tables):
        context.log_event(event)
    log_observations(context, result)


def _log_stages(context: Context, result: SiteResult, stages: Sequence[Stage]) -> None:
    for stage in stages:
        metadata = metadata_for(stage, result, _config_file(context))
        context.log_event(AssetMaterialization(stage.value, partition=result.key, metadata=metadata))


def log_observations(context: Context, result: SiteResult) -> None:
    for observation in observations(result, _config_file(context)):
        context.log_event(observation)


def _config_file(context: Context) -> Path | None:
    return environment_of(context.resources.lexicon).config_file


def _failure(failed: Sequence[SiteResult], total: int) -> Failure:
    lines = [f"{result.key}: {result.error}" for result in failed[:_MAX_FAILURES_LISTED]]
    causes = {result.key: result.error for result in failed}
    return Failure("\n".join([f"{len(failed)} of {total} site(s) failed.", *lines]), metadata={"failed": causes})


crawl_job = define_asset_job(
    "crawl_job",
    selection=AssetSelection.assets(*STAGE_ASSETS),
    executor_def=in_process_executor,
    description="Takes sites from their sitemaps to Parquet.",
)
audit_job = define_asset_job(
    "audit_job",
    selection=AssetSelection.assets(*STAGE_ASSETS, tables.AUDIT_FINDINGS),
    executor_def=in_process_executor,
    description="Crawls sites afresh, finds what is wrong with them, and writes a report of each.",
    tags={AUDIT_TAG: "true"},  # not `run_tags`, which a backfill leaves out
)
