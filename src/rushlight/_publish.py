"""Turns definitions into the public surface: functions of the package, and methods and operators of `Tensor`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from . import _core
from ._core import Tensor
from ._operator import DEFINED

if TYPE_CHECKING:
    from ._core import Operator

Function = TypeVar("Function", bound=Callable[..., Any])
UNREFLECTED = {"eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "invert", "pos"}


def method(function: Function) -> Function:
    """Make a plain function a method of `Tensor`."""
    setattr(Tensor, function.__name__, function)
    return function


def attribute(getter: Function) -> Function:
    """Make a function a read-only property of `Tensor`."""
    setattr(Tensor, getter.__name__, property(getter))
    return getter


def attach(name: str, op: Operator[Any], is_symbol: bool = False, is_reflected: bool = False) -> None:
    """Make an operator a method of `Tensor`."""
    bound = _core.make_method(op, is_symbol, is_reflected)
    vars(bound).update(vars(op), __name__=name, __qualname__=f"Tensor.{name}", __module__="rushlight", _operator=op)
    setattr(Tensor, name, bound)


def public_functions() -> Iterator[tuple[str, Operator[Any]]]:
    """Attach the methods of the operators under `_ops` and `_pointwise`, and yield their functions."""
    for op in DEFINED:
        options, code = op._definition.options, op._definition.function.__code__
        name = op.__name__
        is_private = name.startswith("_") and not name.endswith("__")
        if (
            is_private
            or not options.get("public", True)
            or not op.__module__.startswith(("rushlight._ops", "rushlight._pointwise"))
        ):
            continue
        is_inplace = name.endswith("_") and not name.endswith("__")
        names = [name, *(f"{alias}_" if is_inplace else alias for alias in options.get("aliases", ()))]
        if code.co_varnames[:1] == ("input",) and options.get("method", True):
            for each in names:
                attach(each, op)
        if symbol := options.get("symbol"):
            if not is_inplace:
                attach(f"__{symbol}__", op, True)
            if symbol not in UNREFLECTED:
                attach(f"__{'i' if is_inplace else 'r'}{symbol}__", op, True, not is_inplace)
        # As in PyTorch, only the in-place operators on one tensor are also functions.
        is_unary = options.get("is_elementwise") and not {"other", "src"} & set(code.co_varnames)
        if options.get("function", True) and not name.endswith("__") and (is_unary or not is_inplace):
            op.__module__ = "rushlight"
            yield from ((each, op) for each in names)
