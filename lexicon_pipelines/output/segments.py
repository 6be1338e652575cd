"""Brings a site's Parquet files up to date with the database."""

import hashlib
import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from typing import BinaryIO

import orjson
import pyarrow as pa
import pyarrow.parquet as pq
from sqlalchemy import Connection

from lexicon_pipelines.base.errors import OutputError
from lexicon_pipelines.base.limits import MEGABYTE
from lexicon_pipelines.config.environment import Location
from lexicon_pipelines.output import kept_history, replaced
from lexicon_pipelines.output.folder import (
    SiteFolder,
    remove_files,
    saved_names,
    segment_file,
    segment_files,
    site_keys,
    temp_files,
)
from lexicon_pipelines.output.storage import Write, access, replace_file, storage_of
from lexicon_pipelines.store import audits, datasets, ranges, reports, sites
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.datasets import CHANGES, DATASETS, FINDINGS, PAGES, Dataset, to_table
from lexicon_pipelines.store.discovery import SEGMENT_ROWS
from lexicon_pipelines.store.states import FindingState

log = logging.getLogger(__name__)

# A file names the version of the segment that it holds. So a missing, damaged or foreign file is simply stale.
_VERSION_KEY = b"lexicon.version"
_RANGE_KEY = b"lexicon.range"
_AUDIT_KEY = b"lexicon.audit"
STILL_MISSING_KEY = b"lexicon.still_missing"  # which no column tells, and `chunk_updates` needs
_ROW_GROUP_BYTES = 4 * MEGABYTE


@dataclass(frozen=True)
class WriteResult:
    output: Location
    segments: int
    rewritten: int
    complete_through: datetime | None  # None when time ran out, or there is nothing to write
    tables: tuple[Dataset, ...] = ()  # the optional tables that the site has, or had until this write


@dataclass(frozen=True)
class _Footer:
    rows: int = 0
    version: datetime | None = None
    first_seen: datetime | None = None


