import asyncio
import socket
import struct

import pytest

from lexicon_pipelines.config.settings import Fault
from lexicon_pipelines.net.addresses import Resolver
from lexicon_pipelines.net.downloads import BodyOptions, PartialBody, exchange
from lexicon_pipelines.net.messages import FetchError, Request
from lexicon_pipelines.net.transport import AiohttpTransport

pytestmark = pytest.mark.anyio

OK = b"HTTP/1.1 200 OK\r\n"
FIVE = b"Content-Length: 5\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n"
CHUNKS = b"\r\n5\r\nhello\r\n0\r\n\r\n"
RESET, WAIT = object(), object()


@pytest.fixture
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture
async def get():
    """Requests a page from a server that sends these pieces one by one, and then closes the connection."""
    pending = []

    async def talk(reader, writer):
        get.connections += 1
        while await reader.read(65536):
            for piece in pending.pop():
                if piece is RESET:
                    linger = struct.pack("ii", 1, 0)
                    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
                elif piece is WAIT:
                    break
                elif not writer.is_closing():  # the client may have all that it needs
                    writer.write(piece)
                    await asyncio.sleep(0.001)
            else:
                break
        writer.transport.abort()

    async def get(*pieces, partial=None, seconds=10):
        pending.append(pieces)
        request = Request(url, {}, public_only=False)
        download = await exchange(transport, request, url, BodyOptions(1000, partial=partial), seconds)
        with download.body as body:
            return download.response, body.read()

    get.connections = 0
    server = await asyncio.start_server(talk, "127.0.0.1", 0)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
    async with AiohttpTransport(Resolver()) as transport:
        yield get
    server.close()


@pytest.mark.parametrize("step", [1, 7, 1000])
@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(OK + FIVE + b"Server: x\r\ncontent-length:5 \r\n\r\nhello", id="a length twice"),
        pytest.param(OK + b"Content-Length: 5, 5\r\n\r\nhello", id="a list of equal lengths"),
        pytest.param(b"HTTP/1.1 200\nContent-Length: 5\nContent-Length: 5\n\nhello", id="with bare line feeds"),
        pytest.param(b"HTTP/1.1 103 Hints\r\n\r\n" + OK + FIVE * 2 + b"\r\nhello", id="after early hints"),
        pytest.param(OK + b"Content-Length: -1\r\n\r\nhello", id="a length that is none"),
        pytest.param(OK + b"Content-Length:\r\n\r\nhello", id="an empty length"),
        pytest.param(OK + b"Content-Length: 2\r\n" + CHUNKED + CHUNKS, id="chunks with a length"),
        pytest.param(OK + CHUNKED * 2 + CHUNKS, id="chunked twice"),
        pytest.param(OK + FIVE + b"\r\nhello<!-- 0.1 s -->", id="more than the length"),
        pytest.param(OK + FIVE + b"Connection: close\r\n\r\nhello!", id="more than the length, and closing"),
        pytest.param(
            OK + b"Content-Length : 5\r\nX Y: z\r\nno colon\r\n: x\r\n\r\nhello", id="lines that are no headers"
        ),
        pytest.param(OK + b"X-Long: a\r\n b\r\n" + FIVE + b"\r\nhello", id="a folded line"),
        pytest.param(b"\r\n" + OK + FIVE * 2 + b"\r\nhello", id="a blank line first"),
    ],
)
async def test_what_a_browser_accepts_in_any_pieces(get, reply, step):
    response, body = await get(*(reply[start : start + step] for start in range(0, len(reply), step)))
    assert (response.status, body) == (200, b"hello")


@pytest.mark.parametrize("lengths", [FIVE + b"Content-Length: 4\r\n", b"Content-Length: 5, 4\r\n"])
async def test_lengths_that_differ_are_refused(get, lengths):
    with pytest.raises(FetchError, match="not valid HTTP") as raised:
        await get(OK + lengths + b"\r\nhello")
    assert raised.value.fault is Fault.PROTOCOL


async def test_each_response_on_a_connection_is_repaired_and_no_body(get):
    body = OK + FIVE * 2 + b"\r\n"
    head = OK + b"Content-Length: %d\r\n" % len(body) * 2 + b"\r\n"
    assert [(await get(head, body, WAIT))[1] for _ in range(3)] == [body] * 3
    assert get.connections == 1


@pytest.mark.parametrize(
    ("name", "lines", "value"),
    [
        ("etag", ['"a"', '"a"'], '"a"'),
        ("last-modified", ["Tue, 05 Mar 2024 12:00:00 GMT"] * 2, "Tue, 05 Mar 2024 12:00:00 GMT"),
        ("date", ["Tue, 05 Mar 2024 12:00:00 GMT", "Tue, 05 Mar 2024 12:00:01 GMT"], "Tue, 05 Mar 2024 12:00:00 GMT"),
        ("location", ["/a,b", "/a,b"], "/a,b"),
        ("refresh", ["0; url=/a"] * 2, "0; url=/a"),
        ("content-type", ["text/html; charset=gbk"] * 2, "text/html; charset=gbk"),
        ("content-type", ["text/html; charset=gbk", "Text/HTML"], "text/html; charset=gbk"),
        ("content-type", ["text/html; charset=utf-8", "text/html; charset=gbk"], "text/html; charset=gbk"),
        ("content-type", ["text/plain", "text/html", "*/*", ""], "text/html"),
    ],
)
async def test_a_repeated_header_that_is_no_list_has_one_value(get, name, lines, value):
    response, _ = await get(OK + "".join(f"{name}: {line}\r\n" for line in lines).encode() + b"\r\n")
    assert response.headers == {name: value}


@pytest.mark.parametrize(
    ("pieces", "fault"),
    [
        pytest.param([OK + b"Content-Length: 9\r\n\r\nhello"], Fault.CONNECTION, id="closed"),
        pytest.param([OK + b"Content-Length: 9\r\n\r\nhe", b"llo", WAIT], Fault.TIMEOUT, id="stalled"),
        pytest.param([OK + b"\r\nhe", b"llo", RESET], Fault.CONNECTION, id="reset, with no length"),
        pytest.param([OK + CHUNKED + b"\r\n5\r\nhello\r\nzz\r\n", WAIT], Fault.CONNECTION, id="a malformed chunk"),
    ],
)
async def test_a_body_that_breaks_off_is_an_error_and_its_start_is_kept(get, pieces, fault):
    partial = PartialBody()
    with pytest.raises(FetchError) as raised:
        await get(*pieces, partial=partial, seconds=1 if fault is Fault.TIMEOUT else 10)
    with (await partial.take(BodyOptions(1000))).body as start:
        assert (raised.value.fault, start.read()) == (fault, b"hello")
