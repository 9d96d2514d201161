"""Further products of vectors, matrices and tensors, built on the matrix product or on broadcasting."""

from __future__ import annotations

import math
from operator import index
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import DType, Number, Tensor
from ..._core import wrap_dim
from ..._dispatch.definitions import composite, operator, with_node_name
from ..._dispatch.rules import ADDS_PRODUCT, PRODUCT, SHORT, SHORT_ON_GPU, STEPWISE
from ..checks import check_same_dtype
from .einsum import einsum
from .matrix import check_factors, multiply, outer, scaled, sum_in_onnx


@operator(inplace=True, function=True, batching=PRODUCT(2, 1), autocast=SHORT_ON_GPU, sparse=ADDS_PRODUCT)
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """`beta * input + alpha * mat @ vec`. With `beta=0`, `input` is not read."""
    check_factors(mat, vec, 2, 1)
    return multiply(mat, vec[:, None], input.expand(len(mat))[:, None], beta, alpha).view(-1)


addmv.derivatives(
    input=lambda grad, beta: scaled(grad, beta),
    mat=lambda grad, vec, alpha: outer(scaled(grad, alpha), vec.conj()),
    vec=lambda grad, mat, alpha: scaled(mat.mH @ grad, alpha),
)


addmv.rule("onnx")(lambda g, input, mat, vec, beta, alpha: sum_in_onnx(g, input, mat.matmul(vec), beta, alpha))


def _summed_products(a: Tensor, b: Tensor) -> Any:
    return a.transpose(0, 1).flatten(1) @ b.flatten(0, 1) if a.size(2) == b.size(1) else NotImplemented


@operator(inplace=True, batching=PRODUCT(3, 3, _summed_products), autocast=SHORT)
def addbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """`beta * input` plus `alpha` times the sum of the products of two batches of matrices."""
    check_factors(batch1, batch2, 3, 3)
    if batch1.size(2) != batch2.size(1):
        raise RuntimeError(f"the shapes {list(batch1.shape)} and {list(batch2.shape)} cannot be multiplied")
    return multiply(batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1), input, beta, alpha)


addbmm.derivatives(
    input=lambda grad, beta: scaled(grad, beta),
    batch1=lambda grad, batch2, alpha: scaled(grad, alpha) @ batch2.mH,
    batch2=lambda grad, batch1, alpha: batch1.mH @ scaled(grad, alpha),
)


addbmm.rule("onnx")(
    lambda g, input, batch1, batch2, beta, alpha: sum_in_onnx(g, input, batch1.matmul(batch2).sum(0), beta, alpha)
)


