"""Chooses the rows and columns of an export, and gives users' fields columns of their own."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import pyarrow as pa

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.base.wording import short_list
from lexicon_pipelines.config.plan import PLAN_FORMAT, Plan
from lexicon_pipelines.config.rules import BUILT_IN_FIELDS, TypedRule
from lexicon_pipelines.config.steps import StepType
from lexicon_pipelines.output.export import FIELD_PREFIX, Record, columns_of, records
from lexicon_pipelines.store import crawls
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.datasets import FINDINGS, LINKS, PAGES, SITEMAPS, Dataset
from lexicon_pipelines.store.statements import Window
from lexicon_pipelines.store.states import PageStatus, SitemapStatus
from lexicon_pipelines.store.table_windows import find_rows

_STATUSES = {PAGES: tuple(PageStatus), SITEMAPS: tuple(SitemapStatus)}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")  # as `type: number` writes it
_EXACT_DIGITS = 15  # a spreadsheet rounds any more
_CHOICES_SHOWN = 200

_Kinds = dict[str, type | None]  # by field: float, list, or None for text


class ExportSelection:
    """Holds what an export is asked for. With no columns or no statuses it has them all."""

    def __init__(
        self,
        database: Database,
        site_ids: Mapping[str, int],
        dataset: Dataset,
        columns: Sequence[str] = (),
        statuses: Sequence[str] = (),
    ) -> None:
        self._database, self._site_ids = database, site_ids
        self._table, self._dataset = dataset, _with_statuses(dataset, statuses)
        self.columns = tuple(dict.fromkeys(columns)) or columns_of(dataset)
        self._check_columns()

    def count(self) -> int:
        found = (
            self._database.read(find_rows, each, self._dataset, Window(1, 0), {}) for each in self._site_ids.values()
        )
        return sum(each.total for each in found)

    def spread_fields(self) -> None:
        """Put a column for each field in place of `fields`."""
        spread = (self._field_columns if name == "fields" else [name] for name in self.columns)
        self.columns = tuple(dict.fromkeys(name for names in spread for name in names))
        if not self.columns:
            raise ConfigError("there are no fields to export; crawl with --field NAME=SELECTOR, or name other columns")

    def records(self, *, numbers: bool = False, lists: bool = False) -> Iterator[Record]:
        """Yield the rows. A field is text, unless its rules make it a number or a list and those are asked for."""
        if self.columns == columns_of(self._table):
            yield from records(self._database, self._site_ids, self._dataset)
            return
        fields = {name: name.removeprefix(FIELD_PREFIX) for name in self.columns if name.startswith(FIELD_PREFIX)}
        dataset = _narrowed(self._dataset, {"fields" if name in fields else name for name in self.columns})
        readers = {float: _number if numbers else None, list: _list if lists else None}
        for key, site_id in self._site_ids.items():
            kinds = self._kinds[key] if fields else {}
            typed = {name: read for name in fields if (kind := kinds.get(fields[name])) and (read := readers[kind])}
            for row in records(self._database, {key: site_id}, dataset):
                chosen = {
                    name: row["fields"].get(fields[name]) if name in fields else row[name] for name in self.columns
                }
                yield chosen | {name: read(chosen[name]) for name, read in typed.items() if chosen[name] is not None}

    def _check_columns(self) -> None:
        known = columns_of(self._table)
        unknown = [name for name in self.columns if name not in known]
        if unknown and "fields" in known:
            if set(unknown) <= set(self._columns_with_rules):  # which saves reading the rows twice
                return
            known += tuple(self._field_columns)
            unknown = sorted(set(unknown).difference(known), key=unknown.index)
        if unknown:
            is_field = self._table is PAGES and unknown[0].startswith(FIELD_PREFIX)
            problem = "no exported site has the field" if is_field else f"the table {self._table.name} has no column"
            raise ConfigError(f"{problem} {unknown[0]!r}; the columns are {short_list(known, limit=_CHOICES_SHOWN)}")

    @cached_property
    def _kinds(self) -> dict[str, _Kinds]:
        """Return the fields that each site has rules for. Only the rules tell a number from a text of digits."""
        kinds: dict[str, _Kinds] = {}
        for key in self._site_ids:
            crawl = self._database.read(crawls.latest, key)
            usual = _kinds_in(PLAN_FORMAT.load(crawl.plan.usual)) if crawl and crawl.plan.usual else {}
            kinds[key] = (_kinds_in(crawl.plan) if crawl else {}) | usual  # which `reextract` keeps up to date
        return kinds

    @property
    def _columns_with_rules(self) -> list[str]:
        return list(dict.fromkeys(FIELD_PREFIX + name for kinds in self._kinds.values() for name in kinds))

    @cached_property
    def _field_columns(self) -> list[str]:
        """Return the fields that have rules, in the rules' order, and then any others that a page has."""
        with_fields = replace(PAGES, where=(PAGES.model.__table__.c.fields.is_not(None),))
        rows = records(self._database, self._site_ids, _narrowed(with_fields, ["fields"]))
        stored = {name for row in rows for name in row["fields"]}
        return list(dict.fromkeys([*self._columns_with_rules, *(FIELD_PREFIX + name for name in sorted(stored))]))


def _with_statuses(dataset: Dataset, statuses: Sequence[str]) -> Dataset:
    if not statuses:
        return dataset
    if dataset not in _STATUSES:
        tables = " and ".join(each.name for each in _STATUSES)
        raise ConfigError(f"the table {dataset.name} has no status; --status is for {tables}")
    for status in statuses:
        if status not in _STATUSES[dataset]:
            choices = ", ".join(_STATUSES[dataset])
            raise ConfigError(f"the table {dataset.name} has no status {status!r}; the statuses are {choices}")
    return replace(dataset, where=(*dataset.where, dataset.model.__table__.c.status.in_(statuses)))


def _narrowed(dataset: Dataset, columns: Iterable[str]) -> Dataset:
    """Return a table that reads few columns but these: a query needs one, and a numbered table its number."""
    if dataset in (LINKS, FINDINGS):  # whose rows are packed
        return dataset
    needed = {*columns, dataset.schema.names[0], *(dataset.numbered_by or ())}
    return replace(dataset, schema=pa.schema(each for each in dataset.schema if each.name in needed))


def _kinds_in(plan: Plan) -> _Kinds:
    steps = [step for step in plan.settings.steps if step.type is StepType.SCRAPE]
    blocks: list[Mapping[str, object]] = [plan.settings.metadata, *plan.metadata_rules.values()]
    blocks += [block for step in steps for block in (step.selectors, step.fields)]
    kinds: _Kinds = {}
    for name, rule in (each for block in blocks for each in block.items()):
        if name not in BUILT_IN_FIELDS:
            kind = _kind_of(rule)
            kinds[name] = kind if kinds.get(name, kind) is kind else None  # rules that disagree
    return kinds


def _kind_of(rule: object) -> type | None:
    if not isinstance(rule, TypedRule):
        return None
    return list if rule.all else float if rule.type == "number" else None


def _number(text: str) -> object:
    """Keep as text what an earlier rule has left, and what has too many digits to stay as it is."""
    if not _NUMBER.fullmatch(text) or len(text.replace(".", "").lstrip("-0")) > _EXACT_DIGITS:
        return text
    return float(text) if "." in text else int(text)


def _list(text: str) -> object:
    with suppress(ValueError, RecursionError):  # what an earlier rule has left
        if isinstance(items := json.loads(text, parse_int=str, parse_float=str), list):
            return items
    return text
