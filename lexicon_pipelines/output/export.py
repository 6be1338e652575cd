"""Exports a table's rows as CSV or JSON Lines, straight from the database."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import orjson
from sqlalchemy import Connection

from lexicon_pipelines.base.escaping import for_spreadsheet
from lexicon_pipelines.store import audits, datasets, ranges, sites
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.datasets import FINDINGS, PAGES, Dataset
from lexicon_pipelines.store.states import FindingState

Record = dict[str, Any]

FIELD_PREFIX = "fields."  # of the column that holds one field
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)*")


def columns_of(dataset: Dataset) -> tuple[str, ...]:
    return ("domain", *dataset.schema.names)


def records(database: Database, site_ids: Mapping[str, int], dataset: Dataset = PAGES) -> Iterator[Record]:
    for key, site_id in site_ids.items():
        for rows in _rows_in_parts(database, site_id, dataset):
            yield from records_of(key, dataset, rows)


def records_of(key: str, dataset: Dataset, rows: datasets.Rows) -> list[Record]:
    columns = columns_of(dataset)
    return [_record(columns, (key, *row)) for row in rows]


def record_of(connection: Connection, url: str) -> Record | None:
    """Return a page's record. If the page is a duplicate, `original` holds its original's record, or else None."""
    page, original = (_record(columns_of(PAGES), row) if row else None for row in datasets.find_page(connection, url))
    return page and page | {"original": original}


def _rows_in_parts(database: Database, site_id: int, dataset: Dataset) -> Iterator[datasets.Rows]:
    if dataset.numbered_by:
        yield from ranges.read(database, site_id, dataset, database.read(ranges.extent, site_id, dataset))
        return
    if dataset is FINDINGS:
        for packed in database.read(audits.packed_parts, site_id, FindingState.CURRENT):
            yield from datasets.rows_of_findings(audits.unpack(packed))
        return
    if not dataset.follows_pages:
        yield database.read(datasets.rows_of_site, site_id, dataset)
        return
    for number in database.read(sites.segment_versions, site_id):
        for part in database.read(datasets.segment_parts, site_id, number, dataset):
            yield database.read(datasets.rows_of_part, part, dataset)


def _record(columns: Sequence[str], values: Sequence[Any]) -> Record:
    record = dict(zip(columns, values, strict=True))
    return record | {"fields": record["fields"] or {}} if "fields" in record else record


def as_jsonl(rows: Iterable[Record]) -> Iterator[str]:
    return (orjson.dumps(row).decode() + "\n" for row in rows)


def as_csv(rows: Iterable[Record], columns: Sequence[str] = columns_of(PAGES)) -> Iterator[str]:
    yield _csv_line(columns)
    for row in rows:
        yield _csv_line(map(_cell, row, row.values()))


def _csv_line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    # All text is quoted, so that a spreadsheet that splits at semicolons cannot start a cell inside of it.
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerow(cells)
    return line.getvalue()


def _cell(column: str, value: object) -> object:
    match value:
        case str():
            # A negative price runs nothing, and with a `'` it would be missing from its column's sum.
            is_number = column.startswith(FIELD_PREFIX) and _NEGATIVE_NUMBER.fullmatch(value)
            return value if is_number else for_spreadsheet(value)
        case bool():
            return str(value).lower()
        case date():
            return value.isoformat()
        case dict() | list():
            return orjson.dumps(value).decode()
        case _:
            return value
