"""Stores sites, their clocks and the folders that they were written to."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from sqlalchemy import Connection, bindparam, delete, func, select, update

from lexicon_pipelines.config.environment import Location, output_folder
from lexicon_pipelines.store import prepared, statements
from lexicon_pipelines.store.models import (
    CrawlRow,
    FetchRow,
    LeaseRow,
    OutputRow,
    PageRow,
    SegmentRow,
    SiteRow,
    UtcTime,
)
from lexicon_pipelines.store.statements import SEGMENT, SITE, now
from lexicon_pipelines.store.states import PageStatus, Role

_ROWS_PER_DELETE = 10_000
_ID = select(SiteRow.id).where(SiteRow.key == bindparam("key"))
_LOCK = select(SiteRow.clock).where(SiteRow.id == SITE).with_for_update(key_share=True)
_MOMENT = bindparam("moment", type_=UtcTime)
_ADVANCE = update(SiteRow).where(SiteRow.id == SITE, SiteRow.clock < _MOMENT).values(clock=_MOMENT)
_STALE_SINCE = select(SiteRow.stale_since).where(SiteRow.id == SITE)
_VERSION = select(SegmentRow.version).where(SegmentRow.site_id == SITE, SegmentRow.number == SEGMENT)
_VERSIONS = select(SegmentRow.number, SegmentRow.version).where(SegmentRow.site_id == SITE).order_by(SegmentRow.number)
_IN_THE_SEGMENT = (PageRow.site_id == SegmentRow.site_id, PageRow.segment == SegmentRow.number)
_START = select(PageRow.first_seen_at).where(*_IN_THE_SEGMENT).order_by(PageRow.id).limit(1).scalar_subquery()
_STARTS = select(_START).select_from(SegmentRow).where(SegmentRow.site_id == SITE)


def find(connection: Connection, key: str) -> int | None:
    return prepared.scalar(connection, _ID, {"key": key})


def ensure(connection: Connection, key: str) -> int:
    return find(connection, key) or add(connection, key) or prepared.scalar_one(connection, _ID, {"key": key})


def add(connection: Connection, key: str) -> int | None:
    """Add a site and return its id, or None if it exists."""
    if find(connection, key):  # on PostgreSQL, an insert that conflicts uses up an id
        return None
    return statements.add_if_missing(connection, SiteRow, {"key": key, "clock": now(connection)})


def ids_by_key(connection: Connection) -> dict[str, int]:
    return dict(sorted(connection.execute(select(SiteRow.key, SiteRow.id)).all()))


def lock(connection: Connection, site_id: int) -> None:
    """Wait for the site's other writers, and keep them out until this transaction ends."""
    if connection.dialect.name != "sqlite":  # which has one writer at a time
        clock(connection, site_id)


def clock(connection: Connection, site_id: int) -> datetime:
    """Lock the site and return its clock. Raise NoResultFound if it has been forgotten."""
    return prepared.scalar_one(connection, _LOCK, {"site": site_id})


def lock_if_stored(connection: Connection, site_id: int) -> bool:
    return prepared.scalar(connection, _LOCK, {"site": site_id}) is not None


def tick(connection: Connection, site_id: int) -> datetime:
    """Lock the site and advance its clock.

    Every change is stamped with a tick, so stamps rise in the order of commits, even when a clock is set back.
    Whoever takes a tick therefore sees all changes with an earlier one: that is what `complete_through` promises.
    """
    moment = now(connection)
    if not prepared.execute(connection, _ADVANCE, {"site": site_id, "moment": moment}):
        moment = clock(connection, site_id) + timedelta(microseconds=1)
        statements.change(connection, SiteRow, site_id, {"clock": moment})
    return moment


def touch_segments(connection: Connection, site_id: int, numbers: Iterable[int], moment: datetime) -> None:
    rows = [{"site_id": site_id, "number": number, "version": moment} for number in set(numbers)]
    statements.put(connection, SegmentRow, rows, by=("site_id", "number"))


def segment_versions(connection: Connection, site_id: int) -> dict[int, datetime]:
    return dict(prepared.rows(connection, _VERSIONS, {"site": site_id}))


def segment_version(connection: Connection, site_id: int, number: int) -> datetime | None:
    return prepared.scalar(connection, _VERSION, {"site": site_id, "of_segment": number})


def segment_starts(connection: Connection, site_id: int) -> set[datetime]:
    """Return when the first page of each segment was discovered."""
    return set(connection.scalars(_STARTS, {"site": site_id}))


def last_change_id(connection: Connection, site_id: int) -> int:
    return connection.execute(select(SiteRow.last_change_id).where(SiteRow.id == site_id)).scalar_one()


