"""Pooling and interpolation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.switches import check_order_may_vary
from ..._core import Tensor
from ..interface import Windows
from .kernel import THREADS, Kernel, blocks_for
from .layout import axes_of, by_layout, divisor, merged, offset_type, walk

__all__ = ["pool", "resample", "sample_grid"]

_pool = Kernel("pool.cu", "pool")
_resample = Kernel("interpolate.cu", "resample")
_sample_grid = Kernel("interpolate.cu", "sample_grid")

# How many channels a thread of `sample_grid` takes.
CHANNELS_EACH = 16


@by_layout
def _plan_pool(operands: Sequence[Any], windows: Sequence[Windows], takes_max: bool) -> tuple[Any, Any]:
    out, positions, input = operands
    coordinates = [[int(dim == own) for dim in range(out.ndim)] for own in range(2, out.ndim)]
    planes = *input.stride()[:2], *[0] * len(windows)
    strides = out.stride(), (out if positions is None else positions).stride(), planes, *coordinates
    axes = merged(axes_of(out.shape, strides), len(strides))
    walk_type, steps = walk(axes, offset_type(axes))
    rulers = list(zip(windows, input.shape[2:], input.stride()[2:], strict=True))
    return _pool[out.dtype, input.dtype, takes_max, walk_type], (steps, rulers)


def pool(out: Tensor, positions: Tensor | None, input: Tensor, windows: Sequence[Windows], takes_max: bool) -> None:
    if out.numel():
        kernel, geometry = _plan_pool((out, positions, input), tuple(windows), takes_max)
        kernel(blocks_for(out.numel()), THREADS, out, positions, input, *geometry)


def resample(out: Tensor, input: Tensor, dim: int, positions: Tensor, weights: Tensor) -> None:
    offset = offset_type(axes_of((out.numel(),), [(1,)]))
    shape = divisor(math.prod(out.shape[dim + 1 :])), divisor(out.size(dim)), input.size(dim), weights.size(1)
    _resample[out.dtype, weights.dtype, offset](
        blocks_for(out.numel()), THREADS, out, input, positions, weights, *shape, out.numel()
    )


def sample_grid(
    samples: Tensor, image: Tensor, grid: Tensor, taps: int, padding: int, align_corners: bool, orders: Sequence[int],
    transposed: bool,
) -> None:  # fmt: skip
    if not samples.numel():
        return
    if transposed:
        check_order_may_vary("the gradient of a sampled image")
    batch, channels, *size = image.shape
    if not image.numel() or max(size) > 2 ** (24 if image.dtype is _dtypes.float32 else 53):
        raise RuntimeError(f"{image.dtype} coordinates cannot sample an image of size {size}")
    points, parts = math.prod(samples.shape[2:]), blocks_for(channels, CHANNELS_EACH)
    rulers = [(length, order, padding, align_corners) for length, order in zip(reversed(size), orders, strict=True)]
    _sample_grid[image.dtype, len(size), taps, transposed](
        blocks_for(batch * parts * points), THREADS, samples, image, grid, rulers, batch, channels, parts, points
    )
