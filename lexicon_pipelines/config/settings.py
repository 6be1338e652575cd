"""Defines the schema of lexicon.yaml. docs/config.md explains each key."""

import re
from enum import StrEnum
from functools import reduce
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, ValidationInfo, field_validator, model_validator

from lexicon_pipelines.base.limits import DEFAULT_CHUNK_CHARS
from lexicon_pipelines.config.audit import AuditSettings
from lexicon_pipelines.config.rules import Rules
from lexicon_pipelines.config.steps import Steps, Variable
from lexicon_pipelines.config.values import (
    BLOCK_TAG,
    SWITCH_TAG,
    Count,
    Cron,
    ElementSelectors,
    FunctionNames,
    HeaderName,
    HeaderValue,
    Hosts,
    Names,
    Networks,
    Number,
    Pattern,
    Patterns,
    Seconds,
    Section,
    TargetText,
    TimeZone,
    Webhook,
    Whole,
)
from lexicon_pipelines.config.watches import Watch

DAY = 86400
CATCH_ALL_WORKER = "default"
IMPLIED_BY = {"content": ("markdown", "chunks"), "markdown": ("chunks",)}

Percentage = Annotated[Number, Field(gt=1, le=100)]  # so that 0.85 is not taken for 85


class Browser(Section):
    executable: Annotated[str, Field(min_length=1)] | None = Field(
        default=None, description="The path of Chromium, in place of the one that is found."
    )
    sandbox: bool = Field(default=True, description="Use Chromium's sandbox. As root, Chromium does not start with it.")
    instances: Annotated[Count, Field(le=100)] = Field(default=1, description="Browsers in each process.")
    contexts: Annotated[Count, Field(le=100)] = Field(default=5, description="Pages that each browser shows at a time.")
    queue_timeout: Annotated[Seconds, Field(gt=0)] = Field(
        default=300, description="Seconds that a page may wait for a browser."
    )


class Memory(Section):
    interval: Annotated[Seconds, Field(ge=0.1)] = Field(
        default=30, description="Seconds between samples of the machine's memory."
    )
    normal_below: Percentage = Field(default=70, description="The percentage in use below which pressure is over.")
    high_at: Percentage = Field(default=85, description="The percentage in use at which no queued job starts.")
    critical_at: Percentage = Field(
        default=95, description="The percentage in use at which browsers and jobs are stopped."
    )

    @model_validator(mode="after")
    def _thresholds_rise(self) -> Self:
        if not self.normal_below <= self.high_at <= self.critical_at:
            raise ValueError(
                f"expected normal_below ({self.normal_below:g}) <= high_at ({self.high_at:g}) "
                f"<= critical_at ({self.critical_at:g})"
            )
        return self


class ErrorClass(StrEnum):
    RETRYABLE = "retryable"
    PERMANENT = "permanent"
    UNKNOWN = "unknown"


class Fault(StrEnum):
    """Lists the ways in which a request can fail, other than by its status."""

    DNS = "dns"
    CONNECTION = "connection"
    TLS = "tls"
    TIMEOUT = "timeout"
    PROTOCOL = "protocol"
    ENCODING = "encoding"
    REDIRECT = "redirect"
    TOO_LARGE = "too_large"
    BROWSER = "browser"


def _check_cause(cause: str) -> str:
    if not re.fullmatch(r"[3-5](\d\d|xx)", cause) and cause not in list(Fault):
        raise ValueError(f"expected a status such as 403, a range such as 5xx, or one of {', '.join(Fault)}")
    return cause


class RateLimit(Section):
    requests_per_minute: Annotated[Number, Field(ge=0.001)] | None = Field(
        default=300, description="For each site. null lifts the limit."
    )
    concurrent: Count = Field(default=5, description="Requests in flight, for all workers and processes together.")
    burst: Count = Field(default=5, description="Requests that may be sent at once after an idle period.")


