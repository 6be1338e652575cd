"""Splits a text into words in any script. It looks characters up with numpy, which is far quicker than a regex."""

from functools import cache

import numpy
import regex
from numpy.typing import NDArray

PIECES_PER_WORD = 2  # about right for Chinese, Japanese and Thai alike

_IDEOGRAPHS = r"[\p{Han}\p{Hiragana}\p{Katakana}ー]"
_UNSPACED_LETTERS = r"[[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]&&\p{L}]"
_IS_PIECE = regex.compile(f"{_IDEOGRAPHS}|{_UNSPACED_LETTERS}", regex.V1)

# The classes from `_PIECE` on begin a piece. Thai and Lao write some vowels before their consonant, and some after it.
_SEPARATOR, _LINE_BREAK, _MARK, _LETTER, _PIECE, _LEADING_VOWEL = range(6)
_CLASSES = {
    r"[\n\v\f\r\x85\u2028\u2029]": _LINE_BREAK,
    r"[\p{L}\p{N}]": _LETTER,
    f"[{_IDEOGRAPHS}{_UNSPACED_LETTERS}]": _PIECE,
    "[เ-ไເ-ໄ]": _LEADING_VOWEL,
    r"[\p{M}ะาະາ]": _MARK,
}
_CODE_POINTS = 0x40000  # no later plane has letters
_FIRST_MARK, _FIRST_PIECE = 0x300, 0xE00  # code points, below which a text needs no classes


def split_lines(text: str) -> list[list[str]]:
    """Return each line's words or, in scripts without spaces, pieces of words: only a dictionary could do better."""
    spaced = _spaced(text)
    if spaced.max(initial=0) >= _FIRST_PIECE and has_pieces(text):
        spaced = numpy.insert(spaced, numpy.concatenate(_starts(_classes(text))), ord(" "))
    return [line.split() for line in spaced.tobytes().decode("utf-32-le").split("\n")]


def count_words(text: str) -> int:
    spaced = _spaced(f" {text}")
    if spaced.max() < _FIRST_MARK:
        is_letter = spaced > ord(" ")
        return int(numpy.count_nonzero(is_letter[1:] > is_letter[:-1]))
    words, pieces = _starts(_classes(text))
    return len(words) - (-len(pieces) // PIECES_PER_WORD)


def has_pieces(text: str) -> bool:
    return not text.isascii() and bool(_classes(text).max() >= _PIECE)


def is_piece(token: str) -> bool:
    return not token.isascii() and _IS_PIECE.match(token) is not None


def _starts(classes: NDArray[numpy.uint8]) -> tuple[NDArray[numpy.intp], NDArray[numpy.intp]]:
    """Return where the words begin, and where the pieces do. A mark belongs to whatever is before it."""
    unmarked = classes != _MARK
    before = numpy.full_like(classes, _SEPARATOR)
    before[1:] = classes[:-1]
    if not unmarked.all():
        before[numpy.flatnonzero(unmarked)[1:]] = classes[unmarked][:-1]
    words, pieces = (classes == _LETTER) & (before != _LETTER), (classes >= _PIECE) & (before != _LEADING_VOWEL)
    return numpy.flatnonzero(words), numpy.flatnonzero(pieces)


def _spaced(text: str) -> NDArray[numpy.uint32]:
    """Return the code points, with a space for each separator and a line feed for each line break."""
    return _spaced_table().take(_code_points(text), mode="clip")


def _classes(text: str) -> NDArray[numpy.uint8]:
    return _table().take(_code_points(text), mode="clip")


def _code_points(text: str) -> NDArray[numpy.uint32]:
    return numpy.frombuffer(text.encode("utf-32-le", "replace"), "<u4")


@cache
def _spaced_table() -> NDArray[numpy.uint32]:
    table = numpy.arange(_CODE_POINTS, dtype="<u4")
    table[_table() == _SEPARATOR] = ord(" ")
    table[_table() == _LINE_BREAK] = ord("\n")
    return table


@cache
def _table() -> NDArray[numpy.uint8]:
    """Return the class of each code point."""
    every = numpy.arange(_CODE_POINTS, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    table = numpy.full(_CODE_POINTS, _SEPARATOR, numpy.uint8)
    for pattern, kind in _CLASSES.items():
        for run in regex.finditer(f"{pattern}+", every, regex.V1):
            table[run.start() : run.end()] = kind
    return table
