import re
import shutil
import subprocess
import sys
from uuid import UUID

import pytest

from lexicon_pipelines import LexiconError, chunk_updates, read_table
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling.writing import forget_site
from lexicon_pipelines.store import datasets, discovery, sites
from tests.support.articles import paragraphs
from tests.support.crawler import Crawler, on_sqlite
from tests.support.site import Reply, page, redirect, text
from tests.support.walls import CHALLENGE

pytestmark = [on_sqlite, pytest.mark.filterwarnings("error:.*(belong to|lists) no page")]


def article(topic):
    return page("Guide", body="<main>" + "".join(f"<p>{line}</p>" for line in paragraphs(topic, 120)) + "</main>")


def publish(crawler, site, count=3, **options):
    """Crawl a new site, and return its ids by path."""
    crawler.configure({"chunks": {"max_chars": 400}})
    paths = site.fill(count)
    for path in paths:
        site[path] = article(path)
    crawler.crawl(site, **options)
    return ids_by_path(site)


def ids_by_path(site):
    chunks = read_table("chunks", site.key)
    return {url.removeprefix(site.origin): list(rows.chunk_id) for url, rows in chunks.groupby("url")}


def flat(ids):
    return [each for found in ids.values() for each in found]


def moves(known, *site, **place):
    updates = chunk_updates(known, *(each.key for each in site), **place)
    return list(updates.add.chunk_id), updates.remove, updates.unknown


def test_only_pages_that_were_edited_emptied_or_are_gone_move(crawler, site, monkeypatch):
    monkeypatch.setattr(discovery, "SEGMENT_ROWS", 6)
    monkeypatch.setattr(datasets, "_TEXT_BYTES_IN_A_PART", 1500)
    before = publish(crawler, site, 13)
    assert chunk_updates([], site.key).add.equals(read_table("chunks", site.key))
    assert moves(flat(before), site) == ([], [], [])

    site["/p/0"], site["/p/1"], site["/p/2"] = article("edited"), Reply(status=404), Reply(status=410)
    site["/p/3"], site["/p/4"] = page("Blank"), page("Bare", body="<main><h1>Bare</h1></main>")
    site["/p/5"] = page("Page not found", body="<h1>Page not found</h1>")
    site["/p/6"], site["/p/7"], site["/p/8"] = Reply(status=503), CHALLENGE, Reply(drops_connection=True)
    site["/p/11"] = Reply(b"\x89PNG", content_type="image/png")
    site["/p/12"] = Reply(b"%PDF-1.4", content_type="application/pdf")  # which is not read, with `pdf` off
    site.sitemap([path for path in before if path != "/p/10"])
    crawler.crawl(site, full=True)

    add, remove, unknown = moves(flat(before), site)
    assert (add, unknown) == (ids_by_path(site)["/p/0"], [])
    assert sorted(remove) == sorted(each for number in (0, 1, 2, 4, 5, 10, 11) for each in before[f"/p/{number}"])


@pytest.mark.parametrize("is_reset", [False, True])
@pytest.mark.parametrize(
    ("reply", "is_gone"), [(Reply(status=503), False), (CHALLENGE, False), (Reply(status=410), True)]
)
def test_a_whole_site_leaves_the_index_only_if_it_is_gone(crawler, site, tmp_path, reply, is_gone, is_reset):
    before = publish(crawler, site)
    for path in before:
        site[path] = reply
    second = Crawler(Environment(home=tmp_path / "new")) if is_reset else crawler
    second.settings = crawler.settings
    second.start(site, full=True, output=crawler.output).wait()
    assert set(crawler.column(site, "status").values()) == {"failed"}
    assert moves(flat(before), site) == moves(flat(before)) == ([], flat(before) if is_gone else [], [])


@pytest.mark.parametrize("outage", [Reply(status=503), Reply(drops_connection=True)])
def test_a_page_that_was_gone_before_an_outage_leaves_the_index(crawler, site, outage):
    before = publish(crawler, site)
    site["/p/0"] = Reply(status=404)
    crawler.crawl(site, full=True)
    site["/p/0"] = site["/p/1"] = outage
    crawler.crawl(site, full=True)
    assert moves(flat(before), site) == ([], before["/p/0"], [])


