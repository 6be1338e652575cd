import gzip
import random

import pytest

from tests.support.crawler import on_sqlite, titles
from tests.support.site import Reply, page, redirect, text
from tests.support.walls import CHALLENGE, WALLS

pytestmark = on_sqlite

BLOCKED = Reply(CHALLENGE.body, 503)


def outcomes(crawler, site):
    return [(row["status"], row["error_kind"], row["http_status"]) for row in crawler.rows(site).values()]


def test_a_wall_fails_its_row_once_keeps_the_values_and_is_asked_for_again(crawler, site):
    walls = [replies[0] for replies in WALLS.values()] + [BLOCKED]
    crawler.configure({"store_html": True})
    paths = site.fill(len(walls), lastmod="2024-01-01")
    crawler.crawl(site)
    site.routes |= dict(zip(paths, walls, strict=True))
    site.requests.clear()

    crawler.crawl(site, full=True)
    assert outcomes(crawler, site) == [("failed", "bot_wall", wall.status) for wall in walls]
    assert crawler.column(site, "title") == titles(len(walls))
    assert site.hits() == dict.fromkeys(["/robots.txt", "/sitemap.xml", *paths], 1)
    assert [b"<title>Page" in file.read_bytes() for file in crawler.output.rglob("*.html")] == [True] * len(walls)

    site.fill(len(walls), lastmod="2024-01-01")
    crawler.crawl(site)
    assert set(outcomes(crawler, site)) == {("done", None, 200)}


@pytest.mark.parametrize("wall", [CHALLENGE, BLOCKED], ids=["200", "503"])
def test_a_walled_site_is_given_up_early(crawler, site, wall):
    paths = site.fill(300)
    site.routes |= {path: wall for number, path in enumerate(paths) if number % 4}
    result = crawler.start(site).wait()
    assert result.error.startswith("the site blocks crawlers: a bot wall (Cloudflare) answered for 21 of the last")
    assert ("allowing its user agent" in result.error, result.retryable) == (True, False)
    assert len(site.hits("/p/")) < 80


def test_a_walled_section_does_not_stop_this_crawl_or_the_next(crawler, site):
    site.routes |= dict.fromkeys(site.fill(100, lastmod="2024-01-01")[50:80], BLOCKED)
    for _ in range(2):
        crawler.crawl(site)
        assert list(crawler.column(site, "error_kind").values()) == [None] * 50 + ["bot_wall"] * 30 + [None] * 20


@pytest.mark.parametrize(("path", "wall"), [("/robots.txt", BLOCKED), ("/sitemap.xml", CHALLENGE)])
def test_a_wall_before_the_pages_is_named(crawler, site, path, wall):
    site.fill(1)
    site[path] = wall
    assert f"{site.url(path)}: blocked by a bot wall (Cloudflare)" in crawler.start(site).wait().error
    assert site.hits()[path] == 1


def test_responses_that_are_not_the_page(crawler, site):
    padded = f"<title>Page not found</title><!-- {random.Random(1).randbytes(20_000).hex()} -->"
    replies = {
        "/gone": (page("Page not found"), ("failed", "soft_404", 200)),
        "/packed": (Reply(gzip.compress(padded.encode())), ("failed", "soft_404", 200)),
        "/old/item": (redirect("/"), ("failed", "soft_404", 200)),
        "/members": (redirect("/login"), ("failed", "login", 200)),
        "/staff": (redirect("/sso"), ("failed", "login", 401)),
        "/account": (redirect("/signin"), ("failed", "login", 301)),
        "/part": (page("Part", status=206), ("failed", "http", 206)),
        "/later": (Reply(status=202), ("failed", "http", 202)),
        "/index.html": (redirect("/"), ("done", None, 200)),
    }
    site.routes |= {"/": page("Home"), "/login": page("Sign in"), "/sso": Reply(status=401)}
    site.routes |= {path: reply for path, (reply, _) in replies.items()}
    site["/robots.txt"] = text("User-agent: *\nDisallow: /signin")
    site.sitemap({path: {"lastmod": "2024-01-01"} for path in replies})
    crawler.crawl(site)
    assert outcomes(crawler, site) == [outcome for _, outcome in replies.values()]
    assert set(crawler.column(site, "title").values()) == {None, "Home"}

    for due in (replies.keys() - {"/index.html"}, {"/part", "/later"}):  # the others wait after their second failure
        site.requests.clear()
        crawler.crawl(site)
        assert site.hits().keys() & replies.keys() == due


def test_a_range_that_the_user_asks_for_is_the_page(crawler, site):
    crawler.configure({"headers": {"Range": "bytes=0-999"}})
    site.fill(1, status=206)
    crawler.crawl(site)
    assert crawler.column(site, "title") == titles(1)


def test_a_304_does_not_bring_back_a_page_that_is_gone(crawler, site):
    site.fill(1, headers={"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"})
    crawler.crawl(site)
    site["/p/0"] = page("Not found")
    crawler.crawl(site)
    site.fill(1, lastmod="2025-01-01")
    site["/p/0"] = lambda request: Reply(status=304) if request.headers["If-Modified-Since"] else page("Not found")
    crawler.crawl(site)
    assert outcomes(crawler, site) == [("failed", "soft_404", 200)]


@pytest.mark.parametrize(
    ("etag", "sent"), [('"5f-gzip"', '"5f-gzip", "5f"'), ('W/"5f-br"', 'W/"5f-br", W/"5f"'), ('"5f"', '"5f"')]
)
def test_an_etag_is_also_sent_without_its_encoding(crawler, site, etag, sent):
    site.fill(1, headers={"ETag": etag})
    crawler.crawl(site)
    crawler.crawl(site)
    assert site.requests[-1].headers["If-None-Match"] == sent
