"""Turns a schema.org product into one value for each of its variants and offers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from lexicon_pipelines.extract.linked_data import Entity
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.extract.prices import Prices
from lexicon_pipelines.extract.text import letters, plain
from lexicon_pipelines.extract.words.products import AVAILABILITY

MAX_PRODUCTS = 500  # of one page
SOLD_OUT = ("OutOfStock", "SoldOut", "Discontinued")
_MAX_TEXT_CHARS = 500
_MAX_URL_CHARS = 2000
_MAX_INDEXED = 50_000
_MAX_LOOKUPS = 100_000  # references let a small page repeat a long list many times
_MAX_SPECIFICATIONS = 20

_AVAILABILITIES = {letters(word): name for name, words in AVAILABILITY.items() for word in words} | {
    name.lower(): name
    for name in (
        *(*SOLD_OUT, "InStock", "InStoreOnly", "OnlineOnly", "LimitedAvailability"),
        *("PreOrder", "PreSale", "BackOrder", "MadeToOrder", "Reserved"),
    )
}
_LIST_PRICE_TYPES = frozenset({"listprice", "strikethroughprice", "msrp", "srp", "rrp", "regularprice"})
_OWN_PRICE_TYPES = frozenset({"", "saleprice"})
_CONDITIONS = ("validformembertier", "eligiblecustomertype", "billingduration", "membershippointsearned")
_OTHER_CHARGES = frozenset({"deliverychargespecification", "paymentchargespecification"})
_GTINS = ("gtin", "gtin13", "gtin14", "gtin12", "gtin8", "ean", "isbn")
_GTIN = re.compile(r"\d{8}|\d{12,14}", re.ASCII)
_PREFIX = re.compile(r".*[/:#]", re.DOTALL)
_NO_VALUE = frozenset({"null", "none", "undefined", "n/a", "-"})


@dataclass(frozen=True)
class Product:
    """Describes one variant or offer of a page's product."""

    url: str
    name: str | None = None
    sku: str | None = None
    gtin: str | None = None
    brand: str | None = None
    price: float | None = None
    list_price: float | None = None
    currency: str | None = None
    availability: str | None = None
    image_url: str | None = None
    source: str | None = None  # of the price


class Variant(NamedTuple):
    product: Product
    link: str | None = None  # the URL that selects it


def filled(product: Product, other: Product, names: Iterable[str]) -> Product:
    """Return the product with the other's values in those of the named columns that it lacks."""
    return replace(product, **{name: getattr(other, name) for name in names if getattr(product, name) is None})


def term(value: object) -> str:
    """Return a word of schema.org's in lower case, without the URL or the prefix before it."""
    if isinstance(value, dict):
        value = value.get("@id") or value.get("name")
    return letters(_PREFIX.sub("", value[-100:].rstrip("/ "))) if isinstance(value, str) else ""


def read_availability(value: object) -> str | None:
    return _AVAILABILITIES.get(term(value))


def read_gtin(text: str | None) -> str | None:
    digits = re.sub(r"[ -]", "", text or "")
    return digits if _GTIN.fullmatch(digits) and int(digits) else None


def as_text(value: object) -> str | None:
    if isinstance(value, int) and not isinstance(value, bool):
        value = str(value)
    text = plain(value[:_MAX_URL_CHARS]) if isinstance(value, str) else ""
    return text[:_MAX_TEXT_CHARS] if text and text.lower() not in _NO_VALUE else None


def _is_reference(node: Entity) -> bool:
    return node.keys() <= {"@id", "@type"}


def _scalar(value: object) -> object:
    """Return what is safe to compare, which deeply nested JSON is not."""
    return None if isinstance(value, dict | list) else value


