"""Shares tokens, cancel flags and progress between processes: through Redis while it is up, or else the database."""

import logging
import math
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from typing import Any, Protocol, TypeVar

import orjson

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.net.limiters import Bucket, Limit
from lexicon_pipelines.store import signals
from lexicon_pipelines.store.database import Database

T = TypeVar("T")

log = logging.getLogger(__name__)

CANCEL_LIFETIME = 3600
PROGRESS_LIFETIME = 10
_REDIS_RETRY_INTERVAL = 10
_LOG_WAIT_TIMEOUT = 0.8
_LOG_CHANNEL = "lexicon:logs"

# This is `Bucket.reserve` on Redis's clock. Numbers are returned as text, which keeps their fractions.
_RESERVE = """
local interval, max_tokens = tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local bucket = redis.call('HMGET', KEYS[1], 'tokens', 'counted_at')
local tokens = max_tokens
if bucket[1] then
    tokens = math.min(max_tokens, bucket[1] + math.max(now - bucket[2], 0) / interval)
end
tokens = tokens - 1
redis.call('HSET', KEYS[1], 'tokens', tokens, 'counted_at', now)
redis.call('EXPIRE', KEYS[1], ARGV[3])
return tostring(math.max(-tokens, 0) * interval)
"""


@dataclass(frozen=True)
class Progress:
    activity: str  # such as "discovering" or "fetching"
    found: int
    planned: int
    settled: int


class Coordinator(Protocol):
    async def take_token(self, name: str, limit: Limit, empty_for: float) -> float:
        """Run `Bucket.reserve` atomically on a bucket that all processes share."""

    async def request_cancel(self, key: str) -> None: ...

    async def clear_cancel(self, key: str) -> None: ...

    async def cancelled(self, keys: Collection[str]) -> set[str]: ...

    async def publish(self, progress: Mapping[str, Progress]) -> None: ...

    async def progress(self, keys: Collection[str]) -> dict[str, Progress]: ...


class FastCoordinator(Coordinator, Protocol):
    """Adds what only Redis offers: a ping, and notifications of new log lines."""

    async def ping(self) -> bool: ...

    async def announce_logs(self) -> None: ...

    async def wait_for_logs(self, seconds: float) -> None: ...


def bucket_lifetime(limit: Limit) -> float:
    """Return a lifetime in which a bucket can refill, even with many processes waiting on it."""
    return 60 + limit.interval * (limit.burst + 100)


class SqlCoordinator:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def take_token(self, name: str, limit: Limit, empty_for: float) -> float:
        def reserve(_: str, stored: signals.Value, now: float) -> tuple[signals.Value, float]:
            bucket = Bucket(**stored)
            wait = bucket.reserve(limit, now, empty_for)
            return asdict(bucket), wait

        key = f"bucket:{name}"
        return (await self._database.awrite(signals.change, [key], reserve, bucket_lifetime(limit)))[key]

    async def request_cancel(self, key: str) -> None:
        await self._database.awrite(signals.put, {f"cancel:{key}": {}}, CANCEL_LIFETIME)

    async def clear_cancel(self, key: str) -> None:
        await self._database.awrite(signals.remove, f"cancel:{key}")

    async def cancelled(self, keys: Collection[str]) -> set[str]:
        return set(await self._values("cancel:", keys))

    async def publish(self, progress: Mapping[str, Progress]) -> None:
        values = {f"progress:{key}": vars(value) for key, value in progress.items()}
        await self._database.awrite(signals.put, values, PROGRESS_LIFETIME)

    async def progress(self, keys: Collection[str]) -> dict[str, Progress]:
        return {key: Progress(**value) for key, value in (await self._values("progress:", keys)).items()}

    async def _values(self, prefix: str, keys: Collection[str]) -> dict[str, signals.Value]:
        found = await self._database.aread(signals.get, [prefix + key for key in keys])
        return {name.removeprefix(prefix): value for name, value in found.items()}


