"""Rewrites the parts of a page that would be taken for controls or boilerplate when its content is chosen."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable

from turbohtml import Document, Element, Text

from lexicon_pipelines.extract.code_blocks import CODE_BLOCKS, join_lines, simplify_code_blocks
from lexicon_pipelines.extract.elements import HEADINGS, attribute, neighbour, outermost, short_text
from lexicon_pipelines.extract.maths import FORMULAS, simplify_formulas


def _grouped_by_tag(*selectors: str) -> str:
    """Join selectors as in `a:is(.x, .y), div:is(.z)`, so that an element is tried only against those for its tag.

    None may have a comma or a space within brackets.
    """
    groups = defaultdict(list)
    for selector in map(str.strip, ",".join(selectors).split(",")):
        tag = re.split(r"[.#:\[]", selector.split()[-1])[0]
        groups[tag].append(selector if " " in selector else selector.removeprefix(tag) or "*")
    return ", ".join(f"{tag}:is({', '.join(group)})" for tag, group in groups.items())


# Selectors name their tags where they can, which makes them many times cheaper.
_TABS = """[role=tab], a[data-toggle=tab], a[data-bs-toggle=tab], button[data-bs-toggle=tab], .tabbed-labels > label,
    .tabbed-set > label, label.sd-tab-label, label.tab-label"""
_PANELS = """[role=tabpanel], div.tab-pane, div.tabbed-block, label + div.tabbed-content, div.sd-tab-content,
    label + div.tab-content"""
_FOOTNOTES = "aside.footnote, aside.footnotes, footer.footnotes, aside[role^=doc-], footer[role=doc-endnotes]"
_FALLBACKS = "img + noscript > img[src]"  # of images that a script loads
# The links to edit a section or to see its source, of MediaWiki, Sphinx and rustdoc, and Doxygen's tooltips.
_CONTROLS = """span.mw-editsection, span.viewcode-link, a.srclink, summary.hideme, div.ttc,
    a#toggle-all-docs, span.notable-traits, div.header > div.summary"""
_ICONS = "i[class*=material-icons], span[class*=material-icons], span[class*=material-symbols], mat-icon"  # as words
_STYLED_AS_BLOCKS = "span.structfield"  # in rustdoc
_TASKS = ".task-list-item input[type=checkbox]"
_TITLES = "div.headertitle > div.title"  # of Doxygen
_RARE_KINDS = (
    _ICONS,
    _TASKS,
    _TITLES,
    _STYLED_AS_BLOCKS,
    FORMULAS,
    CODE_BLOCKS,
    _TABS,
    _PANELS,
    _FOOTNOTES,
    _FALLBACKS,
    _CONTROLS,
)
_RARE = _grouped_by_tag(*_RARE_KINDS)
_WANTED = _grouped_by_tag(*_RARE_KINDS, 'a[href*="#"], pre, xmp, :not(pre) > code:only-child')
_HEADINGS = ", ".join(HEADINGS)

_MARK = re.compile("[¶#§🔗⚓◆∞↩↑^ \ufe0e\ufe0f\u200b\ue000-\uf8ff]+")  # the last are the icons of fonts
_PERMALINK = re.compile(r"anchor|permalink|header-?link|hash-?link|heading-?link", re.IGNORECASE)
_MAX_LABEL = 80  # characters


