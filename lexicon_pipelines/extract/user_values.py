"""Turns what a user's extractor returns into a page's values, as if rules had found them."""

import datetime as dt
import json
from collections.abc import Mapping, Set
from dataclasses import asdict, is_dataclass
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from lexicon_pipelines.base.errors import LexiconError
from lexicon_pipelines.extract.document import Document
from lexicon_pipelines.extract.metadata import COLUMNS_WITH_RULES, field_value
from lexicon_pipelines.extract.page import Page, Values
from lexicon_pipelines.extract.rule_values import number_as_text
from lexicon_pipelines.extract.text import tidy

MAX_FIELDS = 1000
MAX_NAME_CHARS = 200
MAX_CHARS = 1_000_000  # of all values of one function on one page
_MAX_DIGITS = 1000
_MAX_DEPTH = 50


def values_from(result: object, page: Page, source: str) -> Values:
    """Return the built-in columns and the `fields` of a result, and the `sources` of both."""
    if result is None:
        result = {}
    if not isinstance(result, Mapping):
        raise LexiconError(
            f"its result is of type {type(result).__name__}; return a dict such as {{'price': 4}}, or None"
        )
    if len(result) > MAX_FIELDS:
        raise LexiconError(f"it returned more than the limit of {MAX_FIELDS:,} fields")
    values: Values = {"fields": {}, "sources": {}}
    cleaner = _Cleaner()
    for key, raw in result.items():
        if not (isinstance(key, str) and 0 < len(name := tidy(key)) <= MAX_NAME_CHARS):
            raise LexiconError(f"a field's name is text of 1 to {MAX_NAME_CHARS} characters, and not {key!r:.50}")
        value = cleaner.clean(raw, name)
        if name in COLUMNS_WITH_RULES:
            texts = filter(None, map(_as_text, value if isinstance(value, list) else [value]))
            if not (found := field_value(name, texts, page.cached(Document))):
                continue
            values |= {"date": found.day, "published_at": found.instant} if name == "date" else {name: found}
        elif text := _as_text(value):
            values["fields"][name] = text
        else:
            continue
        values["sources"][name] = source
    return values


class _Cleaner:
    """Reduces values to the types of JSON, with Decimal for numbers, and counts their size as it goes."""

    def __init__(self) -> None:
        self._room = MAX_CHARS

    def clean(self, value: Any, field: str, depth: int = 0) -> Any:
        self._room -= len(value) + bool(depth) if isinstance(value, str) else 1
        if self._room < 0:
            raise LexiconError(f"with {field}, its values pass the limit of {MAX_CHARS:,} characters")
        if depth > _MAX_DEPTH:
            raise LexiconError(f"{field} is nested more than {_MAX_DEPTH} deep")
        if isinstance(value, Enum):
            return self.clean(value.value, field, depth + 1)
        if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values; it is too slow to import here
            return None
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str | PurePath | UUID):
            return tidy("".join([str(value), ""]))  # a subclass, such as lxml's, could not be unpickled
        if isinstance(value, int | float | Decimal):
            return self._number(Decimal(str(value) if isinstance(value, float) else value), field)
        if isinstance(value, dt.date | dt.time):
            return self.clean(value.isoformat(), field, depth)
        if is_dataclass(value) and not isinstance(value, type):
            value = asdict(value)
        if isinstance(value, Mapping):
            pairs = (self.clean(pair, field, depth) for pair in value.items())
            return {_as_text(key): each for key, each in pairs}
        if isinstance(value, list | tuple | Set):
            items = [self.clean(each, field, depth + 1) for each in value]
            return sorted(items, key=_as_json) if isinstance(value, Set) else items
        if hasattr(value, "tolist"):  # NumPy's numbers and arrays
            return self.clean(value.tolist(), field, depth + 1)
        advice = "call .get() or .getall() on it" if hasattr(value, "getall") else "return text, a number or a list"
        raise LexiconError(f"{field} holds a value of type {type(value).__name__}; {advice}")

    def _number(self, number: Decimal, field: str) -> Decimal | None:
        if not number.is_finite():
            return None
        if abs(number.adjusted()) > _MAX_DIGITS:
            raise LexiconError(f"{field} holds a number of more than {_MAX_DIGITS:,} digits")
        self._room -= len(number_as_text(number))
        return number or Decimal(0)


def _as_text(value: object) -> str:
    if value is None or value in ([], {}):  # as with a rule that matches nothing
        return ""
    return value if isinstance(value, str) else _as_json(value)


def _as_json(value: object) -> str:
    if isinstance(value, Decimal):
        return number_as_text(value)
    if isinstance(value, list):
        return f"[{','.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_as_json(key)}:{_as_json(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
