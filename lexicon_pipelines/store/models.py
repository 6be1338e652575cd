"""Declares the tables of crawls and pages. Their names have a prefix, since Dagster may share the database."""

import datetime as dt
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Text,
    TypeDecorator,
    UniqueConstraint,
    case,
    false,
    text,
    true,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from lexicon_pipelines.base.errors import ErrorKind

BigId = BigInteger().with_variant(Integer, "sqlite")  # only INTEGER makes SQLite number the rows
Json = JSON(none_as_null=True)
_IS_UNREPORTED = text("unlisted_in IS NOT NULL")


class UtcTime(TypeDecorator[datetime]):
    """Stores times as UTC and marks them as such when they are read, since SQLite keeps no time zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Callable[[Any], Any] | None:
        return _as_text if dialect.name == "sqlite" else None

    def result_processor(self, dialect: Dialect, coltype: object) -> Callable[[Any], Any] | None:
        return _from_text if dialect.name == "sqlite" else _in_utc


@lru_cache(maxsize=64)  # the rows of one transaction share most of their times
def _as_text(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).isoformat(" ", "microseconds")[:-6] if moment else None


@lru_cache(maxsize=64)
def _from_text(text: str | None) -> datetime | None:
    return datetime.fromisoformat(f"{text}Z") if text else None


def _in_utc(moment: datetime | None) -> datetime | None:
    return moment and moment.astimezone(UTC)


def storable(text: str) -> str:
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


class Message(TypeDecorator[str]):
    """Stores text that may quote anything, replacing what a database refuses: NUL and lone surrogates."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and storable(value)


class Unsigned(TypeDecorator[int]):
    """Stores an unsigned 64-bit integer as a signed one, since neither database has such a type."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: int | None, dialect: Dialect) -> int | None:
        return value and int.from_bytes(value.to_bytes(8), signed=True)

    def process_result_value(self, value: int | None, dialect: Dialect) -> int | None:
        return value and value % 2**64


Id = Annotated[int, mapped_column(primary_key=True)]
LongId = Annotated[int, mapped_column(BigId, primary_key=True)]
SiteId = Annotated[int, mapped_column(ForeignKey("lexicon_sites.id", ondelete="CASCADE"))]
CrawlId = Annotated[int, mapped_column(ForeignKey("lexicon_crawls.id", ondelete="CASCADE"), index=True)]
PageId = Annotated[int, mapped_column(BigId, ForeignKey("lexicon_pages.id", ondelete="CASCADE"))]
ProcessId = Annotated[str, mapped_column(ForeignKey("lexicon_processes.id", ondelete="CASCADE"))]
Count = Annotated[int, mapped_column(default=0)]
Status = Annotated[int, mapped_column(SmallInteger)]
Error = Annotated[str, mapped_column(Message)]


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "%(table_name)s_pk",
            "fk": "%(table_name)s_%(column_0_name)s_fk",
            "uq": "%(table_name)s_%(column_0_N_name)s_uq",
            "ix": "%(table_name)s_%(column_0_N_name)s_ix",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        float: Double,
        bytes: LargeBinary,
        dt.datetime: UtcTime,
        dict[str, Any]: Json,
        list[int]: Json,
        list[str]: Json,
    }


class SiteRow(Base):
    __tablename__ = "lexicon_sites"

    id: Mapped[Id]
    key: Mapped[str] = mapped_column(unique=True)
    clock: Mapped[dt.datetime]  # see sites.tick
    page_count: Mapped[Count]
    stale_since: Mapped[dt.datetime | None]  # see sites.mark_stale
    is_unchecked: Mapped[bool] = mapped_column(default=False, server_default=true())  # see flags.unchecked_sites
    last_change_id: Mapped[int] = mapped_column(BigInteger, server_default="0")
    coverage: Mapped[dict[str, Any] | None]  # what its discoveries have seen; see sources/baseline.py


class OutputRow(Base):
    """Records a folder that a site's rows were written to."""

    __tablename__ = "lexicon_outputs"

    site_id: Mapped[SiteId] = mapped_column(primary_key=True)
    location: Mapped[str] = mapped_column(primary_key=True)
    used_at: Mapped[dt.datetime]
    columns_digest: Mapped[str | None]  # of the columns that its files are known to have


class SegmentRow(Base):
    """Stands for the pages of one Parquet file. The version is the time of their last change."""

    __tablename__ = "lexicon_segments"

    site_id: Mapped[SiteId] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    version: Mapped[dt.datetime]


class UrlListRow(Base):
    """Holds one site's part of a list of URLs."""

    __tablename__ = "lexicon_url_lists"

    site_id: Mapped[SiteId] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    packed: Mapped[bytes]
    given_at: Mapped[dt.datetime]


