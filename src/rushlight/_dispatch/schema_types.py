"""The types in a schema, and the Python values that each takes."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

from .._base import dtypes as _dtypes
from .._base import layouts as _layouts
from .._base.generators import Generator
from .._core import Tensor, UntypedStorage
from .._devices.device import device

NUMBERS = (bool, int, float, complex)
# Graphs and schemas spell these constants by number.
_DTYPES = """
    uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool qint8 quint8 qint32
    bfloat16 quint4x2 - - - - - - - - - - uint16 uint32 uint64
"""
_LAYOUTS = "strided sparse_coo sparse_csr - sparse_csc sparse_bsr sparse_bsc"
CODES: dict[str, list[Any]] = {
    "ScalarType": [getattr(_dtypes, name, None) for name in _DTYPES.split()],
    "Layout": [getattr(_layouts, name, None) for name in _LAYOUTS.split()],
    "MemoryFormat": [
        _layouts.contiguous_format, _layouts.preserve_format, _layouts.channels_last, _layouts.channels_last_3d
    ],
}  # fmt: skip
# By a type's spelling, the classes of the values that it takes as they are. Any other type takes anything.
_CLASSES: dict[str, tuple[type, ...]] = {
    "Tensor": (Tensor,), "Scalar": NUMBERS, "int": (int,), "SymInt": (int,), "DeviceIndex": (int,), "float": (float,),
    "bool": (bool,), "SymBool": (bool,), "str": (str,), "ScalarType": (_dtypes.dtype,), "Layout": (_layouts.layout,),
    "MemoryFormat": (_layouts.memory_format,), "Device": (device,), "Generator": (Generator,),
    "Storage": (UntypedStorage,),
}  # fmt: skip
# The other classes that it takes, and what converts them.
_CONVERSIONS: dict[str, tuple[Any, Callable[[Any], Any]]] = {
    "float": (int, float), "bool": (int, bool), "Device": (str | int, device),
}  # fmt: skip
_PRINTED = {"Scalar": "number", "SymBool": "bool", "SymInt": "int", "DeviceIndex": "int"}


class Mismatch(TypeError, RuntimeError):
    """Arguments do not fit a schema. Programs expect either type."""


class Type(str):
    """A type. It equals its spelling in a schema, such as `int[2]`, and prints as an annotation, `List[int]`."""

    spelling: ClassVar[str]

    @classmethod
    def get(cls) -> Type:
        """The plain type of this class."""
        return type_named(cls.spelling)

    def kind(self) -> str:
        return type(self).__name__

    @property
    def annotation_str(self) -> str:
        return str(self)

    @property
    def length(self) -> int | None:
        """How often one number is repeated, where it stands for a list."""
        return None

    @property
    def classes(self) -> tuple[type, ...]:
        """Their instances need no conversion."""
        return _CLASSES.get(self, (object,))

    def erased(self) -> Type:
        """With `int` for the constants that have codes."""
        return type_named(re.sub(r"^(ScalarType|Layout|MemoryFormat)\b", "int", self))

    def containedTypes(self) -> list[Type]:
        return []

    def isSubtypeOf(self, other: Type) -> bool:
        """Whether `other` takes all the values that this does."""
        if isinstance(other, OptionalType) and not isinstance(self, OptionalType):
            return self.isSubtypeOf(other.getElementType())
        is_number = isinstance(self, IntType | FloatType) and isinstance(other, NumberType)
        return is_number or other == "Any" or str(self) == str(other)

    def convert(self, value: Any) -> Any:
        """The value as handlers expect it, with lists for sequences."""
        if isinstance(value, self.classes):
            return value
        if self in _CONVERSIONS and isinstance(value, _CONVERSIONS[self][0]):
            return _CONVERSIONS[self][1](value)
        if type(value) is int and 0 <= value < len(CODES.get(self, ())) and CODES[self][value] is not None:
            return CODES[self][value]
        if self.classes == (int,) and not isinstance(value, Tensor) and hasattr(value, "__index__"):
            return value.__index__()
        raise self.refusal(value)

    def refusal(self, value: Any) -> Mismatch:
        return Mismatch(f"expected {self}, got {type(value).__name__}")

    def __str__(self) -> str:
        return _PRINTED.get(self, self[:])

    __repr__ = __str__


class OptionalType(Type):
    def __init__(self, text: str) -> None:
        self._element = type_named(text[:-1])

    def getElementType(self) -> Type:
        return self._element

    def containedTypes(self) -> list[Type]:
        return [self._element]

    @staticmethod
    def ofTensor() -> Type:
        return type_named("Tensor?")

    @property
    def length(self) -> int | None:
        return self._element.length

    @property
    def classes(self) -> tuple[type, ...]:
        return *self._element.classes, type(None)

    def convert(self, value: Any) -> Any:
        return None if value is None else self._element.convert(value)

    def __str__(self) -> str:
        return f"Optional[{self._element}]"

    __repr__ = __str__


class ListType(Type):
    def __init__(self, text: str) -> None:
        element, _, length = text[:-1].rpartition("[")
        self._element, self._length = type_named(element), int(length) if length else None
        self._ready = frozenset(self._element.classes)

    def getElementType(self) -> Type:
        return self._element

    def containedTypes(self) -> list[Type]:
        return [self._element]

    @staticmethod
    def ofTensors() -> Type:
        return type_named("Tensor[]")

    @staticmethod
    def ofInts() -> Type:
        return type_named("int[]")

    @property
    def length(self) -> int | None:
        return self._length

    @property
    def classes(self) -> tuple[type, ...]:
        return ()

    def convert(self, value: Any) -> Any:
        if isinstance(value, (tuple, list, range)):
            return list(value) if self._ready.issuperset(map(type, value)) else list(map(self._convert_element, value))
        if not self._length:
            raise self.refusal(value)
        return [self._element.convert(value)] * self._length

    def _convert_element(self, value: Any) -> Any:
        is_size = isinstance(value, Tensor) and self._ready == {int} and not value.ndim
        return self._element.convert(value.item() if is_size else value)

    def __str__(self) -> str:
        return f"List[{self._element}]"

    __repr__ = __str__


class TensorType(Type):
    spelling = "Tensor"


class NumberType(Type):
    spelling = "Scalar"


class IntType(Type):
    spelling = "int"


class FloatType(Type):
    spelling = "float"


class BoolType(Type):
    spelling = "bool"


class SymBoolType(Type):
    spelling = "SymBool"


class StringType(Type):
    spelling = "str"


class DeviceObjType(Type):
    spelling = "Device"


_KINDS = {
    **{
        each.spelling: each
        for each in (TensorType, NumberType, FloatType, BoolType, SymBoolType, StringType, DeviceObjType)
    },
    **dict.fromkeys(("int", "SymInt", "DeviceIndex"), IntType),
    "?": OptionalType,
    "]": ListType,
}


@cache
def type_named(text: str) -> Type:
    return _KINDS.get(text[-1], _KINDS.get(text, Type))(text)
