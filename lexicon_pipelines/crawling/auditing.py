"""Ends an audit's crawl with its targets and its checks, and resumes one that was cut short."""

import asyncio
from collections.abc import Mapping
from functools import cache

from sqlalchemy import Connection

from lexicon_pipelines.audit.results import Summary
from lexicon_pipelines.base.logs import STEPS
from lexicon_pipelines.config.audit import AuditSettings
from lexicon_pipelines.config.plan import Plan
from lexicon_pipelines.config.settings import RateLimit
from lexicon_pipelines.crawling import targets
from lexicon_pipelines.extract.extractors import EXTRACTORS, run_extractors
from lexicon_pipelines.extract.page import ExtractOptions
from lexicon_pipelines.net.fetcher import Fetcher
from lexicon_pipelines.runtime.engine import Engine
from lexicon_pipelines.runtime.heartbeat import ActiveCrawl
from lexicon_pipelines.sources import links
from lexicon_pipelines.sources.audit import AuditSource
from lexicon_pipelines.store import audits, batches, crawls, duplicates, statements, steps
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.states import Outcome, Phase, Role
from lexicon_pipelines.store.steps import StepRecord


@cache
def warm_up() -> None:
    """Load the extractors now. Doing so for the first page would add to the response times of those in flight."""
    functions = tuple(each.extract for each in EXTRACTORS if each.in_audits)
    run_extractors(b"<h1>A page</h1><p>Its text.</p>", "http://localhost/", {}, ExtractOptions(functions))


async def finish(engine: Engine, active: ActiveCrawl, fetcher: Fetcher, source: AuditSource) -> Summary | None:
    """Return the audit's summary, once no page is left. Whichever process comes first does the work for all."""
    database, crawl = engine.database, await engine.database.aread(crawls.refreshed, active.crawl)
    async with engine.lease(crawl.site_id, Role.PLANNER):
        if not await database.aread(crawls.has_ended, crawl.id):
            if _is_over(await database.aread(steps.of_crawl, crawl.id), links.STEP):
                await targets.check_targets(engine, active, fetcher, source)
            records = await database.aread(steps.of_crawl, crawl.id)
            await _run_checks(engine, crawl, records)
            await database.awrite(crawls.end_fetching, crawl.id)
            while _is_over(records, targets.STEP) and await database.awrite(steps.drop_items, crawl):
                pass
        stored = await database.aread(audits.latest, crawl.site_id)
    return Summary.model_validate(stored[1]) if stored and stored[0] == crawl.id else None


async def _run_checks(engine: Engine, crawl: CrawlRecord, records: Mapping[str, StepRecord]) -> None:
    from lexicon_pipelines.audit.running import run_audit  # DuckDB is slow to load

    await duplicates.run_queued_checks(engine.database, lambda: True)
    async with engine.audit_lock:
        STEPS.info("%s: running the audit's checks", crawl.plan.key)
        gaps = _why_cut_short(crawl.plan, records), _notes(records, targets.STEP)
        await asyncio.to_thread(run_audit, engine.database, crawl, *gaps)


def _notes(records: Mapping[str, StepRecord], step: str) -> list[str]:
    note = records[step].note if _is_over(records, step) else None
    return [f"{note[0].upper()}{note[1:]}."] if note else []


def _why_cut_short(plan: Plan, records: Mapping[str, StepRecord]) -> list[str]:
    gaps = _notes(records, links.STEP)
    if not _is_over(records, targets.STEP):
        left = "images and other targets" if _is_over(records, links.STEP) else "pages"
        limit = f"max_pages, which is {plan.options.max_pages:,}"
        gaps.append(f"Stopped at {limit}, with {left} left; the next audit goes on from there.")
    return gaps


def goes_on(connection: Connection, last: CrawlRecord, plan: Plan) -> bool:
    """Return whether the plan resumes an audit that has not seen the whole site, with a new budget."""
    if not plan.options.audit or last.phase is not Phase.FETCHING or _work_of(last.plan) != _work_of(plan):
        return False
    if (statements.now(connection) - last.started_at).total_seconds() >= plan.settings.max_age:
        return False
    if last.outcome is None:  # the same command resumes it as it does any crawl, with what is left of its budget
        return last.plan.fingerprint != plan.fingerprint
    if _is_over(steps.of_crawl(connection, last.id), targets.STEP):
        return False
    if last.outcome is Outcome.FAILED:  # one that has failed at its start page has to ask for that again
        return crawls.has_read_a_page(connection, last)
    return last.outcome is Outcome.COMPLETED


def resume(connection: Connection, last: CrawlRecord, plan: Plan) -> CrawlRecord:
    batches.renew_budget(connection, last)
    reopened = crawls.reopen(connection, last.id) if crawls.has_ended(connection, last.id) else last
    return crawls.take_over(connection, reopened, plan)


def _work_of(plan: Plan) -> str:
    """Return the fingerprint without what a user is likely to change between two parts of an audit."""
    options = plan.options.model_copy(update={"max_pages": None})
    settings = plan.settings.model_copy(update={"rate_limit": RateLimit(), "audit": AuditSettings()})
    return plan.model_copy(update={"options": options, "settings": settings}).fingerprint


def _is_over(records: Mapping[str, StepRecord], step: str) -> bool:
    return step in records and records[step].is_over
