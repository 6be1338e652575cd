"""The third stage: workers claim batches and fetch their pages, and the results are saved many to a transaction."""

import asyncio
import time
import uuid
from bisect import bisect
from collections.abc import Awaitable, Callable, Sized
from functools import partial
from itertools import accumulate

from lexicon_pipelines.base.errors import ErrorKind
from lexicon_pipelines.base.tasks import in_background, run_to_completion, task_group, wait_for
from lexicon_pipelines.config.settings import WorkerType
from lexicon_pipelines.config.steps import Step
from lexicon_pipelines.crawling.outage import OutageDetector, WallDetector, is_from_cache, looks_down
from lexicon_pipelines.crawling.page import PageFetcher
from lexicon_pipelines.net.downloads import PAGE
from lexicon_pipelines.net.fetcher import Fetcher
from lexicon_pipelines.net.messages import FetchError, RefusedError, Response
from lexicon_pipelines.net.walls import BotWallError
from lexicon_pipelines.runtime.engine import Engine
from lexicon_pipelines.sources.step_requests import step_requests_for
from lexicon_pipelines.store import batches, crawls, duplicates, results
from lexicon_pipelines.store.batches import Claim, WorkerSlot
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.results import PageResult
from lexicon_pipelines.store.states import BatchState, PageStatus

MAX_LOSSES = 5  # workers that a batch may lose in a row, with no page saved in between

# A worker's pages that wait for extraction or a retry. This bounds the requests to a site that has gone down.
_MAX_WAITING_PAGES = 100

_RESULTS_PER_TRANSACTION = 500
_SAVE_INTERVAL = 1.0  # about what a crash can lose
_MAX_SAVE_INTERVAL = 3.0
_SAVES_PER_SECOND = 30  # over all sites, as far as the max interval allows
_MAX_UNSAVED_RESULTS = 4 * _RESULTS_PER_TRANSACTION
_TEXT_PER_TRANSACTION = 2_000_000  # characters
_MAX_UNSAVED_TEXT = 4 * _TEXT_PER_TRANSACTION


async def fetch_batches(engine: Engine, crawl: CrawlRecord, fetcher: Fetcher, step: Step | None) -> None:
    """Work on the crawl's batches or, with a step, on that step's, until no process has any left."""
    await _Workers(engine, crawl, fetcher, step).run()


class _Workers:
    """Runs this process's workers on a crawl's batches or, with a step, on that step's batches."""

    def __init__(self, engine: Engine, crawl: CrawlRecord, fetcher: Fetcher, step: Step | None = None) -> None:
        self._step = step
        self._engine = engine
        self._crawl = crawl
        self._results = ResultBuffer(engine.database, crawl)
        previous_failed = partial(engine.database.aread, crawls.previous_failed, crawl)
        self._outage = OutageDetector(previous_failed, partial(self._probe, self._is_up))
        walls = WallDetector(partial(self._probe, self._is_open))
        self._probe_url: str | None = None
        self._fetcher = fetcher
        self._page_fetcher = PageFetcher(crawl.plan, fetcher, engine, self._outage, walls, step)

    async def run(self) -> None:
        """Work until no process has a batch left, since a batch that another process holds may yet be released."""
        try:
            async with in_background(self._results.run(self._engine.heartbeat.active_crawls)):
                while left := await self._unfinished():
                    if wanted := [kind for kind in self._crawl.plan.workers if (kind.name, BatchState.OPEN) in left]:
                        await self._run_workers(wanted)
                    else:
                        await asyncio.sleep(0.2)
        finally:
            await run_to_completion(self._clean_up())

    async def _unfinished(self) -> set[tuple[str, str]]:
        left = await self._engine.database.aread(batches.unfinished, self._crawl.id)
        return {(name, state) for name, state in left if self._step is None or name == self._step.name}

    async def _clean_up(self) -> None:
        """Save the results and release the batches, which a process that stays alive would otherwise keep."""
        try:
            self._outage.abandon()
            await self._results.save()
        finally:
            await self._engine.database.awrite(batches.release, self._crawl.id, self._engine.heartbeat.id)

    async def _run_workers(self, kinds: list[WorkerType]) -> None:
        async with task_group() as workers:
            for kind in kinds:
                for number in range(kind.instances):
                    workers.create_task(self._work(kind, number))
        self._outage.release()
        await self._results.save()

    async def _work(self, kind: WorkerType, number: int) -> None:
        """Run one worker. It claims a batch once every page of the last has started, so a slow page stalls nothing."""
        process_id = self._engine.heartbeat.id
        slot = WorkerSlot(f"{process_id}/{self._crawl.id}/{kind.name}/{number}", self._crawl.id, process_id, kind.name)
        site_limit = self._crawl.plan.settings.rate_limit.concurrent
        concurrency = min(kind.concurrency or site_limit, site_limit)
        permits, unfinished = asyncio.Semaphore(concurrency), asyncio.Semaphore(concurrency + _MAX_WAITING_PAGES)
        async with task_group() as fetches:
            while claim := await self._engine.database.awrite(batches.claim, slot, uuid.uuid4().hex):
                self._results.expect(claim)
                if claim.losses >= MAX_LOSSES:
                    self._fail_batch(claim)
                    continue
                deliver = partial(self._deliver, claim.token)
                step_requests = await step_requests_for(self._engine.database, self._crawl, self._step, claim.pages)
                for page in claim.pages:
                    await self._results.save_if_behind()
                    await unfinished.acquire()
                    await permits.acquire()
                    is_suspect = claim.losses > 0 or page.status == PageStatus.FAILED  # it may crash the extractor
                    fetch = self._page_fetcher.fetch(
                        page, permits, deliver, is_suspect=is_suspect, step_request=step_requests.get(page.id)
                    )
                    fetches.create_task(fetch).add_done_callback(lambda _: unfinished.release())

    async def _probe(self, responds: Callable[[str], Awaitable[bool]]) -> bool:
        """Probe a page that worked before. Reuse it while it responds, since finding another reads all the rows."""
        if self._probe_url and await responds(self._probe_url):
            return True
        await self._results.save()
        latest = await self._engine.database.aread(batches.latest_done_url, self._crawl.site_id)
        if latest is None or latest == self._probe_url:
            return False
        self._probe_url = latest
        return await responds(latest)

    async def _is_up(self, url: str) -> bool:
        """Return whether the site itself responds. A cache goes on answering while the site behind it is down."""
        try:
            response: Response | None = await self._request(url)
        except (RefusedError, BotWallError):
            return False
        except FetchError as error:
            if looks_down(error):
                return False
            response = error.response
        if response is None or not is_from_cache(response):
            return True
        # CDNs ignore a request's Cache-Control, but most have a separate entry for each query.
        unseen_url = f"{url}{'&' if '?' in url else '?'}lexicon-probe={uuid.uuid4().hex[:8]}"
        try:
            return not is_from_cache(await self._request(unseen_url))
        except (RefusedError, FetchError):
            return False

    async def _is_open(self, url: str) -> bool:
        try:
            await self._request(url)
        except (RefusedError, FetchError) as error:
            return not isinstance(error, BotWallError)
        return True

    async def _request(self, url: str) -> Response:
        await self._fetcher.check_allowed(url)
        download = await self._fetcher.download(url, PAGE)
        download.body.close()
        return download.response

    def _deliver(self, token: str, result: PageResult) -> None:
        self._engine.request_counter.add(result.attempts)
        self._results.add(token, result)

    def _fail_batch(self, claim: Claim) -> None:
        cause = f"its batch lost {claim.losses} workers in a row, which died or fell silent"
        for page in claim.pages:
            failed = PageResult(page, PageStatus.FAILED, error=cause, error_kind=ErrorKind.WORKER_LOST, retryable=True)
            self._results.add(claim.token, failed)


