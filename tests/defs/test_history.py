"""Prunes histories of real crawls, and of runs whose events are written to order."""

import shutil
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

import dagster as dg
import pytest
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationPlanned
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.events import AssetMaterializationPlannedData, AssetObservationData, StepMaterializationData
from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteInstigatorOrigin, RemoteRepositoryOrigin
from dagster._core.scheduler.instigation import InstigatorState, InstigatorStatus, TickData, TickStatus
from dagster._core.storage.compute_log_manager import ComputeIOType
from sqlalchemy import text

from lexicon_pipelines.catalog.messages import Retention
from lexicon_pipelines.cli.remote_run import retentions
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.settings import DAY, Settings
from lexicon_pipelines.definitions import build_definitions, crawl_job, defs
from lexicon_pipelines.defs import history, pruner
from lexicon_pipelines.defs.instance import DISPATCH_TAG, add_partitions, domains, open_instance
from lexicon_pipelines.defs.internals import history as internals
from lexicon_pipelines.store import jobs
from tests.defs.conftest import Dagster
from tests.defs.test_metadata import events as events_of
from tests.defs.test_metadata import pane
from tests.support.jobs import submit
from tests.support.statements import before_each_statement

PAGES = dg.AssetKey("page_metadata")
CHECK = dg.AssetCheckKey(PAGES, "failure_share")

only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


class History(Dagster):
    def __init__(self, instance, database):
        super().__init__(instance)
        self.database = database
        self._snapshots = {}

    def run(self, status="SUCCESS", *, done="", planned="", observed=None, check=None, job=None, tags=None):
        """Add a run. Each letter of `done` and `planned` is a partition."""
        job = job or defs.resolve_job_def(crawl_job.name)
        if job not in self._snapshots:
            self._snapshots[job] = self.instance.run_storage.add_job_snapshot(job.get_job_snapshot())
        run = dg.DagsterRun(
            job.name, str(uuid.uuid4()), status=dg.DagsterRunStatus[status], job_snapshot_id=self._snapshots[job]
        )
        self.instance.add_run(run.with_tags(tags or {}))
        add_partitions(self.instance, set(planned + done))
        events = [("ASSET_MATERIALIZATION_PLANNED", AssetMaterializationPlannedData(PAGES, key)) for key in planned]
        for key in done:
            materialisation = dg.AssetMaterialization(PAGES, partition=key, metadata={"run": run.run_id})
            events.append(("ASSET_MATERIALIZATION", StepMaterializationData(materialisation)))
        if observed:
            events.append(("ASSET_OBSERVATION", AssetObservationData(observed)))
        check_key = {"asset_key": PAGES, "check_name": CHECK.name}
        if check:
            events.append(("ASSET_CHECK_EVALUATION_PLANNED", AssetCheckEvaluationPlanned(**check_key)))
        if check == "evaluated":
            events.append(("ASSET_CHECK_EVALUATION", dg.AssetCheckEvaluation(**check_key, passed=False)))
        for kind, data in events:
            self.instance.report_dagster_event(dg.DagsterEvent(kind, job.name, event_specific_data=data), run.run_id)
        return run.run_id

    def prune(self, retention=0):
        return history.prune(self.instance, self.database, Retention.of(Settings(run_retention=retention)))

    def run_ids(self):
        return set(self.instance.get_run_ids())

    def column(self, query):
        with self.instance.event_log_storage.index_connection() as connection:
            return set(connection.scalars(text(query)))

    def leftovers(self):
        """Return the runs that are gone, but still have events, check evaluations or files."""
        found = self.column("SELECT run_id FROM event_logs UNION SELECT run_id FROM asset_check_executions")
        home = Path(self.instance.root_directory)
        found |= {path.name.partition(".")[0] for path in [*home.glob("history/runs/*"), *home.glob("storage/*-*")]}
        return found - self.run_ids() - {"", "index"}


@pytest.fixture
def past(environment, database, empty_dagster_home):
    if not environment.database_url:
        shutil.copytree(empty_dagster_home, environment.dagster_home)
    with open_instance(environment) as instance:
        yield History(instance, database)


def configure(text, name="lexicon.yaml"):
    Path(name).write_text(text)


