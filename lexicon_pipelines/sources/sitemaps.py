"""The first stage: finds a site's sitemaps and stores every URL that they list."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress

from sqlalchemy import Connection

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import SiteError, UrlError
from lexicon_pipelines.base.limits import MAX_PAGE_BYTES
from lexicon_pipelines.base.logs import STEPS
from lexicon_pipelines.config.targets import Target, parse_target
from lexicon_pipelines.extract.links import linked_sitemaps
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.net.downloads import BodyOptions
from lexicon_pipelines.net.fetcher import Fetcher
from lexicon_pipelines.net.messages import FetchError, RefusedError
from lexicon_pipelines.runtime.engine import Engine
from lexicon_pipelines.sitemaps import SitemapType
from lexicon_pipelines.sources import UrlSource
from lexicon_pipelines.sources.baseline import Baseline
from lexicon_pipelines.sources.filters import Filters
from lexicon_pipelines.sources.sitemap_loader import FEEDS, Candidate, SitemapLoader
from lexicon_pipelines.store import discovery, reports, sitemap_queue, sites
from lexicon_pipelines.store.crawls import CrawlRecord, CrawlScope
from lexicon_pipelines.store.discovery import SitemapRecord
from lexicon_pipelines.store.states import DiscoveryMethod, SitemapStatus

log = logging.getLogger(__name__)

COMMON_PATHS = ("/sitemap.xml", "/sitemap_index.xml", "/wp-sitemap.xml")
RARE_PATHS = ("/sitemap-index.xml", "/sitemap.xml.gz", "/sitemap.txt")

_HOME_PAGE = BodyOptions(MAX_PAGE_BYTES, cuts_at_limit=True)
_WHOLE_SITE = ("/",)


class SitemapSource(UrlSource):
    """Takes URLs from the sitemaps and feeds that the targets name, or that their site has."""

    def __init__(self, engine: Engine, crawl: CrawlRecord, fetcher: Fetcher) -> None:
        super().__init__(engine, crawl, fetcher)
        self._origin = fetcher.hosts.origin
        self._loader = SitemapLoader(engine, crawl, fetcher, on_foreign_host=self._fetch_home_page)
        self._home: tuple[str, list[str]] | None = None  # its origin after redirects, and the sitemaps that it links
        self._had_pages = True  # or this discovery has seen every row, and has none to unlist

    async def discover(self) -> None:
        STEPS.info("%s: reading sitemaps", self._crawl.plan.key)
        targets = [parse_target(text) for text in self._crawl.plan.targets]
        named = [target for target in targets if target.is_named_like_a_sitemap]
        known, baseline, self._had_pages = await self._database.aread(self._before_discovery)
        self._loader.known_sitemaps, self._loader.baseline = known, baseline
        if requested := self._crawl.plan.options.sitemaps:
            sections = ["/" if target in named else target.section for target in targets]
            candidates = [self._known_candidate(url, known[url], sections) for url in requested if url in known]
            await self._loader.follow(candidates)
            await self._finish([], [])
            return

        pages = [target for target in targets if target not in named and not await self._is_sitemap(target)]
        sections = [target.section for target in pages]
        await self._loader.follow([self._candidate_for(target) for target in named])
        if sections:
            added = [SitemapRecord(url, method) for url, method in known.items() if method is DiscoveryMethod.MANUAL]
            await self._loader.follow([Candidate(record, sections) for record in added])
            await self._search(sections)
        starts = await self._starts_for(pages)
        if not self._loader.pages_wanted:
            self._warn_of_filters(sections)
        # A robots.txt that the server refuses to send may name sitemaps that were not found without it.
        is_withheld = (await self._fetcher.robots(self._origin)).is_withheld
        if self._loader.pages_listed:
            tried = [(each.lineage, each.sections) for each in self._loader.tried]
            await baseline.add_sitemaps(sections, tried, has_read_robots=not is_withheld)
        may_miss = is_withheld and DiscoveryMethod.ROBOTS in known.values()
        await self._finish([] if self._loader.skipped_sitemaps else sections, starts, saw_all=not may_miss)

    def _before_discovery(self, connection: Connection) -> tuple[dict[str, DiscoveryMethod], Baseline, bool]:
        site_id = self._crawl.site_id
        baseline = Baseline.read(connection, self._engine, self._crawl)
        return sitemap_queue.methods(connection, site_id), baseline, reports.page_total(connection, site_id) > 0

    def _warn_of_filters(self, sections: list[str]) -> None:
        """Name the filters that have left no page, if it was they."""
        plan, listed = self._crawl.plan, self._loader.pages_listed
        options, settings = plan.options, plan.settings
        if listed:
            filters = _named(
                include=options.include or settings.include,
                exclude=(*options.exclude, *settings.exclude),
                since=[str(options.since)] if options.since else [],
            )
            if sections and "/" not in sections:
                filters.insert(0, " or ".join(sections))
            log.warning("%s: its sitemaps list %d URLs, but none that fits %s", plan.key, listed, " and ".join(filters))
        elif self._loader.skipped_sitemaps:
            filters = _named(include_sitemaps=settings.include_sitemaps, exclude_sitemaps=settings.exclude_sitemaps)
            log.warning("%s: no sitemap that fits %s lists a page", plan.key, " and ".join(filters))

    async def _starts_for(self, pages: list[Target]) -> list[str]:
        """Return the pages from which the crawl follows links. Here there are none, so a sitemap is required."""
        if not self._found(self._loader.records):
            cause = self._why_nothing_was_found(searched=bool(pages))
            raise SiteError(cause, retryable=self._loader.had_transient_error)
        return []

    def _known_candidate(self, url: str, method: DiscoveryMethod, sections: list[str]) -> Candidate:
        was_chosen = method in (DiscoveryMethod.MANUAL, DiscoveryMethod.TARGET)
        return Candidate(SitemapRecord(url, method), _WHOLE_SITE if was_chosen else sections)

    async def _is_sitemap(self, target: Target) -> bool:
        """Return whether the target is a sitemap, and load it if so. Only the content tells /feed from /blog."""
        if target.is_whole_site:
            return False
        candidate = self._candidate_for(target, is_guess=True)
        await self._loader.follow([candidate])
        return candidate.record.sitemap_type is not None

    def _candidate_for(self, target: Target, *, is_guess: bool = False) -> Candidate:
        return Candidate(SitemapRecord(target.at(self._origin), DiscoveryMethod.TARGET), _WHOLE_SITE, is_guess)

    async def _search(self, sections: list[str]) -> None:
        """Look for sitemaps in robots.txt, at well-known paths and on the home page, until some are found."""
        earlier = len(self._loader.records)

        async def finds(addresses: Iterable[str], method: DiscoveryMethod, *, is_guess: bool = False) -> bool:
            await self._loader.follow([Candidate(SitemapRecord(url, method), sections, is_guess) for url in addresses])
            return self._found(self._loader.records[earlier:])

        async def finds_at(origin: str) -> bool:
            own_files = [f"{section.removesuffix('/')}/sitemap.xml" for section in sections if section != "/"]
            guess = DiscoveryMethod.WELL_KNOWN
            if await finds(await self._named_in_robots(origin), DiscoveryMethod.ROBOTS):
                await finds((origin + path for path in own_files), guess, is_guess=True)
                return True
            return await finds((origin + path for path in (*COMMON_PATHS, *own_files)), guess, is_guess=True) or (
                await finds((origin + path for path in RARE_PATHS), guess, is_guess=True)
            )

        if await finds_at(self._origin):
            return
        home_origin, linked = await self._fetch_home_page()
        if home_origin == self._origin or not await finds_at(home_origin):
            await finds(linked, DiscoveryMethod.HOME_PAGE)

    async def _named_in_robots(self, origin: str) -> list[str]:
        robots = await self._fetcher.robots(origin)
        named = []
        for line in robots.sitemaps:
            try:
                named.append(urls.normalise(line, robots.url))
            except UrlError as error:
                log.warning("%s: a Sitemap line in %s: %s", self._crawl.plan.key, robots.url, error)
        return named

    async def _fetch_home_page(self) -> tuple[str, list[str]]:
        """Fetch the home page once. To save a request, call it only if a sitemap is missing or lists another host."""
        if self._home is None:
            self._home = (self._origin, [])
            with suppress(FetchError, RefusedError):
                await self._fetcher.check_allowed(f"{self._origin}/")
                page = await self._fetcher.download(f"{self._origin}/", _HOME_PAGE)
                with page.body as body:
                    home = Page(body.read(), page.response.url, page.response.headers)
                self._home = (urls.split(home.url).origin, linked_sitemaps(home))
                self._fetcher.hosts.record_redirect(page.response.url)
        return self._home

    def _found(self, records: list[SitemapRecord]) -> bool:
        """Return whether a sitemap was found. An index counts only by its children, unless all are filtered out."""
        return any(
            (record.url_count or (record.sitemap_type and record.status is SitemapStatus.COMPLETED))
            and (record.sitemap_type != SitemapType.INDEX or self._loader.skipped_sitemaps or not record.url_count)
            for record in records
        )

    def _why_nothing_was_found(self, *, searched: bool) -> str:
        if failed := [record for record in self._loader.records if record.error]:
            more = f" (and {len(failed) - 1} more)" if len(failed) > 1 else ""
            return f"no sitemap could be read: {failed[0].url}: {failed[0].error}{more}"
        if (wall := self._fetcher.last_wall) and wall.response:
            return f"no sitemap found at {self._origin}: {wall.response.url}: {wall}"
        tried = ", ".join(("robots.txt", *COMMON_PATHS, *RARE_PATHS)) + " and the home page's <link> tags"
        return (
            f"no sitemap found at {self._origin}; tried {tried if searched else 'the target'}, as far as robots.txt "
            "allows. Give the URL of a sitemap, a feed or a text file of URLs as the target, or set `follow_links`"
        )

    async def _finish(self, sections: list[str], starts: list[str], *, saw_all: bool = True) -> None:
        crawl, database, loader = self._crawl, self._engine.database, self._loader
        is_whole = False
        if "/" in sections and saw_all and self._may_unlist:
            if loader.known_sitemaps:
                await database.awrite(discovery.drop_unseen_sitemaps, crawl)
            # A feed shows only the newest pages, so it cannot tell that the others are gone.
            read_a_sitemap = any(record.sitemap_type not in (None, *FEEDS) for record in loader.records)
            if read_a_sitemap and not loader.lost_entries and not Filters(crawl.plan).filters_pages:
                for segment in await database.aread(sites.segment_versions, crawl.site_id) if self._had_pages else ():
                    await database.awrite(discovery.unlist_unseen, crawl, self._engine.heartbeat.id, segment)
                is_whole = loader.pages_listed > 0
        hosts = self._fetcher.hosts
        private, moved_to = self._fetcher.private, sorted(hosts.moved_to)
        scope = CrawlScope(self._origin, private, moved_to, sections, crawl.id, starts, is_whole)
        if self._had_pages and not self.discovers_while_fetching:
            await self._report_unlisted(scope)
        await database.awrite(discovery.finish_discovery, crawl, self._engine.heartbeat.id, scope)

    @property
    def _may_unlist(self) -> bool:
        return True

    async def _report_unlisted(self, scope: CrawlScope) -> None:
        arguments = self._crawl, self._engine.heartbeat.id, scope.found_in
        while scope.is_whole and await self._database.awrite(discovery.report_unlisted, *arguments):
            pass


def _named(**filters: Sequence[str]) -> list[str]:
    return [f"`{name}` ({', '.join(values)})" for name, values in filters.items() if values]
