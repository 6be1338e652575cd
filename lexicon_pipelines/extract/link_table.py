"""Finds a page's rows of the table `links`, and packs them for the database."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson


class Link(NamedTuple):
    target: str  # absolute and normalised, as the `url` of a page is
    fragment: str | None
    kind: str  # a, img, canonical or hreflang
    text: str | None
    rel: str | None
    hreflang: str | None
    internal: bool


def pack(links: Sequence[Link]) -> bytes:
    return zlib.compress(orjson.dumps(list(zip(*links, strict=True))), 1)


def unpack(packed: bytes) -> list[list[Any]]:
    """Return a list of values for each field of `Link`."""
    return orjson.loads(zlib.decompress(packed)) or [[] for _ in Link._fields]
