"""Stores when each scheduled site is crawled next."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, delete, func, select

from lexicon_pipelines.store import prepared, statements
from lexicon_pipelines.store.service_models import ObservedScheduleRow, ScheduleRow, WebsiteRow
from lexicon_pipelines.store.statements import records
from lexicon_pipelines.store.states import WebsiteStatus

_OF_WEBSITES = (
    select(WebsiteRow.key, WebsiteRow.cron_schedule, WebsiteRow.timezone, WebsiteRow.status)
    .where(WebsiteRow.deleted_at.is_(None))
    .order_by(WebsiteRow.created_at, WebsiteRow.id)
)
_OF_CONFIG = select(ScheduleRow).where(ScheduleRow.website_id.is_(None))
_OF_WEBSITES_WITH_KEY = _OF_WEBSITES.where(WebsiteRow.key == bindparam("key"))
_OF_CONFIG_WITH_KEY = _OF_CONFIG.where(ScheduleRow.id == bindparam("key"))


@dataclass(frozen=True)
class ScheduleRecord:
    id: str
    key: str
    website_id: str | None
    cron: str
    timezone: str
    next_run_time: datetime


@dataclass(frozen=True)
class WantedSchedule:
    """Holds what a website, or the config that the service last read, asks for."""

    cron: str | None
    timezone: str
    is_of_website: bool = False
    is_paused: bool = False


@dataclass(frozen=True)
class SiteSchedule:
    """Says when a site is crawled, by all of its websites or else by lexicon.yaml."""

    description: str
    next_run_time: datetime | None


def save(connection: Connection, schedule: ScheduleRecord) -> None:
    statements.put(connection, ScheduleRow, [asdict(schedule)], by=("id",))


def remove(connection: Connection, schedule_id: str) -> None:
    connection.execute(delete(ScheduleRow).where(ScheduleRow.id == schedule_id))


def by_id(connection: Connection, ids: Collection[str]) -> dict[str, ScheduleRecord]:
    found = records(connection, select(ScheduleRow).where(ScheduleRow.id.in_(ids)), ScheduleRecord)
    return {schedule.id: schedule for schedule in found}


def of_config(connection: Connection) -> dict[str, ScheduleRecord]:
    found = records(connection, _OF_CONFIG, ScheduleRecord)
    return {schedule.key: schedule for schedule in found}


def due(connection: Connection, now: datetime, limit: int) -> list[ScheduleRecord]:
    query = (
        select(ScheduleRow).where(ScheduleRow.next_run_time <= now).order_by(ScheduleRow.next_run_time, ScheduleRow.id)
    )
    return records(connection, query.limit(limit), ScheduleRecord)


def earliest(connection: Connection) -> datetime | None:
    return connection.scalar(select(func.min(ScheduleRow.next_run_time)))


def wanted(connection: Connection, key: str | None = None) -> dict[str, list[WantedSchedule]]:
    """Return the schedules of one site or of all, by KEY, with the websites that are paused or have none."""
    of_websites, of_config = (_OF_WEBSITES_WITH_KEY, _OF_CONFIG_WITH_KEY) if key else (_OF_WEBSITES, _OF_CONFIG)
    found = {
        row.key: [WantedSchedule(row.cron, row.timezone)] for row in prepared.rows(connection, of_config, {"key": key})
    }
    for row in prepared.rows(connection, of_websites, {"key": key}):
        is_paused = row.status == WebsiteStatus.PAUSED
        schedule = WantedSchedule(row.cron_schedule, row.timezone, is_of_website=True, is_paused=is_paused)
        found.setdefault(row.key, []).append(schedule)
    return found


def observed(connection: Connection) -> dict[str, SiteSchedule]:
    rows = connection.execute(select(ObservedScheduleRow))
    return {row.key: SiteSchedule(row.description, row.next_run_time) for row in rows}


def save_observed(connection: Connection, by_key: Mapping[str, SiteSchedule], dropped: Collection[str]) -> None:
    connection.execute(delete(ObservedScheduleRow).where(ObservedScheduleRow.key.in_(dropped)))
    rows = [{"key": key, **asdict(schedule)} for key, schedule in by_key.items()]
    statements.put(connection, ObservedScheduleRow, rows, by=("key",))
