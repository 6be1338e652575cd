"""Finds a page's own product, in its markup or else in what it shows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile
from math import inf, isclose
from urllib.parse import parse_qsl, unquote

from turbohtml import Element, Node

from lexicon_pipelines.extract.document import Document
from lexicon_pipelines.extract.linked_data import Entity
from lexicon_pipelines.extract.offers import (
    MAX_PRODUCTS,
    SOLD_OUT,
    Graph,
    OfferReader,
    Product,
    Variant,
    as_text,
    filled,
    read_availability,
    read_gtin,
)
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.extract.price_roles import around_headings, is_elsewhere, is_teaser
from lexicon_pipelines.extract.prices import Prices
from lexicon_pipelines.extract.shown_product import Shown, find_shown, resemblance
from lexicon_pipelines.extract.structured_data import Microdata, json_ld_items
from lexicon_pipelines.extract.text import from_html, letters

_PRODUCTS = frozenset(
    {"product", "productgroup", "productmodel", "individualproduct", "someproducts", "vehicle", "car", "motorcycle"}
)
_PRODUCTS_WHEN_OFFERED = frozenset({"book", "audiobook", "videogame", "drug", "dietarysupplement"})
_OFFERS = frozenset({"offer", "aggregateoffer"})
_LISTINGS = frozenset({"collectionpage", "searchresultspage", "offercatalog", "itemlist"})
_SUBJECTS = {"itempage": "about", "buyaction": "object"}
_RELATIONS = ("isrelatedto", "issimilarto", "isaccessoryorsparepartfor", "isconsumablefor", "itemlistelement")
_DESCRIPTION = ("name", "sku", "gtin", "brand", "availability", "image_url")
_MAX_CANDIDATES = 1000
_ALIKE = 0.7  # of a name's words are in a title

_H1 = re.compile(rb"<h1[^<>]{0,500}>((?:(?!</h1).){0,1000})", re.IGNORECASE | re.DOTALL)
_TAG = re.compile(rb"<[^<>]*>")
_ORIGIN = re.compile(r"^(?:\w+:)?//[^/?#]*")
_HOME = re.compile(r"(?:/[a-z]{2}(?:[-_][a-z]{2})?)?(?:/(?:index|home|default)(?:\.\w+)?)?")
_PRODUCT_TYPE = re.compile(r"(?:^|[:.])product(?:\.item)?$")
_PRODUCT_IN_MICRODATA = re.compile(rb"\.org/(?:\w{0,10}[pP]roduct|Offer|AggregateOffer|Book|Vehicle|Car|Motorcycle)")
# Templates name their classes in English, so a page that sells has one of these whatever its language.
_PRICE_STEMS = (b"pric", b"preis", b"prix", b"prec", b"prez", b"prij", b"pris", b"cena", b"<del", b"<s>")
_CART_STEMS = "cart,basket,to bag,to-bag,buy,korb,panier,carr,kosz,корз,カート,购物车,購物車,구매".encode().split(b",")


def find_products(page: Page) -> list[Product]:
    """Return a row for each variant or offer of the page's own product, the main one first."""
    return _Finder(page).find()


