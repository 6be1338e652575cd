"""Applies today's rules and extractors to a site's raw pages. It makes no request."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from email.utils import format_datetime
from functools import cache, partial

from sqlalchemy import Connection

from lexicon_pipelines.base.errors import LexiconError, OutputError, StoreError
from lexicon_pipelines.base.tasks import in_background, run_to_completion, task_group
from lexicon_pipelines.config.environment import Location
from lexicon_pipelines.config.plan import PLAN_FORMAT, Plan
from lexicon_pipelines.config.steps import Method, Step, StepType
from lexicon_pipelines.crawling.crawler import Crawler, known_sites
from lexicon_pipelines.crawling.kept_settings import describe_kept
from lexicon_pipelines.crawling.page import with_header_rules
from lexicon_pipelines.crawling.planning import CrawlRequest, KnownSite, Origin, resolve_plan
from lexicon_pipelines.crawling.raw_pages import KEPT_HEADERS, RAW_PAGE_FORMAT, RawPage, checksum, recover_encoding
from lexicon_pipelines.crawling.rules import DIGEST_LENGTH, PageRules, request_digest, split_digest
from lexicon_pipelines.crawling.user_extractors import UserExtraction
from lexicon_pipelines.crawling.writing import write_site
from lexicon_pipelines.extract.error_pages import ErrorPage
from lexicon_pipelines.extract.extractors import extract_response
from lexicon_pipelines.extract.metadata import Metadata
from lexicon_pipelines.extract.page import Values
from lexicon_pipelines.net.addresses import SiteHosts
from lexicon_pipelines.output.folder import SiteFolder, load_page
from lexicon_pipelines.runtime.engine import Engine
from lexicon_pipelines.runtime.extraction_pool import ExtractionError, ExtractionPool
from lexicon_pipelines.runtime.extraction_process import Task
from lexicon_pipelines.runtime.machine import usable_cores
from lexicon_pipelines.runtime.stop import StoppedError
from lexicon_pipelines.sources.step_requests import check_required
from lexicon_pipelines.store import crawls, leases, reextraction, sites
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.leases import LeaseLostError
from lexicon_pipelines.store.reextraction import FetchedPage
from lexicon_pipelines.store.results import Content
from lexicon_pipelines.store.states import PageStatus, Role

log = logging.getLogger(__name__)

_PAGES_PER_CORE = 4  # under way at once, so that no process waits for a file
_PAGES_PER_TRANSACTION = 500
_TEXT_PER_TRANSACTION = 2_000_000  # characters
_SAVE_INTERVAL = 1.0
_MAX_DISTINCT_ERRORS = 1000
# What a re-extraction changes in a site's plan. Its targets and options still describe the crawl that was made.
_ADOPTED = ("settings", "metadata_rules", "extractors", "workers", "kept", "config_file", "output", "is_untrusted")


@dataclass
class Reextraction:
    """Says how far the re-extraction of a site has come."""

    key: str
    output: Location | None = None
    reextracted: int = 0
    changed: int = 0
    not_stored: int = 0
    failed: int = 0
    errors: Counter[str] = field(default_factory=Counter)  # of the pages that failed
    error: str | None = None  # of the whole site
    complete_through: datetime | None = None


async def reextract(
    crawler: Crawler, request: CrawlRequest, site_ids: dict[str, int], on_start: Callable[[Reextraction], None]
) -> None:
    """Re-extract the sites one after the other. Each result is handed over at its start, and then filled in."""
    for key, known in (await crawler.database.aread(known_sites, site_ids)).items():
        _plan(crawler, request, key, known)  # a mistake in the config shows before any row changes
    pool = ExtractionPool(max_processes=usable_cores())
    try:
        async with crawler.open(request.config_file) as scheduler:
            for key, site_id in site_ids.items():
                if not crawler.stop.reason:
                    on_start(result := Reextraction(key))
                    await _run_site(crawler, scheduler.engine, pool, request, site_id, result)
    finally:
        await pool.close()


def _plan(crawler: Crawler, request: CrawlRequest, key: str, known: KnownSite) -> Plan:
    """Plan as a crawl with no flags would, but stay in the site's own output unless another is named."""
    last = known.last_crawl and _usual(known.last_crawl.plan)
    output = request.output or (last.output if last else None)
    request = replace(request, targets={key: ()}, origin=Origin.OPERATOR, cleared=["settings"], output=output)
    return resolve_plan(key, request, known, crawler.environment, crawler.load_config)


