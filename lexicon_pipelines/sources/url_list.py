"""Takes a crawl's pages from a list that a user has given. It reads no sitemap, and follows no link."""

import asyncio
import logging

from lexicon_pipelines.base.errors import SiteError
from lexicon_pipelines.base.logs import STEPS
from lexicon_pipelines.base.sorting import batched
from lexicon_pipelines.config.plan import PLAN_FORMAT
from lexicon_pipelines.config.url_list import at_origin
from lexicon_pipelines.sources import UrlSource
from lexicon_pipelines.sources.filters import Filters
from lexicon_pipelines.store import discovery, url_lists
from lexicon_pipelines.store.crawls import CrawlScope

log = logging.getLogger(__name__)

_URLS_PER_TRANSACTION = 2000


class ListSource(UrlSource):
    """Reads the list once. From then on, the crawl's pages are the rows that its discovery has seen."""

    async def discover(self) -> None:
        database, crawl, plan = self._database, self._crawl, self._crawl.plan
        process_id, hosts = self._engine.heartbeat.id, self._fetcher.hosts
        STEPS.info("%s: reading the list of URLs", plan.key)
        listed = await database.aread(url_lists.load, crawl.site_id, plan.options.url_list)
        if listed is None:
            raise SiteError("its list of URLs is no longer stored; give it again with --urls", retryable=False)
        wanted = await asyncio.to_thread(self._wanted, listed)
        if left_out := len(listed) - len(wanted):
            log.warning("%s: include and exclude leave out %d of the %d listed URLs", plan.key, left_out, len(listed))
        for some in batched(wanted, _URLS_PER_TRANSACTION):
            await database.awrite(discovery.save_named, crawl, process_id, some)

        usual = PLAN_FORMAT.load(plan.usual) if plan.usual else plan
        await database.awrite(url_lists.prune, crawl.site_id, {plan.options.url_list, usual.options.url_list})
        scope = CrawlScope(hosts.origin, self._fetcher.private, sorted(hosts.moved_to), [], crawl.id)
        await database.awrite(discovery.finish_discovery, crawl, process_id, scope)

    def _wanted(self, listed: list[str]) -> list[str]:
        filters, origin = Filters(self._crawl.plan), self._fetcher.hosts.origin
        return [url for url in (at_origin(each, origin) for each in listed) if filters.accepts(url, None)]
