from collections import Counter
from datetime import timedelta

from lexicon_pipelines.config.settings import Settings
from lexicon_pipelines.crawling.scheduler import SITES_AT_ONCE
from lexicon_pipelines.jobs import websites
from lexicon_pipelines.jobs.dispatching import dispatch_due_jobs, dispatch_if_memory_allows, is_dispatching
from lexicon_pipelines.store import jobs
from tests.support.jobs import submit
from tests.support.memory import Gauge


def many(count):
    return [f"site{number}.test" for number in range(count)]


def runs(database):
    return {job.id: job.dispatch for job in database.read(jobs.dispatched)}


def reschedule(database, job_id, **shift):
    job = database.read(jobs.get, job_id)
    database.write(jobs.change, job, scheduled_at=job.scheduled_at + timedelta(**shift))


def test_the_order_is_priority_then_scheduled_time_then_creation(database):
    low, first, second, overdue, high, later = (submit(database, priority=n) for n in (0, 5, 5, 5, 6, 9))
    reschedule(database, overdue, hours=-1)
    reschedule(database, later, hours=1)
    database.write(dispatch_due_jobs, 4)
    assert list(runs(database)) == [high, overdue, first, second, low]
    assert len(set(runs(database).values())) == 1


def test_many_small_jobs_fill_few_runs(database):
    for _ in range(12):
        submit(database, *many(SITES_AT_ONCE // 5))
    assert database.write(dispatch_due_jobs, 2) == 2
    assert list(Counter(runs(database).values()).values()) == [5, 5]


def test_an_urgent_job_has_a_run_of_its_own_when_all_others_wait(database):
    full, waiting = submit(database, *many(SITES_AT_ONCE)), submit(database)
    database.write(dispatch_due_jobs, 1)
    urgent, next_urgent = submit(database, priority=10), submit(database, priority=10)
    assert database.write(dispatch_due_jobs, 1) == 2
    assert list(runs(database)) == [urgent, full]
    assert runs(database)[urgent] != runs(database)[full]
    assert database.write(dispatch_due_jobs, 2) == 0
    assert len({runs(database)[job] for job in (full, waiting, urgent, next_urgent)}) == 4


def test_with_no_slot_free_a_job_joins_the_run_with_the_least_left(database):
    submitted = []
    for size in (3, 2, 1):
        submitted.append(submit(database, *many(size)))
        database.write(dispatch_due_jobs, 2)
    large, small, joined = (runs(database)[job] for job in submitted)
    assert joined == small != large


def test_no_job_starts_from_85_percent_of_memory_until_it_is_below_70(database):
    def starts_at(percent):
        job_id = submit(database)
        said.append(dispatch_if_memory_allows(database, Settings(), Gauge(percent)))
        return job_id in runs(database)

    said = []
    assert not starts_at(85)
    assert database.read(is_dispatching)
    assert [starts_at(percent) for percent in (96, 70, 69, 84)] == [False, False, True, True]
    assert said[2] == "3 due job(s) wait for memory, which is 70% full."
    assert len(runs(database)) == 5


def test_jobs_whose_runs_keep_crashing_get_separate_runs(database):
    ids = [submit(database) for _ in range(3)]
    for job_id in ids[:2]:
        database.write(jobs.change, database.read(jobs.get, job_id), crash_count=2)
    database.write(dispatch_due_jobs, 4)
    assert len({database.read(jobs.get, job_id).dispatch for job_id in ids} - {None}) == 3


def test_triggers_of_one_website_take_one_slot(database):
    def website(name):
        return database.write(websites.create, websites.Definition(name, f"{name}.test", {}, None, "UTC"), "tests").id

    ids = []
    for website_id in [website("a")] * 3 + [website("b")]:
        ids.append(database.write(websites.trigger, website_id, "tests").id)
        assert database.write(dispatch_due_jobs, 2) == 0
    assert list(Counter(database.read(jobs.get, job_id).dispatch for job_id in ids).values()) == [3, 1]
