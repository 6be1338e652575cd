"""Finds the elements that a page's markup names as something other than content, such as `class="sidebar"`."""

import re
from collections import defaultdict
from functools import lru_cache
from itertools import islice

from turbohtml import Element

from lexicon_pipelines.extract.elements import HEADINGS, Sizes, attribute, outermost, short_text
from lexicon_pipelines.extract.text import letters

Named = dict[Element, frozenset[str]]


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


# An element's names are the words of its class and id, its <tag, its @role, and !hidden or !spoken.
CONSENT = _set("cookie cookies consent cookiebot gdpr onetrust ot")
OVERLAYS = CONSENT | _set("modal popup dialog popover offcanvas @dialog @alertdialog <dialog <nav <footer !spoken")
BESIDE_THE_TITLE = _set("<aside footer reviews")
BOILERPLATE = _set("""
    nav navbar navigation navheader navfooter menu megamenu submenu dropdown drawer toolbar breadcrumb breadcrumbs toc
    pagination pager paging footer sidebar related recommended recommendations similar popular trending recent upsell
    upsells newsletter subscribe share sharing login signin signup ad ads adslot advert advertisement adsbygoogle
    sponsored anzeige werbung publicidad publicite reklama filter filters facet facets minicart reviews gallery
    signature notices disclaimer !hidden <aside <form <menu
    @navigation @banner @contentinfo @complementary @search @menu @menubar @toolbar @tooltip""")
COMMENTS = _set("comment comments commentlist respond disqus kommentar kommentare commentaires comentarios commenti")
CAPTIONS = _set("<figcaption caption credit credits")
CONTROLS = _set("""
    social promo sort cart wishlist search btn button buttons actions author byline meta tags ratings review sticky skip
    cta banner topbar masthead form badge date feedback copyright legal tooltip @button <label <fieldset <time""")
POST_DETAILS = _set("user avatar vote votes reactions stats profile extras <dl")
_NAMES = OVERLAYS | BOILERPLATE | COMMENTS | CAPTIONS | CONTROLS | POST_DETAILS | {"header", "<header"}
_TAGS = [name[1:] for name in _NAMES if name[0] == "<"]
_COOKIES = _set("cookie cookies")
_HEADERS = _set("header <header")

_NONE = _set("")
_MAX_ATTRIBUTE = 300  # characters that are read, and so cached
_UNSEEN = _set("!hidden !spoken")

# In a manual, a section called "Comments" has that word as its id.
_WITH_A_NAME_AS_ID = """[id]:not(h1, h2, h3, h4, h5, h6, section, dt, li, a, span, .section, .chapter, .appendix,
    .subsection, .subsubsection, .sect1, .sect2, .sect3, .refsect1, .refentry)"""
_CODE = ("pre", "code", "math")
_NOT_DISPLAYED = '[hidden], [style*="display:none"], [style*="display: none"]'
_WORD = re.compile(r"(?<![0-9])(?:[A-Z]?[a-z]++|[A-Z]+(?![a-z]))(?![0-9]+[A-Za-z])")  # and no part of a hash
_STATE = re.compile(r"deprecation|(?:has|with|without|no|not|is|show|hide|category|tag|bg|z)[-_]|[^:\[]*+[:\[]")
_ONLY_SPOKEN = re.compile(r"sr-only|visually-?hidden|screen-reader.*|a11y.*", re.IGNORECASE)
_HIDDEN_CLASSES = _set("hide hidden d-none md:hidden lg:hidden d-md-none d-lg-none hidden-md hidden-lg mobile-only")
_SHOWN_WHEN_WIDE = re.compile(r":(?:block|flex|grid|inline|table)|d-(?:sm|md|lg|xl)-(?!none)")
_TAB = re.compile(r"\btab|\bpane|accordion|collaps|until-found|faq|answer", re.IGNORECASE)
_NOTE = re.compile(r"note|admonition|callout|warning|caution|\btip|topic|-aside\b", re.IGNORECASE)
_ASKS_FOR_CONSENT = re.compile(
    r"a[ck][cz]?ept|agree|consent|privac|policy|datenschutz|browser|site|\b(?:use|verwende|nutze|utili[sz])",
    re.IGNORECASE,
)


