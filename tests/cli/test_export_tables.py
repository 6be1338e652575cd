import csv
import io
import json
import os
import pty
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone

import openpyxl
import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st
from openpyxl.utils.escape import unescape
from sqlalchemy import update

from lexicon_pipelines.base.errors import ConfigError, OutputError
from lexicon_pipelines.cli.export import export as command
from lexicon_pipelines.output import export_xlsx
from lexicon_pipelines.output.export import columns_of
from lexicon_pipelines.store.datasets import DATASETS, PAGES
from lexicon_pipelines.store.models import PageRow
from tests.crawling.test_reextracting import reextract  # noqa: F401 - a fixture
from tests.support.articles import markup, paragraphs
from tests.support.crawler import on_sqlite
from tests.support.site import page
from tests.support.statements import before_each_statement
from tests.support.stored_sites import StoredSite

PRICE = {"selector": ".price", "type": "number"}


@pytest.fixture
def export(environment, database, monkeypatch):
    for name, value in environment.exports().items():
        monkeypatch.setenv(name, value)

    def run(*arguments):
        result = CliRunner().invoke(command, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout_bytes

    return run


@pytest.fixture
def store(database):
    """Stores a page for each mapping of columns."""

    def save(*pages):
        site = StoredSite(database, "site.test")
        site.save({str(number): None for number in range(len(pages))})
        for number, values in enumerate(pages):
            change = update(PageRow).where(PageRow.url == site.url(str(number))).values(values)
            database.write(lambda connection, change=change: connection.execute(change).close())

    return save


def sheet_of(content):
    return openpyxl.load_workbook(io.BytesIO(content)).active


def values_of(content):
    return list(sheet_of(content).values)


def test_a_shop_is_exported_with_a_column_for_each_field(crawler, new_site, export, tmp_path):
    shop, other = new_site(), new_site()
    rules = {"price": PRICE, "sku": ".sku", "sizes": {"selector": "li", "type": "number", "all": True}, "rare": ".no"}
    crawler.configure(
        domains={shop.key: {"metadata": rules | {"title": "h1"}}, other.key: {"metadata": {"price": ".price"}}}
    )
    shop["/a"] = page("=1+1", body='<p class="price">-9,50 €</p><p class="sku">00123</p><li>38<li>40.5')
    shop["/b"] = page("B", body='<p class="price">4006381333931</p><p class="sku">-1+1</p>')
    shop["/c"] = page("C", body='<p class="price">1234567890123456</p><p class="sku">-7</p>')
    shop.sitemap(["/a", "/b", "/c", "/missing"])
    other["/"] = page("Other", body='<p class="price">12</p>')
    other.sitemap(["/"])
    crawler.crawl(shop)
    crawler.crawl(other)

    assert export(shop.key, "--output", "new/Pages.XLSX") == b""
    sheet = sheet_of((tmp_path / "new/Pages.XLSX").read_bytes())
    header, *rows = sheet.values
    at, fields = columns_of(PAGES).index("fields"), ("fields.price", "fields.sku", "fields.sizes", "fields.rare")
    assert header == (*columns_of(PAGES)[:at], *fields, *columns_of(PAGES)[at + 1 :])
    assert [row[at : at + 4] for row in rows] == [
        (-9.5, "00123", "38; 40.5", None),
        (4006381333931, "-1+1", None, None),
        ("1234567890123456", "-7", None, None),
        (None, None, None, None),
    ]
    assert sheet.cell(3, at + 1).number_format == "0"
    assert (sheet.title, sheet.freeze_panes, sheet["A1"].font.b) == ("pages", "A2", True)
    assert sheet.auto_filter.ref == sheet.dimensions
    assert len(shop.url("/missing")) < sheet.column_dimensions["B"].width < 40

    chosen = (
        shop.key,
        "--columns",
        " fields.price, title,,fields.price",
        "--columns",
        "fields.sku",
        "--status",
        "Done",
    )
    assert export(*chosen, "--format", "csv").decode().splitlines() == [
        '"fields.price","title","fields.sku"',
        '-9.5,"\'=1+1","00123"',
        '4006381333931,"B","\'-1+1"',
        '"1234567890123456","C","-7"',
    ]
    first = export(*chosen, "--format", "jsonl").splitlines()[0]
    assert first == b'{"fields.price":"-9.5","title":"=1+1","fields.sku":"00123"}'

    both = values_of(export("--format", "xlsx", "--columns", "domain,fields.price,fields.sku"))
    assert {(shop.key, -9.5, "00123"), (other.key, "12", None)} < set(both)
    with pytest.raises(ConfigError, match=r"no exported site has the field 'fields.sku'; .*, fields.price$"):
        export(other.key, "--format", "csv", "--columns", "fields.sku")
    failed = export("--format", "xlsx", "--columns", "url,http_status", "--status", "failed", "--status", "pending")
    assert values_of(failed)[1:] == [(shop.url("/missing"), 404)]


@on_sqlite
def test_a_field_is_a_number_only_if_all_its_rules_and_its_value_say_so(crawler, site, export, database):
    site.fill(1)
    rules = {"price": PRICE, "code": PRICE, "list": PRICE | {"all": True}}
    crawler.configure({"metadata": rules}, metadata_rules={"^/p/": {"code": ".code"}})
    crawler.crawl(site)
    earlier = update(PageRow).values(fields={"price": "007", "code": "12", "list": "[a", "from, a function": "5"})
    database.write(lambda connection: connection.execute(earlier).close())
    assert values_of(export("--format", "xlsx", "--columns", '"fields.from, a function",fields')) == [
        ("fields.from, a function", "fields.price", "fields.code", "fields.list"),
        ("5", "007", "12", "[a"),
    ]


@on_sqlite
def test_a_type_that_reextract_gives_counts_after_an_audit_too(crawler, site, export, reextract):  # noqa: F811
    site["/"] = page("Pot", body='<p class="price">9,50 €</p>')
    site.sitemap(["/"])
    crawler.configure({"store_html": True, "metadata": {"price": ".price"}})
    crawler.crawl(site)
    crawler.crawl(site, audit=True)
    reextract({"store_html": True, "metadata": {"price": PRICE}})
    assert values_of(export("--format", "xlsx", "--columns", "fields")) == [("fields.price",), (9.5,)]


def test_any_column_of_any_table_can_be_chosen_and_rows_are_counted_first(crawler, site, export, monkeypatch):
    offer = '{"@type": "Product", "name": "Pot", "gtin": "04006381333931", "offers": {"price": "9.5"}}'
    head = f'<script type="application/ld+json">{offer}</script>'
    crawler.configure({"chunks": True, "products": True})
    site.sitemap(["/"])
    for title, audit in (("Pot", False), ("Red pot", True)):
        site["/"] = page(title, head, markup(paragraphs("pot")) + '<a href="/missing">More</a>')
        crawler.crawl(site, audit=audit, full=True)

    for dataset in DATASETS:
        table, last = ("--table", dataset.name), dataset.schema.names[-1]
        whole = list(map(json.loads, export(*table, "--format", "jsonl").splitlines()))
        assert whole, dataset.name
        for columns in (["domain"], [last, "url"]):
            lines = export(*table, "--format", "jsonl", "--columns", ",".join(columns)).splitlines()
            assert [list(json.loads(line).items()) for line in lines] == [
                [(name, row[name]) for name in columns] for row in whole
            ]
        monkeypatch.setattr(export_xlsx, "MAX_ROWS", len(whole) + 1)
        assert len(values_of(export(*table, "--format", "xlsx"))) == len(whole) + 1
        with monkeypatch.context() as patch:
            patch.setattr(export_xlsx, "MAX_ROWS", len(whole))
            patch.delattr(export_xlsx, "_build")
            with pytest.raises(ConfigError, match=rf"^{len(whole)} rows do not fit .* --format csv or jsonl"):
                export(*table, "--format", "xlsx")

    monkeypatch.setattr(export_xlsx, "MAX_ROWS", 2)
    products = export("--table", "products", "--format", "xlsx", "--columns", "gtin,price")
    assert values_of(products)[1] == ("04006381333931", 9.5)
    sitemaps = ("--table", "sitemaps", "--format", "xlsx", "--columns", "url", "--status")
    assert values_of(export(*sitemaps, "completed")) == [("url",), (site.url("/sitemap.xml"),)]
    assert values_of(export(*sitemaps, "error")) == [("url",)]


@on_sqlite
def test_a_few_columns_do_not_read_the_others(store, export):
    store({"title": "A", "fields": {"price": "5"}})
    statements = []

    def note(_connection, _cursor, statement, *_):
        statements.append(statement)

    with before_each_statement(note):
        export("--format", "xlsx", "--columns", "title,fields.price")
    read = [
        name for name in (".title", ".structured_data", ".markdown", "lexicon_texts") if name in "".join(statements)
    ]
    assert read == [".title"]


@on_sqlite
def test_bad_options_are_refused_with_the_choices(store, export, tmp_path):
    store({"title": "A"})
    for arguments, message in {
        "--format csv --columns url,price": "pages has no column 'price'; the columns are domain, url, final_url",
        "--format csv --columns ,": "--columns is empty",
        "--format csv --table links --columns fields.a": "links has no column 'fields.a'; .* hreflang, internal$",
        "--format csv --status 404": "no status '404'; the statuses are pending, done, failed, skipped$",
        "--format csv --table sitemaps --status done": "the statuses are pending, processing, completed, error$",
        "--format csv --table chunks --status done": "chunks has no status; --status is for pages and sitemaps",
        "--format csv -o pages.xlsx": "--format is csv, but --output ends in .xlsx",
        "-o pages.xlsx --columns fields": "there are no fields to export",
        "-o pages.xls": "give --format",
        "": "give --format",
        "--format markdown -o pages --status done": "--columns and --status are for other formats",
    }.items():
        with pytest.raises(ConfigError, match=message):
            export(*arguments.split())
    assert not list(tmp_path.glob("*pages*"))


@on_sqlite
def test_times_booleans_and_lists_get_cells_of_their_kind(store, export):
    moment = datetime(2024, 3, 5, 1, 30, 15, 250_900, timezone(timedelta(hours=2)))
    store(
        {"date": date(2024, 3, 5), "lastmod": moment, "noindex": False, "tags": ["=a", "b, c"], "priority": 0.8},
        {"date": date(1899, 12, 31), "lastmod": datetime(1, 1, 1, tzinfo=UTC), "noindex": True, "tags": []},
        {"date": date(1900, 3, 1), "lastmod": datetime.max.replace(tzinfo=UTC), "priority": float("inf")},
    )
    sheet = sheet_of(export("--format", "xlsx", "--columns", "date,lastmod,noindex,tags,priority"))
    at = datetime.fromisoformat
    assert list(sheet.values)[1:] == [
        (at("2024-03-05"), at("2024-03-04 23:30:15.250"), False, "=a; b, c", 0.8),
        ("1899-12-31", "0001-01-01T00:00:00+00:00", True, None, None),
        (at("1900-03-01"), at("9999-12-31 23:59:59.999"), False, None, "inf"),
    ]
    assert [cell.data_type for cell in sheet[2]] == ["d", "d", "b", "s", "n"]
    assert "UTC" in sheet["B2"].number_format


PIECES = ["_", "x000D", "_x005F", "_x0041", "\r", "\n", "\0", "\x1b", "\uffff", " ", "<r>", "</r>", "&", "=", "😀"]
LOOK_ALIKES = ["00123", "1E5", "04006381333931123", "=1+1", "{=1}", "TRUE", "#N/A", "http://site.test/", "'a"]


@on_sqlite
def test_text_stays_text_in_cells_and_in_the_header(store, export):
    @settings(max_examples=6)
    @given(st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join), min_size=20, unique=True))
    @example([*LOOK_ALIKES, "_x000D_", "_x0041_x0042_", "_x0041\r", "<r><t>a</t></r>", "<r>&</r>", " a\r\n"])
    def check(texts):
        store({"fields": {text: text for text in texts}})
        header, row = sheet_of(export("--format", "xlsx", "--columns", "fields")).rows
        assert {(cell.data_type, cell.hyperlink) for cell in (*header, *row)} == {("s", None)}
        found = {unescape(name.value): unescape(cell.value) for name, cell in zip(header, row, strict=True)}
        assert found == {f"fields.{text}": text for text in texts}

    check()


