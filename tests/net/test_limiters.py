import asyncio
import math
from itertools import accumulate, combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexicon_pipelines.net.limiters import Bucket, Limit, Limiters, PrioritySemaphore, Share, Slowdown

pytestmark = pytest.mark.anyio

FREE, PACED = Limit(concurrent=5), Limit(concurrent=5, interval=1)


def whole(limiter, limit, valid_until=math.inf):
    return Share(limit, limit.concurrent, limiter.take_local_token, valid_until)


async def entered_at(limiter, clock, capacity=None):
    await limiter.enter(capacity)
    return clock()


@pytest.mark.parametrize(
    "share",
    [
        pytest.param(lambda limiter: None, id="none"),
        pytest.param(lambda limiter: whole(limiter, PACED, valid_until=0), id="expired"),
        pytest.param(lambda limiter: whole(limiter, FREE), id="under a looser limit"),
        pytest.param(lambda limiter: Share(PACED, 0, limiter.take_local_token, math.inf), id="no slots"),
        pytest.param(lambda limiter: Share(PACED, 5, None, math.inf), id="no bucket"),
    ],
)
async def test_nothing_passes_without_a_usable_share(clock, share):
    limiter = Limiters(clock).open("a.test", "user", PACED)
    limiter.share = share(limiter)
    asyncio.get_running_loop().call_later(9, limiter.grant, whole(limiter, PACED))
    assert await entered_at(limiter, clock) == 9


async def test_a_pause_stops_a_request_that_already_waits_for_its_token(clock):
    limiters = Limiters(clock)
    limiter = limiters.open("a.test", "user", PACED)
    limiter.grant(whole(limiter, PACED))
    limiters.share_requested.clear()
    asyncio.get_running_loop().call_later(0.5, limiter.pause, 10)
    assert await asyncio.gather(*(entered_at(limiter, clock) for _ in range(3))) == [0, 10.5, 11.5]
    assert limiter.has_unreported_backoff
    assert limiters.share_requested.is_set()


async def test_a_wait_for_capacity_saves_up_no_burst(clock):
    limiter, capacity = Limiters(clock).open("a.test", "user", PACED), PrioritySemaphore(2)
    limiter.grant(whole(limiter, PACED))
    for _ in range(2):
        await capacity.acquire(0)
        asyncio.get_running_loop().call_later(9, capacity.release)
    assert await asyncio.gather(*(entered_at(limiter, clock, capacity) for _ in range(2))) == [9, 10]


async def test_a_short_wait_for_capacity_costs_no_more_than_it_takes(clock):
    limiter, capacity = Limiters(clock).open("a.test", "user", PACED), PrioritySemaphore(0)
    limiter.grant(whole(limiter, PACED))
    for seconds in (0.25, 1.5, 1.75):
        asyncio.get_running_loop().call_later(seconds, capacity.release)
    assert await asyncio.gather(*(entered_at(limiter, clock, capacity) for _ in range(3))) == [0.25, 1.5, 2.5]


async def test_higher_priorities_get_capacity_first():
    capacity, served = PrioritySemaphore(1), []

    async def work(name, priority):
        await capacity.acquire(priority)
        served.append(name)
        await asyncio.sleep(1)
        capacity.release()

    await asyncio.gather(*map(work, "abcde", [0, 0, 5, 10, 5]))
    assert "".join(served) == "adceb"


@pytest.mark.parametrize("as_its_turn_comes", [False, True])
async def test_a_cancelled_wait_loses_no_capacity(as_its_turn_comes):
    capacity = PrioritySemaphore(1)
    await capacity.acquire(0)
    waiting = asyncio.create_task(capacity.acquire(0))
    await asyncio.sleep(0)
    for step in [capacity.release, waiting.cancel] if as_its_turn_comes else [waiting.cancel, capacity.release]:
        step()
    await asyncio.wait([waiting])
    assert not capacity.is_full
    await capacity.acquire(0)
    assert capacity.is_full


def overload(slowdown, now, interval=0):
    return [slowdown.record(overloaded=True, interval=interval, now=now) for _ in range(3)]


def test_the_strictest_limit_ignores_the_burst_of_one_that_has_no_rate():
    assert Limit.strictest([Limit(2, 0, 1), Limit(5, 0.5, 4), Limit(9, 0.1, 3)]) == Limit(2, 0.5, 3)


@given(st.lists(st.floats(0, 5), max_size=20), st.integers(1, 5), st.floats(0.01, 3))
def test_no_stretch_of_time_holds_more_than_the_burst_and_the_rate(pauses, burst, interval):
    bucket = Bucket()
    starts = [now + bucket.reserve(Limit(1, interval, burst), now) for now in accumulate(pauses)]
    for (first, begun), (last, ended) in combinations(enumerate(starts), 2):
        assert last - first + 1 <= burst + (ended - begun) / interval + 1e-6


def test_a_bucket_that_takes_over_from_another_starts_as_empty_as_that_was():
    bucket = Bucket()
    assert [bucket.reserve(Limit(1, 1, burst=5), now=50, empty_for=1.5) for _ in range(3)] == [0, 0.5, 1.5]


def test_overload_now_and_then_changes_nothing():
    slowdown = Slowdown()
    for now in range(100):
        slowdown.record(overloaded=now % 5 == 0, interval=0, now=now)
    assert slowdown.gap(100) == 0


def test_the_gap_widens_in_steps_and_halves_every_15_seconds():
    slowdown = Slowdown()
    assert overload(slowdown, now=0, interval=1) == [False, False, True]
    assert overload(slowdown, now=1, interval=1) == [False] * 3
    assert [slowdown.gap(now) for now in (0, 15, 30, 150)] == [1.5, 0.75, 0.375, 0]


@pytest.mark.parametrize(("interval", "widest"), [(0, 2), (3, 12)])
def test_the_gap_has_a_bound(interval, widest):
    slowdown = Slowdown()
    for now in range(0, 101, 2):
        overload(slowdown, now, interval)
    assert slowdown.gap(100) == widest
