import sys
import threading
from functools import cache, partial

import pyarrow.parquet as pq
import pytest
import uvloop

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.untrusted import check_cost
from lexicon_pipelines.crawling.planning import CrawlRequest, Origin
from lexicon_pipelines.crawling.user_extractors import UserExtraction, hand_over, named_extractors, why_not_runnable
from lexicon_pipelines.runtime import extraction_user_process
from lexicon_pipelines.runtime.extraction_user_pool import UserPools
from tests.crawling.test_kept_settings import planned
from tests.crawling.test_planning import WEBSITE, resolve, write
from tests.crawling.test_reextracting import pages_requested, publish, reextract  # noqa: F401 - a fixture
from tests.support.crawler import Run, on_sqlite
from tests.support.site import page

RULES = """
import os, sys, time

def rating(page):
    print("noise" * 50_000)
    match stars := page.css("b::text").get():
        case "raise": raise ValueError("no stars here")
        case "exit": sys.exit(3)
        case "read": input()
        case "crash": os._exit(9)
        case "hang": time.sleep(60)
    page.css("body").drop()
    return {"rating": stars, "author": stars and f"Critic {stars}"}

def size(page):
    return {"bold": len(page.css("b"))}
"""


@pytest.fixture(autouse=True)
def rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_rules.py").write_text(RULES)
    return tmp_path / "my_rules.py"


def kettle(stars):
    return page("Kettle", body=f"<b>{stars}</b>", headers={"ETag": f'"{stars}"'})


def history(crawler, site):
    folder = crawler.output / "changes" / f"domain={site.key}"
    rows = pq.read_table(folder).sort_by("change_id").to_pylist() if folder.exists() else []
    return [(row["kind"], row["field"], row["old"], row["new"]) for row in rows if row["field"] != "author"]


def outcomes(extractors, bodies):
    """The fields or the error for each body."""

    async def run():
        pools, found = UserPools(), []
        extraction = UserExtraction(pools, extractors)
        try:
            for body in bodies:
                values = {"fields": {}, "sources": {}}
                results = await extraction.add_to(values, f"<b>{body}</b>".encode(), "http://a.test/", {})
                found.append(results.error or values["fields"])
        finally:
            await pools.close()
        return found

    return uvloop.run(run())


@on_sqlite
def test_a_failure_costs_one_functions_fields_on_one_page_until_the_next_crawl(crawler, site, caplog):
    causes = {
        "raise": "ValueError: no stars here (my_rules.py, line 7)",
        "exit": "SystemExit: 3 (my_rules.py, line 8)",
        "read": "EOFError: EOF when reading a line (my_rules.py, line 9)",
        "crash": "it crashed its process",
    }
    crawler.configure({"extractors": ["my_rules:rating", "my_rules:size"]})
    publish(site, {f"/{name}": kettle(4) for name in ("good", *causes)})
    crawler.crawl(site)
    site.routes |= {f"/{name}": kettle(f"{name}</b><b>") for name in causes}
    crawler.crawl(site, full=True)
    assert caplog.text.count("an extractor failed") == caplog.text.count("an extractor failed on 4 of the pages") == 1
    assert "lexicon extract" not in caplog.text  # which cannot run a function that was handed to crawl()
    rows = crawler.rows(site)
    assert (rows["/good"]["error"], dict(rows["/good"]["fields"])) == (None, {"rating": "4", "bold": "1"})
    for name, cause in causes.items():
        row = rows[f"/{name}"]
        assert (row["error"], row["error_kind"]) == (f"the extractor my_rules:rating: {cause}", "extraction")
        assert (row["status"], row["title"], row["author"]) == ("done", "Kettle", "Critic 4")
        assert dict(row["fields"]) == {"rating": "4", "bold": "2"}
    assert history(crawler, site) == [("changed", "fields.bold", "1", "2")] * 4

    site.routes |= {f"/{name}": kettle("</b><b>") for name in causes}
    site.requests.clear()
    crawler.crawl(site)
    assert pages_requested(site) == sorted(f"/{name}" for name in causes)
    assert not any(request.headers["If-None-Match"] for request in site.requests)
    assert set(crawler.column(site, "error").values()) == {None}
    assert history(crawler, site)[4:] == [("changed", "fields.rating", "4", None)] * 4


def test_a_run_of_failures_costs_no_other_page_and_warns_once(monkeypatch, caplog):
    monkeypatch.setattr(extraction_user_process, "TIME_LIMIT", 1.5)
    found = outcomes(named_extractors(["my_rules:rating"], None), ["hang", "crash", "crash", "crash", "4"])
    causes = ["it took more than 1.5 s", *["it crashed its process"] * 3]
    assert found == [*(f"the extractor my_rules:rating: {cause}" for cause in causes), {"rating": "4"}]
    assert caplog.text.count("has hung or crashed") == caplog.text.count("has hung or crashed on 3 pages") == 1


@on_sqlite
def test_an_edit_makes_pages_due_and_is_no_change(crawler, site, rules, reextract):  # noqa: F811
    settings = {"extractors": ["my_rules:rating"], "store_html": True}
    crawler.configure(settings)
    publish(site, {"/a": kettle(4)})
    crawler.crawl(site)
    rules.write_text(RULES.replace('"rating": stars', '"rating": stars * 2'))
    crawler.crawl(site)
    rules.write_text(RULES.replace('"rating": stars', '"rating": stars * 3'))
    reextract(settings)
    crawler.crawl(site)
    assert pages_requested(site) == []
    assert history(crawler, site) == [("reextracted", "fields.rating", *pair) for pair in (("4", "44"), ("44", "444"))]

    rules.write_text(RULES.replace('"rating": stars', '"rating": page.headers.get("ETag")'))
    reextract(settings)
    row = crawler.rows(site)["/a"]
    assert "it reads the header ETag, which is not stored" in row["error"]
    assert dict(row["fields"]) == {"rating": "444"}


