"""What becomes of the Dagster run when a crawl is stopped. The site would take minutes to crawl."""

import asyncio
import json
import os
import signal
import threading
import time
from contextlib import suppress

import pytest

from lexicon_pipelines.catalog.records import FailedSite, Outcome
from lexicon_pipelines.cli.crawling import crawl_and_report
from lexicon_pipelines.cli.remote_run import RemoteRun
from lexicon_pipelines.cli.run_process import start_run_process
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.run_options import RunOptions
from lexicon_pipelines.crawling.crawler import CrawlThread
from lexicon_pipelines.crawling.writing import write_site
from lexicon_pipelines.defs import events
from lexicon_pipelines.runtime.stop import StopReason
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
def test_after_a_cancel_only_a_second_signal_ends_the_wait(lexicon, site, monkeypatch, capfd, request, signals, waits):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # as the command does; a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, usual))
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


def test_the_crawl_that_a_second_signal_abandons_reports_no_errors(lexicon, site, monkeypatch, caplog):
    site.fill(2000, delay=0.3)
    join, threads, has_returned = CrawlThread.join, [], threading.Event()

    async def write_late(*args, **kwargs):
        await asyncio.to_thread(has_returned.wait)
        return await write_site(*args, **kwargs)

    def abandon(thread):
        threads.append(thread)
        raise KeyboardInterrupt

    monkeypatch.setattr(RemoteRun, "poll", lambda run: site.hits("/p/") and run.stop.set(StopReason.INTERRUPTED))
    monkeypatch.setattr(CrawlThread, "join", abandon)
    monkeypatch.setattr("lexicon_pipelines.crawling.site.write_site", write_late)
    with start_run_process() as run_process:
        crawl_and_report(RunOptions(targets=[site.origin]), Environment.read(), run_process)
    has_returned.set()  # its database is closed by now
    with suppress(RuntimeError):
        join(*threads)
    assert "unexpected error" not in caplog.text


def test_a_signal_cuts_short_the_report_of_failed_sites(lexicon, dagster, monkeypatch):
    keys = [f"{number}.example" for number in range(100)]

    def report_slowly(context, key, assets):
        if key == keys[0]:
            os.kill(os.getppid(), signal.SIGINT)
        time.sleep(0.1)

    monkeypatch.setattr(events, "report_planned", report_slowly)
    with start_run_process() as run_process:
        run = RemoteRun(run_process, RunOptions(targets=keys), keys, Environment.read())
        run.end(Outcome(keys, [FailedSite(key, "refused") for key in keys], []))
    assert statuses(dagster) == ["CANCELED"]
