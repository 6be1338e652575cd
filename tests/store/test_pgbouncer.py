"""PostgreSQL behind PgBouncer in transaction mode."""

from dataclasses import replace

import psycopg
import pytest

from lexicon_pipelines.store.database import Database
from tests.support.crawler import on_postgres, titles
from tests.support.servers import PgBouncer

pytestmark = on_postgres

SETTINGS = "SELECT current_setting('idle_in_transaction_session_timeout'), current_setting('statement_timeout')"


@pytest.fixture
def pooled_url(postgres, database_url):
    pooler = PgBouncer(postgres)
    yield pooler.url(database_url)
    pooler.close()


def test_crawls_set_up_an_empty_database_and_run_through_it(lexicon, new_site, pooled_url):
    sites = [new_site(), new_site()]
    for site in sites:
        site.fill(30)
    for command in [lexicon.start("crawl", site.origin, LEXICON_DATABASE_URL=pooled_url) for site in sites]:
        assert "warning" not in command.wait().stderr
    for site in sites:
        assert {path: row["title"] for path, row in lexicon.rows(site).items()} == titles(30)
    with psycopg.connect(pooled_url) as connection:
        assert connection.execute("SELECT status FROM runs").fetchall() == [("SUCCESS",)] * 2


def test_settings_hold_for_each_transaction_and_pass_neither_to_nor_from_other_clients(environment, pooled_url):
    with psycopg.connect(pooled_url, autocommit=True) as other:
        other.execute("SET statement_timeout = 15000")  # as Dagster's UI does
        with Database.open(replace(environment, database_url=pooled_url)) as database:
            seen = {database.read(lambda connection: connection.exec_driver_sql(SETTINGS).one()) for _ in range(10)}
        assert seen == {("10s", "0")}
        assert other.execute(SETTINGS).fetchone() == ("0", "15s")


def test_a_direct_connection_still_prepares_statements(database):
    def count_prepared(connection):
        return connection.exec_driver_sql("SELECT count(*) FROM pg_prepared_statements").scalar()

    assert [database.read(count_prepared) for _ in range(10)][-1] > 0