@on_sqlite
def test_only_a_plain_negative_number_in_a_field_passes_the_formula_guard(store, export):
    store(*({"title": text, "fields": {"=a": text}} for text in ("-1.299,50", "-1-1", "-1\n=1", "+1", "-A1")))
    table = export("--format", "csv", "--columns", "title,fields.=a").decode()
    assert list(csv.reader(io.StringIO(table))) == [
        ["title", "fields.=a"],
        ["'-1.299,50", "-1.299,50"],
        *([f"'{text}"] * 2 for text in ("-1-1", "-1\n=1", "+1", "-A1")),
    ]


@on_sqlite
def test_long_text_is_cut_with_a_mark_and_one_warning(store, export, warnings):
    fits = "😀" * 16_383 + "a"
    store({"title": fits, "fields": {"a": "a" * 32_768}}, {"title": "a" + fits, "fields": {"a": "😀" * 40_000}})
    assert values_of(export("--format", "xlsx", "--columns", "title,fields.a"))[1:] == [
        (fits, "a" * 32_760 + "… [cut]"),
        ("a" + "😀" * 16_379 + "… [cut]", "😀" * 16_380 + "… [cut]"),
    ]
    [warning] = warnings
    assert "2 in fields.a, 1 in title; --format jsonl" in warning


