"""Finds a window of a table's rows, and reads it in parts that are small enough to hold in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
from sqlalchemy import ColumnElement, Connection, Select, and_, case, func, literal, select, true, tuple_

from lexicon_pipelines.base.limits import MEGABYTE
from lexicon_pipelines.store import audits, datasets, ranges, sites
from lexicon_pipelines.store.audit_models import FindingsRow, PageLinksRow
from lexicon_pipelines.store.datasets import FINDINGS, LINKS, Dataset, Part, Rows
from lexicon_pipelines.store.discovery import url_hash
from lexicon_pipelines.store.models import PageRow, SegmentRow
from lexicon_pipelines.store.statements import Paginated, Window, paginate
from lexicon_pipelines.store.states import FindingState

Reader = Callable[[Connection], Rows]
# By table, site and segment: a version of the segment, and its number of rows then. Counting all of a large site's
# chunks takes seconds, so only the segments that have changed are counted again.
RowCounts = dict[tuple[str, int, int], tuple[datetime | None, int]]

_ROWS_IN_A_PART = 100
_BYTES_IN_A_PART = 4 * MEGABYTE


class _Span(NamedTuple):
    """Stands for rows that are read together: those of one page, or else one row."""

    key: Any
    rows: int
    size: int


def find_rows(
    connection: Connection,
    site_id: int,
    dataset: Dataset,
    window: Window,
    counts: RowCounts,
    url: str | None = None,
    after: int | None = None,
) -> Paginated[Reader]:
    """Return a reader for each part of the window, in the files' order, and the number of rows that match.

    `url` must be normalised. `after` is the number of a row, and only for a numbered table.
    """
    if dataset is FINDINGS:
        return _of_findings(connection, site_id, window, url)
    if not dataset.follows_pages:
        return _of_site(connection, site_id, dataset, window, url, after)
    rows = _rows_of_a_page(dataset)
    chosen: list[ColumnElement[bool]] = [PageRow.site_id == site_id]
    if url is None:
        by_segment = _segment_counts(connection, site_id, dataset, counts)
    else:
        chosen.append(PageRow.url_hash == url_hash(url))
        by_segment = dict(connection.execute(select(PageRow.segment, rows).where(*chosen)).all())

    pages = select(PageRow.id, rows, func.coalesce(PageRow.text_bytes, 0)).where(*chosen, rows > 0).order_by(PageRow.id)
    readers: list[Reader] = []
    for segment, own in _within(window, [_Span(number, count, 0) for number, count in by_segment.items()]):
        # Each of these pages has a row, so no later one is needed.
        enough = pages.where(PageRow.segment == segment.key).limit(own.offset + own.limit)
        spans = [_Span(*page) for page in connection.execute(enough)]
        taken = dict(_within(own, spans))
        for group in _groups(taken):
            part = Part(site_id, segment.key, group[0].key - 1, group[-1].key)
            wanted = Window(sum(taken[span].limit for span in group), taken[group[0]].offset)
            readers.append(partial(_read_part, part=part, dataset=dataset, window=wanted))
    return Paginated(readers, sum(by_segment.values()))


def _rows_of_a_page(dataset: Dataset) -> ColumnElement[int]:
    """Count with a subquery: for a join, PostgreSQL may read the whole table for each segment."""
    if not dataset.is_extracted:
        return case((and_(true(), *dataset.where), 1), else_=0)
    count = func.coalesce(func.max(PageLinksRow.rows), 0) if dataset is LINKS else func.count()
    own = select(count).where(dataset.model.__table__.c.page_id == PageRow.id, *dataset.where)
    return own.correlate(PageRow).scalar_subquery()


def _segment_counts(connection: Connection, site_id: int, dataset: Dataset, counts: RowCounts) -> dict[int, int]:
    by_segment = {}
    for number, version in sites.segment_versions(connection, site_id).items():
        known = counts.get(key := (dataset.name, site_id, number))
        if known is None or known[0] != version:
            # In one statement, so that the count is that of the version while a crawl writes.
            latest = select(SegmentRow.version).filter_by(site_id=site_id, number=number).scalar_subquery()
            counted = select(latest, func.sum(_rows_of_a_page(dataset)))
            row = connection.execute(counted.where(PageRow.site_id == site_id, PageRow.segment == number)).one()
            known = counts[key] = row[0], int(row[1] or 0)
        by_segment[number] = known[1]
    return by_segment


def _read_part(connection: Connection, part: Part, dataset: Dataset, window: Window) -> Rows:
    return datasets.rows_of_part(connection, part, dataset)[window.offset :][: window.limit]


def _of_findings(connection: Connection, site_id: int, window: Window, url: str | None) -> Paginated[Reader]:
    """Read the window at once, in one statement, so that all of it is of one audit. Packed, the findings are small."""
    import pyarrow.compute as pc  # slow to load

    stored = select(FindingsRow.packed, FindingsRow.rows).filter_by(site_id=site_id, state=FindingState.CURRENT)
    parts = connection.execute(stored.order_by(FindingsRow.position)).all()

    def matching(position: int) -> pa.Table:
        findings = audits.unpack(parts[position].packed)
        return findings if url is None else findings.filter(pc.field("url") == url)

    spans = [_Span(at, part.rows if url is None else len(matching(at)), 0) for at, part in enumerate(parts)]
    taken = (matching(span.key).slice(own.offset, own.limit) for span, own in _within(window, spans))
    rows = [row for findings in taken for batch in datasets.rows_of_findings(findings) for row in batch]
    return Paginated([lambda _: rows], sum(span.rows for span in spans))


def _of_site(
    connection: Connection, site_id: int, dataset: Dataset, window: Window, url: str | None, after: int | None
) -> Paginated[Reader]:
    table = dataset.model.__table__
    key = [column for column in table.primary_key if column.name != "site_id"]
    matching = select(*key).where(table.c.site_id == site_id, *dataset.where).order_by(*key)
    keys: Sequence[Sequence[Any]]
    if dataset.numbered_by and url is None:  # the numbers are consecutive, so nothing has to be counted or skipped
        numbers = ranges.extent(connection, site_id, dataset)
        numbers = range(max(numbers.start, (after or 0) + 1), numbers.stop)
        total, keys = len(numbers), [(number,) for number in numbers[window.offset :][: window.limit]]
    else:
        if url is not None:
            is_hashed = "url_hash" in table.c
            matching = matching.where(table.c.url_hash == url_hash(url) if is_hashed else table.c.url == url)
        if after is not None:
            matching = matching.where(dataset.number > after)
        found = paginate(connection, matching, window, lambda **row: tuple(row.values()))
        total, keys = found.total, found.items
    if not keys:
        return Paginated([], total)

    def between(first: Sequence[Any], last: Sequence[Any]) -> Select[*tuple[Any, ...]]:
        return matching.where(tuple_(*key) >= tuple(first), tuple_(*key) <= tuple(last))

    texts = (column for column, kind in zip(dataset.columns, dataset.schema.types, strict=True) if kind == pa.string())
    size = sum((func.coalesce(func.length(column), 0) for column in texts), literal(0))
    sized = connection.execute(between(keys[0], keys[-1]).add_columns(size).limit(window.limit))
    readers: list[Reader] = [
        partial(_read, query=between(group[0].key, group[-1].key).with_only_columns(*dataset.columns).limit(len(group)))
        for group in _groups(_Span(row[:-1], 1, row[-1]) for row in sized)
    ]
    return Paginated(readers, total)


def _read(connection: Connection, query: Select[*tuple[Any, ...]]) -> Rows:
    return connection.execute(query).all()


def _within(window: Window, spans: Iterable[_Span]) -> Iterator[tuple[_Span, Window]]:
    """Yield the spans that have rows in the window, each with the window of those among its own rows."""
    start = 0
    for span in spans:
        first, end = max(window.offset - start, 0), min(window.offset + window.limit - start, span.rows)
        if first < end:
            yield span, Window(end - first, first)
        start += span.rows


def _groups(spans: Iterable[_Span]) -> Iterator[list[_Span]]:
    group: list[_Span] = []
    rows = size = 0
    for span in spans:
        group.append(span)
        rows, size = rows + span.rows, size + span.size
        if rows >= _ROWS_IN_A_PART or size >= _BYTES_IN_A_PART:
            yield group
            group, rows, size = [], 0, 0
    if group:
        yield group
