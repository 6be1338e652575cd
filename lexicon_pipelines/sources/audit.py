"""Finds the pages of an audit: the start pages, those that the sitemaps list today, and all that they link to."""

from lexicon_pipelines.config.plan import PLAN_FORMAT
from lexicon_pipelines.config.targets import Target
from lexicon_pipelines.sources import PageQueue
from lexicon_pipelines.sources.links import LinkSource, item_at
from lexicon_pipelines.sources.progress import StepProgress
from lexicon_pipelines.store import batches, sites


class AuditSource(LinkSource):
    """Leaves out what only earlier crawls have found, which is no longer part of the site."""

    _pauses_at_max_pages = True

    async def add_first_batches(self, queue: PageQueue) -> int:
        if not await self.add_more_batches(queue):
            await self._database.awrite(batches.finish_step_planning, self._crawl, self._engine.heartbeat.id, 0)
        return 0

    async def _starts_for(self, pages: list[Target]) -> list[str]:
        """They get their rows as links do, so that a crawl of the sitemaps leaves them alone."""
        return self._start_urls(pages)

    async def _add_first_items(self, progress: StepProgress) -> int:
        crawl = self._crawl
        await progress.save([item_at(0, url) for url in self._starts if self._filters.accepts(url, None)])
        for segment in await self._database.aread(sites.segment_versions, crawl.site_id):
            pages = await self._database.aread(batches.listed_pages, crawl.site_id, segment)
            await progress.save([item_at(0, page.url) for page in pages if page.seen_in == crawl.id])
        return 0

    async def _add_unreached_pages(self, queue: PageQueue) -> int:
        return 0

    @property
    def _may_unlist(self) -> bool:
        """The site's own crawl may have a sitemap or a workflow for its target, and so find pages that this cannot."""
        plan = self._crawl.plan
        assert plan.usual is not None
        return plan.target_paths == PLAN_FORMAT.load(plan.usual).target_paths