class ResultBuffer:
    """Collects the results of pages, saves many in one transaction, and closes the batches that are finished."""

    def __init__(self, database: Database, crawl: CrawlRecord) -> None:
        self._database = database
        self._crawl = crawl
        self._unsaved: list[tuple[str, PageResult]] = []
        self._unsaved_text = 0
        self._outstanding: dict[str, int] = {}  # pages without a result, by the token of their batch
        self._finished: list[str] = []
        self._is_full = asyncio.Event()
        self._saving = asyncio.Lock()

    def expect(self, claim: Claim) -> None:
        if claim.pages:
            self._outstanding[claim.token] = len(claim.pages)
        else:
            self._finished.append(claim.token)

    def add(self, token: str, result: PageResult) -> None:
        self._unsaved.append((token, result))
        self._unsaved_text += result.text_length
        if result.status is not PageStatus.PENDING:
            self._outstanding[token] -= 1
            if not self._outstanding[token]:
                del self._outstanding[token]
                self._finished.append(token)
        if len(self._unsaved) >= _RESULTS_PER_TRANSACTION or self._unsaved_text >= _TEXT_PER_TRANSACTION:
            self._is_full.set()

    async def save_if_behind(self) -> None:
        """Hold fetching back while the database is behind."""
        if len(self._unsaved) >= _MAX_UNSAVED_RESULTS or self._unsaved_text >= _MAX_UNSAVED_TEXT:
            await self.save()

    async def run(self, sites: Sized) -> None:
        while True:
            interval = max(_SAVE_INTERVAL, min(len(sites) / _SAVES_PER_SECOND, _MAX_SAVE_INTERVAL))
            await wait_for(self._is_full, interval)
            await self.save()
            if self._crawl.plan.settings.has_text:
                await self._check_duplicates()

    async def save(self) -> None:
        async with self._saving:
            self._is_full.clear()
            unsaved, finished = len(self._unsaved), len(self._finished)
            while unsaved or finished:
                size = self._transaction_size(min(unsaved, 2 * _RESULTS_PER_TRANSACTION))
                closing = finished if size == unsaved else 0  # a batch closes only with or after its last result
                await self._database.awrite(results.save, self._crawl, self._unsaved[:size], self._finished[:closing])
                # Only now, so that a failed or cancelled save is repeated. A repeat changes nothing.
                self._unsaved_text -= sum(result.text_length for _, result in self._unsaved[:size])
                del self._unsaved[:size], self._finished[:closing]
                unsaved, finished = unsaved - size, finished - closing

    def _transaction_size(self, limit: int) -> int:
        """Return how many of the next results fit in a short transaction."""
        if self._unsaved_text <= _TEXT_PER_TRANSACTION:
            return limit
        totals = list(accumulate(result.text_length for _, result in self._unsaved[:limit]))
        return min(limit, bisect(totals, _TEXT_PER_TRANSACTION) + 1)

    async def _check_duplicates(self) -> None:
        """Check for duplicates until the next save is due. The rest are checked before the files are written."""
        deadline = time.monotonic() + _SAVE_INTERVAL
        await duplicates.run_queued_checks(self._database, lambda: time.monotonic() < deadline)
