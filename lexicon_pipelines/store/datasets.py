"""The tables that users get. Their files, their export and `lexicon forget` all follow from `DATASETS`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, cached_property
from itertools import repeat
from typing import Any, cast

import pyarrow as pa
from sqlalchemy import Column, ColumnElement, Connection, Select, bindparam, case, delete, exists, func, select

from lexicon_pipelines.base.limits import MEGABYTE
from lexicon_pipelines.extract import link_table
from lexicon_pipelines.extract.page import Values
from lexicon_pipelines.store import audits, prepared, statements
from lexicon_pipelines.store.audit_models import AuditRow, FindingsRow, PageLinksRow
from lexicon_pipelines.store.discovery import url_hash
from lexicon_pipelines.store.models import (
    IS_GONE,
    Base,
    ChangeRow,
    ChunkRow,
    DuplicateRow,
    PageRow,
    ProductRow,
    SitemapRow,
    SiteRow,
    TextRow,
)
from lexicon_pipelines.store.statements import MANY, SEGMENT, SITE
from lexicon_pipelines.store.states import PageStatus

Rows = Sequence[Sequence[Any]]

_STRING = pa.string()
_STRINGS = pa.list_(pa.field("element", _STRING))  # as Parquet names it
_TIME = pa.timestamp("us", tz="UTC")
_TEXT_BYTES_IN_A_PART = 4 * MEGABYTE
_ROWS_IN_A_PART = 20_000  # of a packed table
_LARGEST_ID = 2**63 - 1
_IN_SEGMENT = (PageRow.site_id == SITE, PageRow.segment == SEGMENT)
_IS_CURRENT = (~IS_GONE, ~PageRow.only_in_audits)  # no crawl keeps fresh what only an audit has found
_TEXT_SIZES = select(PageRow.id, PageRow.text_bytes).where(*_IN_SEGMENT, PageRow.text_bytes > 0).order_by(PageRow.id)
_LINK_COUNTS = select(PageRow.id, PageLinksRow.rows).join(PageLinksRow).where(*_IN_SEGMENT).order_by(PageRow.id)
_TEXT, _MARKDOWN = (
    case((PageRow.text_bytes.is_not(None), select(column).where(TextRow.page_id == PageRow.id).scalar_subquery()))
    for column in (TextRow.text, TextRow.markdown)
)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Declares the table `OUT/NAME`, whose rows are in the SQL table of `model`.

    Each column of `schema` is read from `computed`, or else from the model's column of that name. A model with a
    `page_id` is filled by the extractor that returns `name`, and may also show its page's columns, such as `url`.
    Its rows go into the segments of their pages. Any other model has a `site_id`. It is small enough to read whole,
    unless it is numbered: a site's rows then have consecutive numbers above 0, and a row that keeps its number and its
    stamp keeps all its values. Its files are cut by ranges of those numbers.

    `links` and `findings` are too long for a row in SQL for each of theirs, so a row of their models packs many.
    """

    name: str
    schema: pa.Schema
    model: type[Base]
    computed: Mapping[str, ColumnElement[Any]] = field(default_factory=dict)
    where: tuple[ColumnElement[bool], ...] = ()  # the rows that users see
    numbered_by: tuple[str, str] | None = None  # the columns of a row's number and of its stamp, a time

    @cached_property
    def is_extracted(self) -> bool:
        return "page_id" in self.model.__table__.c

    @cached_property
    def follows_pages(self) -> bool:
        return self.model is PageRow or self.is_extracted

    @cached_property
    def is_optional(self) -> bool:
        """Return whether a site may have no such rows, and then no folder."""
        return self.is_extracted or self.numbered_by is not None or self.model is FindingsRow

    @property
    def number(self) -> Column[int]:
        assert self.numbered_by
        return self._column(self.numbered_by[0])

    @property
    def stamp(self) -> Column[datetime]:
        assert self.numbered_by
        return self._column(self.numbered_by[1])

    @property
    def of_site(self) -> ColumnElement[bool]:
        return (PageRow.site_id if self.is_extracted else self._column("site_id")) == SITE

    def _column(self, name: str) -> Column[Any]:
        return cast("Column[Any]", self.model.__table__.c[name])

    @cached_property
    def columns(self) -> list[ColumnElement[Any]]:
        known = {**(PageRow.__table__.c if self.is_extracted else {}), **self.model.__table__.c, **self.computed}
        return [known[name] for name in (("url", "packed") if self.model is PageLinksRow else self.schema.names)]

    @cached_property
    def query(self) -> Select[*tuple[Any, ...]]:
        """Select the rows of a site or, if they follow pages, those of a `Part`, in the order in which they came."""
        query, key = select(*self.columns).select_from(self.model).where(*self.where), self.model.__table__.primary_key
        if not self.follows_pages:
            return query.where(self.of_site).order_by(*key)
        query = query.where(*_IN_SEGMENT, PageRow.id > bindparam("after"), PageRow.id <= bindparam("last"))
        return query.join(PageRow).order_by(PageRow.id, *key) if self.is_extracted else query.order_by(*key)


