"""Chunks are judged by what markdown-it renders them to."""

import random
from uuid import RFC_4122, UUID

import lxml.html
import pytest
import regex
from markdown_it import MarkdownIt

from lexicon_pipelines.extract.chunks import page_prefix, to_chunks
from lexicon_pipelines.extract.markdown import Section

URL = "https://example.test/manual"
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HEADER = "| key | meaning |\n| --- | --- |"


def section(level, heading, body="", anchor=None):
    return Section(f"{'#' * level} {heading}\n\n{body}".rstrip("\n"), level, heading, anchor)


def cut(markdown, limit=100):
    pieces = [chunk["text"] for chunk in to_chunks(URL, [Section(markdown)], limit)]
    assert max(map(len, pieces)) <= limit
    return pieces


def rendered(markdown):
    return lxml.html.fromstring(f"<div>{PARSER.render(markdown)}</div>")


def found(pieces, path):
    return [element.text_content() for piece in pieces for element in rendered(piece).xpath(path)]


def squeezed(texts):
    return "".join("".join(texts).split())


def places(sections, limit=100):
    return [(chunk["headings"], chunk["anchor"], chunk["text"]) for chunk in to_chunks(URL, sections, limit)]


def ids(sections, limit=100, url=URL):
    return [chunk["chunk_id"] for chunk in to_chunks(url, sections, limit)]


def test_each_section_is_a_chunk_under_the_headings_above_it():
    sections = [Section("Lead."), section(1, "A", "a", "x"), section(3, "B", "b"), section(2, "C", "c", "z")]
    assert places(sections) == [
        ([], None, "Lead."),
        (["A"], "x", "# A\n\na"),
        (["A", "B"], None, "### B\n\nb"),
        (["A", "C"], "z", "## C\n\nc"),
    ]
    assert [chunk["position"] for chunk in to_chunks(URL, sections, 100)] == [0, 1, 2, 3]


def test_a_pdf_s_next_page_continues_under_the_headings_so_far():
    pages = [section(1, "A", "a", "page=1"), Section("", anchor="page=2"), Section("b", anchor="page=3")]
    pages += [section(2, "B", anchor="page=3"), Section("c", anchor="page=4")]
    assert places(pages) == [(["A"], "page=1", "# A\n\na"), (["A"], "page=3", "b"), (["A", "B"], "page=4", "## B\n\nc")]


def test_a_heading_without_a_body_goes_with_what_follows_or_else_with_what_precedes():
    sections = [section(1, "A", anchor="a"), section(2, "B", "b", "b"), section(2, "C"), section(2, "D")]
    assert places(sections) == [(["A", "B"], "b", "# A\n\n## B\n\nb\n\n## C\n\n## D")]


def test_a_horizontal_rule_is_no_body():
    sections = [Section("---"), section(1, "A", "---"), section(2, "B", f"{'b' * 83}\n\n---")]
    assert places(sections) == [(["A", "B"], None, f"# A\n\n---\n\n## B\n\n{'b' * 83}")]
    assert places([section(1, "A", "---")]) == []


def test_a_last_heading_that_does_not_fit_takes_a_sentence_with_it():
    first, second = "One " * 12 + "ends.", "Two " * 8 + "ends."
    texts = [text for *_, text in places([Section(f"{first} {second}"), section(2, "See also these")])]
    assert texts == [first, f"{second}\n\n## See also these"]


def test_a_page_of_one_heading_has_no_chunk_but_a_listing_of_headings_is_kept():
    assert places([]) == places([section(1, "Alone")]) == []
    listing = [section(2, f"Story number {number}") for number in range(30)]
    texts = [text for *_, text in places(listing)]
    assert "\n\n".join(texts) == "\n\n".join(each.markdown for each in listing)
    assert max(map(len, texts)) <= 100
    assert len(texts) < 10


def test_a_heading_over_the_limit_is_cut_as_a_paragraph():
    texts = [text for *_, text in places([section(2, "word " * 50 + "end", "Body.")])]
    assert " ".join(texts).split() == ["##", *["word"] * 50, "end", "Body."]
    assert max(map(len, texts)) <= 100


def test_paragraphs_code_and_tables_that_fit_stay_whole():
    blocks = [
        "First. " * 9 + "End.",
        "```py\n# a\n\n- b\n" + "c" * 60 + "\n```",
        HEADER + "\n| a | b |" * 6,
        "Last. " * 15 + "E",
    ]
    assert cut("\n\n".join(blocks)) == blocks


@pytest.mark.parametrize(
    ("sentence", "gap"),
    [
        ("Dr. Lee saw it, e.g. at 3.14 km, and left.", " "),
        ('She said "go home now and rest well."', " "),
        ("the lower case goes on and on.", " "),
        ("他说：「今天天气很好，我们一起去公园散步吧。」", ""),
        ("これは日本語の、少し長い文です！", ""),
        ("यह हिन्दी का एक छोटा वाक्य है।", " "),
        ("هل هذه جملة عربية قصيرة جدا؟", " "),
        ("วันนี้อากาศดีมากเราจึงไปเที่ยวทะเล", " "),
    ],
)
def test_a_paragraph_is_cut_between_sentences(sentence, gap):
    count = (100 + len(gap)) // len(sentence + gap)
    assert cut(gap.join([sentence] * count * 3)) == [gap.join([sentence] * count)] * 3


