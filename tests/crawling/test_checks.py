from sqlalchemy import delete, update

from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling import checks
from lexicon_pipelines.crawling.writing import forget_site
from lexicon_pipelines.store import flags, sites
from lexicon_pipelines.store.models import FlagRow, SiteRow
from tests.support.crawler import on_sqlite
from tests.support.site import Reply, page
from tests.support.waiting import until

DROP = {"url_drop": "5 URLs, down from 10"}


def flagged(crawler, site, **options):
    return {flag.check: flag.message for flag in crawler.start(site, **options).wait().flags}


def stored(database):
    return {key: {flag.check: flag.message for flag in own} for key, own in database.read(flags.of_sites).items()}


def test_a_drop_stays_flagged_until_the_urls_are_back(crawler, database, site):
    paths = site.fill(10)
    assert flagged(crawler, site) == {}
    site.sitemap(paths[:5])
    assert flagged(crawler, site, max_pages=1) == DROP
    [first] = database.read(flags.of_sites, [site.key])[site.key]

    crawler.configure({"timeout": 17})
    assert flagged(crawler, site, full=True) == DROP
    assert flagged(crawler, site, full=True) == DROP
    assert flagged(crawler, site, include=("/p/1",), full=True) == DROP
    site.sitemap(paths[:7])
    assert flagged(crawler, site) == {"url_drop": "7 URLs, down from 10"}
    assert database.read(flags.of_sites)[site.key][0].since == first.since
    site.sitemap(paths[:8])
    assert flagged(crawler, site, stages=[Stage.DISCOVER]) == {}
    assert stored(database) == {}


@on_sqlite
def test_a_smaller_site_is_accepted_on_request_or_by_other_filters_in_the_config(crawler, site):
    paths = site.fill(10)
    crawler.crawl(site)
    site.sitemap(paths[:5])
    assert flagged(crawler, site, stages=[Stage.DISCOVER]) == DROP
    assert flagged(crawler, site, stages=[Stage.DISCOVER], accept_url_drop=True) == {}
    assert flagged(crawler, site) == {}

    site.sitemap(paths[:1])
    assert flagged(crawler, site) == {"url_drop": "1 URL, down from 5"}
    crawler.configure({"exclude": ["^/old/"]})
    assert flagged(crawler, site) == {}


@on_sqlite
def test_links_are_counted_only_by_a_crawl_that_follows_them_all(crawler, site):
    links = [f'<a href="/{name}">{name}</a>' for name in "abcdefghi"]
    site["/"], site["/all"] = page("Home", body='<a href="/all">All</a>'), page("All", body="".join(links[:8]))
    for name in "abcdefghi":
        site[f"/{name}"] = page(name)
    crawler.configure({"follow_links": 2})
    assert flagged(crawler, site) == {}
    assert flagged(crawler, site, stages=[Stage.DISCOVER]) == {}
    assert flagged(crawler, site, full=True, max_pages=1) == {}
    site["/all"] = page("All", body="".join(links[:3]))
    assert "url_drop" in flagged(crawler, site, full=True)


def test_only_listed_pages_count_and_only_a_finished_fetch_judges_them(crawler, database, site):
    paths = site.fill(45)
    crawler.crawl(site)
    site.sitemap(paths[:20])
    for path in paths[:8]:
        site[path] = Reply(status=404)
    for path in paths[8:11]:
        site[path] = Reply("<html><body><img src=a.png></body></html>")
    bad = {"failure_share": "8 of 20 pages failed", "title_coverage": "9 of 12 HTML pages have a title"}
    assert flagged(crawler, site, full=True) == bad | {"url_drop": "20 URLs, down from 45"}

    site.fill(45, delay=30)
    site.requests.clear()
    run = crawler.start(site, full=True)
    until(lambda: site.hits("/p/"))
    run.stop()
    assert stored(database) == {site.key: bad}
    site.fill(45)
    assert flagged(crawler, site, full=True) == {}


@on_sqlite
def test_a_failure_stays_flagged_until_its_stage_passes(crawler, database, site, tmp_path):
    assert "materialise sitemap_urls first" in flagged(crawler, site, stages=[Stage.FETCH])["crawl_failed"]
    forget_site(database, site.key, database.read(sites.ids_by_key)[site.key])
    assert stored(database) == {}

    assert "no sitemap found" in flagged(crawler, site)["crawl_failed"]
    assert "crawl_failed" in flagged(crawler, site, stages=[Stage.WRITE])
    site.fill(2)
    (tmp_path / "file").touch()
    assert str(tmp_path / "file") in flagged(crawler, site, output=tmp_path / "file")["crawl_failed"]
    assert "crawl_failed" in flagged(crawler, site, stages=[Stage.DISCOVER])
    assert flagged(crawler, site) == {}


def test_sites_from_before_flags_were_stored_are_judged_by_their_crawls(crawler, database, new_site):
    shrunk, down, good = new_site(), new_site(), new_site()
    paths = shrunk.fill(10)
    good.fill(1)
    crawler.start(shrunk, down, good).wait()
    shrunk.sitemap(paths[:5])
    crawler.crawl(shrunk)
    expected = stored(database)
    assert expected.keys() == {shrunk.key, down.key}

    database.write(lambda connection: connection.execute(delete(FlagRow)))
    database.write(lambda connection: connection.execute(update(SiteRow).values(is_unchecked=True)))
    assert flagged(crawler, shrunk) == DROP
    checks.judge_unchecked_sites(database)
    assert stored(database) == expected
    assert database.read(flags.unchecked_sites, 1) == {}


def test_the_baseline_outlasts_the_history_and_any_number_of_sweeps(crawler, site, monkeypatch):
    monkeypatch.setattr(flags, "_HISTORY", flags._HISTORY.limit(2))
    crawler.configure(history_retention=0)
    paths = site.fill(10)
    crawler.crawl(site)
    for _ in range(2):
        crawler.crawl(site, sitemaps=(site.url("/sitemap.xml"),))
    site.sitemap(paths[:5])
    assert flagged(crawler, site) == DROP
