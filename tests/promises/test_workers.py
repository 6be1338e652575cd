"""Several engines on one crawl. They share nothing but the servers, as processes would."""

import threading

import psycopg
import pytest
from sqlalchemy import update

from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.coordination import shares
from lexicon_pipelines.coordination.coordinators import CANCEL_LIFETIME
from lexicon_pipelines.crawling import writing
from lexicon_pipelines.crawling.fetching import MAX_LOSSES
from lexicon_pipelines.store import crawls, leases, results, signals, sites
from lexicon_pipelines.store.models import BatchRow
from lexicon_pipelines.store.reports import site_statuses
from lexicon_pipelines.store.states import Outcome, Role
from tests.support.crawler import on_postgres, on_sqlite, titles
from tests.support.holding import Hold
from tests.support.site import Reply, page
from tests.support.waiting import until

SMALL_BATCHES = [{"name": "all", "batch_size": 2, "concurrency": 1}]


@pytest.fixture
def frozen():
    """Block a run's event loop until the test ends, or until the function that this returns is called."""
    thaw = threading.Event()

    def freeze(run):
        is_frozen = threading.Event()
        run.call(lambda: (is_frozen.set(), thaw.wait(60)))
        assert is_frozen.wait(60)
        return thaw.set

    yield freeze
    thaw.set()


def status(database):
    [found] = database.read(site_statuses)
    return found


def take_for_dead(database, run):
    def expire_and_reap():
        database.write(leases.heartbeat, run.engine.heartbeat.id, -1)
        database.write(leases.reap)
        return run.engine.heartbeat.id not in database.read(leases.holders, 1, Role.MEMBER)

    until(expire_and_reap)  # a last heartbeat may be on its way


def test_a_worker_and_a_second_crawl_join_and_no_page_is_fetched_twice(crawler, database, site, tmp_path):
    crawler.configure(workers=SMALL_BATCHES)
    paths = site.fill(20)
    hold = Hold(site, paths)
    first, worker = crawler.start(site), crawler.start_worker()
    hold.wait()
    second = crawler.start(site, output=tmp_path / "second")
    hold.wait(3)
    assert status(database).state == "fetching"
    assert sorted(each.batches for each in status(database).workers) == [[1], [2], [3]]
    hold.release()

    assert [(run.wait().error, run.wait().report.new) for run in (first, second)] == [(None, 20)] * 2
    assert site.hits("/p/") == dict.fromkeys(paths, 1)
    assert site.hits()["/sitemap.xml"] == 1
    assert crawler.column(site, "title") == crawler.column(site, "title", output=tmp_path / "second") == titles(20)
    until(lambda: not status(database).is_running)
    assert (status(database).state, worker.is_running) == ("completed", True)


def test_a_crawl_with_other_settings_says_so_and_waits(crawler, site, caplog):
    hold = Hold(site, site.fill(2, lastmod="2024-01-01"))
    first = crawler.start(site)
    hold.wait(2)
    second = crawler.start(site, full=True)
    until(lambda: "a crawl with other settings is running; waiting" in caplog.text)
    assert site.hits()["/sitemap.xml"] == 1
    hold.release()

    assert (first.wait().report.new, second.wait().report.unchanged) == (2, 2)
    assert site.hits("/p/") == {"/p/0": 2, "/p/1": 2}


def test_a_stop_saves_what_was_fetched_and_the_same_command_resumes(crawler, database, site):
    crawler.configure(workers=SMALL_BATCHES)
    paths = site.fill(6)
    hold, run = Hold(site, paths[3:]), crawler.start(site, full=True)
    hold.wait()
    assert run.stop().error == "interrupted"
    assert list(crawler.column(site, "status").values()) == ["done"] * 3 + ["pending"] * 3
    assert (status(database).state, status(database).batches) == ("interrupted", {"open": 2, "leased": 0, "done": 1})

    hold.release()
    assert crawler.crawl(site, full=True).new == 6
    assert site.hits("/p/") == dict.fromkeys(paths, 1) | {"/p/3": 2}


def test_a_frozen_worker_loses_its_batch_and_changes_nothing_when_it_wakes(crawler, site, frozen, caplog, monkeypatch):
    monkeypatch.setattr(shares, "SHARE_LIFETIME", 2)
    crawler.configure(workers=SMALL_BATCHES, worker_timeout=2)
    site.fill(2)
    site["/p/0"] = page("Stale")
    hold, late = Hold(site, ["/p/0"]), crawler.start(site)
    hold.wait()
    crawler.configure(workers=SMALL_BATCHES)
    site.fill(2)
    survivor = crawler.start(site)
    until(lambda: survivor.takes_part(site))
    thaw = frozen(late)
    hold.release()

    assert survivor.wait().error is None
    rows = crawler.rows(site)
    assert crawler.column(site, "title") == titles(2)
    thaw()
    assert late.wait().report.traffic.requests == 2
    assert crawler.rows(site) == rows
    assert "this process was silent for too long" in caplog.text


