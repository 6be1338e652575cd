"""The second stage: picks the pages that are due, and groups them into batches for each worker type."""

import asyncio
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import time, timedelta
from enum import IntEnum
from functools import partial
from itertools import chain, islice
from typing import Final, TypeVar

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.session_ids import without_session_id
from lexicon_pipelines.base.sorting import SortedRows, batched
from lexicon_pipelines.base.tasks import run_to_completion
from lexicon_pipelines.config.steps import Step
from lexicon_pipelines.crawling.change_rates import CHANGES_USED, DUE_AT, ChangeRates
from lexicon_pipelines.crawling.rules import PageRules
from lexicon_pipelines.net.fetcher import Fetcher
from lexicon_pipelines.net.messages import FetchError, RefusedError
from lexicon_pipelines.runtime.engine import Engine
from lexicon_pipelines.sources import BatchCounts
from lexicon_pipelines.sources.filters import check_fetchable, pages_in_scope
from lexicon_pipelines.sources.step_requests import StepRequest, step_requests_for
from lexicon_pipelines.store import batches, sites, steps
from lexicon_pipelines.store.batches import NewBatch, StoredPage
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.states import PageStatus

T = TypeVar("T")

_DEFAULT_PRIORITY = 0.5  # from the sitemaps protocol
_PAGES_PER_CHUNK = 5000
_PAGES_WORTH_A_THREAD = 200
# A lastmod without a time is stored as midnight in UTC. This is when that day begins and ends anywhere on earth.
_DAY_ANYWHERE = timedelta(hours=-14), timedelta(hours=36)
_DAY_FROM_LOCAL_MIDNIGHT = timedelta(), timedelta(hours=24)  # any full or half hour may be one
_FIRST_BACKOFF_SECONDS = 3600
_BACKOFF_FACTOR = 4
_MAX_BACKOFF_STEPS = 10

_Rank = tuple[int, int, float]  # the reason, the last crawl that settled the page, and its urgency
# A page's rank, when it was fetched, its id, its worker type's position and whether it is retryable. Pages are fetched
# in the order of these tuples, which are plain ones since those are the quickest to store.
DuePage = tuple[int, int, float, float, int, int, bool]
_ID: Final = 4
_WORKER: Final = 5
_RETRYABLE: Final = 6
_Queue = SortedRows[DuePage]


class DueReason(IntEnum):
    """Says why a page needs fetching. Pages are fetched in this order."""

    NEVER_FETCHED = 1
    CHANGED = 2
    OVERDUE = 3  # under `refresh: adaptive`, this and the next take the place of the later ones
    LIKELY_CHANGED = 4
    UNDATED = 5
    FAILED = 6
    MISSING = 7
    OLD = 8


def why_due(
    page: StoredPage, crawl: CrawlRecord, digest_of: Callable[[StoredPage], str], *, is_linked: bool = False
) -> DueReason | None:
    """Return why the page needs fetching, or None. A linked page stays fresh for a while, even without a lastmod."""
    if page.retryable:  # these go late, so that a broken section cannot block the rest of the site forever
        return DueReason.FAILED
    if page.status == PageStatus.PENDING or page.fetched_at is None:
        return DueReason.NEVER_FETCHED
    is_done = page.status == PageStatus.DONE
    if page.lastmod is not None and page.lastmod != page.fetched_lastmod:
        return DueReason.CHANGED
    if is_done and page.rules_digest != digest_of(page):
        return DueReason.CHANGED
    plan, age = crawl.plan, (crawl.started_at - page.fetched_at).total_seconds()
    if is_done and plan.options.url_list:  # whoever names a page wants it checked, whatever a sitemap once said
        return DueReason.UNDATED
    if is_done and (_may_have_changed_that_day(page, crawl) if page.lastmod else not is_linked):
        return DueReason.UNDATED
    if page.failures and age >= _backoff_seconds(page.failures):
        return DueReason.MISSING
    if page.status == PageStatus.SKIPPED:  # the reason for skipping it may have changed
        return DueReason.FAILED
    is_old = age >= plan.settings.max_age or (is_linked and age >= plan.settings.revisit_after)
    return DueReason.OLD if is_old or _requests_all(crawl) else None


def _requests_all(crawl: CrawlRecord) -> bool:
    options = crawl.plan.options
    return options.full or options.warm or options.audit or bool(options.url_list)


def _may_have_changed_that_day(page: StoredPage, crawl: CrawlRecord) -> bool:
    """A lastmod that is only a date vouches for a page only if it was fetched after the end of that day."""
    lastmod = page.lastmod
    if lastmod is None or page.fetched_at is None or lastmod.minute % 30 or lastmod.second or lastmod.microsecond:
        return False
    begins, ends = _DAY_ANYWHERE if lastmod.time() == time() else _DAY_FROM_LOCAL_MIDNIGHT
    return page.fetched_at - lastmod < ends and crawl.started_at - lastmod >= begins


