"""What an audit leaves out, ignores, and calls new or fixed."""

import pytest
from sqlalchemy import update

from lexicon_pipelines.audit.checks import CHECKS
from lexicon_pipelines.audit.results import Counts
from lexicon_pipelines.store.models import PageRow
from tests.support.audited_sites import IMAGE, good, status
from tests.support.crawler import on_sqlite
from tests.support.site import Reply, redirect


def test_a_second_audit_knows_what_is_new_and_what_is_fixed(auditor):
    first = auditor.audit({"/a": good("a", "/x"), "/b": good("b", "/y"), "/c": good("c")}, ["/a"]).summary
    assert (first.counts["broken_link"], first.previous_audit_at) == (Counts(total=2), None)

    second = auditor.audit({"/a": good("a", "/x"), "/b": good("b"), "/c": good("c", "/z")}).summary
    assert second.counts["broken_link"] == Counts(total=2, new=1, fixed=1)
    assert second.previous_audit_at == first.audited_at
    assert auditor.found("broken_link", "first_seen_at") == [("/a", first.audited_at), ("/c", second.audited_at)]
    assert auditor.found("broken_link", fixed=True) == [("/b", "/y")]

    auditor.check_again_after(update(PageRow).values(author="a crawl that is resumed runs its checks again"))
    assert auditor.summary == second
    assert auditor.run().summary.counts["broken_link"] == Counts(total=2)


@on_sqlite
def test_findings_are_sorted_by_check_then_by_target(auditor, site):
    auditor.audit({"/b": good("b", "/y", "/x", title=""), "/a": good("a", "/y", description="")})
    assert [(row["severity"], row["url"], row["related_url"]) for row in auditor.rows()] == [
        ("error", site.url("/b"), site.url("/x")),
        ("error", site.url("/a"), site.url("/y")),
        ("error", site.url("/b"), site.url("/y")),
        ("error", site.url("/b"), None),
        ("notice", site.url("/a"), None),
    ]
    assert [*auditor.summary.counts] == [each.name for each in CHECKS if each.name not in auditor.summary.left_out]


@on_sqlite
def test_a_finding_that_is_out_of_sight_is_neither_fixed_nor_new_when_it_returns(auditor, site):
    pages = {"/a": good("a", "/x", title=""), "/b": good("b", "/y"), "/y": status(404), "/e": good("e", title="")}
    pages |= {"/c": good("c", title="Twin"), "/d": good("d", title="Twin")}
    first = auditor.audit(pages, ["/", *pages]).rows()
    assert len(first) == 8

    site.routes |= {"/a": status(503), "/y": status(429), "/d": status(403), "/e": status(500)}
    auditor.run()
    assert auditor.rows(fixed=True) == []
    assert {row["url"] for row in auditor.rows()} & {site.url(path) for path in ("/a", "/b", "/c", "/y")} == set()

    assert auditor.audit(pages).rows() == first


@on_sqlite
def test_an_outside_link_is_fixed_without_a_request_only_by_its_removal(auditor, new_site):
    dead = new_site().url("/dead")
    auditor.audit({"/a": good("a", dead), "/b": good("b", dead)}, check_external=True)
    auditor.audit({"/a": good("a", dead), "/b": good("b")})
    assert (auditor.rows(), auditor.found("broken_link", fixed=True)) == ([], [("/b", dead)])


@on_sqlite
def test_removing_a_page_or_an_entry_fixes_its_findings(auditor):
    untitled = {path: good(path, title="") for path in ("/unlinked", "/gone", "/moved")}
    auditor.audit(untitled, ["/", "/dead"])
    auditor.audit({"/gone": status(410), "/moved": redirect("/new"), "/new": good("new")}, ["/"])
    assert auditor.paths("title_missing", fixed=True) == sorted(untitled)
    assert auditor.paths("sitemap_url_broken", fixed=True) == ["/dead"]


