import json
import subprocess
import sys

import pytest
from alembic import command
from sqlalchemy import inspect, text

from lexicon_pipelines.base.errors import StoreError
from lexicon_pipelines.store import duplicates, schema, sites
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.models import Base
from tests.support.articles import story
from tests.support.stored_sites import StoredSite

OPENS_ON_A_SIGNAL = """
import sys
import alembic.command
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.store import sites
from lexicon_pipelines.store.database import Database
print(flush=True)
sys.stdin.read()
with Database.open(Environment.read()) as database:
    print(database.write(sites.ensure, "example.com"))
"""


def tables(connection):
    return set(inspect(connection).get_table_names())


def described(connection):
    """All that a later migration may rely on. The order of columns is not."""
    found = inspect(connection)
    kinds = (found.get_columns, found.get_indexes, found.get_foreign_keys, found.get_unique_constraints)
    parts = {
        table: [
            *(part for kind in (*kinds, found.get_check_constraints) for part in kind(table)),
            found.get_pk_constraint(table),
        ]
        for table in tables(connection)
    }
    if connection.dialect.name == "sqlite":
        options = "SELECT name, sql LIKE '%WITHOUT ROWID%', sql LIKE '%AUTOINCREMENT%' FROM sqlite_master"
    else:
        options = "SELECT relname, relkind, reloptions::text FROM pg_class WHERE relname LIKE 'lexicon%'"
    lines = {f"{table}: {json.dumps(part, default=str, sort_keys=True)}" for table in parts for part in parts[table]}
    return lines | {str(row) for row in connection.execute(text(options))}


def test_a_new_database_has_what_the_migrations_build(database):
    created = database.read(described)
    database.write(lambda connection: command.downgrade(schema.alembic_config(connection), "base"))
    database.write(schema.upgrade)
    # Migration 0006 renamed this table, and SQLite cannot rename its constraints.
    migrated = {line.replace("lexicon_link_checks_", "lexicon_duplicate_checks_") for line in database.read(described)}
    assert migrated == created
    assert database.read(tables) == {*Base.metadata.tables, schema.VERSION_TABLE}
    database.write(lambda connection: command.check(schema.alembic_config(connection)))


def test_going_down_leaves_only_the_tables_of_others_and_going_up_works_again(database):
    database.write(lambda connection: connection.execute(text("CREATE TABLE alembic_version (version_num text)")))
    database.write(sites.ensure, "example.com")

    database.write(lambda connection: command.downgrade(schema.alembic_config(connection), "base"))
    assert database.read(tables) == {"alembic_version", schema.VERSION_TABLE}
    assert not database.read(schema.is_current)

    database.write(schema.upgrade)
    assert database.read(schema.is_current)
    assert database.read(sites.ids_by_key) == {}


def test_rows_from_before_error_kinds_get_theirs_and_a_gone_original_gives_way(database):
    site, frost = StoredSite(database, "a.test"), story("frost")
    site.crawl({"gone": frost, "copy": frost, "refused": None, "slow": None})
    assert site.originals()["copy"] == site.url("gone")
    outcomes = {
        "gone": (404, "HTTP 404 Not Found"),
        "refused": (None, "disallowed by robots.txt; only"),
        "slow": (None, "timed out"),
    }

    def fail_in_an_earlier_version(connection):
        command.downgrade(schema.alembic_config(connection), "0006")
        change = text(
            "UPDATE lexicon_pages SET status = 'failed', http_status = :status, error = :error WHERE url = :url"
        )
        for name, (status, error) in outcomes.items():
            connection.execute(change, {"status": status, "error": error, "url": site.url(name)})

    database.write(fail_in_an_earlier_version)
    database.write(schema.upgrade)
    duplicates.check_all(database)

    stored = text("SELECT error_kind, failures, duplicate_of FROM lexicon_pages ORDER BY url")
    rows = database.read(lambda connection: connection.execute(stored).all())
    assert rows == [(None, None, None), ("http", 1, None), ("robots", None, None), (None, None, None)]


def test_processes_that_start_at_once_share_one_new_database(environment):
    command_line = [sys.executable, "-c", OPENS_ON_A_SIGNAL]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen(command_line, env=environment.exports(), **pipes) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()

    site_ids = {process.stdout.read() for process in processes}
    assert [process.wait(60) for process in processes] == [0, 0]
    with Database.open(environment) as database:
        assert site_ids == {f"{database.read(sites.ids_by_key)['example.com']}\n"}


def test_a_database_from_a_newer_version_is_refused(environment, database):
    newer = text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")
    database.write(lambda connection: connection.execute(newer))
    with pytest.raises(StoreError, match="schema 9999, from a newer Lexicon"):
        Database.open(environment)
