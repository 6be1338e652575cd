"""The list of extractors, which every command uses. Extraction processes import this, so it has to stay light."""

import re
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lexicon_pipelines.base.compression import try_fast_gunzip
from lexicon_pipelines.base.errors import PdfError
from lexicon_pipelines.base.interleaving import Resumable, complete
from lexicon_pipelines.base.limits import LARGE_PAGE_BYTES
from lexicon_pipelines.extract.error_pages import ErrorPage, find_error_page
from lexicon_pipelines.extract.link_table import find_links, pack
from lexicon_pipelines.extract.links import links_to_follow
from lexicon_pipelines.extract.metadata import DECLARED_COLUMNS, find_metadata_in_turns
from lexicon_pipelines.extract.page import ExtractFunction, ExtractOptions, Page, Values

if TYPE_CHECKING:
    from lexicon_pipelines.config.settings import SiteSettings

_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<")
_MAX_INTERLEAVED_BYTES = 512 * 1024
_MAX_INTERLEAVED_JSON_LD_BYTES = 64 * 1024  # as Python objects, it can take thirty times as much


@dataclass(frozen=True)
class Extractor:
    """Names a function from a page to values. The function runs in another process, so it must be importable.

    Each key of its result names a column of `pages` or another table, whose value is a list of rows. `fields` is merged
    with that of the other extractors. `sources`, `text`, `markdown`, `links_to_follow`, `documents` and `facts` are
    taken.
    """

    name: str
    extract: ExtractFunction
    version: int = 1  # raise it to have every page fetched and extracted again
    columns: tuple[str, ...] = ()  # of `pages`, beyond those that every release has
    enabled_by: "Callable[[SiteSettings], object] | None" = None  # with None, it is always on
    reads_json: bool = False  # it also runs on the responses of a workflow's API steps
    is_slow: bool = False  # it never runs in the event loop
    in_audits: bool = False  # an audit runs it, whatever the settings


def _metadata(page: Page) -> Resumable[Values]:
    if not page.is_pdf:
        return vars((yield from find_metadata_in_turns(page)))
    from lexicon_pipelines.extract.pdf import find_pdf_metadata, read_start, read_whole  # most crawls read no PDF

    return vars(find_pdf_metadata(page, page.cached(read_whole if _text in page.options.extractors else read_start)))


def _text(page: Page) -> Resumable[Values]:
    from lexicon_pipelines.extract.content import keep_only_text, text_values  # slow to load, like the two below

    if not (page.is_pdf or _markdown in page.options.extractors):  # or the group would hold a tree for each page
        keep_only_text(page)
        yield
    return text_values(page)


def _markdown(page: Page) -> Values:
    from lexicon_pipelines.extract.content import markdown_values

    return markdown_values(page)


def _chunks(page: Page) -> Values:
    from lexicon_pipelines.extract.content import chunk_values

    return chunk_values(page)


def _products(page: Page) -> Values:
    from lexicon_pipelines.extract.products import find_products

    found = ({**vars(product), "position": position} for position, product in enumerate(find_products(page)))
    return {"products": [{name: value for name, value in row.items() if name != "url"} for row in found]}


def _structured_data(page: Page) -> Values:
    from lexicon_pipelines.extract.structured_data import find_structured_data

    return {"structured_data": find_structured_data(page)}


def _links(page: Page) -> Values:
    return {"links_to_follow": links_to_follow(page)}


def _link_table(page: Page) -> Values:
    links = find_links(page)
    return {"links": {"rows": len(links), "packed": pack(links)} if links else None}


def _facts(page: Page) -> Values:
    from lexicon_pipelines.extract.facts import find_facts

    return {} if page.is_pdf else {"facts": find_facts(page)}


def _documents(page: Page) -> Values:
    return {"documents": page.urls_of(page.options.documents)} if page.options.documents else {}


EXTRACTORS = [
    Extractor("metadata", _metadata, columns=DECLARED_COLUMNS, reads_json=True),
    Extractor("text", _text, columns=("word_count",), enabled_by=lambda site: site.has_text),
    Extractor("markdown", _markdown, columns=("markdown_digest",), enabled_by=lambda site: site.has_markdown),
    Extractor("chunks", _chunks, enabled_by=lambda site: site.chunks),
    Extractor("products", _products, enabled_by=lambda site: site.products),
    Extractor(
        "structured_data", _structured_data, columns=("structured_data",), enabled_by=lambda site: site.structured_data
    ),
    Extractor("links", _links, enabled_by=lambda site: site.follow_links and not site.steps, in_audits=True),
    Extractor("link_table", _link_table, enabled_by=lambda site: site.links, in_audits=True),
    Extractor("facts", _facts, enabled_by=lambda site: False, in_audits=True),
    Extractor("documents", _documents, reads_json=True),
]


def run_extractors(body: bytes, url: str, headers: Mapping[str, str], options: ExtractOptions) -> Values:
    """Return the values of all extractors. Where two return the same key, the later one wins.

    The body is HTML, JSON or a PDF. A PDF that cannot be read raises `PdfError`.
    """
    return complete(_values_of(Page(body, url, headers, options)))


def extract_response(
    body: bytes, url: str, headers: Mapping[str, str], options: ExtractOptions, requested_url: str
) -> Resumable[Values | ErrorPage]:
    """Run the extractors, unless the body is not the page that was requested, or is a PDF that cannot be read."""
    extraction = _values_or_error(Page(body, url, headers, options, requested_url), requested_url)
    # Pages that take turns are all in memory at once, which is too much for large ones and for the trees of rules.
    if len(body) > _MAX_INTERLEAVED_BYTES or options.rules:
        return complete(extraction)
    return (yield from extraction)


def extract_gzipped_response(
    body: bytes, url: str, headers: Mapping[str, str], options: ExtractOptions, requested_url: str
) -> Resumable[Values | ErrorPage | None]:
    """Return None unless the body unpacks to ordinary HTML. The caller then looks at it more closely."""
    html = try_fast_gunzip(body, LARGE_PAGE_BYTES)
    if not (html and _MARKUP.match(html)):
        return None
    return (yield from extract_response(html, url, headers, options, requested_url))


def _values_or_error(page: Page, requested_url: str) -> Resumable[Values | ErrorPage]:
    yield
    is_html = not (page.options.is_json or page.is_pdf)
    json_ld_bytes = sum(map(len, page.markup.json_ld)) if is_html else 0  # the scan gets a turn of its own
    yield
    if is_html and (error_page := find_error_page(page, requested_url)):
        return error_page
    yield
    if json_ld_bytes > _MAX_INTERLEAVED_JSON_LD_BYTES:
        return complete(_values_of(page))
    try:
        return (yield from _values_of(page))
    except PdfError as error:
        return ErrorPage(error.kind, str(error))


def _values_of(page: Page) -> Resumable[Values]:
    values: Values = {"fields": {}}
    for extract in page.options.extractors:
        found = extract(page)
        if isinstance(found, Generator):
            found = yield from found
        values |= found | {"fields": values["fields"] | found.get("fields", {})}
    return values
