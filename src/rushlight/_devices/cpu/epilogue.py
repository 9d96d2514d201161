"""What a product or a convolution does to its sums while they are still in registers, or in the cache."""

from __future__ import annotations

from math import inf
from typing import Any

from ..._base.records import NamedTuple
from ..._core import Tensor, cpu


class Epilogue(NamedTuple):
    """`program(clamp(sums + bias + residual, low, high))`, in the dtype that the sums are kept in. NaN stays NaN."""

    bias: Tensor | None = None  # Contiguous, with an element for each column or channel.
    residual: Tensor | None = None  # It has the result's shape, dtype and layout.
    low: float = -inf
    high: float = inf
    program: Any = None  # A compiled formula of one input.


def finish(out: Tensor, epilogue: Epilogue, channel_dim: int) -> None:
    """Apply it in passes of its own, for the cases that no kernel takes."""
    bias, residual, low, high, program = epilogue
    if bias is not None:
        out.movedim(channel_dim, -1).add_(bias)
    if residual is not None:
        out.add_(residual)
    if (low, high) != (-inf, inf):
        out.clamp_(low, high)
    if program is not None:
        cpu.elementwise(program, (out,), (out,))
