"""Reads one listing from a page to its end, and decides which page comes next."""

import logging
import re
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, replace

import orjson

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import SiteError, UrlError
from lexicon_pipelines.base.limits import MAX_PAGE_BYTES
from lexicon_pipelines.base.logs import STEPS
from lexicon_pipelines.base.session_ids import without_session_ids
from lexicon_pipelines.base.stored_json import JsonFormat
from lexicon_pipelines.config.rules import selectors_of
from lexicon_pipelines.config.steps import CURRENT_PAGE, CURSOR, LINKS, Method
from lexicon_pipelines.extract.listings import ItemData, ListingPage, ListingSelectors, read_listing
from lexicon_pipelines.extract.pagination import NextPage, find_parameter, increment_url, page_number, with_parameter
from lexicon_pipelines.extract.words import pagination as words
from lexicon_pipelines.net.downloads import BodyOptions
from lexicon_pipelines.net.fetcher import Fetcher
from lexicon_pipelines.net.messages import FetchError, RefusedError, Response
from lexicon_pipelines.net.retries import is_retryable
from lexicon_pipelines.runtime.extraction_pool import ExtractionError, ExtractionPool
from lexicon_pipelines.runtime.extraction_process import Task
from lexicon_pipelines.sources.filters import check_fetchable
from lexicon_pipelines.sources.step_requests import StepRequest

log = logging.getLogger(__name__)

_MAX_EMPTY_PAGES = 3  # in a row
_PLACEHOLDER = 9876543210
_URL_PREFIXES = ("http://", "https://", "/", "./", "../")
_LINK_HEADER = re.compile(r"""<([^<>]*)>[^<]*?\brel\s*=\s*"?(?:[\w ]* )?next\b""", re.IGNORECASE)
_LISTING = BodyOptions(MAX_PAGE_BYTES, accept="text/html,application/xhtml+xml,*/*;q=0.8")


@dataclass(frozen=True)
class ListingPosition:
    """Identifies a page of a listing. It is stored, so that reading can resume there."""

    url: str
    number: int
    cursor: str | int | None = None
    pages_before: int = 0
    was_linked: bool = False  # where pages link to the next, one that does not is the last
    is_a_guess: bool = False


POSITION_FORMAT = JsonFormat(
    ListingPosition,
    {
        "url": "url",
        "number": "number",
        "cursor": "cursor",
        "pages_before": "pages_before",
        "was_linked": "was_linked",
        "is_a_guess": "is_a_guess",
    },
)


class ListingEnd(Exception):  # noqa: N818 - it is not an error
    """Says why a listing ends. The end is suspect when the site has announced more pages than it served."""

    def __init__(self, reason: str, *, is_suspect: bool = False) -> None:
        super().__init__(reason)
        self.is_suspect = is_suspect


class Paginator:
    """Decides which page of a listing comes next, and detects loops and repeated pages."""

    def __init__(self, step_request: StepRequest) -> None:
        self._step_request = step_request
        self._pagination = step_request.step.pagination
        self._variables = step_request.step.request_references
        self._seen_requests: set[int] = set()
        self._seen_pages: set[int] = set()
        self._seen_items: set[int] = set()
        self._empty_pages = 0

    def first(self) -> ListingPosition:
        """Return the page to start from, which is the seed even if that is a later page of the listing."""
        number, seed = self._pagination.start, self._step_request.values.seed_url
        if CURRENT_PAGE in self._variables:
            pattern = re.escape(self._step_request.url(self._pagination.url, _PLACEHOLDER))
            shown = self._step_request.url(page=number) if self._pagination.url else seed
            if (found := re.fullmatch(pattern.replace(str(_PLACEHOLDER), "([0-9]{1,9})"), shown)) and found.groups():
                number = int(found[1])
            elif self._pagination.url and (count := page_number(shown)):
                number = count.value
        return ListingPosition(self._step_request.url(page=number), number)

    def after(self, position: ListingPosition, response: Response, page: ListingPage) -> ListingPosition:
        """Return the next page. Raise ListingEnd if there is none, or UrlError if the pointer to it is not a URL."""
        self._seen_requests |= {self._fingerprint(position), self._fingerprint(replace(position, url=response.url))}
        self._check_for_new_items(position, page)
        following = self._following(position, response, page)
        following = replace(following, url=self._step_request.values.secrets.with_placeholders(following.url))
        if self._fingerprint(following) in self._seen_requests:
            raise ListingEnd(f"its pages go in a circle, back to {following.url}")
        return replace(following, pages_before=position.pages_before + 1)

    def _check_for_new_items(self, position: ListingPosition, page: ListingPage) -> None:
        links = without_session_ids([item["url"] for item in page.items if item["url"]])
        items = frozenset(map(hash, [*links, *(orjson.dumps(item) for item in page.items if not item["url"])]))
        self._empty_pages = 0 if items else self._empty_pages + 1
        if items and hash(items) in self._seen_pages:
            raise ListingEnd("the page repeats an earlier one", is_suspect=bool(page.next_page.has_more))
        if (position.is_a_guess and items <= self._seen_items) or self._empty_pages >= _MAX_EMPTY_PAGES:
            raise ListingEnd("the page has no new links")
        self._seen_pages.add(hash(items))
        self._seen_items |= items

    def _following(self, position: ListingPosition, response: Response, page: ListingPage) -> ListingPosition:
        pagination, next_page = self._pagination, page.next_page
        number = position.number + pagination.step
        is_templated = CURRENT_PAGE in self._variables and CURSOR not in self._variables
        if pagination.next or not is_templated:
            if not pagination.next and (linked := _link_header(response.headers)):
                return ListingPosition(urls.normalise(linked, response.url), number, was_linked=True)
            if next_page.pointer is not None:
                return self._follow_pointer(next_page, position, response, number)
        has_ended = (pagination.next or position.was_linked) and not next_page.has_more
        if has_ended or next_page.has_more is False or not page.items:
            if position.was_linked and not page.items and self._step_request.step.method is not Method.API:
                raise ListingEnd("it has no links, though it was named as the next page", is_suspect=True)
            raise ListingEnd("it is the last page")
        if is_templated:
            return ListingPosition(self._step_request.url(pagination.url, number), number, is_a_guess=True)
        if url := increment_url(response.url, len(page.items)) or increment_url(position.url, len(page.items)):
            return ListingPosition(url, number, is_a_guess=True)
        if next_page.has_more:
            name, value = next_page.next_parameter or ("page", number)
            return ListingPosition(with_parameter(position.url, name, str(value)), number, is_a_guess=True)
        raise ListingEnd("it is the last page")

    def _follow_pointer(
        self, next_page: NextPage, position: ListingPosition, response: Response, number: int
    ) -> ListingPosition:
        pointer, chosen = str(next_page.pointer), self._pagination.cursor_parameter
        if CURSOR in self._variables:
            url = self._step_request.url(self._pagination.url, number, next_page.pointer)
            return ListingPosition(url, number, next_page.pointer, was_linked=True)
        # A cursor may begin with a slash too, but not under a key that names one.
        prefixes = _URL_PREFIXES if next_page.may_be_url else urls.HTTP_PREFIXES
        is_url = "?" in pointer or pointer.startswith(prefixes)
        if self._step_request.step.method is not Method.API or (is_url and not chosen):
            return ListingPosition(urls.normalise(pointer, response.url), number, was_linked=True)
        usual = (*words.OFFSET_PARAMETERS, *words.PAGE_PARAMETERS) if pointer.isdecimal() else ()
        present = find_parameter(position.url, (next_page.parameter.lower(), *words.CURSOR_PARAMETERS, *usual))
        url = with_parameter(position.url, chosen or present or next_page.parameter, pointer)
        return ListingPosition(url, number, was_linked=True)

    def _fingerprint(self, position: ListingPosition) -> int:
        number = position.number if CURRENT_PAGE in self._variables and not position.was_linked else None
        return hash((urls.identity(position.url), position.cursor, number))


