"""The one signal by which a crawl is told to stop, and why."""

import asyncio
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from typing import NoReturn

from lexicon_pipelines.base.errors import LexiconError

_GRACE_SECONDS = 2.5  # after a stop, for saving and writing; the process is to be gone within 5


class StopReason(StrEnum):
    INTERRUPTED = "interrupted"  # this process stops, and others carry on with the same crawls
    CANCELLED = "cancelled"  # the crawl stops in every process


class StoppedError(LexiconError):
    """A crawl was told to stop. The same command resumes it."""

    def __init__(self, reason: StopReason) -> None:
        super().__init__(reason.value)
        self.reason = reason


class StopSignal:
    """Can be set from any thread or signal handler. A site's signal has that of its whole run as `parent`."""

    def __init__(self, parent: "StopSignal | None" = None) -> None:
        self._parent = parent
        self._reason: StopReason | None = None
        self._deadline = float("inf")
        self._waiters: set[Callable[[], object]] = set()

    @property
    def reason(self) -> StopReason | None:
        return self._reason or (self._parent.reason if self._parent else None)

    def set(self, reason: StopReason) -> None:
        """Ask for a stop. A cancel outranks an interrupt, whichever comes first."""
        if self._reason is not StopReason.CANCELLED:
            self._reason = reason
        self._deadline = min(self._deadline, time.monotonic() + _GRACE_SECONDS)
        for wake in list(self._waiters):
            with suppress(RuntimeError):  # its event loop has just been closed
                wake()

    def check(self) -> None:
        if self.reason:
            raise StoppedError(self.reason)

    def has_time(self, extra: float = 0) -> bool:
        """Return False once the grace period after this signal's own stop is over, and `extra` seconds more."""
        return time.monotonic() < self._deadline + extra

    async def wait(self) -> StopReason:
        loop, event = asyncio.get_running_loop(), asyncio.Event()
        signals = [self, self._parent] if self._parent else [self]

        def wake() -> None:
            loop.call_soon_threadsafe(event.set)

        try:
            for each in signals:
                each._waiters.add(wake)
            while not self.reason:
                await event.wait()
            return self.reason
        finally:
            for each in signals:
                each._waiters.discard(wake)

    async def raise_when_set(self) -> NoReturn:
        raise StoppedError(await self.wait())


@contextmanager
def stopping_on_signals(stop: StopSignal, *, only_once: bool = False) -> Iterator[None]:
    """Let SIGINT and SIGTERM set `stop`, so that they cut nothing short. Only the main thread gets signals.

    With `only_once`, a signal that follows an interrupt takes its usual course.
    """

    def interrupt(*_: object) -> None:
        stop.set(StopReason.INTERRUPTED)
        if only_once:
            restore()

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    is_spent = only_once and stop.reason is StopReason.INTERRUPTED
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main and not is_spent else ()
    handlers = {number: signal.getsignal(number) for number in numbers}
    try:
        for number in numbers:
            signal.signal(number, interrupt)
        yield
    finally:
        restore()
