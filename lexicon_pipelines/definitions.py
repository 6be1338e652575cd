"""Defines Lexicon as a Dagster code location, and exports the pieces for building on it."""

from dagster import Definitions, in_process_executor

from lexicon_pipelines.defs.assets import audit_job, crawl_job
from lexicon_pipelines.defs.building import build_definitions
from lexicon_pipelines.defs.instance import domains
from lexicon_pipelines.defs.resources import LexiconResource

__all__ = ["LexiconResource", "audit_job", "build_definitions", "crawl_job", "defs", "domains"]

# A crawl is one step, so a process for each step would only add to its start-up.
defs = Definitions.merge(build_definitions(), Definitions(executor=in_process_executor))
