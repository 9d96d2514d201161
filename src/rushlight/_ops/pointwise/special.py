"""The special functions that are also methods of tensors, and those that their derivatives need."""

from __future__ import annotations

import math
from typing import Any

from ..._dispatch.rules import FLOAT32_ON_GPU
from ..._formula.definition import FLOATING, Coefficient, Value, pointwise
from ..._formula.trace import primitive
from .arithmetic import log
from .comparison import clamp_max
from .complex_numbers import abs, conj, sign
from .elementary import cos, exp, sin
from .logic import where


@pointwise(FLOATING)
def sinc(input: Value) -> Value:
    """`sin(pi * input) / (pi * input)`, which is 1 at zero."""
    return where(input == 0, 1, sin(math.pi * input) / (math.pi * input))


def _sinc_gradient(grad: Value, input: Value) -> Value:
    slope = (cos(math.pi * input) - sinc(input)) / where(input == 0, 1, input)
    return grad * conj(where(input == 0, 0 - input * (math.pi**2 / 3), slope))


sinc.derivatives(input=_sinc_gradient)


@pointwise(FLOATING, autocast=FLOAT32_ON_GPU)
def erfinv(input: Value) -> Value:
    """The inverse of `erf`."""
    return input * primitive("erfinv_ratio", -log((1 - input) * (1 + input)))


erfinv.derivatives(input=lambda grad, input: grad * exp(erfinv(input) * erfinv(input)) * (math.sqrt(math.pi) / 2))


@pointwise(FLOATING)
def lgamma(input: Value) -> Value:
    """The logarithm of the gamma function's magnitude."""
    return primitive("lgamma", input)


lgamma.derivatives(input=lambda grad, input: grad * digamma(input))


@pointwise(FLOATING)
def digamma(input: Value) -> Value:
    """The derivative of `lgamma`."""
    return polygamma(input, 0)


digamma.derivatives(input=lambda grad, input: grad * polygamma(input, 1))


def _show_polygamma(aten: Any, input: Any, n: Any) -> Any:
    is_inplace = aten.polygamma.__name__.endswith("_")
    return aten.polygamma.default(*((input, int(n)) if is_inplace else (int(n), input)))


@pointwise(FLOATING, public=False, aten=_show_polygamma)
def polygamma(input: Value, n: Coefficient) -> Value:
    """The `n`-th derivative of `digamma`."""
    return primitive("polygamma", input, n)


polygamma.derivatives(input=lambda grad, input, n: grad * polygamma(input, n + 1))


def _gamma_density(shape: Value, at: Value) -> Value:
    return exp(where(shape == 1, 0, (shape - 1) * log(at)) - at - lgamma(shape))


@pointwise()
def igamma(input: Value, other: Value) -> Value:
    """The chance that a gamma-distributed number of shape `input` and scale 1 is below `other`."""
    return primitive("igamma", input, other)


igamma.derivatives(other=lambda grad, input, other: grad * _gamma_density(input, other))


@pointwise()
def igammac(input: Value, other: Value) -> Value:
    """`1 - igamma(input, other)`, accurate where that is small."""
    return primitive("igammac", input, other)


igammac.derivatives(other=lambda grad, input, other: -grad * _gamma_density(input, other))


def _unscaled(name: str, input: Value) -> Value:
    """The exponential goes in two halves, since it overflows sooner than the result. By 1000 both have."""
    size = clamp_max(abs(input), 1000)
    half = exp(size / 2)
    return primitive(name, primitive("copysign", size, input)) * half * half


@pointwise(FLOATING)
def i0(input: Value) -> Value:
    """The modified Bessel function of the first kind and order 0."""
    return _unscaled("i0e", input)


i0.derivatives(input=lambda grad, input: grad * i1(input))


@pointwise(FLOATING, public=False, inplace=False)
def i1(input: Value) -> Value:
    """The modified Bessel function of the first kind and order 1."""
    return _unscaled("i1e", input)


def _over_input(first_order: Value, input: Value) -> Value:
    return where(input == 0, 0.5, first_order / where(input == 0, 1, input))


i1.derivatives(input=lambda grad, input, result: grad * (i0(input) - _over_input(result, input)))


@pointwise(FLOATING, public=False, inplace=False)
def i0e(input: Value) -> Value:
    """`i0(input) * exp(-abs(input))`, without its overflow."""
    return primitive("i0e", input)


i0e.derivatives(input=lambda grad, input, result: grad * (i1e(input) - sign(input) * result))


@pointwise(FLOATING, public=False, inplace=False)
def i1e(input: Value) -> Value:
    """`i1(input) * exp(-abs(input))`, without its overflow."""
    return primitive("i1e", input)


i1e.derivatives(input=lambda grad, input, result: grad * (i0e(input) - _over_input(result, input) - abs(result)))
