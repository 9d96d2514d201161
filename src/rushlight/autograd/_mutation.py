"""Lets a program overwrite what nodes have saved: each is copied just before its memory is first written."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .. import _core
from .._base.scopes import Setting
from .._core import Tensor
from .._tensor.wrappers import stored_values
from ..utils._python_dispatch import TorchDispatchMode
from ._packing import saved_tensors_hooks


class _Kept:
    __slots__ = ("__weakref__", "tensor", "version")

    def __init__(self, tensor: Tensor) -> None:
        self.tensor, self.version = _core.detach(tensor), tensor._version


class _CopyOnWrite(TorchDispatchMode):
    def __init__(self) -> None:
        # By the id of the storage that they show, and that they keep alive.
        self.uncopied: dict[int, weakref.WeakSet[_Kept]] = {}

    def pack(self, tensor: Tensor) -> _Kept:
        kept = _Kept(tensor)
        self.uncopied.setdefault(id(stored_values(tensor).untyped_storage()), weakref.WeakSet()).add(kept)
        return kept

    @staticmethod
    def unpack(kept: _Kept) -> Tensor:
        if kept.tensor._version != kept.version:
            raise RuntimeError(
                f"a tensor of shape {list(kept.tensor.shape)} that was saved under allow_mutation_on_saved_tensors() "
                "has been modified by an inplace operation that the block did not see"
            )
        return kept.tensor

    def __torch_dispatch__(self, func: Any, types: Sequence[type], args: Any = (), kwargs: Any = None) -> Any:
        given = {**dict(zip((each.name for each in func._schema.arguments), args, strict=False)), **(kwargs or {})}
        for written in (given.get(each.name) for each in func._schema.arguments if each.is_write):
            for tensor in written if isinstance(written, tuple | list) else (written,):
                if isinstance(tensor, Tensor):
                    self._copy_sharers(tensor)
        return func(*args, **(kwargs or {}))

    def _copy_sharers(self, tensor: Tensor) -> None:
        for kept in self.uncopied.pop(id(stored_values(tensor).untyped_storage()), ()):
            with Setting(_core.thread_state, grad_enabled=False):
                kept.tensor = self.unpack(kept).clone()
            kept.version = kept.tensor._version


@contextmanager
def allow_mutation_on_saved_tensors() -> Iterator[object]:
    """In this block, an in-place operator may overwrite a tensor that was saved in it for the backward pass."""
    if any(isinstance(mode, _CopyOnWrite) for mode in _core.thread_state.dispatch_modes or ()):
        raise RuntimeError("allow_mutation_on_saved_tensors() cannot be nested")
    with _CopyOnWrite() as mode, saved_tensors_hooks(mode.pack, mode.unpack):
        yield mode
