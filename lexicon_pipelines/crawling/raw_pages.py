"""Describes the raw page that `store_html` keeps, so that it can be extracted again as the crawl extracted it."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

from lexicon_pipelines.base.charsets import SOURCE_CHARSET, encoding_of
from lexicon_pipelines.base.stored_json import JsonFormat
from lexicon_pipelines.config.steps import Step
from lexicon_pipelines.crawling.rules import request_digest
from lexicon_pipelines.store.models import storable

KEPT_HEADERS = ("content-type", SOURCE_CHARSET, "date", "x-robots-tag")
# Those of the Encoding Standard. Of several that spell a page's words alike, the more common comes first.
_ENCODINGS = (
    *("utf-8", "cp1252", "cp1251", "cp932", "gb18030", "euc_jp", "cp949", "big5hkscs", "cp1250", "iso8859-2"),
    *("iso8859-15", "cp1256", "cp1254", "cp874", "cp1253", "cp1255", "cp1257", "cp1258", "koi8-r", "koi8-u", "cp866"),
    *(f"iso8859-{part}" for part in (3, 4, 5, 6, 7, 8, 10, 13, 14, 16)),
    *("mac-roman", "mac-cyrillic"),
)
_WORD = re.compile(r"\S{1,12}")
_MAX_WORDS = 100


@dataclass(frozen=True)
class RawPage:
    """Holds what the file does not say about the fetch that saved it. It is stored in the page's row."""

    checksum: str  # the file may be older or newer than the row, as in another output or after a crash
    suffix: str
    headers: dict[str, str]
    final_url: str | None = None  # after a redirect; the row's own may be that of a later failure
    is_rendered: bool = False
    step: str | None = None  # of a workflow
    step_digest: str = ""  # of what the step asks of the site
    step_fields: tuple[str, ...] = ()  # the custom fields that are not from the page, but from a listing

    @classmethod
    def of(
        cls, body: bytes, suffix: str, headers: Mapping[str, str], final_url: str | None, *, is_rendered: bool
    ) -> Self:
        kept = {name: storable(headers[name]) for name in KEPT_HEADERS if name in headers}
        return cls(checksum(body), suffix, kept, final_url, is_rendered)

    def of_step(self, step: Step, fields: Iterable[str]) -> Self:
        return replace(self, step=step.name, step_digest=request_digest(step), step_fields=tuple(fields))


RAW_PAGE_FORMAT = JsonFormat(
    RawPage,
    {
        "checksum": "checksum",
        "suffix": "suffix",
        "headers": "headers",
        "final_url": "final_url",
        "is_rendered": "is_rendered",
        "step": "step",
        "step_digest": "step_digest",
        "step_fields": "step_fields",
    },
)


def checksum(body: bytes) -> str:
    return hashlib.blake2b(body, digest_size=8).hexdigest()


def recover_encoding(body: bytes, texts: Iterable[str]) -> str:
    """Return the encoding in which a page spells most of the words that a crawl has read from it.

    1.0 kept no headers, so its row is the only trace of their charset. Without a telling word, the page decides.
    """
    own = encoding_of(body)
    if body.isascii() or own.startswith(("utf-16", "utf-32")):
        return own
    found = (match[0] for text in texts for match in _WORD.finditer(text))
    words = set(islice((word for word in found if not word.isascii()), _MAX_WORDS))
    if _count_spelled(words, own, body) == len(words):
        return own
    return max((own, *_ENCODINGS), key=lambda encoding: _count_spelled(words, encoding, body))


def _count_spelled(words: Iterable[str], encoding: str, body: bytes) -> int:
    count = 0
    for word in words:
        try:
            count += word.encode(encoding) in body
        except UnicodeEncodeError:
            continue
    return count
