"""`lexicon export`."""

import csv
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, BinaryIO

import click

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.cli.sites import open_sites
from lexicon_pipelines.cli.terminal import emit, say
from lexicon_pipelines.config.environment import Environment, Location, output_folder

if TYPE_CHECKING:
    from lexicon_pipelines.output.export_selection import ExportSelection
    from lexicon_pipelines.output.storage import Write
    from lexicon_pipelines.store.database import Database

_FORMATS_BY_ENDING = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".xlsx": "xlsx"}


def _names(_: click.Context, option: click.Parameter, lists: Iterable[str]) -> list[str]:
    """Split at commas, as in CSV, so that a field's name may have one within double quotes."""
    rows = csv.reader((line for each in lists for line in each.splitlines()), skipinitialspace=True)
    names = [name.strip() for row in rows for name in row if name.strip()]
    if lists and not names:
        raise ConfigError(f"{option.opts[0]} is empty; give it a name, or leave it out")
    return names


@click.command()
@click.argument("key", required=False)
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["csv", "jsonl", "xlsx", "markdown"]),
    help="Not needed when the ending of --output says it.",
)
@click.option(
    "--table", default="pages", show_default=True, metavar="TABLE", help="Such as chunks, products or findings."
)
@click.option(
    "--columns",
    multiple=True,
    callback=_names,
    metavar="A,B",
    help="Only these columns, in this order, such as url,title,fields.price.",
)
@click.option(
    "--status",
    "statuses",
    multiple=True,
    callback=_names,
    metavar="STATUS",
    help="Only rows with this status, such as done or failed. May be repeated.",
)
@click.option("--output", "-o", metavar="PATH", help="A file, in place of stdout. For markdown, a folder.")
def export(
    key: str | None, file_format: str | None, table: str, columns: list[str], statuses: list[str], output: str | None
) -> None:
    """Export a site's rows, or every site's.

    The format xlsx is an Excel workbook, with a column for each field.

    The format markdown writes a file for each page. Exporting again brings the folder in step with the site.
    """
    target = output_folder(output) if output and output != "-" else None
    file_format = _format_of(file_format, target)

    from lexicon_pipelines.output.export_selection import ExportSelection
    from lexicon_pipelines.store import audits
    from lexicon_pipelines.store.datasets import DATASETS, FINDINGS, PAGES

    tables = {dataset.name: dataset for dataset in DATASETS}
    if table not in tables:
        raise ConfigError(f"there is no table {table!r}; the tables are {', '.join(tables)}")
    if file_format == "markdown":
        if tables[table] is not PAGES:
            raise ConfigError(f"--format markdown writes pages; export {table} as csv or jsonl")
        if columns or statuses:
            raise ConfigError("--format markdown writes every page whole; --columns and --status are for other formats")
        if not isinstance(target, Path):
            raise ConfigError("--format markdown writes a file for each page; name a folder on this disk with --output")
        with open_sites(Environment.read(), key) as (database, site_ids):
            _write_folders(database, site_ids, target)
        return
    with open_sites(Environment.read(), key) as (database, site_ids):
        selection = ExportSelection(database, site_ids, tables[table], columns, [each.lower() for each in statuses])
        # An empty table would pass for a clean site.
        if tables[table] is FINDINGS and not any(database.read(audits.latest, each) for each in site_ids.values()):
            raise ConfigError(f"{f'{key} has not' if key else 'no site has'} been audited; run `lexicon audit` first")
        if file_format == "xlsx":
            _write_workbook(selection, table, target)
        else:
            _write_lines(selection, file_format, target)


def _format_of(stated: str | None, target: Location | None) -> str:
    ending = PurePath(target.name).suffix.lower() if target else ""
    implied = _FORMATS_BY_ENDING.get(ending)
    if stated and implied and stated != implied:
        raise ConfigError(f"--format is {stated}, but --output ends in {ending}; change one, or leave --format out")
    if file_format := stated or implied:
        return file_format
    raise ConfigError("give --format csv, jsonl, xlsx or markdown, or an --output that ends in .csv, .jsonl or .xlsx")


def _write_lines(selection: "ExportSelection", file_format: str, target: Location | None) -> None:
    from lexicon_pipelines.output.export import as_csv, as_jsonl

    is_csv = file_format == "csv"
    lines = as_csv(selection.records(numbers=True), selection.columns) if is_csv else as_jsonl(selection.records())
    if target:
        _write_file(lambda stream: stream.writelines(line.encode() for line in lines), target)
    else:
        emit(lines)


def _write_workbook(selection: "ExportSelection", table: str, target: Location | None) -> None:
    from lexicon_pipelines.output.export_xlsx import write_xlsx

    def write(stream: BinaryIO) -> None:
        if stream.isatty():
            raise ConfigError(f"a workbook cannot be shown in a terminal; add --output {table}.xlsx")
        write_xlsx(selection, table, stream)

    if target:
        _write_file(write, target)
    else:
        write(sys.stdout.buffer)


def _write_file(write: "Write", file: Location) -> None:
    """Replace a file only once all of it is written."""
    from lexicon_pipelines.output.storage import access, replace_file

    with access(file):
        if not isinstance(file, Path):
            replace_file(file, write, lambda: None)
        elif file.is_dir():
            raise ConfigError(f"{file} is a folder; give --output the name of a file")
        elif file.exists() and not file.is_file():  # a pipe or a device, which must not be replaced
            with file.open("wb") as stream:
                write(stream)
        else:
            replace_file(file.resolve(), write, lambda: None)


def _write_folders(database: "Database", site_ids: Mapping[str, int], folder: Path) -> None:
    from lexicon_pipelines.output.export import records
    from lexicon_pipelines.output.export_markdown import export_markdown
    from lexicon_pipelines.store.datasets import MARKDOWN_PAGES
    from lexicon_pipelines.store.sites import has_markdown

    # Such a site's files stay, so that turning the setting off by mistake empties no folder.
    lacking = [key for key, site_id in site_ids.items() if not database.read(has_markdown, site_id)]
    if len(lacking) == len(site_ids):
        what = f"{lacking[0]} has no Markdown" if len(lacking) == 1 else "no site has Markdown"
        raise ConfigError(f"{what}; crawl with --markdown, or set `markdown: true` in lexicon.yaml")
    for key, site_id in site_ids.items():
        if key in lacking:
            say(f"{key}: left out, since it has no Markdown; crawl it with --markdown")
            continue
        counts = export_markdown(records(database, {key: site_id}, MARKDOWN_PAGES), folder / key)
        say(f"{folder / key}: {', '.join(f'{count:,} {state}' for state, count in vars(counts).items())}")
