"""Extracts a page's metadata. For each field it tries the user's rules in order, then the built-in extraction."""

import datetime as dt
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from lexicon_pipelines.base.interleaving import Resumable, complete
from lexicon_pipelines.base.session_ids import without_session_id
from lexicon_pipelines.extract import declared
from lexicon_pipelines.extract.author import find_author
from lexicon_pipelines.extract.dates import read_moment
from lexicon_pipelines.extract.document import Document, Found
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.extract.published import find_modified, find_published
from lexicon_pipelines.extract.rule_values import values_of
from lexicon_pipelines.extract.title import Story

# In "max-image-preview: none", the word is a value and forbids nothing.
_NOINDEX = re.compile(r"\bnoindex\b|(?:^|[,;]) ?none ?(?:$|[,;])", re.IGNORECASE)
# A URL that resolving would leave as it is. Most canonical links are such, and this check costs far less.
_RESOLVED = re.compile(r"https?://(?:[a-z0-9]++[-.])*[a-z0-9]++\.[a-z]++(?:/(?!\.|%2[eE])[\w%~.,+-]*+)++", re.ASCII)
_MAX_RESOLVED_CHARS = 1000
_TEXT_COLUMNS = ("title", "description", "author", "language")
_UNIX_SECONDS = range(10**8, 10**10)  # from 1973 to 2286; a thousand times as many are milliseconds

_FINDERS: dict[str, Callable[[Story], Found[Any] | None]] = {
    "title": lambda story: story.title,
    "description": lambda story: _find_description(story.document),
    "author": find_author,
    "date": find_published,
    "language": lambda story: story.document.declared_language,
    "canonical_url": lambda story: _find_canonical_url(story.document),
}
# Rules do not fill these. A rule with one of their names is for a custom field, as it was before they were added.
_DECLARED_FINDERS: dict[str, Callable[[Document], Found[Any] | None]] = {
    "social_title": declared.find_social_title,
    "image_url": lambda document: _find_image_url(document),
    "site_name": declared.find_site_name,
    "section": declared.find_section,
    "tags": declared.find_tags,
    "modified_at": find_modified,
}
COLUMNS_WITH_RULES = tuple(_FINDERS)
DECLARED_COLUMNS = tuple(_DECLARED_FINDERS)


@dataclass(frozen=True, kw_only=True)
class Metadata:
    """Holds what a page says about itself. No string holds a control character or a lone surrogate."""

    title: str | None = None
    description: str | None = None
    author: str | None = None  # several are joined by "; "
    date: dt.date | None = None  # the day of publication, as the publisher states it
    published_at: dt.datetime | None = None  # in UTC; None when the page states no time
    language: str | None = None
    canonical_url: str | None = None
    html_title: str | None = None  # the <title> as written, site name included
    noindex: bool = False
    social_title: str | None = None  # the title for link previews, as written
    image_url: str | None = None  # absolute
    site_name: str | None = None
    section: str | None = None
    tags: list[str] | None = None  # never empty, and without repeats
    modified_at: dt.datetime | None = None  # in UTC
    fields: dict[str, str] = field(default_factory=dict)  # the custom fields that rules extracted
    sources: dict[str, str] = field(default_factory=dict)  # for each field that has a value: where it was found


def extract_metadata(html: bytes | str, url: str) -> Metadata:
    """Return the title, description, author and date of the page at `url`. Any of them may be None."""
    return find_metadata(Page.of(html, url))


def find_metadata(page: Page) -> Metadata:
    return complete(find_metadata_in_turns(page))


