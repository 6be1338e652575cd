"""Sends changes to the watches' webhooks, at least once and in order, beside a crawl or from the service."""

import asyncio
import contextvars
import logging
import math
import time
import uuid
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import Connection

from lexicon_pipelines.base.errors import ConfigError, StoreError, WebhookError
from lexicon_pipelines.base.logs import STEPS
from lexicon_pipelines.base.tasks import in_background
from lexicon_pipelines.config.loading import Config
from lexicon_pipelines.config.plan import Plan
from lexicon_pipelines.config.values import expand
from lexicon_pipelines.config.watches import KINDS_WITH_A_FIELD, Watch
from lexicon_pipelines.crawling.planning import LoadConfig
from lexicon_pipelines.crawling.watch_messages import message, truncated_message
from lexicon_pipelines.runtime.stop import StoppedError, StopSignal
from lexicon_pipelines.store import watches
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.watches import Cursor

log = logging.getLogger(__name__)

MAX_ROWS = 500
MAX_BYTES = 256_000
SEND_INTERVAL = 30.0  # seconds, while a site is being crawled
LAST_ANSWER_SECONDS = 2.0  # the longest wait for a delivery, once nothing else is left to do
LAST_SENDING_SECONDS = 25.0  # no message is begun later than this after the crawl

_SERVICE_SENDING_SECONDS = 10  # a sensor's tick has a minute
_MAX_FAILING_SECONDS = 1  # spent on failures in a row, before the webhook is left alone
_PAUSE_SECONDS = 30
_NOTING_SECONDS = 0.2  # beyond the time for sending, to note the failure for the sites that were waiting
_MAX_RETRY_AFTER = 3
_MAX_IDS_PER_READ = 20_000
_CLAIM_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Backlog:
    """Describes the changes of one site that a watch has yet to get."""

    name: str
    undelivered: int
    error: str | None
    failing_since: datetime | None


class Notifier:
    """Sends the changes of the sites that one process crawls, in the background."""

    def __init__(self, database: Database, config_of: Callable[[Path | None], Config]) -> None:
        self._database = database
        self._config_of = config_of
        self._senders: dict[Watch, _Sender] = {}
        self._followed: dict[int, list[_Sender]] = {}  # by site id
        self._tidied: set[Path] = set()
        self._warned_of: set[str] = set()

    async def follow(self, plan: Plan, site_id: int) -> None:
        """Call this before a change can be recorded, since a new watch starts here. It also sends what was left."""
        try:
            config = self._config_of(plan.config_file)
        except ConfigError:  # edited since the plan was made; the changes wait
            return
        if config.file and config.file not in self._tidied:
            self._tidied.add(config.file)
            await self._forget_removed_watches(config, config.file)
        own = [watch for watch in config.settings.watches if watch.covers_site(plan.key)]
        for watch in own:
            if watch.name not in self._warned_of and (switches := _needed_switches(watch, plan)):
                self._warned_of.add(watch.name)
                advice = "%s: the watch %r can hear nothing of this site; turn on %s, or limit the watch with `domains`"
                log.warning(advice, plan.key, watch.name, " or ".join(switches))
        names = [watch.name for watch in own]
        behind = await self._database.awrite(watches.register, site_id, names, config.file) if own else set()
        self._followed[site_id] = [self._senders.setdefault(watch, _Sender(self._database, watch)) for watch in own]
        for sender in self._followed[site_id]:
            if sender.name in behind:
                sender.add(site_id)

    def send(self, site_id: int) -> None:
        """Start to send the site's changes, and do not wait for that."""
        for sender in self._followed.get(site_id, ()):
            sender.add(site_id)

    async def keep_sending(self, site_id: int) -> None:
        while self._followed.get(site_id):
            await asyncio.sleep(SEND_INTERVAL)
            self.send(site_id)

    @asynccontextmanager
    async def running(self, stop: StopSignal) -> AsyncIterator[None]:
        """After the block, wait a short while for what is still being sent, unless there is a stop."""
        try:
            yield
            if self._senders and not stop.reason:
                for sender in self._senders.values():
                    sender.hurry(LAST_SENDING_SECONDS, LAST_ANSWER_SECONDS)
                with suppress(StoppedError):
                    async with in_background(stop.raise_when_set()):
                        for sender in self._senders.values():
                            await sender.wait()
                for sender in self._senders.values():
                    if sender.is_out_of_time and not sender.is_paused:
                        log.warning("the watch %r has more changes to get; the next crawl sends them", sender.name)
        finally:
            await asyncio.gather(*(sender.cancel() for sender in self._senders.values()))
            self._senders.clear()

    async def _forget_removed_watches(self, config: Config, file: Path) -> None:
        cursors = await self._database.aread(watches.of_config, file)
        if removed := [cursor for cursor in cursors if _watch_of(cursor, config) is None]:
            await self._database.awrite(watches.remove, removed)
        for cursor in removed:
            if cursor.error:
                lost = "%s: the watch %r is no longer set for this site, so its undelivered changes will not be sent"
                log.warning(lost, cursor.key, cursor.watch)


