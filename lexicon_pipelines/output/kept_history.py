"""Keeps the files of `changes` that another database wrote. Unlike pages, their rows cannot be fetched again."""

import logging
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
from sqlalchemy import Connection

from lexicon_pipelines.config.environment import Location
from lexicon_pipelines.output.folder import SiteFolder, remove_files, segment_files
from lexicon_pipelines.output.storage import CheckLease, access
from lexicon_pipelines.store import ranges, sites
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.datasets import CHANGES

log = logging.getLogger(__name__)

ORIGIN_KEY = b"lexicon.origin"
_DAMAGE = re.compile("thrift|page header|ZSTD|corrupt|end of stream", re.IGNORECASE)  # pyarrow raises it as OSError


@dataclass(frozen=True)
class _Contents:
    origin: str
    rows: frozenset[tuple[int, datetime]]  # each `change_id` with its `changed_at`, which is exact to the microsecond


def origin_of(connection: Connection, site_id: int) -> str:
    """Return when the site's first page was discovered, which tells this database from others but for its copies."""
    return min((start.isoformat() for start in sites.segment_starts(connection, site_id)), default="none")


def set_aside(
    database: Database, site_id: int, folder: SiteFolder, stale: Collection[Location], check_lease: CheckLease
) -> None:
    """Of the files that are about to be replaced or removed, move those whose rows this database never had."""
    _move(folder, stale, lambda contents: database.read(_is_ours, site_id, contents), check_lease)


def forget(folder: SiteFolder, origin: str) -> None:
    """Remove the copies of this database's history, and move another's out of the files that `forget` removes."""
    _move(folder, segment_files(folder.table(CHANGES.name)), lambda contents: contents.origin == origin, lambda: None)
    if not (copies := segment_files(kept := folder.replaced.table(CHANGES.name))):
        return
    ours = [copy for copy in copies if (contents := _read(copy)) and contents.origin == origin]
    if ours == copies:
        with access(kept) as storage:
            storage.remove_folder(kept)
    else:
        remove_files(ours, lambda: None)
        log.warning("%s: the changes in %s stay, since another installation recorded them", folder.key, kept)


def _is_ours(connection: Connection, site_id: int, contents: _Contents) -> bool:
    last_id, stamp = max(contents.rows)
    stored = ranges.first_from(connection, site_id, CHANGES, last_id)
    if stored and stored[0] == last_id:
        return stored[1] == stamp
    # Either it was pruned, or it is from another database, such as the original of a restored backup.
    was_recorded = stamp <= stored[1] if stored else last_id <= sites.last_change_id(connection, site_id)
    return was_recorded and contents.origin == origin_of(connection, site_id)


def _move(
    folder: SiteFolder, files: Collection[Location], is_ours: Callable[[_Contents], bool], check_lease: CheckLease
) -> None:
    kept, moved = folder.replaced.table(CHANGES.name), 0
    try:
        for file in files:
            if (contents := _read(file)) and not is_ours(contents):
                _copy(file, contents, kept, check_lease)
                remove_files([file], check_lease)
                moved += len(contents.rows)
    finally:
        if moved:
            log.warning(
                "%s: moved %s changes that this database lacks from %s to %s; they were written from another "
                "LEXICON_HOME or database, and each needs an output of its own",
                folder.key,
                f"{moved:,}",
                folder.table(CHANGES.name),
                kept,
            )


def _copy(file: Location, contents: _Contents, kept: Location, check_lease: CheckLease) -> None:
    """Add a copy, and remove the earlier ones that it repeats, as when two installations take turns."""
    stem = file.name.removesuffix(".parquet")
    (first_id, _), (_, stamp) = min(contents.rows), max(contents.rows)
    target = kept / f"{stem}-{first_id}-{stamp:%Y%m%dT%H%M%S%f}.parquet"
    with access(target) as storage:
        storage.copy(file, target, check_lease)
    earlier = [copy for copy in segment_files(kept) if copy != target and copy.name.startswith(stem)]
    remove_files([copy for copy in earlier if (other := _read(copy)) and other.rows <= contents.rows], check_lease)


def _read(file: Location) -> _Contents | None:
    """Return None for a file that is damaged or holds no changes. One that is only out of reach raises."""
    columns = [CHANGES.number.name, CHANGES.stamp.name]
    with access(file, "read") as storage:
        try:
            with storage.open(file) as stored:
                table = stored.read(columns).cast(pa.schema(map(CHANGES.schema.field, columns))).drop_null()
                origin = (stored.metadata.metadata or {}).get(ORIGIN_KEY, b"").decode()
        except (FileNotFoundError, pa.ArrowException, ValueError):
            return None
        except OSError as error:
            if not _DAMAGE.search(str(error)):
                raise
            return None
    rows = frozenset(zip(*table.to_pydict().values(), strict=True))
    return _Contents(origin, rows) if rows else None
