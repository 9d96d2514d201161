"""How the format spells constants, and the checked reading of its JSON."""

from __future__ import annotations

import json
import math
import reprlib
from collections.abc import Callable
from typing import Any, TypeVar

from ..._base import dtypes, layouts
from ..._core import Tensor
from ..._devices.device import device

Kind = TypeVar("Kind")
Json = dict[str, Any]

MODEL, EXAMPLES = "models/model.json", "data/sample_inputs/model.pt"
SCHEMA_VERSION = {"major": 8, "minor": 20}

_DTYPE_NAMES = {
    1: "uint8", 2: "int8", 3: "int16", 4: "int32", 5: "int64", 6: "float16", 7: "float32", 8: "float64",
    9: "complex32", 10: "complex64", 11: "complex128", 12: "bool", 13: "bfloat16", 28: "uint16", 29: "float8_e4m3fn",
    30: "float8_e5m2", 31: "float8_e4m3fnuz", 32: "float8_e5m2fnuz", 33: "float8_e8m0fnu", 34: "uint32", 35: "uint64",
}  # fmt: skip
_LAYOUT_NAMES = {1: "sparse_coo", 2: "sparse_csr", 3: "sparse_csc", 4: "sparse_bsr", 5: "sparse_bsc", 7: "strided"}
_FORMAT_NAMES = {1: "contiguous_format", 2: "channels_last", 3: "channels_last_3d", 4: "preserve_format"}
# By tag, the constant that each number stands for.
CODES = {
    tag: {code: getattr(module, name) for code, name in names.items() if hasattr(module, name)}
    for tag, module, names in (
        ("as_scalar_type", dtypes, _DTYPE_NAMES),
        ("as_layout", layouts, _LAYOUT_NAMES),
        ("as_memory_format", layouts, _FORMAT_NAMES),
    )
}
_TAGGED = {id(value): (tag, code) for tag, table in CODES.items() for code, value in table.items()}
_NOT_FINITE = {"Infinity": math.inf, "-Infinity": -math.inf, "NaN": math.nan}
MOST_DIMENSIONS = 64


class Damage(Exception):
    """A fault in the file. `load` says which file it is."""


def brief(value: Any) -> str:
    return reprlib.repr(value) if not isinstance(value, str) else repr(value[:120])


def checked(value: Any, kind: type[Kind]) -> Kind:
    if type(value) is not kind:
        raise Damage(f"it has {brief(value)} in place of a value of type {kind.__name__}")
    return value


def listed(value: Any) -> list[Any]:
    return checked(value, list)


def parse(text: bytes | str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise Damage(f"its JSON cannot be read: {error}") from None


def variant(union: Any) -> tuple[str, Any]:
    """The tag and the value of a union, which is an object with one key."""
    if len(checked(union, dict)) != 1:
        raise Damage(f"{brief(union)} should have exactly one key")
    return next(iter(union.items()))


def read_int(value: Any) -> int:
    if not -(1 << 63) <= checked(value, int) < 1 << 64:
        raise Damage(f"it has an integer of {value.bit_length()} bits")
    return value


def read_float(value: Any) -> float:
    if type(value) is str and value in _NOT_FINITE:
        return _NOT_FINITE[value]
    return float(read_int(value)) if type(value) is int else checked(value, float)


def read_code(tag: str, code: Any) -> Any:
    if checked(code, int) not in CODES[tag]:
        raise NotImplementedError(f"load(): the {tag[3:].replace('_', ' ')} with the number {code} is not supported")
    return CODES[tag][code]


def read_device(saved: Json) -> device:
    index = saved.get("index")
    return device(checked(saved["type"], str), None if index is None else read_int(index))


def each_of(read: Callable[[Any], Any]) -> Callable[[Any], list[Any]]:
    return lambda values: list(map(read, listed(values)))


CONSTANT_READERS: dict[str, Callable[[Any], Any]] = {
    "as_none": lambda _: None,
    "as_bool": lambda value: checked(value, bool),
    "as_int": read_int,
    "as_float": read_float,
    "as_string": lambda value: checked(value, str),
    "as_complex": lambda value: complex(read_float(value["real"]), read_float(value["imag"])),
    "as_device": read_device,
    **{tag: lambda code, tag=tag: read_code(tag, code) for tag in CODES},
}


def read_constant(union: Any) -> Any:
    tag, value = variant(union)
    if tag not in CONSTANT_READERS:
        raise Damage(f"it has {brief(tag)} in place of a constant")
    return CONSTANT_READERS[tag](value)


def write_float(value: float) -> float | str:
    return float(value) if math.isfinite(value) else json.dumps(float(value))


def write_constant(value: Any) -> Json:
    match value:
        case None:
            return {"as_none": True}
        case bool():
            return {"as_bool": value}
        case int() if -(1 << 63) <= value < 1 << 64:
            return {"as_int": int(value)}
        case float():
            return {"as_float": write_float(value)}
        case str():
            return {"as_string": value}
        case complex():
            return {"as_complex": {"real": write_float(value.real), "imag": write_float(value.imag)}}
        case device():
            return {"as_device": {"type": value.type, "index": value.index}}
    if id(value) not in _TAGGED:
        raise NotImplementedError(f"save(): the .pt2 format cannot hold {brief(value)}")
    return dict([_TAGGED[id(value)]])


def write_tensor_meta(tensor: Tensor, sizes: list[Json], strides: list[Json], offset: int = 0) -> Json:
    return {
        "dtype": write_constant(tensor.dtype)["as_scalar_type"],
        "sizes": sizes,
        "requires_grad": tensor.requires_grad,
        "device": write_constant(tensor.device)["as_device"],
        "strides": strides,
        "storage_offset": {"as_int": offset},
        "layout": write_constant(tensor.layout)["as_layout"],
    }
