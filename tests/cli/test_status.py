from datetime import UTC, datetime

from lexicon_pipelines.config.plan import Stage
from tests.support.crawler import on_sqlite
from tests.support.site import Reply


@on_sqlite
def test_status_shows_the_next_run_and_the_flags(lexicon, crawler, new_site):
    site, unread = new_site(), new_site()
    site.fill(2)
    site["/p/1"] = Reply(status=404)
    crawler.crawl(site)
    crawler.start(unread, stages=[Stage.FETCH]).wait()
    lexicon.configure(
        domains={site.origin: {"schedule": {"cron": "0 0 1 1 *"}}, "new.test": {"schedule": {"cron": "0 0 2 1 *"}}}
    )
    year = datetime.now(UTC).year + 1

    shown = lexicon.run("status", "--json").json
    assert {key: each["next_run_time"][4:10] for key, each in shown["not_crawled"].items()} == {"new.test": "-01-02"}
    sites = shown["sites"]
    assert sites[site.key]["schedule"] == "0 0 1 1 * (UTC), from lexicon.yaml"
    assert datetime.fromisoformat(sites[site.key]["next_run_time"]) == datetime(year, 1, 1, tzinfo=UTC)
    [flag] = sites[site.key]["flags"]
    assert flag == {"check": "failure_share", "message": "1 of 2 pages failed", "since": flag["since"]}
    assert (sites[unread.key]["state"], sites[unread.key]["next_run_time"]) == ("failed", None)
    assert "its sitemaps have not been read" in sites[unread.key]["error"]

    _, row, problem = lexicon.run("status", site.key, TZ="UTC").stdout.splitlines()
    assert row.rstrip().endswith(f"{year}-01-01 00:00")
    assert problem == f"{site.key}: 1 of 2 pages failed (failure_share)"

    lexicon.configure(domain={})
    with_broken_config = lexicon.run("status")
    assert "No schedule runs until the config is fixed" in with_broken_config.stderr
    assert site.key in with_broken_config.stdout
