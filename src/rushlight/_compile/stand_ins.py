"""Bodies that take the place of some operators' own under `compile`, and go on from a deferred input.

Each gets the operator's arguments by position, and returns None to leave the call to the usual body.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from .. import _core, _dtypes
from .._hooks import hook
from .._ops.join import blank_joined
from .._typing import Device, DType, Ints, Operand, Sequence, Tensor

EXACT_COUNTS = 2**24  # As far as float32 can count.


def _reduce(
    name: str, averages: bool, input: Tensor, dim: Ints | None = None, keepdim: bool = False, dtype: DType | None = None
) -> Tensor | None:
    if not _core.is_awaited(input):
        return None
    counts = input.dtype is _dtypes.bool and name == "sum" and not averages and input.numel() <= EXACT_COUNTS
    if dtype is not None or not (input.dtype.is_floating_point or counts) or not input.numel():
        return None
    out = _core.empty_reduced(input, dim, keepdim, _dtypes.int64 if counts else input.dtype)
    _core.reduce_deferred(name, out, input, dim, averages)
    return out


def _to_copy(input: Tensor, dtype: DType, device: Device, memory_format: Any) -> Tensor | None:
    if memory_format is not None or device is not input.device:
        return None
    return _core.defer_copy(input, dtype, None)


def _clone(input: Tensor, memory_format: Any) -> Tensor | None:
    return _to_copy(input, input.dtype, input.device, memory_format)


def _copy_(input: Tensor, src: Operand, non_blocking: bool) -> Tensor | None:
    return _core.defer_copy(src, input.dtype, input) if isinstance(src, Tensor) else None


def _cat(tensors: Sequence[Tensor], dim: int) -> Tensor | None:
    """Computes deferred parts straight into their places."""
    if not any(map(_core.is_deferred, tensors)) or not all(each.numel() for each in tensors):
        return None
    out, start = blank_joined(tensors, dim), 0
    for part in tensors:
        _core.narrow(out, dim, start, part.shape[dim]).copy_(part)
        start += part.shape[dim]
    return out


# Bodies that are themselves a chain and a reduction.
OPEN_BODIES = ("_pointwise_loss._loss",)
STAND_INS: dict[str, Callable[..., Any]] = {
    "reduce.sum": partial(_reduce, "sum", False),
    "reduce.mean": partial(_reduce, "sum", True),
    "reduce.prod": partial(_reduce, "prod", False),
    **dict.fromkeys(("extremes.amax", "extremes._max_of_all"), partial(_reduce, "max", False)),
    **dict.fromkeys(("extremes.amin", "extremes._min_of_all"), partial(_reduce, "min", False)),
    "casts._to_copy": _to_copy,
    "memory.clone": _clone,
    "memory.copy_": _copy_,
    "join.cat": _cat,
}


@hook
def find_stand_in(op: Any) -> Callable[..., Any] | None:
    body = op._definition.function
    key = f"{body.__module__.rpartition('.')[2]}.{op.__name__}"
    return body if key in OPEN_BODIES else STAND_INS.get(key)
