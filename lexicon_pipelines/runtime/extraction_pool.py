"""Extracts in the event loop while that keeps up, and in processes once it falls behind."""

import asyncio
import math
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

from lexicon_pipelines.base.errors import LexiconError
from lexicon_pipelines.base.interleaving import complete
from lexicon_pipelines.base.limits import LARGE_PAGE_BYTES, MEGABYTE
from lexicon_pipelines.runtime import extraction_process
from lexicon_pipelines.runtime.extraction_process import FRAME_HEADER, Task, frame, run_task
from lexicon_pipelines.runtime.machine import usable_cores

T = TypeVar("T")

# -P keeps the working folder off the import path.
_COMMAND = (sys.executable, "-P", "-m", extraction_process.__name__)
_MAX_PROCESSES = 4  # one event loop cannot feed more
_TASKS_PER_GROUP = 16  # they share one pickle, one write and one wake-up of the loop
_GROUPS_IN_FLIGHT = 2  # for each process, so that it does not idle while the loop is busy
_BUSY_SECONDS = 0.25  # of extraction in the loop within one second
_MAX_INLINE_PAGES_PER_SECOND = 200  # about as many as take that long
_BURST_SECONDS = 5  # a shorter burst is not worth a process
_MAX_GROUPS_BEHIND = 30  # groups in a row that a process takes while other tasks keep waiting
_CANCEL_TIMEOUT = 0.5
_TIME_LIMIT = 60.0
UNTRUSTED_TIME_LIMIT = 5.0
_TUNING = {
    "OPENBLAS_NUM_THREADS": "1",  # or importing numpy starts a thread for each core, none of which is ever used
    # By default, glibc gives a page's memory back to the system, and the next page has to fault it in again.
    "MALLOC_MMAP_THRESHOLD_": str(4 * MEGABYTE),
    "MALLOC_TRIM_THRESHOLD_": str(32 * MEGABYTE),
}


class ExtractionError(LexiconError):
    """Raised for a page that could not be extracted."""


class TooSlowError(ExtractionError):
    """Raised for a page whose extraction exceeded the time limit."""


@dataclass
class Submission:
    """Holds a task for a process, and the future of its result."""

    task: Task[Any]
    result: asyncio.Future[Any]
    is_isolated: bool
    has_crashed: bool = False


Group = list[Submission]


