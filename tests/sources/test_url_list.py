import threading
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from sqlalchemy import select, update

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.config.run_options import RunOptions
from lexicon_pipelines.config.url_list import UrlList
from lexicon_pipelines.crawling.planning import CrawlRequest, Origin
from lexicon_pipelines.crawling.run_request import request_of, with_url_list
from lexicon_pipelines.store.models import ChangeRow, CrawlRow, UrlListRow
from tests.support.crawler import Run, on_sqlite
from tests.support.site import Reply, page, text
from tests.support.waiting import until


def list_request(crawler, site, paths, **options):
    config = with_url_list(RunOptions(**options), UrlList.of(map(site.url, paths)), crawler.environment)
    return replace(request_of(config), is_one_off=False)


def run(crawler, request):
    return Run(crawler.environment, request, crawler.settings).wait()


def crawl_list(crawler, site, paths, **options):
    result = run(crawler, list_request(crawler, site, paths, **options))
    assert result.error is None
    return result


def as_usual(crawler, site, **changes):
    return run(crawler, CrawlRequest(targets={site.key: ()}, origin=Origin.OPERATOR, is_one_off=True, **changes))


def requested(site):
    paths = sorted(request.path for request in site.requests if request.path != "/robots.txt")
    site.requests.clear()
    return paths


def rows(database, *columns):
    return database.read(lambda connection: [tuple(row) for row in connection.execute(select(*columns))])


def test_exactly_the_listed_pages_are_requested_whatever_the_config_says(crawler, site):
    crawler.configure({"follow_links": 3, "exclude": ["^/p/"]})
    site.fill(3, body='<a href="/linked">more</a>')
    site["/robots.txt"] = text(f"User-agent: *\nDisallow: /private\nSitemap: {site.origin}/sitemap.xml")

    report = crawl_list(crawler, site, ["/p/0", "/p/0#top", "/lost", "/private"]).report

    assert requested(site) == ["/lost", "/p/0"]
    assert crawler.column(site, "status") == {"/p/0": "done", "/lost": "failed", "/private": "skipped"}
    assert report.urls_found == 3


@on_sqlite
def test_a_known_site_keeps_its_pages_its_flags_and_its_usual_crawl(crawler, database, site):
    site.fill(10, lastmod="2020-01-01")
    site["/unlisted"] = page("Unlisted")
    crawler.crawl(site)
    site["/p/1"] = page("Cheaper")
    requested(site)

    result = crawl_list(crawler, site, ["/p/1", "/unlisted"])

    assert requested(site) == ["/p/1", "/unlisted"]
    assert (sum(result.report.pages.values()), result.report.not_checked, result.flags) == (2, 0, [])
    usual = as_usual(crawler, site)
    assert (requested(site), usual.flags, usual.report.gone) == (["/sitemap.xml"], [], 0)
    assert list(crawler.column(site, "listed").values()) == [True] * 11
    assert rows(database, ChangeRow.kind, ChangeRow.new) == [("changed", "Cheaper")]

    crawl_list(crawler, site, ["/p/1"])
    site.sitemap(["/p/0"])
    assert [flag.message for flag in as_usual(crawler, site).flags] == ["1 URL, down from 10"]


def test_a_known_site_keeps_what_a_lists_flags_extract(crawler, database, site):
    site.fill(1, body='<p class="price">5</p>')
    crawler.crawl(site, settings={"metadata": {"name": "title"}})
    crawl_list(crawler, site, ["/p/0"], settings={"metadata": {"price": ".price"}})

    for price, crawl in enumerate([lambda: crawl_list(crawler, site, ["/p/0"]), lambda: as_usual(crawler, site)], 6):
        site["/p/0"] = page("Page 0", body=f'<p class="price">{price}</p>')
        crawl()
    crawler.crawl(site)

    assert dict(crawler.column(site, "fields")["/p/0"]) == {"name": "Page 0", "price": "7"}
    assert rows(database, ChangeRow.kind, ChangeRow.new) == [("reextracted", "5"), ("changed", "6"), ("changed", "7")]
    crawl_list(crawler, site, ["/p/0"], settings={"metadata": {"price": []}})
    crawler.crawl(site)
    assert dict(crawler.column(site, "fields")["/p/0"]) == {"name": "Page 0"}


@on_sqlite
def test_a_list_leaves_the_fields_of_a_workflows_step(crawler, database, site):
    steps = [
        {"name": "list", "type": "crawl", "selectors": {"links": "a"}},
        {"name": "item", "type": "scrape", "selectors": {"price": ".price"}},
    ]
    crawler.configure({"steps": steps})
    site["/"], site["/a"] = page("Home", body='<a href="/a">a</a>'), page("A", body='<p class="price">5</p>')
    crawler.crawl(site)
    site["/a"] = page("B", body='<p class="price">6</p>')

    crawl_list(crawler, site, ["/a"])
    assert (crawler.rows(site)["/a"]["title"], crawler.rows(site)["/a"]["fields"]) == ("B", [("price", "5")])

    crawler.crawl(site)
    assert rows(database, ChangeRow.kind, ChangeRow.old, ChangeRow.new) == [
        ("changed", "A", "B"),
        ("changed", "5", "6"),
    ]


