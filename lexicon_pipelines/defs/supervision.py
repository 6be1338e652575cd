"""Follows a crawl from inside its Dagster step, and stops it when the run is interrupted or terminated."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dagster import AssetExecutionContext, DagsterExecutionInterruptedError, DagsterRunStatus, OpExecutionContext

from lexicon_pipelines.crawl.background import BackgroundCrawl
from lexicon_pipelines.crawl.stages import SiteResult
from lexicon_pipelines.defs.watching import Watch

log = logging.getLogger(__name__)

Context = AssetExecutionContext | OpExecutionContext

_SECONDS_BETWEEN_LOOKS = 0.2
_SECONDS_BETWEEN_STATUS_READS = 1.0


def results_of(crawl: BackgroundCrawl, context: Context, watch: Watch) -> Iterator[SiteResult]:
    """No signal reaches a run that the command line started, so its status is polled."""
    read_status_at = time.monotonic()
    for result in crawl.follow(_SECONDS_BETWEEN_LOOKS):
        if result:
            yield result
        watch.show(crawl.progress, crawl.results)
        if time.monotonic() - read_status_at >= _SECONDS_BETWEEN_STATUS_READS:
            watch.is_cancelled, read_status_at = _is_terminated(context), time.monotonic()
        if watch.is_interrupted or watch.is_cancelled:
            raise DagsterExecutionInterruptedError


@contextmanager
def winding_up(crawl: BackgroundCrawl, context: Context, watch: Watch) -> Iterator[None]:
    """However the block ends, the crawl has saved its work and ended by the time that it is left."""
    try:
        yield
    except (DagsterExecutionInterruptedError, KeyboardInterrupt):
        watch.is_cancelled = watch.is_cancelled or (not watch.is_interrupted and _is_terminated(context))
        watch.is_interrupted = not watch.is_cancelled
        if watch.is_interrupted and not watch.carries_jobs:
            crawl.stop(everywhere=False)
            with suppress(Exception):  # without this the run only shows as failed, not as cancelled
                context.instance.report_run_canceling(context.run, "Interrupted by a signal.")
        raise
    finally:
        crawl.stop(everywhere=watch.is_cancelled)
        try:
            crawl.join()
        finally:
            watch.results.update(crawl.results)


def _is_terminated(context: Context) -> bool:
    try:
        run = context.instance.get_run_by_id(context.run.run_id)
    except Exception as error:  # whatever Dagster's storage raises while its database restarts
        log.debug("cannot read the run's status: %s", error)
        return False
    return run is not None and run.status in (DagsterRunStatus.CANCELING, DagsterRunStatus.CANCELED)
