"""Tells whether two texts are duplicates by comparing their words, in any script and without their dates."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import Literal

import regex

from lexicon_pipelines.extract.simhash import simhash
from lexicon_pipelines.extract.words import any_of, dates
from lexicon_pipelines.extract.words.dates import ERAS, MONTHS, PERSIAN_MONTHS

_IDEOGRAPH = r"[\p{Han}\p{Hiragana}\p{Katakana}ー]"
_UNSPACED_LETTER = r"[[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]&&\p{L}]"
# Thai and Lao write some vowels before their consonant, and some after it.
_CLUSTER = rf"[เ-ไເ-ໄ]?{_UNSPACED_LETTER}[\p{{M}}ะาະາ]*"
_SPACED_WORD = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_IDEOGRAPH}--{_UNSPACED_LETTER}]+"

_TOKEN = regex.compile(f"{_SPACED_WORD}|{_IDEOGRAPH}|{_CLUSTER}", regex.V1)
_PIECE = regex.compile(f"{_IDEOGRAPH}|{_UNSPACED_LETTER}", regex.V1)
_INVISIBLE = regex.compile(r"\p{Cf}+")
_EXCESS_MARKS = regex.compile(r"([\p{M}\p{Grapheme_Extend}]{30})[\p{M}\p{Grapheme_Extend}]+")

_PIECES_PER_WORD = 2  # about right for Chinese, Japanese and Thai alike
_MIN_WORDS = 50
_MIN_SENTENCE_WORDS = 8
_LONG_WORD = 7  # letters
_MIN_PROSE_SHARE = 0.7
_MIN_OVERLAP = 0.8
_COMPARED_AT_EACH_END = 20_000  # characters; texts are compared inside a transaction


def normalised(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Normalise a text. That is quadratic in a letter's combining marks, so keep only the 30 Unicode calls safe."""
    return unicodedata.normalize(form, _EXCESS_MARKS.sub(r"\1", text))


def fold(text: str) -> str:
    """Remove differences of case, width, composition and soft hyphens."""
    return normalised("NFKC", _INVISIBLE.sub("", text)).casefold()


def tokens(folded: str) -> list[str]:
    """Split a text into words or, in scripts without spaces, pieces of words: only a dictionary could do better."""
    return _TOKEN.findall(folded)


def is_piece(token: str) -> bool:
    return not token.isascii() and _PIECE.match(token) is not None


def word_count(found: Iterable[str]) -> float:
    return sum(1 / _PIECES_PER_WORD if is_piece(token) else 1 for token in found)


def count_words(text: str) -> int:
    return round(word_count(tokens(text)))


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
_COMPACT_DATE = re.compile(f"{_THAI_DATE}|{_NUMERIC_DATE}|{_EAST_ASIAN_DATE}", re.VERBOSE)

# Other dates are found in a string with a letter for each word: Date, Month, Unit, Filler, Both of those two, Number.
_UNITS, _FILLERS = set(fold(dates.UNITS).split()), set(fold(dates.FILLERS).split())
_KINDS = {
    **dict.fromkeys(_FILLERS, "F"),
    **{unit: "B" if unit in _FILLERS else "U" for unit in _UNITS},
    **dict.fromkeys(_MONTHS - _FILLERS, "M"),
    **dict.fromkeys([_DATE_TOKEN, *fold(dates.DAYS).split()], "D"),
}
_NUMBER = re.compile(r"\d{1,4}(?:st|nd|rd|th|er|e|o)?")
_YEAR = re.compile(r"(?:19|20)\d\d")
_DATE = re.compile(r"[FB]{0,3}(?:(?:D|N[FB]?M(?:[FB]?N)?|M[FB]?(?:N{1,2}|D)|N[FB]?N(?=[FB]D)|N[UB])[FB]{0,3})+")


def words_without_dates(text: str) -> list[str]:
    words = tokens(_COMPACT_DATE.sub(f" {_DATE_TOKEN} ", fold(text)))
    kept: list[str] = []
    start = 0
    for date in _DATE.finditer("".join(map(_kind, words))):
        kept += words[start : date.start()]
        start = date.end()
    return kept + words[start:]


def _kind(word: str) -> str:
    if not word[0].isdigit():
        return _KINDS.get(word, "-")
    return "D" if _YEAR.fullmatch(word) else "N" if _NUMBER.fullmatch(word) else "-"


def fingerprint(text: str) -> int | None:
    """Return a text's simhash, or None if it is too short to be called a duplicate."""
    lines = [(words, word_count(words)) for words in map(words_without_dates, text.splitlines())]
    total = sum(count for _, count in lines)
    if total < _MIN_WORDS:
        return None
    # Where there is prose, the short lines around it are labels, bylines and buttons, which differ between copies.
    prose = [(words, count) for words, count in lines if count >= _MIN_SENTENCE_WORDS]
    if sum(count for _, count in prose) >= _MIN_PROSE_SHARE * total:
        lines = prose
    counts = Counter(_terms([word for words, _ in lines for word in words]))
    # By plain counts, the commonest words would give all texts of a language nearly the same fingerprint.
    return simhash({term: math.sqrt(count) * _rarity(term) for term, count in counts.items()})


def are_duplicates(one: str, other: str) -> bool:
    """Return whether the texts share most of their three-word shingles."""
    if one == other:
        return True
    ours, theirs = _shingles(one), _shingles(other)
    return len(ours & theirs) > _MIN_OVERLAP * len(ours | theirs)


def _terms(words: list[str]) -> list[str]:
    """Join each piece of a word to what follows, since alone it is too common to tell texts apart."""
    return [word + following if is_piece(word) else word for word, following in pairwise([*words, ""])]


def _rarity(term: str) -> int:
    """Estimate a term's rarity by its length, since the words that all texts share are short."""
    return _LONG_WORD if is_piece(term) else min(len(term), _LONG_WORD)


@lru_cache(maxsize=2)  # an original is compared with one copy after another
def _shingles(text: str) -> set[tuple[str, str, str]]:
    if len(text) > 2 * _COMPARED_AT_EACH_END:
        text = f"{text[:_COMPARED_AT_EACH_END]}\n{text[-_COMPARED_AT_EACH_END:]}"
    words = words_without_dates(text)
    return set(zip(words, words[1:], words[2:], strict=False))
