"""Turns a page's old and new values into rows of the change history. It has no SQL. docs/changes.md gives the rules."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple, Self

import orjson

from lexicon_pipelines.base.diffs import unified_diff
from lexicon_pipelines.base.errors import ErrorKind
from lexicon_pipelines.base.session_ids import without_possible_ids
from lexicon_pipelines.config.plan import Plan
from lexicon_pipelines.config.untrusted import pattern_search
from lexicon_pipelines.extract.relative_dates import without_ages
from lexicon_pipelines.store.models import MISSING_STATUSES
from lexicon_pipelines.store.provenance import same_functions
from lexicon_pipelines.store.states import ChangeKind, PageStatus

Columns = Mapping[str, Any]

# A page's `extracted_by` is a JSON object, with a digest of what extracted each field that has a rule of its own.
# These keys stand for the other fields. The last four are there only while their setting is on.
# provenance.py adds the keys for users' extractors.
METADATA, OTHER_FIELDS, TEXT, PRODUCTS, PDF, LINKS = "", "fields", "text", "products", "pdf", "links"
_DATE_IS_RELATIVE = "relative"

_TEXT_COLUMNS = ("title", "description", "author")
_HTML_TYPES = ("text/html", "application/xhtml+xml")
# A comparison holds the site's lock, so its work on one page is bounded.
_MAX_SEARCHES = 100_000
_TOKEN_IN_QUERY = re.compile(r"(?<==)(?:\d{10,}|(?=[^&;=]*\d)[^&;=]{16,}=*)(?=[&;]|$)")
_TOKEN_IN_PATH = re.compile(
    r"(?<=/)(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-z]*\d)[a-z0-9]{20,})(?=/|$)", re.I
)


class Difference(NamedTuple):
    kind: ChangeKind
    field: str | None = None
    item: str | None = None
    old: str | None = None
    new: str | None = None
    diff: str | None = None


class Version(NamedTuple):
    """Holds one version of a page. Its text and products are there only if their digests differ from the other's."""

    columns: Columns
    text: str | None = None
    products: Sequence[Columns] = ()


