"""Follows links level by level, and avoids crawler traps such as calendars."""

import asyncio
import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.logs import STEPS
from lexicon_pipelines.base.session_ids import without_session_id
from lexicon_pipelines.config.targets import Target, parse_target
from lexicon_pipelines.extract.links import belongs_to_cdn, read_links
from lexicon_pipelines.net.downloads import PAGE
from lexicon_pipelines.net.fetcher import Fetcher
from lexicon_pipelines.net.messages import FetchError, RefusedError, RequestOptions
from lexicon_pipelines.runtime.engine import Engine
from lexicon_pipelines.runtime.extraction_pool import ExtractionError
from lexicon_pipelines.runtime.extraction_process import Task
from lexicon_pipelines.sitemaps import Entry
from lexicon_pipelines.sources import PageQueue
from lexicon_pipelines.sources.baseline import Baseline
from lexicon_pipelines.sources.filters import Filters, is_in_sections, pages_in_scope
from lexicon_pipelines.sources.progress import StepProgress
from lexicon_pipelines.sources.sitemaps import SitemapSource
from lexicon_pipelines.store import batches, discovery, sites, steps
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.row_urls import row_urls
from lexicon_pipelines.store.states import StepStatus
from lexicon_pipelines.store.steps import ItemRecord, NewItem

log = logging.getLogger(__name__)

STEP = "follow_links"

_CHUNK_SIZE = 200
_MAX_PATH_DEPTH = 15
_MAX_REPEATS = 3  # of one segment in a path, which a broken relative link causes
_WITH_A_DIGIT = re.compile(r"[^/]*[0-9][^/]*")
_CALENDAR = re.compile(
    r"/[0-9]{4}[/-](0?[1-9]|1[0-2])([/-][0-3]?[0-9])?(/|\.[a-z]+)?$"  # an article has more after its date
    r"|=[0-9]{4}(-|%2F|/)[01]?[0-9]\b|[?&](year|month|week|day|date)=",
    re.IGNORECASE,
)


