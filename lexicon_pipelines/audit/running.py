"""Runs the checks on what a crawl has stored, compares their findings with the last audit's, and stores them."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection

from lexicon_pipelines.audit.checks import CHECKS, SLOW_MS, Check, Need, Severity
from lexicon_pipelines.audit.results import Counts, Summary
from lexicon_pipelines.audit.tables import Tables, open_tables
from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import SiteError
from lexicon_pipelines.config.audit import Ignored
from lexicon_pipelines.config.plan import Plan
from lexicon_pipelines.config.untrusted import pattern_search
from lexicon_pipelines.sources.filters import Filters
from lexicon_pipelines.store import audits, statements
from lexicon_pipelines.store.crawls import CrawlRecord
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.states import FindingState

_RESPONSE_MS_BOUNDS = (100, 200, 500, 1000, SLOW_MS)
_MAX_UNREAD_SHARE = 0.01  # a large site always has a few timeouts, and they hide next to none of its links
# What a visitor could not read either is no gap.
_IS_UNCLEAR = """NOT shows_breakage(error_kind, http_status, error) AND coalesce(http_status, 0) NOT IN (401, 403)
    AND NOT regexp_matches(error_kind, '^(login|robots|other_host|private_address|redirect|pdf_)')
    OR error_kind = 'bot_wall' OR (is_page AND error_kind IN ('dns', 'connection'))"""


def run_audit(
    database: Database, crawl: CrawlRecord, cut_short: Sequence[str], unchecked: Sequence[str] = ()
) -> Summary:
    """Audit the pages and targets that the crawl has settled. This blocks, so call it in a thread.

    `cut_short` holds sentences that say why the site was not seen whole, and `unchecked` those that say which targets
    a limit has left out. A target hides no links, so the latter leave out no check.
    """
    summary, previous = database.read(_begin, crawl)
    with open_tables(database, crawl) as tables:
        tables.load(previous)
        has_all_sitemaps, has_many_unread = _has_all_sitemaps(tables, crawl), _has_many_unread(tables)
        unmet = _unmet_needs(tables, crawl, cut_short, has_all_sitemaps, has_many_unread)
        tables.derive(
            now=datetime.now(UTC).replace(tzinfo=None),
            has_all_sitemaps=has_all_sitemaps,
            saw_everything=has_all_sitemaps and not cut_short and not has_many_unread,
        )
        summary.gaps = [*cut_short, *unchecked, *_unclear_answers(tables)]
        _add_figures(tables, summary)
        parts = list(_run_checks(tables, crawl.plan, unmet, summary))
    _raise_if_nothing_was_read(summary)
    database.write(audits.replace, crawl.site_id, crawl.id, summary.model_dump(mode="json"), parts)
    return summary


def _begin(connection: Connection, crawl: CrawlRecord) -> tuple[Summary, list[bytes]]:
    """Return the new audit's summary, still empty, and the packed findings to compare with.

    A crawl that was resumed after its checks had run is still the same audit, so what was new or fixed stays so.
    """
    assert crawl.scope is not None
    summary = Summary(
        key=crawl.plan.key,
        origin=crawl.scope.origin,
        audited_at=statements.now(connection).astimezone(UTC),
        checked_external=crawl.plan.options.check_external,
    )
    states = [FindingState.CURRENT, FindingState.UNSEEN]
    if stored := audits.latest(connection, crawl.site_id):
        last = Summary.model_validate(stored[1])
        summary.previous_audit_at = last.audited_at
        if stored[0] == crawl.id:
            summary.audited_at, summary.previous_audit_at = last.audited_at, last.previous_audit_at
            states.append(FindingState.FIXED)
    return summary, [part for state in states for part in audits.packed_parts(connection, crawl.site_id, state)]


def _raise_if_nothing_was_read(summary: Summary) -> None:
    """A site behind a password is not a clean one. Pages that are all broken are findings, though."""
    is_read = summary.links or any(status.startswith("2") for status in summary.statuses)
    if summary.pages and not is_read and not summary.sum_of(Severity.ERROR).total:
        answers = ", ".join(f"{count:,} × {status}" for status, count in summary.statuses.items())
        raise SiteError(f"no page could be read, so nothing was checked ({answers})", retryable=False)


def _unmet_needs(
    tables: Tables, crawl: CrawlRecord, cut_short: Sequence[str], has_all_sitemaps: bool, has_many_unread: bool
) -> dict[Need, str]:
    """Return the reason for each need that this crawl does not meet."""
    assert crawl.scope is not None
    unmet = {}
    if cut_short:
        unmet[Need.LINKS] = "The crawl was cut short."
    elif Filters(crawl.plan).filters_pages or "/" not in (crawl.scope.sections or ["/"]):
        unmet[Need.LINKS] = "Only a part of the site was crawled, and the rest may have more links."
    elif has_many_unread:
        unmet[Need.LINKS] = "Some pages could not be read, and they may have more links."
    if not has_all_sitemaps:
        unmet[Need.SITEMAPS] = "The sitemaps were not read in full."
    elif not tables.execute("FROM entries LIMIT 1"):
        unmet[Need.SITEMAPS] = "No sitemap lists any page."
    return unmet


def _has_all_sitemaps(tables: Tables, crawl: CrawlRecord) -> bool:
    """Return whether a page that has no entry is in no sitemap. A scope has no section if sitemaps were skipped."""
    assert crawl.scope is not None
    unread = tables.execute(
        """FROM sitemap_files WHERE coalesce(sitemap_type, '') NOT IN ('rss', 'atom')
        AND (status <> 'completed' OR (error IS NOT NULL AND error_kind IS NULL)) LIMIT 1"""
    )
    return bool(crawl.scope.sections) and not crawl.plan.options.since and not unread


def _has_many_unread(tables: Tables) -> bool:
    [(unread, pages)] = tables.execute(f"SELECT count(*) FILTER ({_IS_UNCLEAR}), count(*) FROM responses WHERE is_page")
    return bool(unread > _MAX_UNREAD_SHARE * pages)


def _unclear_answers(tables: Tables) -> list[str]:
    [(count, url, error)] = tables.execute(
        f"SELECT count(*), min(url), arg_min(error, url) FROM urls WHERE NOT is_broken AND ({_IS_UNCLEAR})"
    )
    if count == 1:
        return [f"One URL could not be read, and was not judged: {url} ({error})."]
    return [f"{count:,} URLs could not be read, and were not judged, such as {url} ({error})."] if count else []


def _add_figures(tables: Tables, summary: Summary) -> None:
    requested = "FROM responses WHERE is_page AND is_requested"
    statuses = tables.execute(
        f"""SELECT CASE
            WHEN redirect_status < 300 THEN 'refresh'
            WHEN redirect_status IS NOT NULL THEN redirect_status::TEXT
            WHEN error_kind <> 'http' THEN error_kind
            WHEN http_status = 304 THEN '200'
            ELSE coalesce(http_status::TEXT, error_kind)
        END, count(*) {requested} GROUP BY 1 ORDER BY 1"""
    )
    summary.statuses = dict(statuses)
    summary.pages = sum(summary.statuses.values())
    summary.links = tables.link_count
    [(summary.targets,)] = tables.execute("SELECT count(*) FROM responses WHERE NOT is_page")

    depths = dict(tables.execute("SELECT depth, count(*) FROM pages LEFT JOIN depths USING (id) GROUP BY depth"))
    summary.unreached = depths.pop(None, 0)
    summary.depths = [depths.get(depth, 0) for depth in range(max(depths, default=-1) + 1)]

    times = tables.execute(f"SELECT response_ms {requested} AND response_ms IS NOT NULL")
    buckets = Counter(bisect_left(_RESPONSE_MS_BOUNDS, milliseconds) for (milliseconds,) in times)
    summary.response_ms = [(bound, buckets[number]) for number, bound in enumerate((*_RESPONSE_MS_BOUNDS, None))]


def _run_checks(tables: Tables, plan: Plan, unmet: dict[Need, str], summary: Summary) -> Iterator[audits.PackedPart]:
    """Yield the findings in each state, and add each check's counts, or why it is left out, to the summary."""
    had_findings = {name for (name,) in tables.execute('SELECT DISTINCT "check" FROM previous')}
    for check in CHECKS:
        reason = next((unmet[need] for need in check.needs if need in unmet), None)
        rules = [rule for rule in plan.settings.audit.ignore if rule.check == check.name]
        [(found,)] = tables.execute(
            f"""CREATE OR REPLACE TABLE found AS SELECT url, related_url::TEXT AS related_url, detail::TEXT AS detail
            FROM ({check.query.sql}) AS query (url, related_url, detail) WHERE {reason is None}"""
        )
        counts = Counts()
        if found or check.name in had_findings:
            _compare(tables, check, summary.audited_at, has_run=reason is None)
            summary.ignored += _ignore(tables, rules, plan) if rules else 0
            counts = _count(tables, is_first=summary.previous_audit_at is None)
            yield from _packed(tables, check)
        if not all(rule.paths for rule in rules):
            summary.left_out[check.name] = "It is in audit.ignore."
        elif reason:
            summary.left_out[check.name] = reason
        else:
            summary.counts[check.name] = counts


