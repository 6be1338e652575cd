"""Schedules the maintenance jobs: the sweep of pending sitemaps, and the removal of old data."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import dagster as dg

from lexicon_pipelines.base import process
from lexicon_pipelines.catalog.messages import Retention, RunResult
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.config.settings import Settings
from lexicon_pipelines.crawling.crawler import Crawler
from lexicon_pipelines.defs import history
from lexicon_pipelines.defs.in_process import execute
from lexicon_pipelines.defs.instance import PROCESS_TAG, QUIET, add_partitions, fail_dead_runs, sites_tag
from lexicon_pipelines.defs.resources import LexiconResource, environment_of
from lexicon_pipelines.defs.sensors import logging_errors
from lexicon_pipelines.defs.supervision import command_stop, log_results, supervise
from lexicon_pipelines.jobs import maintenance
from lexicon_pipelines.runtime.stop import StopSignal, stopping_on_signals
from lexicon_pipelines.store import sitemap_queue
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.statements import now
from lexicon_pipelines.store.states import SitemapStatus

_SWEEP_START_TIMEOUT = 120
_LOGGERS = {"console": dg.colored_console_logger}  # which QUIET configures, and a project's own loggers would replace
_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED", "CANCELING")]


class ClaimConfig(dg.Config):
    ids: list[int] = []  # noqa: RUF012 - pydantic copies defaults


@dg.op
def claim_sitemaps(context: dg.OpExecutionContext, config: ClaimConfig) -> list[int]:
    """Claims the pending sitemaps with the highest priority, unless the config names some."""
    context.instance.add_run_tags(context.run.run_id, {PROCESS_TAG: process.identity()})
    environment = Environment.read()
    with logging_errors(), Database.open(environment) as database:
        return config.ids or database.write(sitemap_queue.claim, environment.sweep_size, maintenance.CLAIM_SECONDS)


@dg.op
def read_sitemaps(context: dg.OpExecutionContext, ids: list[int], lexicon: LexiconResource) -> dict[str, str]:
    """Adds a `pending` row for each of their pages, as `sitemap_urls` does, and writes the sites' files."""
    environment = environment_of(lexicon)
    with logging_errors(), Database.open(environment) as database:
        crawler, request = Crawler(environment, database), database.read(maintenance.sweep_request, ids)
        context.instance.add_run_tags(context.run.run_id, sites_tag(request.targets))
        add_partitions(context.instance, request.targets)
        results = supervise(crawler, partial(crawler.run, request), context, partial(log_results, context))
    return {key: result.error for key, result in results.items() if result.error}


@dg.op
def settle_sitemaps(context: dg.OpExecutionContext, ids: list[int], site_errors: dict[str, str]) -> None:
    """Saves each outcome. A sitemap that failed stays pending until it has used up its attempts."""
    with logging_errors(), Database.open(Environment.read()) as database:
        statuses = [sitemap.status for sitemap in database.write(maintenance.finish_sweep, ids, site_errors)]
    context.add_output_metadata({status.value: statuses.count(status) for status in SitemapStatus})


@dg.graph
def sitemap_sweep() -> None:
    """Reads the sitemaps that are pending."""
    ids = claim_sitemaps()
    settle_sitemaps(ids, read_sitemaps(ids))


def sweep_job(lexicon: LexiconResource) -> dg.JobDefinition:
    return _job(sitemap_sweep, lexicon)


def run_sweep(instance: dg.DagsterInstance, ids: list[int], stop: StopSignal) -> RunResult:
    """Sweep in this process. Dagster itself handles signals only within a step's code."""
    token = command_stop.set(stop)
    try:
        with stopping_on_signals(stop):
            return execute(sweep_job(LexiconResource()), instance, {claim_sitemaps.name: {"ids": ids}})
    finally:
        command_stop.reset(token)


