"""Follows a crawl from the main thread, keeps its Dagster run up to date, and stops it on a signal or a cancel."""

import math
import time
from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

from lexicon_pipelines.base.sorting import batched
from lexicon_pipelines.crawling.crawler import Crawler, CrawlThread
from lexicon_pipelines.crawling.progress import ShowProgress, describe_saved, totals
from lexicon_pipelines.crawling.site import SiteResult
from lexicon_pipelines.runtime.stop import StopReason, StopSignal, stopping_on_signals

_POLL_SECONDS = 0.2
_SECONDS_BETWEEN_REPORTS = 1.0  # so that sites share transactions
_SITES_PER_REPORT = 50
_SECONDS_BETWEEN_PROGRESS_LINES = 10.0
_SECONDS_TO_REPORT_AFTER_A_STOP = 2.0  # a thousand sites would take longer


class Run(Protocol):
    """Stands for the crawl's Dagster run, in this process or in another."""

    # Not the crawler's own: that must not hear of a signal before it is known whether Dagster has sent it to cancel.
    stop: StopSignal

    def report(self, results: Sequence[SiteResult]) -> None: ...

    def log(self, line: str) -> None: ...

    def poll(self) -> None:
        """Set `stop` if the run has been terminated."""

    def note_interrupt(self) -> None: ...


def supervise(
    crawler: Crawler,
    thread: CrawlThread,
    run: Run,
    *,
    sites: Collection[str] = (),
    show: ShowProgress = lambda running, ended: None,
    runs_jobs: bool = False,
    reports_at_end: bool = False,
) -> None:
    """Report each result of the thread until it ends. `run.stop` then says whether it was stopped.

    `sites` are the run's KEYs, to which `show` may add. With `reports_at_end`, the caller reports the results
    itself, unless there was a stop.

    However this ends, short of a second signal, the crawl has saved its work by then.
    """
    stop = run.stop
    unreported: list[SiteResult] = []

    def site_count() -> int:
        return len(sites) or len({*crawler.progress, *dict(thread.results)})

    def follow() -> None:
        reported_at, logged_at = -math.inf, time.monotonic()
        for result in thread.follow(_POLL_SECONDS):
            if result and not reports_at_end:
                unreported.append(result)
            show(crawler.progress, thread.results)
            # Reports get smaller towards the end, so that little is left to record once the last site has ended.
            is_full = len(unreported) >= _SITES_PER_REPORT or len(unreported) >= len(sites) - len(thread.results) > 0
            if is_full or time.monotonic() - reported_at >= _SECONDS_BETWEEN_REPORTS:
                report()
                run.poll()
                reported_at = time.monotonic()
            if time.monotonic() - logged_at >= _SECONDS_BETWEEN_PROGRESS_LINES:
                run.log(f"Progress: {totals(site_count(), crawler.progress, thread.results).description}")
                logged_at = time.monotonic()
            if stop.reason:
                return
        report()

    def report() -> None:
        if unreported:
            run.report(unreported[:])
            unreported.clear()

    try:
        with stopping_on_signals(stop):
            follow()
        if stop.reason is StopReason.INTERRUPTED:
            run.poll()  # Dagster cancels a run with a signal
        if stop.reason is StopReason.INTERRUPTED and not runs_jobs:  # a cancelled run would cancel its jobs
            crawler.stop.set(stop.reason)
            run.note_interrupt()
    finally:
        # Kubernetes sends a signal after a cancel, which must not end the wait.
        with stopping_on_signals(stop, only_once=True):
            crawler.stop.set(stop.reason or StopReason.INTERRUPTED)
            thread.join()
            show(crawler.progress, thread.results)
            if stop.reason:
                left = thread.results.values() if reports_at_end else [*unreported, *thread.unread()]
                _report_after_a_stop(left, run, runs_jobs)
                # Last, since the run's page shows the end of the log.
                run.log(describe_saved(site_count(), crawler.progress, thread.results))


def _report_after_a_stop(results: Iterable[SiteResult], run: Run, runs_jobs: bool) -> None:
    """Report as many as there is time for, and each site of a job that has ended, as no other run will take it up."""
    deadline = time.monotonic() + _SECONDS_TO_REPORT_AFTER_A_STOP
    ended_first = sorted(results, key=lambda result: bool(result.stop_reason))
    for some in batched(ended_first, _SITES_PER_REPORT):
        if time.monotonic() < deadline or (runs_jobs and not some[0].stop_reason):
            run.report(some)
