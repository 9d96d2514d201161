"""The rules of products.

In PyTorch a sparse factor of `mm` gets the gradient that a dense one would, and one of `sparse.mm` gets only its stored
elements'. So it is here, unless nothing could tell the two apart, or the matrix is too large to hold densely.
"""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base.layouts import sparse_coo, sparse_csr
from ..._base.typing import Number, Tensor
from ..._dispatch.definitions import works_in_place
from ..._dispatch.out import store
from ..._dispatch.rules import ADDS_PRODUCT, LINEAR_LAYER, MULTIPLIES
from ..._ops.checks import check_same_dtype
from ..._ops.indexing.sparse_indices import expand_rows
from ..._ops.precision import widened
from ..._ops.products.matrix import bmm, check_factors, mm
from ..._ops.products.sparse import spgemm
from ..._ops.shape.join import stack
from ..._tensor.subclasses import without_overrides
from .bridge import FromValues, become, sparse_from
from .calls import LARGEST_WHOLE_GRADIENT, Rule
from .conversions import Converted
from .matrices import matrix_of, sparse_times
from .memory import to_hold
from .pattern import Pattern, coo

# Of the two factors, where an operator fixes them.
NDIMS = {"mm": (2, 2), "addmm": (2, 2), "mv": (2, 1), "addmv": (2, 1), "bmm": (3, 3), "baddbmm": (3, 3)}


def _wants_whole_gradient(factor: Any) -> bool:
    if not factor._is_sparse_layout or not factor.requires_grad or not _core.is_grad_enabled():
        return False
    node = factor.grad_fn
    while node is not None:
        if isinstance(node, FromValues):
            return False
        if isinstance(node, Converted) and node.source is None:
            return True
        inputs = [each for each, _ in node.next_functions if each is not None]
        node = inputs[0] if len(inputs) == 1 else None
    return bool(factor.numel() <= LARGEST_WHOLE_GRADIENT)


def _sparse_by_sparse(a: Any, b: Any) -> Tensor:
    if a.ndim != 2 or b.ndim != 2:
        raise NotImplementedError(f"not implemented for batches of the layouts {a.layout} and {b.layout}")
    (left_values, left), (right_values, right) = matrix_of(a).in_csr(), matrix_of(b).in_csr()
    shape = a.size(0), b.size(1)
    values, pointers, columns = spgemm(left_values, right_values, left, right, shape[1])
    if a.layout is sparse_coo:
        return sparse_from(coo(stack([expand_rows(pointers, len(columns)), columns]), shape, True), values)
    return sparse_from(Pattern(sparse_csr, shape, columns, True, pointers), values)


def _of_matrices(a: Any, b: Any, is_sampled: bool) -> Tensor:
    """For two matrices, or two equally long batches of them."""
    if (a.requires_grad or b.requires_grad) and not is_sampled and any(map(_wants_whole_gradient, (a, b))):
        return without_overrides(mm if a.ndim == 2 else bmm, a, b)
    if a._is_sparse_layout and b._is_sparse_layout:
        return _sparse_by_sparse(a, b)
    if a.ndim == 2:
        return sparse_times(a, b, False) if a._is_sparse_layout else sparse_times(b, a.t(), True).t().contiguous()
    (count, rows, _), columns = a.shape, b.size(2)
    if a._is_sparse_layout:
        return sparse_times(a, b.flatten(0, 1), False).view(count, rows, columns)
    return sparse_times(b, a.mT.flatten(0, 1), True).view(count, columns, rows).mT.contiguous()


def _in_one_batch(factor: Any, batch: tuple[int, ...]) -> Tensor:
    """The factor, broadcast to a batch whose dimensions are then joined."""
    shape = (math.prod(batch), *factor.shape[-2:])
    if factor.shape == shape:
        return factor
    if not factor._is_sparse_layout:
        return factor.expand(*batch, -1, -1).reshape(shape)
    return _flattened_batch(factor.broadcast_to((*batch, *shape[1:])))


