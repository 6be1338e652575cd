"""Runs of jobs, started and re-executed with the config and tags that the daemon and the UI give them."""

import threading

import pytest

from lexicon_pipelines.definitions import defs
from lexicon_pipelines.defs.instance import SITES_TAG, jobs_tags, sites_tag, tagged_jobs
from lexicon_pipelines.jobs import lifecycle
from lexicon_pipelines.store import flags, jobs
from lexicon_pipelines.store.statements import now
from tests.support.holding import Hold
from tests.support.jobs import submit
from tests.support.waiting import until


@pytest.fixture
def lexicon(lexicon, database_url, monkeypatch):
    if database_url:
        monkeypatch.setenv("LEXICON_DATABASE_URL", database_url)
    return lexicon


def execute(dagster, config, tags):
    job = defs.resolve_job_def("crawl_job")
    result = job.execute_in_process(config, dagster.instance, tags=tags, raise_on_error=False)
    return result, dagster.instance.get_run_by_id(result.run_id)


def run_due_jobs(dagster):
    [request] = dagster.tick("waiting_jobs").run_requests
    assert SITES_TAG in request.tags
    return execute(dagster, request.run_config, request.tags)


def cause(result):
    return result.failure_data_for_node("crawl").user_failure_data.description


def test_a_run_names_and_repeats_its_jobs_until_they_are_pruned(dagster, database, new_site):
    first, late = new_site(), new_site()
    first.fill(2)
    late.fill(2)
    hold = Hold(first, ["/p/1"])
    submitted = [submit(database, first.origin)]

    def join_the_run():
        hold.wait()
        submitted.append(submit(database, late.origin, fetches_pages=False))
        database.write(jobs.assign, submitted[1:], database.read(jobs.get, submitted[0]).dispatch)
        until(lambda: late.hits("/sitemap.xml"))
        hold.release()

    threading.Thread(target=join_the_run, daemon=True).start()
    result, run = run_due_jobs(dagster)
    assert result.success
    assert run.tags[SITES_TAG] == f"{first.key}, {late.key}"

    database.write(jobs.change, database.read(jobs.get, submitted[1]), run_id="a later run")
    before = [database.read(jobs.get, each) for each in submitted]
    first.fill(3)
    assert execute(dagster, run.run_config, run.tags)[0].success
    assert (first.hits("/p/2"), late.hits("/sitemap.xml"), late.hits("/p/")) == ({"/p/2": 1}, {"/sitemap.xml": 2}, {})
    assert [database.read(jobs.get, each) for each in submitted] == before

    assert database.write(jobs.remove_ended, database.read(now).replace(year=3000), 9) == 2
    assert "no longer stored" in cause(execute(dagster, run.run_config, run.tags)[0])


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_repeat_keeps_the_apis_targets_from_private_addresses(dagster, database, site):
    site.fill(1)
    submit(database, site.origin, through_api=True)
    result, run = run_due_jobs(dagster)
    repeat, _ = execute(dagster, run.run_config, {})  # as from the launchpad
    assert "private" in cause(repeat)
    assert cause(repeat) == cause(result)
    assert site.requests == []


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_cancelled_job_leaves_its_run_green_and_one_without_a_plan_does_not(lexicon, dagster, database, site):
    site.fill(2)
    hold = Hold(site, ["/p/1"])
    job_id = submit(database, site.origin)

    def cancel():
        hold.wait()
        database.write(lifecycle.cancel, job_id, "tests", None)
        until(lambda: database.read(jobs.get, job_id).status == "cancelled")
        hold.release()

    threading.Thread(target=cancel, daemon=True).start()
    assert run_due_jobs(dagster)[0].success

    submit(database, site.origin, options={"version": 1, "workflow": {"no_such_setting": 1}})
    result, _ = run_due_jobs(dagster)
    assert "no_such_setting" in cause(result)
    [flag] = database.read(flags.of_sites)[site.key]
    assert (flag.check, "no_such_setting" in flag.message) == ("crawl_failed", True)
    assert [check.passed for check in result.get_asset_check_evaluations()] == [False] * 3


def test_the_tags_of_a_large_run_are_short():
    job_ids = [f"{number:036}" for number in range(1000)]
    assert tagged_jobs(jobs_tags(job_ids)) == job_ids
    assert max(map(len, jobs_tags(job_ids).values())) < 2000
    assert sites_tag([f"{number}.test" for number in range(1000)]) == {SITES_TAG: "0.test, 1.test, 2.test and 997 more"}
