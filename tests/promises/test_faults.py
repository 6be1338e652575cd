"""Three commands crawl one site while they are killed and frozen, servers restart, the disk fills and files are read.

`lexicon crawl`, with its Dagster run, and two of `lexicon worker` crawl a rate-limited site. A third of its pages have
changed since a first crawl, and the others are new. Faults come in a seeded series, close enough to overlap, and a
command that ends is started again. So that faults also meet writers and takeovers, files are small and written every
second, and `worker_timeout` is short.

The faults:
- SIGKILL or SIGSTOP to one command and its children.
- A full disk: Linux refuses the commands any write to a file, or any past its first 4 KB (RLIMIT_FSIZE). That covers
  the output, SQLite and Dagster's files, but not PostgreSQL's own disk.
- PostgreSQL stops cleanly or crashes, and starts. Redis is killed, and starts with no data.

What must hold:
- Every table of DATASETS ends with the rows of an undisturbed crawl, apart from times, and has each as often. A new
  table fails the test until SETTINGS and the pages give it rows.
- Each change is in `changes` exactly once, and reaches a watch's webhook at least once and in order.
- A crawl that ends has missed no page that a later one would make up for.
- Every read of a Parquet file is whole, and a consumer that follows `complete_through` misses no page.
- No command prints a traceback, or ends without an error that names its fault.
- The last Dagster run succeeds, and no earlier one still shows as running.
- The rate holds to within SLACK, except for one burst for each Redis restart and what a frozen process was granted.
- The cap holds among the requests that their client did not abandon, except just after a frozen process resumes.

If a batch loses five workers in a row, or changes are left undelivered, the test counts them and runs the command once
more before it compares.

FAULTS=1000 gives the long form, whose results are in docs/promises.md. FAULT_SEED chooses another series, and
`-k sqlite` or `-k postgresql` one database. After a failure the test names a folder with the database, the output and
faults.log, which has each fault and each printed line.
"""

import os
import random
import subprocess
import sys
import threading
import time
from bisect import bisect
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import dropwhile, pairwise

import orjson
import pyarrow.parquet as pq
import pytest

from lexicon_pipelines.base.errors import ErrorKind
from lexicon_pipelines.base.process import tune_gc
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.defs.instance import open_instance
from lexicon_pipelines.output.folder import SiteFolder
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.datasets import CHANGES, DATASETS, PAGES
from tests.promises.restless import Fleet
from tests.support.crawler import seconds_too_early
from tests.support.installation import Installation
from tests.support.made_up_audits import audit, finding, store
from tests.support.servers import program
from tests.support.site import Reply, page, redirect, text

FAULTS = int(os.environ.get("FAULTS", "5"))
SEED = int(os.environ.get("FAULT_SEED", "1"))

SETTINGS = {"chunks": True, "products": True, "links": True}  # with an audit, they give rows to every table in DATASETS
# The columns in which two crawls may differ.
TIMES = {"response_ms", "fetched_at", "first_seen_at", "changed_at", "change_id"}
SECTIONS = "<main><h1>Bees</h1><p>A hive has one queen.</p><h2>Honey</h2><p>It is taken in August.</p></main>"
SECTIONS += '<footer><a href="/">Home</a></footer>'

