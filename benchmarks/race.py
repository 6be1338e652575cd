"""Races Lexicon against Scrapy over the same generated sites. Each is a whole process, start-up and output included."""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.crawls import installed, measure
from benchmarks.made_up_pages import PAGE_COUNT, Article
from benchmarks.made_up_site import server_stats, serving

_MAX_SERVER_LOAD = 0.5  # of a core; above that, the crawler may have been waiting for the server
_RATE_MARGIN = 1.05  # requests do not arrive as evenly as they are sent


@dataclass(frozen=True)
class Race:
    pages: int  # of all sites together
    sites: int = 1
    per_second: int | None = None  # for each site
    content: bool = False

    @property
    def concurrent(self):
        """Return how many requests each site gets at once."""
        return 32 if self.sites == 1 else 5

    def __str__(self):
        sites = f"{self.sites:,} sites" if self.sites > 1 else "one site"
        limit = f", each at {self.per_second} a second" if self.per_second else ""
        return f"{self.pages:,} pages on {sites}{limit}{', with the main text' if self.content else ''}"


def run_lexicon(race, origins):
    """Return the run's figures, and its rows."""
    limit = {"requests_per_minute": None, "concurrent": race.concurrent}
    if race.per_second:
        limit |= {"requests_per_minute": 60 * race.per_second, "burst": 1}  # Scrapy knows no bursts
    with installed() as lexicon:
        lexicon.configure({"rate_limit": limit, "content": race.content})
        run = measure(lexicon, "crawl", *origins)
        return run, pq.read_table(lexicon.output / "pages", columns=["url", "title", "text"]).to_pylist()


def run_scrapy(race, origins, python):
    job = {"origins": origins, "concurrent": race.concurrent, "per_second": race.per_second, "content": race.content}
    with installed() as scratch:
        run = measure(scratch, Path(__file__).with_name("scrapy_crawl.py"), json.dumps(job), program=python)
        return run, list(map(json.loads, (scratch.folder / "scrapy.jsonl").read_text().splitlines()))


def fault_of(race, origins, run, rows, seen):
    """Return why a run does not count, or None. `seen` has the server's figures."""
    articles = [Article(number) for number in range(PAGE_COUNT)]
    numbers = range(race.pages // race.sites)
    expected = {f"{origin}/p/{number}": articles[number % PAGE_COUNT] for origin in origins for number in numbers}
    if sorted(row["url"] for row in rows) != sorted(expected):
        return f"its {len(rows):,} rows are not one for each of the {len(expected):,} pages"
    if seen["pages"] != len(expected):
        return f"it requested only {seen['pages']:,} of the pages"
    for row in rows:
        article = expected[row["url"]]
        if row["title"] != article.title:
            return f"{row['url']} has the title {row['title']!r}, not {article.title!r}"
        if race.content and article.opening not in (row["text"] or ""):
            return f"the text of {row['url']} lacks the article's first paragraph"
    if race.per_second and seen["fastest_rate"] > race.per_second * _RATE_MARGIN:
        return f"it sent a site {seen['fastest_rate']:.1f} requests a second"
    if seen["cpu_seconds"] > _MAX_SERVER_LOAD * run.seconds:
        return "the server was too busy to be sure that it held nothing up"
    return None


def require_scrapy(race, python):
    modules = "scrapy, uvloop, trafilatura" if race.content else "scrapy, uvloop"
    if (
        not Path(python).is_file()
        or subprocess.run([python, "-c", f"import {modules}"], capture_output=True).returncode
    ):
        sys.exit(
            f"the race needs {modules}, which {python} cannot import; run `make race`, or install them with "
            "`pip install --constraint constraints.txt --editable '.[dev,benchmarks]'`"
        )


def parse_options(race, arguments):
    parser = argparse.ArgumentParser("python -m benchmarks race", description=__doc__)
    parser.add_argument("--pages", type=int, default=race.pages, help="of all sites together (default: %(default)s)")
    parser.add_argument("--sites", type=int, default=race.sites, help="(default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=3, help="the median one is reported (default: %(default)s)")
    parser.add_argument("--scrapy-python", default=sys.executable, help="the interpreter that has Scrapy")
    options = parser.parse_args(arguments)
    if min(options.pages, options.sites, options.rounds) < 1 or options.pages % options.sites:
        parser.error("the numbers must be positive, and --pages a multiple of --sites")
    return options


def main(race, *arguments):
    options = parse_options(race, arguments)
    race, python = replace(race, pages=options.pages, sites=options.sites), Path(options.scrapy_python).absolute()
    require_scrapy(race, python)
    peer = "Scrapy with trafilatura" if race.content else "Scrapy"
    crawlers = {"Lexicon": run_lexicon, peer: lambda *job: run_scrapy(*job, python)}
    runs = {name: [] for name in crawlers}
    print(race)
    with serving(sites=race.sites, pages=race.pages // race.sites) as origins:
        for number in range(1, options.rounds + 1):  # they take turns, so that a slow spell of the machine hits both
            for name, crawl in crawlers.items():
                run, rows = crawl(race, origins)
                if fault := fault_of(race, origins, run, rows, server_stats(origins)):
                    sys.exit(f"{name}'s run does not count: {fault}")
                runs[name].append(run)
                print(f"  round {number}, {name}: {run}")
    medians = {name: sorted(each, key=attrgetter("seconds"))[len(each) // 2] for name, each in runs.items()}
    for name, run in medians.items():
        cpu_ms = 1000 * run.cpu_seconds / race.pages
        speed = f"{race.pages / run.seconds:,.0f} pages a second, {cpu_ms:.2f} ms of CPU each"
        if race.per_second and (ideal := (race.pages // race.sites - 1) / race.per_second):
            speed += f", {run.seconds / ideal:.2f} times what the limit allows"
        print(f"{name}: {run}, {speed}")
    print(f"Lexicon is {medians[peer].seconds / medians['Lexicon'].seconds:.2f} times as fast as {peer}")


def one_site(*arguments):
    main(Race(20_000), *arguments)


def content(*arguments):
    main(Race(5000, content=True), *arguments)


def many_sites(*arguments):
    main(Race(20_000, sites=1000), *arguments)


def rate_limited(*arguments):
    main(Race(20_000, sites=100, per_second=5), *arguments)
