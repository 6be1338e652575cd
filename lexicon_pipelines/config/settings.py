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
    executable: Annotated[str, Field(min_length=1)] | None = None
    sandbox: bool = True  # as root, Chromium does not start with it
    instances: Annotated[Count, Field(le=100)] = 1
    contexts: Annotated[Count, Field(le=100)] = 5  # in each browser; a context shows one page at a time
    queue_timeout: Annotated[Seconds, Field(gt=0)] = 300


class Memory(Section):
    interval: Annotated[Seconds, Field(ge=0.1)] = 30
    normal_below: Percentage = 70
    high_at: Percentage = 85
    critical_at: Percentage = 95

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
    requests_per_minute: Annotated[Number, Field(ge=0.001)] | None = 300
    concurrent: Count = 5
    burst: Count = 5


class Retry(Section):
    max_attempts: Count = 3
    unknown_attempts: Count = 2
    permanent_attempts: Count = 1
    initial_delay: Seconds = 1.0
    backoff_factor: Annotated[Number, Field(ge=1)] = 2
    max_delay: Seconds = 300
    classes: dict[Annotated[str, AfterValidator(_check_cause)], ErrorClass] = {}


class Schedule(Section):
    cron: Cron
    timezone: TimeZone = "UTC"


class Chunks(Section):
    max_chars: Annotated[Count, Field(ge=100)] = DEFAULT_CHUNK_CHARS


def _switch_or_block(raw: Any) -> str:
    return BLOCK_TAG if isinstance(raw, dict | Section) else SWITCH_TAG


class SiteSettings(Section):
    rate_limit: RateLimit = RateLimit()
    retry: Retry = Retry()
    timeout: Annotated[Seconds, Field(gt=0)] = 30
    max_age: Seconds = 30 * DAY
    priority: Annotated[Whole, Field(ge=0, le=10)] = 5
    user_agent: Annotated[HeaderValue, Field(min_length=1)] = "lexicon/1.0"
    headers: dict[HeaderName, HeaderValue] = {}
    include: Patterns = ()
    exclude: Patterns = ()
    include_sitemaps: Patterns = ()
    exclude_sitemaps: Patterns = ()
    allowed_hosts: Hosts = ()
    metadata: Rules = {}
    schedule: Schedule | None = None
    content: bool = False
    markdown: bool = False
    chunks: Annotated[
        Annotated[bool, Tag(SWITCH_TAG)] | Annotated[Chunks, Tag(BLOCK_TAG)], Discriminator(_switch_or_block)
    ] = False
    pdf: bool = False
    links: bool = False
    products: bool = False
    structured_data: bool = False
    ignore_changes: Patterns = ()
    refresh: Literal["lastmod", "adaptive"] = "lastmod"
    audit: AuditSettings = AuditSettings()
    content_selector: ElementSelectors = ()
    content_exclude: ElementSelectors = ()
    store_html: bool = False
    render: bool = False
    follow_links: Annotated[Whole, Field(ge=0, le=1_000_000)] = 0
    max_similar_links: Count = 200
    max_linked_pages: Count = 100_000
    revisit_after: Seconds = DAY
    steps: Steps = ()
    variables: dict[str, Variable] = {}
    missing_variables: Literal["error", "warning"] = "error"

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
    url: TargetText | None = None


class WorkerType(Section):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    url_patterns: Patterns = ("",)
    batch_size: Annotated[Count, Field(le=10_000)] = 200
    concurrency: Count | None = None  # None: the domain's `concurrent`
    instances: Annotated[Count, Field(le=100)] = 1


class Api(Section):
    allow_private_networks: bool = False
    requests_per_second: Annotated[Number, Field(gt=0)] = 5
    trusted_proxies: Networks = ()
    allowed_env: Names = ()


class Jobs(Section):
    max_runs: Annotated[Count, Field(le=1000)] = 4
    max_retries: Annotated[Whole, Field(ge=0, le=100)] = 3
    retry_delay: Seconds = 30
    webhook_url: Webhook | None = None
    retention: Seconds = 90 * DAY
    log_retention: Seconds = 30 * DAY


class Settings(Section):
    defaults: SiteSettings = SiteSettings()
    workers: tuple[WorkerType, ...] = ()
    metadata_rules: dict[Pattern, Rules] = {}
    targets_file: str | None = None
    domains: dict[str, DomainSettings] = {}
    worker_timeout: Annotated[Seconds, Field(ge=1)] = 600
    history_retention: Seconds = 30 * DAY
    run_retention: Seconds | None = 30 * DAY
    changes_retention: Seconds | None = 365 * DAY
    watches: tuple[Watch, ...] = ()
    api: Api = Api()
    jobs: Jobs = Jobs()
    browser: Browser = Browser()
    memory: Memory = Memory()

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
    return merged


def _merge(general: dict[str, Any], specific: dict[str, Any]) -> dict[str, Any]:
    return general | {
        name: _merge(general[name], value) if isinstance(value, dict) and isinstance(general.get(name), dict) else value
        for name, value in specific.items()
    }