PAGES_BETWEEN_FAULTS = 15
PAGE_COUNT = (FAULTS + 3) * PAGES_BETWEEN_FAULTS
BASELINE_PAGES = PAGE_COUNT // 3  # these change, and the others are new
ALLOWED_PAGES = PAGE_COUNT - 1
SEGMENT_ROWS = max(PAGE_COUNT // 40, 50)
PER_SECOND, BURST, CONCURRENT = 25, 5, 3
SLOW_RESPONSE = 0.3
MAX_FREEZE = 14  # past the worker timeout, and the lifetimes of a share and of a stalled transaction
MAX_FULL_DISK = 2
FIRST_CONNECTION = 2.5  # seconds for which a command that starts is sure to wait for its database
SLACK = 0.35  # seconds by which a busy machine may delay a request, so that it arrives close to later ones
STUCK = 180  # seconds without a new page
FULL_DISK = ("full disk",) if sys.platform == "linux" else ()  # only Linux limits another process


class Consumer:
    """Keeps a copy of the pages by following `complete_through`, and checks each version of each table's files."""

    def __init__(self, lexicon, site, expected):
        self.copy = {}
        self.reads = 0
        self.given_up = set()  # URLs whose batch lost five workers in a row, which leaves them to the next crawl
        self.final_pages = {orjson.loads(row)["url"]: row for row in expected[PAGES.name]}
        self._lexicon, self._site = lexicon, site
        self._allowed = {name: rows | expected[name] for name, rows in tables(lexicon, site).items()}
        baseline = (row for file in files_of(lexicon, site, PAGES) for row in rows_in(file, PAGES))
        self._first_fetches = {row["url"]: row["fetched_at"] for row in baseline}
        self._commit = lexicon.output / "_commits" / f"{site.key}.json"
        self._mark = datetime.min.replace(tzinfo=UTC)
        self._versions, self._urls, self._settled, self._past_the_mark = {}, {}, {}, {}  # each by file

    def read(self):
        if not self._commit.exists():
            return
        mark = datetime.fromisoformat(orjson.loads(self._commit.read_bytes())["complete_through"])
        assert mark >= self._mark
        files = {file: dataset for dataset in DATASETS for file in files_of(self._lexicon, self._site, dataset)}
        assert files.keys() >= self._versions.keys()
        for file, dataset in files.items():
            status = file.stat()
            if self._versions.get(file) != (version := (status.st_ino, status.st_mtime_ns, status.st_size)):
                self._versions[file] = version
                self._read_file(file, dataset)
        for rows in self._past_the_mark.values():
            self.copy |= by_url(row for row in rows if row["changed_at"] <= mark)
            rows[:] = [row for row in rows if row["changed_at"] > mark]
        self._mark = mark

    def _read_file(self, file, dataset):
        rows = rows_in(file, dataset)
        self.reads += 1
        if dataset.is_optional:
            assert not Counter(map(without_times, rows)) - self._allowed[dataset.name]
        if dataset is not PAGES:
            return
        urls = {row["url"] for row in rows}
        assert urls >= self._urls.pop(file, set())
        assert len(urls) == len(rows)
        assert all(map(urls.isdisjoint, self._urls.values()))  # so the files together have each URL once
        self._urls[file] = urls
        given_up = {row["url"] for row in rows if row["error_kind"] == ErrorKind.WORKER_LOST}
        self.given_up |= given_up
        fetched = (row for row in rows if row["fetched_at"] != self._first_fetches.get(row["url"], "never"))
        settled = by_url(row for row in fetched if row["status"] != "pending" and row["url"] not in given_up)
        assert settled == {url: self.final_pages[url] for url in settled}
        assert settled.keys() >= self._settled.get(file, set())
        self._settled[file] = set(settled)
        self._past_the_mark[file] = [row for row in rows if row["changed_at"] > self._mark]


def files_of(lexicon, site, dataset):
    """Return what pyarrow takes for the table's files."""
    return sorted((lexicon.output / dataset.name / f"domain={site.key}").glob("[!._]*"))


def rows_in(file, dataset):
    with pq.ParquetFile(file) as stored:
        assert stored.schema_arrow.names == dataset.schema.names
        return stored.read(use_threads=False).to_pylist()


def without_times(row):
    return orjson.dumps({name: value for name, value in row.items() if name not in TIMES})


def by_url(rows):
    return {row["url"]: without_times(row) for row in rows}


def tables(lexicon, site):
    """Return how often each row is in each table."""
    return {
        each.name: Counter(without_times(row) for file in files_of(lexicon, site, each) for row in rows_in(file, each))
        for each in DATASETS
    }


def is_slow(request):
    """Return True for one second in three. The cap on concurrency binds then, and the rate in between."""
    return request.path.startswith(("/p/", "/moved/")) and request.arrived % 3 < 1


def offer(price):
    item = {"@type": "Product", "name": "Honey", "sku": "H1", "offers": {"price": price, "priceCurrency": "EUR"}}
    return f'<script type="application/ld+json">{orjson.dumps(item).decode()}</script>'


def publish_baseline(site):
    paths = [f"/p/{number}" for number in range(BASELINE_PAGES)]
    site.routes |= {path: page("Old", offer(4), SECTIONS.replace("August", "July")) for path in (*paths, "/dropped")}
    site[paths[1]] = Reply(status=404)
    site.sitemap({path: {"lastmod": "2024-01-01" if path == "/p/3" else "2023-01-01"} for path in (*paths, "/dropped")})
    site["/robots.txt"] = text(f"User-agent: *\nDisallow: /p/3$\nSitemap: {site.origin}/sitemap.xml")


def publish(site):
    robots = site.routes["/robots.txt"]
    paths = site.fill(PAGE_COUNT, lastmod="2024-01-01", head=offer(5), body=SECTIONS)
    for path in paths[7::40]:
        site[path] = Reply(status=404)
    for path in paths[9::40]:
        site[f"/moved{path}"], site[path] = site.routes[path], redirect(f"/moved{path}")
    site["/robots.txt"] = robots


def slow_down(site, may_end):
    """Return a dict that gains each page when it is first requested. The last page waits for the event `may_end`."""
    requested = {}

    def answer(request, reply):
        is_page = request.path.startswith("/p/")
        if is_page and requested.setdefault(request.path, len(requested) + 1) == ALLOWED_PAGES:
            may_end.wait(60)
        return replace(reply, delay=SLOW_RESPONSE * is_slow(request))

    for path, reply in site.routes.items():
        site[path] = lambda request, reply=reply: answer(request, reply)
    return requested


def undisturbed_tables(lexicon, site, folder):
    """Give `lexicon` its baseline, change the site, and return the tables that another installation then gets."""
    with closing(Installation(folder, forks=True)) as other:
        publish_baseline(site)
        for each in lexicon, other:
            each.configure(SETTINGS | {"rate_limit": {"requests_per_minute": None, "concurrent": 10}})
        for command in [each.start("crawl", site.origin) for each in (lexicon, other)]:
            command.wait(seconds=120 + FAULTS)
        for each in lexicon, other:  # the files of an audit are written among the faults
            with Database.open(environment_of(each)) as database:
                store(database, site.key, audit([finding("orphan", f"/p/{number}") for number in range(20)]))
        publish(site)
        other.start("crawl", site.origin).wait(seconds=120 + FAULTS)
    site.requests.clear()
    return tables(other, site)


def changes_in_files(lexicon, site):
    rows = (row for file in files_of(lexicon, site, CHANGES) for row in rows_in(file, CHANGES))
    return [(row["change_id"], without_times(row)) for row in rows]


def changes_at_webhook(hook):
    """A sender that was killed may have left half a message."""
    bodies = (each.body for each in hook.requests if len(each.body) == int(each.headers["Content-Length"]))
    return [(row["change_id"], without_times(row)) for body in bodies for row in orjson.loads(body)["changes"]]


def schedule(kinds):
    """Plan each entry of `kinds` equally often. A fault follows a number of pages, so all fall within the crawl."""
    chance = random.Random(SEED)
    order = [kinds[number % len(kinds)] for number in range(FAULTS)]
    chance.shuffle(order)
    return [
        ((number + chance.uniform(0.5, 1.5)) * PAGES_BETWEEN_FAULTS, kind, random.Random(chance.random()))
        for number, kind in enumerate(order)
    ]


def restart_postgres(postgres, fleet, *, crash):
    fleet.note(f"FAULT: PostgreSQL {'crashes' if crash else 'stops'}")
    stopped = time.monotonic()
    postgres.stop(crash=crash)
    postgres.start()
    fleet.note("PostgreSQL is back")
    if time.monotonic() - stopped > FIRST_CONNECTION:
        fleet.excuse_starting_commands()


def without_allowances(arrivals, allowances):
    """Leave out that many requests after each moment."""
    left = sorted(arrivals)
    for moment, requests in allowances:
        first = bisect(left, moment)
        del left[first : first + requests]
    return left


def most_at_once(requests, thaws=()):
    """A request that was made again had been cut off by its client, which the site does not notice.

    After each of the `thaws`, a process may send what it had been granted, although others have taken its share.
    """
    last = {request.path: request for request in requests}
    arrivals = sorted(request.arrived for request in last.values() if is_slow(request))
    return max(
        number + 1 - bisect(arrivals, arrived - SLOW_RESPONSE)
        for number, arrived in enumerate(arrivals)
        if bisect(thaws, arrived) == bisect(thaws, arrived - SLOW_RESPONSE - SLACK)
    )


def pages_of_later_crawls(site):
    """Return their URLs. A command that comes back after the workers have finished starts a new crawl."""
    paths = dropwhile(lambda path: not path.startswith("/p/"), (request.path for request in site.requests))
    return {site.url(path) for path in dropwhile(lambda path: path != "/sitemap.xml", paths) if path.startswith("/p/")}


def environment_of(lexicon):
    return Environment(home=lexicon.home, database_url=lexicon.variables.get("LEXICON_DATABASE_URL"))


def dagster_runs(lexicon):
    with open_instance(environment_of(lexicon)) as instance:
        return instance.get_runs()


def listed(counts):
    return ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items()))


