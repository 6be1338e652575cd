import dagster as dg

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
        site[path] = Reply("<html><body></body></html>")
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
