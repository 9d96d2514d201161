"""Norms of vectors and matrices, and condition numbers."""

from __future__ import annotations

import math
from typing import Any

from ..._base.typing import Builder, DType, Ints, Tensor
from ..._core import reduced_shape, wrap_dim
from ..._dispatch.definitions import composite, with_node_name
from ..._dispatch.rules import FLOAT32_ON_CPU, FLOAT32_ON_GPU, REDUCES_STORED
from ..checks import check_inexact, check_matrices
from ..reductions import norms
from .checks import check_factorable
from .inverse import inv_ex
from .svd import svdvals


@composite(keywords={"input": "x"}, follows_out=False, autocast=FLOAT32_ON_GPU, sparse=REDUCES_STORED)
def vector_norm(
    x: Tensor, ord: float = 2.0, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The norm of order `ord` of the elements over `dim`, taken as one vector."""
    return norms.vector_norm(norms.widened(x, dtype), ord, dim, keepdim)


@vector_norm.rule("onnx")
def _(g: Builder, x: Tensor, ord: float, dim: Ints | None, keepdim: bool, dtype: DType | None) -> Any:
    return norms.norm_in_onnx(g, x.to(dtype), ord, dim, keepdim)


def _check_matrix_order(ord: Any) -> None:
    if ord not in ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf):
        raise RuntimeError(f"{ord!r} is not the order of a matrix norm")


@composite(keywords={"A": "input"}, follows_out=False, autocast=FLOAT32_ON_GPU)
def matrix_norm(
    input: Tensor, ord: Any = "fro", dim: Ints = (-2, -1), keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The norm of the matrices that two dimensions span: `"fro"`, `"nuc"`, or plus or minus 1, 2 or infinity."""
    check_matrices(input)
    check_inexact(input)
    dims = tuple(wrap_dim(each, input.ndim) for each in dim)
    if len(dims) != 2 or dims[0] == dims[1]:
        raise RuntimeError(f"expected two different dimensions, got {list(dim)}")
    _check_matrix_order(ord)
    input = norms.widened(input, dtype)
    if ord == "fro":
        return norms.vector_norm(input, 2, dims, keepdim)
    matrices = input.movedim(dims, (-2, -1))
    candidates = (
        svdvals(matrices)
        if ord in ("nuc", 2, -2)
        else norms.vector_norm(matrices, 1, (-2 if ord in (1, -1) else -1,), False)
    )
    if ord == "nuc" or (ord > 0 and not candidates.size(-1)):
        result = candidates.sum(-1)
    else:
        result = candidates.amax(-1) if ord > 0 else candidates.amin(-1)
    if not keepdim:
        return result
    node = "PermuteBackward0" if ord in ("nuc", 2, -2) else type(result.grad_fn).__name__
    return with_node_name(result.view(reduced_shape(input.shape, dims, True)), node)


@composite(keywords={"A": "input"}, follows_out=False, autocast=FLOAT32_ON_GPU)
def norm(
    input: Tensor, ord: Any = None, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """`matrix_norm` over two dimensions and `vector_norm` over one. Without `ord` and `dim`, the 2-norm of it all."""
    if ord is None and dim is None:
        return norms.vector_norm(norms.widened(input, dtype), 2, None, keepdim)
    dims = tuple(range(input.ndim)) if dim is None else dim
    if len(dims) not in (1, 2):
        raise RuntimeError(
            f"expected one or two dimensions to take the norm over, got {list(dims)} of the shape {list(input.shape)}"
        )
    if ord is not None and (len(dims) == 2 or isinstance(ord, str)):
        return matrix_norm(input, ord, dims, keepdim, dtype=dtype)
    return vector_norm(input, 2 if ord is None else ord, dims, keepdim, dtype=dtype)


@composite(keywords={"A": "input"}, autocast=FLOAT32_ON_CPU)
def cond(input: Tensor, p: Any = None) -> Tensor:
    """The condition number: a matrix's `matrix_norm` of order `p`, which defaults to 2, times that of its inverse."""
    _check_matrix_order(2 if p is None else p)
    by_extremes = p in (None, 2, -2)
    check_factorable(input, square=not by_extremes)
    if not input.numel():
        return input.new_zeros(input.shape[:-2], dtype=input.dtype.to_real())
    if by_extremes:
        values = svdvals(input)
        return (values[..., -1:] / values[..., :1] if p == -2 else values[..., :1] / values[..., -1:]).squeeze(-1)
    inverse, info = inv_ex(input)
    is_singular = info != 0
    inverse = inverse.masked_fill(is_singular[..., None, None], 0)
    product = matrix_norm(input, p) * matrix_norm(inverse, p).masked_fill(is_singular, math.inf)
    return with_node_name(product.nan_to_num(math.inf, math.inf), "MulBackward0" if p == "nuc" else "NanToNumBackward0")
