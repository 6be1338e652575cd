"""The Dagster run of a command's crawl. It has a process of its own, so the crawl does not wait for Dagster to load.

The command crawls, and sends what there is to record. So this module and those that it imports never load the crawler.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from dagster import AssetExecutionContext, DagsterExecutionInterruptedError, Definitions, Failure, mem_io_manager

from lexicon_pipelines.catalog.messages import End, Interrupted, Log, Report, RunResult, Start, Started, Terminated
from lexicon_pipelines.defs import events
from lexicon_pipelines.defs.crawl_step import STEP_NAME, define_crawl
from lexicon_pipelines.defs.history import prune_briefly
from lexicon_pipelines.defs.in_process import execute
from lexicon_pipelines.defs.instance import add_partitions, open_instance
from lexicon_pipelines.defs.resources import LexiconResource

_SECONDS_BETWEEN_STATUS_READS = 0.5


def record(command: Connection, start: Start) -> RunResult:
    """Several sites are seldom a key range, so their run has no partition and reports each."""
    crawl = define_crawl(start.catalog, partial(_step, command, start))
    job = crawl.audit_job if start.config.get("audit") else crawl.crawl_job
    resources = {"lexicon": LexiconResource(), "io_manager": mem_io_manager}  # the default is slow to load
    definitions = Definitions(assets=[crawl.assets], jobs=[job], resources=resources)
    with open_instance(start.environment) as instance:
        prune_briefly(instance, start.retentions, len(start.keys))  # first, so that crawls that are killed prune too
        add_partitions(instance, start.keys)
        partition = start.keys[0] if len(start.keys) == 1 else None
        return execute(definitions.resolve_job_def(job.name), instance, {STEP_NAME: start.config}, partition)


def _step(command: Connection, start: Start, context: AssetExecutionContext, *_: object) -> Iterator[Any]:
    _send(command, Started(context.run.run_id))
    events.begin(context, start.keys)
    end = _follow(command, context)
    if end.error:
        raise Failure(end.error)
    if end.partition and end.outcome and not end.partition.error:
        yield from events.outputs(context, {end.partition.key: end.partition})
    elif end.partition:
        events.log_sites(context, [end.partition])
    if end.outcome is None:
        raise DagsterExecutionInterruptedError
    yield from events.finish(context, end.outcome, check_stop=partial(_check_stop, command, context))


def _check_stop(command: Connection, context: AssetExecutionContext) -> None:
    """Heed a signal that follows the end, since a thousand failed sites take long to report."""
    if command.poll() and isinstance(_receive(command), Interrupted):
        events.log_interrupt(context)
        raise DagsterExecutionInterruptedError


def _follow(command: Connection, context: AssetExecutionContext) -> End:
    read_status_at, is_stopping = time.monotonic(), False
    while True:
        match _receive(command):
            case Report(sites):
                events.log_sites(context, sites)
            case Log(line):
                events.log_line(context, line)
            case Interrupted():
                is_stopping = True
                events.log_interrupt(context)
            case End() as end:
                return replace(end, outcome=None) if is_stopping else end  # it may have crossed `Terminated`
        if not is_stopping and time.monotonic() - read_status_at >= _SECONDS_BETWEEN_STATUS_READS:
            read_status_at = time.monotonic()
            if is_stopping := events.is_terminated(context):
                _send(command, Terminated())


def _send(command: Connection, message: object) -> None:
    with suppress(ConnectionError):  # `_receive` reports that
        command.send(message)


def _receive(command: Connection) -> object:
    try:
        return command.recv() if command.poll(_SECONDS_BETWEEN_STATUS_READS) else None
    except (EOFError, OSError):
        return End(error="The command's process has died.")
