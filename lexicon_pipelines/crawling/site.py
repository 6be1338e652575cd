"""Takes one site through the stages: joins or starts its crawl, then discovers, batches, fetches and writes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from sqlalchemy import Connection

from lexicon_pipelines.audit.results import Summary
from lexicon_pipelines.base.errors import LexiconError, SiteError, StoreError, WaitTooLongError
from lexicon_pipelines.base.logs import STEPS, log_context
from lexicon_pipelines.base.tasks import in_background
from lexicon_pipelines.config.plan import Plan, Stage
from lexicon_pipelines.crawling import auditing, checks
from lexicon_pipelines.crawling.batching import Batcher
from lexicon_pipelines.crawling.fetching import fetch_batches
from lexicon_pipelines.crawling.locating import locate, open_fetcher
from lexicon_pipelines.crawling.watches import Notifier
from lexicon_pipelines.crawling.writing import keep_writing, write_site
from lexicon_pipelines.net.fetcher import Fetcher
from lexicon_pipelines.net.messages import FetchError, RefusedError
from lexicon_pipelines.output.segments import WriteResult
from lexicon_pipelines.runtime.engine import Engine
from lexicon_pipelines.runtime.heartbeat import ActiveCrawl, EndedElsewhereError
from lexicon_pipelines.runtime.stop import StoppedError, StopReason, StopSignal
from lexicon_pipelines.sources import UrlSource
from lexicon_pipelines.sources.audit import AuditSource
from lexicon_pipelines.sources.links import LinkSource
from lexicon_pipelines.sources.sitemaps import SitemapSource
from lexicon_pipelines.sources.url_list import ListSource
from lexicon_pipelines.sources.workflow import WorkflowSource
from lexicon_pipelines.store import batches, crawls, discovery, history, leases, reports, rule_matches, sites, steps
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.flags import Flag
from lexicon_pipelines.store.leases import LeaseLostError
from lexicon_pipelines.store.reports import Report
from lexicon_pipelines.store.states import Outcome, Phase, Role
from lexicon_pipelines.store.table_reports import TableReport, table_reports

log = logging.getLogger(__name__)

_SECONDS_OF_A_SHORT_FETCH = 5
_SECONDS_OF_EACH_SITE = 0.1  # among many, even a small site takes a while, and is not worth a second report


@dataclass
class SiteResult:
    """Says how far a site has come, and with what figures or error."""

    key: str
    passed: list[Stage] = field(default_factory=list)  # up to the first stage that failed
    stages: Collection[Stage] = ()  # that were asked for
    error: str | None = None  # the cause of each failure, and the reason for a stop
    has_failed: bool = False
    stop_reason: StopReason | None = None
    retryable: bool = False
    retry_after: float = 0  # seconds for which the site has asked to be left alone
    plan: Plan | None = None  # None if the request could not be made into one
    crawl_plan: Plan | None = None  # another than `plan` if later stages carry on an earlier run's crawl
    report: Report | None = None
    written: WriteResult | None = None
    tables: dict[str, TableReport] = field(default_factory=dict)  # of `written.tables`, by name
    audit: Summary | None = None  # if this run has audited the site
    is_final: bool = True  # or the site is still being fetched
    reported_early: Collection[Stage] = ()  # the stages that a result before this one has named as passed
    flags: list[Flag] = field(default_factory=list)  # all that the site has after this run

    @property
    def attempt(self) -> checks.Attempt:
        return checks.Attempt(self.stages, self.passed, self.error if self.has_failed else None)


Deliver = Callable[[SiteResult], None]


@dataclass(frozen=True)
class _Joined:
    crawl: CrawlRecord
    has_other_members: bool


class SiteRun:
    """Does this process's part of one site's crawl. Given a `crawl`, it joins that one as a worker."""

    def __init__(
        self,
        engine: Engine,
        plan: Plan,
        stages: Collection[Stage],
        crawl: CrawlRecord | None = None,
        notifier: Notifier | None = None,
    ) -> None:
        self.plan = plan
        self.stages = stages
        self.crawl = crawl  # None until it has started or joined one
        self.stop = StopSignal(parent=engine.stop)
        self._engine = engine
        self._notifier = notifier  # a worker has none, since it may lack the config and its secrets
        self._database = engine.database
        self._process_id = engine.heartbeat.id
        self._is_worker = crawl is not None
        self._fetcher: Fetcher | None = None
        self._result = SiteResult(plan.key, stages=stages, plan=plan)
        self._deliver_early: Deliver | None = None
        self._was_superseded = False

    async def run(self, deliver_early: Deliver | None = None) -> SiteResult:
        """Run the stages. A failure of the site is part of the result, and only one of the database is raised.

        When fetching takes long, `deliver_early` gets a result for the stages before it.
        """
        self._deliver_early = deliver_early
        figures = None
        with log_context(site=self.plan.key):
            try:
                await self._noting_errors(self._join_and_run)
                if self.crawl and self._notifier and not self._engine.stop.reason:
                    self._notifier.send(self.crawl.site_id)
                if self.crawl and Stage.WRITE in self.stages and self._engine.stop.has_time():  # also after an error
                    with log_context(step_name=Stage.WRITE):
                        await self._noting_errors(self._write)
                if self.crawl and self._engine.stop.has_time():
                    self._result.report, figures = await self._database.aread(self._count, self.crawl)
            finally:
                self._engine.heartbeat.active_crawls.pop(self.plan.key, None)
            if self.crawl or self._result.has_failed:
                self._result.flags = await self._database.awrite(self._leave, figures)
        return self._result

    def _count(self, connection: Connection, crawl: CrawlRecord) -> tuple[Report | None, checks.Figures]:
        """A worker needs no report, but it has the site checked, as it may be the one that ends the crawl."""
        return None if self._is_worker else reports.report(connection, crawl), checks.measure(connection, crawl)

    def _leave(self, connection: Connection, figures: checks.Figures | None) -> list[Flag]:
        # How a worker fares, an audit, or a look at a few sitemaps or pages, says nothing of how the site's crawl does.
        options = self.plan.options
        is_partial = options.sitemaps or (options.url_list and self.plan.usual)
        is_telling = not (self._is_worker or options.audit or is_partial or self._was_superseded)
        attempt = self._result.attempt if is_telling else None
        if self.crawl is None:
            return checks.flag_unstarted(connection, self.plan.key, attempt) if attempt else []
        if not sites.lock_if_stored(connection, self.crawl.site_id):  # forgotten while this process was taken for dead
            return []
        leases.release(connection, self.crawl.site_id, Role.MEMBER, self._process_id)
        return checks.judge(connection, self.plan.key, figures, attempt)

    async def _noting_errors(self, work: Callable[[], Awaitable[None]]) -> None:
        """Do the work, and do it again if this process was taken for dead meanwhile."""
        result = self._result
        while True:
            try:
                return await work()
            except LeaseLostError:
                log.warning("%s: this process was silent for too long and lost its work; rejoining", self.plan.key)
                self._engine.heartbeat.active_crawls.pop(self.plan.key, None)
                await self._engine.heartbeat.beat()
                continue
            except StoreError:
                raise
            except StoppedError as error:
                cause, result.stop_reason, result.retryable = str(error), error.reason, True
            except LexiconError as error:
                cause, result.has_failed = str(error), True
                result.retryable |= error.retryable
                result.retry_after = error.seconds if isinstance(error, WaitTooLongError) else 0
            except Exception as error:
                log.exception("%s: unexpected error", self.plan.key)
                cause, result.has_failed, result.retryable = f"unexpected {type(error).__name__}: {error}", True, True
            result.error = "; ".join(dict.fromkeys(filter(None, [result.error, cause])))
            return None

    async def _join_and_run(self) -> None:
        active = await self._join()
        self._result.passed.clear()
        if self._notifier:
            await self._notifier.follow(self.plan, active.crawl.site_id)
        sending = [self._notifier.keep_sending(active.crawl.site_id)] if self._notifier else []
        try:
            async with in_background(self.stop.raise_when_set(), active.raise_when_failed(), *sending):
                if Stage.DISCOVER in self.stages or Stage.BATCH in self.stages:
                    await self._plan(active, self.stages)
                if Stage.FETCH in self.stages:
                    with self._stage(Stage.FETCH):
                        await self._fetch(active)
        except EndedElsewhereError:
            ended = await self._database.aread(crawls.get, active.crawl.id)
            self._was_superseded = ended.outcome is Outcome.SUPERSEDED
            raise SiteError(ended.error or "a newer crawl has taken its place") from None
        except (SiteError, FetchError, RefusedError) as error:
            await self._database.awrite(crawls.fail, active.crawl, self._process_id, str(error))
            await self._database.awrite(discovery.abandon_unread_sitemaps, active.crawl, str(error))
            await self._database.awrite(steps.fail_running, active.crawl.id, str(error))
            raise
        finally:
            if self._fetcher:
                self._fetcher.close()
                self._fetcher = None

    async def _join(self) -> ActiveCrawl:
        coordination, key = self._engine.coordination, self.plan.key
        self.stop.check()
        if self.crawl:
            await self._database.awrite(_rejoin, self.crawl, self._process_id)
            if await coordination.cancelled([key]):
                self.stop.set(StopReason.CANCELLED)
        else:
            joined = await self._wait_for_a_crawl()
            self.crawl, self._result.crawl_plan = joined.crawl, joined.crawl.plan
            if Stage.FETCH in self.stages or not joined.has_other_members:  # this request came after that cancel
                await coordination.clear_cancel(key)
            if joined.has_other_members:
                log.info("%s: joining the crawl that is running", key)
            elif joined.crawl.phase is Phase.FETCHING and not joined.crawl.outcome and Stage.FETCH in self.stages:
                log.info("%s: resuming the crawl that was interrupted", key)
        self.stop.check()
        active = self._engine.heartbeat.active_crawls[key] = ActiveCrawl(self.crawl, self.stop)
        return active

    async def _wait_for_a_crawl(self) -> _Joined:
        has_warned = False
        while not (joined := await self._database.awrite(_join, self.plan, self.stages, self._process_id)):
            if not has_warned:
                log.warning("%s: a crawl with other settings is running; waiting for it to end", self.plan.key)
                has_warned = True
            await asyncio.sleep(0.5)
            self.stop.check()
        return joined

    @contextmanager
    def _stage(self, stage: Stage) -> Iterator[None]:
        with log_context(step_name=stage):
            yield
        if stage in self.stages and stage not in self._result.passed:
            self._result.passed.append(stage)

    async def _plan(self, active: ActiveCrawl, stages: Collection[Stage]) -> None:
        """Run either or both of the first two stages as the site's planner, unless another process has done so."""
        active.activity = "discovering" if Stage.DISCOVER in stages else "batching"
        async with self._engine.lease(active.crawl.site_id, Role.PLANNER):
            crawl = await self._database.aread(_current, active.crawl)
            if Stage.DISCOVER in stages:
                with self._stage(Stage.DISCOVER):
                    if crawl.phase is Phase.DISCOVERING:
                        await self._discover(crawl)
                        crawl = await self._database.aread(_current, crawl)
            if Stage.BATCH in stages:
                active.activity = "batching"
                with self._stage(Stage.BATCH):
                    if crawl.phase is Phase.DISCOVERED:
                        await self._batch(crawl)

    async def _discover(self, crawl: CrawlRecord) -> None:
        """Stage 1: find the site's URLs, and give each a row."""
        self._fetcher = await locate(self._engine.network, crawl.plan)
        await self._source(crawl).discover()

    async def _batch(self, crawl: CrawlRecord) -> None:
        """Stage 2: put the pages that are due into batches."""
        STEPS.info("%s: choosing the pages that are due", self.plan.key)
        due = await self._source(crawl).add_first_batches(self._batcher(crawl))
        if Stage.FETCH in self.stages:
            self._engine.pool_for(crawl.plan).expect(due, crawl.plan.settings.rate_limit.requests_per_minute)

    async def _fetch(self, active: ActiveCrawl) -> None:
        """Stage 3: fetch, extract and save the pages of every batch."""
        if active.crawl.plan.options.audit:
            await asyncio.to_thread(auditing.warm_up)
        crawl = await self._database.awrite(_begin_fetching, active.crawl)
        if crawl.phase is Phase.DISCOVERED:  # only when `url_batches` was left out
            await self._plan(active, [Stage.BATCH])
            crawl = await self._database.awrite(_begin_fetching, crawl)
        active.activity = "fetching"
        STEPS.info("%s: fetching pages", self.plan.key)
        source = self._source(crawl)
        beside = [keep_writing(self._engine, crawl, self.plan.output)] if Stage.WRITE in self.stages else []
        if self._deliver_early and not source.discovers_while_fetching:
            beside.append(self._report_early(crawl, self._deliver_early))
        async with in_background(*beside):
            run_workers = partial(fetch_batches, self._engine, crawl, self._fetcher_for(crawl))
            await source.fetch(run_workers)
            while source.discovers_while_fetching and await self._has_more_batches(crawl, source):
                await source.fetch(run_workers)
            if isinstance(source, AuditSource):
                self._result.audit = await auditing.finish(self._engine, active, self._fetcher_for(crawl), source)
        has_old_rows = await self._database.awrite(self._end_fetching, crawl)
        if not self._is_worker and rule_matches.can_warn(crawl.plan):
            for warning in await self._database.aread(rule_matches.warnings, crawl):
                log.warning("%s: %s", self.plan.key, warning)
        while has_old_rows:
            has_old_rows = await self._database.awrite(_prune, crawl)

    def _end_fetching(self, connection: Connection, crawl: CrawlRecord) -> bool:
        """Return whether there may be more to prune."""
        if not crawls.end_fetching(connection, crawl.id):
            _current(connection, crawl)
        if Stage.WRITE not in self.stages:
            crawls.complete(connection, crawl.id)
        return _prune(connection, crawl)

    async def _has_more_batches(self, crawl: CrawlRecord, source: UrlSource) -> bool:
        """Ask the source for more. Whichever process first finds no batch left does so for all."""
        async with self._engine.lease(crawl.site_id, Role.PLANNER):
            latest = await self._database.aread(crawls.refreshed, crawl)
            self._fetcher_for(crawl).hosts.moved_to.update(latest.scope.moved_to if latest.scope else ())
            if latest.outcome:
                return False
            is_any_left = await self._database.aread(batches.unfinished, crawl.id)
            if is_any_left or await source.add_more_batches(self._batcher(crawl)):
                return True
        # An audit needs its items for its targets, and to be resumed.
        while not crawl.plan.options.audit and await self._database.awrite(steps.drop_items, crawl):
            pass
        return False

    async def _report_early(self, crawl: CrawlRecord, deliver: Deliver) -> None:
        site_count = len(self._engine.heartbeat.active_crawls)
        await asyncio.sleep(max(_SECONDS_OF_A_SHORT_FETCH, site_count * _SECONDS_OF_EACH_SITE))
        if self._result.passed and not self._result.reported_early:
            report = await self._database.aread(reports.report, crawl)
            deliver(replace(self._result, passed=list(self._result.passed), report=report, is_final=False))
            self._result.reported_early = tuple(self._result.passed)

    async def _write(self) -> None:
        """Stage 4: bring the site's Parquet files up to date."""
        assert self.crawl is not None
        if active := self._engine.heartbeat.active_crawls.get(self.plan.key):
            active.activity = "writing"
        written = self._result.written = await write_site(self._engine, self.crawl, self.plan.output)
        STEPS.info("%s: wrote %d of %d files", self.plan.key, written.rewritten, written.segments)
        if written.segments and written.complete_through is None:
            raise StoppedError(self.stop.reason or StopReason.INTERRUPTED)
        # Only now, so that after a crash or a full disk the same command writes the files and fetches nothing again.
        await self._database.awrite(crawls.complete, self.crawl.id)
        if self._result.error is None:
            self._result.passed.append(Stage.WRITE)
            if written.tables and not self._is_worker:
                self._result.tables = await self._database.aread(table_reports, self.crawl, written.tables)

    def _source(self, crawl: CrawlRecord) -> UrlSource:
        if crawl.plan.options.url_list:
            return ListSource(self._engine, crawl, self._fetcher_for(crawl))
        by_links = AuditSource if crawl.plan.options.audit else LinkSource
        kind = WorkflowSource if crawl.plan.steps else by_links if crawl.plan.follows_links else SitemapSource
        return kind(self._engine, crawl, self._fetcher_for(crawl))

    def _batcher(self, crawl: CrawlRecord) -> Batcher:
        return Batcher(self._engine, crawl, self._fetcher_for(crawl))

    def _fetcher_for(self, crawl: CrawlRecord) -> Fetcher:
        if self._fetcher is None:
            scope = crawl.scope
            assert scope is not None
            self._fetcher = open_fetcher(self._engine.network, crawl.plan, scope.origin, scope.private, scope.moved_to)
        return self._fetcher