def _compare(tables: Tables, check: Check, audited_at: datetime, *, has_run: bool) -> None:
    """Make `findings` of `found` and of the previous findings. A page keeps its finding when, say, its twin changes."""
    is_same = "old.url = found.url" + (" AND old.related_url = found.related_url" if check.is_grouped else "")
    tables.execute(
        f"""CREATE OR REPLACE TABLE findings AS
        WITH old AS NOT MATERIALIZED (FROM previous WHERE "check" = $1)
        SELECT found.*, coalesce(old.first_seen_at, $2) AS first_seen_at,
            coalesce(old.first_seen_at = $2, true) AS is_new, 'current' AS state
        FROM found LEFT JOIN old ON {is_same}
        UNION ALL
        SELECT old.url, old.related_url, old.detail, old.first_seen_at, old.first_seen_at = $2,
            if({has_run} AND ({check.query.fixed_if}), 'fixed', 'unseen') AS state
        FROM old ANTI JOIN found ON {is_same}
        JOIN urls AS page ON page.id = old.page LEFT JOIN urls AS related ON related.id = old.related""",
        check.name,
        audited_at.replace(tzinfo=None),
    )
    tables.execute("DELETE FROM findings WHERE is_new AND state = 'fixed'")  # found earlier in this same audit
    tables.execute("DROP TABLE found")


