"""Tells what a sum on a shop's page is, by the names of its elements and by the words around it."""

import re
from enum import IntFlag, auto
from functools import lru_cache
from itertools import islice

from turbohtml import Document, Element, Node

from lexicon_pipelines.extract.elements import attribute, short_text
from lexicon_pipelines.extract.prices import BOUNDARY
from lexicon_pipelines.extract.words import any_of
from lexicon_pipelines.extract.words import products as words

MAX_DEPTH = 40  # of the ancestors that are looked at
MAX_HEADINGS = 30
MAX_LABEL_CHARS = 45
_MAX_TEASER_CHARS = 200

_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ELSEWHERE = re.compile(
    r"related|recommend|similar|up.?sell|cross.?sell|also.?(?:like|bought|viewed)|recently|accessories|bought.?together"
    r"|mini.?(?:cart|basket)|(?:cart|basket).?(?:drawer|total|summary|count|preview)|(?:header|top|side).?(?:cart|basket)"
    r"|announcement|breadcrumb|facet|(?<![a-z])(?<!backdrop-)filters?(?![a-z])|newsletter|cookie"
)
_PRICE_NAME = re.compile(
    any_of(words.PRICE - {"pret", "pris"}) + r"|(?<![a-z])(?:pret|pris|amount|money|cost)(?![a-z])"
)
_STRUCK_NAME = re.compile(r"strike|line.?through|crossed|(?<![a-z])(?:rrp|msrp|uvp|mrp)(?![a-z])")
_FORMER_NAME = re.compile(
    r"(?<![a-z])(?:old|was|before|prev|previous|former|original|compare|list|retail|regular|base|standard|alt|barre|de)"
    r"(?![a-z])|oldprice|priceold|wasprice|listprice|comparea"
)
_SALE_NAME = re.compile(r"(?<![a-z])(?:sales?|special|now|new|current|reduced|discounted)(?![a-z])")
_OTHER_NAME = re.compile(
    r"shipping|delivery|versand|saving|(?<![a-z])saved?(?![a-z])|instal+ment|financ|monthly|klarna|afterpay|parcel|cuota"
    r"|price.?per|per.?unit|unit.?price|price.?unit|grundpreis|member|loyalty|cashback|bonus|(?<![a-z])tier(?![a-z])"
)
_NET_NAME = re.compile(r"(?<![a-z])(?:no|ex|exc|excl|excluding|without).?(?:tax|vat)")
_BUY_NAME = re.compile(
    r"add.?to.?(?:cart|basket|bag)|(?:cart|basket).?add|add.?(?:cart|basket)|buy.?(?:now|button|btn)|btn.?buy"
)
# Shopify's themes print it on every page and hide it by a style sheet. When it holds, the button says so too.
_IDLE_BADGE = re.compile(r"price.*badge.*sold.?out")
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")
_HIDDEN_CLASSES = frozenset({"hidden", "hide", "d-none", "is-hidden"})
_SHOWN_AT_A_WIDTH = re.compile(r"(?:sm|md|lg|xl)[:-](?:block|flex|inline|grid)")


def _phrase(phrases: frozenset[str]) -> str:
    """Return a pattern for whole words. East Asian ones have no spaces around them."""
    return rf"(?<![a-zà-ӿ])(?:{any_of(phrases)})(?![a-zà-ӿ])"


_BUY = re.compile(rf"\W*{_phrase(words.BUY)}")
_FORMER = re.compile(rf"{_phrase(words.FORMER)}\W*\Z")
_REGULAR = re.compile(rf"(?<!partir ){_phrase(words.REGULAR)}\W*\Z")
_SALE = re.compile(rf"{_phrase(words.SALE)}\W*\Z")
_BADGE = re.compile(rf"(?:%|{_phrase(words.FREE_SHIPPING)})!?{BOUNDARY}\Z", re.IGNORECASE)
_PRICE_LABEL = re.compile(rf"{_phrase(words.PRICE | {'only', 'nur'})}\W*\Z")
_OTHER_BEFORE = re.compile(
    rf"{_phrase(words.OTHER_SUM)}|\d ?(?:[x×](?: de| of| di)?|for|or more)\W*\Z|(?<![\d\s])[-−+]\Z|\A ?[-−+] ?\Z"
)
_OTHER_AFTER = re.compile(
    rf" ?(?:{_phrase(words.OTHER_SUM_AFTER)}|[*]? ?(?:/|per |pro |je )[ \d]*{_phrase(words.UNITS)}|%|[x×] ?\d)"
)
_WITHOUT_TAX = re.compile(_phrase(words.WITHOUT_TAX))


class Role(IntFlag):
    """Says what an element's tag or names make of the text in it."""

    PRICE = auto()
    STRUCK = auto()
    FORMER = auto()  # by its name, which shops also give to a price that is not reduced
    SALE = auto()
    OTHER = auto()  # such as shipping, a saving or an instalment
    NET = auto()  # without tax
    BUY = auto()
    ELSEWHERE = auto()
    HIDDEN = auto()


_NAMES = {
    Role.STRUCK: _STRUCK_NAME,
    Role.OTHER: _OTHER_NAME,
    Role.NET: _NET_NAME,
    Role.BUY: _BUY_NAME,
    Role.ELSEWHERE: _ELSEWHERE,
    Role.HIDDEN: _IDLE_BADGE,
}


