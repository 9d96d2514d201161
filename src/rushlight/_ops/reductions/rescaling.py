"""Powers of two that bring values near 1, so that their squares stay in range. Multiplying by one rounds nothing."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.limits import finfo
from ..._base.typing import DType, Ints, Tensor
from ..._core import kernels
from ..._dispatch.definitions import operator
from ..._dispatch.fused import Fused, fused
from ..._dispatch.rules import REDUCES
from ..._formula.definition import Value, pointwise
from ..._formula.trace import primitive
from ..numbers.complex_views import complex
from ..pointwise.complex_numbers import abs, conj

# The largest exponent of a scale. It leaves room to multiply an `eps` by the scale, or to divide a gradient by it.
REACH = {_dtypes.float32: 96, _dtypes.float64: 768}

_magnitude = fused(lambda input: abs(input))


@fused
def _inverse_power(peak: Value, largest: Value, reach: Value) -> Value:
    exponent = primitive("binary_exponent", primitive("minimum", peak, largest))
    return primitive("ldexp", 1, primitive("maximum", primitive("minimum", -exponent, reach), -reach))


def as_real(input: Tensor) -> Tensor:
    """Real elements of the same magnitudes."""
    return input.to(input.dtype._computed_as).abs() if input.dtype.is_complex else input


def extreme_magnitude(name: str, input: Tensor, dim: Ints | None) -> Tensor:
    """The "max" or "min" of the magnitudes of at least one element, in float32 or float64. It keeps `dim`."""
    values = as_real(input)
    out = _core.empty_reduced(values, dim, True, values.dtype._computed_as)
    kernels(out).reduce(name, out, (values,), dim, _magnitude.compiled(out.device, out.dtype), False)
    return out


def scale_for(peak: Tensor) -> Tensor:
    """The scale of values whose largest is `peak`, for use inside an operator."""
    return _inverse_power(peak, finfo(peak.dtype).max, REACH[peak.dtype])


@operator(public=False, differentiable=False, batching=REDUCES)
def unit_scale(input: Tensor, dim: Ints | None) -> Tensor:
    """The scale of each vector along `dim`, which it keeps."""
    if not input.numel():
        return _core.empty_reduced(input, dim, True, input.dtype._computed_as.to_real()).fill_(1)
    return scale_for(extreme_magnitude("max", input, dim))


def powers_fit(input: Tensor, power: float) -> bool:
    """Whether the elements are floats on the CPU whose powers are well inside float32's range, in every sample."""
    if input.dtype not in REACH or not input.is_cpu or _core.would_dispatch((input._all_samples,)):
        return False
    values, high = input._all_samples.detach(), 2.0 ** (100 / max(math.fabs(power), 0.5))
    return kernels(values).is_in_range(values.contiguous(), 1 / high, high)


def room_for_powers(input: Tensor, power: float) -> Tensor:
    """`input`, in float64 if it is float32 on the CPU and its powers need that."""
    return input.double() if input.dtype is _dtypes.float32 and input.is_cpu and not powers_fit(input, power) else input


def scaled(input: Tensor, scale: Tensor) -> Tensor:
    """`input * scale`. A complex product would turn an infinite part into NaN."""
    return complex(input.real * scale, input.imag * scale) if input.dtype.is_complex else input * scale


@pointwise(public=False, aten=True)
def times_scaled(input: Value, scale: Value, factor: Value) -> Value:
    """`input * scale * factor`, where the product of the last two may be out of range."""
    return input * scale * factor


times_scaled.derivatives(
    input=lambda grad, scale, factor: grad * factor * scale,
    scale=None,
    factor=lambda grad, input, scale: grad * conj(input * scale),
)


def evaluate_as(dtype: DType, formula: Fused, input: Tensor, *others: Any) -> Tensor:
    """Call a formula whose later operands are wide, without storing a wide result where `dtype` is a short float."""
    if dtype._computed_as is dtype or not _core.may_call_kernels() or _core.would_dispatch([input, *others]):
        return formula(input, *others)
    out = _core.empty_like(input, dtype, input.device)
    kernels(out).elementwise(formula.compiled(out.device, dtype._computed_as), (out,), (input, *others))
    return out
