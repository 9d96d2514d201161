"""From one layout to another."""

from __future__ import annotations

from typing import Any

from ..._base.layouts import layout as Layout
from ..._base.layouts import sparse_bsc, sparse_bsr, sparse_coo, sparse_csc, sparse_csr, strided
from ..._base.typing import DType, Ints, Tensor
from ..._dispatch.definitions import composite
from ..._kinds.sparse.bridge import renamed, sample, sparse_from
from ..._kinds.sparse.conversions import convert, densify, masking
from ..._kinds.sparse.tensor import wrap
from .accessors import pattern_of


@composite(function=False)
def to_dense(input: Tensor, dtype: DType | None = None, *, masked_grad: bool | None = None) -> Tensor:
    """The tensor with its zeros filled in. Its gradient keeps to the stored places, unless `masked_grad` is False."""
    if not input._is_sparse_layout:
        return input if dtype is None else input.to(dtype)
    if dtype is not None:
        raise RuntimeError("a sparse tensor cannot be cast on the way; call to() on the result")
    return densify(input, masked_grad is not False)


def _converted(
    input: Tensor, layout: Layout, blocksize: Ints | None, dense_dim: int | None, node: str = "ToSparseBackward1"
) -> Tensor:
    if input._is_sparse_layout and dense_dim is not None:
        raise RuntimeError("dense_dim can be given only for a dense tensor")
    if not 0 <= (dense_dim or 0) <= input.ndim:
        raise RuntimeError(f"dense_dim must be between 0 and {input.ndim}, not {dense_dim}")
    if layout is sparse_coo and blocksize is not None:
        raise RuntimeError(f"the layout {layout} takes no blocksize")
    blocksize = tuple(blocksize or ())
    return convert(input, layout, blocksize * 2 if len(blocksize) == 1 else blocksize, dense_dim or 0, node)


@composite(function=False)
def to_sparse(
    input: Tensor,
    sparse_dim: int | None = None,
    *,
    layout: Layout | None = None,
    blocksize: Ints | None = None,
    dense_dim: int | None = None,
) -> Tensor:
    """The tensor in a sparse layout, by default COO. Its last `dense_dim` dimensions are stored in full."""
    if sparse_dim is None:
        if layout is strided is input.layout:
            return input
        if layout is strided or not isinstance(layout, Layout | None):
            raise RuntimeError(f"expected a sparse layout, got {layout}")
        return _converted(input, layout or sparse_coo, blocksize, dense_dim)
    if (layout, blocksize, dense_dim) != (None, None, None):
        raise TypeError("sparse_dim must come alone")
    if input._is_sparse_layout:
        if sparse_dim != input.sparse_dim():
            raise RuntimeError(f"the tensor has {input.sparse_dim()} sparse dimensions, and cannot get {sparse_dim}")
        return _converted(input, sparse_coo, None, None, "ToSparseBackward0")
    if not min(input.ndim, 1) <= sparse_dim <= input.ndim:
        raise RuntimeError(f"sparse_dim must be between {min(input.ndim, 1)} and {input.ndim}, not {sparse_dim}")
    return _converted(input, sparse_coo, None, input.ndim - sparse_dim, "ToSparseBackward0")


@composite(function=False)
def to_sparse_coo(input: Tensor) -> Tensor:
    """The tensor as coordinates and values."""
    return to_sparse(input)


@composite(function=False)
def to_sparse_csr(input: Tensor, dense_dim: int | None = None) -> Tensor:
    """The tensor with compressed rows. The matrices of a batch must store equally many elements."""
    return _converted(input, sparse_csr, None, dense_dim, "ToSparseCsrBackward0")


@composite(function=False)
def to_sparse_csc(input: Tensor, dense_dim: int | None = None) -> Tensor:
    """The tensor with compressed columns. The matrices of a batch must store equally many elements."""
    return _converted(input, sparse_csc, None, dense_dim, "ToSparseCscBackward0")


@composite(function=False)
def to_sparse_bsr(input: Tensor, blocksize: Ints, dense_dim: int | None = None) -> Tensor:
    """The tensor with compressed rows of blocks."""
    return _converted(input, sparse_bsr, blocksize, dense_dim, "ToSparseBsrBackward0")


@composite(function=False)
def to_sparse_bsc(input: Tensor, blocksize: Ints, dense_dim: int | None = None) -> Tensor:
    """The tensor with compressed columns of blocks."""
    return _converted(input, sparse_bsc, blocksize, dense_dim, "ToSparseBscBackward0")


@composite(function=False)
def sparse_mask(input: Tensor, mask: Tensor) -> Tensor:
    """A tensor with the layout and the indices of `mask`, and the elements that `input` has there."""
    pattern: Any = pattern_of(mask)
    if input.shape != mask.shape or input.device != mask.device:
        raise RuntimeError(
            f"the mask must have the shape {list(input.shape)} and be on {input.device}, but it has "
            f"{list(mask.shape)} and is on {mask.device}"
        )
    if input._is_sparse_layout and not input.is_sparse and not mask.is_sparse:  # Only what both store is kept.
        return renamed(input * sparse_from(pattern, input._stored.new_ones(mask._stored.shape)), "SparseMaskBackward0")  # type: ignore[attr-defined]
    if not input._is_sparse_layout:
        return sparse_from(pattern.copy(), sample(input, pattern), "SparseMaskBackward0")
    plain = wrap(input._pattern, input._stored)  # type: ignore[attr-defined]
    return masking(input, sparse_from(pattern.copy(), sample(plain, pattern)), pattern, "SparseMaskBackward0")
