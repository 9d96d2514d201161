"""The functions that probability distributions are made of."""

from __future__ import annotations

import math

from ..._formula.definition import FLOATING, Operand, Value, pointwise
from ..._formula.trace import primitive
from ..pointwise.activation import require_floats
from ..pointwise.arithmetic import log
from ..pointwise.complex_numbers import abs
from ..pointwise.elementary import erfc, exp, log1p
from ..pointwise.logic import where

_ROOT_HALF, _ROOT_TAU = math.sqrt(0.5), math.sqrt(math.tau)


@pointwise(FLOATING, inplace=False)
def entr(input: Value) -> Value:
    """`-input * log(input)`: the entropy that a probability adds. It is 0 at zero, and minus infinity below."""
    return where(input < 0, -math.inf, where(input == 0, 0, -input * log(input)))


entr.derivatives(input=lambda grad, input: -grad * (1 + log(input)))


@pointwise(FLOATING, inplace=False)
def xlog1py(input: Operand, other: Operand) -> Value:
    """`input * log1p(other)`, which is 0 where `input` is 0, unless `other` is NaN."""
    require_floats(input)
    return where((input == 0) & (other == other), 0, input * log1p(other))


xlog1py.derivatives(
    input=lambda grad, input, other: xlog1py(grad, where((input == 0) & (other <= -1), 0, other)),
    other=lambda grad, input, other: grad * input / (1 + other),
)


@pointwise(FLOATING, inplace=False)
def erfcx(input: Value) -> Value:
    """`erfc(input) * exp(input ** 2)`, without its underflow."""
    return primitive("erfcx", input)


erfcx.derivatives(input=lambda grad, input, result: 2 * grad * (input * result - 1 / math.sqrt(math.pi)))


@pointwise(FLOATING, inplace=False, aten=lambda aten, input: 0.5 * erfc(input * -_ROOT_HALF))
def ndtr(input: Value) -> Value:
    """The chance that a standard normal number is below the element."""
    return 0.5 * erfc(input * -_ROOT_HALF)


ndtr.derivatives(input=lambda grad, input: grad * exp(-0.5 * input * input) / _ROOT_TAU)


@pointwise(FLOATING, inplace=False)
def log_ndtr(input: Value) -> Value:
    """The logarithm of `ndtr`, accurate in both tails."""
    scaled_tail, log_scale = 0.5 * erfcx(abs(input) * _ROOT_HALF), -0.5 * input * input
    return where(input < 0, log(scaled_tail) + log_scale, log1p(-scaled_tail * exp(log_scale)))


def _log_ndtr_gradient(grad: Value, input: Value, result: Value) -> Value:
    # Below zero the density and the probability underflow together, so their common factor is left out.
    below = 2 / erfcx(where(input < 0, input, 0) * -_ROOT_HALF)
    return grad * where(input < 0, below, exp(where(input < 0, 0, -0.5 * input * input - result))) / _ROOT_TAU


log_ndtr.derivatives(input=_log_ndtr_gradient)


@pointwise(FLOATING, inplace=False)
def ndtri(input: Value) -> Value:
    """The inverse of `ndtr`."""
    return math.sqrt(2) * (2 * input - 1) * primitive("erfinv_ratio", -log(4 * input * (1 - input)))


ndtri.derivatives(input=lambda grad, result: grad * exp(0.5 * result * result) * _ROOT_TAU)


@pointwise(FLOATING, inplace=False)
def zeta(input: Operand, other: Operand) -> Value:
    """Hurwitz's zeta function: the sum of `(other + k) ** -input` over k = 0, 1, 2 and so on."""
    return primitive("zeta", input, other)


zeta.derivatives(other=lambda grad, input, other: -grad * input * zeta(input + 1, other))
