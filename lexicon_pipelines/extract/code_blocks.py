"""Rewrites each highlighter's code block as a bare `<pre>`, with its language as its class."""

import re
from itertools import islice

from turbohtml import Element, Text

from lexicon_pipelines.extract.elements import attribute, neighbour, outermost, short_text

# Code that is not in a <pre>: the block, and its lines. Of Doxygen, SyntaxHighlighter and GitHub's gists.
_BLOCKS_OF_LINES = {"fragment": "div.line", "syntaxhighlighter": "td.code div.line", "blob-wrapper": "td.blob-code"}
CODE_BLOCKS = ", ".join(f"div.{name}" for name in _BLOCKS_OF_LINES)

_NUMBER_IN_A_LINE = """.lineno, .linenos, .ln, .lnt, .line-number, .linenumber, .line-numbers-rows, .hljs-ln-numbers,
    .gutter, .line-no, .LineNr, [data-nosnippet]"""
_GUTTER = re.compile(r"line-?n(?:o|um)|gutter", re.IGNORECASE)
_COPY_BUTTON = re.compile(r"copy(?!right)|clipboard", re.IGNORECASE)
_NUMBERS = re.compile(r"[\d\s.:|]*")
_LANGUAGE = re.compile(
    r"(?<!\S)(?:language-|lang-|highlight-(?:source-)?|src-|brush: ?|sourceCode |(?=rust\b))([\w+#.-]+)"
)
_NAME = re.compile(r"[\w+#.-]{1,30}", re.ASCII)
_NO_LANGUAGE = ("default", "none", "plaintext", "text", "nohighlight", "undefined")
_STYLED_CODE = "[style*=pre], div > [class*=lang], div > .hljs, div[class*=highlight] > *, div[class*=code] > *"
_LINES = ("div", "p", "li", "tr")


def join_lines(block: Element) -> None:
    """Make a `<pre>` of an element that `CODE_BLOCKS` matches."""
    lines = block.select(next(lines for name, lines in _BLOCKS_OF_LINES.items() if block.has_class(name)))
    if not lines:
        return
    texts = []
    for line in outermost(lines):
        is_numbered = line.select_one(".lineno") is not None
        text = line.remove(".lineno").text.strip("\n")
        texts.append((text.removeprefix("\xa0") if is_numbered else text).replace("\xa0", " "))
    block.tag = "pre"
    block.text = "\n".join(text if text.strip() else "" for text in texts)


def simplify_code_blocks(candidates: list[Element]) -> None:
    """Rewrite these `<pre>` elements, and those of these `<code>` elements that are blocks."""
    blocks = list(outermost(each for each in candidates if each.tag != "code" or _is_a_block(each)))
    languages = [_language(block) for block in blocks]
    for block in blocks:
        block.tag = "pre"
        block.text = _code_in(block)
    seen: set[Element] = set()
    for block in blocks:
        _remove_controls_around(block, seen)
    for block, language in zip(blocks, languages, strict=True):
        block.attrs["class"] = f"language-{language}" if language else ""


def _is_a_block(code: Element) -> bool:
    """Return whether a `<code>` of several lines stands alone, where a style sheet makes it a block."""
    if neighbour(code.previous_siblings) or neighbour(code.next_siblings):
        return False
    if code.select_one("code, pre, div, p, img"):
        return False
    is_styled = code.matches(_STYLED_CODE)
    return code.select_one("br") is not None or (is_styled and "\n" in code.text.strip())


def _language(block: Element) -> str:
    wrappers = (each for each in islice(block.ancestors, 8) if isinstance(each, Element))
    for distance, element in enumerate(filter(None, (block.select_one("code") or block, block, *wrappers))):
        # Further out, such a class names the page's human language. A table with line numbers adds levels.
        if element.tag in ("body", "main", "article", "section") or (distance > 3 and not block.closest("td")):
            break
        declared = element.attr("data-language") or element.attr("data-lang")
        found = _LANGUAGE.search(attribute(element, "class"))
        if (name := declared or (found and found[1])) and _NAME.fullmatch(name):
            return "" if name.lower() in _NO_LANGUAGE else name.lower()
    return ""


def _code_in(block: Element) -> str:
    if block.select_one("[class], [data-nosnippet], button, script, style"):
        block.remove("button, script, style, svg, .copybutton, .copy-button, .copy")
        for number in list(outermost(block.select(_NUMBER_IN_A_LINE))):
            if _NUMBERS.fullmatch(number.text):
                number.extract()
    for line_break in list(block.iter_elements("br")):
        line_break.replace_with(Text("\n"))
    lines = list(block.iter_elements(_LINES))
    if not lines and "\n" not in block.text.strip():
        lines = block.select("span.line, span.token-line, span.code-line")
    wrappers = {line.parent for line in lines}
    for line in outermost(each for each in lines if each not in wrappers):
        before, after = line.previous_sibling, line.next_sibling
        if isinstance(before, Text) and before.data.strip() and not before.data.endswith("\n"):
            line.insert_before(Text("\n"))
        if not line.text.endswith("\n") and not (isinstance(after, Text) and after.data.startswith("\n")):
            line.append(Text("\n"))
    return block.text.replace("\r\n", "\n").replace("\r", "\n")


def _remove_controls_around(block: Element, seen: set[Element]) -> None:
    """Empty the column of line numbers and the copy button that stand beside a block, or beside its wrappers."""
    for element in (block, *islice(block.ancestors, 3)):
        if not isinstance(element, Element) or element in seen:
            return
        seen.add(element)
        for beside in neighbour(element.previous_siblings), neighbour(element.next_siblings):
            if isinstance(beside, Element):
                _empty_controls(beside)


def _is_a_gutter(element: Element) -> bool:
    blocks = list(islice(element.iter_elements("pre"), 2))
    if _GUTTER.search(attribute(element, "class")):
        return len(blocks) < 2 and all(map(_NUMBERS.fullmatch, element.strings))
    if len(blocks) != 1 or not element.matches("tr:only-child > td:first-child"):
        return False
    lines = element.text.strip().splitlines()  # without a name, it may as well be the input of an example
    return all(line.strip() == str(number) for number, line in enumerate(lines, 1))


def _empty_controls(beside: Element) -> None:
    if _is_a_gutter(beside):
        beside.clear()
    elif beside.tag != "pre" and short_text(beside, 40) and not beside.select_one("pre"):
        for element in list(beside.iter_elements(include_self=True)):
            if _COPY_BUTTON.search(f"{element.tag} {attribute(element, 'class')}"):
                element.clear()
