"""Decides when each site of a process starts: those of a request, those of jobs, and those that a worker joins."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from lexicon_pipelines.base import open_files
from lexicon_pipelines.crawling.site import SiteRun
from lexicon_pipelines.runtime.engine import Engine

log = logging.getLogger(__name__)

SITES_AT_ONCE = 250

Work = Callable[[SiteRun], Awaitable[None]]


class Scheduler:
    """Starts runs in order of arrival, as many at a time as there is room for. Two runs of one site take turns."""

    def __init__(self, engine: Engine, tasks: asyncio.TaskGroup) -> None:
        self.engine = engine
        self.running: dict[str, SiteRun] = {}  # by KEY
        self._waiting: dict[SiteRun, Work] = {}
        self._tasks = tasks
        self._at_once = min(SITES_AT_ONCE, open_files.max_sites())
        self._has_warned = False

    @property
    def room(self) -> int:
        return self._at_once - len(self.running)

    def submit(self, run: SiteRun, work: Work) -> None:
        """Call `work` with the run when its turn comes."""
        if not self.room and self._at_once < SITES_AT_ONCE and not self._has_warned:
            self._has_warned = True
            message = "this process may open only %d files (`ulimit -n`), so it crawls fewer sites at once: %d"
            log.warning(message, open_files.limit(), self._at_once)
        self._waiting[run] = work
        self._start_next()

    def withdraw(self, run: SiteRun) -> bool:
        """Take a run out of the queue. Return False if it has started already."""
        return self._waiting.pop(run, None) is not None

    def _start_next(self) -> None:
        while self.room > 0 and (run := next((each for each in self._waiting if self._may_start(each)), None)):
            self.running[run.plan.key] = run
            self._tasks.create_task(self._run(run, self._waiting.pop(run)))

    def _may_start(self, run: SiteRun) -> bool:
        return run.plan.key not in self.running

    async def _run(self, run: SiteRun, work: Work) -> None:
        await work(run)
        del self.running[run.plan.key]
        self._start_next()
