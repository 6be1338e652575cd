"""Serves the sample site on loopback. A comment in its files marks each fault that is there for an audit to find."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from lexicon_pipelines.base.errors import ConfigError

CONFIG_FILE = Path(__file__).with_name("lexicon.yaml")
USUAL_PORT = 8642  # so that the docs can name it, and another demo refreshes the same partition

_FILES = Path(__file__).with_name("site")
_HOST = "127.0.0.1"
_UPDATE_PATH = "/update-the-sample-site"
# Each file, some text in it, and what takes its place: a price falls, a link is mended and a photo breaks.
_UPDATE = {
    _FILES / "shop/trowel.html": (b"14.50", b"12.90"),
    _FILES / "index.html": (b"/journal/frost.html", b"/journal/first-frost.html"),
    _FILES / "shop/twine.html": (b"twine.svg", b"twine-new.svg"),
}


class SampleSite(ThreadingHTTPServer):
    is_updated = False

    @property
    def origin(self) -> str:
        return f"http://{_HOST}:{self.server_port}"


class _Handler(SimpleHTTPRequestHandler):
    server: SampleSite

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments, directory=str(_FILES))

    def do_GET(self) -> None:
        file = Path(self.translate_path(self.path + "index.html" if self.path.endswith("/") else self.path))
        if file not in _UPDATE:
            super().do_GET()
            return
        body = file.read_bytes().replace(*_UPDATE[file]) if self.server.is_updated else file.read_bytes()
        self.send_response(HTTPStatus.OK)  # with no Last-Modified, since the file's time does not show the update
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self) -> None:
        if self.path != _UPDATE_PATH:
            self.send_error(HTTPStatus.METHOD_NOT_ALLOWED)
            return
        self.server.is_updated = True
        self.send_response(HTTPStatus.NO_CONTENT)
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def serving_sample_site(port: int | None) -> Iterator[SampleSite]:
    """Serve the site on that port. With none, serve it on the usual one, or on any if that is taken."""
    try:
        site = SampleSite((_HOST, USUAL_PORT if port is None else port), _Handler)
    except OSError as error:
        if port is not None:
            raise ConfigError(f"cannot serve on port {port}: {error.strerror}; choose another with --port") from None
        site = SampleSite((_HOST, 0), _Handler)
    with site:
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()


def update_sample_site(port: int) -> None:
    """Update the site that another process serves."""
    try:
        with closing(HTTPConnection(_HOST, port, timeout=10)) as connection:
            connection.request("POST", _UPDATE_PATH)
            if connection.getresponse().status == HTTPStatus.NO_CONTENT:
                return
    except (OSError, HTTPException):
        pass
    raise ConfigError(f"the sample site is not on port {port}; start `lexicon demo --serve`, or give its --port")
