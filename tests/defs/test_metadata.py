"""What a site's partition shows. test_ui.py reads the same in a browser."""

from datetime import UTC, datetime

import dagster as dg

from lexicon_pipelines.catalog.sites import site_record
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling.planning import CrawlRequest
from lexicon_pipelines.jobs import websites
from lexicon_pipelines.store import schedules
from lexicon_pipelines.store.schedules import SiteSchedule
from lexicon_pipelines.store.states import WebsiteStatus
from tests.support.crawler import Run, on_sqlite
from tests.support.holding import Hold
from tests.support.site import Reply

NEW_YEAR = datetime(datetime.now(UTC).year + 1, 1, 1, tzinfo=UTC)
YEARLY = {"schedule": {"cron": "0 0 1 1 *"}}


def events(dagster, key, asset="page_metadata"):
    wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[key])
    fetches = (dagster.instance.fetch_materializations, dagster.instance.fetch_observations)
    records = sorted((each for fetch in fetches for each in fetch(wanted, 100).records), key=lambda it: it.storage_id)
    return [record.asset_event for record in records]


def pane(dagster, key, asset="page_metadata"):
    """As in the UI, later observations replace entries of the latest materialisation."""
    shown = {}
    for event in events(dagster, key, asset):
        values = {name: value.value for name, value in event.metadata.items()}
        shown = values if isinstance(event, dg.AssetMaterialization) else shown | values
    return shown


def crawls(shown, *columns):
    return [tuple(record.data[name] for name in columns) for record in shown["last_crawls"].records]


def tick(dagster):
    return dagster.tick("configured_domains")


def test_each_materialisation_shows_its_target_filters_and_output(lexicon, dagster, site, tmp_path):
    site.fill(2)
    target = site.url("/sitemap.xml")
    lexicon.configure(domains={site.key: {"url": target, "exclude": ["1$"]}})
    assert dagster.materialise(site.key, include=["^/blgo/"], max_pages=5, out=str(tmp_path / "once")).success
    for stage in Stage:
        shown = dagster.metadata(stage.value, site.key)
        assert (shown["target"], shown["output"]) == (target, str(tmp_path / "once"))
        assert shown["filters"] == "include: ^/blgo/; exclude: 1$; max_pages: 5"
    assert pane(dagster, site.key)["status"] == "empty: the crawl found no URLs"


@on_sqlite
def test_a_stage_that_finishes_an_earlier_crawl_shows_the_filters_of_that(lexicon, dagster, crawler, site):
    site.fill(2)
    lexicon.configure(domains={site.key: {"url": site.origin}})
    crawler.crawl(site, stages=[Stage.DISCOVER, Stage.BATCH], include=("0$",))
    assert dagster.materialise(site.key, select=["page_metadata"]).success
    assert (site.hits("/p/"), dagster.metadata("page_metadata", site.key)["filters"]) == ({"/p/0": 1}, "include: 0$")


def test_the_status_follows_a_site_through_flags_a_failure_and_its_recovery(lexicon, dagster, site):
    site.fill(4)
    site["/p/3"] = Reply(status=404)
    lexicon.configure(domains={site.origin: YEARLY})
    dagster.materialise(site.key)
    flagged = "flagged by failure_share: 1 of 4 pages failed"
    assert pane(dagster, site.key)["status"] == flagged

    site["/sitemap.xml"] = Reply(status=500)
    before = datetime.now(UTC).timestamp()
    assert not dagster.materialise(site.key).success
    for asset in ("page_metadata", "domain_segments"):
        shown = pane(dagster, site.key, asset)
        [(_, _, _, error), _] = rows = crawls(shown, "outcome", "urls", "failed", "error")
        assert rows == [("failed", "0", "0", error), ("completed", "4", "1", "")]
        assert "HTTP 500" in error
        assert shown["status"].replace(site.origin, "") == f"failed: {error}; {flagged}"
        assert (shown["last_run"] > before, shown["next_run"]) == (True, NEW_YEAR.timestamp())

    site.fill(4)
    dagster.materialise(site.key, full=True)
    assert pane(dagster, site.key)["status"] == "healthy"

    site.fill(1)
    dagster.materialise(site.key, select=["sitemap_urls"], full=True)
    assert pane(dagster, site.key)["status"] == "flagged by url_drop: 1 URL, down from 4"


@on_sqlite
def test_a_stopped_crawl_says_so(crawler, site):
    site.fill(2)
    hold = Hold(site, ["/p/1"])
    run = crawler.start(site)
    hold.wait()
    result = run.stop()
    hold.release()
    [state, *_] = site_record(result, None).observations.values()
    assert state["status"] == result.error
    assert state["last_crawls"].rows[0]["outcome"] == "interrupted"


def test_a_sweep_is_none_of_the_last_crawls(crawler, site):
    site.fill(2)
    crawled = crawler.crawl(site)
    sitemaps = {site.key: [site.url("/sitemap.xml")]}
    request = CrawlRequest(targets={site.key: ()}, stages=(Stage.DISCOVER, Stage.WRITE), sitemaps=sitemaps)
    swept = Run(crawler.environment, request, crawler.settings).wait()
    shown = site_record(swept, None).stages[Stage.WRITE]
    assert swept.report.last_crawls == crawled.last_crawls
    assert (shown["status"], shown["last_run"]) == ("healthy", crawled.last_crawls[0].ended_at)


@on_sqlite
def test_a_change_of_schedule_reaches_the_partition_once_and_without_a_crawl(lexicon, dagster, database):
    def shown():
        tick(dagster)
        values = pane(dagster, "a.test")
        return values["schedule"], values["next_run"]

    dagster.instance.add_dynamic_partitions("domains", ["a.test"])
    lexicon.configure(domains={"a.test": YEARLY})
    assert shown() == shown() == ("0 0 1 1 * (UTC), from lexicon.yaml", NEW_YEAR.timestamp())
    assert len(events(dagster, "a.test")) == 1

    database.write(schedules.save_observed, {"a.test": SiteSchedule(shown()[0], datetime.now(UTC))}, [])
    tick(dagster)  # as after a run that was skipped
    assert len(events(dagster, "a.test")) == 2

    lexicon.configure()
    assert shown() == ("none", "none")

    definition = websites.Definition("A", "https://a.test/", {}, "0 1 1 1 *", "Europe/Berlin")
    website = database.write(websites.create, definition, "tests")
    assert shown() == ("0 1 1 1 * (Europe/Berlin), from a website of the API", NEW_YEAR.timestamp())
    database.write(websites.set_status, website.id, WebsiteStatus.PAUSED)
    assert shown() == ("0 1 1 1 * (Europe/Berlin, paused), from a website of the API", "none")


def test_a_crawl_without_the_config_shows_the_schedule_that_the_service_has_stored(lexicon, dagster, site):
    site.fill(1)
    lexicon.configure(domains={site.origin: YEARLY})
    dagster.tick("due_schedules")
    (lexicon.folder / "lexicon.yaml").unlink()
    lexicon.run("crawl", site.origin, LEXICON_CONFIG="")
    assert pane(dagster, site.key)["next_run"] == NEW_YEAR.timestamp()
