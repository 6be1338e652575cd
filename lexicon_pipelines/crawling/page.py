"""Takes one page from its URL to its result: the request, its retries and the extraction."""

import asyncio
import re
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import formatdate
from functools import partial

from lexicon_pipelines.base.compression import GZIP_MAGIC
from lexicon_pipelines.base.errors import ErrorKind, SiteError, WaitTooLongError
from lexicon_pipelines.base.limits import MAX_PAGE_BYTES
from lexicon_pipelines.base.session_ids import without_session_id
from lexicon_pipelines.config.plan import Plan
from lexicon_pipelines.config.steps import Method, Step
from lexicon_pipelines.crawling.outage import OutageDetector, WallDetector
from lexicon_pipelines.crawling.raw_pages import RAW_PAGE_FORMAT, RawPage
from lexicon_pipelines.crawling.rules import PageRules
from lexicon_pipelines.crawling.user_extractors import UserExtraction
from lexicon_pipelines.extract.error_pages import ErrorPage, find_error_redirect, find_login_redirect
from lexicon_pipelines.extract.extractors import extract_gzipped_response, extract_response
from lexicon_pipelines.extract.metadata import Metadata
from lexicon_pipelines.extract.page import ExtractOptions, Values, is_pdf
from lexicon_pipelines.net.downloads import PAGE, PAGE_OR_PDF, BodyOptions, decoded, is_html, may_be_html
from lexicon_pipelines.net.fetcher import MAX_REDIRECT_PAGE_BYTES, Fetcher, Validators
from lexicon_pipelines.net.messages import FetchError, RefusedError, RequestOptions, Response, cache_status
from lexicon_pipelines.net.retries import is_retryable, with_retries
from lexicon_pipelines.net.robots import header_rules
from lexicon_pipelines.net.secrets import secrets_of
from lexicon_pipelines.net.walls import BotWallError, WrongPageError
from lexicon_pipelines.output.folder import SiteFolder, save_page
from lexicon_pipelines.runtime.engine import Engine
from lexicon_pipelines.runtime.extraction_pool import ExtractionError, TooSlowError
from lexicon_pipelines.runtime.extraction_process import Task
from lexicon_pipelines.sources.filters import check_fetchable
from lexicon_pipelines.sources.step_requests import Scraper, StepRequest
from lexicon_pipelines.store.batches import StoredPage
from lexicon_pipelines.store.provenance import UserResults
from lexicon_pipelines.store.results import Attempt, Content, PageResult
from lexicon_pipelines.store.states import PageStatus

_MAX_SLOW_PAGES = 3
_SMALL_BODY_BYTES = 512 * 1024

_RAW_PAGE, _USER_RESULTS = "raw_page", "user_results"
_JSON = BodyOptions(MAX_PAGE_BYTES)
_TYPES_OF_A_BARE_ERROR = ("", "text/html", "text/plain", "application/json")  # of the last two, no body is read
_MAX_BARE_ERROR_BYTES = 2048
# Tags with nothing in them, or text with no more markup than PHP gives its errors.
_NO_DOCUMENT = re.compile(
    rb"(?:\s|<(?:!doctype|/?html|/?head|/?body)\b[^<>]*>)*+|(?:[^<\x00-\x08\x0e-\x1f]|</?br?(?: ?/)?>)*+", re.IGNORECASE
)
_ENCODING_SUFFIX = re.compile(r'-(?:gzip|br)"$')


