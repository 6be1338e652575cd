"""Scans a page's bytes once for its metadata, and parses small fragments of it.

Building a tree of a whole page would cost more than all the rest of the extraction together. So only small fragments
are ever parsed: the headings, and the part around the headline.
"""

import html
import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from html.entities import html5
from itertools import accumulate, compress, islice

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from lexicon_pipelines.base.patterns import lazy_pattern
from lexicon_pipelines.extract.text import MAX_VALUE_CHARS

Tag = dict[bytes, bytes]  # its attributes

MAX_ATTRIBUTES = 256
_MAX_FRAGMENT_BYTES = 40 * 1024
_MAX_UNCHECKED_BYTES = 12 * 1024
_MAX_FORMATTING_TAGS = 64
_MAX_MATCHES = 200_000
_MAX_META_TAGS = 2000
_MAX_REPEATS = 4
_MAX_JSON_LD_BLOCKS = 100
_MAX_NAME_BYTES = 100
_MAX_NUMBER_CHARS = 100  # Python refuses to convert a huge one

H1 = lazy_pattern(rb"1(?<=<[hH]1)(?=[\s>])")  # found by its digit, which is rarer than a bracket
_ATTRIBUTE = re.compile(rb"""([^\s/][^\s/=]*+)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(?!["'])(\S*+)))?+""")
_CHARACTER_REFERENCE = re.compile(r"&(?:#(?:[0-9]++|[xX][0-9a-fA-F]++);?|([A-Za-z0-9]++(?:;|(?!=))))")

# The attributes as most pages write them, which the scan itself can capture.
_USUAL_META = r' (name|property|itemprop|http-equiv)="([^"&]++)" content="([^"]++)" ?/?(?=>)'

_NAMING_ATTRIBUTES = frozenset({b"name", b"property", b"http-equiv", b"itemprop"})
_NAME_TRANSLATION = bytes.maketrans(b"._", b"::").lower()

# This lets a few names pass that no element has, which does no harm and is quicker than a list of the real ones.
_FORMATTING_TAG = re.compile(
    rb"""<[bcefinstuBCEFINSTU](?i:ig|ode|m|ont|obr|mall|trike|trong|t|)[\s/](?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?|))*+"""
)
_ANY_ATTRIBUTE = (
    rb"""(?:[ \t\n\r\f/]*+[^ \t\n\r\f/>][^ \t\n\r\f/=>]*+(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))?+)"""
)
_TAG_NAME = rb"<[A-Za-z][^ \t\n\r\f/>]*+"
_NOT_A_TAG = b"|".join(
    [
        rb"[^<]++|<!--(?:-?>|(?:[^-]++|-(?!-!?>))*+)|<(?![A-Za-z])",
        *(rb"<(?i:%b)[\s>](?:[^<]++|<(?!/(?i:%b)))*+" % (name, name) for name in (b"script", b"style")),
    ]
)
# One match skips all harmless markup, and ends after a tag with too many attributes.
_UP_TO_EXCESS = lazy_pattern(
    rb"((?:%(text)b|%(name)b%(attribute)b{0,%(max)d}+(?!%(attribute)b))*+(?:%(name)b%(attribute)b{%(max)d})?)"
    rb"%(attribute)b*+"
    % {b"text": _NOT_A_TAG, b"name": _TAG_NAME, b"attribute": _ANY_ATTRIBUTE, b"max": MAX_ATTRIBUTES}
)
# A comment, an element whose content is only text, or a tag with its name and attributes.
_TOKEN = lazy_pattern(
    rb"<!--(?:-?>|.*?(?:--!?>|\Z))"
    rb"|<(script|style|title|textarea|xmp|iframe|noembed|noframes)(?=[\s/>]).*?(?:</\1|\Z)"
    rb"""|<(/?[a-z][^\s/>]*+)((?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?|))*+)""",
    re.IGNORECASE | re.DOTALL,
)


def _opening(name: str, *, any_case: bool = True) -> str:
    """Return a pattern for a tag's name after its first two letters. A literal third letter fails fast."""
    if any_case:
        return f"[{name[2]}{name[2].upper()}](?i:{name[3:]})(?<=(?i:{name}))"
    return f"{name[2:]}(?<={name})"


def _raw_text(name: str) -> str:
    """Return a pattern for the content of an element that only its own end tag can end."""
    return rf"[^<]*+(?:<(?!/(?i:{name}))[^<]*+)*+"


