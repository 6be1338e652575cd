"""Products of pages that have no markup for them."""

import pytest

from tests.support.shops import BUY, URL, columns, json_ld, offer, product, products_of, tags

PRICE = '<p class="price">€40</p>'
CARDS = "".join(
    f'<li class="product"><a href="/{name}">{name}</a><p class="price">€{price}</p>{BUY}</li>'
    for name, price in (("mug", 5), ("tray", 9), ("pot", 12))
)


@pytest.mark.parametrize(
    ("written", "price", "currency"),
    [
        ("1.299,00 €", 1299, "EUR"),
        ("1&nbsp;299,00&nbsp;€", 1299, "EUR"),
        ("<b>£</b>1,299.50", 1299.5, "GBP"),
        ("CHF 1'299.–", 1299, "CHF"),
        ("R$ 1.299,90", 1299.9, "BRL"),
        ("1 299,- Kč", 1299, "CZK"),
        ("₹1,29,999", 129999, "INR"),
        ("12,900円", 12900, "JPY"),
        ("US$19<sup>99</sup>", 19.99, "USD"),
        ("<b>19</b><i>,99</i> zł", 19.99, "PLN"),
        ("R$ <b>1</b><b>.</b><b>040</b><b>,</b><b>50</b>", 1040.5, "BRL"),
        ("<b>1</b><b>&nbsp;</b><b>040</b> ₽", 1040, "RUB"),
        ("19€99", 19.99, "EUR"),
        ("19<sup>€99</sup> TTC", 19.99, "EUR"),
        ("19€99 TTC", 19.99, "EUR"),
        ("€30 – €50", 30, "EUR"),
        ("19.99", 19.99, None),
        ("1.299 €", 1299, "EUR"),
        ("Rp129.500", 129500, "IDR"),
        ("$12.990", 12990, None),
        ("S/ 1.299", 1299, "PEN"),
        ("12.500 KD", 12.5, "KWD"),
        ("15 000 FCFA", 15000, None),
    ],
)
def test_prices_as_shops_show_them(written, price, currency):
    rows = products_of(f'<p class="price">{written}</p>{BUY}')
    assert columns(rows, "name", "price", "currency", "source") == [("Copper kettle", price, currency, "page")]


@pytest.mark.parametrize(
    ("written", "page", "currency"),
    [
        ("$40", {}, None),
        ("$40", {"url": "https://shop.com.au/kettle"}, "AUD"),
        ("$40", {"lang": "en-CA"}, "CAD"),
        ("$40", {"head": '<script>shop = {"currencyCode": "USD"}</script>'}, "USD"),
        ("40 kr", {"lang": "sv"}, "SEK"),
    ],
)
def test_a_shared_sign_needs_a_country(written, page, currency):
    assert columns(products_of(f'<p class="price">{written}</p>{BUY}', **page), "price", "currency") == [(40, currency)]


@pytest.mark.parametrize(
    "former",
    [
        "<del>€50</del>",
        "<s><b>€50</b></s>",
        '<span style="text-decoration: line-through">€50</span>',
        '<span class="old-price">€50</span>',
        '<span class="price--compare">€50</span>',
        "<span>Was €50</span>",
        "<p>UVP: 50,00 €</p>",
        "<p>Regular price €50</p>",
        "<compare-at-price>€50</compare-at-price>",
    ],
)
def test_a_former_price_is_the_list_price(former):
    for body in (f"{former} {PRICE}", f"{PRICE} {former}"):
        assert columns(products_of(body + BUY), "price", "list_price") == [(40, 50)]


@pytest.mark.parametrize(
    "written",
    ["<del>€50</del> €40", "<del>50€</del> <ins>40€</ins>", "<del>50</del> 40 €", "<b>€40</b> <i>12 in stock</i>"],
)
def test_a_number_beside_a_price_is_not_its_cents(written):
    assert columns(products_of(f'<p class="price">{written}</p>{BUY}'), "price") == [(40,)]


def test_a_price_that_is_struck_out_is_never_the_price():
    assert products_of(f'<del class="price">€50</del>{BUY}') == []


@pytest.mark.parametrize(
    "other",
    [
        '<p class="price">Save €10</p>',
        '<p class="price">€4.90 shipping</p>',
        '<p class="price">€20 / kg</p>',
        '<p class="price">4 x €10</p>',
        '<p class="price">€33.61 excl. VAT</p>',
        '<p class="price" hidden>€7</p>',
        '<p class="shipping-price">€7</p>',
        "<p>Free delivery on orders over €60</p>",
        '<p class="price">Buy 5 for €35 each</p>',
        '<div class="upsell"><p class="price">€7</p></div>',
    ],
    ids=lambda other: other[:45],
)
def test_other_sums_are_not_the_price(other):
    assert columns(products_of(other + PRICE + BUY), "price", "list_price") == [(40, None)]


def test_a_price_without_tax_is_no_reduction():
    body = f'<p class="regular-price">€40</p><p class="price">Ex Tax: €33.61</p>{BUY}'
    assert columns(products_of(body), "price", "list_price") == [(40, None)]


def test_a_list_price_is_taxed_as_the_price_is():
    body = f'<s class="price--withoutTax">€50</s><p class="price--withoutTax">€40</p>{BUY}'
    assert columns(products_of(body), "price", "list_price") == [(40, 50)]


def test_the_cart_and_recommendations_are_left_out():
    above = '<div class="minicart"><b class="price">€7</b></div>'
    assert columns(products_of(f"{PRICE}{BUY}<ul>{CARDS}</ul>", above=above), "price") == [(40,)]


