"""Makes every change to a job's status. Each function is one transaction."""

import logging
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection

from lexicon_pipelines.base.errors import ConflictError
from lexicon_pipelines.base.logs import log_context
from lexicon_pipelines.base.wording import short_list
from lexicon_pipelines.config.settings import Jobs, Memory, Retry
from lexicon_pipelines.net.retries import backoff
from lexicon_pipelines.store import jobs, logs, monitoring
from lexicon_pipelines.store.jobs import JobRecord, JobSiteRecord
from lexicon_pipelines.store.monitoring import MemoryAction, MemoryUse, Total
from lexicon_pipelines.store.statements import now
from lexicon_pipelines.store.states import ACTIVE, UNFINISHED, JobStatus, JobType

log = logging.getLogger(__name__)

# Priorities of jobs.
URGENT = 10
DEFAULT_PRIORITY = 5
RETRY = 0

MAX_CRASHES = 5
_MAX_RETRY_DELAY = 6 * 3600
_MAX_RETRY_AFTER = 7 * 86400
_WITHOUT_A_RUN = {"dispatch": None, "process_id": None}


@dataclass(frozen=True, kw_only=True)
class NewJob:
    job_type: JobType
    targets: Mapping[str, list[str]]  # by KEY
    created_by: str
    through_api: bool
    priority: int = DEFAULT_PRIORITY
    fetches_pages: bool = True
    website_id: str | None = None
    options: dict[str, Any] | None = None  # of a seed job or an audit
    id: str = field(default_factory=lambda: str(uuid.uuid4()))


@dataclass(frozen=True)
class JobSiteResult:
    status: JobStatus
    error: str | None = None
    retryable: bool = False
    figures: dict[str, Any] = field(default_factory=dict)  # `retry_after` is a wait that the site has asked for


def submit(connection: Connection, new: NewJob) -> JobRecord:
    if existing := jobs.find(connection, new.id):
        return existing
    moment = now(connection)
    values = {name: value for name, value in vars(new).items() if name != "targets"}
    job = JobRecord(**values, trace_id=uuid.uuid4().hex, created_at=moment, scheduled_at=moment)
    jobs.add(connection, job, new.targets)
    _log(connection, job, f"submitted by {new.created_by}, for {short_list(list(new.targets))}")
    return job


def begin(connection: Connection, job_id: str, dispatch: str, run_id: str, process_id: str) -> JobRecord | None:
    """Mark a job as running. Return None if it has been cancelled or assigned to another run meanwhile."""
    job = jobs.get(connection, job_id, lock=True)
    if job.dispatch != dispatch or job.process_id not in (None, process_id):
        return None
    if job.status != JobStatus.PENDING:
        return job
    _log(connection, job, f"started in the Dagster run {run_id}")
    running = {"status": JobStatus.RUNNING, "started_at": job.started_at or now(connection)}
    return jobs.change(connection, job, **running, run_id=run_id, process_id=process_id)


def begin_site(connection: Connection, job_id: str, dispatch: str, key: str) -> None:
    if jobs.get(connection, job_id, lock=True).dispatch == dispatch:
        jobs.change_site(connection, job_id, key, status=JobStatus.RUNNING, error=None)


def end_site(connection: Connection, job_id: str, dispatch: str, key: str, result: JobSiteResult, policy: Jobs) -> None:
    """Record a site's result, and end the job if that was its last site."""
    job = jobs.get(connection, job_id, lock=True)
    if job.dispatch != dispatch:
        return
    jobs.change_site(connection, job_id, key, **vars(result), progress=100)
    level = logging.ERROR if result.status is JobStatus.FAILED else logging.INFO
    _log(connection, job, f"{key}: {result.error or result.status}", level, site=key, **result.figures)
    if failed := result.figures.get("pages", {}).get("failed"):
        _log(connection, job, f"{key}: {failed:,} of its pages have failed", logging.WARNING, site=key)
    if not jobs.unfinished_site_counts(connection, [job_id])[job_id]:
        _finish(connection, job, policy)


