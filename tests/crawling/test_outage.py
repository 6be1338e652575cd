import pytest

from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.store import crawls
from tests.support.crawler import on_sqlite, titles
from tests.support.site import Reply, page
from tests.support.waiting import until

pytestmark = on_sqlite


def statuses(crawler, site):
    return list(crawler.column(site, "status").values())


@pytest.mark.parametrize("failure", [Reply(status=500), Reply(drops_connection=True)], ids=["5xx", "connection"])
def test_a_site_that_goes_down_is_given_up_and_its_pages_stay_pending(crawler, site, failure):
    # One request at a time, while five pages wait at the limiter.
    crawler.configure({"rate_limit": {"requests_per_minute": 3000, "burst": 1}, "retry": {"initial_delay": 0.1}})
    paths = site.fill(30)
    site.routes |= dict.fromkeys(paths[8:], failure)

    assert crawler.start(site).wait().error.startswith("the site is down: 10 pages in a row failed")
    assert statuses(crawler, site) == ["done"] * 8 + ["pending"] * 22

    crawler.configure()
    site.fill(30)
    assert crawler.crawl(site).new == 22
    assert crawler.column(site, "title") == titles(30)


def test_an_outage_during_a_refresh_leaves_the_rows_as_they_were(crawler, site):
    paths = site.fill(15)
    crawler.crawl(site)
    before = crawler.rows(site)
    site.routes |= dict.fromkeys(paths, Reply(status=502))

    assert "the site is down" in crawler.start(site).wait().error
    assert crawler.rows(site) == before


def test_a_large_site_that_is_down_gets_few_requests(crawler, site):
    site.routes |= dict.fromkeys(site.fill(1000), Reply(status=500))
    assert "the site is down" in crawler.start(site).wait().error
    assert len(site.hits("/p/")) < 120


@pytest.mark.parametrize(
    ("broken", "status"),
    [(range(9), 500), (range(0, 40, 2), 500), (range(40), 404)],
    ids=["nine in a row", "every other page", "not found"],
)
def test_broken_pages_are_no_outage(crawler, site, broken, status):
    crawler.configure({"retry": {"initial_delay": 0.2, "max_attempts": 2}})
    paths = site.fill(40)
    site.routes |= {paths[number]: Reply(status=status) for number in broken}
    crawler.crawl(site)
    assert statuses(crawler, site) == ["failed" if number in broken else "done" for number in range(40)]


@pytest.mark.parametrize("status", [500, 501], ids=["retried", "not retried"])
def test_a_broken_section_does_not_hold_up_the_rest_forever(crawler, site, status):
    crawler.configure({"rate_limit": {"requests_per_minute": None, "concurrent": 1}, "retry": {"max_attempts": 1}})
    site.routes |= dict.fromkeys(site.fill(60), Reply(status=status))
    assert "the site is down" in crawler.start(site).wait().error

    corner = site.fill(60)[:19]
    site.routes |= dict.fromkeys(corner, Reply(status=status))
    site.requests.clear()
    crawler.crawl(site)
    assert next(iter(site.hits("/p/"))) not in corner[:10]
    assert statuses(crawler, site) == ["failed"] * 19 + ["done"] * 41


def test_a_wait_above_max_delay_gives_up_that_site_and_no_other(crawler, new_site):
    crawler.configure({"rate_limit": {"requests_per_minute": None, "concurrent": 1}})
    asks, other = new_site(), new_site()
    asks.fill(5)
    other.fill(5)
    asks["/p/2"] = Reply(status=429, headers={"Retry-After": "301"})
    run = crawler.start(asks, other)
    run.wait()

    errors = {result.key: result.error for result in run.results}
    assert errors[asks.key].endswith("asks to wait 301 s, which is above retry.max_delay (300 s)")
    assert statuses(crawler, asks) == ["done"] * 2 + ["pending"] * 3
    assert list(asks.hits("/p/")) == ["/p/0", "/p/1", "/p/2"]
    assert (errors[other.key], crawler.column(other, "title")) == (None, titles(5))


def test_a_page_that_waits_for_its_retry_holds_no_slot(crawler, site):
    crawler.configure({"rate_limit": {"requests_per_minute": None, "concurrent": 1}, "retry": {"initial_delay": 1}})
    site.fill(3)
    site["/p/0"] = [Reply(status=500), page("Page 0")]
    crawler.crawl(site)
    assert [request.path for request in site.requests][2:] == ["/p/0", "/p/1", "/p/2", "/p/0"]


def test_pages_that_stay_broken_are_told_from_an_outage_by_one_that_responds(crawler, site):
    site.fill(2, lastmod="2024-01-01")
    crawler.crawl(site)
    site.routes |= dict.fromkeys(site.fill(40, lastmod="2024-01-01")[2:], Reply(status=500))
    assert "the site is down" in crawler.start(site).wait().error
    crawler.crawl(site)
    assert statuses(crawler, site) == ["done"] * 2 + ["failed"] * 38

    site.routes |= dict.fromkeys(["/p/0", "/p/1"], Reply(status=502))
    assert "the site is down" in crawler.start(site).wait().error