@pytest.mark.parametrize(
    "grapheme", ["e\u0301\u0323", "👩‍👩‍👧", "🇩🇪", "ที่", "क्षि", "\u1112\u1161\u11ab", "‼️", r"\*", "&amp;"]
)
@pytest.mark.parametrize("limit", [100, 101])
def test_a_long_word_is_never_cut_within_a_grapheme_or_an_escape(grapheme, limit):
    pieces = cut(grapheme * 150, limit)
    assert "".join(pieces) == grapheme * 150
    assert {piece.replace(grapheme, "") for piece in pieces} == {""}


@pytest.mark.parametrize(
    "span",
    ["[see. The guide](https://e.test/a_(b))", "![A. Plot it](https://e.test/p)", "`a. B c`", "**Do. Not**", "$a + b$"],
)
def test_a_link_or_other_span_that_fits_is_not_cut(span):
    for length in range(60, 100):
        assert sum(span in piece for piece in cut(f"{'x' * length} {span} and so on {'y' * 40}")) == 1


@pytest.mark.parametrize(
    ("form", "path"),
    [
        ("[{}](https://e.test/a)", "//a"),
        ("`{}`", "//code"),
        ("***{}***", "//em/strong"),
        ("*[`{}`](/a)*", "//em/a/code"),
    ],
)
def test_a_span_over_the_limit_is_closed_and_opened_again(form, path):
    words = " ".join(f"w{number}" for number in range(99))
    assert " ".join(found(cut(form.format(words)), path)) == words


def test_a_url_over_the_limit_is_cut_and_loses_nothing():
    link = f"[a](https://e.test/{'x' * 300})"
    assert "".join(cut(link)) == link


@pytest.mark.parametrize("start", ["# no", "- no", "+ no", "1. no", "12) no", "> no", "~~~", "---"])
def test_text_does_not_become_markup_at_the_start_of_a_chunk(start):
    assert found(cut(f"{'x' * 100} {start}"), "/html/body/div/p") == ["x" * 100, start]


def test_a_hard_break_leaves_no_backslash():
    assert cut("\\\n".join(["a " * 30 + "b."] * 3)) == ["a " * 30 + "b."] * 3
    assert cut(f"{'x' * 100} 7.\\\n{'y' * 100}") == ["x" * 100, r"7\.", "y" * 100]


def test_each_piece_of_code_has_its_fence_and_exact_lines():
    code = "".join(f"\tif x{number}:  \n\n    ```\n" for number in range(30))
    assert "".join(found(cut(f"````python\n{code}````"), "//pre/code[@class='language-python']")) == code


def test_a_line_of_code_over_the_limit_loses_no_character():
    line = "  a = [" + "1, " * 60 + "x" * 83 + "```" + " " * 90 + "]"
    assert "".join(found(cut(f"```\n{line}\n```"), "//pre")).replace("\n", "") == line


def test_a_long_block_begins_in_the_chunk_that_introduces_it():
    assert cut("Run:\n\n```\n" + "step\n" * 40 + "```")[0].startswith("Run:\n\n```\nstep\n")


def test_each_piece_of_a_table_has_its_header_and_a_long_row_keeps_its_columns():
    long = " ".join(rf"`a\|{number}`" for number in range(40))
    pieces = cut(f"{HEADER}\n| one | short |\n| two | {long} |\n| three | short |")
    assert all(piece.startswith(HEADER) for piece in pieces)
    assert [cell for cell in found(pieces, "//td[1]") if cell] == ["one", "two", "three"]
    assert found(pieces, "//td[2]/code") == [f"a|{number}" for number in range(40)]


def test_a_header_that_fills_a_chunk_is_not_repeated():
    table = f"| {'wide ' * 30}|\n| --- |" + "\n| cell |" * 30
    assert squeezed(cut(table)) == squeezed(table)


def test_a_list_is_cut_between_items_which_keep_their_numbers():
    items = [f"{number}. Step\n   - {'a' * 20}\n   - {'b' * 20}" for number in range(1, 5)]
    assert cut("\n".join(items)) == items


def test_code_in_a_list_in_a_quote_stays_quoted_code():
    lines = [f"  line({number})" for number in range(30)]
    item = ["1. Run:", "", "   ```sh", *(f"   {line}" for line in lines), "   ```", "2. Done"]
    pieces = cut("\n".join(f"> {line}".rstrip() for line in item))
    assert "".join(found(pieces, "//blockquote//code[@class='language-sh']")).splitlines() == lines
    assert pieces[0].startswith("> 1. Run:\n>\n>    ```sh\n>      line(0)\n")
    assert pieces[-1] == "> 2. Done"


