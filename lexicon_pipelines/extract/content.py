"""Turns a page into its main content: text, Markdown and chunks, all from one choice of what that is."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import turbohtml

from lexicon_pipelines.base.limits import MAX_PDF_CHARS
from lexicon_pipelines.extract.chunks import to_chunks
from lexicon_pipelines.extract.document import Document
from lexicon_pipelines.extract.main_content import apply_selectors, choose_content
from lexicon_pipelines.extract.markdown import Section, to_sections, to_text
from lexicon_pipelines.extract.page import Page, Values
from lexicon_pipelines.extract.pdf import pages_as_html, read_whole
from lexicon_pipelines.extract.preparing import prepare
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


def main_text(page: Page) -> str:
    return page.cached(_text)


def keep_only_text(page: Page) -> None:
    """Work out the text now, and free its tree."""
    page.cached(_text)
    page.forget(_root)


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
    document = page.take_tree()
    is_selected = apply_selectors(document, page.options.content.selector, page.options.content.exclude)
    prepare(document)
    root = choose_content(document, page.url, detect=not is_selected)
    return root if is_selected or (root and next(root.stripped_strings, None)) else _declared_article(page)


def _declared_article(page: Page) -> turbohtml.Element | None:
    """Return the article of a page that a script draws, if its JSON-LD has that."""
    for article in Document(page).linked_data.articles:
        if isinstance(body := article.get("articleBody"), str):
            paragraphs = [turbohtml.Element("p", children=[turbohtml.Text(line)]) for line in body.splitlines()]
            return turbohtml.Element("div", children=paragraphs)
    return None


def _pdf_roots(page: Page) -> dict[str, turbohtml.Element]:
    """Return the content of each page of a PDF, by the anchor that opens it there."""
    pages = pages_as_html(page.cached(read_whole))
    bodies = {f"page={number}": turbohtml.parse(html, positions=False).find("body") for number, html in pages}
    return {anchor: body for anchor, body in bodies.items() if body is not None}


def _pdf_sections(page: Page) -> Iterator[Section]:
    room = MAX_PDF_CHARS
    for anchor, root in page.cached(_pdf_roots).items():
        for section in to_sections(root, page):
            if len(section.markdown) > room:
                return
            room -= len(section.markdown) + 2
            yield replace(section, anchor=anchor)


def _text(page: Page) -> str:
    if page.is_pdf:
        return "\n".join(filter(None, map(to_text, page.cached(_pdf_roots).values())))[:MAX_PDF_CHARS]
    root = page.cached(_root)
    return "" if root is None else to_text(root)


def _sections(page: Page) -> list[Section]:
    has_text = page.cached(_text)  # first, since `to_sections` may change the tree
    if page.is_pdf:
        return list(_pdf_sections(page))
    root = page.cached(_root)
    return to_sections(root, page) if has_text and root is not None else []