class _Finder:
    def __init__(self, page: Page) -> None:
        self._page = page
        self._document = document = Document(page)
        self._prices = Prices(document)
        headings = (from_html(_TAG.sub(b" ", each[1])) for each in islice(_H1.finditer(document.body), 3))
        declared = (found.value for found in islice(document.meta("og:title", "twitter:title"), 2))
        self._declared_titles = [title[:300] for title in (*declared, document.html_title) if title]
        self._titles = [*self._declared_titles, *filter(None, headings)]
        self._paths = {_path(url) for url in (page.url, document.canonical_href) if url}
        kind = (self._tag("og:type") or "").lower()
        self._is_called_product = bool(_PRODUCT_TYPE.search(kind))
        self._is_article = not self._is_called_product and (kind == "article" or bool(document.linked_data.articles))
        self._is_home = bool(page.url) and "?" not in page.url and bool(_HOME.fullmatch(_path(page.url)))
        self._is_listing = kind == "product.group"

    def find(self) -> list[Product]:
        declared = [self._in_graph(Graph(self._page.cached(json_ld_items)), None)]
        if _PRODUCT_IN_MICRODATA.search(self._page.utf8):
            microdata = self._page.cached(Microdata)
            declared.append(self._in_graph(Graph(microdata.items), microdata))
        declared, tags = list(filter(None, declared)), self._in_tags()
        if not (declared or tags or self._may_show_one()):
            return []
        names = [name for rows in declared if (name := rows[0].name)]
        shown = find_shown(self._page.tree, self._page.url, names + self._declared_titles, self._prices)
        # Publishers put a token price into the tags of articles, for the catalogues of advertisers.
        if tags and (declared or not self._is_article or tags[0].price == shown.product.price):
            declared.append(tags)
        if shown.product.name and not tags:  # a shop may call itself a product on each page, for a rating's stars
            declared = [
                rows
                for rows in declared
                if _is_offered(rows) or not rows[0].name or resemblance(rows[0].name, [shown.product.name]) > 0
            ]
        if not declared:
            return [self._completed(shown.product, shown, is_alone=True)] if self._shows_one(shown) else []
        rows = _most_trusted(declared, shown)
        if len(rows) == 1:
            for other in declared:
                if other is not rows:
                    rows = [_merged(rows[0], other)]
        if not any(row.price for row in rows):
            rows = self._without_a_price(rows, shown)
        rows = _rescaled(rows, shown)
        if shown.is_prominent and "?" not in self._page.url and rows and rows[0].price not in shown.values:
            at = next((at for at, row in enumerate(rows) if row.price == shown.product.price), 0)
            rows.insert(0, rows.pop(at))
        rows = [self._completed(row, shown, is_alone=len(rows) == 1) for row in rows]
        return list(dict.fromkeys(rows))

    def _tag(self, *names: str) -> str | None:
        found = self._document.first_meta(*names)
        return as_text(found.value) if found else None

    def _in_tags(self) -> list[Product]:
        """Return the product in OpenGraph's tags."""

        def tag(*names: str) -> str | None:
            return self._tag(*(f"{prefix}:{name}" for name in names for prefix in ("product", "og", "og:product")))

        currency = self._prices.currency(tag("price:currency", "sale:price:currency"))
        asked, sale, *former = (
            self._prices.declared(tag(name), currency)
            for name in ("price:amount", "sale:price:amount", "original:price:amount", "price:standard:amount")
        )
        price = sale if sale and (not asked or sale < asked) else asked
        if not self._is_called_product and (not price or self._is_listing or self._is_home):
            return []
        product = Product(
            self._page.url,
            sku=tag("retailer:item:id", "sku", "retailer:part:no"),
            gtin=read_gtin(tag("gtin", "ean", "upc", "isbn")),
            brand=tag("brand"),
            price=price,
            list_price=next((each for each in (*former, asked) if each and price and each > price), None),
            currency=currency or self._prices.currency(tag("price:amount")),
            availability=read_availability(tag("availability")),
            source=None if price is None else "opengraph",
        )
        return [product]

    def _in_graph(self, graph: Graph, microdata: Microdata | None) -> list[Product]:
        """Return the rows of the page's own product among the items of one syntax."""
        self._is_listing |= any("collectionpage" in graph.types(item) for item in graph.items)
        main = [
            node for item in graph.items if graph.types(item).isdisjoint(_LISTINGS) for node in _subjects(graph, item)
        ]
        offers = [node for node in (*main, *graph.items) if graph.types(node) & _OFFERS]
        offered = [node for offer in offers for node in graph.nodes(offer, "itemoffered")]
        held = [node for item in graph.items for node in graph.nodes(item, "about", "maincontentofpage")]
        nodes = {id(node): node for node in (*main, *graph.items, *offered, *held)}
        candidates = [node for node in nodes.values() if _is_product(graph, node)][:_MAX_CANDIDATES]
        if microdata:
            around = around_headings(self._page.tree)
            candidates, offers = (
                [node for node in each[:MAX_PRODUCTS] if not is_elsewhere(microdata.element_of(node), around)]
                for each in (candidates, offers)
            )
            graph.left_out = _offers_of_others(graph, microdata, candidates, around)
        reader = OfferReader(graph, self._page, self._prices, "microdata" if microdata else "json-ld")
        loose = [offer for offer in offers if not graph.nodes(offer, "itemoffered")]
        if not candidates:  # some shops mark up only the offer
            is_own = len(loose) == 1 and not (self._is_article or self._is_home or self._is_listing)
            return [each.product for each in reader.variants(loose[0], []) if each.product.price] if is_own else []

        def variants() -> Iterator[Variant]:
            for node in self._own(graph, candidates, main):
                beside = [offer for offer in offers if any(each is node for each in graph.nodes(offer, "itemoffered"))]
                yield from reader.variants(node, beside or (loose if len(loose) == 1 else []))

        return self._in_order(list(islice(variants(), MAX_PRODUCTS)))

    def _own(self, graph: Graph, candidates: list[Entity], main: list[Entity]) -> list[Entity]:
        """Return the page's own product with its variants, or nothing if the page only lists or mentions products."""
        listed = [node for item in (*graph.items, *main) for node in graph.nodes(item, *_RELATIONS)]
        related = {id(each) for node in listed for each in (node, *graph.nodes(node, "item"))}
        main_ids = set(map(id, main))
        names = {id(node): _name(graph, node) for node in candidates}
        paths = {id(node): self._path_of(graph, node) for node in candidates}
        likeness = {name: resemblance(name, self._titles) for name in set(names.values())}

        def rank(node: Entity) -> tuple[bool, bool, bool, bool, float]:
            alike, path = likeness[names[id(node)]], paths[id(node)]
            is_here = path in self._paths
            return id(node) in main_ids, is_here and alike > _ALIKE, id(node) not in related, is_here, round(alike, 2)

        best = max(candidates, key=rank)
        is_main, _, is_unrelated, is_here, alike = rank(best)
        family = _family(graph, best, candidates, names, paths)
        others = {names[id(node)] for node in candidates if id(node) not in related and id(node) not in family}
        leads_away = paths[id(best)] is not None and not is_here and bool(self._page.url)
        if not is_main and not (is_here and (alike > _ALIKE or not others)):
            is_doubtful = others or leads_away or not is_unrelated or self._is_listing
            if alike <= _ALIKE and (is_doubtful or (self._is_article and names[id(best)] and self._titles)):
                # A first product without a name that fits may still be the own one, if only it has no link.
                is_only_unlinked = [id(node) for node in candidates if paths[id(node)] is None] == [id(best)]
                if not (self._is_called_product and is_only_unlinked):
                    return []
            rivals = [name for name in others if likeness[name] >= alike - 0.01]
            if not self._is_called_product and (
                rivals or (leads_away and (others or self._is_article or self._is_home))
            ):
                return []
        members = [node for node in candidates if id(node) in family and (node is best or id(node) not in related)]
        groups = [group for node in members for group in graph.nodes(node, "isvariantof") if "hasVariant" in group]
        members = list({id(node): node for node in (*members, *groups)}.values())
        held = {id(each) for node in members for each in graph.nodes(node, "hasvariant") if each is not node}
        return [node for node in members if id(node) not in held] or [best]

    def _path_of(self, graph: Graph, node: Entity) -> str | None:
        holders = (node, *graph.nodes(node, "offers")[:1])
        link = next(filter(None, (graph.text(each, "url") for each in holders)), None)
        return _path(self._page.resolve(link) or link) if link else None

    def _in_order(self, variants: list[Variant]) -> list[Product]:
        """Put first the variant that the URL selects, or else the first one in stock, which is what shops show."""
        if any(each.product.price is not None for each in variants):  # a block for reviews repeats only the name
            variants = [each for each in variants if each.product.price is not None or each.product.availability]
        twins: dict[tuple[object, ...], Variant] = {}
        for variant in variants:
            row = variant.product
            key = (row.sku or row.gtin or row.name, row.price, row.currency)
            first = twins.setdefault(key, variant).product
            # Offers that nothing tells apart are sizes or sellers, and the product is to be had if one of them is.
            row, other = (row, first) if first.availability in SOLD_OUT and row.availability else (first, row)
            twins[key] = twins[key]._replace(product=filled(row, other, vars(row)))
        variants = list(twins.values())
        query, rows = _query(self._page.url), [each.product for each in variants]
        values = {value for _, value in query}
        are_distinct = len({row.sku or row.name for row in rows}) == len(rows)

        def rank(variant: Variant) -> tuple[bool, bool, bool, bool]:
            row, own_query = variant.product, _query(variant.link or "")
            is_selected = (bool(own_query) and own_query <= query) or row.sku in values
            is_here = variant.link is not None and _path(variant.link) in self._paths
            return is_selected, is_here, bool(row.price), are_distinct and row.availability not in SOLD_OUT

        if variants:
            rows.insert(0, rows.pop(variants.index(max(variants, key=rank))))
        return rows

    def _may_show_one(self) -> bool:
        """Tell without a tree whether a page with no markup for a product may still be one's."""
        if self._is_home or self._is_listing:
            return False
        body = self._document.body.lower()
        signs = (any(stem in body for stem in stems) for stems in (_CART_STEMS, _PRICE_STEMS))
        return all(signs) if self._is_article else any(signs)

    def _shows_one(self, shown: Shown) -> bool:
        product = shown.product
        if product.price is None or shown.is_listing:
            return False
        if self._is_article:  # which some templates call every page
            return shown.is_prominent and shown.has_buy_button
        has_details = bool(product.sku or product.availability or product.list_price)
        return shown.has_buy_button or (shown.is_prominent and (has_details or len(shown.values) == 1))

    def _without_a_price(self, rows: list[Product], shown: Shown) -> list[Product]:
        """Take the price that the page shows. Markup with no offer at all is often there only for a rating's stars."""
        first, seen = rows[0], shown.product
        is_other_page = self._is_article or self._is_home or self._is_listing or shown.is_listing
        is_plain = shown.is_prominent or shown.has_buy_button or (seen.price and len(shown.values) <= 2)
        if self._shows_one(shown) if is_other_page else is_plain:
            currency = seen.currency or first.currency
            first = replace(first, price=seen.price, list_price=seen.list_price, currency=currency, source=seen.source)
        elif not _is_offered(rows) and (is_other_page or not first.name):
            return []
        return [first, *rows[1:]]

    def _completed(self, row: Product, shown: Shown, *, is_alone: bool) -> Product:
        """Correct a row by what the page shows, and add what its markup lacks."""
        seen = shown.product
        if row.price == 0 and row.availability in SOLD_OUT:  # a template's way to say that there is none
            row = replace(row, price=None, source=None)
        if row.price and seen.price and seen.currency in (None, row.currency or seen.currency):
            if is_alone and row.price == seen.list_price and shown.is_struck and shown.is_prominent:
                row = replace(row, price=seen.price, list_price=row.list_price or row.price, source=seen.source)
            if row.price == seen.price:
                row = filled(row, seen, ("list_price", "currency"))
        if is_alone:
            row = filled(row, seen, ("sku", "availability"))
        image = self._document.first_meta("og:image")
        name = seen.name or next(iter(self._declared_titles), None)
        described = Product(row.url, name, image_url=self._page.resolve(image.value) if image else None)
        return filled(row, described, ("name", "image_url"))


