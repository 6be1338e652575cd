"""Defines the tables that the checks read, in DuckDB's SQL. A URL has one `id`, however it is spelled."""

from lexicon_pipelines.base.limits import MEGABYTE
from lexicon_pipelines.extract.words.pagination import OFFSET_PARAMETERS, PAGE_PARAMETERS

_PAGE_WORDS = "|".join(word for word in PAGE_PARAMETERS if word != "p")  # which as often numbers posts or products
_FURTHER_PAGE = rf"(?i)[?&]({_PAGE_WORDS}|{'|'.join(OFFSET_PARAMETERS)})=\d+(&|$)|/({_PAGE_WORDS})[/_-]?\d+(/|\.|\?|$)"
_ACTION = r"(?i)[/?&_.-](log-?(out|off)|sign[_-]?out|(set|switch|change)?(lang|language|locale|currency))\b"

# These are filled from the database.
INPUTS = """
CREATE TABLE names (id INT, url TEXT, is_own BOOL, is_in_scope BOOL);
CREATE TABLE responses (
    id INT, final INT, is_page BOOL, is_requested BOOL, redirects INT, redirect_status INT, http_status INT,
    error TEXT, error_kind TEXT, noindex BOOL, response_ms DOUBLE
);
CREATE TABLE html (
    id INT, final INT, row_id BIGINT, canonical INT, original INT, title TEXT, description TEXT, language TEXT,
    noindex BOOL, response_ms DOUBLE, has_anchors BOOL, insecure_urls TEXT[], has_h1 BOOL, has_description BOOL,
    description_digest BLOB, structured_data_error TEXT, content_digest BLOB, is_lastmod_stale BOOL
);
CREATE TABLE entries (id INT, sitemap_url TEXT, lastmod TIMESTAMP);
CREATE TABLE sitemap_files (
    url TEXT, sitemap_type TEXT, discovery_method TEXT, status TEXT, error TEXT, error_kind TEXT, url_count BIGINT,
    size_bytes BIGINT
);
CREATE TABLE links (page INT, target INT, fragment TEXT, kind TEXT, text TEXT, hreflang TEXT);
CREATE TABLE anchors (page INT, name UBIGINT);
CREATE TABLE depths (id INT, depth INT);
CREATE TABLE previous (
    "check" TEXT, url TEXT, related_url TEXT, detail TEXT, first_seen_at TIMESTAMP, page INT, related INT
);

-- Not what may be meant for a crawler or a stranger alone, or may pass in a minute.
CREATE MACRO shows_breakage(kind, status, error) AS coalesce(CASE kind
    WHEN 'soft_404' THEN true
    WHEN 'http' THEN NOT starts_with(error, 'cannot read ') AND (  -- which is said of robots.txt
        status IN (500, 502, 504)
        OR status BETWEEN 400 AND 499 AND status NOT IN (401, 402, 403, 407, 408, 416, 425, 429, 451))
    WHEN 'dns' THEN NOT regexp_matches(error, 'no answer in|Temporary failure|Try again')
    WHEN 'connection' THEN ends_with(error, 'Connection refused') AND NOT contains(error, 'the proxy')
END, false);
CREATE MACRO shows_loop(kind, error) AS coalesce(
    kind = 'redirect' AND regexp_matches(error, '^(a redirect loop|more than the limit)'), false);
CREATE MACRO origin(url) AS regexp_extract(url, '^[^/]*//[^/]*');
CREATE MACRO host(url) AS regexp_extract(url, '//(?:www\\.)?([^/]*)', 1);
CREATE MACRO link_text(text) AS coalesce(' (“' || text || '”)', '');

-- GitHub, and sites that show its Markdown, prefix each id and scroll to it by script.
CREATE MACRO anchor_key(name) AS hash(replace(coalesce(try(url_decode(name)), name), 'user-content-', ''));
-- The others are for the browser or for scripts: routes, state, text fragments, lines of code and placeholders.
CREATE MACRO names_an_element(fragment) AS
    NOT regexp_matches(fragment, '(?i)[/=?&!]|^(top|0|_|#+|no(ne|go|p|link)|null|void.*|javascript.*|L\\d+-L?\\d+)$');
"""

# A page that is reached only through a redirect has no row of its own, so the redirect's row stands for it.
READ_PAGES = """
CREATE TABLE read_pages AS
SELECT html.final AS id, names.url, html.id <> html.final AS is_redirected, html.* EXCLUDE (id, final)
FROM html JOIN names ON names.id = html.final
WHERE html.id = html.final OR names.is_in_scope
QUALIFY row_number() OVER (PARTITION BY html.final ORDER BY html.id <> html.final, row_id) = 1
"""

