"""Selection, and logical and bitwise operators."""

from __future__ import annotations

from ..._formula.definition import BOOLEAN, Condition, Operand, Value, pointwise
from ..._formula.trace import primitive


@pointwise(public=False)
def where(condition: Condition, input: Operand, other: Operand) -> Value:
    """Take `input` where `condition` holds, and `other` elsewhere."""
    return primitive("where", condition, input, other)


where.derivatives(
    condition=None,
    input=lambda grad, condition: where(condition, grad, 0),
    other=lambda grad, condition: where(condition, 0, grad),
)


@pointwise(BOOLEAN)
def logical_not(input: Value) -> Value:
    """True where the element is zero."""
    return input == 0


@pointwise(BOOLEAN)
def logical_and(input: Value, other: Value) -> Value:
    """True where neither element is zero."""
    return (input != 0) & (other != 0)


@pointwise(BOOLEAN)
def logical_or(input: Value, other: Value) -> Value:
    """True where at least one element is not zero."""
    return (input != 0) | (other != 0)


@pointwise(BOOLEAN)
def logical_xor(input: Value, other: Value) -> Value:
    """True where just one of the elements is zero."""
    return (input != 0) ^ (other != 0)


@pointwise()
def bitwise_not(input: Value) -> Value:
    """Flip every bit, or negate a bool."""
    return ~input


@pointwise(symbol="and")
def bitwise_and(input: Operand, other: Operand) -> Value:
    """The bits that are set in both elements."""
    return input & other


@pointwise(symbol="or")
def bitwise_or(input: Operand, other: Operand) -> Value:
    """The bits that are set in either element."""
    return input | other


@pointwise(symbol="xor")
def bitwise_xor(input: Operand, other: Operand) -> Value:
    """The bits in which the elements differ."""
    return input ^ other


@pointwise(symbol="lshift")
def bitwise_left_shift(input: Operand, other: Operand) -> Value:
    """Move the bits up by `other` places."""
    return primitive("shift_left", input, other)


@pointwise(symbol="rshift")
def bitwise_right_shift(input: Operand, other: Operand) -> Value:
    """Move the bits down by `other` places, keeping the sign."""
    return primitive("shift_right", input, other)
