"""Prepares findings for the report's tables: the first entries to show, and all findings packed for its script."""

import base64
import gzip
import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lexicon_pipelines.audit.checks import CHECKS, Check

FIRST_ENTRIES = 10
FIRST_PAGES = 3
_BLOCK_ROWS = 50_000
_REMEMBERED_TEXTS = 500_000  # bounds the memory; a text that has been forgotten is written again


class Finding(NamedTuple):
    url: str
    related_url: str | None
    detail: str | None


@dataclass(frozen=True)
class Entry:
    """Holds a table's row: one finding, or the first few of those that have one cause."""

    findings: list[Finding]
    count: int
    new: int

    def __add__(self, rest: "Entry") -> "Entry":
        return Entry((self.findings + rest.findings)[:FIRST_PAGES], self.count + rest.count, self.new + rest.new)


@dataclass
class Preview:
    """Holds what a table shows before anyone searches or sorts it, which is also what is printed."""

    check: Check
    entries: int = 0
    findings: int = 0
    has_related: bool = False
    has_details: bool = False
    _candidates: list[Entry] = field(default_factory=list)  # the last of them may go on in the next block

    @property
    def first(self) -> list[Entry]:
        return _largest(self._candidates)

    def add(self, block: pa.RecordBatch, new_at: datetime | None) -> None:
        entries, (head, *others) = _candidates(block, self.check, new_at)
        self.entries += entries
        self.findings += len(block)
        self.has_related |= block["related_url"].null_count < len(block)
        self.has_details |= block["detail"].null_count < len(block)
        earlier = self._candidates
        if self.check.is_grouped and earlier and earlier[-1].findings[0].related_url == head.findings[0].related_url:
            head = earlier.pop() + head
            self.entries -= 1
        candidates = [*earlier, head, *others]
        self._candidates = _largest(candidates[:-1]) + candidates[-1:]


def previews(parts: Iterable[pa.Table], new_at: datetime | None) -> list[Preview]:
    """Return one for each check that has findings. The script puts entries in the same order."""
    tables = {check.name: Preview(check) for check in CHECKS}
    for block in _blocks(parts):
        tables[block["check"][0].as_py()].add(block, new_at)
    return [table for table in tables.values() if table.findings]


def _largest(entries: list[Entry]) -> list[Entry]:
    return heapq.nlargest(FIRST_ENTRIES, entries, key=attrgetter("count", "new"))


def _candidates(block: pa.RecordBatch, check: Check, new_at: datetime | None) -> tuple[int, list[Entry]]:
    """Return how many entries the block has, and those that may be shown: the largest, and those that its ends cut."""
    if check.is_grouped:
        ends = _integers(pc.run_end_encode(block["related_url"]).run_ends)
    else:
        ends = np.arange(1, len(block) + 1)
    counts = np.diff(ends, prepend=0)
    starts = ends - counts
    is_new = pc.equal(block["first_seen_at"], new_at) if new_at else pa.repeat(0, len(block))
    new = np.add.reduceat(_integers(is_new), starts)
    entries = []
    for each in sorted({0, *np.lexsort((-new, -counts))[:FIRST_ENTRIES], len(ends) - 1}):
        rows = block.select(Finding._fields).slice(starts[each], min(counts[each], FIRST_PAGES)).to_pylist()
        entries.append(Entry([Finding(**row) for row in rows], int(counts[each]), int(new[each])))
    return len(ends), entries


def _integers(array: pa.Array) -> NDArray[np.int64]:
    """Convert an array without nulls. A command's Arrow has no `to_numpy`, and deprecates the DLPack of numpy 1."""
    array = array.cast("int64")
    return np.frombuffer(array.buffers()[1], np.int64)[array.offset :][: len(array)]


def _blocks(parts: Iterable[pa.Table]) -> Iterator[pa.RecordBatch]:
    """Yield the findings in short stretches, each of one check."""
    for part in parts:
        for batch in part.to_batches(_BLOCK_ROWS):
            start = 0
            for end in pc.run_end_encode(batch["check"]).run_ends.to_pylist():
                yield batch[start:end]
                start = end


def packed(tables: dict[str, Iterable[pa.Table]]) -> Iterator[tuple[str, str]]:
    """Yield named blocks of JSON, gzipped and in base64, so that a browser need not read them to open the report.

    Those named `texts` together list the site's URLs, details and times. Those named `STATE-CHECK` have four columns of
    positions in that list, each as the step from the one before. So a link in a footer adds almost nothing to the file.
    """
    positions: dict[object, int] = {}
    forgotten = 0
    for state, parts in tables.items():
        for block in _blocks(parts):
            if len(positions) > _REMEMBERED_TEXTS:
                forgotten += len(positions)
                positions.clear()
            known, columns = len(positions), []
            for name in ("url", "related_url", "detail", "first_seen_at"):
                encoded = block[name].dictionary_encode(null_encoding="encode")
                distinct = [positions.setdefault(text, len(positions)) for text in encoded.dictionary.to_pylist()]
                indices = _integers(encoded.indices)
                columns.append(np.diff(forgotten + np.array(distinct)[indices], prepend=0))
            if added := [text or "" for text in islice(positions, known, None)]:
                yield "texts", _pack(added)
            yield f"{state}-{block['check'][0]}", _pack(columns)


def _pack(value: object) -> str:
    text = orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
    return base64.b64encode(gzip.compress(text, compresslevel=4, mtime=0)).decode()
