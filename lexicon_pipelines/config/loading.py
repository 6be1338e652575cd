"""Reads lexicon.yaml and the sites that it names, and explains validation errors to users."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.environment import absolute
from lexicon_pipelines.config.files import read_yaml
from lexicon_pipelines.config.settings import DomainSettings, Settings, SiteSettings
from lexicon_pipelines.config.target_list import read_target_list
from lexicon_pipelines.config.targets import parse_target
from lexicon_pipelines.config.values import BLOCK_TAG, LIST_TAG, SWITCH_TAG

Location = Sequence[str | int]

_COMPONENT_FILES = ("defs.yaml", "defs.yml", "component.yaml")  # the names that Dagster looks for
# A misplaced `default`, `url`, `type` or `fields` is unlikely to be meant for these.
_NEVER_SUGGESTED = ("steps", "variables", "metadata", "metadata_rules", "selectors", "watches", "ignore")
_MESSAGES = {
    "tuple_type": "expected a list",
    "string_type": "expected text; put it in quotes",
    "float_parsing": "expected a number",
    "int_parsing": "expected a whole number",
    "bool_parsing": "expected true or false",
    "missing": "this key is needed",
}
# An example of each setting that takes keys and values.
_FORMS = {
    "defaults": "{timeout: 60}",
    "domains": "{example.com: {priority: 8}}",
    "metadata_rules": "{'^/products/': {price: '.price'}}",
    "api": "{requests_per_second: 10}",
    "jobs": "{max_runs: 8}",
    "browser": "{instances: 2}",
    "memory": "{high_at: 80}",
    "rate_limit": "{requests_per_minute: 60}",
    "retry": "{max_attempts: 5}",
    "classes": "{403: retryable}",
    "headers": "{Accept-Language: en}",
    "metadata": "{price: '.price'}",
    "schedule": "{cron: '0 3 * * *'}",
    "chunks": "{max_chars: 2000}",
    "audit": "{ignore: [h1_missing]}",
    "variables": "{query: shoes}",
    "selectors": "{links: 'a.product'}",
    "pagination": "{next: 'a.next'}",
    "fields": "{category: '${input.category}'}",
}
_FORMS_OF_ENTRIES = {
    "domains": "{priority: 8}",
    "metadata_rules": "{price: '.price'}",
    "workers": "{name: blog, url_patterns: ['^/blog/']}",
    "watches": "{name: prices, webhook_url: '${ENV.HOOK}'}",
    "ignore": "{check: orphan, paths: ['^/offers/']}",
    "steps": "{name: list, type: crawl, selectors: {links: 'a.product'}}",
}


@dataclass(frozen=True)
class Config:
    file: Path | None = None
    settings: Settings = field(default_factory=Settings)
    sites: dict[str, list[str]] = field(default_factory=dict)  # the targets of each KEY that the file names


def load_config(file: Path | None) -> Config:
    if file is None:
        return Config()
    if file.is_fifo() or file.is_char_device():
        raise ConfigError(f"{file}: the config must be a regular file, since each run reads it again")
    try:
        settings = Settings.model_validate(_read_config(file))
    except ValidationError as error:
        raise ConfigError("\n".join(f"{file}: {describe(found, Settings)}" for found in error.errors())) from None

    domains: dict[str, DomainSettings] = {}
    sites: dict[str, list[str]] = {}
    for name, domain in settings.domains.items():
        try:
            target = parse_target(name)
        except ConfigError as error:
            raise ConfigError(f"{file}: domains: {error}") from None
        if target.key in domains:
            raise ConfigError(f"{file}: domains.{name}: a second block for {target.key}; merge the two")
        domains[target.key] = domain
        sites[target.key] = [domain.url or str(target)]
    sites |= {key: targets for key, targets in _listed_sites(file, settings).items() if not _has_url(domains, key)}
    return Config(absolute(file), settings.model_copy(update={"domains": domains}), sites)


def _read_config(file: Path) -> Any:
    if file.name not in _COMPONENT_FILES:
        return read_yaml(file)
    from lexicon_pipelines.config.component_file import read_attributes  # only these files need Jinja

    return read_attributes(file)


def load_workflow(file: Path) -> dict[str, Any]:
    """Read a workflow file, and return only the settings that it sets."""
    try:
        workflow = SiteSettings.model_validate(read_yaml(file))
    except ValidationError as error:
        raise ConfigError("\n".join(f"{file}: {describe(found, SiteSettings)}" for found in error.errors())) from None
    if not workflow.steps:
        raise ConfigError(f"{file}: a workflow needs `steps`")
    return workflow.model_dump(mode="json", exclude_unset=True)


def check_settings(block: dict[str, Any]) -> dict[str, Any]:
    """Validate site settings that come from no file, and return them as they are stored."""
    try:
        return SiteSettings.model_validate(block).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        raise ConfigError("\n".join(f"settings.{describe(found, SiteSettings)}" for found in error.errors())) from None


def _has_url(domains: dict[str, DomainSettings], key: str) -> bool:
    return key in domains and domains[key].url is not None


def _listed_sites(file: Path, settings: Settings) -> dict[str, list[str]]:
    sites: dict[str, list[str]] = {}
    if settings.targets_file:
        try:
            listed = read_target_list(absolute(settings.targets_file, file.parent))
        except ConfigError as error:
            raise ConfigError(f"{file}: targets_file: {error}") from None
        for target in map(parse_target, listed):
            sites.setdefault(target.key, []).append(str(target))
    return sites


def describe(error: ErrorDetails, model: type[BaseModel]) -> str:
    location = [step for step in error["loc"] if step not in ("[key]", SWITCH_TAG, LIST_TAG, BLOCK_TAG)]
    is_unknown_key = error["type"] in ("extra_forbidden", "invalid_key")
    # Without a space after the colon, the secret is part of the key.
    if location[-2:-1] == ["headers"] or (is_unknown_key and location[0] in ("watches", "jobs")):
        location[-1] = re.sub(r"[:=\s].*", "…", str(location[-1]), flags=re.DOTALL)
    place = _dotted_path(location)
    if is_unknown_key:
        problem = f"unknown key; {_suggestion(location, model)}"
    elif SWITCH_TAG in error["loc"]:
        problem = f"expected true, false, or keys and values, as in `{_form(location, model)}`"
    elif error["input"] is None:
        problem = "has no value; one that begins with # needs quotes"
    elif error["type"] in ("dict_type", "model_type"):
        form = _form(location, model)
        problem = f"expected keys and values, as in `{form}`" if form else "expected keys and values"
    else:
        problem = _MESSAGES.get(error["type"]) or error["msg"].removeprefix("Value error, ")
        problem = problem.replace("Input should be", "expected")
    return f"{place}: {problem}" if place else problem


def _form(location: Location, model: type[BaseModel]) -> str | None:
    """Return an example of the keys and values that belong at this place."""
    match location:
        case []:
            return f"defaults: {_FORMS['defaults']}" if model is Settings else f"steps: [{_FORMS_OF_ENTRIES['steps']}]"
        case [*_, str(setting), int()] if setting in _FORMS_OF_ENTRIES:
            return f"- {_FORMS_OF_ENTRIES[setting]}"
        case [str(setting), key] if setting in _FORMS_OF_ENTRIES:
            return f"{key if setting == 'domains' else repr(key)}: {_FORMS_OF_ENTRIES[setting]}"
        case [*_, str(setting)] if setting in _FORMS:
            return f"{setting}: {_FORMS[setting]}"
    return None


def _dotted_path(location: Location) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).removeprefix(".")


def _suggestion(location: Location, model: type[BaseModel]) -> str:
    key = str(location[-1])
    *_, (_, section) = _sections_along(location[:-1], model)
    known = list(section.model_fields)
    if "webhook_url" in known and re.search("url|hook", key.lower()):
        return "did you mean webhook_url?"
    valid_at = _valid_location(location, model)
    nearest = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.7 if valid_at else 0.6)
    if nearest:
        return f"did you mean {nearest[0]}?" + (f" As it is spelled, it belongs at {valid_at}" if valid_at else "")
    return f"it belongs at {valid_at}" if valid_at else f"the keys here are {', '.join(known)}"


def _valid_location(location: Location, model: type[BaseModel]) -> str | None:
    """Return the nearest place where a misplaced key would be valid, searching outwards."""
    for outer, section in reversed([*_sections_along(location[:-1], model)]):
        for path in _paths(section):
            if path.rpartition(".")[2] == location[-1]:
                return _dotted_path([*outer, path])
    return None


def _sections_along(location: Location, model: type[BaseModel]) -> Iterator[tuple[Location, type[BaseModel]]]:
    yield (), model
    depth = 0
    while depth < len(location):
        annotation = model.model_fields[str(location[depth])].annotation
        depth += location[depth] == "metadata_rules"  # past the pattern, before the field's name
        depth += 2 if get_origin(annotation) in (dict, tuple) else 1  # past a domain's KEY or a worker's position
        model = _section_in(annotation) or model
        yield location[:depth], model


def _paths(model: type[BaseModel]) -> Iterator[str]:
    for name, info in model.model_fields.items():
        yield name
        if (section := _section_in(info.annotation)) and name not in _NEVER_SUGGESTED:
            step = f"{name}.KEY" if get_origin(info.annotation) is dict else name
            yield from (f"{step}.{path}" for path in _paths(section))


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
