import shutil

import duckdb
import pyarrow.parquet as pq
import pytest
from sqlalchemy import delete

from lexicon_pipelines import read_table
from lexicon_pipelines.base.errors import OutputError
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.crawling.writing import forget_site
from lexicon_pipelines.output import export
from lexicon_pipelines.output.folder import SiteFolder
from lexicon_pipelines.output.segments import SegmentWriter
from lexicon_pipelines.store import history, ranges, sites
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.datasets import CHANGES
from lexicon_pipelines.store.models import ChangeRow
from lexicon_pipelines.store.states import ChangeKind
from tests.support.crawler import Crawler, on_sqlite


class Home:
    """Adds to the history of a crawled site, and writes its files."""

    def __init__(self, crawler, key):
        self.environment, self.key, self.output = crawler.environment, key, crawler.output

    def run(self, work):
        with Database.open(self.environment) as database:
            return work(database, database.read(sites.ids_by_key)[self.key])

    def add(self, *values, diff=None):
        rows = [history.NewChange("http://a/", b"a", ChangeKind.CHANGED, "title", new=new, diff=diff) for new in values]
        self.run(lambda database, site: database.write(lambda c: history.add(c, site, rows, sites.tick(c, site))))
        return self

    def prune(self, last):
        self.run(
            lambda database, _: database.write(
                lambda c: c.execute(delete(ChangeRow).where(ChangeRow.change_id <= last))
            )
        )
        return self

    def write(self, output=None, has_time=lambda: True):
        folder = SiteFolder(output or self.output, self.key)
        return self.run(lambda database, site: SegmentWriter(database, site, folder, lambda: None).write(has_time))

    def forget(self):
        self.run(lambda database, site: forget_site(database, self.key, site))

    def files(self):
        return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in self.output.glob("changes/*/*")}


def values(output):
    return "".join(read_table("changes", out=output).new)


@pytest.fixture
def home(crawler, site, monkeypatch):
    monkeypatch.setattr(ranges, "FILE_ROWS", 3)
    monkeypatch.setattr(ranges, "_ROWS_IN_A_READ", 2)
    site.fill(1)
    crawler.crawl(site)
    return Home(crawler, site.key)


@pytest.fixture
def other(home, tmp_path):
    return Crawler(Environment(tmp_path / "other", output_override=home.output))


@on_sqlite
def test_a_site_without_changes_has_no_folder_and_reads_as_empty(home):
    assert not (home.output / "changes").exists()
    for frame in read_table("changes", home.key, out=home.output), read_table("changes", out=home.output):
        assert (len(frame), list(frame.columns)) == (0, ["domain", *CHANGES.schema.names])
    with pytest.raises(OutputError, match=r"no changes of other\.example"):
        read_table("changes", "other.example", out=home.output)


def test_only_a_file_whose_range_has_changed_is_written(home):
    def rewritten():
        before = home.files()
        home.write()
        return sorted(int(name[5:10]) for name, state in home.files().items() if before.get(name) != state)

    home.add(*"abcd")
    assert (rewritten(), rewritten()) == ([0, 1], [])
    home.add(*"efg")
    assert (rewritten(), values(home.output)) == ([1, 2], "abcdefg")
    assert home.run(lambda database, site: [row["new"] for row in export.records(database, {"": site}, CHANGES)]) == [
        *"abcdefg"
    ]
    home.prune(4)
    assert (rewritten(), values(home.output)) == ([1], "efg")
    assert duckdb.sql(f"SELECT change_id FROM '{home.output}/changes/*/*.parquet'").fetchall() == [(5,), (6,), (7,)]
    home.prune(7).write()
    assert list(home.output.glob("changes/*")) == []
    home.add("h")
    assert (rewritten(), values(home.output)) == ([2], "h")
    assert not (home.output / "_replaced").exists()


@on_sqlite
def test_damaged_and_deleted_files_and_a_second_output_are_filled(home, tmp_path):
    home.add(*"abcdefghijklm").write()
    cut, deleted, foreign, scrambled, last = sorted(home.output.glob("changes/*/*"))
    cut.write_bytes(cut.read_bytes()[:100])
    deleted.unlink()
    shutil.copy(next(home.output.glob("sitemaps/*/*")), foreign)
    scrambled.write_bytes(scrambled.read_bytes()[:-600] + b"\xff" * 592 + scrambled.read_bytes()[-8:])
    shutil.copy(last, last.with_name("part-00009.parquet"))
    for output in home.output, tmp_path / "second":
        home.write(output)
        assert values(output) == "abcdefghijklm"
        assert all(pq.read_schema(file).equals(CHANGES.schema) for file in output.glob("changes/*/*"))
    assert not (home.output / "_replaced").exists()


@on_sqlite
def test_the_commit_waits_for_the_last_file(home):
    commit = SiteFolder(home.output, home.key).commit
    before = commit.read_bytes()
    assert home.add(*"abcd").write(has_time=iter([True, False]).__next__).complete_through is None
    assert (values(home.output), commit.read_bytes()) == ("abc", before)


@on_sqlite
def test_long_diffs_are_written_a_few_megabytes_at_a_time(home, monkeypatch):
    monkeypatch.setattr(ranges, "FILE_ROWS", 100)
    home.add(*"a" * 100, diff="x" * 100_000).write()
    footer = pq.read_metadata(next(home.output.glob("changes/*/*")))
    assert [footer.row_group(number).num_rows for number in range(footer.num_row_groups)] == [42, 42, 16]


@on_sqlite
def test_each_history_of_another_database_is_kept_once(home, other, site, caplog):
    kept = home.output / "_replaced"
    home.add(*"abcd").write()
    other.crawl(site)
    assert f"moved 4 changes that this database lacks from {home.output / 'changes'}" in caplog.text
    assert (values(home.output), values(kept)) == ("", "abcd")

    second = Home(other, site.key)
    second.add(*"XY").write()
    home.add("e").write()
    second.write()
    assert (values(home.output), sorted(values(kept))) == ("XY", [*"XYabcde"])

    home.forget()
    assert values(kept) == "XY"
    second.forget()
    assert list(home.output.glob("**/changes/*")) == []


@on_sqlite
@pytest.mark.parametrize("own", ["", "X", "XYZ"])
def test_a_restored_backup_keeps_the_changes_that_it_lacks(home, other, own):
    home.add(*"abc")
    shutil.copytree(home.environment.home, other.environment.home)
    home.add(*"de").write()
    Home(other, home.key).add(*own).write()
    assert (values(home.output), values(home.output / "_replaced")) == (f"abc{own}", "de")


@on_sqlite
def test_another_history_is_not_taken_for_pruned_rows(home, other, site):
    other.crawl(site)
    home.add(*"ab").write()
    Home(other, site.key).add(*"WXYZ").prune(3).write()
    assert (values(home.output), values(home.output / "_replaced")) == ("Z", "ab")


@on_sqlite
def test_a_bucket_is_written_pruned_and_forgotten(s3, home, crawler, other, site):
    home.add(*"abcd")
    crawler.crawl(site, output=s3.output)
    home.add("e").prune(3).write(s3.output)
    assert values(s3.url) == "de"
    other.crawl(site, output=s3.output)
    assert (values(s3.url), values(f"{s3.url}/_replaced")) == ("", "de")
    home.write(s3.output)
    home.forget()
    assert [name for name in s3.names() if "changes" in name] == []