def test_an_sku_marks_a_product_whose_button_is_not_recognised():
    assert columns(products_of(f"<p>SKU: K-12</p>{PRICE}<ul>{CARDS}</ul>"), "sku", "price") == [("K-12", 40)]


@pytest.mark.parametrize(
    ("words", "availability"),
    [("<p>3 in stock</p>", "InStock"), ("<p>Ausverkauft!</p>", "OutOfStock"), ("<p>In stock</p><p>Sold out</p>", None)],
)
def test_availability(words, availability):
    assert columns(products_of(PRICE + words + BUY), "availability") == [(availability,)]


@pytest.mark.parametrize(
    ("body", "page"),
    [
        ("<p>The price of a copper kettle has risen to €40 since spring, and few people still buy one.</p>", {}),
        ('<p>It costs €40.</p><a href="/ad">Buy one from our partner</a>', {}),
        (f"{PRICE}<p>is what the cart costs.</p>", {"head": tags({"og:type": "article"})}),
        (f"<ul>{CARDS}</ul>", {}),
        (f'<div class="price-filter">€5 – €12</div><ul>{CARDS}</ul>', {}),
        ("".join(f'<div><h2>Plan {n}</h2><p class="price">€{n}</p>{BUY}</div>' for n in (5, 9, 12)), {}),
        (PRICE + BUY, {"url": URL.removesuffix("kettle")}),
    ],
    ids=["story", "advertisement", "article", "category", "filter", "plans", "home"],
)
def test_a_page_that_only_names_sums_has_no_product(body, page):
    assert products_of(body, **page) == []


def test_long_runs_of_labels_and_digits_are_passed_over():
    body = f"{PRICE}{BUY}<p>{'ref.' * 15_000}</p><p class='price'>€{'9' * 9000}</p>"
    assert columns(products_of(body), "sku", "price") == [(None, 40)]


@pytest.mark.parametrize(
    "body",
    [
        '<p class="price"><del>50 €</del><i>Le prix initial était : 50 €.</i><ins>40 €</ins></p>',
        '<p class="price"><b>€50</b> <b>€40</b></p>',
        '<p class="price">€50</p><p class="price-sale">€40</p>',
        "<table><tr><td>Price:</td><td>€50</td></tr><tr><td>Our price:</td><td>€40</td></tr></table>",
        '<p class="price"><b>Save 20%</b> <b>€40</b> <s>€50</s></p>',
    ],
    ids=["read aloud", "in a line", "by name", "by label", "badge"],
)
def test_a_sale(body):
    assert columns(products_of(body + BUY), "price", "list_price") == [(40, 50)]


@pytest.mark.parametrize(
    "body",
    [
        '<p class="price">As low as €40</p>',
        '<p class="price">À partir de 40 €</p><p>Option 5 €</p>',
        "<p>Discount price: €40</p>",
        "<p><b>Free shipping</b> <b>€40</b></p>",
        "<button>Add to cart – €40</button>",
        '<table><tr><td>Size 2</td><td class="price">40 €</td><td>12</td></tr></table>',
        '<table><tr><td class="price">€40</td><td>12</td></tr></table>',
        f'<div hidden id="S:1">{PRICE}</div>',
        f'<div class="backdrop-filter group-data-[sale]:line-through">{PRICE}</div>',
        f'<div class="product_cat-accessories shipping-taxable">{PRICE}</div>',
    ],
    ids=lambda body: body[:45],
)
def test_what_is_around_a_price_does_not_hide_it(body):
    assert columns(products_of(body + BUY), "price", "list_price") == [(40, None)]


@pytest.mark.parametrize("blocks", ['<div>€19</div><div class="cents">99</div>', "<div>€19,</div><div>99</div>"])
def test_cents_in_a_block_of_their_own(blocks):
    assert columns(products_of(f'<div class="price">{blocks}</div>{BUY}'), "price") == [(19.99,)]


def test_a_page_without_a_latin_word():
    body = "<p>通常価格：5,500円</p><p>特別価格：4,400円</p><button>カートに入れる</button>"
    assert columns(products_of(body), "price", "list_price") == [(4400, 5500)]


@pytest.mark.parametrize(
    ("words", "availability"),
    [
        (f'<b class="price__badge-sold-out">Sold out</b>{BUY}', None),
        ('<b class="price__badge-sold-out">Sold out</b><button disabled>Sold out</button>', "SoldOut"),
        ("<p>Sofort verfügbar, Lieferzeit: 1-3 Tage</p>", "InStock"),
    ],
)
def test_availability_as_themes_print_it(words, availability):
    assert columns(products_of(PRICE + words), "availability") == [(availability,)]


TEASER = '<div><a href="/mug"><img src="mug.jpg"><b>Mug</b></a><p>SKU: M-1</p><p class="price">€5</p></div>'


def test_a_single_recommendation_gives_neither_its_price_nor_its_sku():
    rows = products_of(f"{BUY}<div>{TEASER}</div>", head=json_ld(product(offers=offer(None, availability="InStock"))))
    assert columns(rows, "price", "sku") == [(None, None)]
    assert columns(products_of(f"<div>{PRICE}{BUY}{TEASER}</div>"), "price", "sku") == [(40, None)]


@pytest.mark.parametrize(
    ("words", "sku"),
    [("<b>SKU</b><div>K-12</div>", "K-12"), ("Shop item number: 412", "412"), ("Usa el código: VERANO20", None)],
)
def test_skus(words, sku):
    assert columns(products_of(f"{PRICE}{BUY}<div>{words}</div>"), "sku") == [(sku,)]