@on_sqlite
def test_the_values_of_a_handed_function_outlive_crawls_without_it(crawler, site):
    def crawl(*functions):
        request = CrawlRequest(
            targets={site.key: [site.origin]}, origin=Origin.OPERATOR, extractors=hand_over(functions)
        )
        result = Run(crawler.environment, request, crawler.settings).wait()
        assert result.error is None
        return result.plan

    def text(selector, page):
        return {"rating": page.css(selector).get()}

    publish(site, {"/a": kettle(4)})
    crawl(partial(text, "b::text"))
    site.requests.clear()
    crawler.crawl(site)
    assert pages_requested(site) == []

    site["/a"] = kettle(5)
    crawler.crawl(site, full=True)
    assert (crawler.column(site, "fields"), history(crawler, site)) == ({"/a": [("rating", "4")]}, [])
    crawl(partial(text, "b::text"))
    crawl()
    assert history(crawler, site) == [
        ("changed", "fields.rating", "4", "5"),
        ("reextracted", "fields.rating", "5", None),
    ]


def test_a_process_that_lacks_the_function_cannot_run_the_plan(rules):
    handed = hand_over([lambda page: None])
    plan = resolve(origin=Origin.OPERATOR, extractors=handed)
    assert why_not_runnable(plan) is None
    del handed
    assert why_not_runnable(plan) == "only the process that handed <lambda> to crawl() can run it"

    named = named_extractors(["my_rules:size"], None)
    rules.write_text(RULES + "EDITED = True")
    assert "is not what this crawl began with" in outcomes(named, ["4"])[0]


def test_a_handed_function_may_use_a_cached_one():
    @cache
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    handed = hand_over(lambda page: {"n": fibonacci(int(page.css("b::text").get()))})
    assert outcomes([handed[0].extractor], ["80"]) == [{"n": "23416728348467685"}]


def test_modules_of_the_same_name_stay_apart(tmp_path):
    extractors, path = (), list(sys.path)
    for name in "ab":
        (folder := tmp_path / name).mkdir()
        (folder / "sibling.py").write_text(f"NAME = {name!r}")
        (folder / "random.py").write_text("raise SystemExit")
        (folder / "json.py").write_text(
            "import json, random, sibling\nf = lambda page: {'x': json.dumps(sibling.NAME)}"
        )
        extractors += named_extractors(["json:f"], folder / "lexicon.yaml")

    async def run():
        pools, found = UserPools(), [{"fields": {}, "sources": {}} for _ in extractors]
        for extractor, values in zip(extractors, found, strict=True):
            await UserExtraction(pools, [extractor]).add_to(values, b"<b>", "http://a.test/", {})
        await pools.close()
        return [values["fields"] for values in found]

    assert uvloop.run(run()) == [{"x": '"a"'}, {"x": '"b"'}]
    assert sys.path == path


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("my_rules:ratting", RULES, r"my_rules\.py has no ratting; did you mean rating\?"),
        ("my_rulez:rating", RULES, "the module my_rulez is not in .*, and is not installed"),
        ("my_rules:f", "import absent_library", r"No module named 'absent_library' \(my_rules.py, line 1\)"),
        ("my_rules:f", "\ndef f(:", r"SyntaxError: .* \(my_rules.py, line 2\)"),
        ("my_rules:f", "import os; os._exit(0)", "loading it ends the process"),
        ("my_rules:f", "def f(): pass", "it has to take one argument"),
    ],
)
def test_a_function_that_cannot_be_loaded_is_a_mistake_in_the_config(rules, name, source, cause):
    rules.write_text(source)
    with pytest.raises(ConfigError, match=cause):
        planned(f"defaults: {{extractors: ['{name}']}}")


def test_what_cannot_be_handed_over_is_explained():
    lock = threading.Lock()
    with pytest.raises(ConfigError, match=r"<lambda> cannot be sent to another process: cannot pickle '_thread\.lock'"):
        hand_over([lambda page: lock.locked()])
    for wrong in ("rating", 4):
        with pytest.raises(ConfigError, match="module:function"):
            hand_over([wrong])


def test_a_crawl_from_elsewhere_keeps_a_configs_functions(tmp_path, monkeypatch):
    first = planned("defaults: {extractors: ['my_rules:size']}")
    monkeypatch.chdir(tmp_path.parent)
    assert planned(last=first).extractors == first.extractors != ()


def test_the_api_cannot_name_a_function_but_runs_the_operators():
    with pytest.raises(ValueError, match="not through the API"):
        check_cost({"extractors": ["my_rules:size"]})
    file = write("domains: {a.test: {extractors: ['my_rules:size']}}", "lexicon.yaml")
    plan = resolve(origin=Origin.API, config_file=file, websites=[WEBSITE])
    assert (plan.is_untrusted, [each.name for each in plan.extractors]) == (True, ["my_rules:size"])


def test_extract_shows_a_functions_fields_and_its_failure(lexicon, tmp_path):
    (tmp_path / "a.html").write_text("<title>Kettle</title><b>raise</b>")
    lexicon.configure({"extractors": ["my_rules:rating", "my_rules:size"]})
    result = lexicon.run("extract", "a.html", status=1)
    assert result.json["bold"] == {"value": "1", "source": "extractor: my_rules:size"}
    assert "error: the extractor my_rules:rating: ValueError: no stars here" in result.stderr