@dataclass(frozen=True)
class SegmentWriter:
    """Writes a site's files that are missing or out of date. Its caller holds the site's writer lease."""

    database: Database
    site_id: int
    folder: SiteFolder
    check_lease: Callable[[], None]
    on_new_folder: Callable[[], None] = lambda: None
    write_report: Write = lambda _: None  # of the site's latest audit

    def write(self, has_time: Callable[[], bool] = lambda: True) -> WriteResult:
        complete_through, versions = self.database.write(self._begin)
        present = self.folder.take_over(self.check_lease)
        if not present[PAGES]:
            self.on_new_folder()
        elif not versions:  # as with a new database and a site that is down; files from an earlier database stay
            return WriteResult(self.folder.output, 0, 0, None)
        found = {
            each: {file: _footer_of(file, each.schema) for file in present[each]}
            for each in DATASETS
            if each.follows_pages
        }
        pages = found[PAGES].values()
        if self._are_foreign(pages, versions) and not self._set_aside(present, pages, has_time):
            return WriteResult(self.folder.output, len(versions), 0, None)
        for dataset in (each for each in DATASETS if not (each.follows_pages or each.is_optional)):
            self._write_whole_table(dataset, present[dataset])
        empty = self.database.read(datasets.without_rows, self.site_id)
        if FINDINGS not in empty:
            self._write_audit(present[FINDINGS])
        elif present[FINDINGS]:  # of another database
            remove_files([self.folder.report], self.check_lease)
            self._remove_folder(FINDINGS)
        if not versions:
            return WriteResult(self.folder.output, 0, 0, None)

        footers = {each: self._by_segment(each, found[each], versions) for each in found}
        tables = [each for each in footers if each not in empty]
        for dataset in (each for each in footers if each in empty and present[each]):
            self._remove_folder(dataset)
        rewritten = 0
        for number, version in versions.items():
            on_disk = {dataset: footers[dataset][number].version for dataset in tables}
            if set(on_disk.values()) != {version}:
                if not has_time():
                    return WriteResult(self.folder.output, len(versions), rewritten, None)
                rewritten += self._write_segment(number, on_disk)
        optional = tuple(each for each in DATASETS if each.is_optional and (each not in empty or present[each]))
        if not all(self._write_ranges(each, present[each], has_time) for each in optional if each.numbered_by):
            return WriteResult(self.folder.output, len(versions), rewritten, None)
        record = {"domain": self.folder.key, "complete_through": complete_through}
        commit = orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
        replace_file(self.folder.commit, lambda stream: stream.write(commit), self.check_lease)
        return WriteResult(self.folder.output, len(versions), rewritten, complete_through, optional)

    def _begin(self, connection: Connection) -> tuple[datetime, dict[int, datetime]]:
        return sites.tick(connection, self.site_id), sites.segment_versions(connection, self.site_id)

    def _file(self, dataset: Dataset, number: int) -> Location:
        return segment_file(self.folder.table(dataset.name), number)

    def _by_segment(
        self, dataset: Dataset, found: dict[Location, _Footer], numbers: Iterable[int]
    ) -> dict[int, _Footer]:
        """Return the footer of each segment's file, and remove the files that belong to no segment."""
        files = {number: self._file(dataset, number) for number in numbers}
        remove_files(found.keys() - files.values(), self.check_lease)
        return {number: found.get(file, _Footer()) for number, file in files.items()}

    def _are_foreign(self, pages: Collection[_Footer], versions: dict[int, datetime]) -> bool:
        """Return whether another database wrote any of these files of `pages`."""
        current = set(versions.values())
        stale = [footer for footer in pages if footer.rows and footer.version not in current]
        if not stale:
            return False
        starts = self.database.read(sites.segment_starts, self.site_id)
        if any(footer.first_seen not in starts for footer in stale):
            return True
        # A copy of this database has the same starts. This one never loses a row, so it cannot have written more.
        return sum(footer.rows for footer in pages) > self.database.read(reports.page_total, self.site_id)

    def _set_aside(
        self, files: dict[Dataset, set[Location]], pages: Iterable[_Footer], has_time: Callable[[], bool]
    ) -> bool:
        """Warn, and keep a copy unless there is one. Return False if time ran out."""
        if replaced.has_copy(self.folder):
            kept = "they are not kept, since an earlier copy is in"
        elif replaced.keep_copy(self.folder, files, self.check_lease, has_time):
            kept = "a copy of them is in"
        else:
            return False
        log.warning(
            "%s: replacing the %s rows in %s with this installation's %s; they were written from another "
            "LEXICON_HOME or database, and each needs an output of its own; %s %s",
            self.folder.key,
            f"{sum(footer.rows for footer in pages):,}",
            self.folder.pages,
            f"{self.database.read(reports.page_total, self.site_id):,}",
            kept,
            self.folder.replaced.pages,
        )
        return True

    def _remove_folder(self, dataset: Dataset) -> None:
        """Remove the folder of a table that has no rows left, as when its extractor is off."""
        self.check_lease()
        with access(self.folder.output) as storage:
            storage.remove_folder(self.folder.table(dataset.name))

    def _write_segment(self, number: int, on_disk: dict[Dataset, datetime | None]) -> bool:
        """Write the segment's file in each table. Return False if all of them hold the same rows already."""

        def read_parts(connection: Connection) -> tuple[datetime | None, dict[Dataset, list[datasets.Part]]]:
            version = sites.segment_version(connection, self.site_id, number)
            return version, {each: datasets.segment_parts(connection, self.site_id, number, each) for each in on_disk}

        version, parts = self.database.read(read_parts)

        @lru_cache(maxsize=1)  # most comparisons end at the first part, which is then written without a second read
        def table_of(dataset: Dataset, part: datasets.Part) -> pa.Table:
            rows, names = self.database.read(datasets.filled_columns, part, dataset)
            return to_table(rows, dataset.schema, names)

        def is_unchanged() -> bool:
            return version == self.database.read(sites.segment_version, self.site_id, number)

        def write(dataset: Dataset, stream: BinaryIO) -> None:
            with _parquet_writer(stream, dataset.schema) as writer:
                has_errors = False
                for part in parts[dataset]:
                    writer.write_table(table := table_of(dataset, part))
                    has_errors |= dataset is PAGES and table["error"].null_count < len(table)
                if has_errors and (hashes := self.database.read(datasets.still_missing, self.site_id, number)):
                    writer.add_key_value_metadata({STILL_MISSING_KEY: " ".join(each.hex() for each in hashes)})
                # If rows changed while they were read, the file gets no version and so counts as stale.
                writer.add_key_value_metadata({_VERSION_KEY: version.isoformat() if version and is_unchanged() else ""})

        earlier, *others = set(on_disk.values())
        are_equal = (
            _file_equals(self._file(each, number), map(partial(table_of, each), parts[each])) for each in on_disk
        )
        if version and earlier and not others and all(are_equal) and is_unchanged():
            self.database.write(sites.rewind_segment, self.site_id, number, version, earlier)
            return False
        for dataset in (each for each in on_disk if on_disk[each] != version):
            replace_file(self._file(dataset, number), partial(write, dataset), self.check_lease)
        return True

    def _write_ranges(self, dataset: Dataset, present: set[Location], has_time: Callable[[], bool]) -> bool:
        """Write the files of a numbered table whose range has changed. Return False if time ran out."""
        by_number = self.database.read(ranges.by_file, self.site_id, dataset)
        files = {self._file(dataset, number): rows for number, rows in by_number.items()}
        labels = {file: _label_in(file, dataset.schema, _RANGE_KEY) for file in present & files.keys()}
        fresh = {file for file, label in labels.items() if label == _label(files[file])}
        if dataset is CHANGES:
            kept_history.set_aside(self.database, self.site_id, self.folder, present - fresh, self.check_lease)
        remove_files(present - files.keys(), self.check_lease)
        if not files:
            self._remove_folder(dataset)
        for file in (each for each in files if each not in fresh):  # the oldest first, so that a reader sees no gap
            if not has_time():
                return False
            replace_file(file, partial(self._write_range, dataset, files[file]), self.check_lease)
        return True

    def _write_range(self, dataset: Dataset, rows: ranges.Range, stream: BinaryIO) -> None:
        origin = self.database.read(kept_history.origin_of, self.site_id)
        with _parquet_writer(stream, dataset.schema) as writer:
            group: list[pa.Table] = []
            for part in ranges.read(self.database, self.site_id, dataset, range(rows.first, rows.last + 1)):
                group.append(to_table(part, dataset.schema))
                if sum(table.nbytes for table in group) >= _ROW_GROUP_BYTES:
                    writer.write_table(pa.concat_tables(group))
                    group.clear()
            if group:
                writer.write_table(pa.concat_tables(group))
            writer.add_key_value_metadata({_RANGE_KEY: _label(rows), kept_history.ORIGIN_KEY: origin})

    def _write_audit(self, present: set[Location]) -> None:
        """Write the report, and then the findings, whose label so vouches for both. One file holds one whole audit."""
        label = hashlib.blake2b(orjson.dumps(self.database.read(audits.latest, self.site_id))).hexdigest().encode()
        file, report = self._file(FINDINGS, 0), self.folder.report
        is_fresh = _label_in(file, FINDINGS.schema, _AUDIT_KEY) == label

        def write(stream: BinaryIO) -> None:
            with _parquet_writer(stream, FINDINGS.schema) as writer:
                for packed in self.database.read(audits.packed_parts, self.site_id, FindingState.CURRENT):
                    writer.write_table(audits.unpack(packed))
                writer.add_key_value_metadata({_AUDIT_KEY: label})

        if not (is_fresh and report.name in saved_names(report.parent)):
            remove_files(temp_files(report.parent), self.check_lease)
            replace_file(report, self.write_report, self.check_lease)
        if not is_fresh:
            replace_file(file, write, self.check_lease)
        remove_files(present - {file}, self.check_lease)

    def _write_whole_table(self, dataset: Dataset, present: set[Location]) -> None:
        """Write a table whose segments have no versions, by comparing each file with the rows."""

        def write(part: pa.Table, stream: BinaryIO) -> None:
            with _parquet_writer(stream, part.schema) as writer:
                writer.write_table(part)

        table = to_table(self.database.read(datasets.rows_of_site, self.site_id, dataset), dataset.schema)
        parts = {
            self._file(dataset, number): table.slice(first, SEGMENT_ROWS)
            for number, first in enumerate(range(0, len(table), SEGMENT_ROWS))
        }
        for file, part in parts.items():
            if file not in present or not _file_equals(file, [part]):
                replace_file(file, partial(write, part), self.check_lease)
        if parts:
            remove_files(present - set(parts), self.check_lease)


