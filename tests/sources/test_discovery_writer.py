"""A site that is too large to be saved in the order of its sitemaps, with the limits made small."""

import asyncio
from functools import partial
from tempfile import TemporaryFile

import pytest
from sqlalchemy import text

from lexicon_pipelines.base import sorting
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling import batching
from lexicon_pipelines.crawling.writing import forget_site
from lexicon_pipelines.sources import discovery_writer
from lexicon_pipelines.store import discovery, reports, sitemap_queue, sites
from tests.support.crawler import on_postgres, on_sqlite, titles
from tests.support.site import Reply
from tests.support.waiting import until


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    monkeypatch.setattr(discovery_writer, "_PAGES_IN_SITEMAP_ORDER", 10)
    monkeypatch.setattr(discovery_writer, "_MAX_WAITING_PAGES", 50)
    monkeypatch.setattr(discovery_writer, "_ROWS_PER_TRANSACTION", 7)
    monkeypatch.setattr(sorting, "_ROWS_IN_A_RUN", 15)
    monkeypatch.setattr(sorting, "_ROWS_IN_A_BLOCK", 4)
    monkeypatch.setattr(batching, "_PAGES_PER_CHUNK", 5)
    monkeypatch.setattr(discovery, "SEGMENT_ROWS", 25)


def list_pages(site, *files):
    """Each file is a range of page numbers, and the tags that they have."""
    site.index([f"/{number}.xml" for number in range(len(files))])
    for number, (pages, tags) in enumerate(files):
        site.sitemap({f"/p/{page}": tags for page in pages}, at=f"/{number}.xml")


def test_each_url_gets_one_row_with_its_best_entry(crawler, site):
    site.fill(80)
    old, newest, new = ({"lastmod": f"{year}-01-01T10:20:30Z"} for year in (2020, 2024, 2022))
    list_pages(site, (range(10), old), (range(5, 25), old), (range(20, 30), newest), (range(20, 80), new))
    report = crawler.crawl(site, max_pages=3)

    assert (report.urls_found, report.pages["pending"], report.pages["done"]) == (80, 77, 3)
    rows = crawler.rows(site)
    assert list(rows)[:10] == list(titles(10))
    assert {path: (row["lastmod"].year, row["sitemap_url"]) for path, row in rows.items()} == {
        f"/p/{page}": (year, site.url(file))
        for pages, year, file in [
            (range(5), 2020, "/0.xml"),
            (range(5, 20), 2020, "/1.xml"),
            (range(20, 30), 2024, "/2.xml"),
            (range(30, 80), 2022, "/3.xml"),
        ]
        for page in pages
    }
    assert set(crawler.column(site, "status", data_set="sitemaps").values()) == {"completed"}

    list_pages(site, (range(10), old), (range(10, 79), newest))
    report = crawler.crawl(site)
    assert (report.urls_found, report.gone) == (79, 1)
    assert site.hits("/p/") == dict.fromkeys(titles(79), 1)


@on_sqlite
def test_a_limited_crawl_takes_the_most_urgent_pages_that_it_may_request(crawler, site):
    site.fill(60)
    site["/robots.txt"] = Reply("User-agent: *\nDisallow: /p/5", content_type="text/plain")
    urgent = (range(48, 50), {"priority": 0.8}), (range(50, 60), {"priority": 0.9})
    list_pages(site, (range(10), {}), (range(10, 48), {}), *urgent)
    report = crawler.crawl(site, max_pages=3)
    assert set(site.hits("/p/")) == {"/p/48", "/p/49", "/p/0"}
    assert report.pages["skipped"] == 10


@on_sqlite
def test_a_sitemap_whose_pages_were_not_saved_is_left_to_be_read(crawler, database, site):
    list_pages(site, (range(10), {}), (range(10, 20), {}), *[((), {})] * 5)
    site["/6.xml"] = Reply(delay=30)  # it is requested once the second file has been read, and the third
    run = crawler.start(site)
    until(lambda: site.hits("/6.xml"))
    run.stop()
    statuses = {each.url: each.status for each in database.read(sitemap_queue.search, site.key)}
    assert (statuses[site.url("/0.xml")], statuses[site.url("/1.xml")]) == ("completed", "pending")


@on_sqlite
@pytest.mark.parametrize(("in_order", "waits"), [(1000, False), (0, True)])
def test_rows_are_updated_in_the_order_in_which_they_were_stored(crawler, site, monkeypatch, in_order, waits):
    list_pages(site, (range(400), {}))
    monkeypatch.setattr(discovery_writer, "_PAGES_IN_SITEMAP_ORDER", in_order)
    crawler.crawl(site, stages=[Stage.DISCOVER])

    saved, save_pages = [], discovery.save_pages

    def note(connection, crawl, process_id, pages):
        saved.extend(page.url for page in pages)
        save_pages(connection, crawl, process_id, pages)

    monkeypatch.setattr(discovery, "save_pages", note)
    monkeypatch.setattr(discovery_writer, "_PAGES_IN_SITEMAP_ORDER", 0)
    crawler.crawl(site, stages=[Stage.DISCOVER])
    listed = [site.url(path) for path in titles(400)]
    assert saved == (sorted(listed, key=discovery.url_hash) if waits else listed)


@on_postgres
def test_postgresql_learns_that_a_site_has_grown(crawler, database, site, monkeypatch):
    monkeypatch.setattr(discovery, "_PAGES_TO_ANALYSE", 5)
    list_pages(site, (range(40), {}))
    crawler.crawl(site, stages=[Stage.DISCOVER])
    known_rows = text("SELECT reltuples FROM pg_class WHERE relname = 'lexicon_pages'")
    assert database.read(lambda connection: connection.scalar(known_rows)) == 40


@on_sqlite
def test_a_large_site_is_reported_on_and_forgotten_in_parts(crawler, database, site, monkeypatch):
    monkeypatch.setattr(reports, "_MAX_SORTED_IN_MEMORY", 3)
    monkeypatch.setattr(sites, "_ROWS_PER_DELETE", 3)
    site.fill(8)
    assert set(crawler.crawl(site).traffic.response_ms) == {"p50", "p95", "p99"}
    forget_site(database, site.key, database.read(sites.find, site.key))
    left = text("SELECT id FROM lexicon_pages UNION ALL SELECT id FROM lexicon_fetches")
    assert database.read(lambda connection: connection.execute(left).all()) == []


@on_sqlite
def test_a_long_queue_is_not_read_on_the_event_loop(crawler, site, monkeypatch):
    """With `refresh: adaptive`, a pass over all of it may find no page, and would hold up every other site."""
    loops, grouped = set(), batching._grouped

    def note(pages, crawl):
        yield from grouped(pages, crawl)
        loops.add(asyncio._get_running_loop())

    monkeypatch.setattr(batching, "_grouped", note)
    crawler.configure({"refresh": "adaptive"})
    list_pages(site, (range(300), {}))
    crawler.crawl(site, stages=[Stage.DISCOVER, Stage.BATCH])
    assert loops == {None}


@on_sqlite
def test_a_site_that_cannot_be_sorted_fails_and_loses_no_page(crawler, site, monkeypatch, tmp_path):
    site.fill(40)
    list_pages(site, (range(40), {}))
    with monkeypatch.context() as patch:
        patch.setattr(sorting, "TemporaryFile", partial(TemporaryFile, dir=tmp_path / "missing"))
        assert "set TMPDIR to a folder with room" in crawler.start(site).wait().error
    assert crawler.crawl(site).pages["done"] == 40
