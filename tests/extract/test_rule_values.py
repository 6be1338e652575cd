import json

import pytest

from lexicon_pipelines.config.settings import SiteSettings
from lexicon_pipelines.crawling.rules import PageRules
from lexicon_pipelines.extract.metadata import find_metadata
from lexicon_pipelines.extract.page import Page, Rule
from lexicon_pipelines.extract.rule_values import values_of

URL = "https://shop.test/p/stove"


def extracted(body, rules, method="http"):
    settings = SiteSettings(steps=[{"name": "page", "type": "scrape", "method": method, "selectors": rules}])
    options = PageRules(settings, {}, settings.steps[0]).for_page(URL).options
    return find_metadata(Page(body.encode(), URL, {"content-type": "text/html; charset=utf-8"}, options))


def value(body, selector, **rule):
    return extracted(body, {"x": {"selector": selector, **rule}}).fields.get("x")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<p>1.299,00&nbsp;€</p>", "1299"),
        ("<p>from $1,200.50</p>", "1200.5"),
        ("<p>0,00 €</p>", "0"),
        ("<p>100</p>", "100"),
        ("<p content=9.90>nine</p>", "9.9"),
        ("<p>Sold out</p><p>7</p>", "7"),
        ("<p>Sold out</p>", None),
        ("<p>$19<sup>99</sup></p>", "19.99"),
        ("<p>1.299<span class=cents>50</span> €</p>", "1299.5"),
        ("<p>1 299, <sup>50 €</sup></p>", "1299.5"),
        ("<p>19<sup>€99</sup></p>", "19.99"),
        ("<p><b>38</b> <b>40</b></p>", "38"),
        ("<p>19 <small>20% off</small></p>", "19"),
        ("<p>19 <small>12 months</small></p>", "19"),
        ("<p><del>20</del><ins>15</ins></p>", "15"),
        ("<p>was <s>20</s></p>", "20"),
        ("<html lang=de><p>1,250 kg</p>", "1.25"),
        ("<html lang=en><p>1,250 kg</p>", "1250"),
    ],
)
def test_a_number(body, expected):
    assert value(body, "p", type="number") == expected


def test_a_struck_out_price_is_still_there_for_other_rules():
    rules = {name: {"selector": each, "type": "number"} for name, each in {"now": "p", "was": "del"}.items()}
    assert extracted("<p><del>20</del> 15</p>", rules).fields == {"now": "15", "was": "20"}


def test_xpaths_own_number_is_not_ambiguous():
    assert value("<p>1.299</p>", "number(//p)", type="number") == "1.299"
    assert value("<p>none</p>", "number(//p)", type="number") is None


@pytest.mark.parametrize(
    ("body", "selector", "expected"),
    [
        ("<a href='../m.pdf#page=2'>Manual</a>", "a", "https://shop.test/m.pdf#page=2"),
        ("<base href='//cdn.test/x/'><a href='a b.pdf'>Manual</a>", "a::attr(href)", "https://cdn.test/x/a%20b.pdf"),
        ("<a href=/big><img src=s.png></a>", "img", "https://shop.test/p/s.png"),
        ("<img src=/blank.gif data-src=/s.png>", "img", "https://shop.test/s.png"),
        ("<img src='data:image/gif,' srcset='/1.png 1x, /2.png 2x'>", "img", "https://shop.test/1.png"),
        ("<meta name=image content=/s.png>", "meta", "https://shop.test/s.png"),
        ("<p><img src=/icon.png><a href=/m>Manual</a></p>", "p", "https://shop.test/m"),
        ("<p><img src=/s.png></p>", "p", "https://shop.test/s.png"),
        ("<a href=/m><b>Manual</b></a>", "b", "https://shop.test/m"),
        ("<p> https://maker.test/stove </p>", "p", "https://maker.test/stove"),
        ("<p> m.pdf </p>", "p::text", "https://shop.test/p/m.pdf"),
        ("<a href=#>1</a><a href='javascript:f()'>2</a><a href=''>3</a><a href=/m>4</a>", "a", "https://shop.test/m"),
        ("<p>None</p>", "p", None),
        ("<p>No manual</p>", "p::text", None),
    ],
)
def test_a_url(body, selector, expected):
    assert value(body, selector, type="url") == expected


def test_all_keeps_every_match_that_fits_of_the_first_selector_that_has_one():
    body = '<b>-</b><ul><li>38<li><a href=/s>40,5 "é"</a><li><li>n/a<li>38</ul><i>1</i>'
    assert value(body, ["b", "li", "i"], type="number", all=True) == "[38,40.5,38]"
    assert json.loads(value(body, "li", all=True)) == ["38", '40,5 "é"', "n/a", "38"]
    assert json.loads(value(body, "li", type="url", all=True)) == ["https://shop.test/s"]
    assert value(body, "b", type="number", all=True) is None


def test_a_list_may_be_long_but_not_endless():
    assert json.loads(value("<p>7</p>" * 1500, "p", type="number", all=True)) == [7] * 1500
    assert len(json.loads(value("<div>" * 50 + "a" * 400_000, "div", all=True))) == 3


def test_the_canonical_url_can_be_an_elements_link():
    found = extracted("<a href='/stove#top'>Permalink</a>", {"canonical_url": {"selector": "a", "type": "url"}})
    assert found.canonical_url == "https://shop.test/stove"


def test_types_in_an_apis_response():
    body = json.dumps({"prices": [True, {"id": 3}, 1.299, "1.299,50 €", 1e21], "images": [5, "/a.png", "/b.png"]})
    rules = {
        "price": {"selector": "prices", "type": "number"},
        "prices": {"selector": "prices", "type": "number", "all": True},
        "image": {"selector": "images", "type": "url"},
    }
    assert extracted(body, rules, "api").fields == {
        "price": "1.299",
        "prices": f"[1.299,1299.5,{10**21}]",
        "image": "https://shop.test/a.png",
    }


@pytest.mark.parametrize("struck", ['style="text-decoration: line-through"', 'class="line-through"'])
def test_a_number_that_a_style_strikes_out_is_passed_over(struck):
    page = Page(f"<p><b {struck}>$50</b> $40</p>".encode(), "https://shop.test/")
    assert list(values_of(Rule("price", "p", "domain", "number"), page)) == ["40"]
