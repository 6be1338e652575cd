import shutil
import signal
import threading
from datetime import date

import psutil
import pyarrow.parquet as pq
import pytest
import uvloop
from sqlalchemy import update

from lexicon_pipelines.config.loading import Config
from lexicon_pipelines.crawling import reextracting, rules
from lexicon_pipelines.crawling.crawler import Crawler
from lexicon_pipelines.crawling.planning import CrawlRequest
from lexicon_pipelines.crawling.raw_pages import recover_encoding
from lexicon_pipelines.extract.extractors import EXTRACTORS, Extractor
from lexicon_pipelines.runtime.extraction_pool import ExtractionPool
from lexicon_pipelines.store import sites
from lexicon_pipelines.store.models import PageRow
from tests.output.s3 import s3, seaweedfs  # noqa: F401 - fixtures
from tests.support import pdfs
from tests.support.articles import markup, paragraphs
from tests.support.crashing import crash_on_one_page
from tests.support.crawler import on_sqlite
from tests.support.listings import LISTING, STORY, listing
from tests.support.site import Reply, page, redirect
from tests.support.waiting import until

STORED = {"store_html": True}
PRICE = {"metadata": {"price": ".price"}}
LASTMOD = "2024-01-01T10:11:12Z"


def article(topic, head="", **reply):
    return page(topic, head, markup(paragraphs(topic)) + f"<b class=price>{topic} 9.50</b>", **reply)


def publish(site, replies):
    site.routes |= replies
    site.sitemap({path: {"lastmod": LASTMOD} for path in replies})


def pages_requested(site):
    return sorted(request.path for request in site.requests if not request.path.endswith((".txt", ".xml", ".gz")))


def prices(crawler, site, **place):
    return {path: dict(fields or ()).get("price") for path, fields in crawler.column(site, "fields", **place).items()}


@pytest.fixture
def reextract(crawler, database, site):
    def run(defaults, output=None, **keys):
        crawler.configure(defaults, **keys)
        site.requests.clear()
        product, results = Crawler(crawler.environment, database, lambda _: Config(settings=crawler.settings)), []
        request = CrawlRequest(targets={}, output=output)
        uvloop.run(reextracting.reextract(product, request, database.read(sites.ids_by_key), results.append))
        assert site.requests == []
        assert results[0].error is None
        return results[0]

    return run


def test_the_rows_are_those_of_a_crawl_and_the_next_one_fetches_nothing(reextract, crawler, site):
    russian = article("Привет", '<meta charset="windows-1251">').body.encode("koi8-r")
    replies = {
        "/a": article("a", headers={"ETag": '"1"', "X-Robots-Tag": "noindex"}),
        "/copy": article("a", delay=0.3),
        "/moved": redirect("/new/place"),
        "/russian": Reply(russian, content_type="text/html; charset=koi8-r"),
        "/r.pdf": pdfs.served(pdfs.pdf(pdfs.lines("The harvest was good."))),
    }
    publish(site, replies)
    site["/new/place"] = article("place", '<link rel=canonical href="here">')
    crawler.configure(STORED | {"pdf": True})
    crawler.crawl(site)
    before = crawler.rows(site)

    result = reextract(STORED | PRICE | {"pdf": True, "chunks": True})

    rows, chunks = crawler.rows(site), pq.read_table(crawler.output / "chunks").to_pylist()
    assert (result.reextracted, result.changed, result.not_stored, result.failed) == (5, 5, 0, 0)
    assert prices(crawler, site)["/russian"] == "Привет 9.50"
    assert (rows["/a"]["noindex"], rows["/moved"]["canonical_url"]) == (True, site.url("/new/here"))
    assert rows["/r.pdf"]["markdown"] == "The harvest was good."
    assert rows["/copy"]["duplicate_of"] == site.url("/a")
    assert {chunk["url"] for chunk in chunks} == set(map(site.url, replies))
    for path, row in rows.items():
        assert row["fetched_at"] == before[path]["fetched_at"]
        assert before[path]["changed_at"] < row["changed_at"] <= crawler.complete_through(site)

    crawler.crawl(site)
    assert pages_requested(site) == []
    site.sitemap({path: {"lastmod": "2024-02-02T10:11:12Z"} for path in replies})
    assert crawler.crawl(site).changed == 0
    assert [request.headers["if-none-match"] for request in site.requests if request.path == "/a"] == ['"1"']
    assert pq.read_table(crawler.output / "chunks").to_pylist() == chunks


