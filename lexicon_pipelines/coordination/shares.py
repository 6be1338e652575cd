"""Divides each limiter's slots and rate among the processes that use it.

Each process regularly passes its demand through `negotiate`, atomically, and spends what it is granted by itself.
Nothing is granted to one process until another has reported that it no longer uses it, or has expired.
"""

import asyncio
import math
import time
from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel

from lexicon_pipelines.base import process
from lexicon_pipelines.base.tasks import wait_for
from lexicon_pipelines.coordination.coordinators import Coordination
from lexicon_pipelines.net.limiters import Limit, Limiter, Limiters, Share, Slowdown, TokenSource
from lexicon_pipelines.store import signals
from lexicon_pipelines.store.database import Database

SHARE_LIFETIME = 10.0
_LEDGER_LIFETIME = 3600
_UNSHARED_INTERVAL = 0.5  # seconds between negotiations
_SHARED_INTERVAL = 0.1
_MAX_INTERVAL = 2.0  # with many limiters; well within a share's lifetime
_LIMITERS_PER_SECOND = 100
_IDLE_AFTER = 1.0


class BucketLocation(StrEnum):
    OWN = "own"  # in the memory of the only busy process
    REDIS = "redis"
    DATABASE = "database"


class Holder(BaseModel):
    """Records what one process needs and holds of a limit."""

    identity: str
    limit: Limit
    is_busy: bool
    has_redis: bool
    slots: int  # that it may be using
    bucket: BucketLocation | None  # that it may be spending from
    until: float = 0


class Ledger(BaseModel):
    """Records who holds which part of one limit. It is stored as JSON."""

    holders: dict[str, Holder] = {}
    emptied_at: float = 0  # when a process last stopped spending from a bucket
    paused_until: float = 0
    gap: float = 0
    gap_set_at: float = 0


@dataclass(frozen=True)
class Demand:
    holder: Holder | None  # None to leave
    paused_for: float = 0
    gap: float = 0


@dataclass(frozen=True)
class Grant:
    """Tells a process what it may use. Times are in seconds, relative to the negotiation."""

    limit: Limit
    slots: int
    bucket: BucketLocation | None
    valid_for: float
    empty_for: float
    paused_for: float
    gap: float
    is_shared: bool


def negotiate(ledger: Ledger, process_id: str, demand: Demand, now: float) -> Grant | None:
    """Record a process's demand in the ledger, and return its grant, or None if it is leaving."""
    _record_backoff(ledger, demand, now)
    before = ledger.holders.pop(process_id, None)
    for other_id, other in list(ledger.holders.items()):
        if other.until <= now or process.is_dead(other.identity):
            del ledger.holders[other_id]
            ledger.emptied_at = now
    me = demand.holder and demand.holder.model_copy()
    if before and before.bucket and (me is None or me.bucket is None):
        ledger.emptied_at = now
    if me is None:
        return None
    if before is None:  # its share has expired, and another process may hold it
        me.slots, me.bucket = 0, None

    others = list(ledger.holders.values())
    ledger.holders[process_id] = me
    limit = Limit.strictest(holder.limit for holder in ledger.holders.values())
    busy = sorted(name for name, holder in ledger.holders.items() if holder.is_busy or not others)
    slots, bucket = 0, None
    if process_id in busy:
        even, spare = divmod(limit.concurrent, len(busy))
        free = limit.concurrent - sum(other.slots for other in others)
        slots = max(min(even + (busy.index(process_id) < spare), free), 0)
        location = _bucket_location([ledger.holders[name] for name in busy])
        bucket = location if all(holder.bucket in (None, location) for holder in ledger.holders.values()) else None

    me.slots, me.bucket = max(me.slots, slots), me.bucket or bucket
    is_fresh = before is not None and before.until - now > SHARE_LIFETIME / 2
    me.until = before.until if before and is_fresh else now + SHARE_LIFETIME  # so most rounds write nothing
    return Grant(
        limit=limit,
        slots=slots,
        bucket=bucket,
        valid_for=me.until - now,
        empty_for=max(now - ledger.emptied_at, 0) if ledger.emptied_at else math.inf,
        paused_for=ledger.paused_until - now,
        gap=Slowdown.narrowed(ledger.gap, now - ledger.gap_set_at),
        is_shared=bool(others),
    )


