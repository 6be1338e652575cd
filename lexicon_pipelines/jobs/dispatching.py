"""Decides which jobs share a run. A dispatch is the id that they have in common, and the run key of that run."""

import uuid
from collections import Counter

from sqlalchemy import Connection

from lexicon_pipelines.config.settings import Settings
from lexicon_pipelines.crawling.scheduler import SITES_AT_ONCE
from lexicon_pipelines.jobs.lifecycle import URGENT
from lexicon_pipelines.runtime.machine import Sampler, sample_memory
from lexicon_pipelines.runtime.memory import log_pressure_change
from lexicon_pipelines.store import jobs, monitoring, schema, signals
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.jobs import JobRecord
from lexicon_pipelines.store.monitoring import Pressure
from lexicon_pipelines.store.statements import now
from lexicon_pipelines.store.states import JobStatus, JobType

_JOBS_PER_TRANSACTION = 1000
_MAX_SHARED_RUN_CRASHES = 2
_HEARTBEAT = "dispatcher"
_HEARTBEAT_TIMEOUT = 30


def is_dispatching(connection: Connection) -> bool:
    """Return whether the dispatcher's heartbeat is fresh, which takes the daemon, the code server and the sensor."""
    return bool(signals.get(connection, [_HEARTBEAT]))


def clear_dispatcher_heartbeat(connection: Connection) -> None:
    signals.remove(connection, _HEARTBEAT)


def dispatch_if_memory_allows(database: Database, settings: Settings, sampler: Sampler = sample_memory) -> str:
    """Dispatch the due jobs unless memory is short, and return a message that says what the rest wait for."""
    use = sampler()
    before, pressure = database.write(monitoring.record_use, use, settings.memory)
    log_pressure_change(use, before, pressure, settings.memory)
    is_paused = pressure is not Pressure.NORMAL
    waiting = database.write(dispatch_due_jobs, settings.jobs.max_runs, is_paused=is_paused)
    if not waiting:
        return "No job is due."
    cause = f"memory, which is {use.percent:.0f}% full" if is_paused else "a free run"
    return f"{waiting:,} due job(s) wait for {cause}."


def dispatch_due_jobs(connection: Connection, max_runs: int, *, is_paused: bool = False) -> int:
    """Assign due jobs to runs, and return the number that have to go on waiting.

    Urgent jobs get a run each, in slots of their own. The others fill a new run. When their slots are taken, they join
    the run that has the fewest sites left, so that a few huge sites cannot hold up all small ones.
    """
    schema.wait_for_lock(connection, b"queue")
    signals.put(connection, {_HEARTBEAT: {}}, _HEARTBEAT_TIMEOUT)
    active = [job for job in jobs.dispatched(connection) if job.status != JobStatus.CANCELLING]
    due = jobs.queue(connection, now(connection), _JOBS_PER_TRANSACTION)
    if is_paused:
        return len(due)
    sizes = jobs.unfinished_site_counts(connection, [job.id for job in (*active, *due)])
    exclusive_runs = {_exclusive_key(job): job.dispatch for job in active if _exclusive_key(job) and job.dispatch}
    shared_runs: Counter[str] = Counter()
    for job in active:
        if not _exclusive_key(job) and job.dispatch:
            shared_runs[job.dispatch] += sizes[job.id]

    assigned: dict[str, list[str]] = {}
    filling = None
    for job in due:
        if exclusive_key := _exclusive_key(job):
            slots = max_runs if job.priority >= URGENT else max(max_runs - 1, 1)
            if exclusive_key in exclusive_runs or len(exclusive_runs) < slots:
                assigned.setdefault(exclusive_runs.setdefault(exclusive_key, uuid.uuid4().hex), []).append(job.id)
            continue
        if filling is None or shared_runs[filling] >= SITES_AT_ONCE:
            filling = uuid.uuid4().hex if len(shared_runs) < max_runs else min(shared_runs, key=shared_runs.__getitem__)
        if shared_runs[filling] >= SITES_AT_ONCE:
            break
        shared_runs[filling] += sizes[job.id]
        assigned.setdefault(filling, []).append(job.id)
    for dispatch, job_ids in assigned.items():
        jobs.assign(connection, job_ids, dispatch)
    return len(due) - sum(map(len, assigned.values()))


def _exclusive_key(job: JobRecord) -> str | None:
    """Return a key for jobs that get a run to themselves: urgent ones, and those that may be crashing their runs."""
    if job.crash_count >= _MAX_SHARED_RUN_CRASHES:
        return job.id
    if job.priority >= URGENT:
        return (job.job_type == JobType.MANUAL and job.website_id) or job.id
    return None
