import shutil

import duckdb
import pyarrow.parquet as pq
import pytest

from lexicon_pipelines import read_pages
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling.writing import forget_site
from lexicon_pipelines.output.folder import SiteFolder
from lexicon_pipelines.output.segments import SegmentWriter
from lexicon_pipelines.store import discovery, sites
from lexicon_pipelines.store.database import Database
from tests.support.crawler import Crawler, on_sqlite, titles

NAMES = [{"name": title} for title in titles(3).values()]


@pytest.fixture(autouse=True)
def first(crawler, site, monkeypatch):
    monkeypatch.setattr(discovery, "SEGMENT_ROWS", 2)
    crawler.configure({"metadata": {"name": "title"}})
    site.fill(3)
    return crawler


@pytest.fixture
def second(first, tmp_path):
    return Crawler(Environment(tmp_path / "other", output_override=first.output))


def warnings(caplog):
    return [message for message in caplog.messages if "another LEXICON_HOME" in message]


def copies(crawler):
    return {file: file.read_bytes() for file in (crawler.output / "_replaced").rglob("*.*") if file.is_file()}


def forget(crawler, site):
    with Database.open(crawler.environment) as database:
        forget_site(database, site.key, database.read(sites.ids_by_key)[site.key])


def test_the_files_of_another_home_are_kept_where_no_reader_of_the_table_sees_them(first, second, site, caplog):
    first.crawl(site)
    first.crawl(site, full=True)
    assert (warnings(caplog), copies(first)) == ([], {})

    second.crawl(site)
    second.crawl(site, full=True)
    kept, pages = first.output / "_replaced" / "pages" / f"domain={site.key}", first.output / "pages"
    [warning] = warnings(caplog)
    assert warning.endswith(f"a copy of them is in {kept}")
    assert list(read_pages(out=kept).fields) == NAMES
    assert len(pq.read_table(first.output / "_replaced" / "sitemaps")) == 1
    assert list(read_pages(out=first.output).fields) == [{}] * 3
    assert len(pq.read_table(pages)) == len(duckdb.sql(f"FROM '{pages}/**/*.parquet'").fetchall()) == 3


@on_sqlite
def test_homes_that_take_turns_leave_the_first_copy_until_it_is_deleted(first, second, site, caplog):
    first.crawl(site)
    second.crawl(site)
    kept = copies(first)
    for crawler in (first, second, first, second):
        crawler.crawl(site)
    assert copies(first) == kept
    assert ["they are not kept" in warning for warning in warnings(caplog)] == [False, True, True, True, True]

    shutil.rmtree(first.output / "_replaced" / "pages")
    first.crawl(site)
    assert list(read_pages(out=first.output / "_replaced").fields) == [{}] * 3


@on_sqlite
def test_nothing_is_replaced_until_the_copy_is_whole(first, second, site):
    first.crawl(site)
    second.crawl(site, stages=[Stage.DISCOVER, Stage.BATCH, Stage.FETCH])
    with Database.open(second.environment) as database:
        site_id = database.read(sites.ids_by_key)[site.key]
        writer = SegmentWriter(database, site_id, SiteFolder(first.output, site.key), lambda: None)
        assert writer.write(has_time=iter([True, False]).__next__).complete_through is None
    assert len(copies(first)) == 1
    assert list(read_pages(out=first.output).fields) == NAMES

    second.crawl(site)
    assert list(read_pages(out=first.output / "_replaced").fields) == NAMES


@on_sqlite
def test_a_home_that_has_found_no_page_replaces_nothing(first, second, site):
    first.crawl(site)
    site.sitemap({})
    second.start(site).wait()
    assert list(read_pages(out=first.output).fields) == NAMES
    assert first.column(site, "url_count", data_set="sitemaps") == {"/sitemap.xml": 3}


@on_sqlite
def test_a_home_from_a_backup_keeps_the_rows_that_it_lacks(first, second, site):
    first.crawl(site, include=["/p/[01]"])
    shutil.copytree(first.environment.home, second.environment.home)
    first.crawl(site)
    second.crawl(site, include=["/p/0"])
    assert list(read_pages(out=first.output / "_replaced").fields) == NAMES


@on_sqlite
def test_only_the_home_that_wrote_the_rows_forgets_their_copy(first, second, site, caplog):
    first.crawl(site)
    second.crawl(site)
    forget(second, site)
    assert f"the copy in {first.output / '_replaced'} stays" in caplog.text
    assert list(read_pages(out=first.output / "_replaced").fields) == NAMES

    forget(first, site)
    assert [file for file in first.output.rglob("*") if file.is_file()] == []


@on_sqlite
def test_a_bucket_keeps_a_copy_too(s3, first, second, site, caplog):
    for crawler in (first, second, first, second):
        crawler.crawl(site, output=s3.output)
    kept = f"{s3.url}/_replaced/pages/domain={site.key}"
    assert warnings(caplog)[0].endswith(f"a copy of them is in {kept}")
    assert list(read_pages(out=kept).fields) == NAMES
    assert list(read_pages(out=f"{s3.url}/pages").fields) == [{}] * 3
    assert len(s3.names()) == 8

    forget(first, site)
    assert s3.names() == []
