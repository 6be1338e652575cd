"""Runs `lexicon crawl` and two of `lexicon worker`, does harm to them, and starts them again as a user would."""

import faulthandler
import multiprocessing
import os
import re
import resource
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import count

import psutil

import tests.support.forking  # noqa: F401 - has the fork server load Dagster, which saves seconds for each command

_CONTEXT = multiprocessing.get_context("forkserver")
_SECONDS_BEFORE_ANOTHER_TRY = 1
_TRACEBACK = re.compile(r"Traceback \(most recent call last\)|Stack Trace:|unexpected error|Fatal Python error")
_REFUSED_WRITE = re.compile(r"File too large|disk I/O error|disk is full")
_NO_ROOM = re.compile(rf"^error: .*({_REFUSED_WRITE.pattern})", re.MULTILINE)
_NO_DATABASE = re.compile(r"^error: .*cannot use the database", re.MULTILINE)


def _run(arguments, folder, variables, segment_rows, file_size, output):
    """Run the command with small segments that are written often, so that faults also meet writers."""
    from lexicon_pipelines import cli
    from lexicon_pipelines.crawling import writing
    from lexicon_pipelines.store import discovery

    discovery.SEGMENT_ROWS = segment_rows
    writing._MIN_WRITE_INTERVAL, writing._MAX_WRITE_INTERVAL = 1, 1
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables, PYTHONDONTWRITEBYTECODE="1")
    sys.dont_write_bytecode = True  # under a limit on file sizes, Python would leave half a .pyc file
    resource.setrlimit(resource.RLIMIT_FSIZE, (file_size, resource.RLIM_INFINITY))
    for number in (1, 2):
        os.dup2(output.fileno(), number)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    output.send(True)
    sys.argv = ["lexicon", *arguments]
    cli.main()


class Command:
    """One start of a command, as in a terminal of its own. It prints to a pipe, which a full disk leaves working."""

    def __init__(self, lexicon, arguments, segment_rows, file_size):
        self._output, output = _CONTEXT.Pipe(duplex=False)
        given = (arguments, lexicon.folder, os.environ | lexicon.variables, segment_rows, file_size, output)
        self.process = _CONTEXT.Process(target=_run, args=given)
        with output:
            self.process.start()
        self._output.recv()
        os.set_blocking(self._output.fileno(), False)
        self.arguments = arguments
        self.name = f"{arguments[0]} {self.process.pid}"
        self.printed = ""
        self.excuses = set()  # patterns of the errors that its faults explain
        self.frozen_until = None
        self.ended_at = None

    def read(self):
        """Return what it has printed since the last call."""
        news = b""
        with suppress(BlockingIOError):
            while chunk := os.read(self._output.fileno(), 65536):
                news += chunk
        self.printed += (text := news.decode(errors="replace"))
        return text

    def signal(self, number):
        if self.process.is_alive():
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def limit_files(self, size):
        """Its children too, since one of them writes Dagster's files."""
        limit = "unlimited" if size == resource.RLIM_INFINITY else size
        for process in self._processes():  # conda-forge's Python has no `resource.prlimit`
            done = subprocess.run(["prlimit", f"--pid={process.pid}", f"--fsize={limit}:"], capture_output=True)
            assert done.returncode == 0 or not process.is_running(), done.stderr

    def _processes(self):
        """The command comes first, so that a child that it starts meanwhile inherits the new limit."""
        if self.process.is_alive():
            with suppress(psutil.NoSuchProcess):
                yield (command := psutil.Process(self.process.pid))
                yield from command.children(recursive=True)

    def is_connected_to(self, port):
        with suppress(psutil.Error):
            connections = psutil.Process(self.process.pid).net_connections("tcp4")
            return any(each.raddr and each.raddr.port == port for each in connections)
        return False


