"""Holds the resolved settings of one site's crawl, so that any process on any host can do the same work."""

import hashlib
import math
from collections.abc import Container, Iterable, Mapping, Sequence
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import orjson
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.base.stored_json import JsonFormat
from lexicon_pipelines.config.environment import Location, output_folder
from lexicon_pipelines.config.rules import FieldRule
from lexicon_pipelines.config.settings import SiteSettings, WorkerType
from lexicon_pipelines.config.steps import Method, Step, resolve_variables
from lexicon_pipelines.config.targets import parse_target
from lexicon_pipelines.config.user_extractor import UserExtractor

JOB_METADATA = ("job_id", "website_id")

_METADATA = ("seed_url", "key", "date", "started_at")
_NOT_IN_FINGERPRINT = (
    "output",
    "config_file",
    "has_configured_targets",
    "history_retention",
    "changes_retention",
    "kept",
    "usual",
    "is_usual_completed",
    "is_new_site",
)


class Stage(StrEnum):
    """The stages of a crawl, in order. Each is named for its Dagster asset."""

    DISCOVER = "sitemap_urls"
    BATCH = "url_batches"
    FETCH = "page_metadata"
    WRITE = "domain_segments"


class CrawlOptions(BaseModel):
    """Holds what the command line, or a seed job, adds to the config."""

    model_config = ConfigDict(frozen=True)

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    since: date | None = None
    max_pages: int | None = None
    full: bool = False
    warm: bool = False
    accept_url_drop: bool = False
    audit: bool = False
    check_external: bool = False  # the audit also asks for the targets on other sites
    sitemaps: tuple[str, ...] = ()  # for the sweep: read only these
    url_list: str = ""  # names the stored list that has all the pages of the crawl
    workflow: dict[str, Any] = Field(default={})  # site settings with steps, which override the config's
    variables: dict[str, Any] = Field(default={})
    metadata: dict[str, Any] = Field(default={})
    settings: dict[str, Any] = Field(default={})  # site settings from flags, which override all others

    @property
    def skips_steps(self) -> bool:
        """An audit and a list each choose their own pages."""
        return self.audit or bool(self.url_list)


class Plan(BaseModel):
    """Describes one site's crawl. `resolve_plan` makes it, and it never changes."""

    model_config = ConfigDict(frozen=True)

    key: str
    targets: tuple[str, ...]
    has_configured_targets: bool
    options: CrawlOptions
    settings: SiteSettings
    workers: tuple[WorkerType, ...]
    metadata_rules: dict[str, dict[str, FieldRule]]
    history_retention: float
    changes_retention: float | None = None
    output: Annotated[Location, PlainValidator(output_folder), PlainSerializer(str, when_used="json")]
    config_file: Path | None
    public_only: bool = True  # the target itself may not be at a private address
    is_untrusted: bool = True  # its patterns and selectors came through the API
    kept: dict[str, str] = Field(default={})  # extraction settings that an earlier crawl had, and where each came from
    # A one-off crawl carries the site's usual plan, in PLAN_FORMAT, since the crawl that had it may be pruned.
    usual: dict[str, Any] | None = None
    is_usual_completed: bool = True  # or the crawl that had it is still to be retried
    is_new_site: bool = False  # only runs in Dagster have named the site, and none before this one has found it
    extractors: tuple[UserExtractor, ...] = ()  # those that the settings name
    handed_extractors: tuple[UserExtractor, ...] | None = None  # to `crawl()`; None keeps the values of earlier ones

    @property
    def fingerprint(self) -> str:
        """Return a hash that is equal for plans that ask for the same requests and rows, wherever the files go.

        It covers only what differs from the defaults, so a new setting leaves it as it is.
        """
        options = self.options.model_copy(update={"settings": {}})  # it does not matter where a setting came from
        stored = PLAN_FORMAT.dump(self.model_copy(update={"options": options}), exclude_defaults=True)
        work = {key: value for key, value in stored.items() if key not in _NOT_IN_FINGERPRINT}
        return hashlib.sha256(orjson.dumps(work)).hexdigest()

    @property
    def has_untrusted_selectors(self) -> bool:
        site = self.settings
        return self.is_untrusted and bool(site.metadata or site.content_selector or site.content_exclude or self.steps)

    @property
    def target_paths(self) -> set[str]:
        return {parse_target(target).at("") for target in self.targets}

    @property
    def steps(self) -> tuple[Step, ...]:
        return () if self.options.sitemaps or self.options.skips_steps else self.settings.steps

    @property
    def follows_links(self) -> bool:
        return self.stores_links and not (self.options.sitemaps or self.options.url_list)

    @property
    def stores_links(self) -> bool:
        """A list's crawl follows no link, but the site's next crawl will follow those that it has read."""
        return self.options.audit or (bool(self.settings.follow_links) and not self.settings.steps)

    @property
    def link_depth(self) -> float:
        """An audit follows links to any depth, unless it is itself given `follow_links`."""
        stated: float = self.options.settings.get("follow_links", math.inf)
        return stated if self.options.audit else self.settings.follow_links

    @property
    def needs_browser(self) -> bool:
        return self.settings.render or any(step.method is Method.BROWSER for step in self.steps)

    def worker_for(self, path: str) -> WorkerType:
        return next(kind for kind in self.workers if urls.matches(kind.url_patterns, path))


