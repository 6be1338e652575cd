"""Decides whether a run audits its sites. An audit requests every page, so it has to be asked for by name."""

from dagster import AssetExecutionContext, AssetKey

from lexicon_pipelines.catalog.records import AUDIT_FINDINGS
from lexicon_pipelines.defs.instance import ASSET_RETRY_TAG, AUDIT_TAG, BACKFILL_TAG
from lexicon_pipelines.defs.resources import CrawlConfig

# Dagster narrows the selection of such runs itself: to what is missing, has failed or is out of date.
_AUTOMATIC_TAGS = {
    ASSET_RETRY_TAG,
    BACKFILL_TAG,
    "dagster/auto_materialize",
    "dagster/schedule_name",
    "dagster/sensor_name",
}


def with_audit(context: AssetExecutionContext, config: CrawlConfig) -> CrawlConfig:
    """Turn `audit` on for a run of `audit_job`, or one for which a user has selected `audit_findings` alone."""
    if config.audit:
        return config
    if context.run.tags.get(AUDIT_TAG) != "true":
        if context.selected_asset_keys != {AssetKey(AUDIT_FINDINGS)}:
            return config
        if _AUTOMATIC_TAGS & context.run.tags.keys():
            context.log.warning("This run only writes the files of the last audit. To audit, run `audit_job`.")
            return config
        context.instance.add_run_tags(context.run.run_id, {AUDIT_TAG: "true"})  # which a retry inherits
    return config.model_copy(update={"audit": True})
