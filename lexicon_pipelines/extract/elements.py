"""Small questions about turbohtml's elements, whose answers cost little however a page nests them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import cast

from turbohtml import Element, Node, Text
from turbohtml.traverse import NodeFilter, NodeIterator

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

MIN_PARAGRAPH = 70  # characters, for it to count as prose
_MAX_NODES = 200


class Sizes:
    """Counts the characters in each element of a tree: all, those outside links, and those in paragraphs of prose."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self._links = set(root.select("a[href]"))
        self._code = set(root.iter_elements("pre", include_self=True))
        self._changed: dict[Node, None] = {}  # what was around the removed elements, each after its parent
        self.removed = 0  # an upper bound of the characters that have gone since the last update
        own: dict[Node | None, int] = {}
        for node in cast(Iterator[Text], NodeIterator(root, NodeFilter.SHOW_TEXT)):
            if text := node.data.strip():
                parent = node.parent
                own[parent] = own.get(parent, 0) + len(text)
        self._own = own
        self.text, self.unlinked = defaultdict(int, own), defaultdict(int, own)
        self.prose = defaultdict(int, {element: length for element, length in own.items() if length >= MIN_PARAGRAPH})
        self._add_up(list(root.iter_elements(include_self=True)))

    def remove(self, elements: Iterable[Element]) -> None:
        """Remove elements from the tree. The sizes stay as they are until `update`."""
        for element in list(elements):
            if length := self.text[element]:
                self.removed += length
                around = takewhile(lambda each: each not in self._changed, element.ancestors)
                self._changed |= dict.fromkeys(reversed(list(around)))
            remove(element)

    def update(self) -> None:
        """Add up again around the elements that have been removed."""
        changed, self._changed, self.removed = self._changed, {}, 0
        for element in changed:
            self.text[element] = self.unlinked[element] = own = self._own.get(element, 0)
            self.prose[element] = own if own >= MIN_PARAGRAPH else 0
        self._add_up(list(chain.from_iterable(changed)))

    def _add_up(self, nodes: Sequence[Node]) -> None:
        """Add the sizes of these nodes to their parents'. Each must come after its parent."""
        text, unlinked, prose = self.text, self.unlinked, self.prose
        links, code = self._links, self._code
        for element in filter(text.__contains__, reversed(nodes)):
            parent = element.parent
            if element in links:
                unlinked[element] = prose[element] = 0
            length = unlinked[element]
            if parent in text:
                text[parent] += text[element]
                unlinked[parent] += length
            else:
                text[parent] = text[element]
                unlinked[parent] = length
            if length >= MIN_PARAGRAPH or (code and element in code):
                if isinstance(element, Element) and element.tag in ("p", "pre"):
                    prose[element] = length
                prose[parent] += prose[element]

    def is_mostly_links(self, element: Element, share: float) -> bool:
        return self.unlinked[element] < (1 - share) * self.text[element]


def remove(element: Element) -> None:
    if element.tag not in ("a", "span") and element.parent:
        element.replace_with(Text(" "))  # or the words on either side would join
    else:
        element.extract()


def attribute(element: Element, name: str) -> str:
    return element.attr(name) or ""


def outermost(elements: Iterable[Element]) -> Iterator[Element]:
    """Yield those that are not within another. They must come in the page's order."""
    within: set[Element] = set()
    for element in elements:
        if element not in within:
            within = set(element.iter_elements())
            yield element


def short_text(node: Node, limit: int) -> str | None:
    """Return the text with single spaces, or None if it is longer than the limit or has very much markup."""
    if next(islice(node.descendants, _MAX_NODES - 1, None), None):
        return None
    text = node.text
    if len(text) > 20 * limit + 200 and not isinstance(node, Text):  # indentation is not counted
        return None
    text = " ".join(text.split())
    return text if len(text) <= limit else None


def neighbour(siblings: Iterator[Node]) -> Node | None:
    """Return the first of these that is an element or visible text."""
    visible = (each for each in siblings if type(each) is Element or (type(each) is Text and each.data.strip()))
    return next(visible, None)
