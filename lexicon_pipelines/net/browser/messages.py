"""Defines what a page and the fetcher exchange: requests, responses, cookies and cached scripts."""

import asyncio
import re
import time
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self
from weakref import WeakValueDictionary

from lexicon_pipelines.base.charsets import SOURCE_CHARSET, to_utf8
from lexicon_pipelines.base.limits import MEGABYTE
from lexicon_pipelines.base.urls import UrlParts
from lexicon_pipelines.net.downloads import Download
from lexicon_pipelines.net.messages import BINARY_SIGNATURES, Response

Cookie = Mapping[str, Any]  # in Playwright's format
Cookies = dict[tuple[str, str, str], Cookie]  # by domain, path and name
_Key = tuple[object, str, str | None]  # the owner, the URL, and the Origin header, which CORS responses depend on

_MAX_COOKIES = 1000
# The fetcher sets these headers itself, or they describe a connection or an encoding that the other side never sees.
_NOT_SENT = ("user-agent", "accept-encoding", "host", "connection", "content-length")
_NOT_FORWARDED = ("content-encoding", "content-length", "transfer-encoding", "connection", "set-cookie")
# These describe the HTML source, which can stay the same while the rendered page changes.
_SOURCE_HEADERS = ("etag", "last-modified", "content-length", "content-encoding")
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")
_XHTML = "application/xhtml+xml"
_HTML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body|title|meta)[\s>]", re.IGNORECASE)

_CACHEABLE_KINDS = ("Script", "Stylesheet")
_CACHEABLE_STATUSES = (200, 301, 302, 307, 308, 404, 410)
_MAX_CACHE_BYTES = 64 * MEGABYTE
_ENTRY_OVERHEAD = 4096  # bytes, so that empty files count too


class CookieJar:
    def __init__(self) -> None:
        self.cookies: Cookies = {}

    def merge(self, before: Cookies, after: Cookies) -> None:
        """Apply only the changes that one page has made, since others are rendered at the same time."""
        for key in before.keys() - after.keys():
            self.cookies.pop(key, None)
        self.cookies |= {key: cookie for key, cookie in after.items() if before.get(key) != cookie}
        while len(self.cookies) > _MAX_COOKIES:
            del self.cookies[next(iter(self.cookies))]

    def pairs_for(self, url: UrlParts) -> dict[str, str]:
        """Return the URL's cookies as name=value, keyed by name. Of two with one name, the longer path wins."""
        matching = sorted((each for each in self.cookies.values() if _matches(each, url)), key=lambda c: len(c["path"]))
        return {cookie["name"]: f"{cookie['name']}={cookie['value']}" for cookie in matching}


def _matches(cookie: Cookie, url: UrlParts) -> bool:
    domain, path = cookie["domain"], cookie["path"]
    return (
        (f".{url.host}".endswith(domain) if domain.startswith(".") else url.host == domain)
        and (url.path == path or url.path.startswith(path.removesuffix("/") + "/"))
        and (url.scheme == "https" or not cookie["secure"])
        and not 0 <= cookie["expires"] <= time.time()
    )


@dataclass(frozen=True)
class PageRequest:
    url: str
    kind: str  # Chromium's resource type, such as Script or XHR
    method: str
    headers: Mapping[str, str]  # names in lower case
    body: bytes

    @classmethod
    def of(cls, event: Mapping[str, Any]) -> Self:
        request = event["request"]
        headers = {name.lower(): value for name, value in request["headers"].items() if name.lower() not in _NOT_SENT}
        body = b"".join(b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ()))
        return cls(request["url"], event["resourceType"], request["method"], headers, body)


