"""The way into a crawl, for the command line, the API's jobs and Dagster alike."""

import asyncio
import logging
import math
import queue
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path

import uvloop
from sqlalchemy import Connection

from lexicon_pipelines.base.errors import ConfigError, OutputError, StoreError
from lexicon_pipelines.base.tasks import task_group
from lexicon_pipelines.config.environment import Environment, ObjectUrl
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.config.plan import Plan, Stage
from lexicon_pipelines.coordination.coordinators import Progress
from lexicon_pipelines.crawling.kept_settings import describe_kept
from lexicon_pipelines.crawling.planning import CrawlRequest, KnownSite, LoadConfig, resolve_plan
from lexicon_pipelines.crawling.scheduler import Scheduler
from lexicon_pipelines.crawling.site import Deliver, SiteResult, SiteRun
from lexicon_pipelines.crawling.user_extractors import why_not_runnable
from lexicon_pipelines.crawling.watches import Notifier, config_finder
from lexicon_pipelines.output.storage import check_writable
from lexicon_pipelines.runtime.engine import Engine, open_engine
from lexicon_pipelines.runtime.machine import Sampler, sample_memory
from lexicon_pipelines.runtime.stop import StopSignal
from lexicon_pipelines.store import crawls, url_lists, websites
from lexicon_pipelines.store.database import Database

log = logging.getLogger(__name__)

_WORKER_POLL_SECONDS = 0.5
_SECONDS_AWAY_AFTER_A_FAILURE = 10


class Crawler:
    """Runs crawls in an installation. It leaves the process's signals, environment and collector to its caller."""

    def __init__(
        self,
        environment: Environment,
        database: Database,
        load: LoadConfig = load_config,
        sampler: Sampler = sample_memory,
    ) -> None:
        self.environment = environment
        self.database = database
        self.load_config = cache(load)
        self.stop = StopSignal()
        self.notifier = Notifier(database, config_finder(self.load_config, environment.config_file))
        self.engine: Engine | None = None  # once it has started
        self._sampler = sampler
        self._probe = cache(_probe)

    async def run(self, request: CrawlRequest, deliver: Deliver, *, early: bool = False) -> None:
        """Crawl the request's sites in order of priority, and deliver one final result for each.

        With `early`, a site that takes long to fetch also delivers a result for the stages before that.
        """

        async def crawl(run: SiteRun) -> None:
            deliver(await run.run(deliver if early else None))

        plans, errors = self.plan(request, self.database.read(known_sites, request.targets))
        for key, error in errors.items():
            deliver(SiteResult(key, stages=request.stages, error=error, has_failed=True))
        async with self.open(request.config_file) as scheduler:
            for plan in plans:
                scheduler.submit(SiteRun(scheduler.engine, plan, request.stages, notifier=self.notifier), crawl)

    async def run_as_worker(self, on_start: Callable[[], None] = lambda: None) -> None:
        """Join other processes' crawls until stopped. A worker writes files too, as it may outlive the others.

        It waits for the database for as long as that takes, and starts afresh after any other error of it.
        """
        while not self.stop.reason:
            self.database.retry_timeout = math.inf
            try:
                await self._join_crawls(on_start)
            except StoreError as error:
                log.warning("%s", error)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.stop.wait(), _SECONDS_AWAY_AFTER_A_FAILURE)

    async def _join_crawls(self, on_start: Callable[[], None]) -> None:
        away_until: dict[int, float] = {}  # by site id

        async def join(run: SiteRun) -> None:
            assert run.crawl is not None
            log.info("%s: joining", run.plan.key)
            result = await run.run()
            log.info("%s: %s", run.plan.key, result.error or "completed")
            if result.error:
                away_until[run.crawl.site_id] = time.monotonic() + _SECONDS_AWAY_AFTER_A_FAILURE

        async with self.open() as scheduler:
            on_start()
            while not self.stop.reason:
                avoided = {run.crawl.site_id for run in scheduler.running.values() if run.crawl}
                avoided |= {site_id for site_id, until in away_until.items() if until > time.monotonic()}
                for crawl in await self.database.aread(crawls.running, avoided, scheduler.room):
                    if cause := await asyncio.to_thread(why_not_runnable, crawl.plan):
                        log.warning("%s: not joining: %s", crawl.plan.key, cause)
                        away_until[crawl.site_id] = time.monotonic() + _SECONDS_AWAY_AFTER_A_FAILURE
                        continue
                    scheduler.submit(SiteRun(scheduler.engine, crawl.plan, (Stage.FETCH, Stage.WRITE), crawl), join)
                await asyncio.sleep(_WORKER_POLL_SECONDS)

    def plan(self, request: CrawlRequest, known: Mapping[str, KnownSite]) -> tuple[list[Plan], dict[str, str]]:
        """Return the plans in order of priority, and the error of each site that has none."""
        plans, errors = [], {}
        for key in request.targets:
            try:
                plan = resolve_plan(key, request, known[key], self.environment, self.load_config)
                if request.probes_buckets and isinstance(plan.output, ObjectUrl) and self._probe(plan.output):
                    raise ConfigError(self._probe(plan.output))
                plans.append(plan)
                for source in dict.fromkeys(plan.kept.values()):
                    log.warning("%s: %s", key, describe_kept(plan.kept, source))
            except ConfigError as error:
                errors[key] = str(error)
        return sorted(plans, key=lambda plan: -plan.settings.priority), errors

    @asynccontextmanager
    async def open(self, config_file: Path | None = None) -> AsyncIterator[Scheduler]:
        """Start the engine. The block ends once every run that was given to the scheduler has."""
        settings = self.load_config(config_file or self.environment.config_file).settings
        async with (
            open_engine(self.environment, self.database, settings, self.stop, self._sampler) as engine,
            self.notifier.running(self.stop),
            task_group() as tasks,
        ):
            self.engine = engine
            yield Scheduler(engine, tasks)

    @property
    def progress(self) -> dict[str, Progress]:
        return self.engine.heartbeat.progress if self.engine else {}