class Retry(Section):
    max_attempts: Count = Field(default=3, description="Attempts for a retryable failure, and the cap on the others.")
    unknown_attempts: Count = Field(default=2, description="Attempts for an unknown failure.")
    permanent_attempts: Count = Field(default=1, description="Attempts for a permanent failure.")
    initial_delay: Seconds = Field(default=1.0, description="Seconds before the second attempt.")
    backoff_factor: Annotated[Number, Field(ge=1)] = Field(default=2, description="How much each wait grows.")
    max_delay: Seconds = Field(default=300, description="The longest wait, in seconds.")
    classes: dict[Annotated[str, AfterValidator(_check_cause)], ErrorClass] = Field(
        default={}, description="The class of a status, a range such as 5xx, or a cause such as timeout."
    )


class Schedule(Section):
    cron: Cron = Field(description="A cron expression, such as '0 3 * * *'.")
    timezone: TimeZone = Field(default="UTC", description="Its time zone, such as Europe/Berlin.")


class Chunks(Section):
    max_chars: Annotated[Count, Field(ge=100)] = Field(
        default=DEFAULT_CHUNK_CHARS, description="The longest chunk, in characters."
    )


def _switch_or_block(raw: Any) -> str:
    return BLOCK_TAG if isinstance(raw, dict | Section) else SWITCH_TAG


class SiteSettings(Section):
    rate_limit: RateLimit = Field(default=RateLimit(), description="How fast the site is crawled.")
    retry: Retry = Field(default=Retry(), description="How failed requests are tried again.")
    timeout: Annotated[Seconds, Field(gt=0)] = Field(default=30, description="Seconds for one request, body included.")
    max_age: Seconds = Field(
        default=30 * DAY, description="Seconds after which a page is checked whatever its lastmod says."
    )
    priority: Annotated[Whole, Field(ge=0, le=10)] = Field(default=5, description="10 goes first.")
    user_agent: Annotated[HeaderValue, Field(min_length=1)] = Field(
        default="lexicon/1.0", description="The User-Agent to send."
    )
    headers: dict[HeaderName, HeaderValue] = Field(
        default={}, description="Sent to the site's own hosts. Write a secret as ${ENV.NAME}."
    )
    include: Patterns = Field(default=(), description="Only paths that match one of these patterns.")
    exclude: Patterns = Field(default=(), description="No paths that match one of these patterns.")
    include_sitemaps: Patterns = Field(
        default=(), description="Only an index's sitemaps that match one of these patterns."
    )
    exclude_sitemaps: Patterns = Field(
        default=(), description="None of an index's sitemaps that match one of these patterns."
    )
    allowed_hosts: Hosts = Field(default=(), description="More hosts whose pages belong to the site.")
    metadata: Rules = Field(
        default={}, description="For each field: a selector, a list of them, or {selector, type, all}."
    )
    extractors: FunctionNames = Field(default=(), description="Your functions of a page, each as module:function.")
    schedule: Schedule | None = Field(default=None, description="When `lexicon serve` crawls the site.")
    content: bool = Field(default=False, description="Keep each page's main text, and find near-duplicates.")
    markdown: bool = Field(default=False, description="Keep the main content as Markdown. Implies content.")
    chunks: Annotated[
        Annotated[bool, Tag(SWITCH_TAG)] | Annotated[Chunks, Tag(BLOCK_TAG)], Discriminator(_switch_or_block)
    ] = Field(default=False, description="Cut the Markdown into chunks: true, or {max_chars: N}. Implies markdown.")
    pdf: bool = Field(default=False, description="Read PDFs as pages are read.")
    links: bool = Field(default=False, description="Keep each page's links.")
    products: bool = Field(default=False, description="Keep each page's products and prices.")
    structured_data: bool = Field(default=False, description="Keep each page's schema.org items.")
    ignore_changes: Patterns = Field(
        default=(), description="Patterns of the lines of text whose changes do not count."
    )
    refresh: Literal["lastmod", "adaptive"] = Field(
        default="lastmod", description="adaptive also checks a page as often as it has been seen to change."
    )
    audit: AuditSettings = Field(default=AuditSettings(), description="Settings of `lexicon audit`.")
    content_selector: ElementSelectors = Field(
        default=(), description="Where the main content is, in place of detection."
    )
    content_exclude: ElementSelectors = Field(default=(), description="Selectors of what is never content.")
    store_html: bool = Field(default=False, description="Keep each page's bytes.")
    render: bool = Field(default=False, description="Fetch pages with a browser.")
    follow_links: Annotated[Whole, Field(ge=0, le=1_000_000)] = Field(
        default=0, description="How many links deep to crawl."
    )
    max_similar_links: Count = Field(
        default=200, description="The most URLs of one shape to follow, where links seem endless."
    )
    max_linked_pages: Count = Field(default=100_000, description="The most pages that one crawl finds by links.")
    revisit_after: Seconds = Field(
        default=DAY, description="Seconds for which a page from a link or a scrape step stays fresh."
    )
    steps: Steps = Field(default=(), description="A workflow, which finds the pages in place of sitemaps.")
    variables: dict[str, Variable] = Field(default={}, description="For the steps: each a default, or {type, default}.")
    missing_variables: Literal["error", "warning"] = Field(
        default="error", description="What a variable with no value leads to."
    )

    @model_validator(mode="before")
    @classmethod
    def _null_means_detection(cls, raw: Any) -> Any:
        """Unlike a list that is left empty, `content_selector: null` overrides the selector of `defaults`."""
        is_null = isinstance(raw, dict) and raw.get("content_selector", ()) is None
        return raw | {"content_selector": ()} if is_null else raw

    @property
    def has_markdown(self) -> bool:
        return self.markdown or bool(self.chunks)

    @property
    def has_text(self) -> bool:
        return self.content or self.has_markdown

    @property
    def max_chunk_chars(self) -> int:
        return (self.chunks if isinstance(self.chunks, Chunks) else Chunks()).max_chars

    def with_overrides(self, *blocks: dict[str, Any]) -> "SiteSettings":
        """Return these settings, overridden key by key. A later block wins."""
        # The blocks first, so that `chunks: true` finds `max_chars` here even if a block between says `false`.
        overrides = reduce(_override, blocks, dict[str, Any]())
        return SiteSettings.model_validate(_override(self.model_dump(), overrides)) if overrides else self


