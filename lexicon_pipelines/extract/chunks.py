"""Cuts a page's Markdown into chunks for a search index: at headings, then between blocks, and then within them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from lexicon_pipelines.extract.sentences import Paragraph, cut_line

if TYPE_CHECKING:
    from lexicon_pipelines.extract.markdown import Section

PAGE_PREFIX_LENGTH = 18

_FENCE = r"`{3,}+(?!.*`)|~{3,}+"
_MARKER = r"(?:[-+*]|\d{1,9}[.)])(?:[ ]{1,4}|$)"
_HEADING = r"\#{1,6}(?:[ ]|$)"
# The blocks of the Markdown that Lexicon writes, in which code is fenced, rows begin with a pipe and no line is lazy.
_BLOCK = re.compile(
    rf"""^(?![ \t]*+$)(?P<pad>[ ]{{0,3}}+)(?:
      (?P<code>(?P<fence>{_FENCE})(?P<info>.*)
        (?P<lines>(?:\n(?![ ]{{0,3}}(?P=fence)(?:(?<=`)`*+|(?<=~)~*+)[ ]*+$).*)*+)(?:\n.*)?)
    | (?P<item>(?P<marker>{_MARKER}).*(?:(?:\n[ \t]*+$)*+\n(?P=pad)[ ][ ].*)*+)
    | (?P<quote>>.*(?:\n[ ]{{0,3}}>.*)*+)
    | (?P<table>(?P<header>\|.*\n[ ]*+\|[-:| ]++$)(?P<rows>(?:\n[ ]*+\|.*)*+))
    | (?P<heading>{_HEADING}.*)
    | (?P<paragraph>.+(?:\n(?![ \t]*+$|[ ]{{0,3}}(?:{_FENCE}|{_MARKER}|{_HEADING}|[>|])).+)*+)
    )""",
    re.MULTILINE | re.VERBOSE,
)
_QUOTE_MARK = re.compile(r"^ {0,3}> ?", re.MULTILINE)
_PIPE = re.compile(r"(?<!\\)\|")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_RULES = "- \n"  # horizontal rules and empty lines, which are no body
_MIN_ROOM = 12  # for the first words after a heading, a fence or a header row
_MAX_NESTING = 32

_Room = Callable[[], int]


class _Passage(NamedTuple):
    text: str
    headings: tuple[str, ...]
    anchor: str | None


def to_chunks(url: str, sections: Sequence["Section"], max_chars: int) -> list[dict[str, Any]]:
    """Return a page's rows of `chunks`. Each section is cut by itself, so an edit moves no cut in another."""
    prefix = page_prefix(url)
    twins: Counter[_Passage] = Counter()
    rows = []
    for position, (text, headings, anchor) in enumerate(_pieces(sections, max_chars)):
        twins[key := _Passage(text, headings, None)] += 1
        digest = blake2b(orjson.dumps([url, headings, text, twins[key]]), digest_size=8).hexdigest()
        chunk_id = f"{prefix}-{8 + int(digest[0], 16) % 4:x}{digest[1:4]}-{digest[4:]}"
        rows.append(
            {"chunk_id": chunk_id, "position": position, "headings": [*headings], "anchor": anchor, "text": text}
        )
    return rows


def page_prefix(url: str) -> str:
    """Return the first half of a version 8 UUID, which all ids of a page share. It traces an old id to its page."""
    digest = blake2b(url.encode(), digest_size=8).hexdigest()
    return f"{digest[:8]}-{digest[8:12]}-8{digest[13:]}"


def is_only_a_heading(markdown: str) -> bool:
    """Return whether a page has Markdown and yet no chunk."""
    heading, _, body = markdown.lstrip(_RULES).partition("\n")
    return bool(re.match(_HEADING, heading)) and not body.strip(_RULES)


def _pieces(sections: Sequence["Section"], limit: int) -> list[_Passage]:
    pieces: list[_Passage] = []
    path: dict[int, str] = {}
    anchor = None
    waiting: _Passage | None = None  # headings without a body, which go with what follows
    for section in sections:
        if section.level:
            path = {level: text for level, text in path.items() if level < section.level}
            path[section.level] = section.heading
        anchor = section.anchor if section.level else section.anchor or anchor
        if not (text := section.markdown.strip("\n")).strip(_RULES):
            continue
        heading, _, body = text.partition("\n") if section.level else ("", "", text)
        if waiting and heading and len(waiting.text) + len(heading) + 4 + _MIN_ROOM > limit:
            pieces += _cut(waiting, limit)
            waiting = None
        place = tuple(filter(None, path.values())), anchor
        passage = _Passage(f"{waiting.text}\n\n{text}" if waiting else text, *place)
        if body.strip(_RULES):
            pieces += _cut(passage, limit)
            waiting = None
        else:
            waiting = waiting._replace(text=passage.text) if waiting else passage
    if waiting and (pieces or not is_only_a_heading(waiting.text)):
        _add_last_headings(pieces, waiting, limit)
    return [piece for piece in pieces if piece.text != "---"]


def _add_last_headings(pieces: list[_Passage], headings: _Passage, limit: int) -> None:
    """Nothing follows these, so they go with what precedes them."""
    room = limit - len(headings.text) - 2
    if pieces and (len(pieces[-1].text) <= room or room >= limit // 3):
        *earlier, last = _cut(pieces.pop(), room)
        pieces += [*earlier, last._replace(text=f"{last.text}\n\n{headings.text}")]
    else:
        pieces += _cut(headings, limit)


def _cut(passage: _Passage, limit: int) -> list[_Passage]:
    if len(passage.text) <= limit:
        return [passage]
    cutter = _Cutter(limit)
    cutter.add_blocks(passage.text)
    cutter.end_piece()
    return [passage._replace(text=text) for text in cutter.pieces]


@dataclass
class _Container:
    """Stands for a quote or list item that is too long for one piece."""

    marker: str  # what its first line begins with
    indent: str  # and its other lines
    has_begun: bool = False


class _Cutter:
    """Fills pieces with whole blocks, and looks into a block only if it is too long."""

    def __init__(self, limit: int) -> None:
        self.pieces: list[str] = []
        self._limit = limit
        self._text = ""
        self._has_body = False
        self._after_empty_line = False
        self._after_cut_item = False
        self._containers: list[_Container] = []

    def add_blocks(self, markdown: str) -> None:
        end = 0
        for block in _BLOCK.finditer(markdown):
            if end:
                self._after_empty_line = block.start() - end > 1
            self._add_block(block)
            end = block.end()

    def end_piece(self) -> None:
        if self._text:
            self.pieces.append(self._text)
        self._text, self._has_body = "", False
        for container in self._containers:
            if container.has_begun and container.indent.isspace():
                container.indent = ""  # without its marker, the rest of an item would read as indented code

    def _add_block(self, block: re.Match[str]) -> None:
        text, kind = block[0], block.lastgroup
        if kind == "item" and self._after_cut_item:
            self.end_piece()  # or it would seem to be on one level with the items within that one
        self._after_cut_item = False
        if self._size(text) > self._room():
            # A long list, table or code block stays with the few lines that introduce it.
            begins_here = len(text) > self._limit and kind != "paragraph" and len(self._text) < self._limit // 2
            if (self._has_body and not begins_here) or self._room() < _MIN_ROOM:
                self.end_piece()
        if self._size(text) <= self._room():
            self._put(text, is_body=kind != "heading" and text != "---")
        elif kind == "item":
            marker = block["marker"].rstrip() + " "
            width = len(block["pad"]) + max(len(block["marker"]), len(marker))
            content = _dedent(text[block.end("marker") - block.start() :], width)
            self._add_container(_Container(marker, " " * len(marker)), content, text)
        elif kind == "quote":
            self._add_container(_Container("> ", "> "), _QUOTE_MARK.sub("", text), text)
        elif kind == "code":
            self._add_code(block)
        elif kind == "table":
            self._add_table(block)
        else:
            self._add_paragraph(text)

    def _add_container(self, container: _Container, content: str, whole: str) -> None:
        def is_too_deep() -> bool:
            return len(self._indent() + container.indent) > self._limit // 4

        if is_too_deep() and self._has_body:
            self.end_piece()
        if is_too_deep() or len(self._containers) == _MAX_NESTING:
            self._add_paragraph(whole)
            return
        self._containers.append(container)
        self.add_blocks(content)
        self._containers.pop()
        self._after_cut_item = not container.indent

    def _add_paragraph(self, text: str) -> None:
        paragraph = Paragraph(text)
        if self._has_body or self._room() < _MIN_ROOM:
            self.end_piece()
        while paragraph:
            self._put(paragraph.take(self._room(), len(self._indent())))
            if paragraph:
                self.end_piece()

    def _add_code(self, block: re.Match[str]) -> None:
        code, fence = _dedent(block["lines"], len(block["pad"]))[1:], block["fence"]
        # Once its line is cut, any run of backticks may stand alone, and must not close the block.
        fence = max([fence, *(run + fence[0] for run in re.findall(f"{fence[0]}{{3,}}", code))], key=len)
        opening = fence + block["info"]
        if self._room_in_frame(f"{opening}\n{fence}") >= _MIN_ROOM:
            self._add_lines(opening, code.split("\n"), [fence], _parts_of_line, _MIN_ROOM)
        else:
            self._add_paragraph(_PUNCTUATION.sub(r"\\\g<0>", f"{block['info']}\n{code}"))

    def _add_table(self, block: re.Match[str]) -> None:
        rows = [row.strip(" ") for row in block["rows"].split("\n")[1:]]
        room = self._room_in_frame(block["header"])
        least = _MIN_ROOM + 3 * max((len(_PIPE.findall(row)) for row in rows), default=0)
        if rows and room >= min(least, max(map(len, rows))):
            self._add_lines(block["header"], rows, [], _parts_of_row, least)
        else:
            self._add_paragraph(block[0].replace("\n", "  \n"))

    def _room_in_frame(self, frame: str) -> int:
        """Return the room for a line in a new piece, or 0 if pieces would be little but their fences or header."""
        room = self._limit - len(self._indent()) - self._size(frame + "\n")
        return room if room >= self._limit // 10 else 0

    def _add_lines(
        self, head: str, lines: list[str], foot: list[str], cut: Callable[[str, _Room], Iterator[str]], least: int
    ) -> None:
        """Give each piece the head and the foot. `cut` is for a line that is too long, and needs `least` room."""

        def room() -> int:
            return self._room() - self._size("\n".join([head, "", *foot]))

        def end_piece() -> None:
            if taken:
                self._put("\n".join([head, *taken, *foot]))
                taken.clear()
            self.end_piece()

        taken: list[str] = []
        left, newline = room(), self._size("\n")
        for line in lines:
            if len(line) > left and (taken or self._has_body or left < least):
                end_piece()
                left, newline = room(), self._size("\n")
            if len(line) <= left:
                taken.append(line)
                left -= len(line) + newline
                continue
            for part in cut(line, room):
                taken.append(part)
                end_piece()
            left, newline = room(), self._size("\n")
        if taken:
            self._put("\n".join([head, *taken, *foot]))

    def _indent(self) -> str:
        return "".join([container.indent for container in self._containers])

    def _lead(self) -> str:
        """Return what comes between the piece so far and its next block."""
        prefix = "".join([each.indent if each.has_begun else each.marker for each in self._containers])
        if not self._text:
            return prefix
        empty_line = "".join([each.indent for each in self._containers if each.has_begun]).rstrip()
        return f"\n{empty_line}\n{prefix}" if self._after_empty_line else f"\n{prefix}"

    def _room(self) -> int:
        return self._limit - len(self._text) - len(self._lead())

    def _size(self, text: str) -> int:
        return len(text) + len(self._indent()) * text.count("\n") if self._containers else len(text)

    def _put(self, text: str, *, is_body: bool = True) -> None:
        if indent := self._indent():
            first, *others = text.split("\n")
            text = "\n".join([first, *(indent + line if line else indent.rstrip() for line in others)])
        self._text += self._lead() + text
        self._has_body |= is_body
        for container in self._containers:
            container.has_begun = True


def _dedent(text: str, width: int) -> str:
    return re.sub(rf"\n {{1,{width}}}", "\n", text) if width else text


def _parts_of_line(line: str, room: _Room) -> Iterator[str]:
    start = 0
    while start < len(line):
        end = cut_line(line, start, room())
        yield line[start:end]
        start = end


def _parts_of_row(row: str, room: _Room) -> Iterator[str]:
    """Spread a row over several, in which each cell's text stays in its column."""
    cells = [cell.strip(" ") for cell in _PIPE.split(row)[1:]]
    if len(cells) > 1 and not cells[-1]:
        cells.pop()
    part = [""] * len(cells)
    pipes = 3 * len(cells) + 1
    left = room() - pipes
    for column, cell in enumerate(cells):
        paragraph = Paragraph(cell)
        while paragraph:
            is_better_in_next = len(cell) > left and (len(cell) <= room() - pipes or left < room() // 2)
            if part[column] or (is_better_in_next and any(part)):
                yield f"| {' | '.join(part)} |"
                part, left = [""] * len(cells), room() - pipes
            part[column] = paragraph.take(left)
            left -= len(part[column])
    yield f"| {' | '.join(part)} |"
