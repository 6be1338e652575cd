"""Reads a page's schema.org items from JSON-LD and microdata, both in the form of JSON-LD."""

import re
from collections.abc import Iterator
from typing import Any

import orjson
import turbohtml
from turbohtml import Element

from lexicon_pipelines.extract.elements import attribute
from lexicon_pipelines.extract.linked_data import Entity, load_whole
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.extract.text import tidy

MAX_COLUMN_BYTES = 256 * 1024
_MAX_ITEMS = 1000
_MAX_DEPTH = 32
_MAX_VALUES_OF_ITEM, _MAX_VALUES = 100_000, 500_000
_MAX_ELEMENTS = 20_000
_MAX_MICRODATA_CHARS = 5_000_000  # nested properties repeat each other's text
_MAX_NAMES = 5  # in one attribute
_MAX_ITEMREFS = 20

_SCHEMA = re.compile(r"(?:https?:)?//(?:www\.)?schema\.org/", re.IGNORECASE)
_ITEMTYPE = re.compile(rb"item(?:type|Type)|ITEMTYPE")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_SCOPE = "[itemscope], [itemtype]"
_URL_ATTRIBUTES = {"a": "href", "area": "href", "link": "href", "object": "data"} | dict.fromkeys(
    ("audio", "embed", "iframe", "img", "source", "track", "video"), "src"
)
_VALUE_ATTRIBUTES = {"data": "value", "input": "value", "meter": "value", "time": "datetime"}


def find_structured_data(page: Page) -> str | None:
    """Return the page's items as a JSON list with sorted keys. An item that does not fit is left out whole."""
    items = [*page.cached(json_ld_items), *page.cached(Microdata).items]
    kept: dict[bytes, None] = {}
    room, values_left = MAX_COLUMN_BYTES - 1, _MAX_VALUES
    for item in filter(_is_of_schema_org, items):
        copier = _Copier()
        text = orjson.dumps(copier.storable(item), option=orjson.OPT_SORT_KEYS)
        if copier.values_left >= 0 and len(text) < room and text not in kept:
            kept[text] = None
            room -= len(text) + 1
        values_left -= _MAX_VALUES_OF_ITEM - copier.values_left
        if values_left < 0:
            break
    return f"[{b','.join(kept).decode()}]" if kept else None


def _is_of_schema_org(item: Entity) -> bool:
    context = item.get("@context")
    return "@type" in item and (not isinstance(context, str) or "schema.org" in context.lower())


class _Copier:
    """Copies JSON values within a budget, since microdata may hold one item in many places."""

    def __init__(self) -> None:
        self.values_left = _MAX_VALUES_OF_ITEM

    def storable(self, value: object, depth: int = 0) -> object:
        self.values_left -= 1 + (len(value) // 100 if isinstance(value, str) else 0)
        if depth > _MAX_DEPTH or self.values_left < 0:
            return None
        if isinstance(value, dict):
            return {self.storable(key) or "": self.storable(each, depth + 1) for key, each in value.items()}
        if isinstance(value, list):
            return [self.storable(each, depth + 1) for each in value]
        if isinstance(value, int) and value.bit_length() > 63:  # too large for orjson
            return str(value)
        return _UNSTORABLE.sub("", value) if isinstance(value, str) else value


def json_ld_items(page: Page) -> list[Entity]:
    """Return the top-level items of each block and of each graph."""
    items: list[Entity] = []
    pending = [load_whole(block) for block in reversed(page.markup.json_ld)]
    while pending and len(items) < _MAX_ITEMS:
        value = pending.pop()
        if isinstance(value, list):
            pending.extend(reversed(value))
        elif isinstance(value, dict):
            pending.append(value.pop("@graph", None))
            if value.keys() - {"@context"}:
                items.append(value)
    return items


class Microdata:
    """Holds a page's top-level items. As search engines do, and unlike the standard, it reads `content` on any tag."""

    def __init__(self, page: Page) -> None:
        self.items: list[Entity] = []
        self._elements: dict[int, Element] = {}
        self._chars_left = _MAX_MICRODATA_CHARS
        if _ITEMTYPE.search(page.utf8):
            self._read(page)

    def element_of(self, item: Entity) -> Element:
        return self._elements[id(item)]

    def _read(self, page: Page) -> None:
        tree = page.tree
        self._scopes = {element: _new_item(element) for element in tree.select(_SCOPE)[:_MAX_ELEMENTS]}
        self._elements = {id(item): element for element, item in self._scopes.items()}
        owners = {element: _scope_around(element) for element in tree.select("[itemprop]")[:_MAX_ELEMENTS]}
        owners |= _referenced_properties(tree)
        for element, owner in owners.items():
            if owner is None or owner not in self._scopes or self._chars_left < 0:
                continue
            item = self._scopes[owner]
            if value := self._scopes.get(element) or self._value(element, page):
                for name in _names(element, "itemprop"):
                    _add(item, name, value)
        for element, item in self._scopes.items():
            if owners.get(element) is None and len(self.items) < _MAX_ITEMS:
                item["@context"] = "https://schema.org" if _SCHEMA.search(attribute(element, "itemtype")) else ""
                self.items.append(item)

    def _value(self, element: Element, page: Page) -> str:
        value = element.attr("content") or element.attr(_VALUE_ATTRIBUTES.get(element.tag, "content"))
        if not value and (reference := element.attr(_URL_ATTRIBUTES.get(element.tag, "content"))):
            # Shops put a name on a link, and a word such as `InStock` in its `href`.
            names = _names(element, "itemprop")
            if not (element.tag == "a" and {"name", "brand"}.intersection(names)):
                value = reference if "availability" in names or "#" in reference else page.resolve(reference.strip())
                value = value or reference
        value = value or element.text
        self._chars_left -= len(value)
        return tidy(value)


def _names(element: Element, name: str) -> list[str]:
    return [_SCHEMA.sub("", each) for each in attribute(element, name).split(None, _MAX_NAMES)[:_MAX_NAMES]]


def _new_item(element: Element) -> Entity:
    item: Entity = {}
    for name in _names(element, "itemtype"):
        _add(item, "@type", name)
    if identifier := element.attr("itemid"):
        item["@id"] = identifier
    return item


def _add(item: Entity, name: str, value: Any) -> None:
    if name not in item:
        item[name] = value
    elif isinstance(item[name], list):
        item[name].append(value)
    else:
        item[name] = [item[name], value]


def _scope_around(element: Element) -> Element | None:
    return parent.closest(_SCOPE) if isinstance(parent := element.parent, Element) else None


def _referenced_properties(tree: turbohtml.Document) -> Iterator[tuple[Element, Element]]:
    """Yield each property that an `itemref` names, with its item. A property has one owner, so no item holds itself."""
    referring = tree.select("[itemscope][itemref]")[:_MAX_ITEMREFS]
    by_id = {element.attr("id"): element for element in reversed(tree.select("[id]"))} if referring else {}
    room = _MAX_ELEMENTS
    for scope in referring:
        for name in _names(scope, "itemref"):
            if room > 0 and (target := by_id.get(name)) is not None:
                outer, inner = _scope_around(target), target.select("[itemprop]")[:room]
                room -= len(inner)
                for element in (target, *inner):
                    if element != scope and element.attr("itemprop") and _scope_around(element) == outer:
                        yield element, scope
