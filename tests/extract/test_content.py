import pickle
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lexicon_pipelines import extract_content
from lexicon_pipelines.extract.content import text_values
from lexicon_pipelines.extract.page import Page
from tests.support.articles import markup, paragraphs

LINES = paragraphs("frost")
IN_A_NEW_PROCESS = """
import sys
from lexicon_pipelines.extract.extractors import Page
assert not {"turbohtml", "numpy", "regex"} & sys.modules.keys()
connections = []
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and connections.append(event))
from lexicon_pipelines.extract.content import text_values
print(text_values(Page(sys.stdin.buffer.read(), "https://example.test/"))["text"].fingerprint, connections)
"""


def document(body):
    return f"<!doctype html><html><head><title>Title</title></head><body>{body}</body></html>".encode()


def read(body):
    return text_values(Page(document(body), "https://example.test/"))["text"]


def test_the_text_has_a_line_for_each_paragraph_and_no_navigation_ad_footer_or_comment():
    comments = '<div id="comments"><p>What a fine article this is, and thank you for writing it.</p></div>'
    found = read(markup(LINES) + comments)
    assert found.text.splitlines() == LINES
    assert pickle.loads(pickle.dumps(found)) == found


def test_an_article_inside_an_element_named_like_an_ad_is_kept():
    assert read(f'<div class="page sponsored">{markup(LINES)}</div>').text.splitlines() == LINES


def test_a_page_without_text_has_none():
    assert read("<script>document.write('words')</script>") is None


def test_the_extractor_is_loaded_on_first_use_and_is_silent_offline_and_the_same_in_every_process():
    ran = subprocess.run([sys.executable, "-c", IN_A_NEW_PROCESS], input=document(markup(LINES)), capture_output=True)
    assert (ran.stderr, ran.stdout.decode()) == (b"", f"{read(markup(LINES)).fingerprint} []\n")


@pytest.mark.parametrize(
    "hostile",
    [
        pytest.param("<div>" * 300, id="deeper than the parser goes"),
        pytest.param('<div class="share">' * 400 + "<b class=ad>x</b>" * 20_000 + "</div>" * 400, id="deep and wide"),
        pytest.param("<i></i>" * 100_000, id="very wide"),
        pytest.param("<div " + " ".join(f"a{number}=1" for number in range(100_000)) + ">", id="many attributes"),
        pytest.param(f"<script>{'a<b;' * 2_000_000}</script>", id="a huge script"),
    ],
)
def test_the_text_after_hostile_markup_is_found(hostile):
    text = read(hostile + markup(LINES)).text
    assert [line for line in text.splitlines() if line in LINES] == LINES
    assert "About us" not in text
    assert "rights reserved" not in text


def test_markup_that_the_parser_flattens_loses_no_text():
    text = read("<div>" * 200_000 + "</b>" * 200_000 + markup(LINES)).text
    assert [line for line in text.splitlines() if line in LINES] == LINES


def test_a_page_that_a_script_draws_has_the_text_of_its_linked_data():
    body = LINES[0] + r"\n<b>Two</b> \u0000 end"
    text = read(f'<script type="application/ld+json">{{"@type": "Article", "articleBody": "{body}"}}</script>').text
    assert [line.split() for line in text.splitlines()] == [LINES[0].split(), ["<b>Two</b>", "end"]]


def test_a_huge_text_is_cut():
    text = read("".join(f"<p>{LINES[0]} {number}</p>" for number in range(20_000))).text
    assert text.startswith(LINES[0])
    assert 999_999 <= len(text) <= 1_000_000


def test_a_pile_of_accents_is_cut():
    assert len(read("<p>x" + "\u0301\u0316" * 100_000).text) == 31


@settings(max_examples=60)
@given(
    st.sampled_from([b"", b"<div>" * 300]),
    st.lists(
        st.sampled_from([b"\0", b"&#0;", b"&#xD800;", b"\xed\xa0\x80", b"\xff", b"\x1b", b"<p>", b"<!--", b"word "])
        | st.just(b"&#" + b"9" * 5000)
        | st.binary(max_size=8)
    ),
)
def test_any_bytes_give_a_text_that_a_database_takes(nesting, pieces):
    text = extract_content(b"<html><body>" + nesting + b"<p>Start " + b"".join(pieces), "https://example.test/").text
    assert text.startswith("Start")
    assert not {0, 0x1B} & set(text.encode())


def test_a_control_character_after_an_element_that_is_left_in_the_head_is_no_error():
    story = "Bees dance to tell where the flowers are. " * 9
    html = f"<html><head><title>Bees</title><main><p>{story}</p></main></head><body>\x0c\x08.</body></html>"
    assert extract_content(html, "").text.startswith(story.strip())


def test_a_page_without_content_has_neither_text_nor_markdown():
    found = extract_content(b"<img src=logo.png alt=Logo>", "https://example.test/")
    assert (found.text, found.markdown) == (None, None)


def test_a_string_is_not_decoded_again():
    assert extract_content('<meta charset="koi8-r"><p>Café</p>', "https://example.test/").text == "Café"
