import csv
import json
import unicodedata
from datetime import date

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from lexicon_pipelines.base import urls
from lexicon_pipelines.output.export_markdown import export_markdown, paths_of
from lexicon_pipelines.store.datasets import PAGES
from tests.support.articles import markup, paragraphs
from tests.support.site import Reply, page

ORIGIN = "https://site.test"


def record(path, **values):
    return dict.fromkeys(PAGES.schema.names) | {"url": urls.resolve(path, ORIGIN), "markdown": f"At {path}"} | values


def files_in(folder):
    return {file.relative_to(folder).as_posix(): file.read_text() for file in folder.rglob("*") if file.is_file()}


def parsed(text):
    front_matter, _, body = text.removeprefix("---\n").partition("\n---\n\n")
    return yaml.safe_load(front_matter), body


def test_a_site_is_exported_as_markdown_and_as_chunks(lexicon, site, tmp_path):
    for path in ("/", "/a", "/a/b", "/old/gone"):
        site[path] = page(f"Title of {path}", body=markup(paragraphs(path)))
    site.sitemap(["/", "/a", "/a/b", "/old/gone", "/absent"])
    export = ("export", site.key, "--format", "markdown", "--output", "docs")
    lexicon.run("crawl", site.origin, "--max-pages", "1")
    assert f"{site.key} has no Markdown; crawl with --markdown" in lexicon.run(*export, status=2).stderr
    assert not (tmp_path / "docs").exists()

    lexicon.configure({"chunks": True})
    lexicon.run("crawl", site.origin)
    lexicon.run(*export)
    files = files_in(tmp_path / "docs" / site.key)
    assert files.keys() == {"index.md", "a.md", "a/b.md", "old/gone.md"}
    front_matter, body = parsed(files["a/b.md"])
    assert (front_matter["url"], front_matter["title"]) == (site.url("/a/b"), "Title of /a/b")
    assert body == lexicon.rows(site)["/a/b"]["markdown"] + "\n"

    site["/old/gone"], site["/a/b"] = Reply(status=404), Reply(status=500)
    site["/a"] = page("Edited", body=markup(paragraphs("edited")))
    lexicon.run("crawl", site.origin)
    assert "1 written, 2 unchanged, 1 removed" in lexicon.run(*export).stderr
    assert sorted(file.name for file in (tmp_path / "docs" / site.key).iterdir()) == ["a", "a.md", "index.md"]

    assert lexicon.run("export", "--table", "chunks", "--format", "csv", "--output", "new/chunks.csv").stdout == ""
    lexicon.run("export", "--table", "chunks", "--format", "jsonl", "--output", "chunks.jsonl")
    chunks = list(map(json.loads, (tmp_path / "chunks.jsonl").read_text().splitlines()))
    assert {chunk["url"] for chunk in chunks} == {site.url(path) for path in ("/", "/a", "/a/b")}
    with (tmp_path / "new/chunks.csv").open(newline="") as file:
        as_csv = [(row["text"], json.loads(row["headings"])) for row in csv.DictReader(file)]
    assert as_csv == [(chunk["text"], chunk["headings"]) for chunk in chunks]
    assert "is a folder" in lexicon.run("export", "--format", "csv", "--output", "docs", status=2).stderr


def test_findings_need_an_audit_so_that_an_empty_table_means_a_clean_site(lexicon, site):
    site["/"] = page("Home", '<meta name="description" content="All is well.">', "<h1>Home</h1>")
    site.sitemap(["/"])
    lexicon.configure({"audit": {"ignore": "slow_page"}})  # which a busy machine can cause
    export = ("export", site.key, "--table", "findings", "--format", "csv")
    lexicon.run("crawl", site.origin)
    assert f"{site.key} has not been audited; run `lexicon audit` first" in lexicon.run(*export, status=2).stderr
    lexicon.run("audit", site.origin)
    [heading] = csv.reader(lexicon.run(*export).stdout.splitlines())
    assert heading == ["domain", "check", "severity", "url", "related_url", "detail", "first_seen_at"]


