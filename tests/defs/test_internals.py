"""Compares the faster storage with Dagster's own."""

import sqlite3
from contextlib import closing

import dagster as dg
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage

from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.defs.instance import open_instance
from lexicon_pipelines.defs.internals.events import storing_together
from lexicon_pipelines.defs.internals.storage import SqliteStorage, _FastEventLog
from tests.support.waiting import until


def rows(folder):
    with closing(sqlite3.connect(folder / "index.db")) as index:
        assets = "SELECT asset_key, last_materialization, last_run_id, last_materialization_timestamp FROM asset_keys"
        return index.execute(assets).fetchall(), index.execute("SELECT * FROM event_logs").fetchall()


def events_of_a_run():
    @dg.asset
    def pages():
        return dg.MaterializeResult(metadata={"title": 'a "quoted" é'})

    with dg.DagsterInstance.ephemeral() as instance:
        return instance.all_logs(dg.materialize([pages], instance=instance).run_id)


def test_it_stores_the_same_rows(tmp_path):
    events = events_of_a_run()
    for kind in (SqliteEventLogStorage, _FastEventLog):
        log = kind(str(tmp_path / kind.__name__))
        for event in events:
            log.store_event(event)
        assert log.get_logs_for_run(events[0].run_id) == events
        log.dispose()
    assert rows(tmp_path / "_FastEventLog") == rows(tmp_path / "SqliteEventLogStorage")
    assert "quoted" in rows(tmp_path / "_FastEventLog")[0][0][1]


def test_it_creates_the_same_files(tmp_path):
    def contents(folder):
        found = {}
        for file in folder.rglob("*.db"):
            with closing(sqlite3.connect(file)) as database:
                tables = dict(database.execute("SELECT name, sql FROM sqlite_master"))
                marks = "SELECT name FROM secondary_indexes" if "secondary_indexes" in tables else "SELECT 0"
                queries = ("PRAGMA journal_mode", "SELECT * FROM alembic_version", marks)
                found[file.relative_to(folder)] = tables, [sorted(database.execute(query)) for query in queries]
        return found

    first, *_ = events_of_a_run()
    for storage in (DagsterSqliteStorage.from_local(str(tmp_path / "own")), SqliteStorage(tmp_path / "fast", None)):
        storage.event_log_storage.store_event(first)
        storage.event_log_storage.dispose()
    assert contents(tmp_path / "fast") == contents(tmp_path / "own")
    assert len(contents(tmp_path / "own")) == 4


def test_a_batch_is_stored_as_its_events_would_be(tmp_path):
    events = [event for _ in range(3) for event in events_of_a_run() if event.asset_materialization]
    events = [event._replace(run_id=events[0].run_id) for event in events]
    own, fast = SqliteEventLogStorage(str(tmp_path / "own")), _FastEventLog(str(tmp_path / "fast"))
    for event in events:
        own.store_event(event)
    fast.store_event_batch(events)
    assert fast.get_logs_for_run(events[0].run_id) == events
    fast.dispose()
    assert rows(tmp_path / "fast") == rows(tmp_path / "own")


def test_events_that_are_stored_together_keep_each_partitions_order(lexicon_on_each_database):
    kinds = {"materialised": dg.AssetMaterialization, "observed": dg.AssetObservation}
    reported = [("observed", "a"), ("materialised", "b"), ("materialised", "c"), ("observed", "b"), ("observed", "c")]

    @dg.op
    def report(context):
        with storing_together(context.instance):
            for kind, key in reported:
                context.log_event(kinds[kind]("pages", partition=key))
            context.log.info("a line")
            assert not context.instance.fetch_observations(dg.AssetKey("pages"), 9).records

    with open_instance(Environment.read()) as instance:
        run = dg.GraphDefinition("job", node_defs=[report]).execute_in_process(instance=instance)
        entries = instance.all_logs(run.run_id)
        latest = instance.get_latest_materialization_event(dg.AssetKey("pages"))
    events = [event for entry in entries if (event := entry.asset_materialization or entry.asset_observation)]
    assert [(type(event), event.partition) for event in events] == [(kinds[kind], key) for kind, key in reported]
    assert latest.asset_materialization.partition == "c"
    assert "a line" in [entry.user_message for entry in entries]


def test_another_process_can_follow_a_run_live(tmp_path):
    first, *later = events_of_a_run()
    writer, follower, seen = _FastEventLog(str(tmp_path)), _FastEventLog(str(tmp_path)), []
    writer.store_event(first)
    follower.watch(first.run_id, None, lambda event, _: seen.append(event))
    for count, event in enumerate(later[:3], 2):
        writer.store_event(event)
        until(lambda count=count: len(seen) == count)
    assert seen == [first, *later[:3]]
    writer.dispose()
    follower.dispose()