@pytest.mark.parametrize(
    "unit", ["> ", "- ", "[", "*a ", "`", "`a``", "| ", "\\", "\u0301", "$a", "](", "<", "# ", "a\n"]
)
def test_endless_markup_ends_within_the_limit(unit):
    assert sum(piece.count("z") for piece in cut(unit * 3000 + "z")) == 1


def test_an_id_depends_on_the_url_the_headings_and_the_text_alone():
    page = [section(1, "A", "a", "x"), section(2, "B", "b")]
    first, second = ids(page)
    assert (UUID(first).version, UUID(first).variant, str(UUID(first))) == (8, RFC_4122, first)
    assert first[:18] == second[:18] == page_prefix(URL)
    assert first == "5072cb48-157f-8612-8507-fa0e47342504"  # an index holds these, so they never change
    assert ids([Section("Lead."), section(1, "A", "a", "y"), page[1]], 500)[1:] == [first, second]
    assert ids([section(1, "Z", "a"), page[1]])[1] != second
    assert not {first, second} & {*ids(page, url=URL + "2")}


def test_twins_get_ids_of_their_own():
    assert len({*ids([section(2, "Note", "Same.")] * 3)}) == 3


class RandomPage:
    WORDS = (
        "alpha",
        "Beta",
        "it.",
        "so?",
        "漢字かな。",
        "ที่นี่",
        "है।",
        "👩‍👩‍👧",
        r"\*",
        r"\[x\]",
        r"\<b\>",
        "-",
        "#",
        "7.",
    )
    SPANS = ("*{}*", "**{}**", "`{}`", "[{}](/a)", "~~{}~~")

    def __init__(self, seed):
        self.random = random.Random(seed)

    def line(self, most):
        words = ["Start"]
        for _ in range(self.random.randrange(most)):
            plain = " ".join(f"w{self.random.randrange(999)}" for _ in range(self.random.choice([1, 2, 3, most])))
            span = self.random.choice(self.SPANS).format(plain)
            words.append(self.random.choices([self.random.choice(self.WORDS), span, "x" * 120], [40, 5, 1])[0])
        return " ".join(words)

    def blocks(self, depth=0):
        return "\n\n".join(self.block(depth) for _ in range(self.random.randint(1, 3)))

    def block(self, depth):
        some = range(self.random.randint(1, 6))
        match self.random.randrange(6 if depth < 3 else 4):
            case 0 | 1:
                return "\\\n".join(self.line(25) for _ in some[:2])
            case 2:
                return (
                    "```c\n"
                    + "".join(self.random.choice(["", "  ", "# ", "\n"]) + self.line(9) + "\n" for _ in some)
                    + "```"
                )
            case 3:
                return HEADER + "".join(f"\n| key | {self.line(14)} |" for _ in some)
            case 4:
                return "\n".join(f"> {line}".rstrip() for line in self.blocks(depth + 1).split("\n"))
        marker = self.random.choice(["- ", "10. "])
        items = (f"{self.line(6)}\n\n{self.blocks(depth + 1)}" for _ in some[:2])
        return "\n".join(marker + regex.sub(r"\n(?=.)", "\n" + " " * len(marker), item) for item in items)

    def section(self, number):
        body = self.blocks() if number % 3 else ""
        return section(self.random.randint(1, 3), f"H{number}", body, f"s{number}")


def check_pieces(whole, pieces, limit):
    """The text outside tables, the code and the cells come through once each, and as what they were."""
    assert max(map(len, pieces)) <= limit
    before, after = [rendered(whole)], [rendered(piece) for piece in pieces]
    for path in "//text()[not(ancestor::table)]", "//pre//text()", "//td[1]//text()", "//td[2]//text()", "//a//text()":
        assert squeezed(text for tree in after for text in tree.xpath(path)) == squeezed(before[0].xpath(path)), path
    assert all(tree.xpath("//p|//li|//pre|//td") for tree in after), "a chunk is only a heading"


@pytest.mark.parametrize("seed", range(40))
def test_a_random_page_is_within_the_limit_and_nothing_is_lost_or_repeated(seed):
    page, limit = RandomPage(seed), [100, 150, 400, 2000][seed % 4]
    sections = [page.section(number) for number in range(4)]
    pieces = [text for *_, text in places(sections, limit)]
    check_pieces("\n\n".join(each.markdown for each in sections), pieces, limit)


@pytest.mark.parametrize("seed", range(20))
def test_an_edit_to_one_section_changes_only_its_ids(seed):
    page = RandomPage(seed)
    sections = [page.section(number) for number in range(6)]
    old = sections[2]
    edited = [*sections[:2], section(old.level, old.heading, page.blocks(), old.anchor), *sections[3:]]
    before, after = (
        {row["chunk_id"]: row["anchor"] for row in to_chunks(URL, each, 300)} for each in (sections, edited)
    )
    assert {(before | after)[each] for each in before.keys() ^ after.keys()} == {"s2"}
