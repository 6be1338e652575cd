import json

import dagster as dg
import pytest

from lexicon_pipelines.definitions import LexiconResource, defs
from tests.defs.test_assets import ASSETS, materialised
from tests.support.articles import paragraphs
from tests.support.site import Reply, page

HOSTILE = "[click](javascript:x) **bold**"
ROWS = "dagster/partition_row_count"


@pytest.fixture
def sites(lexicon, new_site):
    chunked, plain = new_site(), new_site()
    sections = "".join(f'<h2 id="{name}">{name}</h2><p>{paragraphs(name)[0]}</p>' for name in ("frost", "seeds"))
    chunked.fill(2)
    chunked["/p/0"] = page(HOSTILE, body=f"<main>{sections}</main>")
    chunked["/p/1"] = Reply(status=404)
    plain.fill(1)
    lexicon.configure(domains={chunked.key: {"url": chunked.origin, "chunks": True}, plain.key: {"url": plain.origin}})
    return chunked, plain


def test_a_site_with_chunks_shows_their_count_schema_and_a_preview(lexicon, dagster, sites):
    site, _ = sites
    assert materialised(dagster.materialise(site.key)) == [(name, site.key) for name in (*ASSETS, "page_chunks")]
    assert site.hits("/p/") == {"/p/0": 1, "/p/1": 1}
    shown, chunks = dagster.metadata("page_chunks", site.key), LexiconResource().read_table("chunks", site.key)
    assert (shown[ROWS], shown["path"]) == (2, str(lexicon.output / "chunks" / f"domain={site.key}"))
    assert [column.name for column in shown["dagster/column_schema"].columns] == list(chunks.columns[1:])
    assert [[row.data[name] for name in ("chunk_id", "title", "headings")] for row in shown["preview"].records] == [
        [chunks.chunk_id[0], HOSTILE, "frost"],
        [chunks.chunk_id[1], HOSTILE, "seeds"],
    ]


def test_a_selection_without_it_reports_it_and_alone_it_only_writes_files(lexicon, dagster, sites):
    site, _ = sites
    assert materialised(dagster.materialise(site.key, select=ASSETS))[-1] == ("page_chunks", site.key)
    requests = len(site.requests)
    (file := lexicon.output / "chunks" / f"domain={site.key}" / "part-00000.parquet").unlink()
    assert materialised(dagster.materialise(site.key, select=["page_chunks"])) == [("page_chunks", site.key)]
    assert (file.exists(), len(site.requests)) == (True, requests)


def test_the_command_line_stores_nothing_of_it_for_a_site_without_chunks(lexicon, dagster, sites):
    chunked, plain = sites
    run_id = lexicon.run("crawl", plain.key, "--json").json["run_id"]
    assert not [entry for entry in dagster.instance.all_logs(run_id) if "page_chunks" in entry.message]
    lexicon.run("crawl")
    assert dagster.statuses("page_chunks") == {chunked.key: "MATERIALIZED", plain.key: None}


def test_it_is_skipped_for_a_site_without_chunks_unless_it_would_stay_failed(dagster, sites):
    _, site = sites
    assert materialised(dagster.materialise(site.key)) == [(name, site.key) for name in ASSETS]
    assert not dagster.materialise(site.key, since="never").success
    assert dagster.statuses("page_chunks") == {site.key: "FAILED"}
    assert dagster.materialise(site.key).success
    assert dagster.statuses("page_chunks") == {site.key: "MATERIALIZED"}
    assert dagster.metadata("page_chunks", site.key)[ROWS] == 0


def test_a_backfill_gets_every_partition_that_it_has_asked_for(dagster, sites):
    _, site = sites
    dagster.instance.add_dynamic_partitions("domains", [site.key])
    job = defs.resolve_implicit_global_asset_job_def()
    result = job.execute_in_process(instance=dagster.instance, partition_key=site.key, tags={"dagster/backfill": "b"})
    tables = ("page_chunks", "page_products", "page_changes", "page_links", "audit_findings")
    assert set(materialised(result)) == {(name, site.key) for name in (*ASSETS, *tables)}


def test_only_the_failed_site_of_a_range_is_failed(dagster, sites):
    chunked, plain = sites
    assert not dagster.materialise(chunked.key, plain.key, "not a site").success
    assert dagster.statuses("page_chunks") == {chunked.key: "MATERIALIZED", plain.key: "MATERIALIZED"}
    assert [dagster.metadata("page_chunks", site.key)[ROWS] for site in sites] == [2, 0]


def test_a_site_that_loses_its_last_chunk_is_reported_once_more(dagster, sites):
    site, _ = sites
    dagster.materialise(site.key)
    site["/p/0"] = Reply(status=410)
    site["/p/1"] = page("Empty")
    assert dagster.materialise(site.key, full=True).success
    assert dagster.metadata("page_chunks", site.key)[ROWS] == 0


def test_changes_are_counted_for_each_crawl_and_products_are_shown(lexicon, dagster, site):
    def crawl():
        return {name for name, _ in materialised(dagster.materialise(site.key, full=True))} - set(ASSETS)

    def counts():
        shown = dagster.metadata("page_changes", site.key)
        return [shown[name] for name in ("new", "changed", "gone", "restored", "reextracted", ROWS)]

    product = {"@type": "Product", "name": "Kettle", "offers": {"@type": "Offer", "price": 9.5, "priceCurrency": "EUR"}}
    site.fill(2)
    site["/p/0"] = page("Kettle", f'<script type="application/ld+json">{json.dumps(product)}</script>')
    lexicon.configure(domains={site.key: {"url": site.origin, "products": True}})
    assert crawl() == {"page_products"}
    assert [row.data["price"] for row in dagster.metadata("page_products", site.key)["preview"].records] == ["9.5"]
    assert list(LexiconResource().read_table("products", site.key).price) == [9.5]
    assert LexiconResource().read_table("changes", site.key).empty

    site["/p/1"] = page(HOSTILE)
    assert (crawl(), counts()) == ({"page_products", "page_changes"}, [0, 1, 0, 0, 0, 1])
    assert [row.data["new"] for row in dagster.metadata("page_changes", site.key)["preview"].records] == [HOSTILE]
    assert (crawl(), counts()) == ({"page_products", "page_changes"}, [0, 0, 0, 0, 0, 1])
    assert list(LexiconResource().read_table("changes", site.key).old) == ["Page 1"]


def test_a_runs_settings_are_checked(dagster, sites):
    result = dagster.materialise(sites[0].key, settings={"chunk": True})
    failure = result.failure_data_for_node("crawl").user_failure_data.description
    assert failure == "settings.chunk: unknown key; did you mean chunks?"


def test_crawl_job_selects_the_stages_and_their_checks():
    layer = defs.resolve_job_def("crawl_job").asset_layer
    assert layer.selected_asset_keys == set(map(dg.AssetKey, ASSETS))
    assert len(layer.asset_graph.asset_check_keys) == 3
