"""Rebuilds headings, paragraphs, list items and code from a PDF's lines, since a PDF only says where its letters go."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from lexicon_pipelines.extract.text import letters

# Distances are in ems: multiples of the font's size.
_USUAL_LEADING = 1.2
_MAX_LEADING = 2.5  # double spacing
_MIN_COLUMN_WIDTH = 10
_MARGIN_GAP = 1.9  # between a running header or footer and the text
_LETTER_WIDTH = 0.5
_MONOSPACED_WIDTH = 0.6
_HEADING_SCALE = 1.15  # of the size of the body text
_MAX_HEADING_LINES = 3
_MAX_HEADING_CHARS = 200
_MAX_BOOKMARKS_PER_PAGE = 100
_MAX_LINES_PER_PAGE = 2000  # among which bookmarks are looked for
_MAX_INDENT = 80
_MIN_REPEATS = 3

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"  # scripts without spaces
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_FULL_WIDTH = re.compile("[\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]")
_FIRST_WORD = re.compile(rf"[{_UNSPACED}]{{1,3}}|[^\s{_UNSPACED}]+")
_WORD = re.compile(r"\w+(?:[-\u2010]\w+)*")
_BULLET = re.compile(r"[•◦▪▫■□●○‣⁃∙] ?(?=\S)|[-–*·] (?=\S)")
_NUMBERED = re.compile(r"\(?(\d{1,3}|[a-z])[.)] ")
_SENTENCE_END = re.compile(r"[.!?:。！？：؟।][\"'”’»)\]]*$")
_LEADER = re.compile(r"(?: ?\.){5,} ?")  # the dots in a table of contents
_PAGE_NUMBER = re.compile(r"\b\d{1,3}\b|^[ivxlc]+\b|\b[ivxlc]+$")
_SECTION_NUMBER = re.compile(r"(?:\w+ )?(?:\d+|[A-Z]|[IVXLC]+)(?:\.\d+)*[.:]? |第 ?\d+ ?\w ?")


class Line(NamedTuple):
    text: str
    left: float
    right: float
    baseline: float  # it falls from the top of the page to the bottom
    size: float
    is_monospaced: bool


class Bookmark(NamedTuple):
    title: str
    level: int
    page: int  # from 0


@dataclass
class Block:
    tag: str  # as in HTML: p, li, pre, or h1 to h6
    text: str


def to_blocks(pages: Sequence[Sequence[Line]], outline: Sequence[Bookmark]) -> list[list[Block]]:
    """Return the blocks of each page. Headings are the lines that the outline names, or else those in large type."""
    pages = _without_margins([_whole_lines(lines) for lines in pages])
    style = _Style(pages)
    bookmarks = defaultdict(list)
    for bookmark in outline:
        bookmarks[bookmark.page].append(bookmark)
    headings = [_bookmarked(lines, bookmarks[number]) for number, lines in enumerate(pages)]
    if sum(map(len, headings)) < 2:  # one bookmark only names the file
        headings = _in_large_type(pages, style)
    blocks = [list(_blocks(lines, found, style)) for lines, found in zip(pages, headings, strict=True)]
    for before, after in pairwise(blocks):
        _mend_last_word(before, after, style)
    return blocks


def find_title(lines: Sequence[Line]) -> str | None:
    """Return the largest text of a first page or, where all is of one size, a first line that stands by itself."""
    lines = [line for line in _whole_lines(lines) if sum(map(str.isalpha, line.text)) > 1]
    if not lines:
        return None
    style, largest = _Style([lines]), max(line.size for line in lines)
    groups = [lines[span.start : span.stop] for span in _spans_of_one_size(lines)]
    if largest < _HEADING_SCALE * min(line.size for line in lines):
        first = next(_paragraphs(groups[0], style))
        title = first[0].text if len(first) == 1 and not _SENTENCE_END.search(first[0].text) else ""
    else:
        title = style.join(next(group for group in groups if any(line.size == largest for line in group)))
    return title if 0 < len(title) <= _MAX_HEADING_CHARS else None


class _Style:
    """Holds what is usual in a document: its size of type, its line spacing and its words."""

    def __init__(self, pages: Sequence[Sequence[Line]]) -> None:
        lines = [line for page in pages for line in page]
        self.size = _body_size(lines)
        in_monospace = sum(len(line.text) for line in lines if line.is_monospaced)
        self.has_code = in_monospace < 0.9 * sum(len(line.text) for line in lines)  # or it is all typewritten
        # Only a line that ends within a sentence shows the spacing within a paragraph.
        pairs = (pair for page in pages for pair in pairwise(page) if _is_unfinished(pair[0]))
        leadings = Counter(round(_drop(*pair), 1) for pair in pairs if 0.9 < _drop(*pair) < _MAX_LEADING)
        self.leading = max(leadings, key=leadings.__getitem__, default=_USUAL_LEADING)
        self._words = {word for line in lines for word in _whole_words(line.text)}
        for above, below in pairwise(lines):  # the rest of a broken word is no word
            if _ends_in_hyphen(above.text) and (rest := _WORD.match(below.text.lower())):
                self._words.discard(rest[0])

    def join(self, lines: Iterable[Line]) -> str:
        texts = [line.text for line in lines]
        return "".join([*(self.before(*pair) for pair in pairwise(texts)), texts[-1]])

    def before(self, text: str, following: str) -> str:
        """Return a line's text as it reads when the next follows on the same line."""
        if _ends_in_hyphen(text):
            return text if self._keeps_hyphen(text, following) else text[:-1]
        is_unspaced = _IS_UNSPACED.match(text[-1]) and _IS_UNSPACED.match(following)
        return text if is_unspaced else f"{text} "

    def _keeps_hyphen(self, text: str, following: str) -> bool:
        """Tell "well-known" from "hyphen-ated" by how the document spells its words elsewhere."""
        if text[-1] == "\xad":
            return False
        if not (rest := _WORD.match(following)):
            return True
        start, end = _WORD.findall(text[-100:])[-1].lower(), rest[0].lower()
        if f"{start}-{end}" in self._words:
            return True
        if start + end in self._words:
            return False
        is_compound = "-" in start + end or (start in self._words and len(start) > 3 and len(end) > 4)
        return is_compound or not (text[-2].isalpha() and following[0].islower())


