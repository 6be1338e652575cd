"""`lexicon changes`."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain, dropwhile, groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import click
import orjson

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.base.escaping import for_terminal
from lexicon_pipelines.cli.sites import open_sites
from lexicon_pipelines.cli.terminal import Styled, emit, emit_styled, say
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.store.states import ChangeKind

if TYPE_CHECKING:
    from lexicon_pipelines.store.database import Database

Change = Mapping[str, Any]

_CUSTOM = "fields."
_AGE = re.compile(r"(\d+(?:\.\d+)?)([smhdw])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_MAX_CHARS_SIDE_BY_SIDE = 80
_KIND_COLOURS = {"new": "green", "restored": "green", "gone": "red", "changed": "yellow", "reextracted": "magenta"}
_DIFF_COLOURS = {"-": "red", "+": "green", "@": "cyan"}


@click.command()
@click.argument("key", required=False)
@click.option("--since", metavar="DATE_OR_AGE", help="A day or time in UTC, or an age such as 30m, 12h, 7d or 2w.")
@click.option("--field", "fields", multiple=True, metavar="NAME", help="Such as text, product.price or fields.NAME.")
@click.option("--kind", "kinds", multiple=True, type=click.Choice([kind.value for kind in ChangeKind]))
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def changes(key: str | None, since: str | None, fields: Sequence[str], kinds: Sequence[str], as_json: bool) -> None:
    """Show what has changed on a site, or on every site, the oldest first.

    --field and --kind may be repeated.
    """
    from lexicon_pipelines.store.database import database_exists

    start = None if since is None else _moment(since)
    for name in fields:
        _check_field(name)
    environment = Environment.read()
    if key is None and not database_exists(environment):
        emit(_json([]) if as_json else [])
        say(f"Nothing has been crawled in {environment.home}.")
        return
    with open_sites(environment, key) as (database, site_ids):
        rows = _read(database, site_ids, start, fields, kinds)
        if first := next(rows, None):
            rows = chain([first], rows)
        if as_json:
            emit(_json(rows))
        else:
            emit_styled(_text(rows))
        if not first:
            where = f"of {next(iter(site_ids))}" if key else "of any site"
            say(_nothing(where, start, fields, kinds))


def _moment(text: str) -> datetime:
    try:
        if age := _AGE.fullmatch(text):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: float(age[1])})
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ConfigError(f"--since: {text!r} is out of range; leave it out to see every change") from None
    except ValueError:
        examples = "a day (2026-03-05), a time (2026-03-05T09:30) or an age (30m, 12h, 7d, 2w)"
        raise ConfigError(f"--since: {text!r} is not {examples}") from None


def _check_field(name: str) -> None:
    from lexicon_pipelines.config.watches import FIELDS

    if name in FIELDS or (name.startswith(_CUSTOM) and name != _CUSTOM):
        return
    near = [each for each in FIELDS if name.lower() in each.split(".")] or difflib.get_close_matches(name, FIELDS, 1)
    if name.isidentifier():
        near.append(f"{_CUSTOM}{name} for a rule of yours")
    guess = f"did you mean {', or '.join(near)}? " if near else ""
    raise ConfigError(f"--field: there is no field {name!r}; {guess}The fields are {', '.join(FIELDS)} and fields.NAME")


def _read(
    database: "Database",
    site_ids: Mapping[str, int],
    start: datetime | None,
    fields: Sequence[str],
    kinds: Sequence[str],
) -> Iterator[Change]:
    from lexicon_pipelines.output.export import columns_of
    from lexicon_pipelines.store import ranges
    from lexicon_pipelines.store.datasets import CHANGES
    from lexicon_pipelines.store.models import ChangeRow

    columns = columns_of(CHANGES)
    where = [column.in_(chosen) for column, chosen in ((ChangeRow.field, fields), (ChangeRow.kind, kinds)) if chosen]
    for key, site_id in site_ids.items():
        ids = database.read(ranges.extent, site_id, CHANGES, start)
        for rows in ranges.read(database, site_id, CHANGES, ids, where):
            yield from (dict(zip(columns, (key, *row), strict=True)) for row in rows)


def _nothing(where: str, start: datetime | None, fields: Sequence[str], kinds: Sequence[str]) -> str:
    filters = [
        f"with the {name} {' or '.join(chosen)}" for name, chosen in (("field", fields), ("kind", kinds)) if chosen
    ]
    filters += [f"since {_time(start)}"] if start else []
    line = " ".join(["No changes", where, *filters]) + "."
    if not filters:
        return f"{line} A site's first crawl is the baseline that later ones are compared with."
    if fields and kinds and not {ChangeKind.CHANGED, ChangeKind.REEXTRACTED} & set(kinds):
        return f"{line} Only the kinds changed and reextracted have a field."
    return line


def _json(rows: Iterable[Change]) -> Iterator[str]:
    """Yield one object, as other lists do, without holding its items."""
    total = 0
    yield '{"items": ['
    for total, row in enumerate(rows, 1):
        yield f"{',' if total > 1 else ''}\n  {for_terminal(orjson.dumps(row).decode())}"
    yield f'\n], "total": {total}}}\n' if total else '], "total": 0}\n'


def _text(rows: Iterable[Change]) -> Iterator[Styled]:
    """Give each site a heading, and put the fields that one fetch has changed under their page."""
    for number, (key, of_site) in enumerate(groupby(rows, itemgetter("domain"))):
        yield f"\n{key}\n" if number else f"{key}\n", None
        for (moment, kind, url), of_page in groupby(of_site, itemgetter("changed_at", "kind", "url")):
            yield f"{_time(moment)}  ", None
            yield f"{kind:8}", _KIND_COLOURS.get(kind)
            yield f"  {_one_line(url)}\n", None
            for row in of_page:
                yield from _values(row) if row["field"] else ()


def _values(row: Change) -> Iterator[Styled]:
    """Every line of a page's text is indented, so that none can pass for a change of its own."""
    name = _one_line(f"{row['field']} ({row['item']})" if row["item"] else row["field"])
    old, new = ("(none)" if row[side] is None else row[side] for side in ("old", "new"))
    if row["diff"] is None and len(old + new) <= _MAX_CHARS_SIDE_BY_SIDE and "\n" not in old + new:
        yield from ((f"    {name}: ", None), (old, "red"), (" → ", None), (new, "green"), ("\n", None))
        return
    if row["diff"] is None:
        lines = [sign + line for sign, value in (("-", old), ("+", new)) for line in value.split("\n")]
    else:
        lines = row["diff"].removesuffix("\n").split("\n")
        lines = list(dropwhile(lambda line: not line.startswith("@@"), lines)) or lines  # without the files' names
    yield f"    {name}:\n", None
    for line in lines:
        yield from ((f"      {line}", _DIFF_COLOURS.get(line[:1])), ("\n", None))


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


def _one_line(text: str) -> str:
    return text.replace("\n", "\\n")
