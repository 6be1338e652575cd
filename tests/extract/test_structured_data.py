import json

from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.extract.structured_data import MAX_COLUMN_BYTES, find_structured_data
from tests.support.shops import URL, json_ld, offer, product, shop_page

RECIPE = {"@context": "https://schema.org", "@type": "Recipe", "name": "Tea", "recipeIngredient": ["water", "tea"]}
JOB, EVENT = {"@type": "JobPosting", "title": "Smith"}, {"@type": "Event", "name": "Fair"}


def column(body):
    return find_structured_data(Page(shop_page(body), URL))


def items(body):
    return json.loads(column(body))


def test_blocks_lists_and_graphs_give_one_list():
    graph = {"@context": "https://schema.org", "@graph": [JOB, EVENT]}
    assert items(json_ld([RECIPE]) + json_ld(graph) + json_ld(RECIPE)) == [RECIPE, JOB, EVENT]


def test_microdata_has_the_form_of_json_ld():
    body = """<div itemscope itemtype="https://schema.org/Event"><a itemprop="url" href="/fair">Fair</a>
        <time itemprop="startDate" datetime="2025-05-01">May Day</time>
        <i itemprop="performer">Ada</i><i itemprop="performer">Bo</i>
        <p itemprop="location" itemscope itemtype="https://schema.org/Place"><b itemprop="name"> Town\n hall</b>"""
    assert items(body) == [
        {
            "@context": "https://schema.org",
            "@type": "Event",
            "url": "https://shop.test/fair",
            "startDate": "2025-05-01",
            "performer": ["Ada", "Bo"],
            "location": {"@type": "Place", "name": "Town hall"},
        }
    ]


def test_a_page_without_items_of_schema_org_has_null():
    other = json_ld({"@context": "https://other.test/", "@type": "Note"}) + json_ld("{broken") + json_ld([1, None])
    assert column(other + '<p itemscope itemtype="https://other.test/Note">') is None


def test_the_order_of_keys_and_spacing_make_no_difference():
    assert column(json_ld(json.dumps(dict(reversed(RECIPE.items())), indent=2))) == column(json_ld(RECIPE))


def test_an_item_that_does_not_fit_is_left_out_whole():
    room = MAX_COLUMN_BYTES - len(column(json_ld(JOB | {"description": ""})))
    assert len(column(json_ld(JOB | {"description": "x" * room}))) == MAX_COLUMN_BYTES
    assert items(json_ld([JOB | {"description": "x" * (room + 1)}, EVENT])) == [EVENT]


def test_a_huge_item_does_not_cost_those_after_it():
    assert items(json_ld([product(offers=[offer(1)] * 30_000), EVENT])) == [EVENT]


def test_what_json_or_a_database_cannot_hold_is_replaced():
    data = EVENT | {"name": "F\0a\ud800ir", "a\0": float("nan"), "b": 10**30}
    assert items(json_ld(data)) == [EVENT | {"a": None, "b": str(10**30)}]


def test_deep_nesting_is_cut():
    assert column(json_ld(json.dumps(EVENT | {"a": "DEEP"}).replace('"DEEP"', "[" * 900 + "]" * 900))).count("[") == 33


def test_microdata_that_multiplies_or_holds_itself_ends():
    start = '<div itemscope itemtype="https://schema.org/Event"'
    cycle = f'{start} id="a" itemprop="x" itemref="b"></div>{start} id="b" itemprop="x" itemref="a"></div>'
    multiplied = f"{start}>" + '<div itemprop="a b c d e" itemscope itemtype="Thing">' * 30
    assert items(json_ld(JOB) + cycle + multiplied) == [JOB]