async def send_due(database: Database, config_of: Callable[[Path | None], Config]) -> int:
    """Send what crawls have left, unless it has failed too recently. Return the number of changes delivered."""
    senders: dict[Watch, _Sender] = {}
    for cursor in await database.aread(watches.due):
        with suppress(ConfigError):
            if watch := _watch_of(cursor, config_of(Path(cursor.config_file))):
                senders.setdefault(watch, _Sender(database, watch, is_service=True)).add(cursor.site_id)
    for sender in senders.values():
        sender.hurry(_SERVICE_SENDING_SECONDS)
    for sender in senders.values():
        await sender.wait()
    return sum(sender.delivered for sender in senders.values())


def backlogs(
    connection: Connection, config_of: Callable[[Path | None], Config], key: str | None = None
) -> dict[str, list[Backlog]]:
    """Return by KEY what has not been delivered to the watches that still exist."""
    found: dict[str, list[Backlog]] = {}
    for cursor in watches.behind(connection, key):
        watch = None
        with suppress(ConfigError):  # a broken config hides no failure
            if (watch := _watch_of(cursor, config_of(Path(cursor.config_file)))) is None:
                continue
        if count := watches.count_undelivered(connection, cursor, watch):
            found.setdefault(cursor.key, []).append(Backlog(cursor.watch, count, cursor.error, cursor.failing_since))
    return found


def config_finder(load: LoadConfig, installed: Path | None) -> Callable[[Path | None], Config]:
    """Return a function that loads a site's config, or the installation's if this host lacks that file."""
    return lambda file: load(file if file and file.is_file() else installed)


def _needed_switches(watch: Watch, plan: Plan) -> list[str]:
    """Return the settings that are off, if the site extracts none of the fields that are all the watch waits for."""
    off = {} if plan.settings.has_text else {"text": "`content`"}
    off |= {} if plan.settings.products else dict.fromkeys(("product.price", "product.availability"), "`products`")
    if KINDS_WITH_A_FIELD.issuperset(watch.wanted_kinds) and off.keys() >= set(watch.fields):
        return sorted({off[field] for field in watch.fields})
    return []


def _watch_of(cursor: Cursor, config: Config) -> Watch | None:
    named = (watch for watch in config.settings.watches if watch.name == cursor.watch)
    return next((watch for watch in named if watch.covers_site(cursor.key)), None)


