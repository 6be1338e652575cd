"""Chooses a page's main content, in time that is linear in its size.

The page's own landmark comes first. What the markup names as boilerplate is then removed, unless that would take most
of the text. Last, prose is narrowed to the element that holds it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from itertools import accumulate, chain, compress, islice, takewhile
from operator import not_

from turbohtml import Document, Element

from lexicon_pipelines.base.selectors import to_xpath
from lexicon_pipelines.extract.boilerplate import (
    BESIDE_THE_TITLE,
    BOILERPLATE,
    CAPTIONS,
    COMMENTS,
    CONSENT,
    CONTROLS,
    OVERLAYS,
    POST_DETAILS,
    Named,
    named_elements,
    names_in,
)
from lexicon_pipelines.extract.elements import HEADINGS, MIN_PARAGRAPH, Sizes, attribute, neighbour, outermost, remove

_NEVER_CONTENT = """script, style, template, svg, iframe, select, textarea, input, canvas, video, audio, object, map,
    datalist, button:not([aria-expanded], [role=tab], [class*=question], :is(h2, h3, h4) > *)"""
_FOOTNOTES = ".footnote, .footnotes, .references, [role=doc-endnotes]"
_PARTS_OF_A_MANUAL = f"pre, h2.title, {_FOOTNOTES}"
_PARAGRAPHS = {"p", "pre", "li", "dd", "td"}
_LISTS = {"ul", "ol", "table", "dl", "blockquote"}

_GENERATOR_OF_MANUALS = re.compile(
    r"asciidoc|docbook|docusaurus|docutils|doxygen|javadoc|makeinfo|mediawiki|mkdocs|rustdoc|sphinx|texi2"
    r"|vitepress|vuepress",
    re.IGNORECASE,
)
_THREAD_URL = re.compile(r"(?:/(?:threads?|topic|discussions?)[/-]|[?&]topic=)[^?#]{0,200}\d{4}|viewtopic|showthread")
_BOILERPLATE_HEADING = re.compile(
    r"(?:related|similar|recommended|popular|trending|recent(?:ly)?|latest) "
    r"(?:posts|articles|stories|news|items|products|topics|threads|content|reading|viewed|for you)\b(?! of )"
    r"|you (?:may|might) (?:also|be interested|like)|(?:customers|people|others) also|frequently bought"
    r"|read (?:more|next)$|more (?:from|stories|like this|topics)|most (?:read|popular|viewed)|share this"
    r"|(?:customer|user) reviews|what our \w+ (?:say|are saying)|leave a (?:reply|comment)"
    r"|\d+ (?:comments?|responses?)(?:$| (?:on|to) \W)|about the author"
    r"|mehr zum thema|(?:weitere|ähnliche|neueste|verwandte) (?:artikel|beiträge|meldungen|produkte)"
    r"|das könnte \w+ auch|leserkommentare|schreibe?n? (?:sie )?einen kommentar"
    r"|[àa] lire aussi|sur le même sujet|articles similaires|articoli correlati|leggi anche"
    r"|(?:artículos|noticias|productos) relacionad|te puede interesar",
    re.IGNORECASE,
)

# In characters.
_MIN_ARTICLE = 300
_MIN_WHOLE_ARTICLE = 600
_MAX_CONTROL = 150
_MAX_CAPTION = 500
_MAX_BANNER = 1000
_MIN_REPEAT = 30


class _Kind(Enum):
    ARTICLE = auto()
    FORUM = auto()
    MANUAL = auto()
    PRODUCT = auto()
    OTHER = auto()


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
            return list(outermost(match for match in found if isinstance(match, Element)))
    return []


def choose_content(document: Document, url: str, *, detect: bool = True) -> Element | None:
    """Return the element that holds the main content, with all else removed from it."""
    body = document.select_one("body")
    if body is None:
        return None
    generators = (attribute(tag, "content") for tag in document.select('meta[name="generator" i]'))
    is_generated = any(map(_GENERATOR_OF_MANUALS.match, generators))
    kind = _Kind.MANUAL if is_generated else _kind_of(document, url)
    body.remove(_NEVER_CONTENT)
    fallbacks = list(outermost(body.iter_elements("noscript")))
    if not _holds_the_page(fallbacks, body):
        for fallback in fallbacks:
            fallback.extract()
    if not detect:
        return body
    root = _landmark(body)
    if kind in (_Kind.OTHER, _Kind.ARTICLE) and _has_code(root):
        kind = _Kind.MANUAL
    title = next((heading for heading in outermost(root.iter_elements("h1")) if _length(heading) > 3), None)
    above_title = {each for each in (title, *title.ancestors) if isinstance(each, Element)} if title else set()
    # Menus are half of a page's elements, so they go before anything is measured.
    menus = outermost(root.iter_elements(("nav", "footer") if title else "nav"))
    for menu in [menu for menu in menus if menu not in above_title and not _has_an_article(menu)]:
        remove(menu)
    sizes = Sizes(root)
    named = named_elements(root, sizes, is_a_manual=kind is _Kind.MANUAL, is_generated=is_generated)
    for element in above_title & named.keys():  # unless it is a menu, which may have the site's name as a title
        if "<nav" not in named[element] and not sizes.is_mostly_links(element, 0.5):
            del named[element]
    _remove_overlays(root, named, title, sizes)
    near_enough = 0.9 * sizes.text[root]  # for the shares below
    if sizes.text[root] - sizes.removed < near_enough and _length(root) < near_enough:
        sizes.update()
    _remove_boilerplate(root, named, above_title, sizes, kind)
    sizes.update()
    _remove_details(root, named, sizes, kind)
    content = root if kind is _Kind.FORUM or is_generated else _narrow(root, above_title, sizes, kind)
    if title and title in content.ancestors:  # the page has not closed it
        content = title
    elif title and content not in above_title and root in title.ancestors:
        content.insert(0, title.extract())
    if kind in (_Kind.ARTICLE, _Kind.FORUM, _Kind.PRODUCT):
        _remove_link_lists(content, above_title, sizes)
    if kind is not _Kind.MANUAL:
        _remove_repeats(content, kind, sizes)
    return content


def _holds_the_page(fallbacks: list[Element], body: Element) -> bool:
    """Some forums put the whole page in `<noscript>` for crawlers. Otherwise it only asks for JavaScript."""
    fallback = "".join(text for each in fallbacks for text in each.stripped_strings)
    if not fallback or _has_length(body, len(fallback) * 10 // 3 + 1):  # it is less than 30% of the page
        return False
    return _has_length(body, _MIN_ARTICLE) or "javascript" not in fallback.lower()


def _kind_of(document: Document, url: str) -> _Kind:
    declared = " ".join(script.text for script in document.select('script[type*="ld+json"]'))
    declared += " ".join(f'{item.attr("itemtype")}"' for item in document.select("[itemtype]"))
    tag = document.select_one('meta[property="og:type"]')
    graph_type = attribute(tag, "content").lower() if tag else ""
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


def _has_code(root: Element) -> bool:
    tags = [element.tag for element in islice(root.iter_elements(("pre", "code", "tt")), 3)]
    return "pre" in tags or len(tags) == 3


def _landmark(body: Element) -> Element:
    """Return the page's `<main>`, unless it has neither the title nor a fair share of the prose."""
    mains = list(outermost(body.select("main, [role=main]")))
    main = mains[0] if len(mains) == 1 else max(mains, key=_length, default=None)
    if main is None or not _has_length(main, 20):
        return body
    return main if main.select_one("h1") or _in_long_strings(main) >= 0.15 * _in_long_strings(body) else body


