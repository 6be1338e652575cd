"""Sends a command's crawl to its Dagster run, which is in another process."""

import logging
import pickle
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.catalog.assets import CATALOG
from lexicon_pipelines.catalog.messages import (
    End,
    Interrupted,
    Log,
    Report,
    Retention,
    RunResult,
    Start,
    Started,
    Terminated,
)
from lexicon_pipelines.catalog.records import AUDIT_FINDINGS, Outcome, SiteRecord
from lexicon_pipelines.catalog.sites import site_record
from lexicon_pipelines.config.environment import Environment, absolute
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.config.run_options import RunOptions
from lexicon_pipelines.config.untrusted import masked
from lexicon_pipelines.crawling.site import SiteResult
from lexicon_pipelines.runtime.stop import StopReason, StopSignal, stopping_on_signals

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_SECONDS_TO_START_AFTER_A_STOP = 1.5  # beyond the grace period; the process is to be gone within 5


class RemoteRun:
    """Starts the run. Messages wait in a thread until the other process takes them, so it never holds up the crawl."""

    def __init__(self, process: Connection, options: RunOptions, keys: Sequence[str], environment: Environment) -> None:
        self.stop = StopSignal()
        self.has_broken = False  # the run has ended before its crawl
        self._process = process
        self._config_file = environment.config_file
        self._tables = [AUDIT_FINDINGS] if options.audit and len(keys) == 1 else []
        self._sender = ThreadPoolExecutor(1, "lexicon-run")
        self._run_id: str | None = None
        self._result: RunResult | None = None
        self._send(
            Start(environment, CATALOG, _run_config(options), keys, retentions(environment, options.config_file))
        )

    def report(self, results: Sequence[SiteResult]) -> None:
        self._send(Report([self._record(result) for result in results]))

    def log(self, line: str) -> None:
        self._send(Log(line))

    def poll(self) -> None:
        while not self._result and self._process.poll():
            self._receive()
        if self._result and not self.stop.reason:
            self.has_broken = True
            self.stop.set(StopReason.INTERRUPTED)

    def note_interrupt(self) -> None:
        self._send(Interrupted())

    def end(
        self, outcome: Outcome | None = None, partition: SiteResult | None = None, error: str | None = None
    ) -> RunResult:
        """Wait until the run has recorded everything. A first signal only cuts short the sites that are left."""
        record = self._record(partition) if partition else None
        was_stopped = is_noted = bool(self.stop.reason)

        def send_end() -> None:
            if self.stop.reason is StopReason.INTERRUPTED and not was_stopped:
                self._write(pickle.dumps(Interrupted()))
            self._write(pickle.dumps(End(None if self.stop.reason else outcome, error, record)))

        with stopping_on_signals(self.stop, only_once=True):
            self._sender.submit(send_end)
            while not self._result:
                if self.stop.reason is StopReason.INTERRUPTED and not is_noted:  # the end may have been sent already
                    is_noted = True
                    self.note_interrupt()
                if self._process.poll(_POLL_SECONDS):
                    self._receive()
                elif not self._run_id and not self.stop.has_time(_SECONDS_TO_START_AFTER_A_STOP):
                    return RunResult(None, error or "the Dagster run did not start")
        self._sender.shutdown()
        return replace(self._result, failure=error) if error else self._result

    def _record(self, result: SiteResult) -> SiteRecord:
        return site_record(result, self._config_file, self._tables)

    def _send(self, message: object) -> None:
        self._sender.submit(self._write, pickle.dumps(message), is_optional=isinstance(message, Report))

    def _write(self, pickled: bytes, *, is_optional: bool = False) -> None:
        if self.stop.has_time() or not is_optional:
            with suppress(OSError):  # `_receive` reports that
                self._process.send_bytes(pickled)

    def _receive(self) -> None:
        try:
            message = self._process.recv()
        except (EOFError, OSError):
            message = RunResult(None, "the process of the Dagster run has died")
        match message:
            case Started(run_id):
                self._run_id = run_id
            case Terminated():
                self.stop.set(StopReason.CANCELLED)
            case RunResult(run_id):
                self._result = replace(message, run_id=run_id or self._run_id)


def _run_config(options: RunOptions) -> dict[str, object]:
    """Mask the headers' values, since Dagster shows the config. A re-execution takes the site's last values."""
    if headers := options.settings.get("headers"):
        options = options.model_copy(update={"settings": options.settings | masked({"headers": headers})})
    return options.model_dump(exclude_defaults=True)


def retentions(environment: Environment, config_file: str | None) -> list[Retention]:
    """The history is the installation's, so a crawl with another config has to heed both."""
    files = {environment.config_file, absolute(config_file) if config_file else None} - {None}
    try:
        return [Retention.of(load_config(file).settings) for file in files or [None]]
    except ConfigError as error:  # no reason not to crawl
        log.warning("old runs were not removed: %s", str(error).partition("\n")[0])
        return []
