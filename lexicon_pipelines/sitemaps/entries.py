"""Defines the entries of a sitemap, and turns the text that they give into normalised URLs."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import UrlError
from lexicon_pipelines.base.limits import MAX_URL_BYTES

# Most listed URLs are normal already, and seeing that costs a fifth of normalising them.
_NORMAL_URL = re.compile(
    r"(https?://[a-z0-9.:-]++/)(?!\.)(?:[\w~,+=:@-]++|/(?!\.)|\.|%(?!2E)[0-9A-F]{2})*+",
    re.ASCII,
)
_PLAIN_URL = re.compile(r"https?://(?!/|http)[!#-%'-;=?-~]++(?:(?<=[^=])&\w++=[!#-%'-;=?-~]*+)*+")  # needs no repair
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f\ufeff]")
_WRAPPING = " \xa0\u200b\u200e\u200f"
_QUOTED = re.compile(r"""(["'])(.*)\1|<(https?://[^<>]*)>""")
_MISTYPED_SCHEME = re.compile(r"(?:https?://)?(https?)(?::/*|//)(?!\d)", re.IGNORECASE)
_PROBLEMS = {
    re.compile(r"^[^?]*&[A-Za-z_][\w.-]*;(?!jsessionid)|=&\w+;"): "uses an XML entity, and those are never expanded",
    re.compile(r"<[/?A-Za-z]"): "has markup in it",
    re.compile("\ufffd"): "has bytes that fit no character encoding",
    re.compile(r"\shttps?://"): "is not one URL",
    re.compile(r"^([#{$%]|[^/]*\s|(null|none|nil|undefined|false|n/a|-)$)", re.IGNORECASE): "is not a URL",
}


class SitemapType(StrEnum):
    INDEX = "index"
    URLSET = "urlset"
    TEXT = "text"
    RSS = "rss"
    ATOM = "atom"


class Entry(NamedTuple):
    """An entry is a page that a sitemap or a feed lists."""

    url: str
    lastmod: datetime | None = None
    changefreq: str | None = None
    priority: float | None = None
    alternate: bool = False  # named as another page's translation; an entry of its own may come before or after


@dataclass(frozen=True, slots=True)
class Child:
    """A child is a sitemap that another one lists."""

    url: str


@dataclass(frozen=True, slots=True)
class NextPage:
    """The next page of a feed has its older entries (RFC 5005)."""

    url: str


@dataclass(frozen=True, slots=True)
class BadEntry:
    """A bad entry has no usable URL."""

    cause: str


ParsedEntry = Entry | Child | NextPage | BadEntry


def resolve_url(raw: str, base: str) -> str:
    """Return the URL that is meant, or raise UrlError. Nonsense is refused, though it may be a valid relative URL."""
    if len(raw) <= MAX_URL_BYTES and (normal := _NORMAL_URL.fullmatch(raw)) and _is_normal(normal[1]):
        return raw
    if _PLAIN_URL.fullmatch(raw):
        return urls.normalise(raw)
    reference = _repair(raw, base)
    if not reference:
        raise UrlError("an entry has no URL")
    for pattern, cause in _PROBLEMS.items():
        if pattern.search(reference):
            raise UrlError(f"{reference[:100]!r} {cause}")
    return urls.normalise(reference, base)


@lru_cache(maxsize=64)
def _is_normal(origin: str) -> bool:
    try:
        return urls.normalise(origin) == origin
    except UrlError:
        return False


def _repair(raw: str, base: str) -> str:
    lines = [line.strip() for line in raw.split("\n")]
    has_several_urls = any(line.startswith("http") for line in lines[1:])  # otherwise one URL is wrapped
    reference = _INVISIBLE.sub("", (" " if has_several_urls else "").join(lines)).strip(_WRAPPING)
    quoted = _QUOTED.fullmatch(reference)
    if quoted:
        reference = quoted[2] or quoted[3] or ""
    if reference.lower().startswith(("http%3a", "https%3a")):
        reference = unquote(reference)
    scheme = _MISTYPED_SCHEME.match(reference)
    if scheme:
        return f"{scheme[1]}://{reference[scheme.end() :]}"
    first_segment = reference.partition("/")[0].lower()
    site = urls.split(base)
    if first_segment.startswith("www.") or first_segment == site.authority.removeprefix("www."):
        return f"{site.scheme}://{reference}"
    return reference
