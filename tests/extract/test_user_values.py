import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas
import pytest

from lexicon_pipelines.base.errors import LexiconError
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.extract.user_values import values_from

PAGE = Page("<meta charset=latin1><b>Café</b>", "http://a.test/p/1", {"X-Stock": "3"})
CYCLE = []
CYCLE.append(CYCLE)


def test_a_page_is_built_from_text_or_bytes():
    assert (PAGE.css("b::text").get(), PAGE.xpath("//b/text()").get()) == ("Café", "Café")
    assert (PAGE.headers["x-stock"], PAGE.headers.get("X-STOCK"), "Server" in PAGE.headers) == ("3", "3", False)
    assert Page(b"<b>Caf\xe9", headers={"Content-Type": "text/html; charset=latin1"}).html == "<b>Café"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (" a\n b\x00\ud800 ", "a b"),
        (PAGE.selector.root.xpath("//b/text()")[0], "Café"),
        (0, "0"),
        (100, "100"),
        (4.0, "4"),
        (1e-7, "0.0000001"),
        (Decimal("19.90"), "19.9"),
        (np.float64(0.5), "0.5"),
        (np.array([1, 2]), "[1,2]"),
        (False, "false"),
        (dt.date(2024, 3, 1), "2024-03-01"),
        (["é\x00", 1.50, None, {2: (True,)}], '["é",1.5,null,{"2":[true]}]'),
        ({"b", "a"}, '["a","b"]'),
        *[(nothing, None) for nothing in (None, " ", [], {}, float("nan"), pandas.NA, pandas.NaT)],
    ],
)
def test_a_value_becomes_text(value, text):
    fields = pickle.loads(pickle.dumps(values_from({"x": value}, PAGE, "")["fields"]))
    assert fields == ({"x": text} if text else {})


def test_built_in_fields_are_read_as_a_rules_values_are():
    result = {"title": 7, "author": ["Ada", "Bo", "Ada"], "date": dt.date(2024, 3, 1), "canonical_url": "../x"}
    values = values_from(result | {"status": "new"}, PAGE, "")
    assert [values[name] for name in result] == ["7", "Ada; Bo", dt.date(2024, 3, 1), "http://a.test/x"]
    assert values["fields"] == {"status": "new"}
    invalid = {"date": "soon", "canonical_url": "mailto:a@a.test", "title": ""}
    assert values_from(invalid, PAGE, "") == values_from(None, PAGE, "") == {"fields": {}, "sources": {}}


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (["a"], "its result is of type list; return a dict"),
        ({"x": PAGE.css("b")}, r"x holds a value of type Selector; call \.get\(\)"),
        ({"x": b"a"}, "x holds a value of type bytes"),
        ({1: "a"}, "a field's name is text"),
        ({"x": "a" * 600_000, "y": ["a" * 1000] * 401}, "with y, its values pass the limit of 1,000,000"),
        ({"x": Decimal("1e999999")}, "more than 1,000 digits"),
        ({"x": CYCLE}, "nested more than"),
        (dict.fromkeys(map(str, range(1001))), "limit of 1,000 fields"),
    ],
)
def test_a_wrong_result_is_explained(result, cause):
    with pytest.raises(LexiconError, match=cause):
        values_from(result, PAGE, "")
