"""Limits the rate and concurrency of requests, and slows down for an overloaded server."""

import asyncio
import heapq
import logging
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from itertools import count
from typing import Self

from lexicon_pipelines.config.settings import RateLimit

log = logging.getLogger(__name__)

Clock = Callable[[], float]


@dataclass(frozen=True)
class Limit:
    concurrent: int
    interval: float = 0  # seconds for each token; 0 lifts the rate limit
    burst: int = 1

    @classmethod
    def of(cls, setting: RateLimit) -> Self:
        per_minute = setting.requests_per_minute
        return cls(setting.concurrent, 60 / per_minute if per_minute else 0, setting.burst)

    @classmethod
    def strictest(cls, limits: Iterable["Limit"]) -> Self:
        given = list(limits)
        return cls(
            concurrent=min(limit.concurrent for limit in given),
            interval=max(limit.interval for limit in given),
            burst=min((limit.burst for limit in given if limit.interval), default=1),
        )

    def spaced_by(self, gap: float) -> "Limit":
        """Return this limit, tightened so that requests are at least `gap` seconds apart."""
        return Limit(self.concurrent, max(self.interval, gap), burst=1) if gap else self


# Takes a limiter's name, its limit and `empty_for`. Returns the seconds to wait, or None if the bucket is unreachable.
TokenSource = Callable[[str, Limit, float], Awaitable[float | None]]


@dataclass
class Bucket:
    tokens: float = math.inf  # below zero while callers wait for tokens that they have reserved
    counted_at: float = 0

    def reserve(self, limit: Limit, now: float, empty_for: float = math.inf) -> float:
        """Take the next token, and return the seconds until it may be used.

        `empty_for` is how long ago tokens were last spent from some other bucket for the same host.
        """
        refilled = self.tokens + max(now - self.counted_at, 0) / limit.interval
        self.tokens = min(refilled, limit.burst, empty_for / limit.interval) - 1
        self.counted_at = now
        return max(-self.tokens, 0) * limit.interval


class Slowdown:
    """Keeps a gap between requests that widens while a server is overloaded, and narrows slowly afterwards."""

    FIRST_GAP = 0.1
    MAX_GAP = 2.0  # or four times the configured interval
    HALF_LIFE = 15.0
    _MIN_OVERLOADS = 3  # among the last ten responses
    _SETTLING_TIME = 2.0  # responses to requests sent before the gap last widened do not show its effect

    def __init__(self) -> None:
        self._responses: deque[bool] = deque(maxlen=10)
        self._gap = 0.0
        self._set_at = self._widened_at = -math.inf

    @classmethod
    def narrowed(cls, gap: float, seconds: float) -> float:
        gap *= math.pow(0.5, max(seconds, 0) / cls.HALF_LIFE)
        return gap if gap > cls.FIRST_GAP / 10 else 0

    def gap(self, now: float) -> float:
        return self._gap and self.narrowed(self._gap, now - self._set_at)

    def raise_to(self, gap: float, now: float) -> None:
        if gap > self.gap(now):
            self._gap, self._set_at = gap, now

    def record(self, *, overloaded: bool, interval: float, now: float) -> bool:
        """Record a response, and return whether the gap has widened."""
        self._responses.append(overloaded)
        if not overloaded or sum(self._responses) < self._MIN_OVERLOADS or now - self._widened_at < self._SETTLING_TIME:
            return False
        self._responses.clear()
        self._widened_at = now
        wider = max(1.5 * max(self.gap(now), interval), self.FIRST_GAP)
        self.raise_to(min(wider, max(self.MAX_GAP, 4 * interval)), now)
        return True


class PrioritySemaphore:
    def __init__(self, size: int) -> None:
        self._free = size
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = count()

    @property
    def is_full(self) -> bool:
        return self._free == 0

    async def acquire(self, priority: int) -> None:
        if self._free:
            self._free -= 1
            return
        waiter = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (-priority, next(self._arrivals), waiter))
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():  # it was woken at the same moment
                self.release()
            raise

    def release(self) -> None:
        while self._waiting:
            *_, waiter = heapq.heappop(self._waiting)
            if not waiter.done():
                waiter.set_result(None)
                return
        self._free += 1


@dataclass(frozen=True)
class Share:
    """Describes this process's part of a limit. Times are on the monotonic clock."""

    limit: Limit
    slots: int
    tokens: TokenSource | None  # None while the bucket moves from one process to another
    valid_until: float
    emptied_at: float = -math.inf


