import asyncio
import errno
import os
import shutil
from datetime import UTC, date, datetime

import duckdb
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lexicon_pipelines import read_pages
from lexicon_pipelines.base.errors import OutputError
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling import writing
from lexicon_pipelines.output import segments
from lexicon_pipelines.output.folder import SiteFolder
from lexicon_pipelines.output.segments import SegmentWriter
from lexicon_pipelines.output.storage import replace_file
from lexicon_pipelines.store import datasets, discovery, sites
from lexicon_pipelines.store.datasets import PAGES, SITEMAPS
from lexicon_pipelines.store.leases import LeaseLostError
from tests.support.crawler import Crawler, on_postgres, on_sqlite, titles
from tests.support.holding import Hold
from tests.support.site import page

ARTICLE = """<meta name="description" content="About frost."><meta name="author" content="Ann Lee">
<meta property="article:published_time" content="2024-03-05T09:30:00+01:00">"""


@pytest.fixture(autouse=True)
def _segments_of_two_rows(monkeypatch):
    monkeypatch.setattr(discovery, "SEGMENT_ROWS", 2)


def files(crawler, data_set="pages"):
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in crawler.output.glob(f"{data_set}/*/*")}


def lease_is_lost():
    raise LeaseLostError


def test_a_row_has_the_values_and_types_of_its_page(crawler, site):
    site["/frost"] = page("First frost", ARTICLE, headers={"X-Robots-Tag": "noindex"})
    site.sitemap({"/frost": {"lastmod": "2024-03-06T10:00:00-05:00", "changefreq": "weekly", "priority": 0.75}})
    crawler.crawl(site)

    expected = {
        "final_url": site.url("/frost"),
        "status": "done",
        "http_status": 200,
        "error": None,
        "error_kind": None,
        "title": "First frost",
        "description": "About frost.",
        "author": "Ann Lee",
        "date": date(2024, 3, 5),
        "published_at": datetime(2024, 3, 5, 8, 30, tzinfo=UTC),
        "lastmod": datetime(2024, 3, 6, 15, tzinfo=UTC),
        "changefreq": "weekly",
        "priority": 0.75,
        "sitemap_url": site.url("/sitemap.xml"),
        "listed": True,
        "content_type": "text/html",
        "noindex": True,
    }
    assert {name: crawler.rows(site)["/frost"][name] for name in expected} == expected
    assert crawler.rows(site, "sitemaps") == {
        "/sitemap.xml": {
            "url": site.url("/sitemap.xml"),
            "sitemap_type": "urlset",
            "discovery_method": "well_known_path",
            "status": "completed",
            "error": None,
            "url_count": 1,
            "has_lastmod": True,
            "has_priority": True,
            "has_changefreq": True,
        }
    }


@on_sqlite
def test_every_file_has_one_schema_and_every_reader_the_same_rows(crawler, new_site):
    crawler.configure({"metadata": {"name": ["title"]}})
    fetched, pending = new_site(), new_site()
    fetched.fill(3)
    pending.fill(2)
    crawler.crawl(fetched)
    crawler.crawl(pending, max_pages=0)
    pages = crawler.output / "pages"
    (pages / f"domain={fetched.key}" / ".part-00000.parquet.0123abcd.tmp").write_text("half a file")

    assert [pq.read_schema(file).equals(PAGES.schema) for file in pages.glob("*/*.parquet")] == [True] * 3
    assert [pq.read_schema(file).equals(SITEMAPS.schema) for file in crawler.output.glob("sitemaps/*/*")] == [True] * 2
    expected = {(fetched.key, fetched.url(path), "done") for path in titles(3)}
    expected |= {(pending.key, pending.url(path), "pending") for path in titles(2)}
    for frame in (pandas.read_parquet(pages), pq.read_table(pages).to_pandas(), read_pages(out=crawler.output)):
        assert sorted(zip(frame.domain, frame.url, frame.status, strict=True)) == sorted(expected)
    in_duckdb = duckdb.sql(f"SELECT domain, url, status FROM read_parquet('{pages}/*/*.parquet')")
    assert sorted(in_duckdb.fetchall()) == sorted(expected)
    assert list(read_pages(fetched.origin).fields) == [{"name": title} for title in titles(3).values()]
    assert list(read_pages(pending.key).fields) == [{}, {}]