def _remove_overlays(root: Element, named: Named, title: Element | None, sizes: Sizes) -> None:
    """Remove what lies over or under the page, however much longer than the page that is."""
    is_about_consent = bool(title and CONSENT & names_in(title.text[:200]))
    certain = (frozenset() if is_about_consent else CONSENT) | ({"<footer"} if title else set())
    rest = sizes.text[title] if title else 30  # that the page must have besides
    sizes.remove(each for each in _with_names(named, certain) if sizes.unlinked[root] - sizes.unlinked[each] > rest)
    if title and not is_about_consent:
        sizes.remove(each for each in _blocks_before(title, root) if _is_a_banner(each, named, sizes))
    _remove_named(root, named, OVERLAYS, sizes, max_share=0.8)


def _blocks_before(title: Element, root: Element) -> Iterator[Element]:
    for node in takewhile(lambda each: each != root, chain([title], title.ancestors)):
        yield from (sibling for sibling in node.previous_siblings if isinstance(sibling, Element))


def _is_a_banner(block: Element, named: Named, sizes: Sizes) -> bool:
    is_named_so = not named.get(block, frozenset()).isdisjoint(("promo", "topbar", "cta"))
    return is_named_so or (sizes.text[block] < _MAX_BANNER and "cookies" in block.text.lower())


