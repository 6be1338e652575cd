"""Changes how Dagster's daemon and code server start a run, through private API, since no setting does.

Left alone, they take a run through a sensor loop of 5 seconds, a poll of the run queue, and a new interpreter. Only the
processes of `lexicon serve` are changed. Each function has a test that fails when Dagster changes what it relies on.
"""

import multiprocessing
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from multiprocessing import forkserver
from types import SimpleNamespace
from typing import Any

from dagster import DagsterRun, QueuedRunCoordinator
from dagster._daemon import sensor as sensor_loop
from dagster._daemon.daemon import DaemonIterator, SensorDaemon
from dagster._daemon.run_coordinator import QueuedRunCoordinatorDaemon
from dagster._grpc import server


def tick_on_demand(sensor: str, is_wanted: Callable[[], bool], poll_seconds: float) -> None:
    """Interrupt the pause of the sensor loop when `is_wanted`, for a tick of this sensor alone."""
    loop, is_too_soon = SensorDaemon.core_loop, sensor_loop.is_under_min_interval
    # Dagster asks again in the tick's thread, which has a copy of the loop's context from before the next pause.
    is_interrupted = ContextVar("is_interrupted", default=False)
    pause_ends_at = 0.0

    def pause(shutdown: threading.Event, seconds: float) -> None:
        nonlocal pause_ends_at
        if not is_interrupted.get():
            pause_ends_at = time.monotonic() + seconds
        is_interrupted.set(False)
        while not is_interrupted.get() and time.monotonic() < pause_ends_at and not shutdown.wait(poll_seconds):
            is_interrupted.set(is_wanted())

    def loop_with_own_pause(daemon: SensorDaemon, context: Any, shutdown: threading.Event) -> DaemonIterator:
        return loop(daemon, context, SimpleNamespace(wait=partial(pause, shutdown)))  # type: ignore[arg-type]

    def is_skipped(state: Any, each: Any) -> bool:
        return each.name != sensor if is_interrupted.get() else is_too_soon(state, each)

    _replace(SensorDaemon, "core_loop", loop_with_own_pause)
    _replace(sensor_loop, "is_under_min_interval", is_skipped)


def dequeue_on_submit() -> None:
    """Look at the run queue as soon as this process has added to it. Its limits and priorities apply as ever."""
    submit, submitted = QueuedRunCoordinator.submit_run, threading.Event()

    def submit_and_wake(coordinator: QueuedRunCoordinator, context: Any) -> DagsterRun:
        run = submit(coordinator, context)
        submitted.set()
        return run

    def loop(daemon: QueuedRunCoordinatorDaemon, context: Any, _shutdown: threading.Event) -> DaemonIterator:
        while True:
            submitted.clear()
            yield from daemon.run_iteration(context)
            submitted.wait(daemon.interval_seconds)
            yield None  # for the heartbeat, and to be stopped

    _replace(QueuedRunCoordinator, "submit_run", submit_and_wake)
    _replace(QueuedRunCoordinatorDaemon, "core_loop", loop)


def fork_runs(preload: list[str]) -> None:
    """Have the code server fork each run from a process that has imported these modules, and start that process."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(preload)
    forkserver.ensure_running()
    _replace(server, "multiprocessing", SimpleNamespace(get_context=lambda _method: context))


def _replace(owner: object, name: str, replacement: object) -> None:
    getattr(owner, name)  # raises if Dagster has renamed it
    setattr(owner, name, replacement)
