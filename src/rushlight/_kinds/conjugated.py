"""Lazy conjugation and negation: the conjugate and negative bits of a view.

Both say which signs to flip in the real cells of the memory. Negation flips all, and conjugation the odd ones, where
the imaginary parts lie. So flips combine by exclusive or, and `view_as_real` of a conjugate is a view too.

The native core hands the bits on to views. Any other primitive runs on resolved copies, and those that it writes are
stored back. Derivative rules get resolved copies too, and a kernel refuses a tensor that has one of the bits.
"""

from __future__ import annotations

from typing import Any

from .. import _core
from .._base import dtypes as _dtypes
from .._core import Tensor
from .._dispatch.callbacks import hook

CONJUGATED, NEGATED = 1, 2
FLIPS = CONJUGATED | NEGATED
# As a checkpoint's metadata names them.
FLIP_NAMES = {"conj": CONJUGATED, "neg": NEGATED}


def flipped_view(tensor: Tensor, flips: int) -> Tensor:
    """The same memory, with no history, and with these signs flipped once more."""
    if flips & NEGATED and tensor.dtype is _dtypes.bool:
        raise RuntimeError("a bool tensor cannot be negated")
    view = _core.restride(tensor, tensor.shape, tensor.stride(), tensor.storage_offset())
    view._flags ^= flips & FLIPS
    return view


def flip_signs(values: Tensor, flips: int, strides: Any, offset: int) -> Tensor:
    """Carry out the flips on `values`, as if they lay in memory with these strides and this offset."""
    if flips & CONJUGATED:
        values = values.conj_physical() if values.dtype.is_complex else _negate_odd_cells(values, strides, offset)
    return values.neg() if flips & NEGATED else values


def _negate_odd_cells(values: Tensor, strides: Any, offset: int) -> Tensor:
    is_odd = _core.from_data(offset % 2 == 1, _dtypes.bool).to(values.device)
    for dim, (size, stride) in enumerate(zip(values.shape, strides, strict=True)):
        if stride % 2:
            along = _core.empty((size,), _dtypes.bool, values.device).zero_()
            along[1::2] = True
            is_odd = is_odd ^ along.view(size, *[1] * (values.ndim - dim - 1))
    return values.neg().where(is_odd, values)


def _memory_of(tensor: Tensor) -> Tensor:
    return flipped_view(tensor, tensor._flips)


@hook
def resolve_flips(tensor: Tensor) -> Tensor:
    return flip_signs(_memory_of(tensor), tensor._flips, tensor.stride(), tensor.storage_offset())


@hook
def store_flipped(tensor: Tensor, value: Tensor) -> None:
    # The kernel, since `copy_` would refuse the expanded tensors that `fill_` may write.
    flipped = flip_signs(value, tensor._flips, tensor.stride(), tensor.storage_offset())
    _core.kernels(tensor).copy(_memory_of(tensor), flipped)