def test_the_nightly_job_removes_old_crawls_and_keeps_what_the_ui_shows(past, site):
    @dg.asset(deps=["domain_segments"], partitions_def=domains)
    def index():
        pass

    site.fill(1)
    past.definitions = dg.Definitions.merge(build_definitions(), dg.Definitions([index]))
    with_users_asset = past.materialise(site.key, targets=[site.origin]).run_id
    own = ["sitemap_urls", "url_batches", "page_metadata", "domain_segments"]
    old, latest = (past.materialise(site.key, select=own, targets=[site.origin]).run_id for _ in range(2))
    logs = Path(past.instance.storage_directory(), old, "compute_logs")
    logs.mkdir(parents=True)
    (logs / "crawl.err").touch()
    before = [(past.statuses(asset), past.metadata(asset, site.key)) for asset in [*own, "index"]]

    configure("run_retention: null")
    first_night = defs.resolve_job_def("retention").execute_in_process(instance=past.instance).run_id
    assert past.prune(3600)["runs"] == 0
    assert past.run_ids() == {with_users_asset, old, latest, first_night}

    configure("run_retention: 0")
    second_night = defs.resolve_job_def("retention").execute_in_process(instance=past.instance).run_id
    assert past.run_ids() == {with_users_asset, latest, second_night}
    assert not past.leftovers()
    assert past.column("SELECT event_id FROM asset_event_tags") <= past.column("SELECT id FROM event_logs")
    past.instance.wipe_asset_cached_status([dg.AssetKey(asset) for asset in own])
    assert [(past.statuses(asset), past.metadata(asset, site.key)) for asset in [*own, "index"]] == before


def test_each_partition_and_check_keeps_its_state(past):
    past.run(done="abcd", check="evaluated")
    past.run("FAILURE", planned="ab")
    assert past.statuses("page_metadata")["a"] == "FAILED"  # which Dagster caches
    kept = {past.run(planned="abcd", done="abcd")}
    past.run("FAILURE", planned="be")
    kept |= {past.run("FAILURE", planned="be"), past.run("FAILURE", planned="c")}
    past.run("CANCELED", planned="c")
    kept |= {past.run("CANCELED", planned="c"), past.run("STARTED", planned="d")}
    kept |= {past.run(check="evaluated"), past.run("FAILURE", check="planned"), past.run(done="f")}
    checks = past.instance.event_log_storage.get_asset_check_summary_records([CHECK])

    assert past.prune()["runs"] == 4
    assert past.run_ids() == kept
    assert not past.leftovers()
    expected = dict.fromkeys("acf", "MATERIALIZED") | dict.fromkeys("be", "FAILED") | {"d": "IN_PROGRESS"}
    assert past.statuses("page_metadata") == expected
    past.instance.wipe_asset_cached_status([PAGES])
    assert past.statuses("page_metadata") == expected
    assert past.instance.event_log_storage.get_asset_check_summary_records([CHECK]) == checks


def test_runs_that_are_in_use_or_a_users_own_stay(past, database):
    @dg.op
    def crawl():
        pass

    def backfill(name, status, asset=PAGES):
        made = PartitionBackfill(name, BulkActionStatus[status], False, {"a": "b"}, 1.0, asset_selection=[asset])
        past.instance.add_backfill(made)
        return {"dagster/backfill": name}

    def sensor(name, key):
        return {"dagster/sensor_name": name, "dagster/run_key": key}

    database.write(jobs.assign, [submit(database)], "held")
    names = ("theirs", "retention", "crawl_job")
    kept = {past.run(job=dg.GraphDefinition(name, node_defs=[crawl]).to_job()) for name in names}
    kept |= {past.run(status) for status in ("NOT_STARTED", "STARTED", "CANCELING")}
    kept.add(past.run(tags=sensor("theirs", "a")))
    kept.add(past.run(tags=sensor("waiting_jobs", "held") | {DISPATCH_TAG: "held"}))
    past.run(tags=sensor("waiting_jobs", "ended") | {DISPATCH_TAG: "ended"})
    past.run(job=defs.resolve_job_def("sitemap_sweep"))
    parent = past.run("FAILURE")
    kept |= {parent, past.run("STARTED", tags={"dagster/parent_run_id": parent})}
    kept.add(past.run(tags=backfill("running", "REQUESTED")))
    past.run(tags=backfill("old", "COMPLETED_SUCCESS"))
    kept.add(past.run(done="a", tags=backfill("latest", "COMPLETED_SUCCESS")))
    backfill("chunks", "COMPLETED_SUCCESS", dg.AssetKey("page_chunks"))
    backfill("theirs", "COMPLETED_SUCCESS", dg.AssetKey("index"))

    assert past.prune() == {"runs": 3, "backfills": 2, "runless_events": 0, "ticks": 0}
    assert past.run_ids() == kept
    assert {each.backfill_id for each in past.instance.get_backfills()} == {"running", "latest", "theirs"}


