"""Sends requests over aiohttp's connections. Handles proxies and certificates, and names what has failed."""

import ipaddress
import os
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from http import HTTPStatus
from pathlib import Path
from typing import Self

import ada_url
import aiohttp
import yarl
from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.http import HttpProcessingError

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.base.urls import UrlParts
from lexicon_pipelines.config.settings import Fault
from lexicon_pipelines.net.addresses import Resolver
from lexicon_pipelines.net.messages import FetchError, RawResponse, Request
from lexicon_pipelines.net.protocol import Connector, Route

_DEFAULT_PORTS = {"http": 80, "https": 443}
_CA_FILE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_MAX_LABEL_LENGTH = 63  # in DNS, and so in TLS
_MAX_ROUTES = 1024


class Proxies:
    def __init__(self, variables: Mapping[str, str] = os.environ) -> None:
        def setting(name: str) -> str:
            return (variables.get(name) or variables.get(name.upper(), "")).strip()

        self._by_scheme = {
            scheme: proxy if "://" in proxy else f"http://{proxy}"
            for scheme in ("http", "https")
            if (proxy := setting(f"{scheme}_proxy") or setting("all_proxy"))
        }
        self._exempt = setting("no_proxy").lower().replace(",", " ").split()
        for scheme, proxy in self._by_scheme.items():
            _check_proxy(scheme, proxy)

    def for_url(self, url: UrlParts) -> str | None:
        proxy = self._by_scheme.get(url.scheme)
        return None if proxy is None or any(_matches_no_proxy(entry, url) for entry in self._exempt) else proxy


def _check_proxy(scheme: str, proxy: str) -> None:
    """Raise ConfigError for an unusable proxy, without quoting its URL, which may hold a password."""
    if not proxy.lower().startswith(urls.HTTP_PREFIXES):
        raise ConfigError(f"the proxy for {scheme} is a {proxy.partition(':')[0]} proxy; Lexicon needs HTTP")
    if not ada_url.check_url(proxy):
        raise ConfigError(f"the proxy for {scheme} is not a valid URL; percent-encode any #, / or ? in its password")


def _matches_no_proxy(entry: str, url: UrlParts) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(url.host.strip("[]")) in ipaddress.ip_network(entry, strict=False)
    domain = entry.lstrip("*.")
    with_port = f"{url.host}:{url.port or _DEFAULT_PORTS[url.scheme]}"
    return entry == "*" or any(f".{name}".endswith(f".{domain}") for name in (url.host, with_port))


def trusted_certificates(variables: Mapping[str, str] = os.environ) -> ssl.SSLContext:
    """Return a context that trusts the system's authorities and every CA bundle named in the environment."""
    context = ssl.create_default_context()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # on since Python 3.13; many private authorities fail it
    _load_bundles(context, variables)
    return context


def check_environment(variables: Mapping[str, str] = os.environ) -> None:
    """Raise ConfigError for an unusable proxy or CA bundle, without the cost of loading the system's authorities."""
    Proxies(variables)
    _load_bundles(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), variables)


def _load_bundles(context: ssl.SSLContext, variables: Mapping[str, str]) -> None:
    for file, name in {variables[name]: name for name in _CA_FILE_VARIABLES if variables.get(name)}.items():
        try:
            if Path(file).is_dir():
                context.load_verify_locations(capath=file)
            else:
                context.load_verify_locations(file)
        except OSError as error:
            raise ConfigError(f"{name}: cannot read certificates from {file}: {error.strerror}") from None


class AiohttpTransport:
    def __init__(self, resolver: Resolver) -> None:
        # Two pools, so that a public site never inherits a connection to a private address.
        self._pools = {guarded: Connector(_GuardedResolver(resolver, public_only=guarded)) for guarded in (False, True)}
        self._route = lru_cache(_MAX_ROUTES)(self._new_route)

    @cached_property
    def _certificates(self) -> ssl.SSLContext:
        return trusted_certificates()

    async def send(self, request: Request) -> RawResponse:
        proxy, origin = request.proxy, urls.split(request.url).origin
        path = request.url.removeprefix(origin) or "/"
        if not path.startswith("/"):  # as in a.test:80@b.test, where a proxy would find another host than the guard did
            raise FetchError("the URL cannot be requested: it holds a user name or password", Fault.PROTOCOL)
        pool = self._pools[proxy is None and request.public_only]
        try:
            response = await pool.send(self._route(origin, proxy), path, request)
        except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
            raise _to_fetch_error(error) from None
        if proxy and response.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
            response.close()
            raise _refused_by_proxy(response.status)
        return response

    def _new_route(self, origin: str, proxy: str | None) -> Route:
        try:
            url, proxy_url = yarl.URL(origin, encoded=True), yarl.URL(proxy) if proxy else None
        except ValueError:
            raise aiohttp.InvalidURL(origin) from None
        if not _has_valid_labels(url.raw_host or ""):
            cause = "a part of its host name is empty or too long"
            raise FetchError(f"the URL cannot be requested: {cause}", Fault.PROTOCOL)
        needs_tls = any(each and each.scheme == "https" for each in (url, proxy_url))
        return Route("GET", url, proxy=proxy_url, ssl=self._certificates if needs_tls else True)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for pool in self._pools.values():
            await pool.close()


class _GuardedResolver(AbstractResolver):
    """Resolves hosts for aiohttp, so that it connects only to addresses that the guard has checked."""

    def __init__(self, resolver: Resolver, *, public_only: bool) -> None:
        self._find = resolver.public_addresses if public_only else resolver.addresses

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_INET) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in await self._find(host)
        ]

    async def close(self) -> None:
        pass


def _has_valid_labels(host: str) -> bool:
    return all(0 < len(label) <= _MAX_LABEL_LENGTH for label in host.removesuffix(".").split("."))


def _refused_by_proxy(status: int) -> FetchError:
    return FetchError(f"the proxy refused to connect, with HTTP {status}", Fault.CONNECTION)


def _to_fetch_error(error: Exception) -> FetchError:
    """Translate aiohttp's error, whose own message can quote a proxy's password."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        cause = getattr(error.certificate_error, "verify_message", "not valid")
        return FetchError(f"the certificate of {error.host} is not trusted: {cause}", Fault.TLS)
    if isinstance(error, aiohttp.ClientSSLError):
        cause = getattr(error.os_error, "reason", None) or "no reason given"
        return FetchError(f"no TLS handshake with {error.host}:{error.port}: {cause}", Fault.PROTOCOL)
    if isinstance(error, aiohttp.ClientConnectorError):
        cause = os.strerror(error.errno) if error.errno else "the connection was closed"
        proxy = "the proxy " if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
        return FetchError(f"cannot connect to {proxy}{error.host}:{error.port}: {cause}", Fault.CONNECTION)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return _refused_by_proxy(error.status)
    if isinstance(error, aiohttp.ClientConnectionError | OSError):
        return FetchError("the server closed the connection without an answer", Fault.CONNECTION)
    if isinstance(error, aiohttp.InvalidURL):
        return FetchError("the URL or the proxy's URL cannot be requested", Fault.PROTOCOL)
    return FetchError("the server's response is not valid HTTP", Fault.PROTOCOL)
