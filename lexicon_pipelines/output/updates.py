"""Compares a search index with the chunks in the output.

That a chunk is absent proves nothing: files may be missing, or the database new. So a chunk is removed only when the
tables show that its page is gone, or has been read again and has some text.
"""

import re
import warnings
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING, Any
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq

from lexicon_pipelines.base.errors import ErrorKind, OutputError
from lexicon_pipelines.config.environment import Environment, Location
from lexicon_pipelines.extract.chunks import PAGE_PREFIX_LENGTH, is_only_a_heading, page_prefix
from lexicon_pipelines.output.folder import SiteFolder, saved_names, segment_file, segment_files
from lexicon_pipelines.output.reading import Selection, read_segments, to_frame, with_domain
from lexicon_pipelines.output.segments import STILL_MISSING_KEY
from lexicon_pipelines.output.storage import access
from lexicon_pipelines.store.datasets import CHUNKS
from lexicon_pipelines.store.discovery import url_hash
from lexicon_pipelines.store.states import PageStatus

if TYPE_CHECKING:
    import pandas

_CHUNK_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")
_PAGE_COLUMNS = ["url", "status", "listed", "http_status", "error_kind", "content_type", "word_count"]
_MAY_HAVE_TEXT = re.compile("html|pdf|text/plain|octet-stream|^$")  # of media types
_INCOMPLETE = "if a crawl or a copy is still writing, try again; otherwise the site's next crawl writes it"


@dataclass(frozen=True, eq=False)
class ChunkUpdates:
    """Says how to bring an index up to date."""

    add: "pandas.DataFrame"  # the rows of `chunks` that it lacks
    remove: list[str]  # the ids to delete from it
    unknown: list[str]  # the ids of pages that no table has: of another site, or a forgotten one


@dataclass
class _Pages:
    """Holds what `pages` says of the pages that are asked about, each named by the prefix of its ids."""

    found: set[str] = field(default_factory=set)
    missing: set[str] = field(default_factory=set)  # the site answered that they do not exist
    unlisted: set[str] = field(default_factory=set)
    fetched: set[str] = field(default_factory=set)  # not gone, and the last fetch succeeded
    empty: set[str] = field(default_factory=set)  # fetched, and only a heading, or a file such as an image
    any_fetched: bool = False  # of all pages that are not gone
    any_listed: bool = False  # of all pages


def find_updates(
    environment: Environment, known_ids: Iterable[str | UUID], domain: str | None, out: str | Location | None
) -> ChunkUpdates:
    known = _by_chunk_id(known_ids)
    selection = Selection.of(environment, CHUNKS, domain, out)
    chunked, unchunked = _site_folders(selection)
    current: set[str] = set()
    new: list[pa.Table] = []
    for folder in chunked:
        read = partial(_read_chunks, known=known, earlier=current)
        for ids, tables in read_segments(folder.table(CHUNKS.name), read).values():
            current.update(ids)
            new += [with_domain(table, folder.key) for table in tables]

    absent = [each for each in known if each not in current]
    prefixes = {each[:PAGE_PREFIX_LENGTH] for each in absent if _CHUNK_ID.fullmatch(each)}
    prefixes.difference_update(each[:PAGE_PREFIX_LENGTH] for each in current)  # those pages have been read again
    kept, unknown = set(prefixes), set(prefixes)
    unlisted_sites: dict[str, set[str]] = {}
    for folder in [*chunked, *unchunked] if prefixes or not chunked else ():
        segments = read_segments(folder.pages, partial(_read_pages, prefixes=prefixes)).values()
        for pages in segments:
            if not chunked and pages.any_fetched:
                raise selection.no_rows()
            if pages.fetched & unknown and folder in unchunked:
                raise OutputError(
                    f"the index has chunks of {folder.key}, but {folder.table(CHUNKS.name)} is not there; "
                    "crawl the site with `chunks` turned on, or delete its chunks from the index"
                )
            kept -= pages.missing | pages.empty
            unknown -= pages.found
        unlisted = {prefix for pages in segments for prefix in pages.unlisted}
        if any(pages.any_listed for pages in segments):
            kept -= unlisted
        else:  # a CMS that is down may serve an empty sitemap
            unlisted_sites[folder.key] = unlisted

    updates = ChunkUpdates(
        add=to_frame(CHUNKS, new),
        remove=[known[each] for each in absent if each[:PAGE_PREFIX_LENGTH] not in kept],
        unknown=[known[each] for each in absent if each[:PAGE_PREFIX_LENGTH] in unknown],
    )
    if updates.unknown and not selection.names_a_site:
        problem = f"{len(updates.unknown):,} of the ids belong to no page in {selection.asked}, and are kept"
        warnings.warn(f"{problem}; if their site was forgotten, delete `.unknown` from the index", stacklevel=3)
    for key, unlisted in unlisted_sites.items():
        if count := sum(each[:PAGE_PREFIX_LENGTH] in unlisted and each[:PAGE_PREFIX_LENGTH] in kept for each in absent):
            problem = f"{key} lists no page at all, which may be an outage, so {count:,} of its ids are kept"
            remedy = "if it is meant to be empty, delete the chunks with this `domain` from the index"
            warnings.warn(f"{problem}; {remedy}", stacklevel=3)
    return updates


