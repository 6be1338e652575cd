"""Saves what workers have fetched and extracted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import orjson
from sqlalchemy import Connection

from lexicon_pipelines.base.errors import ErrorKind
from lexicon_pipelines.base.session_ids import without_session_id
from lexicon_pipelines.extract.page import Values
from lexicon_pipelines.extract.published import RELATIVE_DATE
from lexicon_pipelines.extract.simhash import MainText
from lexicon_pipelines.store import (
    batches,
    crawls,
    datasets,
    duplicates,
    links_and_facts,
    provenance,
    rule_matches,
    sites,
    statements,
    steps,
)
from lexicon_pipelines.store.batches import StoredPage
from lexicon_pipelines.store.changes import (
    COMPARED,
    Change,
    PageUpdate,
    extracted_values,
    products_digest,
    record_change,
)
from lexicon_pipelines.store.comparison import OTHER_FIELDS, Comparison, with_relative_date
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.models import FetchRow, PageRow, WorkerRow
from lexicon_pipelines.store.provenance import UserResults
from lexicon_pipelines.store.statements import MANY
from lexicon_pipelines.store.states import PageStatus

_OFTEN_TAKEN_BACK = (ErrorKind.HTTP, ErrorKind.SOFT_404, ErrorKind.LOGIN)
_STORED = COMPARED.add_columns(PageRow.error, PageRow.settled_in, PageRow.columns_from_rules, PageRow.audited_by).where(
    PageRow.id.in_(MANY)
)


@dataclass(frozen=True, slots=True)
class Attempt:
    """Describes one request for a page."""

    fetched_at: datetime
    final_url: str | None = None
    redirect_status: int | None = None
    http_status: int | None = None
    response_ms: float | None = None
    cache_status: str | None = None
    error: str | None = None
    redirects: int | None = None


@dataclass(frozen=True, slots=True)
class Content:
    """Holds what a 2xx response says about its page."""

    values: Values
    content_type: str | None
    etag: str | None
    last_modified: str | None
    rules_digest: str
    raw_page: dict[str, Any] | None = None  # describes the file that `store_html` has kept
    extracted_by: str = "{}"  # see comparison.py
    audited_by: str | None = None
    user_results: UserResults = field(default_factory=UserResults)

    @property
    def main_text(self) -> MainText | None:
        return self.values.get("text")

    @property
    def markdown(self) -> str | None:
        return self.values.get("markdown")

    @property
    def text_length(self) -> int:
        copies = 2 if self.values.get("chunks") else 1
        of_users = sum(map(len, self.values["fields"].values())) if self.user_results.owners else 0
        return of_users + (len(self.main_text.text) + copies * len(self.markdown or "") if self.main_text else 0)


@dataclass(frozen=True, slots=True)
class PageResult:
    """Says how the fetch of a page has ended. A `pending` one was cut short, and its row stays as it is."""

    page: StoredPage
    status: PageStatus
    attempts: Sequence[Attempt] = field(default=())  # none when no request was made
    content: Content | None = None  # None keeps what the row has, as after a 304 or a failure
    error: str | None = None
    error_kind: str | None = None
    retryable: bool = False

    @property
    def text_length(self) -> int:
        return self.content.text_length if self.content else 0


def save(
    connection: Connection, crawl: CrawlRecord, results: Sequence[tuple[str, PageResult]], finished: Sequence[str]
) -> None:
    """Store results, each with its claim's token, and close the finished batches. A lost claim changes nothing."""
    moment = sites.tick(connection, crawl.site_id)
    workers = batches.reset_losses(connection, {token for token, _ in results})
    stored = {row.id: row for row in connection.execute(_STORED, {"many": [r.page.id for _, r in results]}).all()}
    results = [(token, r) for token, r in results if token in workers and stored[r.page.id].settled_in != crawl.id]

    updates = [_update(result, stored[result.page.id], crawl.id) for _, result in results]
    if crawl.plan.options.audit:
        links_and_facts.save_facts(connection, updates)
        _spare_scraped_pages(connection, crawl, results, updates)
    elif crawl.plan.options.url_list:
        for update in updates:
            _keep_scraped_fields(update)
    changes = _save_pages(
        connection, crawl, [result for _, result in results], updates, moment, Comparison.of(crawl.plan)
    )

    counts: Counter[str] = Counter()
    pages_by_worker: Counter[str] = Counter()
    for (token, result), update, changed in zip(results, updates, changes, strict=True):
        if result.status is not PageStatus.PENDING:
            counts["settled"] += 1
            counts["new" if update.before.status == PageStatus.PENDING else "changed" if changed else "unchanged"] += 1
            counts["failed"] += result.status is PageStatus.FAILED
            pages_by_worker[workers[token]] += 1
    rule_matches.count_misses(connection, crawl.id, updates)

    history = [_history_row(crawl.id, result.page.url, attempt) for _, result in results for attempt in result.attempts]
    statements.insert_many(connection, FetchRow, history)
    if counts:
        crawls.count(connection, crawl.id, counts)
    for worker_id, pages in pages_by_worker.items():
        statements.increase(connection, WorkerRow, worker_id, {"pages": pages})
    if finished:
        batches.finish(connection, finished)


