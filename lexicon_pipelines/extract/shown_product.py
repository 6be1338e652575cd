"""Reads the price that a page shows beside its heading, and tells whether the page looks like a product's."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntFlag, auto
from functools import lru_cache
from itertools import islice

import turbohtml
from turbohtml import Element, Node, Text

from lexicon_pipelines.extract.elements import HEADINGS, attribute, short_text
from lexicon_pipelines.extract.offers import Product, read_availability
from lexicon_pipelines.extract.prices import BOUNDARY, Amount, Prices
from lexicon_pipelines.extract.text import tidy
from lexicon_pipelines.extract.words import any_of
from lexicon_pipelines.extract.words import products as words

_MAX_NODES = 60_000
_MAX_HEADINGS = 30
_MAX_LINE_CHARS = 300
_MAX_SUMS = 300
_MAX_DEPTH = 40
_CHARS_BEFORE, _CHARS_AFTER = 400, 6000  # around the heading, where a price may be
_NEAR = 500  # characters
_MAX_LABEL_CHARS = 45

_UNSEEN = frozenset(
    {"script", "style", "noscript", "template", "svg", "select", "textarea", "iframe", "nav", "footer", "dialog"}
)
_INLINE = frozenset(
    {"a", "abbr", "b", "bdi", "big", "data", "del", "em", "font", "i", "ins", "label", "mark", "meta", "s", "small"}
    | {"span", "strike", "strong", "sub", "sup", "u", "td", "th", "dt", "dd", "link", "img"}
)
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"\w+")
_ELSEWHERE = re.compile(
    r"related|recommend|similar|up.?sell|cross.?sell|also.?(?:like|bought|viewed)|recently|accessories|bought.?together"
    r"|mini.?(?:cart|basket)|(?:cart|basket).?(?:drawer|total|summary|count|preview)|(?:header|top|side).?(?:cart|basket)"
    r"|announcement|breadcrumb|facet|(?<![a-z])filters?(?![a-z])|newsletter|cookie"
)
_PRICE_NAME = re.compile(
    any_of(words.PRICE - {"pret", "pris"}) + r"|(?<![a-z])(?:pret|pris|amount|money|cost)(?![a-z])"
)
_STRUCK_NAME = re.compile(r"strike|line.?through|crossed|(?<![a-z])(?:rrp|msrp|uvp|mrp)(?![a-z])")
_FORMER_NAME = re.compile(
    r"(?<![a-z])(?:old|was|before|prev|previous|former|original|compare|list|retail|regular|base|standard|alt|barre|de)"
    r"(?![a-z])|oldprice|priceold|wasprice|listprice|comparea"
)
_OTHER_NAME = re.compile(
    r"shipping|delivery|versand|saving|(?<![a-z])saved?(?![a-z])|instal+ment|financ|monthly|klarna|afterpay|parcel|cuota"
    r"|price.?per|per.?unit|unit.?price|price.?unit|grundpreis|member|loyalty|cashback|bonus"
)
_NET_NAME = re.compile(r"(?<![a-z])(?:no|ex|exc|excl|excluding|without).?(?:tax|vat)")
_BUY_NAME = re.compile(
    r"add.?to.?(?:cart|basket|bag)|(?:cart|basket).?add|add.?(?:cart|basket)|buy.?(?:now|button|btn)|btn.?buy"
)
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")
_HIDDEN_CLASSES = frozenset({"hidden", "hide", "d-none", "is-hidden"})
_SHOWN_AT_A_WIDTH = re.compile(r"(?:sm|md|lg|xl)[:-](?:block|flex|inline|grid)")
_DIGIT = re.compile(r"\d")


def _phrase(phrases: frozenset[str]) -> str:
    """Return a pattern for whole words. East Asian ones have no spaces around them."""
    return rf"(?<![a-zà-ӿ])(?:{any_of(phrases)})(?![a-zà-ӿ])"


_BUY = re.compile(rf"\W*{_phrase(words.BUY)}")
_FORMER = re.compile(rf"{_phrase(words.FORMER)}\W*\Z")
_REGULAR = re.compile(rf"{_phrase(words.REGULAR)}\W*\Z")
_PRICE_LABEL = re.compile(rf"{_phrase(words.PRICE | {'now', 'only', 'jetzt', 'nur'})}\W*\Z")
_OTHER_BEFORE = re.compile(
    rf"{_phrase(words.OTHER_SUM)}|\d ?[x×](?: de| of| di)?\W*\Z|(?<![\d\s])[-−+]\Z|\A ?[-−+] ?\Z"
)
_OTHER_AFTER = re.compile(
    rf" ?(?:{_phrase(words.OTHER_SUM_AFTER)}|[*]? ?(?:/|per |pro |je )[ \d]*{_phrase(words.UNITS)}|%|[x×] ?\d)"
)
_WITHOUT_TAX = re.compile(_phrase(words.WITHOUT_TAX))
_SKU = re.compile(
    rf"(?<!\w)(?:{any_of(words.SKU)})(?:\.?[ {BOUNDARY}]*+[:：#]|\.|(?={BOUNDARY}))[ #\n{BOUNDARY}]*+"
    r"((?=[\w./-]*\d)[a-z0-9][\w./-]{1,38}\w)",
    re.IGNORECASE,
)


class _Role(IntFlag):
    """Says what an element's tag or names make of the text in it."""

    PRICE = auto()
    STRUCK = auto()
    FORMER = auto()  # by its name, which shops also give to a price that is not reduced
    OTHER = auto()
    NET = auto()
    BUY = auto()
    ELSEWHERE = auto()
    HIDDEN = auto()


