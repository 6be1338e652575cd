"""Shows other processes that this one is alive, and polls the state of the crawls that it takes part in."""

import asyncio
import logging
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from lexicon_pipelines.base.errors import ConfigError, LexiconError, StoreError
from lexicon_pipelines.base.tasks import in_background, wait_for
from lexicon_pipelines.coordination.coordinators import PROGRESS_LIFETIME, Coordination, Progress
from lexicon_pipelines.runtime.stop import StopReason, StopSignal
from lexicon_pipelines.store import crawls, leases
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.leases import LeaseLostError
from lexicon_pipelines.store.statements import now
from lexicon_pipelines.store.states import Outcome

log = logging.getLogger(__name__)

_POLL_INTERVAL = 0.5
_TOUCH_INTERVAL = 2


class EndedElsewhereError(LexiconError):
    """Raised when another process has ended the crawl. The crawl's record says why."""


@dataclass
class ActiveCrawl:
    """Stands for this process's part in one site's crawl."""

    crawl: CrawlRecord
    stop: StopSignal
    activity: str = "starting"
    targets: int = 0  # of an audit, which count as pages in its progress
    checked_targets: int = 0
    _errors: asyncio.Queue[LexiconError] = field(default_factory=asyncio.Queue)

    def fail(self, error: LexiconError) -> None:
        self._errors.put_nowait(error)

    async def raise_when_failed(self) -> NoReturn:
        raise await self._errors.get()


class Heartbeat:
    """Renews this process's leases, reclaims those of dead processes, and watches for cancels and progress."""

    def __init__(self, database: Database, coordination: Coordination, timeout: float) -> None:
        self.id = uuid.uuid4().hex
        self.active_crawls: dict[str, ActiveCrawl] = {}
        self.progress: dict[str, Progress] = {}  # replaced whole, so other threads may read it
        self._database = database
        self._coordination = coordination
        self._timeout = timeout
        self._republish_at = 0.0  # or progress that has not changed would expire

    async def beat(self) -> None:
        if not await self._database.awrite(leases.heartbeat, self.id, self._timeout):
            for active in self.active_crawls.values():
                active.fail(LeaseLostError())

    async def reap(self) -> None:
        if await self._database.aread(leases.dead_processes) and (batches := await self._database.awrite(leases.reap)):
            log.info("taking back %d batch(es) from a worker that is gone", batches)

    async def keep_alive(self) -> None:
        while True:
            await asyncio.sleep(min(self._timeout / 4, 1))
            await self.beat()

    async def keep_reaping(self) -> None:
        """Reclaim dead processes' work. This runs apart from the heartbeat, since a frozen process can block it."""
        while True:
            await asyncio.sleep(_POLL_INTERVAL)
            await self.reap()

    async def keep_polling(self) -> None:
        while True:
            await asyncio.sleep(_POLL_INTERVAL)
            if active_crawls := dict(self.active_crawls):
                await self._poll(active_crawls)

    async def _poll(self, active_crawls: dict[str, ActiveCrawl]) -> None:
        for key in await self._coordination.cancelled(active_crawls):
            active_crawls[key].stop.set(StopReason.CANCELLED)
        stored = await self._database.aread(crawls.progress_of, [active.crawl.id for active in active_crawls.values()])
        progress = {}
        for key, active in active_crawls.items():
            if latest := stored.get(active.crawl.id):
                planned, settled = latest.planned + active.targets, latest.settled + active.checked_targets
                progress[key] = Progress(active.activity, latest.found, planned, settled)
                if latest.outcome in (Outcome.FAILED, Outcome.SUPERSEDED):
                    active.fail(EndedElsewhereError())
        before, self.progress = self.progress, progress
        if time.monotonic() >= self._republish_at:
            before, self._republish_at = {}, time.monotonic() + PROGRESS_LIFETIME / 4
        if changed := {key: each for key, each in progress.items() if each != before.get(key)}:
            await self._coordination.publish(changed)


async def keep_file_fresh(file: Path, database: Database) -> None:
    """Touch the file regularly. It ages when the event loop hangs, or the threads that save results do.

    An outage of the database is no hang: a restart would not help, and would lose the results that wait to be saved.
    """
    answered = asyncio.Event()

    async def keep_asking() -> None:
        while True:
            with suppress(StoreError):  # the worker reports it
                await database.awrite(now)
                answered.set()
            await asyncio.sleep(_TOUCH_INTERVAL)

    async with in_background(keep_asking()):
        while True:
            if await wait_for(answered, _TOUCH_INTERVAL) or database.contact.cause:
                answered.clear()
                try:
                    await asyncio.to_thread(file.touch)
                except OSError as error:
                    raise ConfigError(f"cannot write to {file}: {error.strerror}; change --heartbeat-file") from None