def _keep_scraped_fields(update: PageUpdate) -> None:
    """A list runs no step, so it would erase a step's fields, and hide their next change from the history."""
    if not update.extracted or OTHER_FIELDS not in (old := orjson.loads(update.before.extracted_by or "{}")):
        return
    new, fields = orjson.loads(update.values["extracted_by"]), update.values["fields"] or {}
    kept = {name: value for name, value in (update.before.fields or {}).items() if f"fields.{name}" not in new}
    digests = {key: digest for key, digest in old.items() if key.partition(".")[0] == OTHER_FIELDS}
    update.values["fields"] = kept | fields
    update.values["extracted_by"] = orjson.dumps(digests | new).decode()


def _spare_scraped_pages(
    connection: Connection, crawl: CrawlRecord, results: list[tuple[str, PageResult]], updates: list[PageUpdate]
) -> None:
    """Keep only the links of a page that a workflow has scraped. An audit runs no step, so it would erase fields."""
    if not (crawl.plan.usual and crawl.plan.usual["settings"].get("steps")):
        return
    for position, ((token, result), update) in enumerate(zip(results, updates, strict=True)):
        if result.content and update.before.rules_digest is not None and update.before.audited_by is None:
            links_and_facts.save_links(connection, [update])
            steps.save_links(connection, crawl.id, {result.page.id: result.content.values.get("links_to_follow", ())})
            without_content = replace(result, content=None)
            results[position] = token, without_content
            updates[position] = _update(without_content, update.before, crawl.id)
            updates[position].values["fetched_at"] = result.page.fetched_at  # or the workflow would take it for fresh


def save_contents(connection: Connection, crawl: CrawlRecord, contents: Sequence[tuple[StoredPage, Content]]) -> int:
    """Store what was extracted without a request, and return the number of pages that have changed."""
    moment = sites.tick(connection, crawl.site_id)
    stored = {row.id: row for row in connection.execute(_STORED, {"many": [page.id for page, _ in contents]}).all()}
    results = [PageResult(page, PageStatus(page.status), content=content) for page, content in contents]
    updates = [
        PageUpdate(
            stored[page.id],
            _content_columns(content, stored[page.id])
            | {"fetched_at": page.fetched_at}
            | (_error_columns(content) if page.status == PageStatus.DONE else {}),
            extracted=content.values,
        )
        for page, content in contents
    ]
    comparison = Comparison.of(crawl.plan, is_reextraction=True)
    return sum(map(bool, _save_pages(connection, crawl, results, updates, moment, comparison)))


def _save_pages(
    connection: Connection,
    crawl: CrawlRecord,
    results: list[PageResult],
    updates: list[PageUpdate],
    moment: datetime,
    comparison: Comparison,
) -> list[dict[str, Change]]:
    """Write the pages' rows, with their texts and their rows in other tables. Return the changes of each."""
    changes = record_change(connection, crawl.site_id, updates, moment, comparison)
    new_texts, to_check = {}, []
    for result, update, changed in zip(results, updates, changes, strict=True):
        if (content := result.content) and ("text_digest" in changed or _has_new_form(update)):
            since = None if _replaces_old_text(update) else update.values.get("fetched_at", moment)
            new_texts[result.page.id] = duplicates.NewText(content.main_text, content.markdown, since)
        elif update.before.text_digest and _may_have_gone_or_moved(result, update):
            to_check.append(result.page.id)
    if new_texts:
        duplicates.replace_texts(connection, crawl.site_id, new_texts)
    duplicates.queue_checks(connection, to_check)
    if extracted := {result.page.id: result.content.values for result in results if result.content}:
        datasets.replace_rows(connection, extracted)
        links_and_facts.save_links(connection, updates)
        if crawl.plan.stores_links:
            steps.save_links(
                connection, crawl.id, {page: found.get("links_to_follow", ()) for page, found in extracted.items()}
            )
    return changes


