"""The assets of the optional tables, such as `page_chunks`. The stage `domain_segments` writes their files.

Most sites have none of these tables, so `crawl_job` does not select them: Dagster would store a planned event for each,
and show them as failed with the site. A run reports them for the sites that have them, whether or not it selects them.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from dagster import AssetExecutionContext, AssetKey, AssetMaterialization, AssetSpec, MaterializeResult, MetadataValue

from lexicon_pipelines.audit.checks import CHECKS, Severity
from lexicon_pipelines.audit.results import Summary
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling.site import SiteResult
from lexicon_pipelines.defs.instance import domains
from lexicon_pipelines.defs.internals import shown_as_failed
from lexicon_pipelines.defs.metadata import column_schema, output, table
from lexicon_pipelines.output.folder import SiteFolder
from lexicon_pipelines.store.datasets import CHANGES, DATASETS, FINDINGS, Dataset
from lexicon_pipelines.store.states import ChangeKind
from lexicon_pipelines.store.table_reports import TableReport

AUDIT_FINDINGS = AssetKey("audit_findings")
TABLES = {
    AUDIT_FINDINGS if dataset is FINDINGS else AssetKey(f"page_{dataset.name}"): dataset
    for dataset in DATASETS
    if dataset.is_optional
}

_DESCRIPTIONS = {AUDIT_FINDINGS: "What the site's latest audit has found. Materialise it alone to audit the site."}

SPECS = [
    AssetSpec(
        asset,
        deps=[Stage.WRITE.value],
        description=_DESCRIPTIONS.get(
            asset, f"The table `{dataset.name}` as Parquet files, for the sites that have such rows."
        ),
        group_name="lexicon",
        partitions_def=domains,
        skippable=True,
        kinds={"parquet"},
        metadata={"dagster/column_schema": column_schema(dataset)},
    )
    for asset, dataset in TABLES.items()
]


def selected(context: AssetExecutionContext) -> list[AssetKey]:
    return [asset for asset in TABLES if asset in context.selected_asset_keys]


def materialisations(result: SiteResult, planned: Collection[AssetKey] = ()) -> Iterator[AssetMaterialization]:
    """Yield an event for each table of the site, and for each `planned` one, or a failed run would fail it."""
    for asset, dataset in TABLES.items():
        if Stage.WRITE in result.passed and (_has(result, dataset) or asset in planned):
            yield AssetMaterialization(asset, partition=result.key, metadata=_metadata(asset, result))


def outputs(
    context: AssetExecutionContext, results: Mapping[str, SiteResult], *, is_backfill: bool
) -> Iterator[MaterializeResult[Any] | AssetMaterialization]:
    """Report the tables of a run whose partitions have all succeeded. An output is for all of them, or for none.

    A table that none of them has is skipped, and so are the steps after it. But a backfill counts a skipped partition
    as failed, and only a materialisation clears an earlier failure.
    """
    for asset, dataset in TABLES.items():
        having = {name: result for name, result in results.items() if _has(result, dataset)}
        if asset not in context.selected_asset_keys:
            for result in having.values():
                yield AssetMaterialization(asset, partition=result.key, metadata=_metadata(asset, result))
        elif having or is_backfill or shown_as_failed(context.instance, asset, domains) & results.keys():
            yield output(context, asset, {name: _metadata(asset, result) for name, result in results.items()})


def _has(result: SiteResult, dataset: Dataset) -> bool:
    """A plain crawl leaves the findings as they are, so it has nothing to report of them."""
    return dataset.name in result.tables and (dataset is not FINDINGS or result.audit is not None)


def _metadata(asset: AssetKey, result: SiteResult) -> dict[str, Any]:
    dataset = TABLES[asset]
    report = result.tables.get(dataset.name, TableReport())
    values = {"dagster/partition_row_count": report.rows, "dagster/column_schema": column_schema(dataset)}
    if dataset is CHANGES:
        values |= {kind.value: report.counts.get(kind, 0) for kind in ChangeKind}
    if result.written and report.audit:
        values |= _audit(Summary.model_validate(report.audit))
        values["report"] = MetadataValue.path(str(SiteFolder(result.written.output, result.key).report))
    if result.written and report.rows:
        values["path"] = MetadataValue.path(str(SiteFolder(result.written.output, result.key).table(dataset.name)))
    if report.preview:
        values["preview"] = table({name: _joined(value) for name, value in row.items()} for row in report.preview)
    return values


def _audit(audit: Summary) -> dict[str, Any]:
    in_all = audit.sum_of(*Severity)
    counted = [(check, counts) for check in CHECKS if (counts := audit.counts.get(check.name))]
    unseen = [*audit.gaps, *(f"{name} was left out: {reason}" for name, reason in audit.left_out.items())]
    values = {
        **{f"{severity}s": audit.sum_of(severity).total for severity in Severity},
        "new_errors": audit.sum_of(Severity.ERROR).new,
        "new": in_all.new,
        "fixed": in_all.fixed,
        "audited_at": MetadataValue.timestamp(audit.audited_at),
        "checks": table(
            {"check": check.name, "severity": check.severity, **counts.model_dump()}
            for check, counts in counted
            if counts.total or counts.fixed
        ),
        "not_seen": table({"gap": gap} for gap in unseen),
    }
    return {name: value for name, value in values.items() if value is not None}


def _joined(value: object) -> object:
    return " > ".join(value) if isinstance(value, list) else value