def _usual(plan: Plan) -> Plan:
    return PLAN_FORMAT.load(plan.usual) if plan.usual else plan


async def _run_site(
    crawler: Crawler, engine: Engine, pool: ExtractionPool, request: CrawlRequest, site_id: int, result: Reextraction
) -> None:
    database, key = engine.database, result.key
    try:
        await _wait_for_site(engine, key, site_id)
        known = (await database.aread(known_sites, [key]))[key]
        plan = _plan(crawler, request, key, known)
        result.output = plan.output
        await crawler.notifier.follow(plan, site_id)
        if known.last_crawl:
            for source in dict.fromkeys(plan.kept.values()):
                log.warning("%s: %s", key, describe_kept(plan.kept, source))
            outputs = [plan.output, *reversed(await database.aread(sites.outputs_of, site_id))]
            chosen = engine.untrusted_pool if plan.has_untrusted_selectors else pool
            extractor = _RawPageExtractor(engine, chosen, plan, known.last_crawl, outputs)
            await _SiteRun(engine, known.last_crawl, plan, extractor, result).run()
            crawler.notifier.send(site_id)
    except StoreError:
        raise
    except LeaseLostError:
        result.error = "the site has been forgotten, or this process was silent for too long"
    except LexiconError as error:
        result.error = str(error)
    finally:
        await database.awrite(leases.release, site_id, Role.PLANNER, engine.heartbeat.id)


async def _wait_for_site(engine: Engine, key: str, site_id: int) -> None:
    has_warned = False
    while not await engine.database.awrite(reextraction.hold_site, site_id, engine.heartbeat.id):
        if not has_warned:
            log.warning("%s: it is being crawled or re-extracted; waiting for that to end", key)
            has_warned = True
        await asyncio.sleep(0.5)
        engine.stop.check()


class _SiteRun:
    """Takes a site's pages through extraction, a few at a time, then saves them and writes the site's files."""

    def __init__(
        self, engine: Engine, last: CrawlRecord, plan: Plan, extractor: "_RawPageExtractor", result: Reextraction
    ) -> None:
        self._engine = engine
        self._crawl = replace(last, plan=plan)
        self._extractor = extractor
        self._result = result
        self._unsaved: list[tuple[FetchedPage, Content]] = []
        self._unsaved_text = 0
        self._saving = asyncio.Lock()

    async def run(self) -> None:
        engine, crawl = self._engine, self._crawl
        try:
            async with in_background(engine.stop.raise_when_set(), self._keep_saving()):
                await self._extract_all()
        except (StoppedError, OutputError) as error:
            self._result.error = str(error)
        await self._save()
        if self._result.reextracted:
            self._result.complete_through = (await write_site(engine, crawl, crawl.plan.output)).complete_through
            if self._result.complete_through is None:
                engine.stop.check()

    async def _extract_all(self) -> None:
        database, site_id = self._engine.database, self._crawl.site_id
        permits = asyncio.Semaphore(_PAGES_PER_CORE * usable_cores())
        async with task_group() as tasks:
            for segment in await database.aread(sites.segment_versions, site_id):
                after_id = 0
                while pages := await database.aread(reextraction.fetched_pages, site_id, segment, after_id):
                    after_id = pages[-1].id
                    for page in pages:
                        await permits.acquire()
                        tasks.create_task(self._extract(page)).add_done_callback(lambda _: permits.release())
                        if len(self._unsaved) >= _PAGES_PER_TRANSACTION or self._unsaved_text >= _TEXT_PER_TRANSACTION:
                            await run_to_completion(self._save())

    async def _extract(self, page: FetchedPage) -> None:
        result = self._result
        try:
            content = await self._extractor.extract(page)
        except ExtractionError as error:
            self._count_failure(page, str(error))
            return
        if content is None:
            result.not_stored += 1
        else:
            self._unsaved.append((page, content))
            self._unsaved_text += content.text_length
            if cause := content.user_results.error:
                self._count_failure(page, cause)

    def _count_failure(self, page: FetchedPage, cause: str) -> None:
        result = self._result
        log.info("%s: %s: %s", result.key, page.url, cause)
        result.failed += 1
        if len(result.errors) < _MAX_DISTINCT_ERRORS or cause in result.errors:
            result.errors[cause] += 1

    async def _keep_saving(self) -> None:
        while True:
            await asyncio.sleep(_SAVE_INTERVAL)
            await run_to_completion(self._save())

    async def _save(self) -> None:
        async with self._saving:
            extracted, self._unsaved, self._unsaved_text = self._unsaved, [], 0
            if extracted:
                changed = await self._engine.database.awrite(self._store, extracted)
                self._result.changed += changed
                self._result.reextracted += len(extracted)

    def _store(self, connection: Connection, extracted: list[tuple[FetchedPage, Content]]) -> int:
        """The settings become the site's with the first rows, so that no crawl undoes even a part of the work."""
        changed = reextraction.save(connection, self._crawl, self._engine.heartbeat.id, extracted)
        if not self._result.reextracted:
            last = crawls.get(connection, self._crawl.id)
            crawls.change_plan(connection, last, _adopting(last.plan, self._crawl.plan))
        return changed


