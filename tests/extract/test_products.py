"""Products in markup."""

import json
import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lexicon_pipelines import extract_products
from lexicon_pipelines.extract.offers import MAX_PRODUCTS, Product
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.extract.structured_data import find_structured_data
from tests.support.shops import BUY, URL, columns, json_ld, offer, product, products_of, shop_page, tags

KETTLE = Product(
    URL, "Copper kettle", "K1", "4006381333931", "Hearth", 39.9, None, "EUR", "InStock", "https://shop.test/k.jpg"
)
MICRODATA = """<div itemscope itemtype="https://schema.org/Product"><b itemprop="name">{}</b>
    <p itemprop="offers" itemscope itemtype="https://schema.org/Offer"><i itemprop="price">{}</i></p></div>"""
GROUP = {
    "@type": "ProductGroup",
    "name": "Copper kettle",
    "brand": "Hearth",
    "hasVariant": [
        {"@type": "Product", "sku": "S", "offers": offer(30, availability="OutOfStock", url="?variant=1")},
        {"@type": "Product", "sku": "M", "offers": offer(40, availability="InStock", url="?variant=2")},
        {"@type": "Product", "sku": "L", "offers": offer(50, availability="InStock", url="?variant=3")},
    ],
}


def declared(data, *names, **page):
    return columns(products_of(head=json_ld(data), **page), *names)


def test_json_ld():
    data = product(
        sku="K1",
        gtin13="4006381333931",
        brand={"@type": "Brand", "name": "Hearth"},
        image=[{"@type": "ImageObject", "url": "/k.jpg"}],
        offers=offer("39.90", availability="https://schema.org/InStock"),
    )
    assert [vars(row) for row in products_of(head=json_ld(data))] == [vars(KETTLE) | {"source": "json-ld"}]


def test_microdata():
    body = """<div itemscope itemtype="http://schema.org/Product" itemref="maker">
        <b itemprop="name">Copper kettle</b><img itemprop="image" src="k.jpg"><i itemprop="sku">K1</i>
        <meta itemprop="gtin13" content="4006381333931">
        <div itemprop="offers" itemscope itemtype="http://schema.org/Offer">
          <span itemprop="price" content="39.90">nearly forty</span><meta itemprop="priceCurrency" content="EUR">
          <link itemprop="availability" href="http://schema.org/InStock">
        </div></div><a id="maker" itemprop="brand" href="/hearth">Hearth</a>"""
    assert [vars(row) for row in products_of(body)] == [vars(KETTLE) | {"source": "microdata"}]


def test_opengraph():
    named = {"retailer_item_id": "K1", "ean": "4006381333931", "brand": "Hearth", "availability": "in stock"}
    named |= {"price:amount": "49,90", "sale_price:amount": "39,90", "price:currency": "EUR"}
    head = tags({"og:type": "product", "og:image": "/k.jpg"} | {f"product:{key}": named[key] for key in named})
    assert [vars(row) for row in products_of(head=head)] == [vars(KETTLE) | {"list_price": 49.9, "source": "opengraph"}]


def test_syntaxes_give_one_row_and_fill_each_others_gaps():
    head = json_ld(product(offers=offer(39.9))) + tags({"og:type": "product", "product:brand": "Hearth"})
    rows = products_of(MICRODATA.format("Copper kettle", "39.90"), head=head)
    assert columns(rows, "price", "brand", "source") == [(39.9, "Hearth", "json-ld")]


@pytest.mark.parametrize(("shown", "expected"), [("€35", (35, "opengraph")), ("€20", (40, "json-ld"))])
def test_the_shown_price_decides_between_syntaxes(shown, expected):
    head = json_ld(product(offers=offer(40))) + tags({"product:price:amount": 35, "product:price:currency": "EUR"})
    assert columns(products_of(f'<p class="price">{shown}</p>', head=head), "price", "source") == [expected]


