"""Stores jobs and their sites. `jobs/lifecycle.py` decides what may happen to them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from lexicon_pipelines.base.errors import NotFoundError
from lexicon_pipelines.store import statements
from lexicon_pipelines.store.service_models import JobRow, JobSiteRow
from lexicon_pipelines.store.statements import Paginated, Window, paginate, records
from lexicon_pipelines.store.states import UNFINISHED, JobStatus, JobType


@dataclass(frozen=True, kw_only=True)
class JobRecord:
    id: str
    job_type: str
    status: str = JobStatus.PENDING
    priority: int
    fetches_pages: bool
    options: dict[str, Any] | None = None
    through_api: bool
    website_id: str | None
    trace_id: str
    created_by: str
    created_at: datetime
    scheduled_at: datetime
    started_at: datetime | None = None
    completed_at: datetime | None = None
    cancelled_at: datetime | None = None
    cancelled_by: str | None = None
    cancellation_reason: str | None = None
    error_message: str | None = None
    errors: list[dict[str, Any]] = field(default_factory=list)  # of every attempt
    retry_count: int = 0
    crash_count: int = 0
    dead_at: datetime | None = None
    awaits_alert: bool = False
    dispatch: str | None = None
    run_id: str | None = None
    process_id: str | None = None
    last_log_id: int = 0


@dataclass(frozen=True)
class JobSiteRecord:
    job_id: str
    key: str
    targets: list[str]
    status: str = JobStatus.PENDING
    progress: float = 0
    error: str | None = None
    retryable: bool = False
    figures: dict[str, Any] = field(default_factory=dict)


_QUEUE_ORDER = (JobRow.priority.desc(), JobRow.scheduled_at, JobRow.created_at, JobRow.id)
_IS_QUEUED = (JobRow.status == JobStatus.PENDING, JobRow.dispatch.is_(None), JobRow.scheduled_at <= bindparam("now"))
_QUEUE_STATE = select(func.count(), func.max(JobRow.scheduled_at)).where(*_IS_QUEUED)


def add(connection: Connection, job: JobRecord, targets: Mapping[str, list[str]]) -> None:
    connection.execute(insert(JobRow), asdict(job))
    connection.execute(insert(JobSiteRow), [asdict(JobSiteRecord(job.id, key, targets[key])) for key in targets])


def find(connection: Connection, job_id: str) -> JobRecord | None:
    return next(iter(records(connection, select(JobRow).where(JobRow.id == job_id), JobRecord)), None)


def get(connection: Connection, job_id: str, *, lock: bool = False) -> JobRecord:
    query = select(JobRow).where(JobRow.id == job_id)
    if found := records(connection, query.with_for_update(key_share=True) if lock else query, JobRecord):
        return found[0]
    raise NotFoundError(f"there is no job {job_id}")


def change(connection: Connection, job: JobRecord, **values: Any) -> JobRecord:
    connection.execute(update(JobRow).where(JobRow.id == job.id).values(values))
    return replace(job, **values)


def search(connection: Connection, /, window: Window, **filters: object) -> Paginated[JobRecord]:
    """Return the matching jobs, the newest first. A filter of None matches all."""
    query = select(JobRow).filter_by(**{name: value for name, value in filters.items() if value is not None})
    return paginate(connection, query.order_by(JobRow.created_at.desc(), JobRow.id), window, JobRecord)


def dead_letters(connection: Connection, window: Window) -> Paginated[JobRecord]:
    query = select(JobRow).where(JobRow.dead_at.is_not(None)).order_by(JobRow.dead_at.desc(), JobRow.id)
    return paginate(connection, query, window, JobRecord)


def awaiting_alert(connection: Connection) -> list[JobRecord]:
    query = select(JobRow).where(JobRow.dead_at.is_not(None), JobRow.awaits_alert).order_by(JobRow.dead_at)
    return records(connection, query, JobRecord)


def queue(connection: Connection, now: datetime, limit: int) -> list[JobRecord]:
    """Return the jobs that are due and have no run, in the order in which they are to get one."""
    due = select(JobRow).where(*_IS_QUEUED).params(now=now)
    return records(connection, due.order_by(*_QUEUE_ORDER).limit(limit).with_for_update(key_share=True), JobRecord)


def queue_state(connection: Connection) -> tuple[int, datetime | None]:
    """Return how many jobs `queue` has and when the last became due, which together change whenever it gains one."""
    count, last = connection.execute(_QUEUE_STATE, {"now": statements.now(connection)}).one()
    return count, last


def dispatched(connection: Connection, dispatch: str | None = None) -> list[JobRecord]:
    """Return the unfinished jobs of one run, or of all runs."""
    belongs = JobRow.dispatch == dispatch if dispatch else JobRow.dispatch.is_not(None)
    return records(connection, select(JobRow).where(belongs).order_by(*_QUEUE_ORDER), JobRecord)


def of_run(connection: Connection, run_id: str | None, job_ids: Collection[str]) -> list[JobRecord]:
    """Return the jobs that this run was the last to work on, and those with these ids that still exist."""
    belongs = JobRow.id.in_(job_ids) | (JobRow.run_id == run_id) if run_id else JobRow.id.in_(job_ids)
    return records(connection, select(JobRow).where(belongs).order_by(*_QUEUE_ORDER), JobRecord)


def assign(connection: Connection, job_ids: Collection[str], dispatch: str) -> None:
    connection.execute(update(JobRow).where(JobRow.id.in_(job_ids)).values(dispatch=dispatch))


def unfinished_of_website(connection: Connection, website_id: str) -> list[str]:
    query = select(JobRow.id).where(JobRow.website_id == website_id, JobRow.status.in_(UNFINISHED))
    return list(connection.scalars(query.order_by(JobRow.id)))


def count_by_status(connection: Connection) -> dict[str, int]:
    counted = dict(connection.execute(select(JobRow.status, func.count()).group_by(JobRow.status)).all())
    return {status.value: counted.get(status, 0) for status in JobStatus}


def remove_ended(connection: Connection, before: datetime, limit: int) -> int:
    """Delete old jobs that have ended, except dead letters, which stay until someone has dealt with them."""
    old = select(JobRow.id).where(JobRow.created_at < before, JobRow.completed_at < before, JobRow.dead_at.is_(None))
    return connection.execute(delete(JobRow).where(JobRow.id.in_(old.limit(limit)))).rowcount


def sites(connection: Connection, job_ids: Collection[str]) -> dict[str, list[JobSiteRecord]]:
    found: dict[str, list[JobSiteRecord]] = {job_id: [] for job_id in job_ids}
    query = select(JobSiteRow).where(JobSiteRow.job_id.in_(job_ids)).order_by(JobSiteRow.key)
    for site in records(connection, query, JobSiteRecord):
        found[site.job_id].append(site)
    return found


def unfinished_site_counts(connection: Connection, job_ids: Collection[str]) -> dict[str, int]:
    unfinished = (JobSiteRow.job_id.in_(job_ids), JobSiteRow.status.in_(UNFINISHED))
    counted = connection.execute(select(JobSiteRow.job_id, func.count()).where(*unfinished).group_by(JobSiteRow.job_id))
    return dict.fromkeys(job_ids, 0) | dict(counted.all())


def change_site(connection: Connection, job_id: str, key: str, **values: Any) -> None:
    connection.execute(update(JobSiteRow).where(JobSiteRow.job_id == job_id, JobSiteRow.key == key).values(values))


def change_sites(connection: Connection, job_id: str, statuses: Collection[JobStatus], **values: Any) -> None:
    connection.execute(
        update(JobSiteRow).where(JobSiteRow.job_id == job_id, JobSiteRow.status.in_(statuses)).values(values)
    )


def save_progress(connection: Connection, progress: Sequence[tuple[str, str, float]]) -> None:
    """Save the progress of running sites, each given as a job id, a KEY and a percentage."""
    running = update(JobSiteRow).where(
        JobSiteRow.job_id == bindparam("job"),
        JobSiteRow.key == bindparam("site"),
        JobSiteRow.status == JobStatus.RUNNING,
    )
    connection.execute(running, [{"job": job, "site": key, "progress": done} for job, key, done in sorted(progress)])


def unfinished_keys(
    connection: Connection, keys: Collection[str], *, except_by_process: str | None = None, except_audits: bool = False
) -> set[str]:
    """Return the KEYs that a waiting or running job has yet to finish."""
    query = select(JobSiteRow.key).join(JobRow).where(JobSiteRow.key.in_(keys), JobSiteRow.status.in_(UNFINISHED))
    query = query.where(JobRow.status != JobStatus.CANCELLING)
    if except_by_process:
        query = query.where(JobRow.process_id.is_distinct_from(except_by_process))
    if except_audits:
        query = query.where(JobRow.job_type != JobType.AUDIT)
    return set(connection.scalars(query))


def running_on(connection: Connection, keys: Collection[str]) -> list[tuple[str, str]]:
    """Return pairs of a KEY and the id of a job that is crawling it."""
    query = select(JobSiteRow.key, JobSiteRow.job_id).where(
        JobSiteRow.key.in_(keys), JobSiteRow.status == JobStatus.RUNNING
    )
    return [(key, job_id) for key, job_id in connection.execute(query)]
