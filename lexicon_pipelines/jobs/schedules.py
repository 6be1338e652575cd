"""Turns schedules that are due into jobs. Websites and the sites of lexicon.yaml share the one table."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from lexicon_pipelines.base.cron import next_time
from lexicon_pipelines.config.loading import Config
from lexicon_pipelines.config.settings import Schedule
from lexicon_pipelines.jobs import lifecycle
from lexicon_pipelines.jobs.lifecycle import NewJob
from lexicon_pipelines.store import crawls, jobs, leases, schedules, websites
from lexicon_pipelines.store.schedules import ScheduleRecord, SiteSchedule, WantedSchedule
from lexicon_pipelines.store.states import JobType

log = logging.getLogger(__name__)

_CATCH_UP_WINDOW = timedelta(hours=1)
_SCHEDULES_PER_TRANSACTION = 50

_next_time = lru_cache(maxsize=2048)(next_time)  # thousands of sites may share a schedule


@dataclass
class Tick:
    submitted: list[str] = field(default_factory=list)  # KEYs
    skipped: list[str] = field(default_factory=list)  # the reasons


def set_schedule(
    connection: Connection, key: str, website_id: str | None, wanted: Schedule | None, now: datetime
) -> None:
    """Save or remove a schedule. One that has not changed keeps its next run time."""
    schedule_id = website_id or key
    stored = schedules.by_id(connection, [schedule_id]).get(schedule_id)
    if wanted is None:
        schedules.remove(connection, schedule_id)
    elif stored is None or stored.key != key or _schedule(stored) != wanted:
        first = next_time(wanted.cron, wanted.timezone, now)
        schedules.save(connection, ScheduleRecord(schedule_id, key, website_id, wanted.cron, wanted.timezone, first))


def site_schedule(key: str, stored: Sequence[WantedSchedule], config: Config | None, now: datetime) -> SiteSchedule:
    """Describe a site's schedule. A config wins over its stored copy, which only a running service keeps up to date."""
    own = [each for each in stored if each.is_of_website]
    source = "a website of the API" if own else "lexicon.yaml"
    if not own and config is None:
        own = list(stored)
    elif not own and config and key in config.sites and (configured := config.settings.schedule_of(key)):
        own = [WantedSchedule(configured.cron, configured.timezone)]
    described = [f"{each.cron} ({each.timezone}{', paused' if each.is_paused else ''})" for each in own if each.cron]
    times = [_next_time(each.cron, each.timezone, now) for each in own if each.cron and not each.is_paused]
    return SiteSchedule(f"{' and '.join(described)}, from {source}" if described else "none", min(times, default=None))


def sync_with_config(connection: Connection, config: Config, now: datetime) -> None:
    """Store the config's schedules. A website overrides the entry for its KEY, even if paused or unscheduled."""
    websites.lock_all(connection)
    stored = schedules.of_config(connection)
    own = config.sites.keys() - websites.live_keys(connection)
    for key in own | stored.keys():
        wanted = config.settings.schedule_of(key) if key in own else None
        if wanted != (_schedule(stored[key]) if key in stored else None):
            set_schedule(connection, key, None, wanted, now)


def submit_due(connection: Connection, config: Config, now: datetime) -> Tick:
    """Submit jobs for some due schedules. Their next times commit too, so a restart neither repeats nor drops one."""
    websites.lock_all(connection)
    due = schedules.due(connection, now, _SCHEDULES_PER_TRANSACTION)
    keys = {schedule.key for schedule in due}
    # An audit does not stand in for a scheduled crawl, which waits for its turn instead.
    crawled = {key for key in leases.keys_being_crawled(connection, keys) if not _is_auditing(connection, key)}
    wanted = jobs.unfinished_keys(connection, keys, except_audits=True)
    tick = Tick()
    for schedule in due:
        next_run = next_time(schedule.cron, schedule.timezone, now)
        schedules.save(connection, replace(schedule, next_run_time=next_run))
        _log_clock_change(schedule, next_run)
        missed = f"{schedule.key}: skipped the run of {schedule.next_run_time:%Y-%m-%d %H:%M} UTC"
        if next_time(schedule.cron, schedule.timezone, now - _CATCH_UP_WINDOW) > now:
            tick.skipped.append(f"{missed}, which is an hour or more late")
        elif _is_still_running(connection, schedule, crawled, wanted):
            tick.skipped.append(f"{missed}, since its last crawl has not ended")
        else:
            if now - schedule.next_run_time > timedelta(minutes=1):
                log.info("%s: catching up on the run of %s", schedule.key, schedule.next_run_time)
            lifecycle.submit(connection, _job_for(connection, schedule, config))
            tick.submitted.append(schedule.key)
    return tick


def _is_auditing(connection: Connection, key: str) -> bool:
    crawl = crawls.latest(connection, key)
    return crawl is not None and crawl.plan.options.audit


def _is_still_running(connection: Connection, schedule: ScheduleRecord, crawled: set[str], wanted: set[str]) -> bool:
    """Return whether the last crawl is unfinished. Websites that share a site queue rather than skip each other."""
    if schedule.website_id and len(websites.of_key(connection, schedule.key)) > 1:
        return bool(jobs.unfinished_of_website(connection, schedule.website_id))
    return schedule.key in crawled or schedule.key in wanted


def _job_for(connection: Connection, schedule: ScheduleRecord, config: Config) -> NewJob:
    if schedule.website_id:
        website = websites.get(connection, schedule.website_id)
        targets, priority = [website.base_url], website.config.get("priority", config.settings.defaults.priority)
    else:
        targets, priority = config.sites[schedule.key], config.settings.for_site(schedule.key).priority
    return NewJob(
        job_type=JobType.SCHEDULED,
        targets={schedule.key: targets},
        created_by="its schedule",
        through_api=schedule.website_id is not None,
        priority=4 + round(priority / 5),
        website_id=schedule.website_id,
    )


def _log_clock_change(schedule: ScheduleRecord, next_run: datetime) -> None:
    zone = ZoneInfo(schedule.timezone)
    local = next_run.astimezone(zone)
    if local.utcoffset() != schedule.next_run_time.astimezone(zone).utcoffset():
        log.info("%s: the clocks change in %s; the next run is at %s", schedule.key, schedule.timezone, local)


def _schedule(stored: ScheduleRecord) -> Schedule:
    return Schedule.model_construct(cron=stored.cron, timezone=stored.timezone)
