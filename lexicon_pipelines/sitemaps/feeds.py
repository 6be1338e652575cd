"""Reads the items of RSS and Atom feeds."""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import UrlError
from lexicon_pipelines.extract.dates import parse_lastmod
from lexicon_pipelines.sitemaps.entries import BadEntry, Entry, NextPage, ParsedEntry, resolve_url
from lexicon_pipelines.sitemaps.xml import Token, parse_attributes, url_value, value

# Both are in order of preference. FeedBurner puts its own redirect in `link`, and the page in `origLink`.
_URL_FIELDS = ("origlink", "link", "html_href", "href", "guid", "id", "about")
_DATE_FIELDS = ("updated", "modified", "pubdate", "published", "issued", "date")
_CONTENT_TAGS = frozenset({"source", "content", "description", "summary", "encoded"})  # may hold other pages' links
_PAGING_RELATIONS = ("next", "prev-archive")  # of a paged feed, and of an archived one


@dataclass(slots=True)
class _Item:
    prefix: str
    base: str
    fields: dict[str, str] = field(default_factory=dict)
    translations: list[str] = field(default_factory=list)

    def add(self, name: str, raw: str) -> None:
        if raw:
            self.fields.setdefault(name, raw)

    def add_identifier(self, name: str, raw: str) -> None:
        if raw.startswith(urls.HTTP_PREFIXES):
            self.add(name, raw)

    def add_link(self, link: dict[str, str]) -> None:
        if not link.get("href") or _relation(link) != "alternate":
            return
        href = link["href"]
        if "xml:base" in link:
            with suppress(UrlError):
                href = urls.resolve(href, _rebased(self.base, link))
        is_html = "html" in link.get("type", "html").lower()
        if is_html and "hreflang" in link and "html_href" in self.fields:
            self.translations.append(href)
        self.add("html_href" if is_html else "href", href)

    def to_entry(self) -> ParsedEntry:
        url = next((self.fields[name] for name in _URL_FIELDS if name in self.fields), "")
        dates = (parse_lastmod(self.fields[name]) for name in _DATE_FIELDS if name in self.fields)
        try:
            return Entry(resolve_url(url, self.base), next(filter(None, dates), None))
        except UrlError as error:
            return BadEntry(str(error))

    def take_translations(self) -> Iterator[ParsedEntry]:
        while self.translations:
            try:
                yield Entry(resolve_url(self.translations.pop(), self.base), alternate=True)
            except UrlError as error:
                yield BadEntry(f"an hreflang link: {error}")


def read_feed(tokens: Iterator[Token], base: str, is_intact: Callable[[], bool]) -> Generator[ParsedEntry, None, bool]:
    """Yield the items of one feed, and return whether it was complete."""
    (root, _), attributes, _ = next(tokens)
    if attributes.endswith("/"):
        return True
    base = _rebased(base, parse_attributes(attributes))
    item_name = "entry" if root == "feed" else "item"
    item: _Item | None = None
    content_end = ""

    for (name, prefix), attributes, text in tokens:
        if name == f"/{root}":
            if item:
                yield item.to_entry()
            return True
        if name.removeprefix("/") == item_name and (item is None or prefix == item.prefix):
            if item:
                yield item.to_entry()
            item = _open_item(prefix, parse_attributes(attributes), base) if name == item_name else None
            content_end = ""
        elif item is None:
            if name == "link":
                yield from _next_page(parse_attributes(attributes), base)
        elif content_end:
            content_end = "" if name == content_end else content_end
        elif name in _CONTENT_TAGS and not attributes.endswith("/"):
            content_end = f"/{name}"
        else:
            _add_field(item, name, prefix, parse_attributes(attributes), text)
            yield from item.take_translations()

    if item and is_intact() and isinstance(last := item.to_entry(), Entry):
        yield last
    return False


def _relation(link: dict[str, str]) -> str:
    return link.get("rel", "alternate").lower().removeprefix("http://www.iana.org/assignments/relation/")


def _next_page(link: dict[str, str], base: str) -> Iterator[ParsedEntry]:
    if link.get("href") and _relation(link) in _PAGING_RELATIONS and "html" not in link.get("type", "").lower():
        try:
            yield NextPage(resolve_url(link["href"], _rebased(base, link)))
        except UrlError as error:
            yield BadEntry(f"the link to the next page: {error}")


def _open_item(prefix: str, attributes: dict[str, str], base: str) -> _Item:
    item = _Item(prefix, _rebased(base, attributes))
    item.add_identifier("about", attributes.get("rdf:about", ""))
    return item


def _add_field(item: _Item, name: str, prefix: str, attributes: dict[str, str], text: str) -> None:
    is_own = prefix in ("", item.prefix)
    if name in _DATE_FIELDS:
        item.add(name, value(text))
    elif name == "link" and "href" in attributes:
        item.add_link(attributes)
    elif name == "origlink" or (name == "link" and is_own):
        item.add(name, url_value(text, name))
    elif name in ("guid", "id") and is_own and attributes.get("ispermalink", "").lower() != "false":
        item.add_identifier(name, url_value(text, name))


def _rebased(base: str, attributes: dict[str, str]) -> str:
    if "xml:base" in attributes:
        with suppress(UrlError):
            return urls.resolve(attributes["xml:base"], base)
    return base
