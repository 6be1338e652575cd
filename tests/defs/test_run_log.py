"""What the page of a run says."""

import sqlite3
import threading

import dagster as dg
from sqlalchemy.exc import OperationalError

from lexicon_pipelines.crawling import supervision
from lexicon_pipelines.definitions import defs
from lexicon_pipelines.defs import events
from lexicon_pipelines.defs.instance import PROCESS_TAG, fail_dead_runs
from tests.support.holding import Hold
from tests.support.waiting import until


def crawl(dagster, *targets):
    config = {"ops": {"crawl": {"config": {"targets": list(targets)}}}}
    return defs.resolve_job_def("crawl_job").execute_in_process(config, dagster.instance, raise_on_error=False)


def lines(dagster):
    runs = dagster.instance.get_runs(limit=1)
    return [entry.user_message for run in runs for entry in dagster.instance.all_logs(run.run_id)]


def has_trace(dagster, result):
    return any('File \\"' in dg.serialize_value(entry) for entry in dagster.instance.all_logs(result.run_id))


def test_a_good_run_names_its_sites_and_misses_no_output(dagster, new_site):
    sites = [new_site(), new_site()]
    for site in sites:
        site.fill(1)
    result = crawl(dagster, *(site.origin for site in sites))
    assert result.success
    assert result.dagster_run.tags["lexicon/sites"] == f"{sites[0].key}, {sites[1].key}"
    assert not [line for line in lines(dagster) if "did not yield" in line]


def test_only_an_unexpected_error_has_a_stack_trace(dagster, site, monkeypatch, capfd):
    site.close()
    result = crawl(dagster, site.origin)
    assert "refused" in result.failure_data_for_node("crawl").error.message
    assert not has_trace(dagster, result)
    assert 'File "' not in capfd.readouterr().err

    monkeypatch.setattr(events, "fail_dead_runs", None)
    assert has_trace(dagster, crawl(dagster, site.origin))


def test_a_backfills_run_shows_its_progress_and_what_a_terminate_has_saved(lexicon, dagster, new_site, monkeypatch):
    monkeypatch.setattr(supervision, "_SECONDS_BETWEEN_PROGRESS_LINES", 0.2)
    quick, slow = new_site(), new_site()
    quick.fill(2)
    slow.fill(3)
    lexicon.configure(domains={site.key: {"url": site.origin} for site in (quick, slow)})
    hold = Hold(slow, ["/p/2"])

    def terminate():
        until(lambda: "Progress: 4 of 5 pages, 1 of 2 sites" in lines(dagster))
        dagster.instance.report_run_canceling(dagster.instance.get_runs()[0])

    threading.Thread(target=terminate, daemon=True).start()
    result = dagster.materialise(quick.key, slow.key)
    hold.release()
    assert result.dagster_run.status is dg.DagsterRunStatus.CANCELED
    assert result.dagster_run.tags["lexicon/sites"] == f"{quick.key}, {slow.key}"
    assert any(line.startswith("Stopped. Saved 4 of 5 pages, with 1 of 2 sites completed.") for line in lines(dagster))
    assert dagster.statuses("domain_segments")[quick.key] == "MATERIALIZED"
    assert not has_trace(dagster, result)


def test_a_re_execution_is_not_failed_for_the_process_of_its_parent(dagster, monkeypatch):
    monkeypatch.setattr("lexicon_pipelines.base.process.is_dead", lambda identity: True)
    monkeypatch.setattr("lexicon_pipelines.base.process.label", str)
    create, job, tags = dagster.instance.create_run_for_job, defs.resolve_job_def("crawl_job"), {PROCESS_TAG: "gone"}
    parent = create(job, tags=tags).run_id
    child = create(job, tags=tags, parent_run_id=parent, root_run_id=parent).run_id
    fail_dead_runs(dagster.instance)
    assert [dagster.instance.get_run_by_id(each).is_failure for each in (parent, child)] == [True, False]


def test_a_retry_of_the_missing_assets_crawls_every_site_in_full(lexicon, dagster, site):
    site.fill(2)
    config = {"ops": {"crawl": {"config": {"targets": [site.origin]}}}}
    job = defs.resolve_job_def("crawl_job")
    parent = dagster.instance.create_run_for_job(job, run_config=config).run_id
    create = dagster.instance.create_run_for_job
    dagster.instance.create_run_for_job = lambda **values: create(**values, parent_run_id=parent, root_run_id=parent)
    retry = {"tags": {"dagster/is_asset_resume_retry": "true"}, "asset_selection": [dg.AssetKey("domain_segments")]}
    assert job.execute_in_process(config, dagster.instance, **retry).success
    assert len(lexicon.rows(site)) == 2


def test_a_full_disk_under_dagster_within_a_run_gives_one_line(dagster, site, monkeypatch):
    def refuse(*_):
        raise OperationalError("INSERT", {}, sqlite3.OperationalError("disk I/O error"))

    monkeypatch.setattr("lexicon_pipelines.defs.events.fail_dead_runs", refuse)
    [event] = dagster.materialise(site.key, targets=[site.origin]).get_step_failure_events()
    said = event.step_failure_data.user_failure_data.description
    assert said.startswith("cannot use the database of Dagster's runs")
    assert said.endswith(": disk I/O error")
