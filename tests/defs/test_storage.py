"""Dagster's own commands, on the same installation as Lexicon's."""

import json
import multiprocessing
import resource
import shlex
import traceback

import psycopg
import pytest
from dagster import AssetKey, DagsterRunStatus, RunsFilter
from dagster._core.errors import DagsterRunAlreadyExists

from lexicon_pipelines.base import process
from lexicon_pipelines.base.errors import StoreError
from lexicon_pipelines.catalog.assets import CATALOG
from lexicon_pipelines.catalog.messages import End, Start
from lexicon_pipelines.catalog.records import Outcome
from lexicon_pipelines.defs import command_run, storage
from lexicon_pipelines.defs.instance import PARTITIONS, PROCESS_TAG, add_partitions, open_instance
from tests.defs.conftest import Dagster
from tests.support.crawler import on_postgres, on_sqlite
from tests.support.statements import before_each_statement

TIMES = ("response_ms", "fetched_at", "first_seen_at", "changed_at")
MATERIALISE = ("asset", "materialize", "-m", "lexicon_pipelines.definitions", "--select", "*", "--partition")


def without_times(rows):
    return {path: {name: row[name] for name in row if name not in TIMES} for path, row in rows.items()}


def test_dagsters_command_writes_the_same_rows_and_shares_the_history(
    lexicon_on_each_database, database_url, site, tmp_path
):
    lexicon = lexicon_on_each_database
    site.fill(3)
    lexicon.configure(domains={site.key: {"url": site.origin}})
    lexicon.run(*MATERIALISE, site.key, program="dagster")  # with nothing registered or exported
    by_dagster = lexicon.rows(site)
    assert [row["status"] for row in by_dagster.values()] == ["done"] * 3

    lexicon.run("forget", site.key, "--yes")
    run_id = lexicon.run("crawl", "--json").json["run_id"]
    assert without_times(lexicon.rows(site)) == without_times(by_dagster)

    exports = dict(word.split("=", 1) for word in shlex.split(lexicon.run("env").stdout) if word != "export")
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    lexicon.run(*MATERIALISE, site.key, program="dagster", cwd=elsewhere, **exports)
    assert list(elsewhere.iterdir()) == []
    listing = "import dagster, json; print(json.dumps(dagster.DagsterInstance.get().get_run_ids()))"
    runs = json.loads(lexicon.run("-c", listing, program="python", cwd=elsewhere, **exports).stdout)
    assert runs[1:] == [run_id]
    if database_url:
        with psycopg.connect(database_url) as connection:
            assert connection.execute("SELECT count(*) FROM runs").fetchone() == (2,)


def test_two_first_crawls_can_set_up_one_installation_together(lexicon_on_each_database, new_site):
    sites = [new_site(), new_site()]
    for site in sites:
        site.fill(1)
    for command in [lexicon_on_each_database.start("crawl", site.origin) for site in sites]:
        command.wait()
    assert [len(lexicon_on_each_database.rows(site)) for site in sites] == [1, 1]


@on_postgres
def test_each_query_of_a_run_is_repeated_when_its_connection_is_cut(environment, database, site):
    """Fails when Dagster renames one of the wrapped methods, or has a run call another."""

    def note(*_):
        frames = [frame for frame, _ in traceback.walk_stack(None)][::-1]
        calls = [frame for frame in frames if any(frame.f_locals.get("self") is part for part in parts)]
        if calls:
            outer = frames[: frames.index(calls[0])]
            is_repeated = any(frame.f_code.co_filename == storage.__file__ for frame in outer)
            (repeated if is_repeated else others).add(calls[0].f_code.co_name)

    site.fill(1)
    repeated, others = set(), set()
    with open_instance(environment) as instance:
        parts = (instance.event_log_storage, instance.run_storage)
        with before_each_statement(note):
            assert Dagster(instance).materialise(site.key, targets=[site.origin]).success
            assert instance.get_dynamic_partitions(PARTITIONS) == [site.key]  # as a run of jobs asks
            [record] = instance.get_asset_records([AssetKey("sitemap_urls")])
            entries = [record.asset_entry.last_materialization] * 2
            instance.event_log_storage.store_event_batch(entries)  # as a run of many sites does
    assert not others
    assert repeated == {*storage._EVENT_LOG_CALLS, *storage._RUN_CALLS}


@on_postgres
def test_a_commands_run_is_recorded_whole_although_each_statement_is_cut_once(environment, database):
    def cut(connection, cursor, statement, *_):
        if connection.dialect.driver == "psycopg2" and statement not in statements:  # Dagster's
            statements.add(statement)
            server.execute("SELECT pg_terminate_backend(%s, 5000)", [cursor.connection.get_backend_pid()])

    keys = ["a.test", "b.test"]
    statements, (command, run_process) = set(), multiprocessing.Pipe()
    command.send(End(Outcome(keys, [], [])))
    start = Start(environment, CATALOG, {}, keys, [])
    with (
        psycopg.connect(environment.database_url, autocommit=True) as server,
        command,
        run_process,
        before_each_statement(cut),
    ):
        result = command_run.record(run_process, start)
    assert result.failure is None
    assert any(statement.startswith("INSERT INTO run_tags") for statement in statements)
    with open_instance(environment) as instance:
        [run] = instance.get_runs(RunsFilter(tags={PROCESS_TAG: process.identity()}))
        assert (run.run_id, run.is_success) == (result.run_id, True)
        assert instance.get_runs() == [run]
        with pytest.raises(DagsterRunAlreadyExists):
            instance.add_run(run.with_status(DagsterRunStatus.NOT_STARTED))


@on_sqlite
def test_a_full_disk_under_dagsters_files_gets_one_line(environment):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def write_to_a_full_disk():
        with open_instance(environment) as instance:
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
            try:
                add_partitions(instance, ["a.test"])
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with pytest.raises(StoreError) as raised:
        write_to_a_full_disk()
    place = environment.dagster_home
    assert str(raised.value) == f"cannot use the database of Dagster's runs in {place}: disk I/O error"