def test_every_attempt_of_a_crawl_that_is_given_up_is_in_the_history(crawler, site):
    crawler.configure({"rate_limit": {"requests_per_minute": None, "concurrent": 1}})
    site.routes |= dict.fromkeys(site.fill(40), Reply(status=500))
    requests = crawler.start(site).wait().report.traffic.requests
    assert site.hits("/p/").total() - requests in (0, 1)  # one may have been under way


def test_a_page_that_asks_for_a_long_wait_goes_last_the_next_time(crawler, site):
    crawler.configure({"rate_limit": {"requests_per_minute": None, "concurrent": 1}})
    site.fill(5)
    site["/p/0"] = Reply(status=503, headers={"Retry-After": "3600"})
    first = crawler.start(site).wait()
    assert (site.url("/p/0") in first.error, first.retry_after) == (True, 3600)
    crawler.start(site).wait()
    assert statuses(crawler, site) == ["pending"] + ["done"] * 4


@pytest.mark.parametrize("status", [500, 501], ids=["retried", "not retried"])
def test_a_large_broken_section_is_passed_by_the_second_crawl(crawler, site, status):
    crawler.configure({"rate_limit": {"requests_per_minute": None, "concurrent": 1}, "retry": {"max_attempts": 1}})
    paths = site.fill(60)
    site.routes |= dict.fromkeys(paths[2:50], Reply(status=status))
    assert "the site is down" in crawler.start(site).wait().error
    crawler.start(site, stages=[Stage.DISCOVER]).wait()  # as a sweep of the sitemaps would
    crawler.crawl(site)
    assert statuses(crawler, site) == ["done"] * 2 + ["failed"] * 48 + ["done"] * 10


def test_a_newer_page_takes_the_place_of_one_that_no_longer_shows_the_site_to_be_up(crawler, site):
    crawler.configure({"rate_limit": {"requests_per_minute": None, "concurrent": 1}, "retry": {"max_attempts": 1}})
    site.routes |= dict.fromkeys(site.fill(120, lastmod="2024-01-01")[1:], Reply(status=500))
    assert "the site is down" in crawler.start(site).wait().error

    paths = site.fill(120, lastmod="2024-01-01")
    first = len(site.hits("/p/"))
    site.routes |= dict.fromkeys(paths[first : first + 15] + paths[80:], Reply(status=500))
    site["/p/0"] = [page("Page 0"), Reply(status=500)]
    crawler.crawl(site)
    assert statuses(crawler, site)[80:] == ["failed"] * 40


def test_a_page_that_no_longer_shows_the_site_to_be_up_is_not_requested_again(crawler, site):
    crawler.configure({"rate_limit": {"requests_per_minute": None, "concurrent": 1}, "retry": {"max_attempts": 1}})
    site.routes |= dict.fromkeys(site.fill(120, lastmod="2024-01-01")[1:], Reply(status=500))
    assert "the site is down" in crawler.start(site).wait().error

    before = site.hits()["/p/0"]
    site["/p/0"] = [page("Page 0"), Reply(status=500)]
    assert "the site is down" in crawler.start(site).wait().error
    assert site.hits()["/p/0"] - before == 2


def test_a_page_that_responds_while_the_outage_is_being_checked_ends_it(crawler, site, monkeypatch):
    crawler.configure({"rate_limit": {"requests_per_minute": None, "concurrent": 1}, "retry": {"max_attempts": 1}})
    site.routes |= dict.fromkeys(site.fill(14)[:10], Reply(status=500))

    def slowly(*_):
        until(lambda: site.hits("/p/13"))
        return False

    monkeypatch.setattr(crawls, "previous_failed", slowly)
    crawler.crawl(site)
    assert statuses(crawler, site) == ["failed"] * 10 + ["done"] * 4


@pytest.mark.parametrize("cached", [{"CF-Cache-Status": "HIT"}, {"Age": "60"}], ids=["status", "age"])
@pytest.mark.parametrize("is_up", [False, True], ids=["down", "up"])
def test_answers_from_a_cache_do_not_show_that_the_site_is_up(crawler, site, monkeypatch, cached, is_up):
    crawler.configure({"rate_limit": {"requests_per_minute": None, "concurrent": 1}, "retry": {"max_attempts": 1}})
    paths = site.fill(30, headers=cached)
    crawler.crawl(site)
    site.routes |= dict.fromkeys(paths[1::2], Reply(status=502))
    answer = site._answer

    def through_the_cache(path, *rest):
        return page("Fresh", status=200 if is_up else 502) if "?" in path else answer(path, *rest)

    monkeypatch.setattr(site, "_answer", through_the_cache)
    error = crawler.start(site).wait().error
    if is_up:
        assert (error, statuses(crawler, site)) == (None, ["done", "failed"] * 15)
    else:
        assert (error.startswith("the site is down"), statuses(crawler, site)) == (True, ["done"] * 30)
