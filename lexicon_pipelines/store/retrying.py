"""Waits for a database that does not answer, and records what this process last heard from it."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from lexicon_pipelines.base import open_files
from lexicon_pipelines.base.errors import StoreError

log = logging.getLogger(__name__)

T = TypeVar("T")

RETRY_TIMEOUT = 60.0
_MAX_ATTEMPT_SECONDS = 5.0


@dataclass
class Contact:
    """Holds the state of one database, as all connections of this process see it."""

    name: str
    has_connected: bool = False
    answers: int = 0
    cause: str | None = None  # of the present outage, once it has been logged

    def note_answer(self) -> None:
        self.answers += 1
        self.cause = None

    def note_outage(self, cause: str) -> None:
        if self.has_connected and self.cause is None:
            self.cause = cause
            log.warning("waiting for the database %s: %s", self.name, cause)

    def failure(self, cause: str) -> StoreError:
        if open_files.are_used_up():  # SQLite only says that it cannot open its file
            return StoreError(open_files.advice())
        return StoreError(f"cannot use the database {self.name}: {cause}")


@cache
def contact_with(name: str) -> Contact:
    return Contact(name)


class Retrier:
    """Repeats calls during an outage. They share one timeout, or each step of a clean-up would wait all over again."""

    def __init__(self, contact: Contact, is_transient: Callable[[Exception], bool]) -> None:
        self._contact = contact
        self._is_transient = is_transient
        self._waited = 0.0  # since the last success
        self._refuses_until = 0.0
        self._cause = ""

    def run(self, attempt: Callable[[], T], timeout: Callable[[], float]) -> T:
        """Return the attempt's result, or raise StoreError after the timeout, which may change meanwhile."""
        waited = self._waited
        while (started := time.monotonic()) >= self._refuses_until:
            try:
                result = attempt()
            except Exception as error:
                if not self._is_transient(error):
                    raise
                # An attempt may have spanned hours in which this process was frozen. Those say nothing of the database.
                seconds = min(time.monotonic() - started, _MAX_ATTEMPT_SECONDS)
                waited += seconds
                self._waited, self._cause = max(self._waited, waited), cause_of(error)
                if waited >= timeout():
                    # Hundreds of calls may be queued, and each would take as long to fail.
                    self._refuses_until = time.monotonic() + seconds
                    raise self._contact.failure(self._cause) from error
                if waited > 1:
                    self._contact.note_outage(self._cause)
                pause = min(0.05 + waited / 4, 0.5)
                time.sleep(pause)
                waited += pause
            else:
                self._contact.note_answer()
                self._waited = 0
                return result
        raise self._contact.failure(self._cause)


def cause_of(error: Exception) -> str:
    return str(getattr(error, "orig", error)).strip().partition("\n")[0]
