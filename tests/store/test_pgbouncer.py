"""PostgreSQL behind PgBouncer in transaction mode."""

from dataclasses import replace

import httpx
import psycopg
import pytest

from lexicon_pipelines.store.database import Database
from tests.support.api import TOKEN
from tests.support.crawler import on_postgres, titles
from tests.support.servers import PgBouncer
from tests.support.service import Service
from tests.support.waiting import until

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


def test_the_service_runs_a_job_through_it_and_the_ui_shows_the_run(lexicon, site, pooled_url):
    def runs():
        query = {"query": "{ runsOrError { ... on Runs { results { status } } } }"}
        answer = httpx.post(f"http://127.0.0.1:{service.ui_port}/graphql", json=query, timeout=60).json()
        return answer["data"]["runsOrError"]["results"]

    site.fill(30)
    lexicon.variables |= {"LEXICON_DATABASE_URL": pooled_url, "LEXICON_API_TOKEN": TOKEN}
    lexicon.configure(api={"allow_private_networks": True, "requests_per_second": 1000})
    service = Service(lexicon, TOKEN)
    try:
        job = service.api.call("POST", "/api/v3/sitemap/scan", {"domain": site.origin, "crawl": True}, 202)
        service.api.job_when(job["job_id"], "completed")
        until(lambda: {"status": "SUCCESS"} in runs())
    finally:
        service.kill_everything()
    assert {path: row["title"] for path, row in lexicon.rows(site).items()} == titles(30)
    assert "Traceback" not in service.command.stderr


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
