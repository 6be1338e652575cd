"""What an audit requests, and what it leaves as it was. tests/audit has what it finds."""

import time
from collections import Counter

import pytest
from sqlalchemy import select

from lexicon_pipelines.config.plan import PLAN_FORMAT, Stage
from lexicon_pipelines.crawling import locating, targets
from lexicon_pipelines.net.addresses import Guard
from lexicon_pipelines.store import audits
from lexicon_pipelines.store.audit_models import TargetRow
from lexicon_pipelines.store.models import ChangeRow
from tests.support.audited_sites import good
from tests.support.crawler import on_sqlite
from tests.support.site import Reply, Site, page, redirect, text
from tests.support.waiting import until

IMAGE = Reply(b"\x89PNG", content_type="image/png")
OLD = {"lastmod": "2020-01-01"}


def linking(*hrefs, images=(), more="", **reply):
    body = "".join(f'<a href="{href}">A link</a>' for href in hrefs) + "".join(f'<img src="{src}">' for src in images)
    return page("A page", body=body + more, **reply)


def tagged(reply):
    reply.headers["ETag"] = '"1"'
    return lambda request: Reply(status=304) if request.headers["If-None-Match"] == '"1"' else reply


def requested(site):
    """Since the last call, without robots.txt and sitemaps."""
    paths = [request.path for request in site.requests if not ("robots" in request.path or "sitemap" in request.path)]
    site.requests.clear()
    return sorted(paths)


def audit(crawler, site, **options):
    result = crawler.start(site, audit=True, **options).wait()
    assert result.error is None
    return result


def statuses(database, site):
    rows = database.read(lambda connection: connection.execute(select(TargetRow)).all())
    return {row.url.removeprefix(site.origin): (row.http_status, row.error_kind) for row in rows}


def history(database, site):
    rows = database.read(lambda connection: connection.execute(select(ChangeRow.url, ChangeRow.kind)).all())
    return [(url.removeprefix(site.origin), kind) for url, kind in rows]


@pytest.fixture
def other():
    other = Site()
    yield other
    other.close()


def test_an_audit_requests_every_listed_and_linked_page_and_target_once_and_then_with_validators(crawler, site):
    site.sitemap({"/listed": OLD})
    site["/"] = tagged(linking("/a", images=["/i.png"]))
    site["/a"] = tagged(linking("/b", "/", images=["/i.png"]))
    site["/b"] = site["/listed"] = tagged(linking("/file.zip"))
    site["/i.png"] = site["/file.zip"] = IMAGE
    everything = ["/", "/a", "/b", "/file.zip", "/i.png", "/listed"]

    assert audit(crawler, site).audit.gaps == []
    assert requested(site) == everything

    audit(crawler, site)
    assert {request.path for request in site.requests if request.headers["If-None-Match"]} == {
        "/",
        "/a",
        "/b",
        "/listed",
    }
    assert requested(site) == everything


@on_sqlite
def test_a_page_that_nothing_leads_to_any_more_is_not_requested(crawler, site, database):
    site.sitemap(["/"])
    site["/"], site["/b"], site["/d"] = linking("/a", "/c"), linking(), linking()
    site["/a"], site["/c"] = linking("/b", images=["/i.png"]), linking("/d")
    audit(crawler, site)
    requested(site)

    site["/"], site["/a"] = linking("/a"), Reply(status=404)
    audit(crawler, site)
    assert requested(site) == ["/", "/a"]
    assert statuses(database, site) == {}


@on_sqlite
def test_a_site_whose_start_page_fails_and_that_has_no_sitemap_gets_no_audit(crawler, site):
    result = crawler.start(site, audit=True).wait()
    assert (result.error, result.audit) == (f"cannot read {site.origin}/: HTTP 404 Not Found", None)
    site["/"] = linking()
    assert audit(crawler, site).audit.gaps == []


@on_sqlite
def test_an_audit_needs_its_own_discovery(crawler, site):
    result = crawler.start(site, audit=True, stages=[Stage.FETCH]).wait()
    assert result.error == "an audit reads the sitemaps afresh; select sitemap_urls too"