def _most_trusted(declared: list[list[Product]], shown: Shown) -> list[Product]:
    """Return the rows of the first syntax with a price. Where single prices disagree, the one that is shown wins."""
    rows = max(declared, key=lambda rows: max((bool(row.price), row.price is not None) for row in rows))
    if len(rows) > 1 or not shown.is_prominent:
        return rows
    return next((each for each in (rows, *declared) if each[0].price == shown.product.price), rows)


def _is_offered(rows: list[Product]) -> bool:
    return any(row.sku or row.gtin or row.availability or row.price is not None for row in rows)


def _rescaled(rows: list[Product], shown: Shown) -> list[Product]:
    """Mend markup that has cents, or "1.299" for 1299. The page shows one variant, but the template prints them all."""
    seen = shown.product
    prices = [row.price for row in rows if row.price and seen.currency in (None, row.currency or seen.currency)]
    if not seen.price or not shown.values.isdisjoint(prices):
        return rows

    for factor, limit in ((0.01, inf), (1000, 10 * seen.price)):  # a variant below 1000 has no point to be misread
        if any(isclose(price * factor, seen.price) for price in prices):
            return [
                replace(row, price=round(row.price * factor, 6), list_price=None)
                if row.price and row.price * factor < limit
                else row
                for row in rows
            ]
    return rows