def _backoff_seconds(failures: int) -> float:
    """Return how long a page is left alone. The first failure is checked at once, as it may be a botched deployment."""
    if failures == 1:
        return -math.inf
    return float(_FIRST_BACKOFF_SECONDS * _BACKOFF_FACTOR ** min(failures - 2, _MAX_BACKOFF_STEPS))


class Batcher:
    """Puts due pages into batches. Only the process that holds the site's planner lease may use it."""

    def __init__(self, engine: Engine, crawl: CrawlRecord, fetcher: Fetcher) -> None:
        self._database = engine.database
        self._process_id = engine.heartbeat.id
        self._crawl = crawl
        self._fetcher = fetcher
        # A pass over all pages keeps its order, so that several crawls can complete it.
        self._is_adaptive = crawl.plan.settings.refresh == "adaptive" and not _requests_all(crawl)

    async def add_listed_pages(self) -> int:
        """Batch the listed pages that are due, and return their number."""
        database, crawl = self._database, self._crawl
        digest_of = partial(_digest, PageRules.of(crawl.plan), {})
        # Following links level by level would spend the budget before it reached a deep page that is likelier.
        ranks_linked = self._is_adaptive and crawl.plan.follows_links and crawl.plan.options.max_pages is not None
        fresh = 0
        with _Queue() as queue:
            for segment in await database.awrite(batches.begin_planning, crawl, self._process_id):
                pages = pages_in_scope(await self._listed_in(segment), crawl)
                fresh += len(pages) - await self._enqueue(queue, pages, digest_of)
                if ranks_linked:
                    linked = pages_in_scope(await database.aread(batches.linked_pages, crawl.site_id, segment), crawl)
                    known = [p for p in linked if p.status != PageStatus.PENDING and without_session_id(p.url) == p.url]
                    await self._enqueue(queue, known, digest_of, is_linked=True)
            planned, last = await self._add(queue, crawl.plan.options.max_pages)
        await database.awrite(batches.finish_planning, crawl, self._process_id, planned, fresh, last)
        return planned

    async def _listed_in(self, segment: int) -> list[StoredPage]:
        crawl = self._crawl
        assert crawl.scope is not None
        if crawl.plan.options.url_list:
            return await self._database.aread(batches.seen_pages, crawl.site_id, segment, crawl.scope.found_in)
        # What an earlier link crawl left pending must not wait behind every refresh.
        return await self._database.aread(batches.listed_pages, crawl.site_id, segment, crawl.plan.follows_links)

    async def add_items(self, name: str, after: int = 0, step: Step | None = None) -> BatchCounts:
        """Batch the due pages among a step's items, except those that already have a result in this crawl."""
        database, crawl = self._database, self._crawl
        rules, worker, fresh = PageRules.of(crawl.plan, step), name if step else None, 0
        with _Queue() as queue:
            while found := await database.aread(steps.pages_after, crawl.id, name, after):
                after, pages = max(found), [page for page in found.values() if page.settled_in != crawl.id]
                digest_of = partial(_digest, rules, await step_requests_for(database, crawl, step, pages))
                fresh += len(pages) - await self._enqueue(queue, pages, digest_of, is_linked=True, worker=worker)
            due = await self._add_more(queue)
            return BatchCounts(due, fresh, len(queue) - due)

    async def add_linked_pages(self, accepts: Callable[[str], bool]) -> int:
        """Batch the due pages that earlier crawls found by links and this one has not, and return their number."""
        database, crawl = self._database, self._crawl
        digest_of = partial(_digest, PageRules.of(crawl.plan), {})

        def left(pages: list[StoredPage]) -> list[StoredPage]:
            return [page for page in pages if page.settled_in != crawl.id and accepts(page.url)]

        with _Queue() as queue:
            for segment in await database.aread(sites.segment_versions, crawl.site_id):
                pages = await database.aread(batches.linked_pages, crawl.site_id, segment)
                await self._enqueue(queue, await asyncio.to_thread(left, pages), digest_of, is_linked=True)
            return await self._add_more(queue)

    async def _enqueue(
        self,
        queue: _Queue,
        pages: list[StoredPage],
        digest_of: Callable[[StoredPage], str],
        *,
        is_linked: bool = False,
        worker: str | None = None,
    ) -> int:
        """Add those of the pages that are due, and return their number."""
        database, crawl, rates, before = self._database, self._crawl, None, len(queue)
        if self._is_adaptive and (fetched := [page.id for page in pages if page.fetched_at]):
            times = await database.aread(batches.change_times, fetched, CHANGES_USED)
            rates = ChangeRates(times, await database.aread(batches.since_last_crawl, crawl))
        due = due_pages(pages, crawl, digest_of, rates, is_linked=is_linked, worker=worker)
        await _call(partial(queue.extend, due), len(pages))
        return len(queue) - before

    async def _add_more(self, queue: _Queue) -> int:
        database, crawl = self._database, self._crawl
        planned, last = await self._add(queue, await database.aread(batches.budget_left, crawl))
        await database.awrite(batches.finish_step_planning, crawl, self._process_id, planned, last)
        return planned

    async def _add(self, queue: _Queue, budget: int | None) -> tuple[int, list[NewBatch]]:
        """Return the number of pages planned, and the last batches, which are for the transaction that finishes."""
        planned = len(queue) if budget is None or len(queue) <= budget else await self._count_within(queue, budget)
        pages: Iterable[DuePage] = islice(queue, planned)
        if self._is_adaptive:  # they get their share of the budget, but a broken section must not hold up the rest
            retryable = (page for page in islice(queue, planned) if page[_RETRYABLE])
            pages = chain((page for page in pages if not page[_RETRYABLE]), retryable)
        next_chunk = partial(_next_chunk, _grouped(pages, self._crawl))
        chunk = await _call(next_chunk, planned)
        while following := await _call(next_chunk, planned):
            await self._database.awrite(batches.add, self._crawl, self._process_id, chunk)
            chunk = following
        return planned, chunk

    async def _count_within(self, queue: _Queue, budget: int) -> int:
        """Return how many pages to take. A page that will be skipped without a request costs no budget."""
        taken = 0
        for page_ids in batched((page[_ID] for page in queue), 1000):
            for page in await self._database.aread(batches.stored_pages, page_ids):
                if budget == 0:
                    return taken
                with suppress(RefusedError, FetchError):
                    await check_fetchable(self._fetcher, page.url)
                    budget -= 1
                taken += 1
        return taken


