"""The looked-up names that need a few lines of their own."""

from __future__ import annotations

from typing import Any

from ..._base.typing import Device, Tensor
from ..._devices.device import get_default_device
from ..._ops.memory.casts import parse_destination


def default_device_type() -> str:
    return get_default_device().type


def grouped_mm(input: Tensor, mat2: Tensor, offs: Tensor | None = None, **options: Any) -> Tensor:
    from ...nn import functional

    return functional.grouped_mm(input, mat2, offs=offs, **options)


def parse_to(
    *arguments: Any, device: Any = None, dtype: Any = None, non_blocking: bool = False, memory_format: Any = None
) -> tuple[Any, ...]:
    """What the arguments of `Tensor.to` ask for."""
    if arguments:
        device, dtype, flags = parse_destination(arguments, device, dtype)
        non_blocking = non_blocking or flags[:1] == [True]
    return None if device is None else Device(device), dtype, non_blocking, memory_format
