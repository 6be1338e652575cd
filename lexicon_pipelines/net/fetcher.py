"""Fetches URLs for one site. Every hop of a redirect passes robots.txt, the address guard and the rate limits."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from lexicon_pipelines.base import open_files, urls
from lexicon_pipelines.base.errors import ErrorKind, LexiconError, SiteError, UrlError, WaitTooLongError
from lexicon_pipelines.base.limits import MAX_REDIRECTS, MAX_ROBOTS_BYTES
from lexicon_pipelines.base.urls import UrlParts
from lexicon_pipelines.config.settings import Fault, SiteSettings
from lexicon_pipelines.config.values import expand_headers
from lexicon_pipelines.extract.markup import find_tags
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.net.addresses import Guard, Resolver, SiteHosts
from lexicon_pipelines.net.browser.messages import PageRequest, RedirectChain, StaticFiles
from lexicon_pipelines.net.browser.pool import BrowserPool
from lexicon_pipelines.net.browser.session import Session
from lexicon_pipelines.net.downloads import (
    ACCEPT_ENCODING,
    BodyOptions,
    Download,
    cookie_pairs,
    exchange,
    without_secrets,
)
from lexicon_pipelines.net.limiters import Limit, Limiter, Limiters, PrioritySemaphore
from lexicon_pipelines.net.messages import (
    PLAIN_GET,
    FetchError,
    RefusedError,
    Request,
    RequestOptions,
    Response,
    RobotsUnreachableError,
    Transport,
)
from lexicon_pipelines.net.retries import with_retries
from lexicon_pipelines.net.robots import Robots
from lexicon_pipelines.net.secrets import Secrets
from lexicon_pipelines.net.transport import Proxies
from lexicon_pipelines.net.walls import BotWallError, find_wall, with_error_pages

MAX_PAGES_IN_MEMORY = 400  # requests in flight and bodies that wait for extraction, over all sites


@dataclass(frozen=True)
class Network:
    transport: Transport
    resolver: Resolver
    proxies: Proxies = field(default_factory=Proxies)
    limiters: Limiters = field(default_factory=Limiters)
    capacity: PrioritySemaphore = field(
        default_factory=lambda: PrioritySemaphore(min(MAX_PAGES_IN_MEMORY, open_files.max_requests()))
    )
    browsers: BrowserPool = field(default_factory=BrowserPool)
    static_files: StaticFiles = field(default_factory=StaticFiles)


log = logging.getLogger(__name__)

_ROBOTS_BODY = BodyOptions(MAX_ROBOTS_BYTES, cuts_at_limit=True)
_ROBOTS_LIFETIME = 86400  # RFC 9309, section 2.4
_UNREACHABLE_ROBOTS_LIFETIME = 60
_REDIRECT_STATUSES = frozenset({300, 301, 302, 303, 307, 308})
_METHOD_PRESERVING_STATUSES = frozenset({307, 308})

MAX_REDIRECT_PAGE_BYTES = 8192  # a page that only redirects is short; a long one has content of its own
_IMMEDIATE_REFRESH = re.compile(
    r"""\s*[01](?:\.\d*)?[\s;,]+(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.I | re.DOTALL
)


@dataclass(frozen=True, slots=True)
class Validators:
    """Holds the headers of a conditional request, and the URL at which the page was found last time."""

    url: str
    headers: Mapping[str, str]


