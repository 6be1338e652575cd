"""Locates one site's files in the output. Raw pages and documents are only there, so no write can restore them."""

import hashlib
import logging
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import filter as matching
from typing import BinaryIO
from urllib.parse import unquote

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import OutputError
from lexicon_pipelines.config.environment import Location
from lexicon_pipelines.output.storage import CheckLease, access, replace_file, temp_pattern
from lexicon_pipelines.store.datasets import DATASETS, PAGES, Dataset

log = logging.getLogger(__name__)

RAW = "raw"
DOCUMENTS = "documents"
_REPORT = "report"

_PARTITION_PREFIX = "domain="
_SEGMENT_PATTERN = "part-*.parquet"
_UNSAFE_CHARS = re.compile(r"[^A-Za-z0-9._-]+")
_WORDS = {RAW: "raw pages", DOCUMENTS: "documents"}


@dataclass(frozen=True)
class SiteFolder:
    """Names one site's files in an output."""

    output: Location
    key: str

    def table(self, name: str) -> Location:
        return self.output / name / f"{_PARTITION_PREFIX}{self.key}"

    @property
    def pages(self) -> Location:
        return self.table(PAGES.name)

    @property
    def report(self) -> Location:
        return self.table(_REPORT) / "report.html"

    @property
    def commit(self) -> Location:
        return self.output / "_commits" / f"{self.key}.json"

    @property
    def replaced(self) -> "SiteFolder":
        """Name the copy of another installation's files. It is laid out as an output, so `read_pages` reads it."""
        return SiteFolder(self.output / "_replaced", self.key)

    def take_over(self, check_lease: CheckLease) -> dict[Dataset, set[Location]]:
        """Return the files of each table, and remove temporary ones.

        This cleans up after a writer that died, and keeps one that was only frozen from publishing stale rows.
        """
        files = {}
        with access(self.output) as storage:
            leftovers = storage.commit_temp_files(self.commit)
            for dataset in DATASETS:
                names = storage.names(folder := self.table(dataset.name))
                leftovers += [folder / name for name in matching(names, temp_pattern())]
                files[dataset] = {folder / name for name in matching(names, _SEGMENT_PATTERN)}
        remove_files(leftovers, check_lease)
        return files

    def remove(self, but: Dataset | None = None) -> None:
        with access(self.output) as storage:
            storage.remove(self.commit)
            for name in (*(dataset.name for dataset in DATASETS if dataset is not but), RAW, DOCUMENTS, _REPORT):
                storage.remove_folder(self.table(name))


def segment_file(folder: Location, number: int) -> Location:
    return folder / f"part-{number:05d}.parquet"


def segment_files(folder: Location) -> list[Location]:
    return [folder / name for name in _names(folder, _SEGMENT_PATTERN)]


def site_keys(output: Location, dataset: Dataset = PAGES) -> list[str]:
    return [name.removeprefix(_PARTITION_PREFIX) for name in _names(output / dataset.name, f"{_PARTITION_PREFIX}*")]


def site_folder_at(location: Location) -> SiteFolder | None:
    """Return the site whose pages a location of the form OUT/pages/domain=KEY names."""
    if location.name.startswith(_PARTITION_PREFIX) and location.parent.name == PAGES.name:
        return SiteFolder(location.parent.parent, location.name.removeprefix(_PARTITION_PREFIX))
    return None


def saved_names(folder: Location) -> set[str]:
    """Return the names in a folder, without those of temporary files."""
    return set(_names(folder, "[!.]*"))


def temp_files(folder: Location) -> list[Location]:
    return [folder / name for name in _names(folder, temp_pattern())]


def remove_files(files: Iterable[Location], check_lease: CheckLease) -> None:
    for file in files:
        check_lease()  # or the file may belong to the next writer
        with access(file) as storage:
            storage.remove(file)


def save_page(folder: SiteFolder, url: str, body: bytes, suffix: str) -> None:
    replace_file(_page_file(folder, url, suffix), lambda stream: stream.write(body), lambda: None)


def load_page(folder: SiteFolder, url: str, suffix: str) -> bytes | None:
    file = _page_file(folder, url, suffix)
    with access(file, "read") as storage, suppress(FileNotFoundError):
        return storage.read_bytes(file)
    return None


def _page_file(folder: SiteFolder, url: str, suffix: str) -> Location:
    return folder.table(RAW) / f"{_digest(url)}{suffix}"


def save_document(folder: SiteFolder, url: str, body: BinaryIO) -> str:
    """Save a file under a name that follows from its URL, and return its path within the output."""
    name = _UNSAFE_CHARS.sub("_", unquote(urls.split(url).path.rpartition("/")[2]))[-100:]
    file = folder.table(DOCUMENTS) / f"{_digest(url)[:16]}-{name or 'document'}"
    replace_file(file, lambda stream: shutil.copyfileobj(body, stream), lambda: None)
    return str(file).removeprefix(str(folder.output)).lstrip("/")


def _digest(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()


def _names(folder: Location, pattern: str) -> list[str]:
    with access(folder, "read") as storage:
        return sorted(matching(storage.names(folder), pattern))


def warn_of_missing_files(folder: SiteFolder, name: str, outputs: Sequence[Location], expected: int = 0) -> None:
    """Compare the folder `name` with that in the site's other outputs, or else with the number of files expected."""
    here = saved_names(folder.table(name))
    missing, advice = expected - len(here), "crawl"
    for output in (each for each in reversed(outputs) if each != folder.output):
        other = SiteFolder(output, folder.key).table(name)
        with suppress(OutputError):  # an earlier output may be out of reach
            if only_there := saved_names(other) - here:
                missing, advice = len(only_there), f"copy them from {other}, or crawl"
                break
    if missing > 0:
        log.warning(
            "%s: %s lacks %s of the site's %s, which are saved only when they are fetched; %s with --full",
            folder.key,
            folder.table(name),
            f"{missing:,}",
            _WORDS[name],
            advice,
        )
