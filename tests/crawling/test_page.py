import gzip
import random
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from http.server import BaseHTTPRequestHandler

import pytest

from lexicon_pipelines.crawling import rules
from lexicon_pipelines.extract.extractors import EXTRACTORS, Extractor
from tests.support.crawler import on_sqlite
from tests.support.in_process import crawl
from tests.support.site import Reply, page

HTML = "<!DOCTYPE html><title>Found</title>"


def test_only_html_is_extracted_whatever_its_label(lexicon, site):
    replies = {
        "/unlabelled": (Reply(HTML, content_type=None), "Found"),
        "/xhtml": (Reply(f'<?xml version="1.0"?>{HTML}', content_type="application/xml"), "Found"),
        "/source": (Reply(HTML, content_type="text/plain"), None),
        "/drawing": (Reply("<svg><title>Icon</title></svg>", content_type="application/xml"), None),
        "/mislabelled": (Reply(b"%PDF-1.7 <title>Inside</title>"), None),
    }
    for path, (reply, _) in replies.items():
        site[path] = reply
    site.sitemap(list(replies))
    crawl(site.origin)
    rows = lexicon.rows(site)
    assert {path: row["title"] for path, row in rows.items()} == {path: title for path, (_, title) in replies.items()}
    assert {row["status"] for row in rows.values()} == {"done"}


@pytest.mark.parametrize(
    ("header", "noindex"),
    [
        ("NOINDEX, nofollow", True),
        ("none", True),
        ("max-image-preview:none", False),
        ("otherbot: nofollow, noindex", False),
        ("otherbot: nofollow, lexicon: noindex", True),
    ],
)
def test_x_robots_tag(lexicon, site, header, noindex):
    site.fill(1)
    site["/p/0"] = page("Page", headers={"X-Robots-Tag": header})
    crawl(site.origin)
    assert lexicon.rows(site)["/p/0"]["noindex"] is noindex


@on_sqlite
def test_large_gzipped_pages_are_read_as_small_ones_are(crawler, site):
    html = f"<title>Packed</title>{random.Random(1).randbytes(20_000).hex()}</html>".encode()
    packed = gzip.compress(html)
    bodies = {
        "/sound": packed,
        "/twice": gzip.compress(packed),
        "/members": gzip.compress(html[:9]) + gzip.compress(html[9:]),
        "/halves": gzip.compress(b"<html>".ljust(len(html))) + packed,
        "/checksum": packed[:-8] + bytes(8),
        "/huge": gzip.compress(html + b" " * 30_000_000),
        "/cut": packed[:-500],
    }
    site.sitemap(list(bodies))
    site.routes |= {path: Reply(body, headers={"Content-Encoding": "gzip"}) for path, body in bodies.items()}
    report = crawler.crawl(site)
    assert [row["title"] or row["error"] for row in crawler.rows(site).values()] == ["Packed"] * 5 + [
        "the body is larger than the limit of 25 MB",
        "the body's gzip encoding is broken or cut short",
    ]
    assert report.traffic.requests == sum(site.hits()[path] for path in bodies) == 8


@on_sqlite
def test_extractors_get_the_time_of_a_response_without_a_date(crawler, site, monkeypatch):
    monkeypatch.setattr(BaseHTTPRequestHandler, "send_response", BaseHTTPRequestHandler.send_response_only)
    dated = Extractor("dated", lambda page: {"title": page.headers["date"]})
    monkeypatch.setattr(rules, "EXTRACTORS", [*EXTRACTORS, dated])
    site.fill(1)
    crawler.crawl(site)
    assert datetime.now(UTC) - parsedate_to_datetime(crawler.rows(site)["/p/0"]["title"]) < timedelta(minutes=5)
