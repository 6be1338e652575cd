"""Takes one page from its URL to its result, through all of its attempts."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar

from lexicon_pipelines.config.plan import Plan
from lexicon_pipelines.config.steps import Method, Step
from lexicon_pipelines.crawl import responses
from lexicon_pipelines.crawl.admission import check_admitted
from lexicon_pipelines.crawl.extraction_process import Job
from lexicon_pipelines.crawl.extractors import ExtractionError, Extractors, TooSlowError
from lexicon_pipelines.crawl.outage import Outage
from lexicon_pipelines.crawl.page_reading import Findings, Wishes, read_html, read_json, read_packed_html
from lexicon_pipelines.crawl.page_rules import PageRules
from lexicon_pipelines.crawl.scraping import Scraper
from lexicon_pipelines.errors import SiteError, UnwelcomeError
from lexicon_pipelines.extract import Metadata
from lexicon_pipelines.net.answers import Answer, FetchError, RefusedError
from lexicon_pipelines.net.bodies import GZIP_MAGIC, Reading, decoded
from lexicon_pipelines.net.cache_status import cache_status
from lexicon_pipelines.net.calls import Call
from lexicon_pipelines.net.fetcher import Conditions, Fetcher
from lexicon_pipelines.net.retries import may_pass, with_retries
from lexicon_pipelines.output import raw
from lexicon_pipelines.output.folder import SiteFolder
from lexicon_pipelines.store.batches import KnownPage
from lexicon_pipelines.store.results import Attempt, Content, Result
from lexicon_pipelines.store.states import PageStatus
from lexicon_pipelines.workflows.requests import Inquiry
from lexicon_pipelines.workflows.values import secrets_of

T = TypeVar("T")

_MOST_SLOW_PAGES = 3
_SMALL_BODY_BYTES = 512 * 1024


class Visitor:
    def __init__(
        self, plan: Plan, fetcher: Fetcher, extractors: Extractors, outage: Outage, step: Step | None = None
    ) -> None:
        self._plan = plan
        self._fetcher = fetcher
        self._extractors = extractors
        self._outage = outage
        self._slow_pages = 0
        # A small body, whose permit has been handed back, may unpack to a huge one.
        self._unpacking = asyncio.Semaphore(plan.settings.rate_limit.concurrent)
        self._call = Call(renders=plan.settings.render)
        self._rules = PageRules(plan.settings, plan.metadata_rules, step)
        self._scraper = Scraper(plan, fetcher)
        self._reads_json = step is not None and step.method is Method.API
        self._reading = _reading_for(plan, step)

    async def visit(
        self,
        page: KnownPage,
        permits: asyncio.Semaphore,
        deliver: Callable[[Result], None],
        *,
        is_suspect: bool,
        inquiry: Inquiry | None = None,
    ) -> None:
        """The caller has taken the permit for the first attempt. None is held while a retry waits."""
        attempts: list[Attempt] = []
        answers_before = self._outage.answers  # by the end of the first attempt, which may wait long for its turn
        has_permit = True

        def hand_back() -> None:
            nonlocal has_permit
            if has_permit:
                has_permit = False
                permits.release()

        async def attempt() -> Content | None:
            nonlocal answers_before, has_permit
            if is_retry := bool(attempts):
                has_permit = await permits.acquire()
            try:
                await check_admitted(self._fetcher, page.url)
                return await self._request(page, attempts, is_suspect, inquiry, hand_back)
            finally:
                hand_back()
                if not is_retry:
                    answers_before = self._outage.answers

        try:
            content = await with_retries(attempt, page.url, self._plan.settings.retry)
        except RefusedError as refusal:
            deliver(Result(page, PageStatus.SKIPPED, attempts, error=str(refusal)))
        except ExtractionError as error:
            deliver(Result(page, PageStatus.FAILED, attempts, error=str(error), failure_may_pass=True))
            self._slow_pages += isinstance(error, TooSlowError)
            if self._plan.has_untrusted_selectors and self._slow_pages >= _MOST_SLOW_PAGES:
                cause = f"its selectors took too long on {self._slow_pages} pages; simplify them"
                raise SiteError(cause, may_pass=False) from None
        except FetchError as error:
            passing = may_pass(error, self._plan.settings.retry)
            failed = Result(page, PageStatus.FAILED, attempts, error=str(error), failure_may_pass=passing)
            await self._outage.judge(failed, error, answers_before, deliver)
        except (SiteError, asyncio.CancelledError) as error:
            is_the_cause = isinstance(error, UnwelcomeError) and error.url in (page.url, page.final_url)
            if attempts or is_the_cause:
                goes_last = is_the_cause or bool(attempts[-1].error or page.failure_may_pass)
                deliver(Result(page, PageStatus.PENDING, attempts, failure_may_pass=goes_last))
            raise
        else:
            deliver(Result(page, PageStatus.DONE, attempts, content))

    async def _request(
        self,
        page: KnownPage,
        attempts: list[Attempt],
        is_suspect: bool,
        inquiry: Inquiry | None,
        hand_back: Callable[[], None],
    ) -> Content | None:
        call, made = inquiry.call() if inquiry else self._call, len(attempts)
        conditions = self._conditions(page, inquiry) if call.method == "GET" else None
        try:
            async with self._fetcher.get(page.url, self._reading, conditions, call) as fetched:
                attempts.append(_attempt(answer := fetched.answer))
                self._outage.note_answer()
                if answer.status == 304:
                    return None
                rules = self._rules.for_page(page.url, answer.url)
                with fetched.body:
                    body = fetched.body.read()
                apart = is_suspect or rules.wishes.text or self._plan.has_untrusted_selectors
                # The next request need not wait for a quick extraction. An inquiry may have documents to download.
                if not (apart or inquiry) and self._is_quick(body):
                    hand_back()
                findings = await self._read(page, answer, body, rules.wishes, apart)
        except FetchError as error:
            attempts[made:] = [_attempt(error.answer, error)]
            self._outage.note_failure(error)
            raise
        except RefusedError as refusal:
            if refusal.answer:
                attempts.append(_attempt(refusal.answer))
            raise
        if inquiry is None:
            return responses.content_of(answer, findings, rules.digest)
        metadata = await self._scraper.completed(inquiry, page.url, findings.metadata, findings.documents)
        is_whole = self._scraper.worth_another_try.isdisjoint(findings.documents)
        digest = rules.digest + inquiry.digest if is_whole else ""  # which makes the page due again
        return responses.content_of(answer, replace(findings, metadata=metadata), digest)

    def _is_quick(self, body: bytes) -> bool:
        return len(body) <= _SMALL_BODY_BYTES and self._extractors.has_room and not self._plan.settings.store_html

    def _conditions(self, page: KnownPage, inquiry: Inquiry | None) -> Conditions | None:
        options = self._plan.options
        if options.full or options.warm or page.final_url is None or not (page.etag or page.last_modified):
            return None
        if page.rules_digest != self._rules.digest_for(page, inquiry):
            return None
        validators = {"if-none-match": page.etag, "if-modified-since": page.last_modified}
        return Conditions(page.final_url, {name: value for name, value in validators.items() if value})

    async def _read(self, page: KnownPage, answer: Answer, body: bytes, wishes: Wishes, apart: bool) -> Findings:
        if not body.startswith(GZIP_MAGIC):
            return await self._read_unpacked(page, answer, body, wishes, apart)
        if answer.media_type == "text/html" and (
            found := await self._extract(read_packed_html, answer, body, wishes, apart)
        ):
            return found
        async with self._unpacking:
            return await self._read_unpacked(page, answer, await decoded(body, answer, responses.PAGE), wishes, apart)

    async def _read_unpacked(
        self, page: KnownPage, answer: Answer, body: bytes, wishes: Wishes, apart: bool
    ) -> Findings:
        plan = self._plan
        if not self._reads_json and not responses.is_html(answer, body):
            return Findings(Metadata())
        read, suffix = (read_json, ".json") if self._reads_json else (read_html, ".html")
        if plan.settings.store_html:
            await asyncio.to_thread(raw.save_page, SiteFolder(plan.output, plan.key), page.url, body, suffix)
        return await self._extract(read, answer, body, wishes, apart)

    async def _extract(self, read: Callable[..., T], answer: Answer, body: bytes, wishes: Wishes, apart: bool) -> T:
        job = Job(read, body, (answer.url, answer.headers.get("content-type"), wishes))
        return await self._extractors.extract(job, apart=apart, outlasts_a_stop=not wishes.documents)


def _reading_for(plan: Plan, step: Step | None) -> Reading:
    if step and step.method is Method.API:
        return responses.ANSWER
    if plan.options.warm:
        return responses.PAGE_IN_FULL
    needs_the_markup = plan.needs_a_browser or plan.settings.store_html or secrets_of(plan).unspeakable
    return responses.PAGE if needs_the_markup else responses.PACKED_PAGE


def _attempt(answer: Answer | None, error: FetchError | None = None) -> Attempt:
    now, cause = datetime.now(UTC), str(error) if error else None
    if answer is None:
        return Attempt(now, error=cause)
    elapsed_ms = round(answer.elapsed_ms, 2)
    return Attempt(
        now, answer.url, answer.redirect_status, answer.status, elapsed_ms, cache_status(answer.headers), cause
    )
