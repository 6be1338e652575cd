"""Lists the audit's checks. The findings, the report and docs/audit-checks.md all come from this list.

The queries read the tables that audit/views.py describes.
"""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple

MAX_CLICKS = 4
SLOW_MS = 2000


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTICE = "notice"


class Need(Enum):
    """Says what a check has to have seen, since it concludes from what is not there."""

    SITEMAPS = auto()  # all of them, in full
    LINKS = auto()  # of the whole site


class Query(NamedTuple):
    sql: str  # selects `url`, `related_url` and `detail`
    # When a finding that `sql` no longer gives is fixed, and not merely out of sight. This is a condition on `old`, the
    # finding, and on the rows of `urls` that it names, `page` and `related`.
    fixed_if: str = "page.is_known"


@dataclass(frozen=True)
class Check:
    name: str
    severity: Severity
    title: str
    finds: str
    why: str  # it matters
    fix: str
    query: Query
    related: str = ""  # what `related_url` is, as a column's heading
    is_grouped: bool = False  # findings with one `related_url` have one cause, such as a link in a shared footer
    needs: tuple[Need, ...] = ()


_IS_UNLINKED = "NOT EXISTS (FROM links WHERE links.page = page.id AND links.target = related.id)"
_STATUS_IS_SEEN = f"page.is_known AND (related.is_status_known OR {_IS_UNLINKED})"
_TARGET_IS_SEEN = f"page.is_known AND (related.is_known OR {_IS_UNLINKED})"


def _links(kind: str, condition: str, detail: str) -> Query:
    """Find the pages that refer to a URL which meets the condition. An aggregate of text could not spill to disk."""
    return Query(
        f"""SELECT page.url, target.url, {detail} || link_text(text)
        FROM links JOIN urls AS page ON page.id = links.page JOIN urls AS target ON target.id = links.target
        WHERE links.rowid IN (
            SELECT min(rowid) FROM links
            WHERE kind = '{kind}' AND target IN (SELECT id FROM urls WHERE {condition}) GROUP BY page, target
        )""",
        _STATUS_IS_SEEN,
    )


def _listed(condition: str, related: str, detail: str) -> Query:
    """Find the entries of sitemaps that meet the condition."""
    return Query(
        f"SELECT url, {related}, {detail} FROM listed WHERE {condition}",
        "if(page.sitemap_url IS NULL, page.is_in_scope AND getvariable('has_all_sitemaps'), page.is_known)",
    )


def _lacking(condition: str) -> Query:
    return Query(f"SELECT url, NULL, NULL FROM originals WHERE {condition}")


def _twins(key: str, detail: str, condition: str = "true") -> Query:
    """Find the indexable pages that share the key with a page other than their own translations."""
    return Query(
        f"""WITH keyed AS (SELECT *, {key} AS key FROM indexable WHERE {condition}),
        firsts AS (SELECT key, min(url) AS url, arg_min(family, url) AS family FROM keyed GROUP BY key),
        seconds AS (
            SELECT key, min(keyed.url) AS url FROM keyed JOIN firsts USING (key)
            WHERE keyed.family <> firsts.family GROUP BY key
        )
        SELECT keyed.url, if(keyed.family = firsts.family, seconds.url, firsts.url), {detail}
        FROM keyed JOIN firsts USING (key) JOIN seconds USING (key)""",
        "page.is_known AND related.is_known",
    )


