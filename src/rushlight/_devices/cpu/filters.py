"""Convolutions with filters that are packed once, and an epilogue."""

from __future__ import annotations

from collections.abc import Sequence

from ... import _core
from ..._core import Tensor
from .epilogue import Epilogue, finish


class PackedFilters:
    """The weight of a 2-d convolution. Unless it `is_reused`, it is packed for one call alone."""

    def __init__(
        self, weight: Tensor, stride: Sequence[int], dilation: Sequence[int], groups: int, is_reused: bool
    ) -> None:
        self.shape, self.dtype = weight.shape, weight.dtype
        self.weight, self.stride, self.dilation, self.groups = weight, stride, dilation, groups


def convolve_packed(
    out: Tensor, input: Tensor, filters: PackedFilters, padding: Sequence[int], epilogue: Epilogue
) -> None:
    """`out` has its channels last. `padding` zeros come before the input, and as many after it as `out` needs."""
    _core.cpu.convolve(out, input, filters.weight, None, filters.stride, padding, filters.dilation, filters.groups)
    finish(out, epilogue, 1)
