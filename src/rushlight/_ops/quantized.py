"""Quantized tensors: integers that stand for `scale * (integer - zero_point)`.

Such a tensor is a private subclass over plain integers. It intercepts every operator, so kernels never meet one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .. import _core, _dtypes
from .._layouts import _Constant
from .._limits import iinfo
from .._operator import composite
from .._tensor.printing import format_elements, with_notes
from .._tensor.subclasses import without_overrides
from .._typing import DType, Tensor

# Four-bit integers are held one to a byte, and packed only by `int_repr`.
HELD_AS = {
    _dtypes.quint8: _dtypes.uint8,
    _dtypes.qint8: _dtypes.int8,
    _dtypes.qint32: _dtypes.int32,
    _dtypes.quint4x2: _dtypes.uint8,
}


class qscheme(_Constant):
    """A way of mapping integers to real numbers."""

    __module__ = "rushlight"


per_tensor_affine = qscheme("per_tensor_affine")


class QuantizedTensor(Tensor):
    is_quantized = True
    _dtype: DType
    _scale: float
    _zero_point: int

    @property
    def dtype(self) -> DType:
        return self._dtype

    def _like(self, integers: Tensor) -> QuantizedTensor:
        return _wrap(integers, self._dtype, self._scale, self._zero_point)

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        name = func.__name__
        if name in ON_THE_WRAPPER:
            return without_overrides(func, *args, **(kwargs or {}))
        if name in ON_THE_INTEGERS and args and isinstance(args[0], cls):
            result = func(_core.detach(args[0]), *args[1:], **(kwargs or {}))
            return args[0]._like(result) if isinstance(result, Tensor) else tuple(map(args[0]._like, result))
        raise NotImplementedError(f"{name}(): not implemented for quantized tensors; dequantize() first")

    def item(self) -> Any:
        return self.dequantize().item()

    def tolist(self) -> Any:
        return self.dequantize().tolist()

    def __repr__(self) -> str:
        notes = [f"size={tuple(self.shape)}", f"dtype={self.dtype}", f"quantization_scheme={per_tensor_affine}"]
        notes += [f"scale={self._scale}", f"zero_point={self._zero_point}"]
        return with_notes("tensor(", format_elements(self.dequantize(), len("tensor(")), notes)


ON_THE_WRAPPER = {
    "dequantize",
    "int_repr",
    "q_scale",
    "q_zero_point",
    "qscheme",
    "numel",
    "is_contiguous",
    "is_floating_point",
    "is_complex",
}
ON_THE_INTEGERS = {
    "__getitem__", "clone", "contiguous", "cpu", "detach", "expand", "flatten", "permute", "reshape", "select",
    "squeeze", "t", "transpose", "unbind", "unsqueeze", "view",
}  # fmt: skip


def _wrap(integers: Tensor, dtype: DType, scale: float, zero_point: int) -> QuantizedTensor:
    made: Any = _core.alias_as(integers, QuantizedTensor)
    made._dtype, made._scale, made._zero_point = dtype, scale, zero_point
    return made  # type: ignore[no-any-return]


def _quantized(input: Tensor) -> QuantizedTensor:
    if not isinstance(input, QuantizedTensor):
        raise NotImplementedError(f"expected a quantized tensor, got one of {input.dtype}")
    return input


@composite(method=False)
def quantize_per_tensor(input: Tensor, scale: float, zero_point: int, dtype: DType) -> Tensor:
    """Round `input / scale + zero_point` to the nearest integer that the quantized `dtype` holds."""
    if input.dtype is not _dtypes.float32 or dtype not in HELD_AS:
        raise RuntimeError(f"expected float32 and a quantized dtype, got {input.dtype} and {dtype}")
    limits = iinfo(dtype)
    if not limits.min <= zero_point <= limits.max:
        raise RuntimeError(
            f"the zero point {zero_point} lies outside {dtype}, which runs from {limits.min} to {limits.max}"
        )
    steps = (input.detach() * input.new_full((), scale).reciprocal()).round_().double()
    return _wrap(steps.add_(zero_point).clamp_(limits.min, limits.max).to(HELD_AS[dtype]), dtype, scale, zero_point)


@composite
def dequantize(input: Tensor) -> Tensor:
    """The float32 values that a quantized tensor stands for."""
    if not isinstance(input, QuantizedTensor):
        return input.float()
    return (_core.detach(input).long() - input._zero_point).float() * input._scale


@composite
def int_repr(input: Tensor) -> Tensor:
    """A copy of the integers. Four-bit ones come packed in pairs, as a vector, the first of a pair in the low bits."""
    integers = _core.detach(_quantized(input)).clone()
    if input.dtype is not _dtypes.quint4x2:
        return integers
    flat = integers.reshape(-1)
    packed = flat[::2].clone()
    packed[: len(flat) // 2] |= flat[1::2] << 4
    return packed


@composite
def q_scale(input: Tensor) -> float:
    """The distance between neighbouring values of a quantized tensor."""
    return _quantized(input)._scale


@composite
def q_zero_point(input: Tensor) -> int:
    """The integer that stands for zero in a quantized tensor."""
    return _quantized(input)._zero_point


@composite(name="qscheme", function=False)
def _qscheme(input: Tensor) -> qscheme:
    """How a quantized tensor maps integers to real numbers."""
    _quantized(input)
    return per_tensor_affine
