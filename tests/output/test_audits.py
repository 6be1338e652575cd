"""The findings and the report in the output."""

import pyarrow.parquet as pq
import pytest

from lexicon_pipelines import read_table
from lexicon_pipelines.base.errors import OutputError
from lexicon_pipelines.crawling.writing import forget_site
from lexicon_pipelines.output.export import records
from lexicon_pipelines.output.folder import SiteFolder, segment_files
from lexicon_pipelines.store import sites
from lexicon_pipelines.store.datasets import FINDINGS
from tests.support.crawler import on_sqlite
from tests.support.made_up_audits import audit, finding, store
from tests.support.site import page

BROKEN = [finding("broken_link", f"/p/{number}", "/missing") for number in range(5)]


@pytest.fixture
def folder(crawler, site):
    site.fill(1, lastmod="2020-01-01", body='<a href="/p/0">A link</a>')
    crawler.crawl(site)
    return SiteFolder(crawler.output, site.key)


def test_the_files_are_those_of_the_latest_audit_and_an_empty_one_leaves_a_table(crawler, site, folder, database):
    with pytest.raises(OutputError, match="run `lexicon audit` first"):
        read_table("findings", site.key, out=crawler.output)
    assert not folder.report.parent.exists()
    for findings in (BROKEN, BROKEN[:1], []):
        store(database, site.key, audit(findings, fixed=[finding("orphan", "/old")], rows_in_part=2))
        crawler.crawl(site)
        expected = [{"domain": site.key} | row for row in findings]
        assert pq.read_table(crawler.output / "findings").to_pylist() == expected
        assert len(read_table("findings", site.key, out=crawler.output)) == len(expected)
        assert list(records(database, database.read(sites.ids_by_key), FINDINGS)) == expected
        assert ("/missing" in folder.report.read_text()) == bool(findings)


@on_sqlite
def test_a_crawl_writes_only_what_is_missing_or_damaged(crawler, site, folder, database):
    def written():
        before = [file.exists() and file.stat().st_mtime_ns for file in files]
        crawler.crawl(site)
        return [file.name for file, time in zip(files, before, strict=True) if file.stat().st_mtime_ns != time]

    store(database, site.key, audit(BROKEN))
    crawler.crawl(site)
    files = [*segment_files(folder.table("findings")), folder.report]
    assert written() == []
    folder.report.rename(folder.report.with_name(".report.html.0123abcd.tmp"))
    assert written() == ["report.html"]
    assert list(folder.report.parent.iterdir()) == [folder.report]
    files[0].write_bytes(b"PAR1")
    assert written() == ["part-00000.parquet", "report.html"]


def test_an_audit_writes_its_files_and_forget_removes_them(crawler, site, database):
    site["/"] = page("Home", body='<a href="/missing">A link</a>')
    crawler.crawl(site, audit=True)
    assert "broken_link" in set(read_table("findings", site.key, out=crawler.output).check)
    assert list(read_table("links", site.key, out=crawler.output).target) == [site.url("/missing")]
    assert "/missing" in SiteFolder(crawler.output, site.key).report.read_text()
    forget_site(database, site.key, database.read(sites.find, site.key))
    assert [path for path in crawler.output.rglob("*") if site.key in path.name] == []
