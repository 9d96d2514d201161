"""Norms of vectors."""

from __future__ import annotations

import math
from typing import Any

from .. import _dtypes
from .._core import wrap_dim, wrap_dims
from .._fused import fused
from .._operator import composite, operator, with_node_name
from .._pointwise.arithmetic import pow
from .._pointwise.complex_numbers import abs, conj, sgn
from .._pointwise.logic import where
from .._typing import DType, Ints, Number, Tensor
from .checks import check_inexact, check_least_ndim
from .reduce import restore_dims, sum_of

_square = fused(lambda input: input * conj(input))
_magnitude = fused(lambda input: abs(input))
_power = fused(lambda input, order: pow(abs(input), order))


@operator(public=False, node="LinalgVectorNormBackward0")
def vector_norm(input: Tensor, ord: float, dim: Ints | None, keepdim: bool) -> Tensor:
    check_inexact(input)
    dims, wide = wrap_dims(dim, input.ndim), input.dtype._computed_as.to_real()
    if (ord < 0 or ord == math.inf) and any(input.shape[each] == 0 for each in dims):
        raise RuntimeError(f"the norm of order {ord} of no elements is undefined, and the shape is {list(input.shape)}")
    if ord == 2:
        total = sum_of(_square, (input,), dims, keepdim, wide).sqrt_()
    elif ord == 1:
        total = sum_of(_magnitude, (input,), dims, keepdim, wide)
    elif ord == 0:
        total = (input != 0).sum(dims, keepdim)
    elif math.isinf(ord):
        total = input.abs().amax(dims, keepdim) if ord > 0 else input.abs().amin(dims, keepdim)
    else:
        total = sum_of(_power, (input, input.new_full((), ord, dtype=wide)), dims, keepdim, wide).pow_(1 / ord)
    return total.to(input.dtype.to_real())


_euclidean_gradient = fused(lambda grad, input, norm: where(norm == 0, 0, grad * (input / where(norm == 0, 1, norm))))


def _norm_gradient(grad: Tensor, input: Tensor, result: Tensor, ord: float, dim: Ints | None) -> Any:
    grad, norm = restore_dims(grad, input.shape, dim), restore_dims(result, input.shape, dim)
    if ord == 2:
        return _euclidean_gradient(grad, input, norm)
    if ord in (0, 1):
        return grad * sgn(input) * ord
    if math.isinf(ord):
        ties = (input.abs() == norm) | input.isnan()
        return where(ties, grad / ties.sum(dim, keepdim=True) * sgn(input), 0)
    is_flat = (input == 0) | (norm == 0)
    return where(
        is_flat, 0, grad * sgn(input) * (where(is_flat, 1, input.abs()) / where(is_flat, 1, norm)) ** (ord - 1)
    )


vector_norm.derivatives(input=_norm_gradient)


def widened(input: Tensor, dtype: DType | None) -> Tensor:
    """`input` as the `dtype` that a norm was asked to work in."""
    if dtype is None:
        return input
    if (
        not dtype._is_inexact
        or dtype.is_complex != input.dtype.is_complex
        or _dtypes.promote_types(input.dtype, dtype) is not dtype
    ):
        raise RuntimeError(f"the norm of {input.dtype} cannot be computed in {dtype}")
    return input.to(dtype)


@composite
def dist(input: Tensor, other: Tensor, p: float = 2.0) -> Tensor:
    """The `p`-norm of the difference."""
    return with_node_name(vector_norm(input - other, p, None, False), "DistBackward0")


@composite(inplace=True)
def renorm(input: Tensor, p: Number, dim: int, maxnorm: Number) -> Tensor:
    """Scale down each slice along `dim` whose `p`-norm is over `maxnorm`, to that norm."""
    if not all(isinstance(each, int | float) for each in (p, maxnorm)) or not (p > 0 and maxnorm >= 0):
        raise RuntimeError(f"p must be positive and maxnorm not negative, but they are {p} and {maxnorm}")
    check_least_ndim(input, 2)
    others = [each for each in range(input.ndim) if each != wrap_dim(dim, input.ndim)]
    norms = vector_norm(input.to(input.dtype._computed_as), p, others, True)
    is_long = norms > maxnorm
    factors = where(is_long, maxnorm / (where(is_long, norms, 1) + 1e-7), 1)
    return with_node_name((input * factors).to(input.dtype), "RenormBackward0")
