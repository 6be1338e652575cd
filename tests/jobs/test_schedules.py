"""The clock is passed in, so days go by in an instant."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.jobs import lifecycle, websites
from lexicon_pipelines.jobs.schedules import submit_due, sync_with_config
from lexicon_pipelines.store import jobs, schedules
from lexicon_pipelines.store.statements import Window
from lexicon_pipelines.store.states import WebsiteStatus
from tests.support.crawler import on_sqlite
from tests.support.holding import Hold
from tests.support.in_process import JobRun
from tests.support.jobs import submit_audit

NOON = datetime(2026, 6, 1, 12, tzinfo=UTC)


@pytest.fixture
def tick(lexicon, database):
    """Like the sensor, it keeps nothing between calls, so each call is also a restart."""

    def at(moment, *, ends_jobs=True):
        config = load_config(lexicon.folder / "lexicon.yaml")
        database.write(sync_with_config, config, moment)
        firing = database.write(submit_due, config, moment)
        for job in database.read(jobs.search, Window(100), status="pending").items if ends_jobs else ():
            database.write(lifecycle.cancel, job.id, "tests", None)
        return firing

    return at


def schedule(lexicon, cron, timezone="UTC", **block):
    lexicon.configure(domains={"a.test": {"schedule": {"cron": cron, "timezone": timezone}, **block}})


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("start", "hours", "cron", "fired"),
    [
        ("2026-03-28T00:00Z", 51, "30 2 * * *", ["28 02:30 CET", "29 03:00 CEST", "30 02:30 CEST"]),
        ("2026-10-24T00:00Z", 51, "30 2 * * *", ["24 02:30 CEST", "25 02:30 CEST", "26 02:30 CET"]),
        ("2026-03-28T23:30Z", 3, "@hourly", ["29 01:00 CET", "29 03:00 CEST", "29 04:00 CEST"]),
        ("2026-10-24T23:30Z", 3, "@hourly", ["25 02:00 CEST", "25 02:00 CET", "25 03:00 CET"]),
    ],
)
def test_no_run_is_doubled_or_missed_when_the_clocks_change(lexicon, tick, start, hours, cron, fired):
    schedule(lexicon, cron, "Europe/Berlin")
    moments = [datetime.fromisoformat(start) + timedelta(minutes=30 * step) for step in range(2 * hours)]
    local = [moment.astimezone(ZoneInfo("Europe/Berlin")) for moment in moments for _ in "12" if tick(moment).submitted]
    assert [f"{moment:%d %R %Z}" for moment in local] == fired


@pytest.mark.parametrize(
    ("cron", "minutes_late", "runs"), [("0 13 * * *", 59, 1), ("0 13 * * *", 61, 0), ("@hourly", 24 * 60 + 10, 1)]
)
def test_less_than_an_hour_late_is_caught_up_once(lexicon, tick, cron, minutes_late, runs):
    schedule(lexicon, cron)
    tick(NOON)
    back = NOON + timedelta(minutes=60 + minutes_late)
    firing = tick(back)
    assert (len(firing.submitted), ["late" in why for why in firing.skipped]) == (runs, [True] * (1 - runs))
    assert not tick(back + timedelta(seconds=5)).submitted


def test_a_site_that_is_still_running_is_skipped(lexicon, tick):
    schedule(lexicon, "@hourly")
    firings = [tick(NOON + timedelta(hours=hours), ends_jobs=False) for hours in range(3)]
    assert [firing.submitted for firing in firings] == [[], ["a.test"], []]
    assert "has not ended" in firings[2].skipped[0]


@on_sqlite
def test_an_audit_makes_no_schedule_skip_its_run(lexicon, tick, database, site):
    hold = Hold(site, site.fill(1))
    lexicon.configure(domains={site.key: {"url": site.origin, "schedule": {"cron": "@hourly"}}})
    tick(NOON)
    database.write(jobs.assign, [submit_audit(database, site.origin)], "dispatch")
    run = JobRun(Environment.read(), database, "dispatch")
    hold.wait()
    firings = [tick(NOON + timedelta(hours=hours), ends_jobs=False) for hours in (1, 2)]
    hold.release()
    run.join()
    assert [firing.submitted for firing in firings] == [[site.key], []]


def test_the_default_schedule_covers_the_targets_file_and_a_block_can_opt_out(lexicon, tick, database):
    (lexicon.folder / "sites.txt").write_text("listed.test\n")
    domains = {"low.test": {"priority": 0}, "high.test": {"priority": 10}, "never.test": {"schedule": None}}
    lexicon.configure({"schedule": {"cron": "@hourly"}}, targets_file="sites.txt", domains=domains)
    tick(NOON)
    assert tick(NOON + timedelta(hours=1)).submitted == ["high.test", "listed.test", "low.test"]
    assert [job.priority for job in database.read(jobs.search, Window(9)).items] == [4, 5, 6]

    lexicon.configure()
    tick(NOON + timedelta(hours=1))
    assert database.read(schedules.earliest) is None


def test_a_website_takes_the_place_of_the_files_entry(lexicon, tick, database):
    schedule(lexicon, "@hourly")
    tick(NOON)
    website = database.write(websites.create, websites.Definition("A", "a.test/", {}, "@yearly", "UTC"), "tests")
    database.write(websites.set_status, website.id, WebsiteStatus.PAUSED)
    assert not tick(NOON + timedelta(hours=1)).submitted

    database.write(websites.delete, website.id, "tests", with_data=False)
    assert [tick(NOON + timedelta(hours=hours)).submitted for hours in (1, 2)] == [[], ["a.test"]]
