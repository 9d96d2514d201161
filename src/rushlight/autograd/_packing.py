"""Saved-tensor hooks, which choose what a node keeps in place of a tensor."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from .. import _core
from .._base.scopes import Setting
from .._core import Node, Scope, Tensor, thread_state
from .grad_mode import no_grad


class _State(threading.local):
    refusal: str | None = None  # The error that entering a block of hooks raises.


_state = _State()


class saved_tensors_hooks(Scope):
    """In this block, nodes keep `pack_hook(tensor)` in place of each tensor, and get it back from `unpack_hook`."""

    def __init__(self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook

    def _outer_state(self) -> Any:
        return thread_state.packer

    def _begin_scope(self) -> None:
        if _state.refusal is not None:
            raise RuntimeError(_state.refusal)
        thread_state.packer = partial(pack_with, self.pack_hook, self.unpack_hook)

    def _restore_state(self, saved: Any) -> None:
        thread_state.packer = saved


@contextmanager
def disable_saved_tensors_hooks(error_message: str) -> Iterator[None]:
    """Raise this error if `saved_tensors_hooks` are in force, or come into force in the block."""
    if thread_state.packer is not None:
        raise RuntimeError(error_message)
    with Setting(_state, refusal=error_message):
        yield


def pack_with(
    pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor], value: Any
) -> Callable[[], Any]:
    """A function that gives the value again."""
    if isinstance(value, tuple | list):
        parts = [pack_with(pack_hook, unpack_hook, each) for each in value]
        return lambda: tuple(each() for each in parts)
    if not isinstance(value, Tensor):
        return lambda: value
    node, index, version = _core.gradient_target(value), value.output_nr, value._version
    with no_grad():
        packed = pack_hook(value)
    if value._version != version:
        raise RuntimeError("a pack hook must not write to the tensor that it is given")
    return lambda: _unpack(unpack_hook, packed, node, index)


def _unpack(unpack_hook: Callable[[Any], Tensor], packed: Any, node: Node | None, index: int) -> Tensor:
    with no_grad():
        tensor = unpack_hook(packed)
    if not isinstance(tensor, Tensor):
        raise TypeError(f"an unpack hook must return a tensor, not {type(tensor).__name__}")
    return _core.detach(tensor) if node is None else _core.with_history(tensor, node, index)
