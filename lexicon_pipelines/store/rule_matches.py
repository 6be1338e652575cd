"""Notices a user's rule that has stopped matching, as after a site's redesign, and a user's extractor that fails."""

import re
from collections.abc import Sequence
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, Text, case, cast, func, select, update

from lexicon_pipelines.config.plan import Plan
from lexicon_pipelines.config.steps import StepType
from lexicon_pipelines.extract.metadata import COLUMNS_WITH_RULES
from lexicon_pipelines.extract.page import Values
from lexicon_pipelines.store.changes import PageUpdate
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.models import CrawlRow, PageRow
from lexicon_pipelines.store.states import PageStatus

_FROM_A_RULE = re.compile(r"(domain rule|path rule|step): ")
_MIN_PAGES_WITHOUT_A_MATCH = 10
_USUAL_SHARE = 0.8


def columns_from_rules(values: Values) -> str | None:
    """Name the built-in fields that a rule has filled. Without a match they are filled anyway, which hides it."""
    sources = values.get("sources", {})
    return " ".join(name for name in COLUMNS_WITH_RULES if _FROM_A_RULE.match(sources.get(name, ""))) or None


def count_misses(connection: Connection, crawl_id: int, updates: Sequence[PageUpdate]) -> None:
    """For each field, count the pages on which its rule matched last time, and those of them on which it now fails."""
    counts = None
    for before, values, _, _ in updates:
        if "fields" in values and (earlier := _matched(before.fields, before.columns_from_rules)):
            counts = _misses(connection, crawl_id) if counts is None else counts
            matched = _matched(values["fields"], values["columns_from_rules"])
            for name in earlier:
                missed, pages = counts.get(name, (0, 0))
                counts[name] = missed + (name not in matched), pages + 1
    if counts:
        connection.execute(update(CrawlRow).where(CrawlRow.id == crawl_id).values(rule_misses=counts))


def custom_fields(plan: Plan) -> list[str]:
    return [name for name in _fields_with_rules(plan) if name not in COLUMNS_WITH_RULES]


def has_field(name: str) -> ColumnElement[bool]:
    """Search the JSON as text, since a JSON path cannot hold every name. Quotes within a value are escaped."""
    stored = cast(PageRow.fields, Text)
    return func.replace(stored, orjson.dumps(name).decode() + ":", "") != stored


def can_warn(plan: Plan) -> bool:
    return bool(plan.extractors or plan.handed_extractors or _fields_with_rules(plan))


def warnings(connection: Connection, crawl: CrawlRecord) -> list[str]:
    of_rules = [f"{warning}; try it with `lexicon extract URL`" for warning in _of_rules(connection, crawl)]
    return [*of_rules, *_of_extractors(connection, crawl)]


def _of_extractors(connection: Connection, crawl: CrawlRecord) -> list[str]:
    """Their pages are done, so no count of failed pages shows them."""
    if not (crawl.plan.extractors or crawl.plan.handed_extractors):
        return []
    has_failed = PageRow.status == PageStatus.DONE, PageRow.error.is_not(None)
    query = select(func.count(), func.min(PageRow.id))
    query = query.where(PageRow.site_id == crawl.site_id, PageRow.settled_in == crawl.id, *has_failed)
    pages, first = connection.execute(query).one()
    if not pages:
        return []
    url, error = connection.execute(select(PageRow.url, PageRow.error).where(PageRow.id == first)).one()
    return [f"an extractor failed on {pages:,} of the pages, such as {url}: {error}"]


def _of_rules(connection: Connection, crawl: CrawlRecord) -> list[str]:
    """Name the rules that fail on most pages where they matched, or on all of this crawl's but on few others."""
    if not (names := _fields_with_rules(crawl.plan)):
        return []
    counts, found = _misses(connection, crawl.id), []
    was_requested = func.coalesce(PageRow.requested_in, 0) == crawl.id
    matches = [func.count(case((_has_match(name), 1))) for name in names]
    done = select(func.count(), *matches).where(PageRow.site_id == crawl.site_id, PageRow.status == PageStatus.DONE)
    requested, *in_requested = connection.execute(done.where(was_requested)).one()
    others, *in_others = connection.execute(done.where(~was_requested)).one()
    for name, now, before in zip(names, in_requested, in_others, strict=True):
        missed, pages = counts.get(name, (0, 0))
        if missed and 2 * missed >= pages:
            found.append(f"the rule for {name} no longer matches on {missed:,} of the {pages:,} pages where it did")
        elif not now and requested >= _MIN_PAGES_WITHOUT_A_MATCH and before >= max(_USUAL_SHARE * others, 1):
            found.append(f"the rule for {name} matched {before:,} earlier pages, but none of these {requested:,}")
    return found


def _fields_with_rules(plan: Plan) -> list[str]:
    of_steps = [names for step in plan.steps if step.type is StepType.SCRAPE for names in (step.selectors, step.fields)]
    blocks = [plan.settings.metadata, *plan.metadata_rules.values(), *of_steps]
    return list(dict.fromkeys(name for block in blocks for name in block))


def _has_match(name: str) -> ColumnElement[bool]:
    return PageRow.columns_from_rules.contains(name) if name in COLUMNS_WITH_RULES else has_field(name)


def _matched(fields: dict[str, str] | None, columns: str | None) -> list[str]:
    return [*(fields or ()), *(columns or "").split()]


def _misses(connection: Connection, crawl_id: int) -> dict[str, Any]:
    return connection.scalar(select(CrawlRow.rule_misses).where(CrawlRow.id == crawl_id)) or {}
