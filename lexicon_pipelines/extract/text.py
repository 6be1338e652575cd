"""Cleans text for storage, and normalises it for comparison."""

import html
import re
import unicodedata
from collections.abc import Iterable

from selectolax.lexbor import LexborHTMLParser

from lexicon_pipelines.base.patterns import lazy_pattern
from lexicon_pipelines.extract.visible_text import text_of_node

MAX_VALUE_CHARS = 10_000  # a longer title or description is a tag that was never closed

# Controls and surrogates break databases and terminals; soft hyphens and invisible marks break searches.
_UNWANTED = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u061c\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]")
_ACCENT = re.compile("[\u0300-\u036f]")
_HUGE_NUMBER = re.compile(r"&#\d{100,};?")  # which Python refuses to convert
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});")
# Any other bracket is text, as in "List<String>".
_NOT_A_TAG = lazy_pattern(
    r"<(?!/?(?:a|b|br|div|em|h[1-6]|i|li|ol|p|r[bpt]|ruby|small|span|strong|sub|sup|table|tbody|t[dhr]|thead|ul)"
    r"(?:\s[^<>]{0,500})?/?>)",
    re.IGNORECASE,
)
_ASCII_NON_ALNUM = bytes(code for code in range(128) if not chr(code).isalnum())
_NOT_LETTERS = re.compile(r"\W")


def tidy(text: str) -> str:
    """Return the text as one line with single spaces, which is safe to store and to print."""
    line = text.strip()
    if line.isprintable() and "  " not in line:  # no white space is printable but the space itself
        return line
    line = " ".join(line.split())
    return line if line.isprintable() else " ".join(_UNWANTED.sub("", line).split())


def from_html(text: bytes) -> str:
    """Decode and tidy the text between two tags."""
    decoded = text[: 4 * MAX_VALUE_CHARS].decode("utf-8", "replace")
    return tidy(html.unescape(_HUGE_NUMBER.sub("\ufffd", decoded)) if "&" in decoded else decoded)


def plain(text: str) -> str:
    """Tidy text from an attribute or from JSON, where publishing systems leave entities and tags behind."""
    text = text[:MAX_VALUE_CHARS]
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text.replace("&amp;", "&"))
    if "</" in text or "<br" in text:
        body = LexborHTMLParser(_NOT_A_TAG.sub("&lt;", tidy(text).replace("&", "&amp;"))).body
        text = text_of_node(body) if body else ""
    return tidy(text)


def positions_of(needles: Iterable[str], text: str) -> list[int]:
    """Return the sorted positions of all the needles. For rare ones, this is many times quicker than a regex."""
    positions = []
    for needle in needles:
        position = -1
        while (position := text.find(needle, position + 1)) >= 0:
            positions.append(position)
    return sorted(positions)


def unaccented(text: str) -> str:
    """Fold the case and drop accents, which capitals and host names leave out."""
    folded = text.casefold()
    return folded if folded.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", folded)).replace("ı", "i")


def letters(text: str) -> str:
    """Return only the letters and digits, case-folded, so that two spellings of the same words compare equal."""
    # A table of bytes drops nearly all that has to go, far quicker than a test of each character.
    rest = text.encode("utf-8", "ignore").translate(None, _ASCII_NON_ALNUM).decode()
    return (rest if rest.isalnum() else _NOT_LETTERS.sub("", rest)).casefold()
