"""Tells whether two texts are duplicates by comparing their words, in any script and without their dates."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, compress, filterfalse, pairwise, repeat
from typing import Literal

import numpy
import regex

from lexicon_pipelines.extract.simhash import simhash
from lexicon_pipelines.extract.tokens import PIECES_PER_WORD, has_pieces, is_piece, split_lines
from lexicon_pipelines.extract.words import any_of, dates
from lexicon_pipelines.extract.words.dates import ERAS, MONTHS, PERSIAN_MONTHS

_INVISIBLE = regex.compile(r"\p{Cf}+")
_MAY_BE_MARKS = re.compile(r"[^\0-\u02ff][^\0-\u02ff]{30}")  # far quicker to rule out
_EXCESS_MARKS = regex.compile(r"([\p{M}\p{Grapheme_Extend}]{30})[\p{M}\p{Grapheme_Extend}]+")

_MIN_WORDS = 50
_MIN_SENTENCE_WORDS = 8
_LONG_WORD = 7  # letters
_MIN_PROSE_SHARE = 0.7
_MIN_OVERLAP = 0.8
_COMPARED_AT_EACH_END = 20_000  # characters; texts are compared inside a transaction


def normalised(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Normalise a text. That is quadratic in a letter's combining marks, so keep only the 30 Unicode calls safe."""
    may_have_more = len(text.encode(errors="replace")) > len(text) + 30 and _MAY_BE_MARKS.search(text)
    return unicodedata.normalize(form, _EXCESS_MARKS.sub(r"\1", text) if may_have_more else text)


def fold(text: str) -> str:
    """Remove differences of case, width, composition and soft hyphens."""
    if text.isascii():
        return text.lower()
    return normalised("NFKC", text if text.isprintable() else _INVISIBLE.sub("", text)).casefold()


# These patterns are built with the functions above.
_DATE_TOKEN = "STAMP"  # no folded text has capitals
_MONTHS = {fold(name) for name in (*MONTHS, *PERSIAN_MONTHS)}
_THAI_MONTHS = {name for name in _MONTHS if is_piece(name) and "月" not in name}

_NUMERIC_DATE = r"""(?<![\d.,])(?:
    \d{4}[-/.]\ ?\d\d?[-/.]\ ?\d\d?(?:t(?=\d\d:))?(?:\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:[+-]\d\d:?\d\d)?)?
    | \d\d?[-/.]\ ?\d\d?[-/.]\ ?(?:\d{4}|\d\d)
    | \d\d?[:h]\d\d(?::\d\d)?(?:\ ?[+-]\d\d:?\d\d)?
    | \d\d?\.\d\d(?=\ ?(?:uhr|uur|[ap]m)\b)
)(?!\d)"""
_EAST_ASIAN_DATE = rf"""
    (?:{any_of(ERAS)})?\d{{1,4}}\ ?(?:小时|小時|時間|分钟|分鐘|시간|[年月日天时時分秒년월일시분초])[前전]?
    | (?:星期|[周週])[一二三四五六日天] | [月火水木金土日]曜日 | \([月火水木金土日월화수목금토일]\)
    | [上下]午 | 午[前後] | [今昨]天
"""
_THAI_DATE = rf"""
    (?:วันที่\ ?)?\d\d?\ ?(?:{any_of(_THAI_MONTHS)}|(?:[ก-๎]{{1,2}}\.){{2}})\ ?(?:พ\.ศ\.\ ?)?\d{{2,4}}
    | วัน(?:จันทร์|อังคาร|พุธ|พฤหัสบดี|ศุกร์|เสาร์|อาทิตย์)(?:ที่)?
    | (?:เวลา\ ?)?\d\d?[.:]\d\d\ ?น\. | \d\d?\ ?(?:นาที|ชั่วโมง|วัน)ที่(?:แล้ว|ผ่านมา)
"""
# Looking at the first character saves trying every form at every place.
_COMPACT_DATE = re.compile(rf"(?=[\d(ก-๎一-鿿])(?:{_THAI_DATE}|{_NUMERIC_DATE}|{_EAST_ASIAN_DATE})", re.VERBOSE)
# It is quicker still to rule out a line by its shape in UTF-8: each date has "0.0" or "0. 0", or else a character that
# is not Latin, Greek, Cyrillic or punctuation, whose first byte becomes "!".
_OTHER_SCRIPTS = bytes(byte for byte in range(0xD9, 0x100) if byte != 0xE2)
_SHAPES = bytes.maketrans(b"123456789-/:h!" + _OTHER_SCRIPTS, b"000000000....?" + b"!" * len(_OTHER_SCRIPTS))