def columns_digest() -> str:
    """Return a digest of all tables' columns. It is stored with each output, so most crawls open no file."""
    columns = {dataset.name: dataset.schema.names for dataset in DATASETS}
    return hashlib.blake2b(orjson.dumps(columns), digest_size=8).hexdigest()


def files_lacking_columns(output: Location) -> dict[str, dict[Location, pa.Schema]]:
    """Return, by KEY, each file from before a column was added, with the schema that it should have.

    pandas, pyarrow and DuckDB take a table's columns from its first file, so one old file would hide a new column.
    """
    found: dict[str, dict[Location, pa.Schema]] = {}
    for dataset in DATASETS:
        for key in site_keys(output, dataset):
            for file in segment_files(SiteFolder(output, key).table(dataset.name)):
                if _lacks_columns(file, dataset.schema):
                    found.setdefault(key, {})[file] = dataset.schema
    return found


def add_null_columns(file: Location, schema: pa.Schema) -> None:
    """Extend a file whose rows are not in this database. The copy has no version, so its own writer replaces it."""

    def read_footer() -> pq.FileMetaData:
        with access(file, "read") as storage, storage.open(file) as stored:
            return stored.metadata

    def check_unchanged() -> None:
        if not read_footer().equals(footer):
            raise OutputError(f"{file} is being written by another installation")

    def write(stream: BinaryIO) -> None:
        with access(file, "read") as storage, storage.open(file) as stored:
            whole = pa.unify_schemas([schema, stored.schema_arrow.remove_metadata()])
            with _parquet_writer(stream, whole) as writer:
                for number in range(stored.num_row_groups):
                    parts = [whole.empty_table(), stored.read_row_group(number)]
                    writer.write_table(pa.concat_tables(parts, promote_options="default"))

    footer = read_footer()
    replace_file(file, write, check_unchanged)


