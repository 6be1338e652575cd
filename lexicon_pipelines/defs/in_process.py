"""Executes a command's Dagster run, without a daemon."""

from typing import Any

from dagster import DagsterInstance, JobDefinition

from lexicon_pipelines.base import process
from lexicon_pipelines.catalog.messages import RunResult
from lexicon_pipelines.defs.events import FAILED_SITES
from lexicon_pipelines.defs.instance import PROCESS_TAG, QUIET


def execute(
    job: JobDefinition, instance: DagsterInstance, ops: dict[str, Any], partition_key: str | None = None
) -> RunResult:
    result = job.execute_in_process(
        run_config={"ops": {name: {"config": config} for name, config in ops.items()}, **QUIET},
        instance=instance,
        partition_key=partition_key,
        tags={PROCESS_TAG: process.identity()},
        raise_on_error=False,
    )
    if result.success:
        return RunResult(result.run_id, None)
    failure = next((event.step_failure_data for event in result.get_step_failure_events()), None)
    if failure and (raised := failure.user_failure_data):
        return RunResult(result.run_id, raised.description, is_of_sites=FAILED_SITES in raised.metadata)
    # When an event cannot be stored, the run fails with no failure of a step.
    of_run = next((event.job_failure_data for event in result.all_events if event.is_run_failure), None)
    if not (error := failure.error if failure else of_run and of_run.error):
        return RunResult(result.run_id, "the Dagster run failed")
    cause = error.cause or error
    return RunResult(result.run_id, cause.message.strip(), cause.cls_name == "DagsterExecutionInterruptedError")
