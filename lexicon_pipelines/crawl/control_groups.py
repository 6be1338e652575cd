"""The Linux control groups that may limit this process, as a container's does."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple


class ControlGroup(NamedTuple):
    name: PurePosixPath
    folder: Path
    is_version_1: bool


def control_groups(controller: str, root: Path) -> Iterator[ControlGroup]:
    """A limit may be on any group above this process's own. In a container, only the top one may be mounted."""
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
    """A container sees all cores of its node, whatever its quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in control_groups("cpu", root):
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if group.is_version_1 else ("cpu.max",)
        with suppress(OSError, ValueError):  # no such folder, or a quota of "max"
            quota, period = (int(word) for file in files for word in (group.folder / file).read_text().split())
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores
