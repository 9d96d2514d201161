"""NumPy's OpenBLAS stops its threads at a fork and at exit, and hangs if they are at work. So both wait for them."""

from __future__ import annotations

import atexit
import os
from _thread import get_ident
from collections.abc import Callable
from math import inf
from time import monotonic, sleep
from typing import Any

_callers: set[int] = set()
# For each thread that holds the others back, the time until which it does.
_pauses: dict[int, float] = {}


def call_openblas(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    thread = get_ident()
    try:
        _callers.add(thread)  # Before it looks, so that no pause can begin unseen.
        while _pauses and any(monotonic() < end for pauser, end in _pauses.copy().items() if pauser != thread):
            _callers.discard(thread)
            sleep(0.001)
            _callers.add(thread)
        return function(*args, **kwargs)
    finally:
        _callers.discard(thread)


def _pause() -> None:
    _pauses[get_ident()] = inf
    while _callers - {get_ident()}:
        sleep(0.001)
        _pauses[get_ident()] = inf  # The end of another thread's fork clears it.


# Ctrl-C could skip a function written in Python.
os.register_at_fork(before=_pause, after_in_parent=_pauses.clear, after_in_child=_pauses.clear)
os.register_at_fork(after_in_child=_callers.clear)


@atexit.register
def _pause_for_exit() -> None:
    try:
        _pause()
    finally:
        _pauses[get_ident()] = monotonic() + 1  # Not for good, since a later exit function may wait for a thread.
