"""Quantized tensors: integers that stand for `scale * (integer - zero_point)`.

Such a tensor is a private subclass over plain integers. It intercepts every operator, so kernels never meet one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from .. import _core, _dtypes
from .._core import kernels
from .._dispatch.rules import AS_IT_IS
from .._dtypes import HELD_AS
from .._fused import Fused
from .._layouts import _Constant
from .._limits import iinfo
from .._operator import composite
from .._pointwise.quantizing import nearest_step, value_of_step
from .._tensor.printing import format_elements, with_notes
from .._tensor.subclasses import proceed
from .._typing import DType, Tensor


class qscheme(_Constant):
    """A way of mapping integers to real numbers."""

    __module__ = "rushlight"


per_tensor_affine = qscheme("per_tensor_affine")
per_tensor_symmetric = qscheme("per_tensor_symmetric")
per_channel_affine = qscheme("per_channel_affine")
per_channel_symmetric = qscheme("per_channel_symmetric")
per_channel_affine_float_qparams = qscheme("per_channel_affine_float_qparams")


_nearest_step, _value_of_step = Fused(nearest_step), Fused(value_of_step)


def along_axis(vector: Tensor, axis: int, ndim: int) -> Tensor:
    return vector.view(len(vector), *[1] * (ndim - axis - 1))


class Quantizer(NamedTuple):
    """What the integers stand for. With an `axis`, the scale and the zero point are vectors along it."""

    dtype: DType
    scale: Any
    zero_point: Any
    axis: int | None = None

    @property
    def scheme(self) -> qscheme:
        if self.axis is None:
            return per_tensor_affine
        return per_channel_affine_float_qparams if self.zero_point.is_floating_point() else per_channel_affine

    def _operands(self, like: Tensor) -> tuple[Any, Any]:
        """The scale as float32, and the zero point, broadcastable to `like`."""
        if self.axis is None:
            return like.new_full((), self.scale, dtype=_dtypes.float32), self.zero_point
        scale, zero_point = self.scale.to(like.device, _dtypes.float32), self.zero_point.to(like.device)
        return along_axis(scale, self.axis, like.ndim), along_axis(zero_point, self.axis, like.ndim)

    def wrap(self, integers: Tensor) -> QuantizedTensor:
        made = cast(QuantizedTensor, _core.alias_as(integers, QuantizedTensor))
        made._quantizer = self
        return made

    def encode(self, values: Tensor) -> Tensor:
        """The integers nearest to float32 values."""
        values, limits, (scale, zero_point) = values.detach(), iinfo(self.dtype), self._operands(values)
        density = scale.reciprocal()
        if self.dtype is _dtypes.qint32:
            # Float32 cannot hold the sum with the zero point, or the upper limit.
            values, density = (values * density).double(), 1
        # The kernel casts as it stores, so no float result is kept.
        out = _core.empty_like(values, HELD_AS[self.dtype], values.device)
        others = (density, zero_point, limits.min, limits.max)
        operands = [each if isinstance(each, Tensor) else values.new_full((), each) for each in others]
        kernels(out).elementwise(_nearest_step.compiled(out.device, values.dtype), [out], [values, *operands])
        return out

    def decode(self, integers: Tensor) -> Tensor:
        scale, zero_point = self._operands(integers)
        if self.dtype is _dtypes.qint32:
            return (integers.double() - zero_point).float().mul_(scale)
        return _value_of_step(integers, scale, zero_point)

    def equals(self, other: Quantizer) -> bool:
        pairs: Any = zip(self, other, strict=True)
        return self.scheme is other.scheme and all(a.equal(b) if isinstance(a, Tensor) else a == b for a, b in pairs)


class QuantizedTensor(Tensor):
    is_quantized = True
    _quantizer: Quantizer

    @property
    def dtype(self) -> DType:  # type: ignore[override]
        return self._quantizer.dtype

    @property
    def data(self) -> Tensor:  # type: ignore[override]
        return self._quantizer.wrap(self)

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        from .quantized_rules import rule_for

        kwargs = dict(kwargs or {})
        if not hasattr(func, "_definition"):
            return proceed(func, args, kwargs)
        if not (rule := rule_for(func)) or kwargs.get("out") is not None:
            raise NotImplementedError(f"{func.__name__}(): not implemented for quantized tensors; dequantize() first")
        if not args:
            args = (kwargs.pop(next(key for key in ("input", "tensors", *kwargs) if key in kwargs)),)
        return rule(func, *args, **kwargs)

    _integers = property(_core.detach)

    def _write_values(self, write: Callable[[Tensor], object]) -> Tensor:
        """Let `write` change the real values in place."""
        integers = self._integers
        before = self._quantizer.decode(integers)
        write(after := before.clone())
        # An int32 need not survive the trip through float32, so unchanged elements keep their integers.
        integers.copy_(integers.where(after == before, self._quantizer.encode(after)))
        return self

    def item(self) -> Any:
        return self.dequantize().item()

    def tolist(self) -> Any:
        return self.dequantize().tolist()

    def __repr__(self) -> str:
        own = self._quantizer
        notes = [f"size={tuple(self.shape)}", f"dtype={own.dtype}", f"quantization_scheme={own.scheme}"]
        notes += [f"scale={own.scale!s}", f"zero_point={own.zero_point!s}"]
        notes += [] if own.axis is None else [f"axis={own.axis}"]
        return with_notes(
            "tensor(", "..." if self.is_meta else format_elements(self.dequantize(), len("tensor(")), notes
        )


def quantizer_of(input: Tensor, per_channel: bool | None = None) -> Quantizer:
    if not isinstance(input, QuantizedTensor):
        raise NotImplementedError(f"expected a quantized tensor, got one of {input.dtype}")
    if per_channel == (input._quantizer.axis is None):
        wanted = "channel" if per_channel else "tensor"
        raise RuntimeError(f"expected quantization per {wanted}, got {input._quantizer.scheme}")
    return input._quantizer


@composite(function=False, quantized=AS_IT_IS)
def dequantize(input: Tensor) -> Tensor:
    """The float32 values that a quantized tensor stands for."""
    return input._quantizer.decode(_core.detach(input)) if isinstance(input, QuantizedTensor) else input.float()


@composite(name="dequantize", method=False, keywords={"tensor": "tensors", "input": "tensors"}, quantized=AS_IT_IS)
def _dequantize_each(tensors: Any) -> Any:
    """The float32 values that a quantized tensor stands for, or those of each in a list."""
    return tuple(map(dequantize, tensors)) if isinstance(tensors, tuple | list) else dequantize(tensors)


@composite(quantized=AS_IT_IS)
def int_repr(input: Tensor) -> Tensor:
    """A copy of the integers. Four-bit ones come packed in pairs, as a vector, the first of a pair in the low bits."""
    integers = _core.detach(input).clone()
    if quantizer_of(input).dtype is not _dtypes.quint4x2:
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


__all__ = [
    "per_channel_affine",
    "per_channel_affine_float_qparams",
    "per_channel_symmetric",
    "per_tensor_affine",
    "per_tensor_symmetric",
    "qscheme",
]