class Graph:
    """Looks up the properties of items in any case, and follows the references between them."""

    def __init__(self, items: list[Entity]) -> None:
        self.items = items
        self.left_out: set[int] = set()  # the ids of nodes that no property leads to
        self._by_id: dict[str, Entity] = {}
        self._properties: dict[int, Entity] = {}
        self._lookups_left = _MAX_LOOKUPS
        nodes: list[object] = list(items)
        for node in nodes:  # which grows
            if id(node) in self._properties:  # microdata may hold one item in many places
                continue
            if isinstance(node, dict):
                properties = {key.rpartition("/")[2].rpartition(":")[2].lower(): each for key, each in node.items()}
                self._properties[id(node)] = properties
                self._index(node, properties)
                node = node.values()
            if len(nodes) < _MAX_INDEXED and isinstance(node, Iterable):
                nodes += [each for each in node if isinstance(each, dict | list)][:_MAX_INDEXED]

    def _index(self, node: Entity, properties: Entity) -> None:
        """Merge the nodes that share an id, unless a template has given it to different things."""
        if isinstance(name := node.get("@id"), str) and name and not _is_reference(node):
            first = self._properties[id(self._by_id.setdefault(name, node))]
            shared = [key for key in ("name", "sku") if key in first and key in properties]
            if all(_scalar(first[key]) == _scalar(properties[key]) for key in shared):
                first.update({key: each for key, each in properties.items() if key not in first})

    def values(self, node: Entity, key: str) -> list[object]:
        value = self._properties.get(id(node), {}).get(key)
        if value is None or self._lookups_left < 0:
            return []
        if isinstance(value, dict) and "0" in value:  # PHP prints a list so, once it has a gap or a named key
            value = [each for name, each in islice(value.items(), MAX_PRODUCTS) if name.isdigit()]
        values = value[:MAX_PRODUCTS] if isinstance(value, list) else [value]
        self._lookups_left -= len(values)
        if key == "offers":  # templates wrap a list in another
            values = [inner for each in values for inner in (each if isinstance(each, list) else [each])[:MAX_PRODUCTS]]
            self._lookups_left -= len(values)
        return values

    def nodes(self, node: Entity, *keys: str) -> list[Entity]:
        values = (self._resolve(value) for key in keys for value in self.values(node, key))
        return [value for value in values if isinstance(value, dict) and id(value) not in self.left_out]

    def _resolve(self, value: object) -> object:
        if isinstance(value, dict):
            name = value.get("@id") if _is_reference(value) else None
            return self._by_id.get(name, value) if isinstance(name, str) else value
        return self._by_id.get(value, value) if isinstance(value, str) else value

    def first(self, node: Entity, *keys: str) -> object:
        values = (value for key in keys for value in self.values(node, key) if value not in ("", None))
        value = next(values, None)
        return value.get("@value", value) if isinstance(value, dict) else value

    def text(self, node: Entity, *keys: str) -> str | None:
        """Return the first of these properties that has a text. Of one that is an item, that is its name."""
        for key in keys:
            value = self.first(node, key)
            if isinstance(named := value if key in ("name", "url", "@id") else self._resolve(value), dict):
                value = self.first(named, "name") or value
            if text := as_text(value):
                return text
        return None

    def types(self, node: Entity) -> set[str]:
        return set(map(term, self.values(node, "@type")[:10]))


