"""The one place where a page's row is compared, stamped with `changed_at` and written."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection

from lexicon_pipelines.extract.extractors import EXTRACTORS
from lexicon_pipelines.store import history, sites, statements
from lexicon_pipelines.store.models import PageRow
from lexicon_pipelines.store.states import ChangeKind

# Every row that was ever extracted has these. A row names the later columns that it has in `added_columns`.
_ORIGINAL_COLUMNS = (
    *("title", "description", "author", "language", "canonical_url", "html_title"),
    *("date", "published_at", "fields", "noindex"),
)
_LATER_COLUMNS = tuple(name for each in EXTRACTORS for name in each.columns)
EXTRACTED_COLUMNS = (*_ORIGINAL_COLUMNS, *_LATER_COLUMNS)  # of `pages`, for extractors to fill
_ALWAYS_COMPARED = ("status", "listed", "text_digest", "duplicate_of", "similarity", *_ORIGINAL_COLUMNS)


class PageUpdate(NamedTuple):
    """Holds new values for one page."""

    before: Any  # the stored row, with `id`, `segment` and each compared column of `values`; None for a new page
    values: dict[str, Any]
    shows_in_files: bool = True  # or only the crawl's bookkeeping differs, unless a change is found


class Change(NamedTuple):
    old: Any
    new: Any


def record_change(
    connection: Connection, site_id: int, updates: Sequence[PageUpdate], moment: datetime
) -> list[dict[str, Change]]:
    """Write the updates, and return for each the columns that have changed. `moment` is from `sites.tick`.

    A page that is new or has a change gets `moment` as its `changed_at`. The segments whose files are out of date get
    it as their version.
    """
    changes, inserts, segments = [], [], set()
    by_columns: defaultdict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
    for before, values, shows_in_files in updates:
        changed = {} if before is None else _compare(before, values)
        changes.append(changed)
        if before is None or changed:
            values["changed_at"] = moment
        if before is None:
            inserts.append(values)
            segments.add(values["segment"])
        else:
            values["id"] = before.id
            by_columns[tuple(values)].append(values)
            if changed or shows_in_files:
                segments.add(before.segment)
    for rows in by_columns.values():
        statements.update_many(connection, PageRow, rows)
    statements.insert_many(connection, PageRow, inserts)
    sites.touch_segments(connection, site_id, segments, moment)
    titles = [
        history.NewChange(before.url, before.url_hash, ChangeKind.CHANGED, "title", None, *changed["title"])
        for (before, _, _), changed in zip(updates, changes, strict=True)
        if "title" in changed and before.title
    ]
    history.add(connection, site_id, titles, moment)
    return changes


def extracted_values(values: dict[str, Any]) -> dict[str, Any]:
    """Return the columns of `pages` from what the extractors found. One that none of them has returned is null."""
    added = " ".join(name for name in _LATER_COLUMNS if name in values)
    return {name: values.get(name) for name in EXTRACTED_COLUMNS} | {"added_columns": added or None}


def _compare(before: Any, values: dict[str, Any]) -> dict[str, Change]:
    """Filling a column for the first time is no change, or an upgrade would make every page look changed."""
    added = before.added_columns.split() if "added_columns" in values and before.added_columns else ()
    stored = before._mapping  # three times as fast as a row's attributes
    return {
        name: Change(stored[name], values[name])
        for name in (*_ALWAYS_COMPARED, *added)
        if name in values and stored[name] != values[name]
    }
