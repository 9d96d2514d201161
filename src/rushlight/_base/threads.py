"""How many threads the CPU kernels use."""

from __future__ import annotations

import math
import os

from .._core import cpu
from .container import cores as _container_cores


def get_num_threads() -> int:
    """How many threads one operator may use."""
    return cpu.thread_count()


def set_num_threads(count: int, /) -> None:
    """Choose how many threads one operator may use. Results do not depend on it."""
    cpu.set_thread_count(count)


def _allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores() -> int:
    return math.ceil(min(_allowed_cores(), _container_cores()))


def _requested(variable: str) -> int:
    first = os.environ.get(variable, "").partition(",")[0].strip()
    return int(first) if first.isdecimal() else 0


def _default_count() -> int:
    return min(_requested("MKL_NUM_THREADS"), _allowed_cores()) or _requested("OMP_NUM_THREADS") or usable_cores()


set_num_threads(_default_count())
