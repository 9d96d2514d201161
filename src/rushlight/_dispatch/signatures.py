"""Reads a function's parameters for the native binder, without the start-up cost of `inspect`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any


class Kind:
    """What the binder accepts for a parameter, in the order of `Kind` in `signature.h`."""

    ANY, TENSOR, TENSORS, OPERAND, NUMBER, INT, INTS, FLOAT, BOOL, TEXT, DTYPE = range(11)


# Any other annotation leaves the argument unchecked.
KINDS = {
    **dict.fromkeys(("Tensor", "Value", "Condition"), Kind.TENSOR),
    **dict.fromkeys(("Number", "Coefficient"), Kind.NUMBER),
    "Sequence[Tensor]": Kind.TENSORS,
    "Operand": Kind.OPERAND,
    "int": Kind.INT,
    "Ints": Kind.INTS,
    "float": Kind.FLOAT,
    "bool": Kind.BOOL,
    "str": Kind.TEXT,
    "DType": Kind.DTYPE,
}
KEYWORD_ALIASES = {
    "input": ("x", "a", "x1", "self"),
    "other": ("x2",),
    "dim": ("axis",),
    "keepdim": ("keepdims",),
    "tensors": ("arrays",),
}
REQUIRED: Any = object()


class Parameter:
    def __init__(self, name: str, annotation: str, default: Any = REQUIRED, is_keyword_only: bool = False) -> None:
        self.name = name
        self.annotation = annotation.removesuffix(" | None")
        self.is_optional = annotation != self.annotation
        self.kind = KINDS.get(self.annotation, Kind.ANY)
        self.default = default
        self.is_required = default is REQUIRED
        self.is_keyword_only = is_keyword_only


def parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    """The parameters in order. `*rest` counts as one parameter, which holds a tuple."""
    code = function.__code__
    count = code.co_argcount + code.co_kwonlyargcount
    names = list(code.co_varnames[:count])
    defaults = dict(zip(reversed(names[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False))
    defaults.update(function.__kwdefaults__ or {})
    annotations = function.__annotations__
    found = [
        Parameter(name, annotations.get(name, ""), defaults.get(name, REQUIRED), at >= code.co_argcount)
        for at, name in enumerate(names)
    ]
    if is_variadic(function):
        found.insert(code.co_argcount, Parameter(code.co_varnames[count], "", ()))
    return found


def running_module() -> str:
    """The name of the module whose top-level code led to this call."""
    frame = sys._getframe(1)
    while frame.f_code.co_name != "<module>" and frame.f_back:
        frame = frame.f_back
    return frame.f_globals.get("__name__", "")


def is_variadic(function: Callable[..., Any]) -> bool:
    return bool(function.__code__.co_flags & 0x04)


class Signature:
    def __init__(self, parameters: list[Parameter], takes_out: bool, variadic: bool, aliases: dict[str, str]) -> None:
        self.parameters = tuple(parameters)
        self.keyword_only = tuple(parameter.name for parameter in parameters if parameter.is_keyword_only)
        self.positional = len(parameters) - len(self.keyword_only)
        self.is_variadic = variadic
        self.takes_early_factor = (
            self.keyword_only in (("alpha",), ("value",)) and parameters[-1].annotation == "Coefficient"
        )
        kinds = [parameter.kind for parameter in parameters[: self.positional]]
        self.gathers = kinds in ([Kind.INTS], [Kind.TENSOR, Kind.INTS])
        own = {parameter.name: at for at, parameter in enumerate(parameters)}
        self.positions = {alias: at for name, at in own.items() for alias in KEYWORD_ALIASES.get(name, ())}
        self.positions |= {alias: own[name] for alias, name in aliases.items()} | own
        if takes_out:
            self.positions["out"] = len(parameters)
