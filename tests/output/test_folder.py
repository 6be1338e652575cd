import shutil

import pytest

from lexicon_pipelines.crawling import writing
from tests.support.crawler import on_sqlite
from tests.support.site import Reply, page
from tests.support.waiting import until


@pytest.fixture
def lacks(caplog):
    return lambda: [message for message in caplog.messages if " lacks " in message]


@pytest.fixture
def stored(crawler, site):
    crawler.configure({"store_html": True})
    listed = {path: {"lastmod": "2024-01-01"} for path in [*site.fill(3), "/a.pdf"]}
    site["/a.pdf"] = Reply(b"%PDF-1", content_type="application/pdf")
    site.sitemap(listed)
    crawler.crawl(site)
    return listed


def test_a_new_output_says_once_where_the_raw_pages_are(crawler, site, stored, tmp_path, lacks):
    site.sitemap(stored | {"/p/0": {"lastmod": "2024-02-01"}})
    for _ in range(2):
        crawler.crawl(site, output=tmp_path / "new")
    assert lacks() == [
        f"{site.key}: {tmp_path}/new/raw/domain={site.key} lacks 2 of the site's raw pages, which are saved only when "
        f"they are fetched; copy them from {crawler.output}/raw/domain={site.key}, or crawl with --full"
    ]


@on_sqlite
def test_a_deleted_output_says_how_to_get_them_again(crawler, site, stored, lacks):
    shutil.rmtree(crawler.output)
    crawler.crawl(site)
    [warning] = lacks()
    assert warning.endswith("3 of the site's raw pages, which are saved only when they are fetched; crawl with --full")


@on_sqlite
@pytest.mark.parametrize(("full", "warnings"), [(True, 0), (False, 1)])
def test_only_the_end_of_a_crawl_shows_what_is_missing(
    crawler, site, stored, tmp_path, lacks, monkeypatch, full, warnings
):
    monkeypatch.setattr(writing, "_MIN_WRITE_INTERVAL", 0)
    site.sitemap(stored | {"/p/0": {"lastmod": "2024-02-01"}})
    site["/p/0"] = lambda _: until((tmp_path / "new" / "_commits").exists) and page("Late")
    crawler.crawl(site, output=tmp_path / "new", full=full)
    assert len(lacks()) == warnings


@on_sqlite
def test_a_new_output_says_where_the_documents_are(crawler, site, tmp_path, lacks):
    site["/"], site["/story"] = page("List", body="<a href=/story></a>"), page("Story", body="<a href=/a.pdf></a>")
    site["/a.pdf"] = Reply(b"%PDF-1", content_type="application/pdf")
    listing = {"name": "list", "type": "crawl", "selectors": {"links": "a"}}
    crawler.configure({"steps": [listing, {"name": "story", "type": "scrape", "documents": "a"}]})
    crawler.crawl(site)
    crawler.crawl(site, output=tmp_path / "new")
    [warning] = lacks()
    assert "lacks 1 of the site's documents" in warning
    assert f"copy them from {crawler.output}/documents/domain={site.key}" in warning