@on_sqlite
def test_an_age_is_read_against_the_day_of_the_fetch(reextract, crawler, site, database, monkeypatch):
    monkeypatch.setattr(
        "http.server.BaseHTTPRequestHandler.date_time_string", lambda _: "Sun, 10 Mar 2024 12:00:00 GMT"
    )
    publish(site, {"/a": page("News", body="<article><h1>News</h1><time>3 days ago</time><p>It rained.</p></article>")})
    crawler.configure(STORED)
    crawler.crawl(site)
    database.write(lambda connection: connection.execute(update(PageRow).values(date=None)))
    reextract(STORED)
    assert crawler.column(site, "date") == {"/a": date(2024, 3, 7)}


@on_sqlite
def test_failed_and_gone_pages_keep_their_status(reextract, crawler, site):
    publish(site, {path: article(path) for path in ("/ok", "/down", "/gone", "/unlisted")})
    crawler.configure(STORED)
    crawler.crawl(site)
    publish(site, {"/ok": article("/ok"), "/down": Reply(status=500), "/gone": Reply(status=404)})
    crawler.crawl(site, full=True)
    before = crawler.rows(site)

    assert reextract(STORED | PRICE).reextracted == 2

    rows = crawler.rows(site)
    assert prices(crawler, site) == {"/ok": "/ok 9.50", "/down": "/down 9.50", "/gone": None, "/unlisted": None}
    assert (rows["/down"]["status"], rows["/down"]["error"]) == ("failed", before["/down"]["error"])
    assert (rows["/gone"], rows["/unlisted"]) == (before["/gone"], before["/unlisted"])


@on_sqlite
def test_a_missing_damaged_or_outdated_file_is_no_stored_copy(reextract, crawler, site):
    publish(site, {path: article(path) for path in ("/kept", "/missing", "/damaged", "/outdated")})
    crawler.configure(STORED)
    crawler.crawl(site)
    files = {file.read_text().partition("<title>")[2][:5]: file for file in (crawler.output / "raw").rglob("*.html")}
    files["/miss"].unlink()
    files["/dama"].write_text("<title>Half")
    site["/outdated"] = article("Newer")
    crawler.configure()
    crawler.crawl(site, include=["outdated"])

    result = reextract(STORED | PRICE)

    assert (result.reextracted, result.not_stored) == (1, 3)
    assert crawler.column(site, "title")["/outdated"] == "Newer"
    crawler.crawl(site)
    assert pages_requested(site) == ["/damaged", "/missing", "/outdated"]


@on_sqlite
def test_a_page_that_is_now_to_be_rendered_stays_due(reextract, crawler, site):
    publish(site, {"/a": article("a")})
    crawler.configure(STORED)
    crawler.crawl(site)
    reextract(STORED | PRICE | {"render": True})
    assert prices(crawler, site) == {"/a": "a 9.50"}
    crawler.configure(STORED | PRICE)
    crawler.crawl(site)
    assert pages_requested(site) == []  # so its digest is that of a page that was not rendered


@on_sqlite
def test_a_page_that_crashes_its_process_stops_no_other(reextract, crawler, site, monkeypatch):
    publish(site, {path: article(path) for path in ("/a", "/crashes", "/b")})
    crawler.configure(STORED)
    crawler.crawl(site)
    monkeypatch.setattr(rules, "EXTRACTORS", [*EXTRACTORS, Extractor("bad", crash_on_one_page)])

    assert reextract(STORED | PRICE).errors == {"extraction failed: the page kills its extraction process": 1}
    assert prices(crawler, site) == {"/a": "/a 9.50", "/crashes": None, "/b": "/b 9.50"}
    assert set(crawler.column(site, "status").values()) == {"done"}


@on_sqlite
def test_a_scraped_page_keeps_what_its_listing_gave_it(reextract, crawler, site):
    site["/l"] = listing(site, [1, 2])
    site["/s/2"] = page("Story 2")
    story = STORY | {"fields": {"linked_as": "${input.title}"}, "selectors": {"old": "title"}}
    crawler.configure(STORED | {"steps": [LISTING, story]})
    crawler.crawl(site, seed="/l")

    story |= {"selectors": {"price": ".price"}, "required": ["price"]}
    result = reextract(STORED | {"steps": [LISTING, story]})

    assert dict(crawler.rows(site)["/s/1"]["fields"]) == {"linked_as": "Story 1", "price": "1"}
    assert result.errors == {"the page lacks the required price": 1}
    crawler.crawl(site, seed="/l")
    assert pages_requested(site) == ["/l", "/s/2"]

    reextract(STORED | {"steps": [LISTING, story | {"headers": {"X-Currency": "EUR"}}]})
    crawler.crawl(site, seed="/l")
    assert "/s/1" in pages_requested(site)
    [error] = reextract(STORED).errors
    assert error == "it is from the step story, which the site's settings no longer have"


