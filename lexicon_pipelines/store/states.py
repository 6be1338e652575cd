"""Defines the states and kinds that the database stores."""

from enum import StrEnum


class PageStatus(StrEnum):
    PENDING = "pending"
    DONE = "done"
    FAILED = "failed"
    SKIPPED = "skipped"


class SitemapStatus(StrEnum):
    PENDING = "pending"
    PROCESSING = "processing"
    COMPLETED = "completed"
    ERROR = "error"


class DiscoveryMethod(StrEnum):
    TARGET = "target"
    ROBOTS = "robots_txt"
    WELL_KNOWN = "well_known_path"
    HOME_PAGE = "home_page"
    INDEX = "index"
    MANUAL = "manual"


class Phase(StrEnum):
    """Says how far a crawl has come."""

    DISCOVERING = "discovering"
    DISCOVERED = "discovered"
    BATCHED = "batched"
    FETCHING = "fetching"


class Outcome(StrEnum):
    """Says how a crawl ended. One that was interrupted or cancelled has no outcome, and is resumed."""

    COMPLETED = "completed"
    FAILED = "failed"
    SUPERSEDED = "superseded"


class BatchState(StrEnum):
    OPEN = "open"
    LEASED = "leased"
    DONE = "done"


class Role(StrEnum):
    """Says what a lease on a site is for. A site has many members, but one planner and one writer."""

    MEMBER = "member"
    PLANNER = "planner"
    WRITER = "writer"


class JobType(StrEnum):
    SCAN = "sitemap_scan"
    BATCH = "sitemap_batch"
    SEED = "seed"
    AUDIT = "audit"
    MANUAL = "manual"
    SCHEDULED = "scheduled"


class JobStatus(StrEnum):
    """Applies to a job, and to each of its sites."""

    PENDING = "pending"
    RUNNING = "running"
    CANCELLING = "cancelling"
    CANCELLED = "cancelled"
    COMPLETED = "completed"
    FAILED = "failed"


ACTIVE = (JobStatus.RUNNING, JobStatus.CANCELLING)
UNFINISHED = (JobStatus.PENDING, *ACTIVE)


class WebsiteStatus(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    DELETED = "deleted"


class TokenRole(StrEnum):
    ADMIN = "admin"
    READ_ONLY = "read-only"


class StepStatus(StrEnum):
    RUNNING = "running"
    COMPLETED = "completed"
    SKIPPED = "skipped"
    FAILED = "failed"


class ChangeKind(StrEnum):
    NEW = "new"
    CHANGED = "changed"
    GONE = "gone"
    RESTORED = "restored"
    REEXTRACTED = "reextracted"  # the field's rule or extractor is what changed


class FindingState(StrEnum):
    CURRENT = "current"  # the rows of `findings`
    FIXED = "fixed"  # the audit before had them, and the latest has seen that they are gone
    UNSEEN = "unseen"  # the latest audit could not tell; kept for their `first_seen_at`
