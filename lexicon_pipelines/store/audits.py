"""Stores each site's latest audit: its summary, and its findings as parts of Parquet."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from sqlalchemy import Connection, delete, insert, select

from lexicon_pipelines.store import sites
from lexicon_pipelines.store.audit_models import AuditRow, FindingsRow
from lexicon_pipelines.store.models import SiteRow
from lexicon_pipelines.store.states import FindingState

FINDINGS_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("check", "severity", "url", "related_url", "detail")),
        ("first_seen_at", pa.timestamp("us", tz="UTC")),
    ]
)

PackedPart = tuple[FindingState, int, bytes]  # with the number of its rows


def pack(state: FindingState, findings: pa.Table) -> PackedPart:
    packed = io.BytesIO()
    pq.write_table(findings.cast(FINDINGS_SCHEMA), packed, compression="zstd")
    return state, findings.num_rows, packed.getvalue()


def replace(
    connection: Connection, site_id: int, crawl_id: int, summary: dict[str, Any], parts: Iterable[PackedPart]
) -> None:
    sites.clock(connection, site_id)  # locks the site, and raises if it has been forgotten
    for model in (AuditRow, FindingsRow):
        connection.execute(delete(model).where(model.site_id == site_id))
    connection.execute(insert(AuditRow).values(site_id=site_id, crawl_id=crawl_id, summary=summary))
    for position, (state, rows, packed) in enumerate(parts):
        row = {"site_id": site_id, "state": state, "position": position, "rows": rows, "packed": packed}
        connection.execute(insert(FindingsRow), row)


def latest(connection: Connection, site_id: int) -> tuple[int, dict[str, Any]] | None:
    """Return the id of the audit's crawl, and its summary."""
    row = connection.execute(select(AuditRow.crawl_id, AuditRow.summary).where(AuditRow.site_id == site_id)).first()
    return (row.crawl_id, row.summary) if row else None


def summaries(connection: Connection) -> dict[str, dict[str, Any]]:
    """Return the latest summary of each audited site, by KEY."""
    query = select(SiteRow.key, AuditRow.summary).join_from(AuditRow, SiteRow)
    return dict(connection.execute(query).all())


def packed_parts(connection: Connection, site_id: int, state: FindingState) -> Sequence[bytes]:
    chosen = FindingsRow.site_id == site_id, FindingsRow.state == state
    return connection.scalars(select(FindingsRow.packed).where(*chosen).order_by(FindingsRow.position)).all()


def unpack(packed: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(packed)).read()
