"""Arithmetic on numbers, by C's rules where TorchScript has those: integers wrap, and floats give inf and nan."""

from __future__ import annotations

import cmath
import math
import operator
from collections.abc import Callable
from typing import Any

from ...._core import Tensor
from ...._dispatch.schema_types import NUMBERS
from ...symbols import is_symbolic, sym_float, sym_int, sym_max, sym_min, sym_not, sym_sqrt
from .table import NO_TENSORS, builtin, checked_length

SMALLEST, MODULUS = -(1 << 63), 1 << 64


def _wrapped(value: Any) -> Any:
    if type(value) is int and not SMALLEST <= value < -SMALLEST:
        return (value - SMALLEST) % MODULUS + SMALLEST
    return value


for _name in "eq", "ne", "lt", "le", "gt", "ge", "__and__", "__or__", "__xor__", "neg":
    builtin(_name, NO_TENSORS)(getattr(operator, _name))
builtin("add", NO_TENSORS)(lambda a, b: _wrapped(a + b))
builtin("sub", NO_TENSORS)(lambda a, b: _wrapped(a - b))
builtin("__lshift__", NO_TENSORS)(lambda a, b: _wrapped(a << (b & 63)))
builtin("__rshift__", NO_TENSORS)(lambda a, b: a >> (b & 63))
builtin("__not__")(sym_not)
builtin("__is__")(operator.is_)
builtin("__isnot__")(operator.is_not)
builtin("prim::abs")(abs)
builtin("divmod")(divmod)
builtin("gcd", int)(math.gcd)
builtin("isnan", NUMBERS)(cmath.isnan)
builtin("isinf", NUMBERS)(cmath.isinf)
builtin("isfinite", NUMBERS)(cmath.isfinite)
builtin("angle", NUMBERS)(cmath.phase)
builtin("polar", NUMBERS)(cmath.rect)
builtin("frexp", NUMBERS)(math.frexp)
builtin("modf")(math.modf)
builtin("floor", NUMBERS)(math.floor)
builtin("ceil", NUMBERS)(math.ceil)
builtin("round", NUMBERS)(lambda a: sym_float(round(a)) if is_symbolic(a) or math.isfinite(a) else a)
builtin("__derive_index")(lambda index, start, step: start + index * step)
builtin("__range_length")(lambda start, stop, step: len(range(start, stop, step)))


def _choosing(choose: Callable[..., Any], of_two: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """Of a list, or of two values. An integer beside a float becomes one, and a symbolic size stays symbolic."""
    return lambda *values: (of_two if isinstance(values[0], NUMBERS) else choose)(*values)


builtin("prim::min")(_choosing(min, sym_min))
builtin("prim::max")(_choosing(max, sym_max))


@builtin("mul", NO_TENSORS)
def _multiply(a: Any, b: Any) -> Any:
    if not isinstance(a, NUMBERS) or not isinstance(b, NUMBERS):
        checked_length(len(a) * b if isinstance(b, int) else len(b) * a)
    return _wrapped(a * b)


@builtin("div", NO_TENSORS)
def _divide(a: Any, b: Any) -> Any:
    try:
        return a / b
    except ZeroDivisionError:
        return a * math.copysign(math.inf, b.real)


@builtin("floordiv")
def _floor_divide(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    quotient = _divide(a, b)
    return quotient // 1 if is_symbolic(quotient) or math.isfinite(quotient) else quotient


@builtin("__round_to_zero_floordiv")
def _truncating_divide(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


@builtin("remainder", NO_TENSORS)
def _remainder(a: Any, b: Any) -> Any:
    if not isinstance(a, int | float):
        raise TypeError(f"a {type(a).__name__} has no remainder")
    return a % b if (isinstance(a, int) and isinstance(b, int)) or b else math.nan


@builtin("pow", NO_TENSORS)
def _power(base: Any, exponent: Any) -> Any:
    """Even of integers it is a float."""
    try:
        power = (base if isinstance(base, complex) else sym_float(base)) ** exponent
    except OverflowError:
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf
    is_real = not isinstance(base, complex) and not isinstance(exponent, complex)
    return math.nan if is_real and isinstance(power, complex) else power


@builtin("factorial")
def _factorial(count: int) -> int:
    return _wrapped(math.factorial(min(count, 66)))  # From there on, 2 ** 64 divides it.


# Where Python raises at a pole, the argument and the limit there.
POLES = {
    "log": {0: -math.inf}, "log10": {0: -math.inf}, "log1p": {-1: -math.inf}, "gamma": {0: math.inf},
    "atanh": {1: math.inf, -1: -math.inf},
}  # fmt: skip


def _total(name: str) -> Callable[..., Any]:
    """The function of that name in `math`, which gives inf or nan where that one raises."""
    real, of_complex = sym_sqrt if name == "sqrt" else getattr(math, name), getattr(cmath, name, None)

    def function(*values: Any) -> Any:
        if of_complex and isinstance(values[0], complex):
            return of_complex(*values)
        try:
            return real(*values)
        except OverflowError:
            return math.copysign(math.inf, values[0]) if name in ("sinh", "ldexp") else math.inf
        except ValueError:
            return math.inf if name == "lgamma" else POLES.get(name, {}).get(values[0], math.nan)

    return function


MATH = """
    acos acosh asin asinh atan atan2 atanh copysign cos cosh degrees erf erfc exp expm1 fabs fmod gamma ldexp lgamma
    log10 log1p radians sin sinh sqrt tan tanh
"""
for _name in MATH.split():
    builtin(_name, NO_TENSORS)(_total(_name))
builtin("mathremainder")(_total("remainder"))
_log = _total("log")
builtin("log", NO_TENSORS)(lambda a, base=None: _log(a) if base is None else _divide(_log(a), _log(base)))


def _item(value: Any) -> Any:
    return value.item() if isinstance(value, Tensor) else value


builtin("ScalarImplicit")(_item)
builtin("Float FloatImplicit")(lambda value: sym_float(_item(value)))
builtin("Complex ComplexImplicit")(lambda *parts: complex(*map(_item, parts)))
builtin("Bool")(lambda value: value != 0 if isinstance(value, NUMBERS) else bool(value))
builtin("Int IntImplicit")(lambda value: _wrapped(sym_int(_item(value))))
