"""The report in Chromium, opened as a file. No test follows a link, and the browser can resolve no name."""

import csv
import io

import pypdfium2
import pytest
from playwright.sync_api import expect, sync_playwright

from lexicon_pipelines.audit import report_tables
from lexicon_pipelines.base.escaping import for_spreadsheet
from tests.support.made_up_audits import BEFORE, NOW, ORIGIN, audit, finding, report

MARKUP = "</script><img src=x onerror=\"document.title='run'\"><!-- {{ 1 + 1 }} &amp;"
FINDINGS = [
    *(finding("broken_link", f"/p/{n:03}", "/footer", "HTTP 404", new=n == 149) for n in range(150)),
    *(finding("broken_link", "/p/007", f"/old/{n}", "HTTP 410", new=n == 9) for n in range(12)),
    finding("broken_link", "/a", "https://other.test/caf%C3%A9%20%E2%80%AE%FF/%C3%BC", "No such host"),
    finding("broken_link", "/b", "https://other.test/caf%C3%A9%20%E2%80%AE%FF/%C3%BC", "Another detail"),
    *(finding("title_missing", f"/untitled/{n:03}", new=n == 100) for n in range(115)),
]


@pytest.fixture(scope="module")
def browser(chromium):
    expect.set_options(timeout=30_000)
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=chromium, args=["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture(scope="module")
def shared_tab(browser):
    return browser.new_page()


@pytest.fixture
def show(shared_tab, tmp_path):
    """Opens a report. It may load nothing else, and neither its script nor its security policy may complain."""
    file, requests, complaints = tmp_path / "report.html", [], []
    listeners = {
        "request": lambda request: requests.append(request.url),
        "console": lambda message: complaints.append(message.text),
        "pageerror": lambda error: complaints.append(error),
    }
    for event, listener in listeners.items():
        shared_tab.on(event, listener)

    def open_report(*audits, width=1200):
        file.write_bytes(report(*audits))
        shared_tab.set_viewport_size({"width": width, "height": 800})
        shared_tab.goto(file.as_uri())
        return shared_tab

    yield open_report
    for event, listener in listeners.items():
        shared_tab.remove_listener(event, listener)
    assert (requests, complaints) == ([file.as_uri()], [])


def opened(tab, check, state="current", site=1):
    section = tab.locator(f"#site{site}-{state}-{check}")
    section.locator("summary").click()
    return section


def cells(section, column):
    expect(section).not_to_have_attribute("aria-busy", "true")
    return section.locator(f"td.{column}").all_inner_texts()


def saved(tab, button):
    with tab.expect_download() as download:
        button.click()
    content = download.value.path().read_bytes()
    assert content.startswith("\ufeff".encode())
    return download.value.suggested_filename, list(csv.DictReader(io.StringIO(content[3:].decode(), newline="")))


def test_a_search_covers_the_findings_that_are_not_shown(show):
    section = opened(show(audit(FINDINGS)), "broken_link")
    for words, targets, status in [
        ("/P/148", ["/footer"], "1 that matches."),
        ("410 old/11", ["/old/11"], "1 that matches."),
        ("CAFÉ", ["https://other.test/café%20%E2%80%AE%FF/ü"], "1 that matches."),
        ("caf%C3%A9", ["https://other.test/café%20%E2%80%AE%FF/ü"], "1 that matches."),
        ("(.*", [], "Nothing matches."),
    ]:
        section.get_by_role("searchbox").fill(words)
        assert cells(section, "related_url") == targets
        assert section.get_by_role("status").inner_text() == status


def test_the_script_makes_the_rows_that_the_file_has(show):
    tab = show(audit([*FINDINGS, finding("title_duplicate", "/", "javascript:void(0)", MARKUP)]))
    describe = """body => [...body.querySelectorAll('*')].map(each =>
        [each.tagName, each.className, each.href, each.target, each.dataset.label, each.textContent.trim()])"""
    for check in ("broken_link", "title_missing", "title_duplicate"):
        section = opened(tab, check)
        written = section.locator("tbody").evaluate(describe), section.get_by_role("status").inner_text()
        section.get_by_role("searchbox").fill(" ")
        expect(section).to_have_attribute("aria-busy", "false")
        assert (section.locator("tbody").evaluate(describe), section.get_by_role("status").inner_text()) == written


def test_columns_sort_both_ways_with_numbers_by_value(show):
    section = opened(show(audit(FINDINGS)), "broken_link")
    section.get_by_role("button", name="Pages").click()
    assert cells(section, "count")[:3] == ["150", "2", "1"]
    section.get_by_role("button", name="Target").click()
    assert cells(section, "related_url")[1:5] == ["/footer 1 new", "/old/0", "/old/1", "/old/2"]
    section.get_by_role("button", name="Target").click()
    assert cells(section, "related_url")[:3] == ["/old/11", "/old/10", "/old/9 New"]
    assert section.locator("[aria-sort]").get_attribute("aria-sort") == "descending"


def test_the_keyboard_reaches_every_entry_and_every_page_of_one(show):
    tab = show(audit(FINDINGS))
    section = tab.locator("[data-check=title_missing]")
    section.locator("summary").press("Enter")
    for key in ("Tab", "Tab", "Space"):
        tab.keyboard.press(key)
    assert cells(section, "url") == ["/untitled/100 New"]
    tab.keyboard.press("Space")
    for _ in range(2):
        section.get_by_text("Show more").press("Enter")
    assert len(set(cells(section, "url"))) == 115
    expect(section.get_by_text("Show more")).to_be_hidden()
    assert tab.locator(":focus").inner_text() == "/untitled/110"

    entry = opened(tab, "broken_link").locator("tbody tr").first
    for left in (147, 47):
        entry.get_by_text(f"and {left} more").press("Enter")
    expect(entry.locator("li")).to_have_text([f"/p/{n:03}" for n in range(150)])
    assert tab.locator(":focus").inner_text() == "/p/103"


def test_the_overview_leads_to_what_is_new_and_what_was_fixed(show):
    tab = show(audit(FINDINGS, [finding("h1_missing", "/mended")]))
    section = tab.locator("#site1-current-broken_link")
    tab.locator(".changes").get_by_text("Broken links").click()
    assert cells(section, "pages") == ["/p/149", "/p/007"]
    tab.locator(".priorities").get_by_text("Broken links", exact=True).click()
    assert cells(section, "count")[0] == "150"
    tab.locator(".changes a[href*=fixed]").click()
    expect(tab.get_by_text("/mended")).to_be_visible()


def test_a_tables_csv_has_each_finding_that_matches(show):
    tab = show(audit(FINDINGS))
    section = opened(tab, "broken_link")
    section.get_by_role("searchbox").fill("footer")
    name, rows = saved(tab, section.get_by_text("Save as CSV"))
    assert name == "shop.test-broken_link.csv"
    assert [row["url"] for row in rows] == [f"{ORIGIN}/p/{n:03}" for n in range(150)]
    assert [row["first_seen_at"] for row in rows[-2:]] == [BEFORE.isoformat(), NOW.isoformat()]


def test_no_finding_is_lost_between_blocks_or_sites(show, monkeypatch):
    monkeypatch.setattr(report_tables, "_BLOCK_ROWS", 900)
    monkeypatch.setattr(report_tables, "_REMEMBERED_TEXTS", 1000)
    many = [*FINDINGS, *(finding("broken_image", f"/{n}", "/logo.png", f"Detail {n % 7}") for n in range(10_500))]
    other = audit([finding("orphan", "http://b.test/")], key="b.test", origin="http://b.test")
    tab = show(other, audit(many, [finding("orphan", "/mended")], rows_in_part=2000))
    name, rows = saved(tab, tab.locator("#site2 .save-all"))
    expected = [row | {"first_seen_at": row["first_seen_at"].isoformat()} for row in many]
    assert name == "shop.test-findings.csv"
    assert sorted(tuple(row.values()) for row in rows) == sorted(
        tuple(value or "" for value in row.values()) for row in expected
    )
    section = opened(tab, "broken_image", site=2)
    section.get_by_role("searchbox").fill("logo")
    assert cells(section, "count") == ["10,500"]
    name, rows = saved(tab, opened(tab, "orphan", "fixed", site=2).get_by_text("Save as CSV"))
    assert (name, [row["url"] for row in rows]) == ("shop.test-orphan-fixed.csv", [f"{ORIGIN}/mended"])


def test_pages_text_stays_text_in_the_page_and_in_a_spreadsheet(show):
    details = [MARKUP, "=1+1", " @SUM(A1)", "＋1", "\tx", 'a;=2,"b"\nc', "日本語 🐝"]
    findings = [finding("title_duplicate", f"/{n}", "javascript:void(0)", text) for n, text in enumerate(details)]
    findings.append(finding("title_duplicate", '/"><img src=x>', "javascript:void(1)"))
    tab = show(audit(findings, key=MARKUP, gaps=[MARKUP], left_out={"orphan": MARKUP}, statuses={MARKUP: 1}))
    section = opened(tab, "title_duplicate")
    for words in ("", "void"):  # as written, and then as the script makes them
        section.get_by_role("searchbox").fill(words)
        assert cells(section, "detail")[0] == MARKUP
        assert cells(section, "url")[-1] == '/"><img src=x>'
        assert tab.locator("img, [href^=javascript]").count() == 0
    _, rows = saved(tab, section.get_by_text("Save as CSV"))
    assert [row["detail"] for row in rows[:-1]] == [for_spreadsheet(text) for text in details]
    assert tab.title() == "Audit of shop.test"


def test_nothing_is_wider_than_a_small_phone(show):
    long = "x" * 300
    findings = [*FINDINGS, finding("broken_image", f"/{long}", f"/{long}", long)]
    large = audit(findings, origin=f"https://{long[:60]}.test", gaps=[long], statuses={"private_address": 100_000})
    for counts in large.summary.counts.values():
        counts.total = counts.new = counts.fixed = 500_000
    tab = show(large, audit(), width=320)
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert tab.evaluate("document.documentElement.scrollWidth") == 320


def test_print_has_every_check_and_no_controls(show):
    tab = show(audit(FINDINGS, [finding("h1_missing", "/mended")]))
    with pypdfium2.PdfDocument(tab.pdf()) as pdf:
        printed = " ".join(page.get_textpage().get_text_range() for page in pdf)
    for text in ("How to mend it", "/footer", "/untitled/000", "The first 10 of 115.", "/mended"):
        assert text in printed
    assert "CSV" not in printed
    assert tab.locator("details[open]").count() == 0


def test_it_reads_without_scripts(browser, tmp_path):
    (file := tmp_path / "report.html").write_bytes(report(audit(FINDINGS)))
    with browser.new_page(java_script_enabled=False) as tab:
        tab.goto(file.as_uri())
        section = opened(tab, "broken_link")
        assert section.locator("td.count").all_inner_texts()[0] == "150"
        assert "JavaScript" in section.inner_text()
        assert not section.get_by_text("Save as CSV").is_visible()