@pytest.mark.parametrize(
    ("written", "currency", "expected"),
    [
        (1299, "eur", (1299, "EUR")),
        ("1299.00", "€", (1299, "EUR")),
        ("1.299,00", "EUR", (1299, "EUR")),
        ("1\xa0299,00 €", None, (1299, "EUR")),
        ("£1,299.00", None, (1299, "GBP")),
        ("1&nbsp;299,00&#8364;", None, (1299, "EUR")),
        ('<span class="h3">&#163;40.00</span>', None, (40, "GBP")),
        ("1'299.50", "CHF", (1299.5, "CHF")),
        ("12.990", "CLP", (12990, "CLP")),
        ("12.990", "KWD", (12.99, "KWD")),
        (19.990000000000002, "USD", (19.99, "USD")),
        (0, "EUR", (0, "EUR")),
        *((bad, "EUR", (None, "EUR")) for bad in ("on request", -5, "-5", True, 1e300, "1e999", "NaN", "9" * 5000)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_prices_as_shops_write_them(written, currency, expected):
    assert declared(product(offers=offer(written, priceCurrency=currency)), "price", "currency") == [expected]


@pytest.mark.parametrize(("query", "order"), [("", "MSL"), ("?variant=3", "LSM"), ("?variant=1&ref=a", "SML")])
def test_the_selected_variant_is_first_or_else_one_in_stock(query, order):
    prices = {"S": 30, "M": 40, "L": 50}
    expected = [(sku, prices[sku], "Copper kettle", "Hearth") for sku in order]
    assert declared(GROUP, "sku", "price", "name", "brand", url=URL + query) == expected


def test_variants_that_point_to_their_group():
    group = {"@type": "ProductGroup", "@id": "#group", "name": "Copper kettle"}
    members = [
        {"@type": "Product", "isVariantOf": {"@id": "#group"}, "size": size, "offers": offer(price)}
        for size, price in (("1 l", 30), ("2 l", 40))
    ]
    assert declared([group, *members], "name", "price") == [("Copper kettle - 1 l", 30), ("Copper kettle - 2 l", 40)]


def test_offers_keep_their_order_and_a_repeated_one_counts_once():
    offers = [offer(50, sku="L"), offer(30, sku="S"), offer(50, sku="L"), offer(35, sku="S", priceCurrency="USD")]
    expected = [("L", 50, "EUR"), ("S", 30, "EUR"), ("S", 35, "USD")]
    assert declared(product(offers=offers), "sku", "price", "currency") == expected


def test_sizes_that_nothing_tells_apart_are_in_stock_if_one_is():
    offers = [offer(30, availability=state) for state in ("OutOfStock", "InStock", "OutOfStock")]
    assert declared(product(offers=offers), "price", "availability") == [(30, "InStock")]


def test_an_aggregate_offer_gives_its_offers_or_else_its_lowest_price():
    aggregate = {"@type": "AggregateOffer", "lowPrice": "30", "highPrice": "50", "priceCurrency": "EUR"}
    assert declared(product(offers=aggregate), "price", "currency") == [(30, "EUR")]
    aggregate["offers"] = [{"price": 35}, {"price": 50}]
    assert declared(product(offers=aggregate), "price", "currency") == [(35, "EUR"), (50, "EUR")]


@pytest.mark.parametrize(
    ("other", "list_price"),
    [
        ({"price": 50, "priceType": "https://schema.org/StrikethroughPrice"}, 50),
        ({"price": 35, "validForMemberTier": {"@id": "#gold"}}, None),
        ({"price": 35, "eligibleQuantity": {"minValue": 10}}, None),
        ({"price": 20, "referenceQuantity": {"value": 1, "unitCode": "KGM"}}, None),
        ({"price": 33.6, "valueAddedTaxIncluded": False}, None),
        ({"price": 5, "@type": "DeliveryChargeSpecification"}, None),
    ],
)
def test_price_specifications(other, list_price):
    offers = {"@type": "Offer", "priceSpecification": [other, {"price": "40.00", "priceCurrency": "EUR"}]}
    assert declared(product(offers=offers), "price", "list_price", "currency") == [(40, list_price, "EUR")]


def test_references_are_followed_across_blocks():
    graph = [
        {"@type": "ItemPage", "mainEntity": {"@id": "#it"}},
        product(brand={"@id": "#maker"}, offers=[{"@id": "#offer"}]) | {"@id": "#it"},
    ]
    others = [offer(40) | {"@id": "#offer"}, {"@id": "#maker", "@type": "Brand", "name": "Hearth"}]
    assert columns(products_of(head=json_ld({"@graph": graph}) + json_ld(others)), "price", "brand") == [(40, "Hearth")]


def test_an_offer_may_hold_its_product():
    assert declared(offer(40, itemOffered=product(sku="K1")), "sku", "price") == [("K1", 40)]


def test_broken_json_is_mended():
    block = '{"@type": "Product", "name": "Copper kettle", "description": "9" wide", "offers": {"price": "40",},}'
    assert declared(block, "price") == [(40,)]


@pytest.mark.parametrize(
    "properties",
    [
        '"offers": {"price": 39,90}',
        '"gtin12": 012345678905, "offers": {"price": 39.9}',
        '"sku": 12 "brand": {"name": "Hearth"} "offers": [{"price": 39.9}{"price": 39.9}]',
        '"offers": {"0": {"priceSpecification": {"0": {"price": 39.9}, "priceCurrency": "EUR"}}}',
    ],
)
def test_what_templates_misprint(properties):
    assert declared(f'{{"@type": "Product", "name": "Copper kettle", {properties}}}', "price") == [(39.9,)]


def test_the_variant_whose_price_is_shown_is_first():
    rows = products_of('<p class="price">€50</p>', head=json_ld(GROUP))
    assert columns(rows, "sku") == [("L",), ("M",), ("S",)]


@pytest.mark.parametrize(
    ("prices", "shown", "expected"),
    [((3000, 4000), "30,00 €", [30, 40]), (("1.299", "1.499", 999), "1.299,00 €", [1299, 1499, 999])],
)
def test_all_variants_are_scaled_alike(prices, shown, expected):
    head = json_ld(product(offers=[offer(price, sku=f"K{price}") for price in prices]))
    assert [row.price for row in products_of(f'<p class="price">{shown}</p>', head=head)] == expected


def test_a_variant_that_is_named_by_its_size_takes_the_products_name():
    group = GROUP | {"hasVariant": [product("XL", offers=offer(30))]}
    assert declared(group, "name") == [("Copper kettle - XL",)]


def test_a_shop_that_calls_itself_a_product_for_its_rating_is_none():
    head = json_ld(product("Hearth", aggregateRating={"ratingValue": 5}))
    assert products_of(head=head, heading="About us") == []
    assert columns(products_of(f'<p class="price">€40</p>{BUY}', head=head), "name") == [("Copper kettle",)]


def test_names_without_spaces_are_compared():
    data = [product("マグ", offers=offer(5)), product("銅のやかん 1.5L", offers=offer(40))]
    assert declared(data, "price", heading="送料無料銅のやかん1.5L") == [(40,)]


@pytest.mark.parametrize("name", ["about", "mainContentOfPage"])
def test_a_page_may_hold_its_product(name):
    assert declared({"@type": "WebPage", name: product(offers=offer(40))}, "price") == [(40,)]


def test_the_vocabulary_before_schema_org():
    body = MICRODATA.replace("schema.org", "data-vocabulary.org").replace("offers", "offerDetails")
    assert columns(products_of(body.format("Copper kettle", 40)), "price", "source") == [(40, "microdata")]


@pytest.mark.parametrize("card", ['<div class="related">{}</div>', '<div><a href="/mug"><img>Mug</a>{}</div>'])
def test_the_offers_of_recommendations_within_the_products_scope_are_left_out(card):
    other = card.format('<p itemprop="offers" itemscope><i itemprop="price">5</i></p>')
    body = MICRODATA.format("Copper kettle", 40).removesuffix("</div>") + other + "</div>"
    assert columns(products_of(body), "price") == [(40,)]


MUG, TRAY = product("Tin mug", offers=offer(5)), product("Oak tray", offers=offer(9))


@pytest.mark.parametrize(
    "data",
    [
        product(offers=offer(40), isRelatedTo=[MUG], isSimilarTo=TRAY),
        [MUG, product(offers=offer(40)), TRAY],
        [{"@type": "ItemList", "itemListElement": [{"item": MUG}]}, product(offers=offer(40))],
        [product("Copper kettle lid", url="/lid", offers=offer(5)), product(url="/kettle", offers=offer(40))],
    ],
)
def test_related_products_are_not_the_pages(data):
    assert declared(data, "name", "price") == [("Copper kettle", 40)]


def test_related_microdata_is_not_taken_for_a_product_that_has_none():
    body = f'<p class="price">€40</p>{BUY}<div class="related">{MICRODATA.format("Copper kettle", 5)}</div>'
    assert columns(products_of(body), "price", "source") == [(40, "page")]


@pytest.mark.parametrize(
    "head",
    [
        json_ld([MUG, TRAY]),
        json_ld({"@type": "ItemList", "itemListElement": [MUG, TRAY]}),
        json_ld([{"@type": "CollectionPage"}, MUG]),
        json_ld([{"@type": "NewsArticle", "headline": "Our kitchen"}, MUG]),
        json_ld({"@type": "Event", "name": "Our kitchen", "offers": offer(12)}),
        tags({"og:type": "product.group", "og:price:amount": 5}),
        tags({"og:type": "article", "product:price:amount": 1, "product:price:currency": "EUR"}),
    ],
    ids=["products", "list", "collection", "article", "event", "group", "token price"],
)
def test_a_page_that_lists_or_mentions_products_has_none(head):
    assert products_of(head=head, heading="Our kitchen") == []


@pytest.mark.parametrize(
    ("offers", "shown", "expected"),
    [
        (None, "€40", (40, None, "page")),
        (offer(40), "<del>€50</del> €40", (40, 50, "json-ld")),
        (offer(50), "<del>€50</del> €40", (40, 50, "page")),
        (offer(4000), "€40.00", (40, None, "json-ld")),
        (offer("1.299"), "1.299,00 €", (1299, None, "json-ld")),
        (offer(0, availability="OutOfStock"), "", (None, None, None)),
    ],
)
def test_markup_is_corrected_by_what_is_shown(offers, shown, expected):
    rows = products_of(f'<p class="price">{shown}</p>', head=json_ld(product(offers=offers)))
    assert columns(rows, "price", "list_price", "source") == [expected]


def test_cycles_of_references_end():
    one, two = {"@id": "#1"}, {"@id": "#2"}
    data = [
        product(hasVariant=[one], isVariantOf=one, brand=one, offers=two) | one,
        offer(40, offers=two, itemOffered=one, priceSpecification=two) | two,
    ]
    assert declared(data, "price") == [(40,)]


def test_deep_values_are_not_compared():
    deep = "[" * 1000 + "]" * 1000
    data = [
        product(hasVariant=[{"sku": "S"}], offers=offer(40, lowPrice="DEEP", highPrice="DEEP")),
        *[{"@id": "#1", "name": "DEEP"}] * 2,
    ]
    assert declared(json.dumps(data).replace('"DEEP"', deep), "price") == [(40,)]


def test_the_first_of_thousands_of_offers_are_kept():
    data = product(offers=[offer(price, sku=f"K{price}") for price in range(1, 3000)])
    assert declared(data, "price") == [(price,) for price in range(1, MAX_PRODUCTS + 1)]


def test_values_are_fit_to_store():
    data = product("Copper\0 ket\ud800tle", sku="K" * 9000, image="javascript:x", offers=offer(float("nan")))
    assert declared(data, "name", "sku", "image_url", "price") == [("Copper kettle", "K" * 500, None, None)]


@pytest.mark.parametrize(
    "body", [b"", b"\xff\xfe\0", b"%PDF-1.7 price cart", "<h1>\ud800 price", b"<div>" * 5000], ids=len
)
def test_what_is_no_page_has_no_product(body):
    assert extract_products(body, URL) == []


KEYS = [
    "@id",
    "@type",
    "@value",
    "@graph",
    "name",
    "sku",
    "gtin13",
    "url",
    "image",
    "brand",
    "offers",
    "price",
    "lowPrice",
    "priceCurrency",
    "availability",
    "priceSpecification",
    "priceType",
    "referenceQuantity",
    "hasVariant",
    "isVariantOf",
    "itemOffered",
    "mainEntity",
    "isRelatedTo",
]
WORDS = ["#1", "#2", "Product", "ProductGroup", "Offer", "Copper kettle", "9,5", "\0\ud800", "//[", "", None, 10**30]
VALUES = st.recursive(
    st.sampled_from(WORDS) | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=5),
    max_leaves=12,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=5), VALUES)
def test_any_json_gives_values_that_can_be_stored(properties, beside):
    html = shop_page(head=json_ld([product(offers=offer(1)) | properties, beside]))
    stored = [
        [vars(row) for row in extract_products(html, URL)],
        json.loads(find_structured_data(Page(html, URL)) or "0"),
    ]
    assert b"\\u0000" not in json.dumps(stored, allow_nan=False, ensure_ascii=False).encode()


def test_another_process_gives_the_same_rows_and_loads_nothing_heavy():
    code = f"""import sys, lexicon_pipelines
assert "turbohtml" not in sys.modules
print(lexicon_pipelines.extract_products(sys.stdin.buffer.read(), {URL!r}))
assert not {{"pandas", "pyarrow", "sqlalchemy", "dagster", "pydantic", "numpy"}} & sys.modules.keys()"""
    html, environment = shop_page(head=json_ld(GROUP)), os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code], input=html, env=environment)
    assert printed.decode().strip() == repr(extract_products(html, URL))
