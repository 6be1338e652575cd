"""Reads the price that a page shows beside its heading, and tells whether the page looks like a product's."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import turbohtml
from turbohtml import Element, Node, Text

from lexicon_pipelines.extract.elements import HEADINGS, attribute, short_text
from lexicon_pipelines.extract.offers import Product, read_availability
from lexicon_pipelines.extract.price_roles import (
    MAX_DEPTH,
    MAX_HEADINGS,
    MAX_LABEL_CHARS,
    Role,
    around_headings,
    is_buy_label,
    is_cart_form,
    is_elsewhere,
    is_label,
    is_teaser,
    is_visible,
    leads_away,
    role_by_words,
    role_of,
)
from lexicon_pipelines.extract.prices import BOUNDARY, Amount, Prices
from lexicon_pipelines.extract.text import tidy
from lexicon_pipelines.extract.visible_text import may_be_cents
from lexicon_pipelines.extract.words import any_of
from lexicon_pipelines.extract.words import products as words

_MAX_NODES = 60_000
_MAX_LINE_CHARS = 300
_MAX_SUMS = 300
_CHARS_BEFORE, _CHARS_AFTER = 400, 6000  # around the heading, where a price may be
_NEAR, _BESIDE = 500, 100  # characters

_OTHER_HEADINGS = "h2, h3, [itemprop=name], [class*=title i], [class*=name i]"
_UNSEEN = frozenset(
    {"script", "style", "noscript", "template", "svg", "select", "textarea", "iframe", "nav", "footer", "dialog"}
)
_CELLS = ("td", "th", "dt", "dd")
_INLINE = frozenset(
    {"a", "abbr", "b", "bdi", "big", "data", "del", "em", "font", "i", "ins", "label", "mark", "meta", "s", "small"}
    | {"span", "strike", "strong", "sub", "sup", "u", "link", "img", *_CELLS}
)
_REPLACED = Role.STRUCK | Role.FORMER
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_DIGIT = re.compile(r"\d")

_SKU = re.compile(
    r"(?<!\w)(?!(?<=[^\W\d] )(?!sku)\w{1,20}:)"  # within a sentence, a "code:" is a coupon's
    rf"(?:{any_of(words.SKU)})(?:\.?[ {BOUNDARY}]*+[:：#]|\.|(?=[\n{BOUNDARY}]))[ #\n{BOUNDARY}]*+"
    r"((?=[\w./-]{0,39}\d)[a-z0-9][\w./-]{1,38}\w)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Sum:
    amount: Amount
    position: int
    element: Element
    role: Role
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
    """Return the largest share of a name's words that one title has, and up to 0.1 more if it has few others."""
    own = set(_WORD.findall(name.casefold()))
    others = (set(_WORD.findall(title.casefold())) for title in titles)
    return max(
        (len(own & other) / len(own) + len(own & other) / len(other) / 10 for other in others if own and other),
        default=0,
    )


def find_shown(tree: turbohtml.Document, url: str, titles: list[str], prices: Prices) -> Shown:
    heading = _heading(tree, titles)
    return _Reader(heading, prices).read(url) if heading is not None else Shown(Product(url))


def _heading(tree: turbohtml.Document, titles: list[str]) -> Element | None:
    """Return the element that names the product: the most like a title, among those of the highest rank."""
    headings = _with_texts(tree.select("h1")[:MAX_HEADINGS])
    around = around_headings(tree)
    return (
        _most_alike(headings, titles, 0.5, around)
        or _most_alike(_with_texts(tree.select(_OTHER_HEADINGS)[: 10 * MAX_HEADINGS]), titles, 1, around)
        or next(iter(headings), None)
    )


def _with_texts(elements: list[Element]) -> dict[Element, str]:
    return {element: text for element in elements if (text := short_text(element, _MAX_LINE_CHARS))}


def _most_alike(texts: dict[Element, str], titles: list[str], least: float, around: set[Node]) -> Element | None:
    scores = {
        element: (min(alike, 1) * min(len(text), 30), is_visible(element))  # a brand alone is also in the title
        for element, text in texts.items()
        if (alike := resemblance(text, titles)) > least and not is_elsewhere(element, around)
    }
    return max(scores, key=scores.__getitem__, default=None)


