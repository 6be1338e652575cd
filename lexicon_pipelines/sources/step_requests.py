"""Builds a step's request for one input from its templates, and adds a scrape step's fields to a row."""

import asyncio
import hashlib
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import orjson

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import SiteError, UrlError
from lexicon_pipelines.base.limits import MAX_DOCUMENT_BYTES
from lexicon_pipelines.base.session_ids import without_session_id
from lexicon_pipelines.config import templates
from lexicon_pipelines.config.plan import Plan
from lexicon_pipelines.config.steps import Method, Step, resolve_variables
from lexicon_pipelines.config.targets import parse_target
from lexicon_pipelines.config.templates import (
    LookUp,
    Reference,
    as_text,
    fill_header,
    fill_json,
    fill_text,
    fill_url,
    references,
)
from lexicon_pipelines.extract.page import Values
from lexicon_pipelines.extract.text import tidy
from lexicon_pipelines.net.downloads import BodyOptions
from lexicon_pipelines.net.fetcher import Fetcher
from lexicon_pipelines.net.messages import FetchError, RefusedError, RequestOptions
from lexicon_pipelines.net.retries import is_retryable
from lexicon_pipelines.net.secrets import placeholder, secrets_of, variables_read_by
from lexicon_pipelines.output import folder
from lexicon_pipelines.output.folder import SiteFolder
from lexicon_pipelines.runtime.extraction_pool import ExtractionError
from lexicon_pipelines.sources.filters import check_fetchable
from lexicon_pipelines.store import steps
from lexicon_pipelines.store.batches import StoredPage
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.database import Database

log = logging.getLogger(__name__)

_FORM = "application/x-www-form-urlencoded"
_JSON = "application/json"
_DOCUMENT = BodyOptions(MAX_DOCUMENT_BYTES)
_MAX_DOCUMENTS = 100  # for one page


class TemplateValues:
    """Holds the values that a workflow's templates can refer to, and reports those that are missing."""

    def __init__(self, plan: Plan, seed_url: str, started_at: datetime, counts: Mapping[str, int]) -> None:
        self.plan = plan
        self.seed_url = seed_url
        self.secrets = secrets_of(plan)
        built_in = {"seed_url": seed_url, "key": plan.key, "date": str(started_at.date())}
        self._sources: dict[str, Mapping[str, Any]] = {
            "variables": resolve_variables(plan.settings.variables, plan.options.variables),
            "ENV": variables_read_by(plan),
            "metadata": built_in | {"started_at": started_at.isoformat()} | plan.options.metadata,
            "steps": {name: {"count": count} for name, count in counts.items()},
        }
        self._warned_of: set[Reference] = set()

    def look_up_in(self, *, may_lack_input: bool = False, **sources: Mapping[str, Any]) -> LookUp:
        def look_up(reference: Reference) -> Any:
            value = _get_nested((self._sources | sources).get(reference.source, {}), reference.name)
            if value is not None or reference.default is not None:
                return reference.default if value is None else value
            if reference.source != "pagination" and not (may_lack_input and reference.source == "input"):
                self._note_missing(reference, sources.get("input", {}).get("url"))
            return None

        return look_up

    def _note_missing(self, reference: Reference, url: str | None) -> None:
        problem = f"{reference} has no value" + (f" for {url}" if url and reference.source == "input" else "")
        if self.plan.settings.missing_variables == "error":
            raise SiteError(f"{problem}; give it a default, or leave such items out with `when`", retryable=False)
        if reference not in self._warned_of:
            self._warned_of.add(reference)
            log.warning("%s: %s, and is left empty", self.plan.key, problem)


def _get_nested(values: Any, name: str) -> Any:
    """Return the value at a dotted name. A dot leads into an object, unless it is part of a key."""
    if not isinstance(values, Mapping):
        return None
    outer, dot, inner = name.partition(".")
    return values.get(name) if name in values or not dot else _get_nested(values.get(outer), inner)