def test_superseded_observations_and_old_ticks_go(past):
    def observed(asset):
        records = past.instance.fetch_observations(dg.AssetKey(asset), limit=10, ascending=True).records
        return [(record.partition_key, record.asset_observation.metadata["n"].value) for record in records]

    def ticking(location, name):
        repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(location), "repository")
        origin = RemoteInstigatorOrigin(repository, name)
        state = InstigatorState(origin, InstigatorType.SENSOR, InstigatorStatus.RUNNING)
        past.instance.add_instigator_state(state)
        ids = (state.instigator_origin_id, state.selector_id)
        for moment, status in enumerate((TickStatus.STARTED, TickStatus.SKIPPED, TickStatus.SKIPPED), 1):
            data = TickData(ids[0], name, InstigatorType.SENSOR, status, float(moment), selector_id=ids[1])
            past.instance.create_tick(data)
        return ids

    for n, key in enumerate("abaa"):
        for asset in ("page_metadata", "index"):
            past.instance.report_runless_asset_event(dg.AssetObservation(asset, partition=key, metadata={"n": n}))
    sensors = [ticking("lexicon", name) for name in ("waiting_jobs", "housekeeping", "theirs")]
    sensors.append(ticking("another", "housekeeping"))

    assert past.prune(3600) == {"runs": 0, "backfills": 0, "runless_events": 0, "ticks": 4}
    assert [[tick.timestamp for tick in past.instance.get_ticks(*ids)] for ids in sensors] == [
        *[[3]] * 2,
        *[[3, 2, 1]] * 2,
    ]
    assert past.prune()["runless_events"] == 2
    assert (observed("page_metadata"), len(observed("index"))) == ([("b", 1), ("a", 3)], 4)
    assert len(past.instance.all_logs("")) == (6 if Environment.read().database_url else 0)


def test_observations_stay_for_as_long_as_the_pane_shows_an_entry_of_theirs(past):
    def observation(**metadata):
        return dg.AssetObservation(PAGES, partition="a", metadata=metadata)

    past.run(observed=observation(before="the materialisation"))
    kept = {past.run(done="a")}
    past.run(observed=observation(status="failed", schedule="hourly"))
    kept.add(past.run(observed=observation(status="failed again", schedule="hourly")))
    for schedule in ("daily", "weekly"):
        past.instance.report_runless_asset_event(observation(schedule=schedule))
    kept.add(past.run(observed=observation(filters="none")))
    before = pane(past, "a")
    assert (before["status"], before["schedule"]) == ("failed again", "weekly")

    assert past.prune() == {"runs": 2, "backfills": 0, "runless_events": 1, "ticks": 0}
    assert (past.run_ids(), pane(past, "a")) == (kept, before)

    latest = past.run(done="a")
    past.prune()
    assert [type(each) for each in events_of(past, "a")] == [dg.AssetObservation, dg.AssetMaterialization]
    assert latest in past.run_ids()


@only_sqlite
def test_the_default_gives_notice_and_waits_for_a_period(past, monkeypatch, warnings):
    def runs_after(days):
        monkeypatch.setattr(time, "time", lambda: started + days * DAY)
        history.prune_briefly(past.instance, retentions(Environment.read(), None), 1)
        return past.run_ids()

    started = time.time()
    old, recent, latest = (past.run(done="a") for _ in range(3))
    with past.instance.run_storage.connect() as connection:
        for run_id, days in {old: 31, recent: 29, latest: 400}.items():
            age = {"id": run_id, "age": f"-{days} days"}
            times = "create_timestamp = datetime('now', :age), update_timestamp = datetime('now', :age)"
            connection.execute(text(f"UPDATE runs SET {times} WHERE run_id = :id"), age)

    assert runs_after(0) == runs_after(29) == {old, recent, latest}
    assert runs_after(31) == {recent, latest}
    day = datetime.fromtimestamp(started + 30 * DAY, UTC).date()
    assert warnings == [
        f"from {day}, Dagster's runs that are over 30 days old are removed; to keep them, set run_retention: null"
    ]


@only_sqlite
def test_the_nightly_job_runs_on_an_instance_without_ticks(past):
    configure("run_retention: 0")
    assert defs.resolve_job_def("retention").execute_in_process().success


