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
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, case, delete, insert, select, update

from lexicon_pipelines.base import urls
from lexicon_pipelines.extract import simhash
from lexicon_pipelines.extract.simhash import MainText
from lexicon_pipelines.store import prepared, schema, sites, statements
from lexicon_pipelines.store.changes import PageUpdate, record_change
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.models import IS_GONE, DuplicateCheckRow, DuplicateRow, OriginalRow, PageRow, TextRow

_MAX_TRANSACTION_SECONDS = 0.1
_SECONDS_BETWEEN_TRANSACTIONS = 0.01  # on SQLite, other processes get to write only in such a gap
_MAX_CHECKS_PER_TRANSACTION = 100
_MAX_CANDIDATES = 8
_MAX_LOOK_UP_ROWS = 500  # a band fills up only with different texts of nearly the same words

# A fingerprint is cut into two bands of 32 bits. When at most three bits differ, at most one does in one of the bands,
# so it is enough to look up each band as it is and with each single bit flipped. Four exact bands of 16 bits would need
# fewer probes, but among a million random fingerprints they would get 61 false hits, where these get 0.02.
_BAND_BITS = simhash.BITS // 2
_FLIPS = (0, *(1 << bit for bit in range(_BAND_BITS)))

_VERSIONS = (
    select(PageRow.only_in_audits, TextRow.since, TextRow.page_id, TextRow.fingerprint, PageRow.url, PageRow.url_hash)
    .add_columns(case((PageRow.redirect_status.is_not(None), PageRow.final_url)), IS_GONE)
    .add_columns(PageRow.text_digest, PageRow.word_count.is_(None))
    .join(PageRow)
    .where(TextRow.page_id.in_(bindparam("page_ids")), TextRow.fingerprint.is_not(None))
)
_TEXT = select(TextRow.text).where(TextRow.page_id == bindparam("page_id"))
_CHECKS = select(DuplicateCheckRow.id, DuplicateCheckRow.page_id).order_by(DuplicateCheckRow.since)
_LINKS = select(DuplicateRow.page_id, DuplicateRow.original_id).where(DuplicateRow.page_id.in_(bindparam("page_ids")))
_PROBES = ", ".join(["?"] * len(_FLIPS))
# SQLAlchemy would take longer over the 66 parameters than the database takes to answer.
_LOOK_UP = (
    f"SELECT page_id, upper_band, lower_band FROM {OriginalRow.__tablename__} "
    f"WHERE upper_band IN ({_PROBES}) OR lower_band IN ({_PROBES}) LIMIT {_MAX_LOOK_UP_ROWS}"
)


class _Version(NamedTuple):
    """Describes a page's current text. Versions sort in the order in which they were fetched."""

    only_in_audits: bool  # these go last, since no crawl keeps them fresh
    since: datetime
    page_id: int
    fingerprint: int
    url: str
    url_hash: bytes
    redirects_to: str | None
    is_gone: bool
    text_digest: bytes
    is_old: bool  # the text is from the extractor of 1.0, which counted no words


class NewText(NamedTuple):
    main_text: MainText | None
    markdown: str | None
    since: datetime | None  # None keeps the earlier text's, as when it is the extractor that has changed


class _Match(NamedTuple):
    duplicate_of: str | None = None
    similarity: float | None = None


def text_columns(main_text: MainText | None, markdown: str | None) -> dict[str, Any]:
    if main_text is None:
        return {"text_digest": None, "text_bytes": None}
    encoded = main_text.text.encode()
    size = len(encoded) + len((markdown or "").encode())
    return {"text_digest": hashlib.blake2b(encoded, digest_size=12).digest(), "text_bytes": size}


def replace_texts(connection: Connection, site_id: int, changed: Mapping[int, NewText]) -> None:
    """Save each page's new text, and queue its check. The caller has locked the site."""
    removed = delete(TextRow).where(TextRow.page_id.in_(changed))
    earlier = {
        row.page_id: row
        for row in connection.execute(removed.returning(TextRow.page_id, TextRow.fingerprint, TextRow.since))
    }
    rows, checks = [], []
    for page_id, (main_text, markdown, since) in changed.items():
        old = earlier[page_id].fingerprint if page_id in earlier else None
        new = main_text.fingerprint if main_text else None
        # A new date or a corrected word must not turn an original into a duplicate.
        if since is None or (old is not None and new is not None and simhash.is_near(old, new)):
            since = earlier[page_id].since
        if main_text:
            texts = {"text": main_text.text, "markdown": markdown}
            rows.append({"page_id": page_id, "fingerprint": new, "since": since, **texts})
        if old is not None or new is not None:
            checks.append({"page_id": page_id, "since": since})
    if rows:
        connection.execute(insert(TextRow), rows)
    statements.insert_many(connection, DuplicateCheckRow, checks)
    if any(row.fingerprint is not None for row in earlier.values()):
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
    if checks := connection.execute(_CHECKS.limit(_MAX_CHECKS_PER_TRANSACTION)).all():
        batch = _Batch(connection, [check.page_id for check in checks])
        batch.check_until(time.monotonic() + _MAX_TRANSACTION_SECONDS)
        done = [check.id for check in checks if check.page_id in batch.matches]
        connection.execute(delete(DuplicateCheckRow).where(DuplicateCheckRow.id.in_(done)))
        batch.save()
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
    return connection.execute(_CHECKS.limit(1)).first() is not None


