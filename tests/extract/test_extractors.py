import weakref

import pytest
from lxml import etree

from lexicon_pipelines.base.interleaving import interleave
from lexicon_pipelines.config.settings import SiteSettings
from lexicon_pipelines.crawling import rules
from lexicon_pipelines.crawling.rules import PageRules
from lexicon_pipelines.extract import page, title
from lexicon_pipelines.extract.excerpt import Excerpt
from lexicon_pipelines.extract.extractors import EXTRACTORS, Extractor, extract_response, run_extractors
from tests.support.articles import paragraphs

URL = "https://hive.test/honey"
TEXT = paragraphs("honey")
PAGE = f"<html><title>Honey</title><article><p>{'</p><p>'.join(TEXT)}</p></article><b>4.50</b><a href=/wax>Wax</a>"


def rule_set(**settings):
    return PageRules(SiteSettings.model_validate(settings), {}).for_page(URL)


def test_all_extractors_share_one_decoding_and_one_tree(monkeypatch):
    calls = []

    def counted(name, function):
        def call(text, *args, **options):
            if "<title>Honey" in str(text):  # trafilatura also parses what it has made of the page
                calls.append(name)
            return function(text, *args, **options)

        return call

    options = rule_set(content=True, follow_links=1, metadata={"price": "b"}).options
    monkeypatch.setattr(page, "to_utf8", counted("decode", page.to_utf8))
    monkeypatch.setattr(etree, "fromstring", counted("parse", etree.fromstring))

    values = run_extractors(PAGE.encode(), URL, {}, options)

    assert (values["title"], values["fields"]) == ("Honey", {"price": "4.50"})
    assert values["text"].text.splitlines() == TEXT
    assert values["links_to_follow"] == ("https://hive.test/wax",)
    assert calls == ["decode", "parse"]


def test_a_page_without_rules_text_or_links_gets_no_tree(monkeypatch):
    monkeypatch.setattr(page.Page, "selector", property(lambda _: pytest.fail("the page was parsed")))
    assert run_extractors(PAGE.encode(), URL, {}, rule_set().options)["title"] == "Honey"


def test_all_extractors_share_one_scan(monkeypatch):
    scanned, scan = [], page.scan_markup
    monkeypatch.setattr(page, "scan_markup", lambda html: scanned.append(html) or scan(html))
    run_extractors(PAGE.encode(), URL, {}, rule_set(products=True, structured_data=True).options)
    assert scanned == [PAGE.encode()]


@pytest.mark.parametrize(
    ("padding", "settings", "order"),
    [
        (0, {}, ["Second", "Honey"]),
        (600_000, {}, ["Honey", "Second"]),
        (0, {"metadata": {"n": "b"}}, ["Honey", "Second"]),
    ],
    ids=["small", "large", "with rules"],
)
def test_a_page_that_needs_much_memory_ends_before_the_next_begins(padding, settings, order):
    ended = []

    def first():
        body = PAGE.encode() + b" " * padding
        values = yield from extract_response(body, URL, {}, rule_set(**settings).options, URL)
        ended.append(values["title"])

    def second():
        ended.append("Second")
        yield

    interleave([first(), second()])
    assert ended == order


@pytest.mark.parametrize(("entities", "first_to_end"), [(10, "Honey"), (30_000, "Wax")])
def test_a_page_takes_no_turns_once_it_has_read_much_json_ld(entities, first_to_end):
    ended = []

    def extraction(html):
        values = yield from extract_response(html.encode(), URL, {}, rule_set().options, URL)
        ended.append(values["title"])

    json_ld = f"<title>Wax</title><script type=application/ld+json>[{'{},' * entities}{{}}]</script>"
    interleave([extraction(PAGE), extraction(json_ld)])
    assert ended[0] == first_to_end


def test_a_page_keeps_no_excerpt_while_others_take_their_turns(monkeypatch):
    parsed = []

    def excerpt(*arguments):
        parsed.append(weakref.ref(made := Excerpt(*arguments)))
        return made

    monkeypatch.setattr(title, "Excerpt", excerpt)
    html = f"{PAGE}<p class=byline>By Mira Quill</p><p>Published 3 March 2021</p>"
    for _ in extract_response(html.encode(), URL, {}, rule_set(content=True).options, URL):
        assert not any(reference() for reference in parsed)
    assert parsed


def test_the_fields_of_several_extractors_are_merged_and_a_later_value_wins(monkeypatch):
    def shout(page):
        return {"title": page.css("title::text").get().upper(), "fields": {"unit": "jar"}}

    monkeypatch.setattr(rules, "EXTRACTORS", [*EXTRACTORS, Extractor("shout", shout)])
    values = run_extractors(PAGE.encode(), URL, {}, rule_set(metadata={"price": "b"}).options)
    assert (values["title"], values["fields"]) == ("HONEY", {"price": "4.50", "unit": "jar"})


@pytest.mark.parametrize(
    ("added", "makes_pages_due"),
    [
        ({}, False),
        ({"enabled_by": lambda site: site.render}, False),
        ({"enabled_by": lambda site: not site.render}, True),
        ({"version": 2}, True),
    ],
)
def test_an_extractor_makes_pages_due_when_it_is_turned_on_or_its_version_rises(monkeypatch, added, makes_pages_due):
    before = rule_set().digest
    monkeypatch.setattr(rules, "EXTRACTORS", [*EXTRACTORS, Extractor("toy", dict, **added)])
    assert (rule_set().digest != before) == makes_pages_due
