"""Starts the process in which a command's Dagster runs are executed. It loads Dagster while the command crawls."""

import logging
import multiprocessing
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from lexicon_pipelines.base.errors import LexiconError
from lexicon_pipelines.base.logs import ROOT
from lexicon_pipelines.base.process import gc_paused
from lexicon_pipelines.catalog.messages import RunResult, Start
from lexicon_pipelines.cli.imports import hiding


@contextmanager
def start_run_process() -> Iterator[Connection]:
    """Yield the connection to that process. Call this before any thread starts, since it forks."""
    context = multiprocessing.get_context("fork")
    own, other = context.Pipe()
    process = context.Process(target=_serve, args=(other, own), name="lexicon-dagster")
    # Ctrl-C reaches both processes. The command decides what becomes of the run, and Dagster sets handlers of its own.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        process.start()
        other.close()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield own
    finally:
        if process.pid:
            process.kill()
            process.join()
        own.close()


def _serve(command: Connection, other_end: Connection) -> None:
    other_end.close()
    with gc_paused(), hiding("rich", "pygments"):  # with which structlog and Mako would colour their tracebacks
        from lexicon_pipelines.defs.command_run import record
        from lexicon_pipelines.store import retrying

    retrying.log.setLevel(logging.ERROR)  # the command warns of an outage itself
    with suppress(EOFError, OSError):  # the command has ended
        while True:
            if not isinstance(start := command.recv(), Start):
                continue  # meant for a run that has failed
            try:
                result = record(command, start)
            except LexiconError as error:
                result = RunResult(None, str(error))
            except Exception as error:
                ROOT.exception("unexpected error")
                result = RunResult(None, f"the Dagster run failed: {error}")
            command.send(result)
