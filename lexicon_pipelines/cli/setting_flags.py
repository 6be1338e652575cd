"""The flags that stand for site settings. A flag means what its setting means, and wins over the config."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from lexicon_pipelines.base.errors import ConfigError

_SWITCHES = {
    "content": "Keep each page's main text, and find near-duplicates.",
    "markdown": "Keep the main content as Markdown. Implies --content.",
    "chunks": "Cut the Markdown into chunks for a search index. Implies --markdown.",
    "pdf": "Read PDFs as pages are read.",
    "links": "Keep each page's links.",
    "products": "Keep each page's products and prices.",
    "store_html": "Keep each page's bytes.",
}


def _flag(setting: str) -> str:
    return setting.replace("_", "-")


# Each option is named for its setting, and is None unless it is given. A callback can give it the setting's form.
_OPTIONS = {
    name: click.option(f"--{_flag(name)}/--no-{_flag(name)}", default=None, help=text)
    for name, text in _SWITCHES.items()
}


def setting_flags(command: Callable[..., int]) -> Callable[..., int]:
    """Add the flags to a command, which gets those that are given as `settings`, a block of lexicon.yaml."""

    @wraps(command)
    def with_settings(**arguments: Any) -> int:
        settings = {name: value for name in _OPTIONS if (value := arguments.pop(name)) is not None}
        _check_agreement(settings)
        return command(settings=settings, **arguments)

    decorated: Callable[..., int] = with_settings
    for option in reversed(_OPTIONS.values()):
        decorated = option(decorated)
    return decorated


def _check_agreement(settings: dict[str, Any]) -> None:
    from lexicon_pipelines.config.settings import IMPLIED_BY  # slow to load, which `--help` should not be

    for name, others in IMPLIED_BY.items():
        if settings.get(name) is False and (other := next(filter(settings.get, others), None)):
            raise ConfigError(f"--{_flag(other)} implies --{_flag(name)}, so it cannot go with --no-{_flag(name)}")