class LinkSource(SitemapSource):
    """Starts from the targets and the pages that sitemaps list, and follows the links of each fetched page.

    The links come from the database, so those of a fresh page are followed without a request. The bookmark has the
    last item whose page is fetched, and the last whose links are followed.
    """

    discovers_while_fetching = True
    _pauses_at_max_pages = False  # or it goes on through the stored links

    def __init__(self, engine: Engine, crawl: CrawlRecord, fetcher: Fetcher) -> None:
        super().__init__(engine, crawl, fetcher)
        self._settings = crawl.plan.settings
        self._starts = crawl.scope.starts if crawl.scope else []  # known after discovery
        self._sections = [parse_target(url).section for url in self._starts] or ["/"]
        self._filters = Filters(crawl.plan)
        self._depth = crawl.plan.link_depth
        self._traps = TrapDetector(self._settings.max_similar_links)
        self._has_loaded_traps = False

    async def _starts_for(self, pages: list[Target]) -> list[str]:
        """Store the start pages and return their URLs. As with a feed's pages, no sitemap can show them to be gone."""
        starts = self._start_urls(pages)
        entries = [Entry(url, alternate=True) for url in starts if self._filters.accepts(url, None)]
        found = discovery.found_pages(entries, sitemap=None, is_feed=True)
        await self._database.awrite(discovery.save_pages, self._crawl, self._engine.heartbeat.id, found)
        return starts

    def _start_urls(self, pages: list[Target]) -> list[str]:
        return [target.at(self._origin) for target in pages] or [f"{self._origin}/"]

    async def add_more_batches(self, queue: PageQueue) -> bool:
        progress = await StepProgress.load(self._engine, self._crawl, STEP)
        baseline = await self._database.aread(Baseline.read, self._engine, self._crawl)
        if not progress.record.bookmark:
            await self._begin(progress, baseline)
        elif not self._has_loaded_traps:  # or each resumption would lead further into a calendar
            self._traps.count(await self._database.aread(steps.urls_marked, self._crawl.id, STEP, "is_limited"))
        self._has_loaded_traps = True
        while not progress.record.is_over:
            await self._follow(progress, baseline)
            fetched = progress.record.bookmark["fetched"]
            if (last := await self._last_item()) <= fetched:
                if progress.record.count <= len(self._starts):
                    await self._database.aread(steps.raise_if_all_failed, self._crawl.id, STEP)
                if await self._add_unreached_pages(queue):
                    return True
                await self._end(progress, baseline)
                break
            batched = await queue.add_items(STEP, fetched)
            if batched.due:
                STEPS.info("%s: links lead to %d more pages that are due", self._crawl.plan.key, batched.due)
                return True
            if batched.over_budget and self._pauses_at_max_pages:
                break
            await progress.save(bookmark=progress.record.bookmark | {"fetched": last}, unchanged=batched.fresh)
        return False

    async def _add_unreached_pages(self, queue: PageQueue) -> int:
        """Batch the pages that have lost their last link."""
        return await queue.add_linked_pages(self._is_worth_checking)

    async def _add_first_items(self, progress: StepProgress) -> int:
        """Add the pages that discovery has found. Return the last item that is already fetched."""
        crawl = self._crawl
        for segment in await self._database.aread(sites.segment_versions, crawl.site_id):
            pages = pages_in_scope(await self._database.aread(batches.listed_pages, crawl.site_id, segment), crawl)
            await progress.save([item_at(0, page.url) for page in pages])
        return await self._last_item()

    async def _begin(self, progress: StepProgress, baseline: Baseline) -> None:
        crawl = self._crawl
        bookmark = {"fetched": await self._add_first_items(progress), "followed": 0, "listed": progress.record.count}
        by_start = [await self._links_of_filtered_start(start) for start in self._starts]
        linked = [url for found in await self._database.aread(row_urls, crawl.site_id, by_start) for url in found]
        items = [item_at(1, url, is_new=baseline.is_new_link(url, 1, 0)) for url in linked if self.accepts(url)]
        await progress.save(items, bookmark=bookmark)

    async def _links_of_filtered_start(self, url: str) -> tuple[str, ...]:
        """Return the links of a start page that the filters leave out, since it is still the way into the site."""
        if not self._filters.accepts(url, None):
            with suppress(FetchError, RefusedError, ExtractionError):
                await self._fetcher.check_allowed(url)
                download = await self._fetcher.download(url, PAGE, RequestOptions(renders=self._settings.render))
                with download.body as body:
                    task = Task(read_links, body.read(), (download.response.url, download.response.headers))
                    return await self._engine.pool.extract(task)
        return ()

    async def _follow(self, progress: StepProgress, baseline: Baseline) -> None:
        crawl_id, bookmark = self._crawl.id, progress.record.bookmark
        while bookmark["followed"] < bookmark["fetched"]:
            items = await self._database.aread(steps.items_after, crawl_id, STEP, bookmark["followed"], _CHUNK_SIZE)
            items = [item for item in items if item.id <= bookmark["fetched"]]
            parents = [item for item in items if item.data["depth"] < self._depth]
            new_items = await self._new_items(parents, baseline)
            room = max(self._settings.max_linked_pages - (progress.record.count - bookmark["listed"]), 0)
            note = progress.record.note
            if len(new_items) > room:
                note = f"stopped at max_linked_pages, which is {self._settings.max_linked_pages:,}"
            bookmark = bookmark | {"followed": items[-1].id if items else bookmark["fetched"]}
            if "too_deep" not in bookmark and (example := await self._too_deep(items)):
                bookmark["too_deep"] = example
            if self._traps.refused:
                bookmark["endless"] = list(
                    dict.fromkeys([*bookmark.get("endless", ()), *self._traps.refused.values()])
                )[:3]
            await progress.save(new_items[:room], bookmark=bookmark, note=note)

    async def _too_deep(self, items: list[ItemRecord]) -> str | None:
        """Return a link on a page of the last level. All earlier levels are followed by then, so it is left out."""
        deepest = [item for item in items if item.data["depth"] >= self._depth]
        return min((await self._links_of(deepest))[1], default=None) if deepest else None

    async def _links_of(self, items: list[ItemRecord]) -> tuple[dict[int, Sequence[str]], set[str]]:
        """Return each page's links, and those among them that this crawl may follow and has not met."""
        page_ids = [item.page_id or 0 for item in items]
        written = await self._database.aread(steps.links_of, page_ids, self._crawl.plan.options.audit)
        stable = await self._database.aread(row_urls, self._crawl.site_id, list(written.values()))
        by_page = dict(zip(written, stable, strict=True))
        linked = {url for found in by_page.values() for url in found}
        accepted = await asyncio.to_thread(lambda: list(filter(self.accepts, linked)))
        return by_page, await self._database.aread(steps.unknown, self._crawl.id, STEP, accepted)

    async def _new_items(self, parents: list[ItemRecord], baseline: Baseline) -> list[NewItem]:
        by_page, new = await self._links_of(parents)
        since = await self._database.aread(steps.links_known_since, list(by_page)) if new and baseline.has_links else {}
        new_items = []
        for parent in parents:
            new_links = [url for url in by_page.get(parent.page_id or 0, ()) if url in new]
            followed = self._traps.links_to_follow(parent.data["url"], new_links)
            new.difference_update(followed)
            depth, known_since = parent.data["depth"] + 1, since.get(parent.page_id or 0, self._crawl.id)
            new_items += [
                item_at(depth, url, is_new=baseline.is_new_link(url, depth, known_since), is_limited=is_limited)
                for url, is_limited in followed.items()
            ]
        return new_items

    def _is_worth_checking(self, url: str) -> bool:
        """Leave alone the rows that earlier versions made for each session."""
        return self.accepts(url) and without_session_id(url) == url

    def accepts(self, url: str) -> bool:
        is_own = self._fetcher.hosts.owns(urls.split(url)) and not belongs_to_cdn(url)  # stored links may have one
        return is_own and is_in_sections(url, self._sections) and self._filters.accepts(url, None)

    async def _end(self, progress: StepProgress, baseline: Baseline) -> None:
        assert self._crawl.scope is not None
        await self._report_unlisted(self._crawl.scope)
        if progress.record.count and not progress.record.note:  # which says that it stopped at max_linked_pages
            await baseline.add_links(self._sections)
        notes = [progress.record.note] if progress.record.note else []
        if example := progress.record.bookmark.get("too_deep"):
            notes.append(f"left out pages that are deeper than follow_links, which is {self._depth}, such as {example}")
        if self._filters.filters_pages and not progress.record.count:
            notes.append(
                "the include and exclude filters leave no page; links are followed only from the start "
                "and from pages that pass them, so include the listings too"
            )
        if examples := progress.record.bookmark.get("endless"):
            notes.append(f"left out links that seem endless, such as {', '.join(examples)}; see max_similar_links")
        for note in notes:
            log.warning("%s: %s", self._crawl.plan.key, note)
        await progress.save(status=StepStatus.COMPLETED, note="; ".join(notes) or None)

    async def _last_item(self) -> int:
        return await self._database.aread(steps.last_item, self._crawl.id, STEP)