class PageFetcher:
    """Fetches and extracts the pages of one crawl or, with a step, the pages that this step scrapes."""

    def __init__(
        self,
        plan: Plan,
        fetcher: Fetcher,
        engine: Engine,
        outage: OutageDetector,
        walls: WallDetector,
        step: Step | None = None,
    ) -> None:
        self._plan = plan
        self._fetcher = fetcher
        self._pool = engine.pool_for(plan)
        self._pdf_pool = engine.pdf_pool
        self._outage = outage
        self._walls = walls
        self._slow_pages = 0
        # A small body, whose permit has been released, may decompress to a huge one.
        self._decompressing = asyncio.Semaphore(plan.settings.rate_limit.concurrent)
        self._request_options = RequestOptions(renders=plan.settings.render)
        self._rules = PageRules.of(plan, step, hosts=fetcher.hosts)
        self._users = UserExtraction(engine.user_pools, *self._rules.user_extractors)
        self._scraper = Scraper(plan, fetcher)
        self._body_options = _body_options_for(plan, step)

    async def fetch(
        self,
        page: StoredPage,
        permits: asyncio.Semaphore,
        deliver: Callable[[PageResult], None],
        *,
        is_suspect: bool,
        step_request: StepRequest | None = None,
    ) -> None:
        """Fetch the page, with retries, and pass its result to `deliver`.

        The caller has taken one of the `permits` for the first attempt. None is held while a retry waits. A suspect
        page has failed or lost its worker before, so it is extracted in a process by itself.
        """
        attempts: list[Attempt] = []
        responses_before = self._outage.responses  # updated after the first attempt, which may wait long to start
        has_permit = True

        def release_permit() -> None:
            nonlocal has_permit
            if has_permit:
                has_permit = False
                permits.release()

        async def attempt() -> Content | None:
            nonlocal responses_before, has_permit
            if is_retry := bool(attempts):
                has_permit = await permits.acquire()
            try:
                await check_fetchable(self._fetcher, page.url)
                return await self._request(page, attempts, is_suspect, step_request, release_permit)
            finally:
                release_permit()
                if not is_retry:
                    responses_before = self._outage.responses

        try:
            content = await with_retries(attempt, page.url, self._plan.settings.retry)
        except RefusedError as refusal:
            if refusal.response and (login := find_login_redirect(page.url, refusal.response.url)):
                deliver(PageResult(page, PageStatus.FAILED, attempts, None, login.cause, login.kind))
            else:
                deliver(PageResult(page, PageStatus.SKIPPED, attempts, error=str(refusal), error_kind=refusal.kind))
        except ExtractionError as error:
            deliver(PageResult(page, PageStatus.FAILED, attempts, None, str(error), ErrorKind.EXTRACTION, True))
            self._slow_pages += isinstance(error, TooSlowError)
            if self._plan.has_untrusted_selectors and self._slow_pages >= _MAX_SLOW_PAGES:
                cause = f"its selectors took too long on {self._slow_pages} pages; simplify them"
                raise SiteError(cause, retryable=False) from None
        except BotWallError as error:
            deliver(PageResult(page, PageStatus.FAILED, attempts, None, str(error), error.kind, retryable=True))
            await self._walls.note_wall(page, error)
        except FetchError as error:
            self._walls.note_page()
            may_pass = isinstance(error, WrongPageError) and error.kind is ErrorKind.HTTP
            retryable = may_pass or is_retryable(error, self._plan.settings.retry)
            failed = PageResult(page, PageStatus.FAILED, attempts, None, str(error), error.kind, retryable)
            await self._outage.handle_failure(failed, error, responses_before, deliver)
        except (SiteError, asyncio.CancelledError) as error:
            caused_the_wait = isinstance(error, WaitTooLongError) and error.url in (page.url, page.final_url)
            if attempts or caused_the_wait:
                goes_last = caused_the_wait or bool(attempts[-1].error or page.retryable)
                deliver(PageResult(page, PageStatus.PENDING, attempts, retryable=goes_last))
            raise
        else:
            self._walls.note_page()
            deliver(PageResult(page, PageStatus.DONE, attempts, content))

    async def _request(
        self,
        page: StoredPage,
        attempts: list[Attempt],
        is_suspect: bool,
        step_request: StepRequest | None,
        release_permit: Callable[[], None],
    ) -> Content | None:
        """Make one attempt. Return None for a page that the server says has not changed."""
        options = step_request.options() if step_request else self._request_options
        earlier_attempts = len(attempts)
        step_digest = step_request.digest if step_request else ""
        validators = self._validators(page, step_digest) if options.method == "GET" else None
        try:
            async with self._fetcher.get(page.url, self._body_options, validators, options) as download:
                response = download.response
                attempts.append(_attempt(response))
                self._outage.note_response(response)
                self._check_response(page, response, options)
                if response.status == 304:
                    return None
                rules = self._rules.for_page(page.url, response.url)
                with download.body:
                    body = download.body.read()
                if response.status == 202 and not body and may_be_html(response):
                    raise WrongPageError(f"{response.status_line}, with no page", ErrorKind.HTTP, response)
                if page.has_title and self._body_options is not _JSON and _is_no_document(response, body):
                    cause = f"{response.status_line}, with nothing or a bare message in place of the page"
                    raise WrongPageError(cause, ErrorKind.HTTP, response)
                isolated = is_suspect or self._rules.are_slow or self._plan.has_untrusted_selectors
                # The next request need not wait for a quick extraction. A step may have documents to download.
                if not (isolated or step_request) and self._is_quick(body):
                    release_permit()
                values = await self._extract(page, response, body, rules.options, isolated)
                if isinstance(values, ErrorPage):
                    raise _error_for(values, response)
        except FetchError as error:
            attempts[earlier_attempts:] = [_attempt(error.response, error)]
            self._outage.note_failure(error)
            refused = error.response if error.kind is ErrorKind.HTTP else None
            if refused and refused.status in (401, 403) and (login := find_login_redirect(page.url, refused.url)):
                raise _error_for(login, refused) from None
            raise
        except RefusedError as refusal:
            if refusal.response:
                attempts.append(_attempt(refusal.response))
            raise
        digest = rules.row_digest(step_digest)
        user_results = values.pop(_USER_RESULTS, None) or self._users.nothing()
        raw: RawPage | None = values.pop(_RAW_PAGE, None)
        if step_request:
            own_fields = values["fields"]
            try:
                values["fields"] = await self._scraper.fields_of(step_request, page.url, values)
            except ExtractionError as error:  # the field that it requires may be that of a failed extractor
                raise ExtractionError("; ".join([str(error), *user_results.errors.values()])) from None
            raw = raw and raw.of_step(step_request.step, [name for name in values["fields"] if name not in own_fields])
            if not self._scraper.retryable_documents.isdisjoint(values.get("documents", ())):
                digest = ""  # which makes the page due again
        values = dict.fromkeys(self._rules.columns) | values
        return _content(response, values, digest, rules.extracted_by, self._rules.audited_by, raw, user_results)

    def _check_response(self, page: StoredPage, response: Response, options: RequestOptions) -> None:
        """Raise if the status or the redirects show that the response is not the page."""
        if response.status == 206 and "range" not in map(str.lower, (*self._plan.settings.headers, *options.headers)):
            raise WrongPageError(f"{response.status_line}, though no range was requested", ErrorKind.HTTP, response)
        is_a_page = options.method == "GET" and self._body_options is not _JSON  # a form may lead anywhere
        if is_a_page and (found := find_error_redirect(page.url, response.url)):
            body_is_judged = response.status == 200 and response.media_type == "text/html"
            if not (found.is_provisional and body_is_judged):
                raise _error_for(found, response)

    def _is_quick(self, body: bytes) -> bool:
        has_room = self._pool.has_room and self._pdf_pool.has_room and self._users.has_room
        return len(body) <= _SMALL_BODY_BYTES and has_room and not self._plan.settings.store_html

    def _validators(self, page: StoredPage, step_digest: str) -> Validators | None:
        """Return the headers of a conditional request, unless the page has to be extracted again anyway."""
        options = self._plan.options
        if options.full or options.warm or page.final_url is None or not (page.etag or page.last_modified):
            return None
        rules = self._rules.for_page(page.url, page.final_url)
        if page.rules_digest != rules.expected_digest(page.rules_digest, step_digest):
            return None
        if not self._rules.columns.issubset((page.added_columns or "").split()):  # a 304 would leave them empty
            return None
        if options.audit and page.audited_by != self._rules.audited_by:  # its links and facts may be of another body
            return None
        headers = {"if-none-match": page.etag and _both_spellings(page.etag), "if-modified-since": page.last_modified}
        if page.status != PageStatus.DONE:  # a 304 for an error page would bring the old values back
            if not (page.retryable and page.etag):
                return None
            del headers["if-modified-since"]  # which any older file satisfies
        return Validators(page.final_url, {name: value for name, value in headers.items() if value})

    async def _extract(
        self, page: StoredPage, response: Response, body: bytes, options: ExtractOptions, isolated: bool
    ) -> Values | ErrorPage:
        headers = response.headers
        if "date" not in headers:  # "3 days ago" is read against it
            headers = {**headers, "date": formatdate(usegmt=True)}
        arguments = (response.url, headers, options, page.url)
        is_last = not (options.documents or self._users)
        extract_in_pool = partial(self._pool.extract, isolated=isolated, finish_on_cancel=is_last)
        is_gzipped = body.startswith(GZIP_MAGIC)
        if is_gzipped and response.media_type == "text/html" and not self._users:
            extracted: Values | ErrorPage | None = await extract_in_pool(
                Task(extract_gzipped_response, body, arguments)
            )
            if extracted is not None:
                return extracted
        async with self._decompressing if is_gzipped else nullcontext():
            body = await decoded(body, response, PAGE) if is_gzipped else body
            suffix = ".json" if options.is_json else ".html"
            if not options.is_json and is_pdf(body, headers):
                if not self._plan.settings.pdf:
                    return vars(Metadata())
                suffix, extract_in_pool = ".pdf", partial(self._pdf_pool.extract, isolated=True)
            elif not options.is_json and not is_html(response, body):
                return vars(Metadata())
            try:
                values: Values | ErrorPage = await extract_in_pool(Task(extract_response, body, arguments))
            except ExtractionError as error:
                await self._store(page, body, suffix)  # it shows why
                if suffix == ".pdf":  # a slow one must not count against the site's selectors
                    raise ExtractionError(str(error)) from None
                raise
            if isinstance(values, ErrorPage):
                return values
            if self._users and suffix == ".html":
                values[_USER_RESULTS] = await self._users.add_to(values, body, response.url, headers)
            if self._plan.settings.store_html:
                await self._store(page, body, suffix)
                final_url = None if response.url == page.url else without_session_id(response.url)
                values[_RAW_PAGE] = RawPage.of(body, suffix, headers, final_url, is_rendered=self._plan.settings.render)
            return values

    async def _store(self, page: StoredPage, body: bytes, suffix: str) -> None:
        if self._plan.settings.store_html:
            folder = SiteFolder(self._plan.output, self._plan.key)
            await asyncio.to_thread(save_page, folder, page.url, body, suffix)


