"""Stands in for the sensor and the run, to put jobs into each state."""

from lexicon_pipelines.config.plan import OPTIONS_FORMAT, CrawlOptions, group_targets
from lexicon_pipelines.config.settings import Jobs
from lexicon_pipelines.jobs import lifecycle
from lexicon_pipelines.jobs.lifecycle import JobSiteResult, NewJob
from lexicon_pipelines.store import jobs, logs
from lexicon_pipelines.store.states import JobStatus, JobType

DONE = JobSiteResult(JobStatus.COMPLETED)
DOWN = JobSiteResult(JobStatus.FAILED, "the site is down", retryable=True)
NO_SITEMAP = JobSiteResult(JobStatus.FAILED, "no sitemap")


def submit(database, *targets, **fields):
    described = {"job_type": JobType.BATCH, "created_by": "tests", "through_api": False} | fields
    return database.write(lifecycle.submit, NewJob(targets=group_targets(targets or ["a.test"], {}), **described)).id


def submit_audit(database, *targets):
    return submit(database, *targets, job_type=JobType.AUDIT, options=OPTIONS_FORMAT.dump(CrawlOptions(audit=True)))


def start(database, job_id, dispatch="dispatch", process_id="process"):
    database.write(jobs.assign, [job_id], dispatch)
    database.write(lifecycle.begin, job_id, dispatch, "run", process_id)


def attempt(database, job_id, *endings, **policy):
    """Gives each unfinished site one of the endings, in the order of their KEYs."""
    start(database, job_id)
    waiting = [site for site in database.read(jobs.sites, [job_id])[job_id] if site.status == JobStatus.PENDING]
    for site, ending in zip(waiting, endings, strict=True):
        database.write(lifecycle.end_site, job_id, "dispatch", site.key, ending, Jobs(**policy))
    return database.read(jobs.get, job_id)


def log_of(database, job_id):
    return database.read(logs.after, job_id, 0, 100_000)
