import re
import signal

import openpyxl

from tests.support.examples import Examples, assert_shows
from tests.support.waiting import until


def test_the_tutorial_shows_what_its_reader_sees(lexicon, new_site, monkeypatch):
    tutorial = Examples("docs/tutorial.md", lexicon)
    tutorial.skip("pip install", because="it needs a package index")
    serving = lexicon.start(*tutorial.read("demo --serve").split()[1:], "--port", 0)
    origin, port = until(lambda: re.search(r"(http://[\d.]+:(\d+))\.", serving.stderr)).groups()
    tutorial.point("127.0.0.1:8642", origin)
    tutorial.replace("demo --update", f"demo --update --port {port}")
    assert_shows(tutorial.read("The sample site is at"), serving.stderr)
    proxy = new_site()
    monkeypatch.setenv("HTTP_PROXY", proxy.origin)
    tutorial.run("unset")

    tutorial.run_and_compare("lexicon crawl")
    tutorial.run_and_compare("read_pages")
    tutorial.run("--field")
    tutorial.run_and_compare("--columns")
    tutorial.run("xlsx")
    header, *rows = openpyxl.load_workbook("pages.xlsx").active.values
    stock = {row[header.index("title")]: row[header.index("fields.stock")] for row in rows}
    assert (len(rows), str(stock["Hand trowel"])) == (8, "12")

    tutorial.run("chunks: true")
    tutorial.run_and_compare("lexicon crawl")
    tutorial.run_and_compare("chunk_updates")
    tutorial.run_and_compare("demo --update")
    tutorial.run_and_compare("lexicon changes")
    tutorial.run_and_compare("lexicon audit")
    assert "twine-new.svg" in (lexicon.folder / "report.html").read_text()
    tutorial.run_and_compare("def rating")

    serving.signal(signal.SIGINT)
    assert "Traceback" not in serving.wait(130).stderr
    tutorial.run_and_compare("lexicon forget")
    assert not list(lexicon.output.rglob("*.parquet"))
    assert (tutorial.blocks, proxy.requests) == ([], [])
