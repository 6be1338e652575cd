"""Prunes Dagster's history by `run_retention`. docs/operations.md says what stays."""

import json
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import accumulate
from typing import cast

from dagster import DagsterInstance, DagsterRun

from lexicon_pipelines.config.environment import Environment, absolute
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.config.settings import DAY, Settings
from lexicon_pipelines.defs.assets import STEP_NAME, audit_job, crawl_assets, crawl_job
from lexicon_pipelines.defs.instance import BACKFILL_TAG, DISPATCH_TAG
from lexicon_pipelines.defs.internals import HistoryTables
from lexicon_pipelines.store import jobs
from lexicon_pipelines.store.database import Database

log = logging.getLogger(__name__)

# A user's job may have the same name as one of these, so each is known by an op too.
_OP_JOBS = {"sitemap_sweep": "claim_sitemaps", "retention": "remove_old_fetches"}
_CRAWL_JOBS = (crawl_job.name, audit_job.name)
_ASSET_JOB = "__ASSET_JOB"
_ASSETS = frozenset(crawl_assets.keys)
_INSTIGATORS = frozenset(
    {"configured_domains", "due_schedules", "housekeeping", "waiting_jobs"}
    | {"retention_schedule", "sitemap_sweep_schedule"}
)
_PROGRESS_KEY = "lexicon/pruning"
_STATED_PERIOD_KEY = "lexicon/run_retention"
_FIRST_PASS_KEY = "lexicon/first_pruning"

_HOUR = 3600
_SECONDS_FOR_A_CRAWL = 0.5
_SECONDS_FOR_EACH_SITE = 0.005  # so that pruning keeps up with crawls of any size
# In one step, during which SQLite's other writers wait.
_MAX_RUNS = 200
_MAX_ROWS = 5000
_MAX_BACKFILLS = 20


@dataclass(frozen=True)
class _Progress:
    """Says when a crawl is to prune next, and where it goes on."""

    due_at: float = 0
    part: int = 0
    position: int = 0


def prune(instance: DagsterInstance, database: Database, settings: Settings) -> dict[str, int]:
    """Prune for up to an hour, and return how much of each kind was removed. Crawls then leave it to the schedule."""
    tables = HistoryTables(instance)
    if not tables.are_in_sql:
        return {}
    _save(tables, _Progress(due_at=time.time() + 2 * DAY))
    if (retention := _retention(tables, settings)) is None:
        return {}
    pruner = _Pruner(tables, database, retention)
    pruner.run(_Progress(), _HOUR)
    return dict(pruner.removed)


def prune_briefly(instance: DagsterInstance, config_file: str | None, sites: int) -> None:
    """Prune for a crawl of so many sites, since there may be no daemon. Until that is due, it costs one query."""
    tables = HistoryTables(instance)
    try:
        progress = _Progress(**json.loads(tables.note(_PROGRESS_KEY) or "{}"))
        if time.time() < progress.due_at:
            return
        environment = Environment.read()
        retention, rest = _longest_retention(tables, environment, config_file), None
        if retention is not None:
            with Database.open(environment) as database:
                seconds = _SECONDS_FOR_A_CRAWL + sites * _SECONDS_FOR_EACH_SITE
                rest = _Pruner(tables, database, retention).run(progress, seconds)
        _save(tables, rest or _Progress(due_at=time.time() + (_HOUR if retention is None else min(retention, _HOUR))))
    except Exception as error:  # no reason not to crawl
        log.warning("old runs were not removed: %s", str(error).partition("\n")[0])


def _retention(tables: HistoryTables, settings: Settings) -> float | None:
    """The default waits for one period, so that whoever upgrades has time to keep their history."""
    period = settings.run_retention
    if period is None or "run_retention" in settings.model_fields_set:
        tables.save_note(_STATED_PERIOD_KEY, json.dumps(period))
        return period
    if stated := tables.note(_STATED_PERIOD_KEY):  # a crawl without the config must not remove what that keeps
        return cast(float | None, json.loads(stated))
    if first_pass := tables.note(_FIRST_PASS_KEY):
        return period if time.time() >= float(first_pass) + period else None
    tables.save_note(_FIRST_PASS_KEY, str(time.time()))
    if any(oldest.created_at.timestamp() < time.time() - DAY for oldest in tables.runs(0, 1)):
        log.warning(
            "from %s, Dagster's runs that are over %d days old are removed; to keep them, set run_retention: null",
            datetime.fromtimestamp(time.time() + period, UTC).date(),
            period // DAY,
        )
    return None


def _longest_retention(tables: HistoryTables, environment: Environment, config_file: str | None) -> float | None:
    """The history is the installation's, so a crawl with another config does not shorten it."""
    files = {environment.config_file, absolute(config_file) if config_file else None} - {None}
    periods = [_retention(tables, load_config(file).settings) for file in files or [None]]
    return None if None in periods else max(period or 0 for period in periods)


