"""Reads prices and their currencies, as markup declares them and as pages show them."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from lexicon_pipelines.extract.document import Document, host_of
from lexicon_pipelines.extract.numbers import parse_number
from lexicon_pipelines.extract.text import plain
from lexicon_pipelines.extract.words import any_of
from lexicon_pipelines.extract.words.currencies import CODES, CODES_THAT_ARE_WORDS, SHARED_SIGNS, SIGNS, WITHOUT_CENTS

BOUNDARY = "\x1f"  # stands for a tag within a line of text, where shops set the cents or the sign apart
_MAX_PRICE = 1e15
_MAX_PRICE_CHARS = 100
_MAX_MARKUP_CHARS = 500  # templates leave tags and entities in a price

_LETTER = r"[a-zA-Z\u00c0-\u024f\u0400-\u04ff]"
_SIGN = (
    rf"(?:(?<!{_LETTER})(?:{any_of(CODES - CODES_THAT_ARE_WORDS)}|(?i:{any_of({*SIGNS, *SHARED_SIGNS} - {'r'})})|R)"
    rf"(?!{_LETTER})|[$€£])"
)
_GAP = rf"[ {BOUNDARY}]{{0,3}}"
_GROUP = rf"{BOUNDARY}?(?:[ ]|[.,]{BOUNDARY}?)\d{{3}}(?!\d)"  # of thousands
_NUMBER = re.compile(
    rf"(?P<after_euro>(?<=€)|(?<=€[ {BOUNDARY}]))?+(?P<whole>\d++(?:[.,'’]\d++|{_GROUP})*+)"
    # Shops set apart the cents with their mark, the cents alone, or a dash for none.
    rf"(?:(?:{BOUNDARY}[.,]{BOUNDARY}?|[.,]{BOUNDARY})(?P<cents>\d\d?)(?!\d)"
    rf"|(?<![.,]\d\d)(?:{BOUNDARY}|(?(after_euro)(?!)|(?P<euro>{BOUNDARY}?€{BOUNDARY}?)(?!\d\d{_GAP}€)))"
    rf"(?P<raised>\d\d)(?=\Z|[*/{BOUNDARY}]| ?{_SIGN}|(?(euro) |(?!)))(?!{BOUNDARY}?(?:%|[.,]{BOUNDARY}?\d))"
    rf"|{BOUNDARY}?[.,]{BOUNDARY}?[-–—]{{1,2}})?"
)
_SIGN_BEFORE = re.compile(rf"({_SIGN})\.?{_GAP}\Z")
_SIGN_AFTER = re.compile(rf"{_GAP}({_SIGN})")
_ANY_SIGN = re.compile(_SIGN)
_DECIMAL = re.compile(r"\d*\.?\d+(?:[eE][-+]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_NEGATIVE = re.compile(r"[^\d]*[-−]\W?\d")
_CURRENCY_IN_SCRIPT = re.compile(rb"""urrency(?:_?[cC]ode)?["']?\s?[:=]\s?(?:\{"active":)?["']([A-Z]{3})["']""")


class Amount(NamedTuple):
    """Holds a number in a text, with the currency sign beside it. The span covers both."""

    value: float
    sign: str | None
    start: int
    end: int


class Prices:
    """Reads the prices of one page, whose language and country settle what a separator or a sign means."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._language = document.declared_language.value if document.declared_language else None

    def declared(self, value: object, currency: str | None) -> float | None:
        """Return a price in markup. There a point is a decimal one, unless the currency has no cents."""
        if isinstance(value, str):
            text = plain(value[:_MAX_MARKUP_CHARS])[:_MAX_PRICE_CHARS]
            if currency in WITHOUT_CENTS and _THOUSANDS.fullmatch(text):
                value = float(text.replace(".", ""))
            elif _DECIMAL.fullmatch(text):
                value = float(text)
            elif not _NEGATIVE.match(text) and (number := parse_number(text, self._language)) is not None:
                value = float(number)
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < _MAX_PRICE:
            return round(abs(float(value)), 6)  # shops print sums of floats, such as 19.990000000000002
        return None

    def shown(self, line: str) -> Iterator[Amount]:
        """Yield the numbers in a line of text. A sign between two of them goes to the one that it touches."""
        taken = 0
        for match in _NUMBER.finditer(line):
            start, end = match.span()
            sign = "€" if match["euro"] else None
            if not sign and (before := _SIGN_BEFORE.search(line, max(taken, start - 8), start)):
                sign, start = before[1], before.start()
            if after := _SIGN_AFTER.match(line, end):
                is_next_ones = line[after.end() : after.end() + 1].isdigit() and after.start(1) > end
                if (not sign or after[1] in CODES) and not is_next_ones and after[1] != "R":
                    sign, end = after[1], after.end()
            taken = end
            text = match["whole"].replace(BOUNDARY, "")
            if cents := match["raised"] or match["cents"]:
                text = re.sub(r"\D", "", text) + "." + cents
            # Without its sign, the language alone would make decimals of the thousands in "$12.990".
            number = parse_number(f"{text[:_MAX_PRICE_CHARS]} {sign or ''}", self._language if sign else None)
            if number is not None and number < _MAX_PRICE:
                yield Amount(float(number), sign, start, end)

    def currency(self, text: object) -> str | None:
        """Return the ISO 4217 code for a code or a sign in a text, or None if nothing settles what it means."""
        if not isinstance(text, str):
            return None
        text = plain(text[:_MAX_MARKUP_CHARS])[:_MAX_PRICE_CHARS]
        if text.upper() in CODES:
            return text.upper()
        signs = _ANY_SIGN.findall(text)
        if not signs or (code := next(filter(CODES.__contains__, signs), None)):
            return code if signs else None
        sign = signs[0].lower()
        if meanings := SHARED_SIGNS.get(sign):
            if self._in_scripts in meanings.values():
                return self._in_scripts
            return next(filter(None, map(meanings.get, self._countries)), SIGNS.get(sign))
        return SIGNS.get(sign)

    @cached_property
    def _in_scripts(self) -> str | None:
        """Return the currency that the page's tags or scripts name, if they name only one."""
        named = {found.value for found in self._document.meta("product:price:currency", "og:price:currency")}
        named = named or {
            code.decode() for each in self._document.scripts for code in _CURRENCY_IN_SCRIPT.findall(each)
        }
        return named.pop() if len(named) == 1 else None

    @cached_property
    def _countries(self) -> list[str]:
        """Return the domain's country and the language's. Templates declare en-US everywhere, and .co is for anyone."""
        host = host_of(self._document.url)
        domain = "" if host.endswith(".co") and not host.endswith(".com.co") else host.rpartition(".")[2]
        language, _, region = (self._language or "").lower().partition("-")
        spoken_in = {"sv": "se", "nb": "no", "nn": "no", "no": "no", "da": "dk", "is": "is", "ja": "jp"}
        return [domain, "" if region == "us" else region, spoken_in.get(language, "")]
