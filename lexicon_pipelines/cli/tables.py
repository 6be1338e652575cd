"""Prints tables in the terminal, including that of `lexicon status`."""

import asyncio
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

import orjson
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from lexicon_pipelines.base.escaping import for_terminal
from lexicon_pipelines.cli.terminal import emit, emit_json
from lexicon_pipelines.config.loading import Config
from lexicon_pipelines.coordination.coordinators import Coordination, open_coordination
from lexicon_pipelines.crawling.checks import Check
from lexicon_pipelines.crawling.watches import Backlog
from lexicon_pipelines.jobs.status import Sites, read_sites
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.reports import SiteStatus

_WATCH_INTERVAL = 1  # seconds


def text_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(for_terminal(_text(cell))) for cell in row))
    return table


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    stdout_console().print(text_table(headings, rows))


def _text(cell: object) -> str:
    if isinstance(cell, datetime):
        return f"{cell.astimezone():%Y-%m-%d %H:%M}"
    return "" if cell is None else str(cell)


def stdout_console() -> Console:
    return Console(width=None if sys.stdout.isatty() else 10_000, highlight=False)


class StatusView:
    def __init__(self, database: Database, redis_url: str | None, key: str | None, config: Config | None) -> None:
        self._database = database
        self._redis_url = redis_url
        self._key = key
        self._config = config

    async def show(self, *, as_json: bool) -> None:
        async with open_coordination(self._database, self._redis_url) as coordination:
            sites = await self._sites(coordination)
        if as_json:
            emit_json(_as_json(sites))
        else:
            stdout_console().print(_render(sites))

    async def watch(self, *, as_json: bool) -> None:
        console = stdout_console()
        async with open_coordination(self._database, self._redis_url) as coordination:
            with Live(console=console, auto_refresh=False, redirect_stdout=False) as live:
                while True:
                    sites = await self._sites(coordination)
                    if as_json:
                        emit([orjson.dumps(_as_json(sites)).decode(), "\n"])
                    elif console.is_terminal:
                        live.update(_render(sites), refresh=True)
                    else:
                        console.print(_render(sites), "")
                    await asyncio.sleep(_WATCH_INTERVAL)

    async def _sites(self, coordination: Coordination) -> Sites:
        return await read_sites(self._database, coordination, self._config, self._key)


def _as_json(found: Sites) -> dict[str, object]:
    sites = {site.key: found.as_json(site) for site in found.crawled}
    return {"sites": sites} | ({"not_crawled": found.not_crawled} if found.not_crawled else {})


def _render(found: Sites) -> Group:
    sites = found.crawled
    if not (sites or found.not_crawled):
        return Group("No sites.")
    headings = ("site", "state", "progress", "done", "failed", "skipped", "pending", "batches", "started", "next run")
    waiting = [(key, "not crawled", *[None] * 7, each["next_run_time"]) for key, each in found.not_crawled.items()]
    workers = [
        (site.key, worker.type, worker.process, _ids(worker.batches), f"{worker.pages:,}", _ago(worker.heartbeat_at))
        for site in sites
        for worker in site.workers
    ]
    worker_headings = ("site", "worker", "process", "batch", "pages", "heartbeat")
    return Group(
        text_table(headings, [*map(_site_row, sites), *waiting]),
        Group("", text_table(worker_headings, workers)) if workers else Group(),
        *(
            Text(for_terminal(f"{site.key}: {problem}"))
            for site in sites
            for problem in _problems(site, found.backlogs.get(site.key, ()))
        ),
    )


def _problems(site: SiteStatus, undelivered: Iterable[Backlog]) -> Iterator[str]:
    if site.error:
        yield site.error
    for flag in site.flags:
        if not (site.error and flag.check == Check.CRAWL_FAILED):  # which would repeat the error
            yield f"{flag.message} ({flag.check})"
    for backlog in undelivered:
        waiting = f"the watch {backlog.name!r} has {backlog.undelivered:,} undelivered change(s)"
        if backlog.error:
            yield f"{waiting}; failing since {_text(backlog.failing_since)}: {backlog.error}"
        elif not site.is_running:
            yield f"{waiting}, for the next crawl or the service to send"


def _site_row(site: SiteStatus) -> tuple[object, ...]:
    counts = (f"{site.pages[status]:,}" for status in ("done", "failed", "skipped", "pending"))
    batches = ", ".join(f"{count:,} {state}" for state, count in site.batches.items() if count)
    progress = f"{site.settled:,}/{site.planned:,}"
    return site.key, site.state, progress, *counts, batches, _ago(site.started_at), site.next_run_time or "none"


def _ids(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers))


def _ago(moment: datetime) -> str:
    seconds = max((datetime.now(UTC) - moment).total_seconds(), 0)
    size, unit = next(pair for pair in ((86400, "d"), (3600, "h"), (60, "min"), (1, "s")) if pair[0] <= max(seconds, 1))
    return f"{seconds // size:.0f} {unit} ago"
