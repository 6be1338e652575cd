"""Runs a Dagster job in this process, as the command line does."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from dagster import DagsterInstance, Definitions

from lexicon_pipelines.base import process
from lexicon_pipelines.defs.assets import STEP_NAME, audit_job, crawl_assets, crawl_job
from lexicon_pipelines.defs.hidden_headers import hiding_headers
from lexicon_pipelines.defs.history import prune_briefly
from lexicon_pipelines.defs.instance import PROCESS_TAG, QUIET, add_partitions
from lexicon_pipelines.defs.maintenance import claim_sitemaps, sitemap_sweep, sweep_job
from lexicon_pipelines.defs.resources import CrawlConfig, LexiconResource
from lexicon_pipelines.defs.supervision import RunMonitor, current_monitor, stopping_on_signals
from lexicon_pipelines.runtime.stop import StopReason


@dataclass(frozen=True)
class RunResult:
    run_id: str
    failure: str | None  # of the step as a whole


def run_crawl(instance: DagsterInstance, config: CrawlConfig, keys: Sequence[str], monitor: RunMonitor) -> RunResult:
    """Run a crawl or an audit. Several sites are seldom a key range, so their run has no partition and reports each."""
    prune_briefly(instance, config.config_file, len(keys))  # first, so that crawls that are killed prune too
    add_partitions(instance, keys)
    job = audit_job if config.audit else crawl_job
    with hiding_headers(config.settings) as settings:
        stored = config.model_copy(update={"settings": settings}).model_dump(exclude_defaults=True)
        ops = {STEP_NAME: {"config": stored}}
        return _execute(instance, job.name, ops, monitor, keys[0] if len(keys) == 1 else None)


def run_sweep(instance: DagsterInstance, ids: list[int], monitor: RunMonitor) -> RunResult:
    return _execute(instance, sitemap_sweep.name, {claim_sitemaps.name: {"config": {"ids": ids}}}, monitor)


def _execute(
    instance: DagsterInstance, job: str, config: dict[str, Any], monitor: RunMonitor, partition_key: str | None = None
) -> RunResult:
    lexicon = LexiconResource()
    jobs: list[Any] = [crawl_job, audit_job, sweep_job(lexicon)]
    definitions = Definitions(assets=[crawl_assets], jobs=jobs, resources={"lexicon": lexicon})
    with _monitoring(monitor):
        result = definitions.resolve_job_def(job).execute_in_process(
            run_config={"ops": config, **QUIET},
            instance=instance,
            partition_key=partition_key,
            tags={PROCESS_TAG: process.identity()},
            raise_on_error=False,
        )
    if result.success:
        return RunResult(result.run_id, None)
    failure = next((event.step_failure_data for event in result.get_step_failure_events()), None)
    if failure and failure.user_failure_data:
        return RunResult(result.run_id, failure.user_failure_data.description)
    # When an event cannot be stored, the run fails with no failure of a step.
    of_run = next((event.job_failure_data for event in result.all_events if event.is_run_failure), None)
    error = failure.error if failure else of_run and of_run.error
    if error and (error.cause or error).cls_name == "DagsterExecutionInterruptedError":
        monitor.stop.set(StopReason.INTERRUPTED)
    return RunResult(result.run_id, (error.cause or error).message.strip() if error else "the Dagster run failed")


@contextmanager
def _monitoring(monitor: RunMonitor) -> Iterator[None]:
    """Set the stop signal for a signal that arrives outside a step's code, the only place Dagster handles them."""
    token = current_monitor.set(monitor)
    try:
        with stopping_on_signals(monitor.stop):
            yield
    finally:
        current_monitor.reset(token)