@dataclass(frozen=True)
class _Sum:
    amount: Amount
    position: int
    element: Element
    role: _Role
    other_chars: int  # in its line


@dataclass(frozen=True)
class Shown:
    """Holds what a page shows of its product, and the signs that it has one."""

    product: Product
    values: frozenset[float] = frozenset()  # of all sums near the heading
    is_struck: bool = False  # the list price is struck out, and not only named so
    is_prominent: bool = False  # the price stands alone near the heading, and is marked as a price
    has_buy_button: bool = False
    is_listing: bool = False


def resemblance(name: str, titles: list[str]) -> float:
    """Return the largest share of words that a name has in common with one of the titles."""
    own = set(_WORD.findall(name.casefold()))
    others = (set(_WORD.findall(title.casefold())) for title in titles)
    return max(
        (len(own & other) / len(own) + len(own & other) / len(other) / 10 for other in others if own and other),
        default=0,
    )


def is_elsewhere(element: Element) -> bool:
    """Return whether an element is among recommendations, in the cart or the like."""
    for each in (element, *islice(element.ancestors, _MAX_DEPTH)):
        if isinstance(each, Element) and (each.tag in ("aside", "nav", "footer") or _Role.ELSEWHERE in _role(each)):
            return each.select_one("h1") is None
    return False


def find_shown(tree: turbohtml.Document, url: str, titles: list[str], prices: Prices) -> Shown:
    heading = _heading(tree, titles)
    return _Reader(heading, prices).read(url) if heading is not None else Shown(Product(url))


def _heading(tree: turbohtml.Document, titles: list[str]) -> Element | None:
    """Return the element that names the product: the most like a title, among those of the highest rank."""
    fallback = None
    for selector in ("h1", "h2, h3, [itemprop=name], [class*=title i], [class*=name i]"):
        scores = {
            element: (min(resemblance(text, titles), 1) * min(len(text), 30), _is_visible(element))
            for element in tree.select(selector)[: _MAX_HEADINGS * (1 if selector == "h1" else 10)]
            if (text := short_text(element, _MAX_LINE_CHARS))
            and (fallback := fallback or (element if selector == "h1" else None), True)[1]
            and resemblance(text, titles) > (0.5 if selector == "h1" else 1)
            and not is_elsewhere(element)
        }
        if scores:
            return max(scores, key=scores.__getitem__)
    return fallback


def _is_visible(element: Element) -> bool:
    around = (element, *islice(element.ancestors, _MAX_DEPTH))
    return not any(_Role.HIDDEN in _role(each) for each in around if isinstance(each, Element))


def _role(element: Element) -> _Role:
    get = element.attr
    names = (get("class"), get("id"), get("itemprop"), get("data-testid"), get("data-test"), get("data-price-type"))
    return _role_of(
        element.tag, " ".join(filter(None, names))[:300], (get("style") or "")[:300], get("hidden") is not None
    )


