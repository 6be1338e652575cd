import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from lexicon_pipelines.base import urls
from lexicon_pipelines.extract import link_table
from lexicon_pipelines.extract.link_table import Link, find_links, pack, unpack
from lexicon_pipelines.extract.links import belongs_to_cdn
from lexicon_pipelines.extract.page import Page

SITE = "https://hive.test"
URL = f"{SITE}/bees/queen?tab=1"


def links(html):
    return [Link(*row) for row in find_links(Page.of(html, URL))]


def targets(html):
    return [link.target.removeprefix(SITE) for link in links(html)]


def test_each_kind_of_link_has_its_row_in_the_pages_order():
    html = """<link rel="stylesheet" href="/a.css"><LINK REL="Canonical" HREF="/queen">
    <link rel="alternate" hreflang="de-AT" href="https://hive.example/de"><link rel="alternate" href="/feed">
    <a class=x href=../wax#melting rel="nofollow  ugc" hreflang=en>Wax</a>
    <a href='/'><img src="logo.png" alt="A <b> &amp; a bee"></a><map><area href="/north" alt="North"></map>
    <a href="#top">Top</a><a href="#top">Top</a><a href="#top">Up</a>"""
    assert links(html) == [
        (f"{SITE}/queen", None, "canonical", None, "Canonical", None, True),
        ("https://hive.example/de", None, "hreflang", None, "alternate", "de-AT", False),
        (f"{SITE}/wax", "melting", "a", "Wax", "nofollow ugc", "en", True),
        (f"{SITE}/", None, "a", None, None, None, True),
        (f"{SITE}/bees/logo.png", None, "img", "A <b> & a bee", None, None, True),
        (f"{SITE}/north", None, "a", "North", None, None, True),
        (URL, "top", "a", "Top", None, None, True),
        (URL, "top", "a", "Up", None, None, True),
    ]


@pytest.mark.parametrize(
    "html",
    [
        *(f'<a href="{href}">A</a>' for href in ("", " ", "#", "mailto:a@b.test", "JavaScript:go()", "ftp://a.test/")),
        '<a name="x">A</a><abbr href="/x">A</abbr><a data-href="/x">A</a><img src="data:image/png;base64,AA">',
        '<a href="/cdn-cgi/l/email-protection#1f">A</a><a href="https://me:secret@hive.test/">A</a>',
        '<!-- <a href="/x"> --><script>"<a href=/x>"</script><style>/* <img src=/x> */</style>',
        '<template><a href="/{{x}}">A</a></template><textarea><a href="/x"></textarea><title><a href="/x"></title>',
        """<div data-tip="<a href='/x'>A</a>" data-json='{"a": "See <a href=\\"/x\\">"}'>""",
        '<div title="See <a href=&quot;/x&quot;>">',
    ],
)
def test_what_leads_to_no_page_is_no_link(html):
    assert targets(f'{html}<a href="/next">') == ["/next"]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            '<base href="/shop/"><a href="jar"></a><a href="/jar"></a><a href="#lid"></a>',
            ["/shop/jar", "/jar", "/shop/"],
        ),
        ('<a href="/jar"></a><base href="//cdn.test/x/">', ["https://cdn.test/jar"]),
        ('<a href="/a?x=1&amp;utm_source=b&copy=2&region"></a>', ["/a?x=1&copy=2&region"]),
        ('<a href=" /caf%c3%a9\n"></a><a href="/wäbe"></a>', ["/caf%C3%A9", "/w%C3%A4be"]),
        ('<a href="/a;jsessionid=1F"></a><a href="/b?PHPSESSID=2e&amp;c=1"></a>', ["/a", "/b?c=1"]),
        ('<a title="a > b" href="/first" href="/second"></a>', ["/first"]),
    ],
)
def test_a_target_is_written_as_a_pages_url_is(html, expected):
    assert targets(html) == expected


PIECES = [*"/.?#&=%:@+-_~,;\\ aZ1é", "//", "..", "%2e", "%c3", "&amp;", "&lt", "&copy", "utm_a=1", "cdn-cgi/", "xn--"]


@seed(1)
@given(st.sampled_from(["", "/", "//", "https://", "http://A.test/"]), st.lists(st.sampled_from(PIECES), max_size=8))
def test_the_short_cut_for_plain_references_agrees_with_the_url_parser(start, pieces):
    page = Page.of(f'<a href="{start}{"".join(pieces)}">', URL)
    address, _, fragment = urls.trim(page.tree.select_one("a").attr("href") or "").partition("#")
    url = page.resolve(address) if address or fragment else None
    expected = [urls.normalise_resolved(url)] if url and not belongs_to_cdn(url) else []
    assert [row[0] for row in find_links(page)] == expected


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("\n  <b>B</b>ees &amp;\twax<br>now&#0;", "Bees & wax now\ufffd"),
        ('<svg><style>.a{}</style><path d="M0 > 1"/></svg><h3>One</h3><p>Two<!-- <i> --></p>', "One Two"),
        ("1 < 2\0\x07\xad", "1 < 2"),
        ("<svg><script><![CDATA[ go() ]]></script></svg>", None),
        ("<!DOCTYPE svg><?xml version='1.0'?>Logo", "Logo"),
        ("long " * 100, "long " * 39 + "long"),
    ],
)
def test_a_links_text_is_one_short_clean_line(content, text):
    assert [link.text for link in links(f'<a href="/a">{content}</a><a href="/b">Next</a>')] == [text, "Next"]


def test_an_empty_rel_is_null():
    assert [(link.rel, link.hreflang) for link in links('<a href=/a rel="" hreflang=" ">')] == [(None, None)]


def test_a_links_text_ends_at_the_next_link():
    assert [link.text for link in links("<a href=/a>One<a/href=/b>Two")] == ["One", "Two"]


def test_a_page_in_another_encoding():
    page = Page('<meta charset="windows-1252"><a href="/é?q=é">Café</a>'.encode("cp1252"), URL)
    assert [(row[0], row[3]) for row in find_links(page)] == [(f"{SITE}/%C3%A9?q=%E9", "Café")]


def test_the_links_of_a_page_are_limited_in_number_and_size(monkeypatch):
    monkeypatch.setattr(link_table, "MAX_MATCHES", 5)
    html = "".join(f'<a href="{number}">' for number in range(9))
    assert len(links(html)) == 5
    monkeypatch.setattr(link_table, "MAX_TARGET_CHARS", 3500)
    assert len(links(f'<base href="/{"a" * 1000}/">{html}')) == 3
    assert links(f'<a href="/{"a" * 20_000}">') == []


def test_packed_links_come_back_as_columns():
    found = links('<a href="/a#b">Ä</a><img src="//other.test/c">')
    assert list(zip(*unpack(pack(found)), strict=True)) == found != []
    assert unpack(pack([])) == [[]] * len(Link._fields)
