"""Chooses a page's main content, in time that is linear in its size.

The page's own landmark comes first. What the markup names as boilerplate is then removed, unless that would take most
of the text. Last, prose is narrowed to the element that holds it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import lru_cache
from itertools import islice

from turbohtml import Document, Element, Node, Text

from lexicon_pipelines.base.selectors import to_xpath
from lexicon_pipelines.extract.elements import HEADINGS


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


# An element's names are the words of its class and id, its <tag, its @role, and !hidden or !spoken.
_CONSENT = _set("cookie cookies consent gdpr onetrust ot")
_OVERLAYS = _CONSENT | _set("modal popup dialog popover offcanvas @dialog @alertdialog <dialog <nav <footer !spoken")
_BESIDE_THE_TITLE = _set("<aside footer reviews")
_BOILERPLATE = _set("""
    nav navbar navigation navheader navfooter menu megamenu submenu dropdown drawer toolbar breadcrumb breadcrumbs toc
    pagination pager paging footer sidebar related recommended recommendations similar popular trending recent upsell
    upsells newsletter subscribe share sharing login signin signup ad ads advert advertisement adsbygoogle sponsored
    anzeige werbung publicidad publicite reklama filter filters facet facets minicart reviews gallery signature notices
    disclaimer !hidden <aside <form <menu
    @navigation @banner @contentinfo @complementary @search @menu @menubar @toolbar @tooltip""")
_COMMENTS = _set("comment comments commentlist respond disqus kommentar kommentare commentaires comentarios commenti")
_CAPTIONS = _set("<figcaption caption credit credits")
_CONTROLS = _set("""
    social promo sort cart wishlist search btn button buttons actions author byline meta tags ratings review sticky skip
    cta banner topbar masthead form badge date feedback copyright legal tooltip @button <label <fieldset <time""")
_POST_DETAILS = _set("user avatar vote votes reactions stats profile extras <dl")
_NAMES = _OVERLAYS | _BOILERPLATE | _COMMENTS | _CAPTIONS | _CONTROLS | _POST_DETAILS | {"header", "<header"}
_TAGS = [name[1:] for name in _NAMES if name[0] == "<"]
_HEADERS = _set("header <header")

_NEVER_CONTENT = """script, style, template, svg, iframe, select, textarea, input, canvas, video, audio, object, map,
    datalist, button:not([aria-expanded], [role=tab], :is(h2, h3, h4) > *)"""
# In a manual, a section called "Comments" has that word as its id.
_WITH_A_NAME_AS_ID = """[id]:not(h1, h2, h3, h4, h5, h6, section, dt, a, span, .section, .chapter, .appendix,
    .subsection, .subsubsection, .sect1, .sect2, .sect3, .refsect1, .refentry)"""
_CODE = "pre, code, math"
_PARTS_OF_A_MANUAL = "pre, h2.title, .footnote, .footnotes, [role=doc-endnotes]"
_NOT_DISPLAYED = '[hidden], [style*="display:none"], [style*="display: none"]'
_PARAGRAPHS = _set("p pre li dd td")
_LISTS = _set("ul ol table dl blockquote")

_WORD = re.compile(r"(?<![0-9])(?:[A-Z]?[a-z]++|[A-Z]+(?![a-z]))(?![0-9]+[A-Za-z])")  # and no part of a hash
_STATE = re.compile(
    r"(?<!\S)(?:deprecation|(?:has|with|without|no|not|is|show|hide|category|tag|bg|z)[-_]|[^\s:\[]*+[:\[])\S*"
)
_ONLY_SPOKEN = re.compile(r"(?<!\S)(?:sr-only|visually-?hidden|screen-reader\S*|a11y\S*)(?!\S)", re.IGNORECASE)
_HIDDEN_CLASSES = _set("hide hidden d-none md:hidden lg:hidden d-md-none d-lg-none hidden-md hidden-lg mobile-only")
_SHOWN_WHEN_WIDE = re.compile(r":(?:block|flex|grid|inline|table)|d-(?:sm|md|lg|xl)-(?!none)")
_TAB = re.compile(r"\btab|\bpane|accordion|collaps|until-found", re.IGNORECASE)
_NOTE = re.compile(r"note|admonition|callout|warning|caution|\btip|topic|-aside\b", re.IGNORECASE)
_GENERATOR_OF_MANUALS = re.compile(
    r"asciidoc|docbook|docutils|doxygen|javadoc|makeinfo|mkdocs|rustdoc|sphinx|texi2", re.IGNORECASE
)
_THREAD_URL = re.compile(r"(?:/(?:threads?|topic|discussions?)[/-]|[?&]topic=)[^?#]{0,200}\d{4}|viewtopic|showthread")
_BOILERPLATE_HEADING = re.compile(
    r"(?:related|similar|recommended|popular|trending|recent(?:ly)?|latest) "
    r"(?:posts|articles|stories|news|items|products|topics|threads|content|reading|viewed|for you)\b"
    r"|you (?:may|might) (?:also|be interested|like)|(?:customers|people|others) also|frequently bought"
    r"|read (?:more|next)$|more (?:from|stories|like this|topics)|most (?:read|popular|viewed)|share this"
    r"|(?:customer|user) reviews|what our \w+ (?:say|are saying)|leave a (?:reply|comment)"
    r"|\d+ (?:comments?|responses?)\b|about the author"
    r"|mehr zum thema|(?:weitere|ähnliche|neueste|verwandte) (?:artikel|beiträge|meldungen|produkte)"
    r"|das könnte \w+ auch|leserkommentare|schreibe?n? (?:sie )?einen kommentar"
    r"|[àa] lire aussi|sur le même sujet|articles similaires|articoli correlati|leggi anche"
    r"|(?:artículos|noticias|productos) relacionad|te puede interesar",
    re.IGNORECASE,
)

# In characters.
_MIN_PARAGRAPH = 70
_MIN_ARTICLE = 300
_MIN_WHOLE_ARTICLE = 600
_MAX_CONTROL = 150
_MAX_CAPTION = 500
_MIN_REPEAT = 30

_Named = dict[Element, frozenset[str]]


class _Kind(Enum):
    ARTICLE = auto()
    FORUM = auto()
    MANUAL = auto()
    PRODUCT = auto()
    OTHER = auto()


class _Sizes:
    """Counts the characters in each element of a tree: all, those outside links, and those in paragraphs of prose."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self._own = own = defaultdict[Node | None, int](int)
        for node in root.descendants:
            if type(node) is Text and (length := len(node.data.strip())):
                own[node.parent] += length
        self.update()

    def update(self) -> None:
        """Add up again, after elements have been removed."""
        root, own = self._root, self._own
        self.text = text = own.copy()
        self.unlinked = unlinked = own.copy()
        self.prose = prose = defaultdict[Node | None, int](int)
        for element in reversed([root, *root.iter_elements()]):
            if element not in text:
                continue
            tag, parent = element.tag, element.parent
            text[parent] += text[element]
            if tag == "a" and element.attr("href"):
                unlinked[element] = prose[element] = 0
                continue
            unlinked[parent] += (length := unlinked[element])
            if length >= _MIN_PARAGRAPH or tag == "pre":
                if tag in ("p", "pre"):
                    prose[element] = length
                elif (direct := own[element]) >= _MIN_PARAGRAPH:
                    prose[element] += direct
                prose[parent] += prose[element]

    def is_mostly_links(self, element: Element, share: float) -> bool:
        return self.unlinked[element] < (1 - share) * self.text[element]


