"""Lists the audit's checks. The queries, the report and docs/audit.md all come from this list."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTICE = "notice"


@dataclass(frozen=True)
class Check:
    name: str
    severity: Severity
    title: str
    why: str = ""  # it matters
    fix: str = ""
    related: str = ""  # what `related_url` is, as a column's heading
    is_grouped: bool = False  # findings with one `related_url` have one cause, such as a link in a shared footer


CHECKS = [
    Check("broken_link", Severity.ERROR, "Broken links", related="Target", is_grouped=True),
    Check("broken_image", Severity.ERROR, "Broken images", related="Target", is_grouped=True),
    Check("sitemap_url_broken", Severity.ERROR, "Broken URLs in a sitemap"),
    Check("sitemap_url_noindex", Severity.ERROR, "Noindex pages in a sitemap"),
    Check("sitemap_url_blocked", Severity.ERROR, "URLs in a sitemap that robots.txt refuses"),
    Check("sitemap_invalid", Severity.ERROR, "Invalid sitemaps"),
    Check("redirect_loop", Severity.ERROR, "Redirect loops"),
    Check("title_missing", Severity.ERROR, "Pages without a title"),
    Check("canonical_broken", Severity.ERROR, "Broken canonical URLs", related="Target", is_grouped=True),
    Check("hreflang_no_return", Severity.ERROR, "Translations that do not link back"),
    Check("sitemap_url_redirects", Severity.WARNING, "URLs in a sitemap that redirect"),
    Check("sitemap_url_not_canonical", Severity.WARNING, "URLs in a sitemap that are not canonical"),
    Check("not_in_sitemap", Severity.WARNING, "Pages missing from the sitemaps"),
    Check("orphan", Severity.WARNING, "Pages that nothing links to"),
    Check("lastmod_wrong", Severity.WARNING, "Wrong lastmod dates"),
    Check("broken_anchor", Severity.WARNING, "Links to missing anchors", related="Target", is_grouped=True),
    Check("link_to_redirect", Severity.WARNING, "Links to redirects", related="Target", is_grouped=True),
    Check("mixed_content", Severity.WARNING, "Insecure resources on secure pages", related="Target", is_grouped=True),
    Check("redirect_chain", Severity.WARNING, "Redirect chains"),
    Check("title_duplicate", Severity.WARNING, "Duplicate titles"),
    Check("content_duplicate", Severity.WARNING, "Duplicate content"),
    Check("structured_data_invalid", Severity.WARNING, "Invalid structured data"),
    Check("description_missing", Severity.NOTICE, "Pages without a description"),
    Check("description_duplicate", Severity.NOTICE, "Duplicate descriptions"),
    Check("h1_missing", Severity.NOTICE, "Pages without a main heading"),
    Check("deep_page", Severity.NOTICE, "Pages over four clicks deep"),
    Check("slow_page", Severity.NOTICE, "Slow pages"),
]
