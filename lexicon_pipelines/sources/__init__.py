"""Where a crawl's URLs come from: sitemaps, links, a workflow's listings or a user's list, each as a `UrlSource`."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

from lexicon_pipelines.config.steps import Step
from lexicon_pipelines.net.fetcher import Fetcher
from lexicon_pipelines.runtime.engine import Engine
from lexicon_pipelines.store.crawls import CrawlRecord

RunWorkers = Callable[[Step | None], Awaitable[None]]  # fetches all batches, or those of one step


class BatchCounts(NamedTuple):
    due: int
    fresh: int  # pages that need no request
    over_budget: int  # due pages that `max_pages` has left out


class PageQueue(Protocol):
    """Takes pages that have a row, and puts those that are due into batches. It is in `crawling/batching.py`."""

    async def add_listed_pages(self) -> int: ...

    async def add_items(self, name: str, after: int = 0, step: Step | None = None) -> BatchCounts: ...

    async def add_linked_pages(self, accepts: Callable[[str], bool]) -> int: ...


class UrlSource(ABC):
    """Finds the URLs of one crawl. Only the process that holds the site's planner lease discovers or adds batches.

    A source keeps its progress in the database, since another process may be the one to go on.
    """

    discovers_while_fetching = False

    def __init__(self, engine: Engine, crawl: CrawlRecord, fetcher: Fetcher) -> None:
        self._engine = engine
        self._database = engine.database
        self._crawl = crawl
        self._fetcher = fetcher

    @abstractmethod
    async def discover(self) -> None:
        """Give a row to each URL that is known before any page is fetched, and store the crawl's scope."""

    async def add_first_batches(self, queue: PageQueue) -> int:
        """Queue what `discover` has found. Return how many pages to expect."""
        return await queue.add_listed_pages()

    async def fetch(self, run_workers: RunWorkers) -> None:
        await run_workers(None)

    async def add_more_batches(self, queue: PageQueue) -> bool:
        """Queue what the pages that were just fetched lead to. Return False when the crawl is at its end."""
        return False
