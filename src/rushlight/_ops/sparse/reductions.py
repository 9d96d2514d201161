"""Sums, norms and softmax over the stored elements."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base.typing import DType, Ints, Tensor
from ..._dispatch.definitions import composite
from ..._kinds.sparse import reductions
from ..._kinds.sparse.bridge import coalesced, renamed
from .accessors import pattern_of


@composite(public=False)
def sum(input: Tensor, dim: Ints | None = None, dtype: DType | None = None) -> Tensor:
    """Add up the elements over `dim`. It is dense if no sparse dimension is left. Only stored places get a gradient."""
    pattern = pattern_of(input)
    if dim == () and input.ndim:
        return input.to(dtype=dtype, copy=True)
    dims, count = set(_core.wrap_dims(dim, input.ndim)), len(pattern.shape)
    stays_sparse = not dims >= set(range(count))
    source = coalesced(input) if dims.isdisjoint(range(count)) else input
    total = reductions.summed(source, dim or (), False, dtype or (input.dtype if stays_sparse else None))
    return renamed(total, "SumBackward0" if dim is None else "SparseSumBackward0")


@composite(public=False)
def softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """The softmax of the stored elements along `dim`. The others count as minus infinity, and stay zero."""
    pattern_of(input)
    return reductions.softmax(input, dim, dtype, is_log=False)


@composite(public=False)
def log_softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """The logarithm of `softmax`, at the stored places."""
    pattern_of(input)
    return reductions.softmax(input, dim, dtype, is_log=True)


@composite(method=False)
def native_norm(
    input: Tensor, p: Any = 2, dim: Ints | None = None, keepdim: bool = False, dtype: DType | None = None
) -> Tensor:
    """`norm`, of a sparse tensor alone."""
    pattern_of(input)
    return input.norm(p, dim, keepdim, dtype=dtype)
