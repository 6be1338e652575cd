"""A plan for a config that is in no file."""

from pathlib import Path

from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.crawling.planning import CrawlRequest, KnownSite, Origin, resolve_plan


def make_plan(key, targets, config, options, output):
    request = CrawlRequest(targets={key: targets}, origin=Origin.OPERATOR, options=options, output=output)
    return resolve_plan(key, request, KnownSite(), Environment(home=Path()), lambda _: config)
