"""A page as extractors see it. Each form of it is worked out on first use, and only once."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import orjson

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.charsets import SOURCE_CHARSET, encoding_of, to_utf8
from lexicon_pipelines.base.errors import LexiconError, UrlError
from lexicon_pipelines.base.interleaving import Resumable
from lexicon_pipelines.base.limits import DEFAULT_CHUNK_CHARS
from lexicon_pipelines.base.selectors import RuleType, to_jmespath, to_xpath
from lexicon_pipelines.extract.markup import Markup, find_tags, limit_attributes, scan_markup
from lexicon_pipelines.extract.visible_text import is_element

if TYPE_CHECKING:
    import turbohtml
    from parsel import Selector, SelectorList

Values = dict[str, Any]  # what extractors return, by the name of a column or a table
ExtractFunction = Callable[["Page"], Values | Resumable[Values]]
_T = TypeVar("_T")

MAX_MATCHES = 50_000  # as many as a sitemap may list
_EXSLT = {"re": "http://exslt.org/regular-expressions", "set": "http://exslt.org/sets"}
URL_ATTRIBUTES = ("href", "data-href", "data-url", "data-link")
FRAMES = ("frame", "iframe")
_UTF8_HTML = "text/html; charset=utf-8"
_PDF_START = re.compile(rb"(\xef\xbb\xbf)?\s{0,1000}%PDF-")
_PDF_TYPE = re.compile(r"\s*(application|text)/(x-|vnd\.)?(pdf|acrobat)\s*([;,]|$)", re.IGNORECASE)


def is_pdf(body: bytes, headers: Mapping[str, str]) -> bool:
    """Return whether a body is a PDF, or is said to be one."""
    return bool(_PDF_START.match(body) or _PDF_TYPE.match(headers.get("content-type", "")))


@dataclass(frozen=True)
class Rule:
    """Takes `field` from what `selector` matches. The origin, such as "domain rule", says whose rule it is."""

    field: str
    selector: str
    origin: str
    type: RuleType = "text"
    all: bool = False  # the value is a JSON list of every match

    @property
    def is_plain(self) -> bool:
        return self.type == "text" and not self.all

    @property
    def definition(self) -> tuple[str, ...]:
        """Return what decides the rule's value. Stored digests hash this, so a default adds nothing to it."""
        return (self.field, self.selector, *([] if self.type == "text" else [self.type]), *["all"] * self.all)

    @property
    def source(self) -> str:
        return f"{self.origin}: {self.selector}"


@dataclass(frozen=True)
class ContentOptions:
    """Says where a page's main content is, and how long its chunks may be."""

    selector: tuple[str, ...] = ()  # the first that matches takes the place of detection
    exclude: tuple[str, ...] = ()
    max_chunk_chars: int = DEFAULT_CHUNK_CHARS


@dataclass(frozen=True)
class ExtractOptions:
    """Says what is to be extracted from one page."""

    extractors: tuple[ExtractFunction, ...] = ()
    rules: tuple[Rule, ...] = ()  # in order of precedence
    documents: tuple[str, ...] = ()  # selectors of links to files that are to be saved
    is_json: bool = False  # the page is an API's response, so its selectors are JMESPath
    content: ContentOptions = ContentOptions()
    is_own: Callable[[urls.UrlParts], bool] | None = None  # of the site's URLs; with None, those on the page's host
    is_ignored: Callable[[str], bool] | None = None  # of a line of text, by `ignore_changes`


