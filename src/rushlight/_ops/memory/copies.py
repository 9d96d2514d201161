"""A tensor's memory: allocating it in a format, copying it and filling it."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.layouts import (
    channels_last,
    channels_last_3d,
    contiguous_format,
    memory_format,
    memory_order,
    preserve_format,
)
from ..._base.typing import Call, DeviceLike, DType, Ints, Operand, Tensor
from ..._core import kernels
from ..._devices.device import CPU
from ..._dispatch.callbacks import hook
from ..._dispatch.definitions import composite, mutating, no_effect, operator
from ..._dispatch.rules import (
    AS_IT_IS,
    BROADCASTS,
    COPIES,
    COPIES_INTO,
    FILLS_STORED,
    KEEPS_INTEGERS,
    LIKE_INPUT,
    REQUANTIZES,
    ZEROES,
)


def empty_in_format(shape: Ints, dtype: DType, device: DeviceLike | None, format: memory_format | None) -> Tensor:
    if format is None or format is contiguous_format:
        return _core.empty(shape, dtype, device)
    return empty_in_order(shape, memory_order(format, len(shape)), dtype, device)


def empty_in_order(shape: Ints, order: Ints, dtype: DType, device: DeviceLike | None) -> Tensor:
    ordered = _core.empty([shape[dim] for dim in order], dtype, device)
    return _core.permute(ordered, [order.index(dim) for dim in range(len(shape))])


def blank_like(input: Tensor, dtype: DType | None, device: DeviceLike | None, format: memory_format | None) -> Tensor:
    """An empty tensor that takes from `input` whatever is None, the order in memory included."""
    dtype, device = dtype or input.dtype, input.device if device is None else device
    if format is None or format is preserve_format:
        return _core.empty_like(input, dtype, device)
    return empty_in_format(input.shape, dtype, device, format)


def copy_elements(out: Tensor, source: Tensor) -> Tensor:
    kernels(source if out.is_cpu else out).copy(out, source)
    return out


@hook
@operator(
    shortcut=_core.cpu.plain_clone,
    batching=LIKE_INPUT,
    quantized=KEEPS_INTEGERS,
    linear="input",
    sparse=COPIES,
    onnx=lambda g, input: input,
)
def clone(input: Tensor, *, memory_format: memory_format | None = None) -> Tensor:
    """A copy with memory of its own."""
    if memory_format is not None:
        return copy_elements(blank_like(input, None, None, memory_format), input)
    out = _core.empty_like(input, input.dtype, input.device)
    kernels(out).copy(out, input)
    return out


clone.derivatives(input=lambda grad: grad)


@clone.rule("fusion")
def _(input: Tensor, memory_format: Any) -> Tensor | None:
    return _core.defer_copy(input, input.dtype, None) if memory_format is None else None


@composite(function=False, quantized=AS_IT_IS)
def is_contiguous(input: Tensor, memory_format: memory_format = contiguous_format) -> bool:
    """Whether the elements lie in memory without gaps, in the order that the format names."""
    if memory_format is contiguous_format or memory_format is preserve_format:
        return input._is_row_major
    if (memory_format, input.ndim) not in ((channels_last, 4), (channels_last_3d, 5)):
        return False
    return _core.permute(input, memory_order(memory_format, input.ndim))._is_row_major


@composite(function=False, quantized=KEEPS_INTEGERS, onnx=lambda g, input: input)
def contiguous(input: Tensor, memory_format: memory_format = contiguous_format) -> Tensor:
    """The tensor itself if it is contiguous, and otherwise a copy that is."""
    if input._is_row_major if memory_format is contiguous_format else is_contiguous(input, memory_format):
        return input
    return clone(input, memory_format=memory_format)


def warn_if_parts_are_lost(source: DType, target: DType) -> None:
    if not target.is_complex and target is not _dtypes.bool:
        import warnings

        warnings.warn(f"casting {source} to {target} discards the imaginary parts", stacklevel=3)


@hook
def fetch_to_cpu(tensor: Tensor) -> Tensor:
    return copy_elements(_core.empty(tensor.shape, tensor.dtype, CPU), tensor)


@mutating(
    is_elementwise=True,
    mixes_devices=True,
    keywords={"other": "src"},
    shortcut=_core.cpu.plain_copy_,
    linear="input src",
    sparse=COPIES_INTO,
    onnx=lambda g, input, src: g.full(input.shape, src, input.dtype),
)
def copy_(input: Tensor, src: Operand, non_blocking: bool = False) -> None:
    """Overwrite the elements with those of `src`, which is broadcast and cast."""
    if not isinstance(src, Tensor):
        return _fill(input, src)
    if src.shape != input.shape:
        src = _core.expand(src, input.shape)
    if src.dtype.is_complex:
        warn_if_parts_are_lost(src.dtype, input.dtype)
    if non_blocking and input.is_cpu != src.is_cpu:
        kernels(src if input.is_cpu else input).copy_soon(input, src)
    else:
        copy_elements(input, src)


copy_.derivatives(input=no_effect, src=lambda grad: grad)


@copy_.rule("fusion")
def _(input: Tensor, src: Operand, non_blocking: bool) -> Tensor | None:
    return _core.defer_copy(src, input.dtype, input) if isinstance(src, Tensor) else None


@copy_.rule("quantized")
def _(op: Any, input: Any, src: Any, non_blocking: bool = False) -> Tensor:
    """A quantized source brings its scale and its zero point along."""
    if not input.is_quantized:
        raise NotImplementedError(f"expected a quantized tensor, got one of {input.dtype}")
    if not getattr(src, "is_quantized", False):
        return input._write_values(lambda values: values.copy_(src))
    if src.dtype is not input.dtype:
        raise RuntimeError(f"copy_(): a tensor of {src.dtype} cannot be copied to one of {input.dtype}")
    src = src if src.shape == input.shape else src.expand(input.shape)
    input._integers.copy_(src._integers)
    input._quantizer = src._quantizer
    return input


def _fill(input: Tensor, value: Operand) -> None:
    if not isinstance(value, Tensor):
        _core.check_fits(value, input.dtype)
        kernels(input).fill(input, value)
    elif value.ndim:
        raise RuntimeError(f"the value must be a number or a 0-d tensor, but its shape is {list(value.shape)}")
    else:
        copy_elements(input, value)


@mutating(
    outplace=preserve_format,
    function=True,
    may_fill_repeats=True,
    shortcut=_core.cpu.plain_fill_,
    quantized=REQUANTIZES,
    linear="input value",
    sparse=FILLS_STORED,
    onnx=lambda g, input, value: g.full(input.shape, value, input.dtype),
)
def fill_(input: Tensor, value: Operand) -> None:
    """Set every element to `value`."""
    _fill(input, value)


fill_.derivatives(input=no_effect, value=lambda grad: grad)


@fill_.rule("batching")
def _(call: Call, input: Tensor, value: Any) -> Any:
    if not call.varies(value):
        return call.run(input=call.rows(input))
    if value.ndim:
        return NotImplemented
    return (input if call.writes else call.copy_to_hold(input, value)).copy_(value)


@mutating(
    may_fill_repeats=True,
    function=True,
    batching=BROADCASTS,
    quantized=REQUANTIZES,
    linear="input",
    sparse=ZEROES,
    onnx=lambda g, input: g.full(input.shape, 0, input.dtype),
)
def zero_(input: Tensor) -> None:
    """Set every element to zero."""
    kernels(input).fill(input, 0)


zero_.derivatives(input=no_effect)
