import shutil

import pytest

from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling import fetching
from lexicon_pipelines.crawling.writing import forget_site
from lexicon_pipelines.output.folder import SiteFolder
from lexicon_pipelines.store import duplicates, sites
from tests.support.articles import markup, paragraphs
from tests.support.crawler import on_sqlite
from tests.support.site import Reply, page, redirect
from tests.support.statements import before_each_statement

FROST = "\n".join(paragraphs("frost"))


@pytest.fixture(autouse=True)
def _with_content(crawler):
    crawler.configure({"content": True})


@pytest.fixture
def mirrored(crawler, new_site):
    """Return two crawled sites, of which the second has a copy of the first's page."""
    source, mirror = new_site(), new_site()
    source["/frost"] = article("frost")
    mirror["/copy"] = article("frost", menu="Mirror", ad="Buy hats")
    for site in (source, mirror):
        site.sitemap(list(site.routes))
        crawler.crawl(site)
    assert crawler.column(mirror, "duplicate_of") == {"/copy": source.url("/frost")}
    return source, mirror


def article(topic, headers=None, **furniture):
    return page("News", body=markup(paragraphs(topic), **furniture), headers=headers or {})


def test_the_text_outlasts_a_304_and_a_failure_and_moves_changed_at_only_when_it_differs(crawler, site):
    def refresh(reply):
        site["/frost"] = reply
        crawler.crawl(site)
        row = crawler.rows(site)["/frost"]
        return row["text"], row["changed_at"]

    site.sitemap(["/frost"])
    text, first = refresh(article("frost", {"ETag": '"1"'}))
    assert text == FROST
    assert refresh(Reply(status=304)) == (FROST, first)
    assert refresh(article("frost", menu="Start", ad="Buy hats")) == (FROST, first)
    text, second = refresh(article("seeds"))
    assert (text.splitlines(), second > first) == (paragraphs("seeds"), True)
    assert refresh(Reply(status=500))[0] == text


@on_sqlite
@pytest.mark.parametrize("change", ["another text", "content turned off"])
def test_a_duplicate_that_one_sites_crawl_changes_reaches_the_others_files(crawler, mirrored, change):
    source, mirror = mirrored
    mark = crawler.complete_through(mirror)
    if change == "another text":
        source["/frost"] = article("seeds")
    else:
        crawler.configure()
    crawler.crawl(source)

    row = crawler.rows(mirror)["/copy"]
    assert (row["duplicate_of"], row["similarity"], row["text"]) == (None, None, FROST)
    assert mark < row["changed_at"] <= crawler.complete_through(mirror)
    assert mirror.hits("/copy").total() == 1


@on_sqlite
def test_another_sites_deleted_files_are_not_brought_back(crawler, mirrored):
    source, mirror = mirrored
    shutil.rmtree(folder := SiteFolder(crawler.output, mirror.key).pages)
    source["/frost"] = article("seeds")
    crawler.crawl(source)
    assert not folder.exists()


@on_sqlite
def test_duplicates_of_a_forgotten_site_leave_the_files_at_the_next_write(crawler, database, mirrored):
    source, mirror = mirrored
    forget_site(database, source.key, database.read(sites.ids_by_key)[source.key])
    crawler.crawl(mirror, stages=[Stage.WRITE])
    assert crawler.column(mirror, "duplicate_of") == {"/copy": None}
    assert database.read(sites.with_stale_files) == []


def test_sites_that_are_crawled_together_agree_on_the_originals_in_their_files(crawler, new_site):
    together = [new_site() for _ in range(3)]
    for site in together:
        site["/frost"] = article("frost")
        site.sitemap(["/frost"])
    run = crawler.start(*together)
    run.wait()

    assert [result.error for result in run.results] == [None] * 3
    first, *later = sorted((crawler.rows(site)["/frost"] for site in together), key=lambda row: row["fetched_at"])
    assert [row["duplicate_of"] for row in (first, *later)] == [None, first["url"], first["url"]]


@on_sqlite
def test_long_texts_are_saved_a_few_at_a_time(crawler, site, monkeypatch):
    monkeypatch.setattr(fetching, "_TEXT_PER_TRANSACTION", len(FROST) + 1)
    sizes, replace = [], duplicates.replace_texts
    monkeypatch.setattr(duplicates, "replace_texts", lambda *given: (sizes.append(len(given[2])), replace(*given)))
    site.fill(9, body=markup(paragraphs("frost")))
    crawler.crawl(site)
    assert (sum(sizes), max(sizes)) in [(9, 1), (9, 2)]


@on_sqlite
def test_a_crawl_without_content_keeps_no_text_and_checks_no_duplicates(crawler, database, site):
    crawler.configure()
    site.fill(2, body=markup(paragraphs("frost")))
    statements = []

    def record(_connection, _cursor, statement, *_):
        statements.append(statement)

    with before_each_statement(record):
        crawler.crawl(site)
    assert {(row["text"], row["duplicate_of"]) for row in crawler.rows(site).values()} == {(None, None)}
    assert statements
    assert not [each for each in statements if "lexicon_link_checks" in each or "INTO lexicon_texts" in each]


@pytest.mark.parametrize("old_address", ["unlisted", 404, 410, "redirects"])
@pytest.mark.parametrize("is_copied_first", [False, True])
def test_a_moved_page_is_no_duplicate_of_its_old_address(crawler, site, old_address, is_copied_first):
    story = page("Frost", body=markup(paragraphs("frost")))
    site["/old"] = site["/new"] = story
    site.sitemap(["/old"])
    crawler.crawl(site)
    site.sitemap(["/old", "/new"])
    if is_copied_first:
        crawler.crawl(site)
        assert crawler.column(site, "duplicate_of")["/new"] == site.url("/old")

    if old_address == "unlisted":
        site.sitemap(["/new"])
    else:
        site["/old"] = redirect("/new") if old_address == "redirects" else Reply(status=old_address)
    crawler.crawl(site)

    of_old = site.url("/new") if old_address == "redirects" else None
    assert crawler.column(site, "duplicate_of") == {"/old": of_old, "/new": None}


@on_sqlite
def test_an_original_keeps_its_duplicates_through_an_error_and_gets_them_back_when_it_returns(crawler, mirrored):
    first, second = mirrored
    [(path, story)] = [(path, reply) for path, reply in first.routes.items() if not path.endswith((".xml", ".txt"))]
    originals = []
    for reply in (Reply(status=403), Reply(status=404), story):
        first[path] = reply
        crawler.crawl(first, full=True)
        originals += crawler.column(second, "duplicate_of").values()
    assert originals == [first.url(path), None, first.url(path)]
