"""Measures norms over the dtype's whole range.

A norm comes as a `length` and a `scale`, a power of two: the length is the norm of the input times the scale. It and
its square are in range even where the norm is not, so gradients and quotients are taken from it.
"""

from __future__ import annotations

import math
from functools import cache, lru_cache

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.limits import finfo
from ..._base.typing import DType, Ints, Tensor
from ..._core import kernels, wrap_dims
from ..._dispatch.fused import Fused, fused
from ..checks import check_inexact
from ..numbers.complex_views import view_as_real
from ..pointwise.arithmetic import pow
from ..pointwise.complex_numbers import abs, sgn
from ..pointwise.logic import where
from .reduce import sum_of
from .rescaling import as_real, evaluate_as, extreme_magnitude, scale_for, scaled

# The exponent of the longest length, as `kLongest` in `norms.cpp`.
LONGEST = {_dtypes.float32: 50, _dtypes.float64: 480}

_scaled_square = fused(lambda input, scale: (input * scale) * (input * scale))
_relative_power = fused(lambda input, unit, order: pow(abs(input) / unit, order))
_usable_unit = fused(lambda peak: where((peak > 0) & (peak < math.inf), peak, 1))
_euclidean_gradient = fused(
    lambda input, grad, length, scale: input * scale / where(length == 0, 1, length) * where(length == 0, 0, grad)
)


@cache
def marked_power(dtype: DType, is_square: bool) -> Fused:
    """A power plus a trace, which is too small to show, but tells powers that underflowed from those of zeros."""
    tiny = finfo(dtype).tiny
    if is_square:
        return fused(lambda input: input * input + (input != 0) * tiny)
    return fused(lambda input, order: pow(abs(input), order) + (input != 0) * tiny)


@lru_cache(64)
def _trusted_totals(dtype: DType, power: float, count: int) -> tuple[float, float]:
    limits = finfo(dtype)
    high = 2.0 ** min(LONGEST[dtype] * power, -math.log2(limits.tiny))
    return max(1 / high, count * limits.tiny / limits.eps), high


def _plain_length(input: Tensor, ord: float, dims: Ints) -> Tensor | None:
    """The norm, if the dtype's range is known to have been enough."""
    wide, power = input.dtype._computed_as.to_real(), math.fabs(ord)
    if ord == 0:
        return (input != 0).sum(dims, True).to(wide)
    # Lower powers draw all numbers towards 1.
    may_stray = power >= 0.5
    if may_stray and input.is_cuda:
        return None
    if power == math.inf:
        extreme = extreme_magnitude("max" if ord > 0 else "min", input, dims)
        return extreme if kernels(input).is_in_range(extreme, *_trusted_totals(wide, 1, 1)) else None
    total = sum_of(marked_power(wide, False), (as_real(input), input.new_full((), ord, dtype=wide)), dims, True, wide)
    count = input.numel() // total.numel()
    if may_stray and not kernels(input).is_in_range(total, *_trusted_totals(wide, power, count)):
        return None
    return total.pow_(1 / ord)


def _by_kernel(out: Tensor, length: Tensor, scale: Tensor, input: Tensor, ord: float, dims: Ints) -> bool:
    if not input.numel():
        out.zero_(), length.zero_(), scale.fill_(1)
        return True
    if not input.dtype.is_complex:
        return kernels(input).norm(out, length, scale, input, dims, int(ord))
    if ord == 2:
        return kernels(input).norm(out, length.unsqueeze(-1), scale, view_as_real(input), (*dims, input.ndim), 2)
    # A GPU would not report a magnitude that has left the range.
    return not input.is_cuda and kernels(input).norm(out, length, scale, as_real(input), dims, 1)


def _rescaled_length(input: Tensor, ord: float, dims: Ints) -> tuple[Tensor, Tensor]:
    leader = "max" if ord > 0 else "min"
    peak = extreme_magnitude(leader, input, dims)
    scale = pending = scale_for(peak)
    if input.dtype.is_complex:  # The magnitudes themselves may have been out of range.
        input, pending = scaled(input, scale).abs(), scale.new_ones(())
        peak = extreme_magnitude(leader, input, dims)
    if math.isinf(ord):
        return peak * pending, scale
    if ord == 2:
        return sum_of(_scaled_square, (input, pending), dims, True, scale.dtype).sqrt_(), scale
    # A high power of anything but 1 leaves the range.
    unit = _usable_unit(peak)
    total = sum_of(_relative_power, (input, unit, scale.new_full((), ord)), dims, True, scale.dtype)
    return total.pow_(1 / ord) * (unit * pending), scale


def measure(input: Tensor, ord: float, dim: Ints | None, keepdim: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The norm, and its length and scale, which keep `dim`. It is for use inside an operator."""
    check_inexact(input)
    dims, real = wrap_dims(dim, input.ndim), input.dtype.to_real()
    if (ord < 0 or ord == math.inf) and any(input.shape[each] == 0 for each in dims):
        raise RuntimeError(f"the norm of order {ord} of no elements is undefined, and the shape is {list(input.shape)}")
    out = _core.empty_reduced(input, dim, keepdim, real)
    if ord in (1, 2) or not input.numel():
        length = _core.empty_reduced(input, dim, True, real._computed_as)
        scale = _core.empty_reduced(input, dim, True, real._computed_as)
        if _by_kernel(out, length, scale, input, ord, dims):
            return out, length, scale
    elif (plain := _plain_length(input, ord, dims)) is not None:
        return out.copy_(plain.view(out.shape)), plain, _core.empty_like(plain, plain.dtype, plain.device).fill_(1)
    length, scale = _rescaled_length(input, ord, dims)
    return out.copy_((length / scale).view(out.shape)), length, scale


def along_slopes(grad: Tensor, input: Tensor, length: Tensor, scale: Tensor, ord: float, dim: Ints | None) -> Tensor:
    """`grad` times the norm's derivative by each element."""
    if ord == 2:
        return evaluate_as(input.dtype, _euclidean_gradient, input, grad, length, scale)
    if ord == 0 or (ord == 1 and not input.dtype.is_complex):
        return grad * ord * sgn(input)
    values = scaled(input, scale)
    if ord == 1:
        return grad * sgn(values)
    if math.isinf(ord):
        ties = (values.abs() == length) | values.isnan()
        return where(ties, grad / ties.sum(dim, keepdim=True) * sgn(values), 0)
    is_flat = (values == 0) | (length == 0)
    ratios = where(is_flat, 1, values.abs()) / where(is_flat, 1, length)
    return where(is_flat, 0, grad * sgn(values) * ratios ** (ord - 1))
