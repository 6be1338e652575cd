from dataclasses import replace

import pytest

from lexicon_pipelines.base.errors import ConflictError
from lexicon_pipelines.config.settings import Jobs
from lexicon_pipelines.jobs import lifecycle
from lexicon_pipelines.jobs.maintenance import send_alerts
from lexicon_pipelines.store import jobs, logs, statements
from tests.support.jobs import DONE, DOWN, NO_SITEMAP, attempt, log_of, start, submit
from tests.support.site import Reply


def test_a_batch_survives_its_bad_sites(database):
    job = attempt(database, submit(database, "a.test", "b.test"), DOWN, DONE)
    assert (job.status, job.error_message) == ("completed", "a.test: the site is down")


def test_a_permanent_failure_is_not_retried(database):
    job = attempt(database, submit(database), NO_SITEMAP)
    assert (job.status, job.retry_count, job.dead_at) == ("failed", 0, None)


def test_a_transient_failure_backs_off_and_ends_as_a_dead_letter_with_every_error(database):
    job_id = submit(database, "a.test", "b.test", priority=10)
    for endings, delay in (((DOWN, NO_SITEMAP), 100), ((DOWN,), 200)):
        job = attempt(database, job_id, *endings, max_retries=2, retry_delay=100)
        assert (job.status, job.priority, job.dispatch) == ("pending", 0, None)
        assert 0.9 * delay < (job.scheduled_at - database.read(statements.now)).total_seconds() <= 1.2 * delay
    job = attempt(database, job_id, DOWN, max_retries=2)
    assert (job.status, job.awaits_alert) == ("failed", True)
    assert [failure["error"] for failure in job.errors] == ["a.test: the site is down; b.test: no sitemap"] * 3
    assert "dead-letter queue" in log_of(database, job_id)[-2].message

    retried = database.write(lifecycle.retry, job_id, "ada")
    assert (retried.status, retried.dead_at, retried.retry_count, len(retried.errors)) == ("pending", None, 0, 3)
    with pytest.raises(ConflictError, match="is pending"):
        database.write(lifecycle.retry, job_id, "ada")


def test_a_job_that_keeps_crashing_its_run_is_a_dead_letter(database):
    job_id, statuses = submit(database), []
    for _ in range(lifecycle.MAX_CRASHES):
        start(database, job_id)
        database.write(lifecycle.requeue, job_id, "dispatch", "its run crashed")
        statuses.append(database.read(jobs.get, job_id).status)
    assert statuses == ["pending"] * 4 + ["failed"]
    assert database.read(jobs.get, job_id).dead_at


def test_a_run_that_has_lost_a_job_changes_nothing(database):
    job_id = submit(database)
    start(database, job_id, "first")
    database.write(lifecycle.requeue, job_id, "first", "its run crashed")
    start(database, job_id, "second")
    database.write(lifecycle.end_site, job_id, "first", "a.test", DONE, Jobs())
    database.write(lifecycle.end_with_run, job_id, "first")
    assert database.read(jobs.get, job_id).status == "running"


def test_a_cancelled_job_neither_starts_nor_takes_more_lines(database):
    job_id = submit(database)
    database.write(jobs.assign, [job_id], "dispatch")
    database.write(lifecycle.cancel, job_id, "ada", "a mistake")
    assert database.write(lifecycle.begin, job_id, "dispatch", "run", "process") is None
    database.write(logs.append, job_id, [logs.Line("late")])
    assert [line.message for line in log_of(database, job_id)[1:]] == ["cancelled by ada: a mistake", "cancelled"]


def test_an_alert_is_sent_until_the_webhook_takes_it(database, site, monkeypatch):
    site["/secret"] = [Reply(status=500), Reply()]
    attempt(database, submit(database), DOWN, max_retries=0)
    monkeypatch.delenv("HOOK", raising=False)
    assert send_alerts(database, "${ENV.HOOK}") == (0, 1)  # an error would keep the sensor from the watches' changes
    monkeypatch.setenv("HOOK", site.url("/secret"))
    assert [send_alerts(database, "${ENV.HOOK}") for _ in range(3)] == [(0, 1), (1, 0), (0, 0)]
    assert b"the site is down" in site.requests[1].body


def test_a_retry_waits_as_long_as_the_site_has_asked(database):
    job = attempt(database, submit(database), replace(DOWN, figures={"retry_after": 3600}), retry_delay=1)
    assert 3600 <= (job.scheduled_at - job.created_at).total_seconds() < 3700


def test_failed_pages_are_a_warning_in_the_log(database):
    job = attempt(database, submit(database), replace(DONE, figures={"pages": {"failed": 5}}))
    warned = [line.message for line in log_of(database, job.id) if line.log_level == "WARNING"]
    assert warned == ["a.test: 5 of its pages have failed"]
