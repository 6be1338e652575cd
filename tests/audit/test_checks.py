"""Each check, on a site that has its fault beside the healthy things that look most like it."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import update

from lexicon_pipelines.store.audit_models import PageFactsRow, TargetRow
from lexicon_pipelines.store.models import PageRow, SitemapRow
from tests.support.audited_sites import IMAGE, NOINDEX, canonical, good, hreflang, status
from tests.support.crawler import on_sqlite
from tests.support.site import Reply, page, redirect, text
from tests.support.walls import CHALLENGE

pytestmark = on_sqlite

LOGIN = good("Log in", head=NOINDEX, body='<form><input type="password"></form>')


def test_a_healthy_site_has_no_finding(auditor):
    languages = hreflang(en="/en/", de="/de/", x_default="/")
    links = ("/", "/blog/", "/shop?size=1&amp;colour=2", "/account", "/logout", "/latest", "/private/x", "/cart")
    links += ("/checkout", "/like")
    pages = {
        "/": redirect("/en/", 302),
        "/en/": good("Acme", *links, "/de/", "#top", "mailto:a@b.test", head=languages, body='<img src="/i.png">'),
        "/de/": good("Start", "/en/", title="Acme", head=languages, language="de"),
        "/blog/": good("Blog", "/blog/page/2/", "/post?utm_source=blog#part", head=canonical("/blog/")),
        "/blog/page/2/": good("Blog", "/post?print=1", topic="older"),
        "/post": good("Post", head=canonical("/post?utm_medium=x"), body='<h2 id="part">Part</h2>'),
        "/post?print=1": good("Post", head=canonical("/post")),
        "/shop?colour=2&size=1": good("Shop", head=canonical("/shop?size=1&amp;colour=2")),
        "/account": redirect("/login?next=/account", 302),
        "/login?next=/account": LOGIN,
        "/logout": redirect("/en/", 302),
        "/latest": redirect("/post", 302),
        "/checkout": redirect("/en/", 302),
        "/like": Reply(status=204),
        "/cart": page("", head=NOINDEX),
        "/i.png": IMAGE,
    }
    auditor.audit(pages, ["/", "/en/", "/de/", "/blog/", "/post", "/shop?colour=2&size=1"])
    assert auditor.rows() == []
    assert (auditor.summary.left_out, auditor.summary.gaps) == ({}, [])


def test_broken_link(auditor):
    broken = {f"/{code}": status(code) for code in (400, 404, 410, 500, 502, 504)}
    broken |= {"/soft": page("Page not found"), "/via": redirect("/404"), "/sent-home": redirect("/")}
    unclear = {f"/{code}": status(code) for code in (401, 403, 429, 451, 503, 999)}
    unclear |= {"/wall": replace(CHALLENGE, status=404), "/private": status(404), "/cut": Reply(drops_connection=True)}
    auditor.audit(broken | unclear | {"/a": good("a", "/lost.zip", "/lost.zip#again")})
    assert auditor.found("broken_link") == [*(("/", path) for path in sorted(broken)), ("/a", "/lost.zip")]
    assert ("/a", "HTTP 404 Not Found (“More”)") in auditor.found("broken_link", "detail")


def test_links_to_other_sites_are_broken_only_if_asked_and_never_detours(auditor, new_site):
    other, closed = new_site(), new_site()
    closed.close()
    other.routes |= {"/old": redirect("/mid"), "/mid": redirect("/new"), "/new": page(""), "/loop": redirect("/loop")}
    links = [*map(other.url, ("/dead", "/old", "/loop")), closed.url("/")]
    auditor.audit({"/": good("home", *links, "/go"), "/go": redirect(other.url("/old"))})
    assert auditor.rows() == []
    auditor.run(check_external=True)
    assert {(row["check"], row["related_url"]) for row in auditor.rows()} == {
        ("broken_link", other.url("/dead")),
        ("broken_link", closed.url("/")),
    }


def test_a_host_is_gone_only_if_the_resolver_says_so_and_it_has_answered_nothing(auditor, new_site):
    other = new_site()
    auditor.audit({"/": good("home", other.url("/a"), "/own.zip")}, check_external=True)
    failed = update(TargetRow).values(http_status=None, final_url=None, error_kind="dns")
    for cause, expected in [
        ("Name or service not known", [("/", other.url("/a"))]),
        ("Temporary failure in name resolution", []),
        ("no answer in 30 s", []),
    ]:
        auditor.check_again_after(failed.values(error=f"cannot find the host 127.0.0.1: {cause}"))
        assert auditor.found("broken_link") == expected


def test_broken_image(auditor):
    images = "".join(f'<img src="/{name}.png" alt="{name}">' for name in ("lost", "here", "moved", "guarded"))
    pages = {"/here.png": IMAGE, "/moved.png": redirect("/here.png"), "/guarded.png": status(403)}
    auditor.audit({"/": good("home", body=images), **pages})
    assert auditor.found("broken_image") == [("/", "/lost.png")]
    assert len(auditor.rows()) == 1


def test_each_fault_of_a_listed_url_is_one_finding(auditor):
    pages = {
        "/dead": status(404),
        "/busy": status(429),
        "/to-dead": redirect("/dead"),
        "/hidden": good("hidden", head=NOINDEX),
        "/hidden.pdf": Reply(b"%PDF-", headers={"X-Robots-Tag": "noindex"}, content_type="application/pdf"),
        "/for-one-bot": good("bot", headers={"X-Robots-Tag": "otherbot: noindex"}),
        "/to-hidden": redirect("/hidden"),
        "/private/a": good("private"),
        "/to-private": redirect("/private/a", 302),
        "/own": good("own", head=canonical("/own")),
        "/copy": good("own", head=canonical("/own")),
        "/to-copy": redirect("/copy"),
    }
    auditor.audit(pages | {"/unlisted": good("unlisted", "/private/b", "/gone", head=NOINDEX)}, ["/", *pages])
    assert auditor.found("sitemap_url_broken") == [("/dead", "/sitemap.xml"), ("/to-dead", "/sitemap.xml")]
    assert auditor.found("sitemap_url_noindex") == [("/hidden", "/sitemap.xml"), ("/hidden.pdf", "/sitemap.xml")]
    assert auditor.found("sitemap_url_blocked") == [("/private/a", "/sitemap.xml")]
    assert auditor.found("sitemap_url_not_canonical") == [("/copy", "/own")]
    assert auditor.found("sitemap_url_redirects") == [
        ("/to-copy", "/copy"),
        ("/to-hidden", "/hidden"),
        ("/to-private", "/private/a"),
    ]


def test_a_feed_is_not_held_to_the_rules_of_sitemaps(auditor, site):
    site["/feed"] = Reply(f"<rss><channel><item><link>{site.url('/old')}</link></item></channel></rss>")
    head = '<link rel="alternate" type="application/rss+xml" href="/feed">'
    auditor.audit({"/": good("home", "/new", head=head), "/old": redirect("/new"), "/new": good("new")})
    assert site.hits("/old")
    assert auditor.rows() == []


def test_sitemap_invalid(auditor, site):
    files = {
        "/cut.xml": Reply(f"<urlset><url><loc>{site.url('/')}</loc></url><url><lo"),
        "/html.xml": good("a page"),
        "/bad-entry.xml": Reply(f"<urlset><url><loc>{site.url('/')}</loc></url><url><loc>null</loc></url></urlset>"),
        "/lost.xml": status(404),
    }
    site.routes |= files | {"/busy.xml": status(503)}
    site.sitemap(["/"], at="/good.xml")
    site.index([*files, "/busy.xml", "/good.xml"])
    auditor.audit({})
    assert auditor.paths("sitemap_invalid") == sorted(files)


def test_a_sitemap_may_be_as_large_as_the_protocol_allows(auditor, site):
    auditor.audit({}, ["/"])
    [stored] = auditor.database.read(lambda connection: connection.execute(SitemapRow.__table__.select()).all())
    assert stored.size_bytes == len(site.routes["/sitemap.xml"].body)
    for urls, size, expected in [
        (50_000, 50 * 2**20, []),
        (50_001, 1, ["it lists 50,001 URLs, and the limit is 50,000"]),
        (1, 51 * 2**20, ["it has 51.0 MB, and the limit is 50"]),
    ]:
        auditor.check_again_after(update(SitemapRow).values(url_count=urls, size_bytes=size))
        assert [row["detail"] for row in auditor.rows()] == expected


def test_a_site_that_fails_at_a_guessed_path_has_no_invalid_sitemap(auditor, site):
    site["/sitemap.xml"] = status(500)
    assert auditor.audit({}).rows() == []


def test_redirects(auditor, site):
    def with_cookie(request):
        is_known = "cookie" in request.headers
        return good("shop") if is_known else Reply(status=302, headers={"Location": "/shop", "Set-Cookie": "a=1"})

    site.routes |= {"/pong": redirect("/ping"), "/hop": redirect("/end"), "/end": good("end"), "/docs/": good("docs")}
    pages = {"/ping": redirect("/pong"), "/twice": redirect("/hop"), "/docs": redirect("/docs/", 308)}
    auditor.audit(pages | {"/shop": with_cookie, "/now": redirect("/end", 307), "/app": redirect("app://open")})
    assert auditor.paths("redirect_loop") == ["/ping"]
    assert auditor.found("redirect_chain") == [("/twice", "/end")]
    assert auditor.found("link_to_redirect") == [("/", "/docs"), ("/", "/twice")]
    assert len(auditor.rows()) == 4


def test_redirects_to_a_home_page_are_redirects_too(auditor, site):
    site.routes |= {"/hop": redirect("/de"), "/de": good("de")}
    auditor.audit({"/twice": redirect("/hop")})
    assert auditor.found("redirect_chain") == [("/twice", "/de")]
    assert auditor.found("link_to_redirect") == auditor.found("broken_link") == [("/", "/twice")]


def test_an_image_or_a_listed_page_is_broken_even_if_it_leads_home_only_for_now(auditor):
    pages = {"/listed": redirect("/", 302), "/i.png": redirect("/", 302)}
    auditor.audit({"/": good("home", body='<img src="/i.png">'), **pages}, ["/", "/listed"])
    assert (auditor.paths("sitemap_url_broken"), auditor.found("broken_image")) == (["/listed"], [("/", "/i.png")])


def test_a_download_that_redirects_for_now_is_linked_rightly(auditor, site):
    site["/v2.zip"] = Reply(b"PK", content_type="application/zip")
    auditor.audit({"/latest.zip": redirect("/v2.zip", 302), "/old.zip": redirect("/v2.zip")})
    assert auditor.found("link_to_redirect") == [("/", "/old.zip")]


def test_what_a_page_lacks_is_reported_once_where_it_is_to_be_mended(auditor, new_site, site):
    bare, live = Reply("<p>Text</p>"), new_site()
    site["/new"] = bare
    live["/bare"] = bare
    pages = {
        "/bare": bare,
        "/old": redirect("/new"),
        "/older": redirect("/new"),
        "/preview": Reply(f"{canonical(live.url('/preview'))}<p>Text</p>"),
        "/away": redirect(live.url("/bare")),
        "/bare?print": Reply(f"{canonical('/bare')}<p>Text</p>"),
        "/widget": Reply(f"{NOINDEX}<p>Text</p>"),
        "/notes": text("Text"),
    }
    auditor.audit(pages)
    for check in ("title_missing", "description_missing", "h1_missing"):
        assert auditor.paths(check) == ["/bare", "/new", "/preview"]


def test_canonical_broken(auditor):
    targets = {
        "dead": status(404),
        "moved": redirect("/fine"),
        "hidden": good("h", head=NOINDEX + canonical("/hidden")),
    }
    targets |= {"fine": good("fine"), "busy": status(503), "private": status(404)}
    pages = {f"/of-{name}": good(f"of {name}", head=canonical(f"/{name}")) for name in targets}
    pages["/hidden?step=2"] = good("h", head=NOINDEX + canonical("/hidden"))
    auditor.audit(pages | {f"/{name}": reply for name, reply in targets.items()})
    assert auditor.found("canonical_broken", "detail") == [
        ("/of-dead", "HTTP 404 Not Found"),
        ("/of-hidden", "it is noindex"),
        ("/of-moved", "it redirects to /fine"),
    ]


def test_hreflang_no_return(auditor, new_site):
    others = {"de": "/de", "fr": "/fr", "it": "/it", "es": "/es", "nl": new_site().url("/nl"), "x_default": "/choose"}
    head = hreflang(en="/en", **others)
    pages = {
        "/en": good("en", head=head),
        "/en?sort=1": good("en", head=head + canonical("/en")),
        "/de": good("de", head=hreflang(x_default="/en", en="/english")),
        "/english": redirect("/en"),
        "/fr": good("fr", head=hreflang(fr="/fr")),
        "/es": status(503),
        "/choose": good("choose"),
    }
    assert auditor.audit(pages).found("hreflang_no_return") == [("/en", "/fr"), ("/en", "/it")]


def test_not_in_sitemap(auditor, site):
    site.routes |= {"/new": good("new"), "/renamed": good("renamed")}
    pages = {
        "/missed": good("missed"),
        "/old": redirect("/new"),
        "/listed-as": redirect("/renamed"),
        "/hidden": good("hidden", head=NOINDEX),
        "/list": good("list"),
        "/list?page=2": good("list 2"),
        "/list?sort=1": good("list", head=canonical("/list")),
        "/notes": text("Text"),
        "/dead": status(404),
    }
    assert auditor.audit(pages, ["/", "/list", "/listed-as"]).paths("not_in_sitemap") == ["/missed", "/new"]


def test_orphan(auditor):
    nofollow = '<a rel="nofollow" href="/nofollow">More</a>'
    pages = {
        "/": good("home", "/old", "/item?from=home", body=nofollow, head=hreflang(de="/de")),
        "/alone": good("alone", "/alone", "/alone?print", "/child", head=hreflang(de="/allein")),
        "/allein": good("allein", head=hreflang(en="/alone")),
        "/dead": status(404),
        **{path: good(path) for path in ("/new", "/item", "/nofollow", "/child", "/de")},
    }
    variants = {
        f"{path}?{query}": good(path, head=canonical(path))
        for path, query in [("/alone", "print"), ("/item", "from=home")]
    }
    auditor.audit(pages | variants | {"/old": redirect("/new")}, list(pages))
    assert auditor.paths("orphan") == ["/allein", "/alone"]


def test_lastmod_wrong(auditor):
    soon = (datetime.now(UTC) + timedelta(hours=14)).date()
    dates = {
        "/future": "2099-01-01",
        "/east": soon,
        "/stale": "2024-01-01",
        "/kept": "2024-01-01",
        "/same": "2024-01-01",
    }
    listed = {path: {"lastmod": date} for path, date in dates.items()} | {"/undated": {}}
    auditor.audit({path: good(path) for path in listed}, listed)
    assert auditor.found("lastmod_wrong", "detail") == [("/future", "2099-01-01 is in the future")]
    pages = {path: good(path, topic=f"more of {path}") for path in ("/stale", "/kept", "/undated")}
    auditor.audit(pages, listed | {"/kept": {"lastmod": "2024-02-01"}})
    assert auditor.paths("lastmod_wrong") == ["/future", "/stale"]


def test_broken_anchor(auditor):
    fine = ("here", "named", "caf%C3%A9", "café", "100%25", "%FF", "usage", "", "top", "TOP", "0", "L3-L9")
    fine += (":~:text=word", "here:~:text=word", "/route", "!/route", "tab=2")
    body = '<p id="here"></p><a name="named"></a><p id="café"></p><p id="100%"></p><p id="%FF"></p>'
    links = [f"/doc#{fragment}" for fragment in (*fine, "gone", "Here")]
    pages = {
        "/": good("home", *links, "#own", "/old#here", "/old#lost", "/dead#x", "/notes#x"),
        "/doc": good("doc", body=body + '<p id="user-content-usage"></p>'),
        "/old": redirect("/doc"),
        "/notes": text("Text"),
    }
    expected = ["/#own", "/doc#Here", "/doc#gone", "/old#lost"]
    assert auditor.audit(pages).found("broken_anchor") == [("/", target) for target in expected]


def test_mixed_content(auditor, site):
    auditor.audit({"/": good("home", body='<img src="/i.png">'), "/i.png": IMAGE})
    assert auditor.rows() == []
    auditor.check_again_after(update(PageFactsRow).values(insecure_urls=[site.url("/a.js"), site.url("/b.css")]))
    assert auditor.found("mixed_content") == [("/", "/a.js"), ("/", "/b.css")]


def test_duplicates(auditor):
    regions = hreflang(en_us="/us", en_gb="/uk", x_default="/")
    pages = {
        **{path: good("twin", head=hreflang(x_default="/")) for path in ("/a", "/a/", "/b")},
        "/old": redirect("/a"),
        "/hidden": good("twin", head=NOINDEX),
        "/a?print": good("twin", head=canonical("/a")),
        **{path: good("region", head=regions) for path in ("/us", "/uk")},
        "/de": good("Zwilling", title="twin", language="de"),
        **{path: good("list", topic=path) for path in ("/list", "/list?page=2", "/list/page/3/")},
        **{path: good(path, title="", description="") for path in ("/blank", "/empty")},
    }
    auditor.audit(pages)
    for check in ("title_duplicate", "description_duplicate", "content_duplicate"):
        assert auditor.found(check) == [("/a", "/a/"), ("/a/", "/a"), ("/b", "/a")], check


def test_near_duplicates_count_with_the_setting_content(auditor):
    original = good("story")
    edited = replace(original, body=original.body.replace("</p>", " Updated.</p>"))
    auditor.audit({"/a": original, "/b": edited, "/c": good("other")})
    assert auditor.paths("content_duplicate") == []
    assert auditor.run({"content": True}).found("content_duplicate") == [("/a", "/b"), ("/b", "/a")]


def test_structured_data_invalid(auditor):
    blocks = {"/cut": '{"@type": "Article", "headline": ', "/whole": '{"@type": "Article"}', "/empty": " "}
    script = '<script type="application/ld+json">{}</script>'
    auditor.audit({path: good(path, head=script.format(block)) for path, block in blocks.items()})
    assert auditor.paths("structured_data_invalid") == ["/cut"]


def test_deep_page(auditor):
    pages = {f"/{depth}": good(f"level {depth}", f"/{depth + 1}") for depth in (1, 2, 3)}
    pages |= {
        "/": good("home", "/1", "/near"),
        "/4": redirect("/four"),
        "/four": good("four", "/five", "/near", "/four?page=2", "/hidden"),
        "/hidden": good("hidden", head=NOINDEX),
        **{path: good(path) for path in ("/five", "/near", "/four?page=2", "/orphan")},
    }
    auditor.audit(pages, ["/orphan"])
    assert auditor.found("deep_page", "detail") == [("/five", "5 clicks from the start")]
    assert (auditor.summary.depths, auditor.summary.unreached) == ([1, 2, 1, 1, 1, 3], 1)


def test_slow_page(auditor, site):
    site["/new"] = good("new")
    auditor.audit({"/slow": good("slow"), "/old": redirect("/new")})
    auditor.check_again_after(update(PageRow).values(response_ms=2000))
    assert auditor.paths("slow_page") == []
    auditor.check_again_after(update(PageRow).where(PageRow.url != site.url("/")).values(response_ms=2340))
    assert auditor.found("slow_page", "detail") == [("/slow", "2.3 s")]
    assert auditor.summary.response_ms == [(100, 0), (200, 0), (500, 0), (1000, 0), (2000, 1), (None, 2)]
