"""Finds a page's title: the headline that readers see, confirmed by the titles that the page declares."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from lexicon_pipelines.base.patterns import lazy_pattern
from lexicon_pipelines.extract.declared import find_section
from lexicon_pipelines.extract.document import Document, Found
from lexicon_pipelines.extract.excerpt import Excerpt, hints, is_shown, may_hide
from lexicon_pipelines.extract.markup import H1, parse_fragment
from lexicon_pipelines.extract.text import from_html, letters, tidy
from lexicon_pipelines.extract.visible_text import is_seen, text_of_node

Span = tuple[int, int]

_H2_OR_H3 = lazy_pattern(rb"<[hH][23](?=[\s>])")

_END = lazy_pattern(rb"</?[hH][1-6][\s>]")
_PLAIN = lazy_pattern(rb"<..([^>]*)>([^<]*)(?:</..>)?")
# One text inside a link or the like, which has no parts and so needs no tree.
_WRAPPED = lazy_pattern(
    rb"""<h[123][^>]*+>(?:\s*+<(?:a|span|strong|b|em|i)(?: (?:[^>"']++|"[^">]*+")*+)?>){1,3}"""
    rb"([^<\0]*+)(?:</\w++>\s*+)++"
)
_CLASS_OR_ID = lazy_pattern(r"""\b(?:class|id)=("[^"]*|'[^']*|\S*)""")
_LOGO = lazy_pattern(r"logo|(?:site|blog)[-_]?(?:title|name)|\bhome\b")
_LOGO_HINT = lazy_pattern(rb"""logo|home|site|blog|href(?!="https?://[^/"]++/(?!index)\w)""")  # `_is_logo` needs one
_HOME_PAGE = lazy_pattern(r"(?:(?:https?:)?//[^/]+/?|/)(?:index\.\w+)?")
_CONTROLS = ["svg", "button"]
_INLINE = frozenset({"-text", "a", "abbr", "b", "code", "em", "i", "mark", "q", "ruby", "strong", "sub", "sup", "u"})
_PERMALINK = " ¶§🔗"
_MAX_HEADINGS = 30
_MAX_HEADING_BYTES = 3000
_MAX_CHARS = 400
_MAX_CHILDREN = 40

# Between a title and the name of its site or section. Chinese and Japanese put no spaces around these.
_SEPARATORS = (
    r" (?:[-–—―−－·•»«›‹><＞＜/／~*♥]{1,2}|::?) | ?[|｜│┃￨︱丨ㅣ]{1,2} ?|_(?=[\u3400-\u9fff])"
    r"|[_－-](?<=[\u3000-\u9fff\uff00-\uffef].)-?(?![\dA-Za-z])"
)
_SEPARATOR = lazy_pattern(f"({_SEPARATORS})")
_SEPARATOR_OR_COLON = lazy_pattern(f"({_SEPARATORS}|: |：)")
# Beside Chinese, Japanese or Korean, these also join words. They part a title only before its site or section.
_WEAK_SEPARATOR = lazy_pattern("[-–—―−－─_/／·・･‧•:：<>＜＞»∣~～〜]{1,2}")
_CJK = lazy_pattern(r"[^\0-\u2fff]")  # and a few rare scripts; the exact ranges take milliseconds to compile
_MAX_SUFFIX_CHARS = 40
_BRACKETED_END = lazy_pattern(r"[(（【\[]([^(（【\[]{1,40})[)）】\]]$")
_BREADCRUMB_SEPARATORS = ("|", "｜", "»", "›", ">", "::")
_DASHES = (" - ", " – ", " — ")
_ESCAPABLE = lazy_pattern(r"""[&<>"'’‘“”„–—…]""")
_LIST_ITEM_TAG = lazy_pattern(rb"<(?:a|li|option)[\s>]", re.IGNORECASE)
_MAX_PARTS = 8
_MAX_REPEATS = 10
_MIN_SHARE = 0.35  # of a declared title that a heading must make up
_CERTAIN_SHARE = 0.9
_MIN_SIMILARITY = 0.45

