"""The `demo` command."""

import os
import signal
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.cli.run_process import start_run_process
from lexicon_pipelines.cli.terminal import EXIT_INTERRUPTED, say
from lexicon_pipelines.config.environment import Environment

if TYPE_CHECKING:
    from lexicon_pipelines.demo import SampleSite


@click.command()
@click.option("--serve", is_flag=True, help="Only serve the site, to try other commands on it.")
@click.option("--update", is_flag=True, help="Change a price and more on the site that --serve is serving.")
@click.option("--audit", is_flag=True, help="Audit the site before and after that update, and open the report.")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", help="The site's port; 0 is any free one.  [default: 8642]"
)
def demo(serve: bool, update: bool, audit: bool, port: int | None) -> int:
    """Crawl a sample site on this machine, and show its rows."""
    from lexicon_pipelines.demo import USUAL_PORT, serving_sample_site, update_sample_site

    if serve + update + audit > 1:
        raise ConfigError("give only one of --serve, --update and --audit")
    if update:
        update_sample_site(USUAL_PORT if port is None else port)
        say("The sample site is updated: a price has fallen, a link is mended and a photo is broken.")
        return 0

    proxies = [name for name in os.environ if name.lower() in ("http_proxy", "https_proxy", "all_proxy")]
    for name in proxies:
        del os.environ[name]  # a proxy cannot reach this machine's loopback
    if not serve:
        with start_run_process() as run_process, serving_sample_site(port) as site:
            return _audit(site, run_process) if audit else _crawl(site, run_process)
    with serving_sample_site(port) as site:
        say(f"The sample site is at {site.origin}. Ctrl-C stops it.")
        if port is None and site.server_port != USUAL_PORT:
            say(f"warning: port {USUAL_PORT} is taken, so write {site.server_port} in its place, or choose with --port")
        if proxies:
            say(f"A proxy cannot reach it. In the terminal that crawls it, run: unset {' '.join(sorted(proxies))}")
        signal.pause()
    return 0


def _crawl(site: "SampleSite", run_process: Connection) -> int:
    from lexicon_pipelines.base.urls import site_key
    from lexicon_pipelines.cli.crawling import crawl_and_report
    from lexicon_pipelines.cli.tables import stdout_console, text_table
    from lexicon_pipelines.config.run_options import RunOptions
    from lexicon_pipelines.demo import CONFIG_FILE
    from lexicon_pipelines.output.reading import read_frame

    environment, key = Environment.read(), site_key(site.origin)
    say(f"Crawling the sample site at {site.origin}")
    config = RunOptions(targets=[site.origin], config_file=str(CONFIG_FILE), full=True)
    if exit_status := crawl_and_report(config, environment, run_process):
        return exit_status

    frame = read_frame(environment, key, environment.output)
    frame["url"] = frame["url"].str.removeprefix(site.origin)
    frame["price"] = frame["fields"].map(lambda fields: fields.get("price"))
    columns = ["url", "status", "title", "author", "date", "price"]
    rows = frame[columns].astype(object).fillna("").itertuples(index=False)
    stdout_console().print("", text_table(columns, rows), "")
    say(f'In Python: lexicon_pipelines.read_pages("{key}"). To remove the sample: lexicon forget {key}')
    return 0


def _audit(site: "SampleSite", run_process: Connection) -> int:
    from lexicon_pipelines.base.urls import site_key
    from lexicon_pipelines.cli.auditing import audit_and_report
    from lexicon_pipelines.cli.crawling import crawl_sites
    from lexicon_pipelines.config.run_options import RunOptions
    from lexicon_pipelines.demo import CONFIG_FILE
    from lexicon_pipelines.output.folder import SiteFolder

    environment, key = Environment.read(), site_key(site.origin)
    say(f"Auditing the sample site at {site.origin}, before and after an update")
    config = RunOptions(targets=[site.origin], config_file=str(CONFIG_FILE), audit=True)
    if crawl_sites(config, environment, run_process).summary["status"] == "interrupted":
        return EXIT_INTERRUPTED
    site.is_updated = True
    if exit_status := audit_and_report(config, environment, run_process):
        return exit_status

    report = SiteFolder(environment.output, key).report
    if sys.stdout.isatty() and isinstance(report, Path):
        click.launch(str(report))
    say(f"To remove the sample: lexicon forget {key}")
    return 0
