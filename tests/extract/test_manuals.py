"""The parts of generated manuals that look like boilerplate, and the script that counts what comes through."""

import subprocess
import sys
from pathlib import Path

import pytest

from lexicon_pipelines import extract_content
from tests.support.articles import paragraphs

STORY = "".join(f"<p>{line}</p>" for line in paragraphs("frost"))
CODE = "<pre>thaw --all</pre>"
LINKS = "<a href='a'>org.example.garden.frost</a> <a href='b'>org.example.garden.seeds</a>"


@pytest.mark.parametrize(
    ("html", "kept"),
    [
        (f"<h2><a class='toc-backref' href='#id1'>What is frost?</a></h2>{STORY}", "## What is frost?"),
        (f"<h4 class='code-header'>fn thaw({LINKS})</h4>{STORY}{CODE}", "#### fn thaw("),
        (f"<main><div class='header'>{LINKS}<h2 class='title'>Class A</h2></div>{STORY}{CODE}</main>", "## Class A"),
        (f"<meta name=generator content='AsciiDoc 10'><div><h2>NAME</h2></div><div>{STORY}</div>", "## NAME"),
        (f"{STORY}<div class='subsection' id='License-Notices'><h4>Notices</h4></div>", "#### Notices"),
        (f"<div>{CODE}</div><div class='docblock'>{STORY}</div>", "thaw --all"),
        (f"<div class='chapter'>{STORY}{CODE}</div><div class='footnote'><p>Not in May.</p></div>", "Not in May."),
        (f"{STORY}{CODE}<p class='func_signature'>abs(x)</p>", "abs(x)"),
        (f"{STORY}{CODE}<div class='deprecationComment'>Use thaw.</div>", "Use thaw."),
        (f"<div class='headertitle'><div class='title'>Class A</div></div>{STORY}", "# Class A"),
        (f"<h2><a class='header' href='#a'>{'Long ' * 9}title</a></h2>{STORY}", "Long title"),
        (f"{STORY}<div>before<nav>Home</nav>after</div>", "before after"),
    ],
)
def test_a_part_of_a_manual_is_not_taken_for_boilerplate(html, kept):
    assert kept in extract_content(html, "https://example.test/").markdown


def test_the_script_counts_what_came_through_and_fails_below_the_minimum(tmp_path):
    lost = "<div class='sidebar'><h2>Lost</h2></div>"
    (tmp_path / "a.html").write_text(f"<h2>Outside</h2><main><h1>Frost</h1>{STORY}{CODE}{lost}</main>")
    script = Path(__file__).parents[2] / ".ci" / "manuals.py"
    ran = subprocess.run([sys.executable, script, tmp_path, "--min", "0.97"], capture_output=True, text=True)
    assert ran.stdout.splitlines()[1:] == ["  code blocks: 1 of 1 (100.0%)", "  headings: 1 of 2 (50.0%)"]
    assert ran.returncode == 1
