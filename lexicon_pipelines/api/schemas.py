"""Defines the bodies of requests and responses. The model of a job is in `jobs/views.py`."""

from dataclasses import fields
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model, model_validator
from pydantic.json_schema import SkipJsonSchema

from lexicon_pipelines.api.context import MAX_INTEGER
from lexicon_pipelines.config.settings import SiteSettings
from lexicon_pipelines.config.untrusted import check_cost
from lexicon_pipelines.config.values import Cron, JsonValue, TargetText, TimeZone, Whole
from lexicon_pipelines.crawling.watches import Backlog
from lexicon_pipelines.jobs.lifecycle import DEFAULT_PRIORITY
from lexicon_pipelines.store.reports import SiteStatus
from lexicon_pipelines.store.states import JobStatus, WebsiteStatus
from lexicon_pipelines.store.websites import Statistics

T = TypeVar("T")

_MAX_BODY_DEPTH = 20


def _check_name(name: str) -> str:
    if not name.strip():
        raise ValueError("a name cannot be blank")
    return name.strip()


def _check_length(target: str) -> str:
    if len(target) > 2000:  # PostgreSQL's index entries hold little more
        raise ValueError("longer than 2,000 characters")
    return target


def _check_text(raw: Any, depth: int) -> None:
    if isinstance(raw, str):
        if "\0" in raw or raw.encode(errors="replace").decode() != raw:
            raise ValueError("text cannot hold NUL or half of a surrogate pair")
    elif isinstance(raw, dict | list):
        if depth == 0:
            raise ValueError("the body is nested too deeply")
        for inner in (*raw, *raw.values()) if isinstance(raw, dict) else raw:
            _check_text(inner, depth - 1)


Name = Annotated[str, Field(max_length=200), AfterValidator(_check_name)]
BaseUrl = Annotated[TargetText, AfterValidator(_check_length), Field(examples=["https://example.com/"])]
Priority = Annotated[Whole, Field(ge=0, le=10)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _can_be_stored(cls, raw: Any) -> Any:
        if isinstance(raw, bytes):
            raise ValueError("send JSON, with the header Content-Type: application/json")
        _check_text(raw, _MAX_BODY_DEPTH)
        return raw


class SitemapJob(Body):
    crawl: bool = Field(default=False, description="Fetch the pages too.")
    priority: Priority = DEFAULT_PRIORITY


class Scan(SitemapJob):
    domain: Annotated[TargetText, Field(examples=["example.com"])]


class Audit(Scan):
    crawl: bool = Field(default=True, description="Has no effect: an audit always fetches the pages.")
    check_external: bool = Field(default=False, description="Also ask for each link's target on another site.")


class Batch(SitemapJob):
    domains: Annotated[list[TargetText], Field(min_length=1, max_length=10_000, examples=[["example.com"]])]


class Cancellation(Body):
    reason: Annotated[str, Field(max_length=1000)] | None = None


class WebsiteConfig(SiteSettings):
    """Takes the same keys as a domain's block in lexicon.yaml, except `extractors`."""

    extractors: SkipJsonSchema[tuple[str, ...]] = ()  # `check_cost` refuses it

    @model_validator(mode="before")
    @classmethod
    def _check_limits(cls, raw: Any) -> Any:
        if isinstance(raw, dict) and "watches" in raw:
            raise ValueError("watches can be set only at the top of lexicon.yaml, and not through the API")
        return check_cost(raw)


class Seed(Body):
    """Starts a workflow whose steps come from a website or from `config`."""

    seed_url: BaseUrl
    website_id: str | None = None
    config: WebsiteConfig | None = None
    variables: dict[str, JsonValue] = Field(default={}, description="For `${variables.NAME}`.")
    metadata: dict[str, JsonValue] = Field(default={}, description="For `${metadata.NAME}`.")
    priority: Priority = DEFAULT_PRIORITY

    @model_validator(mode="after")
    def _has_one_workflow(self) -> Self:
        if (self.website_id is None) == (self.config is None):
            raise ValueError("give either website_id or config")
        if self.config and not self.config.steps:
            raise ValueError("config needs `steps`")
        return self


class WebsiteFields(Body):
    config: WebsiteConfig | None = None
    cron_schedule: Cron | None = Field(default=None, examples=["0 3 * * *"])
    timezone: TimeZone | None = Field(default=None, examples=["Europe/Berlin"])

    @model_validator(mode="after")
    def _has_one_schedule(self) -> Self:
        if self.config and self.config.schedule and (self.cron_schedule or self.timezone):
            raise ValueError("give cron_schedule and timezone, or config.schedule, but not both")
        return self

    def to_stored(self) -> dict[str, Any]:
        """Return the fields that the caller has set, in the form in which they are stored."""
        values = self.model_dump(mode="json", exclude_unset=True, exclude={"recrawl"})
        if "config" in values:
            values["config"] = values["config"] or {}
            if schedule := values["config"].pop("schedule", None):
                values |= {"cron_schedule": schedule["cron"], "timezone": schedule.get("timezone")}
            elif self.config and "schedule" in self.config.model_fields_set:
                values.setdefault("cron_schedule", None)
        if "timezone" in values:
            values["timezone"] = values["timezone"] or "UTC"
        return {name: value for name, value in values.items() if value is not None or name == "cron_schedule"}


class NewWebsite(WebsiteFields):
    name: Name
    base_url: BaseUrl


class WebsiteChanges(WebsiteFields):
    """A field that is left out stays as it is. `config` is replaced whole."""

    name: Name | None = None
    base_url: BaseUrl | None = None
    recrawl: bool = Field(default=False, description="Start a crawl with the new definition.")


class Rollback(Body):
    version: Annotated[Whole, Field(ge=1, le=MAX_INTEGER)]


class Error(BaseModel):
    error: str
    status_code: int


class List(BaseModel, Generic[T]):
    items: list[T]
    total: int


class Accepted(BaseModel):
    job_id: str
    status: JobStatus


class Definition(BaseModel):
    name: str
    base_url: str
    config: dict[str, Any] = Field(description="The values of `headers` are masked.")
    cron_schedule: str | None
    timezone: str


class Version(Definition):
    version: int
    created_by: str
    created_at: datetime


class Website(Version):
    id: str
    key: str
    status: WebsiteStatus
    is_active: bool
    next_run_time: datetime | None
    updated_at: datetime
    statistics: Statistics


class UpdatedWebsite(Website):
    job_id: str | None = Field(description="Of the crawl that `recrawl` started.")


class Flag(BaseModel):
    check: str
    message: str
    since: datetime


_STATUS_FIELDS: dict[str, Any] = {each.name: each.type for each in fields(SiteStatus) if each.name != "output"}
_Status: Any = create_model("Status", **_STATUS_FIELDS)


class Site(_Status):  # type: ignore[misc]
    """Has the keys of a site in `lexicon status --json`, without `output`, which is a path of the server."""

    flags: list[Flag]
    watches: list[Backlog] = Field(description="Those that have undelivered changes.")


class UncrawledSite(BaseModel):
    """Has a schedule, and waits for its first crawl."""

    key: str
    state: Literal["not_crawled"] = "not_crawled"
    schedule: str
    next_run_time: datetime


class Health(BaseModel):
    status: str
    checks: dict[str, bool]
