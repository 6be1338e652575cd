"""A web that exists only in memory, and a clock that jumps over every wait."""

import asyncio
import selectors
import socket
from collections import defaultdict
from dataclasses import dataclass

import pytest

from lexicon_pipelines.base import urls
from lexicon_pipelines.base.limits import MAX_PAGE_BYTES
from lexicon_pipelines.config.settings import SiteSettings
from lexicon_pipelines.crawling.locating import grant_whole_limits
from lexicon_pipelines.net.addresses import Resolver, SiteHosts
from lexicon_pipelines.net.downloads import BodyOptions
from lexicon_pipelines.net.fetcher import Fetcher, Network
from lexicon_pipelines.net.limiters import Limiters, PrioritySemaphore
from lexicon_pipelines.net.transport import Proxies
from tests.support.site import Reply

PUBLIC_ADDRESS = "93.184.216.34"  # only ever checked: nothing here opens a socket


class JumpingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        ready = super().select(0)
        if not ready:
            assert timeout is not None, "every task waits for another"
            self.now += timeout
        return ready


class JumpingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jumping = JumpingSelector()
        super().__init__(self._jumping)

    def time(self):
        return self._jumping.now

    def run_in_executor(self, executor, function, *arguments):
        """Run the function in the loop, since the clock would jump past a thread."""

        async def at_once():
            return function(*arguments)

        return self.create_task(at_once())


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


@dataclass
class SentRequest:
    url: str
    headers: dict
    proxy: str | None
    public_only: bool
    at: float


@dataclass
class Response:
    status: int
    headers: list
    body: object  # bytes, or a generator of them

    async def __aiter__(self):
        if isinstance(self.body, bytes):
            yield self.body
        else:
            async for chunk in self.body:
                yield chunk

    def close(self):
        pass


class Web:
    """`web[url]` is a Reply, a function from a request to one, an error, or a list whose last item repeats."""

    def __init__(self, clock):
        self.clock = clock
        self.routes = {}
        self.addresses = defaultdict(lambda: [PUBLIC_ADDRESS])  # None: no such name
        self.look_up_seconds = 0
        self.looked_up = []
        self.requests = []
        self.limiters = Limiters(clock)
        self.capacity = PrioritySemaphore(100)

    def __setitem__(self, url, reply):
        self.routes[url] = reply

    @property
    def asked(self):
        return [request.url for request in self.requests]

    def times(self, containing=""):
        return [round(request.at, 6) for request in self.requests if containing in request.url]

    def client(self, origin="https://a.test", *, private=False, proxy=None, **settings):
        settings = SiteSettings.model_validate({"rate_limit": {"requests_per_minute": None}} | settings)
        proxies = Proxies({"all_proxy": proxy} if proxy else {})
        network = Network(self, Resolver(self._look_up), proxies, self.limiters, self.capacity)
        hosts = SiteHosts(origin, settings.allowed_hosts)
        return Client(Fetcher(network, urls.site_key(origin), settings, hosts, private=private), origin)

    async def _look_up(self, host):
        self.looked_up.append(host)
        await asyncio.sleep(self.look_up_seconds)
        if self.addresses[host] is None:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return self.addresses[host]

    async def send(self, request):
        self.requests.append(
            SentRequest(request.url, request.headers, request.proxy, request.public_only, self.clock())
        )
        reply = self.routes.get(request.url, Reply(status=404))
        if isinstance(reply, list):
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, Exception):
            raise reply
        await asyncio.sleep(reply.delay)
        headers = {"Content-Type": reply.content_type} | reply.headers
        lines = [(as_bytes(name), as_bytes(value)) for name, value in headers.items()]
        return Response(reply.status, lines, as_bytes(reply.body))


@dataclass
class Client:
    fetcher: Fetcher
    origin: str

    async def get(self, path, validators=None):
        """Fetch the path once, as a crawl does."""
        url = urls.resolve(path, self.origin)
        await self.fetcher.check_allowed(url)
        async with self.fetcher.get(url, BodyOptions(MAX_PAGE_BYTES), validators) as download:
            return download.response, download.body.read()

    async def get_all(self, paths):
        return await asyncio.gather(*map(self.get, paths), return_exceptions=True)


@pytest.fixture
def anyio_backend():
    return "asyncio", {"loop_factory": JumpingLoop}


@pytest.fixture
async def clock():
    return asyncio.get_running_loop().time


@pytest.fixture
async def web(clock):
    web = Web(clock)
    granting = asyncio.create_task(grant_whole_limits(web.limiters))
    yield web
    granting.cancel()
    assert [limiter.name for limiter in web.limiters.by_name.values() if limiter.in_flight] == []
    for _ in range(100):  # hangs, and so fails, if a request has kept its part of the capacity
        await web.capacity.acquire(0)
