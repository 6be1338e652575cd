"""Runs a workflow's steps. A crawl step reads its listings here; the pages of a scrape step go to the workers."""

import logging
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from typing import Any

from lexicon_pipelines.base.errors import SiteError, UrlError
from lexicon_pipelines.base.logs import log_context
from lexicon_pipelines.base.session_ids import may_have_session_id
from lexicon_pipelines.base.urls import HTTP_PREFIXES
from lexicon_pipelines.config.steps import Method, Step, StepType, in_dependency_order, input_of
from lexicon_pipelines.config.targets import parse_target
from lexicon_pipelines.net.fetcher import Fetcher
from lexicon_pipelines.runtime.engine import Engine
from lexicon_pipelines.sources import PageQueue, RunWorkers, UrlSource
from lexicon_pipelines.sources.baseline import Baseline, steps_before
from lexicon_pipelines.sources.filters import Filters
from lexicon_pipelines.sources.listings import POSITION_FORMAT, ListingPosition, ListingReader
from lexicon_pipelines.sources.progress import StepProgress, run_with_timeout
from lexicon_pipelines.sources.step_requests import StepRequest, TemplateValues, load_template_values
from lexicon_pipelines.store import batches, crawls, discovery, steps
from lexicon_pipelines.store.crawls import CrawlRecord, CrawlScope
from lexicon_pipelines.store.row_urls import row_urls
from lexicon_pipelines.store.states import StepStatus
from lexicon_pipelines.store.steps import ITEMS_PER_TRANSACTION, ItemData, ItemRecord, NewItem

log = logging.getLogger(__name__)


