"""Running sums, products and extremes."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, DType, Tensor
from ..._core import kernels, wrap_dim
from ..._dispatch.definitions import operator
from ..._dispatch.rules import ALONG_DIM, ALONG_EXISTING_DIM, FLOAT32_ON_GPU
from ..pointwise.logic import where
from .extremes import gradient_at_indices
from .reduce import accumulated, accumulated_in_onnx
from .sorting import comparable


def _scan(name: str, input: Tensor, dim: int, dtype: DType | None) -> Tensor:
    input, dtype = accumulated(input, dtype)
    wide = dtype._computed_as if dtype._is_inexact else _dtypes.int64
    out = _core.empty(input.shape, wide, input.device)
    kernels(input).scan(name, out, input.to(wide).contiguous(), wrap_dim(dim, input.ndim))
    return out.to(dtype)


def sum_from_end(input: Tensor, dim: int) -> Tensor:
    return input.flip(dim).cumsum(dim).flip(dim)


@operator(inplace=True, batching=ALONG_DIM, autocast=FLOAT32_ON_GPU, linear="input")
def cumsum(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The sum of each element and those before it along `dim`."""
    return _scan("sum", input, dim, dtype)


cumsum.derivatives(input=lambda grad, dim: sum_from_end(grad, dim))


@cumsum.rule("onnx")
def _(g: Builder, input: Tensor, dim: int, dtype: DType | None) -> Any:
    return g.CumSum(accumulated_in_onnx(g, input, dtype), dim) if input.ndim else input


@operator(inplace=True, batching=ALONG_DIM, autocast=FLOAT32_ON_GPU)
def cumprod(input: Tensor, dim: int, *, dtype: DType | None = None) -> Tensor:
    """The product of each element and those before it along `dim`."""
    return _scan("prod", input, dim, dtype)


def _cumprod_gradient(grad: Tensor, input: Tensor, result: Tensor, dim: int) -> Tensor:
    if input.numel() <= 1:
        return grad
    if (wide := grad.dtype._computed_as) is not grad.dtype:
        # The rounded products may have underflowed, and the sums below take many steps.
        grad, result = grad.to(wide), cumprod(input, dim, dtype=wide)
    input, result = input.to(wide).conj(), result.conj()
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


@cumprod.rule("onnx")
def _(g: Builder, input: Tensor, dim: int, dtype: DType | None) -> Any:
    return g.scan(lambda earlier, later: [earlier * later], dim, accumulated_in_onnx(g, input, dtype))[0]


@operator(batching=ALONG_DIM)
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """The logarithm of the running sum of the exponentials, without their overflow."""
    if not input.dtype._is_inexact:
        raise NotImplementedError(f"expected a floating-point or complex tensor, got {input.dtype}")
    return _scan("logsumexp", input, dim, None)


@operator(batching=ALONG_EXISTING_DIM)
def _decayed_sum(input: Tensor, levels: Tensor, dim: int, from_end: bool) -> Tensor:
    """A running sum in which a term shrinks by the exponential of how far `levels` rise between it and the total."""
    heights = -levels if from_end else levels

    def of_logarithms(logarithms: Tensor) -> Tensor:
        terms = logarithms + heights
        totals = logcumsumexp(terms.flip(dim), dim).flip(dim) if from_end else logcumsumexp(terms, dim)
        return (totals - heights).exp_()

    if input.dtype.is_complex:
        return of_logarithms(input.log())
    return of_logarithms(input.clamp(min=0).log_()) - of_logarithms((-input).clamp_(min=0).log_())


def _decayed_sum_gradients(
    grad: Tensor, needs: tuple[bool, bool], input: Tensor, levels: Tensor, result: Tensor, dim: int, from_end: bool
) -> tuple[Tensor, Tensor]:
    returned = _decayed_sum(grad, levels.conj(), dim, not from_end)
    of_levels = returned * input.conj() - grad * result.conj()
    return returned, -of_levels if from_end else of_levels


_decayed_sum.derivatives(input=_decayed_sum_gradients, levels=_decayed_sum_gradients)


def _logcumsumexp_gradient(grad: Tensor, input: Tensor, result: Tensor, dim: int) -> Tensor:
    # Elements before the first finite one have no share in any sum.
    is_empty, wide = result.real == -math.inf, input.dtype._computed_as
    if wide is not input.dtype:
        # The exponential would magnify the rounding of the result.
        result = logcumsumexp(input.to(wide), dim)
    levels = where(is_empty, 0, result).conj()
    later = _decayed_sum(where(is_empty, 0, grad).to(wide), levels, dim, True)
    return (input.conj() - levels).exp() * where(is_empty, 0, later)


logcumsumexp.derivatives(input=_logcumsumexp_gradient)


@logcumsumexp.rule("onnx")
def _(g: Builder, input: Tensor, dim: int) -> Any:
    return g.scan(lambda earlier, later: [earlier.logaddexp(later)], dim, *g.widened(input))[0]


def _running_extremes(input: Tensor, dim: int, largest: bool) -> tuple[Tensor, Tensor]:
    dim, lines = wrap_dim(dim, input.ndim), comparable(input)
    values, indices = lines.new_empty(input.shape), lines.new_empty(input.shape, dtype=_dtypes.int64)
    kernels(input).scan_extremes(values, indices, lines, dim, largest)
    return values.to(input.dtype), indices


@operator(returns=("values", "indices"), batching=ALONG_DIM)
def cummax(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The largest of each element and those before it along `dim`, and where it last occurred."""
    return _running_extremes(input, dim, True)


@operator(returns=("values", "indices"), batching=ALONG_DIM)
def cummin(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The smallest of each element and those before it along `dim`, and where it last occurred."""
    return _running_extremes(input, dim, False)


cummax.derivatives(input=gradient_at_indices)
cummin.derivatives(input=gradient_at_indices)


def _extremes_in_onnx(g: Builder, input: Tensor, dim: int, largest: bool) -> Any:
    def combine(earlier: Tensor, earlier_place: Tensor, later: Tensor, later_place: Tensor) -> Any:
        wins = later.isnan() | (later >= earlier if largest else later <= earlier)
        return g.where(wins, later, earlier), g.where(wins, later_place, earlier_place)

    places = g.expand(g.along(g.arange(input.size(dim)), dim, input.ndim), input.shape) if input.ndim else g.constant(0)
    return g.scan(combine, dim, input, places)


cummax.rule("onnx")(lambda g, input, dim: _extremes_in_onnx(g, input, dim, True))
cummin.rule("onnx")(lambda g, input, dim: _extremes_in_onnx(g, input, dim, False))
