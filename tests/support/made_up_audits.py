"""Audits that no crawl has made."""

import io
from collections import Counter
from datetime import UTC, datetime

import pyarrow as pa

from lexicon_pipelines.audit.checks import CHECKS
from lexicon_pipelines.audit.report import write_report
from lexicon_pipelines.audit.results import Audit, Counts, Summary
from lexicon_pipelines.store import audits, sites
from lexicon_pipelines.store.audits import FINDINGS_SCHEMA
from lexicon_pipelines.store.states import FindingState

ORIGIN = "https://shop.test"
NOW = datetime(2026, 3, 9, 14, 30, 5, 250, tzinfo=UTC)
BEFORE = datetime(2026, 3, 2, 8, 0, tzinfo=UTC)
_ORDER = {check.name: position for position, check in enumerate(CHECKS)}


def finding(check, url, related_url=None, detail=None, new=False):
    """A URL that starts with a slash is on `ORIGIN`."""
    url, related_url = (ORIGIN + each if each and each.startswith("/") else each for each in (url, related_url))
    values = check, CHECKS[_ORDER[check]].severity.value, url, related_url, detail, NOW if new else BEFORE
    return dict(zip(FINDINGS_SCHEMA.names, values, strict=True))


def audit(findings=(), fixed=(), rows_in_part=7, **summary):
    def parts(rows):
        rows = sorted(rows, key=lambda row: (_ORDER[row["check"]], row["related_url"] or "", row["url"]))
        table = pa.Table.from_pylist(rows, FINDINGS_SCHEMA)
        return lambda: (table.slice(start, rows_in_part) for start in range(0, len(table), rows_in_part))

    usual = {"key": "shop.test", "origin": ORIGIN, "audited_at": NOW, "previous_audit_at": BEFORE}
    usual |= {"pages": 40, "statuses": {"200": 40}}
    summary = Summary(**usual | summary)
    total, gone = (Counter(row["check"] for row in rows) for rows in (findings, fixed))
    new = Counter(row["check"] for row in findings if summary.previous_audit_at and row["first_seen_at"] == NOW)
    for name in (name for name in _ORDER if name not in summary.left_out):
        summary.counts[name] = Counts(total=total[name], new=new[name], fixed=gone[name])
    return Audit(summary, parts(findings), parts(fixed))


def store(database, key, made_up):
    """Make it the latest audit of a crawled site."""
    by_state = {FindingState.CURRENT: made_up.findings, FindingState.FIXED: made_up.fixed}
    parts = [audits.pack(state, part) for state, read in by_state.items() for part in read()]
    database.write(audits.replace, database.read(sites.find, key), 1, made_up.summary.model_dump(mode="json"), parts)


def report(*made_up):
    stream = io.BytesIO()
    write_report(made_up, stream)
    return stream.getvalue()
