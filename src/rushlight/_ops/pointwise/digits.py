"""Operators on the special values and the binary exponents of floats, and on the factors of integers."""

from __future__ import annotations

import math

from ..._formula.definition import FLOATING, Coefficient, Value, pointwise
from ..._formula.primitives import COMPLEX
from ..._formula.trace import kind_of, primitive
from .comparison import clamp
from .complex_numbers import abs, conj
from .elementary import exp2
from .logic import where
from .rounding import trunc, truncating_divide


@pointwise(hot=True, public=False, inplace=False)
def made_finite(input: Value, nan: Coefficient, high: Coefficient, low: Coefficient) -> Value:
    """Replace NaN and the two infinities."""
    return where(input != input, nan, where(input == math.inf, high, where(input == -math.inf, low, input)))


@pointwise(FLOATING)
def ldexp(input: Value, other: Value) -> Value:
    """`input * 2 ** other`, even where the power alone would overflow."""
    if kind_of(input) == COMPLEX:
        return input * exp2(other)
    whole = trunc(clamp(other, -4096, 4096))
    return primitive("ldexp", input * exp2(where(abs(other) < math.inf, other - trunc(other), other)), whole)


ldexp.derivatives(
    input=lambda grad, other: ldexp(grad, conj(other)), other=lambda grad, result: grad * conj(result) * math.log(2)
)


@pointwise()
def gcd(input: Value, other: Value) -> Value:
    """The greatest common divisor of two integers. That of two zeros is 0."""
    return primitive("gcd", input, other)


@pointwise()
def lcm(input: Value, other: Value) -> Value:
    """The least common multiple of two integers, or 0 if either is 0."""
    divisor = gcd(input, other)
    return abs(truncating_divide(input, where(divisor == 0, 1, divisor))) * abs(other)


# Their in-place forms are functions as well as methods.
ldexp.options["function"] = gcd.options["function"] = lcm.options["function"] = True
