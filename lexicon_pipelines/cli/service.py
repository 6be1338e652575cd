"""The commands that run and manage the service: `serve`, `worker`, `jobs` and `token`."""

import getpass
import os
import re
import secrets
import signal
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.base.logs import show_logs
from lexicon_pipelines.cli.crawl import verbose_option
from lexicon_pipelines.cli.sites import open_database
from lexicon_pipelines.cli.terminal import EXIT_INTERRUPTED, emit, emit_json, say
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.store.states import JobStatus, TokenRole

_PORT = click.IntRange(0, 65535)


@click.command(context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help="For the API and for Dagster's UI, which has no login.")
@click.option("--port", type=_PORT, default=8000, help="The API's port.")
@click.option("--ui-port", type=_PORT, default=3000, help="The port of Dagster's UI.")
@click.option("--api-only", is_flag=True, help="For a deployment that runs Dagster by itself.")
def serve(host: str, port: int, ui_port: int, api_only: bool) -> None:
    """Run the API, Dagster's UI and its daemon, until stopped."""
    from lexicon_pipelines.service import serving

    with suppress(KeyboardInterrupt):
        serving.serve(Environment.read(), host, port, None if api_only else ui_port, say)
    say("Stopped.")


@click.command()
@click.option(
    "--heartbeat-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Touched every few seconds while the worker is healthy, for a liveness probe.",
)
@verbose_option
def worker(heartbeat_file: Path | None, verbose: bool) -> int:
    """Fetch batches of any running crawl, until stopped."""
    import asyncio

    import uvloop

    from lexicon_pipelines.base.tasks import in_background
    from lexicon_pipelines.crawling.crawler import Crawler
    from lexicon_pipelines.runtime.heartbeat import keep_file_fresh
    from lexicon_pipelines.runtime.machine import raise_open_file_limit
    from lexicon_pipelines.runtime.stop import StopReason
    from lexicon_pipelines.runtime.watchdog import watching
    from lexicon_pipelines.store.database import Database

    show_logs(verbose=verbose)
    raise_open_file_limit()
    environment = Environment.read()
    exit_status = 0

    async def work(crawler: Crawler) -> None:
        def stop(status: int) -> None:
            nonlocal exit_status
            exit_status = status
            watchdog.note_stop(status)
            crawler.stop.set(StopReason.INTERRUPTED)

        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, stop, EXIT_INTERRUPTED)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop, 0)
        async with in_background(*([keep_file_fresh(heartbeat_file, crawler.database)] if heartbeat_file else [])):
            await crawler.run_as_worker(on_start=lambda: say("Waiting for batches. Ctrl-C stops this worker."))

    with (
        watching(environment, stop_status=EXIT_INTERRUPTED, outlasts_outages=True) as watchdog,
        Database.open(environment) as database,
    ):
        uvloop.run(work(Crawler(environment, database)))
    return exit_status


@click.group()
def jobs() -> None:
    """List, cancel and retry the jobs of `lexicon serve`."""


@jobs.command("list")
@click.option("--status", type=click.Choice([status.value for status in JobStatus]))
@click.option("--dead", is_flag=True, help="The dead-letter queue.")
@click.option("--limit", type=click.IntRange(1, 10_000), default=50, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print what the API would.")
def list_jobs(status: str | None, dead: bool, limit: int, as_json: bool) -> None:
    """Show the newest jobs."""
    from lexicon_pipelines.cli.tables import print_table
    from lexicon_pipelines.jobs.views import to_views
    from lexicon_pipelines.store import jobs as stored
    from lexicon_pipelines.store.statements import Window

    with open_database() as database:
        query = stored.dead_letters if dead else partial(stored.search, status=status)
        found = database.read(query, Window(limit))
        items = database.read(to_views, found.items)
    if as_json:
        emit_json({"items": [job.model_dump(mode="json") for job in items], "total": found.total})
        return
    rows = []
    for job in items:
        sites = next(iter(job.result)) if len(job.result) == 1 else f"{len(job.result):,} sites"
        state = f"{job.status}, dead letter" if job.dead_at else job.status
        rows.append((job.id, job.job_type, sites, state, f"{job.progress:.0f}%", job.created_at, job.error_message))
    print_table(("id", "type", "site", "status", "progress", "created", "error"), rows)


@jobs.command()
@click.argument("job_id", metavar="ID")
@click.option("--reason", help="Kept with the job.")
def cancel(job_id: str, reason: str | None) -> None:
    """Cancel a job. What it has fetched is kept."""
    from lexicon_pipelines.jobs import lifecycle

    with open_database() as database:
        job = database.write(lifecycle.cancel, job_id, _operator(), reason)
    say(f"The job {job.id} is {job.status}.")


@jobs.command()
@click.argument("job_id", metavar="ID")
def retry(job_id: str) -> None:
    """Queue a failed or cancelled job again."""
    from lexicon_pipelines.jobs import lifecycle

    with open_database() as database:
        job = database.write(lifecycle.retry, job_id, _operator())
    say(f"The job {job.id} is {job.status}.")


def _operator() -> str:
    try:
        return f"{getpass.getuser()} (command line)"
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()} (command line)"


@click.group()
def token() -> None:
    """Manage the API's tokens."""


@token.command()
@click.argument("name")
@click.option("--read-only", is_flag=True, help="It can read, but change nothing.")
def create(name: str, read_only: bool) -> None:
    """Print a new token on stdout. Its NAME shows as the author of what is done with it."""
    from lexicon_pipelines.store import tokens

    if not re.fullmatch(r"[\w.@+-]{1,100}", name):
        raise ConfigError("a token's name may hold up to 100 letters, digits and the signs . @ + - _")
    secret, role = f"lex_{secrets.token_urlsafe(32)}", TokenRole.READ_ONLY if read_only else TokenRole.ADMIN
    with open_database() as database:
        database.write(tokens.add, name, role, secret)
    emit([secret, "\n"])
    say(f"This is the {role} token {name}. Keep it: only its hash is stored.")


@token.command("list")
def list_tokens() -> None:
    """Show the tokens' names and roles."""
    from lexicon_pipelines.cli.tables import print_table
    from lexicon_pipelines.store import tokens

    with open_database() as database:
        found = database.read(tokens.list_all)
    print_table(("name", "role", "created"), [(each.name, each.role, each.created_at) for each in found])


@token.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Revoke a token, with immediate effect."""
    from lexicon_pipelines.store import tokens

    with open_database() as database:
        database.write(tokens.revoke, name)
    say(f"Revoked {name}.")