# docs/output.md gives the columns' meaning. Every file has all of them.
PAGES = Dataset(
    "pages",
    pa.schema(
        [
            ("url", _STRING),
            ("final_url", _STRING),
            ("redirect_status", pa.int16()),
            ("status", _STRING),
            ("http_status", pa.int16()),
            ("error", _STRING),
            ("title", _STRING),
            ("description", _STRING),
            ("author", _STRING),
            ("language", _STRING),
            ("canonical_url", _STRING),
            ("html_title", _STRING),
            ("date", pa.date32()),
            ("published_at", _TIME),
            ("fields", pa.map_(_STRING, _STRING)),
            ("text", _STRING),
            ("duplicate_of", _STRING),
            ("similarity", pa.float32()),
            ("lastmod", _TIME),
            ("changefreq", _STRING),
            ("priority", pa.float32()),
            ("sitemap_url", _STRING),
            ("listed", pa.bool_()),
            ("content_type", _STRING),
            ("noindex", pa.bool_()),
            ("response_ms", pa.float32()),
            ("cache_status", _STRING),
            ("fetched_at", _TIME),
            ("first_seen_at", _TIME),
            ("changed_at", _TIME),
            ("error_kind", _STRING),
            ("social_title", _STRING),
            ("image_url", _STRING),
            ("site_name", _STRING),
            ("section", _STRING),
            ("tags", _STRINGS),
            ("modified_at", _TIME),
            ("markdown", _STRING),
            ("word_count", pa.int32()),
            ("structured_data", _STRING),
        ]
    ),
    PageRow,
    computed={"text": _TEXT, "markdown": _MARKDOWN},
)
SITEMAPS = Dataset(
    "sitemaps",
    pa.schema(
        [
            ("url", _STRING),
            ("sitemap_type", _STRING),
            ("discovery_method", _STRING),
            ("status", _STRING),
            ("error", _STRING),
            ("url_count", pa.int64()),
            ("has_lastmod", pa.bool_()),
            ("has_priority", pa.bool_()),
            ("has_changefreq", pa.bool_()),
        ]
    ),
    SitemapRow,
)
CHUNKS = Dataset(
    "chunks",
    pa.schema(
        [
            ("chunk_id", _STRING),
            ("url", _STRING),
            ("title", _STRING),
            ("position", pa.int32()),
            ("headings", _STRINGS),
            ("anchor", _STRING),
            ("text", _STRING),
        ]
    ),
    ChunkRow,
    where=_IS_CURRENT,
)
PRODUCTS = Dataset(
    "products",
    pa.schema(
        [
            *((name, _STRING) for name in ("url", "name", "sku", "gtin", "brand")),
            ("price", pa.float64()),
            ("list_price", pa.float64()),
            *((name, _STRING) for name in ("currency", "availability", "image_url", "source")),
        ]
    ),
    ProductRow,
    where=_IS_CURRENT,
)
CHANGES = Dataset(
    "changes",
    pa.schema(
        [
            ("change_id", pa.int64()),
            ("changed_at", _TIME),
            *((name, _STRING) for name in ("url", "kind", "field", "item", "old", "new", "diff")),
        ]
    ),
    ChangeRow,
    numbered_by=("change_id", "changed_at"),
)
LINKS = Dataset(
    "links",
    pa.schema(
        [
            *((name, _STRING) for name in ("url", "target", "fragment", "kind", "text", "rel", "hreflang")),
            ("internal", pa.bool_()),
        ]
    ),
    PageLinksRow,
    where=(~IS_GONE,),
)
FINDINGS = Dataset("findings", audits.FINDINGS_SCHEMA, FindingsRow)
DATASETS = [PAGES, SITEMAPS, CHUNKS, PRODUCTS, CHANGES, LINKS, FINDINGS]
MARKDOWN_PAGES = replace(PAGES, where=(PageRow.markdown_digest.is_not(None), ~IS_GONE))  # for the Markdown export
_PENDING_COLUMNS = (
    *("url", "status", "lastmod", "changefreq", "priority", "sitemap_url", "listed"),
    *("first_seen_at", "changed_at"),
)
_PENDING_PAGES = replace(PAGES, schema=pa.schema(map(PAGES.schema.field, _PENDING_COLUMNS)))
_HAS_RESULTS = select(exists().where(*_IN_SEGMENT, PageRow.status != PageStatus.PENDING))