@contextmanager
def keeping_evidence(lexicon, site):
    """Yield the log. After a failure, put the requests and what PostgreSQL held beside it."""
    with (lexicon.folder / "faults.log").open("w") as log:
        try:
            yield log
        except BaseException:
            lines = (f"{each.arrived:.3f} {each.path} {each.in_flight}\n" for each in list(site.requests))
            (lexicon.folder / "requests.log").write_text("".join(lines))
            if url := lexicon.variables.get("LEXICON_DATABASE_URL"):
                subprocess.run([program("pg_dump", "postgresql"), "-f", lexicon.folder / "database.sql", url])
            print(f"\nThe logs, the database and the output are in {lexicon.folder}")
            raise


@pytest.mark.parametrize(
    "kinds",
    # On SQLite a full disk ends all three commands, so more of them would mostly test their start.
    [("kill", "freeze", *FULL_DISK, "postgresql", "redis"), ("kill", "freeze", *FULL_DISK, "kill", "freeze")],
    ids=["postgresql and redis", "sqlite"],
)
def test_faults_cost_no_row_and_break_no_limit(lexicon, site, new_site, tmp_path, kinds, request):
    if "postgresql" in kinds:
        postgres, redis = request.getfixturevalue("postgres"), request.getfixturevalue("redis_server")
        lexicon.variables = {"LEXICON_DATABASE_URL": postgres.new_database(), "LEXICON_REDIS_URL": redis.url}
    expected = undisturbed_tables(lexicon, site, tmp_path / "undisturbed")
    hook = new_site()
    hook["/hook"] = Reply()
    limit = {"requests_per_minute": 60 * PER_SECOND, "burst": BURST, "concurrent": CONCURRENT}
    workers, watches = [{"name": "all", "batch_size": 10}], [{"name": "all", "webhook_url": hook.url("/hook")}]
    lexicon.configure(SETTINGS | {"rate_limit": limit}, workers=workers, worker_timeout=4, watches=watches)
    kinds_of_change = {(row["kind"], row["field"]) for row in map(orjson.loads, expected[CHANGES.name])}
    assert kinds_of_change == {
        *((kind, None) for kind in ("new", "gone", "restored")),
        *(("changed", field) for field in ("title", "text", "final_url", "product.price")),
    }
    assert set(expected[CHANGES.name].values()) == {1}
    assert [name for name, rows in expected.items() if not rows] == [], "give these tables rows, through SETTINGS"
    may_end = threading.Event()
    requested, consumer = slow_down(site, may_end), Consumer(lexicon, site, expected)
    assert len(consumer.final_pages) == expected[PAGES.name].total() == PAGE_COUNT + 1
    assert orjson.loads(consumer.final_pages[site.url("/p/0")])["title"] == "Page 0"
    faults, redis_restarts = schedule(kinds), []
    planned = Counter(kind for _, kind, _ in faults)

    def strike(fleet, kind, chance):
        if kind == "kill":
            fleet.kill(chance)
        elif kind == "freeze":
            fleet.freeze(chance, chance.random() ** 3 * MAX_FREEZE)
        elif kind == "full disk":  # with no room at all, or with room for the start of a file
            fleet.fill_disk(chance.choice([0, 4096]), chance.uniform(0.1, 1) * MAX_FULL_DISK)
        elif kind == "postgresql":
            restart_postgres(postgres, fleet, crash=chance.random() < 0.5)
        else:
            fleet.note("FAULT: Redis restarts")
            redis.stop()
            redis_restarts.append(time.monotonic())
            redis.start()

    def crawl(fleet):
        fleet.start()
        pages, advanced_at = 0, time.monotonic()
        while not fleet.has_finished:
            if len(requested) > pages:
                pages, advanced_at = len(requested), time.monotonic()
            if time.monotonic() - advanced_at > STUCK:
                fleet.log_stacks()
                pytest.fail("the crawl is stuck")
            if not faults:
                may_end.set()
            elif (pages >= faults[0][0] or pages == ALLOWED_PAGES) and fleet.can_be_harmed:
                strike(fleet, *faults.pop(0)[1:])
                if len(faults) % 25 == 0:
                    print(f"{FAULTS - len(faults)} faults, {pages} pages, {advanced_at - started:.0f} s", flush=True)
                    tune_gc()  # a long collection would hold requests back, and make them seem to come at once
            time.sleep(0.1)
            fleet.tend()
            consumer.read()

    with keeping_evidence(lexicon, site) as log:
        started = time.monotonic()
        with closing(Fleet(lexicon, site, SEGMENT_ROWS, log)) as fleet:
            crawl(fleet)
            seconds, requests = time.monotonic() - started, list(site.requests)
            left = set(changes_in_files(lexicon, site)) - set(changes_at_webhook(hook))
            if consumer.given_up or left:
                crawl(fleet)

        arrivals = [each.arrived for each in requests]
        allowances = [(each, BURST) for each in redis_restarts] + [(each, CONCURRENT) for each in fleet.thawed_at]
        too_early = seconds_too_early(without_allowances(arrivals, allowances), 1 / PER_SECOND, BURST)
        in_flight = most_at_once(requests, fleet.thawed_at)
        repeats = sum(hits - 1 for hits in Counter(each.path for each in requests if each.path in requested).values())
        found, runs = tables(lexicon, site), dagster_runs(lexicon)
        lost = {name: list((rows - found[name]).elements()) for name, rows in expected.items()}
        extra = {name: list((found[name] - rows).elements()) for name, rows in expected.items()}
        failed = {url for url, row in consumer.final_pages.items() if orjson.loads(row)["status"] == "failed"}
        missed = pages_of_later_crawls(site) - failed - consumer.given_up  # lost, although a later crawl hides that
        recorded, delivered = changes_in_files(lexicon, site), changes_at_webhook(hook)
        figures = {
            "faults": listed(planned),
            "their effects": listed(fleet.counts),
            "Dagster runs": listed(Counter(run.status.value.lower() for run in runs)),
            "rows": listed({name: rows.total() for name, rows in found.items()}),
            "rows lost": sum(map(len, lost.values())) + len(missed),
            "rows doubled or wrong": sum(map(len, extra.values())),
            "pages left to the next crawl": len(consumer.given_up),
            "changes left to the next crawl's message": len(left),
            "changes sent again": len(delivered) - len(set(delivered)),
            "pages fetched again": repeats,
            "files read, all whole": consumer.reads,
            "tracebacks and unexplained exits": len(fleet.complaints),
            "most in flight": f"{in_flight} ({most_at_once(requests)} with no allowance)",
            "most ahead of the rate": (
                f"{too_early:.2f} s ({seconds_too_early(arrivals, 1 / PER_SECOND, BURST):.2f} s with no allowance)"
            ),
            "longest stall": f"{max(later - earlier for earlier, later in pairwise(arrivals)):.1f} s",
            "time": f"{seconds:,.0f} s",
        }
        print("", *(f"| {name} | {value} |" for name, value in figures.items()), sep="\n")
        assert faults == []
        assert SiteFolder(lexicon.output, site.key).report.read_text().rstrip().endswith("</html>")
        assert lost == extra == {name: [] for name in expected}
        assert [change_id for change_id, _ in recorded] == list(range(1, len(recorded) + 1))
        assert list(dict.fromkeys(delivered)) == recorded  # each at least once, and in order
        assert missed == set()
        stale = {url for url, row in consumer.final_pages.items() if consumer.copy.get(url) != row}
        assert stale <= failed & consumer.given_up  # `changed_at` does not move from one error to another
        assert fleet.complaints == []
        assert runs[0].is_success
        assert [run.run_id for run in runs if not run.is_finished] == []
        assert too_early < SLACK
        assert in_flight <= CONCURRENT
        assert repeats <= FAULTS * 2 * PER_SECOND
        if FAULTS >= 100:  # a few faults may all miss
            assert fleet.counts["kills of a working process"] > planned["kill"] / 2
            assert fleet.counts["kills of the Dagster run"] > 0
            assert fleet.counts["reports of a refused write"] > 0 or not FULL_DISK
