"""Decides which sites look wrong, and when they have recovered. docs/checks.md gives the rules."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import NoResultFound

from lexicon_pipelines.config.plan import PLAN_FORMAT, Plan, Stage
from lexicon_pipelines.store import crawls, flags, sites
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.flags import Crawl, Flag, ListedPages
from lexicon_pipelines.store.states import Outcome, Phase

URL_DROP_PERCENT = 30
MAX_FAILED_PERCENT = 20
MIN_TITLED_PERCENT = 80

_SITES_IN_A_TRANSACTION = 100
_OPTIONS_THAT_CHOOSE_URLS = {"include", "exclude", "since", "workflow", "variables", "audit"}
_SETTINGS_THAT_CHOOSE_URLS = {
    "include",
    "exclude",
    "include_sitemaps",
    "exclude_sitemaps",
    "allowed_hosts",
    "follow_links",
    "max_linked_pages",
    "max_similar_links",
    "steps",
    "variables",
}


class Check(StrEnum):
    URL_DROP = "url_drop"
    FAILURE_SHARE = "failure_share"
    TITLE_COVERAGE = "title_coverage"
    CRAWL_FAILED = "crawl_failed"  # no asset check of its own: it fails the three others


@dataclass(frozen=True)
class Figures:
    """Holds what a crawl has counted to the end. Anything else is None, and leaves its flags as they are."""

    plan: Plan
    urls: int | None
    urls_before: int
    pages: ListedPages | None


@dataclass(frozen=True)
class Attempt:
    """Says which stages a run was asked for, which passed, and why the next one failed, if it did."""

    stages: Collection[Stage]
    passed: Collection[Stage] = ()
    failure: str | None = None


@dataclass(frozen=True)
class _Finding:
    message: str
    details: dict[str, Any] = field(default_factory=dict)


_Findings = dict[Check, _Finding | None]  # None clears a flag, and a check that is left out keeps it


def measure(connection: Connection, crawl: CrawlRecord) -> Figures:
    """Read the figures. This is apart from `judge`, since counting a large site's pages would hold up other writers."""
    history = flags.history(connection, crawl.site_id, crawl.id)
    if not history or history[0].id != crawl.id or history[0].outcome == Outcome.SUPERSEDED:
        return Figures(crawl.plan, None, 0, None)
    row, *earlier = history
    return Figures(
        crawl.plan,
        urls=row.found if _has_counted_urls(row, crawl.plan) else None,
        urls_before=_urls_before(crawl.plan, row, earlier),
        pages=flags.listed_pages(connection, crawl.site_id) if _has_fetched(row) else None,
    )


def judge(connection: Connection, key: str, figures: Figures | None, attempt: Attempt | None) -> list[Flag]:
    """Raise and clear the site's flags, and return those that it has now."""
    before = flags.of_sites(connection, [key]).get(key, [])
    flagged = {flag.check: _Finding(flag.message, flag.details) for flag in before}
    findings: _Findings = {}
    if attempt:
        findings |= _judge_attempt(attempt, flagged.get(Check.CRAWL_FAILED))
    if figures:
        findings |= _judge_urls(figures, flagged.get(Check.URL_DROP))
    if figures and figures.pages:
        findings |= _judge_pages(figures.pages)

    changed = {check: finding for check, finding in findings.items() if finding != flagged.get(check)}
    for check, finding in changed.items():
        if finding:
            flags.put(connection, key, check, finding.message, finding.details)
        else:
            flags.clear(connection, key, check)
    return flags.of_sites(connection, [key]).get(key, []) if changed else before


def flag_unstarted(connection: Connection, key: str, attempt: Attempt) -> list[Flag]:
    """Flag a site that failed before it had a crawl. It gets a row, so that `lexicon forget` can remove the flag."""
    sites.lock(connection, sites.ensure(connection, key))
    return judge(connection, key, None, attempt)


def judge_unchecked_sites(database: Database) -> None:
    """After an upgrade from a version that stored no flags, judge each site by the crawls that it has."""
    while unchecked := database.read(flags.unchecked_sites, _SITES_IN_A_TRANSACTION):
        with suppress(NoResultFound):  # for a site that has just been forgotten, and that the next round leaves out
            stored = {site_id: database.read(_measure_stored, crawl_ids) for site_id, crawl_ids in unchecked.items()}
            database.write(_judge_stored, stored)


def judge_if_unchecked(connection: Connection, site_id: int) -> None:
    """Do that for one site before its next crawl, which would take a drop from before the upgrade as its baseline."""
    if crawl_ids := flags.unchecked_site(connection, site_id):
        _judge_stored(connection, {site_id: _measure_stored(connection, crawl_ids)})


def _measure_stored(connection: Connection, crawl_ids: Iterable[int]) -> list[tuple[Figures, Attempt | None]]:
    measured = []
    for crawl in (crawls.get(connection, crawl_id) for crawl_id in crawl_ids):
        has_failed = crawl.outcome is Outcome.FAILED and not crawl.plan.options.sitemaps
        stage = Stage.DISCOVER if crawl.phase is Phase.DISCOVERING else Stage.FETCH
        measured.append((measure(connection, crawl), Attempt([stage], failure=crawl.error) if has_failed else None))
    return measured


