"""Records which of the user's extractors gave each field, so that the field outlives a crawl in which it did not run.

A page's `extracted_by` maps the key of each function to its digest, and `by FIELD` to the key of a function.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson

_NAMED, _HANDED, _OWNER = "named ", "handed ", "by "


@dataclass(frozen=True, slots=True)
class UserResults:
    """Says how users' extractors have fared on one page. A function is given by its `user_key`."""

    digests: Mapping[str, str] = field(default_factory=dict)  # of the functions that returned
    owners: Mapping[str, str] = field(default_factory=dict)  # by field, as the history names it
    errors: Mapping[str, str] = field(default_factory=dict)
    keeps_handed: bool = True  # the crawl says nothing of functions that were handed to an earlier one

    @property
    def error(self) -> str | None:
        return "; ".join(self.errors.values()) or None


def user_key(name: str, *, is_handed: bool) -> str:
    return (_HANDED if is_handed else _NAMED) + name


def record(values: dict[str, Any], results: UserResults, before: Any) -> None:
    """Complete a page's new columns. The functions that failed, or that this crawl lacks, keep their stored values."""
    stored = before.extracted_by or "{}"
    if not (results.digests or results.errors or f'"{_HANDED}' in stored):
        return
    old: dict[str, str] = orjson.loads(stored)
    kept = {key for key in old if key in results.errors or (results.keeps_handed and key.startswith(_HANDED))}
    new = {**orjson.loads(values["extracted_by"]), **results.digests, **{key: old[key] for key in old if key in kept}}
    new |= {_OWNER + name: key for name, key in results.owners.items()}
    values["fields"] = dict(values["fields"] or {})
    for entry, key in old.items():
        if not (entry.startswith(_OWNER) and key in kept):
            continue
        name = entry.removeprefix(_OWNER)
        if key not in results.errors and _has_a_new_source(name, old, new):
            continue
        new[entry] = key
        if name.startswith("fields."):
            name = name.removeprefix("fields.")
            values["fields"][name] = before.fields[name]
        else:
            values |= {each: getattr(before, each) for each in (name, *["published_at"] * (name == "date"))}
    values["extracted_by"] = orjson.dumps(new).decode()


def _has_a_new_source(name: str, old: Mapping[str, str], new: Mapping[str, str]) -> bool:
    """Return whether a function or a rule has taken over the field, as when a notebook's work moves to the config."""
    owner = new.get(_OWNER + name)
    return (owner is not None and owner not in old) or (name in new and name not in old)


def same_functions(name: str, old: Mapping[str, str], new: Mapping[str, str]) -> bool:
    """Return whether the functions that gave either version of a field were the same for both."""
    owners = filter(None, (old.get(_OWNER + name), new.get(_OWNER + name)))
    return all(old.get(key) == new.get(key) for key in owners)
