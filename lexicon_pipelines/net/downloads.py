"""Sends one request under a timeout, reads the body of its response up to a limit, and decompresses it."""

import asyncio
import math
import os
import re
import time
import zlib
from collections.abc import AsyncIterable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from itertools import count
from tempfile import TemporaryFile
from typing import BinaryIO
from urllib.parse import quote_from_bytes

import brotli

from lexicon_pipelines.base.compression import (
    CHUNK_SIZE,
    GZIP_MAGIC,
    DecompressionError,
    gunzip_stream,
    inflate_stream,
    try_fast_gunzip,
)
from lexicon_pipelines.base.limits import MAX_PAGE_BYTES, MEGABYTE
from lexicon_pipelines.config.settings import Fault
from lexicon_pipelines.extract.page import is_pdf
from lexicon_pipelines.net.messages import (
    BINARY_SIGNATURES,
    HTML_TYPES,
    LINE_BREAK,
    FetchError,
    RawResponse,
    Request,
    Response,
    Transport,
)
from lexicon_pipelines.net.secrets import Secrets

ACCEPT_ENCODING = "gzip, deflate, br"

_ENCODINGS = ("deflate", "br", "gzip", "x-gzip", "zstd", "compress")
_MAX_LAYERS = 3
_ERROR_PAGE_SECONDS = 2
_MAX_INLINE_BYTES = 256 * 1024  # a larger body is decompressed in a thread, to keep the event loop free
_MAX_MEMORY_BYTES = MEGABYTE  # a larger body goes to a temporary file
_MAX_FAST_GUNZIP_BYTES = 8 * MEGABYTE  # the fast way holds the whole content in memory
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0b\x0e-\x1f]")

_GENERIC_TYPES = ("", "application/octet-stream", "unknown/unknown", "application/unknown", "*/*")
_DOWNLOAD_TYPE = re.compile(r"octet-?stream|download|binary")  # such as S3's binary/octet-stream
_PDF_NAME = re.compile(r"\.pdf\b(?!\.)", re.IGNORECASE)
_XML_TYPES = ("application/xml", "text/xml")
_HTML_START = re.compile(
    rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!--|<!doctype html|<(html|head|body|title|meta)[\s>])", re.IGNORECASE
)

_PRINTABLE_ASCII = bytes(range(0x20, 0x7F))
_WITHOUT_CONTROLS = dict.fromkeys(range(0x20), " ")
_SINGLE_VALUED = ("etag", "last-modified", "date", "age", "expires", "refresh", "content-range", "content-disposition")


@dataclass(frozen=True)
class BodyOptions:
    """These options say how the body of a response is read."""

    limit: int
    accept: str = "*/*"
    cuts_at_limit: bool = False
    keeps_gzip_from: float = math.inf  # a gzip body of this many bytes is left for the caller to decompress
    wants: Callable[[Response], bool] = lambda response: True
    drains: bool = False  # download an unwanted body too, so that a cache stores it
    reads_errors: bool = False  # for a page's scripts, which may act on the body of any status
    error_bytes: int = 0  # how much of an HTML error page is read, if it comes at once
    partial: "PartialBody | None" = None  # gets what has arrived of a body that breaks off


@dataclass(frozen=True, slots=True)
class Download:
    response: Response
    body: BinaryIO
    cookies: tuple[str, ...] = ()  # each Set-Cookie header, whole


class PartialBody:
    """Keeps the longest start of a body among the attempts that broke off. Close it after the last."""

    def __init__(self) -> None:
        self._longest: Download | None = None

    def offer(self, response: Response, body: BinaryIO) -> None:
        if body.tell() > (self._longest.body.tell() if self._longest else 0):
            self.close()
            self._longest = Download(response, body)
        else:
            body.close()

    async def take(self, body_options: BodyOptions) -> Download | None:
        """Return the start, decompressed as far as it can be. The caller must close its body."""
        start, self._longest = self._longest, None
        if start is None:
            return None
        options = replace(body_options, partial=self)
        try:
            return replace(start, body=await asyncio.to_thread(_decompress, start.body, start.response, options))
        except FetchError:  # what was decompressed before the cut has been offered
            start, self._longest = self._longest, None
            if start:
                start.body.seek(0)
            return start

    def close(self) -> None:
        if self._longest:
            self._longest.body.close()
            self._longest = None