def item_at(depth: int, url: str, *, is_new: bool = False, is_limited: bool = False) -> NewItem:
    return NewItem(url, {"url": url, "depth": depth, "is_limited": is_limited}, is_page=True, is_new=is_new)


class TrapDetector:
    """Limits links to calendars, and from pages that lead only to similar pages. A listing also leads to articles."""

    def __init__(self, max_similar: int) -> None:
        self.refused: dict[str, str] = {}  # an example for each pattern
        self._max_similar = max_similar
        self._counts: Counter[str] = Counter()

    def count(self, limited: Iterable[str]) -> None:
        self._counts.update(map(_url_pattern, limited))

    def links_to_follow(self, page: str, new_links: Sequence[str]) -> dict[str, bool]:
        """Return the links to follow, and for each whether it counts against a limit."""
        own_pattern = _url_pattern(page)
        patterns = {url: _url_pattern(url) for url in new_links}
        has_other_links = any(pattern != own_pattern and not _CALENDAR.search(url) for url, pattern in patterns.items())
        followed = {}
        for url, pattern in patterns.items():
            is_limited = bool(_CALENDAR.search(url)) or (pattern == own_pattern and not has_other_links)
            self._counts[pattern] += is_limited
            if _has_endless_path(url):
                self.refused.setdefault("endless path", url)
            elif is_limited and self._counts[pattern] > self._max_similar:
                self.refused.setdefault(pattern, url)
            else:
                followed[url] = is_limited
        return followed


def _url_pattern(url: str) -> str:
    """Return the URL's pattern. All queries of one path share it, so every combination of filters counts as one."""
    parts = urls.split(url)
    return parts.origin + _WITH_A_DIGIT.sub("0", parts.path) + ("?" if "?" in url else "")


def _has_endless_path(url: str) -> bool:
    names = [name for name in urls.split(url).path.split("/") if name]
    repeats = Counter(name for name in names if not name.isdecimal())
    return len(names) > _MAX_PATH_DEPTH or max(repeats.values(), default=0) > _MAX_REPEATS
