from pathlib import Path

import dagster as dg
import pytest

from lexicon_pipelines.definitions import LexiconResource, defs
from lexicon_pipelines.defs.instance import AUDIT_TAG
from tests.defs.test_assets import ASSETS, materialised
from tests.defs.test_job_runs import cause, run_due_jobs
from tests.support.crawler import on_sqlite
from tests.support.jobs import submit_audit
from tests.support.site import page

ALONE = [dg.AssetKey("audit_findings")]


def link_to(site, *paths):
    site["/"] = page("Home", body="".join(f'<a href="{path}">link</a>' for path in paths))


@pytest.fixture
def site(site, lexicon):
    """Only an audit asks for the home page, which no sitemap lists."""
    link_to(site, *site.fill(1), "/old")
    lexicon.configure(domains={site.key: {"url": site.origin}})
    return site


def new_errors(dagster):
    key = dg.AssetCheckKey(ALONE[0], "new_errors")
    return dagster.instance.get_latest_asset_check_evaluation_record(key).evaluation


def execute(dagster, site, job=None, **options):
    dagster.instance.add_dynamic_partitions("domains", [site.key])
    definition = defs.resolve_job_def(job) if job else defs.resolve_implicit_global_asset_job_def()
    return definition.execute_in_process(instance=dagster.instance, partition_key=site.key, **options)


def test_an_audit_shows_its_counts_and_warns_of_new_errors_until_the_next(dagster, site):
    def shown(*names):
        return [dagster.metadata("audit_findings", site.key)[name] for name in names]

    result = dagster.materialise(site.key, select=["audit_findings"])
    assert {name for name, _ in materialised(result)} == {*ASSETS, "page_links", "audit_findings"}
    assert dagster.instance.get_run_by_id(result.run_id).tags[AUDIT_TAG] == "true"
    assert (shown("errors", "new_errors"), new_errors(dagster).passed) == ([1, 0], True)
    assert Path(*shown("report")).is_file()
    findings = LexiconResource().read_table("findings", site.key)
    assert sum(shown("errors", "warnings", "notices")) == len(findings)

    link_to(site, "/p/0", "/new", "/newer")
    execute(dagster, site, "audit_job")
    assert shown("errors", "new_errors", "fixed") == [2, 2, 1]
    assert new_errors(dagster).description == f"{site.key}: new errors: 2 broken_link"

    site.requests.clear()
    assert ("audit_findings", site.key) not in materialised(dagster.materialise(site.key))
    execute(dagster, site, tags={"dagster/backfill": "b"})
    assert (site.hits("/new"), shown("errors"), new_errors(dagster).passed) == ({}, [2], False)

    assert dagster.materialise(site.key, select=["page_metadata"], audit=True).success
    assert (shown("errors", "new_errors"), new_errors(dagster).passed) == ([2, 0], True)


def test_a_selection_that_dagster_may_have_narrowed_makes_no_request(dagster, site):
    dagster.materialise(site.key)
    assert "/old" not in site.hits()
    site.requests.clear()
    for tag in ("backfill", "sensor_name", "schedule_name", "is_asset_resume_retry"):
        execute(dagster, site, asset_selection=ALONE, tags={f"dagster/{tag}": "x"})
    assert site.requests == []


def test_the_retry_of_a_partition_does_not_take_up_its_failed_audit(dagster, site, tmp_path):
    (file := tmp_path / "a file").touch()
    assert not dagster.materialise(site.key, audit=True, out=str(file)).success
    assert dagster.metadata("page_metadata", site.key)["status"].startswith("audit failed: ")
    site.requests.clear()
    assert dagster.materialise(site.key).success
    assert "/old" not in site.hits()


def test_audit_job_has_its_tag_where_a_backfill_and_the_ui_read_it():
    assert defs.resolve_job_def("audit_job").get_job_snapshot().tags == {AUDIT_TAG: "true"}


def test_check_external_needs_an_audit(dagster, site):
    assert cause(dagster.materialise(site.key, check_external=True)).startswith("check_external is an option of audits")


@on_sqlite
def test_the_run_of_an_audit_job_reports_the_asset_and_the_check(dagster, database, site):
    submit_audit(database, site.origin)
    result, _ = run_due_jobs(dagster)
    assert (result.success, dagster.metadata("audit_findings", site.key)["errors"]) == (True, 1)
    assert new_errors(dagster).metadata["domains_checked"].value == 1
