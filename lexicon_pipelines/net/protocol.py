"""Speaks HTTP/1.1 with aiohttp's connection pool and parser. Every use of its private API is here.

Its `ClientSession` is left out: it would double the CPU time of a request, for redirects, cookies, timeouts and retries
that the fetcher handles itself. Its parser refuses heads that browsers accept, and has no setting for that, so they
are repaired on the way in.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Any, cast

import aiohttp
from aiohttp.abc import AbstractResolver
from aiohttp.client_proto import ResponseHandler

from lexicon_pipelines.base import open_files
from lexicon_pipelines.config.settings import Fault
from lexicon_pipelines.net.messages import FetchError, Request

_KEEP_ALIVE_SECONDS = 4  # below Apache's 5, so that no request meets a connection as the server closes it
_NO_TIMEOUT = aiohttp.ClientTimeout()  # the fetcher sets one deadline for the whole request
_MAX_HEADER_BYTES = 64 * 1024  # content security policies outgrow aiohttp's 8 kB
_PARSER_OPTIONS: dict[str, Any] = {
    "read_until_eof": True,
    "auto_decompress": False,
    "max_line_size": _MAX_HEADER_BYTES,
    "max_field_size": _MAX_HEADER_BYTES,
    "max_headers": 500,
}
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")

_MAX_HEAD_BYTES = 1024 * 1024  # a longer one goes to the parser as it is
_HEAD_END = re.compile(rb"\n\r?\n")
_INTERIM = re.compile(rb"\s*+HTTP/1\.[01] 1")
_LENGTH = b"\ncontent-length"
_PLAIN_LENGTH = re.compile(rb"\ncontent-length: ?\d++\r?\n")
_ODD_LINE = re.compile(rb"\n(?![\w-]++:|\r?\n|\Z)")
_FOLD = re.compile(rb"\r?\n[ \t]")
_FIELD = re.compile(rb"([!#$%&'*+.^`|~\w-]++)[ \t]*+:(.*)")


# Says where a connection leads: the origin, the proxy and the certificates. It is never sent, so requests can share it.
Route = aiohttp.ClientRequest


class Connector(aiohttp.TCPConnector):
    def __init__(self, resolver: AbstractResolver) -> None:
        super().__init__(resolver=resolver, use_dns_cache=False, limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS)
        self._factory = partial(cast(type[ResponseHandler], _Protocol), loop=self._loop)
        self._max_idle = open_files.max_idle_connections()

    async def send(self, route: Route, path: str, request: Request) -> "_Response":
        """Send the request once, even if its connection drops, since a second attempt has to pass the rate limit."""
        connection = await self.connect(route, [], _NO_TIMEOUT)
        try:
            protocol, transport = connection.protocol, connection.transport
            if protocol is None or transport is None or transport.is_closing():
                raise aiohttp.ServerDisconnectedError
            protocol.set_response_params(skip_payload=request.method == "HEAD", **_PARSER_OPTIONS)
            transport.write(_serialised(route, path, request))
            head, body = await protocol.read()
            while head.code // 100 == 1 and head.code != HTTPStatus.SWITCHING_PROTOCOLS:
                head, body = await protocol.read()
            if request.body and not transport.is_closing() and transport.get_write_buffer_size():
                protocol.force_close()  # the server has answered without reading all of the body
        except BaseException:
            connection.close()
            raise
        return _Response(head.code, head.raw_headers, body, connection.release)

    async def _create_connection(self, *args: Any, **kwargs: Any) -> ResponseHandler:
        # aiohttp keeps any number of idle connections, and those of finished sites would use up the open files.
        while sum(map(len, self._conns.values())) > self._max_idle:
            for protocol, _ in self._conns.pop(next(iter(self._conns))):
                protocol.close()
        return await super()._create_connection(*args, **kwargs)


def _serialised(route: Route, path: str, request: Request) -> bytes:
    headers = {"Host": route.headers["Host"], **request.headers}
    if "host" in headers:
        headers["Host"] = headers.pop("host")
    if route.proxy and not route.is_ssl():  # otherwise the proxy only carries a tunnel
        path = f"{route.url}{path}"
        if credentials := route.headers.get("Proxy-Authorization"):  # `connect` takes them from the proxy's URL
            headers.pop("proxy-authorization", None)
            headers["Proxy-Authorization"] = credentials
    body = b""
    if request.method != "GET":
        body = request.body
        headers["content-length"] = str(len(body))
        headers.setdefault("content-type", "application/octet-stream")
    lines = [f"{request.method.upper()} {path} HTTP/1.1", *map(": ".join, headers.items())]
    if _CONTROL.search("".join(lines)):
        raise FetchError("the request cannot be sent: it holds a control character", Fault.PROTOCOL)
    return "\r\n".join([*lines, "\r\n"]).encode(errors="ignore") + body


@dataclass(slots=True)
class _Response:
    status: int
    headers: Sequence[tuple[bytes, bytes]]
    _body: aiohttp.StreamReader
    close: Callable[[], None]  # keeps the connection for another request if the whole body has arrived

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while chunk := await self._body.readany():
                yield chunk
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError):
            if rest := b"".join(self._body._buffer):  # aiohttp holds it back once it has the error
                yield rest
            raise FetchError("the connection broke before the whole body had arrived", Fault.CONNECTION) from None


class _Protocol(ResponseHandler):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop)
        self._awaits_head = False
        self._head = bytearray()  # its start, if it comes in pieces

    def set_response_params(self, **params: Any) -> None:
        self._awaits_head, self._payload = True, None
        super().set_response_params(**params)

    def data_received(self, data: bytes) -> None:
        if data and not self._awaits_head and self._payload is not None and self._payload.is_eof():
            self.close()  # nobody has asked for this, and aiohttp would take it for the response to the next request
            return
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
