"""Reads one file as a stream, tells XML from a plain list of URLs, and finds the sitemaps and feeds in it."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO

from lexicon_pipelines.base.charsets import decode, peek
from lexicon_pipelines.base.compression import (
    CHUNK_SIZE,
    GZIP_MAGIC,
    GZIP_PADDING,
    DecompressionError,
    TooLargeError,
    gunzip_stream,
    limit_size,
)
from lexicon_pipelines.base.errors import NotASitemapError, SitemapError, UrlError
from lexicon_pipelines.base.limits import MAX_SITEMAP_BYTES, MAX_URL_BYTES
from lexicon_pipelines.extract.dates import parse_lastmod
from lexicon_pipelines.sitemaps.entries import BadEntry, Child, Entry, NextPage, ParsedEntry, SitemapType, resolve_url
from lexicon_pipelines.sitemaps.feeds import read_feed
from lexicon_pipelines.sitemaps.urlsets import read_urlset
from lexicon_pipelines.sitemaps.xml import URL_RUN, PlainMarkup, Token, scan

_MAX_GZIP_LAYERS = 8  # a gzip file can be made to decompress to itself

_BLANK = re.compile(r"[\s\ufeff]*")
_JSON = re.compile(r"""\{\s*["}]|\[\s*(["{\[\]]|\d+\s*[,\]])""")
_KNOWN_TAG = re.compile(r"<(\?xml|!doctype|(\w+:)?(urlset|sitemapindex|rss|feed|loc|html|body))[\s>]", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_URL_LINE = re.compile(r"""["']?https?://""", re.IGNORECASE)
_PATH_LINE = re.compile(r"(/|www\.)[^\s<>*]*")
_SIGNATURES = {"%PDF-": "a PDF file", "PK\x03\x04": "a zip archive", "BZh9": "a bzip2 archive"}

_ROOTS = {
    "urlset": SitemapType.URLSET,
    "sitemapindex": SitemapType.INDEX,
    "rss": SitemapType.RSS,
    "rdf": SitemapType.RSS,
    "channel": SitemapType.RSS,
    "feed": SitemapType.ATOM,
}
_ENTRIES = {"url": SitemapType.URLSET, "sitemap": SitemapType.INDEX}
_RSS_NAMESPACE = re.compile(r"purl\.org/rss/|netscape\.com/rdf/")
_HTML = re.compile(r"<(!doctype\s+html|html|head|body|h1|div|p|br|script|meta)\b", re.IGNORECASE)

_MAX_LINE = 8 * MAX_URL_BYTES  # a line that is cut here is still refused as too long
_URL_START = re.compile(r"""["'<]?(https?:|/|www\.)""", re.IGNORECASE)
_COLUMN_BREAK = re.compile(r"\t|\s(?=#|\d{4}-\d\d-\d\d(?:T|$))")