def _whole_words(text: str) -> list[str]:
    words = _WORD.findall(text.lower())
    return words[:-1] if _ends_in_hyphen(text) else words


def _ends_in_hyphen(text: str) -> bool:
    return text[-1] in "-\u2010\xad" and text[-2:-1].isalnum()


def _is_unfinished(line: Line) -> bool:
    is_wide = line.right - line.left > _MIN_COLUMN_WIDTH * line.size
    return is_wide and not _SENTENCE_END.search(line.text[-5:])


def _is_table_row(line: Line) -> bool:
    """The gaps between its cells make a row much wider than its letters."""
    ems = _LETTER_WIDTH * (len(line.text) + len(_FULL_WIDTH.findall(line.text)))
    return line.right - line.left > 1.5 * ems * line.size


def _drop(above: Line, below: Line) -> float:
    return (above.baseline - below.baseline) / max(above.size, below.size)


def _has_same_size(one: Line, other: Line) -> bool:
    return abs(one.size - other.size) < 0.11 * max(one.size, other.size)


def _body_size(lines: Iterable[Line]) -> float:
    sizes: Counter[tuple[bool, float]] = Counter()
    for line in lines:
        sizes[line.is_monospaced, line.size] += len(line.text)
    return max(sizes, key=lambda key: sizes[key] * (0.1 if key[0] else 1), default=(False, 1))[1]


def _whole_lines(lines: Iterable[Line]) -> list[Line]:
    """Join the parts of a line, which PDFium cuts at a raised or lowered character."""
    whole: list[Line] = []
    for line in lines:
        last = whole[-1] if whole else None
        if last and abs(_drop(last, line)) < 0.6 and line.left > last.right - last.size and len(last.text) < 1000:
            space = " " * (line.left - last.right > 0.2 * last.size)
            longer = max(last, line, key=lambda each: len(each.text))
            whole[-1] = longer._replace(text=last.text + space + line.text, left=last.left, right=line.right)
        else:
            whole.append(line)
    return whole


def _without_margins(pages: Sequence[Sequence[Line]]) -> list[list[Line]]:
    """Drop running headers, footers and page numbers: lines apart from the text, at a height where they repeat."""
    size = _body_size(line for lines in pages for line in lines)
    outermost = [{line for line in _outermost(lines) if line.size < _HEADING_SCALE * size} for lines in pages]
    places = [{(round(line.baseline), _PAGE_NUMBER.sub("", line.text)) for line in lines} for lines in outermost]
    repeats = Counter(place for on_a_page in places for place in on_a_page)
    repeated = Counter(
        height for on_a_page in places for height in {place[0] for place in on_a_page if repeats[place] >= _MIN_REPEATS}
    )
    heights = {height for height, count in repeated.items() if count >= 0.4 * len(pages)}
    return [
        [line for line in lines if not (line in apart and round(line.baseline) in heights)]
        for lines, apart in zip(pages, outermost, strict=True)
    ]


