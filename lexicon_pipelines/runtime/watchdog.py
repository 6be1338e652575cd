"""Ends a command's process with one line when it can save nothing more: its home is deleted, or PostgreSQL is silent.

An orderly exit would hang or fail at each step, since Dagster records the end of a run in the same place, and a frozen
server blocks its clients for good. Leaving at once is as safe as SIGKILL.
"""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NoReturn

import psutil

from lexicon_pipelines.base.errors import StoreError
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.store import retrying
from lexicon_pipelines.store.database import Database, engine_for, sqlite_file
from lexicon_pipelines.store.statements import now

log = logging.getLogger(__name__)

_TICK = 0.1
_MAX_TICK = 0.5  # a longer one counts as this, since it was this process that was frozen
_PING_INTERVAL = 0.5
_SILENCE_BEFORE_WARNING = 5
_SILENCE_AFTER_STOP = 2
_SECONDS_AFTER_STOP = 2.5  # the process is to be gone within 5
_NO_ANSWER = "it does not answer"
_RESTORE_TERMINAL = b"\r\x1b[2K\x1b[?25h"  # erases a progress bar, and shows the cursor that it hid


class Watchdog:
    def __init__(self, environment: Environment, held: ExitStack, *, outlasts_outages: bool) -> None:
        self._home = environment.home
        self._held = held
        self._outlasts_outages = outlasts_outages
        self._server = Database(engine_for(environment)) if environment.database_url else None
        self._paths = [self._home] if self._server else [self._home, sqlite_file(environment)]
        self._seen: dict[Path, os.stat_result] = {}
        self._stop_status: int | None = None
        self._silence = 0.0
        self._is_over = threading.Event()

    def note_stop(self, exit_status: int) -> None:
        """Say that a signal has come. Code that runs an event loop in the main thread has to: the loop hides them."""
        if self._stop_status is None:
            self._stop_status = exit_status

    def check_home(self) -> None:
        for path in self._paths:
            try:
                found = path.stat()
            except (FileNotFoundError, NotADirectoryError):
                found = None
            except OSError:  # whoever uses it will report that
                continue
            if path in self._seen and not (found and os.path.samestat(found, self._seen[path])):
                raise StoreError(f"LEXICON_HOME, {self._home}, was deleted while in use; start the command again")
            if found and path not in self._seen:
                self._seen[path] = found
                with suppress(OSError):  # held open, so that a new folder cannot get the same inode
                    self._held.callback(os.close, os.open(path, os.O_RDONLY | os.O_DIRECTORY))

    @contextmanager
    def running(self, signals: socket.socket, stop_status: int) -> Iterator[None]:
        self.check_home()
        watching = threading.Thread(target=self._watch, args=(signals, stop_status), name="lexicon-watchdog")
        watching.start()
        if self._server:
            threading.Thread(target=self._ping, args=(self._server,), name="lexicon-ping", daemon=True).start()
        try:
            yield
        finally:
            self._is_over.set()
            watching.join()
            self.check_home()  # the cause of whatever else has gone wrong

    def _watch(self, signals: socket.socket, stop_status: int) -> None:
        answers, since_stop, ticked_at = 0, 0.0, time.monotonic()
        while not self._is_over.wait(_TICK):
            tick, ticked_at = min(time.monotonic() - ticked_at, _MAX_TICK), time.monotonic()
            try:
                self.check_home()
            except StoreError as error:
                _exit(str(error), 1)
            with suppress(BlockingIOError):
                if {signal.SIGINT, signal.SIGTERM} & set(signals.recv(64)):
                    self.note_stop(stop_status)
            since_stop += tick if self._stop_status is not None else 0
            if self._server and (contact := self._server.contact).has_connected:
                self._silence = self._silence + tick if contact.answers == answers else 0
                answers = contact.answers
                self._check_silence(contact, since_stop)

    def _check_silence(self, contact: retrying.Contact, since_stop: float) -> None:
        status = None
        if since_stop >= _SECONDS_AFTER_STOP and self._silence >= _SILENCE_AFTER_STOP:
            status = self._stop_status
        elif self._silence >= retrying.RETRY_TIMEOUT - _MAX_TICK and not self._outlasts_outages:
            status = 1  # just before the retries end, and each site reports the error
        elif self._silence >= _SILENCE_BEFORE_WARNING:
            contact.note_outage(_NO_ANSWER)
        if status is not None:
            failure = contact.failure(contact.cause or _NO_ANSWER)
            _exit(f"{failure}. What was saved stays; the same command carries on.", status)

    def _ping(self, server: Database) -> None:
        """Ask the server when nothing else has heard from it, so that a long statement is not taken for an outage."""
        with server:
            while not self._is_over.wait(_PING_INTERVAL):
                if self._silence >= _PING_INTERVAL:
                    with suppress(StoreError):
                        server.read(now)


@contextmanager
def watching(environment: Environment, *, stop_status: int, outlasts_outages: bool = False) -> Iterator[Watchdog]:
    """Watch over the block, which runs in the main thread. `stop_status` is the exit status after a signal."""
    with ExitStack() as stack:
        # Python's handlers do not run while the main thread waits inside a database driver.
        signals, sender = map(stack.enter_context, socket.socketpair())
        signals.setblocking(False)
        sender.setblocking(False)
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno()))
        watchdog = Watchdog(environment, stack, outlasts_outages=outlasts_outages)
        with watchdog.running(signals, stop_status):
            yield watchdog


def _exit(message: str, status: int) -> NoReturn:
    try:
        log.error("%s", message)
        logging.disable()
        if os.isatty(2):
            os.write(2, _RESTORE_TERMINAL)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # other threads would report the deaths below
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
    finally:
        os._exit(status)