VIEWS = f"""
-- Every URL that this audit or the one before has met, with what a request for it has shown.
CREATE TABLE urls AS
WITH best AS (
    FROM responses QUALIFY row_number() OVER (PARTITION BY id ORDER BY is_requested IS TRUE DESC, is_page DESC) = 1
), joined AS (
    SELECT names.*, best.* EXCLUDE (id, final), entries.sitemap_url, entries.lastmod,
        best.id IS NOT NULL AS is_settled, ending.id AS final, ending.url AS final_url, ending.is_own AS ends_on_site
    FROM names LEFT JOIN best USING (id) LEFT JOIN entries USING (id)
    JOIN names AS ending ON ending.id = coalesce(best.final, names.id)
), answering AS (
    SELECT DISTINCT origin(url) AS origin FROM joined WHERE http_status IS NOT NULL
), judged AS (
    SELECT *,
        shows_loop(error_kind, error) AS is_loop,
        final <> id AND NOT is_loop AND error_kind IS DISTINCT FROM 'bot_wall' AS has_moved,
        coalesce(redirect_status IN (302, 303, 307), false) AS is_temporary,
        coalesce(http_status < 400 AND (error IS NULL OR regexp_matches(error_kind, '^(pdf_|too_large|extraction)')),
            false) AS is_working,
        shows_breakage(error_kind, http_status, error)
            -- A host that has answered other requests was only down for a moment. A redirect may have led to another.
            AND NOT (error_kind IN ('dns', 'connection') AND origin(url) IN (SELECT origin FROM answering)
                AND contains(origin(url), regexp_extract(error, '(?:the host|connect to) (\\S+?)(?::80|:443)?: ', 1)))
            -- Logging out rightly leads to the home page, and so may a checkout while the basket is empty.
            AND NOT (error_kind = 'soft_404' AND contains(error, 'the home page') AND (regexp_matches(url, '{_ACTION}')
                OR is_temporary AND sitemap_url IS NULL AND id NOT IN (SELECT target FROM links WHERE kind <> 'a')))
            AS is_broken,
        -- It has left the site: nothing lists it or links to it any more.
        getvariable('saw_everything') AND is_in_scope AND NOT is_settled AND sitemap_url IS NULL
            AND id NOT IN (SELECT DISTINCT target FROM links) AS is_absent
    FROM joined
)
SELECT *,
    -- A redirect to a home page passes for a soft 404, but it may be meant so, and is then still a detour.
    has_moved AND (is_working OR (is_broken AND contains(error, 'the home page'))) AND is_own AND ends_on_site
        AS is_detour,
    is_working OR is_broken OR is_loop OR is_absent AS is_status_known,
    -- What it has, or that it has nothing. A server error only hides a page.
    coalesce(
        is_absent OR id IN (SELECT id FROM read_pages) OR (is_page AND error IS NULL) OR (has_moved AND is_working)
            OR (is_broken AND http_status < 500),
        false) AS is_known
FROM judged;

CREATE TABLE translations AS
SELECT page, target, final, lower(hreflang) AS hreflang FROM links JOIN urls ON urls.id = target
WHERE kind = 'hreflang';

-- The site's HTML pages that were read, each once. A page's translations are of its `family`.
CREATE TABLE pages AS
WITH pairs AS (
    SELECT page, final FROM translations WHERE hreflang <> 'x-default'
    UNION SELECT final, page FROM translations WHERE hreflang <> 'x-default'
), families AS (
    SELECT page AS id, min(final) AS family FROM pairs GROUP BY page
)
SELECT page.*, least(page.id, families.family) AS family,
    coalesce(hex(original.content_digest), original.id::TEXT, hex(page.content_digest), page.id::TEXT) AS content_key,
    regexp_matches(page.url, '{_FURTHER_PAGE}') AS is_further_page
FROM read_pages AS page LEFT JOIN families USING (id) LEFT JOIN read_pages AS original ON original.id = page.original;

CREATE VIEW indexable AS FROM pages WHERE NOT noindex AND coalesce(canonical, id) = id;

-- These include the pages of a preview, whose canonical URLs are on the live site.
CREATE VIEW originals AS FROM pages
WHERE NOT noindex AND (coalesce(canonical, id) = id OR canonical NOT IN (SELECT id FROM pages));

-- The pages that sitemaps list. A date alone may be a day ahead of UTC.
CREATE VIEW listed AS
SELECT urls.*, pages.canonical, names.url AS canonical_url, pages.is_lastmod_stale,
    lastmod > getvariable('now') + INTERVAL 1 DAY AS is_lastmod_ahead
FROM urls LEFT JOIN pages USING (id) LEFT JOIN names ON names.id = pages.canonical
WHERE sitemap_url IS NOT NULL;

-- The URLs to which another page links. A link also counts for where it redirects to, and for that page's canonical.
CREATE TABLE linked AS
WITH sources AS (
    SELECT final, min(page) AS first, max(page) AS last FROM links JOIN urls ON urls.id = target
    WHERE kind = 'a' AND page <> final GROUP BY final
)
SELECT final AS id FROM sources
UNION SELECT canonical FROM sources JOIN pages ON pages.id = final WHERE canonical <> first OR canonical <> last;

CREATE VIEW sitemaps AS
SELECT *, CASE
    WHEN sitemap_type IN ('rss', 'atom') THEN NULL
    WHEN sitemap_type IS NULL AND discovery_method IN ('well_known_path', 'home_page') THEN NULL  -- a guess
    WHEN error_kind IN ('malformed', 'too_large', 'encoding', 'redirect', 'robots')
        OR shows_breakage(error_kind, try_cast(regexp_extract(error, '^HTTP (\\d+)', 1) AS INT), error) THEN error
    WHEN url_count > 50000 THEN format('it lists {{:,}} URLs, and the limit is 50,000', url_count)
    WHEN size_bytes > {50 * MEGABYTE} THEN format('it has {{:.1f}} MB, and the limit is 50', size_bytes / {MEGABYTE})
END AS defect
FROM sitemap_files;
"""
