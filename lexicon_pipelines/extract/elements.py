"""Small questions about turbohtml's elements, whose answers cost little however a page nests them."""

from collections.abc import Iterable, Iterator
from itertools import islice

from turbohtml import Element, Node, Text

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

_MAX_NODES = 200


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
