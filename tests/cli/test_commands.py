"""The commands that look at, or remove, what a crawl has left."""

import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from lexicon_pipelines import LexiconError, read_pages
from lexicon_pipelines.store.reports import WorkerStatus
from tests.support.site import page


def test_status_export_and_forget(lexicon, new_site):
    site, other = new_site(), new_site()
    site.fill(3)
    other.fill(1)
    site["/p/0"] = page("=SUM(A1)")
    lexicon.run("crawl", site.origin, other.origin, "--max-pages", "2")

    state = lexicon.run("status", site.origin, "--json").json["sites"][site.key]
    assert (state["state"], state["pages"]["done"], state["pages"]["pending"]) == ("completed", 2, 1)
    assert [line.split()[:2] for line in lexicon.run("status").stdout.splitlines()[1:]] == [
        [key, "completed"] for key in sorted([site.key, other.key])
    ]

    as_csv = csv.DictReader(io.StringIO(lexicon.run("export", site.key, "--format", "csv").stdout))
    assert [row["title"] for row in as_csv] == ["'=SUM(A1)", "Page 1", ""]
    as_json = map(json.loads, lexicon.run("export", site.key, "--format", "jsonl").stdout.splitlines())
    assert [row["title"] for row in as_json] == ["=SUM(A1)", "Page 1", None]

    assert "Nothing was removed" in lexicon.run("forget", site.key, status=1).stderr
    assert len(read_pages()) == 4
    lexicon.run("forget", site.key, "--yes")
    assert read_pages()["domain"].tolist() == [other.key]
    assert not any(site.key in str(file) for file in lexicon.output.rglob("*"))
    with pytest.raises(LexiconError, match="crawl it first"):
        read_pages(site.key)
    assert "has not been crawled" in lexicon.run("status", site.key, status=2).stderr
    partitions = "import dagster; print(*dagster.DagsterInstance.get().get_dynamic_partitions('domains'))"
    listed = lexicon.run("-c", partitions, program="python", DAGSTER_HOME=str(lexicon.home / "dagster"))
    assert listed.stdout.split() == [other.key]


def test_the_manual_has_every_key_of_the_json(lexicon, site):
    site.fill(1, body="<p>Some words for a chunk.</p>")
    summary = lexicon.run("crawl", site.origin, "--chunks", "--json").json
    status = lexicon.run("status", "--json").json
    printed = {*summary, *summary["sites"][site.key], *status["sites"][site.key], *WorkerStatus.__annotations__}
    sitemaps = lexicon.run("sitemaps", "list", "--json").json
    fields = lexicon.run("extract", site.url("/p/0")).json
    printed |= {*sitemaps, *sitemaps["items"][0], *fields, *fields["title"]}
    reextracted = lexicon.run("reextract", "--json").json
    printed |= {*reextracted, *reextracted["sites"][site.key]}

    manual = (Path(__file__).parents[2] / "docs/commands.md").read_text().partition("## JSON")[2].partition("\n## ")[0]
    assert printed <= set(re.findall(r"`(\w+)`", manual))
    assert set(re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", manual, re.MULTILINE)))) <= printed


def test_looking_at_an_empty_installation_leaves_no_files(lexicon):
    assert lexicon.run("status", "--json").json == {"sites": {}}
    assert "start with `lexicon crawl`" in lexicon.run("export", "--format", "csv", status=2).stderr
    assert not lexicon.home.exists()


def test_env_keeps_an_awkward_folder_name_as_text(lexicon, tmp_path):
    home = tmp_path / "it's $(touch made) here"
    exports = lexicon.run("env", LEXICON_HOME=str(home)).stdout
    shown = subprocess.run(["sh", "-c", f'{exports}\nprintf %s "$DAGSTER_HOME"'], capture_output=True, text=True)
    assert shown.stdout == str(home / "dagster")
    assert (home / "dagster" / "dagster.yaml").is_file()


def test_the_demo_crawls_its_sample_site(lexicon):
    lines = [" ".join(line.split()) for line in lexicon.run("demo").stdout.splitlines()]
    assert "/journal/first-frost.html done Before the first frost Jane Doe 2024-10-20" in lines
    assert "/shop/trowel.html done Hand trowel 14.50" in lines
    assert "/members/rota.html skipped" in lines


@pytest.mark.parametrize("arguments", [["--help"], ["extract", "page.html"]])
def test_quick_commands_do_not_import_dagster(tmp_path, arguments):
    (tmp_path / "page.html").write_text("<title>Hello</title>")
    command = [sys.executable, "-X", "importtime", "-m", "lexicon_pipelines", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "lexicon_pipelines.cli" in imports
    assert " dagster\n" not in imports