# How much markup is read below the headline.
_TOP_BYTES = 6000
_STORY_BYTES = 28_000


class Heading(NamedTuple):
    text: str
    key: str  # its letters
    parts: list[str]  # the texts of its elements, when it is made of several
    span: Span  # in the markup's body


@dataclass(frozen=True)
class Headline:
    title: Found[str] | None = None
    span: Span | None = None  # where the document's body shows it
    kicker: str = ""  # what else its heading holds


class Story:
    """Holds a page's headline and the excerpts around it. Those are parsed lazily, as metadata is often enough."""

    def __init__(self, document: Document) -> None:
        self.document = document
        headline = find_headline(document)
        self.title, self.kicker, self._span = headline.title, headline.kicker, headline.span

    @cached_property
    def top(self) -> Excerpt:
        """Return the excerpt close to the headline, where the byline and the dateline belong."""
        if self._span is None or len(self.document.body) - self._span[1] <= _TOP_BYTES:
            return self.whole
        return Excerpt(self.document.body, self._span, _TOP_BYTES)

    @cached_property
    def whole(self) -> Excerpt:
        """Return a longer excerpt, which goes far enough for the end of most articles."""
        return Excerpt(self.document.body, self._span, _STORY_BYTES)


def find_headline(document: Document) -> Headline:
    declared = _declared_titles(document)
    main = []
    for heading in _headings(document, H1):  # the usual case, handled before any title is split
        if not heading.parts and _is_declared(heading.text, declared) and not _SEPARATOR.search(heading.text):
            return Headline(Found(_without_cjk_suffixes(heading.text, document), "heading"), heading.span)
        main.append(heading)

    bare = [Found(text, source) for title, source in declared.items() if (text := _without_site(title, document))]
    shares = _shares(list(declared), bare)
    if any(0 < shares.get(heading.key, 0) < _CERTAIN_SHARE for heading in main):
        # A label that was cut from a title is the site's name, when a subheading shows the rest.
        main = [*islice((each for each in _headings(document, _H2_OR_H3) if shares.get(each.key) == 1), 1), *main]
    if not (chosen := _confirmed(main, shares)):
        shown = [heading for heading in main if is_shown(document.body, heading.span[0])]
        chosen = (
            _similar(shown, bare)
            or _confirmed(_headings(document, _H2_OR_H3), shares)
            or _unconfirmed(shown if shown or bare else main, bare)
        )
    if chosen:
        text = _without_kicker(chosen, shares)
        kicker = " ".join(part for part in chosen.parts if part not in text)
        return Headline(Found(_without_site(text, document, guess=False) or text, "heading"), chosen.span, kicker)
    if title := next(chain(bare, (Found(*each) for each in declared.items())), None):
        return Headline(title, _shown_at(document.body, title.value) or (main[0].span if main else None))
    return Headline()


def _is_declared(text: str, titles: Iterable[str]) -> bool:
    """Return whether a text is a declared title, or the greater part of one that goes on after a separator."""
    return any(
        title == text or (title.startswith(text) and 2 * len(text) > len(title) and _SEPARATOR.match(title, len(text)))
        for title in titles
    )


def _declared_titles(document: Document) -> dict[str, str]:
    """Return the declared titles with their sources, the most trusted first."""
    titles: dict[str, str] = {}
    for found in chain(
        islice(document.meta("citation:title", "og:title"), 2),
        (Found(text, "json-ld") for text in islice(document.linked_data.values("headline"), 1)),
        islice(document.meta("twitter:title", "dc:title", "dcterms:title", "itemprop:headline", "schema:headline"), 2),
        [Found(document.html_title, "title tag")] if document.html_title else [],
    ):
        titles.setdefault(found.value, found.source)
    return titles


