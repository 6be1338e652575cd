"""The commands that start a crawl: `crawl`, `warm`, `audit` and `run`."""

from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.base.logs import show_logs
from lexicon_pipelines.base.process import gc_paused
from lexicon_pipelines.cli.setting_flags import GroupedCommand, setting_flags
from lexicon_pipelines.cli.terminal import say
from lexicon_pipelines.config.environment import Environment, absolute

if TYPE_CHECKING:
    from lexicon_pipelines.config.run_options import RunOptions

config_option = click.option("--config", "config_file", metavar="FILE", help="In place of ./lexicon.yaml.")
verbose_option = click.option(
    "--verbose", "-v", is_flag=True, help="Log every failed request and what follows from it."
)
out_option = click.option(
    "--out", metavar="DIR", help="A folder, or an s3:// or gs:// URL.  [default: LEXICON_HOME/output]"
)
max_pages_option = click.option(
    "--max-pages", type=click.IntRange(min=0), metavar="N", help="Page fetches for each site."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON on stdout.")
fail_on_checks_option = click.option(
    "--fail-on-checks", is_flag=True, help="Exit with status 3 if a check flags one of the sites."
)
accept_url_drop_option = click.option(
    "--accept-url-drop", is_flag=True, help="Take the number of URLs found as normal, for a site that has shrunk."
)
urls_option = click.option(
    "--urls",
    multiple=True,
    metavar="FILE",
    help="Exactly these pages, in place of targets: text, CSV or xlsx, or - for stdin.",
)

_PARAMETERS = (
    click.argument("targets", nargs=-1, metavar="TARGET..."),
    click.option("--from-file", "files", multiple=True, metavar="FILE", help="More targets: text, CSV or xlsx."),
    config_option,
    out_option,
    max_pages_option,
    click.option("--full", is_flag=True, help="Fetch everything again."),
    click.option("--include", multiple=True, metavar="REGEX", help="Only paths that match. May be repeated."),
    click.option("--exclude", multiple=True, metavar="REGEX", help="No paths that match. May be repeated."),
    click.option("--since", metavar="DATE", help="No URLs whose lastmod is before this day (YYYY-MM-DD)."),
    setting_flags,
    fail_on_checks_option,
    accept_url_drop_option,
    json_option,
    verbose_option,
)


def _crawl_parameters(command: Callable[..., int]) -> Callable[..., int]:
    for parameter in reversed(_PARAMETERS):
        command = parameter(command)
    return command


@click.command(cls=GroupedCommand)
@urls_option
@_crawl_parameters
def crawl(**arguments: Any) -> int:
    """Crawl sites into Parquet.

    A TARGET is a domain, a site's URL, or the URL of a sitemap or feed. With none, the sites in lexicon.yaml are
    crawled. The same command resumes an interrupted crawl, and refreshes a finished one. What a flag such as --chunks
    turns on stays on for the site, until its --no- form or a config turns it off.
    """
    return _start(**arguments)


@click.command(cls=GroupedCommand)
@urls_option
@_crawl_parameters
def warm(**arguments: Any) -> int:
    """Request every page in full, to fill a CDN's cache."""
    return _start(**arguments, warm=True)


@click.command(cls=GroupedCommand)
@click.option("--report", metavar="FILE.html", help="Also write the report here, one for all the sites.")
@click.option(
    "--fail-on",
    multiple=True,
    metavar="SEVERITY|CHECK",
    help="Exit with status 3 on a finding of this check, or at least this severe: error, warning or notice. "
    "May be repeated.",
)
@click.option("--check-external", is_flag=True, help="Also request each link and image on another site, once.")
@click.option("--urls", multiple=True, hidden=True)
@_crawl_parameters
def audit(
    report: str | None,
    fail_on: tuple[str, ...],
    fail_on_checks: bool,
    as_json: bool,
    run_process: Connection,
    **arguments: Any,
) -> int:
    """Find broken links and other faults, and write a report.

    It reads a site's sitemaps, follows its links, and requests every page and image. The report says what to mend, and
    what is new or fixed since the last audit. The same command resumes an interrupted audit.
    """
    if arguments["urls"]:
        raise ConfigError(
            "an audit covers a site or a section; to check the pages of a list, use `lexicon crawl --urls`"
        )
    config = _configure(**arguments, audit=True)
    with gc_paused():
        from lexicon_pipelines.cli.auditing import audit_and_report

    return audit_and_report(
        config,
        Environment.read(),
        run_process,
        report=report,
        fail_on=fail_on,
        as_json=as_json,
        fail_on_checks=fail_on_checks,
    )


def _start(fail_on_checks: bool, as_json: bool, run_process: Connection, **arguments: Any) -> int:
    config = _configure(**arguments)
    with gc_paused():
        from lexicon_pipelines.cli.crawling import crawl_and_report

    return crawl_and_report(config, Environment.read(), run_process, as_json=as_json, fail_on_checks=fail_on_checks)


def _configure(
    targets: tuple[str, ...], files: tuple[str, ...], urls: tuple[str, ...], verbose: bool, **options: Any
) -> "RunOptions":
    from lexicon_pipelines.config.loading import load_config
    from lexicon_pipelines.config.run_options import RunOptions
    from lexicon_pipelines.config.target_list import read_target_list

    show_logs(verbose=verbose)
    environment = Environment.read()
    if urls:
        if targets or files:
            raise ConfigError("give either targets or --urls: a list names all the pages of its crawl")
        return _configure_list(urls, environment, options)
    all_targets = [*targets, *(target for file in files for target in read_target_list(Path(file)))]
    config_file = absolute(options["config_file"]) if options["config_file"] else environment.config_file
    all_targets = all_targets or list(load_config(config_file).sites)
    if not all_targets:
        raise ConfigError("nothing to crawl: give a target such as example.com, or name sites in lexicon.yaml")

    return RunOptions(targets=all_targets, **options)


def _configure_list(files: tuple[str, ...], environment: Environment, options: dict[str, Any]) -> "RunOptions":
    from lexicon_pipelines.config.url_list import UrlList

    if len(files) > 1:
        raise ConfigError("--urls takes one file; join the lists, or crawl one after the other")
    listed = UrlList.of(files[0])
    with gc_paused():
        from lexicon_pipelines.config.run_options import RunOptions
        from lexicon_pipelines.crawling.run_request import with_url_list

    return with_url_list(RunOptions(**options), listed, environment)


@click.command(cls=GroupedCommand)
@click.argument("workflow", metavar="WORKFLOW.yaml")
@click.option("--seed", required=True, metavar="URL", help="The page to start from. Its KEY gets the rows.")
@click.option("--var", "assignments", multiple=True, metavar="NAME=VALUE", help="A variable. May be repeated.")
@config_option
@out_option
@max_pages_option
@click.option("--full", is_flag=True, help="Also fetch the pages that were fetched recently.")
@setting_flags
@fail_on_checks_option
@accept_url_drop_option
@json_option
@verbose_option
def run(
    workflow: str,
    seed: str,
    assignments: tuple[str, ...],
    fail_on_checks: bool,
    as_json: bool,
    verbose: bool,
    run_process: Connection,
    **options: Any,
) -> int:
    """Page through a site's listings, and scrape the pages that they link to.

    The same command resumes an interrupted workflow in the step where it was.
    """
    from lexicon_pipelines.config.loading import load_workflow
    from lexicon_pipelines.config.templates import references

    show_logs(verbose=verbose)
    environment = Environment.read()
    variables = dict(map(_name_and_value, assignments))
    used = {reference.name for reference in references(load_workflow(absolute(workflow))["steps"])}
    for name in sorted(variables.keys() - used):
        say(f"warning: no step reads the variable {name}")

    from lexicon_pipelines.cli.crawling import crawl_and_report
    from lexicon_pipelines.config.run_options import RunOptions

    config = RunOptions(targets=[seed], workflow=str(absolute(workflow)), variables=variables, **options)
    return crawl_and_report(config, environment, run_process, as_json=as_json, fail_on_checks=fail_on_checks)


def _name_and_value(assignment: str) -> tuple[str, str]:
    name, sign, value = assignment.encode(errors="replace").decode().partition("=")
    if not sign or not name.strip():
        raise ConfigError("--var takes NAME=VALUE, such as --var section=news")
    return name.strip(), value