@on_sqlite
@pytest.mark.parametrize("options", [{"max_pages": 1}, {"exclude": ("^/a",)}, {"seed": "/b/"}])
def test_an_audit_of_a_part_claims_no_orphan_and_fixes_nothing_elsewhere(auditor, options):
    pages = {"/": good("home", "/a", "/b/"), "/a": good("a", "/b/c", title=""), "/b/": good("b"), "/b/c": good("c")}
    auditor.audit(pages | {"/a/orphan": good("orphan")}, [*pages, "/a/orphan", "/a/dead"])
    assert len(auditor.rows()) == 3
    auditor.run(**options)
    assert set(auditor.summary.left_out) == {"orphan", "deep_page"}
    assert auditor.rows() == auditor.rows(fixed=True) == []


@on_sqlite
def test_a_page_that_could_not_be_read_may_link_to_any_other(auditor, site):
    auditor.audit({"/": good("home", "/hub"), "/hub": status(503), "/leaf": good("leaf")}, ["/", "/leaf"])
    assert set(auditor.summary.left_out) == {"orphan", "deep_page"}
    cause = f"{site.url('/hub')} (HTTP 503 Service Unavailable)"
    assert auditor.summary.gaps == [f"One URL could not be read, and was not judged: {cause}."]


@on_sqlite
def test_the_checks_of_coverage_need_all_the_sitemaps(auditor, site):
    auditor.audit({"/a": good("a")})
    assert auditor.summary.left_out == dict.fromkeys(("not_in_sitemap", "orphan"), "No sitemap lists any page.")
    site.index(["/one.xml", "/two.xml"])
    site.sitemap(["/"], at="/one.xml")
    site["/two.xml"] = status(503)
    reason = "The sitemaps were not read in full."
    assert auditor.run().summary.left_out == dict.fromkeys(("not_in_sitemap", "orphan"), reason)


@on_sqlite
def test_a_page_keeps_its_finding_when_its_twin_changes(auditor):
    auditor.audit({path: good(path, title="Twin") for path in ("/b", "/c")})
    auditor.audit({path: good(path, title="Twin") for path in ("/a", "/b", "/c")})
    assert auditor.summary.counts["title_duplicate"] == Counts(total=3, new=1)


@on_sqlite
def test_a_304_keeps_a_pages_findings_and_does_not_show_it_to_be_quick(auditor, site):
    page = good("a", "/x", headers={"ETag": '"1"'})
    auditor.audit({"/a": lambda request: Reply(status=304) if "if-none-match" in request.headers else page})
    auditor.check_again_after(update(PageRow).where(PageRow.url == site.url("/a")).values(response_ms=9000))
    summary = auditor.run().summary
    assert any("if-none-match" in request.headers for request in site.requests)
    assert summary.counts["broken_link"] == Counts(total=1)
    assert auditor.rows(fixed=True) == []
    assert summary.statuses == {"200": 2, "404": 1}


@on_sqlite
def test_ignored_findings_are_counted_and_are_not_fixed(auditor):
    first = auditor.audit({path: good(path, "/x", title="") for path in ("/caf%C3%A9/a", "/b")}).rows()
    ignore = ["title_missing", {"check": "broken_link", "paths": ["^/café/"]}]
    summary = auditor.run({"audit": {"ignore": ignore}}).summary
    assert [row["check"] for row in auditor.rows()] == ["broken_link"]
    assert auditor.found("broken_link") == [("/b", "/x")]
    assert (summary.ignored, summary.left_out["title_missing"]) == (3, "It is in audit.ignore.")
    assert auditor.rows(fixed=True) == []
    assert auditor.run().rows() == first


@on_sqlite
def test_the_figures(auditor, new_site, site):
    site["/i.png"] = IMAGE
    pages = {"/a": good("a", new_site().url("/"), body='<img src="/i.png">'), "/old": redirect("/a", 308)}
    summary = auditor.audit(pages | {"/dead": status(404), "/soft": redirect("/"), "/private": good("p")}).summary
    assert (summary.pages, summary.links, summary.targets) == (5, 7, 1)
    assert summary.statuses == {"200": 2, "301": 1, "308": 1, "404": 1}
    assert sum(pages for _, pages in summary.response_ms) == 5