def _by_chunk_id(ids: Iterable[str | UUID]) -> dict[str, str]:
    """Return each id as the index spells it, which may be in capitals or without hyphens."""
    if isinstance(ids, str | bytes) or hasattr(ids, "columns"):
        raise TypeError(f"known_ids must be the ids in the index, such as a list, and not a {type(ids).__name__}")
    found = {}
    for each in ids:
        if not isinstance(each, str | UUID):
            raise TypeError(f"each of known_ids must be a str or a UUID, and not {each!r}")
        spelled = str(each)
        try:
            found[spelled if _CHUNK_ID.fullmatch(spelled) else str(UUID(spelled))] = spelled
        except ValueError:
            found[spelled] = spelled
    return found


def _site_folders(selection: Selection) -> tuple[list[SiteFolder], list[SiteFolder]]:
    """Return the sites that have files of chunks, and those that have only pages.

    Each is where it was written last, since an earlier output would take the index back in time.
    """
    names_in = cache(saved_names)
    keys = selection.site_keys()
    if not selection.names_a_site:
        commits = names_in(SiteFolder(selection.output, "").commit.parent)
        keys = sorted({*keys, *(name.removesuffix(".json") for name in commits)})
    chunked, unchunked, empty = [], [], []
    for folder in (SiteFolder(selection.outputs(key)[0], key) for key in keys):
        is_committed = folder.commit.name in names_in(folder.commit.parent)
        pages, chunks = segment_files(folder.pages), segment_files(folder.table(CHUNKS.name))
        if not pages and (chunks or is_committed):
            raise OutputError(f"{folder.pages} is missing; {_INCOMPLETE}")
        if not pages:
            empty.append(folder.key)
        elif not chunks:
            unchunked.append(folder)
        elif not is_committed:
            raise OutputError(f"{folder.commit} is missing, so the site's files may be incomplete; {_INCOMPLETE}")
        else:
            _check_segments(folder, {*pages, *chunks}, max(len(pages), len(chunks)))
            chunked.append(folder)
    if missing := selection.missing_folders(empty, found_any=bool(chunked or unchunked)):
        raise OutputError(missing[0])
    if not chunked and not unchunked:
        raise selection.no_rows()
    return chunked, unchunked


def _check_segments(folder: SiteFolder, files: Container[Location], count: int) -> None:
    """Segments are numbered from 0, and each has a file in both tables."""
    for number in range(count):
        for file in segment_file(folder.pages, number), segment_file(folder.table(CHUNKS.name), number):
            if file not in files:
                raise OutputError(f"{file} is missing; {_INCOMPLETE}")


@contextmanager
def _open(file: Location) -> Iterator[pq.ParquetFile]:
    """Open a file to read it by row groups. In a bucket those are many requests, which must all get one version."""
    with access(file, "read") as storage:
        with storage.open(file) as stored:
            yield stored
            footer = stored.metadata
        with storage.open(file) as stored:
            if not stored.metadata.equals(footer):
                raise OutputError(f"{file} was replaced while it was read; try again")


def _read_chunks(file: Location, known: Container[str], earlier: Container[str]) -> tuple[list[str], list[pa.Table]]:
    """Return all ids, and the rows that are new. An earlier site may have had the same URL, and so the same ids."""
    all_ids, tables = [], []
    with _open(file) as stored:
        if "chunk_id" not in stored.schema_arrow.names:
            raise OutputError(f"{file} holds no chunks; the site's next crawl writes it again")
        for group in range(stored.num_row_groups):
            ids = stored.read_row_group(group, ["chunk_id"])["chunk_id"].to_pylist()
            all_ids += ids
            if any(is_new := [each not in known and each not in earlier for each in ids]):
                tables.append(stored.read_row_group(group).filter(pa.array(is_new)))
    return all_ids, tables


def _read_pages(file: Location, prefixes: Container[str]) -> _Pages:
    pages = _Pages()
    with _open(file) as stored:
        columns = [name for name in _PAGE_COLUMNS if name in stored.schema_arrow.names]  # 1.0.0 wrote fewer
        still_missing = set((stored.metadata.metadata or {}).get(STILL_MISSING_KEY, b"").decode().split())
        for group in range(stored.num_row_groups):
            markdown = None
            for number, row in enumerate(stored.read_row_group(group, columns).to_pylist()):
                is_fetched = row["status"] == PageStatus.DONE and row["listed"] and not _is_missing(row)
                pages.any_listed |= row["listed"]
                pages.any_fetched |= is_fetched
                if (prefix := page_prefix(row["url"])) not in prefixes:
                    continue
                pages.found.add(prefix)
                if _is_missing(row) or url_hash(row["url"]).hex() in still_missing:
                    pages.missing.add(prefix)
                if not row["listed"]:
                    pages.unlisted.add(prefix)
                if not is_fetched:
                    continue
                pages.fetched.add(prefix)
                if row.get("word_count"):
                    markdown = markdown or stored.read_row_group(group, ["markdown"])["markdown"]
                    is_empty = is_only_a_heading(markdown[number].as_py() or "")
                else:  # a blank page may be an outage, and one without a count had `chunks` or `pdf` off
                    is_empty = not _MAY_HAVE_TEXT.search(row["content_type"] or "")
                if is_empty:
                    pages.empty.add(prefix)
    return pages


def _is_missing(row: dict[str, Any]) -> bool:
    """Say what `IS_MISSING` says in the database, but for `was_missing`, which is in the file's footer."""
    return row["http_status"] in (404, 410) or row.get("error_kind") == ErrorKind.SOFT_404