def _judge_stored(connection: Connection, stored: dict[int, list[tuple[Figures, Attempt | None]]]) -> None:
    for site_id, measured in stored.items():
        if flags.mark_checked(connection, site_id):
            for figures, attempt in measured:
                judge(connection, figures.plan.key, figures, attempt)


def _judge_attempt(attempt: Attempt, flagged: _Finding | None) -> _Findings:
    """Flag a failure until its stage passes: that a site's sitemaps can be read says nothing of its pages."""
    unmended = {flagged.details["stage"]} - set(attempt.passed) if flagged else set()
    if attempt.failure is None:
        return {} if unmended else {Check.CRAWL_FAILED: None}
    failed = next((stage for stage in Stage if stage in attempt.stages and stage not in attempt.passed), Stage.DISCOVER)
    stage = max({failed, *map(Stage, unmended)}, key=list(Stage).index)
    return {Check.CRAWL_FAILED: _Finding(f"the crawl failed: {attempt.failure}", {"stage": stage.value})}


def _judge_urls(figures: Figures, flagged: _Finding | None) -> _Findings:
    """Compare a flagged site with what it had before the drop, or a second bad crawl would count as a recovery."""
    if figures.urls is None:
        return {}
    plan, baseline = figures.plan, figures.urls_before
    if plan.options.accept_url_drop:
        return {Check.URL_DROP: None}
    if plan.usual and _selection(plan) != _selection(PLAN_FORMAT.load(plan.usual)):
        return {}  # no usual crawl could clear a flag for a one-off's own filters
    if flagged:
        flagged_plan, flagged_baseline = PLAN_FORMAT.load(flagged.details["plan"]), flagged.details["urls"]
        if _ask_for_the_same(plan, flagged_plan):
            if _selection(plan) == _selection(flagged_plan):  # or the config now chooses other URLs
                baseline = flagged_baseline
        elif not (baseline > flagged_baseline and _is_a_drop(figures.urls, baseline)):
            return {}  # it looked at other URLs, and found no larger part of the site to have shrunk
    if not _is_a_drop(figures.urls, baseline):
        return {Check.URL_DROP: None}
    message = f"{figures.urls:,} URL{'' if figures.urls == 1 else 's'}, down from {baseline:,}"
    return {Check.URL_DROP: _Finding(message, {"urls": baseline, "plan": PLAN_FORMAT.dump(plan)})}


def _is_a_drop(urls: int, baseline: int) -> bool:
    return baseline > 0 and 100 * (baseline - urls) >= URL_DROP_PERCENT * baseline


def _judge_pages(pages: ListedPages) -> _Findings:
    fetched = pages.done + pages.failed
    failures = _Finding(f"{pages.failed:,} of {fetched:,} pages failed")
    titles = _Finding(f"{pages.titled:,} of {pages.html:,} HTML pages have a title")
    return {
        Check.FAILURE_SHARE: failures if 100 * pages.failed > MAX_FAILED_PERCENT * fetched else None,
        Check.TITLE_COVERAGE: titles if 100 * pages.titled < MIN_TITLED_PERCENT * pages.html else None,
    }


def _urls_before(plan: Plan, row: Crawl, earlier: Sequence[Crawl]) -> int:
    """Return the most URLs since the last completed crawl, as one that was killed may have seen a drop unjudged."""
    most = 0
    for other in earlier:
        other_plan = plan if other.plan == row.plan else PLAN_FORMAT.load(other.plan)
        if _has_counted_urls(other, other_plan) and (other_plan is plan or _selection(other_plan) == _selection(plan)):
            most = max(most, other.found)
            if other.outcome == Outcome.COMPLETED or other_plan.options.accept_url_drop:
                break
    return most


def _has_counted_urls(crawl: Crawl, plan: Plan) -> bool:
    """Return whether the crawl made a whole discovery of its own. With links or steps, that ends with the fetching."""
    is_partial = plan.options.sitemaps or plan.options.url_list
    if crawl.phase == Phase.DISCOVERING or is_partial or (crawl.scope or {}).get("found_in") != crawl.id:
        return False
    return not (plan.steps or plan.follows_links) or (_has_fetched(crawl) and plan.options.max_pages is None)


def _has_fetched(crawl: Crawl) -> bool:
    return crawl.ended_at is not None and crawl.outcome in (None, Outcome.COMPLETED)


def _filters(plan: Plan) -> dict[str, Any]:
    return plan.options.model_dump(include=_OPTIONS_THAT_CHOOSE_URLS, exclude_defaults=True)


def _ask_for_the_same(plan: Plan, other: Plan) -> bool:
    """Return whether two runs asked for the same URLs, whatever the site's settings then made of that."""
    are_configured = plan.has_configured_targets and other.has_configured_targets
    return (are_configured or plan.target_paths == other.target_paths) and _filters(plan) == _filters(other)


def _selection(plan: Plan) -> object:
    """Return all that decides which URLs a crawl finds. Unlike the fingerprint, a new rate limit leaves it as it is."""
    return plan.target_paths, _filters(plan), plan.settings.model_dump(include=_SETTINGS_THAT_CHOOSE_URLS)
