from datetime import UTC, date, datetime

import pytest
from markdown_it import MarkdownIt

from lexicon_pipelines import LexiconError
from lexicon_pipelines.base import limits
from lexicon_pipelines.base.interleaving import complete
from lexicon_pipelines.config.settings import SiteSettings
from lexicon_pipelines.crawling.rules import PageRules
from lexicon_pipelines.extract import pdf as product
from lexicon_pipelines.extract.extractors import extract_response
from tests.support.pdfs import INFO, LOCKED, bomb, endless, line, lines, pdf

URL = "http://127.0.0.1/files/Price_list%202024.pdf"
PROSE = lines("The harvest was good, and the barns are full.")


def extract(body, headers=None, **settings):
    options = PageRules(SiteSettings(**settings), {}).for_page(URL).options
    return complete(extract_response(body, URL, {"content-type": "application/pdf"} | (headers or {}), options, URL))


def test_the_metadata_is_that_of_the_information_dictionary():
    info = INFO | {"Title": "Cafe\u0301\x00 \ud800report\n", "Subject": "Of bees", "Keywords": "honey, wax"}
    values = extract(pdf(PROSE, info=info | {"ModDate": "D:20240601"}), metadata={"price": "body"})
    assert {name: value for name, value in values.items() if value and name != "sources"} == {
        "title": "Café report",
        "author": "Mira Quill",
        "description": "Of bees",
        "language": "en-GB",
        "tags": ["honey", "wax"],
        "date": date(2024, 3, 5),
        "published_at": datetime(2024, 3, 6, 4, 30, tzinfo=UTC),
        "modified_at": datetime(2024, 6, 1, tzinfo=UTC),
    }


def test_what_a_program_filled_in_is_ignored():
    info = {"Title": "Microsoft Word - x.doc", "Author": "Administrator", "CreationDate": "D:19700101000000Z"}
    cover = line("Acme", 800) + line("Keeping bees", 760, size=20) + line("in winter", 736, size=20) + PROSE
    values = extract(pdf("", cover, info=info))
    assert (values["title"], values["author"], values["date"]) == ("Keeping bees in winter", None, None)


@pytest.mark.parametrize(
    ("page", "headers", "title"),
    [
        (line("Minutes of May", 760) + PROSE, {}, "Minutes of May"),
        (PROSE, {}, "Price list 2024"),
        (PROSE, {"content-disposition": "attachment; filename*=UTF-8''K%C3%A4se.PDF"}, "Käse"),
    ],
    ids=["first line", "url", "attachment"],
)
def test_without_large_type_the_title_is_the_first_line_or_the_name_of_the_file(page, headers, title):
    assert extract(pdf(page, info={"Title": "Untitled-1"}), headers)["title"] == title


def test_the_text_has_the_structure_of_the_pages_and_chunks_point_to_them():
    first = (
        line("1 Bees", 740, size=16)
        + lines("A colony needs a dry and sheltered place for its hiber-", "nation, and food.", "• Honey", "• Sugar")
        + lines("if cold:", top=600, font="Mono")
        + lines("feed()", top=588, x=74, font="Mono")
    )
    third = lines("Feed them in March.") + line("Wasps", 600) + line("Keep them out.", 580)
    values = extract(pdf(first, "", third, outline=[("Bees", 0), ("Wasps", 2)]), chunks=True)
    assert MarkdownIt().render(values["markdown"]).replace(">\n", ">") == (
        "<h1>1 Bees</h1><p>A colony needs a dry and sheltered place for its hibernation, and food.</p>"
        "<ul><li>Honey</li><li>Sugar</li></ul><pre><code>if cold:\n    feed()\n</code></pre>"
        "<p>Feed them in March.</p><h1>Wasps</h1><p>Keep them out.</p>"
    )
    assert "for its hibernation, and food." in values["text"].text
    assert [(chunk["headings"], chunk["anchor"]) for chunk in values["chunks"]] == [
        (["1 Bees"], "page=1"),
        (["1 Bees"], "page=3"),
        (["Wasps"], "page=3"),
    ]


def test_text_that_looks_like_markup_stays_text():
    texts = ["# One", "<b>two</b> &amp;", "[a](b) *c* `d`", "> five", "1. six", "==="]
    markdown = extract(pdf("".join(line(text, 700 - 40 * n) for n, text in enumerate(texts))), markdown=True)[
        "markdown"
    ]
    tokens = MarkdownIt().parse(markdown)
    assert {token.type for token in tokens} == {"paragraph_open", "inline", "paragraph_close"}
    assert ["".join(child.content for child in token.children) for token in tokens if token.children] == texts


def test_a_long_text_is_cut(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PDF_CHARS", 60)
    values = extract(pdf(PROSE, repeats=9000), chunks=True)
    assert [chunk["text"] for chunk in values["chunks"]] == [
        "The harvest was good, and the barns are full.",
        "The harvest wa",
    ]


@pytest.mark.parametrize(
    ("make", "kind", "cause"),
    [
        (lambda: pdf("", "0 0 9 9 re f"), "pdf_no_text", "may be a scan"),
        (lambda: pdf(PROSE, trailer=LOCKED), "pdf_encrypted", "needs a password"),
        (lambda: b"", "pdf_broken", "it is empty"),
        (lambda: b"<html>Sorry</html>", "pdf_broken", "no PDF header"),
        (lambda: b"%PDF-1.4 nonsense %%EOF", "pdf_broken", "cannot be opened"),
        (lambda: pdf(PROSE, PROSE)[:-400], "pdf_broken", "its end is missing"),
        (lambda: pdf(PROSE).replace(b"/Count 1", b"/Count 2"), "pdf_broken", "page 2 cannot be read"),
        (lambda: pdf(PROSE, repeats=10_001), "pdf_limit", "10,001 pages, more than the limit of 10,000"),
        (bomb, "pdf_limit", "more memory to read than the limit of 400 MB"),
    ],
)
def test_a_pdf_that_cannot_be_read_says_why(make, kind, cause):
    found = extract(make(), content=True)
    assert found.kind == kind
    assert cause in found.cause


def test_an_endless_pdf_is_given_up(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PDF_SECONDS", 1)
    assert extract(endless())[:2] == ("pdf_limit", "the PDF takes longer to read than the limit of 1 s")


def test_a_crash_is_blamed_on_the_file_and_a_kill_is_not(monkeypatch):
    def die_of(name):
        monkeypatch.setattr(product, "_COMMAND", ("sh", "-c", f"ulimit -c 0; kill -s {name} $$"))
        return extract(pdf(PROSE))

    assert die_of("SEGV")[:2] == ("pdf_broken", "the PDF is broken: it crashes PDFium")
    with pytest.raises(LexiconError, match="the process that reads the PDF failed: status -9"):
        die_of("KILL")
