"""Crawls a site on loopback with the main features, then starts the API and loads the definitions.

`make check-lowest` runs it where the lowest versions are installed, with none of the tools for tests.
"""

import gzip
import json
import os
import socket
import sys
import tempfile
import threading
from contextlib import ExitStack, chdir, closing
from importlib import import_module
from pathlib import Path
from urllib.request import Request, urlopen

import brotli
import dagster
import uvicorn

sys.path.insert(0, str(Path(__file__).parent.parent))

import lexicon_pipelines
from lexicon_pipelines.api.app import create_app
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.settings import Api
from lexicon_pipelines.net.addresses import Resolver
from lexicon_pipelines.store.database import Database
from tests.support.installation import Installation
from tests.support.site import Reply, Site, page

TITLE = "Пчёлы зимой"
SENTENCE = "Пчёлы собирают мёд всё лето, а зимой остаются в улье и греют друг друга."
HTML = page(TITLE, body=f"<article><p>{SENTENCE * 12}</p><p class='price'>12.50</p></article>").body
PAGES = {
    "/plain": Reply(HTML),
    "/gzip": Reply(gzip.compress(HTML.encode()), headers={"Content-Encoding": "gzip"}),
    "/brotli": Reply(brotli.compress(HTML.encode()), headers={"Content-Encoding": "br"}),
    "/no-charset": Reply(HTML.encode("cp1251"), content_type="text/html"),
    "/two-types": Reply(HTML, headers={"content-type": "text/html"}),  # which aiohttp 3.13.4 refuses
}


def check_crawl(lexicon, site):
    site.routes.update(PAGES)
    site.sitemap(list(PAGES))
    lexicon.configure({"content": True, "metadata": {"price": ".price"}})
    lexicon.run("crawl", site.origin)
    rows = lexicon.rows(site)
    for path in PAGES:
        row = rows[path]
        assert (row["title"], dict(row["fields"] or {})) == (TITLE, {"price": "12.50"}), row
        assert SENTENCE in row["text"], row
    exported = lexicon.run("export", "--format", "jsonl").stdout.splitlines()
    assert [json.loads(line)["title"] for line in exported] == [TITLE] * len(PAGES), exported
    assert list(lexicon_pipelines.read_pages(site.key)["title"]) == [TITLE] * len(PAGES)


def check_many_sites(lexicon):
    """Their events are stored in batches, through Dagster's private methods."""
    with ExitStack() as stack:
        sites = [stack.enter_context(closing(Site())) for _ in range(20)]
        for site in sites:
            site.fill(1)
        lexicon.run("crawl", *(site.origin for site in sites))


def check_api(lexicon):
    environment = Environment(home=lexicon.home, api_token="token")
    with Database.open(environment) as database, socket.create_server(("127.0.0.1", 0)) as listener:
        app = create_app(environment, database, Api(), Resolver())
        server = uvicorn.Server(uvicorn.Config(app, ws="websockets-sansio", log_level="warning"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        for path in ("/openapi.json", "/docs", "/docs/static/swagger-ui.css", "/api/jobs", "/metrics"):
            url = f"http://127.0.0.1:{listener.getsockname()[1]}{path}"
            with urlopen(Request(url, headers={"Authorization": "Bearer token"}), timeout=60) as response:
                assert response.read(), path
        server.should_exit = True
        thread.join()


def main():
    for name in list(os.environ):
        if name.startswith(("LEXICON_", "DAGSTER_", "SENTRY_")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        with closing(Installation(Path(folder))) as lexicon, closing(Site()) as site:
            check_crawl(lexicon, site)
            check_many_sites(lexicon)
        check_api(lexicon)
        dagster.Definitions.validate_loadable(import_module("lexicon_pipelines.definitions").defs)
    print("the lowest versions work")


if __name__ == "__main__":
    main()
