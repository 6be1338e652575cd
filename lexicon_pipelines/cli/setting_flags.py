"""The flags that stand for site settings. A flag means what its setting means, and wins over the config."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

Command = Callable[..., Any]

_KEEPING, _REQUESTS = "What to keep", "How to fetch"


class _Flag(click.Option):
    def __init__(self, *arguments: Any, heading: str, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.heading = heading


class GroupedCommand(click.Command):
    """A command whose help has the flags under their own headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(parameter.heading if isinstance(parameter, _Flag) else "Options", []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl([(_shortened(names), text) for names, text in records])


def _shortened(names: str) -> str:
    on, slash, _ = names.partition(" / --no-")
    return on.replace("--", "--[no-]", 1) if slash else names


def _switch(name: str, text: str, heading: str = _KEEPING) -> Callable[[Command], Command]:
    return click.option(f"--{name}/--no-{name}", cls=_Flag, heading=heading, default=None, help=text)


def _value(name: str, metavar: str, text: str, heading: str, multiple: bool = False) -> Callable[[Command], Command]:
    return click.option(f"--{name}", cls=_Flag, heading=heading, metavar=metavar, multiple=multiple, help=text)


# Values stay text here, since the settings check them.
_OPTIONS = {
    "content": _switch("content", "Each page's main text. Also finds near-duplicates."),
    "markdown": _switch("markdown", "The main content as Markdown. Implies --content."),
    "chunks": _switch("chunks", "The Markdown in chunks for a search index. Implies --markdown."),
    "pdf": _switch("pdf", "PDFs, read as pages are read."),
    "links": _switch("links", "Each page's links."),
    "products": _switch("products", "Each page's products and prices."),
    "structured_data": _switch("structured-data", "Each page's schema.org items."),
    "store_html": _switch("store-html", "Each page's bytes."),
    "field": _value(
        "field", "NAME=SELECTOR", "A field, by CSS or XPath: price=.price. May be repeated.", _KEEPING, True
    ),
    "no_field": _value("no-field", "NAME", "Drop a field. May be repeated.", _KEEPING, True),
    "follow_links": _value("follow-links", "N", "Also follow links, up to N deep.", _REQUESTS),
    "render": _switch("render", "Fetch pages with a browser, which runs their JavaScript.", _REQUESTS),
    "rate": _value("rate", "N", "Requests per minute to each site, or `unlimited`.  [default: 300]", _REQUESTS),
    "concurrent": _value("concurrent", "N", "Requests in flight to each site.  [default: 5]", _REQUESTS),
    "timeout": _value("timeout", "SECONDS", "For one request.  [default: 30]", _REQUESTS),
    "user_agent": _value("user-agent", "TEXT", "The User-Agent to send.", _REQUESTS),
    "header": _value(
        "header", "'NAME: VALUE'", "Sent to the sites. Write a secret as ${ENV.NAME}. May be repeated.", _REQUESTS, True
    ),
}


def flags(*names: str) -> Callable[[Command], Command]:
    """Add these flags to a command, which gets those that are given as `settings`, a block of lexicon.yaml."""

    def add(command: Command) -> Command:
        @wraps(command)
        def with_settings(**arguments: Any) -> Any:
            from lexicon_pipelines.config.flags import settings_from_flags  # slow to load, which `--help` should not be

            given = {name: value for name in names if (value := arguments.pop(name)) != ()}
            return command(settings=settings_from_flags(given, _spelling), **arguments)

        decorated: Command = with_settings
        for name in reversed(names):
            decorated = _OPTIONS[name](decorated)
        return decorated

    return add


setting_flags = flags(*_OPTIONS)


def _spelling(name: str) -> str:
    return f"--{name.replace('_', '-')}"
