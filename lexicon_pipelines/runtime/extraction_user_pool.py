"""Runs users' extractors in processes apart from the built-in ones, where a hang or a crash costs one call."""

import asyncio
import logging
import pickle
import subprocess
import sys
import time
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lexicon_pipelines.config.user_extractor import UserExtractor
from lexicon_pipelines.extract.page import Values
from lexicon_pipelines.runtime import extraction_user_process as process
from lexicon_pipelines.runtime.extraction_pool import ExtractionPool, Group, Submission, child_environment, read_frame
from lexicon_pipelines.runtime.extraction_process import Task, frame

log = logging.getLogger(__name__)

_LOSSES_BEFORE_WARNING = 3
_BUSY_SECONDS = 0.5  # for one group, while others wait


@dataclass
class Caller:
    """Stands for one function in one crawl."""

    extractor: UserExtractor
    pickled: bytes = b""
    losses: int = 0  # calls that hung or crashed
    load_error: str | None = None

    def note_loss(self, cause: str) -> None:
        """Each loss slows the crawl, so the user hears of them before it ends."""
        self.losses += 1
        if self.losses == _LOSSES_BEFORE_WARNING:
            message = "the extractor %s has hung or crashed on %d pages, which slows the crawl; on the last, %s"
            log.warning(message, self.extractor.name, self.losses, cause)


@dataclass(kw_only=True)
class _Call(Submission):
    caller: Caller


class UserPool(ExtractionPool):
    """Serves the extractors of one folder, so that two modules of the same name never meet."""

    _default_environment: Mapping[str, str] = {}  # users' code may well need numpy's threads

    async def call(
        self, caller: Caller, body: bytes, url: str, headers: Mapping[str, str], kept_headers: Collection[str] | None
    ) -> Values | str:
        """Return the function's values, or the cause of its failure."""
        task = Task(process.call, body, (caller.extractor, url, headers, kept_headers))
        call = _Call(task, asyncio.get_running_loop().create_future(), False, caller=caller)
        result: Values | str = await self._submit(call, finish_on_cancel=False)
        return result

    async def _exchange(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, sent: deque[Group]) -> None:
        """Send a group in one write, and have each call answered by itself. The first of `sent` is the one running."""
        loaded: set[UserExtractor] = set()
        while True:
            if not sent:
                sent.append(await self._next_group())
            group: list[Any] = sent[0]
            for caller in {call.caller.extractor: call.caller for call in group}.values():
                if caller.extractor not in loaded and not caller.load_error:
                    await self._load(caller, reader, writer, sent)
                    loaded |= set() if caller.load_error else {caller.extractor}
            for call in group:
                if not call.result.done() and call.caller.load_error:
                    call.result.set_result(call.caller.load_error)
            group[:] = [call for call in group if not call.result.done()]
            if writer.is_closing():
                raise ConnectionResetError
            writer.write(b"".join(frame([tuple(call.task)]) for call in group))
            began = time.monotonic()
            while group:
                await self._settle(group[0], reader)
                del group[0]
                if self._waiting and time.monotonic() - began > _BUSY_SECONDS:
                    self._use_every_core()
            sent.popleft()

    async def _load(
        self, caller: Caller, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, sent: deque[Group]
    ) -> None:
        try:
            if writer.is_closing():
                raise ConnectionResetError
            writer.write(frame([(process.load, caller.pickled, (caller.extractor,))]))
            async with asyncio.timeout(process.LOAD_TIME_LIMIT):
                (caller.load_error,) = await read_frame(reader)
        except (OSError, asyncio.IncompleteReadError) as error:
            call = next(call for call in sent[0] if isinstance(call, _Call) and call.caller is caller)
            if isinstance(error, TimeoutError) or call.has_crashed:
                caller.load_error = "it hangs or crashes while it is loaded"
            call.has_crashed = True
            raise

    async def _settle(self, call: _Call, reader: asyncio.StreamReader) -> None:
        try:
            async with asyncio.timeout(process.TIME_LIMIT):
                (result,) = await read_frame(reader)
        except (OSError, asyncio.IncompleteReadError) as error:
            timed_out = isinstance(error, TimeoutError)
            if (timed_out or call.has_crashed) and not call.result.done():  # a first crash may have had another cause
                cause = f"it took more than {process.TIME_LIMIT:g} s" if timed_out else "it crashed its process"
                call.caller.note_loss(cause)
                call.result.set_result(cause)
            call.has_crashed = call.is_isolated = True  # alone, it cannot be blamed for the next call's crash
            if timed_out and self._waiting:
                self._use_every_core()
            raise
        if not call.result.done():  # its crawl may have been stopped
            call.result.set_result(result)

    def _handle_crash(self, running: Group, *, timed_out: bool) -> None:
        """Do nothing, since `_exchange` knows which call is to blame. The others are sent again."""


class UserPools:
    """Holds a pool for each folder. What the functions print is dropped, or goes to the file descriptor `stdout`."""

    def __init__(self, stdout: int = subprocess.DEVNULL) -> None:
        self._stdout = stdout
        self._pools: dict[str, UserPool] = {}

    def of(self, extractor: UserExtractor) -> UserPool:
        if extractor.folder not in self._pools:
            self._pools[extractor.folder] = UserPool(stdout=self._stdout)
        return self._pools[extractor.folder]

    async def close(self) -> None:
        await asyncio.gather(*(pool.close() for pool in self._pools.values()))


def load_error(extractors: Sequence[tuple[bytes, UserExtractor]]) -> str | None:
    """Load a folder's extractors, each with its pickle if it has one, in a new process. Return the first failure."""
    command, last = [sys.executable, "-P", "-m", process.__name__], "loading it ends the process"
    try:
        answer = subprocess.run(
            command,
            input=pickle.dumps(extractors),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=child_environment(),
            timeout=process.LOAD_TIME_LIMIT,
            check=False,
        ).stdout
    except subprocess.TimeoutExpired as error:
        answer, last = error.stdout or b"", f"loading it takes more than {process.LOAD_TIME_LIMIT:g} s"
    causes = zip(extractors, [*answer.decode().splitlines(), last], strict=False)
    return next((f"the extractor {extractor.name}: {cause}" for (_, extractor), cause in causes if cause), None)
