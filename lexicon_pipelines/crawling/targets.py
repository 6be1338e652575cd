"""Asks for the status of what an audit's pages link to, and it has not crawled: images, downloads, other sites."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import ErrorKind, SiteError
from lexicon_pipelines.base.logs import STEPS
from lexicon_pipelines.base.tasks import in_background, run_to_completion, task_group
from lexicon_pipelines.crawling.outage import looks_down
from lexicon_pipelines.extract import link_table
from lexicon_pipelines.extract.error_pages import find_error_redirect, find_login_redirect
from lexicon_pipelines.extract.links import belongs_to_cdn
from lexicon_pipelines.net.downloads import BodyOptions
from lexicon_pipelines.net.fetcher import Fetcher
from lexicon_pipelines.net.messages import FetchError, RefusedError, Response, RobotsUnreachableError
from lexicon_pipelines.runtime.engine import Engine
from lexicon_pipelines.runtime.heartbeat import ActiveCrawl
from lexicon_pipelines.sources import links
from lexicon_pipelines.sources.audit import AuditSource
from lexicon_pipelines.sources.filters import Filters
from lexicon_pipelines.sources.progress import StepProgress
from lexicon_pipelines.store import batches, steps, targets
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.states import StepStatus
from lexicon_pipelines.store.steps import NewItem
from lexicon_pipelines.store.targets import PageLinks, TargetStatus

log = logging.getLogger(__name__)

STEP = "check_targets"

# Many servers refuse HEAD or answer it wrongly, so this is a GET whose body is not read.
_NO_BODY = BodyOptions(0, wants=lambda _: False)
_PAGES_PER_CHUNK = 200
_TARGETS_PER_CHUNK = 1000
_MAX_WAITING = 20  # targets that wait for a retry or for robots.txt, beside those in flight
_SAVE_INTERVAL = 1.0  # about what a crash can lose


async def check_targets(engine: Engine, active: ActiveCrawl, fetcher: Fetcher, source: AuditSource) -> None:
    """Check as many as `max_pages` allows. The caller holds the planner lease, and all pages are fetched.

    The bookmark has the last page whose targets have become items, and the last item that is checked.
    """
    database, crawl = engine.database, active.crawl
    progress = await StepProgress.load(engine, crawl, STEP)
    if progress.record.is_over:
        return
    await _TargetFinder(engine, crawl, fetcher, source).add_items(progress)
    STEPS.info("%s: checking %d images, files and other targets", crawl.plan.key, progress.record.count)
    active.targets, active.checked_targets = progress.record.count, await database.aread(targets.count, crawl)
    checker = _TargetChecker(engine, active, fetcher)
    checked = progress.record.bookmark.get("checked", 0)
    while items := await database.aread(steps.items_after, crawl.id, STEP, checked, _TARGETS_PER_CHUNK):
        while left := await database.aread(targets.unchecked, crawl, [item.data["url"] for item in items]):
            if (budget := await database.aread(batches.budget_left, crawl)) == 0:
                return
            await checker.check(left[:budget])
        fetcher.forget_other_hosts()
        checked = items[-1].id
        await progress.save(bookmark=progress.record.bookmark | {"checked": checked})
    await database.awrite(targets.drop_earlier, crawl)
    if note := progress.record.bookmark.get("note"):
        log.warning("%s: %s", crawl.plan.key, note)
    await progress.save(status=StepStatus.COMPLETED, note=note)


class _TargetFinder:
    def __init__(self, engine: Engine, crawl: CrawlRecord, fetcher: Fetcher, source: AuditSource) -> None:
        self._database = engine.database
        self._crawl = crawl
        self._hosts = fetcher.hosts
        self._source = source
        self._filters = Filters(crawl.plan)
        self._variants: Counter[str] = Counter()  # of each address, by query

    async def add_items(self, progress: StepProgress) -> None:
        database, crawl, settings = self._database, self._crawl, self._crawl.plan.settings
        after, note = progress.record.bookmark.get("page", 0), progress.record.bookmark.get("note")
        while pages := await database.aread(steps.items_after, crawl.id, links.STEP, after, _PAGES_PER_CHUNK):
            after, page_ids = pages[-1].id, [page.page_id or 0 for page in pages]
            stored = await database.aread(targets.links_of, page_ids)
            followed = await database.aread(steps.links_of, page_ids)
            kinds = await asyncio.to_thread(self._targets_of, stored, followed)
            uncrawled = await database.aread(targets.unchecked, crawl, list(kinds))
            unknown = await database.aread(steps.unknown, crawl.id, STEP, uncrawled)
            new: list[NewItem] = []
            for url in filter(unknown.__contains__, uncrawled):
                if kinds[url] == "a" and self._is_one_too_many(url):
                    note = note or f"did not check links that seem endless, such as {url}; see max_similar_links"
                elif progress.record.count + len(new) < settings.max_linked_pages:
                    new.append(NewItem(url, {"url": url}))
                else:
                    note = f"checked no more targets than max_linked_pages, which is {settings.max_linked_pages:,}"
            await progress.save(new, bookmark={"page": after, "note": note})

    def _targets_of(self, pages: Iterable[PageLinks], followed: Mapping[int, Sequence[str]]) -> dict[str, str]:
        """Return each target with its kind. A page that a limit has kept the crawl from is none."""
        kinds: dict[str, str] = {}
        for page in pages:
            if page.final_url and self._hosts.owns(urls.split(page.final_url)):  # or it has redirected to another site
                addresses, _, kinds_here, *_ = link_table.unpack(page.packed)
                kinds.update(zip(addresses, kinds_here, strict=True))
        may_follow = {url for found in followed.values() for url in found}
        return {
            url: kind
            for url, kind in kinds.items()
            if not (url in may_follow and self._source.accepts(url)) and self._may_request(url)
        }

    def _may_request(self, url: str) -> bool:
        is_wanted = self._crawl.plan.options.check_external or self._hosts.owns(urls.split(url))
        return is_wanted and not self._filters.excludes(url) and not belongs_to_cdn(url)

    def _is_one_too_many(self, url: str) -> bool:
        """A faceted search often has nofollow links, with other queries on each of its pages."""
        address, has_query, _ = url.partition("?")
        if not (has_query and self._hosts.owns(urls.split(url))):
            return False
        self._variants[address] += 1
        return self._variants[address] > self._crawl.plan.settings.max_similar_links


class _TargetChecker:
    def __init__(self, engine: Engine, active: ActiveCrawl, fetcher: Fetcher) -> None:
        self._database = engine.database
        self._process_id = engine.heartbeat.id
        self._active = active
        self._crawl = active.crawl
        self._fetcher = fetcher
        self._unsaved: list[TargetStatus] = []
        self._given_up: dict[str, TargetStatus] = {}  # by origin, or each of its links would wait for the same retries
        self._probing = asyncio.Lock()
        self._is_up = False  # as far as is known since the last save

    async def check(self, addresses: Sequence[str]) -> None:
        waiting = iter(addresses)
        try:
            async with in_background(self._keep_saving()), task_group() as workers:
                for _ in range(self._crawl.plan.settings.rate_limit.concurrent + _MAX_WAITING):
                    workers.create_task(self._work(waiting))
        finally:
            await run_to_completion(self._save())

    async def _work(self, waiting: Iterator[str]) -> None:
        for url in waiting:
            self._unsaved.append(await self._status_of(url))
            self._active.checked_targets += 1

    async def _status_of(self, url: str) -> TargetStatus:
        address = urls.split(url)
        if known := self._given_up.get(address.origin):
            return replace(known, url=url)
        is_allowed = False
        try:
            await self._fetcher.check_allowed(url)
            is_allowed = True
            response = await self._request(url)
        except RefusedError as refusal:
            return _status(url, refusal.response, str(refusal), refusal.kind)
        except RobotsUnreachableError as error:
            if not is_allowed and self._fetcher.hosts.is_home(address):
                await self._raise_if_down()
            # A host that does not answer has broken links. One whose robots.txt fails has only unknown ones.
            status = TargetStatus(url, error=str(error), error_kind=error.fault or ErrorKind.ROBOTS)
            return status if is_allowed else self._given_up.setdefault(address.origin, status)
        except FetchError as error:
            if looks_down(error) and self._fetcher.hosts.is_home(address):
                await self._raise_if_down()
            elif error.response and error.response.status == 429 and not error.response.redirects:
                cause = f"not requested, since {url} returned {error}"
                self._given_up[address.origin] = TargetStatus(url, error=cause, error_kind=ErrorKind.RATE_LIMIT)
            return _status(url, error.response, str(error), error.kind)
        if found := find_error_redirect(url, response.url):
            return _status(url, response, found.cause, found.kind)
        return _status(url, response)

    async def _request(self, url: str) -> Response:
        download = await self._fetcher.download(url, _NO_BODY)
        download.body.close()
        return download.response

    async def _raise_if_down(self) -> None:
        """Probe a page that has worked, or an outage would be reported as a site full of broken images."""
        async with self._probing:
            if self._is_up or not (url := await self._database.aread(batches.latest_done_url, self._crawl.site_id)):
                return
            try:
                await self._request(url)
            except (FetchError, RefusedError) as error:
                if isinstance(error, FetchError) and looks_down(error):
                    raise SiteError(f"the site is down: {url} has failed with: {error}") from None
            self._is_up = True

    async def _keep_saving(self) -> None:
        while True:
            await asyncio.sleep(_SAVE_INTERVAL)
            await run_to_completion(self._save())

    async def _save(self) -> None:
        self._is_up = False
        if unsaved := self._unsaved[:]:
            await self._database.awrite(targets.save, self._crawl, self._process_id, unsaved)
            del self._unsaved[: len(unsaved)]


def _status(url: str, response: Response | None, error: str | None = None, kind: str | None = None) -> TargetStatus:
    if response is None:
        return TargetStatus(url, error=error, error_kind=kind)
    is_shut = kind == ErrorKind.ROBOTS or (kind == ErrorKind.HTTP and response.status in (401, 403))
    if is_shut and (login := find_login_redirect(url, response.url)):
        error, kind = login.cause, login.kind
    return TargetStatus(url, response.url, response.redirects, response.status, error, kind, response.redirect_status)
