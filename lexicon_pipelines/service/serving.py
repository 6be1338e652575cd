"""Starts the API and Dagster's code server, daemon and UI, and stops them all when one ends or a signal comes."""

import asyncio
import errno
import logging
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import FrameType

import psutil
import uvicorn
import uvloop
import yaml

from lexicon_pipelines.api.app import create_app
from lexicon_pipelines.base.errors import ConfigError, LexiconError, StoreError
from lexicon_pipelines.base.logs import wants_json
from lexicon_pipelines.base.tasks import in_background
from lexicon_pipelines.config.environment import Environment, prepare_dagster_home
from lexicon_pipelines.config.loading import load_config
from lexicon_pipelines.jobs.dispatching import clear_dispatcher_heartbeat, is_dispatching
from lexicon_pipelines.net.addresses import Resolver
from lexicon_pipelines.net.transport import check_environment
from lexicon_pipelines.runtime.watchdog import Watchdog, watching
from lexicon_pipelines.service import child_process
from lexicon_pipelines.store.database import Database

log = logging.getLogger(__name__)

_DATABASE_RETRY_TIMEOUT = 5
_PORT_TIMEOUT = 5  # after a kill, the previous service's UI takes a moment to exit
_DAEMON_STOP_TIMEOUT = 8  # the runs, which have work to save, get their own timeout after this


Processes = dict[str, subprocess.Popen[bytes]]


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, watchdog: Watchdog) -> None:
        super().__init__(config)
        self._watchdog = watchdog

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._watchdog.note_stop(0)
        super().handle_exit(sig, frame)


def serve(environment: Environment, host: str, port: int, ui_port: int | None, echo: Callable[[str], None]) -> None:
    """Run the API and Dagster until stopped. If `ui_port` is None, run only the API."""
    settings = load_config(environment.config_file).settings
    check_environment()
    with ExitStack() as stack:
        watchdog = stack.enter_context(watching(environment, stop_status=0, outlasts_outages=True))
        listener = stack.enter_context(_listen(host, port, "--port"))
        database = stack.enter_context(Database.open(environment))
        database.retry_timeout = _DATABASE_RETRY_TIMEOUT
        echo(f"API:      {_address(host, listener.getsockname()[1])}  (its docs are at /docs)")
        if ui_port is not None:
            with _listen(host, ui_port, "--ui-port") as probe:
                ui_port = probe.getsockname()[1]
            echo(f"Dagster:  {_address(host, ui_port)}  (no login)")
        echo("Token:    lexicon token create NAME")

        processes: Processes = {}
        if ui_port is not None:
            prepare_dagster_home(environment)
            os.environ.update(environment.exports())
            database.write(clear_dispatcher_heartbeat)
            processes = stack.enter_context(running_dagster(host, ui_port))
        app = create_app(environment, database, settings.api, Resolver())
        server = _Server(
            uvicorn.Config(
                app,
                ws="websockets-sansio",
                ws_max_size=1024,  # clients send no messages
                proxy_headers=False,  # AccessControl knows which proxies to trust
                server_header=False,
                log_config=None,
                log_level="critical",
                timeout_graceful_shutdown=2,
            ),
            watchdog,
        )

        async def run() -> None:
            async with in_background(_watch(processes), _announce_ready(database, echo)):
                await server.serve([listener])

        uvloop.run(run())


async def _watch(processes: Processes) -> None:
    while True:
        check_running(processes)
        await asyncio.sleep(0.5)


async def _announce_ready(database: Database, echo: Callable[[str], None]) -> None:
    while True:
        try:
            if await database.aread(is_dispatching):
                return echo("Ready. Ctrl-C stops the service; jobs resume at its next start.")
        except StoreError as error:
            log.warning("%s", error)
        await asyncio.sleep(0.5)


def _listen(host: str, port: int, option: str) -> socket.socket:
    deadline = time.monotonic() + _PORT_TIMEOUT
    while True:
        try:
            return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                cause = str(error.strerror).partition(" (")[0]
                raise ConfigError(f"cannot listen on {host}:{port}: {cause}; change --host or {option}") from None
        time.sleep(0.2)


def _address(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def running_dagster(host: str, ui_port: int) -> Iterator[Processes]:
    """Run Dagster's processes. The daemon and the UI share a code server, on a socket that only this user can reach."""
    with tempfile.TemporaryDirectory(prefix="lexicon-") as folder:
        socket, workspace = Path(folder, "code"), Path(folder, "workspace.yaml")
        location = {"grpc_server": {"socket": str(socket), "location_name": "lexicon"}}
        workspace.write_text(yaml.safe_dump({"load_from": [location]}))
        quiet = ["--log-level", "warning", "--log-format", "json" if wants_json() else "colored"]
        code = ["--module-name", "lexicon_pipelines.definitions", "--working-directory", folder]
        processes: Processes = {}
        try:
            server = ["dagster", "api", "grpc", "--socket", str(socket), *code, *quiet]
            processes["code server"] = _start(server, folder)
            while not socket.exists():
                check_running(processes)
                time.sleep(0.05)
            processes["daemon"] = _start(["dagster-daemon", "run", "--workspace", str(workspace), *quiet], folder)
            address = ["--host", host, "--port", str(ui_port), "--dagster-log-level", "warning"]
            processes["UI"] = _start(["dagster-webserver", "--workspace", str(workspace), *address, *quiet[2:]], folder)
            yield processes
        finally:
            _stop(processes)


def check_running(processes: Processes) -> None:
    for name, process in processes.items():
        if process.poll() is not None:
            raise LexiconError(f"Dagster's {name} has ended with status {process.returncode}; its log is above")


def _start(command: list[str], folder: str) -> subprocess.Popen[bytes]:
    """Start a command outside the user's folder, from which Dagster would load any .env file and dagster.yaml."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", child_process.__name__, *command],
        stdin=subprocess.PIPE,
        stdout=sys.stderr,
        cwd=folder,
        process_group=0,
    )


def _stop(processes: Processes) -> None:
    """Stop the processes, the daemon first, so that it starts no run on a code server that is shutting down."""
    for names, seconds in (
        (("daemon", "UI"), _DAEMON_STOP_TIMEOUT),
        (("code server",), child_process.STOP_TIMEOUT),
    ):
        deadline = time.monotonic() + seconds
        stopping = [processes[name] for name in names if name in processes]
        for process in stopping:
            assert process.stdin is not None
            process.stdin.close()
        for process in stopping:
            while _has_members(process) and time.monotonic() < deadline:
                time.sleep(0.05)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _has_members(group: subprocess.Popen[bytes]) -> bool:
    """Return whether the group has a live process. Zombies do not count: a container may have nothing to reap them."""
    for process in psutil.process_iter(["status"]):
        with suppress(ProcessLookupError):
            if process.info["status"] != psutil.STATUS_ZOMBIE and os.getpgid(process.pid) == group.pid:
                return True
    return False
