"""Says how far a run has come, for the terminal and for the run's page."""

from collections.abc import Mapping
from dataclasses import dataclass

from lexicon_pipelines.coordination.coordinators import Progress
from lexicon_pipelines.crawl.site import SiteResult
from lexicon_pipelines.store.reports import Report


@dataclass(frozen=True)
class Totals:
    description: str
    planned: int
    settled: int


def totals(sites: int, running: Mapping[str, Progress], ended: Mapping[str, SiteResult]) -> Totals:
    ended = dict(ended)  # the engine's thread adds to it
    active = [progress for key, progress in running.items() if key not in ended]
    settled_by_ended = sum(result.report.settled for result in ended.values() if result.report)
    planned = settled_by_ended + sum(progress.planned for progress in active)
    settled = settled_by_ended + sum(progress.settled for progress in active)
    if planned:
        description = f"{settled:,} of {planned:,} pages"
    else:
        description = f"reading sitemaps: {sum(progress.found for progress in active):,} URLs"
    return Totals(f"{description}, {len(ended):,} of {sites:,} sites" if sites > 1 else description, planned, settled)


def describe_saved(sites: int, running: Mapping[str, Progress], ended: Mapping[str, SiteResult]) -> str:
    """Say what a stopped run leaves behind. A site that had no time for a report counts with its last progress."""
    reports = {key: result.report for key, result in ended.items() if result.report}
    counts: list[Progress | Report] = [*reports.values(), *(running[key] for key in running if key not in reports)]
    planned, settled = sum(each.planned for each in counts), sum(each.settled for each in counts)
    pages = f"{settled:,} of {planned:,} pages" if planned else "no pages yet"
    completed = sum(not result.error for result in ended.values())
    of_sites = f", with {completed:,} of {sites:,} sites completed" if sites > 1 else ""
    return f"Stopped. Saved {pages}{of_sites}. The next crawl carries on from there."