def around_headings(tree: Document) -> set[Node]:
    return {node for heading in tree.select("h1")[:MAX_HEADINGS] for node in heading.ancestors}


def is_elsewhere(element: Element, around_headings: set[Node]) -> bool:
    """Return whether an element is among recommendations, in the cart or the like. Those hold no main heading."""
    for each in (element, *islice(element.ancestors, MAX_DEPTH)):
        if isinstance(each, Element) and (each.tag in ("aside", "nav", "footer") or Role.ELSEWHERE in role_of(each)):
            return each not in around_headings
    return False


def is_visible(element: Element) -> bool:
    around = (element, *islice(element.ancestors, MAX_DEPTH))
    return not any(Role.HIDDEN in role_of(each) for each in around if isinstance(each, Element))


def role_of(element: Element) -> Role:
    get = element.attr
    names = (get("class"), get("id"), get("itemprop"), get("data-testid"), get("data-test"), get("data-price-type"))
    # React streams parts of a page in hidden elements with such ids, and shows them at once.
    is_hidden = get("hidden") is not None and not attribute(element, "id").startswith("S:")
    return _role_of_markup(element.tag, " ".join(filter(None, names))[:300], (get("style") or "")[:300], is_hidden)


@lru_cache(maxsize=4096)
def _role_of_markup(tag: str, names: str, style: str, is_hidden: bool) -> Role:
    role = Role(0)
    if tag in ("del", "s", "strike") or "line-through" in style:
        role |= Role.STRUCK
    if is_hidden or _HIDDEN_STYLE.search(style):
        role |= Role.HIDDEN
    if not _HIDDEN_CLASSES.isdisjoint(names.split()) and not _SHOWN_AT_A_WIDTH.search(names):
        role |= Role.HIDDEN
    for name in names.split():
        role |= _role_of_name(name)
    # A custom element, such as <compare-at-price>. A <price-list> holds prices, and is no list price.
    return role | _role_of_name(tag) if tag.endswith("-price") else role


@lru_cache(maxsize=4096)
def _role_of_name(name: str) -> Role:
    name, role = _WORD_START.sub("-", name).lower(), Role(0)
    if name.startswith(("has-", "has_", "with-", "no-", "show-")) or "--has" in name or "--show" in name:
        return role  # it says what the element holds, and not what it is
    if name.startswith(("product_cat-", "product_tag-", "shipping-taxable")) or "]:" in name:
        return role  # WooCommerce's facts about the product, and Tailwind's styles for another state
    if _PRICE_NAME.search(name):
        role |= Role.PRICE | (Role.FORMER if _FORMER_NAME.search(name) else 0)
        role |= Role.SALE if _SALE_NAME.search(name) else 0
    elif name in ("old", "was", "before", "compare", "original", "regular"):
        role |= Role.FORMER
    for flag, pattern in _NAMES.items():
        if pattern.search(name):
            role |= flag
    return role


def leads_away(link: Element) -> bool:
    href = attribute(link, "href").strip()
    return bool(href) and not href.startswith(("#", "javascript:", "?"))


def is_teaser(element: Element) -> bool:
    """Return whether a small element links to one other page with both a picture and a name."""
    if short_text(element, _MAX_TEASER_CHARS) is None:
        return False
    links = [link for link in element.select("a") if leads_away(link)]
    pictured = {link.attr("href") for link in links if link.select("img")}
    return any(link.attr("href") in pictured and short_text(link, _MAX_TEASER_CHARS) for link in links)


def is_buy_label(label: str, *, is_link: bool) -> bool:
    """A link that only begins with "buy" is an advertisement, or an entry of a menu."""
    match = _BUY.match(label)
    return match is not None and (not is_link or len(label) - match.end() < 3)


def is_cart_form(element: Element) -> bool:
    return element.tag == "form" and bool(_BUY_NAME.search(attribute(element, "action")[:300].lower()))


def is_label(line: str) -> bool:
    """Return whether a line without a sum may say what the sum on the next line is."""
    return line.endswith(":") or bool(_FORMER.match(line.lower()))


def role_by_words(before: str, after: str) -> Role:
    """Return what the words on both sides of a sum make of it."""
    # Past the next tag, words may be about something else: "$20 <b>Shipping is free</b>".
    is_own = after.count(BOUNDARY) == 0 or len(after) < 12 or after.lstrip(BOUNDARY).startswith("/")
    if _BADGE.search(before[-MAX_LABEL_CHARS:]):  # "<b>Save 20%</b> $40"
        before = ""
    before, after = (text.replace(BOUNDARY, " ").lower() for text in (before[-MAX_LABEL_CHARS:], after))
    role = Role.NET if _WITHOUT_TAX.search(before) or _WITHOUT_TAX.match(after.lstrip(" (")) else Role(0)
    if _FORMER.search(before):
        return role | Role.STRUCK
    if _REGULAR.search(before):
        return role | Role.FORMER | (Role.PRICE if _PRICE_LABEL.search(before) else 0)
    if is_own and _OTHER_AFTER.match(after):
        return role | Role.OTHER
    if _SALE.search(before):
        return role | Role.PRICE | Role.SALE
    button = _BUY.match(before)  # "Add to cart – $40" is not the cart's total
    other = _OTHER_BEFORE.search(before, button.end() if button else 0)
    label = _PRICE_LABEL.search(before)
    if other and (not label or label.start() - other.end() < 2):
        return role | Role.OTHER
    return role | Role.PRICE if label else role