class Fetcher:
    """Makes one site's requests. Each hop of a redirect passes robots.txt, the address guard and the rate limits."""

    def __init__(
        self,
        network: Network,
        key: str,
        settings: SiteSettings,
        hosts: SiteHosts,
        *,
        private: bool,
        secrets: Secrets | None = None,
    ) -> None:
        self.hosts = hosts
        self.private = private
        self.last_wall: BotWallError | None = None  # it may be why nothing was found
        self._network = network
        self._clock = network.limiters.clock
        self._settings = settings
        self._secrets = secrets or Secrets()
        self._guard = Guard(network.resolver, settings.timeout)
        self._limit = Limit.of(settings.rate_limit)
        self._site_headers = expand_headers(settings.headers)
        self._site_limiter = network.limiters.open(f"site {key}", self, self._limit)
        self._host_limiters: dict[str, Limiter] = {}
        self._long_waits: dict[str, tuple[float, LexiconError]] = {}  # by host: until when, and why
        self._robots: dict[str, tuple[float, Robots | LexiconError]] = {}
        self._robots_locks: dict[str, asyncio.Lock] = {}
        self._browser = Session(self, network.browsers, network.static_files, settings)

    def close(self) -> None:
        self._browser.close()
        for limiter in (self._site_limiter, *self._host_limiters.values()):
            del limiter.limits[self]

    def forget_other_hosts(self) -> None:
        """Drop their limiters, which cost work while they are open, and the robots.txt that set their delays.

        No request may be under way.
        """
        for origin in [origin for origin in self._robots if not self.hosts.owns(urls.split(origin))]:
            del self._robots[origin], self._robots_locks[origin]
            if limiter := self._host_limiters.pop(urls.split(origin).authority, None):
                del limiter.limits[self]

    @asynccontextmanager
    async def get(
        self,
        url: str,
        body_options: BodyOptions,
        validators: Validators | None = None,
        options: RequestOptions = PLAIN_GET,
    ) -> AsyncIterator[Download]:
        """Fetch a URL once, following redirects to a 2xx, or to a 304 if the request is conditional.

        Call `check_allowed` first. The body counts against the process's capacity until the block ends. It may be a
        bot wall, since looking for one in every page is work for the extraction pool.
        """
        download = await self._attempt(url, body_options, validators, options, obeys_robots=True, checks_body=False)
        try:
            yield download
        finally:
            self._discard(download)

    async def download(
        self, url: str, body_options: BodyOptions, options: RequestOptions = PLAIN_GET, *, obeys_robots: bool = True
    ) -> Download:
        """Fetch a URL like `get`, but with retries. The caller keeps the body and must close it."""

        async def attempt() -> Download:
            return await self._attempt(url, body_options, None, options, obeys_robots=obeys_robots)

        download = await with_retries(attempt, url, self._settings.retry)
        self._network.capacity.release()
        return download

    async def document(
        self,
        url: str,
        body_options: BodyOptions,
        options: RequestOptions,
        chain: RedirectChain,
        previous: Response | None = None,
    ) -> Download:
        """Fetch a document for the browser, once. `previous` is the page whose script navigates to it."""
        download = await self._follow(
            url, body_options, None, options, obeys_robots=True, chain=chain, previous=previous
        )
        self._network.capacity.release()
        return download

    async def resource(
        self, request: PageRequest, body_options: BodyOptions, options: RequestOptions, on_send: Callable[[], None]
    ) -> Download:
        """Send a rendered page's request, and return the response whatever its status, even a redirect."""
        parts = urls.split(request.url)
        await self.check_allowed(request.url)
        headers = self._headers(parts, body_options, options, None)
        headers |= {name: value for name, value in request.headers.items() if name != "cookie"}
        if cookies := request.headers.get("cookie"):
            headers["cookie"] = "; ".join(filter(None, [headers.get("cookie"), cookies]))
        options = replace(options, method=request.method, body=request.body)
        download = await self._send(request.url, parts, headers, body_options, options, on_send)
        self._network.capacity.release()
        return download

    async def robots(self, origin: str) -> Robots:
        expires, found = self._robots.get(origin, (0, None))
        if found is None or expires < self._clock():
            async with self._robots_locks.setdefault(origin, asyncio.Lock()):
                if self._robots.get(origin, (0, None))[0] == expires:
                    self._robots[origin] = await self._read_robots(origin)
            found = self._robots[origin][1]
        if isinstance(found, LexiconError):
            raise copy(found)
        return found

    async def check_allowed(self, url: str) -> None:
        if not (await self.robots(urls.split(url).origin)).allows(url):
            cause = "disallowed by robots.txt; only the site's owner can allow the user agent `lexicon`"
            raise RefusedError(cause, ErrorKind.ROBOTS)

    async def _read_robots(self, origin: str) -> tuple[float, Robots | LexiconError]:
        """Return an expiry time and the rules or the error. Errors are cached too, or every page would try again."""
        url = f"{origin}/robots.txt"
        try:
            robots = await self._download_robots(url)
            self._obey_crawl_delay(robots, urls.split(origin))
        except RobotsUnreachableError as error:
            return self._clock() + _UNREACHABLE_ROBOTS_LIFETIME, error
        except RefusedError as refusal:
            named = RefusedError(f"{url} {refusal}", refusal.kind) if refusal.response else refusal
            return self._clock() + _ROBOTS_LIFETIME, named
        except SiteError as error:
            return self._clock() + _ROBOTS_LIFETIME, error
        return self._clock() + _ROBOTS_LIFETIME, robots

    async def _download_robots(self, url: str) -> Robots:
        try:
            download = await self.download(url, _ROBOTS_BODY, obeys_robots=False)
            with download.body as body:
                return Robots(body.read(), download.response.url)
        except FetchError as error:
            status = error.response.status if error.response else 0
            if error.fault is not Fault.REDIRECT and (error.fault or status >= 500 or status == 429):
                raise RobotsUnreachableError(f"cannot read {url}: {error}", error.fault, error.response) from None
            final_url = error.response.url if error.response and not error.fault else url
            return Robots(b"", final_url, is_withheld=status in (401, 403) or isinstance(error, BotWallError))

    def _obey_crawl_delay(self, robots: Robots, host: UrlParts) -> None:
        if robots.crawl_delay > self._settings.retry.max_delay:
            raise self._wait_too_long(f"{robots.url} has a Crawl-delay of {robots.crawl_delay:g} s", host)
        if robots.crawl_delay:
            self._host_limiter(host).set_limit(self, self._limit.spaced_by(robots.crawl_delay))

    async def _attempt(
        self,
        url: str,
        body_options: BodyOptions,
        validators: Validators | None,
        options: RequestOptions,
        *,
        obeys_robots: bool,
        checks_body: bool = True,
    ) -> Download:
        if not options.renders:
            return await self._follow(
                url, body_options, validators, options, obeys_robots=obeys_robots, checks_body=checks_body
            )
        # No validators: scripts may produce new content even if the page's source is unchanged.
        download = await self._browser.render(url, body_options, options)
        if self._secrets.redacted:  # a script may have decoded a secret, or read it from a cookie
            response = replace(download.response, url=self._secrets.redact(download.response.url.encode()).decode())
            download = without_secrets(replace(download, response=response), self._secrets)
        await self._network.capacity.acquire(self._settings.priority)
        return download

    async def _follow(
        self,
        url: str,
        body_options: BodyOptions,
        validators: Validators | None,
        options: RequestOptions,
        *,
        obeys_robots: bool,
        checks_body: bool = True,
        chain: RedirectChain | None = None,
        previous: Response | None = None,
    ) -> Download:
        """Request a URL, and follow its redirects and meta refreshes. Stop at a bot wall."""
        body_options = with_error_pages(body_options)
        cookies: dict[str, dict[str, str]] = {}  # some sites redirect until a cookie comes back
        seen = set()
        for _ in range(MAX_REDIRECTS + 1):
            parts = urls.split(url)
            is_conditional = validators is not None and validators.url == url
            pairs = cookies.get(parts.origin, {})
            headers = self._headers(
                parts, body_options, options, chain.jar.pairs_for(parts) | pairs if chain else pairs
            )
            request = (url, options.method, headers.get("cookie"))
            if request in seen:
                raise FetchError(f"a redirect loop at {url}", Fault.REDIRECT, previous)
            seen.add(request)
            try:
                if previous and obeys_robots:
                    await self.check_allowed(url)
                if validators and is_conditional:
                    headers |= validators.headers
                if options.body and not self._may_send_secrets(parts, options):
                    cause = f"on another host; to send it a body, add {parts.authority} to `allowed_hosts`"
                    raise RefusedError(cause, ErrorKind.OTHER_HOST)
                download = await self._send(url, parts, headers, body_options, options)
            except RefusedError as refusal:
                if previous is None:
                    raise
                raise RefusedError(f"redirects to {url}: {refusal}", refusal.kind, replace(previous, url=url)) from None
            except RobotsUnreachableError as error:
                error.response = None  # the response is for robots.txt, not for this page
                raise
            except FetchError as error:
                error.response = error.response and _after_redirects(previous, error.response)
                raise

            response = _after_redirects(previous, download.response)
            succeeded = response.status // 100 == 2 or (response.status == 304 and is_conditional)
            refresh_url = _refresh_target(response, download.body) if succeeded else None
            if wall := find_wall(response, download, in_body=checks_body or not succeeded or bool(refresh_url)):
                self._discard(download)
                self.last_wall = wall
                raise wall
            if succeeded and not refresh_url:
                return replace(download, response=response) if previous else download
            self._discard(download)
            if not refresh_url and response.status not in _REDIRECT_STATUSES:
                raise FetchError(response.status_line, response=response)
            url = refresh_url or _location(response)
            if options.method != "GET" and response.status not in _METHOD_PRESERVING_STATUSES:
                options = replace(options, method="GET", body=b"")
            previous = response.redirecting()
            cookies.setdefault(parts.origin, {}).update(cookie_pairs(download))
            if chain:
                chain.add(download, url)
        raise FetchError(f"more than the limit of {MAX_REDIRECTS} redirects", Fault.REDIRECT, previous)

    def _headers(
        self, url: UrlParts, body_options: BodyOptions, options: RequestOptions, cookies: Mapping[str, str] | None
    ) -> dict[str, str]:
        headers = {
            "user-agent": self._settings.user_agent,
            "accept": body_options.accept,
            "accept-encoding": ACCEPT_ENCODING,
        }
        if self._site_headers and self.hosts.may_receive_headers(url):
            headers |= self._site_headers
        if options.headers and self._may_send_secrets(url, options):
            headers |= options.headers
        if cookies:
            headers["cookie"] = "; ".join(filter(None, [headers.get("cookie"), *cookies.values()]))
        return headers

    def _may_send_secrets(self, url: UrlParts, options: RequestOptions) -> bool:
        return url.origin == options.origin or self.hosts.may_receive_headers(url)

    async def _send(
        self,
        url: str,
        parts: UrlParts,
        headers: Mapping[str, str],
        body_options: BodyOptions,
        options: RequestOptions,
        on_send: Callable[[], None] = lambda: None,
    ) -> Download:
        """Send one request. The download holds one unit of capacity, which `_discard` releases."""
        network = self._network
        proxy = network.proxies.for_url(parts)
        self._check_long_wait(parts)
        if not self.private:
            await self._guard.check(parts.host, behind_proxy=proxy is not None)
        sends_secrets = self._secrets.in_urls and self._may_send_secrets(parts, options)
        sent_to = self._secrets.with_values(url) if sends_secrets else url
        request = Request(sent_to, headers, options.method, options.body, proxy, public_only=not self.private)
        limiter = self._host_limiter(parts)
        await self._site_limiter.enter()
        try:
            await limiter.enter(network.capacity, self._settings.priority)
            try:
                self._check_long_wait(parts)  # again, for a Retry-After that arrived while this request waited
                on_send()
                download = await exchange(network.transport, request, url, body_options, self._settings.timeout)
                if self._secrets.redacted:
                    download = without_secrets(download, self._secrets)
                self._handle_overload(download.response, limiter, parts)
            except BaseException:
                network.capacity.release()
                raise
            finally:
                limiter.leave()
        finally:
            self._site_limiter.leave()
        return download

    def _discard(self, download: Download) -> None:
        download.body.close()
        self._network.capacity.release()

    def _check_long_wait(self, url: UrlParts) -> None:
        if (wait := self._long_waits.get(url.authority)) and wait[0] > self._clock():
            raise copy(wait[1])

    def _handle_overload(self, response: Response, limiter: Limiter, url: UrlParts) -> None:
        limiter.record(overloaded=response.is_overloaded)
        if not response.is_overloaded or not (wait := response.retry_after()):
            return
        if wait > self._settings.retry.max_delay:
            reason = f"{response.url} returned {response.status_line} and asks to wait {wait:g} s"
            error = self._wait_too_long(reason, url, response.url, wait)
            self._long_waits[url.authority] = (self._clock() + wait, error)
            raise copy(error)
        log.info("%s returned %s; pausing for %g s", url.authority, response.status_line, wait)
        limiter.pause(wait)
        if self.hosts.owns(url):
            self._site_limiter.pause(wait)

    def _wait_too_long(self, reason: str, url: UrlParts, requested_url: str = "", seconds: float = 0) -> LexiconError:
        """Return an error that fails the whole site if the host belongs to it, and otherwise only the URL."""
        message = f"{reason}, which is above retry.max_delay ({self._settings.retry.max_delay:g} s)"
        if self.hosts.owns(url):
            return WaitTooLongError(message, requested_url, seconds)
        return RefusedError(message, ErrorKind.RATE_LIMIT)

    def _host_limiter(self, url: UrlParts) -> Limiter:
        if url.authority not in self._host_limiters:
            self._host_limiters[url.authority] = self._network.limiters.open(url.authority, self, self._limit)
        return self._host_limiters[url.authority]


