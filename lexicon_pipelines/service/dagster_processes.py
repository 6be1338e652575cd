"""Dagster's code server, daemon and UI."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import yaml

from lexicon_pipelines.errors import LexiconError
from lexicon_pipelines.logs import wants_json
from lexicon_pipelines.service import tether

Processes = dict[str, subprocess.Popen[bytes]]

_SECONDS_FOR_THE_DAEMON = 8  # to stop; the runs, which have work to save, have their own time after that


@contextmanager
def running_dagster(host: str, ui_port: int) -> Iterator[Processes]:
    """One code server does for both the daemon and the UI, on a socket that only this user can reach."""
    with tempfile.TemporaryDirectory(prefix="lexicon-") as folder:
        socket, workspace = Path(folder, "code"), Path(folder, "workspace.yaml")
        location = {"grpc_server": {"socket": str(socket), "location_name": "lexicon"}}
        workspace.write_text(yaml.safe_dump({"load_from": [location]}))
        quiet = ["--log-level", "warning", "--log-format", "json" if wants_json() else "colored"]
        code = ["--module-name", "lexicon_pipelines.definitions", "--working-directory", folder]
        processes: Processes = {}
        try:
            processes["code server"] = _start(
                ["dagster", "api", "grpc", "--socket", str(socket), *code, *quiet], folder
            )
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
    """Out of the user's folder, from which Dagster would load any .env file and dagster.yaml."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", tether.__name__, *command],
        stdin=subprocess.PIPE,
        stdout=sys.stderr,
        cwd=folder,
        process_group=0,
    )


def _stop(processes: Processes) -> None:
    """The daemon goes first, so that it starts no run on a code server that is leaving."""
    for names, seconds in ((("daemon", "UI"), _SECONDS_FOR_THE_DAEMON), (("code server",), tether.SECONDS_TO_STOP)):
        deadline = time.monotonic() + seconds
        leaving = [processes[name] for name in names if name in processes]
        for process in leaving:
            assert process.stdin is not None
            process.stdin.close()
        for process in leaving:
            while _has_members(process) and time.monotonic() < deadline:
                time.sleep(0.05)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _has_members(group: subprocess.Popen[bytes]) -> bool:
    """Zombies do not count: in a container, nothing may be there to reap them."""
    for process in psutil.process_iter(["status"]):
        with suppress(ProcessLookupError):
            if process.info["status"] != psutil.STATUS_ZOMBIE and os.getpgid(process.pid) == group.pid:
                return True
    return False
