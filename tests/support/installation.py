"""Uses Lexicon as a user does: through its commands, in a folder of its own."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow.parquet as pq
import yaml

from tests.support.forking import Forked

PROGRAMS = Path(sys.executable).parent
PROJECT = Path(__file__).parents[2]
QUICK = {"rate_limit": {"requests_per_minute": None}, "retry": {"initial_delay": 0.01}}


@dataclass
class Command:
    """A running or finished command, in a process group of its own."""

    process: subprocess.Popen | Forked
    files: Path

    @property
    def stdout(self):
        return self.files.with_suffix(".out").read_bytes().decode()

    @property
    def stderr(self):
        return self.files.with_suffix(".err").read_text()

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def is_running(self):
        return self.process.poll() is None

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def wait(self, status=0, seconds=120):
        try:
            assert self.process.wait(seconds) == status, self.stderr
        except subprocess.TimeoutExpired as error:
            error.add_note(self.stderr + (self.process.stacks() if isinstance(self.process, Forked) else ""))
            raise
        return self

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()


class Installation:
    """With `forks`, most commands skip their imports. Anything that is timed starts them for real."""

    def __init__(self, folder, *, forks=False, programs=PROGRAMS):
        self._programs = programs
        self._forks = forks
        self.folder = folder
        self.home = folder / ".lexicon"
        self.output = self.home / "output"
        self.variables = {}
        self._commands = []
        (folder / "commands").mkdir(parents=True)
        self.configure()

    def close(self):
        for command in self._commands:
            if command.is_running:
                command.kill()

    def configure(self, defaults=None, **keys):
        """Write lexicon.yaml. Unless told otherwise, there is no rate limit and retries come at once."""
        config = {"defaults": QUICK | (defaults or {}), **keys}
        (self.folder / "lexicon.yaml").write_text(yaml.safe_dump(config, sort_keys=False))

    def start(self, *arguments, program="lexicon", cwd=None, stdin=subprocess.DEVNULL, **variables):
        files = self.folder / "commands" / str(len(self._commands))
        words, cwd, env = [*map(str, arguments)], cwd or self.folder, os.environ | self.variables | variables
        with files.with_suffix(".out").open("wb") as out, files.with_suffix(".err").open("wb") as err:
            if program == "lexicon" and self._forks and stdin == subprocess.DEVNULL and _may_fork(words, variables):
                process = Forked(words, cwd, env, Path(out.name), Path(err.name))
            else:
                streams = {"stdin": stdin, "stdout": out, "stderr": err}
                command = [self._programs / program, *words]
                process = subprocess.Popen(command, cwd=cwd, env=env, process_group=0, **streams)
        self._commands.append(Command(process, files))
        return self._commands[-1]

    def run(self, *arguments, status=0, **options):
        return self.start(*arguments, **options).wait(status)

    def rows(self, site, data_set="pages", output=None):
        """A site's rows in the Parquet files, by path."""
        rows = pq.read_table((output or self.output) / data_set / f"domain={site.key}").to_pylist()
        by_path = {_path(row["url"], site): row for row in rows}
        assert len(by_path) == len(rows), "a URL has two rows"
        return by_path


def _may_fork(words, variables):
    """Python reads some variables only at its start. Servers, `--help` and `--version` keep the real start tested."""
    is_command = bool(words) and words[0] != "serve" and "--serve" not in words and not words[0].startswith("-")
    return is_command and not any(name.startswith(("PYTHON", "TZ", "LANG", "LC_")) for name in variables)


def _path(url, site):
    return url.removeprefix(site.origin) if urlsplit(url).port == site.port else url
