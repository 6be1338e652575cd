"""Markdown and chunks through a page's life."""

import pyarrow.parquet as pq
import pytest
from sqlalchemy import func, select

from lexicon_pipelines.crawling.writing import forget_site
from lexicon_pipelines.output.export import records
from lexicon_pipelines.output.folder import SiteFolder
from lexicon_pipelines.store import sites
from lexicon_pipelines.store.datasets import CHUNKS
from lexicon_pipelines.store.models import ChunkRow
from tests.support.articles import paragraphs
from tests.support.crawler import on_sqlite
from tests.support.site import Reply, page
from tests.support.statements import before_each_statement

SOFT_404 = page("Page not found", body="<h1>404 Not Found</h1>")
BOT_WALL = Reply(status=403, headers={"cf-mitigated": "challenge"})


def guide(topic, link="/one", anchor="care"):
    first, second = paragraphs(topic, 100)
    body = f'<article><p>{first} <a href="{link}">More</a></p><h2 id="{anchor}">Care</h2><p>{second}</p></article>'
    reply = page(topic, body=body, headers={"ETag": f'"{link}{anchor}"'})
    return lambda request: Reply(status=304) if request.headers["If-None-Match"] == reply.headers["ETag"] else reply


@pytest.fixture
def chunks(crawler, site):
    """Serves two guides. Returns a function that reads a path's chunks from the files."""
    site["/bees"], site["/wax"] = guide("bees"), guide("wax")
    site.sitemap(["/bees", "/wax"])
    crawler.configure({"chunks": True})
    folder = SiteFolder(crawler.output, site.key).table("chunks")
    return lambda path: [row for row in pq.read_table(folder).to_pylist() if row["url"] == site.url(path)]


def test_only_a_later_change_of_the_markdown_moves_changed_at(crawler, site, chunks):
    def crawl(**settings):
        crawler.configure(settings)
        crawler.crawl(site)
        return crawler.rows(site)["/bees"]

    plain, first = crawl(content=True), crawl(chunks=True)
    assert (plain["markdown"], plain["word_count"], first["changed_at"]) == (None, 102, plain["changed_at"])
    assert f"[More]({site.url('/one')})" in first["markdown"]
    assert "\n\n".join(chunk["text"] for chunk in chunks("/bees")) == first["markdown"]

    site["/bees"] = guide("bees", link="/two")
    second = crawl(chunks=True)
    assert (second["text"], second["markdown"]) == (first["text"], first["markdown"].replace("/one", "/two"))
    assert first["changed_at"] < second["changed_at"] <= crawler.complete_through(site)
    assert site.url("/two") in chunks("/bees")[0]["text"]


def test_a_gone_page_has_no_chunks_until_it_returns_and_an_outage_changes_nothing(crawler, site, chunks):
    crawler.crawl(site)
    whole, others, down = chunks("/bees"), chunks("/wax"), Reply(status=503)
    assert whole
    for reply, kind, expected in [
        (down, "http", whole),
        (BOT_WALL, "bot_wall", whole),
        (Reply(status=404), "http", []),
        (down, "http", []),
        (BOT_WALL, "bot_wall", []),
        (guide("bees"), None, whole),
        (down, "http", whole),
        (SOFT_404, "soft_404", []),
        (Reply(status=410), "http", []),
    ]:
        site["/bees"] = reply
        crawler.crawl(site, full=True)
        assert crawler.rows(site)["/bees"]["error_kind"] == kind
        assert (chunks("/bees"), chunks("/wax")) == (expected, others)


def test_chunks_return_with_a_304(crawler, site, chunks):
    crawler.crawl(site)
    whole = chunks("/bees")
    site.sitemap(["/wax"])
    crawler.crawl(site)
    assert chunks("/bees") == []

    site.sitemap(["/bees", "/wax"])
    for status in (404, 503):
        site["/wax"] = Reply(status=status)
        crawler.crawl(site)
    assert (chunks("/bees"), chunks("/wax")) == (whole, [])

    site["/wax"] = guide("wax")
    crawler.crawl(site)
    assert crawler.column(site, "http_status") == {"/bees": 304, "/wax": 304}
    assert paragraphs("wax")[0] in chunks("/wax")[0]["text"]


@pytest.mark.parametrize("setting", ["markdown", "content"])
def test_what_is_turned_off_leaves_even_the_pages_that_are_not_fetched(crawler, site, chunks, setting):
    site["/down"] = guide("down")
    everything = {path: {"lastmod": "2024-03-05"} for path in ("/bees", "/wax", "/down")}
    site.sitemap(everything)
    crawler.crawl(site)
    markdown, whole = crawler.column(site, "markdown"), chunks("/wax")

    site["/down"] = Reply(status=503)
    site.sitemap({path: everything[path] for path in ("/bees", "/down")})
    crawler.configure({"chunks": False, "markdown": False, setting: True})
    crawler.crawl(site)
    assert not SiteFolder(crawler.output, site.key).table("chunks").exists()
    assert crawler.column(site, "markdown") == (markdown if setting == "markdown" else dict.fromkeys(markdown))

    site["/down"] = guide("down")
    site.sitemap(everything)
    crawler.configure({"chunks": True})
    crawler.crawl(site)
    assert (crawler.column(site, "markdown"), chunks("/wax")) == (markdown, whole)


@on_sqlite
def test_a_partial_crawl_without_chunks_erases_only_those_of_its_pages(crawler, site, chunks):
    crawler.crawl(site)
    crawler.configure({"chunks": False})
    crawler.crawl(site, max_pages=1)
    assert sorted(bool(chunks(path)) for path in ("/bees", "/wax")) == [False, True]


def test_chunks_are_saved_only_when_they_differ_and_are_exported_and_forgotten(crawler, database, site, chunks):
    def record(_connection, _cursor, statement, *_):
        if "lexicon_chunks" in statement and not statement.startswith("SELECT"):
            writes.append(statement.split()[0])

    crawler.crawl(site)
    writes = []
    with before_each_statement(record):
        crawler.crawl(site, full=True)
        assert writes == []
        site["/bees"] = guide("bees", anchor="keeping")
        crawler.crawl(site)
        assert writes == ["DELETE", "INSERT"]
    assert chunks("/bees")[-1]["anchor"] == "keeping"

    ids = database.read(sites.ids_by_key)
    exported = sorted(records(database, ids, CHUNKS), key=lambda row: row["url"])
    assert exported == [row | {"domain": site.key} for row in chunks("/bees") + chunks("/wax")]
    forget_site(database, site.key, ids[site.key])
    assert [path for path in crawler.output.rglob("*") if site.key in path.name] == []
    assert database.read(lambda connection: connection.scalar(select(func.count()).select_from(ChunkRow))) == 0
