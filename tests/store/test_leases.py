import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, select, update

from lexicon_pipelines import Metadata
from lexicon_pipelines.config.loading import Config
from lexicon_pipelines.config.plan import CrawlOptions
from lexicon_pipelines.sitemaps import Entry
from lexicon_pipelines.store import batches, crawls, discovery, leases, reports, results, sites
from lexicon_pipelines.store.batches import WorkerSlot
from lexicon_pipelines.store.datasets import SITEMAPS, rows_of_site
from lexicon_pipelines.store.discovery import SitemapRecord
from lexicon_pipelines.store.leases import LeaseLostError
from lexicon_pipelines.store.models import FetchRow, PageRow, ProcessRow, SiteRow
from lexicon_pipelines.store.results import Attempt, Content, PageResult
from lexicon_pipelines.store.states import DiscoveryMethod, PageStatus, Phase, Role, SitemapStatus
from tests.support.plans import make_plan

SITEMAP = "https://example.com/sitemap.xml"
SCOPE = asdict(crawls.CrawlScope("https://example.com", False, [], ["/"], found_in=1))


@pytest.fixture
def crawl(database, tmp_path):
    """Pages 1 to 20 in batches of two, planned by the process `first`. The process `second` is alive as well."""
    plan = make_plan("example.com", ["example.com"], Config(), CrawlOptions(), tmp_path)
    crawl = database.write(crawls.start, database.write(sites.ensure, plan.key), plan)
    for process in ("first", "second"):
        database.write(leases.heartbeat, process, 600)
    assert database.write(leases.acquire, crawl.site_id, Role.PLANNER, "first")
    entries = [Entry(f"https://example.com/{number}") for number in range(1, 21)]
    database.write(discovery.save_pages, crawl, "first", discovery.found_pages(entries, SITEMAP, False))
    database.write(batches.add, crawl, "first", [("default", [first, first + 1]) for first in range(1, 21, 2)])
    return crawl


def claim(database, crawl, process, token, worker_type="default"):
    return database.write(batches.claim, WorkerSlot(f"{process}/0", crawl.id, process, worker_type), token)


def page_ids(claimed):
    return [page.id for page in claimed.pages]


def done(claimed, position, title):
    content = Content(vars(Metadata(title=title)), "text/html", None, None, "")
    return claimed.token, PageResult(claimed.pages[position], PageStatus.DONE, [Attempt(datetime.now(UTC))], content)


def expire_heartbeat(database, process):
    database.write(leases.heartbeat, process, -1)
    return database.write(leases.reap)


def first_titles(database, crawl):
    found = database.read(lambda connection: connection.execute(select(PageRow.title).order_by(PageRow.id)).all())
    return [title for (title,) in found[:2]]


def history_length(connection):
    return connection.scalar(select(func.count()).select_from(FetchRow))


def test_batches_are_claimed_in_order_and_by_their_type(database, crawl):
    assert claim(database, crawl, "first", "a", worker_type="blog") is None
    assert page_ids(claim(database, crawl, "first", "b")) == [1, 2]
    assert page_ids(claim(database, crawl, "second", "c")) == [3, 4]


def test_a_repeated_claim_gets_the_same_batch(database, crawl):
    assert page_ids(claim(database, crawl, "first", "a")) == page_ids(claim(database, crawl, "first", "a")) == [1, 2]


def test_claims_at_the_same_time_never_share_a_batch(database, crawl):
    with ThreadPoolExecutor(6) as threads:
        claims = list(threads.map(lambda n: claim(database, crawl, ("first", "second")[n % 2], str(n)), range(12)))
    assert sorted(page_id for claimed in claims if claimed for page_id in page_ids(claimed)) == list(range(1, 21))


def test_a_heartbeat_keeps_a_batch_until_it_expires(database, crawl):
    held = claim(database, crawl, "first", "a")
    database.write(results.save, crawl, [done(held, 0, "Saved")], [])
    assert database.write(leases.heartbeat, "first", 600)
    assert database.write(leases.reap) == 0

    assert expire_heartbeat(database, "first") == 1
    taken_over = claim(database, crawl, "second", "b")
    assert (page_ids(taken_over), taken_over.losses) == ([2], 1)
    with pytest.raises(LeaseLostError):
        claim(database, crawl, "first", "c")
    assert not database.write(leases.heartbeat, "first", 600)


def test_a_dead_process_loses_its_batch_at_once_unless_it_was_on_another_host(database, crawl):
    program = "from lexicon_pipelines.base import process; print(process.identity(), end='')"
    dead = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    for process, identity in {"first": dead, "second": f"other-{dead}"}.items():
        claim(database, crawl, process, process)
        renamed = update(ProcessRow).where(ProcessRow.id == process).values(identity=identity)
        database.write(lambda connection, renamed=renamed: connection.execute(renamed))

    assert database.read(leases.dead_processes) == ["first"]
    assert database.write(leases.reap) == 1


def test_losses_add_up_until_a_page_is_saved_and_a_clean_leave_is_none(database, crawl):
    for token in "ab":
        claim(database, crawl, "first", token)
        expire_heartbeat(database, "first")
        database.write(leases.heartbeat, "first", 600)
    claim(database, crawl, "first", "c")
    database.write(batches.release, crawl.id, "first")
    held = claim(database, crawl, "first", "d")
    assert held.losses == 2

    database.write(results.save, crawl, [done(held, 0, "Saved")], [])
    expire_heartbeat(database, "first")
    assert claim(database, crawl, "second", "e").losses == 1


