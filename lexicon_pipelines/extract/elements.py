"""Small questions about turbohtml's elements, whose answers cost little however a page nests them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from turbohtml import Element, Node, Text

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

MIN_PARAGRAPH = 70  # characters, for it to count as prose
_MAX_NODES = 200


class Sizes:
    """Counts the characters in each element of a tree: all, those outside links, and those in paragraphs of prose."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self._own = own = defaultdict[Node | None, int](int)
        for node in root.descendants:
            if type(node) is Text and (length := len(node.data.strip())):
                own[node.parent] += length
        self.update()

    def update(self) -> None:
        """Add up again, after elements have been removed."""
        root, own = self._root, self._own
        self.text = text = own.copy()
        self.unlinked = unlinked = own.copy()
        self.prose = prose = defaultdict[Node | None, int](int)
        links = set(root.select("a[href]"))
        for element in filter(text.__contains__, reversed(list(root.iter_elements(include_self=True)))):
            parent = element.parent
            text[parent] += text[element]
            if element in links:
                unlinked[element] = prose[element] = 0
            elif length := unlinked[element]:
                unlinked[parent] += length
                if length >= MIN_PARAGRAPH or element.tag == "pre":
                    if element.tag in ("p", "pre"):
                        prose[element] = length
                    elif (direct := own[element]) >= MIN_PARAGRAPH:
                        prose[element] += direct
                    prose[parent] += prose[element]

    def is_mostly_links(self, element: Element, share: float) -> bool:
        return self.unlinked[element] < (1 - share) * self.text[element]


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
    if isinstance(node, Text):
        text = node.data
    elif len(nodes := list(islice(node.descendants, _MAX_NODES))) < _MAX_NODES:
        text = ""
        for each in nodes:
            if type(each) is Text and len(text := text + each.data) > 20 * limit + 200:  # indentation is not counted
                return None
    else:
        return None
    text = " ".join(text.split())
    return text if len(text) <= limit else None


def neighbour(siblings: Iterator[Node]) -> Node | None:
    """Return the first of these that is an element or visible text."""
    visible = (each for each in siblings if type(each) is Element or (type(each) is Text and each.data.strip()))
    return next(visible, None)
