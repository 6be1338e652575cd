import dagster as dg
import pytest

from lexicon_pipelines.crawling.writing import forget_site
from lexicon_pipelines.definitions import LexiconResource, build_definitions, defs
from lexicon_pipelines.jobs import websites
from lexicon_pipelines.store import sites


def test_configured_sites_get_partitions_once(lexicon, dagster):
    lexicon.configure(domains={"one.example": {}, "two.example": {}})
    dagster.instance.add_dynamic_partitions("domains", ["one.example"])
    [request] = dagster.tick("configured_domains").dynamic_partitions_requests
    assert request.partition_keys == ["two.example"]

    dagster.instance.add_dynamic_partitions("domains", ["two.example"])
    assert "Reported the schedules of 1 site" in dagster.tick("configured_domains").skip_reason.skip_message
    assert "Every site" in dagster.tick("configured_domains").skip_reason.skip_message


def test_all_is_on_by_default_and_an_idle_tick_says_why(dagster):
    assert {each.default_status.value for each in (*defs.sensors, *defs.schedules)} == {"RUNNING"}
    assert dagster.tick("due_schedules").skip_message == "No site has a schedule."
    assert dagster.tick("housekeeping").skip_message == "No alert to send, and no data to remove."
    assert defs.resolve_job_def("retention").execute_in_process(instance=dagster.instance).success


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_website_is_crawled_from_the_ui_by_its_config_and_its_data_goes_with_it(lexicon, dagster, database, site):
    site.fill(2)
    lexicon.configure(api={"allow_private_networks": True})
    definition = websites.Definition("A", site.url("/"), {"exclude": ["0$"]}, None, "UTC")
    website = database.write(websites.create, definition, "tests")
    dagster.materialise(site.key)
    assert list(lexicon.rows(site)) == ["/p/1"]

    database.write(websites.delete, website.id, "tests", with_data=True)
    dagster.tick("housekeeping")
    assert list(lexicon.output.rglob("*.parquet")) == []
    assert dagster.instance.get_dynamic_partitions("domains") == []


def test_an_error_in_the_config_is_the_skip_reason_of_each_tick(lexicon, dagster, capsys):
    lexicon.configure(domain={})
    for each in ("due_schedules", "housekeeping", "waiting_jobs"):
        assert "did you mean domains?" in dagster.tick(each).skip_message
    assert capsys.readouterr().err.count("did you mean domains?") == 1


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_site_crawled_elsewhere_gets_a_partition_but_a_deleted_one_stays_away(crawler, dagster, database, new_site):
    def added(cursor):
        result = dagster.tick("configured_domains", cursor)
        return [key for each in result.dynamic_partitions_requests or () for key in each.partition_keys], result.cursor

    new, dropped = new_site(), new_site()
    for site in (new, dropped):
        site.fill(1)
        crawler.crawl(site)
    dagster.instance.report_runless_asset_event(dg.AssetObservation("page_metadata", partition=dropped.key))
    keys, cursor = added(None)
    assert keys == [new.key]
    assert added(cursor)[0] == []
    crawler.crawl(dropped)
    assert added(cursor)[0] == [dropped.key]
    forget_site(database, dropped.key, database.read(sites.ids_by_key)[dropped.key])
    assert added(cursor)[0] == []


def test_a_context_without_resources_evaluates_them(dagster, monkeypatch, tmp_path):
    (tmp_path / "other.yaml").write_text("domains: {other.example: {}}")
    monkeypatch.setenv("OTHER", str(tmp_path / "other.yaml"))
    own = build_definitions(LexiconResource(config_file=dg.EnvVar("OTHER")))
    context = dg.build_sensor_context(instance=dagster.instance)
    assert [each.evaluate_tick(context).run_requests for each in defs.sensors] == [[]] * 4
    [request] = own.resolve_sensor_def("configured_domains").evaluate_tick(context).dynamic_partitions_requests
    assert request.partition_keys == ["other.example"]
