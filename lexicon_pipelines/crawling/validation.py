"""Finds the mistakes in an operator's request before its crawl starts."""

import logging
from datetime import date
from functools import cache
from pathlib import Path

from lexicon_pipelines.base.errors import ConfigError, OutputError, SiteError
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.config.plan import CrawlOptions
from lexicon_pipelines.crawling.planning import CrawlRequest, KnownSite, resolve_plan
from lexicon_pipelines.net.browser.pool import find_chromium
from lexicon_pipelines.net.transport import check_environment
from lexicon_pipelines.output.storage import check_writable

log = logging.getLogger(__name__)


def read_day(since: str) -> date:
    try:
        return date.fromisoformat(since)
    except ValueError:
        raise ConfigError(f"since: {since!r} is not a day; write it as YYYY-MM-DD") from None


def check_options(options: CrawlOptions) -> CrawlOptions:
    """Return the options, unless they contradict each other."""
    if options.url_list and (options.since or options.settings.get("follow_links")):
        name = "since" if options.since else "follow_links"
        raise ConfigError(f"a list of URLs names all the pages of its crawl; leave out {name}")
    return options


def check_request(request: CrawlRequest, environment: Environment) -> None:
    """Raise ConfigError for a mistake in the request, its config, its output or the environment."""
    load = cache(load_config)
    loaded = load(request.config_file or environment.config_file)
    plans = [resolve_plan(key, request, KnownSite(), environment, load) for key in request.targets]
    if any(plan.needs_browser for plan in plans):
        try:
            find_chromium(loaded.settings.browser)
        except SiteError as error:
            raise ConfigError(str(error)) from None
    check_environment()
    try:
        check_writable(request.output or environment.output)
    except OutputError as error:
        raise ConfigError(f"{error}; choose another output with --out") from None
    if loaded.file is None and Path("lexicon.yml").exists():
        log.warning("lexicon.yml is not read; rename it to lexicon.yaml, or name it with --config")