@dataclass(frozen=True)
class Part:
    """Names as many of a segment's pages as may be in memory at once."""

    site_id: int
    segment: int
    after_id: int
    last_id: int


def segment_parts(connection: Connection, site_id: int, number: int, dataset: Dataset) -> list[Part]:
    """Cut a segment by the number of its links, or else by the size of its texts. Without any, it is one part."""
    sizes, room = (_LINK_COUNTS, _ROWS_IN_A_PART) if dataset is LINKS else (_TEXT_SIZES, _TEXT_BYTES_IN_A_PART)
    parts: list[Part] = []
    after_id = filled = 0
    for row_id, size in prepared.rows(connection, sizes, {"site": site_id, "of_segment": number}):
        if filled >= room:
            parts.append(Part(site_id, number, after_id, row_id - 1))
            after_id, filled = row_id - 1, 0
        filled += size or 0
    return [*parts, Part(site_id, number, after_id, _LARGEST_ID)]


def rows_of_part(connection: Connection, part: Part, dataset: Dataset) -> Rows:
    chosen = {"site": part.site_id, "of_segment": part.segment, "after": part.after_id, "last": part.last_id}
    rows = connection.execute(dataset.query, chosen).all()
    if dataset is LINKS:
        return [link for url, packed in rows for link in zip(repeat(url), *link_table.unpack(packed))]
    return rows


def filled_columns(connection: Connection, part: Part, dataset: Dataset) -> tuple[Rows, list[str]]:
    """Return the part's rows, and the names of their columns. Those that can only be null may be left out."""
    # A large site may have millions of pending pages. For a small one, looking would cost more than it saves.
    in_segment = {"site": part.site_id, "of_segment": part.segment}
    if dataset is PAGES and part.segment > 0 and not connection.scalar(_HAS_RESULTS, in_segment):
        rows = rows_of_part(connection, part, _PENDING_PAGES)
        # On PostgreSQL, a result may have been saved between the two queries.
        if all(status == PageStatus.PENDING for _, status, *_ in rows):
            return rows, _PENDING_PAGES.schema.names
    return rows_of_part(connection, part, dataset), dataset.schema.names


def rows_of_findings(findings: pa.Table) -> Iterator[Rows]:
    for batch in findings.to_batches(_ROWS_IN_A_PART):
        yield list(zip(*batch.to_pydict().values(), strict=True))


def still_missing(connection: Connection, site_id: int, number: int) -> Sequence[bytes]:
    """Return the URL hashes of a segment's pages that were missing, and have since failed in another way."""
    says_nothing = func.coalesce(PageRow.http_status, 0).not_in((404, 410))
    query = select(PageRow.url_hash).where(*_IN_SEGMENT, PageRow.was_missing.is_(True), says_nothing)
    return connection.scalars(query, {"site": site_id, "of_segment": number}).all()


def rows_of_site(connection: Connection, site_id: int, dataset: Dataset) -> Rows:
    return connection.execute(dataset.query, {"site": site_id}).all()  # an export narrows the query