CHECKS = [
    Check(
        "broken_link",
        Severity.ERROR,
        "Broken links",
        finds="A link whose target is broken.",
        why="Visitors who follow the link reach an error, and search engines waste their visit on it.",
        fix="Correct or remove the link. If the target has moved, redirect its old URL to the new one.",
        query=_links("a", "is_broken", "target.error"),
        related="Target",
        is_grouped=True,
    ),
    Check(
        "broken_image",
        Severity.ERROR,
        "Broken images",
        finds="An image whose URL is broken.",
        why="The page shows a gap or a placeholder where the image should be.",
        fix="Restore the file, or correct or remove the image's URL.",
        query=_links("img", "is_broken", "target.error"),
        related="Target",
        is_grouped=True,
    ),
    Check(
        "sitemap_url_broken",
        Severity.ERROR,
        "Broken URLs in a sitemap",
        finds="A listed URL that is broken.",
        why="The sitemap sends search engines to pages that do not work, and so they trust it less.",
        fix="Restore the page, or take it out of the sitemap.",
        query=_listed("is_broken", "sitemap_url", "error"),
        related="Sitemap",
    ),
    Check(
        "sitemap_url_noindex",
        Severity.ERROR,
        "Noindex pages in a sitemap",
        finds="A listed page with noindex, in a meta tag or in the X-Robots-Tag header.",
        why="The sitemap asks for the page to be indexed and the page forbids it, so it stays out of search results.",
        fix="Remove noindex if the page should be found. Otherwise take it out of the sitemap.",
        query=_listed("noindex AND NOT has_moved", "sitemap_url", "NULL"),
        related="Sitemap",
    ),
    Check(
        "sitemap_url_blocked",
        Severity.ERROR,
        "URLs in a sitemap that robots.txt refuses",
        finds="A listed URL that robots.txt disallows for Lexicon.",
        why="A crawler that may not read a page cannot index what it says.",
        fix="Allow the URL in robots.txt, or take it out of the sitemap.",
        query=_listed("error_kind = 'robots' AND NOT has_moved", "sitemap_url", "NULL"),
        related="Sitemap",
    ),
    Check(
        "sitemap_invalid",
        Severity.ERROR,
        "Invalid sitemaps",
        finds="A sitemap that is broken or malformed, has bad entries, or holds over 50,000 URLs or 50 MB.",
        why="Search engines may drop the whole file, and miss the pages that it lists.",
        fix="Mend the file, or the robots.txt or index that names it. Split a large one into several under an index.",
        query=Query(
            "SELECT url, NULL, defect FROM sitemaps WHERE defect IS NOT NULL",
            "getvariable('has_all_sitemaps') OR old.url IN (SELECT url FROM sitemaps WHERE error IS NULL)",
        ),
    ),
    Check(
        "redirect_loop",
        Severity.ERROR,
        "Redirect loops",
        finds="A URL of the site whose redirects come back to where they were, or do not end after ten.",
        why="Browsers give up and show an error, so nobody reaches the page.",
        fix="Look for two rules that undo each other, such as on a trailing slash, on www or on https.",
        query=Query("SELECT url, NULL, error FROM urls WHERE is_loop AND is_own", "page.is_status_known"),
    ),
    Check(
        "title_missing",
        Severity.ERROR,
        "Pages without a title",
        finds="A page whose title element is missing or empty.",
        why="The title names the page in search results, tabs and bookmarks, and screen readers announce it first.",
        fix="Add a title element that says what this page is about.",
        query=_lacking("title IS NULL"),
    ),
    Check(
        "canonical_broken",
        Severity.ERROR,
        "Broken canonical URLs",
        finds="A page whose canonical URL is broken, redirects or is noindex.",
        why="The page gives up its place in search results to a URL that cannot take it.",
        fix="Name the final URL of a page that works and may be indexed, which is often the page itself.",
        query=Query(
            """SELECT page.url, target.url, CASE
                WHEN target.is_broken OR target.is_loop THEN target.error
                WHEN target.has_moved THEN 'it redirects to ' || target.final_url
                WHEN target.noindex THEN 'it is noindex'
            END AS detail
            FROM pages AS page JOIN urls AS target ON target.id = page.canonical
            WHERE target.id <> page.id AND NOT page.noindex AND detail IS NOT NULL""",
            _STATUS_IS_SEEN,
        ),
        related="Target",
        is_grouped=True,
    ),
    Check(
        "hreflang_no_return",
        Severity.ERROR,
        "Translations that do not link back",
        finds="An hreflang link, other than x-default, whose target is broken or has no hreflang link back.",
        why="Search engines ignore an hreflang link that is not returned, and may show visitors the wrong language.",
        fix="Give every translation the same set of hreflang links, which names each of them.",
        query=Query(
            """SELECT page.url, target.url, coalesce(target.error, 'it has no hreflang link back to this page')
            FROM (SELECT DISTINCT page, target FROM translations WHERE hreflang <> 'x-default') AS link
            JOIN indexable AS page ON page.id = link.page JOIN urls AS target ON target.id = link.target
            ANTI JOIN translations AS back ON back.page = target.final AND back.final = page.id
            WHERE target.is_broken OR (target.final <> page.id AND target.final IN (SELECT id FROM pages))""",
            _TARGET_IS_SEEN,
        ),
        related="Translation",
        is_grouped=True,
    ),
    Check(
        "sitemap_url_redirects",
        Severity.WARNING,
        "URLs in a sitemap that redirect",
        finds="A listed URL that redirects. The home page may do so temporarily, as to the visitor's language.",
        why="Search engines index where a redirect ends, so the sitemap names a URL that they will not show.",
        fix="List the final URL instead.",
        query=_listed(
            "has_moved AND NOT is_broken AND NOT (is_temporary AND url = origin(url) || '/')",
            "final_url",
            "'listed in ' || sitemap_url",
        ),
        related="Redirects to",
    ),
    Check(
        "sitemap_url_not_canonical",
        Severity.WARNING,
        "URLs in a sitemap that are not canonical",
        finds="A listed page whose canonical URL is another.",
        why="The sitemap and the page disagree on which URL to index, so a search engine chooses for itself.",
        fix="List the canonical URL instead, or correct the page's canonical link.",
        query=_listed("canonical <> id AND NOT has_moved", "canonical_url", "'listed in ' || sitemap_url"),
        related="Canonical URL",
    ),
    Check(
        "not_in_sitemap",
        Severity.WARNING,
        "Pages missing from the sitemaps",
        finds="A linked, indexable page that no sitemap lists. A listing's further pages need not be listed.",
        why="Search engines find the page, and its changes, later than they could.",
        fix="Add it to a sitemap. If it should not be found, mark it noindex or give it a canonical URL.",
        query=Query(
            # A subdomain may have sitemaps of its own, which were not looked for.
            """SELECT url, NULL, NULL FROM indexable
            WHERE id IN (SELECT id FROM linked) AND id NOT IN (SELECT final FROM listed) AND NOT is_further_page
                AND host(url) IN (SELECT host(final_url) FROM listed)"""
        ),
        needs=(Need.SITEMAPS,),
    ),
    Check(
        "orphan",
        Severity.WARNING,
        "Pages that nothing links to",
        finds="A listed page to which no other page links, directly or through a redirect or a canonical URL.",
        why="Visitors cannot get to it, and search engines take a page without links to be unimportant.",
        fix="Link to it from a related page, or retire it. If only scripts make its links, audit with --render.",
        query=Query(
            """SELECT url, NULL, 'listed in ' || sitemap_url FROM listed
            WHERE is_working AND NOT has_moved AND id NOT IN (SELECT id FROM linked UNION SELECT id FROM depths)"""
        ),
        needs=(Need.LINKS, Need.SITEMAPS),
    ),
    Check(
        "lastmod_wrong",
        Severity.WARNING,
        "Wrong lastmod dates",
        finds="A lastmod that is over a day in the future, or that stayed as it was while the page's text changed.",
        why="Search engines use lastmod to decide what to read again, and ignore it on a site where it proves wrong.",
        fix="Set lastmod to when the content last changed, or leave it out.",
        query=_listed(
            "is_lastmod_ahead OR (is_lastmod_stale AND lastmod IS NOT NULL AND NOT has_moved)",
            "sitemap_url",
            """strftime(lastmod, '%Y-%m-%d')
                || if(is_lastmod_ahead, ' is in the future', ' has not moved, though the content has changed')""",
        ),
        related="Sitemap",
    ),
    Check(
        "broken_anchor",
        Severity.WARNING,
        "Links to missing anchors",
        finds="A link whose fragment names no element of its target. #top, text fragments and routes are not judged.",
        why="Visitors land at the top of the page, and have to look for the part that they were promised.",
        fix="Correct the fragment, or give the heading its old id back.",
        query=Query(
            """WITH missing AS (
                SELECT link.* FROM (SELECT DISTINCT target, fragment FROM links WHERE kind = 'a') AS link
                JOIN urls ON urls.id = link.target JOIN pages ON pages.id = urls.final
                ANTI JOIN anchors ON anchors.page = pages.id AND anchors.name = anchor_key(fragment)
                WHERE pages.has_anchors AND names_an_element(fragment)
            )
            SELECT page.url, target.url || '#' || fragment, 'no element has this id' || link_text(text)
            FROM links JOIN urls AS page ON page.id = links.page JOIN urls AS target ON target.id = links.target
            WHERE links.rowid IN (
                SELECT min(links.rowid) FROM links SEMI JOIN missing USING (target, fragment)
                WHERE kind = 'a' GROUP BY page, target, fragment
            )""",
            _TARGET_IS_SEEN,
        ),
        related="Target",
        is_grouped=True,
    ),
    Check(
        "link_to_redirect",
        Severity.WARNING,
        "Links to redirects",
        finds="A link to a URL of the site that redirects permanently to another of its URLs.",
        why="Each visit takes a further request, and the link breaks on the day that the redirect is removed.",
        fix="Link to the final URL.",
        query=_links("a", "is_detour AND NOT is_temporary", "'it redirects to ' || target.final_url"),
        related="Target",
        is_grouped=True,
    ),
    Check(
        "mixed_content",
        Severity.WARNING,
        "Insecure resources on secure pages",
        finds="An https page that loads something over http.",
        why="Browsers block such scripts, styles and frames, and show an image only if it is also served over https.",
        fix="Load it over https.",
        query=Query("SELECT DISTINCT url, unnest(insecure_urls), NULL FROM pages"),
        related="Resource",
        is_grouped=True,
    ),
    Check(
        "redirect_chain",
        Severity.WARNING,
        "Redirect chains",
        finds="A URL of the site that takes two redirects or more to reach another of its URLs.",
        why="Each redirect delays the page, and crawlers stop following a long chain.",
        fix="Redirect straight to the final URL.",
        query=Query(
            "SELECT url, final_url, redirects || ' redirects' FROM urls WHERE is_detour AND redirects >= 2",
            "page.is_status_known",
        ),
        related="Ends at",
    ),
    Check(
        "title_duplicate",
        Severity.WARNING,
        "Duplicate titles",
        finds="Indexable pages of one language with the same title, other than a listing's further pages.",
        why="People cannot tell the pages apart in search results or in their tabs.",
        fix="Give each page a title of its own. If they are one page, give them one canonical URL.",
        query=_twins("(title, language)", "title", "title IS NOT NULL AND NOT is_further_page"),
        related="Same as",
    ),
    Check(
        "content_duplicate",
        Severity.WARNING,
        "Duplicate content",
        finds="Indexable pages with the same main text. With the setting content, also those with nearly the same.",
        why="Search engines show only one of them, which may not be the one that you want.",
        fix="Choose one, and redirect the others to it or name it as their canonical URL.",
        query=_twins("content_key", "NULL"),
        related="Same as",
    ),
    Check(
        "structured_data_invalid",
        Severity.WARNING,
        "Invalid structured data",
        finds="A page with a JSON-LD block that is not valid JSON.",
        why="Search engines skip the block, and the page loses its rich results, such as prices and ratings.",
        fix="Write the block with a JSON encoder. A quote that is not escaped and a trailing comma are common causes.",
        query=Query("SELECT url, NULL, structured_data_error AS detail FROM pages WHERE detail IS NOT NULL"),
    ),
    Check(
        "description_missing",
        Severity.NOTICE,
        "Pages without a description",
        finds="A page with no description in a meta tag.",
        why="Search results and link previews show whatever text they find instead.",
        fix="Add a meta description that sums the page up in a sentence or two.",
        query=_lacking("NOT has_description"),
    ),
    Check(
        "description_duplicate",
        Severity.NOTICE,
        "Duplicate descriptions",
        finds="Indexable pages with the same description, other than a listing's further pages.",
        why="A description that fits many pages gives no reason to choose this one.",
        fix="Describe each page in its own words.",
        query=_twins("description_digest", "description", "NOT is_further_page"),
        related="Same as",
    ),
    Check(
        "h1_missing",
        Severity.NOTICE,
        "Pages without a main heading",
        finds="A page with no h1 element.",
        why="The main heading tells readers and search engines what the page is about, and screen readers jump to it.",
        fix="Mark the page's headline up as h1.",
        query=_lacking("NOT has_h1"),
    ),
    Check(
        "deep_page",
        Severity.NOTICE,
        "Pages over four clicks deep",
        finds="An indexable page that is over four clicks from the start, other than a listing's further pages.",
        why="Few visitors get that far, and search engines come by less often.",
        fix="Link to it from a category or a related page that is nearer to the home page.",
        query=Query(
            f"""SELECT url, NULL, depth || ' clicks from the start' FROM indexable JOIN depths USING (id)
            WHERE depth > {MAX_CLICKS} AND NOT is_further_page"""
        ),
        needs=(Need.LINKS,),
    ),
    Check(
        "slow_page",
        Severity.NOTICE,
        "Slow pages",
        finds="A page whose HTML took over two seconds to arrive.",
        why="Nothing shows until the HTML has come, and visitors leave while they wait.",
        fix="Cache the page, or find what the server waits for. This is one measurement, so see whether it repeats.",
        query=Query(
            f"""SELECT url, NULL, format('{{:.1f}} s', response_ms / 1000) FROM pages
            WHERE response_ms > {SLOW_MS} AND NOT is_redirected""",
            "page.is_known AND page.http_status IS DISTINCT FROM 304",  # which is quick however slow the page is
        ),
    ),
]