def _offers_of_others(graph: Graph, microdata: Microdata, products: list[Entity], around: set[Node]) -> set[int]:
    """Return the ids of recommendations' offers, which fall to the product whose scope is the whole page."""

    def is_foreign(element: Element) -> bool:
        holders = takewhile(lambda each: each not in around, islice(element.ancestors, 4))
        return is_elsewhere(element, around) or any(isinstance(each, Element) and is_teaser(each) for each in holders)

    further = (offer for product in products for offer in graph.nodes(product, "offers")[1:])
    return {id(offer) for offer in islice(further, MAX_PRODUCTS) if is_foreign(microdata.element_of(offer))}


def _subjects(graph: Graph, item: Entity) -> list[Entity]:
    """Return what an item says that its page is about."""
    types = graph.types(item)
    return graph.nodes(item, "mainentity", *(key for kind, key in _SUBJECTS.items() if kind in types))


def _is_product(graph: Graph, node: Entity) -> bool:
    types = graph.types(node)
    return bool(types & _PRODUCTS or (types & _PRODUCTS_WHEN_OFFERED and graph.values(node, "offers")))


def _name(graph: Graph, node: Entity) -> str:
    holders = (node, *graph.nodes(node, "isvariantof")[:1])
    return next(filter(None, (graph.text(each, "name") for each in holders)), "")


