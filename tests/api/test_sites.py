import json
from dataclasses import replace
from datetime import datetime

import pyarrow.parquet as pq
import pytest

from lexicon_pipelines.output import export
from lexicon_pipelines.store import discovery, flags, history, sites, table_windows
from lexicon_pipelines.store.datasets import CHANGES, DATASETS, PAGES
from lexicon_pipelines.store.statements import Window
from lexicon_pipelines.store.states import ChangeKind
from tests.support.api import Client, serving_api
from tests.support.articles import markup, paragraphs
from tests.support.crawler import on_sqlite
from tests.support.made_up_audits import audit, finding, store
from tests.support.site import Reply, page
from tests.support.statements import before_each_statement

PATHS = [f"/p/{number}" for number in range(6)] + ["/caf%C3%A9?b=1&a=2"]


def product(title, topic):
    offer = {"@type": "Offer", "price": "9.50", "priceCurrency": "EUR"}
    data = json.dumps({"@type": "Product", "name": "Kettle", "offers": offer})
    return page(title, f'<script type="application/ld+json">{data}</script>', markup(paragraphs(topic, 150)))


@pytest.fixture
def shop(site, crawler, database, monkeypatch):
    """Has rows in every table, in three segments. Each page has several chunks, and one page has gone."""
    monkeypatch.setattr(discovery, "SEGMENT_ROWS", 3)
    crawler.configure({"chunks": {"max_chars": 500}, "products": True, "links": True})
    site.sitemap(PATHS)
    for title in ("Old", "New"):
        site.routes |= {path: product(f"{title} {path}", path) for path in PATHS}
        if title == "New":
            site["/p/1"] = Reply(status=404)
            findings = [finding(check, site.url(path)) for check in ("orphan", "slow_page") for path in PATHS]
            store(database, site.key, audit(findings, rows_in_part=4))
        crawler.crawl(site, full=True)
    return site


def add_changes(database, key, *texts):
    def add(connection):
        site_id, url = sites.ensure(connection, key), "https://shop.test/"
        row = history.NewChange(url, discovery.url_hash(url), ChangeKind.CHANGED, "text")
        history.add(connection, site_id, [row._replace(diff=text) for text in texts], sites.tick(connection, site_id))
        return site_id

    return database.write(add)


def exported(database, site, dataset):
    lines = export.as_jsonl(export.records(database, {site.key: database.read(sites.find, site.key)}, dataset))
    return [json.loads(line.replace('+00:00"', 'Z"')) for line in lines]


def test_any_window_of_any_table_has_the_rows_of_the_files(api, database, crawler, shop, monkeypatch):
    monkeypatch.setattr(table_windows, "_ROWS_IN_A_PART", 2)
    add_changes(database, "other.test", "of another site")
    for dataset in DATASETS:
        path, rows = f"/api/sites/{shop.key}/{dataset.name}", exported(database, shop, dataset)
        files = pq.read_table(crawler.output / dataset.name / f"domain={shop.key}")
        assert [row["url"] for row in rows] == files["url"].to_pylist() != []
        assert api.read(path) == {"items": rows, "total": len(rows)}
        for offset, limit in ((1, 1), (1, 4), (2, 9), (5, 2), (len(rows) - 1, 3), (len(rows), 1), (2**31 - 1, 1000)):
            assert api.read(path, offset=offset, limit=limit) == {"items": rows[offset:][:limit], "total": len(rows)}
        for url in {row["url"] for row in rows[-2:]} | {shop.url("/p/1"), shop.url("/none")}:
            own = [row for row in rows if row["url"] == url]
            assert api.read(path, url=url) == {"items": own, "total": len(own)}
            assert api.read(path, url=url, offset=1, limit=1) == {"items": own[1:2], "total": len(own)}

    chunks = api.read(f"/api/sites/{shop.key}/chunks", url=shop.url("/café?a=2&utm_source=x&b=1#top"))["items"]
    assert [(row["url"], row["position"]) for row in chunks] == [(shop.url(PATHS[-1]), n) for n in range(3)]
    [offer] = api.read(f"/api/sites/{shop.key}/products", url=shop.url("/p/0"))["items"]
    assert (offer["domain"], offer["price"], offer["currency"]) == (shop.key, 9.5, "EUR")


