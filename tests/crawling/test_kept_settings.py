from types import SimpleNamespace

import pytest

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.plan import CrawlOptions
from lexicon_pipelines.config.untrusted import MASK
from lexicon_pipelines.crawling.kept_settings import describe_kept
from lexicon_pipelines.crawling.planning import Origin
from tests.cli.test_setting_flags import parsed
from tests.crawling.test_planning import WEBSITE, History, resolve, write
from tests.support.articles import markup, paragraphs
from tests.support.site import page

SHOP = "{defaults: {content: true, metadata: {price: .price}}, metadata_rules: {^/p: {sku: .sku}}}"


def planned(config=None, name="other.yaml", **request):
    return resolve(origin=Origin.OPERATOR, config_file=config and write(config, name), **request)


def extracted(plan):
    return plan.settings.content, list(plan.settings.metadata), list(plan.metadata_rules)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (None, (True, ["price"], ["^/p"])),
        ("defaults: {priority: 1}", (True, ["price"], ["^/p"])),
        ("defaults: {metadata: {stock: .stock}}", (True, ["stock", "price"], ["^/p"])),
        ("domains: {b.test: {content: false}}", (True, ["price"], ["^/p"])),
        ("domains: {a.test: {content: false}}", (False, ["price"], ["^/p"])),
        ("{defaults: {metadata: {}}, metadata_rules: {}}", (True, [], [])),
    ],
)
def test_another_config_drops_only_what_it_states(config, expected):
    second = planned(config, last=planned(SHOP, "shop.yaml"))
    assert extracted(second) == extracted(planned(config, last=second)) == expected


def test_a_setting_goes_when_it_is_removed_from_its_own_file():
    forgotten = planned(last=planned(SHOP, "shop.yaml"))
    assert extracted(planned("defaults: {content: true}", "shop.yaml", last=forgotten)) == (True, [], [])


def test_a_crawl_without_its_config_can_resume_the_one_with_it():
    first = planned(SHOP, "shop.yaml")
    assert planned(last=first).fingerprint == first.fingerprint


def test_a_configs_steps_are_kept_with_their_seed_unless_they_are_dropped_or_a_section_is_named():
    first = planned(
        "domains: {a.test: {url: 'https://a.test/news', steps: [{name: story, type: scrape}]}}", "news.yaml"
    )
    second = planned(last=first)
    assert second.fingerprint == planned(last=second).fingerprint == first.fingerprint
    assert planned("defaults: {steps: []}", last=second).steps == ()
    assert planned(last=second, targets=["a.test/shop"]).steps == ()


def test_a_workflows_settings_stay_until_a_workflow_lacks_them():
    workflow = {"steps": [{"name": "page", "type": "scrape"}]}
    plain = planned(last=planned(options=CrawlOptions(workflow=workflow | {"content": True})))
    assert (plain.settings.content, plain.kept) == (True, {"content": "a workflow"})
    assert not planned(last=plain, options=CrawlOptions(workflow=workflow)).settings.content


def flags(**settings):
    return CrawlOptions(settings=settings)


def content_of(plan):
    site = plan.settings
    return site.has_text, site.has_markdown, site.chunks and site.max_chunk_chars


def test_a_forgotten_configs_chunks_keep_their_size_and_their_selectors():
    config = "defaults: {chunks: {max_chars: 500}, markdown: true, pdf: true, content_selector: a, content_exclude: b}"
    first = planned(config, "docs.yaml")
    flagged = planned(last=planned(last=first), options=flags(chunks=True))
    assert flagged.fingerprint == planned(last=flagged).fingerprint == first.fingerprint
    site = planned("defaults: {chunks: true, pdf: false, content_selector: null}", last=first).settings
    assert (site.max_chunk_chars, site.pdf, site.content_selector, site.content_exclude) == (2000, False, (), ("b",))


