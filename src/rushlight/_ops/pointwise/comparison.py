"""Comparisons, and the operators that choose by comparing."""

from __future__ import annotations

import math
from typing import Any

from ..._dispatch.rules import DEQUANTIZES, REQUANTIZES
from ..._formula.definition import BOOLEAN, Operand, Value, pointwise
from ..._formula.primitives import COMPLEX, FLOAT
from ..._formula.trace import kind_of, primitive
from .complex_numbers import abs, imag, real
from .logic import where


@pointwise(BOOLEAN, symbol="eq", quantized=DEQUANTIZES)
def eq(input: Value, other: Operand) -> Value:
    """True where the elements are equal."""
    return input == other


@pointwise(BOOLEAN, symbol="ne", aliases=("not_equal",), quantized=DEQUANTIZES)
def ne(input: Value, other: Operand) -> Value:
    """True where the elements differ."""
    return input != other


@pointwise(BOOLEAN, symbol="lt", aliases=("less",), quantized=DEQUANTIZES)
def lt(input: Value, other: Operand) -> Value:
    """True where `input` is below `other`."""
    return input < other


@pointwise(BOOLEAN, symbol="le", aliases=("less_equal",), quantized=DEQUANTIZES)
def le(input: Value, other: Operand) -> Value:
    """True where `input` is at most `other`."""
    return input <= other


@pointwise(BOOLEAN, symbol="gt", aliases=("greater",), quantized=DEQUANTIZES)
def gt(input: Value, other: Operand) -> Value:
    """True where `input` is above `other`."""
    return input > other


@pointwise(BOOLEAN, symbol="ge", aliases=("greater_equal",), quantized=DEQUANTIZES)
def ge(input: Value, other: Operand) -> Value:
    """True where `input` is at least `other`."""
    return input >= other


@pointwise(BOOLEAN, inplace=False)
def isnan(input: Value) -> Value:
    """True where the element is not a number."""
    return input != input


@pointwise(BOOLEAN, inplace=False)
def isinf(input: Value) -> Value:
    """True where the element, or a part of it, is infinite."""
    if kind_of(input) == COMPLEX:
        # The parts are still of a complex type, whose `abs` is slow.
        x, y = real(input), imag(input)
        return (x == math.inf) | (x == -math.inf) | (y == math.inf) | (y == -math.inf)
    return abs(input) == math.inf if kind_of(input) == FLOAT else input != input


@pointwise(BOOLEAN, inplace=False, aten=True)
def isfinite(input: Value) -> Value:
    """True where the element is neither infinite nor NaN."""
    return input - input == 0


@pointwise(BOOLEAN, inplace=False)
def isposinf(input: Value) -> Value:
    """True where the element is positive infinity."""
    return isinf(input) & (input > 0)


@pointwise(BOOLEAN, inplace=False)
def isneginf(input: Value) -> Value:
    """True where the element is negative infinity."""
    return isinf(input) & (input < 0)


@pointwise(BOOLEAN, inplace=False)
def signbit(input: Value) -> Value:
    """True where the sign bit is set, as it is in negative zero."""
    return (primitive("copysign", 1, input) if kind_of(input) == FLOAT else input) < 0


def _share(grad: Value, wins: Value, ties: Value) -> Value:
    return where(ties, grad * 0.5, where(wins, grad, 0))


def _clamp_in_onnx(g: Any, input: Value, min: Operand, max: Operand) -> Any:
    is_plain = g.is_static(min, max) and min == min and max == max
    return g.Clip(input, min, max) if is_plain else NotImplemented


@pointwise(inplace=False, quantized=REQUANTIZES)
def maximum(input: Value, other: Value) -> Value:
    """The larger element of each pair. NaN wins."""
    return primitive("maximum", input, other)


maximum.derivatives(
    input=lambda grad, input, other: _share(grad, ~(input < other), input == other),
    other=lambda grad, input, other: _share(grad, ~(other < input), input == other),
)


@pointwise(inplace=False, quantized=REQUANTIZES)
def minimum(input: Value, other: Value) -> Value:
    """The smaller element of each pair. NaN wins."""
    return primitive("minimum", input, other)


minimum.derivatives(
    input=lambda grad, input, other: _share(grad, ~(input > other), input == other),
    other=lambda grad, input, other: _share(grad, ~(other > input), input == other),
)


@pointwise(inplace=False)
def fmax(input: Value, other: Value) -> Value:
    """The larger element of each pair. NaN loses."""
    return where((input >= other) | isnan(other), input, other)


fmax.derivatives(
    input=lambda grad, input, other: where((input >= other) | isnan(other), grad, 0),
    other=lambda grad, input, other: where((input >= other) | isnan(other), 0, grad),
)


@pointwise(inplace=False)
def fmin(input: Value, other: Value) -> Value:
    """The smaller element of each pair. NaN loses."""
    return where((input <= other) | isnan(other), input, other)


fmin.derivatives(
    input=lambda grad, input, other: where((input <= other) | isnan(other), grad, 0),
    other=lambda grad, input, other: where((input <= other) | isnan(other), 0, grad),
)


@pointwise(hot=True, aliases=("clip",), quantized=REQUANTIZES, onnx=_clamp_in_onnx)
def clamp(input: Value, min: Operand | None = None, max: Operand | None = None) -> Value:
    """Bring each element into the range from `min` to `max`. Where the bounds cross, `max` wins."""
    if min is None and max is None:
        raise RuntimeError("at least one of min and max must be given")
    raised = input if min is None else maximum(input, min)
    return raised if max is None else minimum(raised, max)


def _clamp_gradient(grad: Value, input: Value, min: Operand, max: Operand) -> Value:
    grad = grad if min is None else where(input >= min, grad, 0)
    return grad if max is None else where(input <= max, grad, 0)


def _lower_bound_gradient(grad: Value, input: Value, min: Operand, max: Operand) -> Value:
    if min is None:
        return 0
    return where(input < min if max is None else (input < min) & (min < max), grad, 0)


def _upper_bound_gradient(grad: Value, input: Value, min: Operand, max: Operand) -> Value:
    if max is None:
        return 0
    return where(input > max if min is None else (input > max) | (max < min), grad, 0)


clamp.derivatives(input=_clamp_gradient, min=_lower_bound_gradient, max=_upper_bound_gradient)


@pointwise()
def clamp_min(input: Value, min: Operand) -> Value:
    """Raise the elements that are below `min` to it."""
    return maximum(input, min)


clamp_min.derivatives(
    input=lambda grad, input, min: where(input >= min, grad, 0),
    min=lambda grad, input, min: where(input < min, grad, 0),
)


@pointwise()
def clamp_max(input: Value, max: Operand) -> Value:
    """Lower the elements that are above `max` to it."""
    return minimum(input, max)


clamp_max.derivatives(
    input=lambda grad, input, max: where(input <= max, grad, 0),
    max=lambda grad, input, max: where(input > max, grad, 0),
)
