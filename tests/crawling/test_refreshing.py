from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from lexicon_pipelines.store.models import PageRow
from tests.support.crawler import on_sqlite, titles
from tests.support.site import Reply, page, redirect, text

OLD, NEW = {"lastmod": "2024-01-01"}, {"lastmod": "2024-06-01"}
ONE_AT_A_TIME = {"rate_limit": {"requests_per_minute": None, "concurrent": 1}, "retry": {"max_attempts": 1}}


def counts(report):
    return {name: getattr(report, name) for name in ("new", "changed", "unchanged", "gone")}


def requested(site):
    """Return the pages that were requested since the last call, in order."""
    paths = [request.path for request in site.requests if not request.path.endswith((".txt", ".xml"))]
    site.requests.clear()
    return paths


def with_etag(reply, etag):
    def respond(request):
        fresh = Reply(status=304) if request.headers["If-None-Match"] == etag else reply
        return Reply(fresh.body, fresh.status, {"ETag": etag})

    return respond


def backdate(database, url, year):
    change = update(PageRow).where(PageRow.url == url).values(fetched_at=datetime(year, 1, 1, tzinfo=UTC))
    database.write(lambda connection: connection.execute(change))


@pytest.mark.parametrize("budget", [None, 2])
@on_sqlite
def test_the_order_is_new_then_changed_then_failed_then_old(crawler, database, site, budget):
    crawler.configure(ONE_AT_A_TIME)
    paths = ["/fresh", "/old", "/older", "/lost", "/lost-long-ago", "/busy", "/edited"]
    listed = {path: {"lastmod": "2000-01-01"} for path in paths}  # before the fetches that are backdated
    site.routes |= {path: page(path) for path in [*listed, "/new"] if "lost" not in path}
    site["/busy"], site["/lost-long-ago"] = [Reply(status=500), page("Back")], Reply(status=410)
    site.sitemap(listed)
    crawler.crawl(site)
    for path, year in {"/old": 2020, "/older": 2010, "/lost-long-ago": 2015}.items():
        backdate(database, site.url(path), year)
    site.sitemap(listed | {"/edited": NEW, "/new": OLD})
    requested(site)

    crawler.crawl(site, max_pages=budget)
    while budget and crawler.crawl(site, max_pages=budget).planned:
        pass
    assert requested(site) == ["/new", "/edited", "/busy", "/lost", "/older", "/lost-long-ago", "/old"]


@on_sqlite
def test_a_budget_goes_to_high_priorities_and_not_to_pages_that_robots_txt_refuses(crawler, site):
    crawler.configure(ONE_AT_A_TIME)
    site.fill(4)
    site["/robots.txt"] = text("User-agent: *\nDisallow: /p/3")
    site.sitemap({"/p/0": {"priority": 0.1}, "/p/1": {}, "/p/2": {"priority": 0.9}, "/p/3": {"priority": 1}})
    crawler.crawl(site, max_pages=2)

    assert requested(site) == ["/p/2", "/p/1"]
    assert crawler.column(site, "status") == {"/p/0": "pending", "/p/1": "done", "/p/2": "done", "/p/3": "skipped"}


def test_a_refresh_counts_and_stamps_exactly_what_differs(crawler, site):
    paths = site.fill(5, **OLD)
    assert counts(crawler.crawl(site)) == {"new": 5, "changed": 0, "unchanged": 0, "gone": 0}
    before, mark = crawler.rows(site), crawler.complete_through(site)
    assert all(row["first_seen_at"] < row["changed_at"] <= mark for row in before.values())

    site.routes |= {"/p/0": page("Rewritten"), "/p/1": Reply(status=404), "/new": page("New")}
    site.sitemap({"/p/0": NEW, "/p/1": NEW, "/p/2": NEW, "/p/3": OLD, "/new": OLD})
    assert counts(crawler.crawl(site)) == {"new": 1, "changed": 2, "unchanged": 2, "gone": 1}

    after, next_mark = crawler.rows(site), crawler.complete_through(site)
    news = {path for path, row in after.items() if mark < row["changed_at"] <= next_mark}
    assert news == {"/p/0", "/p/1", "/p/4", "/new"}
    assert all(after[path]["first_seen_at"] == before[path]["first_seen_at"] for path in paths)
    assert (after["/p/1"]["status"], after["/p/1"]["http_status"], after["/p/1"]["title"]) == ("failed", 404, "Page 1")
    assert after["/p/2"]["fetched_at"] > before["/p/2"]["fetched_at"]
    assert after["/p/3"] == before["/p/3"]


