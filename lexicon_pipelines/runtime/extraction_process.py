"""Runs as an extraction process: reads lists of tasks from a socket and returns their results, until it closes."""

import pickle
import signal
import socket
import struct
import sys
from collections.abc import Callable, Generator
from typing import Generic, NamedTuple, TypeVar

from lexicon_pipelines.base.errors import LexiconError
from lexicon_pipelines.base.interleaving import Resumable, interleave
from lexicon_pipelines.base.process import tune_gc

FRAME_HEADER = struct.Struct("!I")

T = TypeVar("T")


class Task(NamedTuple, Generic[T]):
    """Holds a module-level function, which can be pickled, and what to call it with.

    If it is a generator, it takes turns with the other tasks of its group.
    """

    function: Callable[..., Resumable[T]] | Callable[..., T]
    body: bytes
    arguments: tuple[object, ...]


def run_task(task: Task[T]) -> Resumable[T | str]:
    """Return the task's result, or an error message. A bug in an extractor must fail only the page that hits it."""
    try:
        result = task.function(task.body, *task.arguments)
        return (yield from result) if isinstance(result, Generator) else result
    except LexiconError as error:
        return str(error)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def frame(value: object) -> bytes:
    pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    return FRAME_HEADER.pack(len(pickled)) + pickled


def serve(connection: socket.socket) -> None:
    with connection, connection.makefile("rb") as incoming:
        while header := incoming.read(FRAME_HEADER.size):
            tasks = pickle.loads(incoming.read(*FRAME_HEADER.unpack(header)))
            connection.sendall(frame(interleave(run_task(Task(*task)) for task in tasks)))


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    tune_gc()
    try:
        serve(socket.socket(fileno=int(sys.argv[1])))
    except (ConnectionError, EOFError, pickle.UnpicklingError):
        sys.exit(1)  # the crawl died in the middle of a message