def _remove_boilerplate(root: Element, named: Named, above_title: set[Element], sizes: Sizes, kind: _Kind) -> None:
    if kind is _Kind.ARTICLE:
        short = (each for each in _with_names(named, CAPTIONS) if sizes.text[each] < _MAX_CAPTION)
        captions = {each: named[each] for each in short if not each.select_one("img")}
        _remove_named(root, captions, CAPTIONS, sizes, max_share=0.7)
    if kind is not _Kind.MANUAL:
        sizes.remove(_boilerplate_sections(root, above_title, sizes))
    if above_title:
        _remove_named(root, named, BESIDE_THE_TITLE, sizes, max_share=0.85)
    if kind is _Kind.FORUM:
        _remove_named(root, named, BOILERPLATE, sizes, max_share=0.5)
        return
    _remove_named(root, named, BOILERPLATE | COMMENTS, sizes, max_share=0.5)
    # Comments that outweigh the rest are the content only where there is no article.
    comments = list(outermost(_in_order(_with_names(named, COMMENTS), root)))
    if comments and _in_long_strings(root) - sum(map(_in_long_strings, comments)) > _MIN_WHOLE_ARTICLE:
        sizes.remove(comments)


def _boilerplate_sections(root: Element, above_title: set[Element], sizes: Sizes) -> Iterator[Element]:
    """Yield each block that begins with a heading such as "You may also like"."""
    for heading in outermost(root.iter_elements(("h2", "h3", "h4"))):
        if not _BOILERPLATE_HEADING.match(heading.text.strip()):
            continue
        block = heading
        for parent in islice(heading.ancestors, 6):
            if not isinstance(parent, Element) or parent == root or parent in above_title:
                break
            is_whole = sizes.text[block] > sizes.text[heading] + MIN_PARAGRAPH
            if is_whole or next(parent.stripped_strings) != next(heading.stripped_strings):
                break
            block = parent
        following = neighbour(heading.next_siblings)
        if block == heading and sizes.prose[following]:  # a section of the text
            continue
        if sizes.prose[block] <= 0.7 * sizes.prose[root] and sizes.text[block] <= 0.7 * sizes.text[root]:
            yield block


def _remove_details(root: Element, named: Named, sizes: Sizes, kind: _Kind) -> None:
    """Remove what is boilerplate only when it is short."""
    wanted = CONTROLS | POST_DETAILS if kind is _Kind.FORUM else CONTROLS
    short = {
        each: named[each]
        for each in _in_order(_with_names(named, wanted), root)
        if sizes.text[each] < _MAX_CONTROL and not _is_in_a_sentence(each, sizes, kind)
    }
    _remove_named(root, short, wanted, sizes, max_share=0.5)


def _is_in_a_sentence(element: Element, sizes: Sizes, kind: _Kind) -> bool:
    parent = element.parent
    if not (isinstance(parent, Element) and parent.tag in ("p", "li", "dd")):
        return False
    if element.tag == "time" or kind is _Kind.MANUAL:
        return sizes.text[parent] > sizes.text[element]
    return sizes.text[parent] > sizes.text[element] + 40


def _remove_named(root: Element, named: Named, wanted: frozenset[str], sizes: Sizes, max_share: float) -> None:
    """Remove the elements with these names. A name that covers more than its share of the text means something else."""
    limit = max_share * sizes.unlinked[root]
    lengths = {each: length for each in _with_names(named, wanted) if (length := sizes.unlinked[each]) <= limit}
    if sum(lengths.values()) <= limit:  # as on most pages, where the names need not be told apart
        sizes.remove(lengths)
        return
    by_name: defaultdict[str, list[Element]] = defaultdict(list)
    for element in _in_order(lengths, root):
        for name in named[element] & wanted:
            by_name[name].append(element)
    for elements in by_name.values():
        if sum(lengths[each] for each in outermost(elements)) <= limit:
            sizes.remove(elements)


def _with_names(named: Named, wanted: frozenset[str]) -> Iterator[Element]:
    return compress(named, map(not_, map(wanted.isdisjoint, named.values())))


