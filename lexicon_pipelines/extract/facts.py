"""Finds what an audit needs to know of a page, beyond its row in `pages` and its links."""

import hashlib
import re
from collections.abc import Iterator
from itertools import filterfalse, islice

import orjson
import turbohtml

from lexicon_pipelines.base import urls
from lexicon_pipelines.extract.content import main_text
from lexicon_pipelines.extract.elements import attribute, short_text
from lexicon_pipelines.extract.page import Page, Values
from lexicon_pipelines.extract.relative_dates import without_ages
from lexicon_pipelines.extract.text import plain, tidy
from lexicon_pipelines.extract.tokens import count_words

MAX_ANCHOR_CHARS = 200_000
MAX_INSECURE_URLS = 100
_MAX_HEADINGS = 10
_MAX_HEADLINE_CHARS = 500
_MAX_JSON_LD_CHARS = 4_000_000
_MAX_SEARCHED_LINES = 2000
_MIN_WORDS = 20  # fewer are a notice or a shell that a script fills, which many pages rightly share

# What a browser loads with the page, by the attribute that names it.
_RESOURCES = {
    "src": "script, img, iframe, frame, embed, audio, video, source, track, input[type=image i]",
    "srcset": "img, source",
    "poster": "video",
    "data": "object",
    "href": "link:is([rel~=stylesheet i], [rel~=icon i], [rel~=preload i], [rel~=modulepreload i])",
}
_LOOPBACK = re.compile(r"(.*\.)?localhost|127(\.\d+){3}|\[::1\]")  # which browsers trust
_WRAPPER = re.compile(
    r"\A\s*+(?://|/\*)?\s*+(?:<!\[CDATA\[|<!--)(?:\s*+\*/)?|(?://|/\*)? ?(?:\]\]>|-->)(?: ?\*/)?\s*+\Z"
)


def find_facts(page: Page) -> Values:
    """Return the columns of `PageFactsRow` that the page itself decides."""
    tree = page.tree
    descriptions = (plain(attribute(tag, "content")) for tag in tree.select("meta[name=description i]"))
    description = next(filter(None, descriptions), None)
    headings = tree.select(":is(h1, [role=heading][aria-level='1']):not(template *)")[:_MAX_HEADINGS]
    headlines = {short_text(heading, _MAX_HEADLINE_CHARS) for heading in headings}
    return {
        "has_h1": bool(headlines - {""}) or any(heading.select_one("img[alt], svg") for heading in headings),
        "has_description": description is not None,
        "description_digest": _digest(description) if description else None,
        "anchors": _anchors(tree),
        "insecure_urls": list(dict.fromkeys(islice(_insecure_urls(page), MAX_INSECURE_URLS))),
        "structured_data_error": next(_structured_data_errors(tree), None),
        "content_digest": _content_digest(page, headlines),  # last, since it takes the tree apart
    }


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=12).digest()


def _anchors(tree: turbohtml.Document) -> list[str] | None:
    names = [attribute(tag, "id") for tag in tree.select("[id]")]
    names += [attribute(tag, "name") for tag in tree.select("a[name]")]
    distinct = list(dict.fromkeys(filter(None, map(tidy, names))))
    return distinct if sum(map(len, distinct)) <= MAX_ANCHOR_CHARS else None


def _insecure_urls(page: Page) -> Iterator[str]:
    if not page.url.startswith("https:") or "upgrade-insecure-requests" in _policies(page):
        return
    for name, tags in _RESOURCES.items():
        for tag in page.tree.select(f":is({tags})[{name}]"):
            value = attribute(tag, name)
            references = re.findall(r"(?i)(?<![^\s,])http://\S*[^\s,]", value) if name == "srcset" else [value]
            for url in filter(None, map(page.target_of, references)):
                if url.startswith("http:") and not _LOOPBACK.fullmatch(urls.split(url).host):
                    yield url


def _policies(page: Page) -> str:
    tags = page.tree.select("meta[http-equiv=content-security-policy i]")
    return " ".join([page.headers.get("content-security-policy", ""), *(attribute(t, "content") for t in tags)]).lower()


def _structured_data_errors(tree: turbohtml.Document) -> Iterator[str]:
    for number, script in enumerate(tree.select("script[type^='application/ld+json' i]"), 1):
        if len(text := script.text) > _MAX_JSON_LD_CHARS or not (text := _WRAPPER.sub("", text)).strip():
            continue
        try:
            data = orjson.loads(text)
        except orjson.JSONDecodeError as error:
            yield f"JSON-LD block {number} is not valid JSON: {error.msg}, at line {error.lineno}, column {error.colno}"
        else:
            if not isinstance(data, dict | list):
                yield f"JSON-LD block {number} is neither an object nor a list"


def _content_digest(page: Page, headlines: set[str | None]) -> bytes | None:
    """Hash the main text, without what the change history ignores either."""
    lines = [line for line in main_text(page).split("\n") if line not in headlines]
    if page.options.is_ignored:
        lines[:_MAX_SEARCHED_LINES] = filterfalse(page.options.is_ignored, lines[:_MAX_SEARCHED_LINES])
    masked = without_ages(lines)
    text = " ".join(masked.get(line, line) for line in lines)
    return _digest(text) if count_words(text) >= _MIN_WORDS else None
