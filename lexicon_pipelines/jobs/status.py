"""Gathers the state of sites, as `lexicon status` and the API show it."""

from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection

from lexicon_pipelines.config.loading import Config, load_config
from lexicon_pipelines.coordination.coordinators import Coordination
from lexicon_pipelines.crawling.watches import Backlog, backlogs, config_finder
from lexicon_pipelines.jobs.schedules import site_schedule
from lexicon_pipelines.store import schedules
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.reports import SiteStatus, keys_with_status, site_statuses
from lexicon_pipelines.store.statements import Window


class Sites(NamedTuple):
    crawled: list[SiteStatus]
    not_crawled: dict[str, dict[str, object]]  # the schedules of those that wait for their first crawl
    total: int  # of both kinds, also outside the window
    backlogs: dict[str, list[Backlog]]

    def as_json(self, site: SiteStatus) -> dict[str, Any]:
        watches = [asdict(backlog) for backlog in self.backlogs.get(site.key, ())]
        return asdict(site) | {"flags": [flag.as_json() for flag in site.flags], "watches": watches}


async def read_sites(
    database: Database,
    coordination: Coordination,
    config: Config | None,
    key: str | None = None,
    window: Window | None = None,
) -> Sites:
    """Return the sites with their live activity, since the database records only the stages that have ended."""
    sites = await database.aread(_with_schedules, config, key, window)
    live = await coordination.progress([site.key for site in sites.crawled if site.is_running])
    return sites._replace(
        crawled=[replace(site, state=live[site.key].activity) if site.key in live else site for site in sites.crawled]
    )


def _with_schedules(connection: Connection, config: Config | None, only: str | None, window: Window | None) -> Sites:
    stored, now = schedules.wanted(connection, only), datetime.now(UTC)
    crawled = keys_with_status(connection)
    known = [only] if only else sorted({*crawled, *stored, *(config.sites if config else ())})
    planned = {key: site_schedule(key, stored.get(key, ()), config, now) for key in known}
    listed = [key for key in known if key in crawled or planned[key].next_run_time]
    shown = listed[window.offset :][: window.limit] if window else listed
    # A status counts the site's pages, so only those that are shown are read.
    statuses = site_statuses(connection, *(shown if only or window else ())) if shown else []
    times: dict[str, dict[str, Any]] = {
        key: {"schedule": planned[key].description, "next_run_time": planned[key].next_run_time} for key in shown
    }
    config_of = config_finder(cache(load_config), config.file if config else None)
    behind: dict[str, list[Backlog]] = {}
    for chosen in shown if window else [only]:
        behind |= backlogs(connection, config_of, chosen)
    return Sites(
        crawled=[replace(site, **times[site.key]) for site in statuses if site.key in crawled],
        not_crawled={key: times[key] for key in shown if key not in crawled},
        total=len(listed),
        backlogs=behind,
    )
