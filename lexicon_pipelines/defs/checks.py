"""Defines the asset checks. Each looks at every site of a run, and names those that it flags."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from dagster import AssetCheckEvaluation, AssetCheckSeverity, AssetCheckSpec, AssetExecutionContext

from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawl.site import SiteResult
from lexicon_pipelines.defs.metadata import table
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.reports import Report, latest_reports

_MAX_SITES_NAMED = 100


@dataclass(frozen=True)
class Check:
    spec: AssetCheckSpec
    measure: Callable[[Report], float | None]  # None when there is nothing to judge
    passes: Callable[[float], bool]


def _failure_share(report: Report) -> float | None:
    fetched = report.pages["done"] + report.pages["failed"]
    return report.pages["failed"] / fetched if fetched else None


def _url_drop(report: Report) -> float | None:
    return max(1 - report.urls_found / report.urls_found_before, 0.0) if report.urls_found_before else None


CHECKS = (
    Check(
        AssetCheckSpec("url_drop", asset=Stage.DISCOVER.value, description="Under 30% fewer URLs than last time."),
        _url_drop,
        lambda drop: drop < 0.3,
    ),
    Check(
        AssetCheckSpec("failure_share", asset=Stage.FETCH.value, description="At most 20% of fetched pages failed."),
        _failure_share,
        lambda share: share <= 0.2,
    ),
    Check(
        AssetCheckSpec("title_coverage", asset=Stage.FETCH.value, description="80% of HTML pages have a title."),
        lambda report: report.coverage.get("title"),
        lambda share: share >= 0.8,
    ),
)


def evaluate(
    context: AssetExecutionContext, database: Database, results: Sequence[SiteResult]
) -> Iterator[AssetCheckEvaluation]:
    """Yield the selected checks as events, since Dagster cannot place check results in a run without partitions."""
    selected = context.selected_asset_check_keys
    reports = {result.key: result.report for result in results if result.report and result.passed}
    if not results:
        reports = database.read(latest_reports, [context.partition_key] if context.has_partition_key else [])
    for check in CHECKS:
        if check.spec.key not in selected:
            continue
        values = {key: value for key, report in reports.items() if (value := check.measure(report)) is not None}
        flagged = [{"domain": key, "value": f"{value:.0%}"} for key, value in values.items() if not check.passes(value)]
        named = {"flagged": table(flagged[:_MAX_SITES_NAMED])} if flagged else {}
        yield AssetCheckEvaluation(
            asset_key=check.spec.asset_key,
            check_name=check.spec.name,
            passed=not flagged,
            severity=AssetCheckSeverity.WARN,
            metadata={"domains_checked": len(values), "domains_flagged": len(flagged), **named},
        )