def test_totals_and_offsets_follow_a_page_that_goes_and_comes_back(api, crawler, shop):
    def products_from_the_fourth():
        found = api.read(f"/api/sites/{shop.key}/products", offset=3, limit=1)
        return found["total"], found["items"][0]["url"]

    assert products_from_the_fourth() == (6, shop.url("/p/4"))
    shop["/p/1"] = product("Back", "/p/1")
    crawler.crawl(shop, full=True)
    assert products_from_the_fourth() == (7, shop.url("/p/3"))
    shop.sitemap(PATHS[2:])
    crawler.crawl(shop)
    assert products_from_the_fourth() == (5, shop.url("/p/5"))


def test_after_continues_the_history(api, database):
    add_changes(database, "shop.test", *"abcde")

    def read(**parameters):
        found = api.read("/api/sites/shop.test/changes", **parameters)
        return "".join(row["diff"] for row in found["items"]), found["total"]

    assert [read(after=after) for after in (0, 2, 5, 2**63 - 1)] == [("abcde", 5), ("cde", 3), ("", 0), ("", 0)]
    assert read(after=1, offset=1, limit=2) == read(after=1, offset=1, limit=2, url="https://shop.test") == ("cd", 4)
    assert read(after=2**63 - 1, offset=5) == read(after=1, url="https://shop.test/other") == ("", 0)
    assert api.read("/api/sites/shop.test/products") == {"items": [], "total": 0}


def test_large_rows_are_read_a_few_at_a_time(database, shop, monkeypatch):
    monkeypatch.setattr(table_windows, "_BYTES_IN_A_PART", 4000)  # a page has some 2,400 bytes of text and Markdown

    def parts(site_id, dataset):
        found = database.read(table_windows.find_rows, site_id, dataset, Window(1000), {})
        return [len(database.read(reader)) for reader in found.items]

    assert parts(add_changes(database, "shop.test", *["x" * 2500] * 5), CHANGES) == [2, 2, 1]
    sizes = parts(database.read(sites.find, shop.key), PAGES)
    assert (sum(sizes), sizes[-3:]) == (7, [2, 1, 1])


def test_rows_are_found_by_index_and_counted_once(api, database, shop):
    statements = []

    def note(connection, cursor, statement, parameters, context, is_many):
        if statement.startswith("SELECT"):
            statements.append((statement, parameters))

    def counts_in(**parameters):
        before = len(statements)
        api.read(f"/api/sites/{shop.key}/chunks", **parameters)
        return sum("sum(" in sql for sql, _ in statements[before:])

    with before_each_statement(note):
        assert (counts_in(limit=1), counts_in(offset=9)) == (3, 0)
        for dataset in DATASETS:
            for parameters in ({}, {"url": shop.url("/p/0")}):
                after = {"after": 1} if dataset is CHANGES else {}
                api.read(f"/api/sites/{shop.key}/{dataset.name}", **parameters, **after)

    def full_scans(connection):
        if connection.dialect.name == "sqlite":
            explain, whole = "EXPLAIN QUERY PLAN", "SCAN lexicon_"
        else:
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off")  # or tables this small are always scanned
            explain, whole = "EXPLAIN", "Seq Scan"
        plans = {sql: connection.exec_driver_sql(f"{explain} {sql}", given).all() for sql, given in statements}
        return [sql for sql, plan in plans.items() if whole in str(plan)]

    assert database.read(full_scans) == []


@on_sqlite
def test_a_site_is_named_by_its_key_or_its_host(api, database):
    names = {
        "shop.test_8080": ["shop.test:8080", "SHOP.test:8080"],
        "xn--bcher-kva.test": ["bücher.test"],
        "2001-0db8-0000-0000-0000-0000-0000-0001_81": ["[2001:db8::1]:81"],
    }
    for key, others in names.items():
        add_changes(database, key, "a")
        for name in (key, *others):
            assert [row["domain"] for row in api.read(f"/api/sites/{name}/changes")["items"]] == [key]