@on_sqlite
def test_only_the_audits_own_follow_links_limits_its_depth(crawler, site):
    site.sitemap([])
    site["/"], site["/a"], site["/b"] = linking("/a"), linking("/b"), linking()
    crawler.configure({"follow_links": 1})
    assert audit(crawler, site).audit.gaps == []
    assert requested(site) == ["/", "/a", "/b"]

    [gap] = audit(crawler, site, settings={"follow_links": 1}).audit.gaps
    assert gap == f"Left out pages that are deeper than follow_links, which is 1, such as {site.origin}/b."
    assert requested(site) == ["/", "/a"]


def test_a_calendar_ends_with_a_gap_however_often_the_audit_is_resumed(crawler, site):
    crawler.configure({"max_similar_links": 4})
    site.sitemap([])
    site["/"] = linking("/days?year=2000")
    for year in range(2000, 2030):
        site[f"/days?year={year}"] = linking(f"/days?year={year + 1}")

    for _ in range(2):
        gaps = audit(crawler, site, max_pages=3).audit.gaps
    assert gaps == [f"Left out links that seem endless, such as {site.origin}/days?year=2004; see max_similar_links."]
    assert requested(site) == ["/", *(f"/days?year={year}" for year in range(2000, 2004))]


def test_max_pages_covers_pages_and_targets_and_the_next_audit_goes_on(crawler, site):
    listed = site.fill(4)
    images = [f"/{number}.png" for number in range(3)]
    site["/"] = linking(images=images)

    [gap] = audit(crawler, site, max_pages=3).audit.gaps
    assert gap == "Stopped at max_pages, which is 3, with pages left; the next audit goes on from there."
    assert requested(site) == ["/", *listed[:2]]
    [gap] = audit(crawler, site, max_pages=3).audit.gaps
    assert "with images and other targets left" in gap
    assert requested(site) == [images[0], *listed[2:]]
    assert audit(crawler, site).audit.gaps == []
    assert requested(site) == images[1:]

    audit(crawler, site)
    assert requested(site) == ["/", *images, *listed]


@on_sqlite
def test_an_audit_that_was_cut_short_longer_than_max_age_ago_starts_again(crawler, site):
    crawler.configure({"max_age": 0})
    site.fill(2)
    site["/"] = linking()
    for _ in range(2):
        audit(crawler, site, max_pages=1)
    assert requested(site) == ["/", "/"]


@on_sqlite
@pytest.mark.parametrize("held", ["/b", "/2.png"])
def test_an_interrupted_audit_is_resumed(crawler, site, held):
    crawler.configure({"rate_limit": {"requests_per_minute": None, "concurrent": 1}})
    site.sitemap(["/"])
    site["/"], site["/a"], site["/b"] = linking("/a"), linking("/b"), linking(images=["/1.png", "/2.png"])
    site[held] = [Reply(delay=60), site.routes.get(held, IMAGE)]
    run = crawler.start(site, audit=True)
    until(lambda: site.hits(held))
    assert run.stop().audit is None

    assert audit(crawler, site).audit.gaps == []
    assert Counter(requested(site)) == Counter(["/", "/a", "/b", "/1.png", "/2.png", held])


@on_sqlite
def test_an_audit_that_has_failed_goes_on_at_another_rate(crawler, site):
    site.sitemap([])
    site["/"] = linking("/a")
    site["/a"] = [Reply(status=429, headers={"Retry-After": "9999"}), linking()]
    assert crawler.start(site, audit=True).wait().has_failed

    crawler.configure({"rate_limit": {"requests_per_minute": None, "concurrent": 1}})
    assert audit(crawler, site).audit.gaps == []
    assert requested(site) == ["/", "/a", "/a"]


def test_two_processes_share_an_audit(crawler, site):
    listed = site.fill(5)
    site["/"] = linking(images=["/i.png"], delay=0.5)
    first = crawler.start(site, audit=True)
    until(lambda: site.hits()["/"])
    second = crawler.start(site, audit=True)

    assert first.wait().audit == second.wait().audit is not None
    assert requested(site) == ["/", "/i.png", *listed]