def _record_backoff(ledger: Ledger, demand: Demand, now: float) -> None:
    if demand.paused_for > 0:
        ledger.paused_until = max(ledger.paused_until, now + demand.paused_for)
    if demand.gap > Slowdown.narrowed(ledger.gap, now - ledger.gap_set_at):
        ledger.gap, ledger.gap_set_at = demand.gap, now


def _bucket_location(busy: list[Holder]) -> BucketLocation:
    if len(busy) == 1:
        return BucketLocation.OWN
    return BucketLocation.REDIS if all(holder.has_redis for holder in busy) else BucketLocation.DATABASE


class LimitNegotiator:
    """Keeps the shares of this process's limiters up to date."""

    def __init__(self, limiters: Limiters, database: Database, coordination: Coordination, process_id: str) -> None:
        self._limiters = limiters
        self._database = database
        self._coordination = coordination
        self._process_id = process_id
        self._grants: dict[str, Grant] = {}
        self._negotiated_at: dict[str, float] = {}

    async def run(self) -> None:
        while True:
            await wait_for(self._limiters.share_requested, _SHARED_INTERVAL)
            await asyncio.sleep(0.002)  # limiters tend to be opened together, and can share one transaction
            await self.negotiate()

    async def negotiate(self) -> None:
        self._limiters.share_requested.clear()
        asked_at = time.monotonic()
        interval = max(_UNSHARED_INTERVAL, min(len(self._grants) / _LIMITERS_PER_SECOND, _MAX_INTERVAL))
        limiters = {
            f"gate:{name}": limiter
            for name, limiter in self._limiters.by_name.items()
            if self._is_due(limiter, asked_at - interval)
        }
        demands = {name: self._demand(limiter, asked_at) for name, limiter in limiters.items()}
        if not demands:
            return

        def step(name: str, stored: signals.Value, now: float) -> tuple[signals.Value, Grant | None]:
            ledger = Ledger.model_validate(stored)
            grant = negotiate(ledger, self._process_id, demands[name], now)
            return ledger.model_dump(mode="json"), grant

        for name, grant in (await self._database.awrite(signals.change, demands, step, _LEDGER_LIFETIME)).items():
            if grant:
                self._apply(limiters[name], grant, asked_at)
            elif not limiters[name].limits:
                del self._limiters.by_name[limiters[name].name]

    def _is_due(self, limiter: Limiter, stale_before: float) -> bool:
        grant = self._grants.get(limiter.name)
        if grant is None or grant.is_shared or limiter.needs_share or not limiter.limits:
            return True
        return self._negotiated_at[limiter.name] <= stale_before or grant.bucket is not BucketLocation.OWN

    def _demand(self, limiter: Limiter, now: float) -> Demand:
        backoff = (limiter.paused_until - now, limiter.slowdown.gap(now)) if limiter.has_unreported_backoff else (0, 0)
        limiter.has_unreported_backoff = limiter.needs_share = False
        if not limiter.limits:
            limiter.share = None
            self._grants.pop(limiter.name, None)
            self._negotiated_at.pop(limiter.name, None)
            return Demand(None, *backoff)
        grant = self._grants.get(limiter.name)
        holder = Holder(
            identity=process.identity(),
            limit=Limit.strictest(limiter.limits.values()),
            is_busy=bool(limiter.waiting or limiter.in_flight or now - limiter.last_entered < _IDLE_AFTER),
            has_redis=self._coordination.has_redis,
            slots=max(limiter.in_flight, grant.slots if grant else 0),
            bucket=grant.bucket if grant else None,
        )
        return Demand(holder, *backoff)

    def _apply(self, limiter: Limiter, grant: Grant, asked_at: float) -> None:
        """Apply a grant made between `asked_at` and now. Each time counts from whichever end is more cautious."""
        now = time.monotonic()
        sources: dict[BucketLocation | None, TokenSource] = {
            BucketLocation.OWN: limiter.take_local_token,
            BucketLocation.REDIS: self._coordination.redis_tokens,
            BucketLocation.DATABASE: self._coordination.database_tokens,
        }
        self._grants[limiter.name], self._negotiated_at[limiter.name] = grant, asked_at
        if grant.paused_for > 0:
            limiter.paused_until = max(limiter.paused_until, now + grant.paused_for)
        limiter.slowdown.raise_to(grant.gap, now)
        tokens = sources.get(grant.bucket)
        limiter.grant(Share(grant.limit, grant.slots, tokens, asked_at + grant.valid_for, now - grant.empty_for))
