import io
import itertools
import zipfile
from contextlib import suppress

import pandas
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.base.limits import MAX_LIST_BYTES, MAX_LIST_LINES
from lexicon_pipelines.config.target_list import read_target_list
from lexicon_pipelines.config.url_list import UrlList

A, B = "https://a.com/x?id=1", "https://b.org/y"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("lists") / "pages.csv"


def urls_of(source):
    return [url for pages in UrlList.of(source).by_key.values() for url in pages]


def read(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return urls_of(path)


def workbook(**sheets):
    """A cell is a value, (text, link), or (formula, stored value)."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"strings_to_urls": False, "in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    if not isinstance(cell, tuple):
                        sheet.write(row, column, cell)
                    elif cell[0].startswith("="):
                        sheet.write_formula(row, column, cell[0], None, cell[1])
                    else:
                        sheet.write_url(row, column, cell[1], None, cell[0])
    return file.getvalue()


def archive(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        zipped.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        f"\ufeffPages to check;\r\n\r\nURL;Owner\r\n{A};a\r\n{B};b\r\n",
        f"Top pages\tClicks\r{A}\t3\r{B}\t1\r".encode("utf-16"),
        f"Artikel\n\xa0{A}#top \n{A}&utm_source=x\n# and\n'{B}'",
        f"Address,Canonical Link Element 1,Redirect URL\n{A},https://c.net/,\n{B},https://c.net/,https://c.net/",
        f'domain,url,final_url,text\na.com,{A},https://c.net/,"{"word " * 30_000}\nc.net"\nb.org,{B},{B},',
        f'=HYPERLINK("{A}","Kettle")\n"=HYPERLINK(""{B}"";""Pot"")"',
        f"{A},\n{B}",
        f"=== Shop ===\n{A}\n{B}",
        f"Product URL,Image\n{A},https://c.net/1.png\n{B},https://c.net/2.png",
        workbook(Queries=[["Query"], ["kettle"], ["pot"], ["a.com"]], Pages=[["Top pages", "Clicks"], [A, 3], [B, 1]]),
        workbook(Empty=[], List=[["Prices"], [], [None, "Product"], [1, ("Kettle", A)], ["# soon"], [2, ("b.org", B)]]),
        workbook(List=[[(A, "https://a.com/before-the-edit")], [("https://b.org/…", B)]]),
        workbook(List=[[(f'=HYPERLINK("{A}","Kettle")', "Kettle")], [('="https://b.org/"&"y"', B)]]),
        workbook(List=[[("Kettle", A), A, ('=HYPERLINK(B1,"open")', "open")], [("Pot", B), B]]),
        workbook(List=[["URL"], [A, "a note without a heading"], [B]]),
    ],
    ids=itertools.count(),
)
def test_files_as_people_save_them(path, content):
    assert read(path, content) == [A, B]


@pytest.mark.parametrize(
    "listed",
    [
        ["https://a.com/maps/@1,2,3z", "https://a.com/x/,y", "https://a.com/p/;jsessionid=1", "https://a.com/z"],
        ["https://a.com/a,1,2.html", "https://a.com/b,3.html"],
        ["https://a.com/z", "https://a.com/go?to=1,https://b.org/"],
        ["https://a.com/wiki/Smokin'", "a.com/page", "localhost:8000/link"],
    ],
)
def test_a_plain_list_comes_back_whole(path, listed):
    assert read(path, "\n".join(listed)) == listed


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"/page\n{A}", "line 1: '/page' has no site"),
        (f"about.html\n{A}", "line 1: 'about.html' has no site"),
        (f"shop/kettle\n{A}", "line 1: not a URL"),
        ("Page,Views\n/a,3\n/b,4", "line 2: '/a' has no site"),
        (f"{A}\nkettle", "line 2: not a URL"),
        (f"{A}\nhttps://b.org/my file.pdf", "line 2: .* as %20"),
        (f"{A}\nhttps://ann:secret@b.org/", "line 2: not a URL: a URL on b.org holds a user name"),
        ("Kettle\n" * 11 + A, "line 11: not a URL"),
        (f"Old URL,New URL\n{A},{B}", "line 2: columns 1 and 2 .* `url`"),
        (f"{A},shop\n{B},blog", "line 1: the ',' may be part of the URL"),
        (f"{A},\n{B},z,", "line 2: the ',' may be part of the URL"),
        (f"Product,Website\n{A},a.com\n{B},b.org", "columns 1 and 2"),
        (f"Product,Image link\n{A},https://c.net/1.png\n{B},https://c.net/2.png", "columns 1 and 2"),
        (f"• {A}\n{B}", "line 1: .* has a bullet"),
        (f"1. {A}\n2. {B}", "line 1: .* has a bullet or a number"),
        (f"{B}{A}", "line 1: .* more than one URL"),
        (f"{B} {A}", "line 1: .* more than one URL"),
        (str([A, B]), "JSON, not a list"),
        ("URL\n", "holds no URLs"),
        (f'<?xml version="1.0"?>\n<urlset><url><loc>{A}</loc></url></urlset>', "is XML"),
        (b"\xd0\xcf\x11\xe0", r"\.xls"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
        (archive("content.xml", ""), r"not an \.xlsx workbook .*\.ods"),
        (workbook(List=[[A]])[:-30], "damaged workbook"),
        (workbook(Shop=[["URL"], [A]], Blog=[[B]]), "sheet 'Shop' and sheet 'Blog' could both hold"),
        (workbook(Shop=[[("Kettle", A)], ["Pot"]]), "sheet 'Shop', row 2: not a URL"),
        (workbook(Shop=[[('=HYPERLINK("https://a.com/"&B1,"open")', "open")], [B]]), "row 1: the formula"),
        (workbook(Shop=[[]]), "holds no URLs"),
    ],
    ids=itertools.count(),
)
def test_what_could_be_misread_is_refused(path, content, message):
    with pytest.raises(ConfigError, match=f"pages.csv.*{message}"):
        read(path, content)


def test_a_row_without_a_url_is_named(path, warnings):
    assert read(path, f"URL,Name\n{A},Kettle\n,Pot\n{B},Pan\n,Lid") == [A, B]
    assert any("line 3 and 1 more: no URL in column 1" in str(warning) for warning in warnings)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"Kettle {A}\n{B}", "line 1: taken for a title"),
        (f"Name,URL\n#1 Kettle,{A}\n# Lid,{A}\nPot,{B}", "line 2: taken for a comment"),
        (f"URL\n#N/A\n#{A}\n{B}", "line 2: taken for a comment"),
        (workbook(Shop=[["#A100", A], ["B200", B]]), "row 1: taken for a comment"),
        (f"{B}#чайник".encode("cp1251"), "line 1: read as Windows-1252"),
    ],
    ids=itertools.count(),
)
def test_a_guess_that_may_lose_a_url_is_named(path, warnings, content, message):
    assert read(path, content) == [B]
    assert any(message in str(warning) for warning in warnings)


@pytest.mark.parametrize(
    ("content", "targets"),
    [
        ("Domain,Landing page\na.com,a.com/x\nb.org,b.org/y", ["a.com", "b.org"]),
        ("Host,Pages\nstaging,3", ["staging"]),
        ("=== Sites ===\na.com\npages", ["a.com", "pages"]),
        ("/srv/sites.txt\nDomain\na.com", ["a.com"]),
    ],
)
def test_the_rules_for_pages_do_not_apply_to_targets(path, content, targets):
    path.write_text(content)
    assert read_target_list(path) == targets


def test_limits(path):
    with pytest.raises(ConfigError, match="1,000,000 lines"):
        read(path, "a.com\n" * (MAX_LIST_LINES + 1))
    with pytest.raises(ConfigError, match="5,000,000 cells"):
        read(path, "," * 5_000_001)
    with pytest.raises(ConfigError, match="limit of 1,000,000"):
        UrlList.of(itertools.repeat(A))
    with pytest.raises(ConfigError, match="unpacks to more than the limit of 100 MB"):
        read(path, archive("xl/workbook.xml", bytes(MAX_LIST_BYTES + 1)))
    with pytest.raises(ConfigError, match="larger than the limit of 100 MB"):
        UrlList.of("/dev/zero")
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet().write_column(0, 16_000, range(400))
    with pytest.raises(ConfigError, match="5,000,000 cells"):
        UrlList.of(path)


def test_targets_come_from_a_workbook_on_stdin(path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(workbook(Sites=[["Domain"], ["a.com"], ["staging"]]))))
    assert read_target_list(type(path)("-")) == ["a.com", "staging"]


def test_urls_from_python_are_grouped_by_site():
    listed = UrlList.of(pandas.Series(["http://a.com/1", " a.com/2?b=1&a=2#top", "", "http://b.org:81/", B, B]))
    assert listed.by_key == {
        "a.com": ["http://a.com/1", "a.com/2?b=1&a=2"],
        "b.org_81": ["http://b.org:81/"],
        "b.org": [B],
    }
    assert listed.targets == ["a.com/", "http://b.org:81/", "https://b.org/"]
    assert [listed.position(url) for url in ("http://a.com/2?a=2&b=1", "https://a.com/1", B)] == [1, None, 3]
    assert UrlList.of([A, B]).name == UrlList.of(iter([B, A, B])).name != UrlList.of([A]).name


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([A, float("nan")], r"urls\[1\]: expected text"),
        ([A, "/y"], r"urls\[1\]: '/y' has no site"),
        ([], "empty"),
        (A, "this is one URL"),
        (pandas.DataFrame({"url": [A]}), "one column"),
    ],
)
def test_other_values_from_python_are_refused(source, message):
    with pytest.raises(ConfigError, match=message):
        UrlList.of(source)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*",;\t\"'\n #/=", A, "a.com", "URL", "sep="])).map("".join))
def test_no_text_causes_a_crash(path, text):
    with suppress(ConfigError):
        assert read(path, text)