class Limiter:
    """Delays requests to one site or host, so that they stay within this process's share of its limit."""

    def __init__(self, name: str, share_requested: asyncio.Event, clock: Clock = time.monotonic) -> None:
        self.name = name
        self.limits: dict[object, Limit] = {}  # of each fetcher that uses this limiter
        self.share: Share | None = None
        self.in_flight = 0
        self.waiting = 0
        self.last_entered = -math.inf
        self.paused_until = -math.inf
        self.slowdown = Slowdown()
        self.has_unreported_backoff = False  # a pause or a slowdown that other processes do not know of yet
        self.needs_share = False
        self._share_requested = share_requested
        self._clock = clock
        self._bucket = Bucket()
        self._queue = asyncio.Lock()
        self._changed = asyncio.Event()

    def set_limit(self, user: object, limit: Limit) -> None:
        """Apply a limit at once: requests wait until a share that respects it has been granted."""
        if self.limits.get(user) == limit:
            return
        is_tightened = user in self.limits and limit.interval > self.limits[user].interval
        self.limits[user] = limit
        if is_tightened and self.last_entered > -math.inf:  # Crawl-delay counts from the request for robots.txt
            self._bucket = Bucket(0, self.last_entered)
        self._request_share()

    def grant(self, share: Share) -> None:
        self.share = share
        self._changed.set()

    async def take_local_token(self, _name: str, limit: Limit, empty_for: float) -> float:
        """Take a token from the local bucket. This is the token source when no other process uses the host."""
        return self._bucket.reserve(limit, self._clock(), empty_for)

    async def enter(self, capacity: PrioritySemaphore | None = None, priority: int = 0) -> None:
        """Wait for a slot, a token and the process's capacity, in order of arrival."""
        self.waiting += 1
        try:
            async with self._queue:
                await self._wait_for_turn()
                if capacity:
                    await self._wait_for_capacity(capacity, priority)
                self.in_flight += 1
                self.last_entered = self._clock()
        finally:
            self.waiting -= 1

    def leave(self) -> None:
        self.in_flight -= 1
        self._changed.set()

    def pause(self, seconds: float) -> None:
        self.paused_until = max(self.paused_until, self._clock() + seconds)
        self._report_backoff()

    def record(self, *, overloaded: bool) -> None:
        now = self._clock()
        interval = self.share.limit.interval if self.share else 0
        if self.slowdown.record(overloaded=overloaded, interval=interval, now=now):
            log.info("%s is overloaded; slowing to one request in %.2f s", self.name, self.slowdown.gap(now))
            self._report_backoff()

    def _report_backoff(self) -> None:
        self.has_unreported_backoff = True
        self._request_share()

    def _request_share(self) -> None:
        self.needs_share = True
        self._share_requested.set()

    async def _wait_for_capacity(self, capacity: PrioritySemaphore, priority: int) -> None:
        """If this has to wait, take a new token afterwards: the one in hand would add to the next burst."""
        if not capacity.is_full:
            return await capacity.acquire(priority)
        if self.share and self.share.tokens == self.take_local_token:
            self._bucket.tokens += 1  # it is unspent, and without it the shortest wait would cost a whole interval
        await capacity.acquire(priority)
        try:
            return await self._wait_for_turn()
        except BaseException:
            capacity.release()
            raise

    async def _wait_for_turn(self) -> None:
        while True:
            now = self._clock()
            if self.paused_until > now:
                await asyncio.sleep(self.paused_until - now)
                continue
            share = self._usable_share(now)
            if share is not None and self.in_flight < share.slots:
                limit = share.limit.spaced_by(self.slowdown.gap(now))
                if not limit.interval:
                    return
                if share.tokens and (wait := await share.tokens(self.name, limit, now - share.emptied_at)) is not None:
                    await asyncio.sleep(wait)
                    if self._is_still_allowed(share):
                        return
                    continue
            self._changed.clear()
            await self._changed.wait()

    def _usable_share(self, now: float) -> Share | None:
        share = self.share
        if share is None or share.valid_until <= now:
            return None
        return share if all(_respects(share.limit, limit) for limit in self.limits.values()) else None

    def _is_still_allowed(self, before: Share) -> bool:
        now = self._clock()
        share = self._usable_share(now)
        if share is None or self.paused_until > now:
            return False
        return share.tokens == before.tokens and self.in_flight < share.slots


def _respects(granted: Limit, own: Limit) -> bool:
    if granted.concurrent > own.concurrent:
        return False
    return not own.interval or (granted.interval >= own.interval and granted.burst <= own.burst)


class Limiters:
    """Holds a process's limiters. The task that grants shares waits for `attention`, and removes unused limiters."""

    def __init__(self, clock: Clock = time.monotonic) -> None:
        self.clock = clock
        self.by_name: dict[str, Limiter] = {}
        self.share_requested = asyncio.Event()

    def open(self, name: str, user: object, limit: Limit) -> Limiter:
        if name not in self.by_name:
            self.by_name[name] = Limiter(name, self.share_requested, self.clock)
        self.by_name[name].set_limit(user, limit)
        return self.by_name[name]
