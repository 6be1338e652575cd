"""Reads the entities that a page describes in JSON-LD, and resolves the references between them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

from lexicon_pipelines.base.patterns import lazy_pattern
from lexicon_pipelines.extract.text import letters, plain

Entity = dict[str, Any]

_KINDS = {
    "article": re.compile(r"(?:article|posting|report|recipe|howto|blogpost|episode|question|thesis|news)\b"),
    "page": re.compile(r"(?:page|review|creativework|videoobject|\bblog)\b"),
    "product": re.compile(r"product\b"),
    "review": re.compile("review"),
    "site": re.compile("website|organization"),
    "website": re.compile("website"),
    "image": re.compile("imageobject"),
}
_NESTING_KEYS = ("@graph", "mainEntity", "mainEntityOfPage")
_PARTS_OF_NAME = ("givenName", "familyName")
_MAX_ENTITIES = 1000
_MAX_PER_KIND = 10  # references let a small block repeat a long value many times
_MAX_NAME_CHARS = 200
_MAX_BLOCK_BYTES = 4_000_000  # as Python objects, JSON can take thirty times its size
_MAX_REPAIRED_BYTES = 1_000_000

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_INVALID = lazy_pattern(rf"({_STRING})|,(?=\s*+[}}\]])|/\*.*?(?:\*/|\Z)|//[^\n]*+", re.DOTALL)  # stray commas, comments
_ESCAPE = lazy_pattern(r'(\\["\\/bfnrtu])|\\')
_NEXT_DOCUMENT = lazy_pattern(r"[\s,;]*+(?=[{\[])")
_KEY = r'"[\w@:]{1,50}+"\s*+:\s*+'
# A property with no value, or with a string that may hold bare quotes and may lack the comma after it.
_PROPERTY = lazy_pattern(
    rf'({_KEY})(?:(?=[,}}])|"(.*?)(?:"(?=\s*+(?:,\s*+{_KEY}|,?\s*+[}}\]]|({_KEY})))|\Z))', re.DOTALL
)
# A bare number with a decimal comma or a leading zero, or a value with no comma after it.
_MISPRINT = lazy_pattern(
    rf'(?P<string>{_STRING})|:\s*+(?P<number>[\d.]++,\d++|0\d++)(?=\s*+[,}}])|(?P<end>[}}\]\d])(?=\s*+["{{])', re.DOTALL
)
_QUOTE = lazy_pattern(r'(\\.)|"', re.DOTALL)
_LENIENT = json.JSONDecoder(strict=False)
_SALVAGEABLE = lazy_pattern(
    r'"(headline|datePublished|author)"\s*+:[\s\[]*+(?:\{[^{}]{0,300}?"name"\s*+:\s*+)?"([^"\\]{1,300})"\s*+[,}\]]'
)


class LinkedData:
    """Holds the entities of all of a page's JSON-LD blocks. Of a broken block, it keeps what can be read."""

    def __init__(self, blocks: Iterable[bytes], page_title: str) -> None:
        self._by_id: dict[str, Entity] = {}
        by_kind: defaultdict[str, list[Entity]] = defaultdict(list)
        for entity in _flatten(list(map(_load, blocks))):
            for kind in _kinds(entity):
                by_kind[kind].append(entity)
            if "name" in entity and isinstance(entity.get("@id"), str):
                self._by_id[entity["@id"]] = entity
        self._sites = by_kind["site"][:_MAX_PER_KIND]
        self._images = by_kind["image"]
        self._products = by_kind.get("product", [])[:_MAX_PER_KIND]
        self.websites = by_kind["website"][:_MAX_PER_KIND]
        self.articles = by_kind["article"]
        if len(self.articles) > 1:  # the page's own goes before those that it only recommends
            title = letters(page_title)
            self.articles.sort(key=lambda entity: (letters(self._text(entity.get("headline"))) or "\0") not in title)
            del self.articles[_MAX_PER_KIND:]
        self.pages = by_kind["page"][:_MAX_PER_KIND]
        if "product" in by_kind:  # beside a product, a review is a customer's
            self.pages = [entity for entity in self.pages if "review" not in _kinds(entity)]

    def texts(self, entity: Entity, key: str) -> list[str]:
        """Return a property's values as text. For a value that is itself an entity, return its name."""
        return list(filter(None, map(self._text, _as_list(entity[key])))) if key in entity else []

    def organisations(self, entity: Entity, key: str) -> list[str]:
        """Return the names of those values of a property that are marked as organisations."""
        values = map(self._resolve, _as_list(entity.get(key)))
        return [self._text(value) for value in values if isinstance(value, dict) and "site" in _kinds(value)]

    def values(self, key: str, entities: Iterable[Entity] | None = None) -> Iterator[str]:
        """Yield a property's values from the given entities, or else from the articles and then the pages."""
        for entity in self.articles + self.pages if entities is None else entities:
            if key in entity:
                yield from self.texts(entity, key)

    def site_names(self) -> Iterator[str]:
        yield from self.values("publisher")
        yield from self.values("name", self._sites)

    def images(self) -> Iterator[str]:
        """Yield the addresses of the page's images. An image may be a URL, an `ImageObject` or a reference to one."""
        by_id = {image["@id"]: image for image in self._images if isinstance(image.get("@id"), str)}
        for entity in self.articles + self._products + self.pages:
            for image in _as_list(
                entity.get("image") or entity.get("primaryImageOfPage") or entity.get("thumbnailUrl")
            ):
                reference = image.get("@id") if isinstance(image, dict) else image
                address = by_id.get(reference, image) if isinstance(reference, str) else image
                if isinstance(address, dict):
                    address = address.get("contentUrl") or address.get("url")
                yield from (plain(each) for each in _as_list(address)[:1] if isinstance(each, str))

    def _resolve(self, value: object) -> object:
        """Return the entity that a reference points to, and any other value unchanged."""
        reference = value.get("@id") if isinstance(value, dict) and "name" not in value else value
        return self._by_id.get(reference, value) if isinstance(reference, str) else value

    def _text(self, value: object) -> str:
        value = self._resolve(value)
        if isinstance(value, dict):
            value = value.get("name") or value.get("@value") or _joined(" ", map(value.get, _PARTS_OF_NAME))
        if isinstance(value, list):
            value = _joined("; ", value[:100])
        return plain(value) if isinstance(value, str) else ""


