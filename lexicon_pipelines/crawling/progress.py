"""Says how far a run has come, for a terminal, a notebook and the run's page."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from lexicon_pipelines.coordination.coordinators import Progress
from lexicon_pipelines.crawling.site import SiteResult
from lexicon_pipelines.store.reports import Report

ShowProgress = Callable[[Mapping[str, Progress], Mapping[str, SiteResult]], None]
PrintLine = Callable[[str], None]

_SECONDS_BETWEEN_NOTEBOOK_UPDATES = 0.2  # Jupyter drops the output of a kernel that sends too much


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


@contextmanager
def progress_bar(sites: int, *, redirect_stderr: bool) -> Iterator[tuple[ShowProgress, PrintLine]]:
    """Draw a bar on the terminal, and yield what redraws it and what prints a line above it.

    With `redirect_stderr`, sys.stderr is replaced, so that all its lines go above the bar.
    """
    from rich import console, progress

    columns = (progress.BarColumn(), progress.TextColumn("{task.description}"), progress.TimeRemainingColumn(), "left")
    with progress.Progress(
        *columns,
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=redirect_stderr,
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task("starting", total=None)

        def redraw(running: Mapping[str, Progress], ended: Mapping[str, SiteResult]) -> None:
            now = totals(sites, running, ended)
            bar.update(task, description=now.description, total=now.planned or None, completed=now.settled)

        yield redraw, lambda line: bar.console.out(line, highlight=False)


def is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def notebook_bar(sites: int) -> Iterator[ShowProgress]:
    """Draw a bar under the running cell, and erase it at the end. Rich's would need ipywidgets."""
    drawn_at = time.monotonic()

    def drawn(now: Totals) -> dict[str, str]:
        share = f' value="{now.settled}" max="{now.planned}"' if now.planned else ""
        return {"text/plain": now.description, "text/html": f"<progress{share}></progress> {now.description}"}

    def redraw(running: Mapping[str, Progress], ended: Mapping[str, SiteResult]) -> None:
        nonlocal drawn_at
        if time.monotonic() - drawn_at >= _SECONDS_BETWEEN_NOTEBOOK_UPDATES:
            drawn_at = time.monotonic()
            output.update(drawn(totals(sites, running, ended)), raw=True)

    output = sys.modules["IPython.display"].display(drawn(Totals("starting", 0, 0)), raw=True, display_id=True)
    try:
        yield redraw
    finally:
        output.update({"text/plain": "", "text/html": ""}, raw=True)


def describe_saved(sites: int, running: Mapping[str, Progress], ended: Mapping[str, SiteResult]) -> str:
    """Say what a stopped run leaves behind. A site that had no time for a report counts with its last progress."""
    reports = {key: result.report for key, result in ended.items() if result.report}
    counts: list[Progress | Report] = [*reports.values(), *(running[key] for key in running if key not in reports)]
    planned, settled = sum(each.planned for each in counts), sum(each.settled for each in counts)
    pages = f"{settled:,} of {planned:,} pages" if planned else "no pages yet"
    completed = sum(not result.error for result in ended.values())
    of_sites = f", with {completed:,} of {sites:,} sites completed" if sites > 1 else ""
    return f"Stopped. Saved {pages}{of_sites}. The next crawl carries on from there."