def apply_selectors(document: Document, selectors: Sequence[str], excluded: Sequence[str]) -> bool:
    """Remove what is excluded, and leave only what the first matching selector finds. Return whether one matched."""
    chosen = next(filter(None, (_matches(document, selector) for selector in selectors)), [])
    for selector in excluded:
        for element in _matches(document, selector):
            element.extract()
    body = document.select_one("body")
    if chosen and body and {"html", "body"}.isdisjoint(element.tag for element in chosen):
        left = set(body.iter_elements())
        parts = [element.extract() for element in chosen if element in left]
        body.clear()
        body.extend(Element("div", children=[part]) for part in parts)
    return bool(chosen)


def _matches(document: Document, selector: str) -> list[Element]:
    with suppress(ValueError, TypeError):  # some mistakes show only on a page that reaches them
        if isinstance(found := document.xpath(to_xpath(selector)), list):
            return list(_outermost(match for match in found if isinstance(match, Element)))
    return []


def choose_content(document: Document, url: str, *, detect: bool = True) -> Element | None:
    """Return the element that holds the main content, with all else removed from it."""
    body = document.select_one("body")
    if body is None:
        return None
    generators = (tag.attr("content") or "" for tag in document.select('meta[name="generator" i]'))
    is_generated = any(map(_GENERATOR_OF_MANUALS.match, generators))
    kind = _Kind.MANUAL if is_generated else _kind_of(document, url)
    body.remove(_NEVER_CONTENT)
    # Some forums put the whole page there for crawlers. Otherwise it only asks for JavaScript.
    if (fallbacks := body.select("noscript")) and sum(map(_length, _outermost(fallbacks))) < 0.3 * _length(body):
        body.remove("noscript")
    if not detect:
        return body
    root = _landmark(body)
    if kind in (_Kind.OTHER, _Kind.ARTICLE) and (root.select_one("pre") or len(root.select("code, tt")) >= 3):
        kind = _Kind.MANUAL
    title = next((heading for heading in _outermost(root.iter_elements("h1")) if _length(heading) > 3), None)
    above_title = {each for each in (title, *title.ancestors) if isinstance(each, Element)} if title else set()
    sizes = _Sizes(root)
    named = _named_elements(root, sizes)
    if kind is _Kind.MANUAL:  # in which a signature is a function's, and a comment may be its description
        words = _COMMENTS | {"signature"} if is_generated else {"signature"}
        named = {element: names - words for element, names in named.items()}
    for element in above_title & named.keys():  # unless it is a menu, which may have the site's name as a title
        if "<nav" not in named[element] and not sizes.is_mostly_links(element, 0.5):
            del named[element]
    _remove_overlays(root, named, title, sizes)
    sizes.update()
    _remove_boilerplate(root, named, above_title, sizes, kind)
    sizes.update()
    _remove_details(root, named, sizes, kind)
    content = root if kind is _Kind.FORUM or is_generated else _narrow(root, above_title, sizes, kind)
    if title and content not in above_title and root in title.ancestors:
        content.insert(0, title.extract())
    if kind in (_Kind.ARTICLE, _Kind.FORUM, _Kind.PRODUCT):
        _remove_link_lists(content, above_title, sizes)
    if kind is not _Kind.MANUAL:
        _remove_repeats(content, 0 if kind in (_Kind.FORUM, _Kind.PRODUCT) else 0.05 * sizes.text[content])
    return content


