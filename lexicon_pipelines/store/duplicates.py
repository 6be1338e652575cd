"""Stores main texts, and finds the original of each page that duplicates another.

Saving a text only queues a check. Checks run in transactions of their own, one at a time in the whole installation, so
duplicates that were saved at the same moment see each other. Only such a transaction locks several sites, and nothing
waits for the checks' lock while holding a site's, so there is no deadlock.
"""

import asyncio
import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, case, delete, insert, or_, select, update

from lexicon_pipelines.base import urls
from lexicon_pipelines.extract import simhash
from lexicon_pipelines.extract.simhash import MainText
from lexicon_pipelines.store import schema, sites
from lexicon_pipelines.store.changes import PageUpdate, record_change
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.models import IS_GONE, DuplicateCheckRow, DuplicateRow, OriginalRow, PageRow, TextRow

_MAX_TRANSACTION_SECONDS = 0.1
_SECONDS_BETWEEN_TRANSACTIONS = 0.01  # on SQLite, other processes get to write only in such a gap
_MAX_CHECKS_PER_TRANSACTION = 200
_MAX_CANDIDATES = 8
_MAX_LOOK_UP_ROWS = 500  # a band fills up only with different texts of nearly the same words

# A fingerprint is cut into two bands of 32 bits. When at most three bits differ, at most one does in one of the bands,
# so it is enough to look up each band as it is and with each single bit flipped. Four exact bands of 16 bits would need
# fewer probes, but among a million random fingerprints they would get 61 false hits, where these get 0.02.
_BAND_BITS = simhash.BITS // 2
_FLIPS = (0, *(1 << bit for bit in range(_BAND_BITS)))

_VERSIONS = (
    select(TextRow.since, TextRow.page_id, TextRow.fingerprint, PageRow.url, PageRow.url_hash)
    .add_columns(case((PageRow.redirect_status.is_not(None), PageRow.final_url)), IS_GONE)
    .join(PageRow)
    .where(TextRow.page_id.in_(bindparam("page_ids")), TextRow.fingerprint.is_not(None))
)
_TEXT = select(TextRow.text).where(TextRow.page_id == bindparam("page_id"))
_NEXT_CHECK = select(DuplicateCheckRow.id, DuplicateCheckRow.page_id).order_by(DuplicateCheckRow.since).limit(1)
_LOOK_UP = (
    select(OriginalRow.page_id, OriginalRow.upper_band, OriginalRow.lower_band)
    .where(or_(OriginalRow.upper_band.in_(bindparam("upper")), OriginalRow.lower_band.in_(bindparam("lower"))))
    .limit(_MAX_LOOK_UP_ROWS)
)


class _Version(NamedTuple):
    """Describes a page's current text. Versions sort in the order in which they were fetched."""

    since: datetime
    page_id: int
    fingerprint: int
    url: str
    url_hash: bytes
    redirects_to: str | None
    is_gone: bool


class _Match(NamedTuple):
    duplicate_of: str | None = None
    similarity: float | None = None


def text_columns(main_text: MainText | None, markdown: str | None) -> dict[str, Any]:
    if main_text is None:
        return {"text_digest": None, "text_bytes": None}
    encoded = main_text.text.encode()
    size = len(encoded) + len((markdown or "").encode())
    return {"text_digest": hashlib.blake2b(encoded, digest_size=12).digest(), "text_bytes": size}


def replace_texts(
    connection: Connection, site_id: int, changed: Mapping[int, tuple[MainText | None, str | None, datetime]]
) -> None:
    """Save each page's new text, Markdown and fetch time, and queue its check. The caller has locked the site."""
    earlier = select(TextRow.page_id, TextRow.fingerprint, TextRow.since).where(TextRow.page_id.in_(changed))
    fingerprinted = {row.page_id: row for row in connection.execute(earlier) if row.fingerprint is not None}
    connection.execute(delete(TextRow).where(TextRow.page_id.in_(changed)))

    rows, checks = [], []
    for page_id, (main_text, markdown, since) in changed.items():
        old, fingerprint = fingerprinted.get(page_id), main_text.fingerprint if main_text else None
        if old and fingerprint is not None and simhash.is_near(old.fingerprint, fingerprint):
            since = old.since  # a new date or a corrected word must not turn an original into a duplicate
        if main_text:
            texts = {"text": main_text.text, "markdown": markdown}
            rows.append({"page_id": page_id, "fingerprint": fingerprint, "since": since, **texts})
        if old or fingerprint is not None:
            checks.append({"page_id": page_id, "since": since})
    if rows:
        connection.execute(insert(TextRow), rows)
    if checks:
        connection.execute(insert(DuplicateCheckRow), checks)
    if fingerprinted:
        sites.mark_stale(connection, site_id)


