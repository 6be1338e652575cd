"""Sites of any size, served on loopback by a process that takes little CPU."""

import asyncio
import gzip
import json
import multiprocessing
import resource
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from functools import partial

import httpx
import uvloop

from benchmarks.made_up_pages import PAGE_COUNT, Article

URLS_IN_A_SITEMAP = 50_000


def reply(text, content_type="text/html; charset=utf-8"):
    body = gzip.compress(text.encode(), 3)
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\nContent-Encoding: gzip\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n".encode() + body


class Server:
    def __init__(self, pages, delay):
        self.pages, self.delay = pages, delay
        self.articles = [reply(Article(number).html()) for number in range(PAGE_COUNT)]
        self.hits, self.arrivals = Counter(), defaultdict(list)
        self.cpu_before = time.process_time()

    def respond(self, origin, path):
        if path.startswith("/p/"):
            self.hits[origin, path] += 1
            self.arrivals[origin].append(time.monotonic())
            return self.articles[int(path[3:]) % len(self.articles)]
        if path == "/robots.txt":
            return reply(f"Sitemap: {origin}/index.xml", "text/plain")
        if path == "/index.xml":
            starts = range(0, self.pages, URLS_IN_A_SITEMAP)
            files = "".join(f"<sitemap><loc>{origin}/from/{start}</loc></sitemap>" for start in starts)
            return reply(f"<sitemapindex>{files}</sitemapindex>", "text/xml")
        if path.startswith("/from/"):
            numbers = range(int(path[6:]), min(int(path[6:]) + URLS_IN_A_SITEMAP, self.pages))
            urls = "".join(f"<url><loc>{origin}/p/{n}</loc><lastmod>2024-05-01</lastmod></url>" for n in numbers)
            return reply(f"<urlset>{urls}</urlset>", "text/xml")
        return reply(json.dumps(self.take_figures()), "application/json")

    def take_figures(self):
        times = [moment for arrivals in self.arrivals.values() for moment in arrivals] or [0]
        figures = {"requests": self.hits.total(), "pages": len(self.hits), "seconds": max(times) - min(times)}
        figures["fastest_rate"] = max(
            ((len(each) - 2) / (each[-1] - each[0]) for each in self.arrivals.values() if len(each) > 2), default=0
        )
        figures["cpu_seconds"], self.cpu_before = time.process_time() - self.cpu_before, time.process_time()
        self.hits.clear()
        self.arrivals.clear()
        return figures


class Connection(asyncio.Protocol):
    def __init__(self, server):
        self.server, self.received = server, b""

    def connection_made(self, transport):
        self.transport = transport
        self.origin = f"http://127.0.0.1:{transport.get_extra_info('sockname')[1]}"

    def data_received(self, data):
        self.received += data
        if self.received.endswith(b"\r\n\r\n"):
            path, self.received = self.received.split(b" ", 2)[1].decode(), b""
            response = self.server.respond(self.origin, path)
            if self.server.delay:
                asyncio.get_running_loop().call_later(self.server.delay, self.transport.write, response)
            else:
                self.transport.write(response)


def serve(pipe, sites, pages, delay):
    async def listen():
        server, loop = Server(pages, delay), asyncio.get_running_loop()
        listeners = [await loop.create_server(partial(Connection, server), "127.0.0.1", 0) for _ in range(sites)]
        pipe.send([f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}" for listener in listeners])
        await asyncio.Event().wait()

    uvloop.run(listen())


@contextmanager
def serving(*, sites=1, pages, delay=0):
    """Yield the sites' origins. Each site has this many pages."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)  # the server and the crawlers inherit it
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_000)), hard))
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs, sites, pages, delay))
    process.start()
    try:
        yield ours.recv()
    finally:
        process.kill()
        process.join()


def server_stats(origins):
    """Return statistics on the requests for pages since the last call."""
    return httpx.get(f"{origins[0]}/figures", trust_env=False).json()