@on_sqlite
def test_a_site_known_only_from_lists_is_refreshed_from_the_last(crawler, database, site):
    site["/p/0"] = page("Page 0")
    crawl_list(crawler, site, ["/p/0"])
    assert "no sitemap found" in crawler.start(site).wait().error
    site.fill(4)
    assert "crawl_failed" not in [flag.check for flag in crawl_list(crawler, site, ["/p/1", "/p/2"]).flags]
    requested(site)

    assert as_usual(crawler, site).error is None
    assert requested(site) == ["/p/1", "/p/2"]

    crawler.crawl(site)
    assert len(crawler.rows(site)) == 4
    assert rows(database, ChangeRow.kind) == []


@on_sqlite
def test_a_list_is_revalidated_and_a_budget_takes_its_pages_in_turn(crawler, site):
    paths = site.fill(3, headers={"ETag": '"1"'})
    crawl_list(crawler, site, paths)
    site.requests.clear()
    for _ in paths:
        crawl_list(crawler, site, paths, max_pages=1)
    assert {request.headers["If-None-Match"] for request in site.requests if request.path in paths} == {'"1"'}
    assert requested(site) == paths


@on_sqlite
def test_a_filter_says_how_many_urls_it_leaves_out(crawler, site, warnings):
    crawl_list(crawler, site, site.fill(3), exclude=["/1$"])
    assert requested(site) == ["/p/0", "/p/2"]
    assert any("leave out 1 of the 3 listed URLs" in str(warning) for warning in warnings)


@on_sqlite
def test_a_url_without_a_scheme_gets_that_of_its_site(crawler, site):
    site.fill(2)
    listed = UrlList.of([f"127.0.0.1:{site.port}/p/0", f"127.0.0.1:{site.port}/p/1", site.url("/p/1")])
    result = run(crawler, request_of(with_url_list(RunOptions(), listed, crawler.environment)))
    assert (result.error, result.report.urls_found, requested(site)) == (None, 2, ["/p/0", "/p/1"])


@on_sqlite
def test_the_links_of_a_listed_page_are_stored_for_the_next_link_crawl(crawler, site):
    site["/"], site["/a"], site["/b"] = page("Home", body='<a href="/a">a</a>'), page("A"), page("B")
    crawler.crawl(site, settings={"follow_links": 2})
    site["/a"] = page("A", body='<a href="/b">b</a>')
    crawl_list(crawler, site, ["/a"])
    assert "/b" not in requested(site)

    crawler.crawl(site, settings={"follow_links": 2})
    assert [path for path in requested(site) if path in ("/a", "/b")] == ["/b"]


@on_sqlite
def test_the_same_list_resumes_and_no_plan_holds_its_urls(crawler, database, site):
    crawler.configure({"rate_limit": {"requests_per_minute": None, "concurrent": 1}})
    paths, may_answer = site.fill(4), threading.Event()
    site["/p/2"] = lambda _: may_answer.wait(30) and page("Slow")
    first = Run(crawler.environment, list_request(crawler, site, paths), crawler.settings)
    until(lambda: site.hits("/p/2"))
    first.stop()
    may_answer.set()
    requested(site)

    crawl_list(crawler, site, reversed(paths))

    assert "/p/0" not in requested(site)
    assert set(crawler.column(site, "status").values()) == {"done"}
    ((plan,),) = rows(database, CrawlRow.plan)
    assert "/p/" not in str(plan)


@on_sqlite
def test_the_stages_of_a_list_can_run_apart(crawler, site):
    request = list_request(crawler, site, site.fill(3)[:2])
    for stages in [Stage.DISCOVER], [Stage.BATCH], [Stage.FETCH, Stage.WRITE]:
        assert run(crawler, replace(request, stages=tuple(stages))).error is None
    assert requested(site) == ["/p/0", "/p/1"]


@on_sqlite
def test_an_old_list_is_removed_unless_it_is_in_use(crawler, database, site):
    site.fill(2)
    old, used = (list_request(crawler, site, [path]) for path in ("/p/0", "/p/1"))
    long_ago = update(UrlListRow).values(given_at=datetime(2020, 1, 1, tzinfo=UTC))
    database.write(lambda connection: connection.execute(long_ago))
    assert run(crawler, used).error is None
    assert "no longer stored" in run(crawler, old).error
    assert rows(database, UrlListRow.name) == [(used.options.url_list,)]


@on_sqlite
@pytest.mark.parametrize(
    "options", [{"targets": ["a.com"]}, {"audit": True}, {"since": "2024-01-01"}, {"settings": {"follow_links": 1}}]
)
def test_what_would_choose_other_pages_is_refused(environment, database, options):
    with pytest.raises(ConfigError, match="list"):
        with_url_list(RunOptions(**options), UrlList.of(["a.com/x"]), environment)
    assert rows(database, UrlListRow.name) == []


def test_the_command_warms_a_list_of_several_sites(lexicon, new_site, tmp_path):
    one, two, file = new_site(), new_site(), tmp_path / "list"
    one["/a"], two["/b"] = page("A"), Reply(status=404)
    file.write_text(f"{one.url('/a')}\n{two.url('/b')}\n")
    summary = lexicon.run("warm", "--urls", file, "--json").json
    assert (summary["status"], summary["pages"]["done"], summary["pages"]["failed"]) == ("completed", 1, 1)
    assert "either targets or --urls" in lexicon.run("crawl", one.origin, "--urls", file, status=2).stderr
    assert "crawl --urls" in lexicon.run("audit", "--urls", file, status=2).stderr