class DomainSettings(SiteSettings):
    url: TargetText | None = Field(default=None, description="The target, where the KEY is not enough.")


class WorkerType(Section):
    name: Annotated[str, Field(min_length=1, max_length=100)] = Field(description="Unique among the workers.")
    url_patterns: Patterns = Field(default=("",), description="Patterns of the paths that it takes.")
    batch_size: Annotated[Count, Field(le=10_000)] = Field(default=200, description="Pages in a batch.")
    concurrency: Count | None = Field(
        default=None, description="Requests in flight for one worker. null: the site's `concurrent`."
    )
    instances: Annotated[Count, Field(le=100)] = Field(
        default=1, description="Workers of this type for a site in each process."
    )


class Api(Section):
    allow_private_networks: bool = Field(default=False, description="Let the API's targets be at private addresses.")
    requests_per_second: Annotated[Number, Field(gt=0)] = Field(default=5, description="For each client address.")
    trusted_proxies: Networks = Field(default=(), description="Addresses or ranges whose X-Forwarded-For is trusted.")
    allowed_env: Names = Field(default=(), description="The variables that a config from the API may read.")


class Jobs(Section):
    max_runs: Annotated[Count, Field(le=1000)] = Field(default=4, description="Dagster runs of jobs at once.")
    max_retries: Annotated[Whole, Field(ge=0, le=100)] = Field(
        default=3, description="How often a failed job is tried again."
    )
    retry_delay: Seconds = Field(default=30, description="Seconds before the first retry. It doubles each time.")
    webhook_url: Webhook | None = Field(
        default=None, description="Is told of jobs in the dead-letter queue. May be ${ENV.NAME}."
    )
    retention: Seconds = Field(default=90 * DAY, description="Seconds for which ended jobs are kept.")
    log_retention: Seconds = Field(default=30 * DAY, description="Seconds for which jobs' logs are kept.")


