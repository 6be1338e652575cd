"""What an audit's checks and report cost. `python -m benchmarks audit PAGES` measures a site of another size."""

import multiprocessing
import random
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import insert, update

from lexicon_pipelines.audit.report import write_report
from lexicon_pipelines.audit.results import load_audit
from lexicon_pipelines.audit.running import run_audit
from lexicon_pipelines.base.process import tune_gc
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.loading import Config
from lexicon_pipelines.config.plan import CrawlOptions
from lexicon_pipelines.config.settings import Settings
from lexicon_pipelines.extract.link_table import Link, pack
from lexicon_pipelines.store import crawls, sites
from lexicon_pipelines.store.audit_models import AuditRow, PageFactsRow, PageLinksRow, TargetRow
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.discovery import SEGMENT_ROWS, url_hash
from lexicon_pipelines.store.models import PageRow, SegmentRow, SitemapRow
from tests.support.plans import make_plan

KEY = "shop.example"  # nothing is requested
ORIGIN = f"https://{KEY}"
FOOTER = f"{ORIGIN}/legal/terms-and-conditions.pdf"
NOT_FOUND = {"http_status": 404, "error": "HTTP 404 Not Found", "error_kind": "http"}
FOUND = {"http_status": 200, "error": None, "error_kind": None}


def url_of(number):
    return f"{ORIGIN}/catalogue/department-{number % 97}/a-product-with-a-name-{number}" if number else f"{ORIGIN}/"


def image_of(number):
    return f"{ORIGIN}/media/products/large/a-picture-of-product-{number}.jpg"


def links_of(number, pages):
    """Return 50: a menu, related pages, an anchor, an image of the page's own, other sites, and the footer's link."""
    generator = random.Random(number)
    others = [*range(20), *(generator.randrange(pages) for _ in range(23))]
    return [
        *(Link(url_of(other), None, "a", f"A product with a name {other}", None, None, True) for other in others),
        Link(url_of(number), "part-3", "a", "Reviews", None, None, True),
        Link(url_of(number), None, "canonical", None, "canonical", None, True),
        Link(image_of(number), None, "img", f"Product {number}", None, None, True),
        *(
            Link(f"https://{name}.example/share?id={number}&via=shop", None, "a", name, None, None, False)
            for name in "abc"
        ),
        Link(FOOTER, None, "a", "Terms", None, None, True),
    ]


def add_segment(connection, crawl, segment, pages):
    """One page in a thousand is missing, one in ten shares its title, and one in five has no description."""
    now, generator = datetime.now(UTC), random.Random(segment)
    numbers = range(segment * SEGMENT_ROWS, min((segment + 1) * SEGMENT_ROWS, pages))
    sitemap = f"{ORIGIN}/sitemap-{segment}.xml"
    connection.execute(insert(SegmentRow).values(site_id=crawl.site_id, number=segment, version=now))
    connection.execute(
        insert(SitemapRow).values(site_id=crawl.site_id, url=sitemap, url_hash=url_hash(sitemap), seen_in=crawl.id),
        {"sitemap_type": "urlset", "discovery_method": "index", "status": "completed", "url_count": len(numbers)}
        | dict.fromkeys(("has_lastmod", "has_priority", "has_changefreq"), False),
    )
    alike = {"site_id": crawl.site_id, "segment": segment, "sitemap_url": sitemap, "listed": True, "noindex": False}
    alike |= {"only_in_feeds": False, "language": "en", "first_seen_at": now, "changed_at": now, "lastmod": now}
    alike |= dict.fromkeys(("seen_in", "settled_in", "requested_in"), crawl.id)
    rows = [
        {
            "id": number + 1,
            "url_hash": url_hash(url_of(number)),
            **dict.fromkeys(("url", "final_url", "canonical_url"), url_of(number)),
            **(NOT_FOUND | {"status": "failed"} if number % 1000 == 999 else FOUND | {"status": "done"}),
            "html_title": f"A product with a name {number if number % 10 else number // 100} | The shop",
            "description": f"All that there is to know of product {number}. " * 3,
            "response_ms": generator.expovariate(1 / 300),
        }
        for number in numbers
    ]
    connection.execute(insert(PageRow).values(alike), rows)
    facts = {
        "has_h1": True,
        "anchors": [f"part-{n}" for n in range(30)],
        "insecure_urls": [],
        "is_lastmod_stale": False,
        "audited_by": "",
    }
    connection.execute(
        insert(PageFactsRow).values(facts),
        [
            {"page_id": number + 1, "has_description": bool(number % 5), "content_digest": number.to_bytes(12)}
            | {"description_digest": number.to_bytes(12) if number % 5 else None}
            for number in numbers
        ],
    )
    links = [{"page_id": number + 1, "rows": 50, "packed": pack(links_of(number, pages))} for number in numbers]
    connection.execute(insert(PageLinksRow), links)
    add_targets(connection, crawl, map(image_of, numbers), FOUND)


def add_targets(connection, crawl, urls, status):
    rows = [{"url": url, "final_url": url, "url_hash": url_hash(url)} for url in urls]
    connection.execute(insert(TargetRow).values(site_id=crawl.site_id, checked_in=crawl.id, **status), rows)


def store_site(home, pages):
    plan = make_plan(KEY, [ORIGIN], Config(settings=Settings()), CrawlOptions(audit=True), home / "out")
    with Database.open(Environment(home)) as database:
        crawl = database.write(crawls.start, database.write(sites.ensure, KEY), plan, after=None)
        for segment in range(-(-pages // SEGMENT_ROWS)):
            database.write(add_segment, crawl, segment, pages)
        database.write(add_targets, crawl, [FOOTER], NOT_FOUND)
    return replace(crawl, scope=crawls.CrawlScope(ORIGIN, False, [], ["/"], crawl.id, [url_of(0)], is_whole=True))


def measure(name, home, crawl):
    tune_gc()  # as the command does
    report = home / "report.html"
    with Database.open(Environment(home)) as database, report.open("wb") as stream:
        database.write(lambda connection: connection.execute(update(AuditRow).values(crawl_id=0)))  # an earlier one's
        started, cpu = time.perf_counter(), time.process_time()
        summary = run_audit(database, crawl, [])
        checked = time.perf_counter()
        write_report([database.read(load_audit, crawl.site_id)], stream)
        ended, cpu = time.perf_counter(), time.process_time() - cpu
    assert summary.counts["broken_link"].total > 0.99 * summary.pages
    assert not summary.left_out
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"{name}: {summary.pages:,} pages, {summary.links:,} links, "
        f"{sum(counts.total for counts in summary.counts.values()):,} findings; checks {checked - started:.1f} s, "
        f"report {ended - checked:.1f} s and {report.stat().st_size / 2**20:.1f} MB; {cpu:.1f} s of CPU, {peak:.0f} MB",
        flush=True,
    )


def in_new_process(function, *arguments):
    """So that the peak of its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main(pages=100_000):
    with tempfile.TemporaryDirectory() as home:
        crawl = in_new_process(store_site, Path(home), int(pages))
        for name in ("first audit", "second audit"):
            in_new_process(measure, name, Path(home), crawl)