def may_be_html(response: Response) -> bool:
    return response.media_type in (*HTML_TYPES, *_GENERIC_TYPES, *_XML_TYPES)


def may_be_html_or_pdf(response: Response) -> bool:
    if may_be_html(response) or is_pdf(b"", response.headers) or _DOWNLOAD_TYPE.search(response.media_type):
        return True
    return bool(_PDF_NAME.search(f"{response.url} {response.headers.get('content-disposition', '')}"))


def is_html(response: Response, body: bytes) -> bool:
    if response.media_type in HTML_TYPES:
        return not body.startswith(BINARY_SIGNATURES)
    opening = _HTML_START.match(body[:1024])
    return opening is not None and not (response.media_type in _XML_TYPES and opening[3] == b"<!--")


PAGE = BodyOptions(MAX_PAGE_BYTES, accept="text/html,application/xhtml+xml,*/*;q=0.8", wants=may_be_html)
PAGE_OR_PDF = replace(PAGE, wants=may_be_html_or_pdf)


class _Stopwatch:
    """Times a request in laps, and cuts a late one short: a stall of this process is not the server's doing."""

    _LAP_SECONDS = 0.125

    def __init__(self) -> None:
        self._counted = 0.0
        self._start_lap()

    @property
    def seconds(self) -> float:
        return self._counted + min(time.perf_counter() - self._lap_started, 2 * self._LAP_SECONDS)

    def stop(self) -> None:
        self._timer.cancel()

    def _start_lap(self) -> None:
        self._lap_started = time.perf_counter()
        self._timer = asyncio.get_running_loop().call_later(self._LAP_SECONDS, self._end_lap)

    def _end_lap(self) -> None:
        self._counted = self.seconds
        self._start_lap()


async def exchange(
    transport: Transport, request: Request, url: str, body_options: BodyOptions, seconds: float
) -> Download:
    """Send the request. Only the body of a 2xx response is read, unless the options ask for those of errors."""
    stopwatch = _Stopwatch()
    response = None

    def timed(response: Response) -> Response:
        return Response(url, response.status, response.headers, 1000 * stopwatch.seconds)

    try:
        async with asyncio.timeout(seconds):
            raw = await transport.send(request)
            try:
                response = Response(url, raw.status, _headers(raw), elapsed_ms=0)
                is_read = response.status // 100 == 2 or (body_options.reads_errors and response.status >= 400)
                body = await (read_body if is_read else _start_of_error_page)(raw, response, body_options)
                return Download(timed(response), body, _cookies(raw) if "set-cookie" in response.headers else ())
            finally:
                raw.close()
    except TimeoutError:
        raise FetchError(f"timed out after {seconds:g} s", Fault.TIMEOUT, response and timed(response)) from None
    except FetchError as error:
        error.response = response and timed(response)
        raise
    finally:
        stopwatch.stop()


def without_secrets(download: Download, secrets: Secrets) -> Download:
    headers = {name: secrets.redact(value.encode()).decode() for name, value in download.response.headers.items()}
    with download.body as body:
        return Download(
            replace(download.response, headers=headers), BytesIO(secrets.redact(body.read())), download.cookies
        )


def cookie_pairs(download: Download) -> dict[str, str]:
    """Map each cookie's name to its `name=value`, leaving out those that cannot be sent back as they are."""
    pairs = (line.partition(";")[0].strip() for line in download.cookies)
    return {pair.partition("=")[0]: pair for pair in pairs if "=" in pair and pair.isascii() and pair.isprintable()}


async def read_body(chunks: AsyncIterable[bytes], response: Response, body_options: BodyOptions) -> BinaryIO:
    """Return the decompressed body, or an empty one if the options do not want it."""
    if not body_options.wants(response):
        if body_options.drains:
            async for _ in chunks:
                pass
        return BytesIO()
    body = await _download(chunks, response, body_options)
    if body.tell() > _MAX_INLINE_BYTES:
        return await asyncio.to_thread(_decompress, body, response, body_options)
    return _decompress(body, response, body_options)