class Headers(Mapping[str, str]):
    """Holds a response's headers, whose names may be given in any case."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        self._values = {name.lower(): value for name, value in headers.items()}

    def __getitem__(self, name: str) -> str:
        return self._values[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


class Page:
    """Holds a response for extractors. Public are `url`, `headers`, `html`, `css()` and `xpath()`.

    To test an extractor, build one: `Page("<h1>Kettle</h1>", "https://example.com/", {"Server": "nginx"})`.
    """

    def __init__(
        self,
        html: bytes | str,
        url: str = "",
        headers: Mapping[str, str] | None = None,
        options: ExtractOptions | None = None,
        requested_url: str | None = None,
    ) -> None:
        self._is_decoded = isinstance(html, str)  # so the character set that it declares no longer holds
        self.body = html.encode("utf-8", "replace") if isinstance(html, str) else html
        self.url = url
        self.requested_url = requested_url or url  # before any redirect, as the page's row has it
        self.headers: Mapping[str, str] = Headers(headers or {})
        self.options = options or ExtractOptions()
        self.is_pdf = not self.options.is_json and is_pdf(self.body, self.headers)
        self._results: dict[Callable[[Page], Any], Any] = {}

    @classmethod
    def of(cls, html: bytes | str, url: str) -> Self:
        return cls(html, url, {"content-type": _UTF8_HTML} if isinstance(html, str) else None)

    def cached(self, function: Callable[["Page"], _T]) -> _T:
        """Return `function(page)`, which is called only once, so that extractors can share their work."""
        if function not in self._results:
            self._results[function] = function(self)
        return cast(_T, self._results[function])

    def forget(self, function: Callable[["Page"], Any]) -> None:
        self._results.pop(function, None)

    @cached_property
    def utf8(self) -> bytes:
        """Return the markup. A PDF has none, so no selector matches in it."""
        return (
            b""
            if self.is_pdf
            else to_utf8(self.body, _UTF8_HTML if self._is_decoded else self.headers.get("content-type"))
        )

    @cached_property
    def html(self) -> str:
        return self.utf8.decode("utf-8", "replace")

    @cached_property
    def markup(self) -> Markup:
        return scan_markup(self.utf8)

    @cached_property
    def selector(self) -> "Selector":
        """Parse the page with lxml. All extractors share this tree, so one that changes it must work on a copy."""
        from parsel import Selector  # slow to load, and most crawls need no tree

        return Selector(text=limit_attributes(self.utf8).decode("utf-8", "replace"), type="html")

    @cached_property
    def tree(self) -> "turbohtml.Document":
        """Parse the page as a browser does, in a quarter of lxml's time. Nothing may change this tree."""
        import turbohtml

        return turbohtml.parse(self.utf8, encoding="utf-8", positions=False)

    def take_tree(self) -> "turbohtml.Document":
        """Return `tree` for the caller to change. Whoever needs it later has the page parsed again."""
        tree = self.tree
        del self.tree
        return tree

    def css(self, query: str) -> "SelectorList[Selector]":
        return self.selector.css(query)

    def xpath(self, query: str) -> "SelectorList[Selector]":
        return self.selector.xpath(query)

    @cached_property
    def json(self) -> Any:
        try:
            return orjson.loads(self.body.removeprefix(b"\xef\xbb\xbf"))
        except orjson.JSONDecodeError as error:
            raise LexiconError(f"the response is not JSON: {error}") from None

    def resolve(self, reference: str) -> str | None:
        """Return the http(s) URL that a browser makes of a reference on this page, without its fragment, or None.

        It honours `<base>` and the page's encoding, and needs no tree. Character references must be decoded already.
        """
        base = None if reference.startswith(urls.HTTP_PREFIXES) else self._base_url
        try:
            return urls.resolve(self._with_encoded_query(reference), base)
        except UrlError:
            return None

    @cached_property
    def _base_url(self) -> str | None:
        tags = () if self.options.is_json else find_tags(self.utf8, "base")
        href = next((tag["href"] for tag in tags if "href" in tag), "")
        return urls.resolve_base(self._with_encoded_query(href), self.url)

    @cached_property
    def _encoding(self) -> str:
        if self.options.is_json:
            return "utf-8"
        source = self.headers.get(SOURCE_CHARSET)
        return encoding_of(self.body, f"text/html; charset={source}" if source else self.headers.get("content-type"))

    def _with_encoded_query(self, reference: str) -> str:
        if reference.isascii() or "?" not in reference:
            return reference
        return urls.with_encoded_query(reference, self._encoding)

    def matches(self, selector: str, within: Any = None) -> list[Any]:
        """Return what a user's selector matches: lxml's elements and strings, or JSON values.

        Some mistakes, such as a wrong number of arguments, show only on a page that reaches them. They match nothing.
        """
        if self.options.is_json:
            return _json_matches(selector, self.json if within is None else within)
        from lxml.etree import XPathError

        try:
            found = (self.selector.root if within is None else within).xpath(to_xpath(selector), namespaces=_EXSLT)
        except XPathError:
            return []
        return found[:MAX_MATCHES] if isinstance(found, list) else [found]

    def urls_of(self, selectors: Iterable[str]) -> list[str]:
        """Return where the selectors' matches lead, each URL once."""
        found = (self.url_of(match) for selector in selectors for match in self.matches(selector))
        return list(dict.fromkeys(filter(None, found)))

    def url_of(self, match: Any) -> str | None:
        """Return the normalised URL that a string holds, or that an element or the link in or around it leads to."""
        return next(filter(None, map(self.target_of, _references(match))), None)

    def target_of(self, href: str) -> str | None:
        """Return the normalised URL that a link leads to. One that is empty or only a fragment leads nowhere."""
        href = urls.trim(href)
        url = self.resolve(href) if href and (self.options.is_json or not href.startswith("#")) else None
        return url and urls.normalise_resolved(url)


def _references(match: Any) -> Iterator[str]:
    if isinstance(match, str):
        yield match if getattr(match, "is_attribute", False) else match.strip()  # text may have any kind of space
    elif is_element(match):
        if match.tag in FRAMES:
            yield match.get("src", "")
        yield from filter(None, map(match.get, URL_ATTRIBUTES))
        yield from match.xpath("(.//a/@href)[1]") or match.xpath("ancestor::a[1]/@href")


def _json_matches(selector: str, within: Any) -> list[Any]:
    try:
        found = to_jmespath(selector).search(within)
    except (ValueError, TypeError):
        return []
    return [match for match in (found if isinstance(found, list) else [found]) if match is not None]