def _family(
    graph: Graph, best: Entity, candidates: list[Entity], names: dict[int, str], paths: dict[int, str | None]
) -> set[int]:
    """Return the ids of the product and of its variants, which share its group, or its name and its page."""

    def groups(node: Entity) -> set[object]:
        parents = graph.nodes(node, "isvariantof")[:1]
        codes = [graph.text(each, "inproductgroupwithid", "productgroupid", "@id") for each in parents]
        codes.append(graph.text(node, "inproductgroupwithid", "productgroupid"))
        return {id(node), *map(id, parents + graph.nodes(node, "hasvariant")), *filter(None, codes)}

    def is_twin(node: Entity) -> bool:
        own, other = letters(names[id(best)]), letters(names[id(node)])
        if None in (paths[id(best)], paths[id(node)]):
            return own == other
        # Variants on one page differ only at the end of their names.
        return paths[id(best)] == paths[id(node)] and own[: len(own) // 2] == other[: len(own) // 2]

    family = groups(best)
    for node in candidates:
        if id(best) in (found := groups(node)):
            family |= found
    return {id(node) for node in candidates if is_twin(node) or not family.isdisjoint(groups(node))}


def _merged(row: Product, others: list[Product]) -> Product:
    """Add what another syntax says of the same product."""
    other = others[0]
    if len(others) > 1:
        return filled(row, other, ("name", "brand", "image_url"))
    if row.price == other.price:
        return filled(row, other, (*_DESCRIPTION, "list_price", "currency"))
    return filled(row, other, (*_DESCRIPTION, "currency") if other.price is None else _DESCRIPTION)


def _path(url: str) -> str:
    return unquote(re.split("[?#]", _ORIGIN.sub("", url), maxsplit=1)[0]).rstrip("/").lower()


def _query(url: str) -> set[tuple[str, str]]:
    return set(parse_qsl(url.partition("#")[0].partition("?")[2]))