class CrawlRow(Base):
    __tablename__ = "lexicon_crawls"
    __table_args__ = ({"sqlite_autoincrement": True},)  # pages keep crawl ids, so none may be used twice

    id: Mapped[Id]
    site_id: Mapped[SiteId] = mapped_column(index=True)
    plan: Mapped[dict[str, Any]]
    scope: Mapped[dict[str, Any] | None]
    phase: Mapped[str]
    outcome: Mapped[str | None]
    error: Mapped[Error | None]
    started_at: Mapped[dt.datetime]
    fetching_since: Mapped[dt.datetime | None]
    ended_at: Mapped[dt.datetime | None]  # of its requests; it is completed only once the files are written
    found: Mapped[Count]
    gone: Mapped[Count]
    planned: Mapped[Count]
    settled: Mapped[Count]
    new: Mapped[Count]
    changed: Mapped[Count]
    unchanged: Mapped[Count]
    rule_misses: Mapped[dict[str, Any] | None]  # see rule_matches.py
    failed: Mapped[int | None]  # of the pages that it settled; null for a crawl of 1.0
    paused_seconds: Mapped[float | None]  # between an interruption and the run that resumed it
    spent_before: Mapped[int | None]  # URLs that an audit had requested when it was resumed with a new `max_pages`


class FlagRow(Base):
    """Records that a check flags a site, until the site recovers."""

    __tablename__ = "lexicon_flags"

    key: Mapped[str] = mapped_column(primary_key=True)
    check_name: Mapped[str] = mapped_column(primary_key=True)
    message: Mapped[Error]
    details: Mapped[dict[str, Any]]
    since: Mapped[dt.datetime]


class SitemapRow(Base):
    __tablename__ = "lexicon_sitemaps"
    __table_args__ = (UniqueConstraint("site_id", "url_hash"),)

    id: Mapped[Id]
    site_id: Mapped[SiteId]
    url_hash: Mapped[bytes]
    url: Mapped[str]
    sitemap_type: Mapped[str | None]
    discovery_method: Mapped[str]
    status: Mapped[str] = mapped_column(index=True)
    error: Mapped[Error | None]
    url_count: Mapped[int]
    has_lastmod: Mapped[bool]
    has_priority: Mapped[bool]
    has_changefreq: Mapped[bool]
    seen_in: Mapped[int]
    # For the sweep.
    priority: Mapped[int] = mapped_column(server_default="5")
    attempts: Mapped[int] = mapped_column(server_default="0")
    not_before: Mapped[dt.datetime | None]
    # For audits.
    error_kind: Mapped[str | None]  # null when the error is only a limit of the crawl
    size_bytes: Mapped[int | None]  # decompressed


