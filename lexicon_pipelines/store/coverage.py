"""Stores what each site's discoveries have covered. It outlasts their crawls, which are pruned."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, bindparam, select

from lexicon_pipelines.base.stored_json import JsonFormat
from lexicon_pipelines.store import crawls, leases, prepared, sites, statements
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.discovery import SitemapRecord
from lexicon_pipelines.store.models import CrawlRow, SitemapRow, SiteRow
from lexicon_pipelines.store.statements import CRAWL, SITE
from lexicon_pipelines.store.states import Role

_STORED = select(SiteRow.coverage).where(SiteRow.id == SITE)
_EARLIER = (
    select(CrawlRow.id)
    .where(CrawlRow.site_id == SITE, CrawlRow.id < CRAWL, CrawlRow.found > 0)
    .where(CrawlRow.scope["found_in"].as_integer() == CrawlRow.id, crawls.IS_NO_SWEEP, crawls.IS_NO_AUDIT)
    .order_by(CrawlRow.id.desc())
    .limit(bindparam("most"))
)


@dataclass(frozen=True)
class Coverage:
    """Says where a finished discovery has looked."""

    source: str  # sitemaps, links, or the digest of a workflow's step
    crawl_id: int
    sections: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)  # the plan's filters
    settings: dict[str, Any] = field(default_factory=dict)
    is_untrusted: bool = False
    named: dict[str, list[str]] = field(default_factory=dict)  # the sitemaps that a user named, with their sections
    unread: list[str] = field(default_factory=list)  # sitemaps or listings that have never shown their pages


_FORMAT = JsonFormat(
    Coverage,
    {
        "source": "source",
        "crawl_id": "crawl_id",
        "sections": "sections",
        "options": "options",
        "settings": "settings",
        "is_untrusted": "is_untrusted",
        "named": "named",
        "unread": "unread",
    },
)


def load(connection: Connection, site_id: int) -> list[Coverage] | None:
    """Return None for a site that no discovery of this version has finished."""
    stored = prepared.scalar(connection, _STORED, {"site": site_id})
    return None if stored is None else [_FORMAT.load(each) for each in stored["discoveries"]]


def save(connection: Connection, site_id: int, process_id: str, discoveries: Sequence[Coverage]) -> None:
    sites.lock(connection, site_id)
    leases.require(connection, site_id, Role.PLANNER, process_id)
    stored = {"discoveries": [_FORMAT.dump(each, exclude_defaults=True) for each in discoveries]}
    statements.change(connection, SiteRow, site_id, {"coverage": stored})


def earlier_discoveries(connection: Connection, crawl: CrawlRecord, limit: int) -> list[CrawlRecord]:
    """Return the last crawls before this one that finished a discovery of their own and found a page, oldest first."""
    earlier = prepared.rows(connection, _EARLIER, {"site": crawl.site_id, "crawl": crawl.id, "most": limit})
    return [crawls.get(connection, row.id) for row in reversed(earlier)]


def sitemaps(connection: Connection, site_id: int) -> list[SitemapRecord]:
    columns = (getattr(SitemapRow, name) for name in SitemapRecord.__dataclass_fields__)
    return statements.records(connection, select(*columns).where(SitemapRow.site_id == site_id), SitemapRecord)
