"""Saves what the sitemaps list, at a cost for each URL that does not grow with the site.

Pages are indexed by the hashes of their URLs. Once that index is large, each URL in a transaction dirties a database
page of its own, and costs 8 kB of writes. So a large site's URLs are collected, and saved in the order of their hashes.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

from lexicon_pipelines.base.sorting import SortedRows, batched
from lexicon_pipelines.base.tasks import run_to_completion
from lexicon_pipelines.runtime.engine import Engine
from lexicon_pipelines.store import discovery
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.discovery import FoundPage, SitemapRecord

_PAGES_IN_SITEMAP_ORDER = 200_000
_MAX_WAITING_PAGES = 2_000_000
_ROWS_PER_TRANSACTION = 5000


class DiscoveryWriter:
    """Saves pages and sitemaps, at the latest in `flush`. No sitemap is marked as read while its pages wait."""

    def __init__(self, engine: Engine, crawl: CrawlRecord) -> None:
        self._database = engine.database
        self._process_id = engine.heartbeat.id
        self._crawl = crawl
        self._page_count = 0
        self._pages = SortedRows[tuple[Any, ...]](key=itemgetter(0))
        self._sitemaps: dict[str, SitemapRecord] = {}

    async def save_pages(self, pages: Sequence[FoundPage]) -> None:
        database, crawl = self._database, self._crawl
        self._page_count += len(pages)
        # Rows that were stored in the sitemaps' order are cheapest to update in that order.
        if self._page_count <= _PAGES_IN_SITEMAP_ORDER or await database.aread(discovery.are_adjacent, crawl, pages):
            await database.awrite(discovery.save_pages, crawl, self._process_id, pages)
            return
        await run_to_completion(asyncio.to_thread(self._pages.extend, map(tuple, pages)))
        if len(self._pages) >= _MAX_WAITING_PAGES:
            await self.flush()

    async def save_sitemaps(self, records: Iterable[SitemapRecord]) -> None:
        self._sitemaps.update((record.url, record) for record in records)
        if not self._pages:
            await self.flush()

    async def flush(self) -> None:
        with self._pages as waiting:
            for rows in batched(waiting, _ROWS_PER_TRANSACTION):
                for pages in _without_repeats(map(FoundPage._make, rows)):
                    await self._database.awrite(discovery.save_pages, self._crawl, self._process_id, pages)
        for records in batched(self._sitemaps.values(), _ROWS_PER_TRANSACTION):
            await self._database.awrite(discovery.save_sitemaps, self._crawl, records)
        self._sitemaps.clear()

    def close(self) -> None:
        self._pages.clear()


def _without_repeats(pages: Iterable[FoundPage]) -> Iterable[list[FoundPage]]:
    """Split sorted pages into each URL's first entry, its second and so on, since each is compared with the row."""
    groups: defaultdict[int, list[FoundPage]] = defaultdict(list)
    previous, repeat = b"", 0
    for page in pages:
        previous, repeat = page.url_hash, repeat + 1 if page.url_hash == previous else 0
        groups[repeat].append(page)
    return groups.values()