@dataclass(frozen=True)
class StepRequest:
    """Fills in a step's templates for one `item`, which an earlier step has found or which holds the seed."""

    step: Step
    values: TemplateValues
    item: Mapping[str, Any]

    @property
    def is_wanted(self) -> bool:
        look_up = self.values.look_up_in(input=self.item, may_lack_input=True)
        return self.step.when is None or templates.evaluate_condition(self.step.when, look_up)

    def url(self, template: str | None = None, page: int | None = None, cursor: object = None) -> str:
        """Return the URL to request, or raise UrlError."""
        own = self.item.get("url")
        if (template := template or self.step.url) is None:
            if not own:
                raise UrlError(f"an item has no URL; give the step {self.step.name} a `url`")
            return str(own)
        plan = self.values.plan

        def hide(reference: Reference) -> str | None:
            """Return a secret's placeholder. A value in the path is no secret, unless the plan came through the API."""
            is_secret = plan.is_untrusted or reference not in references(template.partition("?")[0])
            is_known = reference.source == "ENV" and reference.name in self.values.secrets.in_urls
            return placeholder(reference.name) if is_secret and is_known else None

        if not (filled := fill_url(template, self._look_up(page, cursor), hide)):
            raise UrlError(f"{template} comes out empty")
        return urls.normalise(filled, self.item.get("final_url") or own or self.values.seed_url)

    def options(self, page: int | None = None, cursor: object = None) -> RequestOptions:
        step, look_up = self.step, self._look_up(page, cursor)
        headers = {"accept": _JSON} if step.method is Method.API else {}
        headers |= {name: fill_header(value, look_up) for name, value in step.headers.items()}
        body = b""
        if step.body is not None:
            body = _encoded(fill_json(step.body, look_up), headers.setdefault("content-type", _JSON))
        return RequestOptions(
            method=step.http_method or ("GET" if step.body is None else "POST"),
            headers=headers,
            body=body,
            origin=self.configured_origin(),
            renders=step.method is Method.BROWSER or (step.method is Method.HTTP and self.values.plan.settings.render),
            wait_for=step.wait_for,
        )

    def fields(self) -> dict[str, str]:
        look_up = self.values.look_up_in(input=self.item, may_lack_input=True)
        filled = {name: tidy(fill_text(template, look_up)) for name, template in self.step.fields.items()}
        return {name: text for name, text in filled.items() if text}

    @property
    def digest(self) -> str:
        """Hash the values that shape the row, so that the page is fetched again when a listing shows another price."""
        look_up = self.values.look_up_in(input=self.item, may_lack_input=True)
        read = references([self.step.headers, self.step.body, self.step.fields])
        values = [look_up(reference) for reference in read if reference.source != "ENV"]
        return hashlib.blake2b(orjson.dumps(values), digest_size=8).hexdigest() if values else ""

    def configured_origin(self) -> str | None:
        """Return the origin of the step's `url`, unless the content of a page can influence it."""
        prefix = (self.step.url or "").partition("${input.")[0]
        is_whole = prefix == self.step.url or "/" in prefix.partition("://")[2] or prefix.startswith("${")
        if not prefix or not is_whole:
            return None
        try:
            return urls.split(StepRequest(self.step, self.values, {}).url(prefix, self.step.pagination.start)).origin
        except UrlError:
            return None

    def _look_up(self, page: int | None, cursor: object) -> LookUp:
        return self.values.look_up_in(input=self.item, pagination={"current_page": page, "cursor": cursor})


def _encoded(body: Any, content_type: str) -> bytes:
    if content_type.lower().startswith(_FORM) and isinstance(body, dict):
        return urlencode({name: as_text(value) for name, value in body.items()}).encode()
    return orjson.dumps(body)


async def load_template_values(database: Database, crawl: CrawlRecord) -> TemplateValues:
    assert crawl.scope is not None
    counts = {name: record.count for name, record in (await database.aread(steps.of_crawl, crawl.id)).items()}
    seed_url = parse_target(crawl.plan.targets[0]).at(crawl.scope.origin)
    return TemplateValues(crawl.plan, seed_url, crawl.started_at, counts)


async def step_requests_for(
    database: Database, crawl: CrawlRecord, step: Step | None, pages: Sequence[StoredPage]
) -> dict[int | None, StepRequest]:
    """Return the step's request for each page, by the page's id."""
    if step is None:
        return {}
    values = await load_template_values(database, crawl)
    inputs = await database.aread(steps.data_of, crawl.id, step.name, pages)
    return {page_id: StepRequest(step, values, data) for page_id, data in inputs.items()}


def check_required(step: Step, values: Values) -> None:
    found = values | {"documents": None} | values["fields"]  # a document counts only once it is saved
    if missing := [name for name in step.required if not found.get(name)]:
        raise ExtractionError(f"the page lacks the required {', '.join(missing)}")


class Scraper:
    """Completes the rows of a scrape step with their custom fields and documents."""

    def __init__(self, plan: Plan, fetcher: Fetcher) -> None:
        self._key = plan.key
        self._fetcher = fetcher
        self._folder = SiteFolder(plan.output, plan.key)
        self._saved: dict[str, str | None] = {}  # many pages link to the same terms and conditions
        self._retry = plan.settings.retry
        self.retryable_documents: set[str] = set()
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def fields_of(self, request: StepRequest, url: str, values: Values) -> dict[str, str]:
        """Return the row's custom fields, and save its documents. Raise for a page that lacks a required field."""
        earlier = request.item.get("row_fields") if request.item.get("url") == url else None
        fields: dict[str, str] = (earlier or {}) | request.fields() | values["fields"]
        if paths := await self._save_documents(url, values.get("documents", ())):
            fields["documents"] = "; ".join(paths)
        check_required(request.step, values | {"fields": fields})
        return fields

    async def _save_documents(self, page: str, documents: Sequence[str]) -> list[str]:
        if len(documents) > _MAX_DOCUMENTS:
            log.warning("%s: %s links to more than the limit of %d documents", self._key, page, _MAX_DOCUMENTS)
        for url in documents[:_MAX_DOCUMENTS]:
            async with self._locks[url]:
                if url not in self._saved:
                    self._saved[url] = await self._save_document(url)
        return [path for url in documents[:_MAX_DOCUMENTS] if (path := self._saved[url])]

    async def _save_document(self, url: str) -> str | None:
        try:
            await check_fetchable(self._fetcher, url)
            download = await self._fetcher.download(url, _DOCUMENT)
        except (FetchError, RefusedError) as error:
            log.warning("%s: the document %s is not saved: %s", self._key, url, error)
            if is_retryable(error, self._retry):
                self.retryable_documents.add(url)
            return None
        with download.body as body:
            return await asyncio.to_thread(folder.save_document, self._folder, without_session_id(url), body)
