"""Rewrites each way to publish a formula as a `<math>` element that holds only its TeX."""

import re

from turbohtml import Element, Text

from lexicon_pipelines.extract.elements import attribute, neighbour, outermost

FORMULAS = """math, mjx-container, script[type^="math/tex"], span.katex, span.katex-display, span.mwe-math-element,
    span.math, div.math, img.math, span.arithmatex, div.arithmatex, img.latex"""

_DELIMITED = re.compile(r"\\\((.*)\\\)|\\\[(.*)\\\]|\$\$(.*)\$\$|\$(.*)\$|(\\begin\{.*\})", re.DOTALL)
_DISPLAYED = '.katex-display, [display=block], [display=true], [type*="mode=display"], .display, div'
_LAYOUTS = {  # of MathML, by the number of their parts
    ("mfrac", 2): r"\frac{{{0}}}{{{1}}}",
    ("mroot", 2): r"\sqrt[{1}]{{{0}}}",
    ("msub", 2): "{0}_{{{1}}}",
    ("msubsup", 3): "{0}_{{{1}}}^{{{2}}}",
    ("msup", 2): "{0}^{{{1}}}",
    ("mover", 2): "{0}^{{{1}}}",
    ("munder", 2): "{0}_{{{1}}}",
    ("munderover", 3): "{0}_{{{1}}}^{{{2}}}",
}
_SEPARATORS = {"mtable": r" \\ ", "mtr": " & "}
_MAX_DEPTH = 50


def simplify_formulas(candidates: list[Element]) -> None:
    """Rewrite the formulas among the elements that `FORMULAS` matches. A class such as `math` proves little."""
    for element in list(outermost(candidates)):
        if tex := _tex_of(element):
            _replace(element, tex)
        else:
            for inner in list(outermost(element.select("math, script[type^='math/tex'], .katex, mjx-container"))):
                _replace(inner, _tex_of(inner))


def _replace(element: Element, tex: str) -> None:
    if not tex or element.parent is None:
        return
    if element.tag == "script":  # MathJax 2 draws the formula before its source
        while isinstance(drawn := neighbour(element.previous_siblings), Element) and drawn.matches("[class^=MathJax]"):
            drawn.extract()
    is_displayed = element.matches(_DISPLAYED) or element.select_one("math[display=block]")
    element.replace_with(Element("math", {"display": "block" if is_displayed else "inline"}, [Text(tex)]))


def _tex_of(element: Element) -> str:
    if element.tag == "script":
        return element.text.strip()
    if element.tag == "img":
        return attribute(element, "alt").strip()
    if element.matches(".math, .arithmatex"):
        if (number := element.select_one(".eqno")) and element.tag == "div":
            element.insert_after(number.remove("a").extract())
        found = _DELIMITED.fullmatch(element.text.strip())
        return found[found.lastindex or 0].strip() if found else ""
    math = element if element.tag == "math" else element.select_one("math")
    if math is None:
        return ""
    source = math.select_one('annotation[encoding*="tex" i]')
    return (source.text if source else math.attr("alttext") or _from_mathml(math, 0)).strip()


def _from_mathml(element: Element, depth: int) -> str:
    children = [child for child in element.children if isinstance(child, Element)]
    if not children or depth > _MAX_DEPTH:
        return element.text.strip()
    parts = [_from_mathml(child, depth + 1) for child in children if not child.tag.startswith("annotation")]
    if layout := _LAYOUTS.get((element.tag, len(parts))):
        return layout.format(*parts)
    joined = _SEPARATORS.get(element.tag, " ").join(filter(None, parts))
    return rf"\sqrt{{{joined}}}" if element.tag == "msqrt" else joined
