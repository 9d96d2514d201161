"""Turns tensors of any layout and device into vectors that MPI can reach, and back."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _core
from .._base import dtypes as _dtypes
from .._core import Tensor
from .._ops.memory.create import empty

_NOTHING = _core.empty((0,), _dtypes.uint8, "cpu")


def check_tensors(name: str, tensors: Iterable[Tensor]) -> None:
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name}(): expected a tensor, not {type(tensor).__name__}")
        if tensor.is_quantized or (not tensor.is_cpu and tensor.is_meta):
            raise NotImplementedError(f"{name}(): a tensor of {tensor.dtype} on {tensor.device} cannot be sent")
        if tensor._is_sparse_layout:
            raise RuntimeError(
                f"{name}(): a tensor of the layout {tensor.layout} cannot be sent. all_reduce() takes COO, "
                "and the functions for objects take any layout"
            )


def bare(tensor: Tensor) -> Tensor:
    """The same elements with no history, and with a version of their own: autograd does not see communication."""
    return _core.restride(tensor, tensor.shape, tensor.stride(), tensor.storage_offset())


def _flattened(tensor: Tensor) -> Tensor:
    return _core.restride(tensor, (tensor.numel(),), (1,), tensor.storage_offset())


class Stage:
    """The vectors of one operation. A tensor serves as its own if it can, and `store` copies back the others."""

    def __init__(self, name: str, takes_cuda: bool) -> None:
        self.name, self.takes_cuda = name, takes_cuda
        self.copies: list[tuple[Tensor, Tensor]] = []
        self.written: set[int] = set()

    def _needs_room(self, tensor: Tensor) -> bool:
        return bool(tensor._flips) or not (tensor._is_row_major and (tensor.is_cpu or self.takes_cuda))

    def _room_for(self, tensor: Tensor) -> Tensor:
        if tensor.is_cpu or self.takes_cuda:
            return _core.empty(tensor.shape, tensor.dtype, tensor.device)
        return empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=True)

    def for_writing(self, tensor: Tensor, is_read: bool = False) -> Tensor:
        tensor = bare(tensor)
        _core.begin_writes((tensor,), _NOTHING, self.name)
        if not self._needs_room(tensor):
            self.written.add(tensor.untyped_storage().data_ptr())
            return _flattened(tensor)
        room = self._room_for(tensor)
        self.copies.append((tensor, room))
        return _flattened(room.copy_(tensor) if is_read else room)

    def for_reading(self, tensor: Tensor) -> Tensor:
        """Ask after `for_writing`: a tensor that shares memory with a written one is copied."""
        if self._needs_room(tensor) or tensor.untyped_storage().data_ptr() in self.written:
            tensor = self._room_for(tensor).copy_(bare(tensor))
        return _flattened(tensor)

    def store(self) -> None:
        for tensor, room in self.copies:
            tensor.copy_(room)