OPTIONS_FORMAT = JsonFormat(
    CrawlOptions,
    {
        "include": "include",
        "exclude": "exclude",
        "since": "since",
        "max_pages": "max_pages",
        "full": "full",
        "warm": "warm",
        "accept_url_drop": "accept_url_drop",
        "audit": "audit",
        "check_external": "check_external",
        "sitemaps": "sitemaps",
        "url_list": "url_list",
        "workflow": "workflow",
        "variables": "variables",
        "metadata": "metadata",
        "settings": "settings",
    },
)
# Within `settings` and `workers`, the keys are those of lexicon.yaml.
PLAN_FORMAT = JsonFormat(
    Plan,
    {
        "key": "key",
        "targets": "targets",
        "has_configured_targets": "has_configured_targets",
        "options": "options",
        "settings": "settings",
        "workers": "workers",
        "metadata_rules": "metadata_rules",
        "history_retention": "history_retention",
        "changes_retention": "changes_retention",
        "output": "output",
        "config_file": "config_file",
        "public_only": "public_only",
        "is_untrusted": "is_untrusted",
        "kept": "kept",
        "usual": "usual",
        "is_usual_completed": "is_usual_completed",
        "is_new_site": "is_new_site",
        "extractors": "extractors",
        "handed_extractors": "handed_extractors",
    },
    nested={"options": OPTIONS_FORMAT},
)


def check_values(settings: SiteSettings, options: CrawlOptions, environment: Container[str]) -> None:
    """Raise ConfigError unless each variable has its declared type, and each that a step uses has a value."""
    values = resolve_variables(settings.variables, options.variables)
    variables = {name for name, value in values.items() if value is not None}
    known = {"variables": variables, "ENV": environment, "metadata": {*_METADATA, *options.metadata}}
    for step in settings.steps if settings.missing_variables == "error" else ():
        for reference in step.references:
            names = known.get(reference.source)
            is_known = names is None or reference.name in names or reference.name.partition(".")[0] in names
            if not is_known and reference.default is None:
                raise ConfigError(f"the step {step.name} needs {reference}, which has no value and no default")


def group_targets(written: Iterable[str], configured: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Group the targets by KEY. A bare KEY stands for the targets that the config lists for that site."""
    sites: dict[str, list[str]] = {}
    for target in map(parse_target, written):
        is_a_key = target.scheme_is_guessed and target.is_whole_site and target.key in configured
        sites.setdefault(target.key, []).extend(configured[target.key] if is_a_key else [str(target)])
    return sites
