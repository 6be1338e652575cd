"""Renders chosen content as plain text and as Markdown. turbohtml converts, once the tree is simple enough."""

import copy
import re
import unicodedata
from dataclasses import dataclass
from itertools import islice
from urllib.parse import quote, unquote

from turbohtml import Element, Markdown, Node, Text

from lexicon_pipelines.base import urls
from lexicon_pipelines.extract.elements import HEADINGS, attribute, neighbour, outermost, short_text
from lexicon_pipelines.extract.page import Page
from lexicon_pipelines.extract.similarity import normalised
from lexicon_pipelines.extract.tables import flatten_cells, simplify_tables, table_parts

MAX_CHARACTERS = 1_000_000

_OPTIONS = Markdown(tables=Markdown.Tables(header="detect", cell_blocks="text"))
_MAX_NESTING = 8  # of lists and quotes; parsers of Markdown drop what is much deeper

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_BLANKS = re.compile("[\xa0\x0b\x0c\r\x85\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]")
_INVISIBLE = re.compile("[\xad\u200b\u2060\ufeff]")  # these break searches
_UNUSUAL = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\xa0\xad\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u2060\u3000\ufeff\ud800-\udfff]"
)
_USUAL = bytes(range(0x20, 0x7F)) + b"\n"
_SLASH = "\u0338"  # which would combine with a bracket of the markup before it
_NO_BREAKS = re.compile("\xa0[ \xa0]+")
_LINE_ENDS = re.compile(r"\n\n+")
# No page's text has a control character by then, so one can mark the paragraph that is put before a heading.
_MARK = "\x01"
_MARKED_LINE = re.compile(rf"^[^\n{_MARK}]*+{_MARK}(\d+).*\n*", re.MULTILINE)

_OTHER_BLOCKS = ("center", "dialog", "dir", "fieldset", "form", "hgroup", "legend", "search")  # inline to turbohtml
_CONTAINERS = ("blockquote", "menu", "ol", "ul")
_EMPHASIS = ("b", "del", "em", "i", "s", "strike", "strong")
_INLINE_MARKUP = frozenset({"code", "kbd", "q", "samp", *_EMPHASIS})
_JOINED = re.compile(r"st|nd|rd|th|er?|re|ème|[oa]|TM|SM|\W*|[\[(].*")  # ordinals, signs, and what has its own brackets
_KEEPS_LINES = re.compile(r"white-space: *(?:pre|break-spaces)", re.IGNORECASE)
_MAX_STYLED_LINES = 200
_PLAIN_TEX = re.compile(r"[^\\_*`<>\[\]&~|$]*")
_SECTION = re.compile(r"sect|chapter|appendix|refentry|preface|\bpart\b")
_OTHER_SCHEMES = ("mailto:", "tel:", "ftp://")
_IMAGE_SOURCES = ("data-src", "data-lazy-src", "data-original", "src", "data-srcset", "srcset")
_IN_A_URL = "!#$%&'()*+,/:;=?@[]~"


@dataclass(frozen=True)
class Section:
    """Holds the Markdown from one heading up to the next. Joined by empty lines, sections make the page's Markdown."""

    markdown: str  # it begins with the heading's line, if there is a heading
    level: int = 0  # of the heading, from 1 to 6; 0 for what comes before the first, or continues on a PDF's next page
    heading: str = ""  # as plain text
    anchor: str | None = None


def to_text(root: Element) -> str:
    """Return a line for each paragraph, item and row, and code as it is. The tree is not changed."""
    root = copy.copy(root)
    root.tag = "div"
    _simplify(root)
    if parts := table_parts(root):
        root.strip_tags("td > p:only-child, th > p:only-child")
        flatten_cells(parts)
    for element in list(root.iter_elements(("table", "li", *_CONTAINERS))):  # which would be numbered or indented
        element.tag = "div"
    for formula in root.select("math[display=block]"):
        formula.tag = "div"
    for block in list(root.iter_elements("pre")):  # only its empty lines are to stay
        block.text = _BLANKS.sub(" ", block.text).replace("\n", "\r")
    text = root.to_text()
    if unusual := _unusual_characters(text):
        for character in unusual:
            text = text.replace(character, "\xa0" if _BLANKS.match(character) else "")
        text = _NO_BREAKS.sub("\xa0", text.replace(" \xa0", "\xa0"))
        text = text.replace("\n\xa0", "\n").replace("\xa0\n", "\n").strip("\xa0").replace("\xa0", " ")
    text = _LINE_ENDS.sub("\n", text).replace("\r", "\n")
    return _composed(text[:MAX_CHARACTERS])[:MAX_CHARACTERS].strip("\n").rstrip()


