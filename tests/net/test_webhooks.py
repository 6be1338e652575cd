import asyncio
import base64
import json
import logging
import socket
import ssl
import traceback
from contextlib import suppress

import pytest
import trustme

from lexicon_pipelines.jobs.maintenance import send_alerts
from lexicon_pipelines.net import webhooks
from tests.support.jobs import DOWN, attempt, submit
from tests.support.site import Reply, redirect

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def alert(database):
    """Returns whether the alert for a dead letter has been sent to the URL."""
    attempt(database, submit(database), DOWN, max_retries=0)
    return lambda url: send_alerts(database, url) == (1, 0)


@pytest.fixture
def tls(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    return context


@pytest.fixture
def private_hook(new_site, tls):
    hook = new_site(tls=tls)
    hook["/secret"] = Reply()
    return hook


async def failure_of(url):
    with pytest.raises(webhooks.WebhookError) as raised:
        await webhooks.post(url, {})
    shown = "".join(traceback.format_exception(raised.value, limit=0))
    assert ("secret" in shown, "127.0.0.1" in shown) == (False, False), shown
    return str(raised.value)


@on_sqlite
@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_an_alert_waits_until_its_authority_is_trusted(alert, private_hook, monkeypatch, variable):
    assert not alert(private_hook.url("/secret"))
    monkeypatch.setenv(variable, "authority.pem")
    assert alert(private_hook.url("/secret"))
    assert [json.loads(request.body)["event"] for request in private_hook.requests] == ["dead_letter"]


@on_sqlite
@pytest.mark.parametrize(("no_proxy", "is_direct"), [("10.0.0.0/8", False), ("127.0.0.0/8", True)])
def test_an_alert_goes_through_the_proxy_unless_it_is_exempt(alert, new_site, monkeypatch, no_proxy, is_direct):
    hook, proxy = new_site(), new_site()
    hook["/secret"] = proxy[hook.url("/secret")] = Reply()
    monkeypatch.setenv("ALL_PROXY", proxy.origin)
    monkeypatch.setenv("no_proxy", no_proxy)
    assert alert(hook.url("/secret"))
    assert (len(hook.requests), len(proxy.requests)) == (is_direct, not is_direct)


@pytest.mark.anyio
async def test_the_message_is_json_and_a_password_in_the_url_becomes_a_header(site):
    site["/hook?key=a%2Fb"] = Reply(status=204)
    for origin in (site.origin, site.origin.replace("://", "://ann:p%40ss@")):
        await webhooks.post(f"{origin}/hook?key=a%2Fb", {"text": "Bücher"})
    plain, signed = site.requests
    assert (plain.method, plain.headers["Content-Type"]) == ("POST", "application/json")
    assert (json.loads(plain.body), plain.headers["Authorization"]) == ({"text": "Bücher"}, None)
    assert signed.headers["Authorization"] == f"Basic {base64.b64encode(b'ann:p@ss').decode()}"


@pytest.mark.anyio
@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_tunnel_hides_the_url_from_the_proxy(private_hook, tls, monkeypatch, scheme):
    heads = []

    async def relay(reader, writer):
        with suppress(OSError):
            while chunk := await reader.read(65536):
                writer.write(chunk)
        writer.close()

    async def tunnel(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        if base64.b64encode(b"ann:hunter2").decode() not in heads[-1]:
            writer.write(b"HTTP/1.1 407 Who\r\n\r\n")
            writer.close()
            return
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", private_hook.port)
        await asyncio.gather(relay(reader, far_writer), relay(far_reader, writer))

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0, ssl=tls if scheme == "https" else None) as proxy:
        address = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", "authority.pem")
        monkeypatch.setenv("https_proxy", f"{scheme}://{address}")
        assert await failure_of(private_hook.url("/secret")) == "the proxy refused to connect, with HTTP 407"
        monkeypatch.setenv("https_proxy", f"{scheme}://ann:hunter2@{address}")
        await webhooks.post(private_hook.url("/secret"), {})
    assert heads[1].startswith(f"CONNECT 127.0.0.1:{private_hook.port} ")
    assert "secret" not in heads[1]
    assert [request.headers["Proxy-Authorization"] for request in private_hook.requests] == [None]


@pytest.mark.anyio
async def test_no_log_shows_the_url_and_the_body_of_the_answer_is_not_read(site, caplog):
    site["/secret"] = Reply("never ends", headers={"Content-Length": 10**12})
    with caplog.at_level(logging.INFO):
        await webhooks.post(site.url("/secret"), {})
    assert (site.hits(), "secret" in caplog.text) == ({"/secret": 1}, False)


@pytest.mark.anyio
async def test_a_failure_is_named_without_the_url(site, private_hook, monkeypatch):
    site["/secret"] = [redirect("/elsewhere", 307), Reply(drops_connection=True), Reply(delay=60)]
    url = site.url("/secret")
    assert await failure_of(url) == "HTTP 307"
    assert await failure_of(url) == "the connection ended without a valid HTTP response"
    assert site.hits() == {"/secret": 2}
    assert (await failure_of(private_hook.url("/secret"))).startswith("the certificate is not trusted: unable to get")
    assert (await failure_of(url.replace("http", "https"))).startswith("no TLS handshake: ")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        refused = f"http://127.0.0.1:{closed.getsockname()[1]}/secret"
        assert await failure_of(refused) == "cannot connect: Connection refused"
    too_high = "http://127.0.0.1:99999/secret"
    for invalid in (
        "secret",
        "",
        "mailto:secret",
        url.replace("http", "ftp"),
        "http://[secret/",
        "http:///secret",
        too_high,
    ):
        assert await failure_of(invalid) == "its URL is not a valid http or https URL"
    monkeypatch.setenv("SSL_CERT_FILE", "authority.pem")
    assert "not valid for '********'" in await failure_of(f"https://localhost:{private_hook.port}/secret")
    monkeypatch.setattr(webhooks, "_TIMEOUT_SECONDS", 0.1)
    assert await failure_of(url) == "no answer in 0.1 s"
    monkeypatch.setenv("http_proxy", site.origin.replace("http://", "socks5://ann:secret@"))
    assert "is a socks5 proxy" in await failure_of(url)
