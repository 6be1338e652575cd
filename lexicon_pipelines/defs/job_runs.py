"""Crawls for the service's jobs in a Dagster step: in the run that the sensor started for them, or in a repeat."""

import logging
from collections.abc import Sequence
from functools import partial
from queue import SimpleQueue

from dagster import AssetExecutionContext, DagsterRun, Failure, RunsFilter

from lexicon_pipelines.crawling.crawler import Crawler
from lexicon_pipelines.crawling.site import SiteResult
from lexicon_pipelines.defs.instance import DISPATCH_TAG, jobs_tags, sites_tag, tagged_jobs
from lexicon_pipelines.defs.supervision import Report, supervise
from lexicon_pipelines.jobs.runner import SitesOfJobs, repeat_jobs, run_jobs
from lexicon_pipelines.store import jobs

log = logging.getLogger(__name__)


def crawl_for_jobs(
    context: AssetExecutionContext, crawler: Crawler, dispatch: str, report: Report
) -> Sequence[SiteResult]:
    """Return the results by which the run is judged. A job that was cancelled does not fail the run of others."""
    oldest = context.instance.get_runs(RunsFilter(tags={DISPATCH_TAG: dispatch}), limit=1, ascending=True)
    first = oldest[0] if oldest else None
    if first:
        is_own = first.run_id == context.run.run_id and not first.parent_run_id
    else:
        is_own = not context.run.parent_run_id and bool(crawler.database.read(jobs.dispatched, dispatch))
    if not is_own:
        return _repeat(context, crawler, first or context.run, report)
    tagger = _Tagger(context)
    work = partial(run_jobs, crawler, dispatch=dispatch, run_id=context.run.run_id, on_begin=tagger.begun.put)
    results = supervise(crawler, work, context, report, sites=tagger.keys, on_poll=tagger.update, runs_jobs=True)
    return [result for result in results.values() if not result.stop_reason]


def _repeat(
    context: AssetExecutionContext, crawler: Crawler, first: DagsterRun, report: Report
) -> Sequence[SiteResult]:
    """Crawl again for the jobs of the dispatch's first run. If that run has been removed, its tags live on here."""
    job_ids = set(tagged_jobs(first.tags))
    repeated = crawler.database.read(jobs.of_run, first.root_run_id or first.run_id, job_ids)
    advice = "To crawl their sites, materialise those partitions."
    if not repeated:
        raise Failure(f"The jobs of this run are no longer stored, so it cannot be repeated. {advice}")
    sites = crawler.database.read(jobs.sites, [job.id for job in repeated])
    keys = dict.fromkeys(site.key for own in sites.values() for site in own)
    context.instance.add_run_tags(context.run.run_id, sites_tag(keys))
    if removed := job_ids - set(sites):
        context.log.warning(f"{len(removed):,} of this run's jobs are no longer stored, and are left out. {advice}")
    failed: dict[str, SiteResult] = {}  # so that one job's crawl of a site does not hide the failure of another's

    def note_and_report(results: Sequence[SiteResult]) -> None:
        failed.update({result.key: result for result in results if result.error})
        report(results)

    results = supervise(crawler, partial(repeat_jobs, crawler, repeated, sites), context, note_and_report, sites=keys)
    return list((results | failed).values())


class _Tagger:
    """Keeps the run's tags up to date as jobs join it. The crawler's thread only fills `begun`."""

    def __init__(self, context: AssetExecutionContext) -> None:
        self.begun: SimpleQueue[SitesOfJobs] = SimpleQueue()
        self.keys: dict[str, None] = {}
        self._context = context
        self._job_ids = dict.fromkeys(tagged_jobs(context.run.tags))
        self._stored = dict(context.run.tags)
        self._is_stale = False

    def update(self) -> None:
        while not self.begun.empty():
            sites = self.begun.get()
            self._job_ids.update(dict.fromkeys(sites))
            self.keys.update(dict.fromkeys(site.key for own in sites.values() for site in own))
            self._is_stale = True
        if not self._is_stale:
            return
        tags = jobs_tags(list(self._job_ids)) | sites_tag(self.keys)
        try:
            if changed := dict(tags.items() - self._stored.items()):
                self._context.instance.add_run_tags(self._context.run.run_id, changed)
        except Exception as error:  # whatever Dagster's storage raises while its database restarts
            log.debug("cannot tag the run: %s", error)
        else:
            self._stored, self._is_stale = tags, False
