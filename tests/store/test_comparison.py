"""The rules for single values. tests/crawling/test_change_history.py has what whole crawls record."""

import pytest

from lexicon_pipelines.store.comparison import Comparison, Version

ROW = dict.fromkeys(("description", "author", "date", "canonical_url", "fields", "unlisted_in", "last_good_url")) | {
    "status": "done",
    "listed": True,
    "is_new": False,
    "is_missing": False,
    "final_url": "https://a.test/a",
    "content_type": "text/html",
    "title": "Kettle",
    "html_title": "Kettle",
    "noindex": False,
    "word_count": 1,
    "text_digest": b"1",
    "added_columns": "word_count",
    "rules_digest": "",
    "extracted_by": '{"": "1", "text": "1", "products": "1"}',
}


def differences(old, new, comparison=None):
    def version(given):
        return Version(ROW | given, given.get("text"), given.get("products", ()))

    return list((comparison or Comparison()).differences(version(old), version(new)))


def offer(sku, price, name="Kettle", currency="EUR"):
    return {"sku": sku, "name": name, "price": price, "currency": currency, "availability": None}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([offer("A", 1.0), offer("B", 2.0)], [offer("B", 2.0), offer("A", 1.0)], []),
        ([offer("A", 1.0), offer("B", 2.0)], [offer("B", 2.5), offer("A", 1.0, "Renamed")], [("B", "2", "2.5")]),
        (
            [offer(None, 1.0, "S"), offer(None, 2.0, "L")],
            [offer(None, 3.0, "L"), offer(None, 1.0, "S")],
            [("L", "2", "3")],
        ),
        ([offer(None, 1.0)], [offer("A", 1.0)], []),
        ([offer(None, 1.0)], [offer(None, 1.0, "Renamed")], []),
        ([offer("A", 1.0)], [offer("B", 1.0)], [("B", None, "1"), ("A", "1", None)]),
        ([offer("A", 1.0), offer("A", 5.0)], [offer("A", 5.0), offer("A", 2.0)], [("A", "1", "2")]),
        ([offer("A", 1.0)], [offer("A", 9.0, currency="SEK")], [("A", "1", None), ("A", None, "9")]),
        ([offer("A", 1.0, currency=None)], [offer("A", 1.0)], []),
        ([], [offer("A", 0.00001)], [("A", None, "0.00001")]),
    ],
)
def test_products_are_compared_by_sku_or_else_by_name(old, new, expected):
    found = differences({"products": old}, {"products": new})
    assert [(each.item, each.old, each.new) for each in found] == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({10: "In", 15: "In"}, {10: "In", 15: "Out"}, [("In", "Out")]),
        ({10: "In", 12: "In", 15: "Out"}, {10: "In", 12: "Out", 15: "Out"}, [("In", "Out")]),
        ({10: "In", 15: "Out"}, {10: "Out", 15: "In"}, [("In", "Out"), ("Out", "In")]),
        ({10: "In", 15: "In"}, {10: "Out", 15: "Out"}, [("In", "Out")]),
        ({10: "In", 20: "Out"}, {5: "In", 10: "Out"}, []),
        ({10: "In"}, {12: "Out"}, [("In", "Out")]),
    ],
)
def test_variants_with_one_name_and_no_sku_sell_out_one_by_one(old, new, expected):
    def version(states):
        return {"products": [offer(None, price) | {"availability": state} for price, state in states.items()]}

    found = differences(version(old), version(new))
    assert [(each.old, each.new) for each in found if each.field == "product.availability"] == expected


@pytest.mark.parametrize(
    ("field", "old", "new", "is_change"),
    [
        ("final_url", "https://a.test/a", "https://a.test/b", True),
        ("final_url", "https://a.test/a?visit=x", "https://a.test/a?visit=y", False),
        ("final_url", f"https://a.test/{'a1' * 12}/a", f"https://a.test/{'b2' * 12}/a", False),
        ("canonical_url", "https://a.test/?p=1", "https://a.test/?p=2", True),
        ("canonical_url", "https://a.test/?t=1700000000", "https://a.test/?t=1700000060", False),
        ("noindex", None, False, False),
        ("description", "Two  words", "Two words", False),
        ("description", "Seen 3 days ago", "Seen 2 weeks ago", False),
        ("text", "One\nparagraph", "One paragraph", False),
        ("text", "Ships in 3 days", "Ships in 5 days", True),
    ],
)
def test_noise_in_a_value_is_no_change(field, old, new, is_change):
    assert [each.field for each in differences({field: old}, {field: new})] == [field] * is_change


def test_ignored_lines_are_left_out_of_a_diff():
    [found] = differences({"text": "7 readers\nOld"}, {"text": "9 readers\nNew"}, Comparison([r"\d readers"]))
    assert found.diff == "--- old\n+++ new\n@@ -1 +1 @@\n-Old\n+New\n"


@pytest.mark.parametrize(("digest", "kind"), [("", "changed"), ("other", "reextracted")])
def test_a_row_that_does_not_name_its_extractors_is_judged_by_all_its_rules(digest, kind):
    [found] = differences({"extracted_by": None}, {"author": "Ann", "rules_digest": digest})
    assert (found.kind, found.field) == (kind, "author")
