"""Measures what a workflow pays for a page that it takes from the database."""

import time

import yaml

from benchmarks.crawls import installed
from tests.support.listings import LISTING, STORY, listing
from tests.support.site import Site

PAGES = 5000


def main():
    site = Site()
    site["/"] = listing(site, range(1000, 1000 + PAGES))  # the text of story 404 is only "404": a soft 404
    with installed() as lexicon:
        (lexicon.folder / "steps.yaml").write_text(yaml.safe_dump({"steps": [LISTING, STORY]}))
        lexicon.run("run", "steps.yaml", "--seed", site.origin)
        started = time.monotonic()
        summary = lexicon.run("run", "steps.yaml", "--seed", site.origin, "--json").json
        seconds = time.monotonic() - started
    site.close()
    assert summary["unchanged"] == site.hits("/s/").total() == PAGES
    print(f"{PAGES:,} pages from the database: {1000 * seconds / PAGES:.2f} ms each, start-up and listing included")