def to_sections(root: Element, page: Page) -> list[Section]:
    """Return the Markdown, split at the headings that are in no list or quote. The tree is used up."""
    _clean_text(root)
    _simplify(root)
    headings = {heading: _anchor(heading, root) for heading in _headings(root)}
    root.extract().tag = "div"
    simplify_tables(root)
    _free_blocks(root, list(headings))
    _resolve_urls(root, page)
    _simplify_lists(root)
    _mark_up_terms(root)
    _mark_up_formulas(root)
    root.strip_tags("span, font")  # a blank one would be a paragraph
    _part_paragraphs(root)
    _simplify_emphasis(root)
    starts = [Section("")]
    for heading, anchor in headings.items():
        if heading.tag in HEADINGS and not heading.closest("li, ol, ul, menu, blockquote"):
            heading.insert_before(Element("p", children=[Text(f"{_MARK}{len(starts)}")]))
            starts.append(Section("", int(heading.tag[1]), _cleaned(" ".join(heading.to_text().split())), anchor))
    pieces = ["0", *_MARKED_LINE.split(root.to_markdown(_OPTIONS))]
    sections, room = [], MAX_CHARACTERS
    for number, piece in zip(pieces[::2], pieces[1::2], strict=True):
        start, whole = starts[int(number)], _composed(piece[: room + 1]).strip("\n")
        if markdown := _cut(whole, room):
            sections.append(Section(markdown, start.level, start.heading, start.anchor))
        if (room := room - len(whole) - 2) <= 0:
            break
    return sections


def _cut(markdown: str, room: int) -> str:
    if len(markdown) <= room:
        return markdown
    lines, line_end, last = markdown[:room].rpartition("\n")
    return (lines + line_end + last.partition("`")[0]).rstrip()  # half a code span would no longer be code


def _unusual_characters(text: str) -> set[str]:
    """Search only what is not plain ASCII, which is several times quicker to drop than to search."""
    rest = text.encode(errors="surrogatepass").translate(None, _USUAL).decode(errors="surrogatepass")
    return set(_UNUSUAL.findall(rest))


def _composed(text: str) -> str:
    return text if unicodedata.is_normalized("NFC", text) else normalised("NFC", text)


def _cleaned(text: str) -> str:
    if _UNUSUAL.search(text) or "\r" in text:
        text = _CONTROLS.sub("", _INVISIBLE.sub("", _BLANKS.sub(" ", text)))
    return _composed(text)


def _clean_text(root: Element) -> None:
    """Clean the text before converting it: without a control character, what follows may need an escape."""
    text = root.text
    if _cleaned(text) == text and _SLASH not in text:
        return
    for node in root.descendants:
        if type(node) is Text and (cleaned := _cleaned(data := node.data).lstrip(_SLASH)) != data:
            is_code = isinstance(parent := node.parent, Element) and parent.tag == "pre"
            node.data = _composed(_CONTROLS.sub("", data)) if is_code else cleaned


def _simplify(root: Element) -> None:
    """Do what both text and Markdown need."""
    _keep_styled_line_breaks(root)
    room = MAX_CHARACTERS
    for element in list(root.iter_elements(("pre", "sup", "sub", "rt", "button", "label", *_OTHER_BLOCKS))):
        match element.tag:
            case "pre":
                element.text = code = element.text.rstrip().lstrip("\n")[:room]
                room -= len(code)
                element.tag = "pre" if code else "div"
            case "sup" | "sub":
                _mark_script(element)
            case "rt":  # a reading, which would come between the characters of a word
                element.clear()
            case "button" | "label":
                element.insert_before(Text(" "))
                element.insert_after(Text(" "))
            case _:
                element.tag = "div"


def _keep_styled_line_breaks(root: Element) -> None:
    """Write as `<br>` the line breaks that an element's style keeps. turbohtml would write HTML for that style."""
    styled = root.select('[style*="white-space" i]')
    for element in outermost(each for each in styled if _KEEPS_LINES.search(attribute(each, "style"))):
        for node in list(element.descendants):
            if type(node) is Text and "\n" in node.data and not node.closest("pre, code, math"):
                lines = node.data.split("\n", _MAX_STYLED_LINES)
                node.replace_with(*[part for line in lines for part in (Element("br"), Text(line))][1:])
    for element in root, *styled:
        element.attrs.pop("style", None)


def _mark_script(element: Element) -> None:
    """Keep a superscript or a subscript apart from its base: 2^31, x_i and a note[1], but H2O and 1st."""
    text = short_text(element, 40)
    if not text or (_JOINED.fullmatch(text) and (element.tag == "sup" or not text.isalpha())):
        return
    base = element.previous_sibling
    last = (short_text(base, 10_000) or "")[-1:] if base else ""
    if link := element.select_one("a[href]") or (element.parent if element.matches("a > :only-child") else None):
        inner = link if isinstance(link, Element) and link != element.parent else element
        before, after = "[", "]"
    elif element.tag == "sub" and text.isdecimal() and not last.isdecimal():
        return
    elif not last:
        inner, before, after = element, "", " "
    else:
        sign = "^" if element.tag == "sup" else "_"
        is_one_term = text.lstrip("-−+").isalnum() and not element.select_one("sup, sub")
        inner, before, after = (element, sign, "") if is_one_term else (element, f"{sign}(", ")")
    inner.insert(0, Text(before))
    inner.append(Text(after))


