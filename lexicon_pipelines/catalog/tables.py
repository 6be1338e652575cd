"""The assets of the optional tables, such as `page_chunks`. The stage `domain_segments` writes their files.

Most sites have none of these tables, so `crawl_job` does not select them: Dagster would store a planned event for each,
and show them as failed with the site. A run reports them for the sites that have them, whether or not it selects them.
"""

from typing import Any

from lexicon_pipelines.audit.checks import CHECKS, Severity
from lexicon_pipelines.audit.results import Summary
from lexicon_pipelines.catalog.records import AUDIT_FINDINGS, Metadata, Place
from lexicon_pipelines.catalog.values import columns_of, table
from lexicon_pipelines.crawling.site import SiteResult
from lexicon_pipelines.output.folder import SiteFolder
from lexicon_pipelines.store.datasets import CHANGES, DATASETS, FINDINGS
from lexicon_pipelines.store.states import ChangeKind
from lexicon_pipelines.store.table_reports import TableReport

TABLES = {
    AUDIT_FINDINGS if dataset is FINDINGS else f"page_{dataset.name}": dataset
    for dataset in DATASETS
    if dataset.is_optional
}


def of_site(result: SiteResult) -> list[str]:
    """A plain crawl leaves the findings as they are, so it has nothing to report of them."""
    return [
        asset
        for asset, dataset in TABLES.items()
        if dataset.name in result.tables and (dataset is not FINDINGS or result.audit is not None)
    ]


def metadata(asset: str, result: SiteResult) -> Metadata:
    dataset = TABLES[asset]
    report = result.tables.get(dataset.name, TableReport())
    values: dict[str, Any] = {"dagster/partition_row_count": report.rows, "dagster/column_schema": columns_of(dataset)}
    if dataset is CHANGES:
        values |= {kind.value: report.counts.get(kind, 0) for kind in ChangeKind}
    if result.written and report.audit:
        values |= _audit(Summary.model_validate(report.audit))
        values["report"] = Place(str(SiteFolder(result.written.output, result.key).report))
    if result.written and report.rows:
        values["path"] = Place(str(SiteFolder(result.written.output, result.key).table(dataset.name)))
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
        "audited_at": audit.audited_at,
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
