import asyncio
import base64
import gzip
import socket
import ssl
import subprocess
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import pytest
import trustme

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.settings import Fault
from lexicon_pipelines.coordination.coordinators import RedisCoordinator
from lexicon_pipelines.net.addresses import Resolver
from lexicon_pipelines.net.downloads import BodyOptions, exchange
from lexicon_pipelines.net.messages import FetchError, RefusedError, Request
from lexicon_pipelines.net.transport import AiohttpTransport, Proxies, check_environment, trusted_certificates
from tests.support.servers import Redis, program
from tests.support.site import Reply

pytestmark = pytest.mark.anyio

OK = b"HTTP/1.1 200 OK\r\n"
CREDENTIALS = base64.b64encode(b"ann:hunter2").decode()


@pytest.fixture
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture
async def get():
    async def loopback(host):
        return ["127.0.0.1"]

    async def get(url, headers=None, proxy=None, public_only=False, **options):
        request = Request(url, headers or {}, proxy=proxy, public_only=public_only, **options)
        download = await exchange(transport, request, url, BodyOptions(1000), seconds=30)
        with download.body as body:
            return download.response, body.read()

    async with AiohttpTransport(Resolver(loopback)) as transport:
        yield get


@pytest.fixture
async def serve():
    """Starts a server that sends these bytes, or with `tunnel_to` acts as a proxy. `serve.heads` has what it read."""

    async def start(reply=b"HTTP/1.1 200 OK\r\n\r\n", tunnel_to=None, tls=None):
        async def talk(reader, writer):
            start.heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
            writer.write(reply)
            if tunnel_to:
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", tunnel_to.port)
                await asyncio.gather(relay(reader, far_writer), relay(far_reader, writer))
            writer.close()

        server = await asyncio.start_server(talk, "127.0.0.1", 0, ssl=tls)
        servers.callback(server.close)
        return f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"

    start.heads = []
    async with AsyncExitStack() as servers:
        yield start


async def relay(reader, writer):
    with suppress(OSError):
        while chunk := await reader.read(65536):
            writer.write(chunk)
    writer.close()


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def tls(authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("a.test", "127.0.0.1").configure_cert(context)
    return context


@pytest.fixture
def bundle(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    return tmp_path / "authority.pem"


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def with_password(proxy):
    return proxy.replace("://", "://ann:hunter2@")


@pytest.mark.parametrize("path", ["/a%2Fb/%7e/%E9;v=1//x", "/100%/[x]|y?q=%zz&a=[1]|{2}^`\\+b&&=", "/p?", "/p??"])
async def test_the_url_is_sent_as_it_is_stored(get, serve, path):
    await get(await serve() + path)
    assert serve.heads[0].startswith(f"GET {path} HTTP/1.1\r\n")


@pytest.mark.parametrize(("name", "sent"), [("bücher.test", "xn--bcher-kva.test"), ("☃.test", "xn--n3h.test")])
async def test_an_international_name_is_sent_in_ascii(get, site, name, sent):
    await get(urls.normalise(f"http://{name}:{site.port}/"))
    assert site.requests[0].headers["Host"] == f"{sent}:{site.port}"


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(b"HTTP/1.0 200 OK\r\n\r\nhello", id="no length"),
        pytest.param(b"HTTP/1.1 200\nServer: x\n\nhello", id="bare line feeds"),
        pytest.param(OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n", id="chunks"),
        pytest.param(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK + b"\r\nhello", id="early hints"),
        pytest.param(OK + b"Content-Security-Policy: " + b"x" * 30_000 + b"\r\n\r\nhello", id="a long header"),
        pytest.param(OK + b"Content-Type: a/b\r\nContent-Type: a/b\r\nX-Name: \xe9\r\n\r\nhello", id="sloppy headers"),
        pytest.param(OK + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b"hello"), id="gzip"),
    ],
)
async def test_responses_that_a_browser_accepts(get, serve, reply):
    response, body = await get(await serve(reply) + "/")
    assert (response.status, body) == (200, b"hello")


async def test_headers_are_joined_and_hold_no_escape_code(get, serve):
    response, _ = await get(await serve(OK + b"X-Cache: MISS\r\nx-cache: HIT\x1b\xff\r\n\r\n") + "/")
    assert response.headers == {"x-cache": "MISS, HIT \ufffd"}


