import pytest

from lexicon_pipelines.extract.pdf_layout import Bookmark, Line, to_blocks

FULL = "The bees fly out as soon as the sun has warmed the"


def column(*texts, top=700, left=50, size=10, width=None):
    return [
        Line(text, left, left + (width or len(text) * size / 2), top - 1.2 * size * number, size, False)
        for number, text in enumerate(texts)
    ]


def blocks(*pages, outline=()):
    return [[(block.tag, block.text) for block in page] for page in to_blocks(pages, outline)]


def texts(*pages):
    return [[text for _, text in page] for page in blocks(*pages)]


def test_a_paragraph_ends_at_a_short_line_a_gap_or_an_indent():
    page = column(FULL, "Hive.", f"{FULL}.", top=700) + column(FULL, f"{FULL}.", top=650)
    page += column("Next one.", top=626, left=65)
    assert texts(page) == [[f"{FULL} Hive.", f"{FULL}.", f"{FULL} {FULL}.", "Next one."]]


def test_the_lines_of_an_address_and_the_rows_of_a_table_stay_apart():
    page = column("Mira Quill", "Hill Road") + column("honey 1 kg 9.50", "wax 2 kg 4.00", top=600, width=300)
    assert texts(page) == [["Mira Quill", "Hill Road", "honey 1 kg 9.50", "wax 2 kg 4.00"]]


def test_a_sentence_goes_on_in_the_next_column_and_a_word_on_the_next_page():
    first = column(FULL) + column(f"roof. {FULL} land-", left=320, top=750)
    assert texts(first, column("scape around them.")) == [[f"{FULL} roof. {FULL} landscape"], ["around them."]]


def test_a_double_spaced_paragraph_among_others_is_whole():
    page = column(FULL, FULL, "hive.") + column(FULL, top=600) + column("roof.", top=580)
    assert texts(page) == [[f"{FULL} {FULL} hive.", f"{FULL} roof."]]


def test_japanese_lines_are_joined_without_a_space():
    assert texts(column("蜂は太陽が巣箱を暖めるとすぐに飛び出", "します。", width=180)) == [
        ["蜂は太陽が巣箱を暖めるとすぐに飛び出します。"]
    ]


@pytest.mark.parametrize(
    ("start", "end", "elsewhere", "word"),
    [
        ("hiber-", "nation", "", "hibernation"),
        ("co-", "op", "A co-op.", "co-op"),
        ("well-", "known", "All is well.", "well-known"),
        ("over-", "wintering", "All over, overwintering.", "overwintering"),
        ("state-of-", "the-art", "", "state-of-the-art"),
        ("anti-", "Varroa", "", "anti-Varroa"),
        ("10-", "fold", "", "10-fold"),
        ("Bienen\xad", "Stock", "", "BienenStock"),
    ],
)
def test_a_hyphen_at_the_end_of_a_line_stays_only_in_a_compound(start, end, elsewhere, word):
    assert texts(column(f"{FULL} {start}", end), column(elsewhere or "End."))[0] == [f"{FULL} {word}"]


def test_running_headers_and_page_numbers_are_dropped():
    pages = [column(f"Bees, page {n}", top=800) + column(FULL, "hive.") + column(str(n), top=30) for n in range(3)]
    assert texts(*pages) == [[f"{FULL} hive."]] * 3


def test_lines_that_repeat_within_the_text_or_are_all_of_it_stay():
    assert texts(*[column(f"Item {n}", "Sold") for n in range(3)]) == [[f"Item {n}", "Sold"] for n in range(3)]
    assert texts(*[column("Blank")] * 3) == [["Blank"]] * 3


def test_without_an_outline_headings_are_ranked_by_size():
    page = column("Bees", top=800, size=20) + column("Food", top=760, size=14) + column(FULL, "hive.")
    page += column("A pull quote.", top=600, size=14)
    assert blocks(page) == [[("h1", "Bees"), ("h2", "Food"), ("p", f"{FULL} hive."), ("p", "A pull quote.")]]


def test_with_an_outline_only_the_lines_that_it_names_are_headings():
    page = column("Food", top=820) + column("Chapter 2", "Food", top=790, size=20) + column("Sale", top=740, size=14)
    page += column("2.1 Sugar", FULL, "hive.")
    outline = [Bookmark("2 Food", 1, 0), Bookmark("Sugar", 2, 0), Bookmark("Absent", 2, 0), Bookmark("Far", 1, 9)]
    assert blocks(page, outline=outline) == [
        [("p", "Food"), ("h1", "Chapter 2 Food"), ("p", "Sale"), ("h2", "2.1 Sugar"), ("p", f"{FULL} hive.")]
    ]
