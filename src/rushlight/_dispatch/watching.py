"""Lets the profiler and the search for NaN see a program run, and say where in it they are."""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType
from typing import Any

from .._base.scopes import Setting
from .._core import Node, thread_state
from .callbacks import watched, watchers
from .definitions import Role
from .modes import SHOW_PARTS, Rank, set_modes, stack_with
from .overloads import OpOverload, OpOverloadPacket

Run = Callable[[], Any]


class Watcher:
    """Each method stands around one kind of step, and must return what `run` does."""

    thread: int | None = None  # None stands for all, though operators are seen only on the thread that started it.
    sees_parts = False

    def operator(self, run: Run, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """An operator that the program called."""
        return run()

    def part(self, run: Run, op: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """An operator that a composite called. These come only while some watcher `sees_parts`."""
        return run()

    def custom(self, run: Run, op: OpOverloadPacket, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """An operator that was defined through `library`."""
        return run()

    def function(self, run: Run, ctx: Any, inputs: tuple[Any, ...]) -> Any:
        """The `forward` of an `autograd.Function`."""
        return run()

    def derivative(self, run: Run, node: Node, grads: list[Any]) -> Any:
        """One node of a backward pass. The operators in it are not seen."""
        return run()

    def update(self, run: Run, optimizer: Any) -> Any:
        """An optimizer's step."""
        return run()

    def fused(self, run: Run) -> Any:
        """The kernels that are still pending when a compiled function ends."""
        return run()

    def start(self, on_every_thread: bool = False) -> None:
        self.thread, self._starter = None if on_every_thread else get_ident(), get_ident()
        watchers.append(self)
        set_modes(Rank.WATCHER, [_Watching()])

    def stop(self) -> None:
        if not any(each is not self and each._starter == get_ident() for each in watchers):
            set_modes(Rank.WATCHER, [])
        if self in watchers:  # Last, so that an interrupted stop is noticed and repeated.
            watchers.remove(self)


class _Watching:
    """The mode that shows operators to all watchers. Given a composite, it shows that one's parts instead."""

    def __init__(self, composite: Any = None) -> None:
        self.composite = composite
        self._rank, self.step = (Rank.WATCHER_OF_PARTS, "part") if composite else (Rank.WATCHER, "operator")

    def _handle(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        run = partial(function, *arguments, **keywords)
        if isinstance(function, OpOverload | OpOverloadPacket) and not str(function).startswith("aten."):
            return watched("custom", run, getattr(function, "overloadpacket", function), arguments, keywords)
        if function is self.composite or not hasattr(function, "_definition"):
            return SHOW_PARTS
        if function._role == Role.COMPOSITE and any(each.sees_parts for each in watchers):
            run = partial(_watch_parts, run)
        return watched(self.step, run, getattr(function, "_operator", function), arguments, keywords)


def _watch_parts(call: partial[Any]) -> Any:
    with Setting(thread_state, modes=stack_with(Rank.WATCHER_OF_PARTS, [_Watching(call.func)])):
        return call()


def _forget_threads() -> None:
    """A forked child, such as a loader's worker, is not the thread that was being watched."""
    watchers[:] = [each for each in watchers if each.thread is None]


os.register_at_fork(after_in_child=_forget_threads)


def own_watchers(kind: type[Any]) -> list[Any]:
    """Those of this class that watch this thread alone, oldest first."""
    return [each for each in watchers if isinstance(each, kind) and each.thread == get_ident()]


def frames() -> Iterator[FrameType]:
    """The calls in progress, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def is_users(frame: FrameType) -> bool:
    """Whether the code belongs neither to this package nor to Python."""
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package != "rushlight" and package not in sys.stdlib_module_names
