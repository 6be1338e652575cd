import pytest

from lexicon_pipelines.base.charsets import SOURCE_CHARSET
from lexicon_pipelines.extract.page import ExtractOptions, Page

SITE = "https://tea.test"
URL = f"{SITE}/shop/list?p=1"


@pytest.mark.parametrize(
    ("charset", "reference", "path"),
    [
        ("windows-1251", "/чай?q=чай#чай", "/%D1%87%D0%B0%D0%B9?q=%F7%E0%E9"),
        ("windows-1251", "/a#?чай", "/a"),
        ("windows-1251", " /a?q=ч\n а%20'&b=?\t ", "/a?q=%F7%20%E0%20%27&b=?"),
        ("windows-1251", "/a?q=茶", "/a?q=%26%2333590%3B"),
        ("iso-8859-1", "/a?q=é€\x81", "/a?q=%E9%80%81"),
        ("gb2312", "/a?q=茶叶€😀", "/a?q=%B2%E8%D2%B6%80%26%23128512%3B"),
        ("gb18030", "/a?q=茶😀", "/a?q=%B2%E8%949%FC6"),
        ("shift_jis", "/a?q=表髙¥", "/a?q=%95\\%FB%FC\\"),
        ("euc-jp", "/a?q=①\uff5e", "/a?q=%AD%A1%A1%C1"),
        ("iso-2022-jp", "/a?q=\uff21é&b", "/a?q=%1B$B%23A%1B(B%26%23233%3B&b"),
        ("big5", "/a?q=十", "/a?q=%A4Q"),
        ("euc-kr", "/a?q=차", "/a?q=%C2%F7"),
        ("utf-16", "/a?q=é", "/a?q=%C3%A9"),
        ("utf-8", "/a?q=é", "/a?q=%C3%A9"),
    ],
)
def test_a_query_is_escaped_in_the_pages_charset(charset, reference, path):
    page = Page(b"<p>", URL, {"content-type": f"text/html; charset={charset}"})
    assert page.resolve(reference) == SITE + path


def test_the_charset_may_be_declared_in_the_page_and_holds_for_the_base_too():
    page = Page("<meta charset=koi8-r><base href='/b?q=я'>".encode("koi8-r"), URL)
    assert (page.resolve("?r=я"), page.resolve("")) == (f"{SITE}/b?r=%D1", f"{SITE}/b?q=%D1")


def test_json_has_no_base_and_is_in_utf8():
    headers = {"content-type": "application/json; charset=iso-8859-1"}
    page = Page(b'["<base href=/x/>"]', URL, headers, ExtractOptions(is_json=True))
    assert page.resolve("a?q=é") == f"{SITE}/shop/a?q=%C3%A9"


@pytest.mark.parametrize(
    ("html", "url"),
    [
        ("<base target=_top>" * 9 + "<BASE HREF=/one/><base href=/two/>", f"{SITE}/one/a"),
        ("<base href=''><base href=/two/>", f"{SITE}/shop/a"),
        ("<base href><base href=/two/>", f"{SITE}/shop/a"),
        ("<base href='http://['><base href=/two/>", f"{SITE}/shop/a"),
        ("<base href='javascript:void(0)'>", f"{SITE}/shop/a"),
        ("<base href='data:,x'>", f"{SITE}/shop/a"),
        ("<base href='ftp://files.test/'>", None),
        ("<base href='https://me:secret@tea.test/b/'>", f"{SITE}/b/a"),
        ("<base href=' &#47;o\nne\\ '>", f"{SITE}/one/a"),
        ("<p>Text</p><base href=../late/>", f"{SITE}/late/a"),
        ("<!-- <base href=/no/> --><script>'<base href=/no/>'</script><base href=/one/>", f"{SITE}/one/a"),
        ("<template><template></template><base href=/no/></template><base href=/one/>", f"{SITE}/one/a"),
        ("<p title='<base href=/no/>'><textarea><base href=/no/></textarea><basefont href=/no/>", f"{SITE}/shop/a"),
    ],
)
def test_the_first_base_with_an_href_counts(html, url, monkeypatch):
    monkeypatch.setattr(Page, "selector", property(lambda _: pytest.fail("the page was parsed")))
    assert Page(html.encode(), URL).resolve("a") == url


@pytest.mark.parametrize(
    ("href", "url"),
    [
        ("\n /a\tb\r\nc ", f"{SITE}/abc"),
        ("\\a\\b?c=\\", f"{SITE}/a/b?c=\\"),
        ("\\\\other.test\\a", "https://other.test/a"),
        ("https:a", f"{SITE}/shop/a"),
        ("/a?b=1&amp;c=2&copy=3&region=4&amp;amp;d", f"{SITE}/a?b=1&c=2&copy=3&region=4&amp;d"),
        ("/caf&eacute;&nbsp;", f"{SITE}/caf%C3%A9%C2%A0"),
        ("/a/%2e%2E/b", f"{SITE}/b"),
        ("java\nscript:go()", None),
        (" #top", None),
    ],
)
def test_an_href_is_read_as_in_a_browser(href, url):
    page = Page(f'<a href="{href}">'.encode(), URL)
    assert page.urls_of(["a"]) == page.urls_of(["a::attr(href)"]) == ([url] if url else [])


def test_a_url_in_text_loses_any_space_around_it():
    assert Page(b"<p>&nbsp;/a&nbsp;</p>", URL).urls_of(["p::text"]) == [f"{SITE}/a"]


def test_without_the_pages_url_only_absolute_links_and_bases_hold():
    assert [Page(b"", "").resolve(each) for each in ("/a", "HTTPS://tea.test/a")] == [None, f"{SITE}/a"]
    assert Page(b"<base href=https://tea.test/b/>", "").resolve("a") == f"{SITE}/b/a"


def test_a_rendered_page_has_the_charset_of_its_source():
    headers = {"content-type": "text/html; charset=utf-8", SOURCE_CHARSET: "KOI8-R"}
    assert Page("<a href='/a?q=я'>".encode(), URL, headers).urls_of(["a"]) == [f"{SITE}/a?q=%D1"]


def test_a_tree_that_was_taken_apart_is_not_given_to_the_next_extractor():
    page = Page("<nav>Menu</nav>")
    shared = page.tree
    assert page.take_tree().remove("nav") is shared
    assert page.tree.text == "Menu"