def _in_order(elements: Iterable[Element], root: Element) -> Iterable[Element]:
    """Return those that are still within the root, in the page's order."""
    wanted = set(elements)
    return filter(wanted.__contains__, root.iter_elements()) if wanted else ()


def _narrow(root: Element, above_title: set[Element], sizes: Sizes, kind: _Kind) -> Element:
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
        with_title = next((index for index, child in enumerate(children) if child in above_title), -1)
        if children.index(best) < with_title:
            break
        is_beside_the_title = with_title >= 0 and children[with_title].tag == "h1"
        is_in_the_article = is_beside_the_title or root.closest("article, main") is not None
        for index, child in enumerate(children):
            if child != best and _goes_with(best, child, sizes, is_in_the_article, index > with_title):
                return root
        if kind is _Kind.MANUAL and any(_has(child, _PARTS_OF_A_MANUAL) for child in children if child != best):
            break
        root = best
    return root


def _has(element: Element, selector: str) -> bool:
    return element.matches(selector) or element.select_one(selector) is not None


def _goes_with(block: Element, sibling: Element, sizes: Sizes, is_in_the_article: bool, follows_title: bool) -> bool:
    if sibling.tag in _PARAGRAPHS:
        return sizes.unlinked[sibling] > 40 or sizes.prose[sibling] > 0
    if sizes.prose[sibling] and (sibling.tag, sibling.attr("class")) == (block.tag, block.attr("class")):
        return True
    if not is_in_the_article or not sizes.text[sibling] or sizes.is_mostly_links(sibling, 0.15):
        return False
    is_all_prose = sizes.prose[sibling] >= max(100, 0.85 * sizes.text[sibling]) and _has(sibling, "p")
    return is_all_prose or (follows_title and _has(sibling, "table, blockquote, li, dl"))


def _remove_link_lists(root: Element, above_title: set[Element], sizes: Sizes) -> None:
    if sizes.is_mostly_links(root, 0.5):
        return
    limit = 0.3 * sizes.text[root]
    blocks = root.iter_elements(("ul", "ol", "div", "section"))
    lists = (each for each in blocks if sizes.text[each] < limit and sizes.is_mostly_links(each, 0.6))
    found = [each for each in outermost(lists) if each not in above_title and _is_a_list_of_teasers(each)]
    if sum(sizes.text[each] for each in found) < 0.4 * sizes.text[root]:  # or the page is a listing
        sizes.remove(found)


def _is_a_list_of_teasers(block: Element) -> bool:
    before = neighbour(block.previous_siblings)
    is_a_section = block.tag in _LISTS and isinstance(before, Element) and before.tag in HEADINGS
    return len(block.select("a[href]")) > 1 and not is_a_section and not _has(block, _FOOTNOTES)


def _remove_repeats(root: Element, kind: _Kind, sizes: Sizes) -> None:
    """Remove the second copies that pages keep for other sizes of screen, and the posts that a reply quotes.

    On other pages than those of shops and forums, list items and a few remarks are things that the page says twice.
    """
    starts: defaultdict[tuple[str, ...], list[Element]] = defaultdict(list)
    expects_copies = kind in (_Kind.FORUM, _Kind.PRODUCT)
    for tags in [("li",)] * expects_copies + [("p", "h1", "h2", "h3", "h4")]:
        for element in outermost(root.iter_elements(tags)):
            if len(text := element.text) >= _MIN_REPEAT:
                starts[element.tag, *text.split(maxsplit=4)[:4]].append(element)
    seen, repeats = set(), {}
    for element in chain.from_iterable(alike for alike in starts.values() if len(alike) > 1):
        text = " ".join(element.text.split())
        if len(text) >= _MIN_REPEAT and (element.tag, text) in seen:
            repeats[element] = len(text)
        seen.add((element.tag, text))
    if expects_copies or sum(repeats.values()) >= 0.05 * sizes.text[root]:
        sizes.remove(repeats)


def _length(element: Element) -> int:
    return sum(map(len, element.stripped_strings))


def _has_an_article(element: Element) -> bool:
    return _in_long_strings(element) >= _MIN_WHOLE_ARTICLE


def _has_length(element: Element, length: int) -> bool:
    return any(map(length.__le__, accumulate(map(len, element.stripped_strings))))


def _in_long_strings(element: Element) -> int:
    return sum(filter(MIN_PARAGRAPH.__le__, map(len, element.stripped_strings)))
