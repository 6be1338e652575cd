"""Crawls under a hard limit on open files, which the process cannot raise."""

import asyncio
import resource
import socket

import pyarrow.parquet as pq
import pytest
from aiohttp import web

from lexicon_pipelines.base.errors import StoreError
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.store.database import Database
from tests.support.installation import PROGRAMS

PAGES = 5
TOO_MANY = "too many open files: this process may have {}; raise that limit, as with `ulimit -n 4096`"


async def answer(request):
    if request.path == "/sitemap.xml":
        urls = "".join(f"<url><loc>http://{request.host}/p/{number}</loc></url>" for number in range(PAGES))
        return web.Response(text=f"<urlset>{urls}</urlset>", content_type="application/xml")
    if request.path == "/robots.txt":
        return web.Response(text=f"Sitemap: http://{request.host}/sitemap.xml")
    await asyncio.sleep(0.05)  # so that each page needs a connection of its own
    return web.Response(text=f"<title>{request.path}</title>", content_type="text/html")


@pytest.fixture
async def origins():
    """300 sites that keep their connections alive. As many `Site`s would keep a core busy."""
    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    for _ in range(300):
        await web.SockSite(runner, socket.create_server(("127.0.0.1", 0))).start()
    yield [f"http://127.0.0.1:{port}" for _, port in runner.addresses]
    await runner.cleanup()


def start_with_limit(lexicon, files, *arguments):
    return lexicon.start(
        "-c", f'ulimit -n {files} && exec "$@"', "sh", PROGRAMS / "lexicon", *arguments, program="/bin/sh"
    )


@pytest.mark.anyio
async def test_300_sites_are_crawled_with_256_open_files(lexicon, origins):
    lexicon.configure({"retry": {"max_attempts": 1}})
    crawl = await asyncio.to_thread(start_with_limit(lexicon, 256, "crawl", *origins).wait, seconds=300)

    rows = pq.read_table(lexicon.output / "pages", columns=["url", "title"]).to_pylist()
    assert {row["url"]: row["title"] for row in rows} == {
        f"{origin}/p/{number}": f"/p/{number}" for origin in origins for number in range(PAGES)
    }
    assert [line for line in crawl.stderr.splitlines() if "warning" in line] == [
        "warning: this process may open only 256 files (`ulimit -n`), so it crawls fewer sites at once: 24"
    ]


def test_a_limit_too_low_for_any_crawl_is_named_as_the_cause(lexicon, site):
    site.fill(3)
    crawl = start_with_limit(lexicon, 16, "crawl", site.origin).wait(1)
    assert crawl.stderr == f"error: {TOO_MANY.format(16)}\n"


def test_the_database_is_not_blamed_when_no_file_can_be_opened(tmp_path):
    limits, environment = resource.getrlimit(resource.RLIMIT_NOFILE), Environment(home=tmp_path)
    Database.open(environment).close()
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        with pytest.raises(StoreError) as raised:
            Database.open(environment)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert str(raised.value) == TOO_MANY.format(3)