def _kind_of(document: Document, url: str) -> _Kind:
    declared = " ".join(script.text for script in document.select('script[type*="ld+json"]'))
    declared += " ".join(f'{item.attr("itemtype")}"' for item in document.select("[itemtype]"))
    tag = document.select_one('meta[property="og:type"]')
    graph_type = ((tag and tag.attr("content")) or "").lower()
    if "DiscussionForumPosting" in declared or "QAPage" in declared or _THREAD_URL.search(url):
        return _Kind.FORUM
    if (
        graph_type.startswith("product")
        or '"Product"' in declared
        or '/Product"' in declared
        or "ProductGroup" in declared
    ):
        return _Kind.PRODUCT
    if graph_type == "article" or 'Article"' in declared or "BlogPosting" in declared:
        return _Kind.ARTICLE
    return _Kind.OTHER


def _landmark(body: Element) -> Element:
    """Return the page's `<main>`, unless it has neither the title nor a fair share of the prose."""
    main = max(_outermost(body.select("main, [role=main]")), key=_length, default=None)
    if main is None or _length(main) < 20:
        return body
    return main if main.select_one("h1") or _in_long_strings(main) >= 0.15 * _in_long_strings(body) else body


def _named_elements(root: Element, sizes: _Sizes) -> _Named:
    """Return the elements that have any of the known names, with those."""
    named: defaultdict[Element, frozenset[str]] = defaultdict(frozenset)
    for attribute, selector in ("class", "[class]"), ("id", _WITH_A_NAME_AS_ID):
        for element in root.select(selector):
            if names := _names_in(element.attr(attribute, "")):
                named[element] |= names
    for element in root.select("[role]"):
        if (role := f"@{element.attr('role')}") in _NAMES:
            named[element] |= {role}
    for element in root.iter_elements(_TAGS):
        named[element] |= {f"<{element.tag}"}
    for element in root.select(_NOT_DISPLAYED):
        named[element] |= {"!hidden"}
    for element, names in named.items():
        if "!hidden" in names and _is_like(_TAB, element):
            named[element] -= {"!hidden"}
        if names & _HEADERS and sizes.text[element] > 40 and sizes.is_mostly_links(element, 0.4):
            is_a_title = element.closest(", ".join(HEADINGS)) or (root.tag == "main" and element.select_one("h2.title"))
            named[element] |= frozenset() if is_a_title else {"menu"}
        if "<aside" in names and _is_like(_NOTE, element):
            named[element] -= {"<aside"}
    for link in [each for each in named if each.has_class("toc-backref")]:  # the text of a heading, in Sphinx
        del named[link]
    for code in _outermost(root.select(_CODE)):  # whose highlighted comments have that class
        for element in code.iter_elements(include_self=True):
            named.pop(element, None)
    return named