class RedisCoordinator:
    def __init__(self, url: str) -> None:
        # Imported only when Redis is used, since it takes a tenth of a second.
        from redis.asyncio import Redis
        from redis.asyncio.retry import Retry
        from redis.backoff import NoBackoff

        retry = Retry(NoBackoff(), 0)  # falling back to the database is faster
        # As for sites: Python 3.13's strict check refuses many private authorities.
        tls: dict[str, Any] = (
            {"ssl_exclude_verify_flags": [ssl.VERIFY_X509_STRICT]} if url.startswith("rediss:") else {}
        )
        try:
            self._redis = Redis.from_url(url, socket_timeout=1, socket_connect_timeout=1, retry=retry, **tls)
        except ValueError:
            raise ConfigError("LEXICON_REDIS_URL is not of the form redis://HOST:PORT/NUMBER") from None
        self._reserve = self._redis.register_script(_RESERVE)
        self._log_subscription = self._redis.pubsub()

    async def close(self) -> None:
        await self._log_subscription.aclose()
        await self._redis.aclose()

    async def take_token(self, name: str, limit: Limit, empty_for: float) -> float:
        max_tokens = min(limit.burst, empty_for / limit.interval)
        lifetime = math.ceil(bucket_lifetime(limit))
        return float(await self._reserve(keys=[f"lexicon:bucket:{name}"], args=[limit.interval, max_tokens, lifetime]))

    async def request_cancel(self, key: str) -> None:
        await self._redis.set(f"lexicon:cancel:{key}", "true", ex=CANCEL_LIFETIME)

    async def clear_cancel(self, key: str) -> None:
        await self._redis.delete(f"lexicon:cancel:{key}")

    async def cancelled(self, keys: Collection[str]) -> set[str]:
        return set(await self._values("lexicon:cancel:", keys))

    async def publish(self, progress: Mapping[str, Progress]) -> None:
        async with self._redis.pipeline(transaction=False) as pipeline:
            for key, value in progress.items():
                pipeline.set(f"lexicon:progress:{key}", orjson.dumps(value), ex=PROGRESS_LIFETIME)
            await pipeline.execute()

    async def progress(self, keys: Collection[str]) -> dict[str, Progress]:
        found = await self._values("lexicon:progress:", keys)
        return {key: Progress(**orjson.loads(value)) for key, value in found.items()}

    async def ping(self) -> bool:
        return bool(await self._redis.ping())

    async def announce_logs(self) -> None:
        await self._redis.publish(_LOG_CHANNEL, "")

    async def wait_for_logs(self, seconds: float) -> None:
        if not self._log_subscription.subscribed:
            await self._log_subscription.subscribe(_LOG_CHANNEL)
        if await self._log_subscription.get_message(timeout=seconds):
            while await self._log_subscription.get_message():
                pass

    async def _values(self, prefix: str, keys: Collection[str]) -> dict[str, bytes | str]:
        values = await self._redis.mget([prefix + key for key in keys]) if keys else []
        return {key: value for key, value in zip(keys, values, strict=True) if value is not None}


class Coordination:
    """Coordinates processes through Redis, and falls back to the database.

    It offers tokens from both, since all processes must use the same bucket; `shares` decides which.
    """

    def __init__(
        self, sql: Coordinator, redis: FastCoordinator | None = None, redis_errors: tuple[type[Exception], ...] = ()
    ) -> None:
        self.has_redis = redis is not None
        self._sql = sql
        self._redis = redis
        self._redis_errors = redis_errors
        self._failed_at = -math.inf
        self._to_clear: set[str] = set()  # cancel flags that Redis may restore from its disk

    async def database_tokens(self, name: str, limit: Limit, empty_for: float) -> float:
        return await self._sql.take_token(name, limit, empty_for)

    async def redis_tokens(self, name: str, limit: Limit, empty_for: float) -> float | None:
        return await self._try_redis(lambda redis: redis.take_token(name, limit, empty_for), None)

    async def request_cancel(self, key: str) -> None:
        """Set the flag in both places, to reach the processes that have lost Redis or never had it."""
        self._to_clear.discard(key)
        await self._try_redis(lambda redis: redis.request_cancel(key), None)
        await self._sql.request_cancel(key)

    async def clear_cancel(self, key: str) -> None:
        self._to_clear.add(key)
        await self._try_redis(lambda redis: self._clear_in(redis, key), None)
        await self._sql.clear_cancel(key)

    async def cancelled(self, keys: Collection[str]) -> set[str]:
        async def in_redis(redis: Coordinator) -> set[str]:
            for key in self._to_clear.intersection(keys):
                await self._clear_in(redis, key)
            return await redis.cancelled(keys)

        return await self._try_redis(in_redis, set[str]()) | await self._sql.cancelled(keys)

    async def publish(self, progress: Mapping[str, Progress]) -> None:
        await self._try_redis(lambda redis: redis.publish(progress), None)
        if not self.has_redis:
            await self._sql.publish(progress)

    async def progress(self, keys: Collection[str]) -> dict[str, Progress]:
        found = await self._try_redis(lambda redis: redis.progress(keys), dict[str, Progress]())
        missing = [key for key in keys if key not in found]
        return (found | await self._sql.progress(missing)) if missing else found

    async def announce_logs(self) -> None:
        await self._try_redis(lambda redis: redis.announce_logs(), None)

    async def wait_for_logs(self) -> None:
        """Wait briefly for new log lines, or not at all without Redis. Unannounced lines may be seen late."""
        await self._try_redis(lambda redis: redis.wait_for_logs(_LOG_WAIT_TIMEOUT), None)

    async def ping_redis(self) -> bool | None:
        return await self._try_redis(lambda redis: redis.ping(), False) if self._redis else None

    async def _clear_in(self, redis: Coordinator, key: str) -> None:
        await redis.clear_cancel(key)
        self._to_clear.discard(key)

    @property
    def _skips_redis(self) -> bool:
        return time.monotonic() < self._failed_at + _REDIS_RETRY_INTERVAL

    async def _try_redis(self, call: Callable[[FastCoordinator], Awaitable[T]], default: T) -> T:
        if self._redis is None or self._skips_redis:
            return default
        try:
            result = await call(self._redis)
        except self._redis_errors as error:
            if self._failed_at == -math.inf:
                log.warning("Redis does not answer, so the database stands in for it: %s", error)
            self.has_redis, self._failed_at = False, time.monotonic()
            return default
        self.has_redis = not self._skips_redis  # another call may have failed meanwhile
        return result


@asynccontextmanager
async def open_coordination(database: Database, redis_url: str | None) -> AsyncIterator[Coordination]:
    if redis_url is None:
        yield Coordination(SqlCoordinator(database))
        return
    from redis import RedisError

    redis = RedisCoordinator(redis_url)
    try:
        yield Coordination(SqlCoordinator(database), redis, (RedisError, OSError))
    finally:
        await redis.close()
