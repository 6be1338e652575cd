"""What crawls write to the change history. tests/store/test_comparison.py has the rules for single values."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import orjson
import pytest
from sqlalchemy import select, update

from lexicon_pipelines.crawling import rules
from lexicon_pipelines.crawling.writing import forget_site
from lexicon_pipelines.store import history, sites, watches
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.models import ChangeRow, LinksRow, PageRow, SiteRow
from lexicon_pipelines.store.service_models import WatchCursorRow
from tests.support.articles import paragraphs
from tests.support.crawler import on_sqlite
from tests.support.site import Reply, page, redirect, text
from tests.support.waiting import until
from tests.support.walls import CHALLENGE

ONCE = {"retry": {"max_attempts": 1}}


@pytest.fixture
def store(environment):
    with Database.open(environment) as database:
        yield database


@pytest.fixture
def crawl(crawler, site, store):
    """Crawls, and gives the rows that this has added, sorted by path and without their nulls at the end."""
    seen = 0

    def run(**options):
        nonlocal seen
        crawler.crawl(site, **{"full": True} | options)
        query = select(ChangeRow).where(ChangeRow.change_id > seen).order_by(ChangeRow.change_id)
        rows = store.read(lambda connection: connection.execute(query).all())
        assert [row.change_id for row in rows] == list(range(seen + 1, seen + 1 + len(rows)))
        seen += len(rows)
        return sorted((shown(row, site) for row in rows), key=lambda row: row[0])

    return run


def shown(row, site):
    values = (row.diff,) if row.diff else (row.old, row.new) if row.field else ()
    found = (row.url, row.kind, *filter(None, (row.field, row.item)), *values)
    return tuple(value and value.removeprefix(site.origin) for value in found)


def publish(site, pages):
    site.routes |= pages
    site.sitemap(list(pages))


def story(title, last="The end.", head="", **reply):
    lines = "".join(f"<p>{line}</p>" for line in (*paragraphs("bees", 150), last))
    return page(title, head, f"<main>{lines}</main>", **reply)


def product(price, availability="InStock"):
    offer = {"@type": "Offer", "price": price, "priceCurrency": "EUR", "availability": availability}
    item = orjson.dumps({"@type": "Product", "name": "Kettle", "sku": "K1", "offers": offer}).decode()
    return page("Kettle", f'<script type="application/ld+json">{item}</script>')


def linking(*paths, **reply):
    return page("Links", body="".join(f'<a href="{path}">{path}</a>' for path in paths), **reply)


def test_pages_come_change_go_and_come_back(crawler, site, crawl):
    crawler.configure(ONCE)
    pages = {"/edited": page("Old"), "/missing": page("Here"), "/same": page("Same"), "/soft": page("Soft")}
    publish(site, pages | {"/unlisted": page("Listed")})
    assert crawl() == []

    head = '<meta name="description" content="Now"><meta name="robots" content="noindex">'
    pages |= {"/edited": page("New", head), "/added": page("Added"), "/never": Reply(status=404)}
    publish(
        site, pages | {"/missing": Reply(status=404), "/soft": page("404 Not Found", body="<h1>Page not found</h1>")}
    )
    assert crawl() == [
        ("/added", "new"),
        ("/edited", "changed", "title", "Old", "New"),
        ("/edited", "changed", "description", None, "Now"),
        ("/edited", "changed", "noindex", "false", "true"),
        ("/missing", "gone"),
        ("/soft", "gone"),
        ("/unlisted", "gone"),
    ]
    for status in 503, 410:
        site["/missing"] = Reply(status=status)
        assert crawl() == []

    publish(site, pages | {"/missing": page("Back"), "/never": page("At last"), "/unlisted": page("Listed")})
    assert crawl() == [
        ("/missing", "restored"),
        ("/missing", "changed", "title", "Here", "Back"),
        ("/never", "new"),
        ("/soft", "restored"),
        ("/unlisted", "restored"),
    ]


@on_sqlite
def test_failures_and_the_recovery_give_only_what_changed_meanwhile(crawler, site, crawl):
    crawler.configure(ONCE)
    steady = {f"/p/{number}": page("Steady") for number in range(6)}
    pages = {path: page("Fine") for path in ("/down", "/wall", "/private", "/refused", "/edited")}
    pages |= {"/moved": redirect("/a"), "/cached": page("Fine", headers={"ETag": '"1"'})}
    site.routes |= {"/a": page("A"), "/b": page("A"), "/login": page("Log in", body='<input type="password">')}
    publish(site, steady | pages)
    crawl()

    site.routes |= {"/down": Reply(drops_connection=True), "/wall": CHALLENGE, "/edited": Reply(status=503)}
    site.routes |= {"/private": redirect("/login", 302), "/moved": Reply(status=500)}
    site.routes |= {"/robots.txt": text("User-agent: *\nDisallow: /refused"), "/cached": Reply(status=304)}
    assert crawl(full=False) == []
    kinds = {path: kind for path, kind in crawler.column(site, "error_kind").items() if kind}
    assert (kinds["/wall"], kinds["/private"], kinds["/refused"], len(kinds)) == ("bot_wall", "login", "robots", 6)

    site.routes |= pages | {"/robots.txt": text(""), "/edited": page("Edited"), "/moved": redirect("/b")}
    assert crawl() == [
        ("/edited", "changed", "title", "Fine", "Edited"),
        ("/moved", "changed", "final_url", "/a", "/b"),
    ]


def test_a_blank_or_bare_answer_is_an_outage_and_hides_no_price(crawler, site, crawl):
    crawler.configure(ONCE | {"content": True, "products": True})
    broken = {
        "/blank": Reply(b"<!DOCTYPE html>\n<html lang=en><head></head><body> </body></html>"),
        "/empty": Reply(b""),
        "/json": Reply(b'{"error": "busy"}', content_type="application/json"),
        "/no-content": Reply(status=204),
        "/php": Reply(b"<br />\n<b>Fatal error</b>: Out of memory in <b>/www/a.php</b> on line <b>3</b><br />"),
        "/plain": text("upstream connect error"),
    }
    publish(site, dict.fromkeys(broken, product(10)) | {"/notes.txt": text("Notes"), "/untitled": page("Title")})
    crawl()
    site.routes |= broken | {"/untitled": Reply(b"<html><body>Only text</body></html>")}
    assert crawl() == [
        ("/untitled", "changed", "title", "Title", None),
        ("/untitled", "changed", "text", "--- old\n+++ new\n@@ -0,0 +1 @@\n+Only text\n"),
    ]
    assert crawl() == []
    kinds = crawler.column(site, "error_kind")
    assert kinds == dict.fromkeys(broken, "http") | {"/notes.txt": None, "/untitled": None}

    site.routes |= dict.fromkeys(broken, product(12))
    assert crawl(full=False) == [(path, "changed", "product.price", "K1", "10", "12") for path in broken]


def test_text_fields_and_prices_change_and_noise_does_not(crawler, site, crawl):
    settings = {"content": True, "products": True, "metadata": {"stock": "b"}, "ignore_changes": [r"^\d+ readers"]}
    crawler.configure(settings)
    pages = {"/counter": story("B", "<b>17 readers</b>"), "/markup": story("C"), "/stock": page("D", body="<b>3</b>")}
    publish(site, pages | {"/edit": story("A", "Returns within 30 days."), "/kettle": product("39.90")})
    crawl()
    before = crawler.column(site, "changed_at")

    site.routes |= {"/edit": story("A", "Returns within 14 days."), "/counter": story("B", "<b>23 readers</b>")}
    site.routes |= {"/markup": story("C", "<i>The</i>\n</p><p> end."), "/kettle": product(1000000, "OutOfStock")}
    site["/stock"] = page("D", body="<b>2</b>")
    context = "".join(f" {line}\n" for line in paragraphs("bees", 150)[1:])
    diff = f"--- old\n+++ new\n@@ -2,3 +2,3 @@\n{context}-Returns within 30 days.\n+Returns within 14 days.\n"
    assert crawl() == [
        ("/edit", "changed", "text", diff),
        ("/kettle", "changed", "product.price", "K1", "39.9", "1000000"),
        ("/kettle", "changed", "product.availability", "K1", "InStock", "OutOfStock"),
        ("/stock", "changed", "text", "--- old\n+++ new\n@@ -1 +1 @@\n-3\n+2\n"),
        ("/stock", "changed", "fields.stock", "3", "2"),
    ]
    assert crawler.column(site, "changed_at")["/kettle"] > before["/kettle"]


@on_sqlite
def test_only_the_field_whose_rule_has_changed_is_reextracted(crawler, site, crawl):
    body = '<main><p class="net">10</p><p class="gross">12</p></main>'
    publish(site, {"/a": page("Old", body=body)})
    crawler.configure({"content": True, "metadata": {"price": ".net"}})
    crawl()

    site["/a"] = page("New", body=body)
    crawler.configure({"content": True, "content_exclude": ".net", "metadata": {"price": ".gross", "net": ".net"}})
    assert crawl() == [
        ("/a", "changed", "title", "Old", "New"),
        ("/a", "reextracted", "text", "--- old\n+++ new\n@@ -1,2 +1 @@\n-10\n 12\n"),
        ("/a", "reextracted", "fields.price", "10", "12"),
        ("/a", "reextracted", "fields.net", None, "10"),
    ]


@on_sqlite
def test_a_new_type_or_a_new_version_of_an_extractor_is_reextracted(crawler, site, crawl, monkeypatch):
    def shop(title, price):
        return page(title, body=f"<main><b>{price} €</b></main>")

    publish(site, {"/a": shop("Old", "1.299,00")})
    crawler.configure({"content": True, "metadata": {"price": "b"}})
    crawl()
    crawler.configure({"content": True, "metadata": {"price": {"selector": "b", "type": "number"}}})
    assert crawl(full=False) == [("/a", "reextracted", "fields.price", "1.299,00 €", "1299")]

    site["/a"] = shop("New", "999,00")
    newer = [replace(each, version=each.version + (each.name == "text")) for each in rules.EXTRACTORS]
    monkeypatch.setattr(rules, "EXTRACTORS", newer)
    assert [row[1:3] for row in crawl()] == [("changed", "title"), ("reextracted", "text"), ("changed", "fields.price")]


@on_sqlite
def test_turning_text_or_products_on_or_off_gives_no_row(crawler, site, crawl):
    publish(site, {"/story": story("A"), "/kettle": product(5)})
    for is_on in False, True, False:
        crawler.configure({"content": is_on, "products": is_on})
        assert crawl() == []
        assert (crawler.rows(site)["/story"]["text"] is not None) is is_on


@on_sqlite
def test_an_age_gives_no_row_nor_does_the_date_that_replaces_it(crawler, site, crawl):
    crawler.configure({"content": True})

    def dated(when):
        return page("Bees", body=f"<article><h1>Bees</h1><p>Posted {when}</p><p>{paragraphs('bees')[0]}</p></article>")

    publish(site, {"/a": dated("3 days ago")})
    crawl()
    assert crawler.rows(site)["/a"]["date"]
    site["/a"] = dated("2 weeks ago")
    assert crawl() == []
    site["/a"] = dated("5 March 2024")
    assert [row for row in crawl() if row[2] != "text"] == []


@on_sqlite
def test_the_baseline_is_what_was_discovered_whenever_it_is_fetched(site, crawl):
    paths = site.fill(3)
    assert crawl(max_pages=1) == []
    site["/added"] = page("Added")
    site.sitemap([*paths, "/added"])
    assert crawl() == [("/added", "new")]


@on_sqlite
@pytest.mark.parametrize(
    "narrow", [{"seed": "/blog/"}, {"include": ["^/blog"]}, {"since": "2024-06-01"}, {"seed": "/blog.xml"}]
)
def test_a_wider_crawl_reports_only_what_the_narrow_one_would_have_found(site, crawl, narrow):
    site.routes |= {path: page("Page") for path in ("/blog/a", "/blog/b", "/shop/a")}
    site.index(["/blog.xml", "/shop.xml"])
    site.sitemap({"/shop/a": {"lastmod": "2024-01-01"}}, "/shop.xml")
    site.sitemap(["/blog/a"], "/blog.xml")
    crawl(**narrow)
    site.sitemap(["/blog/a", "/blog/b"], "/blog.xml")
    assert crawl() == [("/blog/b", "new")]


@on_sqlite
def test_a_sitemap_that_was_never_read_hides_only_its_own_pages(crawler, site, crawl):
    crawler.configure(ONCE)
    site.routes |= {f"/{name}": page("Page") for name in "abcdef"}
    site.index(["/good.xml", "/index.xml", "/broken.xml"])
    site.sitemap(["/a"], "/good.xml")
    site.routes |= {"/index.xml": Reply(status=503), "/child.xml": Reply(status=503)}
    crawl()

    site.index(["/child.xml"], "/index.xml")
    site.sitemap(["/a", "/b"], "/good.xml")
    assert crawl() == [("/b", "new")]
    site.sitemap(["/c"], "/child.xml")
    site["/good.xml"] = Reply(status=503)
    assert crawl() == []

    site.index(["/good.xml", "/index.xml", "/broken.xml", "/later.xml"])
    for path, listed in {"/good.xml": ["/a", "/b", "/d"], "/child.xml": ["/c", "/e"], "/later.xml": ["/f"]}.items():
        site.sitemap(listed, path)
    assert crawl() == [("/d", "new"), ("/e", "new"), ("/f", "new")]


@on_sqlite
def test_a_withheld_robots_txt_hides_the_sitemaps_that_it_names(site, crawl):
    site.routes |= {f"/{name}": page("Page") for name in "abc"} | {"/robots.txt": Reply(status=403)}
    site.sitemap(["/a"])
    site.sitemap(["/b"], "/more.xml")
    crawl()
    site["/robots.txt"] = text(f"Sitemap: {site.url('/sitemap.xml')}\nSitemap: {site.url('/more.xml')}")
    assert crawl() == []
    site.sitemap(["/b", "/c"], "/more.xml")
    assert crawl() == [("/c", "new")]


@on_sqlite
def test_sitemaps_that_were_filtered_out_join_the_baseline(crawler, site, crawl):
    site.routes |= {f"/{name}": page("Page") for name in "abc"}
    site.index(["/blog.xml", "/shop.xml"])
    site.sitemap(["/a"], "/blog.xml")
    site.sitemap(["/b"], "/shop.xml")
    crawler.configure({"exclude_sitemaps": ["shop"]})
    crawl()
    crawler.configure()
    site.sitemap(["/a", "/c"], "/blog.xml")
    assert crawl() == [("/c", "new")]


@on_sqlite
def test_a_first_discovery_that_was_cut_short_is_no_baseline(crawler, site, crawl):
    site.routes |= {"/a": page("A"), "/b": page("B"), "/two.xml": Reply(delay=30)}
    site.index(["/one.xml", "/two.xml"])
    site.sitemap(["/a"], "/one.xml")
    run = crawler.start(site)
    until(lambda: site.hits("/two.xml"))
    run.stop()
    site.sitemap(["/b"], "/two.xml")
    assert crawl() == []


@on_sqlite
def test_an_empty_sitemap_is_an_outage(site, crawl):
    site.routes |= {f"/{name}": page("Page") for name in "abc"}

    def listing(one, two):
        site.index(["/one.xml", "/two.xml"])
        site.sitemap(one, "/one.xml")
        site.sitemap(two, "/two.xml")
        return crawl()

    assert listing(["/a", "/b"], ["/c"]) == []
    assert listing([], []) == listing([], []) == []
    assert listing(["/a"], ["/c"]) == [("/b", "gone")]
    assert listing(["/a"], []) == listing(["/a"], ["/c"]) == listing(["/a"], []) == []
    assert listing(["/a"], []) == [("/c", "gone")]


@on_sqlite
def test_links_that_were_out_of_sight_lead_to_no_new_page(crawler, site, crawl):
    site.routes |= {
        "/": linking("/hub", "/a"),
        "/hub": Reply(status=503),
        "/a": linking("/deep"),
        "/deep": linking("/deeper"),
    }
    site.routes |= {path: page("Page") for path in ("/hidden", "/deeper", "/added", "/listed", "/dropped")}
    site.sitemap(["/", "/listed", "/dropped"])
    crawl()
    crawler.configure(ONCE | {"follow_links": 2})
    assert crawl(max_pages=1) == crawl() == []

    site.routes |= {"/hub": linking("/hidden"), "/a": linking("/deep", "/added", "/typo", "/listed")}
    site.sitemap(["/"])
    crawler.configure({"follow_links": 3})
    assert crawl() == [("/added", "new"), ("/dropped", "gone")]
    assert {"/hidden", "/deeper"} < crawler.rows(site).keys()


@on_sqlite
def test_a_workflow_reports_new_pages_once_it_has_read_its_listing(crawler, site, crawl):
    listing = {"name": "list", "type": "crawl", "selectors": {"links": "p a"}, "pagination": {"next": "a[rel=next]"}}
    crawler.configure(ONCE | {"steps": [listing, {"name": "read", "type": "scrape"}]})
    site.routes |= {f"/{name}": page("Page") for name in "abc"}
    site.routes |= {
        "/": page("List", body='<p><a href="/a">A</a></p><a rel="next" href="/2">2</a>'),
        "/2": Reply(status=503),
    }
    crawl()
    site["/2"] = page("List", body='<p><a href="/b">B</a></p>')
    assert crawl() == []
    site["/2"] = page("List", body='<p><a href="/b">B</a><a href="/c">C</a></p>')
    assert crawl() == [("/c", "new")]
    site.routes |= {"/2": Reply(status=503), "/a": page("Edited")}
    assert crawl() == [("/a", "changed", "title", "Page", "Edited")]
    site.routes |= {"/2": page("List", body='<p><a href="/b">B</a><a href="/d">D</a></p>'), "/b": Reply(status=410)}
    site["/d"] = page("Page")
    assert crawl() == [("/b", "gone"), ("/d", "new")]


@on_sqlite
def test_a_site_whose_links_were_followed_before_there_was_a_history_has_its_baseline(crawler, site, crawl, store):
    crawler.configure({"follow_links": 1})
    site.routes |= {"/": linking("/a"), "/a": linking("/deep"), "/deep": page("Deep"), "/added": page("Added")}
    crawl()
    unknown = update(PageRow).values(extracted_by=None, is_new=None), update(LinksRow).values(first_in=None)
    store.write(
        lambda connection: [connection.execute(each) for each in (*unknown, update(SiteRow).values(coverage=None))]
    )

    crawler.configure({"follow_links": 2})
    site.routes |= {"/": linking("/a", "/added"), "/a": page("Edited", body='<a href="/deep">Deep</a>')}
    assert crawl() == [("/a", "changed", "title", "Links", "Edited"), ("/added", "new")]
    assert "/deep" in crawler.rows(site)


def test_the_rows_of_1_0_are_the_baseline_and_had_other_extractors(site, crawl, store):
    pages = {"/same": page("Same"), "/edited": page("Old")}
    publish(site, pages)
    crawl()
    as_in_1_0 = update(PageRow).values(extracted_by=None, added_columns=None, author="Admin")
    store.write(
        lambda connection: [connection.execute(each) for each in (as_in_1_0, update(SiteRow).values(coverage=None))]
    )

    publish(site, pages | {"/edited": page("New"), "/added": page("Added")})
    assert crawl() == [
        ("/added", "new"),
        ("/edited", "changed", "title", "Old", "New"),
        ("/edited", "reextracted", "author", "Admin", None),
        ("/same", "reextracted", "author", "Admin", None),
    ]


def test_a_crawl_prunes_the_oldest_rows_unless_all_are_kept(crawler, site, store):
    site.fill(1)
    site_id = store.write(sites.ensure, site.key)
    for days in 400, 370, 300:
        moment = datetime.now(UTC) - timedelta(days)
        store.write(history.add, site_id, [history.NewChange(site.url("/p/0"), b"", "gone")], moment)

    def left():
        return store.read(
            lambda connection: connection.scalars(select(ChangeRow.change_id).order_by("change_id")).all()
        )

    crawler.configure(changes_retention=None)
    crawler.crawl(site)
    assert left() == [1, 2, 3]
    assert store.write(history.prune, site_id, 0, 1) is True
    assert left() == [2, 3]
    crawler.configure()
    crawler.crawl(site)
    assert left() == [3]


def test_pruning_spares_what_a_watch_waits_for_until_the_watch_is_abandoned(store):
    site_id, long_ago = store.write(sites.ensure, "a.test"), datetime.now(UTC) - timedelta(31)
    gone = [history.NewChange("https://a.test/", b"", "gone")]
    store.write(history.add, site_id, gone, long_ago)
    store.write(watches.register, site_id, ["all"], None)
    store.write(history.add, site_id, gone, long_ago)

    def left_after_pruning():
        store.write(history.prune, site_id, 60)
        return store.read(lambda connection: connection.scalars(select(ChangeRow.change_id)).all())

    assert left_after_pruning() == [2]
    store.write(lambda connection: connection.execute(update(WatchCursorRow).values(used_at=long_ago)))
    assert left_after_pruning() == []


def test_a_forgotten_site_has_no_history_and_gets_a_new_baseline(crawler, site, crawl, store):
    site.fill(1)
    crawl()
    site.fill(2)
    assert crawl() == [("/p/1", "new")]
    files = crawler.output / "changes" / f"domain={site.key}"
    assert files.exists()

    forget_site(store, site.key, store.read(sites.find, site.key))
    site.fill(3)
    crawler.crawl(site)
    assert store.read(lambda connection: connection.execute(select(ChangeRow)).all()) == []
    assert not files.exists()
