"""Prints the commands' output, escaped so that text from a site cannot control the terminal."""

import sys
from collections.abc import Iterable

import orjson

from lexicon_pipelines.base.escaping import for_terminal
from lexicon_pipelines.base.logs import json_line, wants_json

EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_FLAGGED = 3
EXIT_INTERRUPTED = 130


def say(text: str) -> None:
    print(for_terminal(json_line(text) if wants_json() else text), file=sys.stderr, flush=True)


def emit(pieces: Iterable[str]) -> None:
    """Write to stdout, as UTF-8 whatever the locale. A file or pipe gets the text exactly."""
    is_terminal = sys.stdout.isatty()
    for piece in pieces:
        sys.stdout.buffer.write((for_terminal(piece) if is_terminal else piece).encode(errors="surrogateescape"))
    sys.stdout.flush()


def emit_json(value: object) -> None:
    text = orjson.dumps(value, default=str, option=orjson.OPT_INDENT_2).decode()
    emit([for_terminal(text), "\n"])
