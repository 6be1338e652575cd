"""Counts a site's rows in the tables that extractors fill, and takes a few of them to show."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, func, select

from lexicon_pipelines.store.datasets import Dataset
from lexicon_pipelines.store.models import PageRow

_PREVIEW_ROWS = 5


@dataclass(frozen=True)
class TableReport:
    rows: int = 0
    preview: list[dict[str, Any]] = field(default_factory=list)


def table_reports(connection: Connection, site_id: int, tables: Iterable[Dataset]) -> dict[str, TableReport]:
    return {dataset.name: _report(connection, site_id, dataset) for dataset in tables}


def _report(connection: Connection, site_id: int, dataset: Dataset) -> TableReport:
    extent = select(func.count(), func.min(PageRow.segment), func.max(PageRow.id)).join_from(dataset.model, PageRow)
    rows, segment, last_id = connection.execute(extent.where(PageRow.site_id == site_id, *dataset.where)).one()
    if not rows:
        return TableReport()
    chosen = {"site": site_id, "of_segment": segment, "after": 0, "last": last_id}
    first = connection.execute(dataset.query.limit(_PREVIEW_ROWS), chosen)
    return TableReport(rows, [dict(zip(dataset.schema.names, row, strict=True)) for row in first])
