"""Defines the sensors that add partitions, turn schedules into jobs, and clean up."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache

from dagster import (
    AssetKey,
    SensorEvaluationContext,
    SensorResult,
    SkipReason,
)

from lexicon_pipelines.base.errors import ConfigError, LexiconError
from lexicon_pipelines.base.logs import report_unexpected_errors, show_logs
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.crawling.watches import config_finder, send_due
from lexicon_pipelines.crawling.writing import forget_site
from lexicon_pipelines.defs.instance import PARTITIONS, domains, fail_dead_runs
from lexicon_pipelines.defs.internals.events import reported_partitions
from lexicon_pipelines.defs.next_runs import observe_schedules
from lexicon_pipelines.defs.partition_names import remove_misnamed_partitions
from lexicon_pipelines.jobs.maintenance import send_alerts
from lexicon_pipelines.jobs.schedules import submit_due, sync_with_config
from lexicon_pipelines.store import crawls, leases, schedules, sites, statements, websites
from lexicon_pipelines.store.database import Database

log = logging.getLogger(__name__)


@contextmanager
def logging_errors() -> Iterator[None]:
    """Log unexpected errors in code that Dagster calls. Dagster shows them in the UI, but notifies no one."""
    show_logs()
    report_unexpected_errors()
    try:
        yield
    except Exception as error:
        if not isinstance(error, LexiconError):
            log.exception("unexpected error")
        raise


def configured_domains(context: SensorEvaluationContext, environment: Environment) -> SensorResult:
    """Gives each site that Lexicon knows a partition that shows its schedule, and fails dead runs."""
    if problem := config_error(environment):
        return SensorResult(skip_reason=problem)
    with logging_errors(), Database.open(environment) as database:
        remove_misnamed_partitions(context.instance)
        fail_dead_runs(context.instance)
        config = load_config(environment.config_file)
        cursor = database.read(statements.now).isoformat()
        known = set(context.instance.get_dynamic_partitions(PARTITIONS))
        keys = [*config.sites, *sorted(database.read(websites.live_keys)), *_crawled(context, database, known)]
        observed = observe_schedules(context.instance, database, config, known)
    if new := [key for key in dict.fromkeys(keys) if key not in known]:
        request, said = domains.build_add_request(new), f"Added {len(new):,} partition(s)."
        return SensorResult(dynamic_partitions_requests=[request], skip_reason=said, cursor=cursor)
    if observed:
        return SensorResult(skip_reason=f"Reported the schedules of {observed:,} site(s).", cursor=cursor)
    return SensorResult(skip_reason="Every site has its partition.", cursor=cursor)


def _crawled(context: SensorEvaluationContext, database: Database, known: set[str]) -> list[str]:
    """Return the sites that were crawled outside this Dagster instance, as by `lexicon_pipelines.crawl`.

    Deleting its partition is how the UI drops a site, so only a later crawl may bring one back. The first tick has no
    time to go by, and leaves out the sites that Dagster has seen.
    """
    since = datetime.fromisoformat(context.cursor) if context.cursor else None
    keys = database.read(crawls.keys_crawled, since) - known
    if keys and since is None:
        keys -= reported_partitions(context.instance, AssetKey(Stage.FETCH.value))
    return sorted(keys)


def due_schedules(context: SensorEvaluationContext, environment: Environment) -> SkipReason:
    """Submits a job for each website, and each site in lexicon.yaml, whose schedule is due."""
    if problem := config_error(environment):
        return SkipReason(problem)
    submitted = skipped = 0
    with logging_errors(), Database.open(environment) as database:
        config, now = load_config(environment.config_file), database.read(statements.now)
        database.write(sync_with_config, config, now)
        while (earliest := database.read(schedules.earliest)) and earliest <= now:
            tick = database.write(submit_due, config, now)
            submitted, skipped = submitted + len(tick.submitted), skipped + len(tick.skipped)
            for reason in tick.skipped:
                log.warning("%s", reason)
    if submitted or skipped:
        return SkipReason(f"Submitted {submitted:,} job(s) for `waiting_jobs` to start, and skipped {skipped:,}.")
    return SkipReason(
        f"Nothing is due before {earliest:%Y-%m-%d %H:%M} UTC." if earliest else "No site has a schedule."
    )


def housekeeping(context: SensorEvaluationContext, environment: Environment) -> SkipReason:
    """Sends alerts for dead letters and watches' undelivered changes, and removes the data of deleted websites."""
    if problem := config_error(environment):
        return SkipReason(problem)
    with logging_errors(), Database.open(environment) as database:
        removed = 0
        for website in database.read(websites.awaiting_data_removal):
            if not database.read(leases.keys_being_crawled, [website.key]):
                if site_id := database.read(sites.ids_by_key).get(website.key):
                    forget_site(database, website.key, site_id)
                context.instance.delete_dynamic_partition(PARTITIONS, website.key)
                database.write(websites.change, website, awaits_data_removal=False)
                removed += 1
        sent, unsent = send_alerts(database, load_config(environment.config_file).settings.jobs.webhook_url)
        changes = asyncio.run(send_due(database, config_finder(cache(load_config), environment.config_file)))
    if removed or sent or unsent or changes:
        done = f"Removed the data of {removed:,} site(s). Sent {sent:,} alert(s), with {unsent:,} left."
        return SkipReason(f"{done} Sent {changes:,} change(s) to watches." if changes else done)
    return SkipReason("No alert to send, and no data to remove.")


def config_error(environment: Environment) -> str | None:
    """Return the error in the config, if any. Sensors wait until it is fixed, since a run would only fail on it."""
    try:
        load_config(environment.config_file)
    except ConfigError as error:
        _report_once(str(error))
        return str(error)
    return None


@cache
def _report_once(problem: str) -> None:
    show_logs()
    log.error("no job starts until the config is fixed: %s", problem)
