"""`lexicon reextract`."""

import signal
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from lexicon_pipelines.base.errors import ConfigError, OutputError
from lexicon_pipelines.base.logs import show_logs
from lexicon_pipelines.cli.crawl import config_option, json_option
from lexicon_pipelines.cli.setting_flags import flags
from lexicon_pipelines.cli.sites import open_sites
from lexicon_pipelines.cli.terminal import EXIT_FAILED, EXIT_INTERRUPTED, emit_json, say
from lexicon_pipelines.config.environment import Environment, absolute, output_folder

if TYPE_CHECKING:
    from lexicon_pipelines.crawling.reextracting import Reextraction

_EXIT_STATUS = {"completed": 0, "failed": EXIT_FAILED, "interrupted": EXIT_INTERRUPTED}
_COUNTS = ("reextracted", "changed", "not_stored", "failed")
_PROGRESS_INTERVAL = 5  # seconds
_TOP_ERRORS = 5


@click.command()
@click.argument("keys", nargs=-1, metavar="[KEY]...")
@config_option
@click.option("--out", metavar="DIR", help="A folder, or an s3:// or gs:// URL.  [default: the site's last output]")
@flags("field", "no_field")
@json_option
@click.option("--verbose", "-v", is_flag=True, help="Log every page that cannot be extracted.")
def reextract(
    keys: tuple[str, ...],
    config_file: str | None,
    out: str | None,
    as_json: bool,
    verbose: bool,
    settings: dict[str, Any],
) -> int:
    """Apply today's rules and extractors to the pages that store_html kept. It makes no request.

    With no KEY, it takes every site.
    """
    import asyncio

    import uvloop

    from lexicon_pipelines.base.tasks import in_background
    from lexicon_pipelines.config.plan import CrawlOptions
    from lexicon_pipelines.crawling import reextracting
    from lexicon_pipelines.crawling.crawler import Crawler
    from lexicon_pipelines.crawling.planning import CrawlRequest
    from lexicon_pipelines.output.storage import check_writable
    from lexicon_pipelines.runtime.stop import StopReason
    from lexicon_pipelines.runtime.watchdog import watching

    show_logs(verbose=verbose)
    started, environment = time.monotonic(), Environment.read()
    request = CrawlRequest(
        targets={},
        options=CrawlOptions(settings=settings),
        config_file=absolute(config_file) if config_file else environment.config_file,
        output=output_folder(out) if out else environment.output_override,
    )
    results: list[Reextraction] = []

    def stop() -> None:
        watchdog.note_stop(EXIT_INTERRUPTED)
        crawler.stop.set(StopReason.INTERRUPTED)

    async def show_progress() -> None:
        while True:
            await asyncio.sleep(_PROGRESS_INTERVAL)
            if results and results[-1].reextracted:
                say(f"{results[-1].key}: {results[-1].reextracted:,} pages so far")

    async def work() -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        async with in_background(show_progress()):
            await reextracting.reextract(crawler, request, site_ids, results.append)

    with (
        watching(environment, stop_status=EXIT_INTERRUPTED) as watchdog,
        open_sites(environment, *keys) as (database, site_ids),
    ):
        try:
            if request.output:
                check_writable(request.output)
        except OutputError as error:
            raise ConfigError(f"{error}; choose another output with --out") from None
        crawler = Crawler(environment, database)
        uvloop.run(work())

    status = "interrupted" if crawler.stop.reason else "failed" if any(each.error for each in results) else "completed"
    for line in _summary_lines(results, status):
        say(line)
    if as_json:
        totals = {name: sum(getattr(result, name) for result in results) for name in _COUNTS}
        sites = {result.key: _site_summary(result) for result in results}
        emit_json({"status": status, "seconds": round(time.monotonic() - started, 1), **totals, "sites": sites})
    return _EXIT_STATUS[status]


def _site_summary(result: "Reextraction") -> dict[str, Any]:
    return {
        "status": "failed" if result.error else "completed",
        **{name: getattr(result, name) for name in ("error", "output", *_COUNTS, "complete_through")},
        "top_errors": dict(result.errors.most_common(_TOP_ERRORS)),
    }


def _summary_lines(results: Sequence["Reextraction"], status: str) -> Iterator[str]:
    for result in results:
        counts = f"{result.reextracted:,} pages re-extracted ({result.changed:,} changed), {result.failed:,} failed"
        yield f"{result.key}: {counts}; {result.not_stored:,} had no stored copy"
        yield from (f"  {count:,} × {error}" for error, count in result.errors.most_common(_TOP_ERRORS))
    if any(result.not_stored for result in results):
        yield "Pages with no stored copy stay as they are. To store them, crawl with --store-html --full."
    for output in dict.fromkeys(result.output for result in results if result.output and result.complete_through):
        yield f"Rows are in {output / 'pages'}"
    if status == "interrupted":
        yield "It was interrupted. What it extracted is saved; run the same command again for the rest."
    else:
        yield from (f"error: {result.key}: {result.error}" for result in results if result.error)