def html_page_count(connection: Connection, site_id: int) -> int:
    """Return the number of listed pages that were fetched and are HTML."""
    fetched = (PageRow.site_id == site_id, PageRow.status == PageStatus.DONE, PageRow.listed)
    return connection.execute(select(func.count()).where(*fetched, PageRow.content_type == "text/html")).scalar_one()


def has_markdown(connection: Connection, site_id: int) -> bool:
    found = select(PageRow.id).where(PageRow.site_id == site_id, PageRow.markdown_digest.is_not(None))
    return connection.scalar(found.limit(1)) is not None


def rewind_segment(connection: Connection, site_id: int, number: int, current: datetime, earlier: datetime) -> None:
    """Reset the version of a segment whose changes cancelled out, so that its existing files count as fresh."""
    unchanged_since = (SegmentRow.site_id == site_id, SegmentRow.number == number, SegmentRow.version == current)
    connection.execute(update(SegmentRow).where(*unchanged_since).values(version=earlier))


def mark_stale(connection: Connection, site_id: int) -> None:
    """Flag the site's files after a tick: `duplicate_of` is changing, and no crawl may be running to write them."""
    connection.execute(update(SiteRow).where(SiteRow.id == site_id).values(stale_since=SiteRow.clock))


def is_stale(connection: Connection, site_id: int) -> bool:
    return prepared.scalar(connection, _STALE_SINCE, {"site": site_id}) is not None


def with_stale_files(connection: Connection) -> list[tuple[int, str, Location]]:
    """Return the id, KEY and latest folder of each site whose files lack a change of `duplicate_of`.

    Sites that are being fetched are left out, since their own crawls will write them.
    """
    is_fetching = select(CrawlRow.site_id).where(CrawlRow.ended_at.is_(None), CrawlRow.outcome.is_(None))
    will_write = select(LeaseRow.site_id).where(LeaseRow.role == Role.MEMBER, LeaseRow.site_id.in_(is_fetching))
    query = select(SiteRow.id, SiteRow.key, OutputRow.location).join(OutputRow)
    query = query.where(SiteRow.stale_since.is_not(None), SiteRow.id.not_in(will_write))
    latest = {row.id: row for row in connection.execute(query.order_by(OutputRow.used_at))}
    return [(row.id, row.key, output_folder(row.location)) for row in latest.values()]


def mark_written(connection: Connection, site_id: int, complete_through: datetime) -> None:
    written = update(SiteRow).where(SiteRow.id == site_id, SiteRow.stale_since < complete_through)
    connection.execute(written.values(stale_since=None))


def record_output(connection: Connection, site_id: int, folder: Location, columns_digest: str) -> None:
    """Record that the site uses the folder. One that it has used before keeps its digest until `record_columns`."""
    used = {"site_id": site_id, "location": str(folder), "used_at": now(connection), "columns_digest": columns_digest}
    statements.put(connection, OutputRow, [used], by=("site_id", "location"), keep=("columns_digest",))


def has_other_columns(connection: Connection, folder: Location, columns_digest: str) -> bool:
    """Return whether any site was written to the folder with other columns than the current ones."""
    other = (OutputRow.location == str(folder), OutputRow.columns_digest.is_distinct_from(columns_digest))
    return connection.scalar(select(OutputRow.site_id).where(*other).limit(1)) is not None


def record_columns(connection: Connection, folder: Location, columns_digest: str) -> None:
    connection.execute(update(OutputRow).where(OutputRow.location == str(folder)).values(columns_digest=columns_digest))


def outputs(connection: Connection) -> dict[str, list[Location]]:
    """Return each site's folders, with the most recently used at the end."""
    folders: dict[str, list[Location]] = {}
    query = select(SiteRow.key, OutputRow.location).join(OutputRow).order_by(OutputRow.used_at)
    for key, location in connection.execute(query):
        folders.setdefault(key, []).append(output_folder(location))
    return folders


def outputs_of(connection: Connection, site_id: int) -> list[Location]:
    query = select(OutputRow.location).where(OutputRow.site_id == site_id).order_by(OutputRow.used_at)
    return [output_folder(location) for location in connection.scalars(query)]


def remove(connection: Connection, site_id: int) -> None:
    # SQLite holds the ids of all the rows that one statement deletes in memory.
    pages = select(PageRow.id).where(PageRow.site_id == site_id)
    fetches = select(FetchRow.id).join(CrawlRow).where(CrawlRow.site_id == site_id)
    for model, ids in ((PageRow, pages), (FetchRow, fetches)):
        some = delete(model).where(model.id.in_(ids.limit(_ROWS_PER_DELETE).correlate(None)))
        while connection.dialect.name == "sqlite" and connection.execute(some).rowcount:
            pass
    connection.execute(delete(SiteRow).where(SiteRow.id == site_id))