class ExtractionPool:
    """Runs extraction tasks, starts processes for them on demand, and replaces a process that dies or hangs."""

    _default_environment: Mapping[str, str] = _TUNING

    def __init__(
        self,
        command: Sequence[str] = _COMMAND,
        time_limit: float = _TIME_LIMIT,
        max_processes: int = _MAX_PROCESSES,
        stdout: int = subprocess.DEVNULL,
        niceness: int = 0,
    ) -> None:
        self._niceness = niceness
        self._stdout = stdout
        self._command = command
        self._time_limit = time_limit
        self._max_processes = min(usable_cores(), max_processes)
        self._waiting: deque[Submission] = deque()
        self._has_work = asyncio.Event()
        self._supervisors: list[asyncio.Task[None]] = []
        self._is_behind = False
        self._second = self._busy = self._expected_rate = self._expected_until = 0.0

    async def extract(self, task: Task[T], *, isolated: bool = False, finish_on_cancel: bool = False) -> T:
        """Run the task. An `isolated` one, or a page large enough to stall the loop, never runs in this process.

        `finish_on_cancel` is for a page with nothing else to wait for: if cancelled, it still gets a prompt result.
        """
        isolated = isolated or len(task.body) > LARGE_PAGE_BYTES
        if isolated or self._is_behind:
            submission = Submission(task, asyncio.get_running_loop().create_future(), isolated)
            result: T | str = await self._submit(submission, finish_on_cancel=finish_on_cancel)
        else:
            result = self._run_inline(task)
        if isinstance(result, str):
            raise ExtractionError(f"extraction failed: {result}")
        return result

    def expect(self, pages: int, requests_per_minute: float | None) -> None:
        """Announce one more site's pages. Processes start slowly, so start them early if the loop would fall behind."""
        if (now := time.monotonic()) > self._expected_until:
            self._expected_rate, self._expected_until = 0, now + _BURST_SECONDS
        self._expected_rate += min(pages / _BURST_SECONDS, (requests_per_minute or math.inf) / 60)
        if self._expected_rate > _MAX_INLINE_PAGES_PER_SECOND:
            self._use_every_core()

    @property
    def has_room(self) -> bool:
        return len(self._waiting) < _TASKS_PER_GROUP * _GROUPS_IN_FLIGHT

    async def close(self) -> None:
        for supervisor in self._supervisors:
            supervisor.cancel()
        await asyncio.gather(*self._supervisors, return_exceptions=True)

    def _run_inline(self, task: Task[T]) -> T | str:
        started = time.thread_time()
        result = complete(run_task(task))
        if (second := time.monotonic() // 1) != self._second:
            self._second, self._busy = second, 0
        self._busy += min(time.thread_time() - started, _BUSY_SECONDS / 10)  # one slow import is no trend
        if self._busy > _BUSY_SECONDS:
            self._use_every_core()
        return result

    async def _submit(self, submission: Submission, *, finish_on_cancel: bool) -> Any:
        self._ensure_processes(1)
        self._waiting.append(submission)
        self._has_work.set()
        try:
            await asyncio.shield(submission.result)
        except asyncio.CancelledError:
            if not (finish_on_cancel and await _finishes_soon(submission.result)):
                submission.result.cancel()
                raise
        return submission.result.result()

    def _use_every_core(self) -> None:
        if self._max_processes > 1:
            self._is_behind = True
            self._ensure_processes(self._max_processes)

    def _ensure_processes(self, count: int) -> None:
        while len(self._supervisors) < count:
            self._supervisors.append(asyncio.create_task(self._supervise()))

    async def _next_group(self) -> Group:
        while not (group := self._pop_group()):
            self._has_work.clear()
            await self._has_work.wait()
        return group

    def _pop_group(self) -> Group:
        """Take a group from the tasks that are already waiting, so that no page is delayed to fill one."""
        group: Group = []
        while self._waiting and len(group) < _TASKS_PER_GROUP:
            if group and (group[0].is_isolated or self._waiting[0].is_isolated):
                break
            if not (submission := self._waiting.popleft()).result.done():  # its crawl may have been stopped
                group.append(submission)
        return group

    async def _supervise(self) -> None:
        sent: deque[Group] = deque()
        while True:
            try:
                await self._run_process(sent)
            except (OSError, asyncio.IncompleteReadError) as error:
                if sent:
                    self._handle_crash(sent[0], timed_out=isinstance(error, TimeoutError))
            self._waiting.extend(chain.from_iterable(sent))
            self._has_work.set()
            sent = deque([await self._next_group()])

    def _handle_crash(self, running: Group, *, timed_out: bool) -> None:
        """Isolate the tasks, and fail only one that ran alone. Its first crash may have had another cause."""
        for submission in running:
            submission.is_isolated = True
        suspect, *others = running
        if others or suspect.result.done():
            return
        if timed_out:
            suspect.result.set_exception(TooSlowError(f"extraction failed: it took more than {self._time_limit:g} s"))
        elif suspect.has_crashed:
            suspect.result.set_result("the page kills its extraction process")
        else:
            suspect.has_crashed = True

    async def _run_process(self, sent: deque[Group]) -> None:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 * MEGABYTE)
                process = self._start(theirs)
            try:
                reader, writer = await asyncio.open_connection(sock=ours.dup())
                try:
                    await self._exchange(reader, writer, sent)
                finally:
                    writer.transport.abort()
            finally:
                with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group whose process has ended
                    os.killpg(process.pid, signal.SIGKILL)  # with the process that reads a PDF for it
                process.wait()

    def _start(self, connection: socket.socket) -> subprocess.Popen[bytes]:
        """Start a process in its own process group, so that Ctrl-C misses it. It exits when the socket closes."""
        process = subprocess.Popen(
            [*self._command, str(connection.fileno())],
            pass_fds=[connection.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=self._stdout,
            process_group=0,
            env={**self._default_environment, **child_environment()},
        )
        with suppress(OSError):  # it has ended already, or a sandbox forbids this
            os.setpriority(os.PRIO_PROCESS, process.pid, os.getpriority(os.PRIO_PROCESS, 0) + self._niceness)
        return process

    async def _exchange(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, sent: deque[Group]) -> None:
        groups_behind = 0
        for group in sent:
            writer.write(_framed(group))
        while True:
            while len(sent) < _GROUPS_IN_FLIGHT and (group := self._pop_group() if sent else await self._next_group()):
                sent.append(group)
                if writer.is_closing():
                    raise ConnectionResetError
                writer.write(_framed(group))
            groups_behind = groups_behind + 1 if self._waiting else 0
            if groups_behind == _MAX_GROUPS_BEHIND:
                self._use_every_core()
            async with asyncio.timeout(self._time_limit):
                results = await read_frame(reader)
            for submission, result in zip(sent.popleft(), results, strict=True):
                if not submission.result.done():  # its crawl may have been stopped
                    submission.result.set_result(result)


def child_environment() -> dict[str, str]:
    """Let a process import what this one can. It is ended by a signal, so it must not hold back what it prints."""
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "PYTHONUNBUFFERED": "1"}


async def read_frame(reader: asyncio.StreamReader) -> Any:
    (size,) = FRAME_HEADER.unpack(await reader.readexactly(FRAME_HEADER.size))
    return pickle.loads(await reader.readexactly(size))


def _framed(group: Group) -> bytes:
    return frame([tuple(submission.task) for submission in group])


async def _finishes_soon(result: asyncio.Future[Any]) -> bool:
    """Wait briefly, and return whether a result arrived. None does not count, since the page needs another task."""
    await asyncio.wait([result], timeout=_CANCEL_TIMEOUT)
    return result.done() and result.result() is not None
