"""Serves the sample sites on loopback: a small one to crawl, and a shop with faults to audit."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from lexicon_pipelines.demo.shop import Shop

CONFIG_FILE = Path(__file__).with_name("lexicon.yaml")
SHOP_CONFIG_FILE = Path(__file__).with_name("shop.yaml")

_SITE = Path(__file__).with_name("site")
_SITE_PORT, _SHOP_PORT = 8642, 8643  # so that another demo refreshes the same partition


class _FileHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass


class _ShopHandler(BaseHTTPRequestHandler):
    def __init__(self, shop: Shop, *args: Any) -> None:
        self._shop = shop
        super().__init__(*args)

    def do_GET(self) -> None:
        port = self.connection.getsockname()[1]
        status, headers, text = self._shop.answer(_origin(port), self.path)
        body = text.encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def serving_sample_site() -> AbstractContextManager[str]:
    """Serve the sample site, and yield its origin."""
    return _serving(partial(_FileHandler, directory=str(_SITE)), _SITE_PORT)


def serving_shop(shop: Shop) -> AbstractContextManager[str]:
    return _serving(partial(_ShopHandler, shop), _SHOP_PORT)


@contextmanager
def _serving(handler: Callable[..., BaseHTTPRequestHandler], usual_port: int) -> Iterator[str]:
    try:
        server = ThreadingHTTPServer(("127.0.0.1", usual_port), handler)
    except OSError:
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield _origin(server.server_port)
        finally:
            server.shutdown()


def _origin(port: int) -> str:
    return f"http://127.0.0.1:{port}"
