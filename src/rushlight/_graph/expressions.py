"""Arithmetic on sizes that are not yet known, as trees, and interval analysis of it.

An expression is a number, a `Symbol`, or an `Applied` function of expressions.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

Expression = Any
Interval = tuple[float, float]
ANYTHING: Interval = (-math.inf, math.inf)


class Symbol:
    """An unknown between `low` and `high`. Those called `s…` are sizes of inputs, and `u…` are found on the way."""

    __slots__ = ("high", "low", "name")

    def __init__(self, name: str, low: float = 0, high: float = math.inf) -> None:
        self.name, self.low, self.high = name, low, high

    def __repr__(self) -> str:
        return self.name


class Applied(NamedTuple):
    """`function` is the target of the node that computes it, such as `operator.mul` or `sym_max`."""

    function: Callable[..., Any]
    operands: tuple[Expression, ...]

    def __repr__(self) -> str:
        name = self.function.__name__
        if name not in _SIGNS:
            return f"{name.removeprefix('sym_')}({', '.join(map(repr, self.operands))})"
        sign, strength = _SIGNS[name]
        left, right = self.operands
        return f"{_bracketed(left, strength)}{sign}{_bracketed(right, strength + 1)}"


# Each with how tightly it binds.
_SIGNS = {
    "eq": (" == ", 0), "ne": (" != ", 0), "lt": (" < ", 0), "le": (" <= ", 0), "gt": (" > ", 0), "ge": (" >= ", 0),
    "or_": (" | ", 1), "and_": (" & ", 2), "add": (" + ", 3), "sub": (" - ", 3),
    "mul": ("*", 4), "truediv": ("/", 4), "floordiv": ("//", 4), "mod": ("%", 4), "pow": ("**", 5),
}  # fmt: skip


def _bracketed(expression: Expression, strength: int) -> str:
    is_loose = isinstance(expression, Applied) and _SIGNS.get(expression.function.__name__, ("", 9))[1] < strength
    return f"({expression!r})" if is_loose else repr(expression)


def evaluate(expression: Expression, values: Mapping[Symbol, Any]) -> Any:
    if isinstance(expression, Applied):
        return expression.function(*(evaluate(each, values) for each in expression.operands))
    return values[expression] if isinstance(expression, Symbol) else expression


def symbols_in(expression: Expression) -> Iterator[Symbol]:
    if isinstance(expression, Applied):
        for each in expression.operands:
            yield from symbols_in(each)
    elif isinstance(expression, Symbol):
        yield expression


def interval_of(expression: Expression, least_size: int = 0) -> Interval:
    """Bounds on its value, with 0 and 1 for False and True, if no input's size is below `least_size`."""
    if isinstance(expression, Symbol):
        return max(expression.low, least_size) if expression.name[0] == "s" else expression.low, expression.high
    if not isinstance(expression, Applied):
        return expression, expression
    name, operands = expression.function.__name__, expression.operands
    if name in _WITH_ITSELF and operands[0] == operands[1]:
        return _WITH_ITSELF[name], _WITH_ITSELF[name]
    rule = _INTERVAL_RULES.get(name)
    return rule(*(interval_of(each, least_size) for each in operands)) if rule else ANYTHING


def _at_corners(function: Callable[..., float]) -> Callable[..., Interval]:
    """For a function that is monotonic in each argument."""

    def bounds(*intervals: Interval) -> Interval:
        values = [function(*corner) for corner in product(*intervals)]
        return ANYTHING if any(each != each for each in values) else (min(values), max(values))

    return bounds


def _rounding(function: Callable[[float], int]) -> Callable[..., Interval]:
    return _at_corners(lambda value: function(value) if math.isfinite(value) else value)


def _quotient(a: Interval, b: Interval) -> Interval:
    return ANYTHING if b[0] <= 0 <= b[1] else _at_corners(operator.truediv)(a, b)


def _equal(a: Interval, b: Interval) -> Interval:
    return a[0] == a[1] == b[0] == b[1], a[0] <= b[1] and b[0] <= a[1]


def _negated(a: Interval) -> Interval:
    return not a[1], not a[0]


_WITH_ITSELF = {"eq": 1, "le": 1, "ge": 1, "ne": 0, "lt": 0, "gt": 0, "sub": 0}
_INTERVAL_RULES: dict[str, Callable[..., Interval]] = {
    **{name: _at_corners(getattr(operator, name)) for name in ("add", "sub", "neg", "lt", "le", "gt", "ge")},
    "mul": _at_corners(lambda a, b: a * b if a and b else 0),
    "truediv": _quotient,
    "floordiv": lambda a, b: _rounding(math.floor)(_quotient(a, b)),
    "mod": lambda a, b: (0, b[1]) if b[0] > 0 else ANYTHING,
    "eq": _equal,
    "ne": lambda a, b: _negated(_equal(a, b)),
    "sym_not": _negated,
    "sym_max": _at_corners(max),
    "sym_min": _at_corners(min),
    "sym_float": lambda a: a,
    **{each.__name__: _rounding(each) for each in (math.floor, math.ceil, math.trunc)},
}
