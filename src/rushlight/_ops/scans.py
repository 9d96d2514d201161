"""Running sums and products."""

from __future__ import annotations

from .. import _core, _dtypes
from .._core import kernels, wrap_dim
from .._operator import operator
from .._typing import DType, Tensor
from .reduce import accumulated


def _scan(name: str, input: Tensor, dim: int, dtype: DType | None) -> Tensor:
    input, dtype = accumulated(input, dtype)
    wide = dtype._computed_as if dtype._is_inexact else _dtypes.int64
    out = _core.empty(input.shape, wide, input.device)
    kernels(input).scan(name, out, input.to(wide).contiguous(), wrap_dim(dim, input.ndim))
    return out.to(dtype)


def sum_from_end(input: Tensor, dim: int) -> Tensor:
    return input.flip(dim).cumsum(dim).flip(dim)


@operator(inplace=True)
def cumsum(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The sum of each element and those before it along `dim`."""
    return _scan("sum", input, dim, dtype)


cumsum.derivatives(input=lambda grad, dim: sum_from_end(grad, dim))


@operator(inplace=True)
def cumprod(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The product of each element and those before it along `dim`."""
    return _scan("prod", input, dim, dtype)


def _cumprod_gradient(grad: Tensor, input: Tensor, result: Tensor, dim: int) -> Tensor:
    if input.numel() <= 1:
        return grad
    input, result = input.to(grad.dtype).conj(), result.conj()
    if not input.is_meta and (result != 0).all():
        return sum_from_end(grad * result, dim) / input
    # Without dividing: later[i] = grad[i] + input[i + 1] * later[i + 1], solved by doubling the reach each round.
    later, factors = grad.movedim(dim, 0), input.movedim(dim, 0)[1:]
    reach = 1
    while reach < len(later):
        carried = later.new_zeros(later.shape)
        carried[:-reach] = factors * later[reach:]
        later, factors, reach = later + carried, factors[:-reach] * factors[reach:], 2 * reach
    before = later.new_ones(later.shape)
    before[1:] = result.movedim(dim, 0)[:-1]
    return (before * later).movedim(0, dim)


cumprod.derivatives(input=_cumprod_gradient)