def _save(tables: HistoryTables, progress: _Progress) -> None:
    tables.save_note(_PROGRESS_KEY, json.dumps(asdict(progress)))


class _Pruner:
    """Goes through the history once. Each part yields its position after each step, and can go on from there."""

    def __init__(self, tables: HistoryTables, database: Database, retention: float) -> None:
        self.removed = Counter(runs=0, backfills=0, runless_events=0, ticks=0)
        self._tables = tables
        self._cutoff = datetime.now(UTC) - timedelta(seconds=retention)
        self._dispatches = {job.dispatch for job in database.read(jobs.dispatched)}
        self._unfinished_backfills = tables.unfinished_backfills()
        self._ops = cache(tables.ops)

    def run(self, start: _Progress, seconds: float) -> _Progress | None:
        """Take at least one step, and return where to go on if time runs out."""
        deadline = time.monotonic() + seconds
        parts: list[Callable[[int], Iterator[int]]] = [self._runs, self._backfills, self._runless_events, self._ticks]
        for part in range(start.part, len(parts)):
            for position in parts[part](start.position if part == start.part else 0):
                if time.monotonic() >= deadline:
                    return _Progress(part=part, position=position)
        return None

    def _runs(self, position: int) -> Iterator[int]:
        while (page := self._tables.runs(position, _MAX_RUNS)) and any(each.created_at < self._cutoff for each in page):
            old = {
                each.run.run_id: each.position
                for each in page
                if each.updated_at < self._cutoff and self._is_lexicons(each.run) and not self._is_in_use(each.run)
            }
            for run_ids in self._in_steps(list(old)):
                kept = self._tables.with_latest_state(run_ids) | self._tables.re_executed(run_ids)
                if unwanted := [run_id for run_id in run_ids if run_id not in kept]:
                    self._tables.delete_runs(unwanted)
                    self.removed["runs"] += len(unwanted)
                yield old[run_ids[-1]]
            position = page[-1].position
            yield position

    def _in_steps(self, run_ids: Sequence[str]) -> list[list[str]]:
        """Group the runs by their number of events, since one may have thousands of sites."""
        counts = self._tables.event_counts(run_ids) if run_ids else {}
        steps: dict[int, list[str]] = {}
        for run_id, total in zip(run_ids, accumulate(counts.get(run_id, 0) for run_id in run_ids), strict=True):
            steps.setdefault(total // _MAX_ROWS, []).append(run_id)
        return list(steps.values())

    def _is_lexicons(self, run: DagsterRun) -> bool:
        if run.job_name in _OP_JOBS:
            return _OP_JOBS[run.job_name] in self._ops(run.job_snapshot_id)
        if run.job_name not in _CRAWL_JOBS and not run.job_name.startswith(_ASSET_JOB):
            return False
        ops = self._ops(run.job_snapshot_id)
        crawls = any(output.startswith(tuple(Stage)) for output in ops.get(STEP_NAME, ()))
        return crawls and (run.job_name in _CRAWL_JOBS or len(ops) == 1)  # those run users' checks too

    def _is_in_use(self, run: DagsterRun) -> bool:
        if not run.is_finished or run.tags.get(BACKFILL_TAG) in self._unfinished_backfills:
            return True
        # A sensor starts a run again if none has its key. Lexicon's asks for as long as a job names the dispatch.
        if DISPATCH_TAG in run.tags:
            return run.tags[DISPATCH_TAG] in self._dispatches
        return "dagster/run_key" in run.tags and "dagster/sensor_name" in run.tags

    def _backfills(self, position: int) -> Iterator[int]:
        while page := self._tables.backfills(position, _MAX_BACKFILLS):
            for backfill in page:
                is_lexicons = backfill.job_name in _CRAWL_JOBS or (backfill.assets and backfill.assets <= _ASSETS)
                is_old = backfill.ended_at and backfill.ended_at < self._cutoff
                if is_lexicons and is_old and not self._tables.backfill_runs(backfill.id):
                    self._tables.delete_backfill(backfill.id)
                    self.removed["backfills"] += 1
            position = page[-1].position
            yield position

    def _runless_events(self, position: int) -> Iterator[int]:
        while True:
            reached, count = self._tables.prune_runless_events(_ASSETS, self._cutoff, position, _MAX_ROWS)
            if reached is None:
                break
            self.removed["runless_events"] += count
            position = reached
            yield position
        while self._tables.prune_runless_copies(self._cutoff, _MAX_ROWS):
            yield position

    def _ticks(self, _: int) -> Iterator[int]:
        for instigators in self._tables.instigators():
            names = _INSTIGATORS & instigators.keys()
            for name in names if len(names) > 1 else ():  # one name alone is another project's
                while count := self._tables.prune_ticks(instigators[name], self._cutoff, _MAX_ROWS):
                    self.removed["ticks"] += count
                    yield 0
