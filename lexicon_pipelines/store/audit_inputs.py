"""Reads what an audit's crawl has stored, in parts that are small enough for a site of any size."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, case, select

from lexicon_pipelines.store.audit_models import PageFactsRow, PageLinksRow, TargetRow
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.models import PageRow, SitemapRow
from lexicon_pipelines.store.states import PageStatus

Rows = Sequence[Row[*tuple[Any, ...]]]


def responses(connection: Connection, crawl: CrawlRecord, segment: int) -> Rows:
    """Return how each page's fetch has ended, without what a failed or refused one has kept of an earlier crawl."""
    is_requested = PageRow.requested_in == crawl.id
    has_failed = PageRow.status != PageStatus.DONE  # the error of a done page is that of a user's extractor
    answer = PageRow.final_url, PageRow.redirects, PageRow.redirect_status, PageRow.http_status, PageRow.response_ms
    query = select(
        PageRow.url,
        *(case((has_failed, column)).label(column.key) for column in (PageRow.error, PageRow.error_kind)),
        is_requested.label("is_requested"),
        *(case((is_requested, column)).label(column.key) for column in answer),
        case((PageRow.status == PageStatus.DONE, PageRow.noindex)).label("noindex"),
    )
    return connection.execute(query.where(*_in(crawl, segment), PageRow.settled_in == crawl.id)).all()


def targets(connection: Connection, crawl: CrawlRecord, after: bytes, limit: int) -> Rows:
    query = select(TargetRow).where(TargetRow.site_id == crawl.site_id, TargetRow.checked_in == crawl.id)
    return connection.execute(query.where(TargetRow.url_hash > after).order_by(TargetRow.url_hash).limit(limit)).all()


def html_pages(connection: Connection, crawl: CrawlRecord, segment: int) -> Rows:
    query = select(
        *(PageRow.id.label("row_id"), PageRow.url, PageRow.final_url, PageRow.canonical_url, PageRow.duplicate_of),
        *(PageRow.html_title.label("title"), PageRow.description, PageRow.language, PageRow.noindex),
        *(PageRow.response_ms, PageFactsRow.anchors.is_not(None).label("has_anchors"), PageFactsRow.insecure_urls),
        *(PageFactsRow.has_h1, PageFactsRow.has_description, PageFactsRow.description_digest),
        *(PageFactsRow.structured_data_error, PageFactsRow.content_digest, PageFactsRow.is_lastmod_stale),
    ).join_from(PageRow, PageFactsRow)
    is_read = PageRow.settled_in == crawl.id, PageRow.status == PageStatus.DONE, PageRow.http_status != 204
    return connection.execute(query.where(*_in(crawl, segment), *is_read)).all()


def links_and_anchors(connection: Connection, page_ids: Sequence[int]) -> Rows:
    query = select(PageFactsRow.page_id, PageLinksRow.packed, PageFactsRow.anchors)
    query = query.outerjoin(PageLinksRow, PageLinksRow.page_id == PageFactsRow.page_id)
    return connection.execute(query.where(PageFactsRow.page_id.in_(page_ids))).all()


def entries(connection: Connection, crawl: CrawlRecord, segment: int) -> Rows:
    """Return the pages that the crawl has found in a sitemap. A feed is none."""
    assert crawl.scope is not None
    is_listed = PageRow.seen_in == crawl.scope.found_in, ~PageRow.only_in_feeds, PageRow.sitemap_url.is_not(None)
    query = select(PageRow.url, PageRow.sitemap_url, PageRow.lastmod)
    return connection.execute(query.where(*_in(crawl, segment), *is_listed)).all()


def sitemaps(connection: Connection, crawl: CrawlRecord) -> Rows:
    assert crawl.scope is not None
    query = select(
        *(SitemapRow.url, SitemapRow.sitemap_type, SitemapRow.discovery_method, SitemapRow.status),
        *(SitemapRow.error, SitemapRow.error_kind, SitemapRow.url_count, SitemapRow.size_bytes),
    )
    is_read = SitemapRow.site_id == crawl.site_id, SitemapRow.seen_in == crawl.scope.found_in
    return connection.execute(query.where(*is_read)).all()


def _in(crawl: CrawlRecord, segment: int) -> tuple[Any, ...]:
    return PageRow.site_id == crawl.site_id, PageRow.segment == segment
