"""Prunes Dagster's history by `run_retention`. docs/operations.md says what stays."""

import json
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import cast

from dagster import DagsterInstance

from lexicon_pipelines.catalog.messages import Retention
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.defs.internals.history import HistoryTables
from lexicon_pipelines.store.database import Database

log = logging.getLogger(__name__)

_PROGRESS_KEY = "lexicon/pruning"
_STATED_PERIOD_KEY = "lexicon/run_retention"
_FIRST_PASS_KEY = "lexicon/first_pruning"

_HOUR = 3600
_DAY = 24 * _HOUR
_SECONDS_FOR_A_CRAWL = 0.5
_SECONDS_FOR_EACH_SITE = 0.005  # so that pruning keeps up with crawls of any size


@dataclass(frozen=True)
class _Progress:
    """Says when a crawl is to prune next, and where it goes on."""

    due_at: float = 0
    part: int = 0
    position: int = 0


def prune(instance: DagsterInstance, database: Database, configured: Retention) -> dict[str, int]:
    """Prune for up to an hour, and return how much of each kind was removed. Crawls then leave it to the schedule."""
    tables = HistoryTables(instance)
    if not tables.are_in_sql:
        return {}
    _save(tables, _Progress(due_at=time.time() + 2 * _DAY))
    if (retention := _retention(tables, configured)) is None:
        return {}
    return _prune(tables, database, retention, _Progress(), _HOUR)[0]


def prune_briefly(instance: DagsterInstance, configured: Sequence[Retention], sites: int) -> None:
    """Prune for a crawl of so many sites, since there may be no daemon. Until that is due, it costs one query."""
    tables = HistoryTables(instance)
    try:
        progress = _Progress(**json.loads(tables.note(_PROGRESS_KEY) or "{}"))
        if time.time() < progress.due_at or not configured:
            return
        periods, rest = [_retention(tables, each) for each in configured], None
        retention = None if None in periods else max(period or 0 for period in periods)
        if retention is not None:
            with Database.open(Environment.read()) as database:
                seconds = _SECONDS_FOR_A_CRAWL + sites * _SECONDS_FOR_EACH_SITE
                _, rest = _prune(tables, database, retention, progress, seconds)
        _save(tables, rest or _Progress(due_at=time.time() + (_HOUR if retention is None else min(retention, _HOUR))))
    except Exception as error:  # no reason not to crawl
        log.warning("old runs were not removed: %s", str(error).partition("\n")[0])


def _prune(
    tables: HistoryTables, database: Database, retention: float, start: _Progress, seconds: float
) -> tuple[dict[str, int], _Progress | None]:
    from lexicon_pipelines.defs.pruner import Pruner  # it loads the crawler, which a command's run does without

    pruner = Pruner(tables, database, retention)
    rest = pruner.run((start.part, start.position), seconds)
    return dict(pruner.removed), rest and _Progress(0, *rest)


def _retention(tables: HistoryTables, configured: Retention) -> float | None:
    """The default waits for one period, so that whoever upgrades has time to keep their history."""
    period = configured.seconds
    if period is None or configured.is_stated:
        tables.save_note(_STATED_PERIOD_KEY, json.dumps(period))
        return period
    if stated := tables.note(_STATED_PERIOD_KEY):  # a crawl without the config must not remove what that keeps
        return cast(float | None, json.loads(stated))
    if first_pass := tables.note(_FIRST_PASS_KEY):
        return period if time.time() >= float(first_pass) + period else None
    tables.save_note(_FIRST_PASS_KEY, str(time.time()))
    if any(oldest.created_at.timestamp() < time.time() - _DAY for oldest in tables.runs(0, 1)):
        log.warning(
            "from %s, Dagster's runs that are over %d days old are removed; to keep them, set run_retention: null",
            datetime.fromtimestamp(time.time() + period, UTC).date(),
            period // _DAY,
        )
    return None


def _save(tables: HistoryTables, progress: _Progress) -> None:
    tables.save_note(_PROGRESS_KEY, json.dumps(asdict(progress)))