def _ignore(tables: Tables, rules: Sequence[Ignored], plan: Plan) -> int:
    """Hide findings, and return how many were current. They keep their `first_seen_at` for when they return."""
    patterns = [pattern for rule in rules for pattern in rule.paths or [""]]
    search = pattern_search(plan.is_untrusted)
    pages = (url for (url,) in tables.execute("SELECT DISTINCT url FROM findings"))
    ignored = [url for url in pages if urls.matches(patterns, urls.split(url).path, search)]
    tables.execute("CREATE OR REPLACE TABLE ignored (url TEXT)")
    tables.insert("ignored", {"url": ignored})
    tables.execute("DELETE FROM findings WHERE state = 'fixed' AND url IN (FROM ignored)")
    [(count,)] = tables.execute(
        "UPDATE findings SET state = 'unseen' WHERE state = 'current' AND url IN (FROM ignored)"
    )
    return int(count)


def _count(tables: Tables, *, is_first: bool) -> Counts:
    [(total, new, fixed)] = tables.execute(
        """SELECT count(*) FILTER (state = 'current'), count(*) FILTER (state = 'current' AND is_new),
        count(*) FILTER (state = 'fixed') FROM findings"""
    )
    return Counts(total=total, new=0 if is_first else new, fixed=fixed)


def _packed(tables: Tables, check: Check) -> Iterator[audits.PackedPart]:
    for (state,) in tables.execute("SELECT DISTINCT state FROM findings"):
        for part in tables.parts(
            f"""SELECT '{check.name}' AS "check", '{check.severity}' AS severity, * EXCLUDE (is_new, state)
            FROM findings WHERE state = '{state}' ORDER BY related_url, url"""
        ):
            yield audits.pack(FindingState(state), part)
