"""The links of a page that a crawl follows: to other pages, and from a home page to its sitemaps."""

import re
from collections.abc import Mapping
from typing import Any

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.session_ids import without_possible_ids
from lexicon_pipelines.extract.page import FRAMES, Page

_NOFOLLOW = re.compile(r"\bnofollow\b|(^|,)\s*none\s*(,|$)", re.IGNORECASE)
_NOT_A_PAGE = re.compile(
    r"\.(avif|bmp|gif|ico|jpe?g|png|svg|tiff?|webp|css|js|map|woff2?|ttf|avi|flac|m4a|mkv|mov|mp[34]|ogg|wav|webm"
    r"|7z|apk|bz2|dmg|exe|gz|iso|msi|rar|tar|tgz|xz|zip|atom|ics|rss|xml)$",
    re.IGNORECASE,
)
# Of Cloudflare, Imperva, Akamai, Fastly, Sucuri, DDoS-Guard, SiteGround and Vercel. The CDN answers, not the site.
CDN_PATH = re.compile(
    r"/(?:cdn-cgi/|_Incapsula_Resource|akam/[0-9]+/|_sec/cp_challenge/|_fs-ch-|sucuri_cloudproxy_"
    r"|\.well-known/(?:ddos-guard|sgcaptcha|vercel)/|_vercel/)"
)
_LINKS = "//a[@href] | //area[@href] | //link[@href and @rel] | //frame[@src] | //iframe[@src and not(@srcdoc)]"
_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/rdf+xml")
_COMMENTS_URL = re.compile(r"(^|/)comments?(/|\.|$)|[?&]feed=comments|[?&]withcomments=", re.IGNORECASE)
_COMMENTS_TITLE = re.compile(r"\b(comments|commentaires|comentarios|commenti|kommentare?)\b(?!.*»)", re.IGNORECASE)


def links_to_follow(page: Page) -> tuple[str, ...]:
    """Return the links to other pages and the pages in frames, without those marked `nofollow`."""
    if any(map(_NOFOLLOW.search, page.matches("//meta[translate(@name, 'ROBTS', 'robts') = 'robots']/@content"))):
        return ()
    hrefs = dict.fromkeys(map(_href_to_follow, page.matches(_LINKS)))
    return tuple(filter(may_be_page, dict.fromkeys(filter(None, map(page.target_of, hrefs)))))


def may_be_page(url: str) -> bool:
    path = urls.split(without_possible_ids(url) if ";" in url else url).path  # as in logo.png;jsessionid=1
    return not (_NOT_A_PAGE.search(path) or CDN_PATH.match(path))


def belongs_to_cdn(url: str) -> bool:
    """Return whether a CDN has put the link into the page for its own use, such as to hide an email address."""
    return bool(CDN_PATH.match(urls.split(url).path))


def _href_to_follow(link: Any) -> str:
    tag, rel = link.tag, link.get("rel")
    if rel is not None and (_NOFOLLOW.search(rel) or (tag == "link" and "next" not in rel.lower().split())):
        return ""
    return str(link.get("src" if tag in FRAMES else "href"))


def read_links(body: bytes, url: str, headers: Mapping[str, str]) -> tuple[str, ...]:
    return links_to_follow(Page(body, url, headers))


def linked_sitemaps(page: Page) -> list[str]:
    """Return the URLs of `<link rel="sitemap">` tags, then those of feeds other than comment feeds, each once."""
    links = [link for link in page.matches("//link[@rel and @href]") if link.get("href").strip()]
    sitemaps = [link for link in links if "sitemap" in link.get("rel").lower().split()]
    found = (page.resolve(link.get("href")) for link in (*sitemaps, *filter(_is_feed_of_pages, links)))
    return list(dict.fromkeys(filter(None, found)))


def _is_feed_of_pages(link: Any) -> bool:
    is_alternate = "alternate" in link.get("rel").lower().split()
    is_feed = link.get("type", "").strip().lower().startswith(_FEED_TYPES)
    is_of_comments = _COMMENTS_URL.search(link.get("href").strip()) or _COMMENTS_TITLE.search(
        link.get("title", "")[:200]
    )
    return is_alternate and is_feed and not is_of_comments