def find_metadata_in_turns(page: Page) -> Resumable[Metadata]:
    """Take each field from the first rule that matches, or else from the built-in extraction."""
    if page.options.is_json:
        return _json_metadata(page)
    document = Document(page)
    found = _apply_rules(page, document)
    yield
    story = Story(document)
    yield
    for name, find in _FINDERS.items():
        if name not in found and (built_in := find(story)):
            found[name] = built_in
    del story  # before the next turn: the parser can make 100 MB of an excerpt's unclosed tags
    yield

    sources = {name: each.source for name, each in found.items()}
    values = {name: each.value for name, each in found.items() if name in _FINDERS}
    if moment := values.get("date"):
        values.update(date=moment.day, published_at=moment.instant)
        if moment.clock:
            sources.setdefault("published_at", sources["date"])
    for name, find_declared in _DECLARED_FINDERS.items():
        if built_in := find_declared(document):
            values[name] = built_in.value
            sources.setdefault(name, built_in.source)
        yield
    if document.html_title:
        sources.setdefault("html_title", "title tag")
    if noindex := _forbids_indexing(document):
        sources.setdefault("noindex", "meta tag")
    fields = {name: each.value for name, each in found.items() if name not in _FINDERS}
    return Metadata(**values, html_title=document.html_title, noindex=noindex, fields=fields, sources=sources)


def _apply_rules(page: Page, document: Document) -> dict[str, Found[Any]]:
    found: dict[str, Found[Any]] = {}
    for rule in page.options.rules:
        if rule.field not in found:
            texts = values_of(rule, page, document.language)
            if value := field_value(rule.field, texts, document):
                found[rule.field] = Found(value, rule.source)
    return found


def field_value(name: str, texts: Iterator[str], document: Document) -> Any:
    match name:
        case "author":
            return "; ".join(dict.fromkeys(texts))
        case "date":
            return next(filter(None, (read_moment(text, document.language) for text in texts)), None)
        case "canonical_url":
            return next(filter(None, (_absolute_url(document, text) for text in texts)), None)
        case _:
            return next(texts, None)


def _json_metadata(page: Page) -> Metadata:
    """Take the fields of an API's response from its rules, since there is nothing else to go by."""
    root, values = page.json, dict[str, str]()
    for rule in page.options.rules:
        if rule.field not in values:
            texts = values_of(rule, page, within=root)
            if value := "; ".join(dict.fromkeys(texts)) if rule.is_plain else next(texts, None):
                values[rule.field] = value
    columns: dict[str, Any] = {name: values.pop(name, None) for name in _TEXT_COLUMNS}
    columns["canonical_url"] = page.url_of(values.pop("canonical_url", None))
    if moment := read_moment(_unix_time_as_text(values.pop("date", "")), columns["language"]):
        columns |= {"date": moment.day, "published_at": moment.instant}
    return Metadata(**columns, fields=values)


def _unix_time_as_text(text: str) -> str:
    if text.isascii() and text.isdecimal() and len(text) <= 13:
        for seconds in (int(text), int(text) // 1000):
            if seconds in _UNIX_SECONDS:
                return dt.datetime.fromtimestamp(seconds, dt.UTC).isoformat()
    return text


def _find_description(document: Document) -> Found[str] | None:
    return (
        document.first_meta("description", "og:description", "twitter:description")
        or declared.first_in_json_ld(document.linked_data.values("description"))
        or document.first_meta("dc:description", "dcterms:description", "dcterms:abstract", "citation:abstract")
    )


def _find_canonical_url(document: Document) -> Found[str] | None:
    url = _absolute_url(document, document.canonical_href or "")
    return Found(url, "link tag") if url else None


def _find_image_url(document: Document) -> Found[str] | None:
    for reference, source in declared.image_references(document):
        if url := _absolute_url(document, reference):
            return Found(url, source)
    return None


def _absolute_url(document: Document, reference: str) -> str | None:
    """Return where a link on this page leads, or None when that is no web page."""
    if not reference.strip():
        return None
    if len(reference) < _MAX_RESOLVED_CHARS and _RESOLVED.fullmatch(reference):
        return reference
    url = document.resolve(reference)
    return url and without_session_id(url)


def _forbids_indexing(document: Document) -> bool:
    return any("no" in value.lower() and _NOINDEX.search(value) for value, _ in document.meta("robots", "lexicon"))
