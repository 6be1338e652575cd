"""Renders a document in a tab, and serves the page's requests through the fetcher."""

from __future__ import annotations

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn
from urllib.parse import unquote

import orjson

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import SiteError, UrlError
from lexicon_pipelines.base.limits import MAX_REDIRECTS, MEGABYTE
from lexicon_pipelines.base.selectors import to_xpath
from lexicon_pipelines.base.tasks import in_background, task_group
from lexicon_pipelines.config.settings import Fault
from lexicon_pipelines.net.browser import messages
from lexicon_pipelines.net.browser.messages import PageRequest, PageResponse, RedirectChain
from lexicon_pipelines.net.messages import FetchError, RefusedError, Response

if TYPE_CHECKING:
    from lexicon_pipelines.net.browser.chromium import Event, Tab

log = logging.getLogger(__name__)

_POLL_INTERVAL = 0.1
_MIN_IDLE_POLLS = 5  # polls, not seconds, so that a busy machine gives a page longer
_MAX_REQUESTS = 500
_MAX_UNTIMED_REPEATS = 10  # more requests for one path are polling, whose waits count against the timeout
# Not images, fonts, media, frames or beacons. Workers' scripts are "Other".
_LOADED_KINDS = ("Script", "Stylesheet", "XHR", "Fetch", "Preflight", "Other")
_UNWANTED_TYPES = ("image/", "text/event-stream")  # favicons and event streams are also reported as those kinds

_POLL_SCRIPT = "[document.readyState, document.evaluate(%s, document, null, XPathResult.BOOLEAN_TYPE).booleanValue]"
_READ_SCRIPT = "[location.href, (document.documentElement?.outerHTML ?? '').slice(0, %d), document.characterSet]"


@dataclass(frozen=True)
class PageLoader:
    """Holds the callbacks through which a page's requests reach the fetcher."""

    # Takes the request and the response that led to it. Follows redirects, and raises for all but a 2xx.
    navigate: Callable[[PageRequest, Response, RedirectChain], Awaitable[PageResponse]]
    # Returns one response, whatever its status. Stops the stopwatch while the request waits at a limiter.
    load: Callable[[PageRequest, Stopwatch], Awaitable[PageResponse]]


class NotAPageError(Exception):
    """A script has navigated to a file that is not rendered."""

    def __init__(self, file: PageResponse) -> None:
        self.file = file


class Rendering:
    """Loads one document in a tab, waits until its scripts are idle, and reads the resulting HTML."""

    def __init__(
        self, tab: Tab, loader: PageLoader, chain: RedirectChain, document: PageResponse, wait_for: str | None
    ) -> None:
        self._tab = tab
        self._jar = chain.jar
        self._first_url = (chain.hops or [document])[0].response.url
        self._interceptor = Interceptor(tab, loader, chain, document)
        self._wait_for = wait_for
        self._lacks_match = False

    async def run(self, seconds: float, max_bytes: int) -> PageResponse:
        try:
            async with in_background(self._interceptor.run(), self._watch(seconds)):
                await self._tab.set_cookies(self._jar.cookies)
                await self._tab.send("Page.navigate", url=self._first_url)
                page = None
                while page is None:
                    await self._wait_until_idle(busy_after=seconds / 2)
                    page = await self._read(max_bytes)
                self._jar.merge(*await self._tab.changed_cookies())
        except NotAPageError as error:
            return error.file
        return page

    async def _watch(self, seconds: float) -> NoReturn:
        """Raise on a timeout or a crash. This is its own task, since a script that never yields blocks every call."""
        while (left := seconds - self._interceptor.stopwatch.seconds) > 0:
            await asyncio.wait([self._tab.lost], timeout=max(left, _POLL_INTERVAL))
            if self._tab.lost.done():
                raise FetchError(self._tab.lost.result(), Fault.BROWSER)
        cause = f"nothing matched {self._wait_for!r}" if self._lacks_match else "the page did not finish loading"
        raise FetchError(f"{cause} within {seconds:g} s in the browser", Fault.BROWSER, self._interceptor.response)

    async def _wait_until_idle(self, busy_after: float) -> None:
        interceptor, idle_polls = self._interceptor, 0
        script = _POLL_SCRIPT % orjson.dumps(to_xpath(self._wait_for) if self._wait_for else "true()").decode()
        while idle_polls < _MIN_IDLE_POLLS:
            ended = interceptor.ended
            await asyncio.sleep(_POLL_INTERVAL)
            state, matches = await self._evaluate(script) or ("loading", False)
            self._lacks_match = state != "loading" and not matches
            is_usable = matches and state != "loading" and interceptor.shown_url
            idle_polls = idle_polls + 1 if is_usable and state == "complete" and interceptor.started == ended else 0
            if is_usable and not idle_polls and interceptor.stopwatch.seconds > busy_after:
                log.info("%s: still busy after %g s; taking the page as it is", interceptor.response.url, busy_after)
                return

    async def _read(self, max_bytes: int) -> PageResponse | None:
        """Return the rendered page, or None if it has navigated away meanwhile."""
        response, shown_url = self._interceptor.response, self._interceptor.shown_url
        found = await self._evaluate(_READ_SCRIPT % max_bytes)
        if found is None or self._interceptor.response is not response or not self._interceptor.shown_url:
            return None
        location, html = found[0], b"<!DOCTYPE html>" + found[1].encode(errors="replace")
        if len(html) > max_bytes:
            cause = f"the rendered page is larger than the limit of {max_bytes // MEGABYTE} MB"
            raise FetchError(cause, Fault.TOO_LARGE, response)
        if location.partition("#")[0] != shown_url:  # a router has used the History API
            try:
                response = replace(response.redirecting(), url=urls.resolve(location))
            except UrlError as error:
                raise FetchError(f"the browser has left the page: {error}", Fault.BROWSER, response) from None
        return PageResponse(messages.as_rendered(response, found[2]), html)

    async def _evaluate(self, expression: str) -> Any:
        """Return the value of a JavaScript expression, or None while the tab is between two documents."""
        with suppress(FetchError):
            outcome = await self._tab.evaluate(expression)
            if "exceptionDetails" in outcome:
                cause = f"the browser cannot wait for {self._wait_for!r}; use CSS, or XPath 1.0 without extensions"
                raise SiteError(cause, retryable=False)
            return outcome["result"].get("value")
        return None


