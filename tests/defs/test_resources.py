import dagster as dg
import pytest
import yaml
from dagster._core.snap.snap_to_yaml import default_values_yaml_from_type_snap

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.plan import CrawlOptions
from lexicon_pipelines.crawling.run_request import request_of
from lexicon_pipelines.definitions import build_definitions, defs
from lexicon_pipelines.defs.resources import CrawlConfig

OF_RELEASE_1 = {"targets": [], "include": [], "exclude": [], "full": False, "warm": False, "variables": {}}
NULLS = dict.fromkeys(["config_file", "out", "since", "max_pages", "workflow", "dispatch"])


def starting_config():
    """What the webserver gives the launchpad."""
    job = defs.resolve_job_def("crawl_job").get_job_snapshot()
    schema = job.config_schema_snapshot
    root = schema.get_config_snap(job.mode_def_snaps[0].root_config_key)
    return yaml.safe_load(default_values_yaml_from_type_snap(schema, root))["ops"]["crawl"]["config"]


def test_the_launchpad_starts_with_every_option_and_asks_for_nothing():
    config = starting_config()
    assert set(config) == set(CrawlConfig.model_fields) - {"dispatch", "url_list"}
    assert request_of(CrawlConfig(**config), ["a.test"]) == request_of(CrawlConfig(**NULLS), ["a.test"])


@pytest.mark.parametrize(("config", "limit"), [(OF_RELEASE_1, None), (NULLS, None), ({"max_pages": 0}, 0)])
def test_run_configs_of_the_first_release_are_valid(config, limit):
    valid = dg.validate_run_config(defs.resolve_job_def("crawl_job"), {"ops": {"crawl": {"config": config}}})
    request = request_of(CrawlConfig(**valid["ops"]["crawl"]["config"]), ["a.test"])
    assert (request.options, request.output, request.config_file) == (CrawlOptions(max_pages=limit), None, None)


def test_the_placeholder_is_not_taken_for_a_pattern():
    with pytest.raises(ConfigError, match="<default> cannot stand beside patterns"):
        request_of(CrawlConfig(exclude=[*starting_config()["exclude"], "^/tag"]), ["a.test"])


def test_a_negative_limit_is_refused_by_name():
    with pytest.raises(ConfigError, match="max_pages: -2 is not a number of pages; write -1 for no limit"):
        request_of(CrawlConfig(max_pages=-2), ["a.test"])


def test_launchpad_options_hold_for_one_run(lexicon, dagster, site, tmp_path):
    site.fill(4, lastmod="2020-01-01")
    usual, other = tmp_path / "usual", tmp_path / "other"
    lexicon.run("crawl", site.origin, "--include", "^/p/[01]", "--out", usual)

    def fetched(**config):
        site.requests.clear()
        assert dagster.materialise(site.key, **starting_config() | config | {"full": True}).success
        return sorted(site.hits("/p/"))

    assert fetched(include=["^/blgo/"], since="2021-01-01", max_pages=1, out=str(other)) == []
    assert [row["listed"] for row in lexicon.rows(site, output=other).values()] == [True, True]
    assert fetched(include=[]) == ["/p/0", "/p/1", "/p/2", "/p/3"]
    assert fetched() == ["/p/0", "/p/1"]
    assert [len(lexicon.rows(site, output=folder)) for folder in (usual, other)] == [4, 2]


def test_a_new_site_keeps_only_the_target_of_its_first_run(lexicon, dagster, site, tmp_path):
    site.fill(3)
    options = {"include": ["^/p/0"], "out": str(tmp_path / "other")}
    assert dagster.materialise(site.key, targets=[site.url("/sitemap.xml")], **options).success
    assert dagster.materialise(site.key).success
    assert [row["status"] for row in lexicon.rows(site).values()] == ["done"] * 3


def test_a_run_that_resumes_a_one_off_writes_nothing_to_its_output(lexicon, dagster, site, tmp_path):
    site.fill(3)
    lexicon.configure(domains={site.key: {"url": site.origin, "store_html": True}})
    assert dagster.materialise(site.key, select=["sitemap_urls"], out=str(tmp_path / "other")).success
    assert dagster.materialise(site.key, select=["url_batches", "page_metadata", "domain_segments"]).success
    assert [file for file in (tmp_path / "other").rglob("*") if file.is_file()] == []
    assert len([file for file in (lexicon.output / "raw").rglob("*") if file.is_file()]) == 3


def test_definitions_can_come_without_sensors_and_schedules():
    whole, bare = (build_definitions(automation=each).get_repository_def() for each in (True, False))
    assert whole.sensor_defs
    assert whole.schedule_defs
    assert (list(bare.sensor_defs), list(bare.schedule_defs)) == ([], [])
    assert bare.job_names == whole.job_names


def test_a_later_stage_does_not_inherit_a_one_off_s_options(lexicon, dagster, site):
    site.fill(3)
    lexicon.configure(domains={site.key: {"url": site.origin}})
    assert dagster.materialise(site.key, select=["sitemap_urls"], max_pages=1).success
    assert dagster.materialise(site.key, select=["page_metadata"]).success
    assert len(site.hits("/p/")) == 3
    assert dagster.metadata("page_metadata", site.key)["filters"] == "none"