@on_sqlite
def test_a_sheet_takes_excels_columns_and_no_more(store, export):
    store({"fields": {str(number): "a" for number in range(16_384)}})
    with zipfile.ZipFile(io.BytesIO(export("--format", "xlsx", "--columns", "fields"))) as book:
        assert b'<c r="XFD2"' in book.read("xl/worksheets/sheet1.xml")
    with pytest.raises(ConfigError, match=r"16,385 columns do not fit .* --columns"):
        export("--format", "xlsx", "--columns", "url,fields")


@on_sqlite
@pytest.mark.parametrize("step", ["_Cells.write_row", "_Worksheet._assemble_xml_file"])
def test_a_failure_leaves_the_earlier_file_and_nothing_else(store, export, tmp_path, monkeypatch, step):
    def fail(*_):
        raise OSError(28, "No space left on device")

    store({"title": "A"})
    folder = tmp_path / "out"
    export("-o", "out/pages.xlsx")
    earlier = (folder / "pages.xlsx").read_bytes()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(f"{export_xlsx.__name__}.{step}", fail)
    with pytest.raises(OutputError, match=r"cannot build the workbook in .*out: .*No space left"):
        export("-o", "out/pages.xlsx")
    assert [file.read_bytes() for file in folder.iterdir()] == [earlier]


@on_sqlite
def test_a_workbook_goes_to_a_pipe_but_not_to_a_terminal(store, export, tmp_path, monkeypatch):
    store({"title": "A"})
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as thread:
        writing = thread.submit(export, "--format", "xlsx", "--columns", "title", "-o", str(pipe))
        assert values_of(pipe.read_bytes()) == [("title",), ("A",)]
        writing.result()

    screen, device = pty.openpty()
    with os.fdopen(screen), os.fdopen(device, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", terminal)
        with pytest.raises(ConfigError, match=r"terminal; add --output pages\.xlsx"):
            command.main(["--format", "xlsx"], standalone_mode=False)