def _join(connection: Connection, plan: Plan, stages: Collection[Stage], process_id: str) -> _Joined | None:
    """Start a crawl or join the last one. Return None while others run one that this plan cannot be part of."""
    if Stage.DISCOVER in stages and (new_id := sites.add(connection, plan.key)):
        leases.add(connection, new_id, Role.MEMBER, process_id)
        return _Joined(crawls.add(connection, new_id, plan), has_other_members=False)
    site_id = sites.ensure(connection, plan.key)
    sites.lock(connection, site_id)
    checks.judge_if_unchecked(connection, site_id)
    has_other_members = bool(leases.holders(connection, site_id, Role.MEMBER) - {process_id})
    if last := crawls.latest(connection, plan.key):
        crawls.end_pause(connection, last)

    only_writes = set(stages) == {Stage.WRITE}
    if Stage.DISCOVER not in stages and (last is None or (last.scope is None and not only_writes)):
        raise SiteError(f"its sitemaps have not been read; materialise {Stage.DISCOVER} first")
    follows_a_one_off = bool(last and last.plan.usual and last.plan.fingerprint != plan.fingerprint)
    has_ended = last is not None and last.outcome is Outcome.COMPLETED
    refreshes = Stage.FETCH in stages and (has_ended or follows_a_one_off)
    if last and Stage.FETCH in stages and not has_other_members and auditing.goes_on(connection, last, plan):
        crawl = auditing.resume(connection, last, plan)
    elif Stage.DISCOVER in stages or Stage.BATCH in stages or refreshes:
        is_open = last is not None and last.outcome is None
        is_same = last is not None and is_open and last.plan.fingerprint == plan.fingerprint
        if last and is_same and (has_other_members or _resumes(last, stages)):
            takes_over = last.plan.usual and not has_other_members  # a one-off's output must not outlast its run
            crawl = crawls.take_over(connection, last, plan) if takes_over else last
        elif has_other_members and is_open:
            return None
        else:
            crawl = crawls.start(connection, site_id, plan, after=None if Stage.DISCOVER in stages else last)
            has_other_members = False
    else:
        assert last is not None
        retries_fetching = Stage.FETCH in stages and last.outcome is Outcome.FAILED
        crawl = crawls.reopen(connection, last.id) if retries_fetching else last
    leases.add(connection, site_id, Role.MEMBER, process_id)
    return _Joined(crawl, has_other_members)


