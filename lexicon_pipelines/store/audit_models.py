"""Declares the tables of links and audits."""

import datetime as dt
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from lexicon_pipelines.store.models import Base, Error, PageId, SiteId, Status


class PageLinksRow(Base):
    """Holds a page's rows of `links`, packed: a page has hundreds, and they are only ever read together."""

    __tablename__ = "lexicon_page_links"

    page_id: Mapped[PageId] = mapped_column(primary_key=True)
    rows: Mapped[int]
    packed: Mapped[bytes]  # see extract/link_table.py


class PageFactsRow(Base):
    """Holds what an audit needs of an HTML page, beyond `pages` and `links`."""

    __tablename__ = "lexicon_page_facts"

    page_id: Mapped[PageId] = mapped_column(primary_key=True)
    audited_by: Mapped[str]  # digests of the content compare only while this is the same
    has_h1: Mapped[bool]
    has_description: Mapped[bool]  # in a meta tag; the column of `pages` may be an excerpt
    description_digest: Mapped[bytes | None]
    anchors: Mapped[list[str] | None]  # what a fragment can name; null when the page has too many to keep
    insecure_urls: Mapped[list[str]]  # what an https page loads over http
    structured_data_error: Mapped[Error | None]
    content_digest: Mapped[bytes | None]  # of the main text without its headline; null when there is next to none
    content_lastmod: Mapped[dt.datetime | None]  # the sitemap's, when this content was last fetched
    is_lastmod_stale: Mapped[bool]  # the content has changed, and the lastmod has not moved since before that


class TargetRow(Base):
    """Records the status of a URL that is linked but not crawled: an image, a download, or another site's page."""

    __tablename__ = "lexicon_targets"

    site_id: Mapped[SiteId] = mapped_column(primary_key=True)
    url_hash: Mapped[bytes] = mapped_column(primary_key=True)
    url: Mapped[str]
    checked_in: Mapped[int]  # the crawl
    final_url: Mapped[str | None]
    redirects: Mapped[Status | None]
    redirect_status: Mapped[Status | None]
    http_status: Mapped[Status | None]
    error: Mapped[Error | None]
    error_kind: Mapped[str | None]


class AuditRow(Base):
    """Records a site's latest audit."""

    __tablename__ = "lexicon_audits"

    site_id: Mapped[SiteId] = mapped_column(primary_key=True)
    crawl_id: Mapped[int]
    summary: Mapped[dict[str, Any]]  # see audit/results.py


class FindingsRow(Base):
    """Holds a part of an audit's findings as Parquet. One bad link in a footer is a finding on every page."""

    __tablename__ = "lexicon_findings"

    site_id: Mapped[SiteId] = mapped_column(primary_key=True)
    state: Mapped[str] = mapped_column(primary_key=True)  # a `FindingState`
    position: Mapped[int] = mapped_column(primary_key=True)
    rows: Mapped[int]
    packed: Mapped[bytes]
