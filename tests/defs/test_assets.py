import dagster as dg
import pytest

from lexicon_pipelines.definitions import LexiconResource, build_definitions, defs
from tests.support.holding import Hold
from tests.support.site import Reply, page
from tests.support.waiting import until

ASSETS = ["sitemap_urls", "url_batches", "page_metadata", "domain_segments"]


def configure(lexicon, *sites):
    lexicon.configure(domains={site.key: {"url": site.origin} for site in sites})


def materialised(result):
    return [(event.asset_key.path[0], event.partition) for event in result.get_asset_materialization_events()]


def test_the_assets_form_a_chain_over_the_partitions_named_domains():
    specs = {spec.key.path[0]: spec for spec in defs.resolve_all_asset_specs()}
    assert [[dep.asset_key.path[0] for dep in specs[name].deps] for name in ASSETS] == [[], *([n] for n in ASSETS[:3])]
    assert {spec.partitions_def.name for spec in specs.values()} == {"domains"}


def test_each_asset_can_be_materialised_alone(lexicon, dagster, site):
    site.fill(3)
    configure(lexicon, site)
    fetched = []
    for name in ASSETS:
        assert not lexicon.output.exists()
        assert materialised(dagster.materialise(site.key, select=[name])) == [(name, site.key)]
        fetched.append(len(site.hits("/p/")))
    assert fetched == [0, 0, 3, 3]
    assert site.hits("/sitemap.xml") == {"/sitemap.xml": 1}
    assert [row["title"] for row in lexicon.rows(site).values()] == ["Page 0", "Page 1", "Page 2"]


@pytest.mark.parametrize("name", ASSETS[1:])
def test_a_later_stage_of_an_unknown_site_names_the_first(lexicon, dagster, site, name):
    configure(lexicon, site)
    result = dagster.materialise(site.key, select=[name])
    assert "materialise sitemap_urls first" in result.failure_data_for_node("crawl").user_failure_data.description
    assert site.requests == []


def test_metadata_tells_an_operator_how_the_crawl_went(lexicon, dagster, site):
    site.fill(4)
    site["/p/1"] = page("[click](javascript:x) **bold**", '<meta name="description" content="About it.">')
    site["/p/3"] = Reply(status=404)
    configure(lexicon, site)
    assert dagster.materialise(site.key).success

    assert dagster.metadata("sitemap_urls", site.key)["urls"] == 4
    assert dagster.metadata("url_batches", site.key)["batches"] == 1
    fetched = dagster.metadata("page_metadata", site.key)
    assert (fetched["done"], fetched["failed"], fetched["error_rate"]) == (3, 1, 0.25)
    assert (fetched["title_coverage"], fetched["description_coverage"]) == (1, 0.3333)
    assert fetched["pages_per_second"] > 0
    assert [record.data for record in fetched["top_errors"].records] == [{"error": "HTTP 404 Not Found", "pages": "1"}]
    assert fetched["preview"].records[1].data["title"] == "[click](javascript:x) **bold**"
    written = dagster.metadata("domain_segments", site.key)
    assert written["path"] == str(lexicon.output / "pages" / f"domain={site.key}")
    assert written["dagster/partition_row_count"] == 4
    assert written["dagster/column_schema"].columns[0].name == "url"


def test_a_range_gives_each_partition_its_own_metadata(lexicon, dagster, new_site):
    small, large = new_site(), new_site()
    small.fill(1)
    large.fill(3)
    configure(lexicon, small, large)
    assert dagster.materialise(small.key, large.key).success
    assert [dagster.metadata("domain_segments", site.key)["done"] for site in (small, large)] == [1, 3]


def test_a_failed_site_is_a_failed_partition_that_can_be_retried_alone(lexicon, dagster, new_site):
    broken, good = new_site(), new_site()
    good.fill(2)
    configure(lexicon, broken, good)
    assert not dagster.materialise(broken.key, good.key).success
    assert dagster.statuses("domain_segments") == {broken.key: "FAILED", good.key: "MATERIALIZED"}

    broken.fill(1)
    requests_before = len(good.requests)
    assert dagster.materialise(broken.key).success
    assert set(dagster.statuses("domain_segments").values()) == {"MATERIALIZED"}
    assert len(good.requests) == requests_before


def test_the_command_lines_failed_site_is_red_and_is_retried_as_it_was_asked_for(lexicon, dagster, new_site, tmp_path):
    broken, good = new_site(), new_site()
    good.fill(2)
    lexicon.run("crawl", broken.origin, good.origin, "--exclude", "/1$", "--out", "elsewhere", status=1)
    assert dagster.statuses("domain_segments") == {broken.key: "FAILED", good.key: "MATERIALIZED"}

    broken.fill(3)
    assert dagster.materialise(broken.key).success
    assert list(lexicon.rows(broken, output=tmp_path / "elsewhere")) == ["/p/0", "/p/2"]


def test_the_first_two_assets_of_a_slow_site_are_materialised_once_while_it_is_fetched(lexicon, dagster, new_site):
    slow, quick = new_site(), new_site()
    slow.fill(2)
    quick.fill(1)
    hold = Hold(slow, ["/p/1"])
    command = lexicon.start("crawl", slow.origin, quick.origin)

    def times_materialised():
        wanted = (dg.AssetRecordsFilter(dg.AssetKey(name), asset_partitions=[slow.key]) for name in ASSETS)
        return [len(dagster.instance.fetch_materializations(each, limit=9).records) for each in wanted]

    until(lambda: times_materialised() == [1, 1, 0, 0])
    assert (
        dagster.metadata("sitemap_urls", slow.key)["urls"],
        dagster.metadata("url_batches", slow.key)["pages_due"],
    ) == (2, 2)
    hold.release()
    command.wait()
    assert times_materialised() == [1, 1, 1, 1]
    assert dagster.metadata("page_metadata", slow.key)["done"] == 2


def test_a_resource_chooses_the_output_and_reads_it(lexicon, dagster, site, tmp_path):
    site.fill(2)
    configure(lexicon, site)
    resource = LexiconResource(output_url=str(tmp_path / "lake"))
    dagster.definitions = dg.Definitions.merge(build_definitions(resource), dg.Definitions())
    assert dagster.materialise(site.key).success
    assert len(lexicon.rows(site, output=tmp_path / "lake")) == 2
    assert resource.read_pages(site.key)["title"].tolist() == ["Page 0", "Page 1"]
