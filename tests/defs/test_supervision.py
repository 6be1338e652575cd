"""What becomes of the Dagster run when a crawl is stopped. The site would take minutes to crawl."""

import json
import signal

import pytest

from lexicon_pipelines.cli.crawling import crawl_and_report
from lexicon_pipelines.cli.run_process import start_run_process
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.run_options import RunOptions
from lexicon_pipelines.crawling.crawler import CrawlThread
from lexicon_pipelines.defs import events
from lexicon_pipelines.store import reports
from lexicon_pipelines.store.database import Database
from tests.support.waiting import until


@pytest.fixture
def crawl(lexicon, site):
    site.fill(2000, delay=0.3)
    command = lexicon.start("crawl", site.origin, "--json")
    until(lambda: len(site.hits("/p/")) > 10)
    with Database.open(Environment.read()) as database:  # a stop does not wait for extraction processes to start
        until(lambda: database.read(reports.site_statuses)[0].pages["done"])
    return command


def statuses(dagster):
    return [run.status.value for run in dagster.instance.get_runs()]


def done(lexicon, site):
    return sum(row["status"] == "done" for row in lexicon.rows(site).values())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_writes_and_cancels_the_run(lexicon, dagster, site, crawl, number):
    crawl.signal(number)
    assert crawl.wait(130).json["status"] == "interrupted"
    assert "Traceback" not in crawl.stderr
    assert done(lexicon, site) >= len(site.hits("/p/")) - 10
    assert statuses(dagster) == ["CANCELED"]


def test_terminating_the_run_stops_its_workers_too(lexicon, dagster, site, crawl):
    worker = lexicon.start("worker")
    until(lambda: "joining" in worker.stderr)
    dagster.instance.report_run_canceling(dagster.instance.get_runs()[0])
    assert crawl.wait(1).json["status"] == "cancelled"
    until(lambda: f"{site.key}: cancelled" in worker.stderr)
    assert statuses(dagster) == ["CANCELED"]
    assert 5 < done(lexicon, site) < 2000


@pytest.mark.parametrize(("signals", "waits"), [(1, True), (2, False)])
def test_after_a_cancel_only_a_second_signal_ends_the_wait(lexicon, site, monkeypatch, capfd, signals, waits):
    site.fill(2000, delay=0.3)
    join, waited = CrawlThread.join, []

    def join_amid_signals(crawl):
        join(crawl)  # first, so that no crawl outlives the test
        for _ in range(signals):
            signal.raise_signal(signal.SIGINT)
        waited.append(True)

    monkeypatch.setattr(events, "is_terminated", lambda _: True)
    monkeypatch.setattr(CrawlThread, "join", join_amid_signals)
    with start_run_process() as run_process:
        status = crawl_and_report(RunOptions(targets=[site.origin]), Environment.read(), run_process, as_json=True)
    assert (status, json.loads(capfd.readouterr().out)["status"], bool(waited)) == (1, "cancelled", waits)


def test_the_next_crawl_fails_the_run_of_a_killed_one(lexicon, dagster, new_site, crawl):
    crawl.kill()
    other = new_site()
    other.fill(1)
    lexicon.run("crawl", other.origin)
    assert statuses(dagster) == ["SUCCESS", "FAILURE"]
