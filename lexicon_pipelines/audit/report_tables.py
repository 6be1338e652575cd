"""Prepares findings for the report's tables: the first entries to show, and all findings packed for its script."""

import base64
import gzip
import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby, islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from lexicon_pipelines.audit.checks import CHECKS, Check

FIRST_ENTRIES = 10
FIRST_PAGES = 3
_BLOCK_ROWS = 50_000
_REMEMBERED_TEXTS = 500_000  # bounds the memory; a text that has been forgotten is written again


class Finding(NamedTuple):
    check: str
    url: str
    related_url: str | None
    detail: str | None
    is_new: bool


@dataclass(frozen=True)
class Entry:
    """Holds a table's row: one finding, or the first few of those that have one cause."""

    findings: list[Finding]
    count: int
    new: int


@dataclass
class Preview:
    """Holds what a table shows before anyone searches or sorts it, which is also what is printed."""

    check: Check
    first: list[Entry] = field(default_factory=list)
    entries: int = 0
    findings: int = 0
    has_related: bool = False
    has_details: bool = False

    def tally(self, entry: Entry) -> Entry:
        self.entries += 1
        self.findings += entry.count
        self.has_related |= bool(entry.findings[0].related_url)
        self.has_details |= bool(entry.findings[0].detail)
        return entry


def previews(parts: Iterable[pa.Table], new_at: datetime | None) -> list[Preview]:
    """Return one for each check that has findings. The script puts entries in the same order."""
    checks, found = {check.name: check for check in CHECKS}, []
    for name, findings in groupby(_findings(parts, new_at), attrgetter("check")):
        preview = Preview(checks[name])
        entries = map(preview.tally, _entries(preview.check, findings))
        preview.first = heapq.nlargest(FIRST_ENTRIES, entries, key=attrgetter("count", "new"))
        found.append(preview)
    return found


def _findings(parts: Iterable[pa.Table], new_at: datetime | None) -> Iterator[Finding]:
    for block in _blocks(parts):
        is_new = pc.equal(block["first_seen_at"], new_at) if new_at else pa.repeat(False, len(block))
        columns = (block["check"], block["url"], block["related_url"], block["detail"], is_new)
        # Through NumPy, since that is several times as quick as `to_pylist`.
        values = (column.to_numpy(zero_copy_only=False).tolist() for column in columns)
        yield from map(Finding._make, zip(*values, strict=True))


def _entries(check: Check, findings: Iterator[Finding]) -> Iterator[Entry]:
    if not check.is_grouped:
        yield from (Entry([finding], 1, finding.is_new) for finding in findings)
        return
    for _, group in groupby(findings, attrgetter("related_url")):
        first, count, new = [], 0, 0
        for finding in group:
            if count < FIRST_PAGES:
                first.append(finding)
            count, new = count + 1, new + finding.is_new
        yield Entry(first, count, new)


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
                distinct = [positions.setdefault(each, len(positions)) for each in encoded.dictionary.to_pylist()]
                columns.append(np.diff(forgotten + np.take(distinct, encoded.indices), prepend=0))
            if added := [text or "" for text in islice(positions, known, None)]:
                yield "texts", _pack(added)
            yield f"{state}-{block['check'][0]}", _pack(columns)


def _pack(value: object) -> str:
    text = orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
    return base64.b64encode(gzip.compress(text, compresslevel=6, mtime=0)).decode()