def _lacks_columns(file: Location, schema: pa.Schema) -> bool:
    with access(file, "read") as storage:
        try:
            with storage.open(file) as stored:
                return not set(schema.names) <= set(stored.schema_arrow.names)
        except (FileNotFoundError, pa.ArrowException):  # removed since, or damaged, which its site's next crawl repairs
            return False


@contextmanager
def _parquet_writer(stream: BinaryIO, schema: pa.Schema) -> Iterator[pq.ParquetWriter]:
    """Write through a buffer, or each column would wait for the interpreter lock several times."""
    buffered = pa.BufferedOutputStream(pa.PythonFile(stream, "w"), MEGABYTE)
    try:
        with pq.ParquetWriter(buffered, schema, compression="zstd") as writer:
            yield writer
        buffered.detach()
    except BaseException:
        with suppress(OSError):  # or it would try again when it is collected, and print a traceback
            buffered.close()
        raise


def _footer_of(file: Location, schema: pa.Schema) -> _Footer:
    try:
        with storage_of(file).open(file) as stored:
            metadata, columns = stored.metadata, stored.schema_arrow.names
        version = (metadata.metadata or {}).get(_VERSION_KEY) if columns == schema.names else None
        moment = datetime.fromisoformat(version.decode()) if version else None
        return _Footer(metadata.num_rows, moment, replaced.first_seen(metadata))
    except (OSError, pa.ArrowException, ValueError):
        return _Footer()


def _label(rows: ranges.Range) -> bytes:
    return orjson.dumps(list(rows))


def _label_in(file: Location, schema: pa.Schema, key: bytes) -> bytes | None:
    try:
        with storage_of(file).open(file) as stored:
            has_columns = stored.schema_arrow.names == schema.names
            return (stored.metadata.metadata or {}).get(key) if has_columns else None
    except (OSError, pa.ArrowException, ValueError):
        return None


def _file_equals(file: Location, tables: Iterable[pa.Table]) -> bool:
    """Return whether the tables are the file's row groups."""
    try:
        with storage_of(file).open(file) as stored:
            groups = (stored.read_row_group(number, use_threads=False) for number in range(stored.num_row_groups))
            return all(table.equals(group) for table, group in zip(tables, groups, strict=True))
    except (OSError, pa.ArrowException, ValueError):
        return False