def _headings(root: Element) -> list[Element]:
    """Return the headings that have text. The others, and those that hold the blocks after them, become blocks."""
    found = []
    for heading in list(root.iter_elements(HEADINGS)):
        if heading.select_one("h1, h2, h3, h4, h5, h6, pre, table") or not heading.text.strip():
            heading.tag = "div"
        else:
            found.append(heading)
    return found


def _anchor(heading: Element, root: Element) -> str | None:
    permalink = heading.select_one('a[href^="#"]:empty')
    name = heading.attr("id") or (permalink and unquote(attribute(permalink, "href")[1:]))
    name = name or _name_of(heading.select_one("a[name], a[id], span[id]")) or _name_before(heading, root)
    return _cleaned(name[:1000]) or None


def _name_of(element: Element | None) -> str:
    return "" if element is None else element.attr("id") or element.attr("name") or ""


def _name_before(heading: Element, root: Element) -> str:
    """Return the id of the section that a heading begins, or else that of an empty anchor just before it."""
    element, name = heading, ""
    for _ in range(6):
        for count, before in enumerate(islice(element.previous_siblings, 20), 1):
            if count == 20 or (type(before) in (Text, Element) and not _may_precede_a_title(before)):
                return name
            if isinstance(before, Element) and before.tag in ("a", "span"):
                name = name or _name_of(before)
        if not isinstance(parent := element.parent, Element):
            break
        is_section = parent.tag == "section" or _SECTION.search(attribute(parent, "class"))
        if parent.attr("id") and (is_section or (not name and parent != root and heading.tag != "h1")):
            return attribute(parent, "id")
        element = parent
    return name


def _may_precede_a_title(node: Node) -> bool:
    return short_text(node, 0) is not None


def _free_blocks(root: Element, headings: list[Element]) -> None:
    """Take headings, code and tables out of what would flatten them, and headings out of bulleted lists."""
    for blocks in headings, list(root.iter_elements(("pre", "table"))):
        seen: set[Node] = {root}
        for block in blocks:
            for outer in block.ancestors:
                if outer in seen or not isinstance(outer, Element):
                    break
                seen.add(outer)
                if outer.tag == "a":
                    outer.tag = "span"
                    if block.tag in HEADINGS and not block.select_one("a"):  # a card, whose title takes its link
                        block.wrap_children(Element("a", {"href": attribute(outer, "href")}))
                elif outer.tag in _INLINE_MARKUP:
                    outer.tag = "span"
                elif outer.tag == "ul" and block.tag in HEADINGS:
                    _make_blocks(outer)


def _make_blocks(container: Element) -> None:
    container.tag = "div"
    for child in container.children:
        if isinstance(child, Element) and child.tag == "li":
            child.tag = "div"


def _simplify_lists(root: Element) -> None:
    """Remove empty items, and what would make turbohtml write HTML: great depth, and numbers that Markdown lacks."""
    depths: dict[Element | None, int] = {}
    for container in list(root.iter_elements(_CONTAINERS)):
        outer = container.parent.closest("blockquote, menu, ol, ul") if container.parent else None
        depths[container] = depth = depths.get(outer, 0) + 1
        if depth > _MAX_NESTING or _is_blank(container):
            _make_blocks(container)
        elif container.tag == "ol":
            first = container.select_one("li")
            start = (first and first.attr("value")) or attribute(container, "start")
            container.attrs.pop("reversed", None)
            container.attrs["start"] = start if start.isdecimal() and len(start) < 5 else "1"
    for item in list(root.iter_elements("li")):
        item.attrs.pop("value", None)
        if _is_blank(item) and not item.matches("ol > li"):  # it held a control
            item.extract()


def _is_blank(element: Element) -> bool:
    return next(element.stripped_strings, None) is None and element.select_one("img") is None


