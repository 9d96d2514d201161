"""The one way into the scatter kernel. It sums and multiplies short floats in float32, and rounds each total once."""

from __future__ import annotations

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import DType, Tensor
from ..._core import kernels
from ..._devices.interface import Selection

# A target is widened whole where that costs less than finding what is written: up to so many elements, and so many more
# for each value.
WIDENED_AT_LEAST, WIDENED_PER_VALUE = 1 << 15, 4


def scatter_into(target: Tensor, values: Tensor, selection: Selection, how: str) -> None:
    """The `scatter` kernel. To a sum or a product of short floats, the `values` may come already widened."""
    dtype = target.dtype
    wide = dtype._computed_as
    if wide is dtype or how not in ("sum", "prod"):
        return kernels(target).scatter(target, values, selection, how)
    overlaps = _core.may_overlap_itself(target.shape, target.stride())
    may_repeat = overlaps or any(size > 1 for size, dim in zip(values.shape, selection.walks, strict=True) if dim < 0)
    if target.is_meta or not values.numel() or not target.numel() or (not may_repeat and values.dtype is dtype):
        return kernels(target).scatter(target, _converted(values, dtype), selection, how)
    values = _converted(values, wide)
    if overlaps or target.numel() > WIDENED_AT_LEAST + WIDENED_PER_VALUE * values.numel():
        return _scatter_sparsely(target, values, selection, how, overlaps)
    totals = target.to(wide)
    kernels(target).scatter(totals, values, selection, how)
    return kernels(target).copy(target, totals)


def _converted(values: Tensor, dtype: DType) -> Tensor:
    """A cast that leaves expanded dimensions expanded."""
    if 0 not in values.stride():
        return values.to(dtype)
    stored = [size if stride else min(size, 1) for size, stride in zip(values.shape, values.stride(), strict=True)]
    return _core.restride(values, stored, values.stride(), values.storage_offset()).to(dtype).expand(values.shape)


def _row_offsets(target: Tensor, values: Tensor, selection: Selection, row_dims: list[int]) -> Tensor:
    """Where each row of `values` goes in the target's memory. It has size 1 along `row_dims`."""
    shape = [1 if dim in row_dims else size for dim, size in enumerate(values.shape)]
    offsets = target.new_zeros(shape, dtype=_dtypes.int64)
    for dim, index in zip(selection.dims, selection.indices, strict=True):
        places = _aligned(index.to(target.device), values, selection)[tuple(map(slice, shape))]
        offsets.add_(places % target.size(dim) if selection.wraps else places, alpha=target.stride(dim))
    for dim, (size, walked) in enumerate(zip(shape, selection.walks, strict=True)):
        if walked >= 0 and size > 1:
            steps = offsets.new_empty(size, *[1] * (len(shape) - dim - 1))
            kernels(target).fill_range(steps, 0, target.stride(walked))
            offsets.add_(steps)
    return offsets


def _aligned(index: Tensor, values: Tensor, selection: Selection) -> Tensor:
    return index[(..., *[None] * (values.ndim - selection.index_end))].expand(values.shape)


def _first_equals(keys: Tensor) -> Tensor:
    """For each element of a vector, the position of the first that equals it."""
    ordered, order = keys.sort()
    starts = _core.empty_like(order, order.dtype, order.device)
    kernels(keys).fill_range(starts, 0, 1)
    starts[1:].mul_(ordered[1:] != ordered[:-1])
    return ordered.scatter_(0, order, order.index_select(0, starts.cummax(0)[0]))


def _scatter_sparsely(target: Tensor, values: Tensor, selection: Selection, how: str, overlaps: bool) -> None:
    """Widen only what is written. The values that go to one place meet in the copy that the first of them has of it.

    A row is a part of the values along which no index changes. It stays together, so only rows need be matched.
    """
    device, shape, walks = kernels(target), values.shape, selection.walks
    strides = [_aligned(index, values, selection).stride() for index in selection.indices]
    row_dims = [
        dim for dim, walked in enumerate(walks) if walked >= 0 and not overlaps and not any(own[dim] for own in strides)
    ]
    order = [dim for dim in range(len(shape)) if dim not in row_dims] + row_dims
    offsets = _row_offsets(target, values, selection, row_dims)
    rows = target.new_empty(offsets.numel(), *(shape[dim] for dim in row_dims))
    picked = rows.view([shape[dim] for dim in order]).permute([order.index(dim) for dim in range(len(shape))])
    device.gather(picked, target, selection)

    firsts = _first_equals(offsets.view(-1))
    row_walks = [1 + row_dims.index(dim) if dim in row_dims else -1 for dim in range(len(shape))]
    meeting = Selection((0,), (firsts.view(offsets.shape),), row_walks, len(shape), False, IndexError)
    totals = rows.to(values.dtype)
    device.scatter(totals, values, meeting, how)
    device.gather(picked, totals.to(target.dtype), meeting)
    device.scatter(target, picked, selection, "assign")
