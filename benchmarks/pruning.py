"""Prunes a generated history of Dagster's: `python -m benchmarks pruning RUNS PARTITIONS`.

It fills the installation that the environment names, so give it an empty LEXICON_HOME and database.
"""

import sys
import time
import uuid
from datetime import UTC, datetime, timedelta

import dagster as dg
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable, SqlEventLogStorageTable
from dagster._core.storage.runs.schema import RunsTable, RunTagsTable

from lexicon_pipelines.catalog.messages import Retention
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.config.settings import DAY, Settings
from lexicon_pipelines.definitions import defs
from lexicon_pipelines.defs import history
from lexicon_pipelines.defs.instance import open_instance
from lexicon_pipelines.store.database import Database

ASSETS = [dg.AssetKey(stage.value).to_string() for stage in Stage]
BODY = "x" * 500


def fill(instance, numbers, partitions, snapshot):
    """Add runs of one site each, with eight asset events and three check evaluations. One in seven has failed."""
    then = datetime.now(UTC).replace(tzinfo=None) - timedelta(days=60)
    runs, tags, events, checks = [], [], [], []
    for number in numbers:
        run_id, status = str(uuid.uuid4()), "SUCCESS" if number % 7 else "FAILURE"
        body = dg.serialize_value(dg.DagsterRun("crawl_job", run_id, job_snapshot_id=snapshot))
        times = {"create_timestamp": then, "update_timestamp": then}
        runs.append({"run_id": run_id, "status": status, "run_body": body, **times})
        tags += [{"run_id": run_id, "key": key, "value": run_id} for key in "abc"]
        kinds = ["ASSET_MATERIALIZATION_PLANNED", *(["ASSET_MATERIALIZATION"] if number % 7 else [])]
        event = {"run_id": run_id, "event": BODY, "timestamp": then, "partition": f"{number % partitions}.example"}
        events += [event | {"asset_key": asset, "dagster_event_type": kind} for kind in kinds for asset in ASSETS]
        check = {"run_id": run_id, "asset_key": ASSETS[2], "execution_status": "SUCCEEDED", "evaluation_event": BODY}
        checks += [check | {"check_name": name} for name in "abc"]
    with instance.run_storage.connect() as connection:
        connection.execute(RunsTable.insert(), runs)
        connection.execute(RunTagsTable.insert(), tags)
    with instance.event_log_storage.index_connection() as connection:
        connection.execute(SqlEventLogStorageTable.insert(), events)
        connection.execute(AssetCheckExecutionsTable.insert(), checks)


def timed(name, work):
    started, cpu = time.perf_counter(), time.process_time()
    result = work()
    print(f"{name}: {time.perf_counter() - started:.3f} s, {time.process_time() - cpu:.3f} s of CPU", result or "")


def main(runs, partitions):
    runs, partitions, environment = int(runs), int(partitions), Environment.read()
    settings = Settings(run_retention=30 * DAY)
    with open_instance(environment) as instance, Database.open(environment) as database:
        if instance.get_runs_count():
            sys.exit("this installation has runs; give the benchmark an empty one")
        snapshot = instance.run_storage.add_job_snapshot(defs.resolve_job_def("crawl_job").get_job_snapshot())
        for first in range(0, runs, 2000):
            fill(instance, range(first, min(first + 2000, runs)), partitions, snapshot)
        timed("in a crawl", lambda: history.prune_briefly(instance, [Retention.of(settings)], 1))
        timed("the first night", lambda: history.prune(instance, database, Retention.of(settings)))
        timed("the second night", lambda: history.prune(instance, database, Retention.of(settings)))
        timed("in a crawl, with nothing due", lambda: history.prune_briefly(instance, [Retention.of(settings)], 1))
        print(f"{instance.get_runs_count():,} runs are left")