class PageRow(Base):
    """Holds a page's output columns, followed by what the next crawl needs to know."""

    __tablename__ = "lexicon_pages"
    # A URL can be longer than PostgreSQL's index entries, so its hash stands in for it.
    __table_args__ = (
        UniqueConstraint("site_id", "url_hash"),
        Index(None, "site_id", "segment"),
        Index(None, "site_id", "unlisted_in", sqlite_where=_IS_UNREPORTED, postgresql_where=_IS_UNREPORTED),
    )

    id: Mapped[LongId]
    site_id: Mapped[SiteId]
    segment: Mapped[int]
    url_hash: Mapped[bytes]

    url: Mapped[str]
    final_url: Mapped[str | None]
    redirect_status: Mapped[Status | None]
    status: Mapped[str]
    http_status: Mapped[Status | None]
    error: Mapped[Error | None]
    title: Mapped[str | None]
    description: Mapped[str | None]
    author: Mapped[str | None]
    language: Mapped[str | None]
    canonical_url: Mapped[str | None]
    html_title: Mapped[str | None]
    date: Mapped[dt.date | None]
    published_at: Mapped[dt.datetime | None]
    fields: Mapped[dict[str, Any] | None]
    duplicate_of: Mapped[str | None]
    similarity: Mapped[float | None]
    lastmod: Mapped[dt.datetime | None]
    changefreq: Mapped[str | None]
    priority: Mapped[float | None]
    sitemap_url: Mapped[str | None]
    listed: Mapped[bool]
    content_type: Mapped[str | None]
    noindex: Mapped[bool | None]
    response_ms: Mapped[float | None]
    cache_status: Mapped[str | None]
    fetched_at: Mapped[dt.datetime | None]
    first_seen_at: Mapped[dt.datetime]
    changed_at: Mapped[dt.datetime]
    error_kind: Mapped[str | None]
    social_title: Mapped[str | None]
    image_url: Mapped[str | None]
    site_name: Mapped[str | None]
    section: Mapped[str | None]
    tags: Mapped[list[str] | None]
    modified_at: Mapped[dt.datetime | None]
    word_count: Mapped[int | None]
    structured_data: Mapped[str | None]

    only_in_feeds: Mapped[bool]  # or in links: no sitemap can tell that it is gone
    only_in_links: Mapped[bool] = mapped_column(server_default=false())  # of pages, listings or a user's list
    only_in_audits: Mapped[bool] = mapped_column(server_default=false())  # no other crawl has found it
    seen_in: Mapped[int]  # the crawl whose discovery last found it
    settled_in: Mapped[int | None]  # the crawl that last saved a result for it
    requested_in: Mapped[int | None]  # the crawl that last made a request for it
    was_missing: Mapped[bool | None]  # its last clear answer, before this failure, was that it does not exist
    failures: Mapped[int | None]  # in a row, of the permanent kinds that sites often take back, such as a 404
    columns_from_rules: Mapped[str | None]  # such as the title, if a user's rule has found it
    fetched_lastmod: Mapped[dt.datetime | None]
    retryable: Mapped[bool | None]
    etag: Mapped[str | None]
    last_modified: Mapped[str | None]
    rules_digest: Mapped[str | None]
    raw_page: Mapped[dict[str, Any] | None]  # see crawling/raw_pages.py
    added_columns: Mapped[str | None]  # the extracted columns that it has beyond those of 1.0; see changes.py
    text_digest: Mapped[bytes | None]  # the text itself is in a table of its own
    markdown_digest: Mapped[bytes | None]
    text_bytes: Mapped[int | None]  # of the text and the Markdown
    # For the change history.
    is_new: Mapped[bool | None]  # it is not of the baseline, so its first successful fetch is reported
    unlisted_in: Mapped[int | None]  # the crawl that unlisted it, until the history has that; see discovery.py
    last_good_url: Mapped[str | None]  # the `final_url` that a failure has overwritten
    extracted_by: Mapped[str | None]  # see comparison.py
    products_digest: Mapped[bytes | None]  # null while `products` is off
    # For audits.
    redirects: Mapped[Status | None]  # how many its last request has followed
    audited_by: Mapped[str | None]  # set while its links and facts are of its present body; see crawling/rules.py


MISSING_STATUSES = (404, 410)
# An outage or a bot wall neither makes a page go, nor brings it back.
_MISSING = PageRow.http_status.in_(MISSING_STATUSES) | (PageRow.error_kind == ErrorKind.SOFT_404) | PageRow.was_missing
IS_MISSING = case((_MISSING, True), else_=False)
IS_GONE = case((~PageRow.listed | _MISSING, True), else_=False)


class FetchRow(Base):
    """Records one request for a page, for the fetch history."""

    __tablename__ = "lexicon_fetches"

    id: Mapped[LongId]
    crawl_id: Mapped[CrawlId]
    url: Mapped[str]
    fetched_at: Mapped[dt.datetime]
    http_status: Mapped[Status | None]
    error: Mapped[Error | None]
    response_ms: Mapped[float | None]
    cache_status: Mapped[str | None]


class ProcessRow(Base):
    """Records a live process. Every lease belongs to one, so a single heartbeat renews all its leases."""

    __tablename__ = "lexicon_processes"

    id: Mapped[str] = mapped_column(primary_key=True)
    identity: Mapped[str]
    heartbeat_at: Mapped[dt.datetime]
    expires_at: Mapped[dt.datetime]


class LeaseRow(Base):
    __tablename__ = "lexicon_leases"

    site_id: Mapped[SiteId] = mapped_column(primary_key=True)
    role: Mapped[str] = mapped_column(primary_key=True)
    process_id: Mapped[ProcessId] = mapped_column(primary_key=True)


class WorkerRow(Base):
    __tablename__ = "lexicon_workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    crawl_id: Mapped[CrawlId]
    process_id: Mapped[ProcessId]
    worker_type: Mapped[str]
    pages: Mapped[Count]


class BatchRow(Base):
    __tablename__ = "lexicon_batches"
    __table_args__ = (Index(None, "crawl_id", "state", "worker_type", "id"),)

    id: Mapped[LongId]
    crawl_id: Mapped[CrawlId] = mapped_column(index=False)
    worker_type: Mapped[str]
    state: Mapped[str]
    token: Mapped[str | None] = mapped_column(index=True)
    process_id: Mapped[str | None] = mapped_column(index=True)
    worker_id: Mapped[str | None]
    losses: Mapped[Count]  # workers that died holding it since one of its pages was last saved
    page_ids: Mapped[list[int]]