def _update(result: PageResult, before: Any, crawl_id: int) -> PageUpdate:
    values: dict[str, Any] = {"retryable": result.retryable}
    if result.attempts:
        values["requested_in"] = crawl_id
    if result.status is PageStatus.PENDING:
        return PageUpdate(before, values, shows_in_files=False)
    values |= {"status": result.status, "error": result.error, "error_kind": result.error_kind, "settled_in": crawl_id}
    if before.is_missing:
        values["was_missing"] = result.status is not PageStatus.DONE
    if result.status is not PageStatus.DONE and before.status == PageStatus.DONE:
        values["last_good_url"] = before.final_url
    if result.attempts:
        last = result.attempts[-1]
        final_url = last.final_url
        if final_url and final_url != result.page.url:  # a redirect into a new session is no change
            final_url = without_session_id(final_url)
        values |= {
            "final_url": final_url,
            "redirect_status": last.redirect_status,
            "redirects": last.redirects,
            "http_status": last.http_status,
            "response_ms": last.response_ms,
            "cache_status": last.cache_status,
            "fetched_at": last.fetched_at,
            "fetched_lastmod": result.page.lastmod,
            "failures": (result.page.failures or 0) + 1 if _may_be_taken_back(result) else None,
        }
        if final_url not in (None, result.page.final_url):  # validators hold only for the URL that sent them
            values |= {"etag": None, "last_modified": None}
    if result.content:
        values |= _content_columns(result.content, before)
        if result.content.user_results.errors:
            values |= _error_columns(result.content)
    shows_in_files = bool(result.attempts) or result.error != before.error
    return PageUpdate(before, values, shows_in_files, result.content.values if result.content else None)


def _error_columns(content: Content) -> dict[str, Any]:
    """A page on which a user's extractor has failed is done, since it has all its other values."""
    error = content.user_results.error
    return {"error": error, "error_kind": error and ErrorKind.EXTRACTION, "retryable": bool(error)}


def _content_columns(content: Content, before: Any) -> dict[str, Any]:
    values = extracted_values(content.values) | {
        "content_type": content.content_type,
        "etag": content.etag,
        "last_modified": content.last_modified,
        "rules_digest": "" if content.user_results.errors else content.rules_digest,  # or a 304 would clear the error
        "raw_page": content.raw_page,
        "extracted_by": content.extracted_by,
        "columns_from_rules": rule_matches.columns_from_rules(content.values),
    }
    if content.audited_by or before.audited_by:
        values["audited_by"] = content.audited_by
    if content.values.get("sources", {}).get("date") == RELATIVE_DATE:
        values["extracted_by"] = with_relative_date(content.extracted_by)
        if before.date:
            values |= {"date": before.date, "published_at": before.published_at}  # an age only gets vaguer
    provenance.record(values, content.user_results, before)
    if (products := content.values.get("products")) is not None or before.products_digest:
        values["products_digest"] = None if products is None else products_digest(products)
    if content.main_text or before.text_digest:
        values |= duplicates.text_columns(content.main_text, content.markdown)
    return values


def _may_be_taken_back(result: PageResult) -> bool:
    """Return whether a permanent failure is worth an early check. With a 410, a site says that it means it."""
    return result.error_kind in _OFTEN_TAKEN_BACK and not result.retryable and result.attempts[-1].http_status != 410


def _has_new_form(update: PageUpdate) -> bool:
    """The same text is saved again with other Markdown, and when today's extractor has confirmed it."""
    return update.values["markdown_digest"] != update.before.markdown_digest or _replaces_old_text(update)


def _replaces_old_text(update: PageUpdate) -> bool:
    """Return whether the stored text is from the extractor of 1.0, which counted no words."""
    return update.before.text_digest is not None and update.before.word_count is None


def _may_have_gone_or_moved(result: PageResult, update: PageUpdate) -> bool:
    error, final_url = update.before.error, result.page.final_url
    return bool(update.values.get("error", error) != error or update.values.get("final_url", final_url) != final_url)


def _history_row(crawl_id: int, url: str, attempt: Attempt) -> dict[str, Any]:
    return {
        "crawl_id": crawl_id,
        "url": url,
        "fetched_at": attempt.fetched_at,
        "http_status": attempt.http_status,
        "error": attempt.error,
        "response_ms": attempt.response_ms,
        "cache_status": attempt.cache_status,
    }
