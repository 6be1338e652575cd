"""Stores lists of URLs under their names, so that a plan or a run's config needs to hold only the name."""

import zlib
from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import Connection, delete, func, select

from lexicon_pipelines.config.url_list import UrlList
from lexicon_pipelines.store import sites, statements
from lexicon_pipelines.store.models import CrawlRow, SiteRow, UrlListRow

RETENTION = timedelta(days=30)
IS_NO_LIST = func.coalesce(CrawlRow.plan[("options", "url_list")].as_string(), "") == ""


def save(connection: Connection, listed: UrlList) -> None:
    shared = {"name": listed.name, "given_at": statements.now(connection)}
    rows = [
        shared | {"site_id": sites.ensure(connection, key), "packed": zlib.compress("\n".join(pages).encode(), 1)}
        for key, pages in sorted(listed.by_key.items())  # two lists must lock their sites in the same order
    ]
    statements.put(connection, UrlListRow, rows, by=("site_id", "name"))


def load(connection: Connection, site_id: int, name: str) -> list[str] | None:
    packed = connection.scalar(select(UrlListRow.packed).where(UrlListRow.site_id == site_id, UrlListRow.name == name))
    return None if packed is None else zlib.decompress(packed).decode().split("\n")


def with_other_discovery(connection: Connection, keys: Collection[str]) -> set[str]:
    """Return those of the sites whose pages a crawl without a list has ever found."""
    found = select(CrawlRow.id).where(CrawlRow.site_id == SiteRow.id, CrawlRow.scope.is_not(None), IS_NO_LIST)
    return set(connection.scalars(select(SiteRow.key).where(SiteRow.key.in_(keys), found.exists())))


def prune(connection: Connection, site_id: int, in_use: Collection[str]) -> None:
    is_old = UrlListRow.given_at < statements.now(connection) - RETENTION
    connection.execute(delete(UrlListRow).where(UrlListRow.site_id == site_id, is_old, UrlListRow.name.not_in(in_use)))
