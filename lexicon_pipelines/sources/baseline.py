"""Tells the pages that a site has added from those that were only out of sight, which join the baseline.

A page is new if an earlier discovery would have found it, had it been there. So each discovery that finishes records
where it has looked, and what it could not read.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Self

import orjson
from sqlalchemy import Connection

from lexicon_pipelines.config.plan import CrawlOptions, Plan
from lexicon_pipelines.config.settings import SiteSettings
from lexicon_pipelines.config.steps import Step, StepType, input_of
from lexicon_pipelines.config.targets import parse_target
from lexicon_pipelines.runtime.engine import Engine
from lexicon_pipelines.sitemaps import Entry
from lexicon_pipelines.sources.filters import Filters, is_in_sections
from lexicon_pipelines.store import coverage
from lexicon_pipelines.store.coverage import Coverage
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.discovery import SitemapRecord
from lexicon_pipelines.store.states import DiscoveryMethod, Outcome, SitemapStatus

Lineage = Sequence[SitemapRecord]  # a sitemap, after the indexes that led to it

_NAMED = (DiscoveryMethod.TARGET, DiscoveryMethod.MANUAL)
_SITEMAPS, _LINKS = "sitemaps", "links"
_ROBOTS = "robots.txt"  # counts as an index of the sitemaps that it names
_MAX_DISCOVERIES = 20  # with different targets or filters
_FILTER_OPTIONS = {"include", "exclude", "since"}
_FILTER_SETTINGS = {"include", "exclude", "include_sitemaps", "exclude_sitemaps", "allowed_hosts"}
_KEYS_OF_A_LISTING = {"method", "http_method", "url", "body", "when", "pagination", "required"}


class Baseline:
    """Holds what a site's earlier discoveries have covered. Only the holder of the planner lease may add to it."""

    def __init__(self, engine: Engine, crawl: CrawlRecord, discoveries: list[Coverage]) -> None:
        self._engine = engine
        self._crawl = crawl
        self._discoveries = discoveries
        self._earlier = [(each, _filters(crawl.plan, each)) for each in discoveries]

    @classmethod
    def read(cls, connection: Connection, engine: Engine, crawl: CrawlRecord) -> Self:
        return cls(engine, crawl, _discoveries(connection, crawl))

    def for_sitemap(self, lineage: Lineage, known: Mapping[str, str]) -> Callable[[Entry], bool] | None:
        """Return a test for the new pages of a sitemap, if it can have any. `known` has each earlier one's method."""
        root, addresses, views = lineage[0], _addresses(lineage), []
        is_searched = root.discovery_method not in _NAMED or known.get(root.url) not in (None, *_NAMED)
        for earlier, filters in self._of(_SITEMAPS):
            was_read = not any(url in earlier.unread for url in addresses)
            if was_read and all(filters.accepts_sitemap(child.url) for child in lineage[1:]):
                sections = [section for url in addresses for section in earlier.named.get(url, ())]
                views.append(([*sections, *earlier.sections] if is_searched else sections, filters))

        def is_new(entry: Entry) -> bool:
            return any(
                is_in_sections(entry.url, where) and each.accepts(entry.url, entry.lastmod) for where, each in views
            )

        return is_new if views else None

    async def add_sitemaps(
        self, sections: list[str], read: Sequence[tuple[Lineage, Sequence[str]]], *, has_read_robots: bool
    ) -> None:
        """Record a discovery, given each sitemap that it has tried with the sections that it took from there."""
        named = {lineage[0].url: list(where) for lineage, where in read if lineage[0].discovery_method in _NAMED}
        found = _coverage(_SITEMAPS, self._crawl, sections)
        failed = [_addresses(lineage) for lineage, _ in read if not _was_read(lineage[-1])]
        failed += [] if has_read_robots else [[_ROBOTS]]
        unread = {addresses[-1] for addresses in failed}
        if earlier := self._like(found):
            # One that is empty again, or breaks off again, has shown all that it has.
            shown = {each[-1].url for each, _ in read if each[-1].url_count or each[-1].status != SitemapStatus.ERROR}
            shown |= {_ROBOTS} - unread
            hidden, just_named = set(earlier.unread), named.keys() - earlier.named.keys()
            # A failure hides nothing of a sitemap that was read before, or that the site has added since.
            below_hidden = {
                each[-1] for each in failed if hidden.intersection(each[:-1]) or just_named.intersection(each)
            }
            named, unread = earlier.named | named, (hidden - shown) | below_hidden
        await self._add(replace(found, named=named, unread=sorted(unread)))

    @property
    def has_links(self) -> bool:
        return bool(self._of(_LINKS))

    def is_new_link(self, url: str, depth: int, known_since: int) -> bool:
        """Judge a link that leads to `depth`, on a page whose links have been stored since the crawl `known_since`."""
        return any(
            known_since <= earlier.crawl_id
            and depth <= earlier.settings["follow_links"]
            and is_in_sections(url, earlier.sections)
            and filters.accepts(url, None)
            for earlier, filters in self._of(_LINKS)
        )

    async def add_links(self, sections: list[str]) -> None:
        await self._add(_coverage(_LINKS, self._crawl, sections))

    def for_step(self, step: Step, unread: Collection[str]) -> Callable[[str], bool]:
        """Return a test for the new pages of a scrape step. `unread` has what the steps before it could not read."""
        source = _source_of(step, self._crawl.plan)
        views = [filters for earlier, filters in self._of(source) if set(earlier.unread) <= set(unread)]
        return lambda url: any(filters.accepts(url, None) for filters in views)

    async def add_step(self, step: Step, unread: Collection[str]) -> None:
        found = _coverage(_source_of(step, self._crawl.plan), self._crawl, [])
        if (earlier := self._like(found)) and set(earlier.unread) <= set(unread):
            unread = earlier.unread  # a later outage hides nothing that was never seen
        await self._add(replace(found, unread=sorted(unread)))

    def _of(self, source: str) -> list[tuple[Coverage, Filters]]:
        return [(earlier, filters) for earlier, filters in self._earlier if earlier.source == source]

    def _like(self, found: Coverage) -> Coverage | None:
        return next((each for each in self._discoveries if _selection(each) == _selection(found)), None)

    async def _add(self, found: Coverage) -> None:
        if self._crawl.plan.options.audit:  # or the next one would report pages that the site's own crawl never sees
            return
        discoveries = _with(self._discoveries, found)
        await self._engine.database.awrite(coverage.save, self._crawl.site_id, self._engine.heartbeat.id, discoveries)


