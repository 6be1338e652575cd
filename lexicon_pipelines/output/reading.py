"""Reads a table from the output into a data frame."""

import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import pyarrow as pa

from lexicon_pipelines.base.errors import OutputError
from lexicon_pipelines.config.environment import Environment, Location, output_folder
from lexicon_pipelines.config.targets import parse_target
from lexicon_pipelines.output.folder import SiteFolder, saved_names, segment_files, site_folder_at, site_keys
from lexicon_pipelines.output.storage import access
from lexicon_pipelines.store import sites
from lexicon_pipelines.store.database import Database, database_exists
from lexicon_pipelines.store.datasets import DATASETS, FINDINGS, PAGES, Dataset

if TYPE_CHECKING:
    import pandas

_Result = TypeVar("_Result")

_DOMAIN = pa.field("domain", pa.string())
_ATTEMPT_DELAYS = (0, 0.05, 0.2, 0.5, 1)


@dataclass(frozen=True)
class Selection:
    """Says which sites a reader has asked for, and where their files may be."""

    dataset: Dataset
    asked: Location  # as the reader knows it
    output: Location
    key: str | None  # of the site that the reader has named
    only_key: str | None  # of the site whose own folder the reader has named
    used: dict[str, list[Location]]  # by KEY, the latest last; empty if the reader has named a folder

    @classmethod
    def of(
        cls, environment: Environment, dataset: Dataset, domain: str | None, out: str | Location | None
    ) -> "Selection":
        chosen = output_folder(out) if out else environment.output_override
        output, only_key = _output_at(chosen, dataset) if chosen else (environment.output, None)
        key = None if domain is None else parse_target(domain).key
        return cls(dataset, chosen or output, output, key, only_key, {} if chosen else _used_outputs(environment))

    @property
    def names_a_site(self) -> bool:
        return bool(self.key or self.only_key)

    def site_keys(self) -> list[str]:
        if key := self.key or self.only_key:
            return [key] if self.only_key in (None, key) else []
        return sorted({*site_keys(self.output), *site_keys(self.output, self.dataset), *self.used})

    def outputs(self, key: str) -> list[Location]:
        """Return where the site may be, the latest first."""
        return list(dict.fromkeys(reversed([self.output, *self.used.get(key, [])])))

    def missing_folders(self, keys_without_files: Iterable[str], *, found_any: bool) -> list[str]:
        """Return a complaint about each folder that should have been an output."""
        latest = {self.used[key][-1] for key in keys_without_files if key in self.used}
        absent = {output for output in latest if not saved_names(output)}
        if not found_any and not self.used and (self.only_key or PAGES.name not in saved_names(self.output)):
            absent.add(self.asked)
        advice = "name the folder that a crawl wrote to with out="
        return [f"{folder} is not there, or holds no pages; {advice}" for folder in sorted(map(str, absent))]

    def no_rows(self) -> OutputError:
        dataset, key = self.dataset, self.key or self.only_key
        advice = f"crawl with `{dataset.name}` turned on" if dataset.is_extracted else "crawl it first"
        advice = "run `lexicon audit` first" if dataset is FINDINGS else advice
        what = f"{dataset.name} of {key}" if key else dataset.name
        return OutputError(f"no {what} in {self.asked}; {advice}, or name its folder with out=")


def read_frame(environment: Environment, domain: str | None, out: str | Location | None) -> "pandas.DataFrame":
    """Read `pages`. A missing folder is only warned of, as 1.0.0 did."""
    selection = Selection.of(environment, PAGES, domain, out)
    tables, missing = _read_sites(selection)
    if domain is not None and not tables:
        raise selection.no_rows()
    for problem in missing:
        warnings.warn(problem, stacklevel=3)
    return to_frame(PAGES, tables)