@on_sqlite
def test_pages_are_read_from_a_bucket_also_for_another_output(reextract, crawler, site, s3, tmp_path):  # noqa: F811
    publish(site, {"/a": article("a"), "/b": article("b")})
    crawler.configure(STORED)
    crawler.crawl(site, output=s3.output)
    s3.server.files.delete_file(f"{s3.output.path}/{next(name for name in s3.names() if name.endswith('.html'))}")

    result = reextract(STORED | PRICE)
    assert (result.output, result.reextracted, result.not_stored) == (s3.output, 1, 1)
    fields = pq.read_table(f"{s3.output.path}/pages", filesystem=s3.server.files)["fields"].to_pylist()
    assert sum(map(bool, fields)) == 1
    assert reextract(STORED | PRICE, output=tmp_path / "other").changed == 0
    assert crawler.column(site, "fields", output=tmp_path / "other") == dict(zip(("/a", "/b"), fields, strict=True))


@pytest.mark.parametrize(
    ("title", "encoding", "declared"),
    [
        ("Café", "cp1252", "utf-8"),
        ("Café", "utf-8", "iso-8859-1"),
        ("Привет, мир", "koi8-r", "windows-1251"),
        ("Łódź jest piękna", "iso8859-2", None),
        ("東京の天気", "euc_jp", None),
    ],
)
def test_the_encoding_of_a_page_that_1_0_stored_is_found_from_its_row(title, encoding, declared):
    html = page(title, f"<meta charset={declared}>" * bool(declared), "<p>&hellip;</p>").body
    assert html.encode(encoding).decode(recover_encoding(html.encode(encoding), [title, "…"])) == html


@on_sqlite
def test_a_row_of_1_0_keeps_what_its_headers_gave(reextract, crawler, site, database):
    russian = article("Привет", "<meta charset=utf-8>").body.encode("koi8-r")
    reply = Reply(russian, content_type="text/html; charset=koi8-r", headers={"X-Robots-Tag": "noindex"})
    publish(site, {"/a": reply, "/outdated": article("Older")})
    crawler.configure(STORED | {"content": True})
    crawler.crawl(site)
    site["/outdated"] = article("Newer")
    crawler.configure({"content": True})
    crawler.crawl(site, include=["outdated"])
    database.write(lambda connection: connection.execute(update(PageRow).values(raw_page=None, added_columns=None)))

    for _ in range(2):
        assert reextract(STORED | PRICE).not_stored == 1
        assert prices(crawler, site) == {"/a": "Привет 9.50", "/outdated": None}
        assert crawler.column(site, "noindex")["/a"] is True


def test_the_command_makes_its_settings_the_sites_own(lexicon, site, tmp_path):
    publish(site, {"/a": article("a"), "/logo": Reply(b"GIF89a", content_type="image/gif")})
    lexicon.configure({"metadata": {"old": "title"}})
    lexicon.run("crawl", site.origin, "--out", "rows", "--store-html", "--no-markdown")
    shutil.move(tmp_path / "lexicon.yaml", tmp_path / "first.yaml")
    (tmp_path / "new.yaml").write_text("defaults: {markdown: true, metadata: {price: .price}}")
    site.requests.clear()

    done = lexicon.run("reextract", "--config", "new.yaml", "--json")

    assert site.requests == []
    assert "1 pages re-extracted (1 changed), 0 failed; 1 had no stored copy" in done.stderr
    assert (done.json["status"], done.json["reextracted"], done.json["not_stored"]) == ("completed", 1, 1)
    row = lexicon.rows(site, output=tmp_path / "rows")["/a"]
    assert (dict(row["fields"]), bool(row["markdown"])) == ({"old": "a", "price": "a 9.50"}, True)
    lexicon.run("crawl", site.origin, "--out", "rows")
    assert pages_requested(site) == ["/logo"]
    assert lexicon.rows(site, output=tmp_path / "rows")["/a"] == row
    assert "has not been crawled" in lexicon.run("reextract", site.key, "other.test", status=2).stderr


