"""What an operator reads in Dagster's UI, with one `lexicon serve` on each database."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.ui import LOOPBACK_ONLY
from tests.support.holding import Hold
from tests.support.service import Service
from tests.support.site import Reply
from tests.support.waiting import until

REFUSED = re.compile("^failed: .*refused", re.IGNORECASE)


class Ui:
    def __init__(self, tab, port):
        self.tab = tab
        self._origin = f"http://127.0.0.1:{port}"
        # The UI asks other hosts for news and versions. The browser cannot resolve their names either.
        tab.route(re.compile(f"^(?!{re.escape(self._origin)}/)"), lambda route: route.abort())

    def open(self, path):
        self.tab.goto(self._origin + path)

    def open_partition(self, key, asset="page_metadata"):
        self.open(f"/assets/{asset}?view=partitions&partition={key}")
        self.tab.get_by_role("button", name=re.compile(r"View all historical events \([1-9]")).wait_for()

    def entry(self, name):
        """The value of a metadata entry."""
        return self.tab.get_by_role("cell", name=name, exact=True).locator("xpath=following-sibling::td[1]").first

    def table(self, name):
        rows = self.entry(name).locator("tr")
        headings, *values = (row.locator("th, td").all_inner_texts() for row in rows.all())
        return [dict(zip(headings, row, strict=True)) for row in values]


@pytest.fixture
def service(lexicon_on_each_database, database_url, request):
    lexicon = lexicon_on_each_database
    if database_url:
        lexicon.variables["LEXICON_REDIS_URL"] = request.getfixturevalue("redis_server").url
    lexicon.configure({"timeout": 300}, api={"allow_private_networks": True})
    service = Service(lexicon)
    yield service
    service.stop()


@pytest.fixture
def ui(service, chromium):
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=LOOPBACK_ONLY)
        tab = browser.new_page(viewport={"width": 1600, "height": 1000}, timezone_id="UTC", locale="en-US")
        tab.set_default_timeout(90_000)
        yield Ui(tab, service.ui_port)


def test_an_operator_can_follow_sites_and_runs(service, ui, new_site):
    """One test, since the service takes long to start."""
    a_jobs_run_is_watched_terminated_and_repeated(service, ui, new_site())
    partitions_say_whether_their_sites_are_healthy_and_when_they_run(service, ui, new_site)


def a_jobs_run_is_watched_terminated_and_repeated(service, ui, site):
    site.fill(3)
    hold = Hold(site, ["/p/2"], seconds=300)
    service.api.call("POST", "/api/v3/sitemap/scan", {"domain": site.origin, "crawl": True}, 202)
    hold.wait()
    ui.open("/runs")
    ui.tab.get_by_text(f"lexicon/sites: {site.key}").first.wait_for()
    ui.tab.locator("a[href^='/runs/']").first.click()
    ui.tab.get_by_text("Progress: 2 of 3 pages").first.wait_for()

    ui.tab.get_by_role("button", name="Terminate").click()
    ui.tab.get_by_role("dialog").get_by_role("button", name="Terminate").click()  # which closes once the run has ended
    ui.tab.get_by_text("Stopped. Saved 2 of 3 pages.").first.wait_for()
    ui.tab.get_by_text("Canceled", exact=True).first.wait_for()
    hold.release()

    terminated = ui.tab.url
    ui.tab.get_by_role("button", name="Re-execute all").click()
    ui.tab.wait_for_url(lambda url: url.partition("?")[0] != terminated.partition("?")[0])
    ui.tab.get_by_text("RUN_SUCCESS").first.wait_for()
    assert [row["status"] for row in service.lexicon.rows(site).values()] == ["done"] * 3


def partitions_say_whether_their_sites_are_healthy_and_when_they_run(service, ui, new_site):
    lexicon, healthy, shrunk, down, never_up = service.lexicon, new_site(), new_site(), new_site(), new_site()
    for site in (healthy, shrunk, down):
        site.fill(10)
    healthy["/p/9"] = Reply(status=404)
    day, later = (datetime.now(UTC) + timedelta(days=days) for days in (40, 50))

    def schedule(day):
        return {"schedule": {"cron": f"30 4 {day.day} {day.month} *"}}

    domains = {site.origin: schedule(day) for site in (healthy, shrunk, down, never_up)}
    lexicon.configure(domains=domains)
    lexicon.run("crawl", healthy.key, shrunk.key, down.key, "--exclude", "<b>x</b>")
    shrunk.fill(5)
    down.close()
    never_up.close()
    lexicon.run("crawl", shrunk.key, down.key, never_up.key, "--exclude", "<b>x</b>", status=1)
    lexicon.configure(domains=domains | {shrunk.origin: schedule(later)})

    ui.open_partition(healthy.key)
    expect(ui.entry("status")).to_have_text("healthy")
    expect(ui.entry("schedule")).to_have_text(f"30 4 {day.day} {day.month} * (UTC), from lexicon.yaml")
    expect(ui.entry("next_run")).to_have_text(shown(day))
    expect(ui.entry("filters")).to_have_text("exclude: <b>x</b>")
    expect(ui.entry("last_crawls")).to_be_in_viewport()
    [crawl] = ui.table("last_crawls")
    assert [crawl[name] for name in ("outcome", "urls", "failed", "error")] == ["completed", "10", "1", ""]
    expect(ui.entry("last_run")).to_have_text(re.compile(r"^\w{3} \d+, [\d:]+\s[AP]M UTC$"))

    ui.open_partition(down.key, "domain_segments")
    expect(ui.entry("status")).to_have_text(REFUSED)
    expect(ui.entry("next_run")).to_have_text(shown(day))
    assert [crawl["outcome"] for crawl in ui.table("last_crawls")] == ["failed", "completed"]

    # The pane shows no observation until there is a materialisation.
    ui.open_partition(never_up.key)
    ui.tab.get_by_role("button", name="View all historical events").click()
    of_run = ui.tab.get_by_role("dialog").get_by_role("row", name="crawl_job")  # the sensor's may be above it
    of_run.get_by_role("button", name="arrow_drop_down").click()
    ui.tab.get_by_role("dialog").get_by_text(REFUSED).wait_for()
    expect(ui.entry("next_run")).to_have_text(shown(day))

    def next_run_of_shrunk():
        ui.open_partition(shrunk.key)
        return ui.entry("next_run").inner_text()

    until(lambda: shown(later).search(next_run_of_shrunk()), 90)
    expect(ui.entry("status")).to_have_text("flagged by url_drop: 5 URLs, down from 10")
    assert [crawl["urls"] for crawl in ui.table("last_crawls")] == ["5", "10"]

    ui.open("/assets/sitemap_urls?view=checks")
    expect(ui.tab.get_by_text(f"{shrunk.key}: 5 URLs, down from 10").first).to_be_visible(timeout=90_000)


def shown(day):
    return re.compile(rf"^{day:%b} {day.day}, (\d{{4}}, )?4:30:00\sAM UTC$")
