"""Parses an operator's schema, such as `aten::add_.Tensor(Tensor(a!) self, Tensor other, *, Scalar alpha=1) -> ...`."""

from __future__ import annotations

import re
from ast import literal_eval
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _dtypes, _layouts
from .._core import Tensor, UntypedStorage
from .._devices.device import device
from .._random import Generator

_ARGUMENT = re.compile(
    r"(?P<base>[\w.]+)(?:\((?P<alias>[^)]*)\))?(?P<rest>[^ (]*)(?:\((?P<outer>[^)]*)\))?(?P<last>\??)"
    r"(?: +(?P<name>\w+)(?: *= *(?P<default>.+))?)?",
    re.DOTALL,
)
# A schema spells these defaults by number or by name.
_NAMED_DEFAULTS = {
    **{("MemoryFormat", each): _layouts.contiguous_format for each in ("0", "contiguous_format")},
    **{("ScalarType", each): _dtypes.int64 for each in ("4", "long")},
    ("ScalarType", "6"): _dtypes.float32,
    ("Layout", "0"): _layouts.strided,
    ("int", "Mean"): 1,
}
_NUMBERS = (bool, int, float, complex)
# By a schema's type, the Python types of its values. Any other takes anything.
_PYTHON_TYPES: dict[str, type | tuple[type, ...]] = {
    "Tensor": Tensor, "Scalar": _NUMBERS, "int": int, "SymInt": int, "float": (int, float), "bool": bool, "str": str,
    "ScalarType": _dtypes.dtype, "Layout": _layouts.layout, "MemoryFormat": _layouts.memory_format,
    "Device": (device, str, int), "Generator": Generator, "Storage": UntypedStorage,
}  # fmt: skip
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {"float": float, "Device": device}


class Mismatch(TypeError, RuntimeError):
    """Arguments do not fit a schema. Programs expect either type."""


class AliasInfo(NamedTuple):
    """Tensors whose sets have a name in common may share memory."""

    is_write: bool
    before_set: frozenset[str]
    after_set: frozenset[str]


class Type(str):
    """A type, as a schema spells it."""

    @property
    def length(self) -> int | None:
        """How often one number is repeated, where it stands for a list."""
        digits = re.search(r"\[(\d+)\]", self)
        return int(digits[1]) if digits else None

    def convert(self, value: Any) -> Any:
        """The value as handlers expect it, with lists for sequences."""
        if self.endswith("?"):
            return None if value is None else Type(self[:-1]).convert(value)
        if self.endswith("]"):
            element = Type(self.rpartition("[")[0])
            if isinstance(value, tuple | list):
                return [element.convert(each) for each in value]
            if self.length:
                return [element.convert(value)] * self.length
        elif self in ("int", "SymInt") and not isinstance(value, Tensor | bool) and hasattr(value, "__index__"):
            return value.__index__()
        elif isinstance(value, _PYTHON_TYPES.get(self, object)):
            return _CONVERSIONS[self](value) if self in _CONVERSIONS else value
        raise Mismatch(f"expected {self}, got {type(value).__name__}")


class Argument:
    """A parameter or a result."""

    def __init__(self, text: str, kwarg_only: bool = False) -> None:
        if not (parts := _ARGUMENT.fullmatch(text.strip())):
            raise RuntimeError(f"cannot read {text.strip()!r} in a schema")
        self.name, self.kwarg_only = parts["name"] or "", kwarg_only
        self.type = self.real_type = Type(parts["base"] + parts["rest"].replace("!", "") + parts["last"])
        self.N = self.type.length
        alias = parts["alias"] or parts["outer"] or ("!" if "!" in parts["rest"] else None)
        self.alias_info = None if alias is None else _alias_info(alias)
        self._has_default = parts["default"] is not None
        self.default_value = self._read_default(parts["base"], parts["default"]) if self._has_default else None

    def _read_default(self, base: str, text: str) -> Any:
        value = _NAMED_DEFAULTS[base, text] if (base, text) in _NAMED_DEFAULTS else literal_eval(text)
        return [value] * self.N if self.N and isinstance(value, int) else value

    def has_default_value(self) -> bool:
        return self._has_default

    @property
    def is_write(self) -> bool:
        return bool(self.alias_info and self.alias_info.is_write)

    @property
    def is_out(self) -> bool:
        return self.kwarg_only and self.is_write

    def is_default(self, value: Any) -> bool:
        return self._has_default and not isinstance(value, Tensor) and bool(value == self.default_value)

    def __repr__(self) -> str:
        return f"{self.type} {self.name}".strip()


def _alias_info(text: str) -> AliasInfo:
    before, _, after = (frozenset(re.findall(r"\w+|\*", each)) for each in text.partition("->"))
    return AliasInfo("!" in text, before, after or before)


def _split(text: str) -> list[str]:
    """At the commas outside brackets and quotes."""
    return [each for each in re.findall(r"""(?:"[^"]*"|'[^']*'|\[[^\]]*\]|\([^)]*\)|[^,])+""", text) if each.strip()]


class FunctionSchema:
    """An operator's name, parameters and results."""

    def __init__(self, text: str) -> None:
        parts = re.fullmatch(r"\s*([\w:]+)(?:\.(\w+))?\s*\((.*)\)\s*->\s*([A-Za-z(.].*?)\s*", text, re.DOTALL)
        if not parts:
            raise RuntimeError(f"a schema has the form 'space::name(Tensor x) -> Tensor', unlike {text!r}")
        self._text, self.name, self.overload_name = text, parts[1], parts[2] or ""
        declared = [each.strip() for each in _split(parts[3])]
        star = declared.index("*") if "*" in declared else len(declared)
        self.arguments = [Argument(each, at > star) for at, each in enumerate(declared) if at != star]
        self.returns = [Argument(each) for each in _split(parts[4][1:-1] if parts[4][0] == "(" else parts[4])]

    @property
    def is_mutable(self) -> bool:
        return any(each.is_write for each in self.arguments)

    def bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        """The value of every parameter, unchecked."""
        positional = [each.name for each in self.arguments if not each.kwarg_only]
        given = dict(zip(positional, arguments, strict=False))
        if len(arguments) > len(positional):
            raise Mismatch(f"{self} takes {len(positional)} positional arguments, but {len(arguments)} were given")
        if wrong := [name for name in keywords if name in given or all(name != each.name for each in self.arguments)]:
            raise Mismatch(f"{self} got an unexpected or repeated argument {wrong[0]!r}")
        given |= keywords
        if missing := [each.name for each in self.arguments if each.name not in given and not each._has_default]:
            raise Mismatch(f"{self} lacks a value for {missing[0]!r}")
        return {each.name: given.get(each.name, each.default_value) for each in self.arguments}

    def arrange(self, values: dict[str, Any], takes_numbers: bool = False) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """A checked call in its one standard form: by position where it may be, and without the last defaults.

        With `takes_numbers`, a number may stand for a tensor.
        """
        arguments, keywords, needed = [], {}, 0
        for each in self.arguments:
            value = values[each.name]
            try:
                if not (takes_numbers and each.type == "Tensor" and isinstance(value, _NUMBERS)):
                    value = value if value is each.default_value and each._has_default else each.type.convert(value)
            except Mismatch as error:
                raise Mismatch(f"{self}: for {each.name!r}, {error}") from None
            if not each.kwarg_only:
                arguments.append(value)
                needed = needed if each.is_default(value) else len(arguments)
            elif not each.is_default(value):
                keywords[each.name] = value
        return tuple(arguments[:needed]), keywords

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FunctionSchema) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __repr__(self) -> str:
        return self._text
