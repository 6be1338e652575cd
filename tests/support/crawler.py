"""Crawls without Dagster or a new process. Each run has its own thread, engine and connections, as a process would."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import orjson
import pyarrow.parquet as pq
import pytest
import uvloop

from lexicon_pipelines.config.loading import Config
from lexicon_pipelines.config.plan import CrawlOptions, Stage
from lexicon_pipelines.config.settings import Settings
from lexicon_pipelines.crawling import crawler as product
from lexicon_pipelines.crawling.planning import CrawlRequest, Origin
from lexicon_pipelines.runtime.machine import sample_memory
from lexicon_pipelines.runtime.stop import StopReason
from lexicon_pipelines.store.database import Database
from tests.support.installation import QUICK
from tests.support.plans import make_plan
from tests.support.waiting import until

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
on_postgres = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


class Run:
    """Without a request, it works as `lexicon worker` does."""

    def __init__(self, environment, request, settings, sampler=sample_memory):
        self.results = []
        self.database = Database.open(environment)
        self.crawler = product.Crawler(environment, self.database, lambda _: Config(settings=settings), sampler)
        thread = ThreadPoolExecutor(1)
        self._ending = thread.submit(uvloop.run, self._run(request))
        thread.shutdown(wait=False)

    async def _run(self, request):
        self._loop = asyncio.get_running_loop()
        with self.database:
            await (self.crawler.run(request, self.results.append) if request else self.crawler.run_as_worker())

    @property
    def engine(self):
        return self.crawler.engine

    @property
    def is_running(self):
        return not self._ending.done()

    def call(self, function):
        """In the run's event loop."""
        until(lambda: self.engine or not self.is_running)
        if self.is_running:
            self._loop.call_soon_threadsafe(function)

    def takes_part(self, site):
        active = self.engine and self.engine.heartbeat.active_crawls.get(site.key)
        return bool(active and active.activity == "fetching")

    def stop(self):
        self.crawler.stop.set(StopReason.INTERRUPTED)
        return self.wait()

    def wait(self, seconds=60):
        """The first site's result."""
        self._ending.result(seconds)
        return self.results[0] if self.results else None


class Crawler:
    def __init__(self, environment):
        self.environment = environment
        self.output = environment.output
        self._runs = []
        self.configure()

    def close(self):
        for run in self._runs:
            if run.is_running:
                run.stop()

    def configure(self, defaults=None, **keys):
        """As in lexicon.yaml. Unless told otherwise, there is no rate limit and retries come at once."""
        self.settings = Settings.model_validate({"defaults": QUICK | (defaults or {}), **keys})

    def plan(self, site, **options):
        return make_plan(site.key, [site.origin], Config(settings=self.settings), CrawlOptions(**options), self.output)

    def start(self, *sites, stages=tuple(Stage), output=None, seed="", sampler=sample_memory, **options):
        request = CrawlRequest(
            targets={site.key: [site.origin + seed] for site in sites},
            origin=Origin.OPERATOR,
            stages=tuple(stages),
            options=CrawlOptions(**options),
            output=output or self.output,
        )
        self._runs.append(Run(self.environment, request if sites else None, self.settings, sampler))
        return self._runs[-1]

    def start_worker(self):
        return self.start()

    def crawl(self, site, **options):
        """The report of a crawl that has to succeed."""
        result = self.start(site, **options).wait()
        assert result.error is None
        return result.report

    def rows(self, site, data_set="pages", output=None):
        """A site's rows in the Parquet files, by path."""
        rows = pq.read_table((output or self.output) / data_set / f"domain={site.key}").to_pylist()
        by_path = {row["url"].removeprefix(site.origin): row for row in rows}
        assert len(by_path) == len(rows), "a URL has two rows"
        return by_path

    def column(self, site, name, **place):
        return {path: row[name] for path, row in self.rows(site, **place).items()}

    def complete_through(self, site):
        commit = orjson.loads((self.output / "_commits" / f"{site.key}.json").read_bytes())
        return datetime.fromisoformat(commit["complete_through"])


@pytest.fixture
def crawler(environment):
    crawler = Crawler(environment)
    yield crawler
    crawler.close()


def titles(count):
    """What `Site.fill` serves."""
    return {f"/p/{number}": f"Page {number}" for number in range(count)}


def seconds_too_early(arrivals, interval, burst):
    """How far the worst stretch of requests is ahead of a token bucket."""
    worst, due = 0, -float("inf")
    for arrived in sorted(arrivals):
        due = max(due, arrived)
        worst = max(worst, due - (burst - 1) * interval - arrived)
        due += interval
    return worst
