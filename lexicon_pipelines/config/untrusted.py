"""Limits what a config from the API may do, and masks its headers."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from itertools import accumulate
from typing import Any

import re2

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.base.typography import plain_spellings
from lexicon_pipelines.config.templates import references

MASK = "********"

_NO_EXTRACTORS = "extractors run code, so they can be set only in lexicon.yaml, and not through the API"
_PATTERN_KEYS = ("include", "exclude", "include_sitemaps", "exclude_sitemaps", "ignore_changes")
_SELECTOR_KEYS = ("content_selector", "content_exclude")
_MAX_ITEMS = 100
_MAX_ITEM_LENGTH = 500
_MAX_SELECTOR_DEPTH = 5
_STRING = re.compile(r""""[^"]*"|'[^']*'""")
_ONLY_A_REFERENCE = re.compile(r"((Basic|Bearer) )?\$\{\w+\.[\w.-]+\}")


def check_cost(raw: Any) -> Any:
    """Reject code, and costly patterns and selectors. Call this before validation, which compiles and tries them."""
    if isinstance(raw, dict):
        if "extractors" in raw:
            raise ValueError(_NO_EXTRACTORS)
        for pattern in _bounded([*map(raw.get, _PATTERN_KEYS), *_ignored_paths(raw.get("audit"))], "patterns"):
            if _compile_re2(pattern) is None:
                raise ValueError(f"{pattern!r} is not an RE2 pattern; the API takes no look-around or back-reference")
        selectors = [_rule_selectors(raw.get("metadata")), *map(raw.get, _SELECTOR_KEYS)]
        for selector in _bounded([*selectors, *_step_selectors(raw.get("steps"))], "selectors"):
            for spelling in (selector, *plain_spellings(selector)):  # any of them may be run
                _check_selector(spelling)
    return raw


def check_variables(config: Mapping[str, Any], allowed: Collection[str]) -> None:
    if config.get("extractors"):
        raise ConfigError(f"config: {_NO_EXTRACTORS}")
    for key in ("headers", "steps"):
        for source, name, _ in references(config.get(key)):
            if source == "ENV" and name not in allowed:
                raise ConfigError(f"config.{key} may not read the variable {name}, which is not in api.allowed_env")
    for step in config.get("steps", ()):
        if any((url or "").startswith("${ENV.") for url in (step.get("url"), step.get("pagination", {}).get("url"))):
            raise ConfigError(f"config.steps: the url of {step['name']} cannot begin with ENV, as rows would show it")


def pattern_search(is_untrusted: bool) -> Callable[[str, str], object]:
    """Return the function that searches a text for one of a site's patterns."""
    return _search_in_linear_time if is_untrusted else re.search


def _search_in_linear_time(pattern: str, text: str) -> object:
    """Search with RE2. A pattern that RE2 rejects comes from the operator's `defaults`, and is run by `re`."""
    compiled = _compile_re2(pattern)
    return compiled.search(text) if compiled else re.search(pattern, text)


@lru_cache(maxsize=1024)
def _compile_re2(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, 256 * 1024
    try:
        return re2.compile(pattern, options)
    except (re2.error, UnicodeError):
        return None


def _ignored_paths(audit: Any) -> list[Any]:
    ignored = audit.get("ignore") if isinstance(audit, dict) else None
    return [each.get("paths") for each in ignored if isinstance(each, dict)] if isinstance(ignored, list) else []


def _rule_selectors(rules: Any) -> list[Any]:
    each_field = rules.values() if isinstance(rules, dict) else ()
    return [rule.get("selector") if isinstance(rule, dict) else rule for rule in each_field]


def _step_selectors(steps: Any) -> Iterator[Any]:
    for step in steps if isinstance(steps, list) else ():
        if isinstance(step, dict):
            yield _rule_selectors(step.get("selectors"))
            yield from map(step.get, ("documents", "wait_for"))
            if isinstance(pagination := step.get("pagination"), dict):
                yield pagination.get("next")


def _check_selector(selector: str) -> None:
    code = _STRING.sub("", selector)
    if re.search(r"re\s*:\s*(test|match|replace)", code):
        raise ValueError(f"{selector!r}: the API takes no regular expression in a selector")
    if max(accumulate((char in "[(") - (char in "])") for char in code), default=0) > _MAX_SELECTOR_DEPTH:
        raise ValueError(f"{selector!r}: the API takes brackets no more than {_MAX_SELECTOR_DEPTH} deep")


def _bounded(raw: Any, what: str) -> list[str]:
    items = list(_texts(raw))
    if len(items) > _MAX_ITEMS or any(len(item) > _MAX_ITEM_LENGTH for item in items):
        raise ValueError(f"the API takes up to {_MAX_ITEMS} {what}, of up to {_MAX_ITEM_LENGTH} characters each")
    return items


def _texts(raw: Any, depth: int = 3) -> Iterator[str]:
    if isinstance(raw, str):
        yield raw
    elif depth and isinstance(raw, dict | list):
        for inner in raw.values() if isinstance(raw, dict) else raw:
            yield from _texts(inner, depth - 1)


def masked(config: dict[str, Any]) -> dict[str, Any]:
    shown = dict(config)
    if "headers" in config:
        headers = config["headers"].items()
        shown["headers"] = {name: value if _ONLY_A_REFERENCE.fullmatch(value) else MASK for name, value in headers}
    if "steps" in config:
        shown["steps"] = [masked(step) for step in config["steps"]]
    return shown


def unmasked(config: dict[str, Any], stored: dict[str, Any], place: str = "config") -> dict[str, Any]:
    """Replace each mask by the stored value, so that a config can be read, edited and sent back."""
    restored, known = dict(config), stored.get("headers", {})
    if hidden := [name for name, value in config.get("headers", {}).items() if value == MASK]:
        if unknown := [name for name in hidden if name not in known]:
            raise ConfigError(f"{place}.headers.{unknown[0]}: this is the mask of a value; send the value itself")
        restored["headers"] = config["headers"] | {name: known[name] for name in hidden}
    if "steps" in config:
        by_name = {step["name"]: step for step in stored.get("steps", ())}
        restored["steps"] = [
            unmasked(step, by_name.get(step["name"], {}), f"{place}.steps[{number}]")
            for number, step in enumerate(config["steps"])
        ]
    return restored