def test_an_outage_that_is_served_with_200_removes_nothing(crawler, site):
    before = publish(crawler, site, 6)
    working = dict(site.routes)
    site["/p/0"] = page("Down for maintenance", body="<h1>Down for maintenance</h1><p>We will be back soon.</p>")
    site["/p/1"], site["/p/2"], site["/p/3"] = Reply(b""), text(""), page("Guide", body='<div id="root"></div>')
    site["/p/4"] = page(
        "App", body='<noscript>You need to enable JavaScript to run this app.</noscript><div id="root">'
    )
    crawler.crawl(site, full=True)
    assert moves(flat(before), site) == ([], [], [])
    row = read_table("pages", site.key).set_index("url").loc[site.url("/p/0")]
    assert (row.status, row.error_kind, row.title) == ("failed", "http", "Guide")
    assert row.error == 'a server error or maintenance: the page says "Down for maintenance"'
    assert ids_by_path(site)["/p/0"] == before["/p/0"]

    site.routes |= {path: working[path] for path in ("/p/0", "/p/1", "/p/2")}
    crawler.crawl(site)
    assert set(crawler.column(site, "status").values()) == {"done"}

    site["/p/3"] = article("edited")
    crawler.crawl(site, full=True)
    assert moves(flat(before), site) == (ids_by_path(site)["/p/3"], before["/p/3"], [])


def test_an_empty_sitemap_removes_only_the_pages_that_were_missing(crawler, site, monkeypatch):
    monkeypatch.setattr(discovery, "SEGMENT_ROWS", 1)
    before = publish(crawler, site)
    site["/p/0"] = Reply(status=404)
    crawler.crawl(site, full=True)
    site.sitemap([])
    crawler.crawl(site, full=True)
    assert list(read_table("pages", site.key).listed) == [False] * 3
    count = len(before["/p/1"] + before["/p/2"])
    for named in [site], []:
        with pytest.warns(UserWarning, match=f"{site.key} lists no page at all.* {count} of its ids") as caught:
            assert moves(flat(before), *named) == ([], before["/p/0"], [])
        assert caught[0].filename == __file__

    site.sitemap(["/p/2"])
    crawler.crawl(site, full=True)
    assert moves(flat(before), site) == ([], before["/p/0"] + before["/p/1"], [])


def test_pages_that_a_new_database_has_not_fetched_keep_their_chunks(crawler, site, tmp_path):
    before = publish(crawler, site)
    second = Crawler(Environment(home=tmp_path / "new"))
    second.settings = crawler.settings
    second.crawl(site, output=crawler.output, stages=[Stage.DISCOVER, Stage.WRITE])
    assert set(crawler.column(site, "status").values()) == {"pending"}
    assert moves(flat(before), site) == ([], [], [])

    site["/p/0"], site["/p/1"] = article("edited"), Reply(status=503)
    second.crawl(site, output=crawler.output)
    assert moves(flat(before), site) == (ids_by_path(site)["/p/0"], before["/p/0"], [])


def test_turning_chunks_off_is_an_error_for_an_index_that_has_them(crawler, new_site):
    site, other = new_site(), new_site()
    known, others = flat(publish(crawler, site)), flat(publish(crawler, other))
    crawler.configure({"markdown": True})
    crawler.crawl(site, full=True)
    for call in lambda: moves(known, site), lambda: moves(known + others), lambda: read_table("chunks", site.key):
        with pytest.raises(LexiconError, match=f"chunks of {site.key}.* with `chunks` turned on"):
            call()
    assert moves(others) == ([], [], [])


def test_missing_files_are_an_error_that_names_them(crawler, site, tmp_path, monkeypatch):
    monkeypatch.setattr(discovery, "SEGMENT_ROWS", 1)
    known, copy = flat(publish(crawler, site)), tmp_path / "copy"
    pages, chunks = f"pages/domain={site.key}", f"chunks/domain={site.key}"
    parts = [f"{table}/part-0000{number}.parquet" for table in (pages, chunks) for number in (0, 2)]
    for name in ("", pages, chunks, f"_commits/{site.key}.json", *parts):
        shutil.copytree(crawler.output, copy, dirs_exist_ok=True)
        (copy / name).rename(tmp_path / f"lost{name.replace('/', '-')}")
        for named in [site], []:
            with pytest.raises(LexiconError, match="no chunks" if name == chunks else re.escape(f"{copy / name} is ")):
                moves(known, *named, out=copy)

    shutil.copytree(crawler.output, copy, dirs_exist_ok=True)
    monkeypatch.setattr("lexicon_pipelines.output.reading._ATTEMPT_DELAYS", (0, 0))
    (copy / parts[-1]).write_bytes((copy / parts[-1]).read_bytes()[:200])
    with pytest.raises(LexiconError, match=re.escape(f"cannot read {copy / parts[-1]}")):
        moves(known, site, out=copy)