def _error_for(found: ErrorPage, response: Response) -> WrongPageError:
    if found.kind is ErrorKind.BOT_WALL:
        return BotWallError(found.cause, response)
    return WrongPageError(found.cause, found.kind, response)


def _is_no_document(response: Response, body: bytes) -> bool:
    """Recognise what a crashed script or a proxy sends with status 200. It may be right for a URL that had no page."""
    is_small = response.media_type in _TYPES_OF_A_BARE_ERROR and len(body) <= _MAX_BARE_ERROR_BYTES
    return is_small and _NO_DOCUMENT.fullmatch(body) is not None


def _both_spellings(etag: str) -> str:
    """Apache adds the encoding to the tag that it sends, but compares a request's tags with the plain one."""
    plain = _ENCODING_SUFFIX.sub('"', etag)
    return etag if plain == etag else f"{etag}, {plain}"


def _body_options_for(plan: Plan, step: Step | None) -> BodyOptions:
    if step and step.method is Method.API:
        return _JSON
    page = PAGE_OR_PDF if plan.settings.pdf else PAGE
    if plan.options.warm:
        return replace(page, drains=True)
    needs_markup = plan.needs_browser or plan.settings.store_html or secrets_of(plan).redacted
    # Most pages go to an extraction process, and gzipped they are a fifth of the size. A small one may only redirect.
    return page if needs_markup else replace(page, keeps_gzip_from=MAX_REDIRECT_PAGE_BYTES)


