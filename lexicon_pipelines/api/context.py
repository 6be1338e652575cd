"""Provides the routes' dependencies: the database, the caller, live job logs, and the check for private targets."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Query
from starlette.requests import HTTPConnection

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import ConfigError, StoreError
from lexicon_pipelines.base.tasks import task_group
from lexicon_pipelines.config.settings import Api
from lexicon_pipelines.config.targets import parse_target
from lexicon_pipelines.coordination.coordinators import Coordination
from lexicon_pipelines.net.addresses import Resolver, is_public, private_target_message
from lexicon_pipelines.net.messages import FetchError
from lexicon_pipelines.store import logs
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.logs import LogPosition, StoredLine
from lexicon_pipelines.store.statements import Window
from lexicon_pipelines.store.table_windows import RowCounts

MAX_INTEGER = 2**31 - 1

_POLL_INTERVAL = 0.1
_BATCH_SIZE = 500
_DNS_TIMEOUT = 2
_DNS_CONCURRENCY = 8


class LiveLogs:
    def __init__(self, database: Database, coordination: Coordination) -> None:
        self._database = database
        self._coordination = coordination
        self._followers: Counter[str] = Counter()
        self._positions: dict[str, LogPosition] = {}
        self._moved = asyncio.Event()

    async def run(self) -> None:
        """Poll all followed jobs in one query: when Redis announces lines, or without Redis ten times a second."""
        while True:
            await asyncio.sleep(_POLL_INTERVAL)
            if self._followers:
                await self._coordination.wait_for_logs()
                with suppress(StoreError):
                    positions = await self._database.aread(logs.positions, list(self._followers))
                    self._positions, moved, self._moved = positions, self._moved, asyncio.Event()
                    moved.set()

    async def follow(self, job_id: str, last_log_id: int) -> AsyncGenerator[list[StoredLine], None]:
        """Yield a job's log lines in batches, until the job has ended."""
        self._followers[job_id] += 1
        try:
            while True:
                # Read before the lines: once it says that the job has ended, they are all there.
                position = (await self._database.aread(logs.positions, [job_id]))[job_id]
                while lines := await self._database.aread(logs.after, job_id, last_log_id, _BATCH_SIZE):
                    last_log_id = lines[-1].id
                    yield lines
                    if len(lines) < _BATCH_SIZE:
                        break
                if position.has_ended:
                    return
                await self._moved.wait()
                while self._positions.get(job_id, position) == position:
                    await self._moved.wait()
        finally:
            self._followers -= Counter([job_id])


@dataclass(frozen=True)
class Services:
    database: Database
    coordination: Coordination
    live_logs: LiveLogs
    resolver: Resolver
    settings: Api
    config_file: Path | None
    row_counts: RowCounts = field(default_factory=dict)
    report_lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # a large site's report takes much memory


async def _services(connection: HTTPConnection) -> Services:
    services: Services = connection.state.services
    return services


async def _caller(connection: HTTPConnection) -> str:
    name: str = connection.state.caller
    return name


async def _window(
    limit: Annotated[int, Query(ge=1, le=1000)] = 100, offset: Annotated[int, Query(ge=0, le=MAX_INTEGER)] = 0
) -> Window:
    return Window(limit, offset)


Service = Annotated[Services, Depends(_services)]
Caller = Annotated[str, Depends(_caller)]  # the name of the request's token
Paging = Annotated[Window, Depends(_window)]


async def check_public(services: Services, targets: Iterable[str]) -> None:
    if services.settings.allow_private_networks:
        return
    hosts = iter({urls.split(parse_target(target).url).host: None for target in targets})

    async def check_hosts() -> None:
        for host in hosts:
            with suppress(FetchError):
                if not any(map(is_public, await services.resolver.addresses(host))):
                    raise ConfigError(private_target_message(host))

    with suppress(TimeoutError):
        async with asyncio.timeout(_DNS_TIMEOUT), task_group() as group:
            for _ in range(_DNS_CONCURRENCY):
                group.create_task(check_hosts())
