"""Turns a page into its main content: text, Markdown and chunks, all from one choice of what that is."""

import hashlib
from dataclasses import dataclass

import turbohtml

from lexicon_pipelines.extract.chunks import to_chunks
from lexicon_pipelines.extract.main_content import apply_selectors, choose_content
from lexicon_pipelines.extract.markdown import Section, prepare, to_sections, to_text
from lexicon_pipelines.extract.markup import limit_attributes
from lexicon_pipelines.extract.page import Page, Values
from lexicon_pipelines.extract.simhash import MainText
from lexicon_pipelines.extract.similarity import fingerprint
from lexicon_pipelines.extract.tokens import count_words


@dataclass(frozen=True)
class Content:
    """Holds a page's main content. Both are None for a page without any."""

    text: str | None
    markdown: str | None


def read_content(page: Page) -> Content:
    return Content(page.cached(_text) or None, _markdown(page))


def text_values(page: Page) -> Values:
    if not (text := page.cached(_text)):
        return {"text": None, "word_count": 0}
    return {"text": MainText(text, fingerprint(text)), "word_count": count_words(text)}


def markdown_values(page: Page) -> Values:
    markdown = _markdown(page)
    digest = hashlib.blake2b(markdown.encode(), digest_size=12).digest() if markdown else None
    return {"markdown": markdown, "markdown_digest": digest}


def chunk_values(page: Page) -> Values:
    return {"chunks": to_chunks(page.requested_url, page.cached(_sections), page.options.content.max_chunk_chars)}


def _markdown(page: Page) -> str | None:
    return "\n\n".join(section.markdown for section in page.cached(_sections)) or None


def _root(page: Page) -> turbohtml.Element | None:
    document = turbohtml.parse(limit_attributes(page.utf8).decode("utf-8", "replace"), positions=False)
    is_selected = apply_selectors(document, page.options.content.selector, page.options.content.exclude)
    prepare(document)
    return choose_content(document, page.url, detect=not is_selected)


def _text(page: Page) -> str:
    root = page.cached(_root)
    return "" if root is None else to_text(root)


def _sections(page: Page) -> list[Section]:
    has_text = page.cached(_text)  # first, since `to_sections` may change the tree
    root = page.cached(_root)
    return to_sections(root, page) if has_text and root is not None else []
