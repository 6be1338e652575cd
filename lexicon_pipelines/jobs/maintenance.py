"""Maintains the service: sweeps pending sitemaps, applies the retention periods and sends alerts for dead letters."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Mapping
from datetime import datetime, timedelta

from sqlalchemy import Connection

from lexicon_pipelines.base.errors import ConfigError, WebhookError
from lexicon_pipelines.config.loading import Config
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.config.settings import Settings
from lexicon_pipelines.config.values import expand
from lexicon_pipelines.crawling.planning import CrawlRequest
from lexicon_pipelines.store import crawls, history, jobs, logs, sitemap_queue, sites
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.jobs import JobRecord
from lexicon_pipelines.store.sitemap_queue import QueuedSitemap
from lexicon_pipelines.store.statements import now
from lexicon_pipelines.store.states import SitemapStatus

log = logging.getLogger(__name__)

_Remove = Callable[[Connection, datetime, int], int]

CLAIM_SECONDS = 600
MAX_ATTEMPTS = 3

_FIRST_RETRY_DELAY = timedelta(minutes=2)
_MAX_SENDING_SECONDS = 20  # in one call of send_alerts


def sweep_request(connection: Connection, ids: Collection[int]) -> CrawlRequest:
    """Return the request that reads only these sitemaps, each with its site's usual settings."""
    urls: dict[str, list[str]] = {}
    for sitemap in sitemap_queue.by_id(connection, ids):
        urls.setdefault(sitemap.key, []).append(sitemap.url)
    return CrawlRequest(targets=dict.fromkeys(urls, ()), stages=(Stage.DISCOVER, Stage.WRITE), sitemaps=urls)


def finish_sweep(connection: Connection, ids: Collection[int], site_errors: Mapping[str, str]) -> list[QueuedSitemap]:
    """Save each sitemap's outcome. One that failed is retried with backoff, for up to MAX_ATTEMPTS attempts."""
    for sitemap in sitemap_queue.by_id(connection, ids):
        if sitemap.status == SitemapStatus.COMPLETED:
            sitemap_queue.save_result(connection, sitemap.id, sitemap.status, sitemap.error, 0, None)
            continue
        cause = sitemap.error if sitemap.status == SitemapStatus.ERROR else site_errors.get(sitemap.key, "not read")
        attempts = sitemap.attempts + 1
        status = SitemapStatus.PENDING if attempts < MAX_ATTEMPTS else SitemapStatus.ERROR
        retry_at = now(connection) + _FIRST_RETRY_DELAY * 2 ** min(sitemap.attempts, MAX_ATTEMPTS)
        sitemap_queue.save_result(connection, sitemap.id, status, cause, attempts, retry_at)
    return sitemap_queue.by_id(connection, ids)


def prune_fetch_history(database: Database, config: Config) -> None:
    """Prune fetches and changes. Changes cannot be had again, so a site with another config keeps its own period."""
    for key, site_id in database.read(sites.ids_by_key).items():
        while database.write(crawls.prune_history, site_id, config.settings.history_retention):
            pass
        last, retention = database.read(crawls.latest, key), config.settings.changes_retention
        if last and last.plan.config_file not in (None, config.file):
            retention = last.plan.changes_retention
        while database.write(history.prune, site_id, retention):
            pass


def prune_logs(database: Database, settings: Settings, now: datetime) -> int:
    """Remove old log lines and return their number, not counting whole months that PostgreSQL drops at once."""
    cutoff = now - timedelta(seconds=settings.jobs.log_retention)
    database.write(logs.drop_partitions, cutoff)
    return _in_chunks(database, logs.remove_old, cutoff, 5000)


def prune_jobs(database: Database, settings: Settings, now: datetime) -> int:
    return _in_chunks(database, jobs.remove_ended, now - timedelta(seconds=settings.jobs.retention), 100)


def _in_chunks(database: Database, remove: _Remove, cutoff: datetime, size: int) -> int:
    total = 0
    while removed := database.write(remove, cutoff, size):
        total += removed
    return total


def send_alerts(database: Database, webhook_url: str | None) -> tuple[int, int]:
    """Return how many alerts were sent and how many are left for the next call. None is lost; one may arrive twice."""
    waiting, sent, started = database.read(jobs.awaiting_alert), 0, time.monotonic()
    left = len(waiting)
    for job in waiting:
        if webhook_url and (time.monotonic() - started > _MAX_SENDING_SECONDS or not _post(webhook_url, job)):
            continue
        database.write(_mark_as_sent, job.id)
        sent, left = sent + bool(webhook_url), left - 1
    return sent, left


def _post(webhook_url: str, job: JobRecord) -> bool:
    """Return whether the webhook accepted the alert."""
    from lexicon_pipelines.net import webhooks  # httpx is slow to import, and every crawl loads this module

    alert = {
        "event": "dead_letter",
        "job_id": job.id,
        "job_type": job.job_type,
        "website_id": job.website_id,
        "error_message": job.error_message,
        "errors": job.errors,
    }
    try:
        asyncio.run(webhooks.post(expand(webhook_url, "jobs.webhook_url"), alert))
    except (WebhookError, ConfigError) as error:
        log.warning("the webhook did not accept the alert for the job %s (%s); it will be sent again", job.id, error)
        return False
    return True


def _mark_as_sent(connection: Connection, job_id: str) -> None:
    jobs.change(connection, jobs.get(connection, job_id), awaits_alert=False)
