"""What was stored with a release opens with today's code, and what a release offered is still there."""

import json
import shutil
import tempfile
from pathlib import Path

import psycopg
import pyarrow.parquet as pq
import pytest

from tests.releases import sites
from tests.releases.surface import surface
from tests.support.service import Service

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/surface.txt"))

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


@pytest.fixture
def pinned(release, database_url):
    return release / ("postgresql" if database_url else "sqlite")


@pytest.fixture
def shown(pinned):
    """What the release showed of its own installation."""
    return json.loads((pinned / "shown.json").read_text())


@pytest.fixture
def upgraded(lexicon_on_each_database, database_url, release, pinned, site):
    """Today's commands in the release's installation. `site` is the proxy that answers for its sites."""
    lexicon = lexicon_on_each_database
    lexicon.variables |= sites.serve_sites(site)

    def relocated(sql):
        return sql.replace(sites.PINNED_FOLDER, str(lexicon.folder))

    shutil.copytree(pinned / "output", lexicon.output)
    shutil.copy(release / "lexicon.yaml", lexicon.folder)
    (lexicon.home / "dagster").mkdir()
    shutil.copy(release / "dagster.yaml", lexicon.home / "dagster")
    if database_url:
        with psycopg.connect(database_url) as connection:
            connection.execute(relocated((pinned / "dump.sql").read_text()))
    else:
        with tempfile.TemporaryDirectory() as folder:  # SQLite may write beside a file that it only reads
            sites.copy_sqlite(shutil.copy(pinned / "lexicon.db", folder), lexicon.home / "lexicon.db", relocated)
    return lexicon


def exported(lexicon):
    return {row["url"]: row for row in map(json.loads, lexicon.run("export", "--format", "jsonl").stdout.splitlines())}


def written(output, table):
    return {row["url"]: row for row in pq.read_table(output / table).to_pylist()}


def pages_requested(proxy):
    return sorted(request.path for request in proxy.requests if not request.path.endswith((".txt", ".xml", ".gz")))


def as_before(now, before):
    """`now`, without the keys that have been added since."""
    if isinstance(now, dict) and isinstance(before, dict):
        return {key: as_before(now[key], value) for key, value in before.items() if key in now}
    if isinstance(now, list) and isinstance(before, list) and len(now) == len(before):
        return list(map(as_before, now, before))
    return now


def test_the_public_surface_has_lost_nothing(release):
    offered = (release / "surface.txt").read_text().splitlines()
    assert "command lexicon crawl --max-pages" in offered
    assert sorted(set(offered) - set(surface())) == []


def test_finished_crawls_lose_nothing_and_fetch_nothing_again(upgraded, pinned, shown, site):
    rows = {row["url"]: row for row in shown["export"]}
    assert rows[f"{sites.FINISHED}/copy"]["duplicate_of"] == f"{sites.FINISHED}/p/0"
    assert as_before(exported(upgraded), rows) == rows

    upgraded.run("crawl", sites.FINISHED, sites.LINKED)

    home_page = f"{sites.LINKED}/"  # every crawl that follows links asks for its start
    assert set(pages_requested(site)) == {home_page}
    del rows[home_page]["fetched_at"], rows[home_page]["response_ms"]
    assert as_before(exported(upgraded), rows) == rows
    for table in ("pages", "sitemaps"):
        before = written(pinned / "output", table)
        if table == "pages":
            del before[home_page]["fetched_at"], before[home_page]["response_ms"]
        assert as_before(written(upgraded.output, table), before) == before
        old_schema, schema = (pq.read_table(output / table).schema for output in (pinned / "output", upgraded.output))
        assert [schema.field(name) for name in old_schema.names] == list(old_schema)
    for raw_page in (pinned / "output" / "raw").rglob("*.html"):
        assert (upgraded.output / raw_page.relative_to(pinned / "output")).read_bytes() == raw_page.read_bytes()


def test_stored_pages_are_extracted_again_and_then_not_fetched(upgraded, shown, site):
    config = upgraded.folder / "lexicon.yaml"
    config.write_text(config.read_text().replace("price: .price", "price: .price\n      name: title", 1))

    summary = upgraded.run("reextract", sites.FINISHED, "--json").json

    assert site.requests == []
    rows = exported(upgraded)
    stored = [row for row in shown["export"] if row["url"].startswith(sites.FINISHED) and row["html_title"]]
    stored = [row for row in stored if row["listed"] and row["status"] == "done"]
    assert summary["reextracted"] == len(stored) > 0
    for before in stored:
        row = rows[before["url"]]
        assert row["fields"] == before["fields"] | {"name": before["html_title"]}
        assert all(row[name] == before[name] for name in ("title", "date", "noindex", "fetched_at", "duplicate_of"))
    upgraded.run("crawl", sites.FINISHED)
    assert set(pages_requested(site)).isdisjoint(row["url"] for row in stored)


def test_fetching_everything_again_finds_no_change(upgraded, shown, site):
    upgraded.run("crawl", sites.FINISHED, sites.LINKED, "--full")

    assert f"{sites.FINISHED}/p/1" in pages_requested(site)
    before = {row["url"]: row["changed_at"] for row in shown["export"]}
    assert {url: row["changed_at"] for url, row in exported(upgraded).items()} == before


def test_chunks_fill_for_the_first_time_with_the_same_originals_and_no_change(upgraded, shown):
    config = upgraded.folder / "lexicon.yaml"
    config.write_text(config.read_text().replace("content: true", "chunks: true"))
    upgraded.run("crawl", sites.FINISHED)

    before, rows = {row["url"]: row for row in shown["export"]}, exported(upgraded)
    for name in ("duplicate_of", "similarity", "changed_at"):
        assert {url: row[name] for url, row in rows.items()} == {url: row[name] for url, row in before.items()}
    with_text = {url for url, row in before.items() if row["text"]}
    assert {url for url, row in rows.items() if row["markdown"] and row["word_count"]} == with_text
    assert written(upgraded.output, "chunks").keys() == with_text


def test_interrupted_crawls_carry_on_where_they_were(upgraded, site):
    summary = upgraded.run("crawl", sites.INTERRUPTED, sites.WORKFLOW, "--json").json

    stories = [f"{sites.WORKFLOW}/s/{number}" for number in range(3)]
    rest = sorted([*sites.UNFETCHED_PAGES, sites.UNFETCHED_LISTING, *stories])
    assert [path for path in sorted(site.hits("http").elements()) if not path.endswith("/robots.txt")] == rest
    assert (summary["pages"]["done"], summary["new"]) == (15, 15)


def test_the_website_the_jobs_and_the_token_carry_on(upgraded, shown, site):
    service = Service(upgraded, token=shown["token"], api_only=True)
    replies = shown["replies"]
    assert as_before({path: service.api.read(path) for path in replies}, replies) == replies
    service.stop()

    service.start()
    refresh = service.api.call("POST", f"{shown['website']}/trigger", expect=202)["job_id"]
    assert service.api.job_when(refresh, "completed")["result"]["127.0.0.1_1005"]["unchanged"] == 3
    assert service.api.job_when(shown["waiting_job"], "completed")["result"]["127.0.0.1_1006"]["new"] == 3
    assert [url for url in pages_requested(site) if not url.startswith(sites.SEEDED)] == []
    service.stop()