def _without_site(title: str, document: Document, *, guess: bool = True) -> str:
    """Strip the parts that name the site or a section from a title, which may leave it empty."""
    site = document.site_names
    if title in site:
        return ""
    if (bracketed := _BRACKETED_END.search(title)) and bracketed[1] in site:
        title = title[: bracketed.start()]
    pieces = _SEPARATOR_OR_COLON.split(title, _MAX_PARTS)  # the parts, with the separators between them
    whole = title
    for cut in range(2, len(pieces), 2):
        before, after = "".join(pieces[: cut - 1]), "".join(pieces[cut:])
        if pieces[cut] in site or (site.is_edition(after) if guess and len(after) < len(before) else after in site):
            title = before
            break
        if before in site and (guess or pieces[cut - 1] != ": "):
            title = after
            break
    parts = _SEPARATOR.split(title, _MAX_PARTS) if guess else [title]
    while len(parts) > 1 and _is_label("".join(parts[:-2]), *parts[-2:], is_last="".join(parts) == whole):
        del parts[-2:]
    if len(parts) == 3 and parts[1].strip() in _BREADCRUMB_SEPARATORS and len(parts[2]) >= 4 * len(parts[0]):
        del parts[:2]
    return _without_cjk_suffixes("".join(parts).strip(), document, had_suffix=title != whole or guess)


def _without_cjk_suffixes(title: str, document: Document, *, had_suffix: bool = False) -> str:
    """Strip the site's name after a mark that may also join words, and then the declared section."""
    if title.isascii() or not _CJK.search(title):
        return title
    rest = _before_suffix(title, lambda suffix: suffix in document.site_names)
    if (had_suffix or rest != title) and (section := find_section(document)):
        return _before_suffix(rest, lambda suffix: letters(suffix) == letters(section.value))
    return rest


