"""Reads a page that may be only a notice, such as "not found": its headings cheaply, and its text on demand."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from lexicon_pipelines.base.patterns import lazy_pattern
from lexicon_pipelines.extract.markup import H1, Markup, parse_fragment, scan_markup
from lexicon_pipelines.extract.text import from_html, unaccented

_MAX_HEADING_BYTES = 1000
_MAX_HEADING_CHARS = 160
_MAX_HEADINGS = 2  # the first may be the site's logo
_MAX_WRITTEN_HEADINGS = 10  # scripts and comments may hold some

_H2 = lazy_pattern(rb"<[hH]2")
_END_OF_HEADING = lazy_pattern(rb"</[hH][12]")
_UNSPACED = lazy_pattern(r"[^\0-\u0dff]")  # from Thai on; Chinese, Japanese and Korean come later
_TAG = lazy_pattern(rb"<[^<>]*+>")
_LOGO = lazy_pattern(rb"<a |logo|site-|brand")
_PICTURE = lazy_pattern(rb"<img|<svg")
_BLOCK_END = lazy_pattern(rb"<(?=/?(?:p|div|h[1-6]|li|br|td|section|center|label|button)\b)", re.IGNORECASE)
_BREAK = "\u2029"
_CONTENT_STARTS = (b"<main", b"<h1")
_AROUND_THE_CONTENT = (
    "footer, aside, nav, dialog, template, [hidden], [role=dialog], [style*='display:none'], [style*='display: none'], "
    + ", ".join(f":is(div, section)[{name}*={word} i]" for name in ("id", "class") for word in ("cookie", "consent"))
    + ", #footer, .footer, #sidebar, .sidebar"
)


class _Spaces(dict[int, str | None]):
    """Maps punctuation to spaces. A regex's word characters would leave out the vowel signs of Indic scripts."""

    def __missing__(self, code: int) -> str | None:
        character = chr(code)
        is_kept = unicodedata.category(character)[0] in "LMN"
        found = None if character in "'’" else character if is_kept else " "
        if code <= 0xFFFF:  # which bounds the table
            self[code] = found
        return found


_SPACES = _Spaces()


def words_of(text: str) -> list[str]:
    return unaccented(text).translate(_SPACES).split()


class Phrases:
    """Finds phrases among words. Each is filed under its longest word, so most texts cost one look-up for a word."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases = phrases

    @cached_property
    def _by_word(self) -> dict[str, list[str]]:
        """Return the phrases by their longest word, and those of scripts without spaces under an empty one."""
        by_word: dict[str, list[str]] = {"": []}
        for words in map(words_of, self._phrases):
            if len(words) == 1 and _UNSPACED.match(words[0]):
                by_word[""].append(words[0])
            else:
                by_word.setdefault(max(words, key=len), []).append(f" {' '.join(words)} ")
        return by_word

    def longest_in(self, words: list[str]) -> str | None:
        line = f" {' '.join(words)} "
        keys = self._by_word.keys() & words
        if not line.isascii() and _UNSPACED.search(line):
            keys.add("")
        if not keys:
            return None
        found = [phrase.strip() for key in keys for phrase in self._by_word[key] if phrase in line]
        return max(sorted(found), key=len) if found else None


class Notice:
    """Holds a page in UTF-8. Every page's headings are read, so they are found without a parser."""

    def __init__(self, html: bytes, markup: Markup | None = None) -> None:
        markup = markup or scan_markup(html)
        self.html = html
        self._body = markup.body
        self.title = _text_of(markup.title) if markup.title and len(markup.title) < _MAX_HEADING_BYTES else ""
        self.headlines, self.has_own_headline = self._headings(H1)

    @property
    def subheadings(self) -> list[str]:
        return self._headings(_H2)[0]

    def _headings(self, level: re.Pattern[bytes]) -> tuple[list[str], bool]:
        """Return the first heading's text, the next one's if that may be a logo, and whether the last is no logo."""
        found = []
        for heading in _first_headings(self._body, level, _MAX_HEADINGS):
            if text := _text_of(heading):
                found.append(text)
                if not (_LOGO.search(heading) or self._had_a_picture(heading, level)):
                    return found, True
        return found, False

    def _had_a_picture(self, heading: bytes, level: re.Pattern[bytes]) -> bool:
        """The scan takes pictures out of a heading, but also the comments that React puts between its words."""
        if heading in self.html:
            return False
        as_written = _first_headings(self.html, level, _MAX_WRITTEN_HEADINGS)
        return any(scan_markup(each).body == heading for each in as_written if _PICTURE.search(each))

    @cached_property
    def heading_words(self) -> list[str]:
        return words_of(" ".join([self.title, *self.headlines]))

    @cached_property
    def lines(self) -> list[str]:
        """Return the blocks of text at the start of the page's own content, without links."""
        body = self._body
        start = next((found for tag in _CONTENT_STARTS if (found := body.find(tag)) >= 0), 0)
        if (wrapper := body.rfind(b"<div", 0, start)) >= 0 and body.count(b"<", wrapper, start) == 1:
            start = wrapper  # which may hide it
        end = body.find(b"</main>", start)
        tree = parse_fragment(_BLOCK_END.sub(_BREAK.encode() + b"<", body[start : end if end >= 0 else None]))
        for node in reversed(tree.css(f"a, {_AROUND_THE_CONTENT}")):
            if node.tag != "a" or node.css_first("h1") is None:
                node.decompose()
        text = tree.body.text() if tree.body else ""
        return [line for block in text.split(_BREAK) if (line := " ".join(block.split()))]

    @cached_property
    def text(self) -> str:
        return " ".join(self.lines)

    @property
    def length(self) -> int:
        """Return the text's length in bytes, by which scripts compare better than by characters."""
        return len(self.text.encode(errors="replace"))


def _first_headings(html: bytes, level: re.Pattern[bytes], limit: int) -> Iterator[bytes]:
    for tag in islice(level.finditer(html), limit):
        start = tag.end() - len(b"<h1")
        if end := _END_OF_HEADING.search(html, start, start + _MAX_HEADING_BYTES):
            yield html[start : end.start()]


def _text_of(heading: bytes) -> str:
    return from_html(_TAG.sub(b" ", heading))[:_MAX_HEADING_CHARS]
