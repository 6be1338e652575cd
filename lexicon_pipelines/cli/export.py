"""`lexicon export`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.cli.sites import open_sites
from lexicon_pipelines.cli.terminal import emit, say
from lexicon_pipelines.config.environment import Environment, Location, output_folder

if TYPE_CHECKING:
    from lexicon_pipelines.store.database import Database


@click.command()
@click.argument("key", required=False)
@click.option("--format", "file_format", type=click.Choice(["csv", "jsonl", "markdown"]), required=True)
@click.option(
    "--table", default="pages", show_default=True, metavar="TABLE", help="Such as chunks, products or findings."
)
@click.option("--output", "-o", metavar="PATH", help="A file, in place of stdout. For markdown, a folder.")
def export(key: str | None, file_format: str, table: str, output: str | None) -> None:
    """Export a site's rows, or every site's.

    The format markdown writes a file for each page. Exporting again brings the folder in step with the site.
    """
    from lexicon_pipelines.output.export import as_csv, as_jsonl, records
    from lexicon_pipelines.store import audits
    from lexicon_pipelines.store.datasets import DATASETS, FINDINGS, PAGES

    tables = {dataset.name: dataset for dataset in DATASETS}
    if table not in tables:
        raise ConfigError(f"there is no table {table!r}; the tables are {', '.join(tables)}")
    target = output_folder(output) if output and output != "-" else None
    if file_format == "markdown":
        if tables[table] is not PAGES:
            raise ConfigError(f"--format markdown writes pages; export {table} as csv or jsonl")
        if not isinstance(target, Path):
            raise ConfigError("--format markdown writes a file for each page; name a folder on this disk with --output")
        with open_sites(Environment.read(), key) as (database, site_ids):
            _write_folders(database, site_ids, target)
        return
    with open_sites(Environment.read(), key) as (database, site_ids):
        # An empty table would pass for a clean site.
        if tables[table] is FINDINGS and not any(database.read(audits.latest, each) for each in site_ids.values()):
            raise ConfigError(f"{f'{key} has not' if key else 'no site has'} been audited; run `lexicon audit` first")
        rows = records(database, site_ids, tables[table])
        lines = as_csv(rows, tables[table]) if file_format == "csv" else as_jsonl(rows)
        if target:
            _write_file(lines, target)
        else:
            emit(lines)


def _write_file(lines: Iterable[str], file: Location) -> None:
    """Replace a file only once all of it is written."""
    from lexicon_pipelines.output.storage import access, replace_file

    def write(stream: BinaryIO) -> None:
        stream.writelines(line.encode() for line in lines)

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
