"""Removes what is old from Dagster's history, in short steps."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import accumulate

from dagster import DagsterRun

from lexicon_pipelines.config.plan import Stage
from lexicon_pipelines.defs.assets import audit_job, crawl_assets, crawl_job
from lexicon_pipelines.defs.crawl_step import STEP_NAME
from lexicon_pipelines.defs.instance import BACKFILL_TAG, DISPATCH_TAG
from lexicon_pipelines.defs.internals.history import HistoryTables
from lexicon_pipelines.store import jobs
from lexicon_pipelines.store.database import Database

# A user's job may have the same name as one of these, so each is known by an op too.
_OP_JOBS = {"sitemap_sweep": "claim_sitemaps", "retention": "remove_old_fetches"}
_CRAWL_JOBS = (crawl_job.name, audit_job.name)
_ASSET_JOB = "__ASSET_JOB"
_ASSETS = frozenset(crawl_assets.keys)
_INSTIGATORS = frozenset(
    {"configured_domains", "due_schedules", "housekeeping", "waiting_jobs"}
    | {"retention_schedule", "sitemap_sweep_schedule"}
)
# In one step, during which SQLite's other writers wait.
_MAX_RUNS = 200
_MAX_ROWS = 5000
_MAX_BACKFILLS = 20


Position = tuple[int, int]  # a part of the history, and the id of a row there


class Pruner:
    """Goes through the history once. Each part yields its position after each step, and can go on from there."""

    def __init__(self, tables: HistoryTables, database: Database, retention: float) -> None:
        self.removed = Counter(runs=0, backfills=0, runless_events=0, ticks=0)
        self._tables = tables
        self._cutoff = datetime.now(UTC) - timedelta(seconds=retention)
        self._dispatches = {job.dispatch for job in database.read(jobs.dispatched)}
        self._unfinished_backfills = tables.unfinished_backfills()
        self._ops = cache(tables.ops)

    def run(self, start: Position, seconds: float) -> Position | None:
        """Take at least one step, and return where to go on if time runs out."""
        deadline = time.monotonic() + seconds
        parts: list[Callable[[int], Iterator[int]]] = [self._runs, self._backfills, self._runless_events, self._ticks]
        first_part, first_position = start
        for part in range(first_part, len(parts)):
            for position in parts[part](first_position if part == first_part else 0):
                if time.monotonic() >= deadline:
                    return part, position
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