async def decoded(compressed: bytes, response: Response, body_options: BodyOptions) -> bytes:
    """Decompress a body that `keeps_gzip_from` left compressed."""
    try:
        with await asyncio.to_thread(_decompress, BytesIO(compressed), response, body_options) as body:
            return body.read()
    except FetchError as error:
        error.response = response
        raise


async def _start_of_error_page(chunks: AsyncIterable[bytes], response: Response, body_options: BodyOptions) -> BinaryIO:
    """Return nothing if the page is slow or broken, since the status is what the request has failed of."""
    if body_options.error_bytes and response.status >= 400:
        start = BodyOptions(body_options.error_bytes, cuts_at_limit=True, wants=may_be_html)
        with suppress(FetchError, TimeoutError):
            async with asyncio.timeout(_ERROR_PAGE_SECONDS):
                return await read_body(chunks, response, start)
    return BytesIO()


def _headers(raw: RawResponse) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in raw.headers:
        name = raw_name.decode("latin-1").lower()
        if name == "location":  # its bytes are the URL, in whatever encoding
            headers.setdefault(name, quote_from_bytes(raw_value, _PRINTABLE_ASCII))
            continue
        value = raw_value.decode(errors="replace")
        if not value.isprintable():
            value = value.translate(_WITHOUT_CONTROLS)
        headers[name] = _joined(name, headers[name], value) if name in headers else value
    return headers


def _joined(name: str, earlier: str, value: str) -> str:
    """Combine two lines of a header. Proxies repeat even those that are no lists."""
    if name == "content-type":  # as in the Fetch standard: the last wins, and the same type keeps its charset
        media_type = value.partition(";")[0].strip().lower()
        adds_nothing = media_type == earlier.partition(";")[0].strip().lower() and "charset" not in value.lower()
        return earlier if adds_nothing or "/" not in media_type or media_type == "*/*" else value
    if name in _SINGLE_VALUED or (name == "retry-after" and value == earlier):
        return earlier or value
    return f"{earlier}{LINE_BREAK if name == 'x-robots-tag' else ', '}{value}"


def _cookies(raw: RawResponse) -> tuple[str, ...]:
    lines = (value for name, value in raw.headers if name.lower() == b"set-cookie")
    return tuple(line.decode(errors="replace").translate(_WITHOUT_CONTROLS) for line in lines)


async def _download(chunks: AsyncIterable[bytes], response: Response, body_options: BodyOptions) -> BinaryIO:
    length = response.headers.get("content-length", "")
    if length.isdecimal() and float(length) > body_options.limit and not body_options.cuts_at_limit:
        raise _too_large(body_options)
    body = _Buffer(body_options)
    try:
        async for chunk in chunks:
            if not body.append(chunk):
                break
    except BaseException as error:
        if body_options.partial and not (isinstance(error, FetchError) and error.fault is Fault.TOO_LARGE):
            body_options.partial.offer(response, body.file)  # a timeout comes here as a cancellation
        else:
            body.file.close()
        raise
    return body.file


class _Buffer:
    """Collects a body up to its limit, in memory while it is small."""

    def __init__(self, body_options: BodyOptions) -> None:
        self.file: BinaryIO = BytesIO()
        self._options = body_options

    def append(self, chunk: bytes) -> bool:
        """Add what fits of the chunk, and return whether that was all of it."""
        size = self.file.tell()
        room = self._options.limit - size
        if len(chunk) > room and not self._options.cuts_at_limit:
            raise _too_large(self._options)
        if size + len(chunk) > _MAX_MEMORY_BYTES and isinstance(in_memory := self.file, BytesIO):
            self.file = TemporaryFile()  # noqa: SIM115
            self.file.write(in_memory.getbuffer())
        elif not size:
            self.file = BytesIO(chunk[:room])  # which shares the bytes, so a body of one chunk is never copied
            self.file.seek(0, os.SEEK_END)
            return len(chunk) <= room
        self.file.write(chunk[:room])
        return len(chunk) <= room


