"""The README and the three guides. Each test ends with no block of its page left."""

import json
import re
import shlex
import signal
from pathlib import Path

import pytest
import yaml
from dagster import DagsterInstance, build_sensor_context

from examples import search_index
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.definitions import defs
from tests.support.articles import paragraphs
from tests.support.examples import Examples, assert_shows, run_script
from tests.support.servers import free_port
from tests.support.site import Reply, page
from tests.support.waiting import until


def manual_page(title, **sections):
    body = (
        f'<h2 id="{name}">{name.title()} a {title[:-1].lower()}</h2><p>{words} {paragraphs(title + name)[0]}</p>'
        for name, words in sections.items()
    )
    return page(title, body=f'<main><div class="document"><h1>{title}</h1>{"".join(body)}</div></main>')


def keys(rotating="Replace each key yearly, and keep the old one until the new one works."):
    return manual_page("Keys", making="Generate a pair.", rotating=rotating, storing="Use a vault.")


def kettle(price):
    product = {"@type": "Product", "name": "Kettle", "sku": "K1", "offers": {"price": price, "priceCurrency": "EUR"}}
    return page("Kettle", head=f'<script type="application/ld+json">{json.dumps(product)}</script>')


def publish_a_broken_link(site):
    site.sitemap(["/", "/offers/spring"])
    site["/"], site["/offers/spring"] = page("Home", body='<a href="/lost">Lost</a>'), page("Spring")


def test_the_readme(lexicon, new_site):
    readme, home, manual, shop = Examples("README.md", lexicon), new_site(), new_site(), new_site()
    for host, site in {"example.com": home, "docs.example.com": manual, "shop.example": shop}.items():
        readme.point(host, site.origin)
    publish_a_broken_link(home)
    manual.sitemap(["/keys"])
    shop.sitemap(["/p/kettle"])
    manual["/keys"], shop["/p/kettle"] = keys(), kettle("39.90")

    readme.skip("pip install", because="it needs a package index")
    assert "Spring" in readme.run("lexicon.crawl")
    assert sorted(readme.names["pages"].title) == ["Home", "Spring"]
    readme.skip("make test", because="it builds an environment and runs these tests")

    readme.run("--chunks")
    chunks = map(json.loads, Path("chunks.jsonl").read_text().splitlines())
    assert [chunk["anchor"] for chunk in chunks] == ["making", "rotating", "storing"]

    assert "→" not in readme.run("--products")
    shop["/p/kettle"] = kettle("34.90")
    assert "product.price (K1): 39.9 → 34.9" in readme.run_again()

    assert re.search(r"broken_link +1\n", readme.run("lexicon audit"))
    assert "/lost" in Path("report.html").read_text()

    Path("defs.yaml").write_text(readme.read("type: lexicon_pipelines.LexiconComponent"))
    assert load_config(Path("defs.yaml").resolve()).sites.keys() == {manual.key}  # as the component reads it
    assert readme.blocks == []


class VectorStore(dict):
    def ids(self, domain):
        return [chunk_id for chunk_id, (site, _) in self.items() if site == domain]

    def upsert(self, ids, vectors, payloads):
        self.update(zip(ids, zip(payloads.domain, vectors, strict=True), strict=True))

    def delete(self, ids):
        for chunk_id in ids:
            del self[chunk_id]


def indexed():
    """Each row's id and its place in the file, by its link."""
    with search_index.open_index() as index:
        rows = index.execute("SELECT url || '#' || anchor, chunk_id, rowid FROM chunks").fetchall()
    assert len({link for link, *_ in rows}) == len(rows)
    return {link: row for link, *row in rows}


def test_the_search_guide_moves_only_the_edited_section_and_the_removed_page(lexicon, site):
    guide = Examples("docs/search.md", lexicon)
    guide.point("docs.example.com", site.origin)
    guide.replace('domain="docs.example.com"', f'domain="{site.key}"')
    site.sitemap(["/keys", "/logs"])
    site["/keys"], site["/logs"] = keys(), manual_page("Logs", reading="Debug is noisy.", shipping="Use syslog.")

    assert "5 added, 0 removed\n" in guide.run("--chunks")
    assert "[5 rows x 4 columns]" in guide.run("read_table")
    guide.run("content_selector")
    guide.run("query how")
    before = indexed()

    site["/keys"], site["/logs"] = keys(rotating="Swap it monthly."), Reply(status=410)
    guide.run("1 added, 3 removed")
    after = indexed()
    assert after.pop(edited := site.url("/keys#rotating"))[0] != before[edited][0]
    assert after == {link: before[link] for link in map(site.url, ["/keys#making", "/keys#storing"])}
    assert [link for link, *_ in search_index.search("monthly yearly syslog")] == [edited]
    assert run_script(search_index.__file__, "update") == "0 added, 0 removed\n"

    guide.skip("dagster dev", because="it is a server; tests/defs/test_downstream.py materialises the asset")
    store = VectorStore(outdated=(site.key, "An old text"))
    guide.names |= {"store": store, "embed": lambda texts: [text.partition("\n")[0] for text in texts]}
    guide.run("store.upsert")
    assert [vector for _, vector in store.values()] == [
        f"Keys > {verb} a key" for verb in ("Making", "Rotating", "Storing")
    ]
    assert guide.blocks == []

    lexicon.output.rename("unmounted")
    with pytest.raises(SystemExit, match="error: "):
        run_script(search_index.__file__, "update")
    assert len(indexed()) == 3