class SignalRow(Base):
    """Holds a short-lived value that processes share. Losing one loses no work."""

    __tablename__ = "lexicon_signals"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[dict[str, Any]]
    expires_at: Mapped[dt.datetime]


class StepRow(Base):
    """Records the progress of one step of a crawl. Following links is a step too."""

    __tablename__ = "lexicon_steps"

    crawl_id: Mapped[CrawlId] = mapped_column(primary_key=True, index=False)
    name: Mapped[str] = mapped_column(primary_key=True)
    status: Mapped[str]
    note: Mapped[Error | None]
    pages: Mapped[int]
    count: Mapped[int]
    bookmark: Mapped[dict[str, Any]]
    started_at: Mapped[dt.datetime]
    ended_at: Mapped[dt.datetime | None]


class ItemRow(Base):
    """Holds a link that a step has found, or a page that it is to fetch. Items are removed when their crawl ends."""

    __tablename__ = "lexicon_items"
    __table_args__ = (UniqueConstraint("crawl_id", "step", "digest"), Index(None, "crawl_id", "step", "id"))

    id: Mapped[LongId]
    crawl_id: Mapped[CrawlId] = mapped_column(index=False)
    step: Mapped[str]
    digest: Mapped[bytes]
    page_id: Mapped[int | None] = mapped_column(BigId)
    data: Mapped[dict[str, Any]]


class LinksRow(Base):
    __tablename__ = "lexicon_links"

    page_id: Mapped[int] = mapped_column(BigId, ForeignKey("lexicon_pages.id", ondelete="CASCADE"), primary_key=True)
    packed: Mapped[bytes]
    first_in: Mapped[int | None]  # the crawl that first stored the page's links


class TextRow(Base):
    """Holds a page's main text, apart from the page's row, which is read and written far more often."""

    __tablename__ = "lexicon_texts"

    page_id: Mapped[PageId] = mapped_column(primary_key=True)
    fingerprint: Mapped[int | None] = mapped_column(Unsigned)
    since: Mapped[dt.datetime]  # when the page was first fetched with this text, or with nearly this
    text: Mapped[str]
    markdown: Mapped[str | None]


class ChunkRow(Base):
    """Holds a piece of a page's Markdown. It stays while the page is gone, which may come back without a fetch."""

    __tablename__ = "lexicon_chunks"

    page_id: Mapped[PageId] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    chunk_id: Mapped[str]
    headings: Mapped[list[str]]
    anchor: Mapped[str | None]
    text: Mapped[str]


class ProductRow(Base):
    """Holds one variant or offer of a page's own product."""

    __tablename__ = "lexicon_products"

    page_id: Mapped[PageId] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str | None]
    sku: Mapped[str | None]
    gtin: Mapped[str | None]
    brand: Mapped[str | None]
    price: Mapped[float | None]
    list_price: Mapped[float | None]
    currency: Mapped[str | None]
    availability: Mapped[str | None]
    image_url: Mapped[str | None]
    source: Mapped[str | None]


class ChangeRow(Base):
    """Records one change of a page. A site's ids rise by one, in the order of commits."""

    __tablename__ = "lexicon_changes"
    __table_args__ = (Index(None, "site_id", "url_hash", "change_id"),)

    site_id: Mapped[SiteId] = mapped_column(primary_key=True)
    change_id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    changed_at: Mapped[dt.datetime]
    url_hash: Mapped[bytes]
    url: Mapped[str]
    kind: Mapped[str]
    field: Mapped[str | None]
    item: Mapped[str | None]
    old: Mapped[str | None]
    new: Mapped[str | None]
    diff: Mapped[str | None]


class OriginalRow(Base):
    """Indexes an original by its fingerprint's bands. Duplicates are left out, so they never slow a look-up."""

    __tablename__ = "lexicon_originals"

    page_id: Mapped[PageId] = mapped_column(primary_key=True)
    upper_band: Mapped[int] = mapped_column(BigInteger, index=True)
    lower_band: Mapped[int] = mapped_column(BigInteger, index=True)


class DuplicateRow(Base):
    __tablename__ = "lexicon_duplicates"

    page_id: Mapped[PageId] = mapped_column(primary_key=True)
    original_id: Mapped[int] = mapped_column(BigId, index=True)  # no foreign key: a new original is found


class DuplicateCheckRow(Base):
    """Queues a page whose original must be found again. A page may be queued twice, so inserts never conflict."""

    __tablename__ = "lexicon_duplicate_checks"

    id: Mapped[LongId]
    page_id: Mapped[PageId] = mapped_column(index=True)
    since: Mapped[dt.datetime] = mapped_column(index=True)
