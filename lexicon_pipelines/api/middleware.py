"""Checks each request's rate, token and body size, and returns all errors in one format."""

import hmac
import ipaddress
import logging
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import unquote_to_bytes

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic_core import ErrorDetails
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lexicon_pipelines.api.schemas import Error, WebsiteConfig
from lexicon_pipelines.base.errors import ConfigError, ConflictError, NotFoundError, StoreError, UrlError
from lexicon_pipelines.base.limits import MAX_API_BODY_BYTES
from lexicon_pipelines.config.loading import describe
from lexicon_pipelines.config.settings import Api
from lexicon_pipelines.net.limiters import Bucket, Limit
from lexicon_pipelines.store import tokens
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.states import TokenRole

log = logging.getLogger(__name__)

Recheck = Callable[[], Awaitable[str]]

ENVIRONMENT_TOKEN = "LEXICON_API_TOKEN"
STATIC_PATH = "/docs/static"
_STATIC_FILES = {f"{STATIC_PATH}/{name}" for name in ("swagger-ui-bundle.js", "swagger-ui.css", "favicon.png")}
_UNTHROTTLED_PATH = "/health"  # a throttled probe would restart a healthy service
_PUBLIC_PATHS = (_UNTHROTTLED_PATH, "/docs", "/openapi.json")
_MAX_CLIENTS = 100_000
_MAX_REPORTED_ERRORS = 10

_STATUSES: dict[type[Exception], int] = {NotFoundError: 404, ConflictError: 409, ConfigError: 422, UrlError: 422}
_DESCRIPTIONS = {
    400: "The request cannot be read.",
    401: "The token is missing, unknown or revoked.",
    403: "The token is read-only.",
    404: "There is no such thing.",
    409: "The present state forbids it.",
    413: "The body is over 1 MB.",
    422: "The body or a parameter is invalid.",
    429: "Too many requests; see Retry-After.",
    503: "The service is not ready.",
}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Error, "description": _DESCRIPTIONS[status]} for status in statuses}


def error_response(status: int, message: str, **headers: str) -> JSONResponse:
    body = {"error": message.encode(errors="replace").decode(), "status_code": status}
    return JSONResponse(body, status, {name.replace("_", "-"): value for name, value in headers.items()})


def response_for(error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return error_response(error.status_code, error.detail, **(error.headers or {}))
    if isinstance(error, RequestValidationError):
        return error_response(422, "; ".join(map(_describe_error, error.errors()[:_MAX_REPORTED_ERRORS])))
    if type(error) in _STATUSES:
        return error_response(_STATUSES[type(error)], str(error))
    if isinstance(error, StoreError):
        log.warning("%s", error)
        return error_response(503, "the database does not answer; try again shortly")
    log.error("unexpected error in the API", exc_info=error)
    return error_response(500, "an unexpected error; the service's log has it")


def handle_errors(app: FastAPI) -> None:
    """Handle the errors that FastAPI would otherwise respond to itself. AccessControl catches all others."""

    async def respond(_: HTTPConnection, error: Exception) -> JSONResponse:
        return response_for(error)

    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, respond)


def _describe_error(error: ErrorDetails) -> str:
    """Describe a validation error without quoting the input, which may hold a secret."""
    location = error["loc"][1:]
    if error["type"] == "json_invalid":
        return "the body is not valid JSON"
    if location[:1] == ("config",) and len(location) > 1:
        return f"config.{describe(error | {'loc': location[1:]}, WebsiteConfig)}"
    problem = "unknown field" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
    return f"{'.'.join(map(str, location or error['loc']))}: {problem}"


def client_address(peer: str, headers: Headers, trusted_proxies: Sequence[str]) -> str:
    """Return the nearest address that is not a trusted proxy's. That client could have forged any earlier one."""
    forwarded = ",".join(headers.getlist("x-forwarded-for")) or headers.get("x-real-ip", "")
    client = peer
    for hop in reversed(forwarded.split(",")):
        if not _is_in_networks(client, trusted_proxies) or _parse_address(hop) is None:
            break
        client = str(_parse_address(hop))
    return client