@on_sqlite
def test_targets_are_what_is_linked_and_not_crawled(crawler, site, other, database):
    site.sitemap([])
    site["/robots.txt"] = text("User-agent: *\nDisallow: /private")
    more = '<a rel="nofollow" href="/docs/shy">.</a><link rel="canonical" href="/docs/canonical">'
    links = "/shop", "/docs/old", "/private/x", "/skip/x", "/cdn-cgi/l/email-protection", other.url("/")
    site["/docs/"] = linking(*links, images=["/i.png", "/moved.png", "/home.png", "/shut.png"], more=more)
    site["/docs/shy"] = site["/shop"] = site["/"] = linking("/docs/hidden")
    site["/i.png"], site["/moved.png"], site["/home.png"] = IMAGE, redirect("/i.png"), redirect("/")
    site["/shut.png"] = redirect("/private/login")

    audit(crawler, site, seed="/docs/", exclude=("^/skip",))

    assert statuses(database, site) == {
        **dict.fromkeys(["/shop", "/docs/shy", "/i.png", "/moved.png"], (200, None)),
        "/docs/canonical": (404, "http"),
        "/home.png": (200, "soft_404"),
        "/shut.png": (301, "login"),
        "/private/x": (None, "robots"),
    }
    assert not [path for path in site.hits() if path.startswith(("/private", "/skip", "/docs/hidden"))]
    assert other.requests == []


@on_sqlite
def test_other_sites_are_asked_once_by_their_robots_txt_and_without_the_sites_headers(crawler, site, other, database):
    crawler.configure({"headers": {"Cookie": "session=1", "X-Key": "secret"}})
    other["/robots.txt"], other["/ok"] = text("User-agent: *\nDisallow: /private"), linking("/more")
    outside = [other.url(path) for path in ("/ok", "/ok#part", "/dead", "/private")]
    site["/"], site["/a"] = linking("/a", *outside), linking(*outside)

    audit(crawler, site, check_external=True)

    assert statuses(database, other) == {"/ok": (200, None), "/dead": (404, "http"), "/private": (None, "robots")}
    assert other.hits() == {"/robots.txt": 1, "/ok": 1, "/dead": 1}
    assert not any(request.headers["Cookie"] or request.headers["X-Key"] for request in other.requests)


@on_sqlite
@pytest.mark.parametrize(
    ("robots", "kind"), [(Reply(status=500), "robots"), (Reply(drops_connection=True), "connection")]
)
def test_a_host_whose_robots_txt_fails_gets_no_other_request(crawler, site, other, database, robots, kind):
    other["/robots.txt"] = robots
    site["/"] = linking(other.url("/a"), other.url("/b"))
    audit(crawler, site, check_external=True)
    assert statuses(database, other) == {"/a": (None, kind), "/b": (None, kind)}
    assert set(other.hits()) == {"/robots.txt"}


@on_sqlite
def test_another_site_that_says_429_is_left_alone(crawler, site, other, database):
    crawler.configure({"retry": {"max_attempts": 1}})
    other["/0"] = Reply(status=429)
    site["/"] = linking(*(other.url(f"/{number}") for number in range(60)))
    audit(crawler, site, check_external=True)
    found = statuses(database, other)
    assert (found["/0"], found["/59"]) == ((429, "http"), (None, "rate_limit"))
    assert "/59" not in other.hits()


@on_sqlite
def test_other_sites_robots_txt_holds_across_chunks(crawler, site, other, monkeypatch):
    monkeypatch.setattr(targets, "_TARGETS_PER_CHUNK", 1)
    other["/robots.txt"] = text("User-agent: *\nDisallow: /private")
    site["/"] = linking(*map(other.url, ["/a", "/private", "/b"]))
    audit(crawler, site, check_external=True)
    assert requested(other) == ["/a", "/b"]


@on_sqlite
def test_the_guard_holds_for_targets(crawler, site, other, database, monkeypatch):
    async def is_private(*_):
        return False

    async def check(guard, host, *, behind_proxy):
        if host == "localhost":
            await check_for_real(guard, host, behind_proxy=behind_proxy)

    check_for_real = Guard.check
    monkeypatch.setattr(locating, "_is_private", is_private)
    monkeypatch.setattr(Guard, "check", check)  # the site, on 127.0.0.1, passes for a public one
    site["/"] = linking(f"http://localhost:{other.port}/")
    audit(crawler, site, check_external=True)
    assert list(statuses(database, site).values()) == [(None, "private_address")]
    assert other.requests == []


