"""What the report says before any script runs."""

import io
import tracemalloc
from datetime import timedelta, timezone

import pyarrow as pa
import pytest
from parsel import Selector

from lexicon_pipelines.audit import report_tables
from lexicon_pipelines.audit.checks import CHECKS
from lexicon_pipelines.audit.report import write_report
from lexicon_pipelines.audit.report_plots import plots
from lexicon_pipelines.audit.results import Audit, Summary
from tests.support.made_up_audits import NOW, audit, finding, report


def read(*audits):
    return Selector(report(*audits).decode())


def texts(page, selector):
    return [" ".join(" ".join(each.css("::text").getall()).split()) for each in page.css(selector)]


def footer(pages, target="/gone", **more):
    return [finding("broken_link", f"/p/{number:03}", target, "HTTP 404", **more) for number in range(pages)]


def test_it_opens_with_the_gravest_and_then_the_commonest():
    many = [finding("description_missing", f"/{number}") for number in range(50)]
    untitled = [finding("title_missing", "/a"), finding("title_missing", "/b")]
    page = read(audit([*many, *untitled, *footer(1), finding("orphan", "/a")]))
    assert texts(page, ".totals li") == [
        "3 errors 0 new, 0 fixed",
        "1 warning 0 new, 0 fixed",
        "50 notices 0 new, 0 fixed",
    ]
    assert page.css(".priorities h3 a::attr(href)").re("current-(.*)") == ["title_missing", "broken_link", "orphan"]
    assert page.css("details::attr(data-check)").getall()[3:] == ["description_missing"]


def test_it_says_what_is_new_and_what_was_fixed():
    in_tokyo = NOW.astimezone(timezone(timedelta(hours=9)))
    findings = [*footer(2), finding("broken_link", "/z", "/gone", "HTTP 404", new=True), *footer(1, "/x", new=True)]
    page = read(audit(findings, [finding("title_missing", "/a")], audited_at=in_tokyo))
    assert texts(page, ".facts li")[0] == "9 March 2026, 14:30 UTC"
    assert texts(page, ".totals li")[0] == "4 errors 2 new, 1 fixed"
    assert texts(page, ".changes li") == ["Broken links 2", "Pages without a title 1"]
    assert texts(page, "td.related_url") == ["/gone 1 new", "/x New"]
    assert texts(page, "[data-state=fixed] tbody tr") == ["/a"]


def test_nothing_is_new_in_a_first_audit():
    page = read(audit(footer(2, new=True), previous_audit_at=None))
    assert texts(page, ".totals li")[0] == "2 errors"
    assert not page.css(".new, .changes")


def test_a_link_in_a_footer_is_one_entry_whatever_parts_it_is_in():
    page = read(audit([*footer(1, "/a"), *footer(120), *footer(2, "/z")]))
    assert texts(page, "details tbody tr") == [
        "/gone HTTP 404 /p/000 /p/001 /p/002 and 117 more 120",
        "/z HTTP 404 /p/000 /p/001 2",
        "/a HTTP 404 /p/000 1",
    ]
    assert texts(page, "summary") == ["Broken links 3 targets 123 errors"]
    assert texts(page, ".priorities p")[-1] == "One target is on 120 pages: /gone"


def test_each_check_says_why_it_matters_and_how_to_mend_it():
    page = read(audit([finding(check.name, "/a", "/b") for check in CHECKS]))
    for check in CHECKS:
        assert page.css(f"[data-check={check.name}] dd::text").getall() == [check.why, check.fix]


def test_urls_are_shown_as_people_read_them():
    urls = ["/", "/caf%C3%A9%2F%E2%80%AE", "https://shop.test.example/a"]
    page = read(audit([finding("orphan", url) for url in urls]))
    assert texts(page, "td.url") == ["https://shop.test.example/a", "https://shop.test/", "/café%2F%E2%80%AE"]


def test_a_clean_site_is_called_clean():
    page = read(audit())
    assert texts(page, ".note") == [f"Nothing to mend {len(CHECKS)} checks found no fault in 40 pages."]
    assert len(page.css(".passed li")) == len(CHECKS)


def test_it_says_what_was_not_seen_and_claims_no_more():
    page = read(audit(gaps=["It stopped at 40 pages."], left_out={"orphan": "It needs the whole site."}, ignored=3))
    assert texts(page, "aside p") == ["It stopped at 40 pages. 1 check did not run."]
    assert texts(page, ".note.good h2") == ["Nothing to mend in the part that was seen"]
    assert texts(page, ".scope .muted") == ["Pages that nothing links to: It needs the whole site."]
    assert "Pages that nothing links to" not in texts(page, ".passed li")
    assert "hide 3 findings" in texts(page, ".scope")[0]


@pytest.mark.parametrize("statuses", [{}, {"bot_wall": 1}])
def test_a_site_of_which_no_page_was_read_is_not_called_clean(statuses):
    assert not read(audit(statuses=statuses)).css(".good")


def test_only_the_statuses_of_broken_pages_are_drawn_as_errors():
    statuses = {"200": 9, "403": 1, "404": 1, "429": 1, "500": 1}
    summary = Summary(key="a.test", origin="https://a.test", audited_at="2025-01-01T00:00Z", statuses=statuses)
    assert [bar.tone for bar in plots(summary)["Status"]] == ["good", "muted", "error", "muted", "error"]


def test_the_plots_count_every_page():
    statuses = {"bot_wall": 1, "404": 50, "200": 200, "302": 1, "999": 2}
    page = read(audit(statuses=statuses, depths=[1] * 500, unreached=4, response_ms=[(250, 3), (1000, 0), (None, 1)]))
    status, depth, time = (texts(plot, "tr") for plot in page.css(".plot"))
    assert status == ["200 OK 200", "302 Redirect 1", "404 Not found 50", "999 2", "Bot wall 1"]
    assert page.css(".plot rect::attr(width)").getall()[:3] == ["100.0%", "2%", "25.0%"]
    assert depth[:2] + depth[-3:] == ["Start page 1", "1 click 1", "7 clicks 1", "8 or more 492", "Not reached 4"]
    assert time == ["0 to 0.25 s 3", "0.25 to 1 s 0", "Over 1 s 1"]


def test_several_sites_get_an_index():
    page = read(audit(footer(2)), audit(key="b.test", origin="http://b.test", gaps=["It stopped."]))
    assert texts(page, ".sites tbody tr") == ["shop.test 40 2 0 0", "b.test Seen in part 40 0 0 0"]
    ids = page.css("::attr(id)").getall()
    assert len(ids) == len(set(ids))
    assert set(page.css("a::attr(href)").re("^#(.*)")) <= set(ids)


def test_memory_does_not_grow_with_the_findings(monkeypatch):
    monkeypatch.setattr(report_tables, "_REMEMBERED_TEXTS", 100)
    summary = audit(footer(1)).summary

    class Discarded(io.RawIOBase):
        def write(self, data):
            return len(data)

    def peak(parts):
        def findings():
            for part in range(parts):
                yield pa.Table.from_pylist([finding("broken_link", "/", f"/{part}/{n:02000}") for n in range(50)])

        tracemalloc.start()
        try:
            write_report([Audit(summary, findings, list)], Discarded())
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # which compiles the template
    assert peak(40) < 1.5 * peak(4)
