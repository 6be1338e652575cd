"""Defines the sensor that starts Dagster runs for the service's jobs, and recovers the jobs of a run that crashed."""

import time
from collections.abc import Sequence

from dagster import (
    DagsterInstance,
    DagsterRunStatus,
    RunRecord,
    RunRequest,
    RunsFilter,
    SensorEvaluationContext,
    SensorResult,
    SkipReason,
)

from lexicon_pipelines.catalog.sites import site_record
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling import checks
from lexicon_pipelines.crawling.site import SiteResult
from lexicon_pipelines.defs.assets import crawl_job
from lexicon_pipelines.defs.crawl_step import STEP_NAME
from lexicon_pipelines.defs.events import observations
from lexicon_pipelines.defs.instance import (
    DISPATCH_TAG,
    PARTITIONS,
    PROCESS_TAG,
    QUIET,
    fail_dead_runs,
    jobs_tags,
    sites_tag,
)
from lexicon_pipelines.defs.sensors import config_error, logging_errors
from lexicon_pipelines.jobs import lifecycle
from lexicon_pipelines.jobs.dispatching import dispatch_if_memory_allows
from lexicon_pipelines.store import jobs, leases
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.jobs import JobRecord
from lexicon_pipelines.store.states import UNFINISHED

_START_TIMEOUT = 40  # doubled after each failure; in a cluster, Dagster's run monitoring does this
_MAX_SITES_REPORTED = 250  # Dagster ends a tick after a minute
_TERMINATED = (DagsterRunStatus.CANCELING, DagsterRunStatus.CANCELED)


def waiting_jobs(context: SensorEvaluationContext, environment: Environment) -> SensorResult | SkipReason:
    """Starts runs for the jobs that are due, and recovers jobs whose run has crashed."""
    if problem := config_error(environment):
        return SkipReason(problem)
    with logging_errors(), Database.open(environment) as database:
        settings = load_config(environment.config_file).settings
        dispatches = _dispatches(database)
        runs = _runs(context.instance, list(dispatches))
        alive = database.read(leases.live_processes)
        for dispatch, run_jobs in dispatches.items():
            _recover(context.instance, database, dispatch, run_jobs, runs.get(dispatch), alive)
        skip_reason = dispatch_if_memory_allows(database, settings)
        # A dispatch stays without a run until Dagster has one, so a request that is lost is made again.
        waiting = {key: own for key, own in _dispatches(database).items() if key not in runs}
        requests = [_request(context, database, key, own) for key, own in waiting.items()]
    if requests:
        return SensorResult(run_requests=requests)
    return SensorResult(skip_reason=skip_reason)


def _dispatches(database: Database) -> dict[str, list[JobRecord]]:
    """Return the jobs of each dispatch, in the order of the queue."""
    found: dict[str, list[JobRecord]] = {}
    for job in database.read(jobs.dispatched):
        found.setdefault(str(job.dispatch), []).append(job)
    return found


def _runs(instance: DagsterInstance, dispatches: list[str]) -> dict[str, RunRecord]:
    records = instance.get_run_records(RunsFilter(tags={DISPATCH_TAG: dispatches})) if dispatches else []
    return {record.dagster_run.tags[DISPATCH_TAG]: record for record in records}  # the oldest wins over a re-execution


def _recover(
    instance: DagsterInstance,
    database: Database,
    dispatch: str,
    run_jobs: Sequence[JobRecord],
    record: RunRecord | None,
    alive: set[str],
) -> None:
    status = record.dagster_run.status if record else None
    has_died = any(job.process_id and job.process_id not in alive for job in run_jobs)
    if status in _TERMINATED:
        for job in run_jobs:
            if status is DagsterRunStatus.CANCELED or has_died or not job.process_id:  # else the run ends it
                database.write(lifecycle.end_with_run, job.id, dispatch)
        return
    crash = None
    if has_died or status is DagsterRunStatus.FAILURE:
        crash = "its run crashed"
    elif (
        record
        and not instance.run_monitoring_enabled
        and _failed_to_start(record, max(job.crash_count for job in run_jobs))
    ):
        crash = "its run did not start"
        instance.report_run_failed(record.dagster_run, "The run did not start in time. Its jobs get another.")
    if crash:
        _report_crash(instance, database, run_jobs, crash)
    if crash or status is DagsterRunStatus.SUCCESS:
        for job in run_jobs:
            database.write(lifecycle.requeue, job.id, dispatch, crash)
        fail_dead_runs(instance)


def _report_crash(instance: DagsterInstance, database: Database, run_jobs: Sequence[JobRecord], cause: str) -> None:
    """Flag the sites that the run has left unfinished, or they would go on looking as their last crawl left them."""
    sites = database.read(jobs.sites, [job.id for job in run_jobs])
    keys = {site.key for own in sites.values() for site in own if site.status in UNFINISHED}
    for key in sorted(keys.intersection(instance.get_dynamic_partitions(PARTITIONS)))[:_MAX_SITES_REPORTED]:
        result = SiteResult(key, stages=[Stage.FETCH], error=cause, has_failed=True)
        result.flags = database.write(checks.flag_unstarted, key, result.attempt)
        for observation in observations(site_record(result, None)):
            instance.report_runless_asset_event(observation)


def _failed_to_start(record: RunRecord, failures: int) -> bool:
    run = record.dagster_run
    if run.is_finished or run.status is DagsterRunStatus.QUEUED or PROCESS_TAG in run.tags:
        return False
    return bool(time.time() - record.update_timestamp.timestamp() > _START_TIMEOUT * 2**failures)


def _request(
    context: SensorEvaluationContext, database: Database, dispatch: str, run_jobs: Sequence[JobRecord]
) -> RunRequest:
    """Build a run request. Its config names no site and no setting, so it holds no secret."""
    tags = {DISPATCH_TAG: dispatch, "dagster/priority": str(run_jobs[0].priority), "dagster/max_retries": "0"}
    sites = database.read(jobs.sites, [job.id for job in run_jobs])
    tags |= jobs_tags(list(sites)) | sites_tag(dict.fromkeys(site.key for own in sites.values() for site in own))
    # A project with loggers of its own may lack that one, and config for it would be refused.
    has_console = not context.repository_def or "console" in context.repository_def.get_job(crawl_job.name).loggers
    return RunRequest(
        run_key=dispatch,
        run_config={"ops": {STEP_NAME: {"config": {"dispatch": dispatch}}}, **(QUIET if has_console else {})},
        tags=tags | ({"lexicon/job": run_jobs[0].id} if len(run_jobs) == 1 else {"lexicon/jobs": str(len(run_jobs))}),
    )
