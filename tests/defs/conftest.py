import shutil

import dagster as dg
import pytest

from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.definitions import defs
from lexicon_pipelines.defs.instance import PARTITIONS, Domains, add_partitions, domains, open_instance
from lexicon_pipelines.defs.internals.storage import SqliteStorage


class Dagster:
    """Materialises in this process, with the tags that the UI and backfills give a run."""

    def __init__(self, instance):
        self.instance = instance
        self.definitions = defs

    def materialise(self, *keys, select=None, **config):
        add_partitions(self.instance, keys)
        span = {"dagster/asset_partition_range_start": keys[0], "dagster/asset_partition_range_end": keys[-1]}
        return self.definitions.resolve_implicit_global_asset_job_def().execute_in_process(
            instance=self.instance,
            partition_key=keys[0] if len(keys) == 1 else None,
            tags=span if len(keys) > 1 else None,
            asset_selection=select and [dg.AssetKey(name) for name in select],
            run_config={"ops": {"crawl": {"config": config}}},
            raise_on_error=False,
        )

    def tick(self, sensor, cursor=None):
        context = dg.build_sensor_context(self.instance, cursor=cursor, definitions=self.definitions)
        return self.definitions.resolve_sensor_def(sensor)(context)

    def metadata(self, asset, key):
        wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[key])
        [record] = self.instance.fetch_materializations(wanted, limit=1).records
        return {name: value.value for name, value in record.asset_materialization.metadata.items()}

    def statuses(self, asset):
        """Return the statuses by which the UI colours the partitions."""
        keys = self.instance.get_dynamic_partitions(PARTITIONS)
        found = self.instance.get_status_by_partition(dg.AssetKey(asset), keys, domains)
        return {key: status and status.value for key, status in found.items()}


@pytest.fixture(autouse=True)
def own_configs(monkeypatch):
    """A process loads one project, but these tests load many."""
    monkeypatch.setattr(Domains, "environments", [])


@pytest.fixture(scope="session")
def empty_dagster_home(tmp_path_factory):
    """Copying Dagster's SQLite files is far quicker than creating them."""
    home = tmp_path_factory.mktemp("dagster")
    SqliteStorage(home, None).dispose()
    return home


@pytest.fixture
def dagster(lexicon, empty_dagster_home):
    environment = Environment.read()
    if not environment.database_url and not environment.dagster_home.exists():
        shutil.copytree(empty_dagster_home, environment.dagster_home)
    with open_instance(environment) as instance:
        yield Dagster(instance)
