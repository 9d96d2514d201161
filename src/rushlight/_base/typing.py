"""The annotations of operators. The binder checks and converts arguments by these names (`signatures.py`)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from .._core import Size, Tensor
from .._devices.device import device as Device
from .dtypes import dtype as DType

if TYPE_CHECKING:
    from .._kinds.batching.call import Call  # What a batching rule gets.

    DeviceLike: TypeAlias = Device | str | int
else:
    Call = DeviceLike = Any

Builder: TypeAlias = Any  # What an ONNX rule gets. Its values pass for tensors.
Number: TypeAlias = Any  # A bool, int, float or complex.
Operand: TypeAlias = Any  # A tensor or a number.
Ints: TypeAlias = tuple[int, ...]  # Callers may also give one integer, or a list.

__all__ = [
    "Builder", "Call", "DType", "Device", "DeviceLike", "Ints", "Number", "Operand", "Sequence", "Size", "Tensor",
]  # fmt: skip
