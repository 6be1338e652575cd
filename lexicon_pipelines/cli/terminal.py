"""Prints the commands' output, escaped so that text from a site cannot control the terminal."""

import os
import sys
from collections.abc import Iterable

import click
import orjson

from lexicon_pipelines.base.escaping import for_terminal
from lexicon_pipelines.base.logs import json_line, wants_json

EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_FLAGGED = 3
EXIT_INTERRUPTED = 130

Styled = tuple[str, str | None]  # a text and its colour


def say(text: str) -> None:
    print(for_terminal(json_line(text) if wants_json() else text), file=sys.stderr, flush=True)


def emit(pieces: Iterable[str]) -> None:
    """Write to stdout, as UTF-8 whatever the locale. A file or pipe gets the text exactly."""
    is_terminal = sys.stdout.isatty()
    for piece in pieces:
        sys.stdout.buffer.write((for_terminal(piece) if is_terminal else piece).encode(errors="surrogateescape"))
    sys.stdout.flush()


def emit_styled(pieces: Iterable[Styled]) -> None:
    """Write text for people, in colour on a terminal. It is escaped for a pipe too, which may end in a pager."""
    has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    for piece, colour in pieces:
        text = click.style(for_terminal(piece), fg=colour) if colour and has_colour else for_terminal(piece)
        sys.stdout.buffer.write(text.encode())
    sys.stdout.flush()


def emit_json(value: object) -> None:
    text = orjson.dumps(value, default=str, option=orjson.OPT_INDENT_2).decode()
    emit([for_terminal(text), "\n"])
