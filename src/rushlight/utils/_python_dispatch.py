"""Modes that see each operator below autograd, in the backward pass too, under ATen's names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from .._core import Scope, thread_state


class TorchDispatchMode(Scope):
    """Inside its `with` block, each primitive call on this thread goes to `__torch_dispatch__`.

    The mode is off while that method runs, so calling `func` there reaches the next mode, a wrapper, or the kernel.
    """

    def __torch_dispatch__(self, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None) -> Any:
        raise NotImplementedError(f"{type(self).__name__} defines no __torch_dispatch__")

    def _outer_state(self) -> Any:
        return thread_state.dispatch_modes

    def _begin_scope(self) -> Self:
        thread_state.dispatch_modes = (*(thread_state.dispatch_modes or ()), self)
        return self

    def _restore_state(self, saved: Any) -> None:
        thread_state.dispatch_modes = saved
