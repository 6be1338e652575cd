"""Serves the routes that start an audit, and that return a site's latest."""

import asyncio
import io
from typing import Annotated

from fastapi import APIRouter, Path
from fastapi.responses import HTMLResponse, Response
from sqlalchemy import Connection

from lexicon_pipelines.api import schemas
from lexicon_pipelines.api.context import Caller, Service
from lexicon_pipelines.api.jobs import submit
from lexicon_pipelines.api.middleware import documented
from lexicon_pipelines.api.schemas import Accepted
from lexicon_pipelines.api.sites import find_site
from lexicon_pipelines.audit.report import write_report
from lexicon_pipelines.audit.results import Audit, load_audit
from lexicon_pipelines.base.errors import NotFoundError
from lexicon_pipelines.config.plan import OPTIONS_FORMAT, CrawlOptions
from lexicon_pipelines.store.states import JobType

router = APIRouter(prefix="/api/audits", tags=["audits"])


@router.post("", status_code=202)
async def audit_a_site(body: schemas.Audit, service: Service, caller: Caller) -> Accepted:
    """Crawl the site afresh and check it. The job's `result` counts the findings."""
    options = OPTIONS_FORMAT.dump(CrawlOptions(audit=True, check_external=body.check_external))
    return await submit(JobType.AUDIT, [body.domain], body, service, caller, options)


@router.get("/{key}/report", response_class=Response, responses=documented(404) | {200: {"content": {"text/html": {}}}})
async def get_report(
    key: Annotated[str, Path(description="The site's KEY, or its host and port.", examples=["example.com"])],
    service: Service,
) -> HTMLResponse:
    """Return the report of the site's latest audit. It is made from the database, so it needs no output folder."""
    report = io.BytesIO()
    async with service.report_lock:
        audit = await service.database.aread(_latest, key)
        await asyncio.to_thread(write_report, [audit], report)
    return HTMLResponse(report.getbuffer(), headers={"Content-Disposition": 'attachment; filename="report.html"'})


def _latest(connection: Connection, name: str) -> Audit:
    key, site_id = find_site(connection, name)
    if (audit := load_audit(connection, site_id)) is None:
        raise NotFoundError(f"the site {key} has not been audited; POST /api/audits starts an audit")
    return audit
