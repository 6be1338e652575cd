"""Tells how many more files this process may open. Connections count as files."""

import os
import resource
import sys
from contextlib import ExitStack

_MARGIN = 8  # other threads may have closed a few since the error


def limit() -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if soft == resource.RLIM_INFINITY else soft


def spare() -> int:
    try:
        return limit() - len(os.listdir("/dev/fd"))  # noqa: PTH208 - no object for each
    except OSError:
        return 0 if are_used_up() else limit()


def are_used_up() -> bool:
    with ExitStack() as opened:
        try:
            for _ in range(_MARGIN):
                opened.callback(os.close, os.open(os.devnull, os.O_RDONLY))
        except OSError:
            return True
    return False


def advice() -> str:
    return f"too many open files: this process may have {limit():,}; raise that limit, as with `ulimit -n 4096`"
