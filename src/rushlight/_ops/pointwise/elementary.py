"""Exponential, logarithmic, trigonometric and hyperbolic functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ..._dispatch.rules import FLOAT32_ON_GPU
from ..._formula.definition import FLOATING, Formula, Value, pointwise
from ..._formula.trace import primitive
from .arithmetic import rsqrt, sqrt
from .comparison import maximum
from .complex_numbers import abs, conj
from .logic import where


def _function(name: str, doc: str, slope: Callable[..., Value], alias: str = "", **options: Any) -> Formula:
    """The operator for a primitive of one argument. `slope` is its derivative, in terms of `input` or `result`."""

    def apply(input: Value) -> Value:
        return primitive(name, input)

    apply.__name__, apply.__doc__ = name, doc
    formula = pointwise(FLOATING, aliases=tuple(alias.split()), **options)(apply)
    if slope.__code__.co_varnames[0] == "result":
        formula.derivatives(input=lambda grad, result: grad * conj(slope(result)))
    else:
        formula.derivatives(input=lambda grad, input: grad * conj(slope(input)))
    return formula


def _bell(input: Value) -> Value:
    return 2 / math.sqrt(math.pi) * exp(-input * input)


exp: Formula = _function("exp", "e to the power of each element.", lambda result: result, autocast=FLOAT32_ON_GPU)
exp2 = _function("exp2", "Two to the power of each element.", lambda result: result * math.log(2))
expm1 = _function("expm1", "`exp(input) - 1`, accurate near zero.", lambda result: result + 1, autocast=FLOAT32_ON_GPU)
log2 = _function("log2", "The logarithm to base 2.", lambda input: 1 / (input * math.log(2)), autocast=FLOAT32_ON_GPU)
log10 = _function(
    "log10", "The logarithm to base 10.", lambda input: 1 / (input * math.log(10)), autocast=FLOAT32_ON_GPU
)
log1p = _function(
    "log1p", "`log(1 + input)`, accurate near zero.", lambda input: 1 / (1 + input), autocast=FLOAT32_ON_GPU
)

sin: Formula = _function("sin", "The sine of an angle in radians.", lambda input: cos(input))
cos: Formula = _function("cos", "The cosine of an angle in radians.", lambda input: -sin(input))
tan = _function(
    "tan", "The tangent of an angle in radians.", lambda result: 1 + result * result, autocast=FLOAT32_ON_GPU
)
asin = _function(
    "asin", "The inverse of the sine.", lambda input: rsqrt(1 - input * input), "arcsin", autocast=FLOAT32_ON_GPU
)
acos = _function(
    "acos", "The inverse of the cosine.", lambda input: -rsqrt(1 - input * input), "arccos", autocast=FLOAT32_ON_GPU
)
atan = _function("atan", "The inverse of the tangent.", lambda input: 1 / (1 + input * input), "arctan")

sinh: Formula = _function("sinh", "The hyperbolic sine.", lambda input: cosh(input), autocast=FLOAT32_ON_GPU)
cosh: Formula = _function("cosh", "The hyperbolic cosine.", lambda input: sinh(input), autocast=FLOAT32_ON_GPU)
tanh = _function("tanh", "The hyperbolic tangent.", lambda result: 1 - result * result, hot=True)
tanh.shown_derivatives(input=lambda aten, grad, result: aten.tanh_backward.default(grad, result))
asinh = _function("asinh", "The inverse of `sinh`.", lambda input: rsqrt(input * input + 1), "arcsinh")
acosh = _function("acosh", "The inverse of `cosh`.", lambda input: 1 / (sqrt(input - 1) * sqrt(input + 1)), "arccosh")
atanh = _function("atanh", "The inverse of `tanh`.", lambda input: 1 / (1 - input * input), "arctanh")

erf = _function("erf", "The error function.", _bell)
erfc = _function("erfc", "`1 - erf(input)`, accurate where that is small.", lambda input: -_bell(input))


@pointwise(FLOATING, aliases=("arctan2",))
def atan2(input: Value, other: Value) -> Value:
    """The angle of the point whose ordinate is `input` and whose abscissa is `other`."""
    return primitive("atan2", input, other)


def _in_own_unit(a: Value, b: Value) -> tuple[Value, Value, Value]:
    """Both over the larger magnitude, so that their squares stay in range, and that unit."""
    larger = maximum(abs(a), abs(b))
    unit = where((larger == 0) | (larger == math.inf), 1, larger)
    return a / unit, b / unit, unit


def _over_squared_radius(grad: Value, own: Value, other: Value) -> Value:
    own, other, unit = _in_own_unit(own, other)
    squared = own * own + other * other
    # A division by zero that `where` hides would still give NaN in the forward mode.
    return where(squared == 0, 0, grad * own / where(squared == 0, 1, squared) / unit)


atan2.derivatives(
    input=lambda grad, input, other: _over_squared_radius(grad, other, input),
    other=lambda grad, input, other: _over_squared_radius(-grad, input, other),
)


@pointwise(FLOATING)
def hypot(input: Value, other: Value) -> Value:
    """The hypotenuse of a right triangle with these legs."""
    return primitive("hypot", input, other)


def _over_radius(grad: Value, own: Value, other: Value) -> Value:
    own, other, _ = _in_own_unit(own, other)
    return own / sqrt(own * own + other * other) * grad


hypot.derivatives(
    input=lambda grad, input, other: _over_radius(grad, input, other),
    other=lambda grad, input, other: _over_radius(grad, other, input),
)


@pointwise(FLOATING)
def deg2rad(input: Value) -> Value:
    """Convert degrees to radians."""
    return input * (math.pi / 180)


deg2rad.derivatives(input=lambda grad: deg2rad(grad))


@pointwise(FLOATING)
def rad2deg(input: Value) -> Value:
    """Convert radians to degrees."""
    return input * (180 / math.pi)


rad2deg.derivatives(input=lambda grad: rad2deg(grad))