class _Batch:
    """Finds the originals of some pages, and then saves all results with a few statements."""

    def __init__(self, connection: Connection, page_ids: list[int]) -> None:
        self._connection = connection
        self._page_ids = set(page_ids)
        self._pages = _versions(connection, page_ids)
        self._earlier_links = dict(connection.execute(_LINKS, {"page_ids": page_ids}).all())
        self._indexed = self._look_up()
        self._originals: list[_Version] = []
        self._links: list[dict[str, int]] = []
        self._displaced: set[_Version] = set()
        self.matches = dict.fromkeys(self._page_ids - {page.page_id for page in self._pages}, _Match())

    def check_until(self, deadline: float) -> None:
        for page in self._pages:
            self.matches[page.page_id] = self._find_original(page)
            if time.monotonic() > deadline:
                break

    def save(self) -> None:
        connection, checked = self._connection, list(self.matches)
        connection.execute(delete(OriginalRow).where(OriginalRow.page_id.in_(checked)))
        connection.execute(delete(DuplicateRow).where(DuplicateRow.page_id.in_(checked)))
        _queue_duplicates(connection, DuplicateRow.original_id.in_(checked))
        add_originals(connection, {page.page_id: page.fingerprint for page in self._originals})
        statements.insert_many(connection, DuplicateRow, self._links)
        checks = [{"page_id": page.page_id, "since": page.since} for page in self._displaced]
        statements.insert_many(connection, DuplicateCheckRow, checks)
        _save_matches(connection, self.matches)

    def _look_up(self) -> dict[int, list[_Version]]:
        """Return the originals outside of this batch that are nearest to each of its fingerprints."""
        nearest = {}
        for fingerprint in {page.fingerprint for page in self._pages}:
            near = [each for each in near_originals(self._connection, fingerprint) if each not in self._page_ids]
            nearest[fingerprint] = near[:_MAX_CANDIDATES]
        found = {each.page_id: each for each in _versions(self._connection, list(set(chain(*nearest.values()))))}
        return {fingerprint: [found[each] for each in near if each in found] for fingerprint, near in nearest.items()}

    def _find_original(self, page: _Version) -> _Match:
        for other in self._candidates(page):
            if not _are_duplicates(self._connection, page, other):
                continue
            if other < page and _has_moved_to(other, page):  # the new address takes the old one's place in the order
                page = _move_before(self._connection, page, other)
            if other < page:
                self._links.append({"page_id": page.page_id, "original_id": other.page_id})
                return _Match(other.url, simhash.similarity(page.fingerprint, other.fingerprint))
            if not page.is_gone:  # the other page was saved sooner, but fetched later
                self._displaced.add(other)
        if not page.is_gone:
            self._originals.append(page)
        return _Match()

    def _candidates(self, page: _Version) -> list[_Version]:
        """Return near originals at other URLs. Fingerprints are compared again, as the index lags behind the queue."""
        candidates = [
            other
            for other in (*self._indexed[page.fingerprint], *self._originals)
            if simhash.is_near(other.fingerprint, page.fingerprint)
            and other.url_hash != page.url_hash  # the same URL in another site is the same page
            and not other.is_gone
            # Texts of two extractors make no new pair. One that exists may hold until both pages have been fetched.
            and (other.is_old == page.is_old or other.page_id == self._earlier_links.get(page.page_id))
        ]
        candidates.sort(key=lambda other: simhash.distance(other.fingerprint, page.fingerprint))
        return sorted(candidates[:_MAX_CANDIDATES])


def _has_moved_to(old: _Version, new: _Version) -> bool:
    leads_there = old.redirects_to is not None and urls.identity(old.redirects_to) == urls.identity(new.url)
    return leads_there and not (new.redirects_to or new.is_gone)


def _move_before(connection: Connection, page: _Version, other: _Version) -> _Version:
    since = other.since - timedelta(microseconds=1)
    site_id = connection.execute(select(PageRow.site_id).where(PageRow.id == page.page_id)).scalar_one()
    sites.lock(connection, site_id)  # before the text's row, as a transaction that saves the page does
    connection.execute(update(TextRow).where(TextRow.page_id == page.page_id).values(since=since))
    return page._replace(since=since)


def _versions(connection: Connection, page_ids: list[int]) -> list[_Version]:
    return sorted(map(_Version._make, connection.execute(_VERSIONS, {"page_ids": page_ids}))) if page_ids else []


def _are_duplicates(connection: Connection, page: _Version, other: _Version) -> bool:
    if page.text_digest == other.text_digest:
        return True
    from lexicon_pipelines.extract.similarity import are_duplicates  # slow to load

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
    probes = tuple(band ^ flip for band in split_bands(fingerprint) for flip in _FLIPS)
    rows = prepared.raw(connection, _LOOK_UP, probes)
    found = sorted((simhash.distance(fingerprint, upper << _BAND_BITS | lower), page) for page, upper, lower in rows)
    return [page_id for distance, page_id in found if distance <= simhash.MAX_DIFFERING_BITS]


def add_originals(connection: Connection, fingerprints: Mapping[int, int]) -> None:
    """Add pages to the index, by their ids."""
    bands = {page_id: split_bands(fingerprint) for page_id, fingerprint in fingerprints.items()}
    rows = [{"page_id": page, "upper_band": upper, "lower_band": lower} for page, (upper, lower) in bands.items()]
    statements.insert_many(connection, OriginalRow, rows)