class _Content:
    """Yields a file's decompressed bytes. An error ends them and is kept, so that what came before it can be parsed."""

    def __init__(self, body: BinaryIO, error: SitemapError | None) -> None:
        self._body = body
        self.error = error

    def is_intact(self) -> bool:
        return self.error is None

    def __iter__(self) -> Iterator[bytes]:
        self._body.seek(0)
        chunks = self._until_error(iter(partial(self._body.read, CHUNK_SIZE), b""))
        for _ in range(_MAX_GZIP_LAYERS + 1):
            head, chunks = peek(b"", chunks, 64)
            if not head.lstrip(GZIP_PADDING).startswith(GZIP_MAGIC):
                return chunks
            chunks = self._until_error(gunzip_stream(chunks))
        self.error = SitemapError(f"the file is packed in more than {_MAX_GZIP_LAYERS} layers of gzip")
        return iter(())

    def _until_error(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        # The first error is kept, because one in an outer layer causes those inside it.
        try:
            yield from limit_size(chunks, MAX_SITEMAP_BYTES)
        except TooLargeError as error:
            self.error = self.error or SitemapError(f"{error}; split it into several sitemaps under an index")
        except DecompressionError as error:
            self.error = self.error or SitemapError(str(error))


class SitemapReader:
    """Yields the pages and the child sitemaps in `body`, which came from `url`.

    Iterating raises NotASitemapError for a file of another kind. For a file that is cut short, corrupt or too large,
    it raises SitemapError after every complete entry before the defect. An entry with no usable URL is only counted.
    `is_partial` says that the download broke off, which a list of URLs does not show by itself.
    """

    def __init__(self, body: BinaryIO, url: str, *, is_partial: bool = False) -> None:
        self._body = body
        self._url = url
        self._is_partial = is_partial
        self.next_page: str | None = None  # of a feed
        self.sitemap_type: SitemapType | None = None
        self.size_bytes = 0  # read so far, decompressed
        self.bad_entries = 0
        self.first_bad_entry: str | None = None

    def __iter__(self) -> Iterator[Entry | Child]:
        self.sitemap_type, self.bad_entries, self.first_bad_entry, self.size_bytes = None, 0, None, 0
        content = _Content(self._body, SitemapError("the download broke off") if self._is_partial else None)
        try:
            for found in self._read(content):
                if isinstance(found, (Entry, Child)):
                    yield found
                elif isinstance(found, BadEntry):
                    self.bad_entries += 1
                    self.first_bad_entry = self.first_bad_entry or found.cause
                elif isinstance(found, NextPage):
                    self.next_page = self.next_page or found.url
                else:
                    self.sitemap_type = self.sitemap_type or found
        except SitemapError as error:
            raise content.error or error from None
        if content.error:
            raise content.error

    def _counted(self, chunk: bytes) -> bytes:
        self.size_bytes += len(chunk)
        return chunk

    def _read(self, content: _Content) -> Iterator[SitemapType | ParsedEntry]:
        chunks = decode(map(self._counted, content))
        start = next(filter(None, (_BLANK.sub("", chunk, count=1) for chunk in chunks)), "")
        head, chunks = peek(start, chunks, CHUNK_SIZE)
        if _is_url_list(head):
            yield SitemapType.TEXT
            yield from _read_url_list(chunks, self._url, content.is_intact)
        else:
            yield from _read_documents(chunks, head, self._url, content.is_intact)


def _not_a_sitemap(description: str) -> NotASitemapError:
    return NotASitemapError(f"this is not a sitemap or a feed: it looks like {description}")


def _is_url_list(head: str) -> bool:
    """Return True for plain text and False for markup. Raise NotASitemapError for anything else."""
    if not head:
        raise NotASitemapError("this is not a sitemap or a feed: the file is empty")
    for signature, description in _SIGNATURES.items():
        if head.startswith(signature):
            raise _not_a_sitemap(description)
    if _JSON.match(head):
        raise _not_a_sitemap("JSON")
    if _KNOWN_TAG.search(head):
        return False
    if 20 * len(_CONTROL.findall(head.rstrip("\0\x1a"))) > len(head):
        raise _not_a_sitemap("binary data")

    lines = [line for line in map(str.strip, head.splitlines()) if line and not line.startswith("#")]
    url_count = sum(bool(_URL_LINE.match(line)) for line in lines)
    if head.startswith("<") and 2 * url_count < len(lines):
        return False
    if url_count or (lines and all(map(_PATH_LINE.fullmatch, lines))):
        return True
    raise _not_a_sitemap(f"text without URLs, beginning {head[:40]!r}")


def _read_documents(
    chunks: Iterator[str], head: str, base: str, is_intact: Callable[[], bool]
) -> Iterator[SitemapType | ParsedEntry]:
    """Yield each document's type, followed by its entries."""
    markup = PlainMarkup(chunks)
    tokens = scan(iter(markup))
    found = False
    for sitemap_type, start in _document_starts(tokens):
        found = True
        yield sitemap_type
        read = read_feed if sitemap_type in (SitemapType.RSS, SitemapType.ATOM) else read_urlset
        if not (yield from read(chain(start, tokens), base, is_intact)):
            raise markup.cut_short()
    if not found:
        raise _not_a_sitemap("an HTML page" if _HTML.search(head) else "XML of another kind")


def _document_starts(tokens: Iterator[Token]) -> Iterator[tuple[SitemapType, list[Token]]]:
    """Yield the first tokens of each document. The caller reads the rest of it before asking for the next."""
    in_html = False
    rootless_entry: Token | None = None
    for token in tokens:
        (name, _), attributes, _ = token
        if name in ("html", "/html"):
            in_html = name == "html"
        elif name in ("script", "textarea") and not attributes.endswith("/"):
            next((tag for tag, _, _ in tokens if tag.name == f"/{name}"), None)
        elif name in _ROOTS and _is_root(name, attributes, in_html):
            yield _ROOTS[name], [token]
        elif name == URL_RUN and not in_html:
            yield SitemapType.URLSET, [token]
        elif name in _ENTRIES and not in_html:
            rootless_entry = token
        elif name == "loc" and rootless_entry:
            yield _ENTRIES[rootless_entry[0].name], [rootless_entry, token]
            rootless_entry = None


def _is_root(name: str, attributes: str, in_html: bool) -> bool:
    if name == "rdf":  # also found in SVG images
        return bool(_RSS_NAMESPACE.search(attributes))
    return not in_html or name in ("urlset", "sitemapindex") or "xmlns" in attributes or "version" in attributes


def _read_url_list(chunks: Iterator[str], base: str, is_intact: Callable[[], bool]) -> Iterator[ParsedEntry]:
    """Yield an entry for each line. The last counts only if `is_intact()`, since it may be half a URL."""
    unfinished = ""
    for chunk in chunks:
        *lines, unfinished = (unfinished + chunk).replace("\r", "\n").split("\n")
        unfinished = unfinished.lstrip()[:_MAX_LINE]
        yield from _line_entries(lines, base)
    if is_intact():
        yield from _line_entries([unfinished], base)


def _line_entries(lines: list[str], base: str) -> Iterator[ParsedEntry]:
    for padded in filter(None, lines):
        line = padded.strip("\ufeff\0\x1a").strip()
        if not line or line.startswith("#"):
            continue
        if not _URL_START.match(line):
            yield BadEntry(f"{line[:100]!r} is not a URL")
            continue
        url, *more = _COLUMN_BREAK.split(line, maxsplit=1) if " " in line or "\t" in line else [line]
        try:
            yield Entry(resolve_url(url, base), parse_lastmod(more[0].strip()) if more else None)
        except UrlError as error:
            yield BadEntry(str(error))
