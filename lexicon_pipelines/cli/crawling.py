"""Checks a call, runs its crawl through Dagster, and reports on it."""

import time
from pathlib import Path

from lexicon_pipelines.cli import summary
from lexicon_pipelines.cli.progress import showing_progress
from lexicon_pipelines.cli.terminal import EXIT_FAILED, EXIT_INTERRUPTED, emit_json, say
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.crawl.stages import SiteResult
from lexicon_pipelines.defs.instance import open_instance
from lexicon_pipelines.defs.launch import Launched, run_crawl
from lexicon_pipelines.defs.run_config import CrawlConfig, Planner
from lexicon_pipelines.defs.watching import Watch
from lexicon_pipelines.errors import ConfigError, OutputError, SiteError
from lexicon_pipelines.net.browser.finding import find_chromium
from lexicon_pipelines.net.proxies import Proxies, trusted_certificates
from lexicon_pipelines.output.storage import check_writable
from lexicon_pipelines.output.without_pandas import spare_arrow_pandas
from lexicon_pipelines.store.database import Database

_EXIT_STATUS = {"completed": 0, "failed": EXIT_FAILED, "cancelled": EXIT_FAILED, "interrupted": EXIT_INTERRUPTED}


def crawl_and_report(request: CrawlConfig, environment: Environment, *, as_json: bool = False) -> int:
    started = time.monotonic()
    spare_arrow_pandas()
    planner = _checked(request, environment)
    keys = list(planner.targets)
    # The run's config is to mean the same files when it is run again from another folder.
    config_file = str(planner.config.file) if planner.config.file else None
    request = request.model_copy(update={"config_file": config_file, "out": str(planner.output)})

    Database.open(environment).close()  # names a database that cannot be reached, before Dagster trips over it
    with open_instance(environment) as instance, showing_progress(len(keys)) as show:
        watch = Watch(show)
        launched = run_crawl(instance, request, keys, watch)

    results = [watch.results.get(key) or SiteResult(key, error=launched.failure) for key in keys]
    status = _status(watch, launched, results)
    seconds = time.monotonic() - started
    closing = summary.summarise(results, status=status, run_id=launched.run_id, output=planner.output, seconds=seconds)
    for line in summary.as_text(closing):
        say(line)
    if status == "failed" and not any(result.error for result in results):
        say(f"error: {launched.failure}")
    if as_json:
        emit_json(closing)
    return _EXIT_STATUS[status]


def _checked(request: CrawlConfig, environment: Environment) -> Planner:
    """Finds what is wrong with the call before there is a run or a request."""
    planner = Planner(request, environment)
    plans = [planner.plan_target(key) for key in planner.targets]
    if any(plan.needs_a_browser for plan in plans):
        try:
            find_chromium(planner.config.settings.browser)
        except SiteError as error:
            raise ConfigError(str(error)) from None
    Proxies()
    trusted_certificates()
    try:
        check_writable(planner.output)
    except OutputError as error:
        raise ConfigError(f"{error}; choose another output with --out") from None
    if planner.config.file is None and Path("lexicon.yml").exists():
        say("warning: lexicon.yml is not read; rename it to lexicon.yaml, or name it with --config")
    return planner


def _status(watch: Watch, launched: Launched, results: list[SiteResult]) -> str:
    if watch.is_interrupted:
        return "interrupted"
    if watch.is_cancelled or all(result.error == "cancelled" for result in results):
        return "cancelled"
    return "failed" if launched.failure else "completed"