def _adopting(last: Plan, plan: Plan) -> Plan:
    usual = _usual(last)
    options = usual.options.model_copy(update={"settings": plan.options.settings})  # earlier flags are in `kept` now
    adopted = usual.model_copy(update={name: getattr(plan, name) for name in _ADOPTED} | {"options": options})
    return last.model_copy(update={"usual": PLAN_FORMAT.dump(adopted)}) if last.usual else adopted


class _RawPageExtractor:
    """Finds a page's file and extracts it, with what its row says about the fetch."""

    def __init__(
        self, engine: Engine, pool: ExtractionPool, plan: Plan, last: CrawlRecord, outputs: list[Location]
    ) -> None:
        self._database = engine.database
        self._pool = pool
        self._pdf_pool = engine.pdf_pool
        self._users = UserExtraction(engine.user_pools, plan.extractors)
        self._plan = plan
        self._last = last.plan
        self._folders = [SiteFolder(output, plan.key) for output in dict.fromkeys(outputs)]
        hosts = SiteHosts(last.scope.origin, plan.settings.allowed_hosts, last.scope.moved_to) if last.scope else None
        self._rules = cache(partial(_rules, plan, hosts))
        self._last_rules = cache(partial(_rules, last.plan, hosts))

    async def extract(self, page: FetchedPage) -> Content | None:
        """Return None for a page with no file that its row could have come from."""
        if not (found := await self._load(page)):
            return None
        body, raw = found
        step, url = _step(self._plan, raw.step), raw.final_url or page.url
        if raw.step and not (step and (step.method is Method.API) == (raw.suffix == ".json")):
            raise ExtractionError(f"it is from the step {raw.step}, which the site's settings no longer have")
        # What only a request can change stays as it was in the digest, and so leaves the page due.
        page_rules = self._rules(raw.step, render=raw.is_rendered)
        rules = page_rules.for_page(page.url, url)
        if raw.suffix == ".pdf" and not self._plan.settings.pdf:
            values: Values | ErrorPage = vars(Metadata())
        else:
            task = Task[Values | ErrorPage](extract_response, body, (url, raw.headers, rules.options, page.url))
            values = await (self._pdf_pool if raw.suffix == ".pdf" else self._pool).extract(task, isolated=True)
        if isinstance(values, ErrorPage):
            raise ExtractionError(values.cause)
        user_results = self._users.nothing()
        if raw.suffix == ".html":
            user_results = await self._users.add_to(values, body, url, raw.headers, KEPT_HEADERS)
        digest, (stored_digest, of_handed) = rules.digest, split_digest(page.rules_digest)
        if step:
            given = {name: value for name, value in (page.fields or {}).items() if name in raw.step_fields}
            raw = replace(raw, step_fields=tuple(name for name in given if name not in values["fields"]))
            values["fields"] = given | values["fields"]
            check_required(step, values)
            is_current = stored_digest and raw.step_digest == request_digest(step)
            digest = digest + stored_digest[DIGEST_LENGTH:] if is_current else ""
        values = dict.fromkeys(page_rules.columns) | with_header_rules(values, raw.headers)
        described = RAW_PAGE_FORMAT.dump(raw)
        stored = page.content_type, page.etag, page.last_modified, digest + of_handed
        return Content(values, *stored, described, rules.extracted_by, user_results=user_results)

    async def _load(self, page: FetchedPage) -> tuple[bytes, RawPage] | None:
        if not page.raw_page:
            is_from_1_0 = page.raw_page is None and page.added_columns is None
            return await self._load_undescribed(page) if is_from_1_0 and page.status == PageStatus.DONE else None
        raw = RAW_PAGE_FORMAT.load(page.raw_page)
        body = await asyncio.to_thread(self._read, page.url, raw.suffix, raw.checksum)
        return None if body is None else (body, raw)

    async def _load_undescribed(self, page: FetchedPage) -> tuple[bytes, RawPage] | None:
        """Work out from the row what 1.0 did not record."""
        last, used = self._last, page.rules_digest[:DIGEST_LENGTH]

        def was_used(step: str | None, **settings: bool) -> bool:
            return used == self._last_rules(step, **settings).for_page(page.url, page.final_url).digest

        scraping = [step for step in last.steps if step.type is StepType.SCRAPE]
        step = next((step for step in scraping if was_used(step.name, store_html=True)), None)
        if (scraping and not step) or not used:
            return None
        suffix = ".json" if step and step.method is Method.API else ".html"
        if (body := await asyncio.to_thread(self._read, page.url, suffix)) is None:
            return None
        if was_used(None, store_html=False):  # which no longer shows once the site has other settings
            await self._database.awrite(reextraction.mark_raw_page_outdated, page.id)
            return None
        texts, links = await self._database.aread(reextraction.texts_and_links, page)
        encoding = await asyncio.to_thread(recover_encoding, body, texts)
        headers = {
            "content-type": f"{page.content_type or 'text/html'}; charset={encoding}",
            "date": format_datetime(page.fetched_at, usegmt=True),
            "x-robots-tag": ", ".join(["noindex"] * bool(page.noindex) + ["nofollow"] * (links == [])),
        }
        raw = RawPage.of(body, suffix, headers, page.final_url, is_rendered=last.settings.render)
        if step:
            rules = self._last_rules(step.name).for_page(page.url, page.final_url).options.rules
            from_page = {rule.field for rule in rules} - step.fields.keys()
            raw = raw.of_step(step, [name for name in page.fields or () if name not in from_page])
        return body, raw

    def _read(self, url: str, suffix: str, wanted: str | None = None) -> bytes | None:
        """Look in today's output, and then in the site's earlier ones. One of those may be out of reach."""
        for folder in (folders := self._folders):
            try:
                body = load_page(folder, url, suffix)
            except OutputError as error:
                if folder is folders[0]:
                    raise
                if folder in self._folders:
                    self._folders = [each for each in self._folders if each is not folder]
                    log.warning("%s: %s; going on without %s", folder.key, error, folder.output)
                continue
            if body is not None and wanted in (None, checksum(body)):
                return body
        return None


def _step(plan: Plan, name: str | None) -> Step | None:
    return next((step for step in plan.settings.steps if step.name == name and step.type is StepType.SCRAPE), None)


def _rules(plan: Plan, hosts: SiteHosts | None, step: str | None, **settings: bool) -> PageRules:
    site = plan.settings.model_copy(update=settings)
    return PageRules(site, plan.metadata_rules, _step(plan, step), hosts=hosts, named=plan.extractors)