def queue_checks(connection: Connection, page_ids: Collection[int]) -> None:
    """Check pages again that may have gone, moved or come back, since a page that is gone is no original."""
    if page_ids:
        texts = select(TextRow.page_id, TextRow.since).where(TextRow.page_id.in_(page_ids))
        fingerprinted = texts.where(TextRow.fingerprint.is_not(None))
        connection.execute(insert(DuplicateCheckRow).from_select(["page_id", "since"], fingerprinted))


async def run_queued_checks(database: Database, has_time: Callable[[], bool]) -> None:
    has_more = await database.aread(_has_queued_checks)
    while has_more and has_time():
        if has_more := await database.awrite(check_some):
            await asyncio.sleep(_SECONDS_BETWEEN_TRANSACTIONS)


def check_all(database: Database) -> None:
    while database.write(check_some):
        time.sleep(_SECONDS_BETWEEN_TRANSACTIONS)


def check_some(connection: Connection) -> bool:
    """Run some checks, and return whether any are left. The earliest fetched go first, so few results need fixing."""
    _lock_checks(connection)
    deadline = time.monotonic() + _MAX_TRANSACTION_SECONDS
    matches: dict[int, _Match] = {}
    for _ in range(_MAX_CHECKS_PER_TRANSACTION):
        if not (check := connection.execute(_NEXT_CHECK).first()):
            break
        connection.execute(delete(DuplicateCheckRow).where(DuplicateCheckRow.id == check.id))
        matches[check.page_id] = _find_original(connection, check.page_id)
        if time.monotonic() > deadline:
            break
    if matches:
        _save_matches(connection, matches)
    return _has_queued_checks(connection)


def requeue_duplicates(connection: Connection, site_id: int) -> None:
    """Queue the duplicates of a site's pages to get new originals. Call it before locking and removing the site."""
    _lock_checks(connection)
    pages = select(PageRow.id).where(PageRow.site_id == site_id)
    _queue_duplicates(connection, DuplicateRow.original_id.in_(pages))


def _lock_checks(connection: Connection) -> None:
    schema.wait_for_lock(connection, b"copies")
    prefer_indexes(connection)


def _has_queued_checks(connection: Connection) -> bool:
    return connection.execute(_NEXT_CHECK).first() is not None


def _find_original(connection: Connection, page_id: int) -> _Match:
    if _remove_original(connection, page_id):
        _queue_duplicates(connection, DuplicateRow.original_id == page_id)
    else:
        connection.execute(delete(DuplicateRow).where(DuplicateRow.page_id == page_id))
    if not (found := _versions(connection, [page_id])):
        return _Match()
    [page] = found

    for other in _candidates(connection, page):
        if not _are_duplicates(connection, page, other):
            continue
        if other < page and _has_moved_to(other, page):  # the new address takes the old one's place in the order
            page = _move_before(connection, page, other)
        if other < page:
            connection.execute(insert(DuplicateRow), {"page_id": page_id, "original_id": other.page_id})
            return _Match(other.url, simhash.similarity(page.fingerprint, other.fingerprint))
        if not page.is_gone:  # the other page was saved sooner, but fetched later
            connection.execute(insert(DuplicateCheckRow), {"page_id": other.page_id, "since": other.since})
    if not page.is_gone:
        add_original(connection, page_id, page.fingerprint)
    return _Match()


def _has_moved_to(old: _Version, new: _Version) -> bool:
    leads_there = old.redirects_to is not None and urls.identity(old.redirects_to) == urls.identity(new.url)
    return leads_there and not (new.redirects_to or new.is_gone)