def _link_header(headers: Mapping[str, str]) -> str | None:
    found = _LINK_HEADER.search(headers.get("link", "")[:8192])
    return found[1] if found else None


@dataclass(frozen=True)
class ListingResult:
    """Holds the items of one page of a listing, and the position of the next."""

    items: list[ItemData]
    following: ListingPosition | None


class ListingReader:
    """Downloads and extracts a listing page by page. With `is_seed`, the crawl fails if the first page does."""

    def __init__(self, fetcher: Fetcher, pool: ExtractionPool, step_request: StepRequest, *, is_seed: bool) -> None:
        self._fetcher = fetcher
        self._pool = pool
        self._step_request = step_request
        self._is_seed = is_seed
        self._plan = step_request.values.plan
        self._paginator = Paginator(step_request)
        self.unread: str | None = None  # the page at which the listing has broken off

    async def pages(self, resumed: ListingPosition | None) -> AsyncIterator[ListingResult]:
        position: ListingPosition | None = resumed or self._paginator.first()
        while position:
            try:
                response, page = await self._read(position)
            except (FetchError, RefusedError, ExtractionError) as error:
                self._note_failure(position, error)
                return
            STEPS.info("%s: %d links on %s", self._plan.key, len(page.items), position.url)
            position = self._after(position, response, page)
            yield ListingResult(page.items, position)

    async def _read(self, position: ListingPosition) -> tuple[Response, ListingPage]:
        step = self._step_request.step
        await check_fetchable(self._fetcher, position.url)
        options = self._step_request.options(position.number, position.cursor)
        download = await self._fetcher.download(position.url, _LISTING, options)
        response = download.response
        if self._is_seed and not position.pages_before:
            self._fetcher.hosts.record_redirect(response.url)
        fields = {name: selectors_of(rule) for name, rule in step.selectors.items()}
        links = fields.pop(LINKS)
        is_json = step.method is Method.API
        wanted = ListingSelectors(links, fields, step.pagination.next, position.number, is_json)
        with download.body as body:
            task = Task(read_listing, body.read(), (response.url, response.headers, wanted))
        return response, await self._pool.extract(task, isolated=self._plan.has_untrusted_selectors)

    def _after(self, position: ListingPosition, response: Response, page: ListingPage) -> ListingPosition | None:
        key, limit = self._plan.key, self._step_request.step.pagination.max_pages
        try:
            following = self._paginator.after(position, response, page)
        except ListingEnd as end:
            (log.warning if end.is_suspect else STEPS.info)("%s: the listing ends at %s: %s", key, position.url, end)
        except UrlError as error:
            log.warning("%s: the listing ends at %s, whose next page cannot be requested: %s", key, position.url, error)
        else:
            if following.pages_before < limit:
                return following
            log.warning("%s: stopped at pagination.max_pages, which is %d, before %s", key, limit, following.url)
        return None

    def _note_failure(self, position: ListingPosition, error: FetchError | RefusedError | ExtractionError) -> None:
        if self._is_seed and not position.pages_before:
            retryable = isinstance(error, FetchError) and is_retryable(error, self._plan.settings.retry)
            raise SiteError(f"cannot read the seed {position.url}: {error}", retryable=retryable) from None
        is_missing = isinstance(error, FetchError) and error.response and error.response.status == 404
        self.unread = None if position.is_a_guess and is_missing else position.url
        report = log.warning if self.unread else STEPS.info
        report("%s: the listing ends before %s: %s", self._plan.key, position.url, error)
