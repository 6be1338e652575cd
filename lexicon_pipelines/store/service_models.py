"""Declares the service's tables: websites, schedules, jobs, their logs, tokens and counters."""

import datetime as dt
from typing import Annotated, Any

from sqlalchemy import BigInteger, ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from lexicon_pipelines.store.models import Base, Count, Error, Json, SiteId

Name = Annotated[str, mapped_column(primary_key=True)]
WebsiteId = Annotated[str, mapped_column(ForeignKey("lexicon_websites.id", ondelete="CASCADE"))]
JobId = Annotated[str, mapped_column(ForeignKey("lexicon_jobs.id", ondelete="CASCADE"), primary_key=True)]

_LIVE: dict[str, Any] = dict.fromkeys(("sqlite_where", "postgresql_where"), text("deleted_at IS NULL"))


class WebsiteRow(Base):
    __tablename__ = "lexicon_websites"
    __table_args__ = (Index(None, "name", unique=True, **_LIVE), Index(None, "base_url", unique=True, **_LIVE))

    id: Mapped[Name]
    key: Mapped[str] = mapped_column(index=True)
    name: Mapped[str]
    base_url: Mapped[str]
    config: Mapped[dict[str, Any]]
    cron_schedule: Mapped[str | None]
    timezone: Mapped[str]
    status: Mapped[str]
    version: Mapped[int]
    created_by: Mapped[str]
    created_at: Mapped[dt.datetime]
    updated_at: Mapped[dt.datetime]
    deleted_at: Mapped[dt.datetime | None]
    awaits_data_removal: Mapped[bool]


class WebsiteVersionRow(Base):
    __tablename__ = "lexicon_website_versions"

    website_id: Mapped[WebsiteId] = mapped_column(primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    definition: Mapped[dict[str, Any]]
    created_by: Mapped[str]
    created_at: Mapped[dt.datetime]


class ScheduleRow(Base):
    """Schedules a website or a site in lexicon.yaml. Its id is the website's id or the site's KEY."""

    __tablename__ = "lexicon_schedules"

    id: Mapped[Name]
    key: Mapped[str]
    website_id: Mapped[WebsiteId | None]
    cron: Mapped[str]
    timezone: Mapped[str]
    next_run_time: Mapped[dt.datetime] = mapped_column(index=True)


class ObservedScheduleRow(Base):
    """Holds the schedule that a site's partition shows, so that Dagster is told only of a change."""

    __tablename__ = "lexicon_observed_schedules"

    key: Mapped[Name]
    description: Mapped[str]
    next_run_time: Mapped[dt.datetime | None]


class JobRow(Base):
    __tablename__ = "lexicon_jobs"

    id: Mapped[Name]
    job_type: Mapped[str]
    status: Mapped[str] = mapped_column(index=True)
    priority: Mapped[int]
    fetches_pages: Mapped[bool]
    options: Mapped[dict[str, Any] | None]  # of a seed job
    through_api: Mapped[bool]
    website_id: Mapped[WebsiteId | None] = mapped_column(index=True)
    trace_id: Mapped[str]
    created_by: Mapped[str]
    created_at: Mapped[dt.datetime] = mapped_column(index=True)
    scheduled_at: Mapped[dt.datetime]
    started_at: Mapped[dt.datetime | None]
    completed_at: Mapped[dt.datetime | None]
    cancelled_at: Mapped[dt.datetime | None]
    cancelled_by: Mapped[Error | None]
    cancellation_reason: Mapped[Error | None]
    error_message: Mapped[Error | None]
    errors: Mapped[list[dict[str, Any]]] = mapped_column(Json)
    retry_count: Mapped[int]
    crash_count: Mapped[int]
    dead_at: Mapped[dt.datetime | None] = mapped_column(index=True)
    awaits_alert: Mapped[bool]
    dispatch: Mapped[str | None] = mapped_column(index=True)  # shared by the jobs of one run, before it exists
    run_id: Mapped[str | None]
    process_id: Mapped[str | None]
    last_log_id: Mapped[int]


class JobSiteRow(Base):
    __tablename__ = "lexicon_job_sites"
    __table_args__ = (Index(None, "key", "status"),)

    job_id: Mapped[JobId]
    key: Mapped[Name]
    targets: Mapped[list[str]] = mapped_column(Json)
    status: Mapped[str]
    progress: Mapped[float]
    error: Mapped[Error | None]
    retryable: Mapped[bool]
    figures: Mapped[dict[str, Any]]


class LogLineRow(Base):
    """Holds a line of a job's log. PostgreSQL partitions the table by month, so the time is part of the key."""

    __tablename__ = "lexicon_logs"
    __table_args__ = ({"postgresql_partition_by": "RANGE (created_at)"},)

    job_id: Mapped[JobId]
    id: Mapped[int] = mapped_column(primary_key=True)
    created_at: Mapped[dt.datetime] = mapped_column(primary_key=True, index=True)
    log_level: Mapped[str]
    step_name: Mapped[str | None]
    message: Mapped[Error]
    context: Mapped[dict[str, Any]]


class TokenRow(Base):
    __tablename__ = "lexicon_tokens"

    digest: Mapped[bytes] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    created_at: Mapped[dt.datetime]


class CounterRow(Base):
    """Holds a total over all processes, for Prometheus."""

    __tablename__ = "lexicon_counters"

    name: Mapped[Name]
    label: Mapped[Name]
    value: Mapped[float]


class WatchCursorRow(Base):
    """Records how far a watch has been sent a site's changes. It holds no URL, which is a secret."""

    __tablename__ = "lexicon_watch_cursors"

    site_id: Mapped[SiteId] = mapped_column(primary_key=True)
    watch: Mapped[str] = mapped_column(primary_key=True)
    config_file: Mapped[str]  # where the watch was last seen
    change_id: Mapped[int] = mapped_column(BigInteger)  # the last that was delivered, or passed over
    used_at: Mapped[dt.datetime]
    failures: Mapped[Count]  # in a row
    error: Mapped[Error | None]
    failing_since: Mapped[dt.datetime | None]
    retry_at: Mapped[dt.datetime | None]  # for the service; a crawl does not wait for it
    claim: Mapped[str | None]  # of whoever is sending; it expires soon after `used_at`
    claimed_by: Mapped[str | None]  # that process's identity