def _move_before(connection: Connection, page: _Version, other: _Version) -> _Version:
    since = other.since - timedelta(microseconds=1)
    site_id = connection.execute(select(PageRow.site_id).where(PageRow.id == page.page_id)).scalar_one()
    sites.lock(connection, site_id)  # before the text's row, as a transaction that saves the page does
    connection.execute(update(TextRow).where(TextRow.page_id == page.page_id).values(since=since))
    return page._replace(since=since)


def _candidates(connection: Connection, page: _Version) -> list[_Version]:
    """Return near originals at other URLs. Fingerprints are compared again, as the index lags behind queued checks."""
    return [
        other
        for other in _versions(connection, near_originals(connection, page.fingerprint)[:_MAX_CANDIDATES])
        # The same URL in another site is the same page.
        if other.url_hash != page.url_hash
        and not other.is_gone
        and simhash.is_near(other.fingerprint, page.fingerprint)
    ]


def _versions(connection: Connection, page_ids: list[int]) -> list[_Version]:
    return sorted(map(_Version._make, connection.execute(_VERSIONS, {"page_ids": page_ids}))) if page_ids else []


def _are_duplicates(connection: Connection, page: _Version, other: _Version) -> bool:
    from lexicon_pipelines.extract.similarity import are_duplicates

    ours, theirs = (connection.scalar(_TEXT, {"page_id": each.page_id}) for each in (page, other))
    return ours is not None and theirs is not None and are_duplicates(ours, theirs)


def _queue_duplicates(connection: Connection, which: ColumnElement[bool]) -> None:
    duplicates = select(TextRow.page_id, TextRow.since).join(DuplicateRow, DuplicateRow.page_id == TextRow.page_id)
    connection.execute(insert(DuplicateCheckRow).from_select(["page_id", "since"], duplicates.where(which)))


def _save_matches(connection: Connection, matches: Mapping[int, _Match]) -> None:
    """Update the rows whose original has changed, each under its own site's clock."""
    shown = select(PageRow.id, PageRow.site_id, PageRow.segment, PageRow.duplicate_of, PageRow.similarity)
    by_site: defaultdict[int, list[PageUpdate]] = defaultdict(list)
    for row in connection.execute(shown.where(PageRow.id.in_(matches))):
        if matches[row.id] != (row.duplicate_of, row.similarity):
            by_site[row.site_id].append(PageUpdate(row, matches[row.id]._asdict()))
    for site_id, updates in sorted(by_site.items()):
        record_change(connection, site_id, updates, sites.tick(connection, site_id))
        sites.mark_stale(connection, site_id)


def split_bands(fingerprint: int) -> tuple[int, int]:
    return divmod(fingerprint, 1 << _BAND_BITS)


def prefer_indexes(connection: Connection) -> None:
    """Use indexes in this transaction, or PostgreSQL would scan a table that has outgrown its statistics."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL enable_seqscan = off")


def near_originals(connection: Connection, fingerprint: int) -> list[int]:
    """Return the page ids of the originals with a near fingerprint, the nearest first."""
    upper, lower = split_bands(fingerprint)
    probes = {"upper": [upper ^ flip for flip in _FLIPS], "lower": [lower ^ flip for flip in _FLIPS]}
    found = sorted(
        (simhash.distance(fingerprint, row.upper_band << _BAND_BITS | row.lower_band), row.page_id)
        for row in connection.execute(_LOOK_UP, probes)
    )
    return [page_id for distance, page_id in found if distance <= simhash.MAX_DIFFERING_BITS]


def add_original(connection: Connection, page_id: int, fingerprint: int) -> None:
    upper, lower = split_bands(fingerprint)
    connection.execute(insert(OriginalRow), {"page_id": page_id, "upper_band": upper, "lower_band": lower})


def _remove_original(connection: Connection, page_id: int) -> bool:
    """Remove the page from the index, and return whether it was there."""
    return bool(connection.execute(delete(OriginalRow).where(OriginalRow.page_id == page_id)).rowcount)
