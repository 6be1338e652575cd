"""Defines requests, responses and their errors, and the transport interface, which tests can replace."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http.client import responses
from typing import NamedTuple, Protocol

from lexicon_pipelines.base.errors import ErrorKind, LexiconError
from lexicon_pipelines.config.settings import Fault

HTML_TYPES = ("text/html", "application/xhtml+xml")
# Magic numbers, which identify a binary file whatever its Content-Type.
BINARY_SIGNATURES = (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"PK\x03\x04", b"RIFF")
# Joins the lines of X-Robots-Tag. The header stays a valid list, and no value holds a tab once it is read.
LINE_BREAK = ",\t"

_SECONDS = r"[0-9]+(\.[0-9]+)?"
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"?')
# From the edge to the origin, since a cache passes on what those behind it said when it stored the page.
_CACHE_HEADERS = (
    "cf-cache-status",
    "akamai-cache-status",
    "cache-status",
    "x-cache",
    "x-varnish-cache",
    "x-varnish",
    "x-cache-status",  # nginx
)
_CDN_IN_X_CACHE = re.compile(r"cloudfront|akamai|\btcp_", re.IGNORECASE)
# The order matters, since "RefreshHit" and "HIT-STALE" also contain "hit".
_CACHE_STATUSES = {
    "stale": "STALE",
    "updating": "STALE",
    "revalidated": "REVALIDATED",
    "refreshhit": "REVALIDATED",
    "refresh_hit": "REVALIDATED",
    "refresh_fail_hit": "STALE",
    "refresh_miss": "EXPIRED",
    "expired": "EXPIRED",
    "pass": "BYPASS",
    "dynamic": "BYPASS",
    "notcacheable": "BYPASS",
    "miss": "MISS",
    "hit": "HIT",
}


class Request(NamedTuple):
    url: str  # as `urls.resolve` returns it; sent unchanged
    headers: Mapping[str, str]
    method: str = "GET"
    body: bytes = b""
    proxy: str | None = None
    public_only: bool = True


class RawResponse(Protocol):
    status: int
    headers: Sequence[tuple[bytes, bytes]]

    def __aiter__(self) -> AsyncIterator[bytes]:
        """Yield the body as it arrives, still encoded."""

    def close(self) -> None: ...


class Transport(Protocol):
    async def send(self, request: Request) -> RawResponse:
        """Send the request once, without following redirects. Raise FetchError if it fails."""


@dataclass(frozen=True, slots=True)
class RequestOptions:
    """Says how to request a URL. The headers and body go only to `origin` and where the site's own headers go."""

    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    origin: str | None = None  # one that the user has written, as opposed to one that a page links to
    renders: bool = False  # in the browser
    wait_for: str | None = None  # a selector that the rendered page has to match


PLAIN_GET = RequestOptions()


@dataclass(frozen=True, slots=True)
class Response:
    """Holds the status and headers of the final response, after any redirects."""

    url: str
    status: int
    headers: Mapping[str, str]  # names in lower case; repeated headers joined by commas
    elapsed_ms: float
    redirect_status: int | None = None  # of the first redirect
    redirects: int = 0

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].partition(",")[0].strip().lower()

    @property
    def status_line(self) -> str:
        return f"HTTP {self.status} {responses.get(self.status, '')}".rstrip()

    @property
    def is_overloaded(self) -> bool:
        return self.status in (429, 503)

    def redirecting(self) -> "Response":
        """Count this response as a redirect. That of a meta refresh or a script has the page's own status."""
        return replace(self, redirect_status=self.redirect_status or self.status, redirects=self.redirects + 1)

    def retry_after(self) -> float | None:
        """Return Retry-After in seconds. A date is compared with the server's Date header, if there is one."""
        value = self.headers.get("retry-after", "").strip()
        if re.fullmatch(rf"{_SECONDS}(, *{_SECONDS})*", value):  # a proxy may add a header of its own
            return max(map(float, value.split(",")))
        if (until := _http_date(value)) is None:
            return None
        now = _http_date(self.headers.get("date", "")) or datetime.now(UTC)
        return max((until - now).total_seconds(), 0)


class FetchError(LexiconError):
    """A request failed. If `fault` is None, the response's status is the cause."""

    def __init__(self, message: str, fault: Fault | None = None, response: Response | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.response = response

    @property
    def kind(self) -> Fault | ErrorKind:
        return self.fault or ErrorKind.HTTP


class RobotsUnreachableError(FetchError):
    """The host's robots.txt could not be read even with retries, so no request may go to that host."""


class RefusedError(LexiconError):
    """A request is forbidden by robots.txt or a guard. `response` is the redirect that led to it, if any."""

    def __init__(self, message: str, kind: ErrorKind, response: Response | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.response = response

    def __reduce__(self) -> tuple[object, ...]:
        """Allow `copy`, which would pass only the message."""
        return type(self), (str(self), self.kind, self.response)


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def cache_status(headers: Mapping[str, str]) -> str | None:
    """Return the cache status that the cache nearest to us reports."""
    names = [name for name in _CACHE_HEADERS if name in headers]
    if "x-cache" in names[1:] and names[0] != "cf-cache-status" and _is_x_cache_from_a_cdn(headers):
        names.insert(0, "x-cache")
    for name in names:
        if headers[name] and (status := _status_in(name, headers[name])):
            return status
    return None


def _is_x_cache_from_a_cdn(headers: Mapping[str, str]) -> bool:
    is_fastly = "cache-" in headers.get("x-served-by", "")
    return is_fastly or bool(_CDN_IN_X_CACHE.search(headers["x-cache"]))


def _status_in(name: str, header: str) -> str | None:
    if name == "cache-status":
        return _rfc_9211(header)
    nearest = header.split(",")[0 if name == "akamai-cache-status" else -1]
    if name == "x-varnish":  # the id of this request, and on a hit that of the one which stored the page
        ids = nearest.split()
        return {1: "MISS", 2: "HIT"}.get(len(ids)) if all(map(str.isdecimal, ids)) else None
    said = nearest.lower().partition(" from ")[0]
    return next((status for word, status in _CACHE_STATUSES.items() if word in said), "UNKNOWN")


def _rfc_9211(header: str) -> str | None:
    _cache, *pairs = _QUOTED.sub("", header).rpartition(",")[2].lower().split(";")
    parameters = {name.strip(): value.strip() for name, _, value in (pair.partition("=") for pair in pairs)}
    if parameters.get("hit") in ("", "?1"):
        return "STALE" if parameters.get("ttl", "").startswith("-") else "HIT"
    match parameters.get("fwd"):
        case None:
            return None
        case "stale":
            return "REVALIDATED" if parameters.get("fwd-status") == "304" else "EXPIRED"
        case "bypass" | "method" | "request":
            return "BYPASS"
        case _:
            return "MISS"