class CrawlThread:
    """Runs a crawler's work in a thread of its own, so that the calling thread stays free for signals and Dagster."""

    def __init__(self, work: Callable[[Deliver], Awaitable[None]]) -> None:
        self.results: dict[str, SiteResult] = {}  # the final ones; complete once `join` has returned
        self._work = work
        self._queue: queue.SimpleQueue[SiteResult | None] = queue.SimpleQueue()  # None marks the end
        self._crash: BaseException | None = None
        self._is_over = threading.Event()
        threading.Thread(target=self._run, name="lexicon-engine", daemon=True).start()

    def follow(self, timeout: float) -> Iterator[SiteResult | None]:
        """Yield each result as it comes, and None whenever none has come for `timeout` seconds."""
        while True:
            try:
                result = self._queue.get(timeout=timeout)
            except queue.Empty:
                yield None
                continue
            if result is None:
                return
            yield result

    def unread(self) -> Iterator[SiteResult]:
        """Yield the results that `follow` has not, after `join`."""
        while not self._queue.empty():
            if result := self._queue.get():
                yield result

    def join(self) -> None:
        self._is_over.wait()
        if self._crash:
            raise self._crash

    def _run(self) -> None:
        async def work() -> None:
            await self._work(self._deliver)

        try:
            uvloop.run(work())
        except BaseException as error:
            self._crash = error
        finally:
            self._is_over.set()
            self._queue.put(None)

    def _deliver(self, result: SiteResult) -> None:
        if result.is_final:
            self.results[result.key] = result
        self._queue.put(result)


def known_sites(connection: Connection, keys: Collection[str]) -> dict[str, KnownSite]:
    registered = websites.of_keys(connection, keys)
    latest = crawls.latest_of(connection, keys)
    discovered = url_lists.with_other_discovery(connection, latest) if latest else set()
    return {key: KnownSite(latest.get(key), registered[key], key in discovered) for key in keys}


def _probe(bucket: ObjectUrl) -> str | None:
    """Return the error rather than raise it, so that it is cached and a silent store is waited for only once."""
    try:
        check_writable(bucket)
    except OutputError as error:
        return str(error)
    return None
