"""Conversions to another dtype, device or memory format."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.layouts import contiguous_format, memory_format, preserve_format
from ..._base.typing import Device, DeviceLike, DType, Tensor
from ..._devices import resolve_device
from ..._devices.device import CPU
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import COPIES, KEEPS_INTEGERS, LIKE_INPUT
from .copies import blank_like, copy_elements, is_contiguous, warn_if_parts_are_lost


@operator(mixes_devices=True, shortcut=_core.cpu.plain_to_copy, batching=LIKE_INPUT, linear="input", sparse=COPIES)
def _to_copy(input: Tensor, dtype: DType, device: Device, memory_format: memory_format | None) -> Tensor:
    if input.dtype.is_complex:
        warn_if_parts_are_lost(input.dtype, dtype)
    return copy_elements(blank_like(input, dtype, device, memory_format), input)


@_to_copy.rule("aten")
def _(aten: Any, input: Tensor, dtype: DType, device: Device, memory_format: memory_format | None) -> Tensor:
    place = {} if device is input.device else {"layout": input.layout, "device": device}
    return aten._to_copy.default(input, dtype=dtype, memory_format=memory_format, **place)


# The backward walk casts every gradient to its input's dtype and device.
_to_copy.derivatives(input=lambda grad: grad)


@_to_copy.rule("fusion")
def _(input: Tensor, dtype: DType, device: Device, memory_format: Any) -> Tensor | None:
    if memory_format is not None or device is not input.device:
        return None
    return _core.defer_copy(input, dtype, None)


@composite(function=False, keywords={"tensor": "other"}, quantized=KEEPS_INTEGERS)
def to(
    input: Tensor,
    *arguments: Any,
    device: DeviceLike | None = None,
    dtype: DType | None = None,
    other: Tensor | None = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: memory_format | None = None,
) -> Tensor:
    """Convert to a dtype, a device, both, or those of another tensor. It copies only if it must, or if asked."""
    if len(arguments) == 1 and type(arguments[0]) is DType and dtype is None:
        dtype = arguments[0]
    elif arguments or other is not None:
        device, dtype, flags = parse_destination(arguments if other is None else (other, *arguments), device, dtype)
        non_blocking, copy = non_blocking or flags[:1] == [True], copy or flags[1:] == [True]
    dtype, device = dtype or input.dtype, input.device if device is None else resolve_device(device)
    keeps_order = memory_format is None or memory_format is preserve_format or _is_plainly_in(input, memory_format)
    if dtype is input.dtype and device is input.device and keeps_order and not copy:
        return input
    if non_blocking and device.type == "cuda" and input.is_cpu and not _core.would_dispatch((input,)):
        return blank_like(input, dtype, device, memory_format).copy_(input, True)
    return _to_copy(input, dtype, device, memory_format)


@to.rule("graph")
def _(aten: Any, input: Tensor, arguments: Any, device: Any, dtype: Any, other: Any, *options: Any) -> Tensor:
    non_blocking, copy, format = options
    if given := arguments if other is None else (other, *arguments):
        device, dtype, flags = parse_destination(given, device, dtype)
        copy = copy or flags[1:] == [True]
    # A device that the tensor is on already stays out of the graph, which then runs wherever its weights are.
    if device is not None and (device := resolve_device(device)) is not input.device:
        return aten.to.device(input, device, dtype or input.dtype, non_blocking, copy, format)
    if dtype is None and format is None and not copy:
        return input
    return aten.to.dtype(input, dtype or input.dtype, False, copy, format)


def _is_plainly_in(input: Tensor, format: memory_format) -> bool:
    """Images of one channel are contiguous in both formats; their strides tell later operators which is meant."""
    return is_contiguous(input, format) and (format is contiguous_format or input.stride(1) == 1)


def parse_destination(arguments: tuple[Any, ...], device: Any, dtype: Any) -> tuple[Any, Any, list[bool]]:
    """Read the positional arguments of `to`: a tensor, or a device and a dtype; then `non_blocking` and `copy`."""
    rest = list(arguments)
    if isinstance(rest[0], Tensor) and device is dtype is None:
        device, dtype = rest[0].device, rest.pop(0).dtype
    else:
        if device is None and not isinstance(rest[0], DType | type | bool):
            device = rest.pop(0)
        if rest and dtype is None and isinstance(rest[0], DType | type | None):
            dtype = _core.hooks["builtin_dtypes"].get(rest[0], rest.pop(0))
    if len(rest) > 2 or not all(isinstance(flag, bool) for flag in rest) or not isinstance(dtype, DType | None):
        raise TypeError(f"expected a device, a dtype, both, or a tensor, but got {arguments!r}")
    return device, dtype, rest


@composite(function=False)
def type_as(input: Tensor, other: Tensor) -> Tensor:
    """Convert to the dtype and device of `other`."""
    return to(input, other)


@composite(function=False, quantized=KEEPS_INTEGERS)
def cpu(input: Tensor, memory_format: memory_format | None = None) -> Tensor:
    """The tensor in main memory."""
    return to(input, device=CPU, memory_format=memory_format)


@composite(function=False)
def cuda(
    input: Tensor,
    device: DeviceLike | None = None,
    non_blocking: bool = False,
    memory_format: memory_format | None = None,
) -> Tensor:
    """The tensor on a GPU."""
    place = Device("cuda" if device is None else device)
    if place.type != "cuda":
        raise RuntimeError(f"expected a CUDA device, got '{place}'")
    return to(input, device=place, non_blocking=non_blocking, memory_format=memory_format)


def _define_cast(name: str, dtype: DType) -> None:
    def cast(input: Tensor, *, memory_format: memory_format | None = None) -> Tensor:
        if memory_format is not None:
            return to(input, dtype, memory_format=memory_format)
        return input if input.dtype is dtype else _to_copy(input, dtype, input.device, None)

    cast.__name__, cast.__doc__ = name, f"Convert to `{dtype}`."
    op = composite(function=False)(cast)
    op.rule("graph")(lambda aten, input, format: to(input, dtype, memory_format=format))


for _name in "bool", "short", "int", "long", "half", "bfloat16", "float", "double", "chalf", "cfloat", "cdouble":
    _define_cast(_name, getattr(_dtypes, _name))
_define_cast("byte", _dtypes.uint8)
_define_cast("char", _dtypes.int8)
