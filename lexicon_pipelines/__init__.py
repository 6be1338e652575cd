"""Lexicon keeps a fresh table of every page on the domains that you give it.

The names here and in `lexicon_pipelines.definitions` are public, and no other module is. See docs/compatibility.md.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from lexicon_pipelines.base.errors import LexiconError
from lexicon_pipelines.extract.metadata import Metadata, extract_metadata

if TYPE_CHECKING:
    import pandas

    from lexicon_pipelines.extract.content import Content

__all__ = ["LexiconError", "Metadata", "extract_content", "extract_metadata", "read_pages"]


def extract_content(html: bytes | str, url: str) -> "Content":
    """Return a page's main content, as `.text` and `.markdown`. Its links are resolved against `url`."""
    from lexicon_pipelines.extract.content import read_content
    from lexicon_pipelines.extract.page import Page

    return read_content(Page.of(html, url))


def read_pages(domain: str | None = None, *, out: str | Path | None = None) -> "pandas.DataFrame":
    """Return one site's rows, or every site's, with `fields` as dicts and `tags` as lists.

    They are read from `out`, or else from LEXICON_OUTPUT_URL, or else from where each site was written last.
    `out` is a folder, or an s3:// or gs:// URL: OUT, OUT/pages or OUT/pages/domain=KEY.
    A folder that is not there gives a warning, and a `domain` that has no pages an error.
    """
    # pandas and SQLAlchemy take a second to import, which extraction alone should not pay.
    from lexicon_pipelines.config.environment import Environment
    from lexicon_pipelines.output.reading import read_frame

    return read_frame(Environment.read(), domain, out)