class Throttle:
    """Keeps a token bucket for each client, which holds one second's requests."""

    def __init__(self, requests_per_second: float) -> None:
        self._limit = Limit(1, interval=1 / requests_per_second, burst=math.ceil(requests_per_second))
        self._buckets: dict[str, Bucket] = {}

    def wait(self, client: str, now: float) -> float:
        """Return the seconds until the client may send a request, or 0 to allow it. A refusal costs no token."""
        before = self._buckets.pop(client, None) or Bucket()
        after = replace(before)
        wait = after.reserve(self._limit, now)
        self._buckets[client] = before if wait else after
        if len(self._buckets) > _MAX_CLIENTS:
            del self._buckets[next(iter(self._buckets))]
        return wait


def _parse_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    text = text.strip()
    if text.startswith("[") or text.count(":") == 1:  # some proxies add the port
        text = text.removeprefix("[").partition("]" if text.startswith("[") else ":")[0]
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _is_in_networks(client: str, networks: Sequence[str]) -> bool:
    address = _parse_address(client)
    return address is not None and any(address in ipaddress.ip_network(network) for network in networks)


class AccessControl:
    """Rejects requests that are too frequent, unauthorised or too large, and turns errors into responses."""

    def __init__(self, app: ASGIApp, database: Database, settings: Api, admin_token: str | None) -> None:
        self._app = app
        self._database = database
        self._trusted_proxies = settings.trusted_proxies
        self._throttle = Throttle(settings.requests_per_second)
        self._admin_digest = tokens.digest(admin_token) if admin_token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        has_responded = False

        async def send_and_track(message: Message) -> None:
            nonlocal has_responded
            has_responded = True
            await send(message)

        try:
            await self._check_request(HTTPConnection(scope))
            return await self._app(scope, _limit_body(receive), send_and_track)
        except Exception as error:
            response = response_for(error)
            if not has_responded:
                await response(scope, receive, send)

    async def _check_request(self, connection: HTTPConnection) -> None:
        path, headers = connection.scope["path"], connection.headers
        if path in _STATIC_FILES and connection.scope.get("method") in ("GET", "HEAD"):
            return  # a browser asks for them all at once, and would use up its burst
        client = client_address(connection.client.host if connection.client else "", headers, self._trusted_proxies)
        if path != _UNTHROTTLED_PATH and (wait := self._throttle.wait(client, time.monotonic())):
            raise HTTPException(429, "too many requests", {"Retry-After": str(math.ceil(wait))})
        if path not in _PUBLIC_PATHS:
            connection.state.caller = await self._caller(connection)
            connection.state.recheck_token = lambda: self._caller(connection)
        length = headers.get("content-length", "")
        if length.isdecimal() and float(length) > MAX_API_BODY_BYTES:
            raise _too_large()
        if "\0" in path or b"\0" in unquote_to_bytes(connection.scope["query_string"]):
            raise HTTPException(400, "the URL holds a NUL character")

    async def _caller(self, connection: HTTPConnection) -> str:
        scheme, _, secret = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (secret := secret.strip()):
            raise _unauthorised("send the header Authorization: Bearer TOKEN; `lexicon token create` makes a token")
        if self._admin_digest and hmac.compare_digest(tokens.digest(secret), self._admin_digest):
            return ENVIRONMENT_TOKEN
        token = await self._database.aread(tokens.find, secret)
        if token is None:
            raise _unauthorised("this token is unknown, or has been revoked")
        if token.role != TokenRole.ADMIN and connection.scope.get("method", "GET") not in ("GET", "HEAD"):
            raise HTTPException(403, f"the token {token.name} is read-only")
        return token.name


def _limit_body(receive: Receive) -> Receive:
    """Limit the size of a body that has no Content-Length."""
    received = 0

    async def receive_limited() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > MAX_API_BODY_BYTES:
            raise _too_large()
        return message

    return receive_limited


def _unauthorised(message: str) -> HTTPException:
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _too_large() -> HTTPException:
    return HTTPException(413, "the body is larger than the limit of 1 MB")
