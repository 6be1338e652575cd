"""Finds a page's rows of the table `links`, and packs them for the database."""

import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import orjson

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.session_ids import without_session_ids
from lexicon_pipelines.extract.links import belongs_to_cdn
from lexicon_pipelines.extract.page import MAX_MATCHES, Page
from lexicon_pipelines.extract.text import tidy

MAX_TEXT_CHARS = 200


class Link(NamedTuple):
    target: str  # absolute and normalised, as the `url` of a page is
    fragment: str | None
    kind: str  # a, img, canonical or hreflang
    text: str | None
    rel: str | None
    hreflang: str | None
    internal: bool


def find_links(page: Page) -> list[Link]:
    """Return the page's links to http and https URLs, in its order and each once."""
    written = list(dict.fromkeys(_written(page)))
    resolve = cache(page.resolve)
    found = [(urls.normalise_resolved(url), *rest) for address, *rest in written if (url := resolve(address))]
    found = [link for link in found if not belongs_to_cdn(link[0])]
    targets = without_session_ids([link[0] for link in found])
    is_own = page.options.is_own or (lambda url: url.authority == urls.split(page.url).authority)
    links = (Link(url, *link[1:], is_own(urls.split(url))) for url, link in zip(targets, found, strict=True))
    return list(dict.fromkeys(links))


def _written(page: Page) -> Iterator[Any]:
    for element in page.tree.select("a[href], area[href], img[src], link[href][rel]")[:MAX_MATCHES]:
        tag, rel, language = element.tag, _short(element.attr("rel")), _short(element.attr("hreflang"))
        reference = urls.trim(element.attr("src" if tag == "img" else "href") or "")
        rel = rel and rel.lower()
        kind = "img" if tag == "img" else "a"
        if tag == "link":
            words = (rel or "").split()
            kind = "canonical" if "canonical" in words else "hreflang" if language and "alternate" in words else ""
        if kind and reference not in ("", "#"):
            address, _, fragment = reference.partition("#")
            text = _short(element.text if tag == "a" else element.attr("alt"))
            yield address, tidy(fragment) or None, kind, text, rel, language


def _short(text: str | None) -> str | None:
    return tidy(text or "")[:MAX_TEXT_CHARS] or None


def pack(links: Sequence[Link]) -> bytes:
    return zlib.compress(orjson.dumps(list(zip(*links, strict=True))), 1)


def unpack(packed: bytes) -> list[list[Any]]:
    """Return a list of values for each field of `Link`."""
    return orjson.loads(zlib.decompress(packed)) or [[] for _ in Link._fields]
