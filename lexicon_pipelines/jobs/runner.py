"""Carries out the jobs of one Dagster run, including those that join it later."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlalchemy import Connection

from lexicon_pipelines.base.logs import STEPS, log_context
from lexicon_pipelines.base.tasks import task_group
from lexicon_pipelines.config.plan import OPTIONS_FORMAT, CrawlOptions, Plan, Stage
from lexicon_pipelines.config.settings import Jobs
from lexicon_pipelines.crawling.crawler import Crawler, known_sites
from lexicon_pipelines.crawling.planning import CrawlRequest, Origin
from lexicon_pipelines.crawling.scheduler import Scheduler
from lexicon_pipelines.crawling.site import Deliver, SiteResult, SiteRun
from lexicon_pipelines.jobs import lifecycle
from lexicon_pipelines.jobs.lifecycle import JobSiteResult, stop_lowest_job
from lexicon_pipelines.jobs.views import audit_figures
from lexicon_pipelines.runtime.stop import StopReason
from lexicon_pipelines.store import jobs
from lexicon_pipelines.store.jobs import JobRecord, JobSiteRecord
from lexicon_pipelines.store.monitoring import MemoryUse, Pressure
from lexicon_pipelines.store.states import JobStatus

_JOBS_IN_A_TRANSACTION = 50
_POLL_SECONDS = 0.3
_SECONDS_BETWEEN_PROGRESS_LINES = 5
_CANCEL_TIMEOUT = 3  # a cancelled job ends by then, even if a large site is still being written


@dataclass(eq=False)
class _SharedCrawl:
    """Holds one crawl of a site, and the jobs that ask for exactly that."""

    run: SiteRun
    jobs: dict[str, JobRecord] = field(default_factory=dict)
    has_started: bool = False
    takes_jobs: bool = True
    is_over: asyncio.Event = field(default_factory=asyncio.Event)


SitesOfJobs = Mapping[str, Sequence[JobSiteRecord]]  # by job id


async def run_jobs(
    crawler: Crawler,
    deliver: Deliver,
    *,
    dispatch: str,
    run_id: str,
    on_begin: Callable[[SitesOfJobs], None] = lambda sites: None,
) -> None:
    """Crawl for the jobs of this dispatch, and put back into the queue those that are left at a stop."""
    async with crawler.open() as scheduler:
        async with task_group() as cancellations:
            runner = _Runner(crawler, scheduler, cancellations, deliver, dispatch, run_id, on_begin)
            await runner.run()
        await runner.release_jobs()


async def repeat_jobs(crawler: Crawler, repeated: Sequence[JobRecord], sites: SitesOfJobs, deliver: Deliver) -> None:
    """Crawl all sites of these jobs again, as each job asked and with no more trust. The jobs stay as they are."""

    async def crawl(run: SiteRun) -> None:
        deliver(await run.run(deliver_early=deliver))

    known = await crawler.database.aread(known_sites, {site.key for own in sites.values() for site in own})
    wanted: dict[tuple[str, tuple[Stage, ...]], Plan] = {}  # jobs with equal plans share a crawl
    for job in repeated:
        request = _request_of(job, sites[job.id])
        plans, errors = crawler.plan(request, known)
        wanted |= {(plan.fingerprint, request.stages): plan for plan in plans}
        for key, error in errors.items():
            deliver(SiteResult(key, stages=request.stages, error=error, has_failed=True))
    async with crawler.open() as scheduler:
        for (_, stages), plan in wanted.items():
            scheduler.submit(SiteRun(scheduler.engine, plan, stages, notifier=crawler.notifier), crawl)


def _request_of(job: JobRecord, sites: Iterable[JobSiteRecord]) -> CrawlRequest:
    return CrawlRequest(
        targets={site.key: site.targets for site in sites},
        origin=Origin.API if job.through_api else Origin.SCHEDULE,
        stages=tuple(Stage) if job.fetches_pages else (Stage.DISCOVER, Stage.WRITE),
        options=OPTIONS_FORMAT.load(job.options) if job.options else CrawlOptions(),
        job_id=job.id,
        website_id=job.website_id,
    )


class _Runner:
    """Polls the job table, which is how a run hears of a job that joins it or is cancelled."""

    def __init__(
        self,
        crawler: Crawler,
        scheduler: Scheduler,
        cancellations: asyncio.TaskGroup,
        deliver: Deliver,
        dispatch: str,
        run_id: str,
        on_begin: Callable[[SitesOfJobs], None],
    ) -> None:
        self._crawler = crawler
        self._scheduler = scheduler
        self._engine = scheduler.engine
        self._database = crawler.database
        self._cancellations = cancellations
        self._deliver = deliver
        self._dispatch = dispatch
        self._run_id = run_id
        self._on_begin = on_begin
        self._policy = Jobs()
        self._crawls: dict[str, list[_SharedCrawl]] = {}  # by KEY, running or waiting
        self._taken: set[str] = set()
        self._percentages: dict[tuple[str, str], float] = {}
        self._logged_at = time.monotonic()
        self._handled_sample: MemoryUse | None = None

    async def run(self) -> None:
        while not self._engine.stop.reason:
            await self._free_memory()
            own = await self._database.aread(jobs.dispatched, self._dispatch)
            for job_id in self._taken - {job.id for job in own if job.status == JobStatus.RUNNING}:
                self._drop(job_id, is_cancelled=any(job.id == job_id and job.cancelled_at for job in own))
            new = [job for job in own if job.status == JobStatus.PENDING]
            if new and self._engine.memory.pressure is Pressure.NORMAL:
                await self._take(new)
            elif not self._crawls:
                return
            await self._save_progress()
            await asyncio.sleep(_POLL_SECONDS)

    async def release_jobs(self) -> None:
        """Wait for the crawls, and let go of all jobs. A run that waited for memory would itself hold some of it."""
        for crawl in [crawl for of_site in self._crawls.values() for crawl in of_site]:
            await crawl.is_over.wait()
        is_cancelled = self._engine.stop.reason is StopReason.CANCELLED
        for job in await self._database.aread(jobs.dispatched, self._dispatch):
            release = lifecycle.end_with_run if is_cancelled else lifecycle.requeue
            await self._database.awrite(release, job.id, self._dispatch)

    async def _free_memory(self) -> None:
        memory = self._engine.memory
        if memory.pressure is Pressure.CRITICAL and memory.use and memory.use is not self._handled_sample:
            self._handled_sample = memory.use
            await self._database.awrite(stop_lowest_job, memory.use, memory.policy)
            await self._engine.coordination.announce_logs()

    async def _take(self, new: list[JobRecord]) -> None:
        """Begin the jobs together, since each trip to the database would wait behind the work of the jobs before."""
        self._crawler.load_config.cache_clear()  # a run may outlive many edits of lexicon.yaml
        config = await asyncio.to_thread(self._crawler.load_config, self._crawler.environment.config_file)
        self._policy = config.settings.jobs
        begun: set[str] = set()
        job_ids = sorted(job.id for job in new)  # one order of locks for everyone
        for first in range(0, len(job_ids), _JOBS_IN_A_TRANSACTION):
            begun |= await self._database.awrite(self._begin, job_ids[first : first + _JOBS_IN_A_TRANSACTION])
        self._taken |= begun
        every_site = await self._database.aread(jobs.sites, [job.id for job in new if job.id in begun])
        sites = {job: [site for site in own if site.status == JobStatus.PENDING] for job, own in every_site.items()}
        self._on_begin(sites)
        known = await self._database.aread(known_sites, {site.key for own in sites.values() for site in own})

        added: list[_SharedCrawl] = []
        for job in (job for job in new if job.id in begun):
            request = _request_of(job, sites[job.id])
            plans, errors = self._crawler.plan(request, known)
            for key, error in errors.items():
                self._deliver(SiteResult(key, stages=request.stages, error=error, has_failed=True))
                await self._end_site(job.id, key, JobSiteResult(JobStatus.FAILED, error))
            for plan in plans:
                crawl = self._crawl_like(plan, request.stages)
                if crawl is None:
                    run = SiteRun(self._engine, plan, request.stages, notifier=self._crawler.notifier)
                    added.append(crawl := _SharedCrawl(run))
                    self._crawls.setdefault(plan.key, []).append(crawl)
                crawl.jobs[job.id] = job
                if crawl.has_started:
                    await self._database.awrite(lifecycle.begin_site, job.id, self._dispatch, plan.key)
        for crawl in added:  # only now, so that jobs for one site share its crawl
            self._scheduler.submit(crawl.run, partial(self._crawl, crawl))

    def _begin(self, connection: Connection, job_ids: list[str]) -> set[str]:
        own = (self._dispatch, self._run_id, self._engine.heartbeat.id)
        return {job_id for job_id in job_ids if lifecycle.begin(connection, job_id, *own)}

    def _crawl_like(self, plan: Plan, stages: tuple[Stage, ...]) -> _SharedCrawl | None:
        open_crawls = (each for each in self._crawls.get(plan.key, ()) if each.takes_jobs)
        return next((each for each in open_crawls if (each.run.plan, each.run.stages) == (plan, stages)), None)

    async def _crawl(self, crawl: _SharedCrawl, run: SiteRun) -> None:
        crawl.has_started = True
        if crawl.jobs and not self._engine.stop.reason:
            first = next(iter(crawl.jobs.values()))
            with log_context(job_id=first.id, website_id=first.website_id, trace_id=first.trace_id):
                for job_id in list(crawl.jobs):
                    await self._database.awrite(lifecycle.begin_site, job_id, self._dispatch, run.plan.key)
                await self._report(crawl, await run.run(deliver_early=self._deliver))
        self._remove(crawl)

    async def _report(self, crawl: _SharedCrawl, result: SiteResult) -> None:
        crawl.takes_jobs = False
        await self._engine.job_logs.save()
        await self._engine.request_counter.save()
        self._deliver(result)
        if not (result.stop_reason and self._engine.stop.reason):  # or the site is left to the job's next run
            for job_id in list(crawl.jobs):
                await self._end_site(job_id, result.key, _job_site_result(result))

    def _remove(self, crawl: _SharedCrawl) -> None:
        key = crawl.run.plan.key
        self._crawls[key].remove(crawl)
        if not self._crawls[key]:
            del self._crawls[key]
        crawl.is_over.set()

    async def _end_site(self, job_id: str, key: str, result: JobSiteResult) -> None:
        await self._database.awrite(lifecycle.end_site, job_id, self._dispatch, key, result, self._policy)
        await self._engine.coordination.announce_logs()

    def _drop(self, job_id: str, *, is_cancelled: bool) -> None:
        """Let go of a job that has ended, is being cancelled, or went to another run while this one was silent."""
        self._taken.remove(job_id)
        stopped = []
        for crawl in [crawl for of_site in self._crawls.values() for crawl in of_site]:
            if crawl.jobs.pop(job_id, None) and not crawl.jobs:
                crawl.takes_jobs = False
                if self._scheduler.withdraw(crawl.run):
                    self._remove(crawl)
                else:
                    crawl.run.stop.set(StopReason.CANCELLED)
                    stopped.append(crawl)
        if is_cancelled:
            self._cancellations.create_task(self._finish_cancelling(job_id, stopped))

    async def _finish_cancelling(self, job_id: str, stopped: list[_SharedCrawl]) -> None:
        await self._engine.cancel_elsewhere([each.run.plan.key for each in stopped if each.run.crawl])
        with suppress(TimeoutError):
            async with asyncio.timeout(_CANCEL_TIMEOUT):
                for crawl in stopped:
                    await crawl.is_over.wait()
        await self._engine.job_logs.save()
        await self._database.awrite(lifecycle.requeue, job_id, self._dispatch)
        await self._engine.coordination.announce_logs()

    async def _save_progress(self) -> None:
        """Store each site's percentage. Reading the sitemaps counts for a twentieth, and so does writing the files."""
        is_time_for_a_line = time.monotonic() - self._logged_at >= _SECONDS_BETWEEN_PROGRESS_LINES
        percentages: dict[tuple[str, str], float] = {}
        for key, progress in self._engine.heartbeat.progress.items():
            crawl = next((each for each in self._crawls.get(key, ()) if each.has_started), None)
            if progress.planned and crawl:
                percentages |= {(job_id, key): 5 + 90 * progress.settled // progress.planned for job_id in crawl.jobs}
                if is_time_for_a_line:
                    with log_context(site=key):
                        STEPS.info("%s: %d of %d pages", key, progress.settled, progress.planned)
        if is_time_for_a_line:
            self._logged_at = time.monotonic()
        if moved := [(*site, done) for site, done in percentages.items() if self._percentages.get(site) != done]:
            await self._database.awrite(jobs.save_progress, moved)
        self._percentages = percentages


def _job_site_result(result: SiteResult) -> JobSiteResult:
    figures: dict[str, Any] = {"retry_after": result.retry_after} if result.retry_after else {}
    if report := result.report:
        figures |= {"pages": report.pages, "urls": report.urls_found, "sitemaps": report.sitemaps}
        figures |= {"new": report.new, "changed": report.changed, "unchanged": report.unchanged, "gone": report.gone}
        figures |= {"not_checked": report.not_checked}
        figures |= {"steps": report.steps} if report.steps else {}
    if result.audit:
        figures |= audit_figures(result.audit)
    status = JobStatus.CANCELLED if result.stop_reason else JobStatus.FAILED if result.error else JobStatus.COMPLETED
    return JobSiteResult(status, result.error, result.retryable, figures)
