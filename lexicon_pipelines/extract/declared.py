"""Finds what a page declares for link previews and search engines: its social title, image, site, section and tags."""

import re
from collections.abc import Iterable, Iterator

from lexicon_pipelines.extract.document import Document, Found

_IMAGE_TAGS = ("og:image", "og:image:secure:url", "og:image:url", "twitter:image", "twitter:image:src")
_SECTION_TAGS = ("itemprop:articlesection", "parsely-section", "section")
_KEYWORD_TAGS = (
    *("news:keywords", "keywords", "itemprop:keywords", "citation:keywords"),
    *("parsely-tags", "sailthru:tags", "dc:subject", "dcterms:subject"),
)
_KEYWORD_SEPARATOR = re.compile("[,;，；、،]")
_MAX_TAGS = 50
_MAX_TAG_CHARS = 100  # a longer one is a sentence, or a list without separators


def find_social_title(document: Document) -> Found[str] | None:
    return document.first_meta("og:title", "twitter:title")


def find_site_name(document: Document) -> Found[str] | None:
    data = document.linked_data
    return (
        document.first_meta("og:site:name")
        or first_in_json_ld(data.values("name", data.websites))
        or document.first_meta("application-name")
        or first_in_json_ld(data.values("publisher"))
    )


def find_section(document: Document) -> Found[str] | None:
    return (
        document.first_meta("article:section", "og:article:section")
        or first_in_json_ld(document.linked_data.values("articleSection"))
        or document.first_meta(*_SECTION_TAGS)
    )


def image_references(document: Document) -> Iterator[Found[str]]:
    """Yield the addresses of the page's image as they are written, the most trusted first."""
    yield from document.meta(*_IMAGE_TAGS)
    yield from (Found(reference, "json-ld") for reference in document.linked_data.images())
    yield from document.meta("itemprop:image", "thumbnail")


def find_tags(document: Document) -> Found[list[str]] | None:
    """Return the tags of the first source that has any. Sources are not merged, since they repeat each other."""
    for texts, source in _tag_lists(document):
        if tags := to_tags(texts):
            return Found(tags, source)
    return None


def to_tags(texts: list[str]) -> list[str]:
    # One value is a list in itself. Among several, a comma is part of a tag, as in "Portland, Oregon".
    if len(texts) == 1:
        texts = _KEYWORD_SEPARATOR.split(texts[0])
    unique: dict[str, str] = {}
    for tag in map(str.strip, texts):
        if 0 < len(tag) <= _MAX_TAG_CHARS:
            unique.setdefault(tag.casefold(), tag)
    return list(unique.values())[:_MAX_TAGS]


def _tag_lists(document: Document) -> Iterator[Found[list[str]]]:
    names, data = document.meta_names, document.linked_data
    for name in ("article:tag", "og:article:tag", "video:tag", "og:video:tag", "book:tag"):
        if name in names:
            yield Found([found.value for found in document.meta(name)], "opengraph")
    for entity in data.articles + data.pages:
        if "keywords" in entity:
            yield Found(data.texts(entity, "keywords"), "json-ld")
    for name in _KEYWORD_TAGS:
        if name in names and (tags := list(document.meta(name))):
            yield Found([",".join([found.value for found in tags])], tags[0].source)


def first_in_json_ld(values: Iterable[str]) -> Found[str] | None:
    for value in values:
        return Found(value, "json-ld")
    return None