def cancel(connection: Connection, job_id: str, by: str, reason: str | None) -> JobRecord:
    """Cancel a job. A waiting one ends at once, and a running one when its run has stopped its sites."""
    job = jobs.get(connection, job_id, lock=True)
    if job.status not in UNFINISHED:
        raise ConflictError(f"the job {job_id} has already ended: it is {job.status}")
    if job.status == JobStatus.CANCELLING:
        return job
    _log(connection, job, f"cancelled by {by}: {reason}" if reason else f"cancelled by {by}", logging.WARNING)
    job = jobs.change(connection, job, cancelled_at=now(connection), cancelled_by=by, cancellation_reason=reason)
    if job.status == JobStatus.RUNNING:
        return jobs.change(connection, job, status=JobStatus.CANCELLING)
    return _end(connection, job, JobStatus.CANCELLED)


def retry(connection: Connection, job_id: str, by: str) -> JobRecord:
    """Queue a failed or cancelled job again, with all of its retries. Its completed sites are not crawled again."""
    job = jobs.get(connection, job_id, lock=True)
    if job.status not in (JobStatus.FAILED, JobStatus.CANCELLED):
        raise ConflictError(f"the job {job_id} is {job.status}; only a failed or cancelled one can be retried")
    jobs.change_sites(connection, job_id, (JobStatus.FAILED, JobStatus.CANCELLED), status=JobStatus.PENDING, progress=0)
    cleared = ("completed_at", "cancelled_at", "cancelled_by", "cancellation_reason", "error_message", "dead_at")
    reset = dict.fromkeys(cleared) | {"retry_count": 0, "crash_count": 0, "awaits_alert": False}
    job = jobs.change(connection, job, status=JobStatus.PENDING, priority=RETRY, scheduled_at=now(connection), **reset)
    _log(connection, job, f"retried by {by}")
    return job


def requeue(connection: Connection, job_id: str, dispatch: str, crash: str | None = None) -> None:
    """Requeue a job whose run has ended or released it, unless the job was being cancelled."""
    job = jobs.get(connection, job_id, lock=True)
    if job.dispatch != dispatch:
        return
    if job.status == JobStatus.CANCELLING:
        _end(connection, job, JobStatus.CANCELLED)
        return
    if crash:
        job = jobs.change(connection, job, crash_count=job.crash_count + 1, errors=_errors(connection, job, crash))
        if job.crash_count >= MAX_CRASHES:
            jobs.change_sites(connection, job_id, UNFINISHED, status=JobStatus.FAILED, error=crash)
            _dead_letter(connection, job, f"{crash}, {job.crash_count} times")
            return
    if crash or job.status in ACTIVE:
        _log(connection, job, f"{crash or 'its run was stopped'}; it will be resumed", logging.WARNING)
    jobs.change_sites(connection, job_id, [JobStatus.RUNNING], status=JobStatus.PENDING)
    jobs.change(connection, job, status=JobStatus.PENDING, **_WITHOUT_A_RUN)


def end_with_run(connection: Connection, job_id: str, dispatch: str) -> None:
    if jobs.get(connection, job_id, lock=True).dispatch == dispatch:
        cancel(connection, job_id, "Dagster", "its run was terminated")
        requeue(connection, job_id, dispatch)


def stop_lowest_job(connection: Connection, use: MemoryUse, policy: Memory) -> None:
    """Requeue the machine's lowest-priority job. Its run sees that it has lost the job, and stops its sites."""
    reports = monitoring.process_reports(connection)
    here = {process for process, report in reports.items() if report.machine == use.machine}
    running = [job for job in jobs.dispatched(connection) if job.status == JobStatus.RUNNING and job.process_id in here]
    if not running or not monitoring.claim_memory_action(connection, use.machine, policy):
        return
    job = jobs.get(connection, running[-1].id, lock=True)  # the last in the order of the queue
    if job.status != JobStatus.RUNNING or job.dispatch is None:
        return
    message = f"stopped to free memory, which is {use.percent:.0f}% full on {use.machine}"
    _log(connection, job, message, logging.WARNING)
    requeue(connection, job.id, job.dispatch)
    monitoring.add_totals(connection, {(Total.MEMORY_ACTIONS, MemoryAction.JOB_STOPPED): 1})