@operator(inplace=True, batching=PRODUCT(1, 1, lambda a, b: a[:, None] * b), autocast=SHORT_ON_GPU)
def addr(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """`beta * input + alpha * outer(vec1, vec2)`. With `beta=0`, `input` is not read."""
    check_factors(vec1, vec2, 1, 1)
    input, dtype = input.expand(len(vec1), len(vec2)), _core.result_type((input, vec1, vec2))
    for factor in beta, alpha:
        category = _core.result_type((factor,))._category
        if category > max(dtype._category, 1) or category == 0 < dtype._category:
            raise RuntimeError(f"the factor {factor!r} does not suit a result of {dtype}")
    wide = dtype._computed_as
    column = (vec1.to(wide) * vec1.new_full((), alpha, dtype=wide))[:, None]
    if not beta:
        return (column * vec2).to(dtype)
    if dtype is _dtypes.bool:
        return input | (column & vec2)
    return (input if beta == 1 else input.to(wide) * beta).addcmul(column, vec2).to(dtype)


addr.derivatives(
    input=lambda grad, beta: scaled(grad, beta),
    vec1=lambda grad, vec2, alpha: scaled(grad @ vec2.to(grad.dtype).conj(), alpha),
    vec2=lambda grad, vec1, alpha: scaled(vec1.to(grad.dtype).conj() @ grad, alpha),
)


addr.rule("onnx")(
    lambda g, input, vec1, vec2, beta, alpha: sum_in_onnx(g, input, vec1.unsqueeze(1) * vec2, beta, alpha)
)


def dot_along(x: Tensor, y: Tensor, dim: int) -> Tensor:
    """`(x * y).sum(dim)`. Where both broadcast, it is a matrix product, since the products would far outnumber them."""
    shape = x.shape if x.shape == y.shape else _core.broadcast_shapes((x.shape, y.shape))
    if shape.numel() <= 2 * (x.numel() + y.numel()):
        return (x * y).sum(dim)
    x, y = (each[(None,) * (len(shape) - each.ndim)].movedim(dim, -1) for each in (x, y))
    return with_node_name(einsum("...i,...i", x, y).contiguous(), "SumBackward1")


def _paired_dims(dims: Any, a_ndim: int, b_ndim: int) -> tuple[list[int], list[int]]:
    if isinstance(dims, Tensor):
        dims = dims.item() if dims.numel() == 1 else dims.tolist()
    if not isinstance(dims, tuple | list):
        if not 0 <= (count := index(dims)) <= min(a_ndim, b_ndim):
            raise RuntimeError(f"cannot sum over {count} dimensions of tensors that have {a_ndim} and {b_ndim}")
        return list(range(a_ndim - count, a_ndim)), list(range(count))
    of_a, of_b = ([wrap_dim(each, ndim) for each in own] for own, ndim in zip(dims, (a_ndim, b_ndim), strict=True))
    if not len(of_a) == len(of_b) == len(set(of_a)) == len(set(of_b)):
        raise RuntimeError(f"expected two equally long lists of distinct dimensions, got {of_a} and {of_b}")
    return of_a, of_b


@composite(autocast=STEPWISE)
def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Sum products over the last `dims` dimensions of `a` and the first of `b`, or over two lists of dimensions."""
    check_same_dtype(a, b)
    of_a, of_b = _paired_dims(dims, a.ndim, b.ndim)
    for left, right in zip(of_a, of_b, strict=True):
        if a.size(left) == b.size(right):
            continue
        if 1 not in (a.size(left), b.size(right)):
            raise RuntimeError(
                f"dimension {left} of the shape {list(a.shape)} does not match {right} of {list(b.shape)}"
            )
        a, b = a.sum(left, True, dtype=a.dtype), b.sum(right, True, dtype=b.dtype)
    rest_a = [dim for dim in range(a.ndim) if dim not in of_a]
    rest_b = [dim for dim in range(b.ndim) if dim not in of_b]
    rows, columns = [a.size(dim) for dim in rest_a], [b.size(dim) for dim in rest_b]
    depth = math.prod(a.size(dim) for dim in of_a)
    a = a.permute(rest_a + of_a).reshape(math.prod(rows), depth)
    b = b.permute(of_b + rest_b).reshape(depth, math.prod(columns))
    return (a @ b if rows or columns else a[0] @ b[:, 0]).view(rows + columns)


@composite
def inner(input: Tensor, other: Tensor) -> Tensor:
    """Sum products over the last dimension of both tensors. A 0-d tensor just multiplies."""
    if not input.ndim or not other.ndim:
        return input * other
    if input.size(-1) != other.size(-1):
        raise RuntimeError(f"the shapes {list(input.shape)} and {list(other.shape)} differ in their last dimension")
    return tensordot(input, other, ([-1], [-1]))


@inner.rule("autocast")
def _(kind: str, short: DType, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> DType | None:
    """Of two vectors it is `dot`, and with a number it is `mul`, neither of which is cast."""
    ndims = [each.ndim for each in (*arguments, *keywords.values()) if isinstance(each, Tensor)]
    return short if all(ndims) and sum(ndims) > 2 else None


@composite
def kron(input: Tensor, other: Tensor) -> Tensor:
    """The Kronecker product: blocks of `other`, each scaled by an element of `input`."""
    ndim = max(input.ndim, other.ndim)
    counts, sizes = ((1,) * (ndim - each.ndim) + tuple(each.shape) for each in (input, other))
    scales = input.contiguous().view([part for count in counts for part in (count, 1)])
    block = other.contiguous().view([part for size in sizes for part in (1, size)])
    shape = [count * size for count, size in zip(counts, sizes, strict=True)]
    return (scales * block).reshape(shape)
