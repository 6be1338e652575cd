import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from lexicon_pipelines import cli
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.store import history, ranges, sites
from lexicon_pipelines.store.database import Database

THEN = datetime(2024, 3, 5, 9, 30, tzinfo=UTC)
DIFF = "--- old\n+++ new\n@@ -1,2 +1,2 @@\n Returns\n-within 30 days\n+within 14 days\n"


def add(key, moment, *changes):
    rows = [history.NewChange(f"https://{key}{path}", b"", *values) for path, *values in changes]
    with Database.open(Environment.read()) as database:
        database.write(history.add, database.write(sites.ensure, key), rows, moment)


@pytest.fixture
def run(lexicon, monkeypatch, capsys):
    """Run the command in this process, and return its stdout and stderr."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["lexicon", *arguments])
        assert cli._run() == status
        return capsys.readouterr()

    monkeypatch.setattr(cli, "show_logs", lambda: None)
    monkeypatch.setattr(cli, "report_unexpected_errors", lambda: None)
    monkeypatch.setattr(ranges, "_ROWS_IN_A_READ", 2)
    return run


@pytest.fixture
def shop(run):
    add(
        "shop.test",
        THEN,
        ("/k", "changed", "product.price", "K1", "39.9", "34.9"),
        ("/k", "changed", "text", None, None, None, DIFF),
        ("/k", "changed", "fields.note", None, None, "two\nlines"),
        ("/old", "gone"),
    )
    add("shop.test", datetime.now(UTC) - timedelta(hours=13), ("/new", "new"))


def test_changes_are_grouped_by_site_and_page(run, shop):
    add("blog.test", THEN, ("/", "changed", "title", None, "Old", None))
    assert run("changes").out.splitlines()[:-1] == [
        "blog.test",
        "2024-03-05 09:30 UTC  changed   https://blog.test/",
        "    title: Old → (none)",
        "",
        "shop.test",
        "2024-03-05 09:30 UTC  changed   https://shop.test/k",
        "    product.price (K1): 39.9 → 34.9",
        "    text:",
        "      @@ -1,2 +1,2 @@",
        "       Returns",
        "      -within 30 days",
        "      +within 14 days",
        "    fields.note:",
        "      -(none)",
        "      +two",
        "      +lines",
        "2024-03-05 09:30 UTC  gone      https://shop.test/old",
    ]
    listed = json.loads(run("changes", "https://blog.test/", "--json").out)
    assert listed == {
        "items": [json.loads(run("export", "blog.test", "--table", "changes", "--format", "jsonl").out)],
        "total": 1,
    }


def test_filters(run, shop):
    for filters, ids in {
        "--since 2024-03-05": [1, 2, 3, 4, 5],
        "--since 2024-03-06": [5],
        "--since 2024-03-05T10:30+01:00": [1, 2, 3, 4, 5],
        "--since 2024-03-05T09:30:01": [5],
        "--since 12h": [],
        "--since 790m": [5],
        "--since 1d": [5],
        "--since 2w --kind gone": [],
        "--kind gone --kind new": [4, 5],
        "--field product.price --field fields.note --kind changed": [1, 3],
    }.items():
        listed = json.loads(run("changes", "--json", *filters.split()).out)
        assert ([row["change_id"] for row in listed["items"]], listed["total"]) == (ids, len(ids)), filters


def test_bad_input_gets_advice(run, shop):
    for arguments, advice in {
        "--field price": "did you mean product.price, or fields.price for a rule of yours?",
        "--field titel": "did you mean title",
        "--kind removed": "'new', 'changed', 'gone', 'restored', 'reextracted'",
        "--since yesterday": "or an age (30m, 12h, 7d, 2w)",
        "--since 999999999w": "out of range",
        "shop.tset": "did you mean shop.test?",
    }.items():
        assert advice in run("changes", *arguments.split(), status=2).err


def test_it_says_when_there_is_nothing(run, lexicon):
    assert json.loads(run("changes", "--json").out) == {"items": [], "total": 0}
    assert not lexicon.home.exists()
    add("shop.test", THEN)
    assert run("changes", "shop.test").err.startswith("No changes of shop.test. A site's first crawl is the baseline")
    filtered = run("changes", "--field", "text", "--since", "2024-03-05")
    assert filtered == ("", "No changes of any site with the field text since 2024-03-05 00:00 UTC.\n")
    header = '"domain","change_id","changed_at","url","kind","field","item","old","new","diff"\n'
    assert run("export", "shop.test", "--table", "changes", "--format", "csv").out == header


@pytest.mark.parametrize(("is_terminal", "no_color"), [(True, ""), (True, "1"), (False, "")])
def test_only_a_terminal_gets_colours_and_none_gets_a_pages_codes(run, shop, monkeypatch, is_terminal, no_color):
    code = "\x1b]0;x\x07\x9b\r"
    add(
        "shop.test",
        THEN,
        (f"/{code}", "changed", "title", f"a\n{code}", code, code),
        ("/", "changed", "text", *[None] * 3, code),
    )
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    shown, as_json = run("changes").out, run("changes", "--json").out
    is_coloured = is_terminal and not no_color
    assert ("\x1b[31m      -within 30 days\x1b[0m\n\x1b[32m      +within 14 days\x1b[0m\n" in shown) == is_coloured
    assert ("\x1b" in shown) == is_coloured
    assert shown.count(r"\u001b]0;x\u0007\u009b\u000d") == 5
    assert not set("\x07\x9b\r") & set(shown + as_json)
    assert json.loads(as_json)["items"][-1]["diff"] == code


def test_a_closed_pipe_is_quiet(shop):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        ended = subprocess.run(
            [sys.executable, "-m", "lexicon_pipelines", "changes"], stdout=pipe, stderr=subprocess.PIPE
        )
    assert (ended.returncode, ended.stderr) == (1, b"")