def test_a_late_worker_neither_saves_nor_closes_its_batch(database, crawl):
    late = claim(database, crawl, "first", "a")
    expire_heartbeat(database, "first")
    current = claim(database, crawl, "second", "b")
    database.write(results.save, crawl, [done(current, 0, "Current")], [])

    database.write(results.save, crawl, [done(late, 0, "Late"), done(late, 1, "Late")], [late.token])
    assert first_titles(database, crawl) == ["Current", None]
    assert database.read(history_length) == 1
    assert ("default", "leased") in database.read(batches.unfinished, crawl.id)


def test_a_late_worker_cannot_give_the_crawl_up(database, crawl):
    for process in ("first", "second"):
        database.write(leases.add, crawl.site_id, Role.MEMBER, process)
    expire_heartbeat(database, "first")
    database.write(leases.heartbeat, "first", 600)
    with pytest.raises(LeaseLostError):
        database.write(crawls.fail, crawl, "first", "every request timed out")

    for cause in ("the site is down", "a later cause"):
        database.write(crawls.fail, crawl, "second", cause)
    assert database.read(crawls.get, crawl.id).error == "the site is down"


def test_a_repeated_save_counts_once(database, crawl):
    held = claim(database, crawl, "first", "a")
    for _ in range(2):
        database.write(results.save, crawl, [done(held, 0, "Once")], [])
    report = database.read(reports.report, crawl)
    assert (report.settled, report.new, report.traffic.requests) == (1, 1, 1)


def test_a_role_has_one_holder_until_its_heartbeat_expires(database, crawl):
    assert not database.write(leases.acquire, crawl.site_id, Role.PLANNER, "second")
    assert database.write(leases.acquire, crawl.site_id, Role.WRITER, "second")
    expire_heartbeat(database, "first")
    assert database.write(leases.acquire, crawl.site_id, Role.PLANNER, "second")


def test_a_late_planner_changes_neither_pages_nor_batches(database, crawl):
    expire_heartbeat(database, "first")
    for change, *arguments in [
        (discovery.save_pages, discovery.found_pages([Entry("https://example.com/late")], SITEMAP, False)),
        (discovery.unlist_unseen, 0),
        (batches.begin_planning,),
        (batches.add, [("default", [1])]),
        (batches.finish_planning, 0, 0),
    ]:
        with pytest.raises(LeaseLostError):
            database.write(change, crawl, "first", *arguments)
    report = database.read(reports.report, crawl)
    assert (report.pages["pending"], report.batches) == (20, {"default": 10})


def test_a_late_planner_does_not_set_a_crawl_back(database, crawl):
    database.write(crawls.advance, crawl.id, Phase.DISCOVERED, scope=SCOPE)
    database.write(batches.finish_planning, crawl, "first", 20, 0)
    database.write(crawls.begin_fetching, crawl.id)

    database.write(crawls.advance, crawl.id, Phase.DISCOVERED, scope=SCOPE)
    assert database.read(crawls.get, crawl.id).phase is Phase.FETCHING


@pytest.mark.parametrize("is_superseded", [False, True])
def test_a_late_planner_leaves_the_sitemap_records_of_its_successor(database, crawl, is_superseded):
    current = database.write(crawls.start, crawl.site_id, crawl.plan) if is_superseded else crawl
    completed = SitemapRecord(SITEMAP, DiscoveryMethod.ROBOTS, SitemapStatus.COMPLETED)
    database.write(discovery.save_sitemaps, current, [completed])
    database.write(crawls.advance, current.id, Phase.DISCOVERED, scope=SCOPE)

    with pytest.raises(LeaseLostError):
        database.write(discovery.save_sitemaps, crawl, [SitemapRecord(SITEMAP, DiscoveryMethod.ROBOTS)])
    database.write(discovery.drop_unseen_sitemaps, crawl)
    assert [(row.url, row.status) for row in database.read(rows_of_site, crawl.site_id, SITEMAPS)] == [
        (SITEMAP, "completed")
    ]


def test_a_sites_timestamps_rise_even_when_the_clock_is_set_back(database, crawl):
    ahead = datetime.now(UTC) + timedelta(hours=1)
    database.write(lambda connection: connection.execute(update(SiteRow).values(clock=ahead)))
    assert ahead < database.write(sites.tick, crawl.site_id) < database.write(sites.tick, crawl.site_id)


def test_the_report_has_the_hit_ratio_error_rate_and_percentiles(database, crawl):
    held = claim(database, crawl, "first", "a")
    caches = ["HIT"] * 50 + ["STALE"] * 10 + ["MISS"] * 20 + [None] * 20
    now = datetime.now(UTC)
    attempts = [Attempt(now, response_ms=100 - number, cache_status=cache) for number, cache in enumerate(caches)]
    attempts += [Attempt(now, error="timed out")] * 25
    database.write(results.save, crawl, [(held.token, PageResult(held.pages[0], PageStatus.FAILED, attempts))], [])

    assert database.read(reports.report, crawl).traffic == reports.RequestStats(
        requests=125,
        error_rate=0.2,
        cache={"HIT": 50, "STALE": 10, "MISS": 20},
        hit_ratio=0.75,
        response_ms={"p50": 50, "p95": 95, "p99": 99},
    )
