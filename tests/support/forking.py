"""Starts `lexicon` from a process that has loaded Dagster already, which saves seconds for each command."""

import faulthandler
import multiprocessing
import os
import signal
import subprocess
import sys

# What each command would otherwise import on its way.
_LAZY = ("alembic.command", "dagster_postgres", "psycopg", "pyarrow.compute", "sqlalchemy.dialects.sqlite", "upath")

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["lexicon_pipelines.cli.crawling", "lexicon_pipelines.defs.command_run", *_LAZY])


class Forked:
    """Stands in for a `subprocess.Popen` with a process group of its own."""

    def __init__(self, arguments, cwd, variables, out, err):
        news, has_group = _CONTEXT.Pipe(duplex=False)
        self._process = _CONTEXT.Process(target=_run, args=(arguments, cwd, variables, out, err, has_group))
        self._process.start()
        self._stacks = err.with_suffix(".stacks")
        self.pid, self.kill = self._process.pid, self._process.kill
        has_group.close()
        with news:
            news.recv()

    def poll(self):
        return self._process.exitcode

    def wait(self, seconds=None):
        self._process.join(seconds)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("lexicon", seconds)
        return self.poll()

    def stacks(self):
        """Where each thread is, for a command that hangs."""
        os.kill(self.pid, signal.SIGUSR2)
        self._process.join(2)
        return self._stacks.read_text()


def _run(arguments, cwd, variables, out, err, has_group):
    from lexicon_pipelines.cli import main

    os.setpgid(0, 0)
    faulthandler.register(signal.SIGUSR2, os.open(err.with_suffix(".stacks"), os.O_WRONLY | os.O_CREAT))
    with has_group:
        has_group.send(True)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    for number, file in ((1, out), (2, err)):
        with file.open("ab") as stream:
            os.dup2(stream.fileno(), number)
    sys.argv = ["lexicon", *arguments]
    main()
