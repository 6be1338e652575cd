"""Notices new jobs in the queue, so that they need not wait for the sensor's next regular tick."""

from datetime import datetime

from lexicon_pipelines.base.errors import StoreError
from lexicon_pipelines.store import jobs
from lexicon_pipelines.store.database import Database


class QueueWatcher:
    POLL_SECONDS = 0.1
    # Polls since the queue last changed. The first lets jobs that are submitted together share a run. The others are
    # for a tick that was under way, and has missed the jobs. Those that are left wait for a free run or for memory.
    _POLLS_THAT_TICK = (1, 4, 8, 16)

    def __init__(self, database: Database) -> None:
        self._database = database
        self._state: tuple[int, datetime | None] = (0, None)
        self._polls = 0

    def needs_tick(self) -> bool:
        """Poll the queue. Call this every `POLL_SECONDS`."""
        try:
            state = self._database.read(jobs.queue_state)
        except StoreError:  # the regular ticks report it
            return False
        self._polls = self._polls + 1 if state == self._state else 0
        self._state = state
        return state[0] > 0 and self._polls in self._POLLS_THAT_TICK
