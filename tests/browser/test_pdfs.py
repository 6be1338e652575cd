from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from benchmarks.ui import LOOPBACK_ONLY
from tests.support.crawler import on_sqlite
from tests.support.pdfs import served

PROSE = " ".join(["Die Bienen fliegen früh aus, sobald die Sonne über dem Hügel steht."] * 5)
CONTENT = f"<h1>Bienen</h1><p>{PROSE}</p><h2>Пчёлы</h2><p>{PROSE}</p><p>Schluss.</p>"


@on_sqlite
def test_a_rendered_site_reads_a_pdf_that_chromium_has_printed(crawler, site, chromium):
    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium, args=LOOPBACK_ONLY) as browser:
        tab = browser.new_page()
        tab.set_content(f'<title>Imkerei</title><body style="columns: 2; column-fill: auto">{CONTENT}')
        site["/typed"] = served(printed := tab.pdf())
    site["/generic"] = served(printed, "application/octet-stream")
    site.sitemap(["/typed", "/generic"])
    crawler.configure({"render": True, "pdf": True, "markdown": True})
    crawler.crawl(site)
    rows = crawler.rows(site).values()
    found = [(row["title"], MarkdownIt().render(row["markdown"]).replace(">\n", ">")) for row in rows]
    assert found == [("Imkerei", CONTENT)] * 2
