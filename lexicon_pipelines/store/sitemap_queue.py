"""Queues sitemaps for the sweep: those added by hand, reset, or left by a crawl that was stopped."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, or_, select, update

from lexicon_pipelines.base.errors import NotFoundError
from lexicon_pipelines.store import prepared, sites
from lexicon_pipelines.store.discovery import SitemapRecord, url_hash
from lexicon_pipelines.store.models import LeaseRow, SitemapRow, SiteRow
from lexicon_pipelines.store.statements import SITE, now, records, upsert
from lexicon_pipelines.store.states import DiscoveryMethod, SitemapStatus


@dataclass(frozen=True)
class QueuedSitemap:
    id: int
    key: str
    url: str
    status: str
    sitemap_type: str | None
    discovery_method: str
    priority: int
    attempts: int
    url_count: int
    error: str | None


_SITEMAPS = select(
    *(SitemapRow.id, SiteRow.key, SitemapRow.url, SitemapRow.status, SitemapRow.sitemap_type),
    *(SitemapRow.discovery_method, SitemapRow.priority, SitemapRow.attempts, SitemapRow.url_count, SitemapRow.error),
).join(SiteRow)
_METHODS = select(SitemapRow.url, SitemapRow.discovery_method).where(SitemapRow.site_id == SITE).order_by(SitemapRow.id)
_RESET = {"status": SitemapStatus.PENDING, "error": None, "attempts": 0, "not_before": None}


def add(connection: Connection, key: str, url: str, priority: int) -> None:
    chosen = _RESET | {"discovery_method": DiscoveryMethod.MANUAL, "priority": priority}
    identity = {"site_id": sites.ensure(connection, key), "url_hash": url_hash(url), "seen_in": 0}
    new = upsert(connection, SitemapRow).values(asdict(SitemapRecord(url, DiscoveryMethod.MANUAL)) | identity | chosen)
    connection.execute(new.on_conflict_do_update(index_elements=["site_id", "url_hash"], set_=chosen))


def remove_added(connection: Connection, url: str) -> None:
    added = delete(SitemapRow).where(SitemapRow.url == url, SitemapRow.discovery_method == DiscoveryMethod.MANUAL)
    if not connection.execute(added).rowcount:
        raise NotFoundError(f"{url} is not among the sitemaps that were added by hand")


def methods(connection: Connection, site_id: int) -> dict[str, DiscoveryMethod]:
    """Return how each of a site's sitemaps was found."""
    return {url: DiscoveryMethod(method) for url, method in prepared.rows(connection, _METHODS, {"site": site_id})}


def search(connection: Connection, key_or_url: str | None) -> list[QueuedSitemap]:
    query = _SITEMAPS.where(or_(SiteRow.key == key_or_url, SitemapRow.url == key_or_url)) if key_or_url else _SITEMAPS
    return records(connection, query.order_by(SiteRow.key, SitemapRow.id), QueuedSitemap)


def by_id(connection: Connection, ids: Collection[int]) -> list[QueuedSitemap]:
    query = _SITEMAPS.where(SitemapRow.id.in_(ids)).order_by(SitemapRow.priority.desc(), SitemapRow.id)
    return records(connection, query, QueuedSitemap)


def reset(connection: Connection, ids: Collection[int]) -> None:
    connection.execute(update(SitemapRow).where(SitemapRow.id.in_(ids)).values(_RESET))


def due(connection: Connection, limit: int) -> list[int]:
    """Return the ids of the due sitemaps, by priority. Skip sites that some process is working on."""
    query = select(SitemapRow.id).where(
        SitemapRow.status.in_((SitemapStatus.PENDING, SitemapStatus.PROCESSING)),
        or_(SitemapRow.not_before.is_(None), SitemapRow.not_before <= now(connection)),
        SitemapRow.site_id.not_in(select(LeaseRow.site_id)),
    )
    query = query.order_by(SitemapRow.priority.desc(), SitemapRow.id).limit(limit)
    return list(connection.scalars(query.with_for_update(skip_locked=True)))


def claim(connection: Connection, limit: int, seconds: float) -> list[int]:
    """Return the ids of due sitemaps, and hide them from other sweeps for `seconds`."""
    ids = due(connection, limit)
    until = now(connection) + timedelta(seconds=seconds)
    connection.execute(update(SitemapRow).where(SitemapRow.id.in_(ids)).values(not_before=until))
    return ids


def save_result(
    connection: Connection, sitemap_id: int, status: str, error: str | None, attempts: int, not_before: datetime | None
) -> None:
    settled = update(SitemapRow).where(SitemapRow.id == sitemap_id)
    connection.execute(settled.values(status=status, error=error, attempts=attempts, not_before=not_before))