def _decompress(body: BinaryIO, response: Response, body_options: BodyOptions) -> BinaryIO:
    names = map(str.strip, response.headers.get("content-encoding", "").lower().split(","))
    declared = [name for name in names if name in _ENCODINGS]
    for layers in count():
        size = body.seek(0, os.SEEK_END)
        body.seek(0)
        start = body.read(256)
        body.seek(0)
        encoding = declared.pop() if declared else ""
        if start.startswith(GZIP_MAGIC):
            if size >= body_options.keeps_gzip_from:
                break
            encoding = "gzip"
        elif not encoding or _is_plain_text(start) or start.startswith(BINARY_SIGNATURES):
            break
        with body as compressed:
            if layers == _MAX_LAYERS:
                raise FetchError(f"the body is compressed more than {_MAX_LAYERS} times", Fault.ENCODING)
            body = _decompress_layer(compressed, encoding, start, response, body_options)
    return body


def _is_plain_text(start: bytes) -> bool:
    """Recognise uncompressed text, which some servers send under a Content-Encoding header."""
    if start.startswith((b"\xef\xbb\xbf", b"\xff\xfe<", b"\xfe\xff\x00")):
        return True
    opening = start.lstrip().decode(errors="replace")[:12]
    return not _CONTROL_BYTE.search(start) and (opening.startswith("<") or "\ufffd" not in opening)


def _decompress_layer(
    compressed: BinaryIO, encoding: str, start: bytes, response: Response, body_options: BodyOptions
) -> BinaryIO:
    if encoding == "br":
        chunks = _unbrotli(compressed)
    elif encoding in ("zstd", "compress"):
        raise FetchError(f"the server used the content encoding {encoding}, which was not offered", Fault.ENCODING)
    elif start.startswith(GZIP_MAGIC):
        chunks = _gunzip(compressed, body_options.limit)
    else:
        has_zlib_header = start[0] & 0x0F == 8 and int.from_bytes(start[:2]) % 31 == 0
        chunks = inflate_stream(_chunks(compressed), zlib.MAX_WBITS if has_zlib_header else -zlib.MAX_WBITS)
    body = _Buffer(body_options)
    try:
        for chunk in chunks:
            if not body.append(chunk):
                break
    except (DecompressionError, brotli.error):
        if not _ends_like_a_page(body.file):  # a bad or missing checksum after a whole page loses nothing
            if body_options.partial:
                body_options.partial.offer(replace(response, headers={}), body.file)  # it has no encoding any more
            else:
                body.file.close()
            raise FetchError(f"the body's {encoding} encoding is broken or cut short", Fault.ENCODING) from None
    except BaseException:
        body.file.close()
        raise
    return body.file


def _gunzip(compressed: BinaryIO, limit: int) -> Iterator[bytes]:
    start = compressed.read(_MAX_MEMORY_BYTES)
    content = None if compressed.read(1) else try_fast_gunzip(start, min(limit, _MAX_FAST_GUNZIP_BYTES))
    return iter([content]) if content else gunzip_stream(_chunks(compressed))


def _unbrotli(compressed: BinaryIO) -> Iterator[bytes]:
    stream = brotli.Decompressor()
    while not stream.is_finished():
        needs_input = stream.can_accept_more_data()
        data = compressed.read(MEGABYTE) if needs_input else b""
        chunk = stream.process(data, output_buffer_limit=MEGABYTE)
        if needs_input and not data and not chunk:
            raise DecompressionError("the brotli data is cut short")
        yield chunk


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, CHUNK_SIZE), b"")


def _ends_like_a_page(body: BinaryIO) -> bool:
    body.seek(max(body.tell() - 1024, 0))
    return b"</html>" in body.read().lower()


def _too_large(body_options: BodyOptions) -> FetchError:
    return FetchError(f"the body is larger than the limit of {body_options.limit // MEGABYTE} MB", Fault.TOO_LARGE)
