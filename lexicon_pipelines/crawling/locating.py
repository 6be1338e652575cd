"""Finds the origin that serves a target and opens a fetcher for it, for crawls and for `lexicon extract`."""

import math
from collections.abc import Iterable
from contextlib import aclosing
from io import BytesIO

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.errors import SiteError
from lexicon_pipelines.base.tasks import in_background
from lexicon_pipelines.config.plan import Plan
from lexicon_pipelines.config.settings import Browser, Fault
from lexicon_pipelines.config.targets import parse_target
from lexicon_pipelines.extract.page import is_pdf
from lexicon_pipelines.net.addresses import Resolver, SiteHosts, is_public, private_target_message
from lexicon_pipelines.net.browser.pool import BrowserPool
from lexicon_pipelines.net.downloads import PAGE_OR_PDF, Download, is_html
from lexicon_pipelines.net.fetcher import Fetcher, Network
from lexicon_pipelines.net.limiters import Limit, Limiters, Share
from lexicon_pipelines.net.messages import FetchError, RefusedError, RequestOptions, Response
from lexicon_pipelines.net.retries import is_retryable, with_retries
from lexicon_pipelines.net.secrets import secrets_of
from lexicon_pipelines.net.transport import AiohttpTransport
from lexicon_pipelines.net.walls import BotWallError

_NO_SERVER_FAULTS = (Fault.CONNECTION, Fault.TIMEOUT, Fault.PROTOCOL)  # a certificate error needs a server


def open_fetcher(network: Network, plan: Plan, origin: str, private: bool, moved_to: Iterable[str] = ()) -> Fetcher:
    hosts = SiteHosts(origin, plan.settings.allowed_hosts, moved_to)
    return Fetcher(network, plan.key, plan.settings, hosts, private=private, secrets=secrets_of(plan))


async def locate(network: Network, plan: Plan) -> Fetcher:
    """Return a fetcher that has read the site's robots.txt. A bare domain is tried over https, then over http."""
    target = parse_target(plan.targets[0])
    address = urls.split(target.url)
    private = await _is_private(network, plan, address)
    if private and plan.public_only:
        raise SiteError(private_target_message(address.host), retryable=False)
    causes, retryable = [], False
    for origin in [address.origin, f"http://{address.authority}"] if target.scheme_is_guessed else [address.origin]:
        fetcher = open_fetcher(network, plan, origin, private)
        try:
            fetcher.hosts.record_redirect((await fetcher.robots(origin)).url)
        except BaseException as error:
            fetcher.close()
            if not isinstance(error, FetchError | RefusedError):
                raise
            causes.append(str(error))
            retryable |= is_retryable(error, plan.settings.retry)
            if isinstance(error, RefusedError) or error.response or error.fault not in _NO_SERVER_FAULTS:
                break
        else:
            return fetcher
    raise SiteError("; ".join(causes), retryable=retryable)


async def _is_private(network: Network, plan: Plan, address: urls.UrlParts) -> bool:
    """Return whether the host is private. Ask once a crawl, or a name could turn private and disable the guard."""
    behind_proxy = network.proxies.for_url(address) is not None

    async def look_up() -> bool:
        try:
            return not any(map(is_public, await network.resolver.addresses(address.host)))
        except FetchError:
            if behind_proxy:
                return False
            raise

    try:
        return await with_retries(look_up, address.host, plan.settings.retry)
    except FetchError as error:
        raise SiteError(str(error)) from None


async def fetch_page(plan: Plan, browser: Browser) -> tuple[Response, bytes]:
    """Download the HTML page or the PDF that the plan's target names."""
    resolver = Resolver()
    async with AiohttpTransport(resolver) as transport, aclosing(BrowserPool(browser)) as browsers:
        if plan.settings.render:
            browsers.check_installed()
        network = Network(transport, resolver, browsers=browsers)
        async with in_background(grant_whole_limits(network.limiters)):
            fetcher = await locate(network, plan)
            url = parse_target(plan.targets[0]).at(fetcher.hosts.origin)
            try:
                await fetcher.check_allowed(url)
                download = await fetcher.download(url, PAGE_OR_PDF, RequestOptions(renders=plan.settings.render))
            except (FetchError, RefusedError) as error:
                if not (isinstance(error, BotWallError) and error.response and error.response.status // 100 == 2):
                    raise SiteError(f"{url}: {error}") from None
                download = Download(error.response, BytesIO(error.body))  # the user wants to see what the crawler gets
    with download.body as body:
        html = body.read()
    if not (is_html(download.response, html) or is_pdf(html, download.response.headers)):
        raise SiteError(f"{url} is not an HTML page, but {download.response.media_type or 'a file of no stated type'}")
    return download.response, html


async def grant_whole_limits(limiters: Limiters) -> None:
    """Grant each limiter its whole limit. This replaces the negotiator in a process that shares no limits."""
    while await limiters.share_requested.wait():
        limiters.share_requested.clear()
        for limiter in limiters.by_name.values():
            if limiter.limits:
                limit = Limit.strictest(limiter.limits.values())
                limiter.grant(Share(limit, limit.concurrent, limiter.take_local_token, valid_until=math.inf))