def test_a_page_that_left_the_sitemap_keeps_its_row_and_is_fetched_only_once_it_is_back(crawler, site):
    site.fill(2)
    crawler.crawl(site)
    site.sitemap(["/p/0"])
    requested(site)
    crawler.crawl(site, full=True)
    gone = crawler.rows(site)["/p/1"]
    assert (gone["listed"], gone["status"], gone["title"], requested(site)) == (False, "done", "Page 1", ["/p/0"])
    assert crawler.crawl(site).gone == 0

    site.sitemap(["/p/0", "/p/1"])
    crawler.crawl(site)
    back = crawler.rows(site)["/p/1"]
    assert back["listed"]
    assert back["changed_at"] > gone["changed_at"]
    assert "/p/1" in requested(site)


@pytest.mark.parametrize(
    ("second_sitemap", "options"),
    [(Reply(status=500), {}), (Reply("<urlset></urlset>"), {"exclude": ("^/other",)})],
    ids=["broken sitemap", "filter"],
)
@on_sqlite
def test_a_partial_discovery_unlists_nothing(crawler, site, second_sitemap, options):
    site.fill(2)
    site.index(["/a.xml", "/b.xml"])
    site.sitemap(["/p/0"], at="/a.xml")
    site.sitemap(["/p/1"], at="/b.xml")
    crawler.crawl(site)
    site["/b.xml"] = second_sitemap

    assert crawler.crawl(site, **options).gone == 0
    assert crawler.column(site, "listed") == {"/p/0": True, "/p/1": True}


def test_changed_rules_fetch_their_pages_again_and_not_conditionally(crawler, site):
    for path in ("/shop/a", "/blog/a"):
        site[path] = with_etag(page("A", body="<b>9.99</b>"), '"v1"')
    site.sitemap({"/shop/a": OLD, "/blog/a": OLD})
    crawler.crawl(site)
    requested(site)

    crawler.configure(metadata_rules={"^/shop/": {"price": ["b"]}})
    assert counts(crawler.crawl(site)) == {"new": 0, "changed": 1, "unchanged": 1, "gone": 0}
    assert crawler.column(site, "fields") == {"/shop/a": [("price", "9.99")], "/blog/a": []}
    crawler.crawl(site)
    assert requested(site) == ["/shop/a"]


@on_sqlite
def test_a_page_that_is_back_and_not_modified_is_done_again(crawler, site):
    crawler.configure(ONE_AT_A_TIME)
    site.sitemap(["/a"])
    site["/a"] = [with_etag(page("Kept"), '"v1"'), Reply(status=500), with_etag(page("Never sent"), '"v1"')]
    seen = []
    for _ in range(3):
        crawler.crawl(site)
        seen.append([crawler.rows(site)["/a"][name] for name in ("status", "http_status", "title")])
    assert seen == [["done", 200, "Kept"], ["failed", 500, "Kept"], ["done", 304, "Kept"]]


@on_sqlite
def test_one_pages_validators_are_not_sent_to_another(crawler, site):
    crawler.configure(ONE_AT_A_TIME)
    site.sitemap(["/latest"])
    site["/latest"] = [redirect("/first"), redirect("/second")]
    site["/first"] = with_etag(page("First"), '"v1"')
    site["/second"] = [Reply(status=500), with_etag(page("Second"), '"v1"')]
    for _ in range(3):
        crawler.crawl(site)
    assert crawler.column(site, "title") == {"/latest": "Second"}


def test_nul_and_lone_surrogates_cost_no_page(crawler, site):
    crawler.configure({"metadata": {"note": ["b"]}})
    site.fill(3)
    linked_data = r'{"@type": "Article", "headline": "A\u0000 \ud800story", "author": {"name": "Ann\udfff Lee\u0000"}}'
    site["/p/0"] = page(
        "A\0 story", f'<script type="application/ld+json">{linked_data}</script>', "<b>x\0y&#xD800;</b>"
    )
    site["/p/1"] = redirect("http://[\xff\x01")
    crawler.crawl(site)

    rows = crawler.rows(site)
    assert [row["status"] for row in rows.values()] == ["done", "failed", "done"]
    assert rows["/p/0"]["title"].endswith(" story")
    assert "\0" not in "".join(
        [rows["/p/0"]["title"], rows["/p/0"]["html_title"], dict(rows["/p/0"]["fields"])["note"]]
    )


@on_sqlite
def test_a_refresh_while_the_site_is_gone_keeps_every_row(crawler, site):
    site.fill(3)
    crawler.crawl(site)
    before = crawler.rows(site)
    site.routes = dict.fromkeys(site.routes, Reply(drops_connection=True))

    assert "robots.txt" in crawler.start(site).wait().error
    assert crawler.rows(site) == before
    assert crawler.column(site, "title") == titles(3)


