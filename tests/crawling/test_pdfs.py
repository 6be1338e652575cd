import gzip

import psutil
import pyarrow.parquet as pq

from tests.support.crawler import on_sqlite
from tests.support.pdfs import LOCKED, endless, lines, pdf, served
from tests.support.site import page
from tests.support.waiting import until

REPORT = pdf(lines("The harvest was good."), lines("The barns are full."))


def publish(site, replies):
    for path, reply in replies.items():
        site[path] = reply
    site.sitemap({path: {"lastmod": "2024-01-01"} for path in replies})


def readers():
    """The processes that read a PDF for this one."""
    children = (each.as_dict(["pid", "cmdline"]) for each in psutil.Process().children(recursive=True))
    return [each["pid"] for each in children if "pdf_process" in " ".join(each["cmdline"] or ())]


@on_sqlite
def test_pdfs_are_read_under_any_label_once_the_setting_is_on(crawler, site):
    padded = gzip.compress(REPORT + b"\n" * 10_000, 0)
    replies = {
        "/typed": served(REPORT),
        "/generic": served(REPORT, "application/octet-stream"),
        "/s3": served(REPORT, "binary/octet-stream"),
        "/named.pdf": served(REPORT, "text/plain"),
        "/gzipped": served(padded, "text/html", headers={"Content-Encoding": "gzip"}),
    }
    publish(site, replies | {"/zip": served(b"PK\x03\x04", "binary/octet-stream")})
    crawler.configure({"content": True})
    crawler.crawl(site)
    assert {(row["status"], row["title"], row["text"]) for row in crawler.rows(site).values()} == {("done", None, None)}

    crawler.configure({"content": True, "pdf": True})
    crawler.crawl(site)
    assert crawler.column(site, "title") == dict.fromkeys(replies, "Annual report") | {"/zip": None}
    row = crawler.rows(site)["/typed"]
    assert (row["text"], row["word_count"]) == ("The harvest was good.\nThe barns are full.", 8)


@on_sqlite
def test_a_bad_pdf_fails_alone_and_is_left_alone_until_it_changes(crawler, site):
    replies = {
        "/scan.pdf": served(pdf("")),
        "/locked.pdf": served(pdf("", trailer=LOCKED)),
        "/cut.pdf": served(REPORT[:200]),
        "/long.pdf": served(pdf("", repeats=10_001)),
        "/huge.pdf": served(REPORT, headers={"Content-Length": 10**9}),
        "/good.pdf": served(REPORT),
        "/page": page("Home"),
    }
    publish(site, replies)
    crawler.configure({"pdf": True})
    for _ in range(2):
        crawler.crawl(site)
    assert crawler.column(site, "error_kind") == {
        "/scan.pdf": "pdf_no_text",
        "/locked.pdf": "pdf_encrypted",
        "/cut.pdf": "pdf_broken",
        "/long.pdf": "pdf_limit",
        "/huge.pdf": "too_large",
        "/good.pdf": None,
        "/page": None,
    }
    assert {site.hits()[path] for path in replies} == {1}

    site["/scan.pdf"] = served(REPORT)
    site.sitemap({"/scan.pdf": {"lastmod": "2024-02-01"}})
    crawler.crawl(site)
    assert crawler.rows(site)["/scan.pdf"]["status"] == "done"


@on_sqlite
def test_a_linked_pdf_is_followed_stored_and_chunked(crawler, site):
    site["/"] = page("Home", body='<a href="/r.pdf#page=2">Report</a>')
    site["/r.pdf"] = served(REPORT)
    crawler.configure({"pdf": True, "chunks": True, "follow_links": 2, "store_html": True})
    crawler.crawl(site)
    chunks = pq.read_table(crawler.output / "chunks").to_pylist()
    assert [(chunk["title"], chunk["anchor"], chunk["text"]) for chunk in chunks if chunk["url"].endswith(".pdf")] == [
        ("Annual report", "page=1", "The harvest was good."),
        ("Annual report", "page=2", "The barns are full."),
    ]
    assert [file.read_bytes() for file in crawler.output.glob("raw/*/*.pdf")] == [REPORT]


@on_sqlite
def test_an_endless_pdf_holds_up_no_page_and_ends_with_the_crawl(crawler, site, new_site):
    def large_page(request):  # which is extracted in a process too
        until(readers)
        return page("Large", body=" " * 3_000_000)

    other = new_site()
    publish(site, {"/endless.pdf": served(endless())})
    publish(other, {"/large": large_page})
    crawler.configure({"pdf": True})
    run = crawler.start(site, other)
    until(lambda: run.results)
    assert crawler.column(other, "title") == {"/large": "Large"}
    (reader,) = map(psutil.Process, readers())
    run.stop()
    until(lambda: not reader.is_running() or reader.status() == psutil.STATUS_ZOMBIE, 5)