def _finish(connection: Connection, job: JobRecord, policy: Jobs) -> None:
    sites = jobs.sites(connection, [job.id])[job.id]
    failed = [site for site in sites if site.status == JobStatus.FAILED]
    if job.status == JobStatus.CANCELLING:
        _end(connection, job, JobStatus.CANCELLED)
    elif any(site.status == JobStatus.COMPLETED for site in sites):
        _end(connection, job, JobStatus.COMPLETED, error_message=_causes(failed) or None)
    elif failed:
        _fail(connection, job, failed, policy)
    else:
        cancel(connection, job.id, "an operator", "the crawls of its sites were cancelled")
        _end(connection, job, JobStatus.CANCELLED)


def _fail(connection: Connection, job: JobRecord, failed: list[JobSiteRecord], policy: Jobs) -> None:
    cause = _causes(failed)
    job = jobs.change(connection, job, errors=_errors(connection, job, cause), error_message=cause)
    retryable = [site for site in failed if site.retryable]
    if not retryable:
        _end(connection, job, JobStatus.FAILED)
    elif job.retry_count >= policy.max_retries:
        _dead_letter(connection, job, cause)
    else:
        number = job.retry_count + 1
        delay = backoff(number, Retry(initial_delay=policy.retry_delay, max_delay=_MAX_RETRY_DELAY))
        retry_after = min(site.figures.get("retry_after", 0) for site in retryable)
        delay = max(delay, min(retry_after, _MAX_RETRY_AFTER))
        _log(connection, job, f"failed; retry {number} of {policy.max_retries} in {delay:.0f} s", logging.WARNING)
        for site in retryable:
            jobs.change_site(connection, job.id, site.key, status=JobStatus.PENDING, progress=0)
        later = {"scheduled_at": now(connection) + timedelta(seconds=delay), "retry_count": number}
        jobs.change(connection, job, status=JobStatus.PENDING, priority=RETRY, **later, **_WITHOUT_A_RUN)


def _dead_letter(connection: Connection, job: JobRecord, cause: str) -> None:
    _log(connection, job, f"used up its retries, and is in the dead-letter queue: {cause}", logging.ERROR)
    monitoring.add_totals(connection, {(Total.DEAD_LETTERS, ""): 1})
    _end(connection, job, JobStatus.FAILED, error_message=cause, dead_at=now(connection), awaits_alert=True)


def _end(connection: Connection, job: JobRecord, status: JobStatus, **values: Any) -> JobRecord:
    jobs.change_sites(connection, job.id, UNFINISHED, status=JobStatus.CANCELLED)
    _log(connection, job, status, logging.ERROR if status is JobStatus.FAILED else logging.INFO)
    return jobs.change(connection, job, status=status, completed_at=now(connection), **_WITHOUT_A_RUN, **values)


def _errors(connection: Connection, job: JobRecord, cause: str) -> list[dict[str, Any]]:
    return [*job.errors, {"at": now(connection).isoformat(), "run_id": job.run_id, "error": cause}]


def _causes(failed: list[JobSiteRecord]) -> str:
    return short_list([f"{site.key}: {site.error}" for site in failed], "; ")


def _log(connection: Connection, job: JobRecord, message: str, level: int = logging.INFO, **context: Any) -> None:
    logs.append(connection, job.id, [logs.Line(message, logging.getLevelName(level), context=context)])
    with log_context(job_id=job.id, website_id=job.website_id, trace_id=job.trace_id):
        log.log(level, "job %s: %s", job.id, message)
