"""Parses an operator's schema, such as `aten::add_.Tensor(Tensor(a!) self, Tensor other, *, Scalar alpha=1) -> ...`."""

from __future__ import annotations

import re
from ast import literal_eval
from typing import Any, NamedTuple

from .._base import dtypes as _dtypes
from .schema_types import CODES, NUMBERS, type_named
from .schema_types import Mismatch as Mismatch

_ARGUMENT = re.compile(
    r"(?P<base>[\w.]+)(?:\((?P<alias>[^)]*)\))?(?P<rest>[^ (]*)(?:\((?P<outer>[^)]*)\))?(?P<last>\??)"
    r"(?: +(?P<name>\w+)(?: *= *(?P<default>.+))?)?",
    re.DOTALL,
)
_NAMED_CODES: dict[str, Any] = {"contiguous_format": 0, "strided": 0, "long": 4, "float": 6, "Mean": 1}
_NAMED_CODES |= _dtypes.BY_NAME | {each._name: code for code, each in enumerate(CODES["ScalarType"]) if each}
_MISSING: Any = object()
# These take a number in place of a tensor.
_ARITHMETIC = re.compile(r"aten::(add|sub|mul|div|true_divide|floor_divide|subtract|multiply|divide|copy)_?")


class AliasInfo(NamedTuple):
    """Tensors whose sets have a name in common may share memory."""

    is_write: bool
    before_set: frozenset[str]
    after_set: frozenset[str]


class Argument:
    """A parameter or a result."""

    def __init__(self, text: str, kwarg_only: bool = False) -> None:
        if not (parts := _ARGUMENT.fullmatch(text.strip())):
            raise RuntimeError(f"cannot read {text.strip()!r} in a schema")
        self.name, self.kwarg_only = parts["name"] or "", kwarg_only
        self.real_type = type_named(parts["base"] + parts["rest"].replace("!", "") + parts["last"])
        self.type, self.N = self.real_type.erased(), self.real_type.length
        alias = parts["alias"] or parts["outer"] or ("!" if "!" in parts["rest"] else None)
        if parts["alias"] and "[" in parts["rest"]:
            alias = "!" * ("!" in parts["alias"])  # The sets are those of the elements, not of the list.
        self.alias_info = None if alias is None else _alias_info(alias)
        self._has_default = parts["default"] is not None
        self.default_value = self._read_default(parts["default"]) if self._has_default else None
        # What a call without the argument means. Only `default_value` has a code in place of a constant.
        self._default = self.default_value if self._has_default else _MISSING
        if parts["base"] in CODES and self.default_value is not None:
            self._default = self.real_type.convert(self.default_value)

    def _read_default(self, text: str) -> Any:
        value = _NAMED_CODES[text] if text in _NAMED_CODES else literal_eval(text)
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
        is_plain = type(value) in (*NUMBERS, str, list)
        return value is self._default or (is_plain and value == self._default)

    def __repr__(self) -> str:
        return f"{self.type} {self.name}".strip()


def _alias_info(text: str) -> AliasInfo:
    before, _, after = (frozenset(re.findall(r"\w+|\*", each)) for each in text.partition("->"))
    return AliasInfo("!" in text, before, after or before)


def _split(text: str) -> list[str]:
    """At the commas outside brackets and quotes."""
    return [
        each
        for each in re.findall(r"""(?:"(?:\\.|[^"])*"|'(?:\\.|[^'])*'|\[[^\]]*\]|\([^)]*\)|[^,])+""", text)
        if each.strip()
    ]


class FunctionSchema:
    """An operator's name, parameters and results."""

    def __init__(self, text: str) -> None:
        parts = re.fullmatch(r"\s*([\w:]+)(?:\.(\w+))?\s*\((.*)\)\s*->\s*([A-Za-z(.].*?)\s*", text, re.DOTALL)
        if not parts:
            raise RuntimeError(f"a schema has the form 'space::name(Tensor x) -> Tensor', unlike {text!r}")
        self.name: str = parts[1]
        self._text, self.overload_name = text, parts[2] or ""
        declared = [each.strip() for each in _split(parts[3])]
        star = declared.index("*") if "*" in declared else len(declared)
        self.arguments = [Argument(each, at > star) for at, each in enumerate(declared) if at != star]
        self.returns = [Argument(each) for each in _split(parts[4][1:-1] if parts[4][0] == "(" else parts[4])]
        self._positional, self._defaults = star, [each._default for each in self.arguments]
        self._places = {each.name: at for at, each in enumerate(self.arguments)}
        numbers = NUMBERS if _ARITHMETIC.fullmatch(self.name) else ()
        # For each parameter, the classes of the values that need no second look.
        self._ready = [
            frozenset((*each.real_type.classes, *(numbers if each.type == "Tensor" and not each.is_write else ())))
            - {object}
            for each in self.arguments
        ]

    @property
    def is_mutable(self) -> bool:
        return any(each.is_write for each in self.arguments)

    def _is_view_op(self) -> bool:
        return any(each.alias_info and not each.is_write for each in self.arguments)

    def _in_order(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
        count = len(arguments)
        if count > self._positional:
            raise Mismatch(f"{self} takes {self._positional} positional arguments, but {count} were given")
        values = [*arguments, *self._defaults[count:]]
        for name in keywords:
            if (at := self._places.get(name, -1)) < count:
                raise Mismatch(f"{self} got an unexpected or repeated argument {name!r}")
            values[at] = keywords[name]
        return values

    def _converted(self, argument: Argument, value: Any) -> Any:
        if value is _MISSING:
            raise Mismatch(f"{self} lacks a value for {argument.name!r}")
        try:
            return value if value is argument._default else argument.real_type.convert(value)
        except Mismatch as error:
            raise Mismatch(f"{self}: for {argument.name!r}, {error}") from None

    def bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        """The value of every parameter, unchecked."""
        values = dict(zip(self._places, self._in_order(arguments, keywords), strict=True))
        if missing := [name for name, value in values.items() if value is _MISSING]:
            raise Mismatch(f"{self} lacks a value for {missing[0]!r}")
        return values

    def check(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
        """The value of every parameter in order, each converted to its type."""
        return self._convert_all(self._in_order(arguments, keywords))

    def _convert_all(self, values: list[Any]) -> list[Any]:
        for at, ready in enumerate(self._ready):
            if type(values[at]) not in ready:
                values[at] = self._converted(self.arguments[at], values[at])
        return values

    def arrange(self, values: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """A checked call in its one standard form: by position where it may be, and without the last defaults."""
        checked, needed = self._convert_all([values[name] for name in self._places]), self._positional
        while needed and self.arguments[needed - 1].is_default(checked[needed - 1]):
            needed -= 1
        named = zip(self.arguments[self._positional :], checked[self._positional :], strict=True)
        return tuple(checked[:needed]), {each.name: value for each, value in named if not each.is_default(value)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FunctionSchema) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __repr__(self) -> str:
        return self._text
