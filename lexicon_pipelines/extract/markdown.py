"""Renders chosen content as plain text and as Markdown."""

from dataclasses import dataclass

from turbohtml import Document, Element

from lexicon_pipelines.extract.page import Page


@dataclass(frozen=True)
class Section:
    """Holds the Markdown from one heading up to the next. Joined by empty lines, sections make the page's Markdown."""

    markdown: str  # it begins with the heading's line, if there is a heading
    level: int = 0  # of the heading, from 1 to 6; 0 for what comes before the first, or continues on a PDF's next page
    heading: str = ""  # as plain text
    anchor: str | None = None


def prepare(document: Document) -> None:
    """Rewrite what choosing the content would damage."""


def to_text(root: Element) -> str:
    return root.to_text()


def to_sections(root: Element, page: Page) -> list[Section]:
    return [Section(root.to_markdown())]
