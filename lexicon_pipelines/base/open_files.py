"""Divides up the files that this process may have open. Connections count as files."""

import os
import resource
import sys
from contextlib import ExitStack

RESERVED = 64  # for the database, Dagster, the extraction pool and the output
_MARGIN = 8  # other threads may have closed a few since the error


def limit() -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if soft == resource.RLIM_INFINITY else soft


def max_sites() -> int:
    """Return how many sites fit. Each may hold a few large sitemaps in temporary files."""
    return _share(8)


def max_requests() -> int:
    """Return how many requests fit. Each has a connection, and perhaps a temporary file for its body."""
    return _share(4)


def max_idle_connections() -> int:
    return _share(4)


def _share(divisor: int) -> int:
    return max((limit() - RESERVED) // divisor, 1)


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
