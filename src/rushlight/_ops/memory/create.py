"""Operators that make a tensor from a shape."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ... import _core
from ..._base.layouts import memory_format
from ..._base.typing import DeviceLike, DType, Ints, Number, Tensor
from ..._core import get_default_dtype, kernels
from ..._dispatch.definitions import factory
from ..._dispatch.rules import FILLS_LIKE, KEEPS_INTEGERS, LIKE_INPUT, MAKES_ZEROS, SIZED_BESIDE_INPUT, ZEROS_LIKE
from .copies import blank_like, empty_in_format, empty_in_order

if TYPE_CHECKING:
    from ..._core import Operator


def filled(out: Tensor, value: Number) -> Tensor:
    _core.check_fits(value, out.dtype)
    kernels(out).fill(out, value)
    return out


def _sized(value: Number) -> Any:
    """The ONNX rule of a factory that takes a size. What is not initialised here is zero there."""
    return lambda g, size, dtype: g.full(size, value, dtype)


def _alike(value: Number) -> Any:
    return lambda g, input, dtype: g.full(input.shape, value, dtype)


def blank_beside(input: Tensor, size: Ints, dtype: DType | None, device: DeviceLike | None) -> Tensor:
    return _core.empty(size, dtype or input.dtype, input.device if device is None else device)


@factory(sparse=MAKES_ZEROS, onnx=_sized(0))
def empty(
    size: Ints,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
    memory_format: memory_format | None = None,
) -> Tensor:
    """A tensor whose elements are not initialised."""
    return empty_in_format(size, dtype or get_default_dtype(), device, memory_format)


@factory(batching=LIKE_INPUT, quantized=KEEPS_INTEGERS, sparse=ZEROS_LIKE, onnx=_alike(0))
def empty_like(
    input: Tensor,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
    memory_format: memory_format | None = None,
) -> Tensor:
    """A tensor like `input` whose elements are not initialised."""
    return blank_like(input, dtype, device, memory_format)


@factory(batching=SIZED_BESIDE_INPUT, sparse=MAKES_ZEROS, onnx=_sized(0))
def new_empty(input: Tensor, size: Ints, *, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
    """A tensor of this dtype and device whose elements are not initialised."""
    return blank_beside(input, size, dtype, device)


@factory(onnx=_sized(0))
def empty_strided(size: Ints, stride: Ints, *, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
    """A tensor with these strides whose elements are not initialised."""
    if len(size) != len(stride) or min((*size, *stride), default=0) < 0:
        raise RuntimeError(
            f"the shape {list(size)} and the strides {list(stride)} must match in length and not be negative"
        )
    cells = 0 if 0 in size else 1 + sum((length - 1) * step for length, step in zip(size, stride, strict=True))
    return _core.restride(_core.empty((min(cells, 2**63 - 1),), dtype or get_default_dtype(), device), size, stride, 0)


@factory(onnx=lambda g, size, fill_value, dtype: g.full(size, fill_value, dtype))
def full(size: Ints, fill_value: Number, *, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
    """A tensor that holds `fill_value` everywhere."""
    return filled(_core.empty(size, dtype or _core.result_type((fill_value,)), device), fill_value)


@factory(
    batching=LIKE_INPUT,
    sparse=FILLS_LIKE,
    onnx=lambda g, input, fill_value, dtype: g.full(input.shape, fill_value, dtype),
)
def full_like(
    input: Tensor,
    fill_value: Number,
    *,
    dtype: DType | None = None,
    device: DeviceLike | None = None,
    memory_format: memory_format | None = None,
) -> Tensor:
    """A tensor like `input` that holds `fill_value` everywhere."""
    return filled(blank_like(input, dtype, device, memory_format), fill_value)


@factory(batching=SIZED_BESIDE_INPUT, onnx=lambda g, size, fill_value, dtype: g.full(size, fill_value, dtype))
def new_full(
    input: Tensor, size: Ints, fill_value: Number, *, dtype: DType | None = None, device: DeviceLike | None = None
) -> Tensor:
    """A tensor of this dtype and device that holds `fill_value` everywhere."""
    return filled(blank_beside(input, size, dtype, device), fill_value)


def _constant_factories(name: str, value: int) -> list[Operator[Tensor]]:
    def plain(size: Ints, *, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
        out = _core.empty(size, dtype or get_default_dtype(), device)
        kernels(out).fill(out, value)
        return out

    def like(
        input: Tensor,
        *,
        dtype: DType | None = None,
        device: DeviceLike | None = None,
        memory_format: memory_format | None = None,
    ) -> Tensor:
        out = blank_like(input, dtype, device, memory_format)
        kernels(out).fill(out, value)
        return out

    def beside(input: Tensor, size: Ints, *, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
        return filled(blank_beside(input, size, dtype, device), value)

    plain.__name__, plain.__doc__ = name, f"A tensor of {name}."
    like.__name__, like.__doc__ = f"{name}_like", f"A tensor of {name} with the shape, dtype and device of `input`."
    beside.__name__, beside.__doc__ = f"new_{name}", f"A tensor of {name} with this dtype and device."
    sized, alike = (None, FILLS_LIKE) if value else (MAKES_ZEROS, ZEROS_LIKE)
    return [
        factory(sparse=sized, onnx=_sized(value))(plain),
        factory(batching=LIKE_INPUT, sparse=alike, onnx=_alike(value))(like),
        factory(batching=SIZED_BESIDE_INPUT, sparse=sized, onnx=_sized(value))(beside),
    ]


zeros, zeros_like, new_zeros = _constant_factories("zeros", 0)
ones, ones_like, new_ones = _constant_factories("ones", 1)


@factory(onnx=lambda g, s, dtype: g.constant(s, dtype))
def scalar_tensor(s: Number, *, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
    """A 0-d tensor that holds `s`."""
    return filled(_core.empty((), dtype or get_default_dtype(), device), s)


@factory(onnx=lambda g, n, m: g.arange(n).unsqueeze(1) == g.arange(n if m is None else m))
def eye(n: int, m: int | None = None, *, dtype: DType | None = None, device: DeviceLike | None = None) -> Tensor:
    """A matrix with ones on its diagonal and zeros elsewhere."""
    out = zeros(n, n if m is None else m, dtype=dtype, device=device)
    out.diagonal().fill_(1)
    return out


@factory(onnx=_sized(0))
def empty_permuted(
    size: Ints, physical_layout: Ints, *, dtype: DType | None = None, device: DeviceLike | None = None
) -> Tensor:
    """An uninitialised tensor whose dimensions lie in memory in the order `physical_layout`, the outermost first."""
    if sorted(physical_layout) != list(range(len(size))):
        raise RuntimeError(f"the order {list(physical_layout)} must name each dimension of {list(size)} once")
    return empty_in_order(size, physical_layout, dtype or get_default_dtype(), device)


@factory(onnx=_sized(0))
def new_empty_strided(
    input: Tensor, size: Ints, stride: Ints, *, dtype: DType | None = None, device: DeviceLike | None = None
) -> Tensor:
    """A tensor of this dtype and device, with these strides, whose elements are not initialised."""
    return empty_strided(size, stride, dtype=dtype or input.dtype, device=input.device if device is None else device)
