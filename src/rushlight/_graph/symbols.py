"""Numbers that record the arithmetic done on them: the sizes that Python reads while a program is captured.

Each passes for an `int`, `float` or `bool` under `isinstance`, so the program takes its usual path. But it is none, so
native code cannot read its value without asking, and whatever asks becomes a *guard*.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, Protocol

from .._base.offering import offered_to_proxies
from .expressions import Applied, Expression


class Owner(Protocol):
    """The capture that a number belongs to."""

    is_running: bool

    def derive(self, function: Callable[..., Any], operands: tuple[Any, ...], made: Symbolic) -> Any: ...
    def fix(self, number: Symbolic, use: str) -> Any: ...
    def as_tensor(self, number: Symbolic) -> Any: ...


class Symbolic:
    """`hint` is its value for the example. One with no running `owner` only describes a size, and records nothing."""

    __slots__ = ("expression", "hint", "owner", "source")
    __array_priority__ = 100
    _is_symbolic = True  # `Size` looks for this.
    kind: type

    def __init__(self, expression: Expression, hint: Any, owner: Owner | None = None) -> None:
        self.expression, self.hint, self.owner = expression, hint, owner
        self.source: Any = None  # How its owner computes it.

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.kind

    def _fixed(self, use: str) -> Any:
        """The value, for a use that the graph cannot follow."""
        return self.owner.fix(self, use) if self.owner and self.owner.is_running else self.hint

    def __bool__(self) -> bool:
        return bool(self._fixed("boolean") if self.kind is bool else self != 0)

    def __int__(self) -> int:
        return int(sym_int(self)._fixed("integer") if self.kind is float else self._fixed("integer"))

    def __float__(self) -> float:
        return float(self._fixed("float"))

    def __hash__(self) -> int:
        return hash(self._fixed("key"))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        import numpy

        return numpy.array(self._fixed("NumPy array"), dtype)

    def __round__(self, digits: int | None = None) -> Any:
        return apply(round, self) if digits is None else apply(round, self, digits)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return apply(operator.floordiv, self, other), apply(operator.mod, self, other)

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return apply(operator.floordiv, other, self), apply(operator.mod, other, self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if hasattr(self.kind, name):
            return getattr(self._fixed("number"), name)
        # Code that is written for `jit.trace` takes a size for a tensor.
        if self.owner and self.owner.is_running and (tensor := self.owner.as_tensor(self)) is not None:
            return getattr(tensor, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __deepcopy__(self, memo: Any) -> Symbolic:
        return self

    def __copy__(self) -> Symbolic:
        return self

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return type(self), (self.expression, self.hint)

    def __format__(self, spec: str) -> str:
        return format(self.hint, spec) if spec else repr(self)

    def __repr__(self) -> str:
        return repr(self.hint if self.owner and self.owner.is_running else self.expression)

    __eq__: Any
    __ne__: Any


class SymInt(Symbolic):
    """An integer, such as a dynamic size, whose value may differ from call to call."""

    __slots__ = ()
    kind = int

    def __index__(self) -> int:
        return int(self._fixed("index"))


class SymFloat(Symbolic):
    """A real number that is computed from such integers."""

    __slots__ = ()
    kind = float


class SymBool(Symbolic):
    """A comparison of such numbers."""

    __slots__ = ()
    kind = bool


_CLASSES = {int: SymInt, float: SymFloat, bool: SymBool}


def is_symbolic(value: Any) -> bool:
    return type(value) in (SymInt, SymFloat, SymBool)


def symbolic(expression: Expression, hint: Any, owner: Owner | None = None) -> Any:
    """The number of the class that suits `hint`."""
    return _CLASSES[hint.__class__](expression, hint, owner)


def hint_of(value: Any) -> Any:
    return value.hint if is_symbolic(value) else value


def expression_of(value: Any) -> Expression:
    return value.expression if is_symbolic(value) else value


# For each, the second operand with which an integer stays as it is, and whether that may also come first.
_NEUTRAL = {operator.add: (0, True), operator.mul: (1, True), operator.sub: (0, False), operator.floordiv: (1, False)}


def apply(function: Callable[..., Any], *operands: Any) -> Any:
    """`function` of numbers, of which some are symbolic."""
    if function in _NEUTRAL:
        neutral, commutes = _NEUTRAL[function]
        for kept, other in (operands, operands[::-1])[: 1 + commutes]:
            if type(kept) is SymInt and type(other) is int and other == neutral:
                return kept
    hint = function(*map(hint_of, operands))
    owners = [each.owner for each in operands if is_symbolic(each) and each.owner]
    running = next((each for each in owners if each.is_running), None)
    if owners and not running:  # The program has kept a size beyond the capture.
        return hint
    made = symbolic(Applied(function, tuple(map(expression_of, operands))), hint)
    return running.derive(function, operands, made) if running else made


def _plain_number(value: Any) -> Any:
    """None for what is no real number. A tensor then gets to do the arithmetic."""
    if type(value) in _CLASSES or is_symbolic(value):
        return value
    if type(value).__module__ == "numpy" and value.ndim == 0:
        value = value.item()
    return next((kind(value) for kind in (int, float) if isinstance(value, kind)), None)


def _binary(function: Callable[..., Any], is_reflected: bool) -> Callable[..., Any]:
    def method(self: Symbolic, other: Any) -> Any:
        if (number := _plain_number(other)) is None:
            return NotImplemented
        return apply(function, number, self) if is_reflected else apply(function, self, number)

    return method


def _unary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self: self if function in _ROUNDINGS and self.kind is int else apply(function, self)


_ROUNDINGS = (math.floor, math.ceil, math.trunc)
for _name in "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and_", "or_", "xor", "lshift", "rshift":
    setattr(Symbolic, f"__{_name.strip('_')}__", _binary(getattr(operator, _name), False))
    setattr(Symbolic, f"__r{_name.strip('_')}__", _binary(getattr(operator, _name), True))
for _name in "eq", "ne", "lt", "le", "gt", "ge":
    setattr(Symbolic, f"__{_name}__", _binary(getattr(operator, _name), False))
for _function in (operator.neg, operator.pos, operator.abs, *_ROUNDINGS):
    setattr(Symbolic, f"__{_function.__name__}__", _unary(_function))


@offered_to_proxies
def sym_float(a: Any) -> Any:
    """`float`, which keeps a symbolic number symbolic."""
    return a if type(a) is SymFloat else apply(sym_float, a) if is_symbolic(a) else float(a)


@offered_to_proxies
def sym_int(a: Any) -> Any:
    """`int`, which keeps a symbolic number symbolic."""
    return math.trunc(a) if is_symbolic(a) else int(a)


@offered_to_proxies
def sym_not(a: Any) -> Any:
    """`not`, without a branch."""
    return apply(sym_not, a) if is_symbolic(a) else not a


@offered_to_proxies
def sym_max(a: Any, b: Any) -> Any:
    """`max`, without a branch."""
    return apply(sym_max, a, b) if is_symbolic(a) or is_symbolic(b) else _like_both(max(a, b), a, b)


@offered_to_proxies
def sym_min(a: Any, b: Any) -> Any:
    """`min`, without a branch."""
    return apply(sym_min, a, b) if is_symbolic(a) or is_symbolic(b) else _like_both(min(a, b), a, b)


def _like_both(chosen: Any, a: Any, b: Any) -> Any:
    """The result's type must not depend on which one is chosen."""
    return float(chosen) if isinstance(a, float) or isinstance(b, float) else chosen


@offered_to_proxies
def sym_ite(b: Any, t: Any, f: Any) -> Any:
    """`t if b else f`, without a branch."""
    return apply(sym_ite, b, t, f) if is_symbolic(b) else t if b else f


def sym_sqrt(a: Any) -> Any:
    """`math.sqrt`, which keeps a symbolic number symbolic."""
    return apply(sym_sqrt, a) if is_symbolic(a) else math.sqrt(a)


def sym_sum(*args: Any) -> Any:
    """The sum of the arguments, or of the one list that holds them."""
    return sum(args[0] if args and isinstance(args[0], list | tuple) else args)


for _public in SymInt, SymFloat, SymBool, sym_float, sym_int, sym_not, sym_max, sym_min, sym_ite, sym_sqrt, sym_sum:
    _public.__module__ = "rushlight"
