"""The types of a tensor's elements."""

from __future__ import annotations

import builtins
from typing import Any

from .. import _core
from .offering import offered_to_proxies

BY_NAME: dict[str, dtype] = {}


class dtype(_core.DType):
    """The type of a tensor's elements."""

    __module__ = "rushlight"
    _name: str
    itemsize: builtins.int
    is_floating_point: builtins.bool
    is_complex: builtins.bool
    is_signed: builtins.bool
    _is_inexact: builtins.bool
    _is_quantized: builtins.bool
    _category: builtins.int  # Bool, integer, floating or complex, counted from 0.
    _computed_as: dtype

    def __new__(cls, *arguments: Any) -> dtype:
        raise TypeError("dtypes cannot be created; use one such as torch.float32")

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __reduce__(self) -> str:
        return self._name

    def to_real(self) -> dtype:
        """The dtype of the parts of a complex dtype, or this one."""
        return BY_NAME[f"float{4 * self.itemsize}"] if self.is_complex else self

    def to_complex(self) -> dtype:
        """The narrowest complex dtype that holds this floating one."""
        if not self._is_inexact:
            raise RuntimeError(f"{self} has no complex counterpart")
        return _core.promote_types(self, complex32)


def _define(name: str, itemsize: builtins.int, computed_as: dtype | None = None) -> dtype:
    made = BY_NAME[name] = _core.register_dtype(_core.DType.__new__(dtype), name)
    made._name, made.itemsize, made._computed_as = name, itemsize, computed_as or made
    made.is_floating_point, made.is_complex = "float" in name, "complex" in name
    made.is_signed = "uint" not in name and name not in ("bool", "float8_e8m0fnu")
    made._is_inexact = made.is_floating_point or made.is_complex
    made._is_quantized = name.startswith("q")
    made._category = 3 if made.is_complex else 2 if made.is_floating_point else builtins.int(name != "bool")
    return made


bool = _define("bool", 1)
uint8 = _define("uint8", 1)
uint16 = _define("uint16", 2)
uint32 = _define("uint32", 4)
uint64 = _define("uint64", 8)
int8 = _define("int8", 1)
int16 = short = _define("int16", 2)
int32 = int = _define("int32", 4)
int64 = long = _define("int64", 8)
float32 = float = _define("float32", 4)
float64 = double = _define("float64", 8)
float16 = half = _define("float16", 2, float32)
bfloat16 = _define("bfloat16", 2, float32)
complex64 = cfloat = _define("complex64", 8)
complex128 = cdouble = _define("complex128", 16)
complex32 = chalf = _define("complex32", 4, complex64)
quint8 = _define("quint8", 1)
qint8 = _define("qint8", 1)
qint32 = _define("qint32", 4)
quint4x2 = _define("quint4x2", 1)
# Libraries name these. No tensor can hold them.
float8_e4m3fn = _define("float8_e4m3fn", 1)
float8_e4m3fnuz = _define("float8_e4m3fnuz", 1)
float8_e5m2 = _define("float8_e5m2", 1)
float8_e5m2fnuz = _define("float8_e5m2fnuz", 1)
float8_e8m0fnu = _define("float8_e8m0fnu", 1)
float4_e2m1fn_x2 = _define("float4_e2m1fn_x2", 1)

# The integers under each quantized dtype. Those of four bits are held one to a byte, and packed only by `int_repr`.
HELD_AS = {quint8: uint8, qint8: int8, qint32: int32, quint4x2: uint8}


def _refuse_change(self: dtype, name: str, value: object = None) -> None:
    raise AttributeError(f"the {name} of {self} cannot be changed")


dtype.__setattr__ = dtype.__delattr__ = _refuse_change  # type: ignore[assignment, method-assign]
_core.hooks["builtin_dtypes"] = {builtins.bool: bool, builtins.int: int64, builtins.float: float64, complex: complex128}


def get_default_dtype() -> dtype:
    """The dtype that Python floats and most creation functions give."""
    return _core.get_default_dtype()


def set_default_dtype(d: dtype, /) -> None:
    """Choose the dtype that Python floats and most creation functions give."""
    if not isinstance(d, dtype) or not d.is_floating_point:
        raise TypeError(f"set_default_dtype(): expected a floating-point dtype, got {d!r}")
    _core.set_default_dtype(d)


@offered_to_proxies
def promote_types(type1: dtype, type2: dtype) -> dtype:
    """The narrowest dtype that two tensors of these dtypes would be combined in."""
    return _core.promote_types(type1, type2)


def can_cast(from_: dtype, to: dtype) -> builtins.bool:
    """Whether a result may be stored in another dtype: never as a lower kind of number."""
    return from_._category <= to._category


def floating(given: dtype) -> dtype:
    """`given`, or the default dtype in place of an integer one."""
    return given if given._is_inexact else _core.get_default_dtype()


__all__ = [
    "bfloat16",
    "bool",
    "can_cast",
    "cdouble",
    "cfloat",
    "chalf",
    "complex32",
    "complex64",
    "complex128",
    "double",
    "dtype",
    "float",
    "float4_e2m1fn_x2",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
    "float16",
    "float32",
    "float64",
    "get_default_dtype",
    "half",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "long",
    "promote_types",
    "qint8",
    "qint32",
    "quint4x2",
    "quint8",
    "set_default_dtype",
    "short",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]  # fmt: skip