@dataclass(frozen=True)
class Comparison:
    """Compares the versions of a site's pages."""

    patterns: Sequence[str] = ()  # `ignore_changes`
    search: Callable[[str, str], object] = re.search
    is_reextraction: bool = False  # both versions are from one response

    @classmethod
    def of(cls, plan: Plan, *, is_reextraction: bool = False) -> Self:
        search = pattern_search(plan.is_untrusted)
        return cls(plan.settings.ignore_changes, search, is_reextraction)

    def differences(self, old: Version, new: Version) -> Iterator[Difference]:
        """Compare a stored row with the columns that are about to be written to it."""
        before, values = old.columns, new.columns
        if kind := _event(before, values):
            yield Difference(kind)
        if before["rules_digest"] is None:
            return
        if values.get("status") == PageStatus.DONE:
            earlier = before["final_url"] if before["status"] == PageStatus.DONE else before["last_good_url"]
            has_other_title = values.get("title", before["title"]) != before["title"]
            if _has_moved(earlier, values.get("final_url"), has_other_title):
                yield Difference(ChangeKind.CHANGED, "final_url", None, earlier, values["final_url"])
        if "extracted_by" in values:
            yield from self._of_content(old, new)

    def _of_content(self, old: Version, new: Version) -> Iterator[Difference]:
        before, values = old.columns, new.columns
        by_old, by_new = _extractors(before["extracted_by"]), _extractors(values["extracted_by"])
        is_recorded = before["extracted_by"] is not None
        has_same_rules = before["rules_digest"] == values["rules_digest"]
        toggles_pdf = (PDF in by_old) != (PDF in by_new) if is_recorded else not has_same_rules
        if toggles_pdf and values["content_type"] not in _HTML_TYPES and not (before["title"] and values["title"]):
            return  # a PDF is read for the first time, or no longer

        def kind_of(key: str, general: str = METADATA) -> ChangeKind:
            if is_recorded:
                is_alike = by_old.get(key, by_old.get(general)) == by_new.get(key, by_new.get(general))
            else:  # 1.0, which added no columns, had other extractors; but a new <title> is the page's doing
                is_retitled = key == "title" and before["html_title"] != values["html_title"]
                is_alike = has_same_rules and (before["added_columns"] is not None or is_retitled)
            is_alike = is_alike and same_functions(key, by_old, by_new)
            return ChangeKind.CHANGED if is_alike and not self.is_reextraction else ChangeKind.REEXTRACTED

        for name in (*_TEXT_COLUMNS, "date", "canonical_url", "noindex"):
            one, other = before[name], values[name]
            if one == other or (name == "date" and _DATE_IS_RELATIVE in by_old.keys() | by_new.keys()):
                continue
            if name in _TEXT_COLUMNS and not self._says_otherwise(one, other):
                continue
            if name == "canonical_url" and one and other and _without_tokens(one) == _without_tokens(other):
                continue
            if name != "noindex" or bool(one) != bool(other):
                yield Difference(kind_of(name), name, None, _as_text(one), _as_text(other))
        had_text = before["word_count"] is not None or before["text_digest"] is not None
        if old.text != new.text and had_text and TEXT in by_new and (diff := self._diff(old.text, new.text)):
            yield Difference(kind_of(TEXT), "text", diff=diff)
        old_fields, new_fields = before["fields"] or {}, values["fields"] or {}
        for name in old_fields | new_fields:
            if self._says_otherwise(one := old_fields.get(name), other := new_fields.get(name)):
                yield Difference(kind_of(f"fields.{name}", OTHER_FIELDS), f"fields.{name}", None, one, other)
        for found in _of_products(old.products, new.products):
            yield Difference(kind_of(PRODUCTS), *found)

    def _says_otherwise(self, old: str | None, new: str | None) -> bool:
        return old != new and self._diff(old, new) is not None

    def _diff(self, old_text: str | None, new_text: str | None) -> str | None:
        """Return None if both versions say the same."""
        old, new = _lines(old_text), _lines(new_text)
        distinct, shared = dict.fromkeys(old + new), set(old) & set(new)
        if self.patterns:
            lines = sorted(distinct, key=shared.__contains__)[: _MAX_SEARCHES // len(self.patterns)]
            ignored = {line for line in lines if any(self.search(pattern, line) for pattern in self.patterns)}
            old, new = ([line for line in version if line not in ignored] for version in (old, new))
        if " ".join(old) == " ".join(new):
            return None
        # An age may move to another line, as when yesterday's "2 days ago" is today's "3 days ago".
        masked = without_ages(line for line in distinct if line not in shared)
        if masked:
            masked |= without_ages(line for line in distinct if line in shared)
        old_keys, new_keys = ([masked.get(line, line) for line in version] for version in (old, new))
        return None if " ".join(old_keys) == " ".join(new_keys) else unified_diff(old, new, old_keys, new_keys)


@lru_cache(maxsize=256)
def with_relative_date(extracted_by: str) -> str:
    """Note that a page's date was worked out from an age, so that a date which replaces the age is no change."""
    return orjson.dumps({**_extractors(extracted_by), _DATE_IS_RELATIVE: ""}).decode()


def without_links(extracted_by: str) -> str:
    return orjson.dumps({key: digest for key, digest in _extractors(extracted_by).items() if key != LINKS}).decode()


def keeps_links(extracted_by: str | None) -> bool:
    """Return whether the page was extracted with the setting `links`."""
    return LINKS in _extractors(extracted_by)


@lru_cache(maxsize=256)
def _extractors(extracted_by: str | None) -> Mapping[str, str]:
    found: dict[str, str] = orjson.loads(extracted_by or "{}")
    return found


def _event(before: Columns, values: Columns) -> ChangeKind | None:
    """Return whether the page has come, gone or come back."""
    status, was_read = values.get("status"), before["rules_digest"] is not None
    if before["is_new"] and not was_read:
        return ChangeKind.NEW if status == PageStatus.DONE else None
    is_missing = before["is_missing"]
    if status == PageStatus.DONE:
        is_missing = False
    elif was_read and status:  # the first clear answer is the baseline, even if it is a 404
        is_missing |= values.get("http_status") in MISSING_STATUSES or values.get("error_kind") == ErrorKind.SOFT_404
    was_gone = before["is_missing"] or not (before["listed"] or before["unlisted_in"])
    is_listed = values.get("listed", before["listed"]) or values.get("unlisted_in", before["unlisted_in"])
    is_gone = is_missing or not is_listed
    return None if is_gone == was_gone else ChangeKind.GONE if is_gone else ChangeKind.RESTORED


def _has_moved(old: str | None, new: str | None, has_other_title: bool) -> bool:
    """A redirect often adds a token of any form to the query, so another query counts only if it gives another page."""
    if old == new or not (old and new):
        return False
    old, new = (_TOKEN_IN_PATH.sub("", without_possible_ids(url)) for url in (old, new))
    if old.partition("?")[0] != new.partition("?")[0]:
        return True
    return has_other_title and _without_tokens(old) != _without_tokens(new)


def _without_tokens(url: str) -> tuple[str, str]:
    place, _, query = without_possible_ids(url).partition("?")
    return place, _TOKEN_IN_QUERY.sub("", query)


def _lines(text: str | None) -> list[str]:
    return [" ".join(words) for line in (text or "").split("\n") if (words := line.split())]


def _as_text(value: object) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return format(Decimal(repr(value)).normalize(), "f")
    return None if value is None else str(value)


def _of_products(
    old: Sequence[Columns], new: Sequence[Columns]
) -> Iterator[tuple[str, str | None, str | None, str | None]]:
    """Yield the field, the item and both values of each difference."""
    for item, earlier, offers in _matched_items(_by_item(old), _by_item(new)):
        # Amounts in two currencies are two prices. A page that names none may mean any.
        has_currencies = all(offer["currency"] for offer in (*earlier, *offers) if offer["price"] is not None)
        prices: defaultdict[str, tuple[set[float], set[float]]] = defaultdict(lambda: (set(), set()))
        for side, version in enumerate((earlier, offers)):
            for offer in version:
                prices[offer["currency"] if has_currencies else ""][side].add(offer["price"])
        for versions in prices.values():
            yield from (("product.price", item, *pair) for pair in _replaced(*versions))
        yield from (("product.availability", item, *pair) for pair in _availability_changes(earlier, offers))


def _availability_changes(old: Sequence[Columns], new: Sequence[Columns]) -> Iterable[tuple[str | None, str | None]]:
    """Tell an item's offers apart by their prices, unless those have changed too."""
    by_price: defaultdict[object, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for side, version in enumerate((old, new)):
        for offer in version:
            by_price[offer["currency"], offer["price"]][side].add(offer["availability"])
    if all(map(all, by_price.values())):
        return dict.fromkeys(pair for versions in by_price.values() for pair in _replaced(*versions))
    return _replaced(*({offer["availability"] for offer in version} for version in (old, new)))


def _by_item(products: Sequence[Columns]) -> dict[str | None, list[Columns]]:
    offers = defaultdict(list)
    for product in products:
        offers[product["sku"] or product["name"]].append(product)
    return offers


def _matched_items(
    old: dict[str | None, list[Columns]], new: dict[str | None, list[Columns]]
) -> Iterator[tuple[str | None, list[Columns], list[Columns]]]:
    """Pair the offers of each item. One that gains or loses its sku stays the same, as does a renamed only product."""
    is_only = len(old) == len(new) == 1
    left = {None if is_only else offers[0]["name"]: item for item, offers in old.items() if item not in new}
    for item, offers in new.items():
        key, earlier = None if is_only else offers[0]["name"], old.pop(item, [])
        if not earlier and key in left and not (offers[0]["sku"] and old[left[key]][0]["sku"]):
            earlier = old.pop(left.pop(key))
        yield item, earlier, offers
    yield from ((item, offers, []) for item, offers in old.items())


def _replaced(old: set[Any], new: set[Any]) -> Iterator[tuple[str | None, str | None]]:
    """Pair the values that have gone with those that have come, each in rising order."""
    gone, come = (map(_as_text, sorted(values - {None})) for values in (old - new, new - old))
    return zip_longest(gone, come)
