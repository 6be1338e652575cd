"""Follows a crawl from inside its Dagster step."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from contextvars import ContextVar
from dataclasses import dataclass

from dagster import DagsterExecutionInterruptedError

from lexicon_pipelines.base.process import tune_gc
from lexicon_pipelines.catalog.records import SiteRecord
from lexicon_pipelines.catalog.sites import site_record
from lexicon_pipelines.crawling import supervision
from lexicon_pipelines.crawling.crawler import Crawler, CrawlThread
from lexicon_pipelines.crawling.site import Deliver, SiteResult
from lexicon_pipelines.defs import events
from lexicon_pipelines.defs.events import Context
from lexicon_pipelines.defs.resources import environment_of
from lexicon_pipelines.runtime.machine import raise_open_file_limit
from lexicon_pipelines.runtime.stop import StopReason, StopSignal

Report = Callable[[Sequence[SiteResult]], None]

# Set by a command that executes a run in its own process, and takes signals between the steps too.
command_stop: ContextVar[StopSignal | None] = ContextVar("command_stop", default=None)


@dataclass
class _OwnRun:
    context: Context
    stop: StopSignal
    on_report: Report

    def report(self, results: Sequence[SiteResult]) -> None:
        self.on_report(results)

    def log(self, line: str) -> None:
        events.log_line(self.context, line)

    def poll(self) -> None:
        if events.is_terminated(self.context):
            self.stop.set(StopReason.CANCELLED)

    def note_interrupt(self) -> None:
        events.log_interrupt(self.context)


def supervise(
    crawler: Crawler,
    work: Callable[[Deliver], Awaitable[None]],
    context: Context,
    report: Report,
    *,
    sites: Collection[str] = (),
    on_poll: Callable[[], None] = lambda: None,
    runs_jobs: bool = False,
    reports_at_end: bool = False,
) -> dict[str, SiteResult]:
    """Run the crawler's work, and return the final results. A stop interrupts the step.

    This is no generator, since Dagster abandons one that is waiting at a `yield` when a signal comes.
    """
    tune_gc()
    raise_open_file_limit()
    run = _OwnRun(context, command_stop.get() or StopSignal(), report)
    thread = CrawlThread(work)
    supervision.supervise(
        crawler, thread, run, sites=sites, show=lambda *_: on_poll(), runs_jobs=runs_jobs, reports_at_end=reports_at_end
    )
    if run.stop.reason:
        raise DagsterExecutionInterruptedError
    return thread.results


def records_of(context: Context, results: Sequence[SiteResult], tables: Collection[str] = ()) -> list[SiteRecord]:
    config_file = environment_of(context.resources.lexicon).config_file
    return [site_record(result, config_file, tables) for result in results]


def log_results(context: Context, results: Sequence[SiteResult], tables: Collection[str] = ()) -> None:
    events.log_sites(context, records_of(context, results, tables))
