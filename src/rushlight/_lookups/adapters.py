"""The looked-up names that need a few lines of their own."""

from __future__ import annotations

from typing import Any, NoReturn

from .._ops.casts import parse_destination
from .._ops.softmax import _softmax_gradient
from .._typing import Device, DType, Tensor


class FlopCounterMode:
    """Libraries make one in case it is needed. It cannot be entered, so it has never counted anything."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def __enter__(self) -> NoReturn:
        raise NotImplementedError("torch.utils.flop_counter.FlopCounterMode is not supported by Rushlight")

    def __exit__(self, *exception: object) -> None:
        pass

    def get_flop_counts(self) -> dict[str, Any]:
        return {}

    def get_total_flops(self) -> int:
        return 0


def softmax_backward(grad_output: Tensor, output: Tensor, dim: int, input_dtype: DType) -> Tensor:
    return _softmax_gradient(grad_output, output, dim % max(output.ndim, 1), False).to(input_dtype)


def grouped_mm(input: Tensor, mat2: Tensor, offs: Tensor | None = None, **options: Any) -> Tensor:
    from ..nn import functional

    return functional.grouped_mm(input, mat2, offs=offs, **options)


def parse_to(
    *arguments: Any, device: Any = None, dtype: Any = None, non_blocking: bool = False, memory_format: Any = None
) -> tuple[Any, ...]:
    """What the arguments of `Tensor.to` ask for."""
    if arguments:
        device, dtype, flags = parse_destination(arguments, device, dtype)
        non_blocking = non_blocking or flags[:1] == [True]
    return None if device is None else Device(device), dtype, non_blocking, memory_format
