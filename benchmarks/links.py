"""`python -m benchmarks links FOLDER` measures what `links` adds to the extraction of the gzipped pages in a folder."""

import gzip
import statistics
import time
from pathlib import Path

import orjson

from lexicon_pipelines.base.interleaving import complete
from lexicon_pipelines.base.process import tune_gc
from lexicon_pipelines.config.settings import SiteSettings
from lexicon_pipelines.crawling.rules import PageRules
from lexicon_pipelines.extract.extractors import extract_response
from lexicon_pipelines.net.addresses import SiteHosts

ROUNDS = 6


def milliseconds(body, url, *, links):
    hosts = SiteHosts("/".join(url.split("/")[:3]))
    options = PageRules(SiteSettings(links=links), {}, hosts=hosts).for_page(url).options
    started = time.thread_time()
    complete(extract_response(body, url, {}, options, url))
    return 1000 * (time.thread_time() - started)


def main(folder):
    """`labels.jsonl` in the folder has each page's `file` and `url`. Pages take turns, so the cores' drift cancels."""
    folder = Path(folder)
    listed = map(orjson.loads, (folder / "labels.jsonl").read_bytes().splitlines())
    pages = [(gzip.decompress((folder / each["file"]).read_bytes()), each["url"]) for each in listed]
    tune_gc()
    without, added = [[] for _ in pages], [[] for _ in pages]
    for number in range(ROUNDS + 1):
        for page, plain, extra in zip(pages, without, added, strict=True):
            times = {links: milliseconds(*page, links=links) for links in ((False, True), (True, False))[number % 2]}
            if number:  # the first round loads the code
                plain.append(times[False])
                extra.append(times[True] - times[False])
    for name, times in (("extraction without links", without), ("links", added)):
        by_page = list(map(statistics.mean, times))
        print(f"{name}: median {statistics.median(by_page):.2f} ms a page, mean {statistics.mean(by_page):.2f} ms")