@on_sqlite
def test_read_pages_looks_where_a_site_was_written_last(crawler, site, tmp_path):
    with pytest.warns(UserWarning, match="output is not there"):
        assert list(read_pages().columns) == ["domain", *PAGES.schema.names]
    with pytest.raises(OutputError, match=f"no pages of {site.key} in .*; crawl it first"):
        read_pages(site.key)
    site.fill(1)
    crawler.crawl(site)
    site["/p/0"] = page("Newer")
    crawler.crawl(site, output=tmp_path / "other")

    assert list(read_pages(site.key).title) == ["Newer"]
    assert list(read_pages(site.key, out=crawler.output).title) == ["Page 0"]


def test_only_segments_that_changed_are_written_again(crawler, site):
    listed = {path: {"lastmod": "2024-01-01"} for path in site.fill(5)}
    site.index(["/a.xml", "/b.xml"])
    site.sitemap(listed, at="/a.xml")
    site.sitemap({"/p/0": {"lastmod": "2024-02-01"}}, at="/b.xml")  # each discovery changes this row, and back
    crawler.crawl(site)
    before, sitemaps_before, mark = files(crawler), files(crawler, "sitemaps"), crawler.complete_through(site)

    crawler.crawl(site)
    assert (files(crawler), files(crawler, "sitemaps")) == (before, sitemaps_before)
    assert crawler.complete_through(site) > mark

    site.sitemap(listed | {"/p/3": {"lastmod": "2024-06-01"}}, at="/a.xml")
    crawler.crawl(site)
    assert [name for name, file in files(crawler).items() if file != before[name]] == ["part-00001.parquet"]


def test_a_new_deleted_or_damaged_folder_is_filled_from_the_database(crawler, site, tmp_path):
    site.fill(5, lastmod="2024-01-01")
    crawler.crawl(site)
    rows = crawler.rows(site)

    crawler.crawl(site, output=tmp_path / "new")
    assert crawler.rows(site, output=tmp_path / "new") == rows

    shutil.rmtree(crawler.output)
    crawler.crawl(site)
    assert crawler.rows(site) == rows

    folder = SiteFolder(crawler.output, site.key).pages
    shutil.copy(folder / "part-00000.parquet", folder / "part-00007.parquet")
    (folder / "part-00001.parquet").write_text("damaged")
    (folder / ".part-00002.parquet.0123abcd.tmp").write_text("left by a writer that died")
    crawler.crawl(site)
    assert crawler.rows(site) == rows
    assert sorted(files(crawler)) == [f"part-0000{number}.parquet" for number in range(3)]
    assert site.hits("/p/").total() == 5


@on_sqlite
def test_a_folder_that_missed_a_crawl_catches_up(crawler, site, tmp_path):
    site.fill(1, lastmod="2024-01-01")
    crawler.crawl(site)
    site["/p/0"] = page("Newer")
    crawler.crawl(site, output=tmp_path / "other", full=True)
    crawler.crawl(site)
    assert crawler.column(site, "title") == {"/p/0": "Newer"}


@on_sqlite
def test_replacing_the_rows_of_another_home_is_warned_of_once(crawler, site, tmp_path, caplog):
    site.fill(5)
    crawler.crawl(site, include=["/p/[012]"])
    crawler.crawl(site)
    assert "LEXICON_HOME" not in caplog.text

    other = Crawler(Environment(tmp_path / "other", output_override=crawler.output))
    other.crawl(site, include=["/p/0"])
    other.crawl(site, include=["/p/0"])
    [warning] = [record for record in caplog.records if "another LEXICON_HOME" in record.message]
    assert warning.levelname == "WARNING"
    assert f"the 5 rows in {SiteFolder(crawler.output, site.key).pages} with this installation's 1;" in warning.message
    assert list(crawler.rows(site)) == ["/p/0"]


@on_sqlite
def test_a_full_disk_leaves_the_old_files_and_costs_no_second_fetch(crawler, site, monkeypatch):
    site.fill(3)
    crawler.crawl(site)
    before, mark = files(crawler), crawler.complete_through(site)
    site["/p/0"] = page("Newer")

    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as full:
        full.setattr(os, "fsync", no_space)
        result = crawler.start(site).wait()
    assert result.error.endswith("part-00000.parquet: No space left on device")
    assert Stage.WRITE not in result.passed
    assert (files(crawler), crawler.complete_through(site)) == (before, mark)

    site.requests.clear()
    assert crawler.crawl(site).changed == 1
    assert crawler.rows(site)["/p/0"]["title"] == "Newer"
    assert site.hits("/p/") == {}
    crawler.crawl(site)
    assert site.hits("/p/").total() == 3


