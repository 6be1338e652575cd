"""Keeps a command's headers out of its run's config, which Dagster stores and shows in the UI."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from lexicon_pipelines.config.untrusted import masked

_headers: ContextVar[dict[str, str] | None] = ContextVar("headers", default=None)


@contextmanager
def hiding_headers(settings: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the settings with masks for the headers' values, which only a run in this context can read."""
    headers = settings.get("headers")
    token = _headers.set(headers)
    try:
        yield settings | masked({"headers": headers}) if headers else settings
    finally:
        _headers.reset(token)


def with_hidden_headers(settings: dict[str, Any]) -> dict[str, Any]:
    """Put the values back. A re-execution still has the masks, and its plan takes the site's last values."""
    headers = _headers.get()
    return settings | {"headers": headers} if headers else settings
