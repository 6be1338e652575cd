"""Deals with partitions that are not named by a KEY, since the UI lets anything be typed as a name."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from dagster import AssetKey, DagsterInstance

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.catalog.tables import TABLES
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.config.targets import Target, is_key, parse_target
from lexicon_pipelines.crawling.crawler import Crawler, known_sites
from lexicon_pipelines.crawling.planning import CrawlRequest
from lexicon_pipelines.defs.instance import PARTITIONS, domains

_ENDED_BACKFILLS = ("COMPLETED", "COMPLETED_SUCCESS", "COMPLETED_FAILED", "FAILED", "CANCELED")
_RECENT_BACKFILLS = 20


@dataclass
class PartitionNames:
    """Holds what the names of a run's partitions stand for."""

    keys: dict[str, str] = field(default_factory=dict)  # by name
    targets: dict[str, Target] = field(default_factory=dict)  # of the names that are a site, but not its KEY
    errors: dict[str, str] = field(default_factory=dict)  # of the names that are no site


def read_names(names: Sequence[str]) -> PartitionNames:
    found = PartitionNames()
    for name in names:
        try:
            target = parse_target(name)
        except ConfigError as error:
            found.errors[name] = f"{error}. This partition will be removed."
            continue
        found.keys[name] = target.key
        if target.key != name:
            found.targets[name] = target
    return found


def with_typed_targets(request: CrawlRequest, typed: Collection[Target], crawler: Crawler) -> CrawlRequest:
    """Add the targets that say more than their KEY. A known site's home page does not: it is crawled as usual."""
    known = crawler.database.read(known_sites, {target.key for target in typed})
    configured = crawler.load_config(request.config_file or crawler.environment.config_file).sites
    targets = dict(request.targets)
    for target in typed:
        site = known[target.key]
        is_known = target.key in configured or bool(site.websites) or bool(site.last_crawl and site.last_crawl.scope)
        if not request.targets[target.key] and not (target.is_whole_site and (is_known or target.scheme_is_guessed)):
            targets[target.key] = [*targets[target.key], str(target)]
    return replace(request, targets=targets)


def remove_misnamed_partitions(instance: DagsterInstance) -> None:
    """Remove those that have been run. That waits for backfills, since Dagster fails one that loses a partition."""
    misnamed = [name for name in instance.get_dynamic_partitions(PARTITIONS) if not is_key(name)]
    backfills = instance.get_backfills(limit=_RECENT_BACKFILLS) if misnamed else []
    if not misnamed or any(backfill.status.value not in _ENDED_BACKFILLS for backfill in backfills):
        return
    assets = [AssetKey(str(name)) for name in (*Stage, *TABLES)]
    by_asset = [instance.get_status_by_partition(asset, misnamed, domains) or {} for asset in assets]
    for name in misnamed:
        statuses = {status.value for by_name in by_asset if (status := by_name.get(name))}
        if statuses and "IN_PROGRESS" not in statuses:
            instance.delete_dynamic_partition(PARTITIONS, name)
