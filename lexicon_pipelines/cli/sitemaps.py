"""`lexicon sitemaps`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import ConfigError, NotFoundError
from lexicon_pipelines.cli.sites import open_database
from lexicon_pipelines.cli.terminal import EXIT_FAILED, EXIT_INTERRUPTED, emit_json, say
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.targets import parse_target
from lexicon_pipelines.store.states import SitemapStatus

if TYPE_CHECKING:
    from lexicon_pipelines.store.database import Database
    from lexicon_pipelines.store.sitemap_queue import QueuedSitemap

_name_argument = click.argument("name", required=False, metavar="[KEY_OR_URL]")
_HEADINGS = {
    "key": "site",
    "url": "sitemap",
    "status": "status",
    "sitemap_type": "type",
    "discovery_method": "found by",
    "priority": "priority",
    "url_count": "urls",
    "error": "error",
}


@click.group()
def sitemaps() -> None:
    """Manage sitemaps, and the sweep that reads pending ones."""


@sitemaps.command("list")
@_name_argument
@click.option("--status", type=click.Choice([status.value for status in SitemapStatus]))
@click.option("--json", "as_json", is_flag=True)
def list_sitemaps(name: str | None, status: str | None, as_json: bool) -> None:
    """Show the sitemaps of one site, or of all."""
    with open_database() as database:
        found = [sitemap for sitemap in _find(database, name) if status in (None, sitemap.status)]
    if as_json:
        emit_json({"items": [_fields(sitemap) for sitemap in found], "total": len(found)})
    else:
        _show(found)


@sitemaps.command()
@click.argument("url")
@click.option("--domain", metavar="KEY", help="The site, if the sitemap is on another host.")
@click.option("--priority", type=click.IntRange(0, 10), default=5, show_default=True, help="10 goes first.")
def add(url: str, domain: str | None, priority: int) -> None:
    """Add a sitemap that its site does not name. The next sweep reads it, and so does each later crawl."""
    from lexicon_pipelines.store import sitemap_queue

    target = parse_target(url)
    if target.is_whole_site:
        raise ConfigError(f"{url} is a site; give the URL of a sitemap, such as {target.url}sitemap.xml")
    key = parse_target(domain).key if domain else target.key
    with open_database() as database:
        database.write(sitemap_queue.add, key, target.url, priority)
    say(f"{target.url} is pending for {key}. `lexicon sitemaps process` reads it now.")


@sitemaps.command()
@click.argument("url")
def remove(url: str) -> None:
    """Undo `add`. The rows of its pages stay."""
    from lexicon_pipelines.store import sitemap_queue

    with open_database() as database:
        database.write(sitemap_queue.remove_added, parse_target(url).url)
    say(f"Removed {url}.")


@sitemaps.command()
@_name_argument
def reset(name: str | None) -> None:
    """Make a sitemap, or all of a site's, pending again. With neither, all that ended in an error."""
    from lexicon_pipelines.store import sitemap_queue

    with open_database() as database:
        ids = [sitemap.id for sitemap in _find(database, name) if name or sitemap.status == SitemapStatus.ERROR]
        database.write(sitemap_queue.reset, ids)
    say(f"{len(ids):,} sitemap(s) are pending again.")


@sitemaps.command()
@_name_argument
def process(name: str | None) -> int:
    """Read one sitemap now, or the pending ones of a site or of all sites."""
    from lexicon_pipelines.store import sitemap_queue

    with open_database() as database:
        is_url = name is not None and not parse_target(name).is_whole_site
        unread = (SitemapStatus.PENDING, SitemapStatus.PROCESSING)
        ids = [sitemap.id for sitemap in _find(database, name) if is_url or sitemap.status in unread]
        if not ids:
            say("No sitemap is pending.")
            return 0

        from lexicon_pipelines.defs.instance import open_instance
        from lexicon_pipelines.defs.maintenance import run_sweep
        from lexicon_pipelines.runtime.stop import StopReason, StopSignal

        stop = StopSignal()
        with open_instance(Environment.read()) as instance:
            run = run_sweep(instance, ids, stop)
        processed = database.read(sitemap_queue.by_id, ids)
    _show(processed)
    if run.was_interrupted or stop.reason is StopReason.INTERRUPTED:
        return EXIT_INTERRUPTED
    if failure := run.failure:
        say(f"error: {failure}")
    return 0 if not failure and all(each.status == SitemapStatus.COMPLETED for each in processed) else EXIT_FAILED


def _find(database: "Database", name: str | None) -> list["QueuedSitemap"]:
    from lexicon_pipelines.store import sitemap_queue

    if name is None:
        return database.read(sitemap_queue.search, None)
    target = parse_target(name)
    variants = [target.url, target.at(f"http://{urls.split(target.url).authority}")]
    for candidate in [target.key] if target.is_whole_site else variants:
        if found := database.read(sitemap_queue.search, candidate):
            return found
    raise NotFoundError(f"no sitemap is known for {name}; `lexicon sitemaps add URL` adds one")


def _show(found: Sequence["QueuedSitemap"]) -> None:
    from lexicon_pipelines.cli.tables import print_table

    print_table(list(_HEADINGS.values()), [list(_fields(sitemap).values()) for sitemap in found])


def _fields(sitemap: "QueuedSitemap") -> dict[str, object]:
    return {name: getattr(sitemap, name) for name in _HEADINGS}
