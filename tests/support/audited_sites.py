"""Pages with nothing wrong of their own, and audits of them, whose findings are given by path."""

from dataclasses import dataclass

import uvloop

from lexicon_pipelines.audit.results import load_audit
from lexicon_pipelines.audit.running import run_audit
from lexicon_pipelines.config.loading import Config
from lexicon_pipelines.config.plan import CrawlOptions, Stage
from lexicon_pipelines.config.settings import Settings
from lexicon_pipelines.crawling.crawler import Crawler
from lexicon_pipelines.crawling.planning import CrawlRequest, Origin
from lexicon_pipelines.store import audits, crawls, sites
from tests.support.articles import paragraphs
from tests.support.installation import QUICK
from tests.support.site import Reply, text

NOINDEX = '<meta name="robots" content="noindex">'
IMAGE = Reply(b"\x89PNG", content_type="image/png")


def good(name, *links, head="", body="", title=None, description=None, topic=None, language="en", **reply):
    title, description = name if title is None else title, f"About {name}" if description is None else description
    anchors = "".join(f'<a href="{link}">More</a> ' for link in links)
    return Reply(
        f'<!doctype html><html lang="{language}"><head><title>{title}</title>'
        f'<meta name="description" content="{description}">{head}</head><body><nav>{anchors}</nav>'
        f"<main><h1>{name}</h1><p>{' '.join(paragraphs(topic or name, 100))}</p></main>{body}</body></html>",
        **reply,
    )


def canonical(path):
    return f'<link rel="canonical" href="{path}">'


def hreflang(**paths):
    links = (f'<link rel="alternate" hreflang="{key.replace("_", "-")}" href="{path}">' for key, path in paths.items())
    return "".join(links)


def status(code, **reply):
    return Reply("No", code, **reply)


@dataclass
class Auditor:
    environment: object
    database: object
    site: object

    def serve(self, pages, listed=(), disallowed="/private"):
        """Unless it is among the pages, the home page links to all of them."""
        self.site.routes |= {"/": good("home", *pages), "/robots.txt": text(f"User-agent: *\nDisallow: {disallowed}")}
        self.site.routes |= pages
        if listed:
            self.site.sitemap(listed)

    def run(self, settings=None, seed="", **options):
        """It writes no files, since the findings are read from the database."""
        defaults = QUICK | {"retry": {"max_attempts": 1}} | (settings or {})
        config = Config(settings=Settings.model_validate({"defaults": defaults}))
        request = CrawlRequest(
            targets={self.site.key: [self.site.origin + seed]},
            origin=Origin.OPERATOR,
            stages=(Stage.DISCOVER, Stage.BATCH, Stage.FETCH),
            options=CrawlOptions(audit=True, **options),
        )
        results = []
        uvloop.run(Crawler(self.environment, self.database, lambda _: config).run(request, results.append))
        [result] = results
        assert result.error is None, result.error
        self.summary = result.audit
        return self

    def audit(self, pages, listed=(), **options):
        self.serve(pages, listed)
        return self.run(**options)

    def check_again_after(self, statement):
        """For what no server on loopback can cause."""
        self.database.write(lambda connection: connection.execute(statement))
        crawl_id, _ = self.database.read(audits.latest, self.site_id)
        self.summary = run_audit(self.database, self.database.read(crawls.get, crawl_id), [])

    def rows(self, check=None, fixed=False):
        audit = self.database.read(load_audit, self.site_id)
        rows = [row for part in (audit.fixed if fixed else audit.findings)() for row in part.to_pylist()]
        return [row for row in rows if check in (None, row["check"])]

    def found(self, check, column="related_url", fixed=False):
        """Each finding's path and its value in the column, in order."""
        return sorted((self._short(row["url"]), self._short(row[column])) for row in self.rows(check, fixed=fixed))

    def paths(self, check, fixed=False):
        return [path for path, _ in self.found(check, fixed=fixed)]

    @property
    def site_id(self):
        return self.database.read(sites.find, self.site.key)

    def _short(self, value):
        return value.replace(self.site.origin, "") if isinstance(value, str) else value
