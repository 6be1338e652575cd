"""Validates users' selectors: CSS with parsel's `::text` and `::attr()`, XPath 1.0, or JMESPath for JSON."""

import logging
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal

from lexicon_pipelines.base.typography import odd_characters, plain_spellings

log = logging.getLogger(__name__)

RuleType = Literal["text", "number", "url"]  # what a rule makes of its matches

_STRING = re.compile(r""""[^"]*"|'[^']*'""")
# What no CSS selector has outside its strings: a slash or an @, or at its start a bracket, a call, a dot or an axis.
_XPATH_SYNTAX = re.compile(r"(?<!\\)[/@]|^(?:(?:re:|set:)?[\w-]*\(|\.\.?$|\$|(?:child|descendant[a-z-]*|self)::)")
_CALL = re.compile(r"(?<![\w.-])((?:[A-Za-z_][\w.-]*:)?[A-Za-z_][\w.-]*)\s*\(")
_PREFIX = re.compile(r"(?<![\w.-])([A-Za-z_][\w.-]*):(?!:)")
_PREDICATE = re.compile(r"\[[^][]*]")
_ENDS_IN_NO_ELEMENT = re.compile(
    r"(?:(?:@|attribute\s*::)\s*[\w:*.-]+|(?:text|comment|processing-instruction)\s*\(\s*\))[\s)]*(?:\||$)"
)
_PREFIXES = frozenset({"re", "set", "xml"})
_FUNCTIONS = frozenset(
    {"and", "or", "div", "mod"}  # operators, which a bracket may follow
    | {"comment", "node", "processing-instruction", "text"}
    | {"count", "id", "last", "local-name", "name", "namespace-uri", "position"}
    | {"concat", "contains", "normalize-space", "starts-with", "string", "string-length", "translate"}
    | {"substring", "substring-after", "substring-before"}
    | {"boolean", "false", "lang", "not", "true", "ceiling", "floor", "number", "round", "sum"}
    | {"has-class", "re:match", "re:replace", "re:test"}
    | {"set:difference", "set:distinct", "set:has-same-node", "set:intersection", "set:leading", "set:trailing"}
)


@lru_cache(maxsize=1024)
def to_xpath(selector: str) -> str:
    """Return a CSS or XPath selector as XPath. Raise ValueError if it is invalid.

    CSS takes any character outside ASCII for part of a name, so a pasted selector would be valid and match nothing.
    It gets what its plain spellings match, as well as what it matches as written, since a class may have such a name.
    """
    selector = selector.strip()
    spellings = plain_spellings(selector)
    found = _valid_spellings([selector, *spellings])
    if not found:
        plain = spellings[0] if spellings else selector
        if not plain:
            raise ValueError("the selector is empty")
        try:
            _compile(plain)
        except ValueError as error:
            problem = f"{selector!r} is not a valid {_language(plain)} selector: {error}"
            raise ValueError(problem + _holds(odd_characters(plain))) from None
    xpaths = [xpath for spelling, xpath in found.items() if _language(spelling) == "XPath"]
    return xpaths[0] if xpaths else " | ".join(found.values())  # XPath may give a string, which has no union


@lru_cache(maxsize=1024)  # so each is warned of once
def check_selector(selector: str) -> str:
    """Raise ValueError if a CSS or XPath selector is invalid. Warn of typography that has no plain spelling."""
    to_xpath(selector)
    plain = next(iter(_valid_spellings(plain_spellings(selector))), selector)
    if odd := odd_characters(plain.strip()):
        log.warning("the selector %r may match nothing%s, which counts as part of a name", selector, _holds(odd))
    return selector


@lru_cache(maxsize=1024)
def check_element_selector(selector: str) -> str:
    """Raise ValueError unless a selector is valid and selects elements, as opposed to text, attributes or a value."""
    from parsel import Selector

    xpath = to_xpath(check_selector(selector))
    steps, predicates = _STRING.sub("", xpath), 1
    while predicates:
        steps, predicates = _PREDICATE.subn("", steps)
    is_a_value = any(not hasattr(found.root, "tag") for found in Selector(text="<html></html>").xpath(xpath))
    if is_a_value or _ENDS_IN_NO_ELEMENT.search(steps):
        raise ValueError(f"{selector!r} selects text or an attribute; select the element itself, as in 'div.article'")
    return selector


@lru_cache(maxsize=1024)
def to_jmespath(selector: str) -> Any:
    """Compile a JMESPath expression. Raise ValueError if it is invalid."""
    import jmespath

    for spelling in (selector, *plain_spellings(selector)[:1]):
        try:
            return jmespath.compile(spelling)
        except (ValueError, RecursionError) as error:
            cause = str(error).splitlines()[0].rstrip(":") + _holds(odd_characters(spelling))
    raise ValueError(f"{selector!r} is not a valid JMESPath expression: {cause}")


def _holds(characters: list[str]) -> str:
    names = (f"U+{ord(char):04X} {unicodedata.name(char, '')}".rstrip() for char in characters[:3])
    return f"; it holds {', '.join(names)}" if characters else ""


def _valid_spellings(spellings: list[str]) -> dict[str, str]:
    """Return the XPath of each one that is valid."""
    found = {}
    for spelling in filter(None, spellings):
        with suppress(ValueError):
            found[spelling] = _compile(spelling)
    return found


def _language(selector: str) -> str:
    return "XPath" if _XPATH_SYNTAX.search(_STRING.sub("", selector)) else "CSS"


def _compile(selector: str) -> str:
    xpath = selector if _language(selector) == "XPath" else _translate(selector)
    _check(xpath)
    return xpath


def _translate(css: str) -> str:
    from cssselect import SelectorError
    from parsel.csstranslator import HTMLTranslator

    try:
        return HTMLTranslator().css_to_xpath(css)
    except (SelectorError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _check(xpath: str) -> None:
    from parsel import Selector

    # lxml looks a name up only when a page leads it there, so a trial run alone would miss those in predicates.
    code = _STRING.sub("''", xpath)
    for prefix in _PREFIX.findall(code):
        if prefix not in _PREFIXES:
            raise ValueError(f"the prefix {prefix}: is unknown")
    for function in _CALL.findall(code):
        if function not in _FUNCTIONS:
            raise ValueError(f"XPath 1.0 has no function {function}()")
    if "$" in code:
        raise ValueError("there are no variables")
    try:
        Selector(text="<html></html>", type="html").xpath(xpath)
    except (ValueError, TypeError, re.error) as error:
        raise ValueError(str(error).removeprefix("XPath error: ").removesuffix(f" in {xpath}")) from None