@on_sqlite
def test_a_file_in_place_of_the_folder_is_named(crawler, site):
    site.fill(1)
    crawler.output.mkdir(parents=True)
    (crawler.output / "pages").touch()
    assert crawler.start(site).wait().error.startswith(f"cannot write to {crawler.output / 'pages'}")


@on_sqlite
def test_complete_through_does_not_move_until_every_segment_is_written(crawler, database, site):
    site.fill(4)
    crawler.crawl(site, max_pages=0)
    mark = crawler.complete_through(site)
    crawler.crawl(site, stages=[Stage.DISCOVER, Stage.BATCH, Stage.FETCH])

    site_id = database.read(sites.ids_by_key)[site.key]
    writer = SegmentWriter(database, site_id, SiteFolder(crawler.output, site.key), lambda: None)
    written = writer.write(has_time=iter([True, False]).__next__)
    assert (written.rewritten, written.complete_through, crawler.complete_through(site)) == (1, None, mark)
    assert list(crawler.column(site, "status").values()) == ["done", "done", "pending", "pending"]


@on_postgres
def test_a_page_that_is_saved_while_its_pending_segment_is_read_has_all_its_columns(
    crawler, database, site, monkeypatch
):
    def read_after_the_fetch(connection, part, dataset):
        if part.segment == 1 and not site.hits("/p/"):
            crawler.crawl(site, stages=[Stage.DISCOVER, Stage.BATCH, Stage.FETCH])
        return rows_of_part(connection, part, dataset)

    site.fill(4)
    crawler.crawl(site, max_pages=0)
    folder, rows_of_part = SiteFolder(crawler.output, site.key), datasets.rows_of_part
    shutil.rmtree(folder.pages)
    monkeypatch.setattr(datasets, "rows_of_part", read_after_the_fetch)
    SegmentWriter(database, database.read(sites.ids_by_key)[site.key], folder, lambda: None).write()
    found = [(row["status"], row["title"]) for row in crawler.rows(site).values()]
    assert found == [("pending", None), ("pending", None), ("done", "Page 2"), ("done", "Page 3")]


def test_a_writer_that_lost_its_lease_publishes_nothing(tmp_path):
    file = tmp_path / "out" / "part-00000.parquet"
    replace_file(file, lambda stream: stream.write(b"current"), lambda: None)
    with pytest.raises(LeaseLostError):
        replace_file(file, lambda stream: stream.write(b"stale"), lease_is_lost)
    assert {each.name: each.read_text() for each in file.parent.iterdir()} == {file.name: "current"}


@on_sqlite
def test_a_writer_that_lost_its_lease_leaves_the_temp_file_of_its_successor(crawler, database, site):
    site.fill(1)
    crawler.crawl(site)
    folder = SiteFolder(crawler.output, site.key)
    temp_file = folder.pages / ".part-00000.parquet.0123abcd.tmp"
    temp_file.touch()
    with pytest.raises(LeaseLostError):
        SegmentWriter(database, database.read(sites.ids_by_key)[site.key], folder, lease_is_lost).write()
    assert temp_file.exists()


def test_a_file_that_its_owner_replaces_meanwhile_is_not_given_new_columns(tmp_path, monkeypatch):
    file = tmp_path / "part-0.parquet"
    pq.write_table(pa.table({"url": ["old"]}), file)

    def replace_after_the_owner(file, write, check):
        def write_slowly(stream):
            write(stream)
            pq.write_table(pa.table({"url": ["new", "newer"]}), file)

        replace_file(file, write_slowly, check)

    monkeypatch.setattr(segments, "replace_file", replace_after_the_owner)
    with pytest.raises(OutputError, match="is being written by another installation"):
        segments.add_null_columns(file, PAGES.schema)
    assert pq.read_table(file).to_pydict() == {"url": ["new", "newer"]}


@on_sqlite
def test_the_last_write_adds_the_columns_that_a_cancelled_one_has_not(crawler, site, monkeypatch):
    calls = []

    async def add_new_columns(*_):
        calls.append("periodic" if not calls else "last")
        if len(calls) == 1:
            hold.release()
            await asyncio.Event().wait()

    hold = Hold(site, site.fill(1))
    monkeypatch.setattr(writing, "_MIN_WRITE_INTERVAL", 0)
    monkeypatch.setattr(writing, "_add_new_columns", add_new_columns)
    crawler.crawl(site)
    assert calls == ["periodic", "last"]