def _outermost(lines: Sequence[Line]) -> list[Line]:
    """Return the highest and the lowest lines of a page, where a gap parts them from others that are left."""
    ordered, found = sorted(lines, key=lambda line: line.baseline), []
    for from_edge in (ordered, ordered[::-1]):
        level = [line for line in from_edge if abs(_drop(from_edge[0], line)) < 0.5]
        if len(level) < len(lines) and abs(level[0].baseline - from_edge[len(level)].baseline) > (
            _MARGIN_GAP * level[0].size
        ):
            found += level
    return found if len(found) < len(lines) else []


_Headings = dict[range, int]  # the level, by the positions of a heading's lines on its page


def _bookmarked(lines: Sequence[Line], bookmarks: Sequence[Bookmark]) -> _Headings:
    """Find each bookmark's title among the lines of its page. Either may have a section number that the other lacks."""
    spans = defaultdict(list)
    for start in range(min(len(lines), _MAX_LINES_PER_PAGE) if bookmarks else 0):
        for stop in range(start + 1, min(start + _MAX_HEADING_LINES, len(lines)) + 1):
            for spelling in _spellings(*(line.text for line in lines[start:stop])):
                spans[spelling].append(range(start, stop))
    found: _Headings = {}
    taken: set[int] = set()
    for bookmark in bookmarks[:_MAX_BOOKMARKS_PER_PAGE]:
        free = [span for each in _spellings(bookmark.title) for span in spans[each] if taken.isdisjoint(span)]
        if free:
            span = max(free, key=lambda span: (_rank(lines[span.start : span.stop]), -span.start))
            found[span] = min(bookmark.level, 6)
            taken.update(span)
    return found


def _rank(lines: Sequence[Line]) -> tuple[float, int]:
    """Prefer large type, and then a title together with a line such as "Chapter 2" above it."""
    is_one_heading = min(line.size for line in lines) > 0.7 * lines[-1].size and letters(lines[-1].text)
    return (lines[-1].size if is_one_heading else 0), len(lines)


def _spellings(first_line: str, *others: str) -> set[str]:
    title, number = " ".join((first_line, *others)), _SECTION_NUMBER.match(f"{first_line} ")
    return {letters(title), letters(title[number.end() :]) if number else ""} - {""}


def _in_large_type(pages: Sequence[Sequence[Line]], style: _Style) -> list[_Headings]:
    sizes = [
        {span: round(lines[span.start].size) for span in _spans_of_one_size(lines) if _is_heading(lines, span, style)}
        for lines in pages
    ]
    ranked = sorted({size for found in sizes for size in found.values()}, reverse=True)
    levels = {size: min(level, 6) for level, size in enumerate(ranked, 1)}
    return [{span: levels[size] for span, size in found.items()} for found in sizes]


def _is_heading(lines: Sequence[Line], span: range, style: _Style) -> bool:
    if len(span) > _MAX_HEADING_LINES or lines[span.start].size < _HEADING_SCALE * style.size:
        return False
    text = " ".join(lines[position].text for position in span)
    is_prose = text.endswith((".", ",", ";", "。")) or _BULLET.match(text) or _LEADER.search(text)
    return not is_prose and len(text) <= _MAX_HEADING_CHARS and sum(map(str.isalpha, text)) > 1


def _spans_of_one_size(lines: Sequence[Line]) -> Iterator[range]:
    start = 0
    for position, (above, below) in enumerate(pairwise(lines), 1):
        if not (abs(above.size - below.size) < 0.3 and 0 < _drop(above, below) < 1.7):
            yield range(start, position)
            start = position
    if lines:
        yield range(start, len(lines))


def _blocks(lines: Sequence[Line], headings: _Headings, style: _Style) -> Iterator[Block]:
    start = 0
    for span in sorted(headings, key=lambda span: span.start):
        yield from _body_blocks(lines[start : span.start], style)
        yield Block(f"h{headings[span]}", style.join(lines[span.start : span.stop]))
        start = span.stop
    yield from _body_blocks(lines[start:], style)