@on_sqlite
@pytest.mark.parametrize(
    ("limit", "gap"),
    [
        ("max_linked_pages", "Checked no more targets than max_linked_pages, which is 3."),
        ("max_similar_links", "Did not check links that seem endless, such as {}/shop?size=3; see max_similar_links."),
    ],
)
def test_targets_are_capped(crawler, site, database, limit, gap):
    crawler.configure({limit: 3})
    site["/"] = linking(more="".join(f'<a rel="nofollow" href="/shop?size={size}">.</a>' for size in range(9)))
    summary = audit(crawler, site).audit
    assert (summary.gaps, "deep_page" in summary.counts) == ([gap.format(site.origin)], True)
    assert len(statuses(database, site)) == 3


@on_sqlite
@pytest.mark.parametrize("is_down", [True, False])
def test_an_outage_is_not_taken_for_broken_images(crawler, site, database, is_down):
    site.sitemap([])
    site["/"] = [linking(images=["/i.png"]), Reply(status=502) if is_down else linking()]
    site["/i.png"] = Reply(status=502)
    result = crawler.start(site, audit=True).wait()
    assert ("the site is down" in (result.error or ""), result.audit is None) == (is_down, is_down)
    assert statuses(database, site) == ({} if is_down else {"/i.png": (502, "http")})


@pytest.mark.parametrize("depth", [0, 1])
def test_the_next_crawl_is_as_it_would_have_been(crawler, site, database, depth):
    options = {"settings": {"follow_links": depth}}
    site.sitemap({"/listed": OLD} | ({"/": OLD} if depth else {}))  # an undated start page is always due
    site["/listed"], site["/"] = linking("/near"), linking("/near")
    site["/near"] = linking("/far", *(f"/dead{number}" for number in "abc"))
    site["/far"] = linking()
    crawler.crawl(site, **options)

    result = audit(crawler, site)
    assert result.flags == []
    assert PLAN_FORMAT.load(result.plan.usual).options.audit is False
    requested(site)

    after = crawler.start(site, **options).wait()
    assert (after.error, after.flags, requested(site), history(database, site)) == (None, [], [], [])


@on_sqlite
def test_a_row_from_an_audit_becomes_the_sites_own_when_a_crawl_finds_it(crawler, site):
    site.sitemap(["/dead"])
    site["/"] = linking()
    assert audit(crawler, site).flags == []
    assert [flag.check for flag in crawler.start(site).wait().flags] == ["failure_share"]


@on_sqlite
def test_a_page_that_the_site_has_added_is_new_even_if_an_audit_finds_it_first(crawler, site, database):
    site["/"] = site["/a"] = site["/added"] = site["/linked"] = linking("/linked")
    site.sitemap(["/a"])
    crawler.crawl(site)
    site.sitemap(["/a", "/added"])
    audit(crawler, site)
    assert history(database, site) == [("/added", "new")]


@on_sqlite
def test_a_link_does_not_bring_back_a_page_that_has_left_the_sitemap(crawler, site, database):
    site["/"] = site["/old"] = linking("/old")
    site.sitemap(["/", "/old"])
    crawler.crawl(site)
    site.sitemap(["/"])
    crawler.crawl(site)
    requested(site)

    audit(crawler, site)
    assert requested(site) == ["/", "/old"]
    assert history(database, site) == [("/old", "gone")]


@on_sqlite
def test_the_pages_of_a_sitemap_that_only_the_sites_crawl_names_stay_listed(crawler, site, database):
    site["/"] = site["/special"] = linking()
    site.sitemap(["/"])
    site.sitemap(["/special"], at="/special-sitemap.xml")
    crawler.crawl(site, seed="/special-sitemap.xml")
    audit(crawler, site)
    assert (crawler.column(site, "listed"), history(database, site)) == ({"/": True, "/special": True}, [])


@on_sqlite
def test_an_audit_neither_raises_nor_clears_the_flag_of_a_failed_crawl(crawler, site):
    assert crawler.start(site, audit=True).wait().flags == []
    site["/"] = linking()
    assert crawler.start(site).wait().has_failed  # it has no sitemap
    assert [flag.check for flag in audit(crawler, site).flags] == ["crawl_failed"]


