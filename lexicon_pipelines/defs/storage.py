"""Defines the storage class that dagster.yaml names, which lets one such file serve SQLite and PostgreSQL.

Every installation has its own copy of that file, so this module and the class have to keep their names.
"""

import time
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from dagster import DagsterRun, RunsFilter
from filelock import FileLock
from sqlalchemy import URL, Connection, CreateEnginePlugin, Engine, NullPool, inspect
from sqlalchemy.dialects import plugins

from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.defs.internals.storage import (
    ConfigurableClass,
    ConfigurableClassData,
    DagsterRunAlreadyExists,
    DagsterStorage,
    SqliteStorage,
)
from lexicon_pipelines.defs.internals.tables import EVENTS, RUNS, SCHEDULES, create_tables
from lexicon_pipelines.store import retrying, schema
from lexicon_pipelines.store.database import CONNECTION_TIMEOUTS, Database, contact_for, is_transient, postgres_url

# A run's record outwaits its crawl, so that it is the crawl that reports an outage.
_EXTRA_WAIT = 10

# What a run calls. Each may be repeated if its connection is cut: at worst, an event is stored twice.
_EVENT_LOG_CALLS = (
    *("store_event", "store_event_batch", "get_asset_records", "get_latest_tags_by_partition"),
    *("add_dynamic_partitions", "get_dynamic_partitions", "has_dynamic_partition"),
)
_RUN_CALLS = (
    *("has_job_snapshot", "add_job_snapshot", "has_execution_plan_snapshot", "add_execution_plan_snapshot"),
    *("add_run", "handle_run_event", "add_run_tags", "get_runs", "get_run_records"),
)


class InstallationStorage(DagsterStorage, ConfigurableClass):
    """Hands Dagster one of its own storages, opened under a lock. This class is never instantiated.

    Two processes that create Dagster's tables at the same moment would otherwise collide.
    """

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData, config_value: Mapping[str, Any]) -> Any:
        environment = Environment.read()
        if environment.database_url:
            with Database.open(environment) as database:
                # Polled, since waiting transactions could take all of a pooler's connections from the lock's holder.
                while not (storage := database.write(_postgres_storage, environment.database_url, inst_data)):
                    time.sleep(0.05)
                return storage
        environment.dagster_home.mkdir(parents=True, exist_ok=True)
        with FileLock(environment.dagster_home / ".set-up.lock"):
            return SqliteStorage(environment.dagster_home, inst_data)


def _postgres_storage(connection: Connection, url: str, inst_data: ConfigurableClassData) -> DagsterStorage | None:
    from dagster_postgres import DagsterPostgresStorage

    if not schema.try_set_up_lock(connection):
        return None
    if not inspect(connection).has_table("runs"):
        create_tables(connection, RUNS, EVENTS, SCHEDULES)
        return None  # Dagster's own connections see them once they are committed
    # Dagster's NOTIFY does not work through psycopg 3, which is SQLAlchemy's default.
    address = postgres_url(url, driver="psycopg2")
    options = {name: str(value) for name, value in CONNECTION_TIMEOUTS.items()}
    address = address.set(query={**options, **address.query, "plugin": _WaitForServer.NAME})
    storage = DagsterPostgresStorage(address.render_as_string(hide_password=False), inst_data=inst_data)
    _make_add_run_idempotent(storage.run_storage)
    for part, names in ((storage.event_log_storage, _EVENT_LOG_CALLS), (storage.run_storage, _RUN_CALLS)):
        for name in names:
            setattr(part, name, _retried(getattr(part, name), contact_for(address).name))
    return storage


def _make_add_run_idempotent(runs: Any) -> None:
    """A run's row and its tags are committed apart, so an attempt that was cut may have left only the row."""
    add_once = runs.add_run

    def add_run(run: DagsterRun) -> Any:
        try:
            return add_once(run)
        except DagsterRunAlreadyExists:
            if runs.get_runs(RunsFilter(run_ids=[run.run_id])) != [run]:
                raise
        runs.delete_run(run.run_id)
        return add_once(run)

    runs.add_run = add_run


class _WaitForServer(CreateEnginePlugin):
    """Makes Dagster's engines wait for a server that is down. Dagster's own retries last only a few seconds."""

    NAME = "lexicon_wait_for_server"

    def update_url(self, url: URL) -> URL:
        return url

    def engine_created(self, engine: Engine) -> None:
        if isinstance(engine.pool, NullPool):  # only the UI has a pool, and it should rather show the error
            engine.connect = _retried(engine.connect, contact_for(engine.url).name)  # type: ignore[method-assign]


plugins.register(_WaitForServer.NAME, __name__, _WaitForServer.__name__)


def _retried(call: Callable[..., Any], database: str) -> Callable[..., Any]:
    def retried(*args: Any, **kwargs: Any) -> Any:
        return _retrier(database).run(partial(call, *args, **kwargs), lambda: retrying.RETRY_TIMEOUT + _EXTRA_WAIT)

    return retried


@cache
def _retrier(database: str) -> retrying.Retrier:
    return retrying.Retrier(retrying.contact_with(database), is_transient)