def _resolve_urls(root: Element, page: Page) -> None:
    resolved: dict[str, str | None] = {}
    room = MAX_CHARACTERS  # a long base makes each short link long

    def absolute(reference: str) -> str | None:
        nonlocal room
        address, _, fragment = reference.partition("#")
        if room < 0 or not (address or fragment):
            return None
        if address not in resolved:
            is_other = address.lower().startswith(_OTHER_SCHEMES)
            resolved[address] = quote(address, _IN_A_URL, errors="replace") if is_other else page.resolve(address)
        if (url := resolved[address]) and fragment:
            url += "#" + quote(fragment, _IN_A_URL, errors="replace")
        room -= len(url or "")
        return url

    for image in list(root.iter_elements("img")):
        sources = filter(None, (_image_source(image, name) for name in _IMAGE_SOURCES))
        is_a_pixel = image.attr("width") in ("0", "1") and image.attr("height") in ("0", "1")
        url = None if is_a_pixel else next(filter(None, map(absolute, sources)), None)
        alt = " ".join(_cleaned(attribute(image, "alt")[:1000]).split())
        image.replace_with(Element("img", {"src": url, "alt": alt}) if url else Text(f" {alt} " if alt else ""))
    for link in list(root.iter_elements("a")):
        href = urls.trim(attribute(link, "href"))
        is_to_itself = href.startswith("#") and link.closest("h1, h2, h3, h4, h5, h6")
        if not _is_blank(link) and not is_to_itself and (url := absolute(href)):
            link.attrs["href"] = url
            link.attrs.pop("title", None)
        else:
            link.tag = "span"


def _image_source(image: Element, name: str) -> str:
    source = urls.trim(attribute(image, name))
    return source.split(maxsplit=1)[0].rstrip(",") if source.strip() and name.endswith("srcset") else source


def _mark_up_terms(root: Element) -> None:
    """Set off the terms of definition lists, which Markdown lacks, and the summaries of `<details>`."""
    for term in list(outermost(root.iter_elements(("dt", "summary")))):
        if term.select_one("h1, h2, h3, h4, h5, h6, pre, table, ul, ol"):
            continue
        if term.has_class("sig") or term.select_one(".descname"):  # a signature, in Sphinx
            term.text = " ".join(term.text.split())
            term.wrap_children(Element("code"))
        else:
            term.strip_tags("b, strong").wrap_children(Element("strong"))
    for typed in list(root.iter_elements(("tt", "samp"))):
        if not typed.select_one("p, div, br, a, li, tr"):
            typed.tag = "code"


def _mark_up_formulas(root: Element) -> None:
    """Write TeX as GitHub does. It goes into code wherever a parser without maths would read it as Markdown."""
    for formula in list(outermost(root.iter_elements("math"))):
        tex = " ".join(formula.text.split())
        if not tex:
            continue
        if formula.attr("display") == "block" and not formula.closest("table, a, dt, h1, h2, h3, h4, h5, h6"):
            formula.replace_with(Element("pre", {"class": "language-math"}, [Text(formula.text)]))
        else:
            inner = Text(tex) if _PLAIN_TEX.fullmatch(tex) else Element("code", children=[Text(tex)])
            formula.replace_with(Text("$"), inner, Text("$"))


def _simplify_emphasis(root: Element) -> None:
    """Avoid the cases for which turbohtml writes all of a page's emphasis as HTML.

    One word in bold with an accent is such a case, so an edit to one section would change the chunks of all others.
    """
    for element in list(outermost(root.iter_elements(_EMPHASIS))):
        text, before = element.text, element.previous_sibling
        if not text.isascii() or any(sign in text for sign in "&\\|") or element.select_one("br"):
            element.strip_tags(", ".join(_EMPHASIS))
            is_joined = isinstance(before, Element) and before.tag in _EMPHASIS
            if is_joined or _cannot_pair(text, element):
                element.tag = "span"
            else:
                element.wrap_children(Element("span"))


def _cannot_pair(text: str, element: Element) -> bool:
    """Return whether a sign such as a curly quote is inside an end of emphasis, and a word may be just outside it."""
    for index, beside in (0, element.previous_sibling), (-1, element.next_sibling):
        if not text or text[index].isascii() or text[index].isalnum():
            continue
        if isinstance(beside, Text):
            is_apart = beside.data[-1 - index :][:1] in (*" \n\t.,:;!?()",)
        else:
            is_apart = (
                beside.matches("br, div") if isinstance(beside, Element) else not beside and _ends_a_block(element)
            )
        if not is_apart:
            return True
    return False


def _ends_a_block(element: Element) -> bool:
    return element.matches(":is(p, div, li, dt, dd, td, th, summary, blockquote, h1, h2, h3, h4, h5, h6) > *")


def _part_paragraphs(root: Element) -> None:
    """Make a paragraph's end of two line breaks, and of one with no line before it."""
    for line_break in reversed(list(root.iter_elements("br"))):
        before = neighbour(line_break.previous_siblings)
        if isinstance(before, Element) and before.tag in ("br", "div", "p", "ul", "ol", "table", "pre", *HEADINGS):
            line_break.tag = "div"
            if before.tag == "br":
                before.tag = "div"
        elif before is None and line_break.matches("p > *, div > *, li > *"):
            line_break.tag = "div"
