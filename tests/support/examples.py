"""Runs the code blocks of a page of the docs, in their order, as a reader would."""

import io
import os
import re
import runpy
import shlex
import sys
from contextlib import redirect_stdout
from unittest.mock import patch

from markdown_it import MarkdownIt

from tests.support.installation import PROJECT

ACTIVATE = [".", ".venv/bin/activate"]
PROGRESS = re.compile(r"^(\d+ of \d+ pages|reading sitemaps:).*\n", re.MULTILINE)  # only a slow command prints it


class Examples:
    """A test names each block by some of its text, so it runs none that it has not pointed at a site of its own."""

    def __init__(self, file, lexicon):
        tokens = MarkdownIt().parse((PROJECT / file).read_text())
        self.blocks = [(token.info, token.content) for token in tokens if token.type == "fence"]
        self.names = {"__name__": "__main__"}  # what the Python blocks have defined
        self._lexicon, self._last = lexicon, None
        self._in_code, self._in_output = {}, {}

    def point(self, host, origin):
        """Let a host in the page stand for a site on loopback."""
        key = origin.removeprefix("http://").replace(":", "_")
        addresses = {f"https://{host}": origin, f"http://{host}": origin}
        self._in_code |= addresses | {host.replace(":", "_"): key, host: origin}
        self._in_output |= addresses | {host.replace(":", "_"): key}

    def replace(self, old, new):
        self._in_code[old] = new

    def skip(self, part, *, because):
        self._next(part)

    def read(self, part):
        """A block that shows a result, for the test to compare."""
        return _replaced(self._next(part)[1], self._in_output)

    def run(self, part):
        """Run the next block, and return what it printed. A `console` block has to show that."""
        self._last = self._next(part)
        return self.run_again()

    def run_again(self):
        language, text = self._last
        shown = None
        if language == "console":
            commands = "".join(re.findall(r"^\$ (.*\n)", text, re.MULTILINE))
            language, text, shown = "sh", commands, re.sub(r"^\$ .*\n", "", text, flags=re.MULTILINE)
        run = {"sh": self._shell, "python": self._python, "yaml": self._configure}[language]
        printed = run(_replaced(text, self._in_code))
        if shown is not None:
            assert_shows(_replaced(shown, self._in_output), printed)
        return printed

    def run_and_compare(self, part):
        """Run the next block, whose output the one after it shows."""
        printed = self.run(part)
        assert self.blocks[0][0] == "text"
        assert_shows(self.read(""), printed)

    def _next(self, part):
        assert part in self.blocks[0][1], "the test neither runs nor skips this block"
        return self.blocks.pop(0)

    def _configure(self, text):
        (self._lexicon.folder / "lexicon.yaml").write_text(text)

    def _python(self, text):
        with redirect_stdout(io.StringIO()) as printed:
            exec(text, self.names)
        return printed.getvalue()

    def _shell(self, text):
        """No shell takes part, so that `lexicon` can be forked, which saves seconds for each command."""
        printed = ""
        for line in text.splitlines():
            match shlex.split(line, comments=True):
                case ["lexicon", *arguments]:
                    command = self._lexicon.run(*arguments)
                    printed += PROGRESS.sub("", command.stderr) + command.stdout
                case ["python", script, *arguments]:
                    printed += run_script(PROJECT / script, *arguments)
                case ["export", assignment]:
                    os.environ.update([assignment.split("=", 1)])
                case ["unset", *names]:
                    for name in names:
                        os.environ.pop(name, None)
                case words:
                    assert words == ACTIVATE, f"cannot run {line}"
        return printed


def run_script(file, *arguments):
    with patch.object(sys, "argv", [str(file), *arguments]), redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(str(file), run_name="__main__")
    return printed.getvalue()


def assert_shows(shown, printed):
    """`…` stands for any text in a line, and on a line of its own for any lines. Spacing makes no difference."""
    lines = ("(.*\n)*" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + "\n" for line in _lines(shown))
    matches = re.fullmatch("".join(lines), "".join(f"{line}\n" for line in _lines(printed)))
    assert matches, f"the page shows\n{shown}\nbut the example printed\n{printed}"


def _lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def _replaced(text, replacements):
    longest_first = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    return re.sub(longest_first, lambda found: replacements[found[0]], text) if replacements else text