class OfferReader:
    """Reads the products of one graph. What a variant or an offer does not state, it takes from what holds it."""

    def __init__(self, graph: Graph, page: Page, prices: Prices, source: str) -> None:
        self._graph, self._page, self._prices, self._source = graph, page, prices, source

    def variants(self, node: Entity, loose_offers: list[Entity]) -> Iterator[Variant]:
        """Yield a product's variants and offers. The loose ones stand beside it, and count if it has none."""
        graph = self._graph
        groups = graph.nodes(node, "isvariantof")[:1]
        base = self._described(node, self._described(groups[0], None) if groups else None)
        offers = graph.nodes(node, "offers", "offer", "offerdetails") or [
            each for group in groups for each in graph.nodes(group, "offers")
        ]
        members = [each for each in graph.nodes(node, "hasvariant", "model") if each is not node]
        members = [each for each in members if graph.first(each, "offers", "sku", "name", *_GTINS) is not None]
        if not graph.values(node, "hasvariant"):
            members = [each for each in members if graph.values(each, "offers")]
        if members and (not offers or any(graph.values(each, "offers") for each in members) or len(offers) == 1):
            # One offer for the group holds for each variant, but a range of prices does not.
            ends = {_scalar(graph.first(offer, key)) for offer in offers for key in ("lowprice", "highprice")}
            is_shared = len(offers) == len(ends) == 1
            has_prices = is_shared or not offers or any(graph.values(each, "offers") for each in members)
            if has_prices:
                for member in members:
                    own = graph.nodes(member, "offers") or (offers if is_shared else [])
                    yield from self._offered(member, self._described(member, base), own)
                return
        yield from self._offered(node, base, offers or loose_offers)

    def _described(self, node: Entity, parent: Product | None) -> Product:
        graph = self._graph
        identifier = graph.text(node, "productid") or ""
        product = Product(
            self._page.url,
            name=graph.text(node, "name"),
            sku=graph.text(node, "sku")
            or (None if identifier.startswith("isbn:") else identifier.removeprefix("sku:"))
            or None,
            gtin=self._gtin(node),
            brand=graph.text(node, "brand", "manufacturer"),
            image_url=self._image(node),
        )
        if parent is None:
            return product
        if not product.sku and product.name in (None, parent.name):  # or nothing would tell it apart
            details = (graph.text(node, key) for key in ("color", "size", "material", "pattern"))
            product = replace(product, name=" - ".join(filter(None, (parent.name, *details))) or None)
        elif product.name and parent.name and 2 * len(product.name) < len(parent.name):  # such as "XL"
            product = replace(product, name=f"{parent.name} - {product.name}")
        return filled(product, parent, ("name", "brand", "image_url"))

    def _gtin(self, node: Entity) -> str | None:
        for key in _GTINS:
            value = self._graph.first(node, key)
            text = as_text(value)
            if text and isinstance(value, int) and key[4:].isdigit():  # a number has lost its leading zeros
                text = text.zfill(int(key[4:]))
            if gtin := read_gtin(text):
                return gtin
        return None

    def _image(self, node: Entity) -> str | None:
        images = self._graph.nodes(node, "image")[:1]
        image = self._graph.first(images[0], "contenturl", "url") if images else self._graph.first(node, "image")
        reference = plain(image) if isinstance(image, str) and len(image) < _MAX_URL_CHARS else None
        return self._page.resolve(reference) if reference else None

    def _offered(self, node: Entity, base: Product, offers: list[Entity]) -> Iterator[Variant]:
        graph = self._graph
        pairs: list[tuple[Entity, Entity]] = []
        for offer in offers:
            inner = graph.nodes(offer, "offers")
            has_prices = any(graph.first(each, "price", "pricespecification") is not None for each in inner)
            pairs += [(each, offer) for each in inner] if has_prices else [(offer, node)]
        for offer, outer in pairs[:MAX_PRODUCTS] or [(node, node)]:  # some shops put the price on the product itself
            product = base
            if offer is not node:
                item = next((each for each in graph.nodes(offer, "itemoffered") if each is not node), None)
                product = self._of_offer(offer, item, base, is_alone=len(pairs) == 1)
            availability = read_availability(graph.first(offer, "availability") or graph.first(outer, "availability"))
            product = self._priced(replace(product, availability=availability), offer, outer)
            yield Variant(product, graph.text(offer, "url") or graph.text(node, "url"))

    def _of_offer(self, offer: Entity, item: Entity | None, base: Product, *, is_alone: bool) -> Product:
        own = self._described(offer, None)
        if item is not None:
            own = filled(self._described(item, None), own, vars(own))
        if is_alone:
            return filled(base, own, vars(own))
        if own.name and base.name and letters(base.name) not in letters(own.name):
            own = replace(own, name=f"{base.name} - {own.name}")
        codes = ("sku", "gtin") if own.sku in (None, base.sku) else ()
        return filled(own, base, ("name", "brand", "image_url", *codes))

    def _priced(self, product: Product, offer: Entity, outer: Entity) -> Product:
        graph = self._graph
        named = graph.first(offer, "pricecurrency", "currency") or graph.first(outer, "pricecurrency")
        price, currency = self._amount(offer, named, "price", "lowprice")
        list_prices: list[tuple[float | None, str | None]] = []
        specifications = graph.nodes(offer, "pricespecification")[:_MAX_SPECIFICATIONS]
        specifications.sort(key=lambda each: graph.first(each, "valueaddedtaxincluded") in (False, "false", "False"))
        for each in filter(self._is_unconditional, specifications):
            amount = self._amount(each, graph.first(each, "pricecurrency") or named, "price", "minprice")
            kind = term(graph.first(each, "pricetype"))
            if kind in _LIST_PRICE_TYPES:
                list_prices.append(amount)
            elif kind in _OWN_PRICE_TYPES and price in (None, amount[0]) and not self._is_by_measure(each):
                price, currency = amount[0], amount[1] or currency
            elif kind == "saleprice" and amount[0] and price and amount[0] < price and amount[1] == currency:
                list_prices.append((price, currency))
                price = amount[0]
        if price is None and list_prices:  # with no other price, the listed one is what the shop asks
            price, currency = list_prices[0]
        higher = (
            value for value, code in list_prices if value and price and value > price and code in (None, currency)
        )
        source = None if price is None else self._source
        return replace(product, price=price, list_price=next(higher, None), currency=currency, source=source)

    def _amount(self, node: Entity, named: object, *keys: str) -> tuple[float | None, str | None]:
        currency = self._prices.currency(named)
        for key in keys:
            value = self._graph.first(node, key)
            if (price := self._prices.declared(value, currency)) is not None:
                return price, currency or self._prices.currency(value)
        return None, currency

    def _is_unconditional(self, specification: Entity) -> bool:
        """Tell the price for anyone from one for members or for many pieces, from an instalment and from a charge."""
        graph = self._graph
        least = (graph.first(each, "minvalue") for each in graph.nodes(specification, "eligiblequantity"))
        return (
            graph.first(specification, *_CONDITIONS) is None
            and term(graph.first(specification, "pricecomponenttype")) not in ("installment", "downpayment")
            and graph.types(specification).isdisjoint(_OTHER_CHARGES)
            and all(each in (None, 0, 1, "0", "1") for each in least)
        )

    def _is_by_measure(self, specification: Entity) -> bool:
        graph = self._graph
        for quantity in (specification, *graph.nodes(specification, "referencequantity")[:1]):
            unit = (graph.text(quantity, "unitcode", "unittext") or "C62").upper()
            if unit not in ("C62", "EA", "H87") or graph.first(quantity, "value") not in (None, 1, "1"):
                return True
        return False
