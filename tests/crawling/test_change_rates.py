from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select, update

from benchmarks.refresh import DAYS, PAGES, SITES, simulate
from lexicon_pipelines.crawling.change_rates import DUE_AT, ChangeRates
from lexicon_pipelines.store import batches, history
from lexicon_pipelines.store.models import CrawlRow, PageRow
from lexicon_pipelines.store.states import ChangeKind
from tests.crawling.test_refreshing import ONE_AT_A_TIME, backdate, requested
from tests.support.crawler import on_sqlite
from tests.support.site import Reply, page

ADAPTIVE = ONE_AT_A_TIME | {"refresh": "adaptive"}
START = datetime(2025, 1, 1, tzinfo=UTC)
MIXED = next(iter(SITES))


def expected(times, fetched, now, unit=timedelta(days=1), since_last_crawl=0):
    rates = ChangeRates({1: [START + each * unit for each in times]}, since_last_crawl * unit)
    return rates.expected_changes(1, START + fetched * unit, START + now * unit)


def edit(site, paths, version):
    for path in paths:
        site[path] = page(f"Version {version} of {path}")


def change_all(database, model, **values):
    database.write(lambda connection: connection.execute(update(model).values(**values)))


def watched_for_a_week(database):
    change_all(database, PageRow, first_seen_at=datetime.now(UTC) - timedelta(days=7))


def test_adaptive_finds_twice_the_changes_of_oldest_first_with_the_same_requests():
    oldest, adaptive = (simulate(MIXED, policy, PAGES // 10, seed=0) for policy in ("lastmod", "adaptive"))
    assert adaptive.requests == oldest.requests == DAYS * PAGES // 10
    assert adaptive.changes >= 2 * oldest.changes > 0
    assert adaptive.longest_wait <= 30


@pytest.mark.parametrize("unit", [timedelta(seconds=1), timedelta(weeks=1)])
def test_a_quiet_page_waits_twice_as_long_as_it_has_been_quiet(unit):
    assert expected([0], 10, 29, unit) < DUE_AT < expected([0], 10, 31, unit)


def test_a_page_is_due_at_once_after_a_check_that_found_a_change():
    assert expected([100, 0], 100, 100.001) > DUE_AT


def test_recent_changes_weigh_more():
    assert expected([99, 98, 97, 0], 100, 101) > 10 * expected([3, 2, 1, 0], 100, 101)


def test_pages_of_one_crawl_are_of_one_age():
    busy_and_fetched_last = expected([19.9, 0], 19.9, 20, since_last_crawl=10)
    assert busy_and_fetched_last > 2 * expected([0], 10, 20, since_last_crawl=10)


def test_a_clock_that_was_set_back_does_no_harm():
    assert expected([0], 5, 4) == pytest.approx(0)


def test_the_rows_of_one_fetch_are_one_change_and_only_the_latest_count(crawler, database, site):
    site.fill(2)
    crawler.crawl(site)
    busy, quiet = database.read(lambda connection: connection.execute(select(PageRow).order_by(PageRow.id)).all())
    for day, kind in enumerate([ChangeKind.CHANGED] * 3 + [ChangeKind.REEXTRACTED, ChangeKind.NEW]):
        rows = [history.NewChange(busy.url, busy.url_hash, kind, field) for field in ("title", "text")]
        database.write(history.add, busy.site_id, rows, START + timedelta(days=day))
    assert database.read(batches.change_times, [busy.id, quiet.id], 2) == {
        busy.id: [START + timedelta(days=2), START + timedelta(days=1), busy.first_seen_at],
        quiet.id: [quiet.first_seen_at],
    }


@on_sqlite
def test_pages_that_were_seen_to_change_come_after_new_and_overdue_ones_and_before_the_rest(crawler, database, site):
    crawler.configure(ADAPTIVE)
    paths, busy = site.fill(12), ["/p/7", "/p/11"]
    crawler.crawl(site)
    for version, budget in enumerate([None, 2, 2]):
        edit(site, busy, version)
        assert crawler.crawl(site, max_pages=budget).changed == 2

    site["/new"] = page("New")
    site.sitemap({path: {} for path in [*paths, "/new"]} | {"/p/5": {"lastmod": "2024-01-01"}})
    backdate(database, site.url("/p/3"), 2020)
    site.requests.clear()
    crawler.crawl(site, max_pages=5)
    order = requested(site)
    assert (order[:3], set(order[3:])) == (["/new", "/p/5", "/p/3"], set(busy))


@on_sqlite
def test_a_change_behind_a_frozen_lastmod_is_found_and_quiet_pages_are_left_alone(crawler, database, site):
    crawler.configure(ADAPTIVE)
    site.fill(5, lastmod="2024-01-01")
    crawler.crawl(site)
    change_all(database, CrawlRow, started_at=datetime.now(UTC) - timedelta(hours=1))
    edit(site, ["/p/3"], 1)
    assert crawler.crawl(site).changed == 1

    watched_for_a_week(database)
    edit(site, ["/p/3"], 2)
    site.requests.clear()
    assert crawler.crawl(site).changed == 1
    assert requested(site) == ["/p/3"]

    crawler.configure(ONE_AT_A_TIME)
    crawler.crawl(site)
    assert requested(site) == []


@on_sqlite
def test_a_row_from_before_the_history_is_judged_by_its_last_change(crawler, database, site):
    crawler.configure(ADAPTIVE)
    site.fill(2, lastmod="2024-01-01")
    crawler.crawl(site)
    change_all(database, PageRow, first_seen_at=START, added_columns=None)
    long_quiet = update(PageRow).where(PageRow.url == site.url("/p/0")).values(changed_at=START)
    database.write(lambda connection: connection.execute(long_quiet))
    site.requests.clear()
    crawler.crawl(site)
    assert requested(site) == ["/p/1"]


@on_sqlite
def test_a_busy_page_that_failed_keeps_its_share_of_the_budget_but_goes_last(crawler, database, site):
    crawler.configure(ADAPTIVE)
    site.fill(6)
    crawler.crawl(site)
    edit(site, ["/p/4"], 1)
    crawler.crawl(site)
    watched_for_a_week(database)
    site["/p/4"] = [Reply(status=500), page("Back")]
    crawler.crawl(site)
    site.requests.clear()
    crawler.crawl(site, max_pages=2)
    assert requested(site)[1:] == ["/p/4"]


@on_sqlite
def test_a_busy_page_that_is_two_links_deep_comes_before_the_pages_that_lead_to_it(crawler, site):
    crawler.configure(ADAPTIVE | {"follow_links": 2})
    site["/"] = page("Home", body='<a href="/a">a</a> <a href="/b">b</a>')
    site["/a"], site["/b"], site["/deep"] = page("A", body='<a href="/deep">deep</a>'), page("B"), page("Deep")
    crawler.crawl(site)
    edit(site, ["/deep"], 1)
    crawler.crawl(site, full=True)
    edit(site, ["/deep"], 2)
    assert crawler.crawl(site, max_pages=1).changed == 1
    assert crawler.column(site, "title")["/deep"] == "Version 2 of /deep"