def steps_before(step: Step, plan: Plan) -> list[Step]:
    source = input_of(step, plan.steps)
    return [*steps_before(source, plan), source] if source else []


def _discoveries(connection: Connection, crawl: CrawlRecord) -> list[Coverage]:
    """Versions that recorded no coverage have left their crawls and sitemaps to tell it."""
    if (discoveries := coverage.load(connection, crawl.site_id)) is not None:
        return discoveries
    discoveries = []
    if earlier := coverage.earlier_discoveries(connection, crawl, _MAX_DISCOVERIES):
        sitemaps = coverage.sitemaps(connection, crawl.site_id)
        for found in (found for each in earlier for found in _implied_by(each, sitemaps)):
            discoveries = _with(discoveries, found)
    return discoveries


def _implied_by(crawl: CrawlRecord, sitemaps: list[SitemapRecord]) -> Iterable[Coverage]:
    plan, scope = crawl.plan, crawl.scope
    assert scope is not None
    has_ended = crawl.outcome is Outcome.COMPLETED and plan.options.max_pages is None
    if plan.options.url_list:
        return
    if plan.steps:
        scraping = [step for step in plan.steps if step.type is StepType.SCRAPE and has_ended]
        yield from (_coverage(_source_of(step, plan), crawl, []) for step in scraping)
        return
    targets = {target.at(scope.origin): target.section for target in map(parse_target, plan.targets)}
    named = {each.url: ["/"] for each in sitemaps if each.url in targets}
    sections = [section for url, section in targets.items() if url not in named]
    named |= {each.url: sections for each in sitemaps if each.discovery_method == DiscoveryMethod.MANUAL}
    if any(each.url_count for each in sitemaps):
        unread = [each.url for each in sitemaps if each.status != SitemapStatus.COMPLETED and not each.url_count]
        yield replace(_coverage(_SITEMAPS, crawl, sections), named=named, unread=unread)
    if plan.follows_links and has_ended:
        yield _coverage(_LINKS, crawl, [parse_target(url).section for url in scope.starts] or ["/"])


def _coverage(source: str, crawl: CrawlRecord, sections: list[str]) -> Coverage:
    plan, names = crawl.plan, _FILTER_SETTINGS | ({"follow_links"} if source == _LINKS else set())
    options = plan.options.model_dump(mode="json", include=_FILTER_OPTIONS, exclude_defaults=True)
    settings = plan.settings.model_dump(mode="json", include=names, exclude_defaults=True)
    return Coverage(source, crawl.id, sorted(sections), options, settings, plan.is_untrusted)


def _filters(plan: Plan, earlier: Coverage) -> Filters:
    options, settings = CrawlOptions.model_validate(earlier.options), SiteSettings.model_construct(**earlier.settings)
    return Filters(
        plan.model_copy(update={"options": options, "settings": settings, "is_untrusted": earlier.is_untrusted})
    )


def _selection(found: Coverage) -> object:
    return found.source, found.sections, found.options, found.settings


def _with(discoveries: list[Coverage], found: Coverage) -> list[Coverage]:
    return [*(each for each in discoveries if _selection(each) != _selection(found)), found][-_MAX_DISCOVERIES:]


def _addresses(lineage: Lineage) -> list[str]:
    return [_ROBOTS] * (lineage[0].discovery_method == DiscoveryMethod.ROBOTS) + [record.url for record in lineage]


def _was_read(record: SitemapRecord) -> bool:
    return record.status == SitemapStatus.COMPLETED and record.url_count > 0


def _source_of(step: Step, plan: Plan) -> str:
    """Hash what decides which pages a scrape step gets. A new field leaves that as it is."""
    requests = [
        [each.model_dump(mode="json", include=_KEYS_OF_A_LISTING, exclude_defaults=True), each.selectors.get("links")]
        for each in (*steps_before(step, plan), step)
    ]
    variables = plan.settings.model_dump(mode="json", include={"variables"}, exclude_defaults=True)
    parts = [parse_target(plan.targets[0]).at(""), variables, plan.options.variables, requests]
    return hashlib.blake2b(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS), digest_size=8).hexdigest()
