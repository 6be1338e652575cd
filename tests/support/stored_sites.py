"""Sites whose texts go into the store as a worker saves them, with no request."""

import uuid
from datetime import UTC, datetime
from pathlib import Path

from lexicon_pipelines import Metadata
from lexicon_pipelines.config.loading import Config
from lexicon_pipelines.config.plan import CrawlOptions
from lexicon_pipelines.config.settings import Settings
from lexicon_pipelines.extract.tokens import count_words
from lexicon_pipelines.output.export import records
from lexicon_pipelines.sitemaps import Entry
from lexicon_pipelines.store import batches, crawls, discovery, duplicates, leases, results, sites
from lexicon_pipelines.store.results import Attempt, Content, PageResult
from lexicon_pipelines.store.states import PageStatus, Role
from tests.support.plans import make_plan


class StoredSite:
    def __init__(self, database, key):
        self.database = database
        self.key = key
        self.id = database.write(sites.ensure, key)

    def url(self, name):
        return name if "://" in name else f"https://{self.key}/{name}"

    def fetch(self, texts, at=None):
        """Takes a MainText or None by name, in a new crawl. Gives the arguments of `results.save`."""
        crawl, token, pages = self.database.write(self._claim, [self.url(name) for name in texts])
        found = [
            PageResult(page, PageStatus.DONE, [Attempt(at or datetime.now(UTC))], _content(text))
            for page, text in zip(pages, texts.values(), strict=True)
        ]
        return crawl, [(token, result) for result in found], [token]

    def save(self, texts, at=None):
        self.database.write(results.save, *self.fetch(texts, at))

    def crawl(self, texts, at=None):
        self.save(texts, at)
        duplicates.check_all(self.database)

    def rows(self):
        return {row["url"].removeprefix(self.url("")): row for row in records(self.database, {self.key: self.id})}

    def originals(self):
        return {name: row["duplicate_of"] for name, row in self.rows().items()}

    def _claim(self, connection, urls):
        plan = make_plan(self.key, [self.url("")], Config(settings=Settings()), CrawlOptions(), Path("unused"))
        process, token = uuid.uuid4().hex, uuid.uuid4().hex
        sites.lock(connection, self.id)
        crawl = crawls.start(connection, self.id, plan, after=None)
        leases.heartbeat(connection, process, 600)
        leases.add(connection, self.id, Role.PLANNER, process)
        found = discovery.found_pages(map(Entry, urls), self.url("sitemap.xml"), False)
        discovery.save_pages(connection, crawl, process, found)
        known = {
            page.url: page.id
            for number in sites.segment_versions(connection, self.id)
            for page in batches.listed_pages(connection, self.id, number)
        }
        batches.add(connection, crawl, process, [("all", [known[url] for url in urls])])
        claim = batches.claim(connection, batches.WorkerSlot(process, crawl.id, process, "all"), token)
        return crawl, token, claim.pages


def _content(text):
    return Content(
        vars(Metadata()) | {"text": text, "word_count": count_words(text.text) if text else 0}, None, None, None, ""
    )
