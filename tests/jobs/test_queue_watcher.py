from datetime import timedelta

from lexicon_pipelines.jobs.dispatching import dispatch_due_jobs
from lexicon_pipelines.jobs.queue_watcher import QueueWatcher
from lexicon_pipelines.store import jobs
from lexicon_pipelines.store.database import Database, sqlite_engine
from tests.support.jobs import submit


def ticks(watcher, polls):
    return [poll for poll in range(polls) if watcher.needs_tick()]


def test_a_job_gets_a_tick_at_once_and_none_when_it_has_a_run(database):
    watcher = QueueWatcher(database)
    assert ticks(watcher, 3) == []
    submit(database)
    assert ticks(watcher, 2) == [1]
    database.write(dispatch_due_jobs, 4)
    assert ticks(watcher, 20) == []


def test_jobs_that_are_submitted_together_get_one_tick(database):
    watcher = QueueWatcher(database)
    for _ in range(3):
        submit(database)
        assert not watcher.needs_tick()
    assert watcher.needs_tick()


def test_a_job_that_has_to_wait_gets_few_ticks_and_does_not_hide_the_next(database):
    watcher = QueueWatcher(database)
    submit(database)
    assert ticks(watcher, 40) == [1, 4, 8, 16]
    submit(database, priority=10)
    assert ticks(watcher, 2) == [1]


def test_a_job_that_is_not_due_gets_no_tick(database):
    job = database.read(jobs.get, submit(database))
    database.write(jobs.change, job, scheduled_at=job.scheduled_at + timedelta(hours=1))
    assert ticks(QueueWatcher(database), 3) == []


def test_a_database_that_fails_is_left_to_the_regular_ticks(tmp_path):
    with Database(sqlite_engine(tmp_path / "missing" / "lexicon.db")) as database:
        assert ticks(QueueWatcher(database), 2) == []
