"""Control over how the graph's nodes keep their tensors."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .. import _core
from .._core import Node, Scope, Tensor, thread_state
from .._scopes import Setting
from .grad_mode import no_grad

__all__ = ["Node", "disable_saved_tensors_hooks", "increment_version", "save_on_cpu", "saved_tensors_hooks"]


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
        thread_state.packer = self._pack

    def _restore_state(self, saved: Any) -> None:
        thread_state.packer = saved

    def _pack(self, value: Any) -> Callable[[], Any]:
        """A function that gives the value again."""
        if isinstance(value, tuple | list):
            parts = [self._pack(each) for each in value]
            return lambda: tuple(each() for each in parts)
        if not isinstance(value, Tensor):
            return lambda: value
        node, index, version = _core.gradient_target(value), value.output_nr, value._version
        with no_grad():
            packed = self.pack_hook(value)
        if value._version != version:
            raise RuntimeError("a pack hook must not write to the tensor that it is given")
        return lambda: self._unpack(packed, node, index)

    def _unpack(self, packed: Any, node: Node | None, index: int) -> Tensor:
        with no_grad():
            tensor = self.unpack_hook(packed)
        if not isinstance(tensor, Tensor):
            raise TypeError(f"an unpack hook must return a tensor, not {type(tensor).__name__}")
        return _core.detach(tensor) if node is None else _core.with_history(tensor, node, index)


class save_on_cpu(saved_tensors_hooks):
    """In this block, nodes keep their tensors in the CPU's memory, which `pin_memory` pins for those on a GPU."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        def pack(tensor: Tensor) -> tuple[Any, Tensor]:
            pins = pin_memory and not tensor.is_cpu and tensor.device.type == device_type
            return tensor.device, tensor.cpu().pin_memory() if pins else tensor.cpu()

        super().__init__(pack, lambda packed: packed[1].to(packed[0]))


@contextmanager
def disable_saved_tensors_hooks(error_message: str) -> Iterator[None]:
    """Raise this error if `saved_tensors_hooks` are in force, or come into force in the block."""
    if thread_state.packer is not None:
        raise RuntimeError(error_message)
    with Setting(_state, refusal=error_message):
        yield


def increment_version(tensor: Tensor | Iterable[Tensor]) -> None:
    """Tell the nodes that saved these tensors of a write that no operator made."""
    for each in [tensor] if isinstance(tensor, Tensor) else tensor:
        _core.count_write(each, "increment_version")
