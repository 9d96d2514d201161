"""Rounding, and division with a remainder."""

from __future__ import annotations

from typing import Any

from ..._formula.definition import FLOATING, ON_NUMBERS, Coefficient, Operand, Value, pointwise
from ..._formula.primitives import BOOL, FLOAT, INT
from ..._formula.trace import kind_of, literal, primitive
from .complex_numbers import flat
from .logic import where


def _to_whole(name: str, input: Value) -> Value:
    return input if kind_of(input) == INT else primitive(name, input)


@pointwise()
def floor(input: Value) -> Value:
    """Round down."""
    return _to_whole("floor", input)


@pointwise()
def ceil(input: Value) -> Value:
    """Round up."""
    return _to_whole("ceil", input)


@pointwise(aliases=("fix",))
def trunc(input: Value) -> Value:
    """Round toward zero."""
    return _to_whole("trunc", input)


@pointwise()
def round(input: Value, *, decimals: Coefficient = 0) -> Value:
    """Round to `decimals` places, with halves going to the even neighbour."""
    if literal(decimals) == 0:
        return _to_whole("round", input)
    scale = primitive("pow", 10, primitive("abs", decimals))
    return where(decimals < 0, primitive("round", input / scale) * scale, primitive("round", input * scale) / scale)


for _step in floor, ceil, trunc, round:
    _step.derivatives(input=lambda grad: flat(grad))


@pointwise()
def frac(input: Value) -> Value:
    """What rounding toward zero would drop."""
    return input - primitive("trunc", input)


frac.derivatives(input=lambda grad: grad)


@pointwise()
def fmod(input: Value, other: Operand) -> Value:
    """The remainder of a division, with the sign of `input`."""
    return (
        primitive("fmod", input, other) if kind_of(input) == FLOAT else input - truncating_divide(input, other) * other
    )


fmod.derivatives(input=lambda grad: grad, other=lambda grad, input, other: -grad * truncating_divide(input, other))


def _crosses_zero(rest: Value, divisor: Value) -> Value:
    return (rest != 0) & ((rest < 0) ^ (divisor < 0))


def _floor_in_onnx(g: Any, input: Operand, other: Operand) -> Any:
    """For sizes, which are far from overflowing."""
    return g.Div(input - input % other, other) if g.is_number(input) and g.is_number(other) else NotImplemented


@pointwise(hot=INT, symbol="mod", onnx={INT: "Mod"})
def remainder(input: Operand, other: Operand) -> Value:
    """The remainder of a division, with the sign of `other`, as Python's `%` gives."""
    rest = fmod(input, other)
    return where(_crosses_zero(rest, other), rest + other, rest)


remainder.derivatives(input=lambda grad: grad, other=lambda grad, input, other: -grad * floor_divide(input, other))


@pointwise(
    ON_NUMBERS, public=False, aten=lambda aten, input, other: aten.div.Tensor_mode(input, other, rounding_mode="trunc")
)
def truncating_divide(input: Operand, other: Operand) -> Value:
    """Divide, and round toward zero."""
    return primitive("quotient", input, other) if kind_of(input) in (BOOL, INT) else primitive("trunc", input / other)


@pointwise(ON_NUMBERS, hot=INT, symbol="floordiv", onnx={INT: _floor_in_onnx})
def floor_divide(input: Operand, other: Operand) -> Value:
    """Divide and round down, as Python's `//` does."""
    rest = fmod(input, other)
    if kind_of(input) != FLOAT:
        return truncating_divide(input, other) - _crosses_zero(rest, other)
    # Going by the exact remainder gives 1 // 0.1 == 9, where rounding the quotient would give 10.
    whole = primitive("round", (input - rest) / other) - _crosses_zero(rest, other)
    return where(other == 0, input / other, where(whole == 0, primitive("copysign", 0, input / other), whole))


for _step in truncating_divide, floor_divide:
    _step.derivatives(input=lambda grad: flat(grad), other=lambda grad: flat(grad))


@pointwise(FLOATING)
def copysign(input: Value, other: Operand) -> Value:
    """The magnitude of `input` with the sign of `other`."""
    return primitive("copysign", input, other)


copysign.derivatives(
    input=lambda grad, input, result: where(input == 0, 0, where((input < 0) ^ (result < 0), -grad, grad)),
    other=lambda grad: flat(grad),
)
