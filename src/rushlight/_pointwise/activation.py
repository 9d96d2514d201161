"""The element-wise functions that neural networks put between their layers."""

from __future__ import annotations

from .._formula.definition import FLOATING, Value, pointwise
from .comparison import maximum
from .complex_numbers import conj
from .elementary import exp
from .logic import where


@pointwise(FLOATING, hot=True)
def sigmoid(input: Value) -> Value:
    """Squash each element into (0, 1)."""
    return 1 / (1 + exp(-input))


sigmoid.derivatives(input=lambda grad, result: grad * conj(result * (1 - result)))


@pointwise(hot=True)
def relu(input: Value) -> Value:
    """Replace negative elements by zero."""
    return maximum(input, 0)


relu.derivatives(input=lambda grad, result: where(result <= 0, 0, grad))