class _Sender:
    """Sends to one watch, one message at a time. Sites take turns, so that none waits for another's backlog."""

    def __init__(self, database: Database, watch: Watch, *, is_service: bool = False) -> None:
        self.name = watch.name
        self.delivered = 0
        self.is_out_of_time = False
        self._database = database
        self._watch = watch
        self._is_service = is_service  # which comes back soon, so it neither repeats a warning nor waits for a claim
        self._token = uuid.uuid4().hex
        self._waiting: dict[int, None] = {}  # site ids, in order
        self._task: asyncio.Task[None] | None = None
        self._max_bytes = MAX_BYTES
        self._has_warned = False
        self._failing_seconds = 0.0
        self._pause: tuple[float, str] = (0, "")  # until when, and why
        self._last_start = math.inf
        self._answer_seconds = self._deadline = math.inf  # for the next delivery, however many attempts it takes
        self._timeout: asyncio.Timeout | None = None  # of the wait that is under way

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self._pause[0]

    def add(self, site_id: int) -> None:
        self._waiting[site_id] = None
        if self._task is None or self._task.done():
            # Not in the caller's context, or the lines about every site would go to the log of the first one's job.
            self._task = asyncio.create_task(self._run(), context=contextvars.Context())

    def hurry(self, seconds: float, answer_seconds: float = math.inf) -> None:
        """Begin messages for only this much longer, and give up after `answer_seconds` without a delivery."""
        self._last_start, self._deadline = time.monotonic() + seconds, time.monotonic() + answer_seconds
        self._answer_seconds = answer_seconds
        self._apply_deadline()

    def _apply_deadline(self) -> None:
        if self._timeout and self._deadline < math.inf:
            self._timeout.reschedule(asyncio.get_running_loop().time() + self._deadline - time.monotonic())

    async def wait(self) -> None:
        if self._task:
            await asyncio.wait([self._task])

    async def cancel(self) -> None:
        if self._task:
            self._task.cancel()
            await self.wait()

    async def _run(self) -> None:
        while self._waiting:
            del self._waiting[site_id := next(iter(self._waiting))]
            try:
                if await self._database.aread(watches.is_behind, site_id, self.name):
                    end = min(self._last_start, self._deadline) + (_NOTING_SECONDS if self.is_paused else 0)
                    if time.monotonic() > end:
                        self.is_out_of_time = True
                        return
                    if await self._take_turn(site_id):
                        self._waiting[site_id] = None
            except StoreError as error:
                log.warning("the changes for the watch %r have to wait: %s", self.name, error)
                return
            except Exception:
                log.exception("unexpected error in the watch %r", self.name)

    async def _take_turn(self, site_id: int) -> bool:
        """Send the site's next message, and return whether to come back for more."""
        try:
            cursor = await self._database.awrite(watches.claim, site_id, self.name, self._token)
            if cursor is None:  # the other process may end before it has seen the latest changes
                await asyncio.sleep(_CLAIM_POLL_SECONDS / (len(self._waiting) + 1))
                return not self._is_service
            return await self._send_next(cursor)
        finally:
            await self._database.awrite(watches.release, site_id, self.name, self._token)

    async def _send_next(self, cursor: Cursor) -> bool:
        rows, size, through, pruned = await self._database.aread(self._next_batch, cursor)
        try:
            if rows and not await self._post_rows(cursor.key, rows):
                self._max_bytes = size // 2
                return True
        except WebhookError as error:
            await self._database.awrite(watches.fail, cursor, self._token, str(error))
            if not self._has_warned and not (self._is_service and str(error) == cursor.error):
                self._has_warned = True
                kept = "the watch %r did not get its changes (%s); they are kept, and will be sent again"
                log.warning(kept, self.name, error)
            return False
        if pruned:
            late = "%s: %d change(s) passed `changes_retention` before the watch %r could get them"
            log.warning(late, cursor.key, pruned, self.name)
        if rows:
            self.delivered += len(rows)
            STEPS.info("%s: sent %d change(s) to the watch %r", cursor.key, len(rows), self.name)
        is_held = await self._database.awrite(watches.advance, cursor, self._token, through)
        if not self.is_paused:
            self._deadline = time.monotonic() + self._answer_seconds
        return is_held and through < cursor.last_change_id

    def _next_batch(self, connection: Connection, cursor: Cursor) -> tuple[list[dict[str, Any]], int, int, int]:
        """Return the rows, their size, the cursor's place after them, and how many before them are lost."""
        pruned = watches.count_pruned(connection, cursor)
        rows: list[dict[str, Any]] = []
        size, through = 0, min(cursor.change_id + pruned + _MAX_IDS_PER_READ, cursor.last_change_id)
        for row in watches.changes(connection, cursor.site_id, self._watch, cursor.change_id, through):
            more = len(orjson.dumps(row))
            if rows and (len(rows) == MAX_ROWS or size + more > self._max_bytes):
                return rows, size, row["change_id"] - 1, pruned
            rows.append(row)
            size += more
        return rows, size, through, pruned

    async def _post_rows(self, key: str, rows: list[dict[str, Any]]) -> bool:
        """Return False if the webhook asks for fewer rows at a time."""
        if self.is_paused:
            raise WebhookError(self._pause[1])
        started = time.monotonic()
        try:
            try:
                await self._post(message(self.name, key, rows))
            except WebhookError as error:
                if error.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                    if len(rows) > 1:
                        return False
                    await self._post(truncated_message(self.name, key, rows[0]))
                    large = "%s: the change %d is too large for the watch %r, and was sent without its values"
                    log.warning(large, key, rows[0]["change_id"], self.name)
                elif error.retry_after is not None and error.retry_after <= _MAX_RETRY_AFTER:  # chat tools' rate limits
                    try:
                        async with self._until_deadline():
                            await asyncio.sleep(error.retry_after)
                    except TimeoutError:
                        raise error from None
                    await self._post(message(self.name, key, rows))
                else:
                    raise
        except WebhookError as error:
            # A quick refusal may be of this message alone, and must not keep other sites' messages back.
            self._failing_seconds += time.monotonic() - started
            if error.status is None or self._failing_seconds >= _MAX_FAILING_SECONDS:
                self._pause = (time.monotonic() + _PAUSE_SECONDS, str(error))
            raise
        self._failing_seconds = 0
        return True

    async def _post(self, body: Mapping[str, object]) -> None:
        from lexicon_pipelines.net import webhooks  # httpx is slow to import, and most crawls send nothing

        try:
            async with self._until_deadline():
                await webhooks.post(expand(self._watch.webhook_url, "webhook_url"), body)
        except TimeoutError:
            raise WebhookError(f"no answer in the {self._answer_seconds:g} s that a crawl waits at its end") from None
        except ConfigError as error:
            raise WebhookError(str(error)) from None

    @asynccontextmanager
    async def _until_deadline(self) -> AsyncIterator[None]:
        """Raise TimeoutError at the deadline, also if that is set only while the block runs."""
        try:
            async with asyncio.timeout(None) as self._timeout:
                self._apply_deadline()
                yield
        finally:
            self._timeout = None