class Settings(Section):
    defaults: SiteSettings = Field(default=SiteSettings(), description="Settings for every site.")
    workers: tuple[WorkerType, ...] = Field(
        default=(), description="Give parts of a site their own batch size and concurrency."
    )
    metadata_rules: dict[Pattern, Rules] = Field(
        default={}, description="For each pattern of paths: fields and their rules."
    )
    targets_file: str | None = Field(default=None, description="A list of sites, relative to this file's folder.")
    domains: dict[str, DomainSettings] = Field(
        default={}, description="Settings for each site, by its KEY, such as example.com."
    )
    worker_timeout: Annotated[Seconds, Field(ge=1)] = Field(
        default=600, description="Seconds without a heartbeat after which a batch goes to another worker."
    )
    history_retention: Seconds = Field(
        default=30 * DAY, description="Seconds for which the history of fetches is kept."
    )
    run_retention: Seconds | None = Field(
        default=30 * DAY, description="Seconds for which Dagster's runs are kept. null keeps them all."
    )
    changes_retention: Seconds | None = Field(
        default=365 * DAY, description="Seconds for which changes are kept. null keeps them all."
    )
    watches: tuple[Watch, ...] = Field(default=(), description="Webhooks that are told of changes.")
    api: Api = Field(default=Api(), description="Limits of the HTTP API.")
    jobs: Jobs = Field(default=Jobs(), description="How the API's jobs are run and kept.")
    browser: Browser = Field(default=Browser(), description="The browser that `render` uses.")
    memory: Memory = Field(default=Memory(), description="When to give way to a shortage of memory.")

    @field_validator("workers", "watches")
    @classmethod
    def _names_differ(cls, entries: tuple[WorkerType | Watch, ...], info: ValidationInfo) -> tuple[object, ...]:
        names = [entry.name for entry in entries]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two {info.field_name} are named {repeated!r}")
        return entries

    def schedule_of(self, key: str) -> Schedule | None:
        is_overridden = key in self.domains and "schedule" in self.domains[key].model_fields_set
        return self.for_site(key).schedule if is_overridden else self.defaults.schedule

    def for_site(self, key: str, *overrides: dict[str, Any]) -> SiteSettings:
        """Return the defaults, overridden key by key by the domain's block, and then by any other blocks."""
        own = self.domains[key].model_dump(exclude_unset=True, exclude={"url"}) if key in self.domains else {}
        return self.defaults.with_overrides(own, *overrides)


def with_implications(block: dict[str, Any]) -> dict[str, Any]:
    """Let a block that turns a setting off also turn off those that imply it, unless it turns one of them on."""
    for name, others in IMPLIED_BY.items():
        if block.get(name) is False and all(block.get(other, False) is False for other in others):
            block = block | dict.fromkeys(others, False)
    return block


def _override(general: dict[str, Any], specific: dict[str, Any]) -> dict[str, Any]:
    if specific.get("chunks") is True and isinstance(general.get("chunks"), dict):
        specific = specific | {"chunks": {}}
    merged = _merge(general, with_implications(specific))
    if general.get("metadata") and specific.get("metadata"):  # a field's rule replaces the other whole, type and all
        merged["metadata"] = general["metadata"] | specific["metadata"]
    if "user_agent" in specific and "user-agent" not in specific.get("headers", ()):  # or the header would win
        merged["headers"] = {name: text for name, text in merged.get("headers", {}).items() if name != "user-agent"}
    return merged


def _merge(general: dict[str, Any], specific: dict[str, Any]) -> dict[str, Any]:
    return general | {
        name: _merge(general[name], value) if isinstance(value, dict) and isinstance(general.get(name), dict) else value
        for name, value in specific.items()
    }
