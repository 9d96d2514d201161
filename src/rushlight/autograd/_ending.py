"""What is to be done when a backward pass begins and ends. A pass that runs within another is part of it."""

from __future__ import annotations

from _thread import _local
from collections.abc import Callable


class Ending(_local):
    # None outside `backward` and `grad`. Each pass has a list of its own, which is dropped if the pass raises.
    callbacks: list[Callable[[], None]] | None = None
    accumulates = False  # Whether the pass is one of `backward`, and so adds to the leaves' gradients.


ending = Ending()
# Each is called as a pass begins, on any thread.
preparations: list[Callable[[], None]] = []


def queue_callback(callback: Callable[[], None]) -> None:
    """Call `callback` when the running backward pass has ended."""
    if ending.callbacks is None:
        raise RuntimeError("queue_callback(): no backward pass is running")
    ending.callbacks.append(callback)
