"""Opens the installation's Dagster instance, and defines its runs' tags and its partitions: one for each site."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from dagster import (
    DagsterInstance,
    DagsterInvalidConfigError,
    DagsterRunStatus,
    DynamicPartitionsDefinition,
    RunsFilter,
)
from sqlalchemy.exc import IntegrityError, OperationalError
from yaml import YAMLError

from lexicon_pipelines.base import process
from lexicon_pipelines.base.errors import StoreError
from lexicon_pipelines.base.wording import short_list
from lexicon_pipelines.config.environment import Environment, prepare_dagster_home
from lexicon_pipelines.defs.internals.storage import instance_without_defs_state
from lexicon_pipelines.store.retrying import cause_of

PARTITIONS = "domains"
PROCESS_TAG = ".dagster/lexicon_process"  # the UI hides tags with this prefix
DISPATCH_TAG = "lexicon/dispatch"
SITES_TAG = "lexicon/sites"
AUDIT_TAG = "lexicon/audit"
ASSET_RETRY_TAG = "dagster/is_asset_resume_retry"
BACKFILL_TAG = "dagster/backfill"

# Run config. Events still reach the UI; this only keeps a second copy of them off stderr.
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}

_JOBS_TAG = ".dagster/lexicon_jobs_"  # followed by a number
_JOBS_IN_A_TAG = 50  # PostgreSQL indexes a tag, which it cannot above 2,700 bytes
_MAX_SITES_NAMED = 3


@contextmanager
def open_instance(environment: Environment) -> Iterator[DagsterInstance]:
    prepare_dagster_home(environment)
    os.environ.update(environment.exports())
    try:
        with _instance_in(environment.dagster_home) as instance:
            yield instance
    except OperationalError as error:
        raise storage_error(error, environment) from error


def _instance_in(home: Path) -> DagsterInstance:
    try:
        return instance_without_defs_state(home)
    except DagsterInvalidConfigError as error:
        cause = error.errors[0].message.partition(" Expected")[0] if error.errors else str(error)
    except YAMLError as error:
        cause = str(error)
    except OSError as error:
        raise StoreError(f"cannot use {error.filename or home}: {error.strerror or error}") from error
    raise StoreError(f"{home / 'dagster.yaml'} is not valid: {' '.join(cause.split())}")


def storage_error(error: OperationalError, environment: Environment) -> StoreError:
    """Name a failure of Dagster's storage, as on a full disk. Lexicon's own queries raise StoreError themselves."""
    place = "" if environment.database_url else f" in {environment.dagster_home}"
    return StoreError(f"cannot use the database of Dagster's runs{place}: {cause_of(error)}")


def sites_tag(keys: Collection[str]) -> dict[str, str]:
    return {SITES_TAG: short_list(keys, limit=_MAX_SITES_NAMED)} if keys else {}


def jobs_tags(job_ids: Sequence[str]) -> dict[str, str]:
    """Name a run's jobs for a re-execution, since a job's row names only its last run."""
    starts = range(0, len(job_ids), _JOBS_IN_A_TAG)
    return {f"{_JOBS_TAG}{start}": " ".join(job_ids[start : start + _JOBS_IN_A_TAG]) for start in starts}


def tagged_jobs(tags: Mapping[str, str]) -> list[str]:
    return [job_id for name, value in tags.items() if name.startswith(_JOBS_TAG) for job_id in value.split()]


def fail_dead_runs(instance: DagsterInstance) -> None:
    """Fail runs whose process has died. Nothing monitors a command-line run, so a SIGKILL would leave it started."""
    unfinished = [DagsterRunStatus.NOT_STARTED, DagsterRunStatus.STARTED, DagsterRunStatus.CANCELING]
    for run in instance.get_runs(RunsFilter(statuses=unfinished)):
        if (identity := run.tags.get(PROCESS_TAG)) and process.is_dead(identity):
            parent = instance.get_run_by_id(run.parent_run_id) if run.parent_run_id else None
            if parent and parent.tags.get(PROCESS_TAG) == identity:
                continue  # a re-execution has its parent's tags until its step starts
            instance.report_run_failed(run, f"The run's process, {process.label(identity)}, has died.")


class Domains(DynamicPartitionsDefinition):
    """Accepts a site of the config before it is registered, so that Dagster's commands work from the start."""

    # Of the resources that name a config, as the component's does. Dagster gives a partitions definition no resource.
    environments: ClassVar[list[Callable[[], Environment]]] = []

    def has_partition_key(self, partition_key: str, *args: Any, **kwargs: Any) -> bool:
        if super().has_partition_key(partition_key, *args, **kwargs):
            return True
        from lexicon_pipelines.config.loading import load_config  # slow, and a command registers its sites first

        readers = self.environments or [Environment.read]
        return any(partition_key in load_config(read().config_file).sites for read in readers)


domains = Domains(name=PARTITIONS)


def add_partitions(instance: DagsterInstance, keys: Iterable[str]) -> None:
    wanted = list(keys)
    for attempts_left in reversed(range(5)):
        try:
            return instance.add_dynamic_partitions(PARTITIONS, wanted)
        except IntegrityError:  # another process has just added one of them
            if not attempts_left:
                raise
    return None