@lru_cache(maxsize=4096)
def _role_of(tag: str, names: str, style: str, is_hidden: bool) -> _Role:
    role = _Role(0)
    if tag in ("del", "s", "strike") or "line-through" in style:
        role |= _Role.STRUCK
    if is_hidden or _HIDDEN_STYLE.search(style):
        role |= _Role.HIDDEN
    if not _HIDDEN_CLASSES.isdisjoint(names.split()) and not _SHOWN_AT_A_WIDTH.search(names):
        role |= _Role.HIDDEN
    for name in _WORD_START.sub("-", names).lower().split():
        if name.startswith(("has-", "has_", "with-", "no-", "show-")) or "--has" in name or "--show" in name:
            continue  # it says what the element holds, and not what it is
        if _PRICE_NAME.search(name):
            role |= _Role.PRICE | (_Role.FORMER if _FORMER_NAME.search(name) else 0)
        elif name in ("old", "was", "before", "compare", "original", "regular"):
            role |= _Role.FORMER
        for flag, pattern in (
            *((_Role.STRUCK, _STRUCK_NAME), (_Role.OTHER, _OTHER_NAME), (_Role.NET, _NET_NAME)),
            *((_Role.BUY, _BUY_NAME), (_Role.ELSEWHERE, _ELSEWHERE)),
        ):
            if pattern.search(name):
                role |= flag
    return role


