"""Resolves and normalises URLs, and derives the KEY that names a site."""

import ipaddress
import re
import string
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

import ada_url

from lexicon_pipelines.base.charsets import encode_query
from lexicon_pipelines.base.errors import UrlError
from lexicon_pipelines.base.limits import MAX_URL_BYTES

HTTP_PREFIXES = ("http://", "https://")

_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_TRACKING_PARAMETER = re.compile(r"utm_[^=]*(=|$)|(gclid|fbclid|msclkid|dclid|gbraid|wbraid|mc_cid|mc_eid)(=|$)")
_CREDENTIALS = re.compile(r"://[^/]*@")
_PARTS = re.compile(r"(https?)://(\[[^\]]*\]|[^/:]*)(?::(\d+))?([^?]*)")
_CONTROLS_AND_SPACE = "".join(map(chr, range(0x21)))  # ignored around a URL; a no-break space is not
_NO_TABS_OR_NEWLINES = str.maketrans("", "", "\t\n\r")
_SAFE_IN_QUERY = string.punctuation.replace("#", "")  # the URL parser escapes what else has to be


class UrlParts(NamedTuple):
    scheme: str
    host: str
    port: str | None  # None for the scheme's default
    path: str

    @property
    def authority(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"


def resolve(reference: str, base: str | None = None) -> str:
    """Return the absolute http(s) URL that a browser would request, without its fragment."""
    if len(reference) > 4 * MAX_URL_BYTES:
        raise _too_long(reference)
    try:
        url = ada_url.normalize_url(reference) if base is None else ada_url.join_url(base, reference)
    except ValueError:
        raise UrlError(f"{_shortened(reference)} is not a valid URL") from None
    if not url.startswith(HTTP_PREFIXES):
        raise UrlError(f"{_shortened(reference)} is not an http or https URL")
    authority = url.split("/", 3)[2]
    if "@" in authority:
        raise UrlError(
            f"a URL on {authority.rpartition('@')[2]} holds a user name or password; send those in `headers`"
        )
    url = url.partition("#")[0]
    if len(url) > MAX_URL_BYTES:
        raise _too_long(url)
    return url


def normalise(reference: str, base: str | None = None) -> str:
    """Return the URL under which a page is stored: resolved, with upper-case escapes and no tracking parameters."""
    return normalise_resolved(resolve(reference, base))


def normalise_resolved(url: str) -> str:
    """Normalise a URL that `resolve` returned, without parsing it again."""
    if "%" in url:
        url = _ESCAPE.sub(lambda escape: escape[0].upper(), url)
    address, _, query = url.partition("?")
    if not query:
        return url
    kept = [pair for pair in query.split("&") if not _TRACKING_PARAMETER.match(pair)]
    return f"{address}?{'&'.join(kept)}" if kept else address


def resolve_base(href: str, page_url: str) -> str | None:
    """Return what a page's links are relative to, given its `<base href>`. That may have any scheme."""
    try:
        base = ada_url.join_url(page_url, href) if ada_url.check_url(page_url) else ada_url.normalize_url(href)
    except ValueError:
        return page_url if ada_url.check_url(page_url) else None
    if base.startswith(("data:", "javascript:")) or len(base) > MAX_URL_BYTES:
        return page_url
    return ada_url.replace_url(base, username="", password="") if "@" in base and base.startswith("http") else base


def trim(reference: str) -> str:
    return reference.strip(_CONTROLS_AND_SPACE)


def with_encoded_query(reference: str, encoding: str) -> str:
    """Escape a reference's query in its page's encoding. `resolve` escapes the rest, which is always in UTF-8."""
    address, mark, query = trim(reference).partition("?")
    if not mark or "#" in address or len(reference) > 4 * MAX_URL_BYTES:
        return reference
    query = query.partition("#")[0].translate(_NO_TABS_OR_NEWLINES)
    return f"{address}?{quote(encode_query(query, encoding), safe=_SAFE_IN_QUERY)}"


def identity(url: str) -> str:
    """Return a key that ignores the order of the query's parameters. A repeated name keeps its own order."""
    if "&" not in url:
        return url
    address, mark, query = url.partition("?")
    return address + mark + "&".join(sorted(query.split("&"), key=lambda pair: pair.partition("=")[0]))


@lru_cache(maxsize=1024)  # each request splits its URL several times
def split(url: str) -> UrlParts:
    """Split a URL that `resolve` or `normalise` returned."""
    match = _PARTS.match(url)
    if match is None:
        raise UrlError(f"{_shortened(url)} is not an http or https URL")
    return UrlParts(*match.groups())


def matches(patterns: Iterable[str], path: str, search: Callable[[str, str], object] = re.search) -> bool:
    """Return whether any pattern is found in the path, either encoded (/caf%C3%A9) or decoded (/café)."""
    if "%" not in path:
        return any(search(pattern, path) for pattern in patterns)
    readable = _composed(unquote(path))
    return any(search(pattern, path) or search(_composed(pattern), readable) for pattern in patterns)


def site_key(url: str) -> str:
    """Return the site's partition key and folder name: its host, and its port when that is not the default."""
    _, host, port, _ = split(url)
    if host.startswith("["):  # colons and brackets do not belong in a folder name
        host = ipaddress.IPv6Address(host[1:-1]).exploded.replace(":", "-")
    host = host.removesuffix(".")
    return f"{host}_{port}" if port else host


def _composed(text: str) -> str:
    """Normalise to NFC, since macOS stores é as an e and an accent."""
    return unicodedata.normalize("NFC", text)


def _too_long(url: str) -> UrlError:
    return UrlError(f"{_shortened(url)} is longer than the limit of {MAX_URL_BYTES // 1024} kB for a URL")


def _shortened(text: str) -> str:
    text = _CREDENTIALS.sub("://…@", text)
    return repr(text if len(text) <= 100 else text[:100] + "…")
