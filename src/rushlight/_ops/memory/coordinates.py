"""Grids of coordinates, and tables of powers."""

from __future__ import annotations

import math
from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.typing import Ints, Tensor
from ..._dispatch.definitions import composite
from ..checks import check_ndim, check_same_dtype, check_tensors
from ..shape.join import stack
from ..shape.stacking import as_tensors


@composite
def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Each vector, spread over the grid that all of them span. With `indexing="xy"` the first two dimensions swap."""
    vectors = as_tensors(tensors)
    if not vectors or any(each.ndim > 1 or each.device != vectors[0].device for each in vectors):
        raise RuntimeError(f"expected vectors on one device, got the shapes {[list(each.shape) for each in vectors]}")
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f"indexing must be 'ij' or 'xy', not {indexing!r}")
    check_same_dtype(*vectors)
    dims = list(range(len(vectors)))
    if indexing == "xy":
        dims[:2] = reversed(dims[:2])
    shape = [vectors[dim].numel() for dim in dims]
    return tuple(
        vector.view(shape[dim], *[1] * (len(dims) - dim - 1)).expand(shape)
        for vector, dim in zip(vectors, dims, strict=True)
    )


@composite
def cartesian_prod(*tensors: Tensor) -> Tensor:
    """Every way to take one element from each vector, one row each."""
    check_tensors(tensors)
    for tensor in tensors:
        check_ndim("each tensor", tensor, 1)
    return tensors[0] if len(tensors) == 1 else stack([grid.flatten() for grid in meshgrid(*tensors)], 1)


@composite
def unravel_index(indices: Tensor, shape: Ints) -> tuple[Tensor, ...]:
    """The coordinates in `shape` of positions in its flattened form, one tensor for each dimension."""
    if indices.dtype._category != 1:
        raise TypeError(f"the indices must be integers, not {indices.dtype}")
    if min(shape, default=0) < 0:
        raise ValueError(f"the shape {list(shape)} has a negative size")
    wide = indices.long()
    return tuple(wide // math.prod(shape[dim + 1 :]) % size for dim, size in enumerate(shape))


@composite
def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """The matrix whose columns are the powers of a vector, from the power `N - 1` down to 0 unless `increasing`."""
    check_ndim("x", x, 1)
    count = len(x) if N is None else N
    if count < 0:
        raise RuntimeError(f"the number of columns must not be negative, got {count}")
    factors = x.new_ones((len(x), count), dtype=x.dtype if x.dtype._is_inexact else _dtypes.int64)
    if count > 1:
        factors[:, 1:] = x[:, None]
    powers = factors.cumprod(1)
    return powers if increasing else powers.flip(1)