@on_sqlite
@pytest.mark.parametrize("fault", ["a guess is forbidden", "robots.txt is forbidden", "a child leads to its index"])
def test_a_sitemap_that_is_withheld_unlists_nothing(crawler, site, fault):
    site.sitemap(["/a"])
    site.sitemap(["/b"], at="/sitemap_index.xml" if fault == "a guess is forbidden" else "/more.xml")
    if fault != "a guess is forbidden":
        site.index(["/sitemap.xml", "/more.xml"], at="/all.xml")
        site["/robots.txt"] = text(f"Sitemap: {site.origin}/all.xml")
    crawler.crawl(site)
    site.routes |= {
        "a guess is forbidden": {"/sitemap_index.xml": Reply(status=403)},
        "robots.txt is forbidden": {"/robots.txt": Reply(status=403)},
        "a child leads to its index": {"/more.xml": redirect("/all.xml")},
    }[fault]
    for _ in range(2):
        crawler.crawl(site)
        assert crawler.column(site, "listed") == {"/a": True, "/b": True}


@on_sqlite
def test_a_section_that_fits_no_url_is_named(crawler, site, warnings):
    site.fill(3)
    crawler.crawl(site, seed="/blgo/")
    assert warnings == [f"{site.key}: its sitemaps list 3 URLs, but none that fits /blgo/"]


@on_sqlite
@pytest.mark.parametrize(
    ("days_ago", "clock", "title"),
    [
        (0, "", "Evening"),
        (0, "T00:00:00Z", "Evening"),
        (0, "T00:00:01Z", "Morning"),
        (3, "", "Morning"),
        (-2, "", "Morning"),
    ],
)
def test_a_lastmod_without_a_time_vouches_only_for_a_fetch_after_its_day(crawler, site, days_ago, clock, title):
    site.sitemap({"/a": {"lastmod": f"{datetime.now(UTC).date() - timedelta(days=days_ago)}{clock}"}})
    site["/a"] = [page("Morning"), page("Evening")]
    crawler.crawl(site)
    crawler.crawl(site)
    assert crawler.column(site, "title") == {"/a": title}


@on_sqlite
@pytest.mark.parametrize(("hours_ago", "title"), [(5, "Evening"), (26, "Morning")])
def test_so_does_one_at_the_sites_own_midnight(crawler, site, hours_ago, title):
    midnight = (datetime.now(UTC) - timedelta(hours=hours_ago)).replace(minute=30, second=0, microsecond=0)
    site.sitemap({"/a": {"lastmod": midnight.isoformat()}})
    site["/a"] = [page("Morning"), page("Evening")]
    crawler.crawl(site)
    crawler.crawl(site)
    assert crawler.column(site, "title") == {"/a": title}


def test_a_404_is_checked_again_at_once_and_then_with_backoff_and_a_410_is_not(crawler, database, site):
    def requested_after(**age):
        change = update(PageRow).values(fetched_at=datetime.now(UTC) - timedelta(**age))
        database.write(lambda connection: connection.execute(change))
        crawler.crawl(site)
        return requested(site)

    site.sitemap({"/lost": OLD, "/removed": OLD})
    site["/removed"] = Reply(status=410)
    crawler.crawl(site)
    requested(site)

    ages = [requested_after(minutes=minutes) for minutes in (0, 55, 65, 230, 250)]
    assert ages == [["/lost"], [], ["/lost"], [], ["/lost"]]

    site["/lost"] = page("Back")
    assert [requested_after(days=1), requested_after(days=20)] == [["/lost"], []]
    assert crawler.column(site, "error_kind") == {"/lost": None, "/removed": "http"}


def test_rows_that_got_no_request_are_counted_as_not_checked(crawler, site):
    site.routes |= {"/undated": with_etag(page("A"), '"1"'), "/dated": page("B"), "/dropped": page("C")}
    site["/robots.txt"] = text("User-agent: *\nDisallow: /private")
    site.sitemap({"/undated": {}, "/dated": OLD, "/dropped": OLD, "/private": OLD})
    assert crawler.crawl(site).not_checked == 1
    site.sitemap({"/undated": {}, "/dated": OLD, "/private": OLD})
    requested(site)

    report = crawler.crawl(site)

    assert (requested(site), report.not_checked, report.unchanged) == (["/undated"], 3, 3)
    assert crawler.column(site, "error_kind")["/private"] == "robots"


@on_sqlite
def test_a_date_from_an_age_stays_as_it_was_first_read(crawler, site):
    def story(dateline):
        return page(
            "Bees", body=f'<h1>Bees</h1><p class="byline">By Mira Quill, <span class="date">{dateline}</span></p>'
        )

    site.sitemap(["/a"])
    site["/a"] = [story("3 days ago"), story("1 week ago"), story("5 March 2024")]
    crawler.crawl(site)
    first = crawler.rows(site)["/a"]
    assert (first["fetched_at"].date() - first["date"]).days in (3, 4)  # midnight may have passed

    assert crawler.crawl(site).changed == 0
    assert crawler.column(site, "date") == {"/a": first["date"]}
    crawler.crawl(site)
    assert str(crawler.rows(site)["/a"]["date"]) == "2024-03-05"
