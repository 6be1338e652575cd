"""Parses the part of a page around its headline into lines of visible text, where bylines and datelines are."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from selectolax.lexbor import LexborNode

from lexicon_pipelines.extract.markup import parse_fragment
from lexicon_pipelines.extract.text import tidy
from lexicon_pipelines.extract.visible_text import is_hidden, is_seen

_SKIPPED_TAGS = frozenset(
    {"script", "style", "noscript", "template", "svg", "iframe", "select", "textarea", "nav", "blockquote", "head"}
)
_HINT_ATTRIBUTES = frozenset({"class", "id", "itemprop", "itemtype", "rel", "property", "data-testid"})
_MAX_STEPS = 300
_MAX_LINE_CHARS = 400
_MAX_HINT_CHARS = 200
_MAX_ANCESTORS = 40

# Parts of a page that are about other pages, other people or pictures.
_BOILERPLATE_TAGS = frozenset({"nav", "figcaption", "blockquote"})
# Every alternative begins with a letter, not with a lookbehind, so that a search can skip ahead to those letters.
_BOILERPLATE = re.compile(
    r"comment(?<![\w-]comment)s?(?![\w-])|kommentar(?<![\w-]kommentar)e?(?![\w-])|widget(?<![\w-]widget)(?![\w-])"
    r"|comment[-_]?(?:list|body|author|meta|content|wrap)"
    r"|comments-area|related|recommend|recent|popular|cookie|consent|twitter-tweet|caption|copyright"
    r"|comentari|commentaires|commenti\b|komentar|reacties|yorum|disqus|most[-_]?(?:read|viewed)|read[-_]?(?:also|next)"
    r"|today|current[-_]?date|site[-_]?(?:header|footer)|top[-_]?bar"
)
_SIDEBAR = re.compile(r"sidebar(?<![\w-]sidebar)(?![\w-])")

# A selector is run only when its bytes are close to the headline. Farther off, `is_boilerplate` finds what is hidden.
_CLOSE_BYTES_ABOVE, _CLOSE_BYTES_BELOW = 500, 1500
_MAYBE_HIDDEN = {
    b" hidden": "[hidden]",
    b"display:": "[style*=none]",
    b"visibility:": "[style*=visibility]",
    b"<ruby": "rt, rp, rtc",
    b"<sup": "sup",
}
_SIGNS_OF_HIDING = (b"hidden", b"none", b"sr-only", b"screen-reader", b"<noscript", b"<template", b"<dialog")
_DECLARATIONS = "[itemprop], time[datetime]"  # these are meant for machines, and often hidden from readers
_ORDINAL_ENDINGS = frozenset({"st", "nd", "rd", "th", "er", "º", "°"})
_MAX_HIDDEN = 200
_MAX_MARK_CHARS = 12  # of a superscript such as the number of an author's affiliation

_BYTES_ABOVE = 2500
_LINES_ABOVE = 7
_PARAGRAPH_CHARS = 200
_MAX_PARAGRAPHS = 4  # by then the story has begun, and no byline follows
_MAX_REPEATS = 10
_NOT_QUOTABLE = re.compile(r'["\\\x00-\x1f]')


class Line:
    """Holds one run of visible text. Its neighbours are found on demand, and cached."""

    __slots__ = ("_neighbours", "_node", "element", "text")

    def __init__(self, node: LexborNode, text: str) -> None:
        self.text = text
        self.element = node.parent or node
        self._node = node
        self._neighbours: dict[bool, Line | None] = {}

    def neighbour(self, *, forwards: bool) -> "Line | None":
        if forwards not in self._neighbours:
            self._neighbours[forwards] = _line_beside(self._node, forwards=forwards)
        return self._neighbours[forwards]

    def walk(self, *, forwards: bool = True) -> Iterator["Line"]:
        """Yield this line and those after it, or those before it."""
        line: Line | None = self
        while line:
            yield line
            line = line.neighbour(forwards=forwards)


class Excerpt:
    """Holds a parsed part of a page, with a marker element in place of the headline."""

    def __init__(self, body: bytes, headline: tuple[int, int] | None, bytes_below: int) -> None:
        start, end = headline or (0, 0)
        top = body.find(b"<", start - _BYTES_ABOVE, start + 1) if start > _BYTES_ABOVE else 0
        bottom = body.rfind(b"<", end, end + bytes_below) if end + bytes_below < len(body) else len(body)
        above = b"<cut-off>" + body[top if top > 0 else start : start] if top else body[:start]
        marker = b"<wbr id=lexicon-headline>" if headline else b""
        self._tree = parse_fragment(above + marker + body[end : bottom if bottom > 0 else end + bytes_below])
        self._headline = next((each for each in self._tree.tags("wbr") if each.id == "lexicon-headline"), None)
        self._ordinary: set[int] = set()  # elements that are not boilerplate in themselves; lines share ancestors
        close = above[-_CLOSE_BYTES_ABOVE:] + body[end : end + _CLOSE_BYTES_BELOW]
        if selector := ", ".join({selector for sign, selector in _MAYBE_HIDDEN.items() if sign in close}):
            self._remove_hidden(self._tree.css(selector)[:_MAX_HIDDEN])
        self._line_below = _line_beside(self._headline, forwards=True) if self._headline else None

    def _remove_hidden(self, candidates: list[LexborNode]) -> None:
        """Remove hidden text and annotations, and join the text that they have split.

        Text for screen readers stays, since that is where many themes put labels such as "Author" and "Updated".
        """
        is_split = False
        for element in candidates:
            tag = element.tag or ""
            if tag == "sup" and element.text().strip().lower() in _ORDINAL_ENDINGS:
                element.unwrap()
            elif (tag == "sup" and len(element.text()) <= _MAX_MARK_CHARS) or self._is_hidden(element):
                element.decompose(recursive=False)
            else:
                continue
            is_split = True
        if is_split and (body := self._tree.body):
            body.unwrap_tags(["ruby", "rb"])
            body.merge_text_nodes()

    def _is_hidden(self, element: LexborNode) -> bool:
        if not is_hidden(tag := element.tag or "", element.attributes):
            return False
        # What hides the headline too hides the whole page, until a script shows it.
        is_page = tag in ("html", "body") or element.mem_id in self._headline_ancestors
        return not is_page and element.css_first(_DECLARATIONS) is None

    def lines(self, max_distance: int) -> Iterator[tuple[int, Line]]:
        """Yield the lines near the headline with their distance, the nearest first. Distances upwards count double."""
        below, above, paragraphs = self._line_below, None, 0
        for distance in range(1, max_distance + 1):
            if below and paragraphs < _MAX_PARAGRAPHS:
                paragraphs += len(below.text) > _PARAGRAPH_CHARS
                yield distance, below
                below = below.neighbour(forwards=True)
            if distance % 2 and 1 <= distance // 2 <= _LINES_ABOVE:
                above = self._line_above if distance == 3 else above and above.neighbour(forwards=False)
                if above:
                    yield distance, above

    def select(self, selector: str) -> list[LexborNode]:
        return self._story.css(selector) if self._story else []

    @cached_property
    def text(self) -> str:
        """Return the raw text with a NUL before each run. This is far quicker than `lines`, but ignores markup."""
        return "\0" + self._story.text(separator="\0", skip_empty=True) if self._story else ""

    def is_boilerplate(self, element: LexborNode) -> bool:
        """Return whether an element is hidden, or in a comment, a sidebar or the like that lacks the headline."""
        sidebar = None
        for node in ancestors(element):
            if (node_id := node.mem_id) in self._ordinary:
                continue
            if node_id in self._headline_ancestors:
                return sidebar is not None and not self._is_story_sidebar(sidebar)
            hint_text = hints(node)
            if _is_boilerplate_element(node, hint_text) or (node.tag == "article" and self._article is not None):
                return True
            if self._is_hidden(node):
                return True
            if node.tag == "aside" or _SIDEBAR.search(hint_text):
                sidebar = node
            else:
                self._ordinary.add(node_id)
        return sidebar is not None

    def _is_story_sidebar(self, sidebar: LexborNode) -> bool:
        """Tell a sidebar with the byline and date from one about other stories, which has headings or lists."""
        is_inside = self._article is not None and any(
            node.mem_id == self._article.mem_id for node in ancestors(sidebar)
        )
        return is_inside and sidebar.css_first("h2, h3, h4, ol") is None

    def is_boilerplate_text(self, run: str) -> bool:
        """Return whether a run of `text` occurs only in boilerplate."""
        start = _NOT_QUOTABLE.split(run.strip()[:40])[0]
        elements = self.select(f':lexbor-contains("{start}")')[:_MAX_REPEATS] if start else []
        return bool(elements) and all(map(self.is_boilerplate, elements))

    @cached_property
    def _headline_ancestors(self) -> set[int]:
        return {node.mem_id for node in ancestors(self._headline)}

    @cached_property
    def _article(self) -> LexborNode | None:
        return next((node for node in ancestors(self._headline) if node.tag == "article"), None)

    @property
    def _story(self) -> LexborNode | None:
        """Return the element that holds the article and its siblings, such as a box about its author."""
        return self._article.parent if self._article else self._tree.body

    @cached_property
    def _line_above(self) -> Line | None:
        return _line_beside(self._headline, forwards=False) if self._headline else None


def may_hide(markup: bytes) -> bool:
    return any(map(markup.__contains__, _SIGNS_OF_HIDING))


def is_shown(body: bytes, start: int) -> bool:
    """Return whether readers see the element that starts there, as far as the markup just before it tells."""
    markup = body[max(0, start - _CLOSE_BYTES_ABOVE) : body.find(b">", start, start + _CLOSE_BYTES_BELOW) + 1 or start]
    if not may_hide(markup):
        return True
    marker = parse_fragment(b"<body>" + markup + b"<wbr id=lexicon-headline>").css_first("#lexicon-headline")
    return marker is not None and all(map(is_seen, ancestors(marker)))  # a template's content is not in the tree


def _line_beside(node: LexborNode, *, forwards: bool) -> Line | None:
    """Return the first line after a node and its descendants, or the last line before it."""
    for _ in range(_MAX_STEPS):
        sibling = node.next if forwards else node.prev
        if sibling is None:
            if (parent := node.parent) is None:
                return None
            node = parent
            continue
        node = sibling
        while (child := node.first_child if forwards else node.last_child) and node.tag not in _SKIPPED_TAGS:
            node = child
        if not node.is_empty_text_node and (text := node.text_content) and (text := _visible(text)):
            return Line(node, text)
    return None


def lines_within(element: LexborNode, limit: int) -> Iterator[Line]:
    nodes = islice(element.traverse(include_text=True, skip_empty=True), _MAX_STEPS)
    lines = (Line(node, text) for node in nodes if (text := _visible(node.text_content or "")))
    return islice((line for line in lines if line.element.tag not in _SKIPPED_TAGS), limit)


def hints(element: LexborNode) -> str:
    """Return an element's class, id and similar attributes as one lower-case string, which hints at its role."""
    found = ""
    for name, value in element.attributes.items():
        # A long list of classes belongs to a whole post, and names its author and tags, not its own role.
        if name in _HINT_ATTRIBUTES and value and len(value) < _MAX_HINT_CHARS:
            found += f" {value}"
    return found.lower()


def ancestors(node: LexborNode | None, limit: int = _MAX_ANCESTORS) -> Iterator[LexborNode]:
    """Yield an element and its ancestors, the innermost first."""
    for _ in range(limit):
        if node is None or node.tag == "body" or not node.is_element_node:
            return
        yield node
        node = node.parent


def _is_boilerplate_element(element: LexborNode, hint_text: str) -> bool:
    """Return whether an element is a comment, a teaser, a caption, the site's banner or the like."""
    tag = element.tag
    if tag in ("header", "footer") and (parent := element.parent) and parent.tag == "body":
        return True
    if tag in _BOILERPLATE_TAGS or _BOILERPLATE.search(hint_text):
        return True
    # A story's own summary is called a teaser too, but has no heading.
    return "teaser" in hint_text and element.css_first("h2, h3, h4") is not None


def _visible(text: str) -> str:
    return tidy(text.lstrip()[:_MAX_LINE_CHARS])
