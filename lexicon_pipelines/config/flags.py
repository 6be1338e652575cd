"""Turns flags, of the command line or as keywords in Python, into site settings. docs/config.md has the rules."""

import difflib
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.loading import describe
from lexicon_pipelines.config.settings import IMPLIED_BY, SiteSettings
from lexicon_pipelines.config.values import ENV_REFERENCE, expand

Block = dict[str, Any]

UNLIMITED = "unlimited"


def settings_from_flags(
    flags: Mapping[str, Any], spell: Callable[[str], str] = str, others: Collection[str] = ()
) -> Block:
    """Return the block of lexicon.yaml that these flags and settings stand for. One that is None is not given.

    An error names the flag as `spell` writes it, and never shows a header's value. `others` are the caller's own
    keywords, which a misspelled one may have meant.
    """
    settings: Block = {}
    for name, value in flags.items():
        if name not in FLAG_NAMES:
            nearest = difflib.get_close_matches(name, [*FLAG_NAMES, *others], n=1)
            advice = f"; did you mean {spell(nearest[0])}?" if nearest else ""
            raise ConfigError(f"{spell(name)}: there is no such flag or setting{advice}")
        if value is None:
            continue
        try:
            block = _checked(
                _READERS[name](value) if name in _READERS else {name: value}, is_setting=name not in _READERS
            )
        except ValueError as error:
            raise ConfigError(f"{spell(name)}: {error}") from None
        for text in block.get("headers", {}).values():
            expand(text, spell(name))
        for setting, own in block.items():
            earlier = settings.get(setting)
            if isinstance(earlier, dict) and not (shared := earlier.keys() & own.keys()):
                own = earlier | own
            elif setting in settings:
                what = f"{setting}.{min(shared)}" if isinstance(earlier, dict) else setting
                raise ConfigError(f"{spell(name)}: {what} is given twice; leave one out")
            settings[setting] = own
    _check_agreement(settings, spell)
    return settings


def _checked(block: Block, *, is_setting: bool) -> Block:
    try:
        return SiteSettings.model_validate(block).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        found = error.errors()[0]
    place, _, problem = describe(found, SiteSettings).partition(": ")
    entry = re.sub(r"\[\d+\]$", "", place.partition(".")[2])
    is_named = entry and (is_setting or "rate_limit" not in block)
    raise ValueError(f"{entry}: {problem}" if is_named else problem)


def _check_agreement(settings: Block, spell: Callable[[str], str]) -> None:
    for name, others in IMPLIED_BY.items():
        if settings.get(name) is False and (other := next(filter(settings.get, others), None)):
            off = f"{name}=False" if spell(name) == name else spell(f"no_{name}")
            raise ConfigError(f"{spell(other)} implies {spell(name)}, so it cannot go with {off}")


def _rate(value: Any) -> Block:
    block = {"rate_limit": {"requests_per_minute": None if value == UNLIMITED else value}}
    try:
        return _checked(block, is_setting=False)
    except ValueError:
        raise ValueError(f"expected requests per minute, such as 60 or 0.5, or the word {UNLIMITED}") from None


def _headers(given: Any) -> Block:
    headers: Block = {}
    for name, value in _pairs(given, ":", "expected 'NAME: VALUE' in quotes, such as 'Accept-Language: en'"):
        name = name.lower()
        if name in headers and name != "user-agent":  # as HTTP reads a header that is sent twice
            value = f"{headers[name]}{'; ' if name == 'cookie' else ', '}{value}"
        headers[name] = value
    # As the setting, it also reaches the browser and the hosts that get no headers. But that reads no variable.
    agent = headers.get("user-agent")
    block = {"user_agent": headers.pop("user-agent")} if agent and not ENV_REFERENCE.search(str(agent)) else {}
    return block | ({"headers": headers} if headers else {})


def _fields(given: Any) -> Block:
    if isinstance(given, Mapping):
        return {"metadata": dict(given)}
    form = "expected NAME=SELECTOR, such as price=.price"
    rules: dict[str, list[str]] = {}
    for name, selector in _pairs(given, "=", form):
        if re.search(r"[\[(]", name):  # the sign was the selector's own
            raise ValueError(f"{form}; {name}={selector} has no name before it")
        rules.setdefault(name, []).append(selector)
    return {"metadata": rules}


def _no_fields(names: Any) -> Block:
    return {"metadata": {name.strip(): [] for name in _texts(names, "expected the names of fields")}}


def _pairs(given: Any, sign: str, form: str) -> Iterator[tuple[str, Any]]:
    if isinstance(given, Mapping):
        yield from ((str(name), value) for name, value in given.items())
        return
    for text in _texts(given, form):
        name, _, value = (part.strip() for part in text.partition(sign))
        if not name or not value:  # without quotes, the rest of a header would be taken for targets
            raise ValueError(form)
        yield name, value


def _texts(given: Any, form: str) -> list[str]:
    texts = list(given) if isinstance(given, list | tuple) else [given]
    if not all(isinstance(text, str) for text in texts):
        raise ValueError(form)
    if any(re.search("[\ud800-\udfff]", text) for text in texts):
        raise ValueError("expected UTF-8 text")
    return texts


# The flags that are not simply a setting's name and value.
_READERS: dict[str, Callable[[Any], Block]] = {
    "rate": _rate,
    "concurrent": lambda value: {"rate_limit": {"concurrent": value}},
    "header": _headers,
    "headers": _headers,
    "field": _fields,
    "no_field": _no_fields,
}
FLAG_NAMES = frozenset({*SiteSettings.model_fields, *_READERS})
