"""ONNX's element types, and which of them each operator computes in."""

from __future__ import annotations

from functools import cache
from typing import Any

from onnx import TensorProto, defs

from ..._base import dtypes
from ..._base.typing import DType
from .values import Unsupported

_SAME_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16"
_NAMES = {"float32": "float", "float64": "double"} | {name: name for name in _SAME_NAMES.split()}
CODES: dict[DType, int] = {getattr(dtypes, own): getattr(TensorProto, name.upper()) for own, name in _NAMES.items()}
DTYPES = {code: dtype for dtype, code in CODES.items()}

# Each holds every value of its key, so casting there and back changes nothing.
_WIDER = {
    **dict.fromkeys((dtypes.bool, dtypes.int8, dtypes.uint8, dtypes.int16, dtypes.uint16), dtypes.int32),
    **dict.fromkeys((dtypes.int32, dtypes.uint32), dtypes.int64),
    **dict.fromkeys((dtypes.float16, dtypes.bfloat16), dtypes.float32),
}
# ONNX Runtime has these for every type. It has the others for no bfloat16, and only some for narrow integers.
_FOR_ALL = "Cast Concat Gather GatherElements GatherND Identity Reshape Shape Slice Split Squeeze Transpose Unsqueeze"
_FOR_NARROW = "And BitwiseAnd BitwiseOr BitwiseXor DequantizeLinear Equal Expand Not Or QuantizeLinear Tile Xor"
_ALWAYS = (dtypes.int32, dtypes.int64, dtypes.float16, dtypes.float32, dtypes.float64)


def code_of(dtype: DType) -> int:
    if dtype not in CODES:
        raise Unsupported(f"for {dtype}")
    return CODES[dtype]


@cache
def schema_of(name: str, opset: int) -> Any:
    if not defs.has(name, opset):
        since = next(each for each in range(opset, defs.onnx_opset_version() + 1) if defs.has(name, each))
        raise Unsupported(f"before opset {since}")
    return defs.get_schema(name, opset)


@cache
def working_dtype(name: str, opset: int, parameter: str, dtype: DType) -> DType:
    """The narrowest that holds `dtype`, and in which that type parameter of an operator runs."""
    constraints = {each.type_param_str: each.allowed_type_strs for each in schema_of(name, opset).type_constraints}
    allowed, found = constraints.get(parameter, [parameter]), dtype
    while found in CODES:
        has_kernel = name in _FOR_ALL.split() or found in _ALWAYS or len(allowed) == 1
        is_narrow = name in _FOR_NARROW.split() and found in (dtypes.bool, dtypes.int8, dtypes.uint8, dtypes.int16)
        if (has_kernel or is_narrow) and f"tensor({_NAMES[found._name]})" in allowed:
            return found
        found = _WIDER.get(found)  # type: ignore[assignment]
    raise Unsupported(f"for {dtype} in opset {opset}")