@pytest.mark.parametrize(
    ("config", "given", "expected"),
    [
        ("defaults: {chunks: false}", {"chunks": True}, (True, True, 2000)),
        ("defaults: {chunks: {max_chars: 500}}", {"chunks": True}, (True, True, 500)),
        (
            "{defaults: {chunks: {max_chars: 500}}, domains: {a.test: {chunks: no}}}",
            {"chunks": True},
            (True, True, 500),
        ),
        ("defaults: {chunks: true, markdown: true}", {"chunks": False}, (True, True, False)),
        ("defaults: {chunks: true, content: true}", {"markdown": False}, (True, False, False)),
        ("defaults: {chunks: true, markdown: true}", {"content": False}, (False, False, False)),
    ],
)
def test_a_flag_wins_over_the_config(config, given, expected):
    assert content_of(planned(config, options=flags(**given))) == expected


@pytest.mark.parametrize("config", [None, "domains: {a.test: {priority: 1}}"])
@pytest.mark.parametrize("websites", [(), [WEBSITE]])
def test_what_a_flag_turned_on_is_kept_whoever_crawls_next(config, websites):
    history = History(websites)
    if config:
        write(config)
    history.crawl("a.test", options=flags(chunks=True))
    later = [
        history.launch(),
        history.launch(options=flags(pdf=True)),
        history.crawl("a.test", origin=Origin.SCHEDULE),
        history.crawl("a.test", origin=Origin.API),
        history.crawl("a.test"),
    ]
    assert [content_of(plan) for plan in later] == [(True, True, 2000)] * 5
    assert [plan.settings.pdf for plan in later] == [False, True, False, False, False]


@pytest.mark.parametrize("name", ["chunks", "markdown", "content"])
@pytest.mark.parametrize("how", ["flag", "config", "website"])
def test_what_a_flag_turned_on_can_be_turned_off_for_good(name, how):
    history = History([SimpleNamespace(**vars(WEBSITE) | {"config": {name: False}})] if how == "website" else ())
    history.crawl("a.test", options=flags(chunks=True, pdf=True))
    write(f"defaults: {{{name}: false}}" if how == "config" else "")
    off = history.crawl("a.test", options=flags(**{name: False})) if how == "flag" else history.launch()
    write("")
    assert [(*content_of(plan), plan.settings.pdf) for plan in (off, history.crawl("a.test"))] == [
        (False, False, False, True)
    ] * 2


@pytest.mark.parametrize("config", ["", "domains: {a.test: {priority: 1}}"])
def test_fields_and_depth_from_flags_stay_until_the_advice_is_followed(config):
    write(config)
    history = History()
    history.crawl("a.test", options=flags(metadata={"net price": [".net"], "sku": [".sku"]}, follow_links=2))
    for plan in history.launch(), history.crawl("a.test", origin=Origin.SCHEDULE), history.crawl("a.test"):
        assert (plan.settings.metadata, plan.settings.follow_links) == ({"net price": (".net",), "sku": (".sku",)}, 2)

    advice = describe_kept(plan.kept, "an earlier command").partition("crawl with ")[2]
    assert advice == "--follow-links 0 --no-field 'net price' --no-field sku"
    assert history.crawl("a.test", options=flags(**parsed(advice))).kept == {}
    after = history.crawl("a.test").settings
    assert (after.metadata, after.follow_links) == ({}, 0)


def test_a_forgotten_configs_extractors_are_kept_and_its_depth_is_not():
    first = planned("defaults: {extractors: 'json:dumps', follow_links: 2}", "shop.yaml")
    assert planned(last=first).kept == {"extractors": str(first.config_file)}
    assert planned("defaults: {extractors: []}", last=first).settings.extractors == ()


def fetching(plan):
    site = plan.settings
    return site.rate_limit.requests_per_minute, site.rate_limit.concurrent, site.headers, site.user_agent


