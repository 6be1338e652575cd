"""The examples of the reference pages. Each test ends with no block of its page left."""

import json
from pathlib import Path

import openpyxl
import yaml

import lexicon_pipelines
from lexicon_pipelines.config.loading import load_workflow
from tests.support.articles import markup, paragraphs
from tests.support.examples import Examples
from tests.support.site import Reply, page

KETTLE = '<p class="price">39.90</p><p class="stars" data-n="4"></p><p class="review">Good</p>'


def reader_of(name, lexicon, sites):
    lexicon.configure()
    examples = Examples(f"docs/{name}.md", lexicon)
    for host, site in sites.items():
        examples.point(host, site.origin)
    return examples


def publish(site, pages):
    site.sitemap(list(pages))
    for path, body in pages.items():
        site[path] = page(path, body=body)


def test_duplicates(lexicon, site, new_site):
    other = new_site()
    examples = reader_of("duplicates", lexicon, {"example.com": site, "example.org": other})
    publish(site, {"/bees": markup(paragraphs("bees")), "/ants": markup(paragraphs("ants"))})
    publish(other, {"/copy": markup(paragraphs("bees"), menu="Start")})

    examples.run("--content")
    examples.run("duplicate_of")
    [copy] = examples.names["pages"].dropna(subset="duplicate_of").itertuples()
    assert {copy.url, copy.duplicate_of} == {site.url("/bees"), other.url("/copy")}
    assert set(examples.names["distinct"].url) == {site.url("/ants"), copy.duplicate_of}
    assert examples.blocks == []


def test_workflows(lexicon, site, new_site):
    journal = new_site()
    examples = reader_of("workflows", lexicon, {"example.com": site, "127.0.0.1:8642": journal})
    site["/"], site["/kettle"] = page("Home", body='<a href="/kettle">Kettle</a>'), page("Kettle", body=KETTLE)
    journal["/journal/"] = page(
        "Journal", body='<article><h2><a href="/frost">Frost</a></h2><p>Cover up.</p></article>'
    )
    journal["/frost"] = page("Frost", body="<h1>First frost</h1>")

    examples.run("--follow-links")
    assert dict(lexicon.rows(site)["/kettle"]["fields"]) == {"price": "39.90"}
    Path("journal.yaml").write_text(examples.read("steps:"))
    assert f'"{journal.url("/frost")}","First frost","Cover up."' in examples.run("lexicon run")

    pagination, workflow, when = (
        yaml.safe_load(examples.read(part)) for part in ("pagination:", "variables:", "when:")
    )
    workflow["variables"]["mode"] = "full"
    workflow["steps"][0] |= pagination
    workflow["steps"][1] |= when
    Path("news.yaml").write_text(yaml.safe_dump(workflow))
    assert [step["name"] for step in load_workflow(Path("news.yaml"))["steps"]] == ["listing", "story"]
    assert examples.blocks == []


def test_python(lexicon, site, new_site):
    shop, books, typo = new_site(), new_site(), new_site()
    hosts = {"example.com": site, "shop.example": shop, "books.example": books, "typo.example": typo}
    examples = reader_of("python", lexicon, hosts)
    examples.replace("rate=60", "rate=6000")
    names = examples.names
    publish(site, {"/bees": markup(paragraphs("bees"))})
    publish(shop, {"/p/1": KETTLE})
    publish(books, {"/sale/atlas": "", "/about": ""})

    examples.run("markdown=True")
    assert paragraphs("bees")[0] in names["pages"].markdown[0]
    examples.run("include=")
    assert names["pages"].price.dropna().tolist() == [39.9]
    assert list(names["checked"].title) == ["/p/1", "/about"]

    names["lexicon"].crawl(site.origin, chunks=True, out="rows")
    examples.run("read_table")
    assert set(names["chunks"].url) == set(names["everything"].url) == {site.url("/bees")}
    names["known_ids"] = list(names["chunks"].chunk_id[1:])
    examples.run("chunk_updates")
    assert list(names["updates"].add.chunk_id) == [names["chunks"].chunk_id[0]]

    examples.run("extract_metadata")
    assert names["lexicon"].extract_metadata(names["html"], site.origin).author == "Mira Quill"
    examples.run("def rating")
    assert names["pages"].fields[0]["rating"] == "4"
    assert typo.key in examples.run("except")
    examples.skip("LexiconComponent", because="tests/defs/test_component.py loads the component")
    assert examples.blocks == []


def test_extractors(lexicon, site):
    examples = reader_of("extractors", lexicon, {"shop.example": site})
    publish(site, {"/kettle": KETTLE})
    Path("my_rules.py").write_text(module := examples.read("def rating"))
    exec(module, examples.names)

    examples.run("extractors:")
    assert f'"{site.url("/kettle")}","4"' in examples.run("lexicon extract")
    examples.run("lambda")
    assert examples.names["frame"].fields[0].keys() == {"rating", "reviews", "size"}
    examples.run("assert rating")
    assert examples.blocks == []


def test_url_lists(lexicon, site):
    examples = reader_of("url-lists", lexicon, {"example.com": site, "example.org": site})
    publish(site, {"/kettle": KETTLE, "/pot": ""})
    workbook = openpyxl.Workbook()
    workbook.active.append(["Kettle", site.url("/kettle")])
    workbook.save("products.xlsx")

    examples.replace("grep /shop/ urls.txt | lexicon warm --urls -\n", "")  # a pipe needs a shell
    examples.run("--urls")
    assert dict(lexicon.rows(site)["/kettle"]["fields"]) == {"price": "39.90"}
    examples.run("urls=")
    assert list(examples.names["frame"].url) == [site.url("/kettle")]
    assert site.hits("/pot") == {"/pot": 1}
    assert examples.blocks == []


def test_export(lexicon, site):
    examples = reader_of("export", lexicon, {"shop.example": site, "example.com": site})
    publish(site, {"/": markup(paragraphs("kettle")) + KETTLE, "/lost": ""})
    site["/lost"] = Reply(status=404)
    examples.blocks.reverse()  # the rule has to come before the crawl
    examples.run("type: number")
    lexicon_pipelines.crawl(site.origin, chunks=True)
    lexicon.run("audit", site.origin)

    examples.replace("> findings.csv", "--output findings.csv")
    examples.replace("s3://my-bucket/", "")
    examples.run("lexicon export")
    assert site.url("/lost") in {cell for row in openpyxl.load_workbook("pages.xlsx").active.values for cell in row}
    assert list(openpyxl.load_workbook("prices.xlsx").active.values)[1:] == [(site.url("/"), "/", 39.9)]
    assert "sitemap_url_broken" in Path("findings.csv").read_text()
    assert {json.loads(line)["url"] for line in Path("chunks.jsonl").read_text().splitlines()} == {site.url("/")}
    assert paragraphs("kettle")[0] in Path("docs", site.key, "index.md").read_text()
    assert examples.blocks == []