class Interceptor:
    """Responds to every request that a tab makes."""

    def __init__(self, tab: Tab, loader: PageLoader, chain: RedirectChain, document: PageResponse) -> None:
        self.stopwatch = Stopwatch()
        self.response = document.response  # of the document that is shown, or about to be
        self.shown_url: str | None = None  # as Chromium spells it; None while a navigation is under way
        self.started = self.ended = 0
        self._tab = tab
        self._loader = loader
        self._jar = chain.jar
        self._prepared = deque([*chain.hops, messages.for_display(document)])
        self._navigations = 0
        self._navigating = asyncio.Lock()
        self._request_counts: Counter[str] = Counter()

    async def run(self) -> None:
        events: asyncio.Queue[Event] = asyncio.Queue()
        self._tab.on_request = events.put_nowait
        try:
            async with task_group() as group:
                while True:
                    event = await events.get()
                    self.started += 1
                    group.create_task(self._respond(event))
        finally:
            self._tab.on_request = None

    async def _respond(self, event: Event) -> None:
        request = PageRequest.of(event)
        is_navigation = request.kind == "Document" and event["frameId"] == self._tab.frame_id
        response = await (self._navigate(request) if is_navigation else self._load(request))
        with suppress(FetchError):  # the page may have withdrawn the request
            if response:
                await self._tab.send("Fetch.fulfillRequest", requestId=event["requestId"], **response.for_chromium())
            else:
                await self._tab.send("Fetch.failRequest", requestId=event["requestId"], errorReason="BlockedByClient")
        self.ended += 1

    async def _navigate(self, request: PageRequest) -> PageResponse:
        async with self._navigating:
            self.shown_url = None
            if self._navigations and self._prepared and not _is_same_url(self._prepared[0].response.url, request.url):
                self._prepared.clear()  # a script has started another navigation meanwhile
            if not self._prepared:
                await self._follow_script(request)
            response = self._prepared.popleft()
            if not self._prepared:
                self.shown_url = request.url
            return response

    async def _follow_script(self, request: PageRequest) -> None:
        previous, chain = self.response.redirecting(), RedirectChain(self._jar)
        self._navigations += 1
        if self._navigations > MAX_REDIRECTS:
            raise FetchError(f"its scripts redirect more than {MAX_REDIRECTS} times", Fault.REDIRECT, previous)
        try:
            request = replace(request, url=urls.resolve(request.url))
        except UrlError as error:
            raise FetchError(f"cannot follow a redirect: {error}", Fault.REDIRECT, previous) from None
        self._jar.merge(*await self._tab.changed_cookies())
        with self.stopwatch.stopped():
            document = await self._loader.navigate(request, previous, chain)
        if not messages.is_renderable(document.response, document.body):
            raise NotAPageError(document)
        self.response = document.response
        self._prepared.extend([*chain.hops, messages.for_display(document)])

    async def _load(self, request: PageRequest) -> PageResponse | None:
        if not _is_needed(request) or self._request_counts.total() >= _MAX_REQUESTS:
            return None
        path = request.url.partition("?")[0]
        self._request_counts[path] += 1
        stopwatch = self.stopwatch if self._request_counts[path] <= _MAX_UNTIMED_REPEATS else Stopwatch()
        try:
            return await self._loader.load(replace(request, url=urls.resolve(request.url)), stopwatch)
        except (FetchError, RefusedError, UrlError) as error:
            log.debug("%s: did not load %s: %s", self.response.url, path, error)
            return None


def _is_needed(request: PageRequest) -> bool:
    is_prefetch = "sec-purpose" in request.headers
    accept = request.headers.get("accept", "")
    return request.kind in _LOADED_KINDS and not is_prefetch and not accept.startswith(_UNWANTED_TYPES)


def _is_same_url(url: str, in_chromium: str) -> bool:
    return unquote(url) == unquote(in_chromium)


class Stopwatch:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._pauses: set[object] = set()
        self._counted = 0.0
        self._since = clock()

    @property
    def seconds(self) -> float:
        return self._counted + (0 if self._pauses else self._clock() - self._since)

    @contextmanager
    def stopped(self) -> Iterator[Callable[[], None]]:
        """Stop counting until the block ends, or until it calls the yielded function."""
        self._count()
        self._pauses.add(pause := object())

        def resume() -> None:
            self._count()
            self._pauses.discard(pause)

        try:
            yield resume
        finally:
            resume()

    def _count(self) -> None:
        self._counted, self._since = self.seconds, self._clock()
