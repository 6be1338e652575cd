"""The third stage: workers claim batches, visit their pages and save the results."""

import asyncio
import uuid
from functools import partial

from lexicon_pipelines.config.settings import WorkerType
from lexicon_pipelines.config.steps import Step
from lexicon_pipelines.crawl import responses
from lexicon_pipelines.crawl.engine import Engine
from lexicon_pipelines.crawl.outage import Outage, looks_down
from lexicon_pipelines.crawl.saver import Saver
from lexicon_pipelines.crawl.scraping import inquiries_for
from lexicon_pipelines.crawl.visits import Visitor
from lexicon_pipelines.net.answers import FetchError, RefusedError
from lexicon_pipelines.net.fetcher import Fetcher
from lexicon_pipelines.store import batches, crawls
from lexicon_pipelines.store.batches import Claim, WorkerSlot
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.results import Result
from lexicon_pipelines.store.states import BatchState, PageStatus
from lexicon_pipelines.tasks import alongside, task_group, to_the_end

MOST_LOSSES = 5  # workers that a batch may lose in a row, with no page saved in between

# For each worker, pages that wait for extraction or a retry. Bounds what a site gets between going down and failing.
_MOST_WAITING = 100


class Fetching:
    """With a step, of that step's batches."""

    def __init__(self, engine: Engine, crawl: CrawlRecord, fetcher: Fetcher, step: Step | None = None) -> None:
        self._step = step
        self._engine = engine
        self._crawl = crawl
        self._saver = Saver(engine.database, crawl)
        self._outage = Outage(partial(engine.database.aread, crawls.follows_a_failure, crawl), self._is_up)
        self._fine_url: str | None = None
        self._fetcher = fetcher
        self._visitor = Visitor(crawl.plan, fetcher, engine.extractors_for(crawl.plan), self._outage, step)

    async def run(self) -> None:
        """Returns when no batch is left in any process, since one that another holds may yet come back."""
        try:
            async with alongside(self._saver.run(self._engine.presence.members)):
                while left := await self._unfinished():
                    if wanted := [kind for kind in self._crawl.plan.workers if (kind.name, BatchState.OPEN) in left]:
                        await self._run_workers(wanted)
                    else:
                        await asyncio.sleep(0.2)
        finally:
            await to_the_end(self._leave())

    async def _unfinished(self) -> set[tuple[str, str]]:
        left = await self._engine.database.aread(batches.unfinished, self._crawl.id)
        return {(name, state) for name, state in left if self._step is None or name == self._step.name}

    async def _leave(self) -> None:
        """A process that lives on would keep any batch that it did not hand back."""
        try:
            self._outage.abandon()
            await self._saver.save()
        finally:
            await self._engine.database.awrite(batches.leave, self._crawl.id, self._engine.presence.id)

    async def _run_workers(self, kinds: list[WorkerType]) -> None:
        async with task_group() as workers:
            for kind in kinds:
                for number in range(kind.instances):
                    workers.create_task(self._work(kind, number))
        self._outage.release()
        await self._saver.save()

    async def _work(self, kind: WorkerType, number: int) -> None:
        """Claims its next batch once every page of the last has started, so that a slow page stalls nothing."""
        process_id = self._engine.presence.id
        slot = WorkerSlot(f"{process_id}/{self._crawl.id}/{kind.name}/{number}", self._crawl.id, process_id, kind.name)
        site_limit = self._crawl.plan.settings.rate_limit.concurrent
        concurrency = min(kind.concurrency or site_limit, site_limit)
        permits, unfinished = asyncio.Semaphore(concurrency), asyncio.Semaphore(concurrency + _MOST_WAITING)
        async with task_group() as visits:
            while claim := await self._engine.database.awrite(batches.claim, slot, uuid.uuid4().hex):
                self._saver.expect(claim)
                if claim.losses >= MOST_LOSSES:
                    self._give_up(claim)
                    continue
                deliver = partial(self._deliver, claim.token)
                inquiries = await inquiries_for(self._engine.database, self._crawl, self._step, claim.pages)
                for page in claim.pages:
                    await self._saver.keep_up()
                    await unfinished.acquire()
                    await permits.acquire()
                    is_suspect = claim.losses > 0 or page.status == PageStatus.FAILED  # it may crash the extractor
                    visit = self._visitor.visit(
                        page, permits, deliver, is_suspect=is_suspect, inquiry=inquiries.get(page.id)
                    )
                    visits.create_task(visit).add_done_callback(lambda _: unfinished.release())

    async def _is_up(self) -> bool:
        """Asks for the same page while it answers, since finding another reads all of the site's rows."""
        if self._fine_url and await self._answers(self._fine_url):
            return True
        await self._saver.save()
        latest = await self._engine.database.aread(batches.latest_done_url, self._crawl.site_id)
        if latest is None or latest == self._fine_url:
            return False
        self._fine_url = latest
        return await self._answers(latest)

    async def _answers(self, url: str) -> bool:
        try:
            await self._fetcher.check_allowed(url)
            (await self._fetcher.download(url, responses.PAGE)).body.close()
        except RefusedError:
            return False
        except FetchError as error:
            return not looks_down(error)
        return True

    def _deliver(self, token: str, result: Result) -> None:
        self._engine.tally.add(result.attempts)
        self._saver.add(token, result)

    def _give_up(self, claim: Claim) -> None:
        cause = f"its batch lost {claim.losses} workers in a row, which died or fell silent"
        for page in claim.pages:
            self._saver.add(claim.token, Result(page, PageStatus.FAILED, error=cause, failure_may_pass=True))
