"""Crawls in the test's own process, without Dagster, by the installation's lexicon.yaml."""

from dataclasses import replace
from functools import partial

from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.config.plan import CrawlOptions, group_targets
from lexicon_pipelines.config.settings import Memory
from lexicon_pipelines.crawling.crawler import Crawler, CrawlThread
from lexicon_pipelines.crawling.planning import CrawlRequest, Origin
from lexicon_pipelines.jobs.runner import run_jobs
from lexicon_pipelines.store.database import Database
from tests.support.memory import Gauge


def crawl(*targets, **options):
    """The result for the one site that the targets name."""
    environment = Environment.read()
    request = CrawlRequest(targets=group_targets(targets, {}), origin=Origin.OPERATOR, options=CrawlOptions(**options))
    with Database.open(environment) as database:
        thread = CrawlThread(partial(Crawler(environment, database).run, request))
        thread.join()
    [result] = thread.results.values()
    return result


class JobRun(CrawlThread):
    """Stands in for the Dagster run of a dispatch. It samples the memory every second."""

    def __init__(self, environment, database, dispatch, memory=None):
        def load(file):
            config = load_config(file)
            return replace(config, settings=config.settings.model_copy(update={"memory": Memory(interval=1)}))

        crawler = Crawler(environment, database, load, memory or Gauge())
        self.stop = crawler.stop
        super().__init__(partial(run_jobs, crawler, dispatch=dispatch, run_id="run"))
