"""Fetchers with a real Chromium. One pool serves a module's tests, as one serves a process's jobs."""

import asyncio
from contextlib import AsyncExitStack, aclosing

import pytest

from lexicon_pipelines.base import urls
from lexicon_pipelines.config.settings import Browser, SiteSettings
from lexicon_pipelines.crawling import page
from lexicon_pipelines.crawling.locating import grant_whole_limits
from lexicon_pipelines.net.addresses import Resolver, SiteHosts
from lexicon_pipelines.net.browser.pool import BrowserPool
from lexicon_pipelines.net.fetcher import Fetcher, Network
from lexicon_pipelines.net.messages import RequestOptions
from lexicon_pipelines.net.transport import AiohttpTransport
from tests.support.installation import QUICK


class Job:
    def __init__(self, fetcher):
        self.fetcher = fetcher

    async def render(self, path, **options):
        """Render the page once, and return the response and the text of its body."""
        url = urls.resolve(path, self.fetcher.hosts.origin)
        async with self.fetcher.get(url, page.PAGE, options=RequestOptions(renders=True, **options)) as download:
            return download.response, download.body.read().decode(errors="replace")

    async def shown(self, path, **options):
        """Return what the page's script has passed to `show`."""
        _, html = await self.render(path, **options)
        return html.partition("<main>")[2].partition("</main>")[0]


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio", {"use_uvloop": True}


@pytest.fixture(scope="module")
async def shared_pool(chromium):
    async with aclosing(BrowserPool()) as pool:
        yield pool


@pytest.fixture
async def new_pool(chromium):
    async with AsyncExitStack() as stack:

        def open_pool(**settings):
            pool = BrowserPool(Browser(**settings))
            stack.push_async_callback(pool.aclose)
            return pool

        yield open_pool


@pytest.fixture
async def new_job(shared_pool):
    """`network` has fields of a Network, such as its transport."""
    jobs, granting, resolver = [], [], Resolver()
    async with AiohttpTransport(resolver) as transport:

        def start(origin, *, private=True, secrets=None, network=None, **settings):
            parts = {"transport": transport, "resolver": resolver, "browsers": shared_pool} | (network or {})
            network, settings = Network(**parts), SiteSettings.model_validate(QUICK | settings)
            granting.append(asyncio.create_task(grant_whole_limits(network.limiters)))
            hosts = SiteHosts(origin, settings.allowed_hosts)
            jobs.append(Job(Fetcher(network, urls.site_key(origin), settings, hosts, private=private, secrets=secrets)))
            return jobs[-1]

        yield start
    for job, task in zip(jobs, granting, strict=True):
        job.fetcher.close()
        task.cancel()


@pytest.fixture
async def job(new_job, site):
    return new_job(site.origin)
