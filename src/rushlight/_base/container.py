"""The processor time and the memory that Linux's control groups allow this process, in either version's layout."""

from __future__ import annotations

import math
import os
from functools import cache

ROOT, MEMBERSHIP = "/sys/fs/cgroup", "/proc/self/cgroup"


def _words(path: str) -> list[bytes]:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read().split()
    except OSError:
        return []


def _limit(path: str, position: int = 0) -> float:
    """A number in a file. It is infinite if there is no such file, or if that says "max" or -1."""
    words = _words(path)
    return (int(words[position]) or math.inf) if words and words[position].isdigit() else math.inf


@cache
def _layout(root: str, membership: str) -> tuple[dict[str, str], list[str]]:
    """This process's path for each controller, where version 2 has no name; and the folders under `root`."""
    try:
        with open(membership, "rb", buffering=0) as file:
            lines = [line.split(":", 2) for line in os.fsdecode(file.read()).splitlines()]
        return {name: path for _, controllers, path in lines for name in controllers.split(",")}, os.listdir(root)
    except OSError:
        return {}, []


def _groups(controller: str, root: str, membership: str) -> list[str]:
    """The folders of this process's group and of its parents."""
    paths, folders = _layout(root, membership)
    # A folder of version 1 is named after its controllers, but not always in the order that `membership` has.
    mounts = [f"{root}/{name}" for name in folders if controller in name.split(",")]
    mount, path = (mounts[0], paths[controller]) if mounts and controller in paths else (root, paths.get("", ""))
    names = [name for name in path.split("/") if name]
    # A container sees the tree only from its own group down.
    while names and not os.path.isdir(f"{mount}/{names[0]}"):
        del names[0]
    return ["/".join([mount, *names[:end]]) for end in range(len(names) + 1)]


def _quota(group: str) -> float:
    for time, period in ("cpu.max", "cpu.max"), ("cpu.cfs_quota_us", "cpu.cfs_period_us"):
        if (allowed := _limit(f"{group}/{time}")) < math.inf:
            return allowed / _limit(f"{group}/{period}", -1) or math.inf
    return math.inf


def cores(root: str = ROOT, membership: str = MEMBERSHIP) -> float:
    """How many cores' worth of time the tightest quota allows."""
    return min(map(_quota, _groups("cpu", root, membership)), default=math.inf)


def memory(root: str = ROOT, membership: str = MEMBERSHIP) -> float:
    """How many bytes the tightest limit allows."""
    groups = _groups("memory", root, membership)
    files = ("memory.max", "memory.high") if groups[:1] == [root] else ("memory.limit_in_bytes",)
    return min((_limit(f"{group}/{name}") for group in groups for name in files), default=math.inf)
