import hashlib
import io
import json
import os
import socket
import threading

import openpyxl
import pyarrow.parquet as pq
import pytest
from dagster import DagsterInstance, materialize

from lexicon_pipelines import read_pages
from lexicon_pipelines.base.errors import OutputError
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling.crawler import Crawler
from lexicon_pipelines.crawling.planning import KnownSite
from lexicon_pipelines.crawling.run_request import request_of
from lexicon_pipelines.crawling.writing import forget_site
from lexicon_pipelines.defs.assets import crawl_assets
from lexicon_pipelines.defs.crawl_step import STEP_NAME
from lexicon_pipelines.defs.resources import CrawlConfig, LexiconResource
from lexicon_pipelines.output import folder
from lexicon_pipelines.output.folder import SiteFolder
from lexicon_pipelines.output.storage import check_writable, replace_file
from lexicon_pipelines.store import discovery, sites
from lexicon_pipelines.store.datasets import DATASETS
from lexicon_pipelines.store.leases import LeaseLostError
from tests.support.crawler import on_sqlite, titles
from tests.support.site import page
from tests.support.waiting import until

LARGE = 21_000_000  # three parts of an upload


@pytest.fixture
def _segments_of_two_rows(monkeypatch):
    monkeypatch.setattr(discovery, "SEGMENT_ROWS", 2)


def put(file, content, check_lease=lambda: None):
    replace_file(file, lambda stream: stream.write(content), check_lease)


def published(s3):
    """Return the files that have been put in place, without temporary files and folders."""
    names = [request.partition(f"{s3.output.path}/")[2] for request in s3.requests if request.startswith("PUT")]
    return [name for name in names if name.endswith((".parquet", ".json"))]


def test_the_commands_work_on_a_bucket(s3, lexicon, site):
    site.fill(3)
    lexicon.configure({"store_html": True})
    crawl = lexicon.run("crawl", site.origin, "--out", f"{s3.url}/", "--json")

    assert crawl.json["output"] == s3.url
    assert f"Rows are in {s3.url}/pages" in crawl.stderr
    assert s3[f"raw/domain={site.key}/{hashlib.sha256(site.url('/p/0').encode()).hexdigest()}.html"].count(b"Page 0")
    assert len(s3.names()) == 6
    assert not lexicon.output.exists()
    assert sorted(read_pages(site.key).title) == list(titles(3).values())
    by_others = pq.read_table(f"{s3.output.path}/pages", filesystem=s3.server.files)
    assert by_others["domain"].to_pylist() == [site.key] * 3
    assert f'"{s3.url}"' in lexicon.run("status", "--json").stdout
    assert f"export LEXICON_OUTPUT_URL={s3.url}\n" in lexicon.run("env", LEXICON_OUTPUT_URL=s3.url).stdout
    lexicon.run("export", "--columns", "title", "--output", f"{s3.url}/pages.xlsx")
    sheet = openpyxl.load_workbook(io.BytesIO(s3["pages.xlsx"])).active
    assert [title for (title,) in sheet.values] == ["title", *titles(3).values()]


def test_dagster_writes_and_reads_through_the_resource(s3, site):
    site.fill(2)
    resource = LexiconResource(output_url=s3.url)
    instance = DagsterInstance.ephemeral()
    instance.add_dynamic_partitions("domains", [site.key])
    config = {"ops": {STEP_NAME: {"config": {"targets": [site.origin]}}}}
    run = materialize(
        [crawl_assets], config, instance=instance, resources={"lexicon": resource}, partition_key=site.key
    )

    [*_, written] = run.asset_materializations_for_node(STEP_NAME)
    assert written.metadata["path"].value == f"{s3.url}/pages/domain={site.key}"
    assert sorted(resource.read_pages().title) == list(titles(2).values())


@on_sqlite
def test_a_worker_in_another_process_writes_where_the_crawl_says(s3, crawler, lexicon, site):
    site.fill(2)
    has_joined = threading.Event()
    site["/p/0"] = lambda _: has_joined.wait(30) and page("Slow")
    crawler.start(site, output=s3.output, stages=[Stage.DISCOVER, Stage.BATCH, Stage.FETCH])
    worker = lexicon.start("worker")
    until(lambda: f"{site.key}: joining" in worker.stderr, 25)
    has_joined.set()

    until(lambda: f"_commits/{site.key}.json" in s3.names())
    assert sorted(read_pages(out=s3.url).title) == ["Page 1", "Slow"]


@on_sqlite
@pytest.mark.usefixtures("_segments_of_two_rows")
def test_only_changed_segments_are_written_and_stale_ones_go(s3, crawler, site):
    listed = {path: {"lastmod": "2024-01-01"} for path in site.fill(4)}
    site.sitemap(listed)
    pages, commit = f"pages/domain={site.key}", f"_commits/{site.key}.json"
    crawler.crawl(site, output=s3.output)
    names, mark = s3.names(), json.loads(s3[commit])["complete_through"]
    assert len(s3.requests) <= 13 + len(DATASETS), s3.requests  # each table's folder is listed

    s3.requests.clear()
    crawler.crawl(site, output=s3.output)
    assert published(s3) == [commit]
    assert len(s3.requests) <= 8 + len(DATASETS), s3.requests
    assert json.loads(s3[commit])["complete_through"] > mark

    s3.requests.clear()
    site.sitemap(listed | {"/p/3": {"lastmod": "2024-06-01"}})
    crawler.crawl(site, output=s3.output)
    assert published(s3) == [f"{pages}/part-00001.parquet", commit]

    s3[f"{pages}/part-00007.parquet"] = s3[f"{pages}/part-00000.parquet"]
    s3[f"{pages}/part-00000.parquet"] = b"damaged"
    s3[f"{pages}/.part-00001.parquet.0123abcd.tmp"] = b"left by a writer that died"
    crawler.crawl(site, output=s3.output)
    assert s3.names() == names
    assert list(read_pages(site.key).title) == list(titles(4).values())