@dataclass(frozen=True)
class PageResponse:
    response: Response
    body: bytes = b""
    cookies: tuple[str, ...] = ()

    @classmethod
    def of(cls, download: Download) -> Self:
        with download.body as body:
            return cls(download.response, body.read(), download.cookies)

    def for_chromium(self) -> dict[str, Any]:
        headers = [
            (name, value)
            for name, value in self.response.headers.items()
            if name not in _NOT_FORWARDED and _HEADER_NAME.fullmatch(name)
        ]
        headers += [("set-cookie", cookie) for cookie in self.cookies]
        return {
            "responseCode": self.response.status,
            "responsePhrase": "-",  # without one, Chromium rejects a status that it does not know
            "responseHeaders": [{"name": name, "value": value} for name, value in headers],
            "body": b64encode(self.body).decode(),
        }


@dataclass(frozen=True)
class RedirectChain:
    """Records the redirects that led to a document. They are replayed in Chromium, so that it gets their cookies."""

    jar: CookieJar
    hops: list[PageResponse] = field(default_factory=list)

    def add(self, download: Download, target: str) -> None:
        self.hops.append(
            PageResponse(Response(download.response.url, 302, {"location": target}, 0), cookies=download.cookies)
        )


def is_renderable(response: Response, start: bytes) -> bool:
    if response.media_type in ("text/html", _XHTML):
        return bool(start) and not start.startswith(BINARY_SIGNATURES)
    return response.media_type in ("", "application/octet-stream") and bool(_HTML_START.match(start))


def for_display(document: PageResponse) -> PageResponse:
    """Fix the headers, or Chromium would download an attachment and read undeclared UTF-8 as Windows-1252."""
    response = document.response
    declared = response.headers.get("content-type", "")
    is_utf8 = to_utf8(document.body, declared) is document.body
    parameters = "charset=utf-8" if is_utf8 else declared.partition(";")[2]
    content_type = f"{_XHTML if response.media_type == _XHTML else 'text/html'};{parameters}"
    headers = {**response.headers, "content-type": content_type, "content-disposition": "inline"}
    return replace(document, response=replace(response, status=200, headers=headers))


def as_rendered(response: Response, charset: str) -> Response:
    headers = {name: value for name, value in response.headers.items() if name not in _SOURCE_HEADERS}
    return replace(response, headers=headers | {"content-type": "text/html; charset=utf-8", SOURCE_CHARSET: charset})


class StaticFiles:
    """Caches scripts and stylesheets, separately for each crawl, under one LRU size limit for the process."""

    def __init__(self, max_bytes: int = _MAX_CACHE_BYTES) -> None:
        self._free_bytes = max_bytes
        self._files: dict[_Key, PageResponse] = {}
        self._locks: WeakValueDictionary[_Key, asyncio.Lock] = WeakValueDictionary()

    async def get(
        self, owner: object, request: PageRequest, fetch: Callable[[], Awaitable[PageResponse]]
    ) -> PageResponse:
        if request.kind not in _CACHEABLE_KINDS or request.method != "GET":
            return await fetch()
        key = (owner, request.url, request.headers.get("origin"))
        async with self._locks.setdefault(key, asyncio.Lock()):  # a crawl's first pages all request it at once
            if key in self._files:
                self._files[key] = self._files.pop(key)
                return self._files[key]
            fetched = await fetch()
            if _is_cacheable(fetched.response):
                self._files[key] = PageResponse(fetched.response, fetched.body)
                self._free_bytes -= len(fetched.body) + _ENTRY_OVERHEAD
                while self._free_bytes < 0:
                    self._remove(next(iter(self._files)))
            return fetched

    def forget(self, owner: object) -> None:
        for key in [key for key in self._files if key[0] is owner]:
            self._remove(key)

    def _remove(self, key: _Key) -> None:
        self._free_bytes += len(self._files.pop(key).body) + _ENTRY_OVERHEAD


def _is_cacheable(response: Response) -> bool:
    varies_by = response.headers.get("vary", "").lower()
    return (
        response.status in _CACHEABLE_STATUSES
        and "no-store" not in response.headers.get("cache-control", "").lower()
        and not any(cause in varies_by for cause in ("*", "cookie", "referer"))
    )
