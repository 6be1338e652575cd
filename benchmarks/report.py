"""How long the report of 100,000 pages takes to write, to open in Chromium, and to search, sort and save."""

import random
import string
import tempfile
import time
from functools import partial
from pathlib import Path

import pyarrow as pa
from playwright.sync_api import sync_playwright

from benchmarks.ui import LOOPBACK_ONLY
from lexicon_pipelines.audit.checks import CHECKS
from lexicon_pipelines.audit.report import write_report
from lexicon_pipelines.audit.results import Audit, Counts, Summary
from lexicon_pipelines.config.settings import Browser
from lexicon_pipelines.net.browser.pool import find_chromium
from lexicon_pipelines.store.audits import FINDINGS_SCHEMA
from tests.support.made_up_audits import BEFORE, NOW, ORIGIN

PAGES = 100_000
ON_EVERY_PAGE = ("not_in_sitemap", "title_duplicate", "description_missing")


def made_up_audit(footer_links):
    """Every page has three faults, a broken link of its own, and those of the footer. URLs have five random words."""
    rng = random.Random(1)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 10))) for _ in range(20_000)]
    urls, targets = (sorted(f"{ORIGIN}/{'-'.join(rng.sample(words, 5))}" for _ in range(PAGES)) for _ in range(2))
    titles = [" ".join(rng.sample(words, 6)) for _ in range(PAGES)]
    severities = {check.name: check.severity.value for check in CHECKS}

    def part(check, related, details, pages=urls):
        columns = [check] * PAGES, [severities[check]] * PAGES, pages, related, details, [BEFORE] * PAGES
        return pa.table(list(columns), schema=FINDINGS_SCHEMA)

    nothing, missing = [None] * PAGES, ["HTTP 404"] * PAGES
    parts = [part("broken_link", targets, missing, rng.sample(urls, PAGES))]
    parts += [part("broken_link", [f"{ORIGIN}/~footer/{n:02}"] * PAGES, missing) for n in range(footer_links)]
    parts += [part(check, nothing, titles if check == "title_duplicate" else nothing) for check in ON_EVERY_PAGE]
    counts = {check: Counts(total=PAGES) for check in ON_EVERY_PAGE}
    counts["broken_link"] = Counts(total=PAGES * (1 + footer_links))
    summary = Summary(key="shop.test", origin=ORIGIN, audited_at=NOW, pages=PAGES, counts=counts)
    return Audit(summary, lambda: parts, list), sum(map(len, parts))


def seconds(action):
    started = time.monotonic()
    action()
    return time.monotonic() - started


def measure(browser, file, footer_links):
    audit, findings = made_up_audit(footer_links)
    with file.open("wb") as stream:
        writing = seconds(partial(write_report, [audit], stream))
    tab = browser.new_page()
    tab.set_default_timeout(120_000)
    tab.set_content("<p>The browser's own start is not the report's.</p>")
    tab.screenshot()
    section = tab.locator("[data-check=broken_link]")

    def open_report():
        tab.goto(file.as_uri())
        tab.get_by_text("Save all as CSV").wait_for()  # which the script shows
        tab.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def use(control):
        control()
        tab.wait_for_function("() => document.querySelector('[aria-busy=false]')")

    def save():
        with tab.expect_download() as download:
            tab.get_by_text("Save all as CSV").click()
        assert download.value.path().read_bytes().count(b"\n") == 1 + findings

    opening = seconds(open_report)
    section.locator("summary").click()
    search = section.get_by_role("searchbox").fill
    first, second = (seconds(partial(use, partial(search, text))) for text in ("footer", "404"))
    sorting = seconds(partial(use, section.get_by_role("button", name="Found on").click))
    print(
        f"{findings:,} findings: {file.stat().st_size / 1e6:.1f} MB, written in {writing:.1f} s, opens in"
        f" {opening:.2f} s; first search {first:.2f} s, next {second:.2f} s, sort {sorting:.2f} s"
    )
    if findings < 1_000_000:  # Chromium may have no room for the CSV of five million, and the report then says so
        print(f"  the CSV of them all takes {seconds(save):.1f} s")
    tab.close()


def main():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=find_chromium(Browser()), args=LOOPBACK_ONLY)
        for footer_links in (3, 49):
            measure(browser, Path(folder, "report.html"), footer_links)