def _subtree(name: str, *, may_nest: bool = False) -> str:
    """Return a pattern for the rest of an element, if it is closed before a headline, a script or metadata begins."""
    inner = f"{name}{_subtree(name)}|" if may_nest else ""
    content = rf"[^<]*+(?:<(?:[^/hms{name[0]}]|/[^{name[0]}]|{inner}(?!/?{name}|h1|script|meta ))[^<]*+)*+"
    return rf"(?=[\s>])[^<>]*+(?<!/)>{content}</{name}>"


_ATTRIBUTES = r"""\s(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?|))*+"""
_END_TAG = r"(?:<[^>]*+>?)?"
# What follows the name of each tag that the scan removes. The groups are what is kept of it.
_IN_ANY_CASE = {
    # A name in microdata means something only in its context, so it stays in the body.
    "meta": rf'(?! itemprop="name")({_USUAL_META}|{_ATTRIBUTES})>?',
    "link": rf"(?=\s)(?:(?=[^>]*nonical|[^>]*NONICAL)({_ATTRIBUTES})|[^>]*+)>?",
    "script": rf"(?=[\s>])([^>]*+)>?({_raw_text('script')}){_END_TAG}",
    "style": rf"[\s>]{_raw_text('style')}{_END_TAG}",
    "title": rf"(?=[\s>])[^>]*+>?({_raw_text('title')}){_END_TAG}",
    "html": rf"({_ATTRIBUTES})>?",
}
_IN_LOWER_CASE = {
    "img": r"\s[^>]*+>?",
    "!--": r"(?:-?>|[^-]*+(?:-(?!-!?>)[^-]*+)*+(?:--!?>)?)",
    "source": r"\s[^>]*+>?",
    "svg": _subtree("svg", may_nest=True),
    "nav": _subtree("nav"),
    "select": _subtree("select"),
    "textarea": r"[\s>][^<]*+(?:<(?!/?textarea)[^<]*+)*+</textarea>",
}


def _compile_scanner() -> re.Pattern[bytes]:
    """Match any of those tags. Two sets for the first two letters reject most others, faster than a lookahead."""
    names = [*_IN_LOWER_CASE, *_IN_ANY_CASE, *map(str.upper, _IN_ANY_CASE)]
    first, second = (re.escape("".join(sorted({name[index] for name in names}))) for index in (0, 1))
    tags = [_opening(name) + rest for name, rest in _IN_ANY_CASE.items()]
    tags += [_opening(name, any_case=False) + rest for name, rest in _IN_LOWER_CASE.items()]
    return re.compile(f"<[{first}][{second}](?:{'|'.join(tags)})".encode())


_SCANNER = _compile_scanner()


@dataclass
class Markup:
    """Holds the parts into which `scan_markup` splits a page."""

    roots: list[Tag]  # the first <html> tags
    links: list[Tag]  # those that may be canonical
    metas: dict[str, list[bytes]]
    title: bytes | None  # what the first <title> holds
    json_ld: list[bytes]
    scripts: list[bytes]  # all others
    body: bytes  # without scripts, styles, comments, pictures and menus


def scan_markup(html: bytes) -> Markup:
    # Splitting returns the text before each match and then its groups, with no Python run for each tag.
    pieces = _SCANNER.split(html, _MAX_MATCHES)
    stride = _SCANNER.groups + 1
    rest, metas, keys, names, contents, links, script_tags, scripts, titles, roots = [
        pieces[n::stride] for n in range(stride)
    ]
    body = b"".join(rest)
    has_microdata = b"itemprop" in b"".join(filter(None, metas))
    if has_microdata and (comments := body.find(b"schema.org/Comment")) >= 0:
        # From here on, microdata describes what readers wrote.
        first = bisect(list(accumulate(map(len, rest))), comments)
        metas[first:] = [meta if meta and b"itemprop" not in meta else None for meta in metas[first:]]
    json_ld: list[bytes] = []
    other_scripts: list[bytes] = []
    for tag, script in compress(zip(script_tags, scripts, strict=True), scripts):
        (json_ld if tag.lower().find(b"/ld") >= 0 else other_scripts).append(script)
    return Markup(
        roots=_tags(roots),
        links=_tags(links),
        metas=_index_meta_tags(islice(compress(zip(metas, keys, names, contents, strict=True), metas), _MAX_META_TAGS)),
        title=next(filter(bytes.strip, filter(None, titles)), None),
        json_ld=json_ld[:_MAX_JSON_LD_BLOCKS],
        scripts=other_scripts,
        body=body,
    )


