import dagster as dg
import pytest

from examples import search_index
from tests.support.articles import paragraphs
from tests.support.examples import run_script
from tests.support.site import page


@pytest.fixture
def sites(lexicon, dagster, new_site):
    dagster.definitions = search_index.defs
    first, second = new_site(), new_site()
    lexicon.configure({"chunks": True}, domains={site.key: {"url": site.origin} for site in (first, second)})
    return first, second


def guide(title, **sections):
    body = (
        f'<h2 id="{name}">On {name}</h2><p>{words} {paragraphs(title + name)[0]}</p>'
        for name, words in sections.items()
    )
    return page(title, body=f"<main>{''.join(body)}</main>")


def publish(site):
    site.sitemap(["/keys", "/logs"])
    site["/keys"] = guide("Keys", making="Generate a pair.", rotating="Replace it yearly.", storing="Use a vault.")
    site["/logs"] = guide("Logs", levels="Debug is noisy.", shipping="Send them to syslog.")


def links(query):
    return [link for link, *_ in search_index.search(query)]


def test_a_query_and_a_pages_text_stay_text(lexicon):
    with search_index.open_index() as index:
        index.execute("INSERT INTO chunks VALUES ('', ?, 'id', 'a.test', 'https://a.test/', 'a b')", ["\x1b[2Jvault"])
        index.execute("INSERT INTO chunks VALUES ('', 'not near a safe', 'id2', 'a.test', 'https://a.test/r', '')")
    for query in ['"safe', "NOT", "text: safe*", "NEAR(", "safe'); DROP TABLE chunks; --", "safe\0 \udcff"]:
        assert links(query) == ["https://a.test/r"]
    assert links("") == links("* ( ^") == []
    assert run_script(search_index.__file__, "query", "2jvault") == "https://a.test/#a%20b\n  [2Jvault\n"


def test_the_asset_follows_one_site(dagster, sites):
    site, _ = sites
    publish(site)
    assert dagster.materialise(site.key).success
    site.sitemap(["/keys"])
    assert dagster.materialise(site.key).success
    assert dagster.metadata("search_index", site.key) == {"added": 0, "removed": 2}
    assert (links("vault"), links("syslog")) == ([site.url("/keys#storing")], [])


def test_the_asset_follows_a_range_in_which_a_site_has_no_chunks(lexicon, dagster, sites):
    chunked, plain = sites
    lexicon.configure(domains={chunked.key: {"url": chunked.origin, "chunks": True}, plain.key: {"url": plain.origin}})
    for site in sites:
        publish(site)
    assert dagster.materialise(chunked.key, plain.key).success
    assert links("vault") == [chunked.url("/keys#storing")]


def test_the_asset_is_requested_for_the_good_sites_of_a_failed_run(lexicon, dagster, sites):
    good, broken = sites
    publish(good)
    before = dg.evaluate_automation_conditions(search_index.defs, dagster.instance)
    lexicon.run("crawl", good.origin, broken.origin, status=1)
    after = dg.evaluate_automation_conditions(search_index.defs, dagster.instance, cursor=before.cursor)
    assert after.get_requested_partitions(dg.AssetKey("search_index")) == {good.key}