def test_mistakes_are_named(api, database):
    add_changes(database, "shop.test", "a")
    mistakes = [
        ("other.test/pages", {}, 404, "the site 'other.test' has not been crawled"),
        ("not a host:99999999999999999999/pages", {}, 404, "has not been crawled"),
        ("%ff%ed%a0%80/pages", {}, 404, "has not been crawled"),
        ("shop.test/page", {}, 404, "there is no table 'page'; the tables are pages, sitemaps, chunks"),
        ("shop.test/pages", {"after": 0}, 422, "after: the table pages has no change_id"),
        ("shop.test/changes", {"after": 2**63}, 422, "after: "),
        ("shop.test/changes", {"after": -1}, 422, "after: "),
        ("shop.test/changes", {"after": "9" * 5000}, 422, "after: "),
        ("shop.test/changes", {"offset": 10**30}, 422, "offset: "),
        ("shop.test/changes", {"limit": 1001}, 422, "limit: "),
        ("shop.test/pages", {"url": "/p/1"}, 422, "is not a valid URL"),
        ("shop.test/pages", {"url": ""}, 422, "is not a valid URL"),
        ("shop.test/pages", {"url": "https://shop.test/\0"}, 400, "NUL"),
        ("shop.test%00/pages", {}, 400, "NUL"),
    ]
    for path, parameters, status, cause in mistakes:
        assert cause in api.call("GET", f"/api/sites/{path}", expect=status, **parameters)
    with Client(api.port, None) as stranger:
        for path in ("/api/sites", "/api/sites/shop.test/changes"):
            stranger.call("GET", path, expect=401)


def test_sites_are_listed_as_the_status_has_them(environment, database, crawler, site, lexicon_on_each_database):
    lexicon = lexicon_on_each_database
    site.fill(2)
    crawler.crawl(site)
    database.write(flags.put, site.key, "url_drop", "2 URLs, down from 9", {"plan": {"headers": "hunter2"}})
    database.write(flags.put, "b.test", "crawl_failed", "the crawl failed: no sitemap", {})
    lexicon.configure(domains={"a.test": {"schedule": {"cron": "0 3 1 1 *"}}})
    status = json.loads(lexicon.run("status", "--json").stdout.replace('+00:00"', 'Z"'))
    crawled, failed = (status["sites"][key] for key in (site.key, "b.test"))
    assert (crawled.pop("output"), failed.pop("output")) == (str(crawler.output), None)
    expected = [crawled, {"key": "a.test", "state": "not_crawled"} | status["not_crawled"]["a.test"], failed]

    with serving_api(replace(environment, config_file=lexicon.folder / "lexicon.yaml"), database) as api:
        assert api.read("/api/sites") == {"items": expected, "total": 3}
        for offset in range(4):
            assert api.read("/api/sites", offset=offset, limit=1) == {"items": expected[offset:][:1], "total": 3}
        assert (crawled["state"], crawled["pages"]["done"]) == ("completed", 2)
        assert datetime.fromisoformat(expected[1]["next_run_time"]).strftime("%m-%d %H") == "01-01 03"
        assert "hunter2" not in api.get("/api/sites").text
        lexicon.configure(domain={})
        assert api.read("/api/sites") == {"items": [crawled, failed], "total": 2}


@on_sqlite
def test_an_error_does_not_show_where_the_files_are(api, crawler, site, tmp_path):
    site.fill(1)
    crawler.crawl(site)
    folder = crawler.output / "pages" / f"domain={site.key}"
    folder.rename(tmp_path / "moved")
    folder.write_text("in the way")
    assert str(crawler.output) in crawler.start(site, full=True).wait().error
    [shown] = api.read("/api/sites")["items"]
    assert "OUT" in shown["flags"][0]["message"]
    assert str(tmp_path) not in json.dumps(shown)
