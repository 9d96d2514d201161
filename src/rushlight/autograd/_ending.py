"""What is to be done when a backward pass begins and ends."""

from __future__ import annotations

from _thread import _local
from collections.abc import Callable
from typing import Any


class Ending(_local):
    # For the end of the outermost pass, and dropped if that raises. None outside `backward` and `grad`.
    callbacks: list[Callable[[], None]] | None = None
    # Those of the innermost pass alone. The outermost has the same list as above.
    own_callbacks: list[Callable[[], None]] | None = None
    walk: Any = None  # The innermost `Walk`, while its nodes run.
    accumulates = False  # Whether the pass is one of `backward`, and so adds to the leaves' gradients.


ending = Ending()
# Each is called as a pass begins, on any thread.
preparations: list[Callable[[], None]] = []


def queue_callback(callback: Callable[[], None]) -> None:
    """Call `callback` when the running backward pass has ended, even if that runs within another."""
    if ending.own_callbacks is None:
        raise RuntimeError("queue_callback(): no backward pass is running")
    ending.own_callbacks.append(callback)