def prepare(document: Document) -> None:
    """Rewrite what choosing the content would damage."""
    body = document.select_one("body")
    if body is None:
        return
    found = body.select(_WANTED)  # one walk of the page for all
    rare = [element for element in found if element.tag not in ("pre", "code") and element.matches(_RARE)]

    def matching(selector: str) -> list[Element]:
        return [element for element in rare if element.matches(selector)]

    simplify_formulas(matching(FORMULAS))
    for block in list(outermost(matching(CODE_BLOCKS))):
        join_lines(block)
    simplify_code_blocks([element for element in found if element.tag in ("pre", "xmp", "code")])
    _label_tabs(matching(f"{_TABS}, {_PANELS}"))
    _empty_permalinks(element for element in found if element.tag == "a")
    for control in matching(f"{_CONTROLS}, {_ICONS}"):
        control.clear()
    for block in matching(_STYLED_AS_BLOCKS):
        block.tag = "div"
    for box in matching(_TASKS):
        box.replace_with(Text("☑ " if box.checked else "☐ "))
    for title in matching(_TITLES):
        title.tag = "h1"
    for note in matching(_FOOTNOTES):
        _keep_footnote(note)
    for fallback in matching(_FALLBACKS):
        if fallback.parent and isinstance(image := neighbour(fallback.parent.previous_siblings), Element):
            image.attrs["data-src"] = attribute(fallback, "src")
            fallback.extract()


def _label_tabs(parts: list[Element]) -> None:
    """Show each panel, under the label of its tab. A tab names its panel, or else they come in the same order."""
    panels = {part for part in parts if part.matches(_PANELS)}
    by_id = {panel.attr("id"): panel for panel in parts if panel in panels}
    tabs: dict[Element, Element] = {}
    waiting: list[deque[Element]] = []  # a queue for each set of tabs, since a panel may hold another set
    follows_a_tab = False
    for part in parts:
        if part in panels:
            if waiting and part not in tabs:
                tabs[part] = waiting[-1].popleft()
                if not waiting[-1]:
                    waiting.pop()
        elif target := by_id.get(_target_of(part)):
            tabs[target] = part
        elif follows_a_tab and waiting:
            waiting[-1].append(part)
        else:
            waiting.append(deque([part]))
        follows_a_tab = part not in panels
    for panel, tab in tabs.items():
        if (label := short_text(tab, _MAX_LABEL)) and not tab.select_one(f"{_HEADINGS}, {_PANELS}"):
            tab.clear()
            panel.insert(0, Element("p", children=[Element("strong", children=[Text(label)])]))
    for panel in panels:
        panel.attrs.pop("hidden", None)
        panel.attrs.pop("style", None)


def _target_of(tab: Element) -> str:
    return (tab.attr("aria-controls") or tab.attr("data-bs-target") or tab.attr("href") or "").lstrip("#")


def _empty_permalinks(links: Iterable[Element]) -> None:
    """Take the mark out of each link to a heading, or back from a footnote. The link may be the heading's anchor."""
    for link in links:
        if not (text := short_text(link, _MAX_LABEL)):
            continue
        if _MARK.fullmatch(text):
            if not link.select_one("code") and (attribute(link, "href").startswith("#") or link.closest(_HEADINGS)):
                link.clear()
        elif _PERMALINK.search(attribute(link, "class")) and _is_beside_a_title(link, text):
            link.clear()


def _is_beside_a_title(link: Element, text: str) -> bool:
    before = neighbour(link.previous_siblings)
    if isinstance(before, Element) and before.tag in HEADINGS:
        return text.lower().startswith(("section titled", "permalink", "link to", "direct link"))
    is_a_word_for_it = text.lower().startswith(("permalink", "link", "anchor", "direct link", "copy link"))
    heading = link.closest(_HEADINGS) if is_a_word_for_it or not any(map(str.isalnum, text)) else None
    return heading is not None and short_text(heading, _MAX_LABEL) != text


def _keep_footnote(note: Element) -> None:
    note.tag = "div"
    label = neighbour(iter(note))
    if isinstance(label, Element) and label.matches("span.label") and (number := short_text(label, _MAX_LABEL)):
        paragraph = next((each for each in label.next_siblings if isinstance(each, Element) and each.tag == "p"), None)
        if paragraph:
            paragraph.insert(0, Text(f"{number} "))
            for part in note.children:
                if part == paragraph:
                    break
                if isinstance(part, Element):  # the label, and the links back to each mention
                    part.clear()