def read_table(
    environment: Environment, table: str, domain: str | None, out: str | Location | None
) -> "pandas.DataFrame":
    dataset = next((each for each in DATASETS if each.name == table), None)
    if dataset is None:
        raise OutputError(f"there is no table {table!r}; choose from {', '.join(each.name for each in DATASETS)}")
    selection = Selection.of(environment, dataset, domain, out)
    tables, missing = _read_sites(selection)
    if missing and not selection.only_key:
        raise OutputError(missing[0])
    if not tables:
        raise selection.no_rows()
    return to_frame(dataset, tables)


def read_site_pages(output: Location, key: str) -> list[pa.Table]:
    """Read one site's pages from exactly this output. A site without rows gives no table."""
    return _read_latest(key, [output], PAGES)


def with_domain(table: pa.Table, key: str) -> pa.Table:
    return table.add_column(0, _DOMAIN, pa.repeat(key, len(table)))


def to_frame(dataset: Dataset, tables: Iterable[pa.Table]) -> "pandas.DataFrame":
    # With the empty table first, a file from before a column was added reads as if that were null.
    table = pa.concat_tables([dataset.schema.insert(0, _DOMAIN).empty_table(), *tables], promote_options="default")
    frame: pandas.DataFrame = table.to_pandas()
    for column in dataset.schema:
        if pa.types.is_map(column.type):
            frame[column.name] = frame[column.name].map(lambda pairs: dict(pairs or ()))
        elif pa.types.is_list(column.type):  # a NumPy array has no truth value
            frame[column.name] = frame[column.name].map(list, na_action="ignore")
    return frame


def read_segments(folder: Location, read: Callable[[Location], _Result]) -> dict[str, _Result]:
    """Return what `read` makes of each file, by its name.

    It tries again, since a crawl may remove a listed file, and in a bucket a read may fail during a replacement.
    """
    results: dict[Location, _Result] = {}
    for seconds in _ATTEMPT_DELAYS:
        time.sleep(seconds)
        files = segment_files(folder)
        try:
            for file in files:
                if file not in results:
                    results[file] = read(file)
        except pa.ArrowException as error:
            failure = OutputError(f"cannot read {file}: {error}; the site's next crawl writes it again")
        except OutputError as error:
            failure = error
        else:
            return {file.name: results[file] for file in files}
    raise failure


def _output_at(location: Location, dataset: Dataset) -> tuple[Location, str | None]:
    """Return the output that OUT, OUT/TABLE or OUT/TABLE/domain=KEY means, and the KEY if there is one."""
    names = PAGES.name, dataset.name
    if location.parent.name in names and (site := site_folder_at(location.parent.parent / PAGES.name / location.name)):
        return site.output, site.key
    is_in_a_folder = bool(location.parent.name) or isinstance(location, Path)  # a bucket is not
    is_table = location.name in names and is_in_a_folder and not site_keys(location)  # OUT may be named so too
    return (location.parent if is_table else location), None


def _used_outputs(environment: Environment) -> dict[str, list[Location]]:
    if not database_exists(environment):
        return {}
    with Database.open(environment) as database:
        return database.read(sites.outputs)


def _read_sites(selection: Selection) -> tuple[list[pa.Table], list[str]]:
    """Return the tables, and a complaint about each missing folder."""
    by_key = {key: _read_latest(key, selection.outputs(key), selection.dataset) for key in selection.site_keys()}
    tables = [table for found in by_key.values() for table in found]
    return tables, selection.missing_folders([key for key in by_key if not by_key[key]], found_any=bool(tables))


def _read_latest(key: str, outputs: list[Location], dataset: Dataset) -> list[pa.Table]:
    """Read from the first of the outputs that has the site. An older one may have a table that is now turned off."""
    for folder in (SiteFolder(output, key) for output in outputs):
        tables = read_segments(folder.table(dataset.name), _read)
        if tables or (dataset is not PAGES and segment_files(folder.pages)):
            if not tables and dataset.numbered_by:  # no setting is missing: there is just no row yet
                return [with_domain(dataset.schema.empty_table(), key)]
            return [with_domain(table, key) for table in tables.values()]
    return []


def _read(file: Location) -> pa.Table:
    with access(file, "read") as storage:
        return storage.read(file)