@pytest.mark.parametrize(
    ("reply", "fault", "cause"),
    [
        (b"", Fault.CONNECTION, "closed the connection without an answer"),
        (b"SSH-2.0\r\n\r\n", Fault.PROTOCOL, "not valid HTTP"),
        (OK + b"Content-Length: 9\r\n\r\nhalf", Fault.CONNECTION, "before the whole body had arrived"),
        (OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n", Fault.CONNECTION, "before the whole body had arrived"),
    ],
)
async def test_a_broken_response_is_named_and_requested_once(get, serve, reply, fault, cause):
    with pytest.raises(FetchError, match=cause) as raised:
        await get(await serve(reply) + "/")
    assert (raised.value.fault, len(serve.heads)) == (fault, 1)


@pytest.mark.parametrize(
    ("options", "lines"),
    [
        ({"headers": {"accept": "é"}}, ["GET /a HTTP/1.1", "Host: HOST", "accept: é"]),
        ({"headers": {"accept": "*/*", "host": "b.test"}}, ["GET /a HTTP/1.1", "Host: b.test", "accept: */*"]),
        (
            {"method": "POST", "body": b"{}", "headers": {"content-type": "text/json"}},
            ["POST /a HTTP/1.1", "Host: HOST", "content-type: text/json", "content-length: 2"],
        ),
        (
            {"method": "PUT"},
            ["PUT /a HTTP/1.1", "Host: HOST", "content-length: 0", "content-type: application/octet-stream"],
        ),
    ],
)
async def test_the_head_of_a_request(get, serve, options, lines):
    origin = await serve()
    await get(f"{origin}/a", **options)
    assert serve.heads == ["\r\n".join([*lines, "", ""]).replace("HOST", urls.split(origin).authority)]


async def test_the_response_to_head_has_no_body(get, serve):
    response, body = await get(await serve(OK + b"Content-Length: 5\r\n\r\n"), method="HEAD")
    assert (response.status, body) == (200, b"")


@pytest.mark.parametrize(
    ("path", "headers", "cause"),
    [
        ("/", {"x-key": "a\r\nx-other: b"}, "control character"),
        ("/", {"x-key\n": "a"}, "control character"),
        ("/\r\nx-other: b", {}, "control character"),
        ("@localhost/", {}, "user name"),
    ],
)
async def test_a_request_that_would_say_something_else_is_not_sent(get, site, path, headers, cause):
    with pytest.raises(FetchError, match=cause):
        await get(site.origin + path, headers)
    assert site.requests == []


async def test_a_response_that_nobody_asked_for_is_not_taken_for_the_next(get):
    is_idle, is_sent = asyncio.Event(), asyncio.Event()

    async def talk(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(OK + b"Content-Length: 5\r\n\r\nasked")
        if not is_idle.is_set():
            await is_idle.wait()
            writer.write(OK + b"Content-Length: 7\r\n\r\nunasked")
            with suppress(TimeoutError):
                await asyncio.wait_for(reader.read(), 1)  # until the client hangs up
            is_sent.set()
            await reader.read(1)
        writer.close()

    async with await asyncio.start_server(talk, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
        await get(url)
        is_idle.set()
        await is_sent.wait()
        assert (await get(url))[1] == b"asked"


async def test_a_kept_connection_that_drops_causes_no_hidden_request(get, site):
    site["/"] = [Reply("first", headers={"Set-Cookie": "seen=1"}), Reply(drops_connection=True)]
    await get(site.url("/"))
    with pytest.raises(FetchError, match="closed the connection"):
        await get(site.url("/"))
    assert [request.headers["Cookie"] for request in site.requests] == [None, None]


async def test_nothing_listens(get, closed_port):
    with pytest.raises(FetchError, match=f"cannot connect to a.test:{closed_port}: Connection refused"):
        await get(f"http://a.test:{closed_port}/")


async def test_a_public_site_inherits_no_connection_to_a_private_address(get, site):
    site["/"] = Reply("kept open")
    await get(f"http://a.test:{site.port}/")
    with pytest.raises(RefusedError, match="private address"):
        await get(f"http://a.test:{site.port}/", public_only=True)
    assert len(site.requests) == 1


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
async def test_a_variable_adds_an_authority_and_names_are_still_checked(get, serve, tls, bundle, monkeypatch, variable):
    monkeypatch.setenv(variable, str(bundle))
    origin = await serve(tls=tls)
    assert (await get(origin.replace("127.0.0.1", "a.test") + "/"))[0].status == 200
    with pytest.raises(FetchError, match=r"the certificate of b\.test is not trusted: Hostname mismatch"):
        await get(origin.replace("127.0.0.1", "b.test") + "/")


@pytest.mark.parametrize("variable", ["SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"])
async def test_a_folder_of_authorities(get, serve, tls, bundle, monkeypatch, variable):
    hashing = await asyncio.create_subprocess_exec(program("openssl", "openssl"), "rehash", bundle.parent)
    await hashing.wait()
    monkeypatch.setenv(variable, str(bundle.parent))
    assert (await get(await serve(tls=tls) + "/"))[0].status == 200


@pytest.fixture
def _defaults_of_python_3_13(monkeypatch):
    create = ssl.create_default_context

    def create_with_flags(*arguments, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    monkeypatch.setattr(ssl, "create_default_context", create_with_flags)


@pytest.fixture
def home_made_authority():
    """Declares no key usage, like many that are made with `openssl req`."""
    command = [program("openssl", "openssl"), "req", "-x509", "-nodes", "-subj", "/CN=Office", "-config", "/dev/null"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", "office.key", "-out", "office.pem"]
    command += ["-addext", "basicConstraints=CA:TRUE", "-addext", "subjectKeyIdentifier=hash"]
    subprocess.run(command, check=True, capture_output=True)
    return trustme.CA.from_pem(Path("office.pem").read_bytes(), Path("office.key").read_bytes())


@pytest.mark.usefixtures("_defaults_of_python_3_13")
async def test_a_home_made_authority_is_trusted_on_any_python(get, serve, home_made_authority, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    home_made_authority.issue_cert("127.0.0.1").configure_cert(tls)
    monkeypatch.setenv("SSL_CERT_FILE", "office.pem")
    assert (await get(await serve(tls=tls) + "/"))[0].status == 200


@pytest.mark.usefixtures("_defaults_of_python_3_13")
async def test_so_is_that_of_a_redis_server(home_made_authority, tmp_path):
    home_made_authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path("redis.pem")
    server = Redis(certificate=tmp_path / "redis.pem")
    coordinator = RedisCoordinator(f"{server.url}?ssl_ca_certs=office.pem")
    try:
        assert await coordinator.ping()
    finally:
        await coordinator.close()
        server.stop()


async def test_an_unknown_authority_is_told_from_a_port_without_tls(get, serve, tls, site):
    for origin, fault in [(await serve(tls=tls), Fault.TLS), (site.origin.replace("http", "https"), Fault.PROTOCOL)]:
        with pytest.raises(FetchError) as raised:
            await get(f"{origin}/")
        assert raised.value.fault is fault


@pytest.mark.parametrize("proxy_has_tls", [False, True])
async def test_http_through_a_proxy(get, serve, tls, bundle, monkeypatch, closed_port, proxy_has_tls):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(bundle))
    proxy = await serve(OK + b"\r\nrelayed", tls=tls if proxy_has_tls else None)
    url = f"http://a.test:{closed_port}/p?q"
    assert (await get(url, proxy=with_password(proxy), public_only=True))[1] == b"relayed"
    assert serve.heads[0].startswith(f"GET {url} ")
    assert f"Proxy-Authorization: Basic {CREDENTIALS}" in serve.heads[0]


async def test_in_a_tunnel_proxy_and_site_see_only_their_own_secrets(get, serve, new_site, tls, bundle, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
    site = new_site(tls=tls)
    site["/"] = Reply("tunnelled")
    proxy = with_password(await serve(tunnel_to=site))
    assert (await get(f"https://a.test:{site.port}/", {"x-key": "for the site"}, proxy))[1] == b"tunnelled"
    assert serve.heads[0].startswith(f"CONNECT a.test:{site.port} ")
    assert (CREDENTIALS in serve.heads[0], "for the site" in serve.heads[0]) == (True, False)
    seen = str(site.requests[0].headers)
    assert (CREDENTIALS in seen, "for the site" in seen) == (False, True)


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_proxy_s_refusal_is_not_the_site_s_response(get, serve, closed_port, scheme):
    proxy = with_password(await serve(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n"))
    with pytest.raises(FetchError, match=r"^the proxy refused to connect, with HTTP 407$"):
        await get(f"{scheme}://a.test:{closed_port}/", proxy=proxy)


async def test_a_proxy_that_is_down(get, site, closed_port):
    with pytest.raises(FetchError, match=f"^cannot connect to the proxy 127.0.0.1:{closed_port}: Connection refused$"):
        await get(site.url("/"), proxy=with_password(f"http://127.0.0.1:{closed_port}"))


async def test_a_name_that_tls_cannot_carry(get, new_site, tls):
    with pytest.raises(FetchError, match="cannot be requested"):
        await get(f"https://a..test:{new_site(tls=tls).port}/")


@pytest.mark.parametrize(
    ("variables", "for_http", "for_https"),
    [
        ({}, None, None),
        ({"HTTPS_PROXY": "proxy.test:3128"}, None, "http://proxy.test:3128"),
        ({"http_proxy": "http://lower.test ", "HTTP_PROXY": "http://upper.test"}, "http://lower.test", None),
        ({"ALL_PROXY": "https://all.test", "https_proxy": "http://own.test"}, "https://all.test", "http://own.test"),
    ],
)
def test_the_proxy_for_each_scheme(variables, for_http, for_https):
    chosen = [Proxies(variables).for_url(urls.split(f"{scheme}://a.test/")) for scheme in ("http", "https")]
    assert chosen == [for_http, for_https]


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("*", "a.test", True),
        ("b.test, A.test", "www.a.test", True),
        (".a.test", "a.test", True),
        ("*.a.test", "www.a.test:81", True),
        ("a.test", "nota.test", False),
        ("a.test:81", "a.test:81", True),
        ("a.test:81", "a.test", False),
        ("a.test:443", "a.test", True),
        ("10.0.0.0/8", "10.1.2.3:81", True),
        ("10.0.0.0/8", "11.1.2.3", False),
        ("::1", "[::1]", True),
        ("[::1]", "[::1]:81", True),
    ],
)
def test_no_proxy(no_proxy, host, is_direct):
    proxies = Proxies({"all_proxy": "proxy.test", "NO_PROXY": no_proxy})
    assert (proxies.for_url(urls.split(f"https://{host}/")) is None) == is_direct


@pytest.mark.parametrize(
    ("proxy", "cause"),
    [
        ("socks5://ann:hunter2@proxy.test", "is a socks5 proxy"),
        ("http://ann:hunter2@proxy.test:port", "is not a valid URL"),
        ("ann:hunter2#1@proxy.test", "is not a valid URL"),
        ("http://", "is not a valid URL"),
    ],
)
def test_a_proxy_that_cannot_be_used_is_named_without_its_password(proxy, cause):
    with pytest.raises(ConfigError, match=f"the proxy for https {cause}") as raised:
        Proxies({"https_proxy": proxy})
    assert "hunter2" not in str(raised.value)


def test_bundles_are_checked_without_loading_the_systems(bundle, tmp_path, monkeypatch):
    monkeypatch.delattr(ssl, "create_default_context")
    check_environment({"SSL_CERT_FILE": str(bundle), "CURL_CA_BUNDLE": str(tmp_path)})


@pytest.mark.parametrize("check", [trusted_certificates, check_environment])
@pytest.mark.parametrize("file", ["missing.pem", "empty.pem", "corrupt.pem"])
def test_a_bundle_that_cannot_be_read_is_named(tmp_path, monkeypatch, file, check):
    monkeypatch.chdir(tmp_path)
    Path("empty.pem").touch()
    Path("corrupt.pem").write_text("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n")
    with pytest.raises(ConfigError, match=f"CURL_CA_BUNDLE: cannot read certificates from {file}"):
        check({"CURL_CA_BUNDLE": file})
