"""The assets, partitioned by site, and what their step crawls: a run's partitions, its targets or its jobs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dagster import AssetExecutionContext, AssetKey, DagsterRun

from lexicon_pipelines.base.logs import show_logs
from lexicon_pipelines.catalog.assets import CATALOG
from lexicon_pipelines.catalog.checks import outcome_of
from lexicon_pipelines.catalog.records import AUDIT_FINDINGS, FailedSite
from lexicon_pipelines.catalog.tables import TABLES
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling.crawler import Crawler
from lexicon_pipelines.crawling.planning import CrawlRequest
from lexicon_pipelines.crawling.run_request import request_of
from lexicon_pipelines.crawling.site import SiteResult
from lexicon_pipelines.defs import events
from lexicon_pipelines.defs.auditing import with_audit
from lexicon_pipelines.defs.crawl_step import define_crawl
from lexicon_pipelines.defs.instance import ASSET_RETRY_TAG, BACKFILL_TAG, PARTITIONS, add_partitions
from lexicon_pipelines.defs.job_runs import crawl_for_jobs
from lexicon_pipelines.defs.partition_names import PartitionNames, read_names, with_typed_targets
from lexicon_pipelines.defs.resources import CrawlConfig, LexiconResource, environment_of
from lexicon_pipelines.defs.supervision import log_results, records_of, supervise
from lexicon_pipelines.store.database import Database


def _crawl(context: AssetExecutionContext, config: CrawlConfig, lexicon: LexiconResource) -> Iterator[Any]:
    environment, config = environment_of(lexicon), with_audit(context, config)
    with Database.open(environment) as database:
        crawler = Crawler(environment, database)
        if config.dispatch:
            yield from _run_jobs(context, crawler, config.dispatch)
        elif not (stages := _stages(context, config)):
            yield from _finish(context, database, [])
        elif names := events.partition_keys(context):
            yield from _crawl_partitions(context, crawler, config, stages, read_names(names))
        else:
            yield from _crawl_targets(context, crawler, replace(request_of(config), stages=stages))


crawl_assets, crawl_job, audit_job = define_crawl(CATALOG, _crawl)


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
    if selected and any(AssetKey(asset) in selected for asset in TABLES):  # that stage writes their files
        selected = [*selected, AssetKey(Stage.WRITE.value)]
    return tuple(stage for stage in Stage if selected is None or AssetKey(stage.value) in selected)


def _begin(context: AssetExecutionContext, crawler: Crawler, request: CrawlRequest) -> None:
    events.begin(context, request.targets)
    crawler.load_config(request.config_file or crawler.environment.config_file)  # a broken one fails the whole run


def _crawl_targets(context: AssetExecutionContext, crawler: Crawler, request: CrawlRequest) -> Iterator[Any]:
    _begin(context, crawler, request)
    work = partial(crawler.run, request, early=True)
    by_key = supervise(crawler, work, context, partial(log_results, context), sites=request.targets)
    yield from _finish(context, crawler.database, [by_key[key] for key in request.targets])


def _crawl_partitions(
    context: AssetExecutionContext,
    crawler: Crawler,
    config: CrawlConfig,
    stages: tuple[Stage, ...],
    names: PartitionNames,
) -> Iterator[Any]:
    unreadable = [FailedSite(name, error) for name, error in names.errors.items()]
    try:
        if not names.keys:
            yield from _finish(context, crawler.database, [], unreadable)
            return
        request = replace(request_of(config, list(names.keys.values())), stages=stages)
        request = with_typed_targets(request, names.targets.values(), crawler)
        for name, target in names.targets.items():
            context.log.warning(f"The partition {name!r} is not a KEY. {target.key} takes its place.")
        _begin(context, crawler, request)
        tables = [asset for asset in TABLES if AssetKey(asset) in context.selected_asset_keys]
        work, report = partial(crawler.run, request), partial(log_results, context, tables=tables)
        by_key = supervise(crawler, work, context, report, sites=request.targets, reports_at_end=True)
        results = [by_key[key] for key in request.targets]
        unselected = [stage.value for stage in stages if AssetKey(stage.value) not in context.selected_asset_keys]
        is_selected = config.audit or not unselected or (tables and unselected == [Stage.WRITE])
        if is_selected and not unreadable and not any(result.error for result in results):
            records = {record.key: record for record in records_of(context, results, tables)}
            by_name = {name: records[key] for name, key in names.keys.items()}
            yield from events.outputs(context, by_name, implied=unselected if config.audit else ())
        else:
            report(results)
        yield from _finish(context, crawler.database, results, unreadable)
    finally:
        # A backfill or a later step still needs them, and then a sensor removes them.
        if BACKFILL_TAG not in context.run.tags and len(context.job_def.nodes) == 1:
            for name in (*names.targets, *names.errors):
                context.instance.delete_dynamic_partition(PARTITIONS, name)


def _run_jobs(context: AssetExecutionContext, crawler: Crawler, dispatch: str) -> Iterator[Any]:
    show_logs()
    known = set(context.instance.get_dynamic_partitions(PARTITIONS))

    def report(results: Sequence[SiteResult]) -> None:
        # The website of a site that was stopped may have been deleted.
        if new := {each.key for each in results if each.plan and not each.stop_reason} - known:
            add_partitions(context.instance, sorted(new))
        log_results(context, results)

    yield from _finish(context, crawler.database, crawl_for_jobs(context, crawler, dispatch, report))


def _finish(
    context: AssetExecutionContext,
    database: Database,
    results: Sequence[SiteResult],
    unreadable: Sequence[FailedSite] = (),
) -> Iterator[Any]:
    with_audits = any(check.asset_key == AssetKey(AUDIT_FINDINGS) for check in context.selected_asset_check_keys)
    return events.finish(context, outcome_of(database, results, with_audits=with_audits), unreadable)