def _job(graph: dg.GraphDefinition, lexicon: LexiconResource) -> dg.JobDefinition:
    resources = {"lexicon": lexicon, "io_manager": dg.mem_io_manager}
    return graph.to_job(executor_def=dg.in_process_executor, resource_defs=resources, logger_defs=_LOGGERS)


def sweep_schedule() -> dg.ScheduleDefinition:
    """Return the schedule. Cron lacks intervals that do not divide an hour, so for those it skips minutes itself."""
    minutes = Environment.read().sweep_minutes

    @dg.schedule(
        name="sitemap_sweep_schedule",
        cron_schedule=f"*/{minutes} * * * *" if minutes < 60 and 60 % minutes == 0 else "* * * * *",
        job_name=sitemap_sweep.name,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def tick(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        if context.scheduled_execution_time.timestamp() // 60 % minutes:
            return dg.SkipReason(f"The sweep runs every {minutes} minutes.")
        environment = Environment.read()
        with logging_errors(), Database.open(environment) as database:
            if not database.read(sitemap_queue.due, 1):
                return dg.SkipReason("No sitemap is pending.")
        fail_dead_runs(context.instance)
        if not context.instance.run_monitoring_enabled:
            _fail_stuck_sweeps(context.instance)
        running = context.instance.get_runs_count(dg.RunsFilter(job_name=sitemap_sweep.name, statuses=_UNFINISHED))
        if running >= environment.sweeps_at_once:
            return dg.SkipReason(f"{running} sweep(s) are still under way.")
        return dg.RunRequest(run_config=QUIET)

    return tick


def _fail_stuck_sweeps(instance: dg.DagsterInstance) -> None:
    """Fail sweeps that were killed before their first op. They name no process, so they would never be cleared."""
    for record in instance.get_run_records(dg.RunsFilter(job_name=sitemap_sweep.name, statuses=_UNFINISHED[1:])):
        is_overdue = time.time() - record.update_timestamp.timestamp() > _SWEEP_START_TIMEOUT
        if is_overdue and PROCESS_TAG not in record.dagster_run.tags:
            instance.report_run_failed(record.dagster_run, "The run did not start in time.")


@dg.op
def remove_old_fetches(lexicon: LexiconResource) -> None:
    environment = environment_of(lexicon)
    with logging_errors(), Database.open(environment) as database:
        maintenance.prune_fetch_history(database, load_config(environment.config_file))


@dg.op
def remove_old_logs_and_jobs(context: dg.OpExecutionContext, lexicon: LexiconResource) -> None:
    with _database_and_settings(lexicon) as (database, settings):
        moment = database.read(now)
        log_lines = maintenance.prune_logs(database, settings, moment)
        jobs = maintenance.prune_jobs(database, settings, moment)
    context.add_output_metadata({"log_lines": log_lines, "jobs": jobs})


@dg.op
def remove_old_runs(context: dg.OpExecutionContext, lexicon: LexiconResource) -> None:
    with _database_and_settings(lexicon) as (database, settings):
        context.add_output_metadata(history.prune(context.instance, database, Retention.of(settings)))


@dg.graph
def retention() -> None:
    """Removes fetch history, log lines, ended jobs and Dagster's runs that are older than their retention periods."""
    remove_old_fetches()
    remove_old_logs_and_jobs()
    remove_old_runs()


def retention_job(lexicon: LexiconResource) -> dg.JobDefinition:
    return _job(retention, lexicon)


retention_schedule = dg.ScheduleDefinition(
    name="retention_schedule",
    job_name=retention.name,
    run_config=QUIET,
    cron_schedule="17 2 * * *",
    execution_timezone="UTC",
    default_status=dg.DefaultScheduleStatus.RUNNING,
)


@contextmanager
def _database_and_settings(lexicon: LexiconResource) -> Iterator[tuple[Database, Settings]]:
    environment = environment_of(lexicon)
    with logging_errors(), Database.open(environment) as database:
        yield database, load_config(environment.config_file).settings
