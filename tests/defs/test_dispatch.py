"""The sensor, on runs that are put into each state by hand."""

import itertools
import signal
import uuid

import dagster as dg
import pytest

from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling import supervision
from lexicon_pipelines.definitions import defs
from lexicon_pipelines.defs.assets import crawl_job
from lexicon_pipelines.defs.instance import DISPATCH_TAG
from lexicon_pipelines.jobs import lifecycle
from lexicon_pipelines.store import jobs, leases
from tests.support.jobs import submit
from tests.support.waiting import until

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def tick(dagster):
    return dagster.tick("waiting_jobs")


def create_run(dagster, status):
    [request] = tick(dagster).run_requests
    job = defs.resolve_job_def(crawl_job.name)
    run = dagster.instance.create_run_for_job(job, run_config=request.run_config, tags=request.tags)
    dagster.instance.run_storage.delete_run(run.run_id)
    return dagster.instance.add_run(run.with_status(dg.DagsterRunStatus[status]).with_job_origin(None))


def test_an_idle_tick_says_why_and_a_lost_request_is_made_again(dagster, database):
    assert tick(dagster).skip_reason.skip_message == "No job is due."
    submit(database)
    assert tick(dagster).run_requests == tick(dagster).run_requests != []
    create_run(dagster, "STARTED")
    assert not tick(dagster).run_requests


@pytest.mark.parametrize(
    ("status", "process_lives", "outcome"),
    [
        ("STARTED", True, ("running", 0)),
        ("STARTED", False, ("pending", 1)),
        ("FAILURE", True, ("pending", 1)),
        ("CANCELING", False, ("cancelled", 0)),
        ("CANCELED", True, ("cancelled", 0)),
    ],
)
def test_jobs_follow_their_run(dagster, database, status, process_lives, outcome):
    submitted = [submit(database), submit(database)]
    run = create_run(dagster, status)
    if process_lives:
        database.write(leases.heartbeat, "process", 600)
    for job_id in submitted:
        database.write(lifecycle.begin, job_id, run.tags[DISPATCH_TAG], run.run_id, "process")
    requests = tick(dagster).run_requests or []
    assert [(job.status, job.crash_count) for job in (database.read(jobs.get, each) for each in submitted)] == [
        outcome
    ] * 2
    assert len(requests) == outcome[1]


def test_a_run_that_never_starts_is_replaced(dagster, database, monkeypatch):
    submit(database)
    run = create_run(dagster, "STARTING")
    assert not tick(dagster).run_requests
    monkeypatch.setattr("lexicon_pipelines.defs.dispatch._START_TIMEOUT", -1)
    assert len(tick(dagster).run_requests) == 1
    assert dagster.instance.get_run_by_id(run.run_id).is_failure


@pytest.mark.parametrize("is_terminated_first", [False, True], ids=["alone", "after a cancel"])
def test_a_signal_amid_the_events_loses_none_of_the_sites_that_have_ended(
    dagster, database, new_site, monkeypatch, is_terminated_first
):
    monkeypatch.setattr(supervision, "_SECONDS_BETWEEN_REPORTS", 0)
    sites = [new_site() for _ in range(3)]
    for site in sites:
        site.fill(2)
    submitted = [submit(database, site.origin) for site in sites]
    run_id, events = str(uuid.uuid4()), itertools.count()

    def fall_behind(entry):
        if entry.dagster_event_type != dg.DagsterEventType.ASSET_MATERIALIZATION:
            return
        until(lambda: all(database.read(jobs.get, each).status == "completed" for each in submitted))
        if (number := next(events)) == 0 and is_terminated_first:
            dagster.instance.report_run_canceling(dagster.instance.get_run_by_id(run_id))
        if number == (len(Stage) if is_terminated_first else 0):
            signal.raise_signal(signal.SIGTERM)

    dagster.instance.add_event_listener(run_id, fall_behind)
    [request] = tick(dagster).run_requests
    job = defs.resolve_job_def(crawl_job.name)
    result = job.execute_in_process(request.run_config, dagster.instance, run_id=run_id, raise_on_error=False)

    assert not result.success
    for stage in Stage:
        assert dagster.statuses(stage.value) == {site.key: "MATERIALIZED" for site in sites}
