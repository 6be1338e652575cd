"""The `lexicon` command. Each command imports what it needs when it runs, since Dagster takes a second to load."""

import errno
import os
import signal
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from lexicon_pipelines.base import open_files
from lexicon_pipelines.base.errors import ConfigError, LexiconError, NotFoundError
from lexicon_pipelines.base.logs import ROOT, report_unexpected_errors, show_logs
from lexicon_pipelines.base.process import gc_paused, tune_gc
from lexicon_pipelines.cli import changes, crawl, demo, export, extract, reextract, schema, service, sitemaps, sites
from lexicon_pipelines.cli.imports import load_arrow
from lexicon_pipelines.cli.run_process import start_run_process
from lexicon_pipelines.cli.terminal import EXIT_FAILED, EXIT_INTERRUPTED, EXIT_USAGE, say
from lexicon_pipelines.config.environment import Environment


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="lexicon-pipelines")
def lexicon() -> None:
    """Keeps a fresh table of every page on the domains that you give it."""


for command in (
    *(crawl.crawl, crawl.warm, crawl.audit, crawl.run, demo.demo, reextract.reextract, export.export),
    *(sites.env, sites.forget, sites.status, sites.cancel, changes.changes, service.worker),
    *(service.jobs, service.serve, sitemaps.sitemaps, service.token, extract.extract, schema.schema),
):
    lexicon.add_command(command)


def _watched(callback: Callable[..., Any]) -> Callable[..., Any]:
    """Prepare the process for a command that crawls, and watch over it."""

    @wraps(callback)
    def watched(**parameters: Any) -> Any:
        with gc_paused():
            load_arrow()
            from lexicon_pipelines.runtime.machine import raise_open_file_limit
            from lexicon_pipelines.runtime.watchdog import watching

        raise_open_file_limit()
        with watching(Environment.read(), stop_status=EXIT_INTERRUPTED):
            return callback(**parameters)

    return watched


def _recorded(callback: Callable[..., Any]) -> Callable[..., Any]:
    """Start the process of the command's Dagster run, before anything slow is loaded."""

    @wraps(callback)
    def recorded(**parameters: Any) -> Any:
        with start_run_process() as run_process:
            return callback(**parameters, run_process=run_process)

    return recorded


for command in (crawl.crawl, crawl.warm, crawl.audit, crawl.run, *sitemaps.sitemaps.commands.values()):
    assert command.callback is not None
    command.callback = _watched(command.callback)
for command in (crawl.crawl, crawl.warm, crawl.audit, crawl.run):
    assert command.callback is not None
    command.callback = _recorded(command.callback)


def main() -> None:
    # A shell's background job inherits an ignored SIGINT, and SIGTERM should shut down as cleanly as Ctrl-C.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    tune_gc()
    exit_status = _run()
    tune_gc()  # or the garbage collector would scan every object at exit
    sys.exit(exit_status)


def _run() -> int:
    try:
        show_logs()
        report_unexpected_errors()
        exit_status = lexicon.main(prog_name="lexicon", standalone_mode=False)
        sys.stdout.flush()
        return int(exit_status or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return EXIT_INTERRUPTED
    except LexiconError as error:
        say(f"error: {error}")
        return EXIT_USAGE if isinstance(error, ConfigError | NotFoundError) else EXIT_FAILED
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_FAILED
    except Exception as error:
        if getattr(error, "errno", None) == errno.EMFILE or open_files.are_used_up():
            say(f"error: {open_files.advice()}")
        else:
            ROOT.exception("unexpected error")
        return EXIT_FAILED