def _attempt(response: Response | None, error: FetchError | None = None) -> Attempt:
    now, cause = datetime.now(UTC), str(error) if error else None
    if response is None:
        return Attempt(now, error=cause)
    elapsed_ms, cache = round(response.elapsed_ms, 2), cache_status(response.headers)
    return Attempt(
        now, response.url, response.redirect_status, response.status, elapsed_ms, cache, cause, response.redirects
    )


def _content(
    response: Response,
    values: Values,
    rules_digest: str,
    extracted_by: str,
    audited_by: str | None,
    raw: RawPage | None,
    user_results: UserResults,
) -> Content:
    headers, described = response.headers, RAW_PAGE_FORMAT.dump(raw) if raw else None
    values = with_header_rules(values, headers)
    etag, last_modified = _validator(headers.get("etag")), _validator(headers.get("last-modified"))
    return Content(
        values,
        response.media_type or None,
        etag,
        last_modified,
        rules_digest,
        described,
        extracted_by,
        audited_by,
        user_results,
    )


def with_header_rules(values: Values, headers: Mapping[str, str]) -> Values:
    """Add what the response's headers say to what was extracted from its body."""
    rules = header_rules(headers["x-robots-tag"]) if "x-robots-tag" in headers else ()
    if "noindex" in rules or "none" in rules:
        values["noindex"] = True
    if "nofollow" in rules or "none" in rules:
        values["links_to_follow"] = ()
    return values


def _validator(value: str | None) -> str | None:
    return value if value and value.isascii() and value.isprintable() else None
