"""Quantized tensors: integers that stand for `scale * (integer - zero_point)`.

Such a tensor is a wrapper, with no memory of its own, around plain integers. It intercepts every operator.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from .. import _core
from .._base import dtypes as _dtypes
from .._base.dtypes import HELD_AS
from .._base.layouts import _Constant
from .._base.limits import iinfo
from .._base.typing import DType, Tensor
from .._core import UntypedStorage, kernels
from .._dispatch.fused import Fused
from .._ops.pointwise.quantizing import nearest_step, value_of_step
from .._tensor.printing import format_elements, with_notes
from .._tensor.subclasses import proceed
from .._tensor.wrappers import wrapper_like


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
        made = QuantizedTensor._around(integers)
        made._quantizer = self
        return made

    def encode(self, values: Tensor) -> Tensor:
        """The integers nearest to float32 values."""
        values, limits, (scale, zero_point) = values.detach().resolve_neg(), iinfo(self.dtype), self._operands(values)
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
    _integers: Tensor
    _quantizer: Quantizer

    @classmethod
    def _around(cls, integers: Tensor) -> QuantizedTensor:
        made = cast(QuantizedTensor, wrapper_like(cls, integers))
        made._integers = integers
        return made

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the integers as it holds any tensor's elements."""
        return {name: value for name, value in vars(self).items() if name != "_integers"}

    @property
    def dtype(self) -> DType:  # type: ignore[override]
        return self._quantizer.dtype

    @property
    def data(self) -> Tensor:  # type: ignore[override]
        return self._quantizer.wrap(self._integers.data)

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

    # Its memory is that of its integers.
    _version = property(lambda self: self._integers._version)

    def untyped_storage(self) -> UntypedStorage:
        return self._integers.untyped_storage()

    def data_ptr(self) -> int:
        return self._integers.data_ptr()

    def _write_values(self, write: Callable[[Tensor], object]) -> Tensor:
        """Let `write` change the real values in place."""
        integers = self._integers
        before = self._quantizer.decode(integers)
        write(after := before.clone())
        # An int32 need not survive the trip through float32, so unchanged elements keep their integers.
        integers.copy_(integers.where(after == before, self._quantizer.encode(after)))
        return self

    def as_subclass(self, cls: type) -> Any:
        if cls is not Tensor:
            raise NotImplementedError("as_subclass(): not implemented for quantized tensors; dequantize() first")
        return self.detach()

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


__all__ = [
    "per_channel_affine",
    "per_channel_affine_float_qparams",
    "per_channel_symmetric",
    "per_tensor_affine",
    "per_tensor_symmetric",
    "qscheme",
]
