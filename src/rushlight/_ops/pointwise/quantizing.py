"""The formulas between real numbers and the integers of quantized tensors."""

from __future__ import annotations

from ..._formula.definition import FLOATING, Coefficient, Operand, Value, pointwise
from .comparison import maximum, minimum
from .rounding import round


@pointwise(FLOATING, hot=True, public=False, inplace=False)
def nearest_step(input: Value, density: Operand, zero_point: Operand, least: Coefficient, most: Coefficient) -> Value:
    """The whole number from `least` to `most` that is nearest to `input * density + zero_point`."""
    return minimum(maximum(round(input * density + zero_point), least), most)


@pointwise(FLOATING, hot=True, public=False, inplace=False)
def value_of_step(input: Value, scale: Operand, zero_point: Operand) -> Value:
    """The real number that an integer stands for."""
    return (input - zero_point) * scale