class _Reader:
    """Lays out the text around a heading as lines, in which each piece keeps its element and its role."""

    def __init__(self, heading: Element, prices: Prices) -> None:
        self._heading, self._prices = heading, prices
        self._around = {heading, *heading.ancestors}
        self._starts: list[int] = []
        self._pieces: list[tuple[Element, _Role]] = []
        self._buttons: list[tuple[int, Element]] = []
        self._heading_at: int | None = None
        self._text = self._lay_out()
        self._origin = self._heading_at or 0

    def _lay_out(self) -> str:
        parts: list[str] = []
        length, gap = 0, ""
        root = self._heading.closest("body") or self._heading
        pending: list[tuple[Element, _Role, Iterator[Node]]] = [(root, _Role(0), iter(root))]
        for _ in range(_MAX_NODES):
            if not pending or (self._heading_at is not None and length > self._heading_at + _CHARS_AFTER):
                break
            parent, role, children = pending[-1]
            node = next(children, None)
            if node is None:
                pending.pop()
                gap = gap if parent.tag in _INLINE else "\n"
            elif type(node) is Text:
                if text := " ".join(node.data[: 10 * _CHARS_AFTER].split()):
                    gap = gap or BOUNDARY
                    parts += (gap, text)
                    self._starts.append(length + 1)
                    self._pieces.append((parent, role))
                    length, gap = length + 1 + len(text), ""
            elif type(node) is Element and (inner := self._enter(node, role, length)) is not None:
                pending.append((node, inner, iter(node)))
                gap = gap if node.tag in _INLINE else "\n"
        return "".join(parts)

    def _enter(self, element: Element, outer: _Role, position: int) -> _Role | None:
        """Return the role of what an element holds, or None if that is not about the product."""
        if element in self._around:
            if element == self._heading:
                self._heading_at = position
            return outer
        if element.tag in _UNSEEN:
            return None
        role = _role(element)
        if role and role & (_Role.ELSEWHERE | _Role.HIDDEN):
            return None
        if element.tag in ("button", "input", "a") or (role and _Role.BUY in role):
            label = element.attr("value") if element.tag == "input" else short_text(element, _MAX_LABEL_CHARS)
            if _Role.BUY in role or (label and _is_buy_label(label.lower(), is_link=element.tag == "a")):
                self._buttons.append((position, element))
        elif element.tag == "form" and _BUY_NAME.search(attribute(element, "action")[:300].lower()):
            self._buttons.append((position, element))
        return outer | role if role else outer

    def read(self, url: str) -> Shown:
        sums = list(islice(self._sums(), _MAX_SUMS))
        cards = self._cards(sums)
        own = [each for each in sums if cards.isdisjoint(self._branch(each.element))]
        buttons = [at for at, button in self._buttons[:_MAX_SUMS] if cards.isdisjoint(self._branch(button))]
        buttons = [at for at in buttons if at > self._origin - _CHARS_BEFORE]
        is_listing = len(sums) - len(own) > 1
        name = tidy(short_text(self._heading, _MAX_LINE_CHARS) or "") or None
        best = self._best(own, buttons)
        end = min(
            [each.position for each in sums if each not in own and each.position > self._origin] or [len(self._text)]
        )
        sku, availability = self._sku(), self._availability(min(end, (best.position if best else self._origin) + _NEAR))
        if best is None:
            product = Product(url, name, sku, availability=availability)
            return Shown(product, has_buy_button=bool(buttons), is_listing=is_listing)
        higher = [
            each
            for each in own
            if each.role & (_Role.STRUCK | _Role.FORMER)
            and not each.role & (_Role.OTHER | _Role.NET)
            and each.amount.value > best.amount.value
            and abs(each.position - best.position) < 100
        ]
        former = min(higher, key=lambda each: abs(each.position - best.position), default=None)
        product = Product(
            url,
            name,
            sku,
            price=best.amount.value,
            list_price=former.amount.value if former else None,
            currency=self._prices.currency(best.amount.sign),
            availability=availability,
            source="page",
        )
        is_marked = _Role.PRICE in best.role or former is not None
        is_near = abs(best.position - self._origin) < _NEAR and best.other_chars < _MAX_LABEL_CHARS
        return Shown(
            product,
            frozenset(each.amount.value for each in own),
            is_struck=former is not None and _Role.STRUCK in former.role,
            is_prominent=is_marked and is_near and best.amount.sign is not None,
            has_buy_button=any(-_NEAR < at - best.position < 3 * _NEAR for at in buttons),
            is_listing=is_listing and end < best.position + (0 if buttons else _NEAR),
        )

    def _piece_at(self, position: int) -> tuple[Element, _Role]:
        return self._pieces[max(bisect_right(self._starts, position) - 1, 0)]

    def _sums(self) -> Iterator[_Sum]:
        start = self._text.rfind("\n", 0, max(self._origin - _CHARS_BEFORE, 0)) + 1
        previous = ""
        for line in self._text[start:].split("\n"):
            if len(line) <= _MAX_LINE_CHARS and _DIGIT.search(line):
                yield from self._sums_in(line, start, previous)
            start += len(line) + 1
            previous = line

    def _sums_in(self, line: str, start: int, previous: str) -> Iterator[_Sum]:
        numbers = list(self._prices.shown(line))
        amounts = [each for each in numbers if each.sign]
        if not amounts and len(numbers) == 1 and numbers[0].end - numbers[0].start >= len(line) - 1:
            # Its sign may be a picture or come from a style, so only the name of its own element tells.
            element = self._piece_at(start + numbers[0].start)[0]
            if any(isinstance(each, Element) and _Role.PRICE in _role(each) for each in (element, element.parent)):
                amounts = numbers
        other_chars = len(line) - sum(each.end - each.start for each in amounts)
        for index, amount in enumerate(amounts):
            digit = _DIGIT.search(line, amount.start)
            element, role = self._piece_at(start + (digit.start() if digit else amount.start))
            before = line[amounts[index - 1].end if index else 0 : amount.start]
            after = line[amount.end : amounts[index + 1].start if index + 1 < len(amounts) else None]
            is_label = len(previous) < 25 and not _DIGIT.search(previous) and start - len(previous) > self._origin + 2
            if not before and not index and is_label and (previous.endswith(":") or _FORMER.match(previous.lower())):
                before = previous
            if index and before.strip(" " + BOUNDARY) in ("-", "–"):  # the upper end of a range
                role |= _Role.OTHER
            if amount.value and (amount.sign or element.closest("h1") is None):
                yield _Sum(amount, start + amount.start, element, role | _labelled(before, after), other_chars)

    def _branch(self, element: Element) -> list[Element]:
        """Return an element and its ancestors, up to the first that also holds the heading."""
        branch = []
        for each in (element, *islice(element.ancestors, _MAX_DEPTH)):
            if each in self._around or not isinstance(each, Element):
                break
            branch.append(each)
        return branch

    def _cards(self, sums: list[_Sum]) -> set[Element]:
        """Return the elements that each present another product: a link, or one of several alike with their own names."""
        holders = {holder for each in sums for holder in self._branch(each.element)}
        cards = {each for each in holders if each.tag == "a" and _leads_away(each)}
        named = [each for each in holders if self._has_name(each)]
        kinds = [(each.parent, each.tag, "".join(attribute(each, "class").split()[:1])) for each in named]
        counts = Counter(kinds)
        return cards | {each for each, kind in zip(named, kinds, strict=True) if counts[kind] > 1}

    def _has_name(self, holder: Element) -> bool:
        if short_text(holder, _NEAR) is None:
            return False
        inner = list(holder.iter_elements())
        has_link = any(each.tag == "a" and _leads_away(each) for each in inner)
        is_entry = holder.tag in ("li", "article", "tr") or any(each.tag == "img" for each in inner)
        is_entry = is_entry or bool(re.search("product|item|card|tile", attribute(holder, "class")[:300].lower()))
        return (has_link and is_entry) or any(each.tag in HEADINGS[1:] and not _role(each) for each in inner)

    def _best(self, sums: list[_Sum], buttons: list[int]) -> _Sum | None:
        possible = [each for each in sums if not each.role & (_Role.STRUCK | _Role.OTHER)]
        possible = [each for each in possible if _Role.PRICE in each.role or each.other_chars < _MAX_LABEL_CHARS]

        def score(each: _Sum) -> float:
            near = [other for other in possible if abs(other.position - each.position) < 100]
            distance = each.position - self._origin
            next_button = bisect_left(buttons, each.position)
            return (
                2 * (_Role.PRICE in each.role)
                + (next_button < len(buttons) and buttons[next_button] - each.position < _NEAR)
                - 2 * (each.amount.sign is None)
                - 2 * (_Role.NET in each.role)
                - 3 * (_Role.FORMER in each.role and any(other.amount.value < each.amount.value for other in near))
                - (each.other_chars > _MAX_LABEL_CHARS)
                - (min(distance / _NEAR, 2 + distance / _CHARS_AFTER) if distance >= 0 else 1.5 - distance / _NEAR)
            )

        return max(possible, key=score, default=None)

    def _sku(self) -> str | None:
        found = _SKU.search(self._text, self._origin) or _SKU.search(self._text, max(self._origin - _CHARS_BEFORE, 0))
        return tidy(found[1]) if found else None

    def _availability(self, end: int) -> str | None:
        """Return what the first short text near the price says. A list of sizes may say both, and then says nothing."""
        texts = re.split(f"[\n:!({BOUNDARY}]", self._text[self._origin : end])
        found = {read_availability(text.lstrip("0123456789")) for text in texts if len(text) < _MAX_LABEL_CHARS} - {
            None
        }
        return found.pop() if len(found) == 1 else None


