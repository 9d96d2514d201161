"""Random tensors for tests."""

from __future__ import annotations

import math
from typing import Any

from .._base import dtypes as _dtypes
from .._base import layouts as _layouts
from .._base.limits import finfo, iinfo
from .._base.typing import DeviceLike, DType, Tensor
from .._ops.memory.create import empty
from .._ops.numbers.complex_views import view_as_real


def _bounds(dtype: DType, low: float | None, high: float | None) -> tuple[Any, Any]:
    """The range asked for, or the default one, cut to what `dtype` holds."""
    least: float
    if dtype._is_inexact:
        least, most, top = -finfo(dtype).max, finfo(dtype).max, 9
    else:
        least, most, top = (0, 2, 2) if dtype is _dtypes.bool else (iinfo(dtype).min, iinfo(dtype).max + 1, 10)
    low, high = max(-9, least) if low is None else low, top if high is None else high
    if not (low <= high if dtype._is_inexact else low < high):
        raise ValueError(f"make_tensor(): low={low} must be below high={high}")
    if high < least or low >= most:
        raise ValueError(f"make_tensor(): {dtype} holds nothing from {low} up to {high}")
    low, high = max(low, least), min(high, most, math.inf if dtype._is_inexact else 2**63 - 1)
    return (low, high) if dtype._is_inexact else (math.ceil(low), math.ceil(high))


def make_tensor(
    *shape: Any,
    dtype: DType,
    device: DeviceLike,
    low: float | None = None,
    high: float | None = None,
    requires_grad: bool = False,
    noncontiguous: bool = False,
    exclude_zero: bool = False,
    memory_format: _layouts.memory_format | None = None,
) -> Tensor:
    """A tensor of numbers spread evenly from `low` up to but not including `high`, by default from -9 to 9.

    `noncontiguous` leaves a gap after each element, and `exclude_zero` puts the least positive value in place of zero.
    """
    if dtype._is_quantized:
        raise TypeError(f"make_tensor(): {dtype} is not supported")
    if requires_grad and not dtype._is_inexact:
        raise ValueError(f"make_tensor(): a tensor of {dtype} cannot require gradients")
    if noncontiguous and memory_format is not None:
        raise ValueError(f"make_tensor(): a tensor in {memory_format} cannot also be noncontiguous")
    low, high = _bounds(dtype, low, high)
    size = list(shape[0] if len(shape) == 1 and isinstance(shape[0], tuple | list) else shape)
    has_gaps = noncontiguous and math.prod(size) > 1
    made = empty([*size[:-1], 2 * size[-1]] if has_gaps else size, dtype=dtype, device=device)
    if dtype._is_inexact:
        parts = view_as_real(made) if dtype.is_complex else made
        factor = 2 if high - low > finfo(dtype).max else 1
        parts.uniform_(low / factor, high / factor).mul_(factor)
    else:
        made.random_(low, high)
    if exclude_zero:
        made.masked_fill_(made == 0, finfo(dtype).tiny if dtype._is_inexact else 1)
    if memory_format is not None:
        made = made.clone(memory_format=memory_format)
    return (made[..., 1::2] if has_gaps else made).detach().requires_grad_(requires_grad)
