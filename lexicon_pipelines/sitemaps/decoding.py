"""From bytes to text, believing the bytes before the declaration."""

import codecs
import re
from collections.abc import Iterator

import webencodings

from lexicon_pipelines.sitemaps.chunks import peek

_SAMPLE_SIZE = 4096
_DECLARATION = re.compile(rb"""<\?xml[^<>]*?encoding\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_STRAY_BYTES = "lexicon-windows-1252"
_WIDE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("windows-1252", "replace"), error.end


codecs.register_error(_STRAY_BYTES, _as_windows_1252)


def decode(chunks: Iterator[bytes]) -> Iterator[str]:
    head, chunks = peek(b"", chunks, _SAMPLE_SIZE)
    if wide := _wide_encoding(head):
        yield from codecs.iterdecode(chunks, wide, "replace")
        return
    # The choice can wait for the first byte on which the encodings differ.
    for chunk in chunks:
        if chunk.isascii() or not (first := _NOT_ASCII.search(chunk)):
            yield chunk.decode("ascii")
            continue
        yield chunk[: first.start()].decode("ascii")
        sample, rest = peek(chunk[first.start() :], chunks, _SAMPLE_SIZE)
        yield from map(_decoder(sample, _declared_codec(head)).decode, rest)
        return


def _wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, known by a byte order mark or by text that is mostly ASCII when read that way."""
    if b"\0" not in head and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return None
    for encoding in _WIDE_ENCODINGS:
        text = head.decode(encoding, "replace")
        if text.startswith("\ufeff") or 2 * sum("\t" <= character <= "~" for character in text) > len(text):
            return encoding
    return None


def _declared_codec(head: bytes) -> codecs.CodecInfo | None:
    declaration = _DECLARATION.search(head)
    encoding = declaration and webencodings.lookup(declaration[1].decode("ascii"))
    if not encoding or encoding.name.startswith(("utf-", "iso-2022-", "hz-", "replacement")):
        return None  # eight-bit bytes have already disproved these, or are tried as UTF-8 anyway
    codec: codecs.CodecInfo = encoding.codec_info
    return codec


def _decoder(sample: bytes, declared: codecs.CodecInfo | None) -> codecs.IncrementalDecoder:
    utf_8 = codecs.getincrementaldecoder("utf-8")
    try:
        utf_8().decode(sample)  # text in a legacy encoding is hardly ever valid UTF-8 by chance
    except UnicodeDecodeError:
        if declared:
            return declared.incrementaldecoder("replace")
    return utf_8(_STRAY_BYTES)
