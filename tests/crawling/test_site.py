import pytest

from lexicon_pipelines.base.errors import SiteError
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling import scheduler
from lexicon_pipelines.crawling.writing import forget_site
from lexicon_pipelines.net import fetcher
from lexicon_pipelines.store import sites
from tests.support.crawler import on_sqlite, titles
from tests.support.holding import Hold
from tests.support.site import Reply, page
from tests.support.waiting import until


def test_each_stage_can_run_alone(crawler, site):
    site.fill(3)
    assert crawler.start(site, stages=[Stage.FETCH]).wait().error.endswith("materialise sitemap_urls first")
    requests = []
    for stage in Stage:
        assert crawler.start(site, stages=[stage]).wait().passed == [stage]
        requests.append(site.hits("/p/").total())
    assert requests == [0, 0, 3, 3]
    assert crawler.column(site, "title") == titles(3)


@on_sqlite
def test_fetching_alone_carries_on_with_a_crawl_that_was_given_up(crawler, site):
    site.fill(1)
    site["/p/0"] = [Reply(status=503, headers={"Retry-After": "9999"}), page("Page 0")]
    assert crawler.start(site).wait().passed == [Stage.DISCOVER, Stage.BATCH]
    crawler.crawl(site, stages=[Stage.FETCH, Stage.WRITE])
    assert crawler.column(site, "title") == titles(1)
    assert site.hits()["/sitemap.xml"] == 1


@on_sqlite
def test_pages_go_to_the_first_worker_type_that_matches_within_its_concurrency(crawler, site):
    first = {"name": "first", "url_patterns": ["^/p/[0-5]$"], "batch_size": 2, "concurrency": 1, "instances": 2}
    crawler.configure(workers=[first, {"name": "second", "url_patterns": ["^/p/[0-6]$"]}])
    hold = Hold(site, site.fill(8)[:6])
    run = crawler.start(site)
    until(lambda: len(site.hits("/p/")) >= 4)
    assert set(site.hits("/p/")) == {"/p/0", "/p/2", "/p/6", "/p/7"}
    hold.release()
    assert run.wait().report.batches == {"first": 3, "second": 1, "default": 1}


@on_sqlite
def test_a_site_with_a_higher_priority_goes_first(crawler, new_site, monkeypatch):
    monkeypatch.setattr(scheduler, "SITES_AT_ONCE", 1)
    low, usual, high = all_three = [new_site() for _ in range(3)]
    for site in all_three:
        site.fill(1)
    crawler.configure(domains={low.key: {"priority": 0}, high.key: {"priority": 10}})
    run = crawler.start(*all_three)
    run.wait()
    assert [result.key for result in run.results] == [high.key, usual.key, low.key]


@on_sqlite
def test_a_slow_site_holds_up_no_other(crawler, new_site):
    slow, quick = new_site(), new_site()
    Hold(slow, slow.fill(3))
    quick.fill(3)
    run = crawler.start(slow, quick)
    assert [result.key for result in until(lambda: run.results)] == [quick.key]
    assert crawler.column(quick, "title") == titles(3)


def test_a_site_is_forgotten_everywhere_but_not_while_it_is_crawled(crawler, database, site, tmp_path):
    paths = site.fill(1)
    crawler.crawl(site, output=tmp_path / "other")
    hold, run = Hold(site, paths), crawler.start(site)
    hold.wait()
    site_id = database.read(sites.ids_by_key)[site.key]
    with pytest.raises(SiteError, match="is being crawled"):
        forget_site(database, site.key, site_id)
    hold.release()
    run.wait()

    forget_site(database, site.key, site_id)
    assert list(tmp_path.rglob(f"*{site.key}*")) == []
    assert crawler.crawl(site).new == 1


@on_sqlite
def test_a_site_with_a_higher_priority_gets_scarce_capacity_first(crawler, new_site, monkeypatch):
    monkeypatch.setattr(fetcher, "MAX_PAGES_IN_MEMORY", 1)
    usual, urgent = new_site(), new_site()
    usual.fill(30, delay=0.02)
    urgent.fill(20, delay=0.02)
    crawler.configure(domains={urgent.key: {"priority": 6}})
    crawler.start(usual, urgent).wait()

    first, *_, last = (request.arrived for request in urgent.requests if request.path.startswith("/p/"))
    assert sum(first < request.arrived < last for request in usual.requests) <= 2
    assert crawler.column(usual, "title") == titles(30)


def test_fetching_alone_after_a_completed_crawl_takes_what_is_due(crawler, site):
    site.fill(3, lastmod="2024-01-01")
    crawler.crawl(site, max_pages=1)
    assert crawler.crawl(site, stages=(Stage.FETCH, Stage.WRITE)).new == 2
    assert site.hits("/sitemap") == {"/sitemap.xml": 1}