def _rejoin(connection: Connection, crawl: CrawlRecord, process_id: str) -> None:
    sites.clock(connection, crawl.site_id)  # locks the site, and raises if it has been forgotten
    crawls.end_pause(connection, crawl)
    leases.add(connection, crawl.site_id, Role.MEMBER, process_id)


def _current(connection: Connection, crawl: CrawlRecord) -> CrawlRecord:
    crawl = crawls.refreshed(connection, crawl)
    if crawl.outcome in (Outcome.FAILED, Outcome.SUPERSEDED):
        raise EndedElsewhereError
    return crawl


def _begin_fetching(connection: Connection, crawl: CrawlRecord) -> CrawlRecord:
    crawls.begin_fetching(connection, crawl.id)
    return _current(connection, crawl)


def _prune(connection: Connection, crawl: CrawlRecord) -> bool:
    """Delete some of what is past its retention, and return whether there may be more."""
    site_id, plan = crawl.site_id, crawl.plan
    has_old_fetches = crawls.prune_history(connection, site_id, plan.history_retention)
    return has_old_fetches or history.prune(connection, site_id, plan.changes_retention)


def _resumes(last: CrawlRecord, stages: Collection[Stage]) -> bool:
    """Resume a crawl that was interrupted while fetching. Before that, only a workflow has work to lose."""
    if Stage.FETCH in stages and (last.phase is Phase.FETCHING or last.plan.steps):
        return True
    return Stage.DISCOVER not in stages and last.phase is Phase.DISCOVERED
