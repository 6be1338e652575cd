"""The fourth stage: writes a site's files, as their only writer. Forgetting a site removes them again."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import BinaryIO
from weakref import WeakValueDictionary

from sqlalchemy import Connection
from sqlalchemy.exc import NoResultFound

from lexicon_pipelines.audit.results import load_audit
from lexicon_pipelines.base.errors import OutputError, SiteError
from lexicon_pipelines.base.tasks import run_to_completion
from lexicon_pipelines.config.environment import Location
from lexicon_pipelines.output import kept_history, replaced, segments
from lexicon_pipelines.output.folder import DOCUMENTS, RAW, SiteFolder, segment_files, warn_of_missing_files
from lexicon_pipelines.output.segments import SegmentWriter, WriteResult
from lexicon_pipelines.runtime.engine import Engine
from lexicon_pipelines.runtime.stop import StoppedError
from lexicon_pipelines.store import duplicates, flags, leases, leftovers, reports, sites
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.states import Role

log = logging.getLogger(__name__)

_MIN_WRITE_INTERVAL = 10
_INTERVAL_PER_WRITE_SECOND = 50
_MAX_WRITE_INTERVAL = 600  # a write may have been slow only because it waited for a lease or the database

# A lease keeps out other processes only, and here one site's crawl may write another's files.
_locks: WeakValueDictionary[tuple[str, int], asyncio.Lock] = WeakValueDictionary()
# The folders that a write has found empty, by process. What they lack shows only when fetching has ended.
_new_folders: set[tuple[str, SiteFolder]] = set()


async def write_site(engine: Engine, crawl: CrawlRecord, output: Location) -> WriteResult:
    """Write the site's files when fetching has ended."""
    database, settings = engine.database, crawl.plan.settings
    if not (settings.chunks and settings.links):
        for segment in await database.aread(leftovers.segments, crawl.site_id, settings):
            await database.awrite(leftovers.remove, crawl.site_id, settings, segment)
    written = await _write_rows(engine, crawl, output)
    folder = SiteFolder(output, crawl.plan.key)
    if (engine.heartbeat.id, folder) in _new_folders:
        _new_folders.discard((engine.heartbeat.id, folder))
        if written.complete_through:
            await _check_raw_files(database, crawl, folder)
    return written


async def _check_raw_files(database: Database, crawl: CrawlRecord, folder: SiteFolder) -> None:
    expected = {}
    if crawl.plan.settings.store_html:
        expected[RAW] = await database.aread(sites.html_page_count, crawl.site_id)
    if any(step.documents for step in crawl.plan.steps):
        expected[DOCUMENTS] = 0  # the database does not count them
    for name, count in expected.items():
        outputs = await database.aread(sites.outputs_of, crawl.site_id)
        await asyncio.to_thread(warn_of_missing_files, folder, name, outputs, count)


async def _write_rows(engine: Engine, crawl: CrawlRecord, output: Location) -> WriteResult:
    database, task = engine.database, asyncio.current_task()
    assert task is not None
    cancellations = task.cancelling()  # before Python 3.13, a task group that failed leaves its own behind

    def has_time() -> bool:
        return engine.stop.has_time() and task.cancelling() == cancellations

    is_stale = await database.awrite(_begin, crawl.site_id, output)
    if has_duplicates := is_stale or crawl.plan.settings.has_text:
        await duplicates.run_queued_checks(database, has_time)
    written = await _write(engine, crawl.site_id, SiteFolder(output, crawl.plan.key), has_time)
    if has_duplicates:
        await _note_written(engine, crawl.site_id, written)
        await _write_stale_sites(engine, has_time)
    if written.complete_through and output not in engine.checked_outputs:
        engine.checked_outputs.add(output)
        try:
            await _add_new_columns(engine, output, has_time)
        finally:
            if not has_time():  # a periodic write is cancelled when fetching ends, and the last write has to go on
                engine.checked_outputs.discard(output)
    return written


def _begin(connection: Connection, site_id: int, output: Location) -> bool:
    """Record the output. Return whether duplicates changed, as when a crawl without `content` has removed texts."""
    sites.record_output(connection, site_id, output, segments.columns_digest())
    return sites.is_stale(connection, site_id)


