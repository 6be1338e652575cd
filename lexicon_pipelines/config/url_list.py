"""Checks a list of URLs, and groups it by site. docs/url-lists.md gives the rules."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Self

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.base.limits import MAX_LIST_LINES
from lexicon_pipelines.config.target_list import check_page, read_page_list
from lexicon_pipelines.config.targets import Target, parse_target


@dataclass(frozen=True)
class UrlList:
    """Holds URLs, normalised and in order. One that was written without a scheme has none here."""

    keys: Mapping[str, str]  # by URL

    @classmethod
    def of(cls, source: str | PathLike[str] | Iterable[str]) -> Self:
        """Take a file's path, `-` for stdin, or the URLs themselves."""
        if isinstance(source, str) and source.lower().startswith(urls.HTTP_PREFIXES):
            raise ConfigError("a list of URLs is a file on this machine, or in Python a list; this is one URL")
        pages = read_page_list(Path(source)) if isinstance(source, str | PathLike) else _checked(source)
        if not (keys := {str(page): page.key for page in pages}):
            raise ConfigError("urls: the list is empty")
        return cls(keys)

    @cached_property
    def by_key(self) -> Mapping[str, Sequence[str]]:
        grouped: dict[str, list[str]] = {}
        for url, key in self.keys.items():
            grouped.setdefault(key, []).append(url)
        return grouped

    @cached_property
    def name(self) -> str:
        """Return a hash that is equal for the same URLs in any order."""
        lines = "\n".join(sorted(self.keys))
        return hashlib.blake2b(lines.encode(), digest_size=16).hexdigest()

    @property
    def targets(self) -> list[str]:
        """Return each site's home page: over https if a URL says so, and over http only if every URL does."""
        return [parse_target(min(pages, key=_by_scheme)).home for pages in self.by_key.values()]

    def position(self, url: str) -> int | None:
        """Return where the list first names the row that has this URL, if it does."""
        identity = urls.identity(url)
        forms = (identity, identity.partition("://")[2])
        return min((self._positions[form] for form in forms if form in self._positions), default=None)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {urls.identity(url): position for position, url in reversed(list(enumerate(self.keys)))}


def at_origin(url: str, origin: str) -> str:
    """Complete a listed URL that has no scheme, given the origin at which its site responds."""
    return url if url.startswith(urls.HTTP_PREFIXES) else Target(f"https://{url}", scheme_is_guessed=True).at(origin)


def _checked(items: object) -> Iterator[Target]:
    if isinstance(items, bytes) or not isinstance(items, Iterable) or hasattr(items, "columns"):
        raise ConfigError(f"urls: expected a file's path, a list or one column of a table, not {type(items).__name__}")
    listed = list(islice(items, MAX_LIST_LINES + 1))
    if len(listed) > MAX_LIST_LINES:
        raise ConfigError(f"urls: the list is longer than the limit of {MAX_LIST_LINES:,}; split it")
    for index, item in enumerate(listed):
        if not isinstance(item, str):
            raise ConfigError(f"urls[{index}]: expected text, not {type(item).__name__}; leave out missing values")
        try:
            if text := item.strip():
                yield check_page(text)
        except ConfigError as error:
            raise ConfigError(f"urls[{index}]: {error}") from None


def _by_scheme(url: str) -> tuple[int, str]:
    return 0 if url.startswith("https://") else 2 if url.startswith("http://") else 1, url
