"""How full this process's container is, or its host when no container limits it."""

import socket
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from lexicon_pipelines.crawl.control_groups import control_groups
from lexicon_pipelines.store.machines import MemoryUse

Sampler = Callable[[], MemoryUse]

# The files of the limit and the use, and the prefix of the figures in memory.stat that include subgroups.
_VERSION_1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
_VERSION_2 = ("memory.max", "memory.current", "")


def sample_memory(root: Path = Path("/")) -> MemoryUse:
    host, name = psutil.virtual_memory(), socket.gethostname()
    limited = [use for use in _of_groups(root, name) if 0 < use.limit < host.total]
    whole = MemoryUse(name, host.total - host.available, host.total)
    return max(limited, key=lambda use: use.percent, default=whole)


def _of_groups(root: Path, host: str) -> Iterator[MemoryUse]:
    for group in control_groups("memory", root):
        with suppress(OSError, ValueError):  # no such folder, or a limit of "max"
            used, limit = _read(group.folder, *(_VERSION_1 if group.is_version_1 else _VERSION_2))
            yield MemoryUse(f"{host}/{group.name}" if group.name.parts else host, used, limit)


def _read(folder: Path, limit_file: str, use_file: str, prefix: str) -> tuple[int, int]:
    """Cached files do not count: they fill any limit in time, and the kernel drops them when it needs the room."""
    limit = int((folder / limit_file).read_text())
    figures = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    cached = sum(int(figures.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
    return max(int((folder / use_file).read_text()) - cached, 0), limit
