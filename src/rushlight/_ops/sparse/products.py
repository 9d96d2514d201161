"""The products that exist for sparse tensors."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base.dtypes import int64
from ..._base.layouts import sparse_csr
from ..._base.typing import Number, Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import SHORT
from ..._kinds.sparse.bridge import coalesced, renamed, sparse_from, values_of
from ..._kinds.sparse.conversions import as_coo, compress
from ..._kinds.sparse.matrices import matrix_of
from ..._kinds.sparse.pattern import coo
from ..._kinds.sparse.products import add_product, multiply
from ..checks import check_floating, check_matrices, check_same_dtype
from ..indexing.sparse_indices import group_coordinates
from ..memory.ranges import arange
from ..precision import rounded, widened
from ..products import matrix
from ..products import sparse as primitives
from ..products.matrix import check_factors
from ..shape.join import cat, stack
from .accessors import pattern_of

REDUCTIONS = ("sum", "mean", "amax", "amin", "max", "min")


def _check_sparse_by_dense(sparse: Tensor, dense: Tensor) -> None:
    pattern_of(sparse)
    if dense._is_sparse_layout:
        raise RuntimeError(f"the second factor must be dense, not of the layout {dense.layout}")
    check_factors(sparse, dense, 2, 2)
    if sparse.size(1) != len(dense):
        raise RuntimeError(f"the shapes {list(sparse.shape)} and {list(dense.shape)} cannot be multiplied")


def _reduced(sparse: Tensor, dense: Tensor, reduce: str) -> tuple[Tensor, Tensor | None]:
    if reduce not in REDUCTIONS:
        raise RuntimeError(f"reduce must be 'sum', 'mean', 'amax' or 'amin', not {reduce!r}")
    _check_sparse_by_dense(sparse, dense)
    check_floating(dense)
    check_same_dtype(sparse, dense)
    if reduce == "sum":
        return matrix_of(sparse).times(dense), None
    values, pattern = matrix_of(sparse if sparse.layout is sparse_csr else compress(sparse, sparse_csr, ())).in_csr()
    if reduce != "mean":
        notes_winners = values._is_differentiated or dense._is_differentiated
        extremes, winners = primitives.extreme_terms(values, dense, *pattern, reduce.endswith("max"), notes_winners)
        return extremes, winners if notes_winners else None
    short, (values, dense) = widened(values, dense)
    sums = primitives.spmm(values, dense, *pattern, primitives.ROWS, len(sparse))
    return rounded(sums.div_(pattern[0].diff().clamp_(min=1)[:, None].to(sums.dtype)), short), None


def reduce_terms(sparse: Tensor, dense: Tensor, reduce: str) -> tuple[Tensor, Tensor | None]:
    """The result and, for extremes that have a gradient, the entries that they came from."""
    result, winners = _reduced(sparse, dense, reduce)
    return renamed(result, "SparseMmReduceImplBackward0"), winners


@composite(public=False, autocast=SHORT)
def mm(sparse: Tensor, dense: Tensor, reduce: str | None = None) -> Tensor:
    """The product of two matrices, of which either or both are sparse. Only stored elements get a gradient.

    With `reduce`, each sum gives way to the "mean", "amax" or "amin" of its stored terms, or to 0 if it has none.
    """
    if reduce is not None:
        return reduce_terms(sparse, dense, reduce)[0]
    check_factors(sparse, dense, 2, 2)
    node = "SparseSparseMatmulBackward0" if sparse.is_sparse and dense.is_sparse else "SparseAddmmBackward0"
    return renamed(multiply(sparse, dense, True), node if sparse._is_sparse_layout else "TransposeBackward0")


@mm.rule("aten")
def _(aten: Any, sparse: Tensor, dense: Tensor, reduce: str | None) -> Any:
    return NotImplemented if reduce is None else aten._sparse_mm_reduce_impl.default(sparse, dense, reduce)[0]


@composite(public=False, autocast=SHORT)
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """`beta * input + alpha * mm(mat1, mat2)`."""
    check_factors(mat1, mat2, 2, 2)
    return renamed(add_product(input, mat1, mat2, beta, alpha, True), "SparseAddmmBackward0")


@composite(public=False)
def sampled_addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """`beta * input + alpha * mat1 @ mat2`, computed only where `input` stores an element. Batches broadcast."""
    pattern_of(input)
    if mat1._is_sparse_layout or mat2._is_sparse_layout:
        raise RuntimeError(f"the factors must be dense, not of the layouts {mat1.layout} and {mat2.layout}")
    for each in input, mat1, mat2:
        check_matrices(each)
    check_same_dtype(input, mat1, mat2)
    (height, width), depth = input.shape[-2:], mat1.size(-1)
    if mat1.size(-2) != height or mat2.shape[-2:] != (depth, width):
        raise RuntimeError(
            f"the shapes {list(mat1.shape)} and {list(mat2.shape)} do not multiply to {list(input.shape)}"
        )
    batch = _core.broadcast_shapes([each.shape[:-2] for each in (input, mat1, mat2)])
    source = coalesced(input if input.shape[:-2] == batch else input.broadcast_to((*batch, height, width)))
    stored = matrix_of(source)
    _, (values, left, right) = widened(stored.values, mat1, mat2.mT)
    if batch:
        left, right = (each.expand(*batch, -1, -1).flatten(0, -2) for each in (left, right))
    products = primitives.sddmm(left, right, stored.rows, stored.columns, stored.compressed)
    values = (values if beta == 1 else values * beta).add(products, alpha=alpha).to(input.dtype)
    pattern = source._pattern
    if pattern.indices.dtype is not int64:
        pattern = pattern._replace(indices=pattern.indices.long(), pointers=pattern.pointers.long())
    return sparse_from(pattern, pattern.unflat(values), "SparseSampledAddmmBackward0")


@composite(method=False, aliases=("dsmm",), autocast=SHORT)
def spmm(input: Tensor, mat2: Tensor) -> Tensor:
    """`mm`, under an older name."""
    return matrix.mm(input, mat2)


@composite(method=False, aliases=("hsmm",))
def hspmm(mat1: Tensor, mat2: Tensor) -> Tensor:
    """A sparse matrix times a dense one, as a hybrid tensor that stores a dense row for each row in use."""
    _check_sparse_by_dense(mat1, mat2)
    stored = matrix_of(as_coo(mat1))
    rows, order, bounds = group_coordinates(stored.rows[None], (stored.height,))
    values, columns = (each.index_select(0, order) for each in (stored.values, stored.columns))
    products = primitives.spmm(values, mat2, bounds, columns, primitives.ROWS, rows.size(1))
    return sparse_from(coo(rows, (stored.height,)), products)


@composite
def smm(input: Tensor, mat2: Tensor) -> Tensor:
    """A sparse matrix times a dense one, as a sparse matrix that stores the whole of each row in use."""
    hybrid, width = hspmm(input, mat2), mat2.size(1)
    rows = pattern_of(hybrid).indices[0]
    indices = stack([rows.repeat_interleave(width), arange(width, device=rows.device).repeat(len(rows))])
    return sparse_from(coo(indices, hybrid.shape), values_of(hybrid).flatten())


@composite(aliases=("saddmm",))
def sspaddmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """`beta * input + alpha * smm(mat1, mat2)`, for a sparse `input`. The sum is not coalesced."""
    pattern_of(input)
    check_same_dtype(input, mat1)
    addend, product = as_coo(input), smm(mat1, mat2)
    if input.shape != product.shape or input.dense_dim():
        raise RuntimeError(f"expected a sparse matrix of shape {list(product.shape)}, got {list(input.shape)}")
    indices = cat([pattern_of(addend).indices, pattern_of(product).indices], 1)
    values = cat([values_of(addend) * beta, values_of(product) * alpha]).to(input.dtype)
    return sparse_from(coo(indices, input.shape), values)