def test_markdown_needs_a_folder_and_pages(lexicon):
    assert "with --output" in lexicon.run("export", "--format", "markdown", status=2).stderr
    chunks = lexicon.run("export", "--format", "markdown", "--table", "chunks", "--output", "docs", status=2)
    assert "export chunks as csv or jsonl" in chunks.stderr


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/guide/", "guide/index.md"),
        ("/guide/install.html", "guide/install.html.md"),
        ("/caf%C3%A9/हिन्दी", "café/हिन्दी.md"),
        ("/guide/index", "guide/index~"),
        ("/API/String", "api/String~"),
        ("/list?page=2&by=date", "list-page-2-by-date~"),
        ("/..%2F..%2Fetc/%2E%2E%5Cx", "etc/x~"),
        ("/.git/con", "git/_con~"),
        ("/a.md/b", "a.md_/b~"),
    ],
)
def test_a_path_follows_from_the_url(path, expected):
    found = next(paths_of(urls.resolve(path, ORIGIN)))
    assert (found[: -len("12345678.md")] if "~" in found else found) == expected


PIECES = ["/", "/", "a", "A", "ß", "ss", "ς", "σ", "é", "e\u0301", ".md", "index", "%2F", "%00", "%FF", "..", "?", "~"]


@given(st.lists(st.lists(st.sampled_from([*PIECES, "長" * 100, "/x" * 200]), max_size=5).map("".join), max_size=20))
def test_paths_are_safe_and_differ_on_any_disk(paths):
    addresses = {urls.resolve(f"{ORIGIN}/{path}") for path in paths}
    found = {unicodedata.normalize("NFD", next(paths_of(url)).casefold()) for url in addresses}
    assert len(found) == len(addresses)
    for path in found:
        *folders, name = path.split("/")
        assert len(path.encode()) < 900
        assert all(0 < len(part.encode()) < 255 and part[0] not in ".-" for part in (*folders, name))
        assert not any(folder.endswith(".md") for folder in folders)


@given(st.text(st.characters(codec="utf-8"), min_size=1) | st.sampled_from(["a\n---\nb: c", "no", "1e3", "!!x &y"]))
def test_front_matter_keeps_text_as_text(tmp_path_factory, text):
    folder, values = tmp_path_factory.mktemp("export"), {"title": text, "tags": [text], "fields": {text: text}}
    export_markdown([record("/a", date=date(2024, 3, 7), **values)], folder)
    front_matter, body = parsed((folder / "a.md").read_text())
    del front_matter["lexicon_checksum"]
    assert (front_matter, body) == ({"url": f"{ORIGIN}/a", "date": date(2024, 3, 7), **values}, "At /a\n")
    assert export_markdown([], folder).removed == 1


def test_the_same_path_on_two_origins_gets_two_files(tmp_path):
    export_markdown([record("/a"), record("http://site.test/a")], tmp_path / "out")
    assert len(files_in(tmp_path / "out")) == 2


def test_the_users_own_files_copies_and_edits_stay(tmp_path, warnings):
    folder = tmp_path / "out"
    export_markdown(map(record, ["/a", "/edited", "/old/b"]), folder)
    own = {"old/notes.md": "Mine", "copy.md": (folder / "a.md").read_text(), "new.md": "In the way"}
    own["edited.md"] = (folder / "edited.md").read_text() + "My remark"
    for path, text in own.items():
        (folder / path).write_text(text)

    export_markdown(map(record, ["/edited", "/new"]), folder)

    files = files_in(folder)
    assert files.items() >= own.items()
    assert sorted(parsed(files[path])[1] for path in files.keys() - own.keys()) == ["At /edited\n", "At /new\n"]
    assert len(warnings) == 2
    export_markdown([], folder)
    assert files_in(folder) == own
