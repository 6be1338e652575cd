import pytest

from lexicon_pipelines.extract import facts
from lexicon_pipelines.extract.page import Page
from tests.support.articles import markup, paragraphs


def fact(name, html, url="https://hive.test/", headers=None):
    return facts.find_facts(Page(html.encode(), url, headers))[name]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<H1>Bees</H1>", True),
        ('<h1><img src="/logo.png" alt="Hive"></h1>', True),
        ('<div role="heading" aria-level="1">Bees</div>', True),
        ("<h1> </h1><h2>Bees</h2>", False),
        ("<!-- <h1>Bees</h1> --><template><h1>Bees</h1></template>", False),
    ],
)
def test_a_main_heading(html, expected):
    assert fact("has_h1", html) is expected


def test_only_the_meta_tag_is_a_description():
    one, same, other = (f'<meta name="Description" content="{text}">' for text in ("A bee", " A  bee", "A wasp"))
    assert fact("description_digest", one) == fact("description_digest", same) != fact("description_digest", other)
    assert fact("has_description", one)
    assert not fact("has_description", '<meta name=description content=" "><meta property=og:description content=A>')


def test_anchors_are_ids_and_the_names_of_links_unless_there_are_too_many(monkeypatch):
    html = '<p id="é"><svg><g id="icon"/></svg><a name="old"></a><input name="q"><b id=""><i id="é">'
    assert fact("anchors", html) == ["é", "icon", "old"]
    monkeypatch.setattr(facts, "MAX_ANCHOR_CHARS", 7)
    assert fact("anchors", html) is None


def test_insecure_urls_are_what_a_secure_page_loads_over_http():
    html = """<link rel="stylesheet" href="http://a.test/1"><link rel="canonical" href="http://a.test/no">
    <script src="HTTP://a.test/2"></script><img src="//a.test/no" srcset="/no 1x, http://a.test/3 2x">
    <video poster="http://a.test/4"></video><a href="http://a.test/no">A</a><img src="http://localhost/no">"""
    assert sorted(fact("insecure_urls", html)) == [f"http://a.test/{number}" for number in (1, 2, 3, 4)]
    assert fact("insecure_urls", html, "http://hive.test/") == []
    assert fact("insecure_urls", html, headers={"content-security-policy": "upgrade-insecure-requests"}) == []


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ('{"@type": "Article"}', None),
        ("//<![CDATA[\n[]\n//]]>", None),
        (" ", None),
        ('{"@type": "Article",\n"a": 1 "b": 2}', "at line 2, column 8"),
        ('"Article"', "JSON-LD block 2 is neither an object nor a list"),
    ],
)
def test_structured_data_has_to_be_json(block, error):
    html = "".join(f'<script type="application/ld+json">{each}</script>' for each in ("{}", block))
    found = fact("structured_data_error", html)
    assert found.endswith(error) if error else found is None


def test_the_digest_is_of_the_main_text_without_its_headline_and_ages():
    def digest(topic="bees", headline="Bees", menu="Home", age="2 days ago"):
        html = markup([*paragraphs(topic), f"The hive was last opened {age}, and all was well."], menu)
        return fact("content_digest", html.replace("<article>", f"<article><h1>{headline}</h1>"))

    assert digest() == digest(headline="Wasps", menu="Start", age="3 weeks ago") != digest("wasps")
    assert fact("content_digest", "<h1>Bees</h1><p>Turn on JavaScript.</p>") is None
