"""Finds a page's rows of the table `links`, and packs them for the database.

Most crawls build no tree of a page, and one would take as long as all of this. So one scan finds the tags. Their texts
and references are then joined by NUL, which no pattern may cross, and each pattern is run once for all of them.
"""

import re
import zlib
from collections.abc import Collection, Iterable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import deflate
import orjson

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.limits import MEGABYTE
from lexicon_pipelines.base.session_ids import may_have_session_id, without_session_ids
from lexicon_pipelines.extract.links import CDN_PATH, belongs_to_cdn
from lexicon_pipelines.extract.markup import COMMENT, MAX_ATTRIBUTES, decoded, raw_text
from lexicon_pipelines.extract.page import MAX_MATCHES, Page
from lexicon_pipelines.extract.text import tidy, unescaped

MAX_TEXT_CHARS = 200
MAX_TARGET_CHARS = 10 * MEGABYTE  # of one page, since a long <base> makes a long URL of each short link

_VALUE = r"""\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+)"""
_KEPT_VALUE = r"""\s*+=\s*+["']?+((?<=")[^"]*+|(?<=')[^']*+|[^\s>]*+)["']?+"""
# Each has a group. As in a browser, the first attribute of a name counts.
_KEPT = "|".join(
    f"{name}(?({group})(?!)|{_KEPT_VALUE})" for group, name in enumerate(("href", "src", "rel", "alt", "hreflang"), 3)
)
_ATTRIBUTES = rf"(?:[\s/]*+(?:{_KEPT}|[^\s/>][^\s/=>]*+(?:{_VALUE})?+)){{0,{MAX_ATTRIBUTES}}}[^>]*+>?"
_CONTENT = r"(?=([^<]*+(?:<(?!/?a[\s/>])[^<]*+){0,100}+))"  # only looked at, since it may have an image in it
_NOT_SHOWN = "|".join(rf"{name}[\s>]{raw_text(name)}" for name in ("script", "style", "template", "textarea", "title"))
_IN_AN_ATTRIBUTE = r"""(?<=="<)[^"]*+|(?<=='<)[^']*+"""
_SCANNER = re.compile(
    rf"<(?=a|im|lin|s[ct]|t[ei]|!)(?:{_IN_AN_ATTRIBUTE}|((a)|img|link|area)(?=[\s/]){_ATTRIBUTES}(?(2){_CONTENT})"
    rf"|{_NOT_SHOWN}|!--{COMMENT})".encode(),
    re.IGNORECASE,
)

_TAG_END = r"""[^>"\0]*+(?:"[^"\0]*+"?[^>"\0]*+)*+>?"""
_NOT_TEXT = r"(?:script|style)[\s>][^<\0]*+|!--[^\0]*?(?:-->|(?![^\0]))"
_INLINE_MARKUP = re.compile(rf"<(?:{_NOT_TEXT}|(?!(?:br|p|div|li|h\d)\b)[a-z/]{_TAG_END})".encode(), re.IGNORECASE)
_LINE_BREAK = re.compile(rf"<[a-zA-Z]{_TAG_END}".encode())

# Most references need no URL parser, since it would leave all but their start as it is.
_START = r"(?:https?:)?//[\w.:-]++(?:/|(?=\0))|/(?!/)|(?=[\w-][\w.-]*+[/?#\0])"
_PATH = rf"(?!\.|%2[eE]|{CDN_PATH.pattern.removeprefix('/')})[\w~.,:@!%+-]*+(?:/(?!\.|%2[eE])[\w~.,:@!%+-]*+)*+"
_QUERY = r"\?(?:[\w~.,:@!%+=/-]++|&amp;|&(?=\w++=))++"
_PLAIN = rf"(?=[^\0]{{1,1000}}+\0)({_START})({_PATH}(?:{_QUERY})?+)(?:#([\w-]*+))?+"
_REFERENCE = re.compile(rf"{_PLAIN}\0|[^\0]*+\0", re.ASCII)
# A quote begins the link of markup that is escaped in a script's data.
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
    tags: dict[tuple[bytes, str, bytes, bytes, bytes], None] = {}
    for match in _SCANNER.finditer(page.utf8.replace(b"\0", b"")):
        if len(tags) == MAX_MATCHES:
            break
        tag, is_a, href, src, rel, alt, language, content = match.groups(b"")
        if is_a:
            tags[href, "a", content, rel, language] = None
        elif tag and (kind := _kind(tag.lower(), rel, language)):
            tags[src if kind == "img" else href, kind, alt.replace(b"<", b"&lt;"), rel, language] = None
    if not tags:
        return []
    hrefs, kinds, contents, rels, languages = zip(*tags, strict=True)
    targets = _targets(page, dict.fromkeys(hrefs))
    texts = _texts(contents)
    words = {value: tidy(decoded(value))[:MAX_TEXT_CHARS] or None for value in {*rels, *languages}}
    rows = [
        (found[0], found[1], kind, text, words[rel], words[language], found[2])
        for href, kind, text, rel, language in zip(hrefs, kinds, texts, rels, languages, strict=True)
        if (found := targets.get(href))
    ]
    return list(dict.fromkeys(rows))


def _kind(tag: bytes, rel: bytes, language: bytes) -> str | None:
    if tag != b"link":
        return "img" if tag == b"img" else "a"
    words = rel.lower().split()
    return "canonical" if b"canonical" in words else "hreflang" if language and b"alternate" in words else None


def _texts(contents: Iterable[bytes]) -> list[str | None]:
    joined = " ".join(unescaped(_LINE_BREAK.sub(b" ", _INLINE_MARKUP.sub(b"", b"\0".join(contents)))).split())
    clean = str.strip if joined.replace("\0", "").isprintable() else tidy
    return [text[:MAX_TEXT_CHARS].rstrip() or None for text in map(clean, joined.split("\0"))]


def _targets(page: Page, hrefs: Collection[bytes]) -> dict[bytes, tuple[str, str | None, bool]]:
    """Map each reference that leads to a URL to that URL, its fragment, and whether it is the site's own."""
    resolve = cache(partial(_resolve, page))
    references = _REFERENCE.findall(b"\0".join([*hrefs, b""]).decode("latin-1"))
    targets, room = {}, MAX_TARGET_CHARS
    for href, (start, rest, fragment) in zip(hrefs, references, strict=True):
        if (start or rest) and (found := resolve(start or "./")):
            url = found[0] + rest
            if "?" in rest or "%" in rest:
                url = urls.normalise_resolved(found[0] + rest.replace("&amp;", "&"))
        else:
            address, _, fragment = urls.trim(decoded(href)).partition("#")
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