@on_sqlite
def test_forget_removes_one_site_s_objects(s3, crawler, database, new_site):
    crawler.configure({"store_html": True})
    kept, forgotten = new_site(), new_site()
    kept.fill(1)
    forgotten.fill(1)
    crawler.crawl(kept, output=s3.output)
    before = s3.names()
    crawler.crawl(forgotten, output=s3.output)
    folder.save_document(SiteFolder(s3.output, forgotten.key), forgotten.url("/a.pdf"), io.BytesIO(b"%PDF"))

    forget_site(database, forgotten.key, database.read(sites.ids_by_key)[forgotten.key])
    assert s3.names() == before
    assert list(read_pages(out=s3.url).domain) == [kept.key]


@pytest.mark.parametrize("size", [10, LARGE])
def test_a_document_is_saved_as_it_came(s3, size):
    content = os.urandom(size)
    path = folder.save_document(SiteFolder(s3.output, "site"), "http://127.0.0.1/a.tar.gz", io.BytesIO(content))
    assert s3.names() == [path]
    assert s3[path] == content


@pytest.mark.parametrize("name", ["part-00000.parquet", "site.json"])
def test_a_writer_that_fails_or_lost_its_lease_publishes_nothing(s3, name):
    def half(stream):
        stream.write(b"half")
        raise OSError("no space")

    def lease_is_lost():
        raise LeaseLostError

    put(s3.output / name, b"current")
    with pytest.raises(OutputError, match="no space"):
        replace_file(s3.output / name, half, lambda: None)
    with pytest.raises(LeaseLostError):
        put(s3.output / name, b"stale", lease_is_lost)
    assert (s3.names(), s3[name]) == ([name], b"current")


@pytest.mark.parametrize("refused", ["?uploads", "partNumber=2"])
def test_an_upload_that_breaks_off_publishes_nothing(s3, refused):
    put(s3.output / "a.pdf", b"current")
    s3.refuses = lambda request: refused in request
    with pytest.raises(OutputError, match=f"cannot write to {s3.url}/a.pdf"):
        put(s3.output / "a.pdf", bytes(LARGE))
    assert (s3.names(), s3["a.pdf"]) == (["a.pdf"], b"current")


def test_a_writer_that_froze_after_checking_its_lease_publishes_no_rows(s3):
    folder = SiteFolder(s3.output, "site")
    file, name = folder.pages / "part-00000.parquet", "pages/domain=site/part-00000.parquet"

    def passes_and_freezes():
        if s3[name] == b"newer":
            raise LeaseLostError
        folder.take_over(lambda: None)
        put(file, b"newer")

    put(file, b"first")
    with pytest.raises(LeaseLostError):
        put(file, b"stale", passes_and_freezes)
    assert (s3.names(), s3[name]) == ([name], b"newer")


@on_sqlite
def test_a_read_that_overlaps_a_replacement_is_retried(s3, crawler, site):
    name = f"pages/domain={site.key}/part-00000.parquet"
    site.fill(1)
    crawler.crawl(site, output=s3.output)
    shorter = s3[name]
    site.fill(9)
    crawler.crawl(site, output=s3.output)
    longer, s3[name] = s3[name], shorter

    def replace_once_its_size_is_known(request):
        if request.startswith("GET") and request.endswith(name):
            s3[name] = longer

    s3.requests.clear()
    s3.refuses = replace_once_its_size_is_known
    assert len(read_pages(site.key)) == 9
    assert s3.requests.count(f"GET /{s3.output.path}/{name}") == 2

    s3.refuses, s3[name] = lambda request: False, b"damaged for good"
    with pytest.raises(OutputError, match=f"cannot read {s3.url}/{name}"):
        read_pages(site.key)


def test_a_missing_bucket_is_named_before_any_request(s3, lexicon, site):
    crawl = lexicon.run("crawl", site.origin, "--out", "s3://missing/rows", status=2)
    assert "cannot write to s3://missing/rows: the bucket does not exist" in crawl.stderr
    assert not site.requests


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("AWS_ACCESS_KEY_ID", "stranger", "access was refused; check AWS_ACCESS_KEY_ID"),
        ("AWS_SECRET_ACCESS_KEY", "hunter2", "access was refused; check AWS_ACCESS_KEY_ID"),
        ("AWS_SECRET_ACCESS_KEY", "", "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
    ],
)
def test_wrong_credentials_are_named(s3, monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value)
    with pytest.raises(OutputError, match=message) as raised:
        check_writable(s3.output)
    assert "hunter2" not in str(raised.value)


@on_sqlite
def test_a_run_plans_no_site_for_an_endpoint_that_does_not_respond(s3, environment, database, site, monkeypatch):
    request = request_of(CrawlConfig(targets=[site.origin], out=s3.url))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        plans, errors = Crawler(environment, database).plan(request, {site.key: KnownSite()})
    assert plans == []
    assert "does not answer; check AWS_ENDPOINT_URL" in errors[site.key]
