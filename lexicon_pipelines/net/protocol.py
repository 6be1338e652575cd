"""Makes aiohttp read a connection as a browser does. Every use of its private API is here.

Its parser refuses heads that browsers accept, and has no setting for that, so they are repaired on the way in.
"""

import asyncio
import re
from functools import partial
from typing import Any, cast

import aiohttp
from aiohttp.client_proto import ResponseHandler

from lexicon_pipelines.base import open_files

_MAX_HEAD_BYTES = 1024 * 1024  # a longer one goes to the parser as it is
_HEAD_END = re.compile(rb"\n\r?\n")
_INTERIM = re.compile(rb"\s*+HTTP/1\.[01] 1")
_LENGTH = b"\ncontent-length"
_PLAIN_LENGTH = re.compile(rb"\ncontent-length: ?\d++\r?\n")
_ODD_LINE = re.compile(rb"\n(?![\w-]++:|\r?\n|\Z)")
_FOLD = re.compile(rb"\r?\n[ \t]")
_FIELD = re.compile(rb"([!#$%&'*+.^`|~\w-]++)[ \t]*+:(.*)")


class Connector(aiohttp.TCPConnector):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._factory = partial(cast(type[ResponseHandler], _Protocol), loop=self._loop)
        self._max_idle = open_files.max_idle_connections()

    async def _create_connection(self, *args: Any, **kwargs: Any) -> ResponseHandler:
        # aiohttp keeps any number of idle connections, and those of finished sites would use up the open files.
        while sum(map(len, self._conns.values())) > self._max_idle:
            for protocol, _ in self._conns.pop(next(iter(self._conns))):
                protocol.close()
        return await super()._create_connection(*args, **kwargs)


def unread(body: aiohttp.StreamReader) -> bytes:
    """Return what had arrived when the connection broke, which aiohttp holds back once it has the error."""
    return b"".join(body._buffer)


class _Protocol(ResponseHandler):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop)
        self._awaits_head = False
        self._head = bytearray()  # its start, if it comes in pieces

    def set_response_params(self, **params: Any) -> None:
        self._awaits_head = True
        super().set_response_params(**params)

    def data_received(self, data: bytes) -> None:
        while self._awaits_head and data:
            data = self._read_head(data)
            if not data:
                return
        super().data_received(data)

    def _read_head(self, data: bytes) -> bytes:
        """Pass the head on once it is whole, and return what follows it.

        The body is parsed apart from it, or bytes beyond the Content-Length would cost the whole response.
        """
        end = None if self._head else _HEAD_END.search(data)
        if end is None:
            searched = max(len(self._head) - 2, 0)
            self._head += data
            end = _HEAD_END.search(self._head, searched)
            if end is None and len(self._head) < _MAX_HEAD_BYTES and b"HTTP/".startswith(self._head[:5].lstrip()):
                return b""
            data, self._head = bytes(self._head), bytearray()
        if end is None:
            self._awaits_head = False
            return data
        head = data[: end.end()]
        self._awaits_head = bool(_INTERIM.match(head))
        super().data_received(head if _is_plain(head) else _repaired(head))
        return b"" if self.exception() else data[end.end() :]

    def set_exception(self, exc: BaseException, *cause: Any, **named: Any) -> None:
        if isinstance(exc, aiohttp.http.HttpProcessingError):
            self._break_body()  # after a malformed chunk, aiohttp would wait for the rest until the timeout
        super().set_exception(exc, *cause, **named)

    def connection_lost(self, exc: BaseException | None) -> None:
        if exc:  # aiohttp would take a reset for the end of a body that has no length
            self._break_body()
        super().connection_lost(exc)

    def _break_body(self) -> None:
        if self._payload is not None and not self._payload.is_eof():
            self._payload.set_exception(aiohttp.ClientPayloadError())


def _is_plain(head: bytes) -> bool:
    lowered = head.lower()
    lengths = lowered.count(_LENGTH)
    if lengths and (lengths > 1 or b"\ntransfer-encoding" in lowered or not _PLAIN_LENGTH.search(lowered)):
        return False
    return not _ODD_LINE.search(head)


def _repaired(head: bytes) -> bytes:
    """Leave out lines that are no headers, and lengths that say nothing. Lengths that differ stay, and are refused."""
    status_line, *lines = _FOLD.sub(b" ", head.strip()).split(b"\n")
    fields = [(field[1], field[2].strip()) for field in map(_FIELD.match, lines) if field]
    kept = [(name, value) for name, value in fields if name.lower() != b"content-length"]
    if not any(name.lower() == b"transfer-encoding" and b"chunked" in value.lower() for name, value in kept):
        listed = b",".join(value for name, value in fields if name.lower() == b"content-length")
        lengths = set(map(bytes.strip, listed.split(b",")))
        kept += [(b"Content-Length", length) for length in lengths if length.isdigit()]
    return b"\r\n".join([status_line.rstrip(b"\r"), *map(b": ".join, kept), b"", b""])
