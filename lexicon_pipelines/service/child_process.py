"""Runs one of Dagster's commands, and interrupts its whole process group when standard input closes.

That happens when the service stops it, and also when the service is killed. The runs that the command has started are
in its group, so they save their work and return their jobs to the queue.
"""

import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from importlib.metadata import entry_points

from lexicon_pipelines.base.process import tune_gc

STOP_TIMEOUT = 12

# What a run imports before its first request.
_PRELOADED = ["lexicon_pipelines.definitions", "lexicon_pipelines.jobs.runner", "upath.core"]
_PRELOADED_FOR_POSTGRES = ["dagster_postgres", "psycopg"]


def _interrupt_at_end_of_input(descriptor: int, program: str) -> None:
    os.read(descriptor, 1)
    if program == "dagster-daemon":  # it closes its workspace under the queued ticks, and logs a traceback for each
        logging.disable()
    os.killpg(0, signal.SIGINT)
    time.sleep(STOP_TIMEOUT)
    os.killpg(0, signal.SIGKILL)


def _prepare_daemon() -> None:
    """Make a new job get its tick, and the tick's run its process, at once."""
    from lexicon_pipelines.config.environment import Environment
    from lexicon_pipelines.defs.internals.processes import dequeue_on_submit, tick_on_demand
    from lexicon_pipelines.jobs.queue_watcher import QueueWatcher
    from lexicon_pipelines.store.database import Database, engine_for

    database = Database(engine_for(Environment.read()))
    database.retry_timeout = 0  # an outage must not hold up the loop of all sensors
    tick_on_demand("waiting_jobs", QueueWatcher(database).needs_tick, QueueWatcher.POLL_SECONDS)
    dequeue_on_submit()


def _prepare_code_server() -> None:
    from lexicon_pipelines.config.environment import Environment
    from lexicon_pipelines.defs.internals.processes import fork_runs

    if sys.platform == "linux":  # macOS's system libraries may crash in a forked process
        fork_runs(_PRELOADED + _PRELOADED_FOR_POSTGRES if Environment.read().database_url else _PRELOADED)


if __name__ in ("__main__", "__mp_main__"):  # the latter in each run's process, before it loads Dagster
    tune_gc()

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    del sys.argv[0]
    threading.Thread(target=_interrupt_at_end_of_input, args=(os.dup(0), sys.argv[0]), daemon=True).start()
    with suppress(KeyboardInterrupt):
        if sys.argv[:2] == ["dagster-daemon", "run"]:
            _prepare_daemon()
        elif sys.argv[:3] == ["dagster", "api", "grpc"]:
            _prepare_code_server()
        entry_points(group="console_scripts")[sys.argv[0]].load()()
