"""Describes the assets: one for each stage, and one for each optional table."""

from lexicon_pipelines.catalog.checks import CHECKS
from lexicon_pipelines.catalog.records import AUDIT_FINDINGS, Asset, Catalog
from lexicon_pipelines.catalog.tables import TABLES
from lexicon_pipelines.catalog.values import columns_of
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.store.datasets import PAGES

_DESCRIPTIONS: dict[str, str] = {
    Stage.DISCOVER: "Every URL that the site's sitemaps and feeds list, or its workflow's listings.",
    Stage.BATCH: "The pages that are due, in batches for each worker type.",
    Stage.FETCH: "Each page's title, description, author, date and custom fields.",
    Stage.WRITE: "The site's rows as Parquet files.",
    AUDIT_FINDINGS: "What the site's latest audit has found. Materialise it alone to audit the site.",
}
_STAGES = [stage.value for stage in Stage]

CATALOG = Catalog(
    stages=[
        Asset(stage, _DESCRIPTIONS[stage], upstream, columns_of(PAGES) if stage == Stage.WRITE else None)
        for upstream, stage in zip([None, *_STAGES], _STAGES, strict=False)
    ],
    tables=[
        Asset(
            name,
            _DESCRIPTIONS.get(name, f"The table `{dataset.name}` as Parquet files, for the sites that have such rows."),
            Stage.WRITE.value,
            columns_of(dataset),
        )
        for name, dataset in TABLES.items()
    ],
    checks=CHECKS,
)
