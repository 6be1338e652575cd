"""Lexicon keeps a fresh table of every page on the domains that you give it.

The names here and in `lexicon_pipelines.definitions` are public, and no other module is. See docs/compatibility.md.
"""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from lexicon_pipelines.base.errors import LexiconError

if TYPE_CHECKING:
    from uuid import UUID

    import pandas

    from lexicon_pipelines.defs.component import LexiconComponent
    from lexicon_pipelines.extract.content import Content
    from lexicon_pipelines.extract.metadata import Metadata, extract_metadata
    from lexicon_pipelines.extract.offers import Product
    from lexicon_pipelines.extract.page import Page
    from lexicon_pipelines.library import crawl
    from lexicon_pipelines.output.updates import ChunkUpdates

__all__ = [
    "LexiconComponent",
    "LexiconError",
    "Metadata",
    "Page",
    "chunk_updates",
    "crawl",
    "extract_content",
    "extract_metadata",
    "extract_products",
    "read_pages",
    "read_table",
]

# These are loaded on first use: Dagster, pandas and SQLAlchemy take seconds, and no process needs them all.
_MODULE_OF = {
    "LexiconComponent": "defs.component",
    "Metadata": "extract.metadata",
    "Page": "extract.page",
    "crawl": "library",
    "extract_metadata": "extract.metadata",
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def extract_content(html: bytes | str, url: str) -> "Content":
    """Return a page's main content, as `.text` and `.markdown`. Its links are resolved against `url`."""
    from lexicon_pipelines.extract.content import read_content
    from lexicon_pipelines.extract.page import Page

    return read_content(Page.of(html, url))


def extract_products(html: bytes | str, url: str) -> "list[Product]":
    """Return each variant or offer of a page's own product, the main one first, with the columns of `products`."""
    from lexicon_pipelines.extract.page import Page
    from lexicon_pipelines.extract.products import find_products

    return find_products(Page.of(html, url))


def read_pages(domain: str | None = None, *, out: str | Path | None = None) -> "pandas.DataFrame":
    """Return one site's rows, or every site's, with `fields` as dicts and `tags` as lists.

    They are read from `out`, or else from LEXICON_OUTPUT_URL, or else from where each site was written last.
    `out` is a folder, or an s3:// or gs:// URL: OUT, OUT/pages or OUT/pages/domain=KEY.
    A folder that is not there gives a warning, and a `domain` that has no pages an error.
    """
    from lexicon_pipelines.config.environment import Environment
    from lexicon_pipelines.output.reading import read_frame

    return read_frame(Environment.read(), domain, out)


def read_table(table: str, domain: str | None = None, *, out: str | Path | None = None) -> "pandas.DataFrame":
    """Return one site's rows of a table such as "chunks", or every site's.

    It finds them as `read_pages` does, but a folder or a table that is not there is an error.
    """
    from lexicon_pipelines.config.environment import Environment
    from lexicon_pipelines.output import reading

    return reading.read_table(Environment.read(), table, domain, out)


def chunk_updates(
    known_ids: "Iterable[str | UUID]", domain: str | None = None, *, out: str | Path | None = None
) -> "ChunkUpdates":
    """Compare the chunk ids that an index holds with one site's chunks, or every site's.

    `.add` has the rows of `chunks` that the index lacks, and `.remove` the ids to delete from it. A chunk is removed
    only if its page is gone or has been read again. `.unknown` has the ids whose pages are in none of these sites.
    Files that are missing are an error. See docs/chunks.md.
    """
    from lexicon_pipelines.config.environment import Environment
    from lexicon_pipelines.output.updates import find_updates

    return find_updates(Environment.read(), known_ids, domain, out)
