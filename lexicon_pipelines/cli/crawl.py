"""The commands that start a crawl: `crawl`, `warm`, `audit`, `run` and `demo`."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.base.logs import show_logs
from lexicon_pipelines.base.process import gc_paused
from lexicon_pipelines.cli.setting_flags import setting_flags
from lexicon_pipelines.cli.terminal import EXIT_INTERRUPTED, say
from lexicon_pipelines.config.environment import Environment, absolute

if TYPE_CHECKING:
    from lexicon_pipelines.defs.resources import CrawlConfig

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

_PARAMETERS = (
    click.argument("targets", nargs=-1, metavar="TARGET..."),
    click.option("--from-file", "files", multiple=True, metavar="FILE", help="More targets, as plain text or CSV."),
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


@click.command()
@_crawl_parameters
def crawl(**arguments: Any) -> int:
    """Crawl sites into Parquet.

    A TARGET is a domain, a site's URL, or the URL of a sitemap or feed. With none, the sites in lexicon.yaml are
    crawled. The same command resumes an interrupted crawl, and refreshes a finished one. What a flag such as --chunks
    turns on stays on for the site, until its --no- form or a config turns it off.
    """
    return _start(**arguments)


@click.command()
@_crawl_parameters
def warm(**arguments: Any) -> int:
    """Request every page in full, to fill a CDN's cache."""
    return _start(**arguments, warm=True)


@click.command()
@click.option("--report", metavar="FILE.html", help="Also write the report here, one for all the sites.")
@click.option(
    "--fail-on",
    multiple=True,
    metavar="SEVERITY|CHECK",
    help="Exit with status 3 on a finding of this check, or at least this severe: error, warning or notice. "
    "May be repeated.",
)
@click.option("--check-external", is_flag=True, help="Also request each link and image on another site, once.")
@_crawl_parameters
def audit(report: str | None, fail_on: tuple[str, ...], fail_on_checks: bool, as_json: bool, **arguments: Any) -> int:
    """Find broken links and other faults, and write a report.

    It reads a site's sitemaps, follows its links, and requests every page and image. The report says what to mend, and
    what is new or fixed since the last audit. The same command resumes an interrupted audit.
    """
    config = _configure(**arguments, audit=True)
    with gc_paused():
        from lexicon_pipelines.cli.auditing import audit_and_report

    return audit_and_report(
        config, Environment.read(), report=report, fail_on=fail_on, as_json=as_json, fail_on_checks=fail_on_checks
    )


def _start(fail_on_checks: bool, as_json: bool, **arguments: Any) -> int:
    config = _configure(**arguments)
    with gc_paused():
        from lexicon_pipelines.cli.crawling import crawl_and_report

    return crawl_and_report(config, Environment.read(), as_json=as_json, fail_on_checks=fail_on_checks)


def _configure(targets: tuple[str, ...], files: tuple[str, ...], verbose: bool, **options: Any) -> "CrawlConfig":
    from lexicon_pipelines.config.loading import load_config
    from lexicon_pipelines.config.target_list import read_target_list

    show_logs(verbose=verbose)
    environment = Environment.read()
    all_targets = [*targets, *(target for file in files for target in read_target_list(Path(file)))]
    config_file = absolute(options["config_file"]) if options["config_file"] else environment.config_file
    all_targets = all_targets or list(load_config(config_file).sites)
    if not all_targets:
        raise ConfigError("nothing to crawl: give a target such as example.com, or name sites in lexicon.yaml")

    with gc_paused():
        from lexicon_pipelines.defs.resources import CrawlConfig

    return CrawlConfig(targets=all_targets, **options)


@click.command()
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
    from lexicon_pipelines.defs.resources import CrawlConfig

    config = CrawlConfig(targets=[seed], workflow=str(absolute(workflow)), variables=variables, **options)
    return crawl_and_report(config, environment, as_json=as_json, fail_on_checks=fail_on_checks)


def _name_and_value(assignment: str) -> tuple[str, str]:
    name, sign, value = assignment.encode(errors="replace").decode().partition("=")
    if not sign or not name.strip():
        raise ConfigError("--var takes NAME=VALUE, such as --var section=news")
    return name.strip(), value


@click.command()
@click.option("--serve", "serve_only", is_flag=True, help="Only serve the site, to try other commands on it.")
@click.option("--audit", "with_faults", is_flag=True, help="Audit a sample site that has faults, and open the report.")
def demo(serve_only: bool, with_faults: bool) -> int:
    """Crawl a sample site on this machine, and show its rows."""
    if serve_only:
        return _serve_demo(with_faults)
    os.environ["no_proxy"] = "127.0.0.1"
    return _audit_demo() if with_faults else _crawl_demo()


def _serve_demo(with_faults: bool) -> int:
    from lexicon_pipelines.demo import serving_sample_site, serving_shop
    from lexicon_pipelines.demo.shop import Shop

    with serving_shop(Shop()) if with_faults else serving_sample_site() as origin:
        say(f"The sample site is at {origin}. Ctrl-C stops it.")
        signal.pause()
    return 0


def _crawl_demo() -> int:
    from lexicon_pipelines.base.urls import site_key
    from lexicon_pipelines.cli.crawling import crawl_and_report
    from lexicon_pipelines.cli.tables import stdout_console, text_table
    from lexicon_pipelines.defs.resources import CrawlConfig
    from lexicon_pipelines.demo import CONFIG_FILE, serving_sample_site
    from lexicon_pipelines.output.reading import read_frame

    environment = Environment.read()
    with serving_sample_site() as origin:
        say(f"Crawling the sample site at {origin}")
        config = CrawlConfig(targets=[origin], config_file=str(CONFIG_FILE), full=True)
        if exit_status := crawl_and_report(config, environment):
            return exit_status

    key = site_key(origin)
    frame = read_frame(environment, key, environment.output)
    frame["url"] = frame["url"].str.removeprefix(origin)
    frame["price"] = frame["fields"].map(lambda fields: fields.get("price"))
    columns = ["url", "status", "title", "author", "date", "price"]
    rows = frame[columns].astype(object).fillna("").itertuples(index=False)
    stdout_console().print("", text_table(columns, rows), "")
    say(f'In Python: lexicon_pipelines.read_pages("{key}"). To remove the sample: lexicon forget {key}')
    return 0


def _audit_demo() -> int:
    from lexicon_pipelines.base.urls import site_key
    from lexicon_pipelines.cli.auditing import audit_and_report
    from lexicon_pipelines.cli.crawling import crawl_sites
    from lexicon_pipelines.defs.resources import CrawlConfig
    from lexicon_pipelines.demo import SHOP_CONFIG_FILE, serving_shop
    from lexicon_pipelines.demo.shop import Shop
    from lexicon_pipelines.output.folder import SiteFolder

    environment, shop = Environment.read(), Shop(is_updated=False)
    with serving_shop(shop) as origin:
        say(f"Auditing the sample site at {origin}, before and after an update")
        config = CrawlConfig(targets=[origin], config_file=str(SHOP_CONFIG_FILE), audit=True)
        if crawl_sites(config, environment).summary["status"] == "interrupted":
            return EXIT_INTERRUPTED
        shop.is_updated = True
        if exit_status := audit_and_report(config, environment):
            return exit_status

    key = site_key(origin)
    report = SiteFolder(environment.output, key).report
    if sys.stdout.isatty() and isinstance(report, Path):
        click.launch(str(report))
    say(f"To remove the sample: lexicon forget {key}")
    return 0