@pytest.mark.parametrize("config", ["", "domains: {a.test: {priority: 1}}"])
def test_a_usual_run_is_as_polite_as_the_last_command_and_has_its_headers(config):
    write(config)
    history = History()
    history.crawl("a.test", options=flags(**parsed("--rate 10 --concurrent 50 --header 'A: b' --user-agent me")))
    history.crawl("a.test", options=CrawlOptions(audit=True))
    for plan in history.launch(), history.crawl("a.test", origin=Origin.SCHEDULE), history.launch():
        assert fetching(plan) == (10, 5, {"a": "b"}, "me")
    assert fetching(history.launch(options=flags(**parsed("--rate 900"))))[0] == 900
    assert fetching(history.launch())[0] == 10
    assert fetching(history.crawl("a.test")) == fetching(history.launch()) == (300, 5, {}, "lexicon/1.0")


def test_a_usual_run_takes_the_configs_own_header_and_limit():
    write("defaults: {headers: {A: config}, user_agent: config}")
    history = History()
    history.crawl("a.test", options=flags(**parsed("--rate unlimited --header 'A: b' --user-agent me")))
    assert fetching(history.launch()) == (300, 5, {"a": "config"}, "config")


@pytest.mark.parametrize(("websites", "target"), [([WEBSITE], "a.test"), ((), "http://a.test")])
def test_a_header_is_not_kept_for_the_apis_settings_or_another_origin(websites, target):
    history = History(websites)
    history.crawl("a.test", options=flags(**parsed("--rate 10 --header 'A: b'")))
    assert fetching(history.crawl(target, origin=Origin.API))[:3] == (10, 5, {})


def test_a_re_execution_gets_the_header_for_its_mask_or_says_that_it_cannot():
    history, masked = History(), flags(headers={"a": MASK})
    first = history.crawl("a.test", options=flags(headers={"a": "b"}), outcome=None)
    again = history.launch("a.test", options=masked)
    assert (again.settings.headers, again.fingerprint) == ({"a": "b"}, first.fingerprint)
    with pytest.raises(ConfigError, match="has only a mask for the header a"):
        History().launch("a.test", options=masked)


def test_an_interrupted_crawl_is_resumed_with_or_without_its_flags():
    history = History()
    first = history.crawl("a.test", options=flags(chunks=True, pdf=False), outcome=None)
    assert history.plan("a.test").fingerprint == history.plan().fingerprint == first.fingerprint


def test_a_flag_outlives_a_crawl_on_a_host_that_lacks_the_config():
    history, file = History(), write("", "other.yaml")
    history.crawl("a.test", config_file=file, options=flags(chunks=True))
    file.unlink()
    history.launch()
    assert history.crawl("a.test", config_file=write("", "other.yaml")).settings.chunks


def test_a_workflows_chunks_take_their_size_from_the_config():
    options = CrawlOptions(workflow={"steps": [{"name": "page", "type": "scrape"}], "chunks": True})
    first = planned("defaults: {chunks: {max_chars: 500}}", options=options)
    assert content_of(first) == content_of(planned(last=first)) == (True, True, 500)


def test_a_forgotten_config_erases_nothing_and_is_named(lexicon, site, tmp_path):
    site.sitemap(["/p"])
    site["/p"] = page("Kettle", body=markup(paragraphs("frost")) + "<b class=price>9.50</b><b class=sku>K1</b>")
    (config := tmp_path / "shop.yaml").write_text(SHOP)
    lexicon.run("crawl", site.origin, "--config", config)
    before = lexicon.rows(site)["/p"]

    again = lexicon.run("crawl", site.origin, "--json")

    after = lexicon.rows(site)["/p"]
    assert (after["text"], sorted(after["fields"])) == (before["text"], [("price", "9.50"), ("sku", "K1")])
    assert (bool(after["text"]), again.json["changed"]) == (True, 0)
    assert (
        f"keeping the settings content, metadata.price, metadata_rules.^/p from {config}; to drop them, "
        "put `content: false`, `metadata: {}`, `metadata_rules: {}` in this crawl's config"
    ) in again.stderr
