"""Holds what an audit has found. The terminal, the report, Dagster and the API all show this."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
from pydantic import BaseModel
from sqlalchemy import Connection

from lexicon_pipelines.audit.checks import CHECKS, Severity
from lexicon_pipelines.store import audits
from lexicon_pipelines.store.states import FindingState


class Counts(BaseModel):
    """Counts the findings of one check. In a site's first audit, none is new."""

    total: int = 0
    new: int = 0
    fixed: int = 0


class Summary(BaseModel):
    """Describes an audit. It is stored as JSON under these names, and a new field needs a default."""

    key: str
    origin: str
    audited_at: datetime  # the `first_seen_at` of the findings that are new
    previous_audit_at: datetime | None = None
    pages: int = 0  # that this audit has requested
    links: int = 0
    targets: int = 0  # images, downloads and other URLs whose status alone was checked
    checked_external: bool = False
    counts: dict[str, Counts] = {}  # of each check that ran, in the order of `CHECKS`
    left_out: dict[str, str] = {}  # the checks that did not run, each with the reason
    gaps: list[str] = []  # sentences that say what the audit has not seen, such as the pages beyond `max_pages`
    ignored: int = 0  # findings that `audit.ignore` has removed
    statuses: dict[str, int] = {}  # pages by their first answer: "200", "301", "404", or an `error_kind`
    depths: list[int] = []  # pages by their clicks from the start, from 0
    unreached: int = 0  # pages to which no path of links leads
    response_ms: list[tuple[int | None, int]] = []  # each bucket's upper bound, None for the last, and its pages

    def sum_of(self, *severities: Severity) -> Counts:
        """Add up the counts of the checks with these severities."""
        own = [self.counts[each.name] for each in CHECKS if each.severity in severities and each.name in self.counts]
        return Counts(**{name: sum(getattr(counts, name) for counts in own) for name in Counts.model_fields})


@dataclass(frozen=True)
class Audit:
    """Holds a site's latest audit. There may be millions of findings, so they are read in parts, on demand.

    The parts have the columns of `findings`, and are sorted as `CHECKS` is, then by `related_url` and `url`.
    """

    summary: Summary
    findings: Callable[[], Iterable[pa.Table]]
    fixed: Callable[[], Iterable[pa.Table]]  # the findings of the previous audit that this one has seen to be gone


def load_audit(connection: Connection, site_id: int) -> Audit | None:
    """Return the site's latest audit. Its findings are read at once, so that they are all of one audit."""
    if (stored := audits.latest(connection, site_id)) is None:
        return None
    current = audits.packed_parts(connection, site_id, FindingState.CURRENT)
    fixed = audits.packed_parts(connection, site_id, FindingState.FIXED)
    return Audit(
        Summary.model_validate(stored[1]), lambda: map(audits.unpack, current), lambda: map(audits.unpack, fixed)
    )
