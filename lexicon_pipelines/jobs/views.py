"""Presents a job as the API and the command line show it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from lexicon_pipelines.audit.checks import Severity
from lexicon_pipelines.audit.results import Counts, Summary
from lexicon_pipelines.store import jobs
from lexicon_pipelines.store.jobs import JobRecord, JobSiteRecord
from lexicon_pipelines.store.states import JobStatus, JobType


class AuditOutcome(BaseModel):
    errors: Counts
    warnings: Counts
    notices: Counts
    left_out: dict[str, str] = Field(description="The checks that did not run, each with the reason.")
    gaps: list[str] = Field(description="What the audit has not seen.")
    report: str = Field(description="The path, in this API, of the report of the site's latest audit.")


class SiteOutcome(BaseModel):
    status: JobStatus
    progress: float
    error: str | None
    pages: dict[str, int] | None = Field(default=None, description="All of the site's rows, by status.")
    urls: int | None = None
    sitemaps: int | None = None
    new: int | None = None
    changed: int | None = None
    unchanged: int | None = None
    gone: int | None = None
    not_checked: int | None = Field(default=None, description="The rows that the crawl made no request for.")
    steps: list[dict[str, Any]] | None = Field(default=None, description="Of a workflow.")
    findings: dict[str, int] | None = Field(default=None, description="Of an audit, for each check that ran.")
    audit: AuditOutcome | None = None


class Failure(BaseModel):
    at: datetime
    run_id: str | None
    error: str


class Job(BaseModel):
    id: str
    job_id: str = Field(description="The same as `id`.")
    job_type: JobType
    status: JobStatus
    priority: int
    progress: float = Field(ge=0, le=100)
    result: dict[str, SiteOutcome] = Field(description="By KEY.")
    error_message: str | None
    errors: list[Failure] = Field(description="Of every attempt.")
    retry_count: int
    website_id: str | None
    seed_url: str | None
    run_id: str | None = Field(description="The Dagster run that worked on it last.")
    trace_id: str
    created_by: str
    created_at: datetime
    scheduled_at: datetime
    started_at: datetime | None
    completed_at: datetime | None
    cancelled_at: datetime | None
    cancelled_by: str | None
    cancellation_reason: str | None
    dead_at: datetime | None = Field(description="When it entered the dead-letter queue.")


def audit_figures(audit: Summary) -> dict[str, Any]:
    """Return the fields of `SiteOutcome` that an audit fills, in the form in which they are stored."""
    outcome = AuditOutcome(
        **{f"{severity}s": audit.sum_of(severity) for severity in Severity},
        left_out=audit.left_out,
        gaps=audit.gaps,
        report=f"/api/audits/{quote(audit.key)}/report",
    )
    return {"findings": {name: counts.total for name, counts in audit.counts.items()}, "audit": outcome.model_dump()}


def to_views(connection: Connection, records: Sequence[JobRecord]) -> list[Job]:
    sites = jobs.sites(connection, [job.id for job in records])
    return [
        Job(**vars(job), job_id=job.id, seed_url=_seed(job, sites[job.id]), **_outcomes(sites[job.id]))
        for job in records
    ]


def _seed(job: JobRecord, sites: Sequence[JobSiteRecord]) -> str | None:
    return sites[0].targets[0] if job.job_type == JobType.SEED else None


def _outcomes(sites: Sequence[JobSiteRecord]) -> dict[str, Any]:
    return {
        "progress": round(sum(site.progress for site in sites) / len(sites), 1) if sites else 0,
        "result": {site.key: vars(site) | site.figures for site in sites},
    }
