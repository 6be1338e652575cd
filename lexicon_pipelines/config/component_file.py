"""Reads the config out of a Dagster component's defs.yaml.

Retries, watches and the command line read a config again by its path, where no Dagster project is loaded. So the
templates are filled in here, and know only what any process can find out.
"""

import os
import re
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, TemplateError, UndefinedError
from jinja2.sandbox import SandboxedEnvironment

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.environment import absolute
from lexicon_pipelines.config.files import read_yaml_documents

ONLY_ONE = "a Dagster project can have only one LexiconComponent; list all sites under the `domains` of one"
TEMPLATE = re.compile(r"\{[{%]")

_DAGSTERS_KEYS = {"type", "attributes", "requirements", "post_processing", "template_vars_module"}
_SECRET_SETTINGS = {"headers", "webhook_url"}
_ONE_VARIABLE = re.compile(r"""\{\{\s*env(?:\.(\w+)|\(\s*['"](\w+)['"]\s*\))\s*\}\}""")
_HINT = "a template here knows `env` and `context.project_root`, and {{ '{{' }} gives two braces"


def read_attributes(file: Path) -> Any:
    """Return the attributes of the file's LexiconComponent. A file without any component is an ordinary config."""
    documents = [each for each in read_yaml_documents(file) if each is not None]
    components = [each for each in documents if isinstance(each, dict) and "type" in each]
    if not components and len(documents) <= 1:
        return next(iter(documents), None)
    if len(documents) > 1:  # one that is alone may name a subclass
        components = [each for each in components if str(each["type"]).endswith("LexiconComponent")]
    if len(components) != 1:
        raise ConfigError(f"{file}: {ONLY_ONE if components else 'no document has the type LexiconComponent'}")
    if misplaced := components[0].keys() - _DAGSTERS_KEYS:
        raise ConfigError(f"{file}: {min(map(str, misplaced))}: unknown key; settings belong under `attributes`")
    try:
        return _filled_in(components[0].get("attributes"), (), file, {})
    except RecursionError:
        raise ConfigError(f"{file}: not valid YAML: an alias holds itself") from None


def _filled_in(value: Any, place: tuple[str, ...], file: Path, seen: dict[tuple[int, bool], Any]) -> Any:
    """Fill in keys and values. What YAML's aliases share is visited once, so that they cannot multiply the work."""
    if isinstance(value, str):
        return _rendered(value, place, file) if TEMPLATE.search(value) else value
    if not isinstance(value, dict | list):
        return value
    identity = (id(value), _SECRET_SETTINGS.isdisjoint(place))
    if identity in seen:
        return seen[identity]
    filled: Any
    if isinstance(value, list):
        filled = [_filled_in(each, place, file, seen) for each in value]
    else:
        filled = {}
        for written, each in value.items():
            if (key := _filled_in(written, place, file, seen)) in filled:
                raise ConfigError(f"{file}: {'.'.join((*place, str(key)))} is set twice")
            filled[key] = _filled_in(each, (*place, str(key)), file, seen)
    seen[identity] = filled
    return filled


def _rendered(text: str, place: tuple[str, ...], file: Path) -> str:
    if _SECRET_SETTINGS.intersection(place):  # Lexicon's own form keeps the value out of the database
        text = _ONE_VARIABLE.sub(lambda found: f"${{ENV.{found[1] or found[2]}}}", text)
    try:
        return _JINJA.from_string(text).render(env=_Variables(), context={"project_root": _project_root(file)})
    except Exception as error:  # an expression may raise anything
        problem = error.message if isinstance(error, TemplateError) else str(error)
        hint = "" if isinstance(error, _UnsetError) else f"; {_HINT}"
        # Only as far as the setting, since a header that lacks its space has the secret in its name.
        shown = place[: place.index("headers") + 1] if "headers" in place else place
        raise ConfigError(f"{file}: {'.'.join(shown) or 'attributes'}: {problem}{hint}") from None


def _project_root(file: Path) -> Path:
    folders = absolute(file).parents
    is_root = (each for each in folders if (each / "pyproject.toml").is_file() or (each / "dg.toml").is_file())
    return next(is_root, folders[0])


class _UnsetError(UndefinedError):
    pass


class _Unset(StrictUndefined):
    """Fails where it is used, except in a test such as `env.NAME or 'other'`."""

    def __bool__(self) -> bool:  # type: ignore[override]
        return False


class _Variables:
    """Gives `env.NAME` and `env('NAME', default)`, as Dagster does."""

    def __getitem__(self, name: str) -> object:
        return self(name)

    def __call__(self, name: str, default: object = None) -> object:
        unset = _Unset(f"the environment variable {name} is not set", exc=_UnsetError)
        return os.environ.get(name, unset if default is None else default)


# No text begins a comment, since `{#` may be part of a pattern.
_JINJA = SandboxedEnvironment(undefined=StrictUndefined, keep_trailing_newline=True, comment_start_string="\0")
