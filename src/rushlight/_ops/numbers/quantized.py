"""Reading a quantized tensor's values, integers and mapping."""

from __future__ import annotations

from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.typing import Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import AS_IT_IS
from ..._kinds.quantized import QuantizedTensor, qscheme, quantizer_of


@composite(function=False, quantized=AS_IT_IS)
def dequantize(input: Tensor) -> Tensor:
    """The float32 values that a quantized tensor stands for."""
    return input._quantizer.decode(input._integers) if isinstance(input, QuantizedTensor) else input.float()


@composite(name="dequantize", method=False, keywords={"tensor": "tensors", "input": "tensors"}, quantized=AS_IT_IS)
def _dequantize_each(tensors: Any) -> Any:
    """The float32 values that a quantized tensor stands for, or those of each in a list."""
    return tuple(map(dequantize, tensors)) if isinstance(tensors, tuple | list) else dequantize(tensors)


@composite(quantized=AS_IT_IS)
def int_repr(input: Tensor) -> Tensor:
    """A copy of the integers. Four-bit ones come packed in pairs, as a vector, the first of a pair in the low bits."""
    dtype, integers = quantizer_of(input).dtype, input._integers.clone()  # type: ignore[attr-defined]
    if dtype is not _dtypes.quint4x2:
        return integers
    flat = integers.reshape(-1)
    packed = flat[::2].clone()
    packed[: len(flat) // 2] |= flat[1::2] << 4
    return packed


def _define_accessor(name: str, field: str, per_channel: bool, doc: str) -> None:
    def accessor(input: Tensor) -> Any:
        return getattr(quantizer_of(input, per_channel), field)

    accessor.__name__, accessor.__doc__ = name, doc
    composite(quantized=AS_IT_IS)(accessor)


_define_accessor("q_scale", "scale", False, "The distance between neighbouring values of a quantized tensor.")
_define_accessor("q_zero_point", "zero_point", False, "The integer that stands for zero in a quantized tensor.")
_define_accessor("q_per_channel_scales", "scale", True, "The distance between neighbouring values in each channel.")
_define_accessor("q_per_channel_zero_points", "zero_point", True, "The integer that stands for zero in each channel.")
_define_accessor("q_per_channel_axis", "axis", True, "The dimension whose slices are quantized separately.")


@composite(name="qscheme", function=False, quantized=AS_IT_IS)
def _qscheme(input: Tensor) -> qscheme:
    """How a quantized tensor maps integers to real numbers."""
    return quantizer_of(input).scheme
