"""The four stages as assets, partitioned by site, and their job. docs/architecture.md says why they share one step."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dagster import (
    AssetExecutionContext,
    AssetKey,
    AssetMaterialization,
    AssetSelection,
    AssetSpec,
    BackfillPolicy,
    Failure,
    MaterializeResult,
    define_asset_job,
    in_process_executor,
    multi_asset,
)

from lexicon_pipelines.base import process
from lexicon_pipelines.base.errors import LexiconError
from lexicon_pipelines.base.logs import report_unexpected_errors, show_logs
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawl.crawler import Crawler
from lexicon_pipelines.crawl.planning import CrawlRequest
from lexicon_pipelines.crawl.site import SiteResult
from lexicon_pipelines.defs import checks
from lexicon_pipelines.defs.instance import PARTITIONS, PROCESS_TAG, add_partitions, domains, fail_dead_runs
from lexicon_pipelines.defs.internals import report_planned
from lexicon_pipelines.defs.metadata import PAGES_SCHEMA, metadata_for, observations
from lexicon_pipelines.defs.resources import CrawlConfig, LexiconResource, environment_of, request_of
from lexicon_pipelines.defs.supervision import Context, supervise
from lexicon_pipelines.jobs.runner import run_jobs
from lexicon_pipelines.store.database import Database

log = logging.getLogger(__name__)

STEP_NAME = "crawl"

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
    ],
    check_specs=[check.spec for check in checks.CHECKS],
    can_subset=True,
    backfill_policy=BackfillPolicy.multi_run(_MAX_SITES_PER_BACKFILL_RUN),
)
def crawl_assets(context: AssetExecutionContext, config: CrawlConfig, lexicon: LexiconResource) -> Iterator[Any]:
    stages = tuple(stage for stage in Stage if AssetKey(stage.value) in context.selected_asset_keys)
    context.instance.add_run_tags(context.run.run_id, {PROCESS_TAG: process.identity()})
    try:
        report_unexpected_errors()
        environment = environment_of(lexicon)
        with Database.open(environment) as database:
            crawler = Crawler(environment, database)
            if config.dispatch:
                yield from _run_jobs(context, crawler, config.dispatch)
            elif stages:
                request = replace(request_of(config, _partition_keys(context)), stages=stages)
                yield from _materialise(context, crawler, request)
            else:
                yield from checks.evaluate(context, database, [])
    except LexiconError as error:
        raise Failure(str(error)) from None
    except Failure:
        raise
    except Exception:
        log.exception("unexpected error in the run %s", context.run.run_id)
        raise


def _materialise(context: AssetExecutionContext, crawler: Crawler, request: CrawlRequest) -> Iterator[Any]:
    crawler.load_config(request.config_file or crawler.environment.config_file)  # a broken one fails the whole run
    fail_dead_runs(context.instance)
    add_partitions(context.instance, request.targets)
    has_partitions = bool(_partition_keys(context))

    def report(result: SiteResult) -> None:
        if not has_partitions:  # while other sites are being fetched, since Dagster takes a minute for a thousand
            log_materialisations(context, result)

    by_key = supervise(crawler, partial(crawler.run, request, early=not has_partitions), context, report)
    results = [by_key[key] for key in request.targets]
    if has_partitions and any(result.error for result in results):
        for result in results:
            log_materialisations(context, result)
    elif has_partitions:
        for result in results:
            log_observations(context, result)
        yield from (_output(context, stage, results) for stage in request.stages)
    yield from _finish_run(context, crawler.database, results)


def _run_jobs(context: AssetExecutionContext, crawler: Crawler, dispatch: str) -> Iterator[Any]:
    show_logs()
    known = set(context.instance.get_dynamic_partitions(PARTITIONS))

    def report(result: SiteResult) -> None:
        if result.key not in known:
            add_partitions(context.instance, [result.key])
        log_materialisations(context, result)

    work = partial(run_jobs, crawler, dispatch=dispatch, run_id=context.run.run_id)
    results = supervise(crawler, work, context, report, runs_jobs=True)
    yield from _finish_run(context, crawler.database, list(results.values()))


def _finish_run(context: AssetExecutionContext, database: Database, results: Sequence[SiteResult]) -> Iterator[Any]:
    failed = [result for result in results if result.error]
    for result in failed if not _partition_keys(context) else ():
        passed = (*result.passed, *result.reported_early)
        report_planned(context, result.key, [AssetKey(stage.value) for stage in result.stages if stage not in passed])
    yield from checks.evaluate(context, database, results)
    if failed:
        raise _failure(failed, len(results))


def _partition_keys(context: AssetExecutionContext) -> list[str]:
    if context.has_partition_key:
        return [context.partition_key]
    return list(context.partition_keys) if context.has_partition_key_range else []


def _output(context: AssetExecutionContext, stage: Stage, results: Sequence[SiteResult]) -> MaterializeResult[Any]:
    """Return the output for all the run's partitions. Only an output, not an event, starts downstream steps."""
    if len(results) == 1:
        return MaterializeResult(asset_key=stage.value, metadata=metadata_for(stage, results[0]))
    for result in results:
        context.add_asset_metadata(metadata_for(stage, result), asset_key=stage.value, partition_key=result.key)
    return MaterializeResult(asset_key=stage.value)


def log_materialisations(context: Context, result: SiteResult) -> None:
    for stage in result.passed:
        if stage not in result.reported_early:
            metadata = metadata_for(stage, result)
            context.log_event(AssetMaterialization(stage.value, partition=result.key, metadata=metadata))
    log_observations(context, result)


def log_observations(context: Context, result: SiteResult) -> None:
    for observation in observations(result):
        context.log_event(observation)


def _failure(failed: Sequence[SiteResult], total: int) -> Failure:
    lines = [f"{result.key}: {result.error}" for result in failed[:_MAX_FAILURES_LISTED]]
    causes = {result.key: result.error for result in failed}
    return Failure("\n".join([f"{len(failed)} of {total} site(s) failed.", *lines]), metadata={"failed": causes})


crawl_job = define_asset_job(
    "crawl_job",
    selection=AssetSelection.assets(crawl_assets),
    executor_def=in_process_executor,
    description="Takes sites from their sitemaps to Parquet.",
)
