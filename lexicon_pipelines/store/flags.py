"""Stores what the checks flag, and reads the figures that they judge."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, func, select, update

from lexicon_pipelines.net.messages import HTML_TYPES
from lexicon_pipelines.store import crawls, prepared, statements
from lexicon_pipelines.store.models import CrawlRow, FlagRow, PageRow, SiteRow
from lexicon_pipelines.store.statements import CRAWL, MANY, SITE
from lexicon_pipelines.store.states import Outcome, PageStatus
from lexicon_pipelines.store.url_lists import IS_NO_LIST

Crawl = Row[*tuple[Any, ...]]

_MAX_CRAWLS_COMPARED = 50

_ALL = select(FlagRow).order_by(FlagRow.key, FlagRow.check_name)
_OF_SITES = _ALL.where(FlagRow.key.in_(MANY))
_REMOVE = delete(FlagRow).where(FlagRow.key == bindparam("site_key"))
_CLEAR = _REMOVE.where(FlagRow.check_name == bindparam("check"))
_HISTORY = (
    select(CrawlRow)
    .where(CrawlRow.site_id == SITE, CrawlRow.id <= CRAWL, (CrawlRow.id == CRAWL) | (crawls.IS_NO_SWEEP & IS_NO_LIST))
    .order_by(CrawlRow.id.desc())
    .limit(_MAX_CRAWLS_COMPARED)
)
_IS_HTML = (PageRow.status == PageStatus.DONE, statements.is_one_of(PageRow.content_type, HTML_TYPES))
_LISTED_PAGES = select(
    func.count().filter(PageRow.status == PageStatus.DONE),
    func.count().filter(PageRow.status == PageStatus.FAILED),
    func.count().filter(*_IS_HTML),
    func.count(PageRow.title).filter(*_IS_HTML),
).where(PageRow.site_id == SITE, PageRow.listed, ~PageRow.only_in_audits)
_LAST = select(func.max(CrawlRow.id)).where(CrawlRow.site_id == SiteRow.id)
_LAST_COMPLETED = _LAST.where(CrawlRow.outcome == Outcome.COMPLETED)
_UNCHECKED = select(SiteRow.id, _LAST_COMPLETED.scalar_subquery(), _LAST.scalar_subquery()).where(SiteRow.is_unchecked)
_IF_UNCHECKED = _UNCHECKED.where(SiteRow.id == SITE)


@dataclass(frozen=True)
class Flag:
    check: str
    message: str
    since: datetime
    details: dict[str, Any] = field(default_factory=dict)  # what the check needs to tell that the site has recovered

    def as_json(self) -> dict[str, object]:
        return {"check": self.check, "message": self.message, "since": self.since}


@dataclass(frozen=True)
class ListedPages:
    done: int
    failed: int
    html: int  # of those that are done
    titled: int  # of those


def of_sites(connection: Connection, keys: Collection[str] | None = None) -> dict[str, list[Flag]]:
    """Return the flags of these sites, or of every site. A site that has none is left out."""
    rows = connection.execute(_ALL) if keys is None else connection.execute(_OF_SITES, {"many": list(keys)})
    found: dict[str, list[Flag]] = {}
    for row in rows:
        found.setdefault(row.key, []).append(Flag(row.check_name, row.message, row.since, row.details))
    return found


def put(connection: Connection, key: str, check: str, message: str, details: dict[str, Any]) -> None:
    """Flag a site. One that the check has flagged already keeps its `since`."""
    row = {"key": key, "check_name": check, "message": message, "details": details, "since": statements.now(connection)}
    statements.put(connection, FlagRow, [row], by=("key", "check_name"), keep=("since",))


def clear(connection: Connection, key: str, check: str) -> None:
    connection.execute(_CLEAR, {"site_key": key, "check": check})


def remove(connection: Connection, key: str) -> None:
    connection.execute(_REMOVE, {"site_key": key})


def history(connection: Connection, site_id: int, crawl_id: int) -> list[Crawl]:
    """Return this crawl, followed by the site's earlier ones from the newest on, without sweeps and lists."""
    return list(prepared.rows(connection, _HISTORY, {"site": site_id, "crawl": crawl_id}))


def listed_pages(connection: Connection, site_id: int) -> ListedPages:
    return ListedPages(*prepared.one(connection, _LISTED_PAGES, {"site": site_id}))


def site_count(connection: Connection) -> int:
    return connection.execute(select(func.count(SiteRow.id))).scalar_one()


def unchecked_sites(connection: Connection, limit: int) -> dict[int, list[int]]:
    """Return sites from before flags were stored, each with the ids of its last completed crawl and its last."""
    return _crawl_ids(connection.execute(_UNCHECKED.order_by(SiteRow.id).limit(limit)))


def unchecked_site(connection: Connection, site_id: int) -> list[int]:
    """Return those ids for one site, or none if it has been checked."""
    return _crawl_ids(connection.execute(_IF_UNCHECKED, {"site": site_id})).get(site_id, [])


def _crawl_ids(rows: Iterable[Sequence[Any]]) -> dict[int, list[int]]:
    return {site_id: sorted(set(filter(None, crawl_ids))) for site_id, *crawl_ids in rows}


def mark_checked(connection: Connection, site_id: int) -> bool:
    """Return False if another process has done so, or the site has been forgotten."""
    unchecked = update(SiteRow).where(SiteRow.id == site_id, SiteRow.is_unchecked)
    return bool(connection.execute(unchecked.values(is_unchecked=False)).rowcount)
