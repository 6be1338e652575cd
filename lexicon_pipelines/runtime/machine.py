"""Measures the cores and the memory that this process may use. In a container, Linux control groups limit both."""

import math
import os
import resource
import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

from lexicon_pipelines.base import open_files
from lexicon_pipelines.base.errors import LexiconError
from lexicon_pipelines.store.monitoring import MemoryUse

_OPEN_FILES = 16384

# The files of the limit and the use, and the prefix of the figures in memory.stat that include subgroups.
_VERSION_1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
_VERSION_2 = ("memory.max", "memory.current", "")

Sampler = Callable[[], MemoryUse]


class ControlGroup(NamedTuple):
    """Locates the files of one control group."""

    name: PurePosixPath
    folder: Path
    is_version_1: bool


def control_groups(controller: str, root: Path) -> Iterator[ControlGroup]:
    """Yield this process's group and its parents, as any may set a limit. A container may mount only the top one."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            for name in (own, *own.parents):
                yield ControlGroup(name, root / "sys/fs/cgroup" / controllers / name, bool(controllers))


def usable_cores(root: Path = Path("/")) -> int:
    """Return the number of cores within the CPU quota, since a container sees all cores of its node."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in control_groups("cpu", root):
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if group.is_version_1 else ("cpu.max",)
        with suppress(OSError, ValueError):  # no such folder, or a quota of "max"
            quota, period = (int(word) for file in files for word in (group.folder / file).read_text().split())
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


def sample_memory(root: Path = Path("/")) -> MemoryUse:
    host, name = psutil.virtual_memory(), socket.gethostname()
    limited = [use for use in _memory_of_groups(root, name) if 0 < use.limit < host.total]
    whole = MemoryUse(name, host.total - host.available, host.total)
    return max(limited, key=lambda use: use.percent, default=whole)


def _memory_of_groups(root: Path, host: str) -> Iterator[MemoryUse]:
    for group in control_groups("memory", root):
        with suppress(OSError, ValueError):  # no such folder, or a limit of "max"
            used, limit = _read_memory(group.folder, *(_VERSION_1 if group.is_version_1 else _VERSION_2))
            yield MemoryUse(f"{host}/{group.name}" if group.name.parts else host, used, limit)


def _read_memory(folder: Path, limit_file: str, use_file: str, prefix: str) -> tuple[int, int]:
    """Return the use and the limit. Cached files do not count: they fill any limit, and are dropped on demand."""
    limit = int((folder / limit_file).read_text())
    figures = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    cached = sum(int(figures.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
    return max(int((folder / use_file).read_text()) - cached, 0), limit


def raise_open_file_limit() -> None:
    """Raise the soft limit towards the hard one, and refuse one that is too low for any crawl."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with suppress(ValueError, OSError):
            wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    if open_files.limit() < open_files.RESERVED:
        raise LexiconError(open_files.advice())
