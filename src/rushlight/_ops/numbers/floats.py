"""Element-wise operators on the limits and the bits of a floating-point dtype, which a formula does not know."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.limits import finfo
from ..._base.typing import Builder, Tensor
from ..._dispatch.definitions import operator
from ..._dispatch.fused import fused
from ..._dispatch.rules import BROADCASTS, POINTWISE
from ..._formula.trace import primitive
from ..checks import check_floating
from ..pointwise.comparison import isfinite
from ..pointwise.complex_numbers import flat
from ..pointwise.digits import ldexp, made_finite
from ..pointwise.logic import where
from .complex_views import complex


@operator(inplace=True, is_elementwise=True)
def nan_to_num(
    input: Tensor, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN and the infinities, by default with 0 and the dtype's finite extremes."""
    if not input.dtype._is_inexact:
        return input.clone()
    if input.dtype.is_complex:
        return complex(nan_to_num(input.real, nan, posinf, neginf), nan_to_num(input.imag, nan, posinf, neginf))
    largest = finfo(input.dtype).max
    return made_finite(
        input, 0 if nan is None else nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
    )


_where_finite = fused(lambda grad, input: where(isfinite(input), grad, 0))
nan_to_num.derivatives(
    input=lambda grad, input: (
        complex(_where_finite(grad.real, input.real), _where_finite(grad.imag, input.imag))
        if input.is_complex()
        else _where_finite(grad, input)
    )
)


@nan_to_num.rule("onnx")
def _(g: Builder, input: Tensor, nan: float | None, posinf: float | None, neginf: float | None) -> Any:
    if not input.dtype.is_floating_point:
        return input
    most = finfo(input.dtype).max
    return g.call(made_finite, input, nan or 0, most if posinf is None else posinf, -most if neginf is None else neginf)


_next = fused(lambda input, other: primitive("nextafter", input, other), 0)


def _next_short_float(input: Tensor, other: Tensor) -> Tensor:
    """Formulas would step in float32. Here the bits of the magnitude are counted up or down instead."""
    start = where(input == 0, input.copysign(other), input)
    stepped = start.view(_dtypes.int16) + where((input == 0) | ((other > input) == (input > 0)), 1, -1).short()
    return where(input == other, other, where(input.isnan() | other.isnan(), math.nan, stepped.view(input.dtype)))


@operator(inplace=True, batching=POINTWISE)
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """The neighbouring float in the direction of `other`."""
    dtype = _core.result_type((input, other))
    return _next(input, other) if dtype._computed_as is dtype else _next_short_float(input.to(dtype), other.to(dtype))


nextafter.derivatives(
    input=fused(lambda grad, input, other: where(input == other, 0, grad)), other=fused(lambda grad: flat(grad))
)

_exponent = fused(lambda input: primitive("binary_exponent", input))
_mantissa = fused(lambda input: primitive("ldexp", input, -primitive("binary_exponent", input)))


@operator(returns=("mantissa", "exponent"), batching=BROADCASTS)
def frexp(input: Tensor) -> tuple[Tensor, Tensor]:
    """Split each element into a mantissa, from 0.5 up to 1 in magnitude, and the int32 power of two that scales it."""
    check_floating(input)
    return _mantissa(input), _exponent(input.to(input.dtype._computed_as)).int()


frexp.derivatives(input=lambda grad, exponent: ldexp(grad, -exponent))
