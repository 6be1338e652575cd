"""Whole runs of `lexicon crawl`, start-up and output included."""

import json
import os
import resource
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks import ui
from benchmarks.made_up_site import server_stats, serving
from tests.support.installation import Installation
from tests.support.servers import Postgres
from tests.support.waiting import until

NO_RATE_LIMIT = {"requests_per_minute": None, "concurrent": 32}
MATERIALISED = """SELECT count(DISTINCT partition) FROM event_logs
    WHERE dagster_event_type = 'ASSET_MATERIALIZATION' AND asset_key LIKE '%domain_segments%'"""


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    megabytes: float  # the peak of all processes' proportional set sizes together
    stdout: str

    @property
    def summary(self):
        return json.loads(self.stdout)

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.megabytes:.0f} MB"


@contextmanager
def installed(rate_limit=NO_RATE_LIMIT, database_url=None, **config):
    with tempfile.TemporaryDirectory() as folder, closing(Installation(Path(folder))) as lexicon:
        lexicon.configure({"rate_limit": rate_limit}, **config)
        lexicon.variables = {name: "" for name in os.environ if name.startswith("LEXICON_")}  # not the user's own
        lexicon.variables |= {"LEXICON_DATABASE_URL": database_url or "", "no_proxy": "*", "NO_PROXY": "*"}
        yield lexicon


def cpu_of_children():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(lexicon, *arguments, program="lexicon"):
    started, cpu_before, peak = time.monotonic(), cpu_of_children(), 0
    command = lexicon.start(*arguments, program=program)
    while command.is_running:
        with suppress(psutil.Error):
            process = psutil.Process(command.process.pid)
            peak = max(peak, sum(map(memory_of, (process, *process.children(recursive=True)))))
        with suppress(subprocess.TimeoutExpired):
            command.process.wait(0.2)
    return Run(time.monotonic() - started, cpu_of_children() - cpu_before, peak / 2**20, command.wait().stdout)


def memory_of(process):
    """Only Linux divides shared memory among the processes that use it."""
    return process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss


def crawl(lexicon, origins, *options):
    return measure(lexicon, "crawl", *origins, *options, "--json")


def crawl_all(lexicon, origins, pages):
    run, seen = crawl(lexicon, origins), server_stats(origins)
    assert run.summary["pages"]["done"] == seen["requests"] == seen["pages"] == pages, (run.summary["pages"], seen)
    return run, seen


def databases():
    with serving(pages=20_000) as origins, closing(Postgres()) as postgres:
        with installed() as lexicon:
            on_sqlite, _ = crawl_all(lexicon, origins, 20_000)
        with installed(database_url=postgres.new_database()) as lexicon:
            on_postgres, _ = crawl_all(lexicon, origins, 20_000)
    share = on_sqlite.seconds / on_postgres.seconds
    print(f"20,000 pages on SQLite: {on_sqlite}; on PostgreSQL: {on_postgres}, {share:.2f} of that speed")


def many_sites():
    with serving(sites=100, pages=200) as origins, installed({"requests_per_minute": 300, "burst": 1}) as lexicon:
        polite, seen = crawl_all(lexicon, origins, 20_000)
    assert seen["fastest_rate"] <= 5, seen
    print(f"100 sites of 200 pages at 5 a second: {polite}, {polite.seconds / (199 / 5):.2f} times the ideal")
    unlimited = {"requests_per_minute": None}
    with serving(sites=100, pages=200) as origins, installed(unlimited) as lexicon:
        few, _ = crawl_all(lexicon, origins, 20_000)
    with serving(sites=1000, pages=20) as origins, installed(unlimited) as lexicon:
        run, _ = crawl_all(lexicon, origins, 20_000)
        with closing(sqlite3.connect(lexicon.home / "dagster/history/runs/index.db")) as events:
            [[materialised]] = events.execute(MATERIALISED)
        print(f"1,000 sites of 20 pages: {run}, {materialised:,} partitions materialised")
        print(f"CPU for each further site: {(run.cpu_seconds - few.cpu_seconds) / 900 * 1000:.0f} ms")
        ui.measure(lexicon, run.summary["run_id"])


def profile():
    with serving(pages=20_000) as origins, installed() as lexicon:
        checkout = str(Path(__file__).parents[1])
        command = lexicon.run("-m", "benchmarks", "cpu-use", "crawl", *origins, program="python", PYTHONPATH=checkout)
        print(f"20,000 pages, {command.stderr.splitlines()[-1]}")


def large_site(urls=10_000_000):
    """Compare a site of this many URLs with one of a tenth as many. Ten million take about 4 GB of disk."""
    runs = []
    for pages in (int(urls) // 10, int(urls)):
        with serving(pages=pages) as origins, installed() as lexicon:
            runs.append(run := crawl(lexicon, origins, "--max-pages", 100))
        assert (run.summary["pages"]["done"], run.summary["pages"]["pending"]) == (100, pages - 100)
        print(f"{pages:,} URLs: {run}, {run.cpu_seconds:.1f} s of CPU")
    print(f"ten times the URLs take {runs[1].seconds / runs[0].seconds:.1f} times as long")


def refresh():
    with serving(pages=30_000) as origins, installed() as lexicon:
        first, _ = crawl_all(lexicon, origins, 30_000)
        files = {file: file.stat().st_mtime_ns for file in lexicon.output.rglob("*.parquet")}
        again, requests = crawl(lexicon, origins), server_stats(origins)["requests"]
        rewritten = sum(file.stat().st_mtime_ns != written for file, written in files.items())
    print(f"30,000 pages: {first}; their refresh: {again}, {requests} pages fetched, {rewritten} files rewritten")


def workers():
    """Time the crawl at the server, from the first page to the last, with the workers already waiting."""
    seconds, kinds = [], [{"name": "all", "concurrency": 5, "batch_size": 20}]
    with serving(pages=2000, delay=0.2) as origins, closing(Postgres()) as postgres:
        for processes in (1, 4):
            with installed(database_url=postgres.new_database(), workers=kinds) as lexicon:
                others = [lexicon.start("worker") for _ in range(processes - 1)]
                for other in others:
                    until(lambda other=other: "Waiting" in other.stderr)
                seconds.append(crawl_all(lexicon, origins, 2000)[1]["seconds"])
    one, four = seconds
    print(f"2,000 slow pages, none twice: one worker {one:.1f} s, four {four:.1f} s, {one / four:.2f} times as fast")
