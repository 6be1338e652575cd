"""Compares the storage, and its set-up, with Dagster's own."""

import itertools
import sqlite3
from contextlib import closing, suppress

import dagster as dg
import psycopg
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage
from dagster_postgres import DagsterPostgresStorage

from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.defs.instance import add_partitions, open_instance
from lexicon_pipelines.defs.internals.events import storing_together
from lexicon_pipelines.defs.internals.storage import SqliteStorage, _FastEventLog
from lexicon_pipelines.store.database import Database
from tests.support.statements import before_each_statement
from tests.support.waiting import until

MARKS = ("SELECT * FROM alembic_version", "SELECT name, migration_completed IS NULL FROM secondary_indexes")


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


def files_in(folder):
    found = {}
    for file in folder.rglob("*.db"):
        with closing(sqlite3.connect(file)) as database:
            tables = dict(database.execute("SELECT name, sql FROM sqlite_master"))
            queries = ("PRAGMA journal_mode", *MARKS)
            found[file.relative_to(folder)] = tables, [sorted(database.execute(query)) for query in queries]
    return found


def tables_in(url):
    queries = (
        "SELECT table_name, column_name, data_type, is_nullable, column_default FROM information_schema.columns"
        " WHERE table_schema = 'public' AND table_name NOT LIKE 'lexicon%'",
        "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename NOT LIKE 'lexicon%'",
        *MARKS,
    )
    with psycopg.connect(url) as connection:
        return [set(connection.execute(query)) for query in queries]


class Killed(BaseException):
    pass


def is_opened_within(statements, environment):
    """Stop as a kill would: what has been committed stays."""

    def count_down(*_):
        if next(sent) >= statements:
            raise Killed

    sent = itertools.count()
    with before_each_statement(count_down), suppress(Killed), open_instance(environment):
        return True
    return False


def test_a_kill_while_the_files_are_created_leaves_nothing_half_done(tmp_path):
    DagsterSqliteStorage.from_local(str(tmp_path / "own")).dispose()
    expected = files_in(tmp_path / "own")
    for statements in itertools.count(0, 7):
        environment = Environment(home=tmp_path / str(statements))
        if is_opened_within(statements, environment):
            break
        with open_instance(environment) as instance:
            assert files_in(environment.dagster_home) == expected, statements
            add_partitions(instance, ["a.test"])
    assert statements > 70


def test_a_kill_while_the_tables_are_created_leaves_nothing_half_done(tmp_path, postgres):
    own = postgres.new_database()
    DagsterPostgresStorage(own.replace("://", "+psycopg2://"))
    expected = tables_in(own)
    postgres.drop_database(own)
    for statements in itertools.count(0, 29):
        url = postgres.new_database()
        environment = Environment(home=tmp_path, database_url=url)
        Database.open(environment).close()
        was_opened = is_opened_within(statements, environment)
        with open_instance(environment):
            assert tables_in(url) == expected, statements
        postgres.drop_database(url)
        if was_opened:
            break
    assert statements > 70


def test_it_creates_the_same_files(tmp_path):
    first, *_ = events_of_a_run()
    for storage in (DagsterSqliteStorage.from_local(str(tmp_path / "own")), SqliteStorage(tmp_path / "fast", None)):
        storage.event_log_storage.store_event(first)
        storage.event_log_storage.dispose()
    assert files_in(tmp_path / "fast") == files_in(tmp_path / "own")
    assert len(files_in(tmp_path / "own")) == 4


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