def test_a_wrong_key_is_an_error_and_another_site_s_key_removes_nothing(crawler, new_site):
    site, other = new_site(), new_site()
    known, others = flat(publish(crawler, site)), flat(publish(crawler, other))
    with pytest.raises(LexiconError, match=r"no chunks of absent\.test"):
        chunk_updates(known, "absent.test")
    assert moves(known, other) == (others, [], known)


def test_an_earlier_output_does_not_stand_in_for_a_missing_one(crawler, site, tmp_path):
    known = flat(publish(crawler, site))
    crawler.crawl(site, output=tmp_path / "later")
    shutil.rmtree(tmp_path / "later")
    with pytest.raises(LexiconError, match="later is not there"):
        moves(known, site)


def test_a_forgotten_site_s_ids_are_unknown(crawler, database, new_site):
    site, other = new_site(), new_site()
    known, others = flat(publish(crawler, site)), flat(publish(crawler, other))
    forget_site(database, site.key, database.read(sites.ids_by_key)[site.key])
    with pytest.warns(UserWarning, match=f"{len(known)} of the ids belong to no page") as caught:
        assert moves(known + others) == ([], [], known)
    assert caught[0].filename == __file__
    with pytest.raises(LexiconError, match=f"no chunks of {site.key}"):
        moves(known, site)


def test_a_url_in_two_sites_is_added_once_and_stays_while_one_has_it(crawler, new_site):
    site, other = new_site(), new_site()
    known = flat(publish(crawler, site, 2))
    other["/robots.txt"] = text(f"Sitemap: {other.origin}/sitemap.xml")
    other["/"], site["/"] = redirect(site.url("/")), page("Home")
    other.sitemap([site.url("/p/0")])
    crawler.crawl(other)
    assert len(read_table("chunks")) > len(known)
    assert sorted(moves([])[0]) == sorted(known)

    site.sitemap(["/p/1"])
    crawler.crawl(site, full=True)
    assert moves(known) == ([], [], [])


def test_ids_come_in_any_form_and_go_back_as_the_index_spells_them(crawler, site):
    before = publish(crawler, site, 2)
    site["/p/0"] = Reply(status=410)
    crawler.crawl(site, full=True)
    for spell in UUID, str.upper, lambda each: UUID(each).hex:
        assert moves(map(spell, flat(before) * 2), site) == ([], [str(spell(each)) for each in before["/p/0"]], [])
    assert moves([*before["/p/1"], "no chunk's id"], site) == ([], ["no chunk's id"], [])
    for wrong in site.key, [7], read_table("chunks"):
        with pytest.raises(TypeError, match="known_ids must be"):
            chunk_updates(wrong)


def test_read_table_reads_each_table_and_fails_where_read_pages_warns(crawler, site, tmp_path):
    known = flat(publish(crawler, site, 1))
    for out in crawler.output, crawler.output / "chunks", crawler.output / "chunks" / f"domain={site.key}":
        chunks = read_table("chunks", out=out)
        assert list(chunks.chunk_id) == moves([], out=out)[0] == known
    assert list(chunks) == ["domain", "chunk_id", "url", "title", "position", "headings", "anchor", "text"]
    assert type(chunks.headings[0]) is list
    assert list(read_table("sitemaps", site.origin).url) == [site.url("/sitemap.xml")]
    assert list(read_table("pages").fields) == [{}]
    with pytest.raises(LexiconError, match="nowhere is not there"):
        read_table("pages", out=tmp_path / "nowhere")
    with pytest.raises(LexiconError, match="no table 'chunk'; choose from pages, sitemaps, chunks, products, changes"):
        read_table("chunk")


def test_a_bucket_is_read_as_a_folder_is(crawler, site, s3):
    before = publish(crawler, site, 2, output=s3.output)
    site["/p/0"] = Reply(status=410)
    crawler.crawl(site, full=True, output=s3.output)
    assert moves(before["/p/0"], site) == (before["/p/1"], before["/p/0"], [])


def test_importing_the_package_does_not_load_pandas(database_url):
    code = "import sys, lexicon_pipelines; assert not {'pandas', 'pyarrow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
