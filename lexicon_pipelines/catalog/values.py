"""Builds the values of metadata. Text from pages and users is never given as Markdown."""

from collections.abc import Iterable, Mapping
from functools import cache

from lexicon_pipelines.catalog.records import Columns, Table
from lexicon_pipelines.store.datasets import Dataset

_MAX_CELL_CHARS = 300


@cache
def columns_of(dataset: Dataset) -> Columns:
    return Columns(tuple((field.name, str(field.type)) for field in dataset.schema))


def table(rows: Iterable[Mapping[str, object]]) -> Table | None:
    cells = [{name: cell(value) for name, value in row.items()} for row in rows]
    return Table(cells) if cells else None


def cell(value: object) -> str:
    text = "" if value is None else str(value)
    return text if len(text) <= _MAX_CELL_CHARS else f"{text[:_MAX_CELL_CHARS]}…"
