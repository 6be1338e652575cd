from datetime import UTC, datetime

import dagster as dg
import pytest
from sqlalchemy import update

from lexicon_pipelines.definitions import defs
from lexicon_pipelines.defs.maintenance import sweep_schedule
from lexicon_pipelines.store import sitemap_queue
from lexicon_pipelines.store.models import SitemapRow
from tests.support.in_process import crawl

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def sweep(dagster):
    assert defs.resolve_job_def("sitemap_sweep").execute_in_process(instance=dagster.instance).success


def states(database):
    return [(sitemap.status, sitemap.attempts) for sitemap in database.read(sitemap_queue.search, None)]


def tick(dagster, minute=0):
    moment = datetime(1970, 1, 1, 0, minute, tzinfo=UTC)
    with dg.build_schedule_context(dagster.instance, scheduled_execution_time=moment) as context:
        return sweep_schedule()(context)


def test_a_sweep_reads_its_share_by_priority(lexicon, dagster, database, site, monkeypatch):
    monkeypatch.setenv("SITEMAP_SCHEDULER_BATCH_SIZE", "1")
    for name, priority in (("low", 1), ("high", 9)):
        site.sitemap([f"/{name}"], at=f"/{name}.xml")
        database.write(sitemap_queue.add, site.key, site.url(f"/{name}.xml"), priority)
    sweep(dagster)
    assert {path: row["status"] for path, row in lexicon.rows(site).items()} == {"/high": "pending"}
    assert states(database) == [("pending", 0), ("completed", 0)]
    assert dagster.metadata("sitemap_urls", site.key)["urls"] == 1
    assert dagster.instance.get_runs()[0].tags["lexicon/sites"] == site.key


def test_a_sitemap_that_fails_is_tried_three_times_with_backoff(dagster, database, site):
    database.write(sitemap_queue.add, site.key, site.url("/gone.xml"), 5)
    seen = []
    for _ in range(3):
        sweep(dagster)
        seen += states(database)
        assert tick(dagster).skip_message == "No sitemap is pending."
        database.write(lambda connection: connection.execute(update(SitemapRow).values(not_before=None)))
    assert seen == [("pending", 1), ("pending", 2), ("error", 3)]


def test_the_schedule_follows_its_settings(dagster, database, monkeypatch):
    database.write(sitemap_queue.add, "a.test", "https://a.test/sitemap.xml", 5)
    assert sweep_schedule().cron_schedule == "*/5 * * * *"
    monkeypatch.setenv("SITEMAP_SCHEDULER_INTERVAL_MINUTES", "7")
    assert [minute for minute in range(15) if isinstance(tick(dagster, minute), dg.RunRequest)] == [0, 7, 14]

    dagster.instance.create_run_for_job(defs.resolve_job_def("sitemap_sweep"), status=dg.DagsterRunStatus.STARTED)
    assert "still under way" in tick(dagster).skip_message
    monkeypatch.setenv("SITEMAP_SCHEDULER_MAX_INSTANCES", "2")
    assert isinstance(tick(dagster), dg.RunRequest)


def test_the_operators_commands(lexicon, database, site):
    site.fill(1)
    site.sitemap(["/extra"], at="/extra.xml")
    crawl(site.origin)
    lexicon.run("sitemaps", "add", site.url("/extra.xml"))
    assert [each["url"] for each in lexicon.run("sitemaps", "list", "--status", "pending", "--json").json["items"]] == [
        site.url("/extra.xml")
    ]
    assert "completed" in lexicon.run("sitemaps", "process", site.key).stdout
    assert lexicon.rows(site)["/extra"]["status"] == "pending"

    crawl(site.origin)
    assert (lexicon.rows(site)["/extra"]["listed"], site.hits("/extra.xml")["/extra.xml"]) == (True, 2)
    lexicon.run("sitemaps", "reset", site.key)
    assert states(database) == [("pending", 0)] * 2
    lexicon.run("sitemaps", "remove", site.url("/extra.xml"))
    crawl(site.origin)
    assert not lexicon.rows(site)["/extra"]["listed"]
    assert "no sitemap is known" in lexicon.run("sitemaps", "reset", "other.test", status=2).stderr


def test_a_sweep_that_never_started_does_not_block_the_next(dagster, database, site, monkeypatch):
    database.write(sitemap_queue.add, site.key, site.url("/more.xml"), 5)
    dagster.instance.add_run(dg.DagsterRun(job_name="sitemap_sweep", status=dg.DagsterRunStatus.STARTING))
    assert "still under way" in tick(dagster).skip_message
    monkeypatch.setattr("lexicon_pipelines.defs.maintenance._SWEEP_START_TIMEOUT", -10)
    assert isinstance(tick(dagster), dg.RunRequest)
