"""Recognises the files that another installation wrote, and keeps a copy of them before they are replaced."""

import logging
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime, timedelta

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from lexicon_pipelines.config.environment import Location
from lexicon_pipelines.output.folder import SiteFolder, segment_files
from lexicon_pipelines.output.storage import CheckLease, access, replace_file, storage_of
from lexicon_pipelines.store.datasets import CHANGES, Dataset

log = logging.getLogger(__name__)

_EPOCH = datetime.fromtimestamp(0, UTC)


def first_seen(footer: pq.FileMetaData) -> datetime | None:
    """Return when the first page of a file was discovered.

    That time never changes and is exact to the microsecond, so it tells which database the file was written from.
    """
    try:
        statistics = footer.row_group(0).column(footer.schema.names.index("first_seen_at")).statistics
        return _EPOCH + timedelta(microseconds=statistics.min_raw) if statistics and statistics.has_min_max else None
    except (IndexError, ValueError, TypeError, OverflowError):  # Lexicon did not write it
        return None


def has_copy(folder: SiteFolder) -> bool:
    """Return whether a whole copy is there. Its commit file is written last."""
    copy = folder.replaced
    with access(copy.output, "read") as storage:
        return bool(segment_files(copy.pages)) and copy.commit.name in storage.names(copy.commit.parent)


def keep_copy(
    folder: SiteFolder,
    files: Mapping[Dataset, Collection[Location]],
    check_lease: CheckLease,
    has_time: Callable[[], bool],
) -> bool:
    """Copy the files, but for those that `kept_history` keeps. Return False if time ran out, to start again later."""
    copy = folder.replaced
    check_lease()
    copy.remove(but=CHANGES)
    for dataset in (each for each in files if each is not CHANGES):
        for file in files[dataset]:
            if not has_time():
                return False
            with access(target := copy.table(dataset.name) / file.name) as storage:
                storage.copy(file, target, check_lease)
    record = orjson.dumps({"domain": folder.key, "replaced_at": datetime.now(UTC)}, option=orjson.OPT_APPEND_NEWLINE)
    replace_file(copy.commit, lambda stream: stream.write(record), check_lease)
    return True


def forget_copy(folder: SiteFolder, segment_starts: Collection[datetime]) -> None:
    """Remove the copy if this installation wrote its rows. Another one's may be all that is left of them."""
    copy = folder.replaced
    if not (files := segment_files(copy.pages)):
        return
    if any(_first_seen_in(file) in segment_starts for file in files):
        copy.remove(but=CHANGES)
    else:
        log.warning("%s: the copy in %s stays, since another installation wrote those rows", folder.key, copy.output)


def _first_seen_in(file: Location) -> datetime | None:
    try:
        with storage_of(file).open(file) as stored:
            return first_seen(stored.metadata)
    except (OSError, pa.ArrowException):
        return None