def named_elements(root: Element, sizes: Sizes, *, is_a_manual: bool, is_generated: bool) -> Named:
    """Return the elements that have any of the known names, with those. A generated manual names its generator."""
    named: defaultdict[Element, frozenset[str]] = defaultdict(frozenset)
    for element in root.select("[class]"):
        if names := names_in((element.attr("class") or "")[:_MAX_ATTRIBUTE]):
            named[element] = names
    for element in root.select(_WITH_A_NAME_AS_ID):
        if names := names_in(attribute(element, "id")[:_MAX_ATTRIBUTE]):
            named[element] |= names & COMMENTS if is_a_manual and _is_named_after_its_heading(element) else names
    for element in root.select("[role]"):
        if (role := f"@{element.attr('role')}") in _NAMES:
            named[element] |= {role}
    for element in root.iter_elements(_TAGS):
        named[element] |= {f"<{element.tag}"}
    for element in root.select(_NOT_DISPLAYED):
        named[element] |= {"!hidden"}

    for code in outermost(root.iter_elements(_CODE)):  # whose highlighted comments have that class
        for element in code.iter_elements(include_self=True):
            named.pop(element, None)
    for table in root.iter_elements("table"):  # in which `date` and `author` name columns
        if not table.select_one("table") and table.select_one("th"):
            for element in named.keys() & table.iter_elements():
                named[element] &= _UNSEEN
    # In a manual, a signature is a function's, and a comment may be its description.
    ordinary = (COMMENTS if is_generated else frozenset()) | ({"signature"} if is_a_manual else set())
    return {element: _corrected(element, names - ordinary, root, sizes) for element, names in named.items()}


def _is_named_after_its_heading(element: Element) -> bool:
    first = next((child for child in element if isinstance(child, Element)), None)
    heading = short_text(first, 100) if first and first.tag in HEADINGS else None
    return heading is not None and letters(heading) == letters(attribute(element, "id"))


def _corrected(element: Element, names: frozenset[str], root: Element, sizes: Sizes) -> frozenset[str]:
    """Return the names that hold, given what else the element is."""
    # A heading that can be linked to is a section's, whatever its classes say of a sticky navbar.
    if (element.tag in HEADINGS and element.attr("id")) or element.has_class("toc-backref"):
        return names & _UNSEEN
    if "!hidden" in names and (_is_like(_TAB, element) or element.matches("details > *")):
        names -= {"!hidden"}
    if "<aside" in names and _is_like(_NOTE, element):
        names -= {"<aside"}
    if not _HEADERS.isdisjoint(names) and sizes.text[element] > 40 and sizes.is_mostly_links(element, 0.4):
        is_a_title = element.closest(", ".join(HEADINGS)) or (root.tag == "main" and element.select_one("h2.title"))
        names |= frozenset() if is_a_title else {"menu"}
    if names and names <= _COOKIES and root.tag != "body":  # as in a recipe
        start = " ".join(islice(element.stripped_strings, 10))
        names = names if _ASKS_FOR_CONSENT.search(start[:1000]) else frozenset()
    return names


@lru_cache(maxsize=65536)  # a site has a few hundred, and 250 sites are crawled at once
def names_in(value: str) -> frozenset[str]:
    """Return the known names in a class or an id. A class such as `has-sidebar` names no sidebar."""
    names = frozenset().union(*map(_names_in_a_class, value.split())) or _NONE
    return names - {"!hidden"} if "!hidden" in names and _SHOWN_WHEN_WIDE.search(value) else names


@lru_cache(maxsize=16384)
def _names_in_a_class(name: str) -> frozenset[str]:
    if name in _HIDDEN_CLASSES:
        return _set("!hidden")
    if _ONLY_SPOKEN.fullmatch(name):
        return _set("!spoken")
    return frozenset() if _STATE.match(name) else _NAMES.intersection(map(str.lower, _WORD.findall(name)))


def _is_like(pattern: re.Pattern[str], element: Element) -> bool:
    return any(pattern.search(attribute(element, name)) for name in ("class", "role", "hidden"))
