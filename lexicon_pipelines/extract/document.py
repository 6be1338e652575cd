"""Reads what a page declares about itself, and the names of its site."""

import re
from collections.abc import Iterable, Iterator, KeysView
from functools import lru_cache
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

from lexicon_pipelines.extract.linked_data import LinkedData
from lexicon_pipelines.extract.markup import Tag, decoded
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.extract.text import MAX_VALUE_CHARS, from_html, letters, plain, unaccented

_HOST = re.compile(r"(?:\w+:)?//(?:www\d?\.)?([^/:?#]{1,253})")
_SEPARATOR = re.compile(r" [-–—|:] |: ")

_META_SOURCES = {
    "og": "opengraph",
    "article": "opengraph",
    "twitter": "twitter card",
    "citation": "citation tag",
    "dc": "dublin core",
    "dcterms": "dublin core",
    "itemprop": "microdata",
    "schema": "rdfa",
}
_MAX_TAGS_PER_NAME = 100
_MAX_LANGUAGE_CHARS = 200
# Countries that write the month first, and those whose domains are sold to everyone.
_NOT_DAY_FIRST = frozenset({"us", "ca", "ph", "ai", "cc", "co", "fm", "gg", "io", "ly", "me", "sh", "to", "tv"})
_LANGUAGE_TAG = re.compile(r"\s*([a-z]{2,3})((?:[-_][a-z0-9]{2,8}){0,3})\s*(?:[,;]|$)", re.IGNORECASE | re.ASCII)


Value = TypeVar("Value")


class Found(NamedTuple, Generic[Value]):
    """Holds a field's value, and the source that gave it."""

    value: Value
    source: str


class Document:
    """Holds a page's meta tags and JSON-LD, and the rest of its markup, which is not parsed yet."""

    def __init__(self, page: Page) -> None:
        markup, url = page.markup, page.url
        self.date_header = page.headers.get("date")  # a saved page has none
        self.url = url
        self.body = markup.body
        self.scripts = markup.scripts
        self.html_title = from_html(markup.title or b"")[:MAX_VALUE_CHARS] or None
        self.linked_data = LinkedData(markup.json_ld, self.html_title or "")
        self.canonical_href = _first(filter(_is_canonical, markup.links), b"href")
        self.resolve = page.resolve
        self._meta = markup.metas

        declared_names = (found.value for found in self.meta("og:site:name", "application-name"))
        self.site_names = SiteNames(chain(declared_names, self.linked_data.site_names()), url)
        self.declared_language = self._find_language(markup.roots)
        self.language = _date_language(self.declared_language.value, url) if self.declared_language else None

    def meta(self, *names: str) -> Iterator[Found[str]]:
        """Yield the contents of the meta tags with these names, in that order. `markup` normalises the names."""
        for name in names:
            if name not in self._meta:
                continue
            for content in self._meta[name][:_MAX_TAGS_PER_NAME]:
                if value := plain(decoded(content)):
                    yield Found(value, _META_SOURCES.get(name.partition(":")[0], "meta tag"))

    def first_meta(self, *names: str) -> Found[str] | None:
        return None if self._meta.keys().isdisjoint(names) else next(self.meta(*names), None)

    @property
    def meta_names(self) -> KeysView[str]:
        return self._meta.keys()

    def _find_language(self, roots: list[Tag]) -> Found[str] | None:
        for text, source in self._declared_languages(roots):
            if text and (tag := _language_tag(text[:_MAX_LANGUAGE_CHARS])):
                return Found(tag, source)
        return None

    def _declared_languages(self, roots: list[Tag]) -> Iterator[tuple[str | None, str]]:
        yield _first(roots, b"lang"), "html lang"
        yield _first(roots, b"xml:lang"), "html lang"
        yield from self.meta("content-language", "og:locale", "dc:language", "dcterms:language", "language")
        for text in self.linked_data.values("inLanguage"):
            yield text, "json-ld"


class SiteNames:
    """Holds a site's declared names and its host's. `text in names` matches them in any spelling."""

    def __init__(self, declared: Iterable[str], url: str) -> None:
        self._names = {letters(part) for name in set(declared) for part in {name, _SEPARATOR.split(name, 1)[0]}}
        self._names |= _names_in(host_of(url))
        self._names.discard("")

    def __contains__(self, text: str) -> bool:
        name = letters(text).removeprefix("www")
        if name in self._names or name.isascii():
            return name in self._names
        spelled_out = name.replace("ä", "ae").replace("ö", "oe").replace("ü", "ue")
        return spelled_out in self._names or unaccented(name) in self._names

    def is_edition(self, text: str) -> bool:
        """Return whether a text is one of the names with at most a short word added, such as "Online"."""
        key = letters(text)
        for name in self._names:
            if (key.startswith(name) or key.endswith(name)) and len(key) - len(name) < 8 and len(name.encode()) > 5:
                return True
        return text in self


@lru_cache(maxsize=1024)
def _names_in(host: str) -> frozenset[str]:
    labels = host.split(".")
    keys = list(map(letters, labels))
    single = [keys[index] for index, label in enumerate(labels[:-1]) if len(label) > 2 and not label.isdigit()]
    return frozenset(single + ["".join(keys[start:]) for start in range(len(keys) - 1)])


def host_of(url: str) -> str:
    """Return a URL's host without `www.`, or an empty string if it is not a URL."""
    match = _HOST.match(url)
    return match[1] if match else ""


def _first(tags: Iterable[Tag], attribute: bytes) -> str | None:
    for tag in tags:
        if value := tag.get(attribute):
            return decoded(value)
    return None


def _is_canonical(link: Tag) -> bool:
    return b"canonical" in link.get(b"rel", b"").lower().split()


def _date_language(declared: str, url: str) -> str:
    """Return the language to read dates in. Many templates declare American English, so a country's domain wins."""
    domain = host_of(url).rpartition(".")[2] if declared in ("en", "en-US") else ""
    return "en-GB" if len(domain) == 2 and domain.isalpha() and domain not in _NOT_DAY_FIRST else declared


@lru_cache(maxsize=256)
def _language_tag(text: str) -> str | None:
    tag = _LANGUAGE_TAG.match(text)
    return "-".join([tag[1].lower(), *map(_normalise_subtag, tag[2].replace("_", "-").split("-")[1:])]) if tag else None


def _normalise_subtag(subtag: str) -> str:
    """Return a subtag in BCP 47's case, as the region of `de-AT` and the script of `zh-Hant` are."""
    return {2: subtag.upper(), 4: subtag.title()}.get(len(subtag), subtag.lower())
