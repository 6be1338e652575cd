"""The commands about stored sites: `status`, `cancel`, `forget` and `env`."""

import difflib
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.cli.terminal import EXIT_FAILED, emit, emit_json, say
from lexicon_pipelines.config.environment import Environment, prepare_dagster_home
from lexicon_pipelines.config.targets import parse_target

if TYPE_CHECKING:
    from lexicon_pipelines.store.database import Database


@click.command()
@click.argument("key", required=False)
@click.option("--watch", is_flag=True, help="Keep showing it, until Ctrl-C.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON; with --watch, one object on each line.")
def status(key: str | None, watch: bool, as_json: bool) -> None:
    """Show sites, their batches, their workers, their flags and their next run."""
    import asyncio

    from lexicon_pipelines.cli.tables import StatusView
    from lexicon_pipelines.config.loading import load_config
    from lexicon_pipelines.store.database import Database, database_exists

    environment = Environment.read()
    if watch:  # creates the database, since the crawl may be about to start
        Database.open(environment).close()
    elif key is None and not database_exists(environment):
        if as_json:
            emit_json({"sites": {}})
        say(f"Nothing has been crawled in {environment.home}.")
        return
    config = None
    try:
        config = load_config(environment.config_file) if environment.config_file else None
    except ConfigError as error:  # all else can still be shown
        say(f"No schedule runs until the config is fixed: {error}")
    with open_sites(environment, key) as (database, site_ids):
        view = StatusView(database, environment.redis_url, next(iter(site_ids)) if key else None, config)
        asyncio.run(view.watch(as_json=as_json) if watch else view.show(as_json=as_json))


@click.command()
@click.argument("key")
def cancel(key: str) -> int:
    """Stop a site's running crawl, in every process. What it has fetched is kept."""
    import asyncio

    from lexicon_pipelines.coordination.coordinators import open_coordination
    from lexicon_pipelines.store.reports import site_statuses

    environment = Environment.read()
    with open_sites(environment, key) as (database, site_ids):
        [key] = site_ids

        async def set_flag() -> None:
            async with open_coordination(database, environment.redis_url) as coordination:
                await coordination.request_cancel(key)

        if not any(site.is_running for site in database.read(site_statuses, key)):
            say(f"{key} is not being crawled.")
            return EXIT_FAILED
        asyncio.run(set_flag())
    say(f"Cancelled the crawl of {key}.")
    return 0


@click.command()
def env() -> None:
    """Print the exports that point Dagster's commands at this installation.

    Use it as: eval "$(lexicon env)"
    """
    environment = Environment.read()
    prepare_dagster_home(environment)
    emit(f"export {name}={shlex.quote(value)}\n" for name, value in environment.exports().items())


@click.command()
@click.argument("key")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def forget(key: str, yes: bool) -> int:
    """Remove a site's rows, files and partition."""
    from lexicon_pipelines.crawling.writing import forget_site, stored_data

    environment = Environment.read()
    with open_sites(environment, key) as (database, site_ids):
        [(key, site_id)] = site_ids.items()
        rows, folders = database.read(stored_data, key, site_id)
        places = f" and its files in {', '.join(map(str, folders))}" if folders else ""
        if not yes and not _confirm(f"Remove the {rows:,} rows of {key}{places}?"):
            say("Nothing was removed. To go ahead without the question, add --yes.")
            return EXIT_FAILED

        from lexicon_pipelines.defs.instance import PARTITIONS, open_instance

        with open_instance(environment) as instance:
            forget_site(database, key, site_id)
            instance.delete_dynamic_partition(PARTITIONS, key)
    say(f"Removed {key}.")
    return 0


def _confirm(question: str) -> bool:
    try:
        return click.confirm(question, err=True)
    except click.Abort:  # also when stdin is closed
        say("")
        return False


def open_database() -> "Database":
    from lexicon_pipelines.store.database import Database

    return Database.open(Environment.read())


@contextmanager
def open_sites(environment: Environment, *names: str | None) -> Iterator[tuple["Database", dict[str, int]]]:
    """Yield the database, and the ids of the sites with these KEYs or targets. With no name, yield every site's."""
    from lexicon_pipelines.store import sites
    from lexicon_pipelines.store.database import Database, database_exists

    if not database_exists(environment):
        raise ConfigError(f"nothing has been crawled in {environment.home}; start with `lexicon crawl`")
    with Database.open(environment) as database:
        known = database.read(sites.ids_by_key)
        keys = [parse_target(name).key for name in names if name is not None]
        for key in keys:
            if key not in known:
                nearest = difflib.get_close_matches(key, known, n=1)
                advice = f"did you mean {nearest[0]}?" if nearest else "`lexicon status` lists the sites"
                raise ConfigError(f"{key} has not been crawled; {advice}")
        yield database, {key: known[key] for key in keys or known}
