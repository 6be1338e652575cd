"""Finds a page's rows of the table `links`, and packs them for the database."""

import re
import zlib
from collections.abc import Collection, Sequence
from functools import cache, partial
from itertools import filterfalse, islice
from typing import TYPE_CHECKING, Any, NamedTuple

import deflate
import orjson

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.limits import MEGABYTE
from lexicon_pipelines.base.session_ids import may_have_session_id, without_session_ids
from lexicon_pipelines.extract.links import CDN_PATH, belongs_to_cdn
from lexicon_pipelines.extract.page import MAX_MATCHES, Page
from lexicon_pipelines.extract.text import MAX_VALUE_CHARS, tidy

if TYPE_CHECKING:
    from turbohtml import Element

MAX_TEXT_CHARS = 200
MAX_TARGET_CHARS = 10 * MEGABYTE  # of one page, since a long <base> makes a long URL of each short link

_LINKS = "a[href], area[href], img[src], link[href][rel~=canonical i], link[href][hreflang][rel~=alternate i]"
_BLOCKS = ("br", "p", "div", "li", "a", "h1", "h2", "h3", "h4", "h5", "h6")
_NOT_TEXT = ("script", "style")
_WITH_STRUCTURE = f"a[href]:has({', '.join(_BLOCKS + _NOT_TEXT)})"
_MAX_TEXT_NODES = 200

# Most references need no URL parser, since it would leave all but their start as it is. They are matched in one call,
# joined by NUL, which the HTML parser leaves in no attribute.
_START = r"(?:https?:)?//[\w.:-]++(?:/|(?=\0))|/(?!/)|(?=[\w-][\w.-]*+[/?#\0])"
_PATH = rf"(?!\.|%2[eE]|{CDN_PATH.pattern.removeprefix('/')})[\w~.,:@!%+-]*+(?:/(?!\.|%2[eE])[\w~.,:@!%+-]*+)*+"
_QUERY = r"\?[\w~.,:@!%+=/&-]++"
_PLAIN = rf"(?=[^\0]{{1,1000}}+\0)({_START})({_PATH}(?:{_QUERY})?+)(?:#([\w-]*+))?+"
_REFERENCE = re.compile(rf"{_PLAIN}\0|[^\0]*+\0", re.ASCII)
# A reference that begins with a quote is from markup that was escaped once too often.
_NO_TARGET = ("mailto:", "tel:", "javascript:", "data:", '"', '\\"', "\\'")


class Link(NamedTuple):
    target: str  # absolute and normalised, as the `url` of a page is
    fragment: str | None
    kind: str  # a, img, canonical or hreflang
    text: str | None
    rel: str | None
    hreflang: str | None
    internal: bool


Row = tuple[str, str | None, str, str | None, str | None, str | None, bool]  # a `Link`, which is slower to make


def find_links(page: Page) -> list[Row]:
    """Return the page's links to http and https URLs, in its order and each once."""
    tree = page.tree
    with_structure = set(tree.select(_WITH_STRUCTURE))
    in_templates = set(tree.select(f"template :is({_LINKS})") if tree.select_one("template") else ())
    found: dict[tuple[str, str, str | None, str | None, str | None], None] = {}
    for link in islice(filterfalse(in_templates.__contains__, tree.select(_LINKS)), MAX_MATCHES):
        tag, attr = link.tag, link.attr
        if tag == "a":
            kind, text = "a", _text_in_blocks(link) if link in with_structure else link.text
        elif tag == "link":
            kind, text = "canonical" if link.matches("[rel~=canonical i]") else "hreflang", None
        else:
            kind, text = "img" if tag == "img" else "a", attr("alt")
        href = attr("src" if tag == "img" else "href") or ""
        found[href, kind, text, attr("rel") or None, attr("hreflang") or None] = None
    targets = _targets(page, dict.fromkeys(each[0] for each in found))
    rows = [
        (target[0], target[1], kind, _line(text), rel and _line(rel), language and _line(language), target[2])
        for href, kind, text, rel, language in found
        if (target := targets.get(href))
    ]
    return list(dict.fromkeys(rows))


def _text_in_blocks(link: "Element") -> str:
    """Return the text with a space before each block, so that a card's heading does not run into its summary."""
    from turbohtml import Element, Text  # slow to load, and every command loads this module

    parts = []
    for node in islice(link.descendants, _MAX_TEXT_NODES):
        if type(node) is Text:
            if not (type(parent := node.parent) is Element and parent.tag in _NOT_TEXT):
                parts.append(node.data[:MAX_VALUE_CHARS])
        elif type(node) is Element and node.tag in _BLOCKS:
            parts.append(" ")
    return "".join(parts)


def _line(text: str | None) -> str | None:
    return (tidy(text)[:MAX_TEXT_CHARS].rstrip() or None) if text else None


def _targets(page: Page, hrefs: Collection[str]) -> dict[str, tuple[str, str | None, bool]]:
    """Map each reference that leads to a URL to that URL, its fragment, and whether it is the site's own."""
    resolve = cache(partial(_resolve, page))
    references = _REFERENCE.findall("\0".join([*hrefs, ""]))
    targets, room = {}, MAX_TARGET_CHARS
    for href, (start, rest, fragment) in zip(hrefs, references, strict=True):
        if (start or rest) and (found := resolve(start or "./")):
            url = urls.normalise_resolved(found[0] + rest) if "?" in rest or "%" in rest else found[0] + rest
        else:
            address, _, fragment = urls.trim(href).partition("#")
            if not (found := resolve(address) if address or fragment else None):
                continue
            url, fragment = found[0], tidy(fragment)
        if (room := room - len(url)) < 0:
            break
        targets[href] = url, fragment or None, found[1]
    if not any(may_have_session_id(url) for url, _, _ in targets.values() if "=" in url or "(" in url):
        return targets
    stable = without_session_ids([url for url, _, _ in targets.values()])
    return {href: (url, *found[1:]) for (href, found), url in zip(targets.items(), stable, strict=True)}


def _resolve(page: Page, address: str) -> tuple[str, bool] | None:
    if address.startswith(_NO_TARGET) or not (url := page.resolve(address)) or belongs_to_cdn(url):
        return None
    parts, is_own = urls.split(url), page.options.is_own
    return urls.normalise_resolved(url), is_own(parts) if is_own else page.url.startswith(f"{parts.origin}/")


def pack(links: Sequence[Row]) -> bytes:
    return bytes(deflate.zlib_compress(orjson.dumps(list(zip(*links, strict=True))), 1))


def unpack(packed: bytes) -> list[list[Any]]:
    """Return a list of values for each field of `Link`."""
    return orjson.loads(zlib.decompress(packed)) or [[] for _ in Link._fields]