@lru_cache(maxsize=16384)
def _names_in(attribute: str) -> frozenset[str]:
    """Return the known names in a class or an id. A class such as `has-sidebar` names no sidebar."""
    names = _NAMES.intersection(map(str.lower, _WORD.findall(attribute)))
    if names:
        names = names.intersection(map(str.lower, _WORD.findall(_STATE.sub("", attribute))))
    if not _HIDDEN_CLASSES.isdisjoint(attribute.split()) and not _SHOWN_WHEN_WIDE.search(attribute):
        names |= {"!hidden"}
    return names | {"!spoken"} if _ONLY_SPOKEN.search(attribute) else names


def _is_like(pattern: re.Pattern[str], element: Element) -> bool:
    return any(pattern.search(element.attr(name) or "") for name in ("class", "role", "hidden"))


def _remove_overlays(root: Element, named: _Named, title: Element | None, sizes: _Sizes) -> None:
    """Remove what lies over or under the page, however much longer than the page that is."""
    certain = _set("<footer") if title else frozenset()
    if not (title and _CONSENT & _names_in(title.text[:200])):
        certain |= _CONSENT
    _remove(each for each in named if named[each] & certain and sizes.unlinked[root] - sizes.unlinked[each] > 30)
    _remove_named(root, named, _OVERLAYS, sizes, max_share=0.8)


def _remove_boilerplate(root: Element, named: _Named, above_title: set[Element], sizes: _Sizes, kind: _Kind) -> None:
    if kind is _Kind.ARTICLE:
        short = (each for each in named if named[each] & _CAPTIONS and sizes.text[each] < _MAX_CAPTION)
        captions = {each: named[each] for each in short if not each.select_one("img")}
        _remove_named(root, captions, _CAPTIONS, sizes, max_share=0.7)
    if kind is not _Kind.MANUAL:
        _remove(_boilerplate_sections(root, above_title, sizes))
    if above_title:
        _remove_named(root, named, _BESIDE_THE_TITLE, sizes, max_share=0.85)
    if kind is _Kind.FORUM:
        _remove_named(root, named, _BOILERPLATE, sizes, max_share=0.5)
        return
    _remove_named(root, named, _BOILERPLATE | _COMMENTS, sizes, max_share=0.5)
    # Comments that outweigh the rest are the content only where there is no article.
    comments = list(_outermost(each for each in root.iter_elements() if each in named and named[each] & _COMMENTS))
    if comments and _in_long_strings(root) - sum(map(_in_long_strings, comments)) > _MIN_WHOLE_ARTICLE:
        _remove(comments)


def _boilerplate_sections(root: Element, above_title: set[Element], sizes: _Sizes) -> Iterator[Element]:
    """Yield each block that begins with a heading such as "You may also like"."""
    for heading in _outermost(root.iter_elements(("h2", "h3", "h4"))):
        if not _BOILERPLATE_HEADING.match(heading.text.strip()):
            continue
        block = heading
        for parent in islice(heading.ancestors, 6):
            if not isinstance(parent, Element) or parent == root or parent in above_title:
                break
            is_whole = sizes.text[block] > sizes.text[heading] + _MIN_PARAGRAPH
            if is_whole or next(parent.stripped_strings) != next(heading.stripped_strings):
                break
            block = parent
        if sizes.prose[block] <= 0.7 * sizes.prose[root] and sizes.text[block] <= 0.7 * sizes.text[root]:
            yield block


def _remove_details(root: Element, named: _Named, sizes: _Sizes, kind: _Kind) -> None:
    """Remove what is boilerplate only when it is short."""
    short = {
        each: named[each] for each in named if sizes.text[each] < _MAX_CONTROL and not _is_in_a_sentence(each, sizes)
    }
    _remove_named(root, short, _CONTROLS | _POST_DETAILS if kind is _Kind.FORUM else _CONTROLS, sizes, max_share=0.5)


def _is_in_a_sentence(element: Element, sizes: _Sizes) -> bool:
    parent = element.parent
    return isinstance(parent, Element) and parent.tag == "p" and sizes.text[parent] > sizes.text[element] + 40


