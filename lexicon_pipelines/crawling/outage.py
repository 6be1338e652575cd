"""Tells a site that is down from a site with broken pages, and a walled site from one with a few walled pages."""

from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import replace

from lexicon_pipelines.base.errors import SiteError
from lexicon_pipelines.config.settings import Fault
from lexicon_pipelines.extract.walls import ADVICE
from lexicon_pipelines.net.messages import FetchError, Response, RobotsUnreachableError, cache_status
from lexicon_pipelines.net.walls import BotWallError, WrongPageError
from lexicon_pipelines.store.batches import StoredPage
from lexicon_pipelines.store.results import PageResult
from lexicon_pipelines.store.states import PageStatus

MAX_FAILURES_IN_A_ROW = 10
MAX_RECENT_WALLS = 20

_UNREACHABLE = (Fault.CONNECTION, Fault.TIMEOUT, Fault.DNS)

_Check = Callable[[], Awaitable[bool]]


class OutageDetector:
    """Holds back failures that may be an outage, since an outage must leave the pages' rows unchanged.

    `previous_failed` says whether the site's previous crawl failed. `is_up` requests a page that worked last time.
    """

    def __init__(self, previous_failed: _Check, is_up: _Check) -> None:
        self.responses = 0
        self._previous_failed = previous_failed
        self._is_up = is_up
        self._is_probing = False
        self._has_cache = False
        self._held: list[tuple[PageResult, Callable[[PageResult], None]]] = []

    def note_response(self, response: Response | None = None) -> None:
        """Note that the site is up, unless a cache has answered for it."""
        if response and is_from_cache(response):
            self._has_cache = True
        else:
            self.responses += 1
            self.release()

    def note_failure(self, error: FetchError) -> None:
        if not looks_down(error) and not isinstance(error, BotWallError):
            self.note_response(error.response)

    async def handle_failure(
        self, failed: PageResult, error: FetchError, responses_before: int, deliver: Callable[[PageResult], None]
    ) -> None:
        """Deliver a failure or hold it back. It counts only if no response has arrived since the page first failed.

        Broken pages would otherwise add up to an outage at the end of a crawl, when only their retries are left.
        """
        if not looks_down(error) or self.responses > responses_before:
            deliver(failed)
            return
        self._held.append((failed, deliver))
        if len(self._held) < MAX_FAILURES_IN_A_ROW or self._is_probing:
            return
        responses = self.responses
        if await self._only_pages_are_broken() or self.responses > responses:
            self.note_response()
            return
        self.abandon()
        raise SiteError(f"the site is down: {MAX_FAILURES_IN_A_ROW} pages in a row failed, the last with: {error}")

    async def _only_pages_are_broken(self) -> bool:
        """Probe the site if failures in a row are likely: pages that failed or were left over are queued together.

        They are also likely behind a cache, whose answers do not end a row.
        """
        pages = [failed.page for failed, _ in self._held]
        failed_before = any(page.retryable or page.status == PageStatus.FAILED for page in pages)
        self._is_probing = True
        try:
            return (failed_before or self._has_cache or await self._previous_failed()) and await self._is_up()
        finally:
            self._is_probing = False

    def abandon(self) -> None:
        """Deliver the held pages as pending: attempts are saved, rows stay, and they go after new and changed pages."""
        for result, deliver in self._held:
            deliver(replace(result, status=PageStatus.PENDING, retryable=True))
        self._held.clear()

    def release(self) -> None:
        """Deliver the held failures as they are, since they are not part of an outage."""
        for result, deliver in self._held:
            deliver(result)
        self._held.clear()


class WallDetector:
    """Gives a site up when most of its pages are bot walls, since more requests would only harden the block.

    `is_open` requests a page that worked last time.
    """

    def __init__(self, is_open: _Check) -> None:
        self._is_open = is_open
        self._recent: deque[bool] = deque(maxlen=2 * MAX_RECENT_WALLS)
        self._pages = self._new_walls = 0

    def note_page(self) -> None:
        self._pages += 1
        self._recent.append(False)

    async def note_wall(self, page: StoredPage, error: BotWallError) -> None:
        self._pages += 1
        self._new_walls += page.status != PageStatus.FAILED  # those that failed before are queued together
        self._recent.append(True)
        walls, pages = sum(self._recent), len(self._recent)
        if walls <= MAX_RECENT_WALLS:
            return
        self._recent.clear()
        if 2 * self._new_walls > self._pages or not await self._is_open():
            cause = f"the site blocks crawlers: {error.wall} answered for {walls} of the last {pages} pages; {ADVICE}"
            raise SiteError(cause, retryable=False)


def is_from_cache(response: Response) -> bool:
    """Return whether a cache has answered without hearing from the site."""
    status = cache_status(response.headers)
    if status in (None, "UNKNOWN"):
        return response.headers.get("age", "0").strip() != "0"
    return status in ("HIT", "STALE")


def looks_down(error: FetchError) -> bool:
    if isinstance(error, WrongPageError):
        return False
    if isinstance(error, RobotsUnreachableError):  # of some other host
        return False
    if error.fault:
        return error.fault in _UNREACHABLE
    return error.response is not None and (error.response.status >= 500 or error.response.status == 429)
