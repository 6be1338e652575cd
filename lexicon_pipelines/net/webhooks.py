"""Posts JSON to a webhook, with the crawler's proxies and certificates. No message shows its URL, which is a secret."""

import asyncio
import os
import re
import socket
import ssl
from collections.abc import Mapping

import httpx

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import ConfigError, UrlError, WebhookError
from lexicon_pipelines.net.transport import Proxies, trusted_certificates

_TIMEOUT_SECONDS = 10  # in all: httpx's own timeouts start again with each byte


async def post(webhook_url: str, message: Mapping[str, object]) -> None:
    """Send the message once, and follow no redirect. The URL is the operator's, so its address may be private."""
    try:
        url = httpx.URL(webhook_url)
        address = urls.split(urls.resolve(f"{url.scheme}://{url.netloc.decode()}/"))
        request = httpx.Request("POST", url, json=message, headers={"User-Agent": "Lexicon"})
    except (httpx.InvalidURL, UrlError, UnicodeError):
        raise WebhookError("its URL is not a valid http or https URL") from None
    if url.userinfo:
        request = next(httpx.BasicAuth(url.username, url.password).auth_flow(request))
    try:
        # A transport and not a client, which would log the URL and read a body of any size.
        transport = await asyncio.to_thread(_transport_for, address)  # loading certificates would hold up a crawl
        async with transport, asyncio.timeout(_TIMEOUT_SECONDS):
            response = await transport.handle_async_request(request)
            await response.aclose()
    except TimeoutError:
        raise WebhookError(f"no answer in {_TIMEOUT_SECONDS} s") from None
    except ConfigError as error:
        raise WebhookError(str(error)) from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
        raise WebhookError(_describe(error).replace(address.host.strip("[]"), "********")) from None
    if not response.is_success:
        status, wait = response.status_code, response.headers.get("Retry-After", "")
        is_rate_limit = status == httpx.codes.TOO_MANY_REQUESTS and re.fullmatch(r"[0-9]+(\.[0-9]+)?", wait)
        raise WebhookError(f"HTTP {status}", status, float(wait) if is_rate_limit else None)


def _transport_for(address: urls.UrlParts) -> httpx.AsyncHTTPTransport:
    certificates, proxy = trusted_certificates(), None
    if proxy_url := Proxies().for_url(address):
        proxy = httpx.Proxy(proxy_url, ssl_context=certificates if proxy_url.lower().startswith("https:") else None)
    return httpx.AsyncHTTPTransport(verify=certificates, proxy=proxy)


def _describe(error: BaseException) -> str:
    """Name the cause in words of our own, since httpx's can quote what the server sent."""
    root = error
    while cause := root.exceptions[0] if isinstance(root, ExceptionGroup) else root.__cause__ or root.__context__:
        if isinstance(root, ssl.SSLError):
            break
        root = cause
    if isinstance(root, ssl.SSLCertVerificationError):
        return f"the certificate is not trusted: {root.verify_message}"
    if isinstance(root, ssl.SSLError):
        return f"no TLS handshake: {root.reason or 'no reason given'}"
    if isinstance(root, socket.gaierror):
        return f"the host name cannot be resolved: {root.strerror}"
    if isinstance(error, httpx.ProxyError):
        return f"the proxy refused to connect, with HTTP {str(error)[:3]}"
    if isinstance(error, httpx.ConnectError) and isinstance(root, OSError) and root.errno:
        return f"cannot connect: {os.strerror(root.errno)}"
    if isinstance(error, httpx.InvalidURL | UnicodeError):
        return "its URL or the proxy's URL cannot be requested"
    return "the connection ended without a valid HTTP response"
