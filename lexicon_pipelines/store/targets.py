"""Stores the statuses of an audit's targets, and reads the links that they come from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select

from lexicon_pipelines.store import leases, sites, statements
from lexicon_pipelines.store.audit_models import PageLinksRow, TargetRow
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.discovery import url_hash
from lexicon_pipelines.store.models import PageRow
from lexicon_pipelines.store.statements import CRAWL, MANY, SITE
from lexicon_pipelines.store.states import PageStatus, Role

_CHUNK_SIZE = 1000
_SETTLED = select(PageRow.url_hash).where(
    PageRow.site_id == SITE, PageRow.url_hash.in_(MANY), PageRow.settled_in == CRAWL
)
_CHECKED = select(TargetRow.url_hash).where(
    TargetRow.site_id == SITE, TargetRow.url_hash.in_(MANY), TargetRow.checked_in == CRAWL
)


@dataclass(frozen=True)
class TargetStatus:
    url: str
    final_url: str | None = None
    redirects: int | None = None
    http_status: int | None = None
    error: str | None = None
    error_kind: str | None = None
    redirect_status: int | None = None


class PageLinks(NamedTuple):
    final_url: str | None
    packed: bytes


def links_of(connection: Connection, page_ids: Collection[int]) -> list[PageLinks]:
    """Return the links of those pages that were read."""
    query = select(PageRow.final_url, PageLinksRow.packed).join_from(PageRow, PageLinksRow)
    query = query.where(PageRow.id.in_(page_ids), PageRow.status == PageStatus.DONE).order_by(PageRow.id)
    return [PageLinks(*row) for row in connection.execute(query)]


def unchecked(connection: Connection, crawl: CrawlRecord, urls: Sequence[str]) -> list[str]:
    """Return the URLs for which the crawl has no result yet, as a page or as a target."""
    by_hash = {url_hash(url): url for url in urls}
    hashes = list(by_hash)
    for first in range(0, len(hashes), _CHUNK_SIZE):
        chosen = {"site": crawl.site_id, "crawl": crawl.id, "many": hashes[first : first + _CHUNK_SIZE]}
        for known in {*connection.scalars(_SETTLED, chosen), *connection.scalars(_CHECKED, chosen)}:
            del by_hash[known]
    return list(by_hash.values())


def save(connection: Connection, crawl: CrawlRecord, process_id: str, statuses: Sequence[TargetStatus]) -> None:
    sites.tick(connection, crawl.site_id)  # which tells until when a killed crawl was at work
    leases.require(connection, crawl.site_id, Role.PLANNER, process_id)
    common = {"site_id": crawl.site_id, "checked_in": crawl.id}
    rows = [vars(status) | common | {"url_hash": url_hash(status.url)} for status in statuses]
    statements.put(connection, TargetRow, rows, by=("site_id", "url_hash"))


def count(connection: Connection, crawl: CrawlRecord) -> int:
    checked = TargetRow.site_id == crawl.site_id, TargetRow.checked_in == crawl.id
    return connection.execute(select(func.count()).where(*checked)).scalar_one()


def drop_earlier(connection: Connection, crawl: CrawlRecord) -> None:
    connection.execute(delete(TargetRow).where(TargetRow.site_id == crawl.site_id, TargetRow.checked_in < crawl.id))
