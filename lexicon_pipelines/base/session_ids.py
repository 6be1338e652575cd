"""Recognises the session ids that servers write into the links of a visitor who has sent no cookie."""

import re
from collections import Counter
from collections.abc import Container, Sequence

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.patterns import lazy_pattern

# These never name content. In order: servlets, PHP, ASP, Perl, ColdFusion, WebObjects, BroadVision, shops and CMSs.
_SESSION = lazy_pattern(
    r"(?:jsessionid|jservsessionid\w*|phpsess(?:ion)?id|aspsessionid[a-z]*|asp\.net_sessionid|cgisessid|cftoken|wosid"
    r"|bv_sessionid|bv_engineid|oscsid|zenid|xtcsid|modsid|force_sid|cakephp|ci_session|moodlesession|fe_typo_user)"
    r"=[\w.,:!+@%=~-]*",
    re.IGNORECASE,
)
# These may also name a story, a talk at a conference or a search.
_POSSIBLE_SESSION = lazy_pattern(
    r"(?:s(?==[0-9a-f]{32}$)|sid|_?sess(?:ion)?(?:[_-]?id)?)="
    r"(?![a-z]*+(?:19|20)\d\d[a-z]*+$)"  # words and a year
    r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[0-9]*+[a-z])(?=[a-z]*+[0-9])[a-z0-9]{16,})",
    re.IGNORECASE,
)
_FORUM_SESSION = lazy_pattern(r"[?&;]sid=([0-9a-f]{32})(?![^&;])", re.IGNORECASE)  # as phpBB writes it
_MIN_FORUM_PAGES = 3
_PAGE_NUMBER = lazy_pattern(r"[?&;](?:paged?|pg|start|offset)=\d++|/page/\d++", re.IGNORECASE)
_COLDFUSION_ID = lazy_pattern(r"cfid=[\w-]*", re.IGNORECASE)  # a session's only beside CFTOKEN
_ASP_NET_SEGMENT = lazy_pattern(r"/\((?:(?:[ASFX]\([\w-]++\))++|[a-z0-5]{24})\)(?=/|$)")
_HINT = re.compile(r"id=|sess|s=[0-9a-f]{32}|cftoken=|cakephp=|fe_typo_user=|/\(")  # all of the above have one
_PATH_PARAMETER = re.compile(r";([^;/]*)")
_QUERY_PARAMETER = re.compile(r"[?&;]([^&;]*)")


def without_session_id(url: str, known_ids: Container[str] = ()) -> str:
    """Return a resolved URL without its session id. Parameters such as `sid` go only if they hold a known id."""
    if not _HINT.search(url.lower()):
        return url
    is_coldfusion = "cftoken=" in url.lower()

    def unless_session(parameter: re.Match[str]) -> str:
        possible = _POSSIBLE_SESSION.fullmatch(pair := parameter[1])
        is_session = _SESSION.fullmatch(pair) or (is_coldfusion and _COLDFUSION_ID.fullmatch(pair))
        return "" if is_session or (possible and possible[1] in known_ids) else parameter[0]

    origin = urls.split(url).origin
    path, mark, query = url.removeprefix(origin).partition("?")
    path = _PATH_PARAMETER.sub(unless_session, _ASP_NET_SEGMENT.sub("", path)) or "/"
    query = _QUERY_PARAMETER.sub(unless_session, mark + query)
    return origin + path + (query and f"?{query[1:]}")


def may_have_session_id(url: str) -> bool:
    return bool(_HINT.search(url.lower())) and without_possible_ids(url) != url


def without_possible_ids(url: str) -> str:
    """Return the URL without anything that may be a session id, even if it may also name content."""
    return without_session_id(url, _possible_ids(url))


def without_session_ids(links: Sequence[str], known_pages: Container[str] = ()) -> list[str]:
    """Return one page's links without their session id.

    A server writes one id into all of its links. So the value of a parameter such as `sid` is an id only if most links
    to the site have one, it is in links to several pages or to a known one, and no two links differ in it alone.
    A forum shares its site with pages that have no session, so links to three pages are enough for its kind of id.
    """
    with_ids = list(filter(may_have_session_id, links))
    if not with_ids:
        return list(links)
    uses = {(without_possible_ids(url), value) for url in with_ids for value in _possible_ids(url)}
    values_per_page = Counter(page for page, _ in uses)
    # The numbered pages of one story or search share the value that names it.
    pages_per_value = Counter(value for _, value in {(_unnumbered(page), value) for page, value in uses})
    origins = {urls.split(url).origin for url in with_ids}
    if 2 * len(with_ids) > sum(urls.split(url).origin in origins for url in links):
        ids = {value for page, value in uses if pages_per_value[value] > 1 or page in known_pages}
    else:
        forum_ids = {value for url in with_ids for value in _FORUM_SESSION.findall(url)}
        ids = {value for value in forum_ids if pages_per_value[value] >= _MIN_FORUM_PAGES}
    ids -= {value for page, value in uses if values_per_page[page] > 1}
    return [without_session_id(url, ids) for url in links]


def _unnumbered(url: str) -> str:
    return _PAGE_NUMBER.sub("", url).replace("?", "&")  # the number may have been the first parameter


def _possible_ids(url: str) -> set[str]:
    path, mark, query = url.partition("?")
    pairs = _PATH_PARAMETER.findall(path) + _QUERY_PARAMETER.findall(mark + query)
    return {found[1] for found in map(_POSSIBLE_SESSION.fullmatch, pairs) if found}