def _body_blocks(lines: Sequence[Line], style: _Style) -> Iterator[Block]:
    code: list[Line] = []
    for paragraph in _paragraphs(lines, style):
        if style.has_code and all(line.is_monospaced for line in paragraph):
            code += paragraph
            continue
        if code:
            yield _code_block(code)
            code = []
        text = _LEADER.sub(" … ", style.join(paragraph))
        bullet = _BULLET.match(text)
        yield Block("li", text[bullet.end() :]) if bullet else Block("p", text)
    if code:
        yield _code_block(code)


def _code_block(lines: Sequence[Line]) -> Block:
    margin, rows = min(line.left for line in lines), []
    for above, line in pairwise([lines[0], *lines]):
        indent = min(round((line.left - margin) / (_MONOSPACED_WIDTH * line.size)), _MAX_INDENT)
        rows.append("\n" * (_drop(above, line) > 1.9) + " " * indent + line.text)
    return Block("pre", "\n".join(rows))


def _paragraphs(lines: Sequence[Line], style: _Style) -> Iterator[list[Line]]:
    paragraph: list[Line] = []
    for run in _runs(lines, style):
        edge = max(line.right for line in run)
        for line in run:
            goes_on = _goes_on_after_gap if line is run[0] else _goes_on
            if paragraph and (_BULLET.match(line.text) or not goes_on(paragraph, line, edge)):
                yield paragraph
                paragraph = []
            paragraph.append(line)
    if paragraph:
        yield paragraph


def _runs(lines: Sequence[Line], style: _Style) -> Iterator[list[Line]]:
    """Group the lines that follow each other in one size, at no more than the usual distance."""
    run: list[Line] = []
    for line in lines:
        if run and not (_has_same_size(run[-1], line) and 0.5 < _drop(run[-1], line) < style.leading + 0.25):
            yield run
            run = []
        run.append(line)
    if run:
        yield run


def _goes_on(paragraph: Sequence[Line], line: Line, edge: float) -> bool:
    """A line continues a paragraph if the one above had no room for its first word."""
    above = paragraph[-1]
    if line.is_monospaced and not above.is_monospaced and above.text.endswith(":"):
        return False
    if above.is_monospaced and paragraph[0].is_monospaced and not line.is_monospaced:
        return False
    if _ends_in_hyphen(above.text):
        return True
    if _is_table_row(above):
        return False
    if not _is_unfinished(above):
        is_indented = line.left - above.left > 0.8 * line.size and len(paragraph) > 1
        if is_indented or _NUMBERED.match(line.text) or above.right - above.left < _MIN_COLUMN_WIDTH * above.size:
            return False
    elif _LEADER.search(above.text):
        return False
    elif line.text[0].islower() and not (line.is_monospaced or _NUMBERED.match(line.text)):
        return True
    word = _FIRST_WORD.match(line.text)
    word_width = (line.right - line.left) * (len(word[0]) if word else 1) / len(line.text)
    # Text that runs from the right has its ragged edge on the left.
    room = max(edge - above.right, above.left - line.left if len(paragraph) > 1 and above.text[0] > "\u058f" else 0)
    return room < 1.3 * word_width + 1.5 * line.size


def _goes_on_after_gap(paragraph: Sequence[Line], line: Line, edge: float) -> bool:
    """A sentence goes on in the next column, or after a full line in a paragraph with wider spacing than is usual."""
    above = paragraph[-1]
    is_beside = line.baseline > above.baseline and line.left > above.right
    is_full = above.right > max(edge - 4 * line.size, above.left + 2 * _MIN_COLUMN_WIDTH * line.size)
    is_below = is_full and 0.5 < _drop(above, line) < _MAX_LEADING and abs(line.left - above.left) < line.size / 2
    if not (is_beside or is_below) or line.is_monospaced or _is_table_row(above) or _LEADER.search(above.text):
        return False
    is_mid_sentence = _is_unfinished(above) and line.text[0].islower() and not _NUMBERED.match(line.text)
    return is_mid_sentence and _has_same_size(above, line)


def _mend_last_word(page: list[Block], following: list[Block], style: _Style) -> None:
    """Bring back the end of a word that is broken across two pages. The rest of its paragraph stays on its own page."""
    if not (page and following and page[-1].tag in ("p", "li") and following[0].tag == "p"):
        return
    last, first = page[-1], following[0]
    if _ends_in_hyphen(last.text) and first.text[0].islower():
        end, _, first.text = first.text.partition(" ")
        last.text = style.before(last.text, end) + end
        if not first.text:
            del following[0]
