"""Sums and products that involve logarithms, without their overflows and their products of zero and infinity."""

from __future__ import annotations

import math

from ..._formula.definition import FLOATING, Coefficient, Operand, Value, pointwise
from ..._formula.primitives import COMPLEX
from ..._formula.trace import kind_of
from .activation import require_floats, sigmoid
from .arithmetic import log
from .comparison import maximum, minimum
from .complex_numbers import abs, conj, real
from .elementary import exp, exp2, log1p
from .logic import where


def _larger_and_gap(input: Value, other: Value) -> tuple[Value, Value]:
    """The one with the larger real part, and the other's difference from it, which is 0 for equal infinities."""
    if kind_of(input) == COMPLEX:
        lead = real(input) - real(other)
        larger, smaller = where(lead == abs(lead), input, other), where(lead == abs(lead), other, input)
    else:
        larger, smaller = maximum(input, other), minimum(input, other)
    return larger, where(input == other, 0, smaller - larger)


@pointwise(inplace=False)
def logaddexp(input: Value, other: Value) -> Value:
    """`log(exp(input) + exp(other))`, without its overflow."""
    larger, gap = _larger_and_gap(input, other)
    return larger + log1p(exp(gap))


logaddexp.derivatives(
    input=lambda grad, input, other: grad * conj(sigmoid(input - other)),
    other=lambda grad, input, other: grad * conj(sigmoid(other - input)),
)


@pointwise(inplace=False)
def logaddexp2(input: Value, other: Value) -> Value:
    """`log2(2 ** input + 2 ** other)`, without its overflow."""
    require_floats(input)
    larger, gap = _larger_and_gap(input, other)
    return larger + log1p(exp2(gap)) / math.log(2)


logaddexp2.derivatives(
    input=lambda grad, input, other: grad / (1 + exp2(other - input)),
    other=lambda grad, input, other: grad / (1 + exp2(input - other)),
)


@pointwise(FLOATING)
def logit(input: Value, eps: Coefficient | None = None) -> Value:
    """The inverse of `sigmoid`. With `eps`, the input is first brought that far inside the range from 0 to 1."""
    require_floats(input)
    if eps is not None:
        input = where(input < eps, eps, minimum(input, 1 - eps))
    return log(input / (1 - input))


def _logit_gradient(grad: Value, input: Value, eps: Coefficient) -> Value:
    if eps is None:
        return where((input < 0) | (input > 1), math.nan, grad / (input * (1 - input)))
    is_clamped = (input < eps) | (input > 1 - eps)
    return where(is_clamped, 0, grad / where(is_clamped, 1, input * (1 - input)))


logit.derivatives(input=_logit_gradient)


@pointwise(FLOATING)
def xlogy(input: Operand, other: Operand) -> Value:
    """`input * log(other)`, which is 0 where `input` is 0, unless `other` is NaN."""
    require_floats(input)
    return where((input == 0) & (other == other), 0, input * log(other))


xlogy.derivatives(
    input=lambda grad, input, other: xlogy(grad, where((input == 0) & (other <= 0), 1, other)),
    other=lambda grad, input, other: grad * input / other,
)
# Its in-place form is a function as well as a method.
xlogy.options["function"] = True
