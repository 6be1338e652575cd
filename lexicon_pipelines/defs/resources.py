"""Configures a run: the resource through which users' assets read pages, and the options of `crawl_job`.

The readers are slow to load, and a command's run needs none.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from dagster import Config as RunConfig
from dagster import ConfigurableResource
from pydantic import Field

from lexicon_pipelines.config.environment import Environment, absolute, output_folder
from lexicon_pipelines.config.run_options import RunOptions

if TYPE_CHECKING:
    from uuid import UUID

    import pandas

    from lexicon_pipelines.output.updates import ChunkUpdates


class LexiconResource(ConfigurableResource["LexiconResource"]):
    """The Lexicon installation that the environment describes."""

    output_url: str | None = Field(default=None, description="Where rows are written, in place of LEXICON_OUTPUT_URL.")
    config_file: str | None = Field(default=None, description="The config, in place of LEXICON_CONFIG.")

    def read_pages(self, domain: str | None = None) -> "pandas.DataFrame":
        """Return one site's rows, or every site's, with `fields` as dicts."""
        from lexicon_pipelines.output.reading import read_frame

        return read_frame(environment_of(self), domain, out=None)

    def read_table(self, table: str, domain: str | None = None) -> "pandas.DataFrame":
        """Return one site's rows of a table such as "chunks", or every site's. A table that is missing is an error."""
        from lexicon_pipelines.output.reading import read_table

        return read_table(environment_of(self), table, domain, out=None)

    def chunk_updates(self, known_ids: "Iterable[str | UUID]", domain: str | None = None) -> "ChunkUpdates":
        """Compare the chunk ids that an index holds with one site's chunks, or every site's."""
        from lexicon_pipelines.output.updates import find_updates

        return find_updates(environment_of(self), known_ids, domain, out=None)


def environment_of(resource: LexiconResource) -> Environment:
    environment = Environment.read()
    if resource.config_file:
        environment = replace(environment, config_file=absolute(resource.config_file))
    if resource.output_url:
        return replace(environment, output_override=output_folder(resource.output_url))
    return environment


class CrawlConfig(RunConfig, RunOptions):
    """The options of `lexicon crawl`, for this run only. What is left as it is follows the site's usual crawl."""
