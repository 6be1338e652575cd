"""Jobs on a real engine, without Dagster."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from lexicon_pipelines.base.logs import ROOT
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.jobs import lifecycle, websites
from lexicon_pipelines.jobs.views import to_views
from lexicon_pipelines.runtime.stop import StopReason
from lexicon_pipelines.store import jobs
from lexicon_pipelines.store.database import Database
from tests.support.crawler import on_sqlite
from tests.support.holding import Hold
from tests.support.in_process import JobRun, crawl
from tests.support.jobs import log_of, submit
from tests.support.memory import Gauge
from tests.support.metrics import metrics
from tests.support.site import Reply, page
from tests.support.waiting import until


@pytest.fixture
def run(lexicon_on_each_database, database_url, database, monkeypatch, caplog):
    """Starts a run of these jobs."""
    caplog.set_level("INFO", ROOT.name)
    monkeypatch.setenv("LEXICON_DATABASE_URL", database_url or "")
    started = []

    def start(*job_ids, memory=None):
        dispatch, environment = f"dispatch {len(started)}", Environment.read()
        database.write(jobs.assign, job_ids, dispatch)
        own = Database.open(environment)
        started.append((JobRun(environment, own, dispatch, memory), own))
        return started[-1][0]

    yield start
    for running, own in started:
        running.stop.set(StopReason.INTERRUPTED)
        running.join()
        own.close()


def view(database, job_id):
    return database.read(lambda connection: to_views(connection, [jobs.get(connection, job_id)])[0])


def reaches(database, job_id, status):
    return until(lambda: view(database, job_id).status == status, what=status)


def trigger(database, site, **config):
    website = database.write(
        websites.create, websites.Definition(site.key, site.url("/"), config, None, "UTC"), "tests"
    )
    return database.write(websites.trigger, website.id, "tests").id


def test_a_scan_leaves_pending_rows_and_each_site_has_its_result(lexicon, database, run, new_site):
    good, bare = new_site(), new_site()
    good.fill(3)
    job_id = submit(database, good.origin, bare.origin, fetches_pages=False)
    run(job_id).join()
    job = view(database, job_id)
    assert (job.status, job.progress, job.result[good.key].urls) == ("completed", 100, 3)
    assert job.result[bare.key].error.startswith("no sitemap found")
    assert [row["status"] for row in lexicon.rows(good).values()] == ["pending"] * 3


def test_a_run_takes_more_jobs_than_fit_in_one_transaction(database, run, site):
    site.fill(1)
    job_ids = [submit(database, site.origin) for _ in range(60)]
    run(*job_ids).join()
    assert {view(database, job_id).status for job_id in job_ids} == {"completed"}
    assert site.hits("/p/") == {"/p/0": 1}


def test_a_slow_site_that_fails_later_has_its_first_stages_told_once(database, run, site):
    site.fill(2)
    site["/p/1"] = Reply(status=429, headers={"Retry-After": "86400"})
    hold = Hold(site, ["/p/1"])
    results = filter(None, run(submit(database, site.origin)).follow(1))
    early = next(results)
    hold.release()
    [final] = results
    assert (early.is_final, early.error, early.report.planned) == (False, None, 2)
    assert "asks to wait 86400 s" in final.error
    assert early.passed == list(final.reported_early) == final.passed == [Stage.DISCOVER, Stage.BATCH]


def test_only_passing_failures_are_retried(database, run, new_site):
    down, overloaded, bare = new_site(), new_site(), new_site()
    down["/robots.txt"] = overloaded["/sitemap.xml"] = Reply(status=500)
    submitted = [submit(database, site.origin) for site in (down, overloaded, bare)]
    run(*submitted).join()
    assert [view(database, job_id).status for job_id in submitted] == ["pending", "pending", "failed"]


@pytest.mark.parametrize("share_a_run", [True, False])
def test_cancelling_stops_only_the_sites_that_no_other_job_wants(lexicon, database, run, new_site, share_a_run):
    shared, own = new_site(), new_site()
    shared.fill(3000, delay=0.1)
    own.fill(3000, delay=0.1)
    leaving, staying = submit(database, shared.origin, own.origin), submit(database, shared.origin)
    for job_ids in [(leaving, staying)] if share_a_run else [(leaving,), (staying,)]:
        run(*job_ids)
    until(lambda: all(site.progress > 5 for job in (leaving, staying) for site in view(database, job).result.values()))

    database.write(lifecycle.cancel, leaving, "ada", None)
    reaches(database, leaving, "cancelled")
    asked = len(own.requests), len(shared.requests)
    until(lambda: len(shared.requests) > asked[1] + 80)
    assert len(own.requests) == asked[0]
    assert view(database, staying).status == "running"
    assert "done" in {row["status"] for row in lexicon.rows(own).values()}


def test_a_worker_writes_to_the_jobs_log_and_stops_with_it(lexicon, database, run, site):
    for path in site.fill(3000):
        site[path] = [Reply(status=500, delay=0.05), page("Second try")]
    job_id = submit(database, site.origin)
    run(job_id)
    worker = lexicon.start("worker")

    def retrying_processes():
        return {line.context["process"] for line in log_of(database, job_id) if "attempt 2" in line.message}

    until(lambda: len(retrying_processes()) == 2)
    database.write(lifecycle.cancel, job_id, "ada", None)
    until(lambda: f"{site.key}: cancelled" in worker.stderr)


@pytest.mark.parametrize(("is_terminated", "status"), [(True, "cancelled"), (False, "pending")])
def test_a_job_joins_a_run_and_shares_its_fate(database, run, new_site, is_terminated, status):
    slow, quick = new_site(), new_site()
    slow.fill(3000, delay=0.1)
    quick.fill(1)
    first, joining = submit(database, slow.origin), submit(database, quick.origin)
    crawl = run(first)
    until(lambda: slow.hits("/p/"))
    database.write(jobs.assign, [joining], "dispatch 0")
    reaches(database, joining, "completed")
    crawl.stop.set(StopReason.CANCELLED if is_terminated else StopReason.INTERRUPTED)
    crawl.join()
    assert (view(database, first).status, view(database, first).errors) == (status, [])


def test_a_job_from_the_api_is_refused_a_private_address_when_it_runs(database, run, site):
    job_id = submit(database, site.origin, through_api=True)
    run(job_id).join()
    assert (view(database, job_id).status, site.requests) == ("failed", [])
    assert "api.allow_private_networks" in view(database, job_id).error_message


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_no_pattern_or_selector_of_a_website_hangs_the_run(lexicon, database, run, new_site, monkeypatch):
    monkeypatch.setattr("lexicon_pipelines.runtime.engine.UNTRUSTED_TIME_LIMIT", 1)
    lexicon.configure(api={"allow_private_networks": True})
    backtracking, searching = new_site(), new_site()
    backtracking.sitemap(["/" + "a" * 200 + "!", "/aaa"])
    searching.fill(50, body="<p>text</p>" * 3000)
    by_pattern = trigger(database, backtracking, exclude=["^/(a+)+$"])
    by_selector = trigger(database, searching, metadata={"x": ["//p[count(//p[count(//p[count(//p) > 1]) > 1]) > 1]"]})
    run(by_pattern, by_selector).join()
    assert list(lexicon.rows(backtracking)) == ["/" + "a" * 200 + "!"]
    assert view(database, by_selector).status == "failed"
    assert "selectors took too long" in view(database, by_selector).error_message


def test_a_website_replaces_its_block_in_the_file_but_keeps_the_defaults(lexicon, database, run, site):
    site.fill(1, body="<b>bold</b>")
    block = {site.key: {"headers": {"X-File": "1"}}}
    lexicon.configure({"user_agent": "ours"}, domains=block, api={"allow_private_networks": True})
    run(trigger(database, site, headers={"x-website": "1"}, metadata={"strong": ["b"]})).join()
    sent = site.requests[-1].headers
    assert (sent["User-Agent"], sent["X-Website"], sent["X-File"]) == ("ours", "1", None)
    assert lexicon.rows(site)["/p/0"]["fields"] == [("strong", "bold")]


def test_critical_memory_stops_the_machines_lowest_job_which_resumes_later(lexicon, database, run, new_site):
    sites = low_site, *_ = new_site(), new_site(), new_site()
    holds = [Hold(site, site.fill(8)[-1:]) for site in sites]
    low, high, elsewhere = (submit(database, site.origin, priority=n) for site, n in zip(sites, (3, 8, 0), strict=True))
    readings = []

    def memory():
        return Gauge(readings.pop() if readings else 80)()

    low_run = run(low, memory=Gauge(80))
    run(high, memory=memory)
    run(elsewhere, memory=Gauge(machine="there"))
    for hold in holds:
        hold.wait()
    readings.append(96)
    low_run.join()
    assert [view(database, job).status for job in (low, high, elsewhere)] == ["pending", "running", "running"]
    stopped = database.read(jobs.get, low)
    assert (stopped.crash_count, stopped.retry_count, stopped.errors, stopped.dispatch) == (0, 0, [], None)
    assert "stopped to free memory, which is 96% full on here" in [line.message for line in log_of(database, low)]
    assert metrics(database)["memory_reliefs_total", "job_stopped"] == 1

    for hold in holds:
        hold.release()
    run(low, memory=Gauge(80)).join()
    assert (view(database, low).status, database.read(jobs.get, low).dispatch) == ("pending", None)
    for job in (high, elsewhere):
        reaches(database, job, "completed")
    run(low, memory=Gauge(69)).join()
    assert [row["status"] for row in lexicon.rows(low_site).values()] == ["done"] * 8
    assert low_site.hits()["/p/0"] == 1


def test_cancelling_a_job_spares_the_crawl_that_it_waits_for(lexicon, database, run, site):
    site.fill(40, delay=0.5)
    with ThreadPoolExecutor(1) as thread:
        job_id = submit(database, site.origin)
        by_hand = thread.submit(crawl, site.origin, max_pages=40)
        until(lambda: site.hits("/p/"))
        run(job_id)
        reaches(database, job_id, "running")
        database.write(lifecycle.cancel, job_id, "tests", None)
        reaches(database, job_id, "cancelled")
        assert by_hand.result().error is None


@on_sqlite
def test_a_job_tells_the_watches(lexicon, database, run, site, new_site):
    (hook := new_site())["/"] = Reply()
    watch = {"name": "titles", "webhook_url": hook.url("/")}
    lexicon.configure({"max_age": 0}, api={"allow_private_networks": True}, watches=[watch])
    site.fill(1)
    first = trigger(database, site)
    run(first).join()
    site["/p/0"] = page("New")
    run(database.write(websites.trigger, database.read(jobs.get, first).website_id, "tests").id).join()
    assert [change["new"] for request in hook.requests for change in json.loads(request.body)["changes"]] == ["New"]