def _joined(separator: str, names: Iterable[object]) -> str:
    return separator.join(name[:_MAX_NAME_CHARS] for name in names if isinstance(name, str))


def _as_list(value: object) -> list[object]:
    return value[:100] if isinstance(value, list) else [value]


def _kinds(entity: Entity) -> tuple[str, ...]:
    types = entity.get("@type")
    if isinstance(types, list):
        return _kinds_of(" ".join([name[-100:] for name in types[:10] if isinstance(name, str)]))
    return _kinds_of(types[-100:]) if isinstance(types, str) else ()


@lru_cache(maxsize=256)  # the whole web uses a few dozen types
def _kinds_of(types: str) -> tuple[str, ...]:
    return tuple(kind for kind, pattern in _KINDS.items() if pattern.search(types.lower()))


def _flatten(documents: list[object]) -> list[Entity]:
    """Return the top-level entities of each document and graph. Deeper ones are comments, teasers and the like."""
    entities: list[Entity] = []
    pending = documents[::-1]
    while pending and len(entities) < _MAX_ENTITIES:
        value = pending.pop()
        if isinstance(value, list):
            pending.extend(reversed(value))
        elif isinstance(value, dict):
            entities.append(value)
            pending.extend(filter(None, map(value.get, _NESTING_KEYS)))
    return entities


def load_whole(block: bytes) -> object:
    """Return a block's JSON. Of a broken one, return the documents that can be mended, and salvage nothing else."""
    try:
        return orjson.loads(block[:_MAX_BLOCK_BYTES])
    except orjson.JSONDecodeError:
        text = block[:_MAX_REPAIRED_BYTES].decode("utf-8", "replace")
        if documents := _load_broken(text):
            return documents
        text = _PROPERTY.sub(_mended_property, text)
        return _load_broken(text) or _load_broken(_MISPRINT.sub(_mended_misprint, text))


def _mended_misprint(match: re.Match[str]) -> str:
    if match["number"]:
        return f':"{match["number"]}"'
    return match["string"] or f"{match['end']},"


def _mended_property(match: re.Match[str]) -> str:
    key, text, next_key = match.groups()
    value = "null" if text is None else '"' + _QUOTE.sub(lambda found: found[1] or '\\"', text) + '"'
    return f"{key}{value}{',' if next_key else ''}"


def _load(block: bytes) -> object:
    try:
        return orjson.loads(block[:_MAX_BLOCK_BYTES])
    except orjson.JSONDecodeError:
        text = block[:_MAX_REPAIRED_BYTES].decode("utf-8", "replace")
        return _load_broken(text) or {"@type": "Article", **dict(reversed(_SALVAGEABLE.findall(_unescaped(text))))}


def _unescaped(block: str) -> str:
    """Restore the quotes of a block that was escaped as if it were an attribute."""
    return block if '"' in block else block.replace("&quot;", '"').replace("&#34;", '"')


def _load_broken(block: str) -> list[object]:
    """Parse JSON despite templates' mistakes: comments, wrappers, raw line breaks, stray commas and backslashes."""
    repaired = _ESCAPE.sub(r"\1", _INVALID.sub(r"\1", _unescaped(block)))
    repaired = repaired.replace("<![CDATA[", "").lstrip().removeprefix("<!--")
    documents: list[object] = []
    position = 0
    with suppress(ValueError, RecursionError):
        while len(documents) < _MAX_ENTITIES and (start := _NEXT_DOCUMENT.match(repaired, position)):
            document, position = _LENIENT.raw_decode(repaired, start.end())
            documents.append(document)
    return documents
