"""Reads a numbered table, such as `changes`, by ranges of its numbers, so that its length does not matter."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.datasets import Dataset, Rows

FILE_ROWS = 10_000
_ROWS_IN_A_READ = 200  # a row may hold 100 kB


class Range(NamedTuple):
    """Names the rows of one file. While all three values stay the same, so do the rows."""

    first: int
    last: int
    stamp: datetime | None  # of the last row


def extent(connection: Connection, site_id: int, dataset: Dataset, since: datetime | None = None) -> range:
    """Return the numbers of the site's rows, or of those from a moment on."""
    # SQLite takes min and max from the index only if each has a query of its own.
    ends = (select(end(dataset.number)).where(dataset.of_site).scalar_subquery() for end in (func.min, func.max))
    first, last = connection.execute(select(*ends), {"site": site_id}).one()
    if first and since:  # stamps rise with numbers, so the search ends at the first older row
        older = select(dataset.number).where(dataset.of_site, dataset.stamp < since).order_by(dataset.number.desc())
        first = (connection.scalar(older.limit(1), {"site": site_id}) or first - 1) + 1
    return range(first, last + 1) if first else range(0)


def by_file(connection: Connection, site_id: int, dataset: Dataset) -> dict[int, Range]:
    """Return the range of each file, by the file's number. A row's number alone decides which file it is in."""
    if not (numbers := extent(connection, site_id, dataset)):
        return {}
    files = range((numbers[0] - 1) // FILE_ROWS, (numbers[-1] - 1) // FILE_ROWS + 1)
    ends = {file: min((file + 1) * FILE_ROWS, numbers[-1]) for file in files}
    query = select(dataset.number, dataset.stamp).where(dataset.of_site, dataset.number.in_(ends.values()))
    stamps = dict(connection.execute(query, {"site": site_id}).all())
    return {file: Range(max(file * FILE_ROWS + 1, numbers[0]), last, stamps.get(last)) for file, last in ends.items()}


def first_from(connection: Connection, site_id: int, dataset: Dataset, number: int) -> tuple[int, datetime] | None:
    """Return the number and the stamp of this row, or else of the next that there is."""
    query = select(dataset.number, dataset.stamp).where(dataset.of_site, dataset.number >= number)
    row = connection.execute(query.order_by(dataset.number).limit(1), {"site": site_id}).first()
    return (row[0], row[1]) if row else None


def read(
    database: Database, site_id: int, dataset: Dataset, numbers: range, where: Sequence[ColumnElement[bool]] = ()
) -> Iterator[Rows]:
    """Yield the rows a few at a time. No transaction stays open while the caller works."""
    query = dataset.query.where(dataset.number < numbers.stop, *where).limit(_ROWS_IN_A_READ)

    def rows_from(connection: Connection, first: int) -> Rows:
        return connection.execute(query.where(dataset.number >= first), {"site": site_id}).all()

    first = numbers.start
    while first < numbers.stop and (rows := database.read(rows_from, first)):
        yield rows
        first = rows[-1][dataset.schema.names.index(dataset.number.name)] + 1
