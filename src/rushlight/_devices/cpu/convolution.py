"""Chooses between the general convolution, packed filters and the matrix product."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from ... import _core
from ..._base.dtypes import float32
from ..._core import Tensor
from .epilogue import Epilogue
from .filters import PackedFilters, convolve_packed, empty_pixels
from .products import NATIVE, matmul

# Images that must be transposed go through in batches of about this many elements, which stay in the cache.
TRANSPOSED_ELEMENTS = 512 * 1024


def _repays_packing(out: Tensor, weight: Tensor, is_plain: bool, groups: int) -> bool:
    """It `is_plain` without a stride or dilation. The batch has no say, so an image's result does not depend on it."""
    (filters, channels, *kernel), pixels = weight.shape, prod(out.shape[2:])
    if out.dtype is not float32 or out.ndim != 4 or filters < 16:
        return False
    if kernel == [3, 3] and min(filters // groups, channels) >= 32:
        return is_plain and pixels >= 49  # For Winograd's method.
    if out.stride(1) != 1:
        return False
    if groups == 1:
        return kernel == [1, 1] and channels >= 32 and pixels * filters * channels >= 2**22
    return channels in (1, 2, 4) and filters == channels * groups and pixels * filters >= 100_000


def _convolve_packed(
    out: Tensor, input: Tensor, filters: PackedFilters, padding: Sequence[int], bias: Tensor | None
) -> None:
    epilogue = Epilogue(None if bias is None else bias.contiguous())
    if out.stride(1) == 1:
        convolve_packed(out, input, filters, padding, epilogue)
        return
    batch = max(TRANSPOSED_ELEMENTS // prod(out.shape[1:]), 1)
    for planes, images in zip(out.split(batch), input.split(batch), strict=True):
        convolve_packed(pixels := empty_pixels(planes.shape, float32), images, filters, padding, epilogue)
        _core.cpu.copy(planes, pixels)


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
    # A negative padding, which a gradient may have, is left to the general kernel.
    if _repays_packing(out, weight, prod(stride) == prod(dilation) == 1, groups) and min(padding) >= 0 and len(out):
        _convolve_packed(out, input, PackedFilters(weight, stride, dilation, groups, False), padding, bias)
        return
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
