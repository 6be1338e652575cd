"""`lexicon schema`."""

import click

from lexicon_pipelines.cli.terminal import emit_json


@click.command()
def schema() -> None:
    """Print the JSON Schema of lexicon.yaml, for completion in an editor."""
    from lexicon_pipelines.config.schema import config_schema

    emit_json(config_schema())
