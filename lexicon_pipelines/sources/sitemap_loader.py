"""Reads sitemaps, and the ones that they name, into the store."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import islice

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import ErrorKind, NotASitemapError, SitemapError
from lexicon_pipelines.base.limits import MAX_INDEX_DEPTH, MAX_SITEMAP_BYTES
from lexicon_pipelines.base.session_ids import may_have_session_id
from lexicon_pipelines.base.tasks import run_to_completion, task_group
from lexicon_pipelines.net.downloads import BodyOptions, Download, PartialBody, without_secrets
from lexicon_pipelines.net.fetcher import Fetcher
from lexicon_pipelines.net.messages import FetchError, RefusedError
from lexicon_pipelines.net.retries import is_retryable
from lexicon_pipelines.net.secrets import secrets_of
from lexicon_pipelines.runtime.engine import Engine
from lexicon_pipelines.sitemaps import Child, Entry, SitemapReader, SitemapType
from lexicon_pipelines.sources.baseline import Baseline
from lexicon_pipelines.sources.discovery_writer import DiscoveryWriter
from lexicon_pipelines.sources.filters import Filters, is_in_sections
from lexicon_pipelines.store import discovery
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.discovery import SitemapRecord
from lexicon_pipelines.store.row_urls import row_urls
from lexicon_pipelines.store.states import DiscoveryMethod, SitemapStatus

log = logging.getLogger(__name__)

FEEDS = (SitemapType.RSS, SitemapType.ATOM)
MAX_FEED_PAGES = 1000

_SITEMAP = BodyOptions(MAX_SITEMAP_BYTES, keeps_gzip_from=0)  # the reader can save part of a broken file
_DOWNLOADS_AHEAD = 4
_ENTRIES_PER_TRANSACTION = 2000


@dataclass
class Candidate:
    """Holds a URL that should be a sitemap, or may be one."""

    record: SitemapRecord
    sections: Sequence[str]
    is_guess: bool = False  # a guess that is wrong leaves no record
    level: int = 1
    feed_page: int = 1
    previous_entries: int | None = None  # a hash of the URLs on the feed's previous page
    parent: "Candidate | None" = None  # the index, or the feed's previous page

    @property
    def lineage(self) -> list[SitemapRecord]:
        records, candidate = [self.record], self
        while candidate.parent:
            candidate = candidate.parent
            records.append(candidate.record)
        return records[::-1]


@dataclass(frozen=True)
class _Failure:
    error: FetchError | RefusedError
    start: Download | None = None  # what arrived before the download broke off


class SitemapLoader:
    """Downloads sitemaps, stores their URLs, and records what was skipped or lost."""

    def __init__(
        self, engine: Engine, crawl: CrawlRecord, fetcher: Fetcher, on_foreign_host: Callable[[], Awaitable[object]]
    ) -> None:
        self.tried: list[Candidate] = []
        self.skipped_sitemaps = False
        self.lost_entries = False
        self.had_transient_error = False
        self.pages_listed = self.pages_wanted = 0
        self.known_sitemaps: Mapping[str, str] = {}  # from earlier crawls, each with its method
        self.baseline: Baseline | None = None
        self._engine = engine
        self._crawl = crawl
        self._fetcher = fetcher
        self._on_foreign_host = on_foreign_host
        self._filters = Filters(crawl.plan)
        self._writer = DiscoveryWriter(engine, crawl)
        self._seen: set[str] = set()
        self._read_types: dict[str, str | None] = {}  # the type of each file read, by its final URL

    @property
    def records(self) -> list[SitemapRecord]:
        return [candidate.record for candidate in self.tried]

    async def follow(self, candidates: Sequence[Candidate]) -> None:
        """Load sitemaps and their children."""
        with closing(self._writer):
            await self._load(candidates)
            await self._writer.flush()

    async def _load(self, candidates: Sequence[Candidate]) -> None:
        """Downloads overlap, but files are read in order to keep row order stable."""
        waiting = deque(await self._register(candidates))
        downloads: deque[tuple[Candidate, asyncio.Task[Download | _Failure]]] = deque()
        async with task_group() as group:
            while waiting or downloads:
                while waiting and len(downloads) < _DOWNLOADS_AHEAD:
                    candidate = waiting.popleft()
                    downloads.append((candidate, group.create_task(self._download(candidate))))
                candidate, download = downloads.popleft()
                waiting.extend(await self._process(candidate, await download))

    async def _register(self, candidates: Sequence[Candidate], *finished: SitemapRecord) -> list[Candidate]:
        """Save the sitemaps that are finished and the candidates that are new, and return the latter."""
        new = []
        for candidate in candidates:
            if candidate.record.url not in self._seen:
                self._seen.add(candidate.record.url)
                new.append(candidate)
        await self._writer.save_sitemaps([*finished, *(each.record for each in new if not each.is_guess)])
        return new

    async def _download(self, candidate: Candidate) -> Download | _Failure:
        with closing(PartialBody()) as partial:
            try:
                # By naming a sitemap, robots.txt allows the request for it.
                if candidate.record.discovery_method is not DiscoveryMethod.ROBOTS:
                    await self._fetcher.check_allowed(candidate.record.url)
                return await self._fetcher.download(candidate.record.url, replace(_SITEMAP, partial=partial))
            except (FetchError, RefusedError) as error:
                start = await partial.take(_SITEMAP)
                if start and (secrets := secrets_of(self._crawl.plan)).redacted:
                    start = without_secrets(start, secrets)
                return _Failure(error, start)

    async def _process(self, candidate: Candidate, download: Download | _Failure) -> list[Candidate]:
        record = candidate.record
        children: list[Candidate] = []
        try:
            if isinstance(download, _Failure):
                if download.start:
                    with download.start.body, suppress(SitemapError):  # the download's error names the cause
                        await self._read_file(candidate, download.start, children, is_partial=True)
                raise download.error
            with download.body:
                if download.response.url not in self._read_types:
                    await self._read_file(candidate, download, children, is_partial=download.response.status == 206)
                elif candidate.is_guess:
                    return []
                elif self._read_types[download.response.url] == SitemapType.INDEX and download.response.redirect_status:
                    self.lost_entries |= candidate.level > 1  # the redirect may hide a broken sitemap
            record.status = SitemapStatus.COMPLETED
        except (FetchError, RefusedError, SitemapError) as error:
            if candidate.is_guess and _is_wrong_guess(error, is_known=record.url in self.known_sitemaps):
                self._seen.discard(record.url)  # if an index names it after all, the error is reported
                return []
            record.status, record.error = SitemapStatus.ERROR, str(error)
            record.error_kind = ErrorKind.MALFORMED if isinstance(error, SitemapError) else error.kind
            self.lost_entries = True
            if isinstance(error, FetchError) and is_retryable(error, self._crawl.plan.settings.retry):
                self.had_transient_error = True
        if record.error:
            log.warning("%s: sitemap %s: %s", self._crawl.plan.key, record.url, record.error)
        self.tried.append(candidate)
        return await self._register(children, record)

    async def _read_file(
        self, candidate: Candidate, download: Download, children: list[Candidate], *, is_partial: bool
    ) -> None:
        record, cap = candidate.record, self._engine.environment.max_urls_per_sitemap
        reader = SitemapReader(download.body, download.response.url, is_partial=is_partial)
        items = iter(reader)
        is_done, error, digest = False, None, 0
        while not is_done:
            chunk, error = await run_to_completion(asyncio.to_thread(_next_chunk, items))
            is_done = len(chunk) < _ENTRIES_PER_TRANSACTION
            record.sitemap_type, record.size_bytes = reader.sitemap_type, reader.size_bytes
            if not is_done and record.status is SitemapStatus.PENDING:  # not worth a write for a short file
                record.status = SitemapStatus.PROCESSING
                await self._writer.save_sitemaps([record])
            entries = []
            for item in chunk:
                if isinstance(item, Child):
                    self._note_child(candidate, item, children)
                elif cap and record.url_count >= cap and not item.alternate:
                    record.error = f"cut short after {cap} URLs by MAX_URLS_PER_SITEMAP"
                    self.lost_entries = is_done = True
                    break
                else:
                    _note_entry(record, item)
                    entries.append(item)
            await self._save_entries(candidate, entries)
            if entries and reader.sitemap_type in FEEDS:
                digest = hash((digest, *(entry.url for entry in entries)))
        # Some servers answer every page number with the same entries, or with none, and still link a further page.
        if reader.next_page and not record.error and digest != candidate.previous_entries:
            self._note_next_page(candidate, reader.next_page, digest, children)
        if error:
            raise error
        self._read_types[download.response.url] = reader.sitemap_type
        if reader.bad_entries and not record.error:
            record.error = f"left out {reader.bad_entries} bad entries; the first: {reader.first_bad_entry}"
            record.error_kind = ErrorKind.MALFORMED

    def _note_child(self, candidate: Candidate, child: Child, children: list[Candidate]) -> None:
        if candidate.level > MAX_INDEX_DEPTH:
            raise SitemapError(f"indexes are nested deeper than the limit of {MAX_INDEX_DEPTH} levels")
        candidate.record.url_count += 1
        if self._filters.accepts_sitemap(child.url):
            record = SitemapRecord(child.url, DiscoveryMethod.INDEX)
            children.append(Candidate(record, candidate.sections, level=candidate.level + 1, parent=candidate))
        else:
            self.skipped_sitemaps = True

    def _note_next_page(self, candidate: Candidate, url: str, digest: int, children: list[Candidate]) -> None:
        if candidate.feed_page == MAX_FEED_PAGES:
            candidate.record.error = f"the feed has more than the limit of {MAX_FEED_PAGES} pages"
        elif self._filters.accepts_sitemap(url):
            record, number = SitemapRecord(url, DiscoveryMethod.INDEX), candidate.feed_page + 1
            children.append(Candidate(record, candidate.sections, False, candidate.level, number, digest, candidate))

    async def _save_entries(self, candidate: Candidate, entries: list[Entry]) -> None:
        wanted = [
            entry
            for entry in entries
            if is_in_sections(entry.url, candidate.sections) and self._filters.accepts(entry.url, entry.lastmod)
        ]
        self.pages_listed += len(entries)
        self.pages_wanted += len(wanted)
        if not all(entry.alternate or self._is_own(entry.url) for entry in wanted):
            await self._on_foreign_host()
        # A translation on another host belongs to that site, and was not listed as a page of this one.
        if wanted := [entry for entry in wanted if not entry.alternate or self._is_own(entry.url)]:
            record = candidate.record
            is_feed = record.sitemap_type in FEEDS
            database = self._engine.database
            if any(may_have_session_id(entry.url) for entry in wanted):
                [stable] = await database.aread(row_urls, self._crawl.site_id, [[entry.url for entry in wanted]])
                wanted = [entry._replace(url=url) for entry, url in zip(wanted, stable, strict=True)]
            is_new = self.baseline.for_sitemap(candidate.lineage, self.known_sitemaps) if self.baseline else None
            await self._writer.save_pages(discovery.found_pages(wanted, record.url, is_feed, is_new))

    def _is_own(self, url: str) -> bool:
        hosts = self._fetcher.hosts
        return url.startswith(f"{hosts.origin}/") or hosts.owns(urls.split(url))


def _next_chunk(items: Iterator[Entry | Child]) -> tuple[list[Entry | Child], SitemapError | None]:
    chunk: list[Entry | Child] = []
    try:
        chunk.extend(islice(items, _ENTRIES_PER_TRANSACTION))  # keeps what came before an error
    except SitemapError as error:
        return chunk, error
    return chunk, None


def _note_entry(record: SitemapRecord, entry: Entry) -> None:
    record.url_count += not entry.alternate
    record.has_lastmod |= entry.lastmod is not None
    record.has_priority |= entry.priority is not None
    record.has_changefreq |= entry.changefreq is not None


def _is_wrong_guess(error: FetchError | RefusedError | SitemapError, *, is_known: bool) -> bool:
    """Return whether a guess was wrong. A server error, a broken file or a blocked known sitemap does not show it."""
    if isinstance(error, FetchError):
        inconclusive = (401, 403, 408, 429) if is_known else (408, 429)
        response = error.response
        return response is not None and 300 <= response.status < 500 and response.status not in inconclusive
    return isinstance(error, RefusedError | NotASitemapError)