def _is_buy_label(label: str, *, is_link: bool) -> bool:
    """A link that only begins with "buy" is an advertisement, or an entry of a menu."""
    match = _BUY.match(label)
    return match is not None and (not is_link or len(label) - match.end() < 3)


def _leads_away(link: Element) -> bool:
    href = attribute(link, "href").strip()
    return bool(href) and not href.startswith(("#", "javascript:", "?"))


def _labelled(before: str, after: str) -> _Role:
    """Return what the words on both sides of a sum make of it."""
    # Past the next tag, words may be about something else: "$20 <b>Shipping is free</b>".
    is_own = after.count(BOUNDARY) == 0 or len(after) < 12 or after.lstrip(BOUNDARY).startswith("/")
    before, after = (text.replace(BOUNDARY, " ").lower() for text in (before[-_MAX_LABEL_CHARS:], after))
    role = _Role.NET if _WITHOUT_TAX.search(before) or _WITHOUT_TAX.match(after.lstrip(" (")) else _Role(0)
    if _FORMER.search(before):
        return role | _Role.STRUCK
    if _REGULAR.search(before):
        return role | _Role.FORMER | (_Role.PRICE if _PRICE_LABEL.search(before) else 0)
    other = _OTHER_BEFORE.search(before)
    label = _PRICE_LABEL.search(before)
    if (other and (not label or label.start() - other.end() < 2)) or (is_own and _OTHER_AFTER.match(after)):
        return role | _Role.OTHER
    return role | _Role.PRICE if label else role
