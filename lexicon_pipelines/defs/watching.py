"""Lets the command line follow the run that it has started in its own process."""

import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from lexicon_pipelines.coordination.protocol import Progress
from lexicon_pipelines.crawl.stages import SiteResult

ShowProgress = Callable[[Mapping[str, Progress], Mapping[str, SiteResult]], None]


@dataclass
class Watch:
    show: ShowProgress = lambda running, ended: None
    results: dict[str, SiteResult] = field(default_factory=dict)
    carries_jobs: bool = False  # which a run that shows as cancelled would take with it
    is_signalled: bool = False
    is_cancelled: bool = False  # in Dagster, which stops the crawl's other processes too

    @property
    def is_interrupted(self) -> bool:
        """By a signal alone, which stops only this process."""
        return self.is_signalled and not self.is_cancelled


current_watch: ContextVar[Watch | None] = ContextVar("current_watch", default=None)


@contextmanager
def noting_signals(watch: Watch, *, only_once: bool = False) -> Iterator[None]:
    """A signal only sets a flag, so that it cuts nothing short. None reaches any thread but the main one."""

    def interrupt(*_: object) -> None:
        watch.is_signalled = True
        if only_once:
            restore()

    def restore() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.getsignal(number) for number in numbers}
    try:
        for number in numbers:
            signal.signal(number, interrupt)
        yield
    finally:
        restore()
