"""Follows a crawl from inside its Dagster step, and stops it when the run is interrupted or terminated."""

import logging
import signal
import threading
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field

from dagster import AssetExecutionContext, DagsterExecutionInterruptedError, DagsterRunStatus, OpExecutionContext

from lexicon_pipelines.base.process import tune_gc
from lexicon_pipelines.crawling.crawler import Crawler, CrawlThread
from lexicon_pipelines.crawling.progress import ShowProgress, describe_saved, totals
from lexicon_pipelines.crawling.site import Deliver, SiteResult
from lexicon_pipelines.runtime.machine import raise_open_file_limit
from lexicon_pipelines.runtime.stop import StopReason, StopSignal

log = logging.getLogger(__name__)

Context = AssetExecutionContext | OpExecutionContext

_POLL_SECONDS = 0.2
_SECONDS_BETWEEN_STATUS_READS = 1.0
_SECONDS_BETWEEN_PROGRESS_LINES = 10.0
_SECONDS_TO_REPORT_AFTER_A_STOP = 2.0  # Dagster would take a minute for a thousand sites


@dataclass
class RunMonitor:
    """Lets the command line follow the Dagster run that it has started in its own process."""

    show: ShowProgress = lambda running, ended: None
    results: dict[str, SiteResult] = field(default_factory=dict)
    # Not the crawler's own: that must not hear of a signal before it is known whether Dagster has sent it to cancel.
    stop: StopSignal = field(default_factory=StopSignal)


current_monitor: ContextVar[RunMonitor | None] = ContextVar("current_monitor", default=None)


def supervise(
    crawler: Crawler,
    work: Callable[[Deliver], Awaitable[None]],
    context: Context,
    report: Deliver,
    *,
    sites: Collection[str] = (),
    on_poll: Callable[[], None] = lambda: None,
    runs_jobs: bool = False,
    reports_at_end: bool = False,
) -> dict[str, SiteResult]:
    """Run the crawler's work, pass each result to `report`, and return the final ones.

    `sites` are the run's KEYs, to which `on_poll` may add. With `reports_at_end`, the caller reports the results
    itself, and `report` gets them only after a stop.

    However this ends, short of a second signal, the crawl has saved its work by then. It is no generator, since Dagster
    abandons one that is waiting at a `yield` when a signal comes.
    """
    monitor = current_monitor.get() or RunMonitor()
    stop = monitor.stop
    tune_gc()
    raise_open_file_limit()
    thread = CrawlThread(work)
    logged_at = time.monotonic()

    def site_count() -> int:
        return len(sites) or len({*crawler.progress, *dict(thread.results)})

    def poll(result: SiteResult | None) -> None:
        nonlocal logged_at
        on_poll()
        if result and not reports_at_end:
            report(result)
        monitor.show(crawler.progress, thread.results)
        if time.monotonic() - logged_at >= _SECONDS_BETWEEN_PROGRESS_LINES:
            _log(context, f"Progress: {totals(site_count(), crawler.progress, thread.results).description}")
            logged_at = time.monotonic()

    try:
        with stopping_on_signals(stop):
            _follow(thread, context, stop, poll)
        if stop.reason is StopReason.INTERRUPTED and _is_terminated(context):  # Dagster cancels a run with a signal
            stop.set(StopReason.CANCELLED)
        if stop.reason is StopReason.INTERRUPTED and not runs_jobs:  # a cancelled run would cancel its jobs
            crawler.stop.set(stop.reason)
            with suppress(Exception):  # without this the run only shows as failed, not as cancelled
                context.instance.report_run_canceling(context.run, "Interrupted by a signal.")
        if stop.reason:
            raise DagsterExecutionInterruptedError
    finally:
        # Kubernetes sends a signal after a cancel, which must not end the wait.
        with nullcontext() if stop.reason is StopReason.INTERRUPTED else stopping_on_signals(stop, only_once=True):
            crawler.stop.set(stop.reason or StopReason.INTERRUPTED)
            try:
                thread.join()
            finally:
                monitor.results.update(thread.results)
            on_poll()
            if stop.reason:
                _report_after_a_stop(thread.results.values() if reports_at_end else thread.unread(), report, runs_jobs)
                # Last, since the run's page shows the end of the log.
                _log(context, describe_saved(site_count(), crawler.progress, thread.results))
    return monitor.results


def _report_after_a_stop(results: Iterable[SiteResult], report: Deliver, runs_jobs: bool) -> None:
    """Report as many as there is time for, and each site of a job that has ended, as no other run will take it up."""
    deadline = time.monotonic() + _SECONDS_TO_REPORT_AFTER_A_STOP
    for result in sorted(results, key=lambda result: bool(result.stop_reason)):
        if time.monotonic() < deadline or (runs_jobs and not result.stop_reason):
            report(result)


def _log(context: Context, line: str) -> None:
    with suppress(Exception):  # whatever Dagster's storage raises while its database restarts
        context.log.info(line)


@contextmanager
def stopping_on_signals(stop: StopSignal, *, only_once: bool = False) -> Iterator[None]:
    """Let SIGINT and SIGTERM set `stop`, so that they cut nothing short. Only the main thread gets signals."""

    def interrupt(*_: object) -> None:
        stop.set(StopReason.INTERRUPTED)
        if only_once:
            restore()

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.getsignal(number) for number in numbers}
    try:
        for number in numbers:
            signal.signal(number, interrupt)
        yield
    finally:
        restore()


def _follow(thread: CrawlThread, context: Context, stop: StopSignal, poll: Callable[[SiteResult | None], None]) -> None:
    """Return at the end or at a stop. Dagster cannot signal a run of the command line, so the status is polled."""
    read_status_at = time.monotonic()
    for result in thread.follow(_POLL_SECONDS):
        poll(result)
        if time.monotonic() - read_status_at >= _SECONDS_BETWEEN_STATUS_READS:
            if _is_terminated(context):
                stop.set(StopReason.CANCELLED)
            read_status_at = time.monotonic()
        if stop.reason:
            return


def _is_terminated(context: Context) -> bool:
    try:
        run = context.instance.get_run_by_id(context.run.run_id)
    except Exception as error:  # whatever Dagster's storage raises while its database restarts
        log.debug("cannot read the run's status: %s", error)
        return False
    return run is not None and run.status in (DagsterRunStatus.CANCELING, DagsterRunStatus.CANCELED)