def _tags(found: list[bytes]) -> list[Tag]:
    return list(map(read_attributes, islice(filter(None, found), _MAX_REPEATS)))


def _index_meta_tags(tags: Iterable[tuple[bytes, bytes, bytes, bytes]]) -> dict[str, list[bytes]]:
    """Return the contents by name. They are not decoded yet, since most are never asked for.

    Each tag comes as its attributes, and the groups of `_USUAL_META` if that matched. Names are put in lower case,
    with a colon for any dot or underscore: `dc:date:issued`, and in microdata `itemprop:author`.
    """
    by_name: dict[str, list[bytes]] = {}
    for tag, key, name, content in tags:
        if key:
            by_name.setdefault(_meta_name(key, name[:_MAX_NAME_BYTES]), []).append(content)
        elif tag.count(b"=") > 1:  # a useful tag has both a name and a content
            attributes = read_attributes(tag)
            for key, name in attributes.items():
                if key in _NAMING_ATTRIBUTES and name and (content := attributes.get(b"content", b"")):
                    by_name.setdefault(_meta_name(key, decoded(name).encode()[:_MAX_NAME_BYTES]), []).append(content)
    return by_name


@lru_cache(maxsize=2048)  # the whole web uses a few hundred
def _meta_name(key: bytes, name: bytes) -> str:
    normalised = name.translate(_NAME_TRANSLATION).decode("latin-1").strip()
    return f"itemprop:{normalised}" if key == b"itemprop" else normalised


def read_attributes(tag: bytes) -> dict[bytes, bytes]:
    """Return the undecoded values by lower-case name. `tag` is what follows the tag's name."""
    attributes: dict[bytes, bytes] = {}
    for attribute in islice(_ATTRIBUTE.finditer(tag), MAX_ATTRIBUTES):
        name, double_quoted, single_quoted, bare = attribute.groups(b"")
        attributes.setdefault(name.lower(), double_quoted or single_quoted or bare)
    return attributes


def decoded(value: bytes) -> str:
    """Decode an attribute's value and its character references, up to the length that any field could hold."""
    text = value[: 4 * MAX_VALUE_CHARS].decode("utf-8", "replace").replace("\0", "\ufffd")
    return _CHARACTER_REFERENCE.sub(_character, text) if "&" in text else text


def _character(reference: re.Match[str]) -> str:
    """Decode a reference. Only a whole name counts in an attribute, so that `?a=1&copy=2&region` stays a query."""
    if reference[1]:
        return html5.get(reference[1], reference[0])
    return html.unescape(reference[0]) if len(reference[0]) < _MAX_NUMBER_CHARS else "\ufffd"


def parse_fragment(fragment: bytes) -> LexborHTMLParser:
    """Parse a fragment of HTML in bounded time.

    The standard's tree construction is quadratic in the depth of nesting, in the attributes of one tag, and in
    formatting elements left open, which it copies into every later paragraph. The size limit bounds the first two.
    """
    fragment = fragment[:_MAX_FRAGMENT_BYTES]
    if len(fragment) > _MAX_UNCHECKED_BYTES and len(set(_FORMATTING_TAG.findall(fragment))) > _MAX_FORMATTING_TAGS:
        # The parser keeps at most three identical open elements.
        fragment = _FORMATTING_TAG.sub(lambda tag: tag[0].replace(b"/", b" ").split(None, 1)[0], fragment)
    return LexborHTMLParser(fragment, options=LexborDocumentOptions.WO_EVENTS)


def limit_attributes(html: bytes) -> bytes:
    """Return the markup with at most `MAX_ATTRIBUTES` attributes in each tag."""
    return b"".join(_UP_TO_EXCESS.findall(html))


def find_tags(html: bytes, name: str, *, unless_in: tuple[bytes, ...] = (b"template",)) -> Iterator[dict[str, str]]:
    """Yield the attributes of each tag of this name that is in effect, and not in a comment, a script or the like."""
    wanted = name.encode()
    if not re.search(rb"<(?i:%b)[\s/]" % wanted, html):
        return
    depth = 0
    for token in _TOKEN.finditer(html):
        found = (token[2] or b"").lower()
        if found.removeprefix(b"/") in unless_in:
            depth = max(depth + (-1 if found.startswith(b"/") else 1), 0)
        elif found == wanted and not depth:
            yield {key.decode("latin-1"): decoded(value) for key, value in read_attributes(token[3]).items()}
