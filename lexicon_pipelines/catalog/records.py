"""The values that a Dagster run records. They can be read without loading the crawler."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

AUDIT_FINDINGS = "audit_findings"


@dataclass(frozen=True)
class Table:
    rows: Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class Columns:
    types: tuple[tuple[str, str], ...]  # by name


@dataclass(frozen=True)
class Place:
    """Names a file or a folder, on a disk or in a bucket."""

    path: str


Metadata = dict[str, str | float | datetime | Table | Columns | Place]


@dataclass(frozen=True)
class Asset:
    name: str
    description: str
    upstream: str | None
    columns: Columns | None  # if it is a table in Parquet


@dataclass(frozen=True)
class AssetCheck:
    name: str
    asset: str
    description: str


@dataclass(frozen=True)
class Catalog:
    """Lists the assets and their checks."""

    stages: Sequence[Asset]
    tables: Sequence[Asset]
    checks: Sequence[AssetCheck]


@dataclass(frozen=True)
class SiteRecord:
    """Holds what a site's partition is to show, by the name of each asset."""

    key: str
    error: str | None = None
    stages: Mapping[str, Metadata] = field(default_factory=dict)  # that have passed, and are not yet reported
    tables: Mapping[str, Metadata] = field(default_factory=dict)
    empty_tables: Mapping[str, Metadata] = field(default_factory=dict)  # that the run has selected
    observations: Mapping[str, Metadata] = field(default_factory=dict)


@dataclass(frozen=True)
class FailedSite:
    key: str
    error: str
    stages: Sequence[str] = ()  # that it has not passed


@dataclass(frozen=True)
class FlaggedSite:
    key: str
    markdown: str
    row: Mapping[str, str]


@dataclass(frozen=True)
class Verdict:
    """Holds what a check has found, the most relevant first."""

    check: AssetCheck
    site_count: int
    flagged: Sequence[FlaggedSite]
    is_always_shown: bool = False  # or only if the run has selected the check


@dataclass(frozen=True)
class Outcome:
    """Holds what a run's crawl came to."""

    keys: Sequence[str]
    failed: Sequence[FailedSite]
    verdicts: Sequence[Verdict]