def _flattened_batch(tensor: Any) -> Tensor:
    """The same elements in the same order, as COO with one dimension before the matrices."""
    matrix, (height, width) = matrix_of(tensor), tensor.shape[-2:]
    places = matrix.rows // max(height, 1), matrix.rows % max(height, 1), matrix.columns % max(width, 1)
    return sparse_from(
        coo(stack(places), (math.prod(tensor.shape[:-2]), height, width), matrix.is_sorted), matrix.values
    )


def multiply(a: Any, b: Any, is_sampled: bool = False) -> Tensor:
    """`a @ b`. With `is_sampled`, only the stored elements of a sparse factor get a gradient."""
    if not a._is_sparse_layout and not b._is_sparse_layout:
        return a @ b
    left, right = a.shape, b.shape
    if not left or not right or left[-1] != right[-2 if len(right) > 1 else 0]:
        raise RuntimeError(f"the shapes {list(left)} and {list(right)} cannot be multiplied")
    check_same_dtype(a, b)
    if len(left) == len(right) == 2:
        return _of_matrices(a, b, is_sampled)
    if len(right) == 1:
        return (_of_matrices if len(left) == 2 else multiply)(a, b.unsqueeze(1), is_sampled).squeeze(-1)
    if a.ndim == 1:
        return multiply(a.unsqueeze(0), b, is_sampled).squeeze(-2)
    # A dense batch beside one sparse matrix is one wide or tall matrix.
    if a.ndim == 2 and not b._is_sparse_layout:
        wide = b.movedim(-2, 0)
        return _of_matrices(a, wide.flatten(1), is_sampled).view(len(a), *wide.shape[1:]).movedim(0, -2).contiguous()
    if b.ndim == 2 and not a._is_sparse_layout:
        return _of_matrices(a.flatten(0, -2), b, is_sampled).view(*a.shape[:-1], b.size(1))
    batch = tuple(_core.broadcast_shapes((a.shape[:-2], b.shape[:-2])))
    product = _of_matrices(_in_one_batch(a, batch), _in_one_batch(b, batch), is_sampled)
    return product if len(batch) == 1 else product.view(*batch, *product.shape[1:])


def add_product(input: Any, a: Any, b: Any, beta: Number, alpha: Number, is_sampled: bool = False) -> Tensor:
    """`beta * input + alpha * a @ b`, which is sparse only if all three are."""
    check_same_dtype(input, a, b)
    if not input.dtype._is_inexact:
        beta, alpha = int(beta), int(alpha)
    short, (input, a, b) = widened(input, a, b)
    product = multiply(a, b, is_sampled)
    if input.shape != product.shape:
        input = input.broadcast_to(product.shape)
    if input._is_sparse_layout and product._is_sparse_layout and not beta:
        total = product * alpha
    else:
        # With a `beta` of zero not even a NaN comes through, but a gradient of zeros goes back.
        addend = input if beta == 1 else input * beta if beta else _zeroed(input)
        total = addend.add(product, alpha=alpha)
    return total.to(short) if short else total


def _zeroed(input: Any) -> Tensor:
    dense = input.to_dense()
    return dense.where(dense.new_zeros((), dtype=bool), 0)


def _check_ndims(op: Any, a: Tensor, b: Tensor) -> None:
    if ndims := NDIMS.get(op._definition.name):
        check_factors(a, b, *ndims)


def _multiplying(op: Any, a: Tensor, b: Tensor) -> Tensor:
    _check_ndims(op, a, b)
    return multiply(a, b)


def _adding_product(op: Any, input: Any, a: Tensor, b: Tensor, beta: Number, alpha: Number) -> Tensor:
    _check_ndims(op, a, b)
    total = add_product(input, a, b, beta, alpha)
    if not works_in_place(op):
        return total
    if total.layout is not input.layout or total.shape != input.shape:
        raise RuntimeError(
            f"a result of the layout {total.layout} and shape {list(total.shape)} cannot be stored in a tensor of "
            f"{input.layout} and {list(input.shape)}"
        )
    return become(input, to_hold(input, total), op.__name__) if input._is_sparse_layout else store(input, total)


def _linear_layer(op: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return multiply(input, weight.t()) if bias is None else add_product(bias, input, weight.t(), 1, 1)


RULES: dict[Any, Rule] = {MULTIPLIES: _multiplying, ADDS_PRODUCT: _adding_product, LINEAR_LAYER: _linear_layer}
