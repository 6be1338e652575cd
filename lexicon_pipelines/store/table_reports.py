"""Counts a site's rows in the optional tables, and takes a few of them to show."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, func, select

from lexicon_pipelines.store import audits, ranges
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.datasets import CHANGES, FINDINGS, Dataset
from lexicon_pipelines.store.models import ChangeRow, CrawlRow
from lexicon_pipelines.store.statements import Window
from lexicon_pipelines.store.table_windows import find_rows

_PREVIEW_ROWS = 5


@dataclass(frozen=True)
class TableReport:
    rows: int = 0
    preview: list[dict[str, Any]] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)  # of this crawl's changes, by kind
    audit: dict[str, Any] | None = None  # of `findings`: the summary of the audit that they are from


def table_reports(connection: Connection, crawl: CrawlRecord, tables: Iterable[Dataset]) -> dict[str, TableReport]:
    return {
        each.name: _changes(connection, crawl) if each is CHANGES else _report(connection, crawl.site_id, each)
        for each in tables
    }


def _changes(connection: Connection, crawl: CrawlRecord) -> TableReport:
    """Count the crawl's changes and show its last, without reading those of earlier crawls."""
    started_at = connection.execute(select(CrawlRow.started_at).where(CrawlRow.id == crawl.id)).scalar_one()
    site, first = {"site": crawl.site_id}, ranges.extent(connection, crawl.site_id, CHANGES, started_at).start
    of_crawl = (CHANGES.of_site, ChangeRow.change_id >= first)
    by_kind = select(ChangeRow.kind, func.count()).where(*of_crawl).group_by(ChangeRow.kind)
    counts = dict(connection.execute(by_kind, site).all())
    last = select(*CHANGES.columns).where(*of_crawl).order_by(ChangeRow.change_id.desc()).limit(_PREVIEW_ROWS)
    preview = [dict(row) for row in connection.execute(last, site).mappings()]
    return TableReport(len(ranges.extent(connection, crawl.site_id, CHANGES)), preview, counts)


def _report(connection: Connection, site_id: int, dataset: Dataset) -> TableReport:
    found = find_rows(connection, site_id, dataset, Window(_PREVIEW_ROWS, 0), {})
    first = (row for read in found.items for row in read(connection))
    preview = [dict(zip(dataset.schema.names, row, strict=True)) for row in first]
    latest = audits.latest(connection, site_id) if dataset is FINDINGS else None
    return TableReport(found.total, preview, audit=latest[1] if latest else None)
