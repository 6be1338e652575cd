"""A page's links and facts through its life."""

from datetime import UTC, datetime

import pyarrow.parquet as pq
import pytest
from sqlalchemy import select

from lexicon_pipelines.store import datasets
from lexicon_pipelines.store.audit_models import PageFactsRow
from lexicon_pipelines.store.models import PageRow
from tests.support.articles import markup, paragraphs
from tests.support.crawler import on_sqlite
from tests.support.site import Reply, page, redirect


def tagged(body):
    reply = page("A page", body=body, headers={"ETag": f'"{hash(body)}"'})
    return lambda request: Reply(status=304) if request.headers["If-None-Match"] == reply.headers["ETag"] else reply


def linking(*hrefs):
    return tagged("".join(f'<a href="{href}">A link</a>' for href in hrefs))


@pytest.fixture
def links(crawler, site):
    """Serves two pages. Returns a function that reads the paths of the links from the files, or None with no folder."""
    site["/"], site["/a"] = linking("/a"), linking("/", "/a#b")
    site.sitemap(["/", "/a"])
    folder = crawler.output / "links" / f"domain={site.key}"

    def read():
        rows = pq.read_table(folder).to_pylist() if folder.exists() else None
        return rows and sorted(f"{row['url']} {row['target']}".replace(site.origin, "") for row in rows)

    return read


ALL = ["/ /a", "/a /", "/a /a"]


def test_links_stay_through_a_304_and_an_outage_and_go_with_their_page(crawler, site, links):
    crawler.configure({"links": True})
    crawler.crawl(site)
    assert links() == ALL
    for reply, status, expected in [
        (site.routes["/a"], 304, ALL),
        (Reply(status=503), 503, ALL),
        (Reply(status=404), 404, ["/ /a"]),
        (linking("/c"), 200, ["/ /a", "/a /c"]),
        (linking(), 200, ["/ /a"]),
    ]:
        site["/a"] = reply
        crawler.crawl(site)
        assert (crawler.column(site, "http_status")["/a"], links()) == (status, expected)


def test_turning_links_on_and_off_changes_no_page_and_clears_failed_ones_too(crawler, site, links):
    crawler.crawl(site)
    changed_at = crawler.column(site, "changed_at")
    assert links() is None
    crawler.configure({"links": True})
    crawler.crawl(site)
    assert (links(), crawler.column(site, "changed_at")) == (ALL, changed_at)

    served, site["/a"] = site.routes["/a"], Reply(status=503)
    crawler.configure({"links": False})
    crawler.crawl(site)
    assert links() is None
    site["/a"] = served
    crawler.configure({"links": True})
    crawler.crawl(site)
    assert links() == ALL


@on_sqlite
def test_internal_means_a_host_that_the_site_may_fetch_from(crawler, site, links):
    site["/"] = linking("/a", "http://127.0.0.1:1/")
    for allowed, expected in (([], [True, False]), (["127.0.0.1:1"], [True, True])):
        crawler.configure({"links": True, "allowed_hosts": allowed})
        crawler.crawl(site)
        rows = pq.read_table(crawler.output / "links").to_pylist()
        assert [row["internal"] for row in rows if row["url"] == site.url("/")] == expected


@on_sqlite
def test_a_file_is_written_in_parts_of_a_bounded_number_of_links(crawler, site, links, monkeypatch):
    monkeypatch.setattr(datasets, "_ROWS_IN_A_PART", 1)
    crawler.configure({"links": True})
    crawler.crawl(site)
    (file,) = (crawler.output / "links").glob("*/*")
    assert (pq.ParquetFile(file).num_row_groups, links()) == (2, ALL)


def test_an_audit_sends_validators_only_for_the_body_that_its_links_are_of(crawler, site, links):
    def statuses(**options):
        crawler.crawl(site, **options)
        return crawler.column(site, "http_status")

    statuses()
    changed_at = crawler.column(site, "changed_at")
    assert statuses(audit=True) == {"/": 200, "/a": 200}
    assert statuses() == statuses(audit=True) == {"/": 304, "/a": 304}
    assert (links(), crawler.column(site, "changed_at")) == (ALL, changed_at)

    site["/a"] = linking("/")
    assert (statuses(), links()) == ({"/": 304, "/a": 200}, ALL)
    assert (statuses(audit=True), links()) == ({"/": 304, "/a": 200}, ["/ /a", "/a /"])


@on_sqlite
def test_a_page_that_is_no_longer_html_loses_its_links_and_facts(crawler, site, links, database):
    crawler.crawl(site, audit=True)
    site["/a"] = Reply(b"\x89PNG", content_type="image/png")
    crawler.crawl(site, audit=True)
    assert links() == ["/ /a"]
    assert list(column(database, site, PageFactsRow.has_h1)) == ["/"]


def column(database, site, wanted):
    query = select(PageRow.url, wanted).select_from(PageRow)
    query = query.join(PageFactsRow) if wanted.class_ is PageFactsRow else query
    rows = database.read(lambda connection: connection.execute(query).all())
    return {url.removeprefix(site.origin): value for url, value in rows}


@on_sqlite
def test_redirects_are_counted_up_to_a_loop_or_a_failure(crawler, site, database):
    refresh = page("Moved", '<meta http-equiv="refresh" content="0; url=/1">')
    site.routes |= {"/": page("Home"), "/1": redirect("/"), "/2": refresh, "/lost": redirect("/none")}
    site.routes |= {"/ping": redirect("/pong"), "/pong": redirect("/ping")}
    site.sitemap(expected := {"/": {}, "/1": {}, "/2": {}, "/lost": {}, "/ping": {}})
    crawler.crawl(site)
    assert column(database, site, PageRow.redirects) == dict(zip(expected, (0, 1, 2, 1, 2), strict=True))


def test_a_lastmod_is_stale_from_a_change_of_the_content_until_it_moves(crawler, site, database):
    def is_stale(topic, lastmod, visitors=1, **settings):
        site["/"] = tagged(markup([*paragraphs(topic), f"Visitors to this page so far: {visitors}, and counting."]))
        site.sitemap({"/": {"lastmod": lastmod}})
        crawler.configure({"ignore_changes": "^Visitors"} | settings)
        crawler.crawl(site, audit=True)
        return column(database, site, PageFactsRow.is_lastmod_stale)["/"]

    assert not is_stale("bees", "2020-01-01")
    assert not is_stale("bees", "2020-01-01", visitors=2)
    assert is_stale("wax", "2020-01-01")
    assert is_stale("wax", "2020-01-01", visitors=2)
    assert not is_stale("wax", "2020-02-02", visitors=2)  # through a 304
    assert not is_stale("wax", "2020-02-02", content_exclude="p:first-child")
    today = datetime.now(UTC).date().isoformat()
    assert not is_stale("honey", today)
    assert not is_stale("pollen", today)