def _digest(rules: PageRules, step_requests: Mapping[int | None, StepRequest], page: StoredPage) -> str:
    step_digest = step_requests[page.id].digest if page.id in step_requests else ""
    return rules.for_page(page.url, page.final_url).expected_digest(page.rules_digest, step_digest)


def due_pages(
    pages: list[StoredPage],
    crawl: CrawlRecord,
    digest_of: Callable[[StoredPage], str],
    rates: ChangeRates | None,
    *,
    is_linked: bool = False,
    worker: str | None = None,
) -> Iterator[DuePage]:
    """Yield the pages that are due. `rates` are for `refresh: adaptive`."""
    plan = crawl.plan
    positions = {worker_type.name: position for position, worker_type in enumerate(plan.workers)}
    for page in pages:
        reason = why_due(page, crawl, digest_of, is_linked=is_linked)
        rank = _rank(page, crawl, reason) if rates is None else _adaptive_rank(page, crawl, reason, rates)
        if rank is None:
            continue
        fetched_at = page.fetched_at.timestamp() if page.fetched_at else 0
        position = positions[worker or plan.worker_for(urls.split(page.url).path).name] if len(positions) > 1 else 0
        yield *rank, fetched_at, page.id, position, bool(page.retryable)


def _rank(page: StoredPage, crawl: CrawlRecord, reason: DueReason | None) -> _Rank | None:
    if reason is None:
        return None
    if crawl.plan.options.audit and crawl.scope and page.url in crawl.scope.starts:  # clicks are counted from it
        return 0, 0, 0
    if reason is DueReason.OLD and not _requests_all(crawl):
        return reason.value, 0, 0
    return reason.value, page.settled_in or 0, -(_DEFAULT_PRIORITY if page.priority is None else page.priority)


def _adaptive_rank(page: StoredPage, crawl: CrawlRecord, reason: DueReason | None, rates: ChangeRates) -> _Rank | None:
    """Failed pages are ranked with the rest, or one 503 would put a busy page behind every page without a lastmod."""
    if page.fetched_at is None or reason in (DueReason.NEVER_FETCHED, DueReason.CHANGED):
        return _rank(page, crawl, reason)
    expected = rates.expected_changes(page.id, page.fetched_at, crawl.started_at)
    if reason is None and (page.status != PageStatus.DONE or expected < DUE_AT):
        return None
    if (crawl.started_at - page.fetched_at).total_seconds() >= crawl.plan.settings.max_age:
        return DueReason.OVERDUE.value, page.settled_in or 0, -expected
    return DueReason.LIKELY_CHANGED.value, 0, -expected


def _grouped(pages: Iterable[DuePage], crawl: CrawlRecord) -> Iterator[NewBatch]:
    workers = crawl.plan.workers
    open_batches: list[list[int]] = [[] for _ in workers]
    for page in pages:
        position = page[_WORKER]
        open_batches[position].append(page[_ID])
        if len(open_batches[position]) == workers[position].batch_size:
            yield workers[position].name, open_batches[position]
            open_batches[position] = []
    yield from ((worker.name, page_ids) for worker, page_ids in zip(workers, open_batches, strict=True) if page_ids)


def _next_chunk(grouped: Iterator[NewBatch]) -> list[NewBatch]:
    chunk, size = [], 0
    while size < _PAGES_PER_CHUNK and (batch := next(grouped, None)):
        chunk.append(batch)
        size += len(batch[1])
    return chunk


async def _call(work: Callable[[], T], page_count: int) -> T:
    """Keep work on many pages off the event loop."""
    return work() if page_count < _PAGES_WORTH_A_THREAD else await run_to_completion(asyncio.to_thread(work))
