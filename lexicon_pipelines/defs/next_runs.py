"""Keeps the schedule and next run on each site's partition true between its crawls."""

from collections.abc import Collection
from datetime import datetime

from dagster import DagsterInstance
from sqlalchemy import Connection

from lexicon_pipelines.catalog.sites import schedule_record
from lexicon_pipelines.config.loading import Config
from lexicon_pipelines.defs.events import observations
from lexicon_pipelines.jobs.schedules import site_schedule
from lexicon_pipelines.store import crawls, jobs, schedules, statements
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.schedules import SiteSchedule

_SITES_PER_TICK = 500  # Dagster ends a tick after a minute


def observe_schedules(
    instance: DagsterInstance, database: Database, config: Config, partitions: Collection[str]
) -> int:
    """Report each schedule that its partition does not show, and return their number."""
    changed, carried, dropped = database.read(_differences, config, partitions)
    for key, schedule in changed.items():
        for observation in observations(schedule_record(key, schedule)):
            instance.report_runless_asset_event(observation)
    if changed or carried or dropped:  # only after the events, so that a crash repeats one rather than loses it
        database.write(schedules.save_observed, changed | carried, dropped)
    return len(changed)


def _differences(
    connection: Connection, config: Config, partitions: Collection[str]
) -> tuple[dict[str, SiteSchedule], dict[str, SiteSchedule], list[str]]:
    """Return the schedules to report, those that a crawl has reported, and the KEYs that have lost their partition."""
    now, observed = statements.now(connection), schedules.observed(connection)
    stored = schedules.wanted(connection)

    def schedule_at(key: str, moment: datetime) -> SiteSchedule:
        return site_schedule(key, stored.get(key, ()), config, moment)

    # Sites seen before come first, so that a change does not wait behind thousands of new ones.
    keys = [key for key in dict.fromkeys([*observed, *stored, *config.sites]) if key in partitions]
    current = {key: schedule for key in keys if (schedule := schedule_at(key, now)) != observed.get(key)}
    moved = {key for key, new in current.items() if key in observed and observed[key].description == new.description}
    # A schedule that has fired needs no event of its own, since the crawl that it starts reports the next run.
    waiting = jobs.unfinished_keys(connection, moved)
    ends = crawls.last_ends(connection, moved - waiting)
    carried = {key: current[key] for key, end in ends.items() if schedule_at(key, end) == current[key]}
    changed = [key for key in current if key not in waiting and key not in carried]
    dropped = [key for key in observed if key not in partitions]
    return {key: current[key] for key in changed[:_SITES_PER_TICK]}, carried, dropped