async def _write(engine: Engine, site_id: int, folder: SiteFolder, has_time: Callable[[], bool]) -> WriteResult:
    def check_lease() -> None:
        engine.database.read(leases.require, site_id, Role.WRITER, engine.heartbeat.id)

    def report(stream: BinaryIO) -> None:
        from lexicon_pipelines.audit.report import write_report  # slow to load, and most crawls write none

        if audit := engine.database.read(load_audit, site_id):
            write_report([audit], stream)

    on_new_folder = partial(_new_folders.add, (engine.heartbeat.id, folder))
    writer = SegmentWriter(engine.database, site_id, folder, check_lease, on_new_folder, report)
    async with _locks.setdefault((engine.heartbeat.id, site_id), asyncio.Lock()), engine.lease(site_id, Role.WRITER):
        return await run_to_completion(asyncio.to_thread(writer.write, has_time))


async def _note_written(engine: Engine, site_id: int, written: WriteResult) -> None:
    if written.complete_through:
        await engine.database.awrite(sites.mark_written, site_id, written.complete_through)


async def _write_stale_sites(engine: Engine, has_time: Callable[[], bool]) -> None:
    """Write the sites whose duplicates changed. One that fails stays stale until the next try or its own crawl."""
    for site_id, key, output in await engine.database.aread(sites.with_stale_files):
        folder = SiteFolder(output, key)
        try:
            files = await asyncio.to_thread(segment_files, folder.pages) if has_time() else []
            if files:  # or the folder was deleted, or is on another host
                await _note_written(engine, site_id, await _write(engine, site_id, folder, has_time))
        except OutputError as error:
            log.warning("%s: %s; its changed duplicates will be written by its next crawl", key, error)
        except (StoppedError, NoResultFound):  # the latter for a site that has just been forgotten
            continue


async def _add_new_columns(engine: Engine, output: Location, has_time: Callable[[], bool]) -> None:
    """After an upgrade, bring every site in the output to the new schema. The next crawl does whatever is left."""
    try:
        if not await engine.database.aread(sites.has_other_columns, output, segments.columns_digest()):
            return
        site_ids, outputs = await engine.database.aread(sites.ids_by_key), await engine.database.aread(sites.outputs)
        for key, files in (await asyncio.to_thread(segments.files_lacking_columns, output)).items():
            is_ours = key in site_ids and output in outputs.get(key, ())
            if is_ours and (await _write(engine, site_ids[key], SiteFolder(output, key), has_time)).complete_through:
                continue
            for file, schema in files.items():
                if not has_time():
                    return
                await asyncio.to_thread(segments.add_null_columns, file, schema)
        await engine.database.awrite(sites.record_columns, output, segments.columns_digest())
    except OutputError as error:
        log.warning("%s; some files in %s may lack new columns until the next crawl", error, output)
    except (StoppedError, NoResultFound):  # the latter for a site that has just been forgotten
        return


async def keep_writing(engine: Engine, crawl: CrawlRecord, output: Location) -> None:
    """Write now and then, so that users can read a long crawl's rows. All sites together use 1/50 of the time."""
    interval_per_site = 1.0
    while True:
        interval = max(interval_per_site * len(engine.heartbeat.active_crawls), _MIN_WRITE_INTERVAL)
        await asyncio.sleep(min(interval, _MAX_WRITE_INTERVAL))
        started = time.monotonic()
        try:
            await _write_rows(engine, crawl, output)
        except OutputError as error:
            log.warning("%s: %s; the crawl goes on, and tries again later", crawl.plan.key, error)
            interval_per_site = _MAX_WRITE_INTERVAL
            continue
        interval_per_site = _INTERVAL_PER_WRITE_SECOND * (time.monotonic() - started)


def stored_data(connection: Connection, key: str, site_id: int) -> tuple[int, list[Location]]:
    """Return the number of the site's rows, and the folders that hold them."""
    return reports.page_total(connection, site_id), sites.outputs(connection).get(key, [])


def forget_site(database: Database, key: str, site_id: int) -> None:
    database.write(leases.reap)
    database.write(_remove, key, site_id)
    duplicates.check_all(database)


def _remove(connection: Connection, key: str, site_id: int) -> None:
    """Remove the files before the rows, so that a file that cannot be removed is still known for another try."""
    duplicates.requeue_duplicates(connection, site_id)
    sites.lock(connection, site_id)
    if any(leases.holders(connection, site_id, role) for role in (Role.MEMBER, Role.WRITER)):
        raise SiteError(f"{key} is being crawled; wait for that, or stop it with `lexicon cancel {key}`")
    for output in sites.outputs_of(connection, site_id):
        folder = SiteFolder(output, key)
        kept_history.forget(folder, kept_history.origin_of(connection, site_id))
        folder.remove()
        replaced.forget_copy(folder, sites.segment_starts(connection, site_id))
    flags.remove(connection, key)
    sites.remove(connection, site_id)