def _after_redirects(previous: Response | None, response: Response) -> Response:
    if previous is None:
        return response
    elapsed_ms = previous.elapsed_ms + response.elapsed_ms
    return replace(
        response, redirect_status=previous.redirect_status, redirects=previous.redirects, elapsed_ms=elapsed_ms
    )


def _location(response: Response) -> str:
    location = response.headers.get("location", "").strip()
    if not location:
        raise FetchError(f"{response.status_line}: a redirect without a Location", Fault.REDIRECT, response)
    try:
        return urls.resolve(location, response.url)
    except UrlError as error:
        raise FetchError(f"cannot follow a redirect: {error}", Fault.REDIRECT, response) from None


def _refresh_target(response: Response, body: BinaryIO) -> str | None:
    """Return the URL of another page that this one redirects to at once, by a Refresh header or a meta tag."""
    if instruction := response.headers.get("refresh"):
        page = Page(b"", response.url)  # a header is read before any <base>
    elif response.media_type == "text/html" and (start := _short_page_with_refresh(body)):
        page = Page(start, response.url, response.headers)
        tags = find_tags(page.utf8, "meta", unless_in=(b"template", b"noscript"))
        instruction = next((tag.get("content") for tag in tags if tag.get("http-equiv", "").lower() == "refresh"), "")
    else:
        return None
    match = _IMMEDIATE_REFRESH.match(instruction or "")
    reference = urls.trim("".join(match.groups(""))) if match else ""
    target = page.resolve(reference) if reference else None
    return target if target != response.url else None


def _short_page_with_refresh(body: BinaryIO) -> bytes | None:
    start = body.read(MAX_REDIRECT_PAGE_BYTES)
    body.seek(0)
    is_short = len(start) < MAX_REDIRECT_PAGE_BYTES
    return start if is_short and b"refresh" in start.lower().replace(b"\0", b"") else None  # also in UTF-16
