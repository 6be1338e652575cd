"""Sorts more rows than fit in memory, by an external merge sort."""

import heapq
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import IO, Any, Generic, Self, TypeVar

from lexicon_pipelines.base.errors import SiteError

T = TypeVar("T")
Row = TypeVar("Row", bound=tuple[Any, ...])

_ROWS_IN_A_RUN = 40_000
_ROWS_IN_A_BLOCK = 200  # merging holds one block of each run


class SortedRows(Generic[Row]):
    """Collects rows, and yields them sorted, as often as it is asked. The sort is stable.

    A few rows stay in memory. More go to a temporary file, which has no name and so cannot outlive the process.
    """

    def __init__(self, key: Callable[[Row], Any] | None = None) -> None:
        self._key = key
        self._rows: list[Row] = []
        self._runs: list[list[int]] = []  # the offsets of each run's blocks
        self._file: IO[bytes] | None = None
        self._count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Row]:
        self._rows.sort(key=self._key)
        runs = (chain.from_iterable(map(self._read_block, offsets)) for offsets in self._runs)
        return iter(heapq.merge(*runs, self._rows, key=self._key))

    def extend(self, rows: Iterable[Row]) -> None:
        before = len(self._rows)
        self._rows.extend(rows)
        self._count += len(self._rows) - before
        if len(self._rows) >= _ROWS_IN_A_RUN:
            self._rows.sort(key=self._key)
            self._runs.append([self._write_block(block) for block in batched(self._rows, _ROWS_IN_A_BLOCK)])
            self._rows = []

    def clear(self) -> None:
        if self._file:
            self._file.close()
        self._rows, self._runs, self._file, self._count = [], [], None, 0

    def _write_block(self, rows: list[Row]) -> int:
        with self._opened() as file:
            offset = file.seek(0, 2)
            unwritten = memoryview(pickle.dumps(rows))
            while unwritten:
                unwritten = unwritten[file.write(unwritten) :]
            return offset

    def _read_block(self, offset: int) -> list[Row]:
        with self._opened() as file:
            file.seek(offset)
            rows: list[Row] = pickle.load(file)
            return rows

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            # It has no buffer, or closing it would fail on a full disk as well.
            self._file = self._file or TemporaryFile(buffering=0)  # noqa: SIM115
            yield self._file
        except OSError as error:
            cause = f"cannot sort its URLs in a temporary file: {error.strerror}; set TMPDIR to a folder with room"
            raise SiteError(cause, retryable=True) from None


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield lists of `size` items, and then the rest. `itertools.batched` needs Python 3.12."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
