"""Sets the sizes above which Lexicon refuses an input. docs/limits.md explains them to users."""

MEGABYTE = 1024 * 1024

MAX_PAGE_BYTES = 25 * MEGABYTE
MAX_SITEMAP_BYTES = 100 * MEGABYTE  # twice what the sitemaps protocol allows
LARGE_PAGE_BYTES = 2 * MEGABYTE  # not refused, but never extracted in the event loop
MAX_DOCUMENT_BYTES = 100 * MEGABYTE
MAX_PDF_PAGES = 10_000
MAX_PDF_CHARS = 1_000_000  # not refused, but cut
MAX_PDF_SECONDS = 20  # of CPU time, so that a busy machine fails no file
MAX_PDF_MEMORY_BYTES = 400 * MEGABYTE
MAX_ROBOTS_BYTES = 512 * 1024  # RFC 9309 asks for at least 500 KiB
MAX_API_BODY_BYTES = MEGABYTE
MAX_LIST_BYTES = 100 * MEGABYTE  # of a list of targets or URLs, and of a workbook once it is unpacked
MAX_LIST_LINES = 1_000_000
MAX_LIST_CELLS = 5_000_000
MAX_URL_BYTES = 8 * 1024
MAX_INDEX_DEPTH = 10
MAX_REDIRECTS = 10
DEFAULT_CHUNK_CHARS = 2000
