"""Hands a convolution of single pixels to the matrix product, which is faster where there are many channels."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from ... import _core
from ..._core import Tensor
from .products import NATIVE, matmul


def convolve(
    out: Tensor,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    groups: int,
) -> None:
    filters, channels, *kernel = weight.shape
    is_pointwise = channels >= 128 and groups == prod(kernel) == prod(stride) == 1 and not any(padding)
    size = out.shape[2:]
    if not (
        is_pointwise and out.dtype in NATIVE and out._is_row_major and size == input.shape[2:] and prod(size) >= 48
    ):
        _core.cpu.convolve(out, input, weight, bias, stride, padding, dilation, groups)
        return
    planes = out.flatten(2)
    if bias is not None:
        _core.cpu.copy(planes, bias[:, None])
    matmul(planes, weight.view(filters, channels), input.flatten(2), 1, bias is not None)