class WorkflowSource(UrlSource):
    """Takes URLs from the steps of a workflow. A step's bookmark has the last input that it has finished."""

    discovers_while_fetching = True

    def __init__(self, engine: Engine, crawl: CrawlRecord, fetcher: Fetcher) -> None:
        super().__init__(engine, crawl, fetcher)
        self._plan = crawl.plan
        origin = fetcher.hosts.origin
        self._seed = parse_target(crawl.plan.targets[0]).at(origin)
        self._scope = crawl.scope or CrawlScope(origin, fetcher.private, [], [], crawl.id, [self._seed])
        self._crawl = replace(crawl, scope=self._scope)
        fetcher.hosts.moved_to.update(self._scope.moved_to)

    async def discover(self) -> None:
        """Run the steps up to the first scrape step, which needs workers."""
        if all(step.type is StepType.CRAWL for step in self._plan.steps):
            log.warning("%s: the workflow has no scrape step, so it produces no rows", self._plan.key)
        await self._next_scrape_step()
        await self._save_scope()
        await self._database.awrite(discovery.finish_discovery, self._crawl, self._engine.heartbeat.id, self._scope)

    async def add_first_batches(self, queue: PageQueue) -> int:
        if not await self.add_more_batches(queue):
            await self._database.awrite(batches.finish_step_planning, self._crawl, self._engine.heartbeat.id, 0)
        return 0

    async def fetch(self, run_workers: RunWorkers) -> None:
        names = {name for name, _ in await self._database.aread(batches.unfinished, self._crawl.id)}
        for step in (step for step in self._plan.steps if step.name in names):
            with log_context(step_name=step.name):
                await run_with_timeout(step, partial(run_workers, step))

    async def add_more_batches(self, queue: PageQueue) -> bool:
        while opened := await self._next_scrape_step():
            step, progress = opened
            batched = await queue.add_items(step.name, step=step)
            if batched.due:
                return True
            if input_of(step, self._plan.steps) is None:
                await self._database.aread(steps.raise_if_all_failed, self._crawl.id, step.name)
            await progress.save(status=StepStatus.COMPLETED, unchanged=batched.fresh)
            with log_context(step_name=step.name):
                count = f"{progress.record.count} pages, {batched.fresh} of them from the store"
                log.info("%s: the step %s is completed: %s", self._plan.key, step.name, count)
        return False

    async def _next_scrape_step(self) -> tuple[Step, StepProgress] | None:
        """Run the steps up to the first unfinished scrape step, store a row for each of its pages, and return it."""
        for step in in_dependency_order(self._plan.steps):
            progress = await StepProgress.load(self._engine, self._crawl, step.name)
            if not progress.record.is_over and not progress.record.bookmark.get("has_all_items"):
                with log_context(step_name=step.name):
                    await self._collect_items(step, progress)
            if not progress.record.is_over:
                return step, progress
        return None

    async def _collect_items(self, step: Step, progress: StepProgress) -> None:
        key, verb = self._plan.key, "is resumed" if progress.record.started_at else "starts"
        log.info("%s: the step %s %s", key, step.name, verb)
        await progress.save()
        values = await load_template_values(self._database, self._crawl)
        if origin := StepRequest(step, values, {}).configured_origin():
            self._fetcher.hosts.record_redirect(origin)
            await self._save_scope()
        if step.type is StepType.CRAWL:
            await run_with_timeout(step, lambda: self._read_listings(step, values, progress))
        else:
            await self._add_pages(step, values, progress)

        record = progress.record
        if not record.bookmark.get("had_input"):
            reason = "its condition does not hold" if record.bookmark.get("input") else "its input is empty"
            log.info("%s: the step %s is skipped: %s", key, step.name, reason)
            await progress.save(status=StepStatus.SKIPPED, note=reason)
        elif step.type is StepType.SCRAPE:
            await progress.save(bookmark={"has_all_items": True})
        else:
            if not record.count:
                log.warning("%s: the step %s found no links; check `selectors.links`", key, step.name)
            log.info("%s: the step %s is completed: %d links on %d pages", key, step.name, record.count, record.pages)
            await progress.save(status=StepStatus.COMPLETED)

    async def _read_listings(self, step: Step, values: TemplateValues, progress: StepProgress) -> None:
        pool, is_seed = self._engine.pool_for(self._plan), input_of(step, self._plan.steps) is None
        async for inputs in self._inputs(step, progress):
            for item in inputs:
                step_request, stored = StepRequest(step, values, item.data), progress.record.bookmark.get("place")
                bookmark: dict[str, Any] = progress.record.bookmark | {"place": None}
                if step_request.is_wanted:
                    bookmark["had_input"] = True
                    reader = ListingReader(self._fetcher, pool, step_request, is_seed=is_seed)
                    try:
                        resumed = POSITION_FORMAT.load(stored) if stored else None
                        await self._read_listing(step, reader, resumed, progress, item)
                    except UrlError as error:
                        self._note_bad_input(step, error)
                    if reader.unread:
                        bookmark["unread"] = [*bookmark.get("unread", ()), reader.unread][: steps.MAX_UNREAD_URLS]
                await progress.save(bookmark=bookmark | {"input": item.id})

    async def _read_listing(
        self, step: Step, reader: ListingReader, start: ListingPosition | None, progress: StepProgress, item: ItemRecord
    ) -> None:
        async for result in reader.pages(start):
            await self._save_scope()
            bookmark = progress.record.bookmark | {"had_input": True}
            if result.following:
                bookmark["place"] = POSITION_FORMAT.dump(result.following)
            else:
                bookmark |= {"place": None, "input": item.id}
            # An API's objects may differ in all but their link.
            complete = self._drop_incomplete(step, result.items)
            new_items = [NewItem(None if step.method is Method.API else data["url"], data) for data in complete]
            await progress.save(new_items, bookmark=bookmark, pages=progress.record.pages + 1)

    def _drop_incomplete(self, step: Step, items: list[ItemData]) -> list[ItemData]:
        complete = [data for data in items if all(data.get(name) not in (None, "") for name in step.required)]
        if incomplete := len(items) - len(complete):
            log.warning("%s: left out %d items that lack %s", self._plan.key, incomplete, " or ".join(step.required))
        return complete

    async def _add_pages(self, step: Step, values: TemplateValues, progress: StepProgress) -> None:
        filters, baseline = Filters(self._plan), await self._database.aread(Baseline.read, self._engine, self._crawl)
        earlier = [each.name for each in steps_before(step, self._plan)]
        unread = await self._database.aread(steps.unread_urls, self._crawl.id, earlier)
        is_new = baseline.for_step(step, unread)
        async for inputs in self._inputs(step, progress):
            step_requests = (StepRequest(step, values, item.data) for item in inputs)
            wanted = [step_request for step_request in step_requests if step_request.is_wanted]
            found = []
            for step_request in wanted:
                try:
                    url = step_request.url()
                except UrlError as error:
                    self._note_bad_input(step, error)
                    continue
                step_request.options()  # reports a missing value now, rather than on a worker
                found.append((url, dict(step_request.item)))
            if input_of(step, self._plan.steps):  # an id in the seed is the user's own
                found = await self._without_session_ids(found)
            new_items = [
                NewItem(url, data, is_page=True, is_new=is_new(url))
                for url, data in found
                if filters.accepts(url, None)
            ]
            before, had_input = progress.record.count, progress.record.bookmark.get("had_input") or bool(wanted)
            await progress.save(new_items, bookmark={"input": inputs[-1].id, "had_input": had_input})
            if step.body is not None and (merged := len(new_items) - (progress.record.count - before)):
                key, advice = self._plan.key, "put something of the input into `url`, since a URL has one row"
                log.warning("%s: %d inputs have the URL of another, and are left out; %s", key, merged, advice)
        if progress.record.count:
            await baseline.add_step(step, unread)

    async def _without_session_ids(self, pages: list[tuple[str, ItemData]]) -> list[tuple[str, ItemData]]:
        """Take the ids that came with the inputs out of the pages' URLs. One that only the step's `url` has stays."""
        links = [url for url, data in pages if any(may_have_session_id(each) for each in _own_urls(data))]
        if not links:
            return pages
        own = [data["url"] for _, data in pages if data.get("url")]  # `fields` may read it, and would differ each time
        stable = await self._database.aread(row_urls, self._crawl.site_id, [links, own])
        for_page, for_input = dict(zip(links, stable[0], strict=True)), dict(zip(own, stable[1], strict=True))
        return [(for_page.get(url, url), data | {"url": for_input.get(data.get("url", ""))}) for url, data in pages]

    async def _inputs(self, step: Step, progress: StepProgress) -> AsyncIterator[list[ItemRecord]]:
        """Yield the step's inputs after its bookmark, in chunks. A step that reads nothing of its input runs once."""
        after, source = progress.record.bookmark.get("input", 0), input_of(step, self._plan.steps)
        if source is None:
            if not after:
                yield [ItemRecord(1, None, {"url": self._seed})]
            return
        size = ITEMS_PER_TRANSACTION if step.reads_input else 1
        while step.reads_input or not after:
            inputs = await self._database.aread(steps.results_after, self._crawl.id, source.name, after, size)
            if not inputs:
                return
            yield inputs
            after = inputs[-1].id

    def _note_bad_input(self, step: Step, error: UrlError) -> None:
        if input_of(step, self._plan.steps) is None:
            raise SiteError(f"the step {step.name}: {error}", retryable=False) from None
        log.warning("%s: the step %s leaves out an input: %s", self._plan.key, step.name, error)

    async def _save_scope(self) -> None:
        if (moved_to := sorted(self._fetcher.hosts.moved_to)) != self._scope.moved_to:
            self._scope = replace(self._scope, moved_to=moved_to)
            await self._database.awrite(crawls.save_scope, self._crawl.id, self._scope)


def _own_urls(data: ItemData) -> list[str]:
    """Return the input's URLs, to which a step's `url` may be relative. An API's `final_url` may hold anything."""
    found = data.get("url"), data.get("final_url")
    return [url for url in found if isinstance(url, str) and url.startswith(HTTP_PREFIXES)]
