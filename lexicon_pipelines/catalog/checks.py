"""Defines and evaluates the asset checks. Each names every site that is flagged, whichever its run has crawled."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from lexicon_pipelines.audit.checks import CHECKS as AUDIT_CHECKS
from lexicon_pipelines.audit.checks import Severity
from lexicon_pipelines.audit.results import Summary
from lexicon_pipelines.catalog.records import AUDIT_FINDINGS, AssetCheck, FailedSite, FlaggedSite, Outcome, Verdict
from lexicon_pipelines.catalog.values import cell
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.config.targets import is_key
from lexicon_pipelines.crawling import checks
from lexicon_pipelines.crawling.checks import Check
from lexicon_pipelines.crawling.site import SiteResult
from lexicon_pipelines.store import audits, flags
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.flags import Flag

_MAX_MESSAGE_CHARS = 300


def _check(check: Check, stage: Stage, description: str) -> AssetCheck:
    return AssetCheck(check.value, stage.value, description)


_OF_CRAWLS = (
    _check(
        Check.URL_DROP,
        Stage.DISCOVER,
        f"No site has lost {checks.URL_DROP_PERCENT}% of its URLs. A run with `accept_url_drop` accepts a drop.",
    ),
    _check(
        Check.FAILURE_SHARE, Stage.FETCH, f"At most {checks.MAX_FAILED_PERCENT}% of any site's listed pages failed."
    ),
    _check(Check.TITLE_COVERAGE, Stage.FETCH, f"{checks.MIN_TITLED_PERCENT}% of each site's HTML pages have a title."),
)
_NEW_ERRORS = AssetCheck(
    "new_errors", AUDIT_FINDINGS, "No site's latest audit has an error that the one before did not."
)
CHECKS = (*_OF_CRAWLS, _NEW_ERRORS)


def outcome_of(database: Database, results: Sequence[SiteResult], *, with_audits: bool = False) -> Outcome:
    """`with_audits` evaluates the audits' check even if none of these sites has just been audited."""
    checks.judge_unchecked_sites(database)
    if unplanned := [each for each in results if each.plan is None and each.has_failed and is_key(each.key)]:
        database.write(_flag_unplanned, unplanned)
    keys = {result.key for result in results}
    flagged, site_count = database.read(flags.of_sites), database.read(flags.site_count)
    verdicts = [Verdict(check, site_count, _found(check, flagged, keys)) for check in _OF_CRAWLS]
    has_audited = any(result.audit for result in results)  # `crawl_job` audits for the API
    if (with_audits or has_audited) and (summaries := database.read(audits.summaries)):
        flagged = {key: _new_errors(Summary.model_validate(summary)) for key, summary in summaries.items()}
        verdicts.append(Verdict(_NEW_ERRORS, len(summaries), _found(_NEW_ERRORS, flagged, keys), has_audited))
    failed = [FailedSite(result.key, result.error, _not_passed(result)) for result in results if result.error]
    return Outcome([result.key for result in results], failed, verdicts)


def _not_passed(result: SiteResult) -> list[str]:
    return [stage.value for stage in result.stages if stage not in (*result.passed, *result.reported_early)]


def _new_errors(audit: Summary) -> list[Flag]:
    errors = {check.name for check in AUDIT_CHECKS if check.severity is Severity.ERROR}
    named = [f"{counts.new:,} {name}" for name, counts in audit.counts.items() if name in errors and counts.new]
    return [Flag(_NEW_ERRORS.name, f"new errors: {', '.join(named)}", audit.audited_at)] if named else []


def _flag_unplanned(connection: Connection, results: Sequence[SiteResult]) -> None:
    """Flag the sites that never reached the crawler."""
    for result in sorted(results, key=lambda result: result.key):  # one order of locks for everyone
        result.flags = checks.flag_unstarted(connection, result.key, result.attempt)


def _found(check: AssetCheck, flagged: Mapping[str, list[Flag]], keys_of_run: set[str]) -> list[FlaggedSite]:
    found = [(key, flag) for key in flagged for flag in flagged[key] if flag.check in (check.name, Check.CRAWL_FAILED)]
    # The lists are cut short, so what only this check can say comes first, and then the run's sites and the newest.
    found.sort(key=lambda pair: (pair[1].check == check.name, pair[0] in keys_of_run, pair[1].since), reverse=True)
    return [FlaggedSite(key, _as_markdown(flag), _as_row(key, flag)) for key, flag in found]


def _as_row(key: str, flag: Flag) -> dict[str, str]:
    return {"domain": cell(key), "found": cell(flag.message), "since": f"{flag.since:%Y-%m-%d %H:%M} UTC"}


def _as_markdown(flag: Flag) -> str:
    """Put a failure into a code span, since it may quote the site and the UI renders descriptions."""
    if flag.check != Check.CRAWL_FAILED:
        return flag.message
    return "`" + " ".join(flag.message[:_MAX_MESSAGE_CHARS].replace("`", "'").split()) + "`"
