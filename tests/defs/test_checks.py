import dagster as dg

from lexicon_pipelines.defs.instance import PARTITIONS, add_partitions
from lexicon_pipelines.store import flags
from tests.support.crawler import on_sqlite
from tests.support.jobs import start, submit
from tests.support.site import Reply


def verdicts(result):
    return {check.check_name: check.passed for check in result.get_asset_check_evaluations()}


def test_checks_flag_failures_missing_titles_and_a_drop_in_urls(lexicon, dagster, site):
    paths = site.fill(10)
    lexicon.configure(domains={site.key: {"url": site.origin}})
    assert verdicts(dagster.materialise(site.key)) == {"url_drop": True, "failure_share": True, "title_coverage": True}

    site.sitemap(paths[:6])
    for path in paths[:3]:
        site[path] = Reply(status=404)
    for path in paths[3:6]:
        site[path] = Reply("<html><body><img src=a.png></body></html>")
    result = dagster.materialise(site.key)
    assert result.success
    assert verdicts(result) == {"url_drop": False, "failure_share": False, "title_coverage": False}
    drop = result.get_asset_check_evaluations()[0]
    assert drop.description == f"{site.key}: 6 URLs, down from 10"
    [row] = drop.metadata["flagged"].records
    assert (row.data["domain"], row.data["found"]) == (site.key, "6 URLs, down from 10")


def test_a_site_that_fails_is_named_in_every_run_until_it_recovers(lexicon, dagster, new_site):
    def descriptions(result):
        assert list(verdicts(result).values()) == [False] * 3
        [description] = {check.description for check in result.get_asset_check_evaluations()}
        return description

    down, unplanned = new_site(), new_site()
    unplanned.fill(1)
    domains = {down.key: {"url": down.origin}, unplanned.key: {"url": unplanned.origin}}
    lexicon.configure(domains=domains | {unplanned.key: {"url": unplanned.origin, "headers": {"A": "${ENV.UNSET}"}}})
    assert descriptions(dagster.materialise(down.key)).startswith(f"{down.key}: `the crawl failed: no sitemap found")
    both = descriptions(dagster.materialise(unplanned.key))
    assert both.startswith(f"{unplanned.key}: `the crawl failed:")
    assert "UNSET" in both

    lexicon.configure(domains=domains)
    after = descriptions(dagster.materialise(unplanned.key))
    assert down.key in after
    assert unplanned.key not in after
    down.fill(1)
    assert list(verdicts(dagster.materialise(down.key)).values()) == [True] * 3


def test_a_failure_is_not_read_as_markdown(lexicon, dagster, site, tmp_path):
    site.fill(1)
    lexicon.configure(domains={site.key: {"url": site.origin}})
    file = tmp_path / "`![a](b)`\n\n# c"
    file.touch()
    result = dagster.materialise(site.key, out=str(file))
    description = result.get_asset_check_evaluations()[0].description
    key, cause, rest = description.split("`")
    assert (key, rest) == (f"{site.key}: ", "")
    assert "'![a](b)' # c" in cause


def test_checks_run_alone_without_a_request(lexicon, dagster, site):
    site.fill(1)
    site["/p/0"] = Reply(status=404)
    lexicon.configure(domains={site.key: {"url": site.origin}})
    dagster.materialise(site.key)
    site.requests.clear()

    job = dg.define_asset_job("checks", dg.AssetSelection.all_asset_checks())
    definitions = dg.Definitions.merge(dagster.definitions, dg.Definitions(jobs=[job]))
    result = definitions.resolve_job_def("checks").execute_in_process(instance=dagster.instance)
    assert verdicts(result) == {"url_drop": True, "failure_share": False, "title_coverage": True}
    assert site.requests == []


def test_a_site_whose_partition_is_deleted_no_longer_fails_the_checks(lexicon, dagster, new_site):
    mistyped, healthy = new_site(), new_site()
    healthy.fill(1)
    assert not any(verdicts(dagster.materialise(mistyped.key, targets=[mistyped.origin])).values())
    dagster.instance.delete_dynamic_partition(PARTITIONS, mistyped.key)
    assert list(verdicts(dagster.materialise(healthy.key, targets=[healthy.origin])).values()) == [True] * 3


def test_a_one_off_s_own_filter_raises_no_drop(lexicon, dagster, site):
    paths = site.fill(10)
    lexicon.configure(domains={site.key: {"url": site.origin}})
    dagster.materialise(site.key)
    dagster.materialise(site.key, include=["^/p/[0-3]"])
    site.sitemap(paths[2:])
    assert verdicts(dagster.materialise(site.key, include=["^/p/[0-3]"]))["url_drop"]


@on_sqlite
def test_a_site_whose_job_s_run_crashes_is_no_longer_healthy(dagster, database):
    add_partitions(dagster.instance, ["a.test"])
    job_id = submit(database, "a.test")
    start(database, job_id, process_id="a process that has died")
    dagster.tick("waiting_jobs")

    assert [flag.message for flag in database.read(flags.of_sites)["a.test"]] == ["the crawl failed: its run crashed"]
    [record] = dagster.instance.fetch_observations(dg.AssetKey("domain_segments"), limit=5).records
    assert record.asset_observation.metadata["status"].value == "failed: its run crashed"
