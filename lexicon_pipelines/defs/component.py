"""Defines the component that adds Lexicon to a user's Dagster project, and the file that `dg scaffold defs` writes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import dagster as dg
from pydantic import BaseModel, ConfigDict

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.component_file import ONLY_ONE
from lexicon_pipelines.config.environment import absolute
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.defs.building import build_definitions
from lexicon_pipelines.defs.component_schema import attributes_schema
from lexicon_pipelines.defs.resources import LexiconResource

_NEEDS_A_FILE = "LexiconComponent is set up by a defs.yaml; in Python, use lexicon_pipelines.definitions"
_FIRST_ATTRIBUTES = """
# These are the keys of lexicon.yaml. Each site is a partition of the assets.
attributes:
  defaults:
    content: false  # true adds each page's text
    rate_limit: {requests_per_minute: 300}

  domains:
    # example.com:
    #   include: ['^/blog/']
    #   metadata: {price: '.price'}
    #   schedule: {cron: '0 3 * * *'}
"""


class _Scaffolder(dg.Scaffolder[Any]):
    def scaffold(self, request: dg.ScaffoldRequest[Any]) -> None:
        """Write the text itself, since Dagster's `scaffold_component` cannot write comments."""
        if request.scaffold_format != "yaml":
            raise dg.DagsterInvalidInvocationError(_NEEDS_A_FILE)
        text = f"type: {request.type_name}\n{_FIRST_ATTRIBUTES}"
        if getattr(request, "append", False):
            with request.target_path.open("a", encoding="utf-8") as file:
                file.write(f"\n---\n{text}")
        else:
            (request.target_path / "defs.yaml").write_text(text, encoding="utf-8")


class _Attributes(BaseModel):
    """Lets everything through to Lexicon's own loader, since Dagster's has already made `no` false and 007 a 7."""

    model_config = ConfigDict(extra="allow")

    @classmethod
    def model_json_schema(cls, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return attributes_schema()


@dg.scaffold_with(_Scaffolder)
@dataclass(frozen=True)
class LexiconComponent(dg.Component):
    """Crawls websites into Parquet tables, with a partition for each site.

    Its attributes are the keys of lexicon.yaml. It adds Lexicon's assets, checks, jobs, schedules and sensors, and the
    resource `lexicon`, through which your own assets read the pages.
    """

    config_file: Path

    @classmethod
    def get_model_cls(cls) -> type[BaseModel]:
        return _Attributes

    @classmethod
    def load(cls, attributes: BaseModel | None, context: dg.ComponentLoadContext) -> Self:
        """Keep the file rather than its values, since stored plans and watches name a file and read it again."""
        source = context.resolution_context.source_position_tree
        if source is None:
            raise dg.DagsterInvalidDefinitionError(_NEEDS_A_FILE)
        file = absolute(source.position.filename)
        try:
            load_config(file)
        except ConfigError as error:
            raise dg.DagsterInvalidDefinitionError(str(error)) from None
        return cls(file)

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        files = {each.config_file for each in context.component_tree.get_all_components(LexiconComponent)}
        if len(files) > 1:  # they would define the same assets
            raise dg.DagsterInvalidDefinitionError(f"{' and '.join(sorted(map(str, files)))}: {ONLY_ONE}")
        return build_definitions(LexiconResource(config_file=str(self.config_file)))