def test_the_watch_guide_leads_to_a_message_and_a_history_despite_a_kill_and_an_outage(lexicon, site, new_site):
    guide, hook = Examples("docs/watches.md", lexicon), new_site()
    guide.point("shop.example", site.origin)
    guide.replace("https://chat.example/hooks/…", hook.url("/s3cret"))
    site.sitemap(["/p/kettle"])
    site["/p/kettle"] = kettle("39.90")
    guide.run("watches:")
    assert re.search('"Kettle","K1",.*39.9', guide.run("export HOOK"))
    assert hook.requests == []

    site["/p/kettle"], hook["/s3cret"] = kettle("34.90"), [Reply(delay=60), Reply(status=503)]
    killed = lexicon.start("crawl", site.origin)
    until(lambda: hook.requests)
    killed.signal(signal.SIGKILL)
    killed.wait(-signal.SIGKILL)
    assert lexicon.run("crawl", site.origin).stderr.count("did not get its changes (HTTP 503)") == 1
    [left] = lexicon.run("status", "--json").json["sites"][site.key]["watches"]
    assert left.pop("failing_since")
    assert left == {"name": "prices", "undelivered": 1, "error": "HTTP 503"}
    status = lexicon.run("status").stdout

    hook["/s3cret"] = Reply()
    with DagsterInstance.ephemeral() as instance:
        context = build_sensor_context(instance)
        housekeeping = defs.resolve_sensor_def("housekeeping")
        until(lambda: "Sent 1 change(s) to watches." in housekeeping(context).skip_message)
    assert {json.loads(request.body)["text"] + "\n" for request in hook.requests} == {guide.read("1 change on")}
    assert not [file for file in lexicon.folder.rglob("*") if file.is_file() and b"s3cret" in file.read_bytes()]

    guide.run("read_table")
    prices = guide.names["prices"]
    assert (list(prices), prices.index.is_monotonic_increasing) == ([39.9, 34.9], True)
    guide.skip("prices.plot", because="matplotlib is no dependency")

    shown, sent = json.loads(guide.read('"event"')), json.loads(hook.requests[-1].body)
    assert_shows(shown.pop("text"), sent.pop("text"))
    shown["changes"][0]["changed_at"] = sent["changes"][0]["changed_at"]
    assert shown == sent
    assert_shows(f"…\n{guide.read('undelivered')}…", status)
    assert guide.blocks == []


def test_the_audit_guide(lexicon, site):
    guide = Examples("docs/audit.md", lexicon)
    guide.point("example.com", site.origin)
    guide.point("127.0.0.1:8080", site.origin)
    publish_a_broken_link(site)

    first = guide.run("lexicon audit")
    assert {"broken_link", "orphan", "description_missing"} <= set(first.split())
    assert "/lost" in Path("report.html").read_text()
    port = free_port()
    guide.point("127.0.0.1:8642", f"http://127.0.0.1:{port}")
    guide.replace("demo --audit", f"demo --audit --port {port}")
    assert Path(re.search("The report is (.*)", guide.run("demo --audit"))[1]).is_file()
    guide.run("--table findings")
    assert site.url("/lost") in Path("findings.csv").read_text()
    assert re.search(f"{site.url('/lost')} +1\n", guide.run("read_table"))

    guide.run("ignore:")
    Path("lexicon.yaml").rename("ignoring.yaml")
    guide.run("rate_limit")
    assert load_config(Path("lexicon.yaml").resolve()).sites.keys() == {site.key}

    # The other steps of the workflow need GitHub and Hugo.
    steps = yaml.safe_load(guide.read("runs-on"))["jobs"]["audit"]["steps"]
    [command] = re.findall("^lexicon (audit .*)", "\n".join(step.get("run", "") for step in steps), re.MULTILINE)
    second = lexicon.run(*shlex.split(command), "--config", "ignoring.yaml", status=3).stderr
    assert {"broken_link", "orphan", "description_missing"} & set(second.split()) == {"broken_link"}
    assert guide.blocks == []
