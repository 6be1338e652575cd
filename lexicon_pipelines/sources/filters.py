"""Decides which URLs a crawl covers, and which of those may be requested."""

from collections.abc import Iterable
from datetime import UTC, datetime, time

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import ErrorKind, SiteError
from lexicon_pipelines.config.plan import Plan
from lexicon_pipelines.config.untrusted import pattern_search
from lexicon_pipelines.net.fetcher import Fetcher
from lexicon_pipelines.net.messages import RefusedError, RobotsUnreachableError
from lexicon_pipelines.store.batches import StoredPage
from lexicon_pipelines.store.crawls import CrawlRecord


class Filters:
    """Applies a plan's `include`, `exclude` and `since` to pages, and its sitemap patterns to sitemaps."""

    def __init__(self, plan: Plan) -> None:
        options, settings = plan.options, plan.settings
        self._include, self._exclude = options.include, options.exclude
        if not options.url_list:  # the config's filters choose among the pages that are found, not those that are named
            self._include = options.include or settings.include
            self._exclude = (*options.exclude, *settings.exclude)
        self._since = options.since and datetime.combine(options.since, time(), UTC)
        self._include_sitemaps, self._exclude_sitemaps = settings.include_sitemaps, settings.exclude_sitemaps
        self._search = pattern_search(plan.is_untrusted)
        self.filters_pages = bool(self._include or self._exclude or self._since)

    def accepts(self, url: str, lastmod: datetime | None) -> bool:
        if not self.filters_pages:
            return True
        if self._since and lastmod and lastmod < self._since:
            return False
        return self._matches(urls.split(url).path, self._include, self._exclude)

    def excludes(self, url: str) -> bool:
        return urls.matches(self._exclude, urls.split(url).path, self._search)

    def accepts_sitemap(self, url: str) -> bool:
        path_and_query = url.removeprefix(urls.split(url).origin)
        return self._matches(path_and_query, self._include_sitemaps, self._exclude_sitemaps)

    def _matches(self, text: str, include: tuple[str, ...], exclude: tuple[str, ...]) -> bool:
        is_included = not include or urls.matches(include, text, self._search)
        return is_included and not urls.matches(exclude, text, self._search)


def pages_in_scope(pages: Iterable[StoredPage], crawl: CrawlRecord) -> list[StoredPage]:
    """Return the listed pages that belong to this crawl."""
    scope, filters = crawl.scope, Filters(crawl.plan)
    assert scope is not None
    found = (page for page in pages if page.seen_in == scope.found_in or is_in_sections(page.url, scope.sections))
    return [page for page in found if filters.accepts(page.url, page.lastmod)]


def is_in_sections(url: str, sections: Iterable[str]) -> bool:
    """Return whether the URL is in a section. /blog covers /blog and /blog/post, but not /blogroll."""
    if "/" in sections:
        return True
    path = urls.split(url).path
    return any(path == section or path.startswith(f"{section.removesuffix('/')}/") for section in sections)


async def check_fetchable(fetcher: Fetcher, url: str) -> None:
    """Raise if the URL must not be requested, because of its host or of robots.txt."""
    address = urls.split(url)
    if not fetcher.hosts.owns(address):
        cause = f"on another host; to fetch it, add {address.authority} to `allowed_hosts`"
        raise RefusedError(cause, ErrorKind.OTHER_HOST)
    try:
        await fetcher.check_allowed(url)
    except RobotsUnreachableError as error:
        if fetcher.hosts.is_home(address):
            raise SiteError(str(error)) from None
        raise