@only_sqlite
def test_a_users_compute_logs_go_with_their_run(database, tmp_path):
    manager = {"module": "dagster._core.storage.local_compute_log_manager", "class": "LocalComputeLogManager"}
    overrides = {"compute_logs": manager | {"config": {"base_dir": str(tmp_path / "logs")}}}
    with dg.instance_for_test(overrides) as instance:
        past = History(instance, database)
        old, latest = (past.run(done="a") for _ in range(2))
        for run_id in (old, latest):
            with instance.compute_log_manager.open_log_stream([run_id, "crawl"], ComputeIOType.STDERR) as stream:
                stream.write("a line")
        past.prune()
    assert [folder.name for folder in (tmp_path / "logs").iterdir()] == [latest]


def test_every_job_sensor_and_schedule_is_known():
    ops = {job.name: job.graph.node_names() for job in defs.jobs if job.name not in pruner._CRAWL_JOBS}
    assert ops.keys() == pruner._OP_JOBS.keys()
    assert all(op in ops[job] for job, op in pruner._OP_JOBS.items())
    assert set(defs.resolve_all_asset_keys()) == pruner._ASSETS
    assert {each.name for each in [*defs.sensors, *defs.schedules]} == pruner._INSTIGATORS


@only_sqlite
def test_what_an_interruption_leaves_goes_the_next_time(past, monkeypatch, warnings):
    def fail(*_):
        raise OSError("disk I/O error")

    configure("run_retention: 0")
    _, latest = (past.run(done="a", check="evaluated") for _ in range(2))
    with monkeypatch.context() as patch:
        patch.setattr(internals, "_delete_events", fail)
        history.prune_briefly(past.instance, retentions(Environment.read(), None), 1)
    assert warnings == ["old runs were not removed: disk I/O error"]
    history.prune_briefly(past.instance, retentions(Environment.read(), None), 1)
    assert (past.run_ids(), past.leftovers()) == ({latest}, set())


@only_sqlite
def test_crawls_go_on_where_the_last_one_ran_out_of_time(past, monkeypatch):
    monkeypatch.setattr(history, "_SECONDS_FOR_A_CRAWL", 0)
    monkeypatch.setattr(pruner, "_MAX_ROWS", 1)
    configure("run_retention: 0")
    for key in "abccc":
        past.run(done=key)
    left = []
    for _ in range(5):
        history.prune_briefly(past.instance, retentions(Environment.read(), None), 0)
        left.append(len(past.run_ids()))
    assert left == [5, 5, 4, 3, 3]


@only_sqlite
def test_a_crawl_prunes_only_when_that_is_due(past, monkeypatch):
    def runs_after_a_crawl(hours, config_file=None):
        monkeypatch.setattr(time, "time", lambda: datetime.now(UTC).timestamp() + hours * 3600)
        history.prune_briefly(past.instance, retentions(Environment.read(), config_file), 1)
        return len(past.run_ids())

    def count(*arguments):
        statements.append(arguments[2])

    past.run(done="a")
    past.run(done="a")
    assert runs_after_a_crawl(0) == 2

    statements = []
    with before_each_statement(count):
        history.prune_briefly(past.instance, retentions(Environment.read(), None), 1)
    assert len(statements) == 1

    configure("run_retention: null")
    configure("run_retention: 0", "other.yaml")
    assert runs_after_a_crawl(2, "other.yaml") == 2
    past.prune(None)
    configure("run_retention: 0")
    assert runs_after_a_crawl(30) == 2  # the nightly job is in charge
    assert runs_after_a_crawl(60) == 1


def test_the_command_prunes_where_there_is_no_daemon(past, lexicon_on_each_database, site):
    site.fill(1)
    configure("run_retention: 0")
    _, latest = (past.run(done="a") for _ in range(2))
    summary = lexicon_on_each_database.run("crawl", site.origin, "--json").json
    assert past.run_ids() == {latest, summary["run_id"]}
    assert not past.leftovers()


@only_sqlite
def test_a_crawl_without_the_config_keeps_to_the_period_that_was_stated(past, monkeypatch, tmp_path):
    config, started = tmp_path / "keeping.yaml", time.time()
    config.write_text("run_retention: null")
    runs = {past.run(done="a") for _ in range(2)}
    with past.instance.run_storage.connect() as connection:
        connection.execute(
            text("UPDATE runs SET create_timestamp = '2020-01-01 00:00:00', update_timestamp = create_timestamp")
        )
    for days, file in (0, str(config)), (1, None), (40, None):
        monkeypatch.setattr(time, "time", lambda days=days: started + days * DAY)
        history.prune_briefly(past.instance, retentions(Environment.read(), file), 1)
    assert past.run_ids() == runs