def _before_suffix(title: str, is_suffix: Callable[[str], bool]) -> str:
    # A suffix is shorter than what it follows.
    for mark in _WEAK_SEPARATOR.finditer(title, max(len(title) // 2, len(title) - _MAX_SUFFIX_CHARS)):
        if is_suffix(title[mark.end() :]):
            return title[: mark.start()].rstrip()
    return title


def _is_label(title: str, separator: str, tail: str, *, is_last: bool) -> bool:
    """Return whether the tail of a title names a site or a section. A dash may just as well begin a subtitle."""
    if separator in _DASHES:
        words = tail.split()
        is_name = "." in tail or not tail[:1].islower()
        return is_name and len(tail) < len(title) and len(words) < (5 if is_last else 2)
    return len(tail) < (4 if is_last else 2) * len(title)


def _shares(declared: list[str], bare: list[Found[str]]) -> dict[str, float]:
    """Map the letters of each run of a declared title's parts to the share of a title that the run makes up."""
    shares = {letters(title.value): 1.0 for title in bare}
    shortest = max(1, min(map(len, shares), default=1))
    for title in declared:
        parts = [letters(part) for part in _SEPARATOR_OR_COLON.split(title[:_MAX_CHARS], _MAX_PARTS)[::2]]
        for start in range(len(parts)):
            for end in range(start + 1, len(parts) + 1):
                run = "".join(parts[start:end])
                shares.setdefault(run, min(_CERTAIN_SHARE, 1 if start == 0 and len(run) > 10 else len(run) / shortest))
    return shares


def _headings(document: Document, level: re.Pattern[bytes]) -> Iterator[Heading]:
    return (each for each in _find_headings(document.body, level) if each.key not in document.site_names)


def _confirmed(headings: Iterable[Heading], shares: dict[str, float]) -> Heading | None:
    best, best_share = None, _MIN_SHARE
    for heading in headings:
        if (share := shares.get(heading.key, 0)) == 1:
            return heading
        if share > best_share:
            best, best_share = heading, share
    return best


def _similar(headings: list[Heading], titles: list[Found[str]]) -> Heading | None:
    """Return the heading most similar to a declared title. Letter pairs also work for scripts without spaces."""
    declared = [set(pairwise(letters(title.value))) for title in titles if headings]

    def similarity(heading: Heading) -> float:
        pairs = set(pairwise(heading.key))
        return max((2 * len(pairs & other) / (len(pairs) + len(other) or 1) for other in declared), default=0)

    best = max(headings, key=similarity, default=None)
    return best if best and similarity(best) > _MIN_SIMILARITY else None


def _unconfirmed(headings: list[Heading], titles: list[Found[str]]) -> Heading | None:
    """Return the first heading if the page declares no title, or if it is the only heading and is long enough."""
    if not headings:
        return None
    first = headings[0]
    is_unique = all(heading.key == first.key for heading in headings)
    return first if not titles or (is_unique and len(first.text.encode()) > 24) else None


def _without_kicker(heading: Heading, shares: dict[str, float]) -> str:
    """Return a heading's text without a topic, a date or a subtitle that is in an element of its own."""
    if not (parts := heading.parts):
        return heading.text
    longest = max(parts, key=len)
    if shares.get(heading.key) == 1:
        # The page declares the whole as its title, so only a clear break counts.
        if longest != parts[-1] or longest[:1].islower() or parts[0].endswith(":"):
            return heading.text
    elif declared := [part for part in parts if shares.get(letters(part)) == 1 and 2 * len(part) > len(longest)]:
        return declared[0]
    return longest if shares.get(letters(longest), 0) > _MIN_SHARE else heading.text


def _shown_at(body: bytes, title: str) -> Span | None:
    """Return where a page shows its title without marking it as a heading. Lists of links do not count."""
    beginning = _ESCAPABLE.split(title[:40])[0].encode()
    position = 0
    for _ in range(_MAX_REPEATS if len(beginning) > 3 else 0):
        start = body.find(beginning, position)
        if start < 0 or (end := body.find(b"<", start)) < 0:
            break
        tag = body[max(0, body.rfind(b"<", 0, start)) : start].rstrip()
        if tag.endswith(b">") and not _LIST_ITEM_TAG.match(tag) and end - start < 2 * len(title.encode()) + 100:
            return start, end
        position = end
    return None


def _find_headings(body: bytes, level: re.Pattern[bytes]) -> Iterator[Heading]:
    """Yield the first headings of a level, skipping logos."""
    for opening in islice(level.finditer(body), _MAX_HEADINGS):
        start = opening.end() - len(b"<h1")
        if closing := _END.search(body, opening.end(), start + _MAX_HEADING_BYTES):
            end = closing.end() if closing[0].startswith(b"</") else closing.start()
            text, parts = _read(body[start:end], may_be_logo=level is H1)
            if len(text) <= _MAX_CHARS and (key := letters(text)):
                yield Heading(text, key, parts, (start, end))


def _read(markup: bytes, *, may_be_logo: bool) -> tuple[str, list[str]]:
    if plain := _PLAIN.fullmatch(markup):
        is_logo = may_be_logo and _LOGO.search(" ".join(_CLASS_OR_ID.findall(plain[1].decode("latin-1").lower())))
        return "" if is_logo else from_html(plain[2]), []
    wrapped = _WRAPPED.fullmatch(markup)
    if wrapped and not (may_be_logo and _LOGO_HINT.search(markup.lower())) and not may_hide(markup[: wrapped.start(1)]):
        return from_html(wrapped[1]).rstrip(_PERMALINK), []
    element = parse_fragment(markup).css_first("h1, h2, h3")
    if element is None or (may_be_logo and _is_logo(element)):
        return "", []
    element.strip_tags(_CONTROLS)
    children = _children(element)
    if len(children) == 1:
        children = _children(children[0])
    is_one_text = len(children) < 2 or all(child.tag in _INLINE for child in children)
    parts = [] if is_one_text else [tidy(text_of_node(child)) for child in children]
    return tidy(text_of_node(element)).rstrip(_PERMALINK), parts


def _is_logo(heading: LexborNode) -> bool:
    """Return whether a heading is the site's name, which many themes make the first heading of every page."""
    link = heading.css_first("a[href]")
    if link and (_HOME_PAGE.fullmatch(link.attrs.get("href") or "") or link.attrs.get("rel") == "home"):
        return True
    return _LOGO.search(hints(heading)) is not None


def _children(element: LexborNode) -> list[LexborNode]:
    children = islice(element.iter(include_text=True), _MAX_CHILDREN)
    return [child for child in children if child.text().strip() and (child.is_text_node or is_seen(child))]
