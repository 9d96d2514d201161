"""Python makes `int`, `float`, `len` and `math` give real numbers. These take their place where one is not known."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..._core import Tensor
from ..symbols import apply, is_symbolic
from ..torchscript.types import FLOAT, INT, Type
from .body import ARITHMETIC
from .unknowns import Unknown, UnknownTensor


class _Conversion(type):
    """The class of a class that serves as `int` or `float` does, in `isinstance` too."""

    _plain: type
    _type: Type

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        if len(arguments) == 1 and type(tensor := arguments[0]) is UnknownTensor:
            return tensor._compute(f"{cls._type}({{}})", cls._type)
        if len(arguments) == 1 and isinstance(arguments[0], Tensor):
            arguments = (arguments[0].item(),)
        if len(arguments) == 1 and is_symbolic(number := arguments[0]):
            return number.owner.values.compute(f"{cls._type}({{}})", cls._type, number)
        return cls._plain(*arguments, **keywords)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls._plain)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, cls._plain)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls._plain, name)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls._plain

    def __hash__(cls) -> int:
        return hash(cls._plain)


def _len(value: Any) -> Any:
    return value._length() if isinstance(value, Unknown) else len(value)


def _symbolic(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*numbers: Any) -> Any:
        if not any(map(is_symbolic, numbers)):
            return function(*numbers)
        if function is math.log and len(numbers) == 2:
            return call(numbers[0]) / call(numbers[1])
        return apply(function, *numbers)

    return call


FUNCTIONS = {name: _symbolic(getattr(math, name)) for name in ARITHMETIC if hasattr(math, name)}
MATH = type(math)("math")
vars(MATH).update(vars(math), **FUNCTIONS)
BUILTINS = {
    "int": _Conversion("int", (), {"_plain": int, "_type": INT}),
    "float": _Conversion("float", (), {"_plain": float, "_type": FLOAT}),
    "len": _len,
}
_BY_ID = {id(math): MATH, **{id(getattr(math, name)): each for name, each in FUNCTIONS.items()}}


@contextmanager
def shadowed(namespace: dict[str, Any]) -> Iterator[None]:
    """For the globals of one Python module. Other threads get them too, and they treat any other argument as ever."""
    replaced = {name: each for name, each in namespace.items() if id(each) in _BY_ID}
    added = BUILTINS.keys() - namespace.keys()
    try:
        namespace.update({name: _BY_ID[id(each)] for name, each in replaced.items()})
        namespace.update({name: BUILTINS[name] for name in added})
        yield
    finally:
        namespace.update(replaced)
        for name in added:
            namespace.pop(name, None)
