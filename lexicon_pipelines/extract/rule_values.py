"""Turns what a rule matches into values of the rule's type: text, numbers or URLs."""

import copy
import math
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice
from typing import Any
from urllib.parse import quote

import orjson

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.session_ids import without_session_id
from lexicon_pipelines.config.templates import as_text
from lexicon_pipelines.extract.numbers import parse_number
from lexicon_pipelines.extract.page import URL_ATTRIBUTES, Page, Rule
from lexicon_pipelines.extract.text import tidy
from lexicon_pipelines.extract.visible_text import is_element, may_be_cents, text_of

_MAX_MATCHES = 1000  # in HTML, among which one value is looked for
_MAX_LIST_CHARS = 1_000_000  # nested matches repeat their text, so a list could be far larger than its page
_STRUCK_OUT = (
    "descendant::*[self::del or self::s or self::strike"
    " or contains(@style, 'line-through') or contains(@class, 'line-through')]"
)
# Where an image is loaded lazily, `src` is a placeholder.
_SOURCE_ATTRIBUTES = ("data-src", "data-lazy-src", "data-original", "src", "content", "poster")
_URL_IN_TEXT = re.compile(r"(?:https?://|\.{0,2}/)\S*", re.IGNORECASE)


def values_of(rule: Rule, page: Page, language: str | None = None, within: Any = None) -> Iterator[str]:
    """Yield each match that fits the rule's type, as text. With `all`, yield one JSON list of them, if any."""
    matches = page.matches(rule.selector, within)
    if not rule.all and not page.options.is_json:
        matches = matches[:_MAX_MATCHES]
    values = filter(None, (_value(match, rule, page, language) for match in matches))
    if not rule.all:
        yield from values
    elif items := list(_within_limit(values)):
        yield f"[{','.join(items)}]" if rule.type == "number" else orjson.dumps(items).decode()


def _within_limit(values: Iterable[str]) -> Iterator[str]:
    room = _MAX_LIST_CHARS
    for value in values:
        yield value
        if (room := room - len(value)) <= 0:
            return


def _value(match: Any, rule: Rule, page: Page, language: str | None) -> str | None:
    if rule.type == "url":
        return next(filter(None, (_absolute_url(page, each) for each in _references(match))), None)
    if rule.type == "text":
        return tidy(as_text(match) if page.options.is_json else text_of(match))
    return None if (number := _number(match, language)) is None else number_as_text(number)


def number_as_text(number: Decimal) -> str:
    digits = f"{number:f}"  # one spelling for each number, so that "19,-" and "19,00" are no change
    return digits.rstrip("0").removesuffix(".") if "." in digits else digits


def _number(match: Any, language: str | None) -> Decimal | None:
    if isinstance(match, str):
        return parse_number(tidy(match), language)
    if isinstance(match, int | float) and not isinstance(match, bool):  # from JSON or XPath, so not ambiguous
        return Decimal(str(match or 0)) if math.isfinite(match) else None
    if not is_element(match):
        return None
    if match.xpath(f"{_STRUCK_OUT}[1]"):
        current = copy.deepcopy(match)  # all extractors share the tree
        for each in current.xpath(_STRUCK_OUT):
            each.clear(keep_tail=True)
        if (number := _shown_number(current, language)) is not None:
            return number
    return _shown_number(match, language)


def _shown_number(element: Any, language: str | None) -> Decimal | None:
    text = tidy(text_of(element))
    # 19<sup>99</sup> reads "19 99". A short currency, such as "kr", may follow the cents.
    if (gap := re.match(r"\D*+[\d.,']++(?: \d{3})*+( )(\d\d)(?![\d%])", text)) and any(
        may_be_cents(each.tag, each.get("class", "")) and re.fullmatch(rf"{gap[2]}\W*\w?\w?", tidy(text_of(each)))
        for each in islice(element.iterdescendants("*"), _MAX_MATCHES)
    ):
        text = f"{text[: gap.start(1)].rstrip('.,')}.{text[gap.end(1) :]}"
    return parse_number(text, language)


def _references(match: Any) -> Iterator[str]:
    """Yield what may be the match's URL, the likeliest first."""
    if isinstance(match, str):
        # Any words would pass for a relative URL, but only in an attribute is one likely to have spaces.
        if getattr(match, "is_attribute", False):
            yield match
        elif len(words := match.split(maxsplit=1)) == 1:
            yield words[0]
    elif is_element(match):
        yield from _own_references(match)
        for path in ("(.//a[@href])[1]", "(.//img)[1]", "(.//source)[1]", "ancestor::a[1]"):
            for element in match.xpath(path):
                yield from _own_references(element)
        if _URL_IN_TEXT.fullmatch(text := tidy(text_of(match))):
            yield text


def _own_references(element: Any) -> Iterator[str]:
    yield from filter(None, map(element.get, (*URL_ATTRIBUTES, *_SOURCE_ATTRIBUTES)))
    for name in ("data-srcset", "srcset"):
        yield from (first.rstrip(",") for first in element.get(name, "").split(maxsplit=1)[:1])


def _absolute_url(page: Page, reference: str) -> str | None:
    reference = urls.trim(reference)
    if reference in ("", "#") or not (url := page.resolve(reference)):
        return None
    fragment = quote(reference.partition("#")[2], safe="!#$%&'()*+,/:;=?@[]", errors="replace")
    return without_session_id(url) + (f"#{fragment}" if fragment else "")
