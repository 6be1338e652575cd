"""A copy of today's code gets one more setting and one more column, and takes over an installation."""

import os
import shutil

import duckdb
import pandas
import pyarrow.parquet as pq
import pytest

from tests.support.holding import Hold
from tests.support.installation import PROJECT, Installation
from tests.support.site import Reply, page
from tests.support.waiting import until

# Each file, some text in it, and what takes its place. docs/architecture.md lists these steps.
EDITS = [
    ("config/settings.py", "    content: bool = ", "    emoji: bool = False\n    content: bool = "),
    ("store/datasets.py", '("fetched_at", _TIME),', '("fetched_at", _TIME), ("toy_count", pa.int32()),'),
    ("store/models.py", "    html_title: Mapped", "    toy_count: Mapped[int | None]\n    html_title: Mapped"),
    (
        "extract/extractors.py",
        "EXTRACTORS = [",
        'def _toy(page):\n    return {"toy_count": len(page.css("b"))}\n\n\n'
        'EXTRACTORS = [Extractor("toy", _toy, columns=("toy_count",)),',
    ),
]
MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9999", "{last}"


def upgrade():
    op.add_column("lexicon_pages", sa.Column("toy_count", sa.Integer()))
"""


@pytest.fixture(scope="module")
def next_release(tmp_path_factory):
    """The folder of its code."""
    folder = tmp_path_factory.mktemp("next-release")
    for name in ("lexicon_pipelines", "migrations"):
        shutil.copytree(PROJECT / name, folder / name)
    for name, old, new in EDITS:
        file = folder / "lexicon_pipelines" / name
        assert file.read_text().count(old) == 1, f"{name} has changed"
        file.write_text(file.read_text().replace(old, new))
    last = max(file.name[:4] for file in (folder / "migrations/versions").glob("[0-9]*.py"))
    (folder / "migrations/versions/9999_next.py").write_text(MIGRATION.format(last=last))
    return folder


@pytest.fixture
def upgraded(lexicon, next_release):
    """Runs a command of the next release."""

    def run(*arguments):
        path = os.pathsep.join([str(next_release), *filter(None, [os.environ.get("PYTHONPATH")])])
        return lexicon.run("-m", "lexicon_pipelines", *arguments, program="python", PYTHONPATH=path)

    return run


def test_a_new_setting_lets_an_interrupted_crawl_carry_on(lexicon, upgraded, site):
    paths = site.fill(8)  # with no lastmod, so that a new crawl would ask for each page again
    hold = Hold(site, paths[3:])
    crawl = lexicon.start("crawl", site.origin)
    hold.wait(5)
    until(lambda: lexicon.run("status", "--json").json["sites"][site.key]["settled"] == 3)
    crawl.kill()
    hold.release()
    site.requests.clear()

    upgraded("crawl", site.origin)

    assert sorted(site.hits()) == [*paths[3:], "/robots.txt"]


def test_a_new_column_reaches_every_site_with_no_request_and_is_no_change(lexicon, upgraded, new_site, tmp_path):
    crawled, left_alone, of_another_home = sites = [new_site() for _ in range(3)]
    for site in sites:
        site.fill(2, lastmod="2024-03-05", body="<b>bold</b>" * 6)
    lexicon.run("crawl", crawled.origin, left_alone.origin)
    Installation(tmp_path / "other", forks=True).run("crawl", of_another_home.origin, "--out", lexicon.output)
    before = [lexicon.rows(site) for site in sites]
    for site in sites:
        site.requests.clear()

    upgraded("crawl", crawled.origin)

    assert (crawled.hits("/p/"), left_alone.requests, of_another_home.requests) == ({}, [], [])
    with_nulls = [{path: row | {"toy_count": None} for path, row in rows.items()} for rows in before]
    assert [lexicon.rows(site) for site in sites] == with_nulls

    assert upgraded("crawl", crawled.origin, "--full", "--json").json["changed"] == 0

    assert changed_at(lexicon.rows(crawled)) == changed_at(before[0])
    expected = sorted([(crawled.key, 6), (left_alone.key, 0), (of_another_home.key, 0)] * 2)
    pages = lexicon.output / "pages"
    frame = pandas.read_parquet(pages)
    assert sorted(zip(frame["domain"], frame["toy_count"].fillna(0), strict=True)) == expected
    assert sorted((row["domain"], row["toy_count"] or 0) for row in pq.read_table(pages).to_pylist()) == expected
    query = f"SELECT domain, coalesce(toy_count, 0) FROM read_parquet('{pages}/*/*.parquet')"
    assert sorted(duckdb.sql(query).fetchall()) == expected

    crawled["/p/0"] = page("Page 0", body="<b>bold</b>")  # once it is filled, the column is compared like any other
    assert upgraded("crawl", crawled.origin, "--full", "--json").json["changed"] == 1


def test_a_new_column_is_filled_on_a_site_that_answers_304(lexicon, upgraded, site):
    site.fill(1)
    site["/p/0"] = lambda request: (
        Reply(status=304)
        if request.headers["If-None-Match"]
        else page("Page 0", body="<b>bold</b>", headers={"ETag": '"1"'})
    )
    lexicon.run("crawl", site.origin)

    upgraded("crawl", site.origin)
    assert [lexicon.rows(site)["/p/0"][name] for name in ("http_status", "toy_count")] == [200, 1]

    upgraded("crawl", site.origin)
    assert [lexicon.rows(site)["/p/0"][name] for name in ("http_status", "toy_count")] == [304, 1]


def changed_at(rows):
    return {path: row["changed_at"] for path, row in rows.items()}
