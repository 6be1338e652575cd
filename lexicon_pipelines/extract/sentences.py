"""Cuts a paragraph of Markdown between sentences, or else words, or else graphemes, in any script."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import regex

_CLOSERS = r"""(?:\\?[\p{Pe}\p{Pf}"'“*~`])"""
_NO_MARK = r"(?![\p{M}\p{Grapheme_Extend}\p{Emoji_Modifier}\u200d])"  # or it is one grapheme with what precedes it
_SPACE = rf"(?=[ \t\n]{_NO_MARK})"
_STOP = rf"(?<=[\p{{Sentence_Terminal}}…།]{_CLOSERS}{{0,4}})"
_ABBREVIATION = r"\b(?:\p{Lu}|Mrs?|Ms|Dr|Prof|St|No|Fig|vs|cf|e\.g|i\.e)\."
# Where a piece may end, best first. Each is searched for backwards. Thai ends its sentences with a space alone.
_BREAKS = [
    regex.compile(pattern, regex.REVERSE)
    for pattern in (
        rf"(?<!{_ABBREVIATION}){_STOP}{_SPACE}(?!\s\p{{Ll}})|(?=\\\n|  \n)"
        rf"|(?<=[。｡！？।॥။።]{_CLOSERS}{{0,4}})(?![\p{{Pe}}\p{{Pf}}\p{{Sentence_Terminal}}]){_NO_MARK}",
        _STOP + _SPACE,
        rf"{_SPACE}|(?<=[、，；：་\u200b]){_NO_MARK}",
    )
]
_LOOKAHEAD = 3  # characters that those patterns read beyond a break
_GRAPHEME = regex.compile(r"\X")
_GAP = re.compile(r"(?:[ \t\n]|\\\n)*+")
_INLINE = re.compile(
    r"""(?=[\\&`!\[\]*~<$])(?:
      (?P<escape>\\[^\n]|&\#?\w{1,32};)
    | (?P<ticks>`++)(?:(?P<code>(?:[^`]++|(?!(?P=ticks)(?!`))`++)++)(?P=ticks))?
    | (?P<link>!?\[)
    | (?P<target>\](?:\((?:<[^<>\n]*+>|\\.|[^()\\]|\([^()]*+\))*+\))?)
    | (?P<stress>\*{1,6}|~~)
    | <[^\s<>]++> | \$(?:`[^`]{1,500}+`|(?!\s)[^\\*`\[\]~$]{1,500}+(?<!\s))\$(?!\d)
    )""",
    re.VERBOSE,
)
_NOT_IN_CODE = re.compile(r" ?`+ ?|\\\|")  # a backtick would join the delimiter, and a bare pipe end a cell
# What is text within a line, and would begin a block at the start of one. It matches up to where the backslash goes.
_BLOCK_START = re.compile(r"\d{1,9}(?=[.)](?:\s|\\?$))|(?=(?:#{1,6}|[-+*])(?:\s|\\?$)|>|~~~|--[- ]*\\?$)", re.MULTILINE)
_MAX_NESTING = 8


@dataclass(eq=False, slots=True)
class _Span:
    """Stands for a link, code or emphasis. When it is cut, it is closed in one piece and opened again in the next."""

    opening: str = ""
    closing: str = ""  # it stays empty if the opening turns out to be text
    parent: "_Span | None" = None

    def chain(self) -> list["_Span"]:
        return [*self.parent.chain(), self] if self.parent else []

    def delimiters(self) -> tuple[str, str]:
        spans = [span for span in self.chain() if span.closing]
        return "".join(span.opening for span in spans), "".join(span.closing for span in reversed(spans))


_PLAIN = _Span()
_SYNTAX = _Span()  # such as a link's target or a formula, which is cut only if it is longer than a piece
_ESCAPE = _Span()


class Paragraph:
    """Hands out its text in pieces, each of which is valid Markdown. It is true while some is left."""

    def __init__(self, text: str) -> None:
        self._text = text.strip(" \t\n")
        self._spans = _spans_by_position(self._text)
        self._start = 0
        self._opening = ""

    def __bool__(self) -> bool:
        return self._start < len(self._text)

    def take(self, room: int, indent: int = 0) -> str:
        """Return the next piece, which fits into `room` even if each line after its first gets `indent` more."""
        text, start = self._text, self._start
        opening = self._opening if len(self._opening) < room // 2 else ""
        if start and not opening and (marker := _BLOCK_START.match(text[start : start + room])):
            opening, start = marker[0] + "\\", start + marker.end()
        size = room - len(opening)
        while size > 1 and size + indent * text.count("\n", start, start + size) > room - len(opening):
            size = size * 3 // 4
        end = len(text) if start + size >= len(text) else self._find_end(start, max(size, 1))
        self._opening, closing = self._spans[end].delimiters()
        self._start = gap.end() if (gap := _GAP.match(text, end)) else end
        return opening + text[start:end].rstrip(" \t\n") + closing

    def _find_end(self, start: int, size: int) -> int:
        window = self._text[start : start + size + _LOOKAHEAD]
        in_span = in_syntax = None
        for offset in _breaks(window, size):
            span = self._spans[start + offset]
            if span is _SYNTAX:
                in_syntax = in_syntax or offset
            elif span is not _ESCAPE:
                if not (closing := span.delimiters()[1]):
                    return start + offset
                if offset + len(closing) <= size and len(closing) <= size * 3 // 4:
                    in_span = in_span or offset
        end = start + (in_span or in_syntax or size)
        if not in_span:
            self._spans[end] = _PLAIN  # there is no room to close anything
        return end


def cut_line(line: str, start: int, room: int) -> int:
    """Return where a piece of a line of code ends: after a space, or else after a grapheme."""
    if start + room >= len(line):
        return len(line)
    window = line[start : start + room + _LOOKAHEAD]
    ends = _grapheme_ends(window, room)
    return start + next((end for end in ends if window[end - 1] == " " and end > room // 2), ends[0] if ends else room)


def _breaks(window: str, size: int) -> Iterator[int]:
    for pattern in _BREAKS:
        yield from (found.start() for found in pattern.finditer(window) if 0 < found.start() <= size)
    yield from _grapheme_ends(window, size)


def _grapheme_ends(window: str, size: int) -> list[int]:
    """Return those up to `size`, the last first."""
    return [end for end in accumulate(map(len, _GRAPHEME.findall(window))) if end <= size][::-1]


def _spans_by_position(text: str) -> list[_Span]:
    """Return the innermost span that a cut before each character, or at the end, would be in."""
    spans: list[_Span] = []
    current = _PLAIN
    for token in _INLINE.finditer(text):
        start, end = token.span()
        # No cut comes right after an opening or right before a closing, which would leave an empty span.
        spans += [current] * (start + 1 - len(spans))
        spans += [_ESCAPE if token["escape"] else _SYNTAX] * (end - len(spans))
        before = current
        if token["code"]:
            _mark_code(spans, token, current)
        elif token["link"]:
            current = _opened(current, token[0])
        elif token["target"]:
            current = _closed_link(current, token[0])
        elif token["stress"]:
            current = _after_stress(current, token)
        if current is not before:
            if before in current.chain() or before is _PLAIN:
                spans.append(_SYNTAX)
            else:
                spans[start] = _SYNTAX
    spans += [current] * (len(text) - len(spans))
    return [*spans[: len(text)], _PLAIN]


def _mark_code(spans: list[_Span], token: re.Match[str], parent: _Span) -> None:
    code = token["code"]
    first, last = token.end("code") - len(code.lstrip()), token.start("code") + len(code.rstrip())
    spans[first + 1 : last] = [_Span(token["ticks"], token["ticks"], parent)] * (last - first - 1)
    if "`" in code or "|" in code:
        for found in _NOT_IN_CODE.finditer(token.string, first, last):
            spans[found.start() : found.end() + 1] = [_SYNTAX] * (len(found[0]) + 1)


def _opened(current: _Span, opening: str) -> _Span:
    return _Span(opening, parent=current) if len(current.chain()) < _MAX_NESTING else current


def _closed_link(current: _Span, target: str) -> _Span:
    for span in reversed(current.chain()):
        if span.opening.endswith("["):
            span.closing = target if target != "]" else ""
            return span.parent or _PLAIN
    return current


def _after_stress(current: _Span, token: re.Match[str]) -> _Span:
    """Follow CommonMark's rule for which delimiters open and close. Each asterisk counts as a span of its own."""
    before = token.string[token.start() - 1 : token.start()] or " "
    after = token.string[token.end() : token.end() + 1] or " "
    may_close = not before.isspace() and (before.isalnum() or not after.isalnum())
    for mark in ["~~"] if token[0] == "~~" else token[0]:
        if may_close and current.opening == mark:
            current.closing = mark
            current = current.parent or _PLAIN
        elif not after.isspace():
            current, may_close = _opened(current, mark), False
    return current
