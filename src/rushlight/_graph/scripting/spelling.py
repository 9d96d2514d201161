"""How TorchScript spells names, literals and types."""

from __future__ import annotations

import keyword
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from ..._base.dtypes import dtype
from ..._devices.device import device
from ..._dispatch import schema_types
from ..torchscript import types
from ..torchscript.types import NONE, ListType, OptionalType, PlainType, TupleType, Type, UnionType

NUMBER = types.NAMED["number"]
DTYPE = PlainType("int", dtype)
# A variable must not hide these.
RESERVED = "CONSTANTS annotate bool complex float getattr inf int len nan ops range self torch unchecked_cast"
_OF_SCHEMAS = {
    "Scalar": NUMBER, "ScalarType": DTYPE, "SymBool": types.BOOL,
    **dict.fromkeys(("SymInt", "DeviceIndex"), types.INT),
}  # fmt: skip


class UnspellableError(TypeError):
    """TorchScript has no way to write a value."""


@dataclass(frozen=True, slots=True)
class Term:
    """An expression, with its type."""

    text: str
    type: Type

    def __str__(self) -> str:
        return self.text


def quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + re.sub(r"[\x00-\x1f\x7f]", lambda found: f"\\{ord(found[0]):03o}", escaped) + '"'


def is_name(text: str) -> bool:
    """Whether both parsers take it for a name."""
    return (
        text.isascii() and text.isidentifier() and not keyword.iskeyword(text) and text not in ("Ellipsis", "NoneType")
    )


def as_name(text: str) -> str:
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    return name if is_name(name) else f"x{name}"


def parameter_names(wanted: Sequence[str]) -> list[str]:
    """Distinct names that no other variable has. Those are `_0`, `_1` and so on."""
    names: list[str] = []
    for name in map(as_name, wanted):
        while name in RESERVED.split() or name in names or re.fullmatch(r"_\d+|__torch__", name):
            name += "_"
        names.append(name)
    return names


def member(owner: str, name: str) -> str:
    return f"{owner}.{name}" if is_name(name) else f"getattr({owner}, {quoted(name)})"


def literal(value: Any) -> Term:
    match value:
        case None | bool():
            return Term(repr(value), NONE if value is None else types.BOOL)
        case int() if -(1 << 63) <= value < 1 << 63:
            return Term(str(int(value)), types.INT)
        case float():
            return Term(repr(float(value)), types.FLOAT)
        case complex() if math.isfinite(value.real) and math.isfinite(value.imag):
            return Term(f"{value.real!r} {'+-'[math.copysign(1, value.imag) < 0]} {abs(value.imag)!r}j", types.COMPLEX)
        case str():
            return Term(quoted(value), types.STR)
        case device():
            return Term(f"torch.device({quoted(str(value))})", types.DEVICE)
    if any(value in constants for constants in schema_types.CODES.values() if isinstance(value, types.CODED)):
        return Term(str(types.code_of(value)), DTYPE if isinstance(value, dtype) else types.INT)
    shown = value if isinstance(value, (int, complex, *types.CODED)) else f"a {type(value).__name__}"
    raise UnspellableError(f"TorchScript cannot hold {shown}")


@cache
def type_in_schema(declared: schema_types.Type) -> Type:
    if parts := [type_in_schema(each) for each in declared.containedTypes()]:
        return OptionalType(*parts) if isinstance(declared, schema_types.OptionalType) else ListType(*parts)
    return _OF_SCHEMAS.get(declared) or types.NAMED.get(declared, types.ANY)


def without_none(kind: Type) -> Type:
    return kind.parts[0] if isinstance(kind, OptionalType) else kind


def joined(kinds: Sequence[Type]) -> Type:
    """The type of a value that may have any of these."""
    distinct = list({str(each): each for each in map(without_none, kinds) if each is not NONE}.values())
    if len(distinct) > 1 and all(
        type(each) is TupleType and len(each.parts) == len(distinct[0].parts) for each in distinct
    ):
        distinct = [TupleType(*map(joined, zip(*(each.parts for each in distinct), strict=True)))]
    is_optional = any(each is NONE or isinstance(each, OptionalType) for each in kinds)
    if len(distinct) != 1:
        return UnionType(*distinct, *[NONE] * is_optional) if distinct else NONE
    return OptionalType(*distinct) if is_optional else distinct[0]
