"""Defines the assets, as one step, and their jobs. docs/architecture.md says why they share that step."""

import logging
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import dagster as dg
from sqlalchemy.exc import OperationalError

from lexicon_pipelines.base import process
from lexicon_pipelines.base.errors import LexiconError
from lexicon_pipelines.base.logs import report_unexpected_errors
from lexicon_pipelines.catalog.records import AUDIT_FINDINGS, Asset, Catalog
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.defs.events import dagster_values
from lexicon_pipelines.defs.instance import AUDIT_TAG, PROCESS_TAG, domains, storage_error
from lexicon_pipelines.defs.internals.events import drop_noise
from lexicon_pipelines.defs.resources import CrawlConfig, LexiconResource

log = logging.getLogger(__name__)

STEP_NAME = "crawl"

_MAX_SITES_PER_BACKFILL_RUN = 200

Body = Callable[[dg.AssetExecutionContext, CrawlConfig, LexiconResource], Iterator[Any]]


class CrawlDefinitions(NamedTuple):
    assets: dg.AssetsDefinition
    crawl_job: Any  # Dagster does not export the type
    audit_job: Any


def define_crawl(catalog: Catalog, body: Body) -> CrawlDefinitions:
    """`body` crawls in the step itself, or follows the crawl of a command."""

    @dg.multi_asset(
        name=STEP_NAME,
        specs=[_spec(asset) for asset in (*catalog.stages, *catalog.tables)],
        check_specs=[dg.AssetCheckSpec(it.name, asset=it.asset, description=it.description) for it in catalog.checks],
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.multi_run(_MAX_SITES_PER_BACKFILL_RUN),
    )
    def assets(context: dg.AssetExecutionContext, config: CrawlConfig, lexicon: LexiconResource) -> Iterator[Any]:
        context.log.addFilter(drop_noise)
        context.instance.add_run_tags(context.run.run_id, {PROCESS_TAG: process.identity()})
        try:
            report_unexpected_errors()
            yield from body(context, config, lexicon)
        except LexiconError as error:
            raise dg.Failure(str(error)) from None
        except OperationalError as error:
            raise dg.Failure(str(storage_error(error, Environment.read()))) from None
        except dg.DagsterExecutionInterruptedError:
            if _ends_as_cancelled(context):  # Dagster would log a stack trace for the interrupt
                raise dg.Failure("The run was stopped.", allow_retries=False) from None
            raise
        except dg.Failure:
            raise
        except Exception:
            log.exception("unexpected error in the run %s", context.run.run_id)
            raise

    stages = [stage.name for stage in catalog.stages]
    crawl_job = dg.define_asset_job(
        "crawl_job",
        selection=dg.AssetSelection.assets(*stages),
        executor_def=dg.in_process_executor,
        description="Takes sites from their sitemaps to Parquet.",
    )
    audit_job = dg.define_asset_job(
        "audit_job",
        selection=dg.AssetSelection.assets(*stages, AUDIT_FINDINGS),
        executor_def=dg.in_process_executor,
        description="Crawls sites afresh, finds what is wrong with them, and writes a report of each.",
        tags={AUDIT_TAG: "true"},  # not `run_tags`, which a backfill leaves out
    )
    return CrawlDefinitions(assets, crawl_job, audit_job)


def _spec(asset: Asset) -> dg.AssetSpec:
    return dg.AssetSpec(
        asset.name,
        deps=[asset.upstream] if asset.upstream else [],
        description=asset.description,
        group_name="lexicon",
        partitions_def=domains,
        skippable=True,
        kinds={"parquet"} if asset.columns else set(),
        metadata=dagster_values({"dagster/column_schema": asset.columns} if asset.columns else {}),
    )


def _ends_as_cancelled(context: dg.AssetExecutionContext) -> bool:
    """Return whether a failure of this step would end the run at once, and as cancelled."""
    run = context.instance.get_run_by_id(context.run.run_id)
    return len(context.job_def.nodes) == 1 and run is not None and run.status is dg.DagsterRunStatus.CANCELING
