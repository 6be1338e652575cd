"""Reads an element's text as a reader sees it, from lxml's tree for rules and from lexbor's for built-in fields."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from selectolax.lexbor import LexborNode

from lexicon_pipelines.base.patterns import lazy_pattern

Attributes = Mapping[str, str | None]
_Child = str | tuple[str, Attributes, Any]  # text, or an element with its tag and attributes

_HIDDEN_TAGS = {
    *("script", "style", "template", "noscript", "noembed", "noframes", "iframe", "datalist", "head", "title"),
    *("desc", "audio", "video", "rt", "rp", "rtc", "annotation", "annotation-xml"),
}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "br", "button", "caption", "center", "dd", "details", "dialog"),
    *("div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6"),
    *("header", "hgroup", "hr", "legend", "li", "main", "menu", "nav", "ol", "optgroup", "option", "p", "pre"),
    *("section", "select", "summary", "table", "td", "textarea", "th", "tr", "ul", "mtd", "mtr"),
}
# These look unlike the text around them, so their digits are not part of a number beside them.
_SET_APART = frozenset({"sup", "sub", "small", "del", "ins", "s", "strike"})
_CENTS = lazy_pattern(r"(?<![a-z])(?:cents?|fraction|decimals?|sup|superscript)(?![a-z])", re.IGNORECASE)
_SCREEN_READER_CLASSES = {
    *("sr-only", "visually-hidden", "visuallyhidden", "screen-reader-text", "screen-reader-only", "show-for-sr"),
    *("element-invisible", "u-visually-hidden", "govuk-visually-hidden", "a-offscreen", "katex-mathml"),
}
_FOOTNOTE_CLASSES = frozenset({"footnote-ref", "footnote-reference", "footnote-anchor", "noteref"})
_DISPLAY = lazy_pattern(r"(?<![\w-])display\s*+:\s*+([a-z-]++)")
_INVISIBLE = lazy_pattern(r"(?<![\w-])visibility\s*+:\s*+(?:hidden|collapse)")

_FOOTNOTE_SIGN = lazy_pattern(r"\[[^\[\]]++\](?: ?\[[^\[\]]++\])*+|[\d, ]*+[*†‡§¶※][\d, *†‡§¶※)]*+")
_FOOTNOTE_NUMBER = lazy_pattern(r"\(?\d{1,3}(?:[,–-] ?\d{1,3})*+\)?")
_DIGITS_BEFORE_SIGN = lazy_pattern(r"([.,]?\d++)\s*+(?:[*†‡§¶※][\d, *†‡§¶※)]*+|\[[^\[\]]++\])")
_RAISED_CENTS = lazy_pattern(r"[.,]?\d\d")
_END_OF_AMOUNT = lazy_pattern(r"\d[.,]?\s*+[$€£]?\s*+$")
_END_OF_WORD = lazy_pattern(r"([^\W\d_]{4,}+)([.,;:!?”\"]*+)$")  # a unit or a variable is shorter
_EXPONENT = lazy_pattern(r"\d|[-−+]\d++")
_RAISED = str.maketrans("0123456789-−+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁺")
_MAX_MARK_PIECES = 16
_MAX_MARK_CHARS = 30

# While text is collected, these stand for a space that is needed only between digits, or only between words.
_DIGIT_GAP, _WORD_GAP = "\0", "\1"
_NEEDED_GAP = lazy_pattern(r"(?<=\d)[\x00\x01]++(?=\d)|(?<=\w)\x00*+\x01[\x00\x01]*+(?=\w)")


def is_element(match: Any) -> bool:
    return isinstance(getattr(match, "tag", None), str)


def text_of(match: Any) -> str:
    """Return the text of something that a selector has matched in HTML, even if the match itself is hidden."""
    if isinstance(match, bool):
        return str(match).lower()
    if isinstance(match, float):
        return str(match).removesuffix(".0")
    if not is_element(match):  # text, an attribute or a comment
        return str(getattr(match, "text", match) or "")
    if declared := match.get("content") or match.get("datetime"):
        return str(declared)
    return _read(match, _lxml_children) if len(match) else match.text or ""


def text_of_node(node: LexborNode) -> str:
    """Return the text of a node in a parsed fragment, even if the node itself is hidden."""
    return node.text() if node.is_text_node else _read(node, _lexbor_children)


def is_hidden(tag: str, attributes: Attributes) -> bool:
    """Return whether an element is an annotation or is shown to nobody. Style sheets are not read."""
    if tag in _HIDDEN_TAGS or (tag == "dialog" and "open" not in attributes):
        return True
    # React streams parts of a page in hidden elements with such ids, and shows them at once.
    if "hidden" in attributes and not (attributes.get("id") or "").startswith("S:"):
        return attributes["hidden"] != "until-found"
    if (style := attributes.get("style")) and (_display(style) == "none" or _INVISIBLE.search(style.lower())):
        return True
    classes = (attributes.get("class") or "").split()
    is_footnote_mark = not _FOOTNOTE_CLASSES.isdisjoint(classes) or (tag == "sup" and "reference" in classes)
    return is_footnote_mark or attributes.get("role") == "doc-noteref"


def is_for_screen_readers(attributes: Attributes) -> bool:
    classes = attributes.get("class") or ""
    # Tailwind's md:not-sr-only shows the element on all but small screens.
    return not _SCREEN_READER_CLASSES.isdisjoint(classes.split()) and ":not-sr-only" not in classes


def may_be_cents(tag: str, classes: str) -> bool:
    """Return whether an element is set as shops set the cents of a price."""
    return tag in ("sup", "small") or bool(_CENTS.search(classes))


def is_seen(element: LexborNode) -> bool:
    attributes = element.attributes
    return not is_hidden(element.tag or "", attributes) and not is_for_screen_readers(attributes)


def _display(style: str) -> str:
    values = _DISPLAY.findall(style.lower())
    return str(values[-1]) if values else ""


def _lxml_children(element: Any) -> Iterator[_Child]:
    yield element.text or ""
    for child in element:
        if is_element(child):
            yield child.tag, child.attrib, child
        yield child.tail or ""


def _lexbor_children(element: LexborNode) -> Iterator[_Child]:
    for child in element.iter(include_text=True):
        yield (child.tag or "", child.attributes, child) if child.is_element_node else child.text_content or ""


def _read(root: Any, children: Callable[[Any], Iterator[_Child]]) -> str:
    pieces: list[str] = []
    link_start = -1  # where the latest link to a fragment begins, in `pieces`
    # A stack, since elements may nest deeper than Python's calls.
    open_elements = [("", "", 0, children(root))]
    while open_elements:
        tag, gap, start, rest = open_elements[-1]
        child = next(rest, None)
        if child is None:
            open_elements.pop()
            if tag == "sup" and len(pieces) - start <= _MAX_MARK_PIECES:
                before = _joined([piece[-_MAX_MARK_CHARS:] for piece in pieces[max(0, start - 4) : start]])
                before_link = "".join(pieces[start:link_start]) if link_start >= start else None
                pieces[start:] = [gap, _superscript(before, "".join(pieces[start:]), before_link)]
                link_start = -1
            if gap:
                pieces.append(gap)
        elif isinstance(child, str):
            if child:
                pieces.append(child)
        else:
            tag, attributes, element = child
            if is_for_screen_readers(attributes):  # it often stands for a gap that the layout shows
                pieces.append(_WORD_GAP)
            elif not is_hidden(tag, attributes):
                if tag == "a" and "#" in (attributes.get("href") or ""):
                    link_start = len(pieces)
                gap = _gap_around(tag, attributes)
                open_elements.append((tag, gap, len(pieces), children(element)))
                if gap:
                    pieces.append(gap)
    return _joined(pieces)


def _gap_around(tag: str, attributes: Attributes) -> str:
    display = _display(style) if (style := attributes.get("style")) else ""
    if (display and not display.startswith("inline")) or (tag in _BLOCKS and display != "inline"):
        return " "
    return _DIGIT_GAP if tag in _SET_APART or _CENTS.search(attributes.get("class") or "") else ""


def _superscript(before: str, text: str, before_link: str | None) -> str:
    """Return how a superscript reads after the text before it: a footnote's mark is dropped, an exponent raised.

    If it has a link to a fragment, `before_link` is its text up to that link.
    """
    if len(text) > _MAX_MARK_CHARS:
        return text
    mark = _joined([text]).strip()
    if before_link is not None:
        mark = _joined([before_link]).strip()
        return mark if _are_cents(before, mark) else ""
    if (signed := _DIGITS_BEFORE_SIGN.fullmatch(mark)) and (before[-1:].isdecimal() or _are_cents(before, signed[1])):
        text = mark = signed[1]
    elif _FOOTNOTE_SIGN.fullmatch(mark):
        return ""
    if before[-1:].isdecimal():
        return mark.translate(_RAISED) if _EXPONENT.fullmatch(mark) else text
    if _FOOTNOTE_NUMBER.fullmatch(mark) and (word := _END_OF_WORD.search(before)):
        is_power = mark in ("2", "3") and not word[2] and not word[1].istitle()  # as of metres
        return text if is_power else ""
    return text


def _are_cents(before: str, mark: str) -> bool:
    return bool(_RAISED_CENTS.fullmatch(mark) and _END_OF_AMOUNT.search(before))


def _joined(pieces: list[str]) -> str:
    text = "".join(pieces)
    if _DIGIT_GAP in text or _WORD_GAP in text:
        return _NEEDED_GAP.sub(" ", text).replace(_DIGIT_GAP, "").replace(_WORD_GAP, "")
    return text
