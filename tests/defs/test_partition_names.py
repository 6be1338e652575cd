from lexicon_pipelines.definitions import defs
from lexicon_pipelines.defs.instance import PARTITIONS, add_partitions
from tests.support.site import text


def test_a_url_is_crawled_under_its_key_and_its_partition_goes(lexicon, dagster, site):
    site.fill(2)
    assert dagster.materialise(f"{site.origin.upper()}/").success
    assert dagster.statuses("domain_segments") == {site.key: "MATERIALIZED"}
    assert len(lexicon.rows(site)) == 2


def test_a_url_that_is_down_fails_under_its_key(dagster, site):
    site.close()
    assert not dagster.materialise(site.origin).success
    assert dagster.statuses("domain_segments") == {site.key: "FAILED"}


def test_a_name_that_is_no_site_fails_alone_and_a_known_site_keeps_its_targets(lexicon, dagster, site):
    site.fill(2)
    site["/one.txt"] = text(f"{site.origin}/p/1")
    lexicon.configure(domains={site.key: {"url": f"{site.origin}/one.txt"}})
    result = dagster.materialise("my shop", f"{site.origin}/")
    cause = result.failure_data_for_node("crawl").user_failure_data.description
    assert cause.startswith("1 of 2 site(s) failed.\nmy shop: not a target")
    assert dagster.statuses("domain_segments") == {site.key: "MATERIALIZED"}
    assert list(lexicon.rows(site)) == ["/p/1"]


def test_those_of_a_backfill_go_once_they_have_run(dagster):
    add_partitions(dagster.instance, ["my shop", "a.test", "Not-Run-Yet.test"])
    job, tags = defs.resolve_job_def("crawl_job"), {"dagster/backfill": "ended"}
    job.execute_in_process(instance=dagster.instance, partition_key="my shop", tags=tags, raise_on_error=False)
    assert "my shop" in dagster.instance.get_dynamic_partitions(PARTITIONS)
    dagster.tick("configured_domains")
    assert dagster.instance.get_dynamic_partitions(PARTITIONS) == ["a.test", "Not-Run-Yet.test"]