def _remove_named(root: Element, named: _Named, wanted: frozenset[str], sizes: _Sizes, max_share: float) -> None:
    """Remove the elements with these names. A name that covers more than its share of the text means something else."""
    limit = max_share * sizes.unlinked[root]
    by_name: defaultdict[str, list[Element]] = defaultdict(list)
    for element in root.iter_elements():
        if element in named and sizes.unlinked[element] <= limit:
            for name in named[element] & wanted:
                by_name[name].append(element)
    for elements in by_name.values():
        if sum(sizes.unlinked[each] for each in _outermost(elements)) <= limit:
            _remove(elements)


def _narrow(root: Element, above_title: set[Element], sizes: _Sizes, kind: _Kind) -> Element:
    """Return the innermost element that has most of the prose, and is not one of an article's several blocks."""
    total, is_article = sizes.prose[root], kind is _Kind.ARTICLE
    if total < max(_MIN_ARTICLE, 0.25 * sizes.text[root]):
        return root
    while children := [child for child in root.children if isinstance(child, Element)]:
        best = max(children, key=sizes.prose.__getitem__)
        has_most_prose = sizes.prose[best] >= (0.6 if is_article else 0.85) * total
        has_most_text = is_article or sizes.text[best] >= 0.7 * sizes.text[root]
        leaves_the_product = kind is _Kind.PRODUCT and above_title and best not in above_title
        if best.tag in _PARAGRAPHS | _LISTS or leaves_the_product or not (has_most_prose and has_most_text):
            break
        if any(child != best and sizes.prose[child] > _MIN_WHOLE_ARTICLE for child in above_title & {*children}):
            break
        is_in_a_landmark = root.closest("article, main") is not None
        if any(child != best and _goes_with(best, child, sizes, is_in_a_landmark) for child in children):
            break
        if kind is _Kind.MANUAL and any(_has(child, _PARTS_OF_A_MANUAL) for child in children if child != best):
            break
        root = best
    return root


def _has(element: Element, selector: str) -> bool:
    return element.matches(selector) or element.select_one(selector) is not None


def _goes_with(block: Element, sibling: Element, sizes: _Sizes, is_in_a_landmark: bool) -> bool:
    if sibling.tag in _PARAGRAPHS:
        return sizes.unlinked[sibling] > 40 or sizes.prose[sibling] > 0
    if not sizes.prose[sibling]:
        return False
    if (sibling.tag, sibling.attr("class")) == (block.tag, block.attr("class")):
        return True
    is_all_prose = sizes.prose[sibling] >= max(100, 0.85 * sizes.text[sibling])
    return is_in_a_landmark and is_all_prose and sibling.select_one("p") is not None


def _remove_link_lists(root: Element, above_title: set[Element], sizes: _Sizes) -> None:
    if sizes.is_mostly_links(root, 0.5):
        return
    limit = 0.3 * sizes.text[root]
    blocks = root.iter_elements(("ul", "ol", "div", "section"))
    lists = (each for each in blocks if sizes.text[each] < limit and sizes.is_mostly_links(each, 0.6))
    found = [each for each in _outermost(lists) if each not in above_title and len(each.select("a[href]")) > 1]
    if sum(sizes.text[each] for each in found) < 0.4 * sizes.text[root]:  # or the page is a listing
        _remove(found)


def _remove_repeats(root: Element, min_length: float) -> None:
    """Remove the second copies that pages keep for other sizes of screen, and the posts that a reply quotes.

    Repeats that add up to little are remarks that the page does make twice.
    """
    seen, repeats = set(), {}
    for tags in ("li",), ("p", "h1", "h2", "h3", "h4"):
        for element in _outermost(root.iter_elements(tags)):
            text = " ".join(element.text.split())
            if len(text) >= _MIN_REPEAT and (element.tag, text) in seen:
                repeats[element] = len(text)
            seen.add((element.tag, text))
    if sum(repeats.values()) >= min_length:
        _remove(repeats)


def _remove(elements: Iterable[Element]) -> None:
    for element in list(elements):
        if element.tag not in ("a", "span") and element.parent:
            element.insert_after(Text(" "))  # or the words on either side would join
        element.extract()


def _outermost(elements: Iterable[Element]) -> Iterator[Element]:
    """Yield those that are not within another. They must come in the page's order."""
    within: set[Element] = set()
    for element in elements:
        if element not in within:
            within = set(element.iter_elements())
            yield element


def _length(element: Element) -> int:
    return sum(map(len, element.stripped_strings))


def _in_long_strings(element: Element) -> int:
    return sum(length for length in map(len, element.stripped_strings) if length >= _MIN_PARAGRAPH)
