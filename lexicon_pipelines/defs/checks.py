"""Defines the asset checks. Each names every site that is flagged, whichever sites its run has crawled."""

from collections.abc import Iterator, Mapping, Sequence

from dagster import AssetCheckEvaluation, AssetCheckSeverity, AssetCheckSpec, AssetExecutionContext
from sqlalchemy import Connection

from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawl import checks
from lexicon_pipelines.crawl.checks import Check
from lexicon_pipelines.crawl.site import SiteResult
from lexicon_pipelines.defs.instance import PARTITIONS
from lexicon_pipelines.defs.metadata import table
from lexicon_pipelines.defs.partition_names import is_key
from lexicon_pipelines.store import flags
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.flags import Flag

_MAX_FLAGS_IN_TABLE = 100
_MAX_FLAGS_IN_DESCRIPTION = 3
_MAX_MESSAGE_CHARS = 300


def _check(check: Check, stage: Stage, description: str) -> AssetCheckSpec:
    return AssetCheckSpec(check.value, asset=stage.value, description=description)


CHECKS = (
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


def evaluate(
    context: AssetExecutionContext, database: Database, results: Sequence[SiteResult]
) -> Iterator[AssetCheckEvaluation]:
    """Yield the selected checks as events, since Dagster cannot place check results in a run without partitions."""
    checks.judge_unchecked_sites(database)
    if unplanned := [each for each in results if each.plan is None and each.has_failed and is_key(each.key)]:
        database.write(_flag_unplanned, unplanned)
    specs = [spec for spec in CHECKS if spec.key in context.selected_asset_check_keys]
    if not specs:
        return
    flagged, site_count = database.read(flags.of_sites), database.read(flags.site_count)
    keys = {result.key for result in results}
    if flagged:  # deleting its partition is how the UI drops a site
        shown = keys.union(context.instance.get_dynamic_partitions(PARTITIONS))
        flagged = {key: own for key, own in flagged.items() if key in shown}
    for spec in specs:
        yield _evaluation(spec, flagged, site_count, keys)


def _flag_unplanned(connection: Connection, results: Sequence[SiteResult]) -> None:
    """Flag the sites that never reached the crawler."""
    for result in sorted(results, key=lambda result: result.key):  # one order of locks for everyone
        result.flags = checks.flag_unstarted(connection, result.key, result.attempt)


def _evaluation(
    spec: AssetCheckSpec, flagged: Mapping[str, list[Flag]], site_count: int, keys_of_run: set[str]
) -> AssetCheckEvaluation:
    found = [(key, flag) for key in flagged for flag in flagged[key] if flag.check in (spec.name, Check.CRAWL_FAILED)]
    # The lists are cut short, so what only this check can say comes first, and then the run's sites and the newest.
    found.sort(key=lambda pair: (pair[1].check == spec.name, pair[0] in keys_of_run, pair[1].since), reverse=True)
    rows = table(
        {"domain": key, "found": flag.message, "since": f"{flag.since:%Y-%m-%d %H:%M} UTC"}
        for key, flag in found[:_MAX_FLAGS_IN_TABLE]
    )
    counts = {"domains_checked": site_count, "domains_flagged": len({key for key, _ in found})}
    return AssetCheckEvaluation(
        asset_key=spec.asset_key,
        check_name=spec.name,
        passed=not found,
        severity=AssetCheckSeverity.WARN,
        description=_description(found),
        metadata={**counts, "flagged": rows} if rows else counts,
    )


def _description(found: Sequence[tuple[str, Flag]]) -> str:
    named = [f"{key}: {_as_markdown(flag)}" for key, flag in found[:_MAX_FLAGS_IN_DESCRIPTION]]
    more = [f"and {len(found) - len(named):,} more"] if len(found) > len(named) else []
    return "; ".join(named + more) or "No site is flagged."


def _as_markdown(flag: Flag) -> str:
    """Put a failure into a code span, since it may quote the site and the UI renders descriptions."""
    if flag.check != Check.CRAWL_FAILED:
        return flag.message
    return "`" + " ".join(flag.message[:_MAX_MESSAGE_CHARS].replace("`", "'").split()) + "`"
