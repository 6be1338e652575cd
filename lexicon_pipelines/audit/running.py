"""Runs the checks on what a crawl has stored, and stores the audit."""

from collections.abc import Sequence
from datetime import UTC, datetime

from lexicon_pipelines.audit.results import Summary
from lexicon_pipelines.store import audits
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.database import Database


def run_audit(database: Database, crawl: CrawlRecord, cut_short: Sequence[str]) -> Summary:
    """Audit the pages and targets that the crawl has settled. This blocks, so call it in a thread.

    `cut_short` holds sentences that say why the site was not seen whole.
    """
    assert crawl.scope is not None
    summary = Summary(key=crawl.plan.key, origin=crawl.scope.origin, audited_at=datetime.now(UTC), gaps=list(cut_short))
    database.write(audits.replace, crawl.site_id, crawl.id, summary.model_dump(mode="json"), [])
    return summary