# Other dates are found in a string with a letter for each word: Date, Month, Unit, Filler, Both of those two, Number.
_UNITS, _FILLERS = set(fold(dates.UNITS).split()), set(fold(dates.FILLERS).split())
_KINDS = {
    **dict.fromkeys(_FILLERS, "F"),
    **{unit: "B" if unit in _FILLERS else "U" for unit in _UNITS},
    **dict.fromkeys(_MONTHS - _FILLERS, "M"),
    **dict.fromkeys([_DATE_TOKEN, *fold(dates.DAYS).split()], "D"),
}
_DAYS = {word for word, kind in _KINDS.items() if kind == "D"}
_NUMBER = re.compile(r"\d{1,4}(?:st|nd|rd|th|er|e|o)?")
_YEAR = re.compile(r"(?:19|20)\d\d")
_REST_OF_A_RUN = re.compile("[DN][^-]*")
_DATE = re.compile(r"[FB]{0,3}(?:(?:D|N[FB]?M(?:[FB]?N)?|M[FB]?(?:N{1,2}|D)|N[FB]?N(?=[FB]D)|N[UB])[FB]{0,3})+")


def words_without_dates(text: str) -> list[str]:
    return list(chain.from_iterable(_lines_without_dates(text)))


def _lines_without_dates(text: str) -> list[list[str]]:
    lines = split_lines(_with_compact_dates_marked([fold(line) for line in text.split("\n")]))
    others = set(filterfalse(str.isalpha, chain.from_iterable(lines)))
    numbers = {word: kind for word in others if word[0].isdigit() and (kind := _kind_of_number(word))}
    kinds, needed = _KINDS | numbers, _DAYS.union(numbers)  # every date has one of these
    for words in filterfalse(needed.isdisjoint, lines):
        for start, end in reversed(list(_dates_in("".join(map(kinds.get, words, repeat("-")))))):
            del words[start:end]
    return lines


def _with_compact_dates_marked(lines: list[str]) -> str:
    shapes = "\n".join(lines).encode(errors="replace").translate(_SHAPES).decode("latin-1").split("\n")
    return "\n".join(
        _COMPACT_DATE.sub(f" {_DATE_TOKEN} ", line) if "0.0" in shape or "0. 0" in shape or "!" in shape else line
        for line, shape in zip(lines, shapes, strict=True)
    )


def _dates_in(kinds: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each date. Only the runs of known words that have a D or an N are searched."""
    for run in _REST_OF_A_RUN.finditer(kinds):
        for date in _DATE.finditer(kinds, kinds.rfind("-", 0, run.start()) + 1, run.end()):
            yield date.span()


def _kind_of_number(word: str) -> str | None:
    return "D" if _YEAR.fullmatch(word) else "N" if _NUMBER.fullmatch(word) else None


def fingerprint(text: str) -> int | None:
    """Return a text's simhash, or None if it is too short to be called a duplicate."""
    lines = _lines_without_dates(text)
    in_pieces = has_pieces(text)
    sizes = list(map(_word_count if in_pieces else len, lines))
    if sum(sizes) < _MIN_WORDS:
        return None
    # Where there is prose, the short lines around it are labels, bylines and buttons, which differ between copies.
    is_prose = [size >= _MIN_SENTENCE_WORDS for size in sizes]
    if sum(compress(sizes, is_prose)) >= _MIN_PROSE_SHARE * sum(sizes):
        lines = list(compress(lines, is_prose))
    words = list(chain.from_iterable(lines))
    counts = Counter(_terms(words) if in_pieces else words)
    # By plain counts, the commonest words would give all texts of a language nearly the same fingerprint. They are
    # short, so a term's length stands for its rarity.
    lengths = [_LONG_WORD if is_piece(term) else len(term) for term in counts] if in_pieces else map(len, counts)
    repeats = numpy.sqrt(numpy.fromiter(counts.values(), int))
    return simhash(counts, repeats * numpy.minimum(numpy.fromiter(lengths, int), _LONG_WORD))


def are_duplicates(one: str, other: str) -> bool:
    """Return whether the texts share most of their three-word shingles."""
    if one == other:
        return True
    ours, theirs = _shingles(one), _shingles(other)
    return len(ours & theirs) > _MIN_OVERLAP * len(ours | theirs)


def _terms(words: list[str]) -> list[str]:
    """Join each piece of a word to what follows, since alone it is too common to tell texts apart."""
    return [word + following if is_piece(word) else word for word, following in pairwise([*words, ""])]


def _word_count(words: list[str]) -> float:
    return sum(1 / PIECES_PER_WORD if is_piece(word) else 1 for word in words)


@lru_cache(maxsize=2)  # an original is compared with one copy after another
def _shingles(text: str) -> set[tuple[str, str, str]]:
    if len(text) > 2 * _COMPARED_AT_EACH_END:
        text = f"{text[:_COMPARED_AT_EACH_END]}\n{text[-_COMPARED_AT_EACH_END:]}"
    words = words_without_dates(text)
    return set(zip(words, words[1:], words[2:], strict=False))