def without_rows(connection: Connection, site_id: int) -> set[Dataset]:
    """Return the optional tables in which the site has no row. It takes one query, however many there are."""
    optional = tuple(each for each in DATASETS if each.is_optional)
    found = prepared.one(connection, _have_rows(optional), {"site": site_id})
    return {dataset for dataset, has_rows in zip(optional, found, strict=True) if not has_rows}


@cache
def _have_rows(tables: tuple[Dataset, ...]) -> Select[*tuple[Any, ...]]:
    def rows(dataset: Dataset) -> Select[Any]:
        if dataset is FINDINGS:  # an audit that has found nothing leaves an empty table
            return select(AuditRow.site_id).where(AuditRow.site_id == SITE)
        ids = select(PageRow.id).join_from(dataset.model, PageRow) if dataset.is_extracted else select(dataset.number)
        return ids.where(dataset.of_site)

    return select(*(rows(each).exists() for each in tables))


def replace_rows(connection: Connection, extracted: Mapping[int, Values]) -> None:
    """Store what the extractors have returned for each page id, in place of that page's rows if those differ."""
    tables = tuple(each for each in DATASETS if each.is_extracted and each is not LINKS)
    found = prepared.one(connection, _have_rows_between(tables), {"first": min(extracted), "last": max(extracted)})
    for dataset, has_rows in zip(tables, found, strict=True):
        table = dataset.model.__table__
        stored: dict[int, list[dict[str, Any]]] = {}
        query = _rows_of_pages(dataset)
        for row in connection.execute(query, {"many": list(extracted)}).mappings() if has_rows else ():
            stored.setdefault(row["page_id"], []).append(dict(row))
        new = {
            page: rows
            for page, values in extracted.items()
            if (rows := [row | {"page_id": page} for row in values.get(dataset.name, ())]) != stored.get(page, [])
        }
        if outdated := new.keys() & stored.keys():
            connection.execute(delete(dataset.model).where(table.c.page_id.in_(outdated)))
        statements.insert_many(connection, dataset.model, [row for rows in new.values() for row in rows])


@cache
def _have_rows_between(tables: tuple[Dataset, ...]) -> Select[*tuple[Any, ...]]:
    """Most sites fill none of these tables, and one look at a range of page ids tells that for all of them."""
    page_ids = (each.model.__table__.c.page_id for each in tables)
    return select(*(exists().where(each.between(bindparam("first"), bindparam("last"))) for each in page_ids))


@cache
def _rows_of_pages(dataset: Dataset) -> Select[*tuple[Any, ...]]:
    table = dataset.model.__table__
    return select(table).where(table.c.page_id.in_(MANY)).order_by(*table.primary_key)


def find_page(connection: Connection, url: str) -> tuple[Sequence[Any] | None, Sequence[Any] | None]:
    """Return the row of a URL and that of its original, each with its KEY first.

    Of several sites that list the URL, the one that has fetched it last is taken.
    """
    pages = select(PageRow.id, SiteRow.key, *PAGES.columns).join_from(PageRow, SiteRow)
    # Naming the sites lets the database use the index, which begins with one.
    listed = pages.where(PageRow.site_id.in_(select(SiteRow.id).correlate(None)), PageRow.url_hash == url_hash(url))
    page = connection.execute(listed.order_by(PageRow.fetched_at.desc().nulls_last()).limit(1)).first()
    if page is None:
        return None, None
    original_id = select(DuplicateRow.original_id).where(DuplicateRow.page_id == page.id).scalar_subquery()
    original = connection.execute(pages.where(PageRow.id == original_id)).first()
    return page[1:], original[1:] if original else None


def to_table(rows: Rows, schema: pa.Schema, names: Sequence[str] = ()) -> pa.Table:
    """Given the `names` of the rows' columns, the schema's other columns are null."""
    if not rows:
        return schema.empty_table()
    given = dict(zip(names or schema.names, zip(*rows, strict=True), strict=True))
    arrays = [
        pa.array(given[field.name], field.type) if field.name in given else pa.nulls(len(rows), field.type)
        for field in schema
    ]
    return pa.table(arrays, schema=schema)