@on_sqlite
def test_a_workflows_site_is_audited_whole_and_keeps_its_steps_fields(crawler, site, database):
    listing = {"name": "list", "type": "crawl", "selectors": {"links": "a"}}
    scraping = {"name": "item", "type": "scrape", "selectors": {"price": "b", "title": "i"}}
    crawler.configure({"steps": [listing, scraping]})
    site.sitemap([])
    site["/"], site["/list"] = linking("/list"), linking("/item")
    site["/item"] = linking(images=["/i.png"], more="<b>5</b><i>Honey</i>")
    crawler.crawl(site, seed="/list")
    before = crawler.rows(site)["/item"]
    requested(site)

    audit(crawler, site, seed="/list")
    assert requested(site) == ["/", "/i.png", "/item", "/list"]
    after = crawler.rows(site)["/item"]
    kept = ("title", "fields", "changed_at", "fetched_at")
    assert [after[name] for name in kept] == [before[name] for name in kept]
    assert "5" in str(after["fields"])

    crawler.crawl(site, seed="/list")
    assert (requested(site), history(database, site)) == (["/list"], [])


@on_sqlite
@pytest.mark.parametrize("depth", [0, 1])
def test_a_page_that_only_audits_find_has_no_chunks_and_no_history_until_it_is_the_sites(
    crawler, site, database, depth
):
    crawler.configure({"chunks": True, "follow_links": depth})
    site.sitemap({"/": OLD})
    site["/"], site["/near"], site["/far"] = good("home", "/near"), good("near", "/far"), good("far")
    own = {"/", "/near"} if depth else {"/"}
    crawler.crawl(site)
    audit(crawler, site)
    site["/far"] = tagged(good("far", title="Another title"))
    audit(crawler, site)
    assert (set(crawler.rows(site, "chunks")), history(database, site)) == (own, [])

    site.sitemap({"/": OLD, "/far": OLD})
    crawler.crawl(site)
    assert (set(crawler.rows(site, "chunks")), history(database, site)) == (own | {"/far"}, [("/far", "new")])


@on_sqlite
def test_a_page_that_was_missing_in_an_audit_is_new_once_it_is_listed(crawler, site, database):
    site.sitemap(["/"])
    site["/"] = linking("/soon")
    crawler.crawl(site)
    audit(crawler, site)
    site["/soon"] = linking()
    site.sitemap(["/", "/soon"])
    crawler.crawl(site)
    assert history(database, site) == [("/soon", "new")]


@on_sqlite
def test_a_first_crawl_after_an_audit_gets_its_chunks_without_a_request(crawler, site, database):
    crawler.configure({"chunks": True})
    site.sitemap({"/": OLD})
    site["/"], site["/linked"] = good("home", "/linked"), good("linked")
    audit(crawler, site)
    requested(site)
    crawler.crawl(site)
    assert (set(crawler.rows(site, "chunks")), requested(site), history(database, site)) == ({"/"}, [], [])


@on_sqlite
def test_an_audit_that_can_read_no_page_fails_and_keeps_the_one_before(crawler, site, database):
    site.sitemap(["/a"])
    site["/"] = site["/a"] = linking()
    audit(crawler, site)
    before = database.read(audits.summaries)

    site["/"] = site["/a"] = Reply("Who are you?", 401)
    result = crawler.start(site, audit=True).wait()
    assert (result.error, result.has_failed) == ("no page could be read, so nothing was checked (2 × 401)", True)
    assert (result.audit, database.read(audits.summaries)) == (None, before)

    site["/"] = linking()
    assert audit(crawler, site).audit.statuses == {"200": 1, "401": 1}


@on_sqlite
def test_a_stall_of_the_crawler_makes_no_page_slow(crawler, site):
    def stall(_):
        run.call(lambda: time.sleep(2.1))
        return good("stalled", "/slow")

    site["/"], site["/stalled"], site["/slow"] = good("home", "/stalled"), stall, good("slow", delay=1)
    run = crawler.start(site, audit=True)
    assert run.wait().audit.counts["slow_page"].total == 0
    assert crawler.column(site, "response_ms")["/slow"] > 300  # which takes more than one lap


@on_sqlite
def test_a_page_that_only_audits_find_is_not_the_original_of_one_of_the_sites(crawler, site):
    crawler.configure({"content": True})
    site.sitemap(["/"])
    site["/"], site["/draft"], site["/story"] = good("home", "/draft"), good("story"), good("story")
    audit(crawler, site)
    site.sitemap(["/", "/story"])
    crawler.crawl(site)
    assert crawler.column(site, "duplicate_of") == {"/": None, "/story": None, "/draft": site.url("/story")}

    site.sitemap(["/", "/story", "/draft"])
    crawler.crawl(site)
    assert crawler.column(site, "duplicate_of") == {"/": None, "/story": site.url("/draft"), "/draft": None}
