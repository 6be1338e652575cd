import dagster as dg
import pytest

from lexicon_pipelines.definitions import defs
from lexicon_pipelines.defs.dispatch import waiting_jobs
from lexicon_pipelines.defs.sensors import configured_domains, due_schedules, housekeeping
from lexicon_pipelines.jobs import websites


def test_configured_sites_get_partitions_once(lexicon, dagster):
    lexicon.configure(domains={"one.example": {}, "two.example": {}})
    dagster.instance.add_dynamic_partitions("domains", ["one.example"])
    context = dg.build_sensor_context(instance=dagster.instance)
    [request] = configured_domains(context).dynamic_partitions_requests
    assert request.partition_keys == ["two.example"]

    dagster.instance.add_dynamic_partitions("domains", ["two.example"])
    assert "Reported the schedules of 1 site" in configured_domains(context).skip_reason.skip_message
    assert "Every site" in configured_domains(context).skip_reason.skip_message


def test_all_is_on_by_default_and_an_idle_tick_says_why(dagster):
    assert {each.default_status.value for each in (*defs.sensors, *defs.schedules)} == {"RUNNING"}
    context = dg.build_sensor_context(instance=dagster.instance)
    assert due_schedules(context).skip_message == "No site has a schedule."
    assert housekeeping(context).skip_message == "No alert to send, and no data to remove."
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
    housekeeping(dg.build_sensor_context(instance=dagster.instance))
    assert list(lexicon.output.rglob("*.parquet")) == []
    assert dagster.instance.get_dynamic_partitions("domains") == []


def test_an_error_in_the_config_is_the_skip_reason_of_each_tick(lexicon, dagster, capsys):
    lexicon.configure(domain={})
    context = dg.build_sensor_context(instance=dagster.instance)
    for each in (due_schedules, housekeeping, waiting_jobs):
        assert "did you mean domains?" in each(context).skip_message
    assert capsys.readouterr().err.count("did you mean domains?") == 1
