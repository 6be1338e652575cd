"""Simulates daily crawls of pages that change at different rates. It is the benchmark `adaptive-refresh`.

The crawler's own code picks the pages. The site, the clock and the database are simulated.
"""

import math
import random
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean

from lexicon_pipelines.config.plan import CrawlOptions, Plan
from lexicon_pipelines.config.settings import SiteSettings
from lexicon_pipelines.crawling.batching import due_pages
from lexicon_pipelines.crawling.change_rates import CHANGES_USED, ChangeRates
from lexicon_pipelines.store.batches import StoredPage
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.states import PageStatus, Phase

PAGES, DAYS = 300, 180
# Each gives the mean number of days between a page's changes, from a number between 0 and 1.
SITES: dict[str, Callable[[float], float]] = {
    "10% daily, 20% monthly, 70% yearly": lambda x: 1 if x < 0.1 else 30 if x < 0.3 else 365,
    "log-uniform, a day to 10 years": lambda x: 3650**x,
    "log-uniform, a day to a year": lambda x: 365**x,
    "all monthly": lambda x: 30,
}
_START = datetime(2025, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)
_PLAN = Plan(
    key="site.example",
    targets=(),
    has_configured_targets=False,
    options=CrawlOptions(),
    settings=SiteSettings(),
    workers=(),
    metadata_rules={},
    history_retention=0,
    output=Path("unused"),
    config_file=None,
)


@dataclass(frozen=True)
class Outcome:
    requests: int
    changes: int  # the requests that found one
    longest_wait: int  # of any page, in days


def simulate(site: str, policy: str, budget: int, seed: int, *, dated: bool = False) -> Outcome:
    """Crawl once a day, after a first crawl of all pages. `policy` is a value of `refresh`, or `oracle`."""
    chance = random.Random(seed)
    intervals = [SITES[site]((number + 0.5) / PAGES) for number in range(PAGES)]
    chance.shuffle(intervals)
    edits = [_poisson_process(chance, interval) for interval in intervals]
    pages = [_fetched_page(number, _START - 100 * _DAY if dated else None) for number in range(PAGES)]
    times = {page.id: [_START] for page in pages}
    checked = [0] * PAGES
    requests = changes = longest_wait = 0
    for day in range(1, DAYS + 1):
        now = _START + day * _DAY
        if policy == "oracle":
            order = _knowing_the_rates(intervals, [day - last for last in checked])
        else:
            crawl = CrawlRecord(day, 1, _PLAN, None, Phase.BATCHED, None, None, now)
            rates = ChangeRates(times, _DAY) if policy == "adaptive" else None
            order = [page_id for *_, page_id, _, _ in sorted(due_pages(pages, crawl, lambda _: "", rates))]
        longest_wait = max(longest_wait, day - min(checked))
        for number in order[:budget]:
            requests += 1
            if bisect(edits[number], day) > bisect(edits[number], checked[number]):
                changes += 1
                times[number] = [now, *times[number][:-1][: CHANGES_USED - 1], _START]
            checked[number], pages[number].fetched_at, pages[number].settled_in = day, now, day
    return Outcome(requests, changes, longest_wait)


def _poisson_process(chance: random.Random, interval: float) -> list[float]:
    days = [chance.expovariate(1 / interval)]
    while days[-1] < DAYS:
        days.append(days[-1] + chance.expovariate(1 / interval))
    return days


def _fetched_page(number: int, lastmod: datetime | None) -> StoredPage:
    url = f"https://site.example/{number}"
    return StoredPage(
        number, 0, url, url, PageStatus.DONE, None, lastmod, lastmod, _START, 0, 0, False, None, None, None, "", None
    )


def _knowing_the_rates(intervals: list[float], ages: list[int]) -> list[int]:
    """Take the pages that are likeliest to have changed, and ignore `max_age`."""
    return sorted(range(PAGES), key=lambda number: math.expm1(-ages[number] / intervals[number]))


def main() -> None:
    print("| pages change | budget | oldest first finds | adaptive | oracle | longest wait |")
    print("| --- | --- | --- | --- | --- | --- |")
    for site in SITES:
        for share in (0.02, 0.05, 0.1, 0.2, 0.5) if site == next(iter(SITES)) else (0.1,):
            runs = [
                [simulate(site, policy, round(share * PAGES), seed) for seed in range(3)]
                for policy in ("lastmod", "adaptive", "oracle")
            ]
            oldest, adaptive, oracle = (mean(run.changes for run in each) for each in runs)
            wait = max(run.longest_wait for run in runs[1])
            ratios = f"{adaptive / oldest:.2f} | {oracle / oldest:.2f}"
            print(f"| {site} | {share:.0%} | {oldest:,.0f} | {ratios} | {wait} days |")
    for policy in ("lastmod", "adaptive"):
        print(f"A frozen lastmod and no budget, {policy}:", simulate(next(iter(SITES)), policy, PAGES, 0, dated=True))