class Fleet:
    """Its log has every fault and every printed line, in order. What no fault explains is also among `complaints`."""

    def __init__(self, lexicon, site, segment_rows, log):
        self.counts = Counter()
        self.complaints = []
        self.thawed_at = []
        self.has_finished = False
        self._lexicon, self._site, self._segment_rows, self._log = lexicon, site, segment_rows, log
        self._file_size, self._full_until = resource.RLIM_INFINITY, None
        self._commands = []
        self._turns = count(1)

    def start(self):
        self.close()
        self._commands, self.has_finished = [], False
        for arguments in (("crawl", self._site.origin), ("worker",), ("worker",)):
            self._start(arguments)

    def note(self, line):
        print(f"{time.monotonic():.2f} {line}", file=self._log, flush=True)

    def kill(self, chance):
        victim, is_working = self._choose(self._running(), chance)
        self.note(f"FAULT: kill {victim.name}")
        self.counts["kills of a working process"] += is_working
        self.counts["kills of the Dagster run"] += victim.arguments[0] == "crawl"
        self._end(victim)
        self._replace(victim)

    def freeze(self, chance, seconds):
        victim, _ = self._choose([each for each in self._running() if not each.frozen_until] or self._running(), chance)
        self.note(f"FAULT: freeze {victim.name} for {seconds:.1f} s")
        victim.signal(signal.SIGSTOP)
        victim.frozen_until = time.monotonic() + seconds

    def fill_disk(self, file_size, seconds):
        """Make every write fail that goes past this size of a file, also for commands that start meanwhile."""
        self.note(f"FAULT: no file grows past {file_size} bytes for {seconds:.1f} s")
        self._file_size, self._full_until = file_size, time.monotonic() + seconds
        for command in self._running():
            command.limit_files(file_size)
            command.excuses.add(_NO_ROOM)

    def excuse_starting_commands(self):
        """A command that has never reached its database gives up after a few seconds."""
        for command in self._running():
            if not command.is_connected_to(self._site.port):
                command.excuses.add(_NO_DATABASE)

    @property
    def can_be_harmed(self):
        return bool(self._running())

    def tend(self):
        """End the faults whose time is up, and start again what has ended."""
        now = time.monotonic()
        if self._full_until and self._full_until <= now:
            self.note("the disk has room")
            self._file_size, self._full_until = resource.RLIM_INFINITY, None
            for command in self._running():
                command.limit_files(self._file_size)
        for command in list(self._commands):
            if command.frozen_until and command.frozen_until <= now:
                self.note(f"thaw {command.name}")
                command.frozen_until = None
                self.thawed_at.append(time.monotonic())
                command.signal(signal.SIGCONT)
            if command.ended_at:
                if now - command.ended_at > _SECONDS_BEFORE_ANOTHER_TRY:
                    self._replace(command)
            elif command.process.is_alive():
                self._copy_output(command)
            else:
                self._end(command)
                self._judge_exit(command)

    def log_stacks(self):
        for command in self._running():
            command.signal(signal.SIGCONT)
            with suppress(ProcessLookupError):
                os.kill(command.process.pid, signal.SIGUSR1)
        time.sleep(1)
        for command in self._running():
            self._copy_output(command)

    def close(self):
        for command in self._commands:
            if not command.ended_at:
                self._end(command)

    def _running(self):
        return [each for each in self._commands if not each.ended_at]

    def _choose(self, commands, chance):
        """Return a victim, and whether it is fetching. Every fifth time, prefer one that is starting or waiting."""
        working = [each for each in commands if each.is_connected_to(self._site.port)]
        others = [each for each in commands if each not in working]
        victim = chance.choice((working if next(self._turns) % 5 else others) or commands)
        return victim, victim in working

    def _start(self, arguments):
        self._commands.append(command := Command(self._lexicon, arguments, self._segment_rows, self._file_size))
        self.note(f"start {command.name}")
        if self._full_until:
            command.excuses.add(_NO_ROOM)

    def _replace(self, command):
        self._commands.remove(command)
        self._start(command.arguments)

    def _copy_output(self, command):
        for line in command.read().splitlines():
            self.note(f"{command.name}: {line}")
            self.counts["reports of a refused write"] += bool(_REFUSED_WRITE.search(line))

    def _end(self, command):
        command.signal(signal.SIGKILL)
        command.process.join()
        command.ended_at, command.frozen_until = time.monotonic(), None
        self._copy_output(command)
        if _TRACEBACK.search(command.printed):
            self._complain(command, "printed a traceback")

    def _judge_exit(self, command):
        status = command.process.exitcode
        self.note(f"{command.name} has ended with status {status}")
        if status == 0 and command.arguments[0] == "crawl":
            self.has_finished = True
        elif status in (1, 2) and any(excuse.search(command.printed) for excuse in command.excuses):
            self.counts["exits with a clear error"] += 1
        elif not _TRACEBACK.search(command.printed):
            self._complain(command, f"ended with status {status}, which no fault explains")

    def _complain(self, command, what):
        """The crawl goes on, so that one long run shows all that is wrong."""
        last_line = command.printed.strip().rpartition("\n")[2]
        self.complaints.append(complaint := f"{command.name} {what}; its last line: {last_line[:200]}")
        self.note(f"COMPLAINT: {complaint}")
        print(complaint, flush=True)