def test_it_waits_for_a_running_crawl_and_can_be_stopped(lexicon, site):
    release = threading.Event()
    publish(site, {"/a": article("a"), "/slow": lambda _: release.wait(60) and article("slow")})
    lexicon.configure(STORED)
    crawl = lexicon.start("crawl", site.origin)
    until(lambda: site.hits("/slow"))
    lexicon.configure(STORED | PRICE)
    stopped, waiting = lexicon.start("reextract"), lexicon.start("reextract", "--json")
    until(lambda: all("waiting for that to end" in each.stderr for each in (stopped, waiting)))

    stopped.signal(signal.SIGINT)
    stopped.wait(130)
    release.set()
    crawl.wait()

    assert waiting.wait().json["reextracted"] == 2
    assert dict(lexicon.rows(site)["/slow"]["fields"]) == {"price": "slow 9.50"}


def test_a_crawl_waits_for_it_and_carries_on_when_it_is_killed_at_a_page_that_hangs(lexicon, site):
    publish(site, {"/a": article("a"), "/endless": page("x" * 60 + "!")})
    lexicon.configure(STORED)
    lexicon.run("crawl", site.origin)
    endless = {"^/endless": {"slow": "//title[re:test(., '^(x+)+$')]"}}
    lexicon.configure(STORED | PRICE, metadata_rules=endless)
    killed = lexicon.start("reextract")
    until(lambda: "1 pages so far" in killed.stderr)
    lexicon.configure(STORED | PRICE)
    site.requests.clear()
    crawl = lexicon.start("crawl", site.origin)
    until(lambda: lexicon.run("status", "--json").json["sites"][site.key]["is_running"])
    assert site.requests == []

    children = psutil.Process(killed.process.pid).children()
    killed.kill()
    for child in children:
        child.kill()
    crawl.wait()

    assert pages_requested(site) == ["/endless"]
    assert dict(lexicon.rows(site)["/a"]["fields"]) == {"price": "a 9.50"}


@on_sqlite
def test_what_has_changed_is_in_the_history_as_reextracted(reextract, crawler, site):
    publish(site, {"/a": article("a")})
    crawler.configure(STORED)
    crawler.crawl(site)
    reextract(STORED | PRICE | {"content": True, "products": True})
    crawler.crawl(site, full=True)
    row = crawler.rows(site, "changes")["/a"]
    assert (row["kind"], row["field"], row["old"], row["new"]) == ("reextracted", "fields.price", None, "a 9.50")


@on_sqlite
def test_a_pdf_is_read_in_the_pool_that_crawls_have_for_them(reextract, crawler, site, monkeypatch):
    publish(site, {"/a": article("a"), "/r.pdf": pdfs.served(pdfs.pdf(pdfs.lines("The harvest was good.")))})
    crawler.configure(STORED | {"pdf": True})
    crawler.crawl(site)
    bodies, run_site = [], reextracting._run_site

    def with_a_spy(product, engine, *others):
        def extract(task, **options):
            bodies.append((task.body[:4], options))
            return ExtractionPool.extract(engine.pdf_pool, task, **options)

        engine.pdf_pool.extract = extract
        return run_site(product, engine, *others)

    monkeypatch.setattr(reextracting, "_run_site", with_a_spy)
    assert reextract(STORED | {"pdf": True}).reextracted == 2
    assert bodies == [(b"%PDF", {"isolated": True})]


def test_links_come_from_the_raw_pages_and_go_again(reextract, crawler, site):
    publish(site, {"/a": article("a"), "/moved": redirect("/new/place")})
    site["/new/place"] = page("Place", body='<a href="here">Here</a>')
    crawler.configure(STORED)
    crawler.crawl(site)

    assert reextract(STORED | {"links": True}).changed == 0
    rows = pq.read_table(crawler.output / "links", columns=["target", "internal"]).to_pylist()
    expected = [{"target": site.url(path), "internal": True} for path in ("/", "/about", "/new/here")]
    assert sorted(rows, key=lambda row: row["target"]) == expected
    crawler.crawl(site)
    assert pages_requested(site) == []

    reextract(STORED | {"links": False})
    assert not (crawler.output / "links" / f"domain={site.key}").exists()
