"""Serves the routes that start, list, cancel and retry jobs."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter
from sqlalchemy import Connection

from lexicon_pipelines.api import schemas
from lexicon_pipelines.api.context import Caller, Paging, Service, Services, check_public
from lexicon_pipelines.api.middleware import documented
from lexicon_pipelines.api.schemas import Accepted, List
from lexicon_pipelines.base.errors import NotFoundError
from lexicon_pipelines.config.plan import CrawlOptions, group_targets
from lexicon_pipelines.jobs import lifecycle, websites
from lexicon_pipelines.jobs.lifecycle import NewJob
from lexicon_pipelines.jobs.views import Job, to_views
from lexicon_pipelines.store import jobs
from lexicon_pipelines.store.jobs import JobRecord
from lexicon_pipelines.store.statements import Paginated
from lexicon_pipelines.store.states import JobStatus, JobType

router = APIRouter(tags=["jobs"])


@router.post("/api/v3/sitemap/scan", status_code=202)
async def scan_a_site(body: schemas.Scan, service: Service, caller: Caller) -> Accepted:
    """Read the site's sitemaps into `pending` rows. With `crawl`, fetch the pages too."""
    return await submit(JobType.SCAN, [body.domain], body, service, caller)


@router.post("/api/v3/sitemap/batch", status_code=202)
async def scan_many_sites(body: schemas.Batch, service: Service, caller: Caller) -> Accepted:
    """Scan many sites in one job, which is `completed` if any of its sites is."""
    return await submit(JobType.BATCH, body.domains, body, service, caller)


@router.post("/api/jobs/seed", status_code=202, responses=documented(404))
async def run_a_workflow(body: schemas.Seed, service: Service, caller: Caller) -> Accepted:
    """Run a workflow from a seed URL. Its rows are stored under the seed's KEY."""
    await check_public(service, [body.seed_url])
    job = NewJob(
        job_type=JobType.SEED,
        targets=group_targets([body.seed_url], {}),
        created_by=caller,
        through_api=True,
        priority=body.priority,
        website_id=body.website_id,
    )
    workflow = body.config.model_dump(mode="json", exclude_unset=True) if body.config else {}
    options = CrawlOptions(workflow=workflow, variables=body.variables, metadata=body.metadata)
    return accepted(await service.database.awrite(websites.submit_seed, job, options, service.settings.allowed_env))


@router.get("/api/jobs")
async def list_jobs(
    service: Service,
    window: Paging,
    status: JobStatus | None = None,
    job_type: JobType | None = None,
    website_id: str | None = None,
) -> List[Job]:
    """List jobs, newest first."""
    return await service.database.aread(
        _job_list, jobs.search, window, status=status, job_type=job_type, website_id=website_id
    )


@router.get("/api/jobs/{job_id}", responses=documented(404))
async def get_job(job_id: str, service: Service) -> Job:
    return await service.database.aread(lambda connection: to_views(connection, [jobs.get(connection, job_id)])[0])


@router.post("/api/jobs/{job_id}/cancel", responses=documented(404, 409))
async def cancel_job(job_id: str, service: Service, caller: Caller, body: schemas.Cancellation | None = None) -> Job:
    job = await service.database.awrite(lifecycle.cancel, job_id, caller, body.reason if body else None)
    await service.coordination.announce_logs()
    return (await service.database.aread(to_views, [job]))[0]


@router.get("/api/dlq")
async def list_dead_letters(service: Service, window: Paging) -> List[Job]:
    """List the jobs that have used up their retries."""
    return await service.database.aread(_job_list, jobs.dead_letters, window)


@router.post("/api/dlq/{job_id}/retry", status_code=202, responses=documented(404, 409))
async def retry_dead_letter(job_id: str, service: Service, caller: Caller) -> Accepted:
    if (await service.database.aread(jobs.get, job_id)).dead_at is None:
        raise NotFoundError(f"the job {job_id} is not in the dead-letter queue")
    return accepted(await service.database.awrite(lifecycle.retry, job_id, caller))


def accepted(job: JobRecord) -> Accepted:
    return Accepted(job_id=job.id, status=JobStatus(job.status))


async def submit(
    kind: JobType,
    targets: list[str],
    body: schemas.SitemapJob,
    service: Services,
    caller: str,
    options: dict[str, Any] | None = None,
) -> Accepted:
    await check_public(service, targets)
    job = NewJob(
        job_type=kind,
        targets=group_targets(targets, {}),
        created_by=caller,
        through_api=True,
        priority=body.priority,
        fetches_pages=body.crawl or kind is JobType.AUDIT,
        options=options,
    )
    return accepted(await service.database.awrite(lifecycle.submit, job))


def _job_list(
    connection: Connection, query: Callable[..., Paginated[JobRecord]], *args: Any, **filters: Any
) -> List[Job]:
    found = query(connection, *args, **filters)
    return List(items=to_views(connection, found.items), total=found.total)