class _Reader:
    """Lays out the text around a heading as lines, in which each piece keeps its element and its role."""

    def __init__(self, heading: Element, prices: Prices) -> None:
        self._heading, self._prices = heading, prices
        self._around = {heading, *heading.ancestors}
        self._starts: list[int] = []
        self._pieces: list[tuple[Element, Role]] = []
        self._buttons: list[tuple[int, Element]] = []
        self._heading_at: int | None = None
        self._text = self._lay_out()
        self._origin = self._heading_at or 0

    def _lay_out(self) -> str:
        parts: list[str] = []
        length, gap, space, is_new_cell = 0, "", "", False
        root = self._heading.closest("body") or self._heading
        pending: list[tuple[Element, Role, Iterator[Node]]] = [(root, Role(0), iter(root))]
        for _ in range(_MAX_NODES):
            if not pending or (self._heading_at is not None and length > self._heading_at + _CHARS_AFTER):
                break
            parent, role, children = pending[-1]
            node = next(children, None)
            if node is None:
                pending.pop()
                gap = gap if parent.tag in _INLINE else "\n"
                is_new_cell |= parent.tag in _CELLS
            elif type(node) is Text:
                if text := " ".join(node.data[: 10 * _CHARS_AFTER].split()):
                    if not gap and parts and parts[-1][-1].isdigit() and text[0].isdigit():
                        gap = "\n" if is_new_cell else _between_digits(role ^ self._pieces[-1][1], space, text)
                    elif gap and parts and _are_cents(parent, parts[-1], text):
                        gap = BOUNDARY
                    gap = gap or BOUNDARY
                    parts += (gap, text)
                    self._starts.append(length + 1)
                    self._pieces.append((parent, role))
                    length, gap, space, is_new_cell = length + 1 + len(text), "", "", False
                else:
                    space = node.data
            elif type(node) is Element and (inner := self._enter(node, role, length)) is not None:
                pending.append((node, inner, iter(node)))
                gap = gap if node.tag in _INLINE else "\n"
        return "".join(parts)

    def _enter(self, element: Element, outer: Role, position: int) -> Role | None:
        """Return the role of what an element holds, or None if that is not about the product."""
        if element in self._around:
            if element == self._heading:
                self._heading_at = position
            return outer
        if element.tag in _UNSEEN:
            return None
        role = role_of(element)
        if role and role & (Role.ELSEWHERE | Role.HIDDEN):
            return None
        if element.tag in ("button", "input", "a") or (role and Role.BUY in role):
            label = element.attr("value") if element.tag == "input" else short_text(element, MAX_LABEL_CHARS)
            if Role.BUY in role or (label and is_buy_label(label.lower(), is_link=element.tag == "a")):
                self._buttons.append((position, element))
        elif is_cart_form(element):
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
        sku = self._sku(cards)
        availability = self._availability(min(end, (best.position if best else self._origin) + _NEAR))
        if best is None:
            product = Product(url, name, sku, availability=availability)
            return Shown(product, has_buy_button=bool(buttons), is_listing=is_listing)
        higher = [
            each
            for each in own
            if (each.role & _REPLACED or _replaces(best, each))
            and Role.OTHER not in each.role
            and (Role.NET in each.role) == (Role.NET in best.role)
            and each.amount.value > best.amount.value
            and abs(each.position - best.position) < _BESIDE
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
        is_marked = Role.PRICE in best.role or former is not None
        is_near = abs(best.position - self._origin) < _NEAR and best.other_chars < MAX_LABEL_CHARS
        return Shown(
            product,
            frozenset(each.amount.value for each in own),
            is_struck=former is not None and Role.STRUCK in former.role,
            is_prominent=is_marked and is_near and best.amount.sign is not None,
            has_buy_button=any(-_NEAR < at - best.position < 3 * _NEAR for at in buttons),
            is_listing=is_listing and end < best.position + (0 if buttons or sku else _NEAR),
        )

    def _piece_at(self, position: int) -> tuple[Element, Role]:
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
        if not amounts and len(numbers) == 1 and _is_bare_sum(line, numbers[0]):
            # Its sign may be a picture, come from a style or be unknown, so only the name of its own element tells.
            element = self._piece_at(start + numbers[0].start)[0]
            if any(isinstance(each, Element) and Role.PRICE in role_of(each) for each in (element, element.parent)):
                amounts = numbers
        other_chars = len(line) - sum(each.end - each.start for each in amounts)
        for index, amount in enumerate(amounts):
            digit = _DIGIT.search(line, amount.start)
            element, role = self._piece_at(start + (digit.start() if digit else amount.start))
            before = line[amounts[index - 1].end if index else 0 : amount.start]
            after = line[amount.end : amounts[index + 1].start if index + 1 < len(amounts) else None]
            is_beside = len(previous) < 25 and not _DIGIT.search(previous) and start - len(previous) > self._origin + 2
            if not before and not index and is_beside and is_label(previous):
                before = previous
            if index and before.strip(" " + BOUNDARY) in ("-", "–"):  # the upper end of a range
                role |= Role.OTHER
            if amount.value and (amount.sign or element.closest("h1") is None):
                yield _Sum(amount, start + amount.start, element, role | role_by_words(before, after), other_chars)

    def _branch(self, element: Element) -> list[Element]:
        """Return an element and its ancestors, up to the first that also holds the heading."""
        branch = []
        for each in (element, *islice(element.ancestors, MAX_DEPTH)):
            if each in self._around or not isinstance(each, Element):
                break
            branch.append(each)
        return branch

    def _cards(self, sums: list[_Sum]) -> set[Element]:
        """Return the elements that present other products: links, teasers, and several alike with their own names."""
        holders = {holder for each in sums for holder in self._branch(each.element)}
        cards = {each for each in holders if each.tag == "a" and leads_away(each)}
        teasers = set(filter(is_teaser, holders))
        cards |= teasers - {outer for each in teasers for outer in self._branch(each)[1:]}
        named = [each for each in holders if self._has_name(each)]
        kinds = [(each.parent, each.tag, "".join(attribute(each, "class").split()[:1])) for each in named]
        counts = Counter(kinds)
        return cards | {each for each, kind in zip(named, kinds, strict=True) if counts[kind] > 1}

    def _has_name(self, holder: Element) -> bool:
        if short_text(holder, _NEAR) is None:
            return False
        inner = list(holder.iter_elements())
        has_link = any(each.tag == "a" and leads_away(each) for each in inner)
        is_entry = holder.tag in ("li", "article", "tr") or any(each.tag == "img" for each in inner)
        is_entry = is_entry or bool(re.search("product|item|card|tile", attribute(holder, "class")[:300].lower()))
        return (has_link and is_entry) or any(each.tag in HEADINGS[1:] and not role_of(each) for each in inner)

    def _best(self, sums: list[_Sum], buttons: list[int]) -> _Sum | None:
        possible = [each for each in sums if not each.role & (Role.STRUCK | Role.OTHER)]
        possible = [each for each in possible if Role.PRICE in each.role or each.other_chars < MAX_LABEL_CHARS]
        gross = [each for each in possible if Role.NET not in each.role]
        struck = {each.amount.value for each in sums if Role.STRUCK in each.role}

        def score(each: _Sum) -> float:
            lower = [
                other
                for other in gross
                if abs(other.position - each.position) < _BESIDE and other.amount.value < each.amount.value
            ]
            # Shops repeat the price that they strike out in a sentence for screen readers.
            is_former = Role.FORMER in each.role or each.amount.value in struck
            is_replaced = any(is_former or _replaces(other, each) for other in lower)
            distance = each.position - self._origin
            next_button = bisect_left(buttons, each.position)
            return (
                2 * (Role.PRICE in each.role)
                + (next_button < len(buttons) and buttons[next_button] - each.position < _NEAR)
                - 2 * (each.amount.sign is None)
                - 2 * (Role.NET in each.role)
                - 3 * is_replaced
                - (each.other_chars > MAX_LABEL_CHARS)
                - (min(distance / _NEAR, 2 + distance / _CHARS_AFTER) if distance >= 0 else 1.5 - distance / _NEAR)
            )

        return max(possible, key=score, default=None)

    def _sku(self, cards: set[Element]) -> str | None:
        """Return the first SKU outside the cards. Theirs change with each fetch, and would rename the product."""
        for start in (self._origin, max(self._origin - _CHARS_BEFORE, 0)):
            for found in islice(_SKU.finditer(self._text, start), _MAX_SUMS):
                if cards.isdisjoint(self._branch(self._piece_at(found.start(1))[0])):
                    return tidy(found[1])
        return None

    def _availability(self, end: int) -> str | None:
        """Return what the short texts near the price say. A list of sizes may say both, and then says nothing."""
        texts = re.split(f"[\n:!(,{BOUNDARY}]", self._text[self._origin : end])
        found = {read_availability(text.lstrip("0123456789")) for text in texts if len(text) < MAX_LABEL_CHARS}
        found.discard(None)
        return found.pop() if len(found) == 1 else None


def _is_bare_sum(line: str, number: Amount) -> bool:
    """Return whether a line is a number, which may have a short word beside it if it is written as sums are."""
    written = line[number.start : number.end]
    return "%" not in line and len(line) - len(written) <= (6 if len(written) > 4 and not written.isdigit() else 1)


def _replaces(lower: _Sum, higher: _Sum) -> bool:
    """Return whether a sum is the sale's price of a higher one: it is named so, or comes straight after it."""
    if lower.amount.sign != higher.amount.sign or Role.PRICE not in lower.role & higher.role:
        return False
    gap = lower.position - higher.position - (higher.amount.end - higher.amount.start)
    is_next = gap == lower.other_chars == higher.other_chars == 1  # the line has nothing else
    return Role.SALE not in higher.role and (Role.SALE in lower.role or is_next)


def _are_cents(block: Element, previous: str, text: str) -> bool:
    """Return whether a block continues the sum in the one before it, which a style sheet sets on the same line."""
    if len(text) != 2 or not text.isdigit() or not previous.rstrip(".,")[-1:].isdigit():
        return False
    return previous[-1] in ".," or may_be_cents(block.tag, attribute(block, "class")[:300])


def _between_digits(change: Role, space: str, text: str) -> str:
    """Return what stands for the tags between two rows of digits, given the role and white space that part them."""
    if change & _REPLACED:  # a new price is not the cents of the old one
        return "\n"
    return " " if space in ("\xa0", "\u202f") and len(text) == 3 else BOUNDARY  # which groups thousands