@on_sqlite
def test_a_process_that_slept_through_a_newer_crawl_does_not_report_success(crawler, database, site, frozen):
    hold, late = Hold(site, site.fill(1)), crawler.start(site)
    hold.wait()
    thaw = frozen(late)
    take_for_dead(database, late)
    database.write(crawls.start, 1, crawler.plan(site, full=True))
    late.call(lambda: late.engine.heartbeat.active_crawls[site.key].interrupt(leases.LeaseLostError()))
    thaw()
    assert late.wait().error == "a newer crawl has taken its place"


@on_sqlite
def test_a_batch_that_loses_worker_after_worker_fails_and_is_tried_by_the_next_crawl(crawler, database, site):
    crawler.configure(workers=SMALL_BATCHES)
    site.fill(4, lastmod="2024-01-01")
    crawler.crawl(site, stages=[Stage.DISCOVER, Stage.BATCH])
    for batch, losses in {1: MAX_LOSSES, 2: MAX_LOSSES - 1}.items():
        lost = update(BatchRow).where(BatchRow.id == batch).values(losses=losses)
        database.write(lambda connection, lost=lost: connection.execute(lost))

    crawler.crawl(site, stages=[Stage.FETCH, Stage.WRITE])
    cause = "its batch lost 5 workers in a row, which died or fell silent"
    assert list(crawler.column(site, "error").values()) == [cause, cause, None, None]
    crawler.crawl(site)
    assert crawler.column(site, "title") == titles(4)
    assert site.hits("/p/").total() == 4


@on_sqlite
def test_a_site_that_one_process_gives_up_ends_in_all(crawler, site):
    crawler.configure(workers=SMALL_BATCHES)
    paths = site.fill(4)
    site["/p/2"] = Reply(status=429, headers={"Retry-After": "9999"})
    hold, first = Hold(site, paths[:1]), crawler.start(site)
    hold.wait()
    second = crawler.start(site)
    assert first.wait().error == second.wait().error
    assert "asks to wait 9999 s" in first.wait().error
    assert set(crawler.column(site, "status").values()) == {"pending"}


@on_sqlite
def test_a_worker_that_cannot_save_hands_its_batch_back(crawler, database, site, monkeypatch):
    crawler.configure(workers=SMALL_BATCHES)
    site.fill(2)
    crawler.crawl(site, stages=[Stage.DISCOVER, Stage.BATCH])
    database.write(leases.heartbeat, "another", 600)
    database.write(leases.add, 1, Role.MEMBER, "another")
    database.write(crawls.begin_fetching, 1)
    monkeypatch.setattr(results, "save", lambda *_: 1 / 0)

    crawler.start_worker()
    until(lambda: site.hits("/p/"))
    until(lambda: database.read(leases.holders, 1, Role.MEMBER) == {"another"})
    assert status(database).batches == {"open": 1, "leased": 0, "done": 0}


@on_sqlite
def test_a_new_crawl_is_not_stopped_by_a_cancel_that_a_silent_process_has_yet_to_see(crawler, database, site):
    database.write(leases.heartbeat, "silent", 600)
    crawl = database.write(crawls.start, database.write(sites.ensure, site.key), crawler.plan(site))
    database.write(leases.add, crawl.site_id, Role.MEMBER, "silent")
    database.write(signals.put, {f"cancel:{site.key}": {}}, CANCEL_LIFETIME)
    site.fill(1, delay=1)
    assert crawler.crawl(site).new == 1


@on_sqlite
def test_rows_can_be_read_while_the_crawl_runs(crawler, site, monkeypatch):
    monkeypatch.setattr(writing, "_MIN_WRITE_INTERVAL", 0.1)
    monkeypatch.setattr(writing, "_INTERVAL_PER_WRITE_SECOND", 0)
    Hold(site, site.fill(2)[1:])
    run = crawler.start(site)
    until(lambda: list(crawler.output.glob("_commits/*.json")))
    until(lambda: crawler.column(site, "status") == {"/p/0": "done", "/p/1": "pending"})
    assert run.is_running


@on_postgres
def test_a_process_that_froze_in_mid_statement_does_not_block_its_site(crawler, database, site, monkeypatch):
    """PostgreSQL's own timeout for idle transactions does not run while it waits for the rest of a pipeline."""
    monkeypatch.setattr("lexicon_pipelines.store.database.STALL_TIMEOUT", 0.5)
    site.fill(1)
    site_id = database.write(sites.ensure, site.key)
    has_lock, is_over, tries = threading.Event(), threading.Event(), []

    def freeze_with_the_lock(connection):
        tries.append(connection)
        if len(tries) == 1:
            raw = connection.connection.driver_connection
            with pytest.raises(psycopg.OperationalError), raw.pipeline():  # noqa: PT012
                raw.execute("UPDATE lexicon_sites SET clock = clock WHERE id = %s RETURNING id", [site_id]).fetchall()
                has_lock.set()
                is_over.wait(60)
        connection.exec_driver_sql("SELECT 1")

    sleeper = threading.Thread(target=database.write, args=[freeze_with_the_lock])
    sleeper.start()
    assert has_lock.wait(60)
    assert crawler.start(site).wait(30).error is None
    is_over.set()
    sleeper.join()
    assert (len(tries), database.read(crawls.latest, site.key).outcome) == (2, Outcome.COMPLETED)
