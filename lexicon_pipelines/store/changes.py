"""The one place where a stored page's row is compared, stamped with `changed_at` and written, with its history."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from lexicon_pipelines.extract.extractors import EXTRACTORS
from lexicon_pipelines.extract.page import Values
from lexicon_pipelines.store import history, sites, statements
from lexicon_pipelines.store.comparison import Comparison, Version
from lexicon_pipelines.store.models import IS_MISSING, PageRow, ProductRow, TextRow
from lexicon_pipelines.store.statements import MANY

# Every row that was ever extracted has these. A row names the later columns that it has in `added_columns`.
_ORIGINAL_COLUMNS = (
    *("title", "description", "author", "language", "canonical_url", "html_title"),
    *("date", "published_at", "fields", "noindex"),
)
_LATER_COLUMNS = tuple(name for each in EXTRACTORS for name in each.columns)
EXTRACTED_COLUMNS = (*_ORIGINAL_COLUMNS, *_LATER_COLUMNS)  # of `pages`, for extractors to fill
_ALWAYS_COMPARED = ("status", "listed", "text_digest", "duplicate_of", "similarity", *_ORIGINAL_COLUMNS)
_PRODUCT_COLUMNS = ("name", "sku", "gtin", "brand", "price", "list_price", "currency", "availability")

# Selects all that `record_change` compares for the history.
COMPARED = select(
    *(PageRow.id, PageRow.segment, PageRow.url, PageRow.url_hash, PageRow.final_url, PageRow.last_good_url),
    *(PageRow.status, PageRow.listed, PageRow.unlisted_in, PageRow.is_new, IS_MISSING.label("is_missing")),
    *(PageRow.rules_digest, PageRow.extracted_by, PageRow.added_columns, PageRow.text_digest, PageRow.products_digest),
    *(getattr(PageRow, name) for name in EXTRACTED_COLUMNS),
    PageRow.only_in_audits,
)
_TEXTS = select(TextRow.page_id, TextRow.text).where(TextRow.page_id.in_(MANY))
_PRODUCTS = select(ProductRow).where(ProductRow.page_id.in_(MANY)).order_by(ProductRow.page_id, ProductRow.position)


class PageUpdate(NamedTuple):
    """Holds new values for one page."""

    before: Any  # the stored row, with `id`, `segment` and each compared column of `values`
    values: dict[str, Any]
    shows_in_files: bool = True  # or only the crawl's bookkeeping differs, unless a change is found
    extracted: Values | None = None  # has the text and the products, which are in other tables


class Change(NamedTuple):
    old: Any
    new: Any


def record_change(
    connection: Connection,
    site_id: int,
    updates: Sequence[PageUpdate],
    moment: datetime,
    comparison: Comparison | None = None,
) -> list[dict[str, Change]]:
    """Write the updates, and return for each the columns that have changed. `moment` is from `sites.tick`.

    A page that has a change gets `moment` as its `changed_at`. The segments whose files are out of date get
    it as their version. With a `comparison`, the history gets its rows: the stored rows must then be from `COMPARED`,
    and their texts and products not yet replaced.
    """
    changes, segments = [], set()
    by_columns: defaultdict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
    for before, values, shows_in_files, _ in updates:
        changed = _compare(before, values)
        changes.append(changed)
        if changed:
            values["changed_at"] = moment
        values["id"] = before.id
        by_columns[tuple(values)].append(values)
        if changed or shows_in_files:
            segments.add(before.segment)
    for rows in by_columns.values():
        statements.update_many(connection, PageRow, rows)
    sites.touch_segments(connection, site_id, segments, moment)
    if comparison:
        history.add(connection, site_id, _history_rows(connection, updates, changes, comparison), moment)
    return changes


def extracted_values(values: dict[str, Any]) -> dict[str, Any]:
    """Return the columns of `pages` from what the extractors found. One that none of them has returned is null."""
    added = " ".join(name for name in _LATER_COLUMNS if name in values)
    return {name: values.get(name) for name in EXTRACTED_COLUMNS} | {"added_columns": added or None}


def products_digest(products: Sequence[Values]) -> bytes:
    """Hash a page's products, in whatever order it has them."""
    rows = sorted(repr([product.get(name) for name in _PRODUCT_COLUMNS]) for product in products)
    return hashlib.blake2b("".join(rows).encode(), digest_size=8).digest()


def _history_rows(
    connection: Connection, updates: Sequence[PageUpdate], changes: list[dict[str, Change]], comparison: Comparison
) -> list[history.NewChange]:
    compared = [pair for pair in zip(updates, changes, strict=True) if _may_have_history(*pair)]
    texts: dict[int, str] = {}
    products = defaultdict(list)
    if ids := [update.before.id for update, changed in compared if "text_digest" in changed]:
        texts = dict(connection.execute(_TEXTS, {"many": ids}).all())
    if ids := [update.before.id for update, changed in compared if "products_digest" in changed]:
        for product in connection.execute(_PRODUCTS, {"many": ids}):
            products[product.page_id].append(product._asdict())
    rows = []
    for (before, values, _, extracted), changed in compared:
        main_text = extracted.get("text") if extracted and "text_digest" in changed else None
        offers = extracted["products"] if extracted and "products_digest" in changed else ()
        old = Version(before._mapping, texts.get(before.id), products.get(before.id, ()))
        new = Version(values, main_text.text if main_text else None, offers)
        rows += [history.NewChange(before.url, before.url_hash, *found) for found in comparison.differences(old, new)]
    return rows


def _may_have_history(update: PageUpdate, changed: dict[str, Change]) -> bool:
    """Rule out most pages cheaply: those of a first crawl, and those that are as they were."""
    stored, values = update.before._mapping, update.values
    if stored["only_in_audits"]:
        return False
    if "unlisted_in" in values:
        return True
    if stored["rules_digest"] is None:
        return bool(stored["is_new"] or stored["is_missing"])
    return bool(changed or values.get("error_kind") or values.get("final_url") != stored["final_url"])


def _compare(before: Any, values: dict[str, Any]) -> dict[str, Change]:
    """Filling a column for the first time is no change, or an upgrade would make every page look changed."""
    added = before.added_columns.split() if "added_columns" in values and before.added_columns else []
    stored = before._mapping  # three times as fast as a row's attributes
    if values.get("products_digest") and stored["products_digest"]:
        added = [*added, "products_digest"]
    return {
        name: Change(stored[name], values[name])
        for name in (*_ALWAYS_COMPARED, *added)
        if name in values and stored[name] != values[name]
    }
