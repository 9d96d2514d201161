"""The sum, mean or maximum of windows, whether they slide by a stride or stretch to give a chosen number of results."""

from __future__ import annotations

from math import prod
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import DType, Ints, Size, Tensor
from ..._core import kernels
from ..._devices.interface import Windows
from ..._dispatch.definitions import operator
from ..._dispatch.rules import FOLDS_INPUT
from ..checks import check_floating
from ..memory.create import ones
from .images import (
    check_filled,
    check_images,
    count_windows,
    empty_images,
    has_channels_last,
    per_dimension,
    with_batch,
)

Grid = tuple[Windows, ...]  # The windows along each spatial dimension.


def sliding(
    input: Tensor, dims: int, kernel: Ints, stride: Ints | None, padding: Ints, dilation: Ints, ceil_mode: bool
) -> Grid:
    check_images(input, dims)
    check_filled(input, dims + 1)
    kernel = per_dimension("kernel_size", kernel, dims)
    stride = per_dimension("stride", stride or kernel, dims)
    padding, dilation = per_dimension("padding", padding, dims, 0), per_dimension("dilation", dilation, dims)
    size = input.shape[-dims:]
    reach = tuple(length + step - 1 for length, step in zip(size, stride, strict=True)) if ceil_mode else size
    counts = count_windows(reach, kernel, stride, padding, dilation)
    grid = []
    for count, length, taps, step, pad, gap in zip(counts, size, kernel, stride, padding, dilation, strict=True):
        if pad > taps // 2:
            raise RuntimeError(f"padding {list(padding)} must be at most half of kernel_size {list(kernel)}")
        # Rounding up must not add a window that begins beyond the input.
        count -= ceil_mode and (count - 1) * step >= length + pad
        grid.append(Windows(count, step, -pad, gap * (taps - 1) + 1 - pad, 1, gap))
    return tuple(grid)


def stretched(input: Tensor, dims: int, output_size: Ints) -> Grid:
    check_images(input, dims)
    check_filled(input, dims)
    check_floating(input)
    if len(output_size) != dims or min(output_size) < 0:
        raise RuntimeError(f"output_size must be {dims} sizes that are not negative, got {list(output_size)}")
    return tuple(
        Windows(count, length, 0, length + count - 1, max(count, 1))
        for count, length in zip(output_size, input.shape[-dims:], strict=True)
    )


def _transposed(grid: Grid, shape: Size) -> Grid:
    """For each element of the input, the run of windows that hold it."""
    return tuple(
        Windows(length, divisor, divisor - end + scale - 1, divisor - start + scale - 1, scale)
        for length, (_, scale, start, end, divisor, _) in zip(shape[-len(grid) :], grid, strict=True)
    )


def _empty_result(input: Tensor, size: Ints, dtype: DType | None = None) -> Tensor:
    if input.dtype.is_complex or input.dtype in (_dtypes.bool, _dtypes.uint64):
        raise NotImplementedError(f"cannot pool a tensor of {input.dtype}")
    is_channels_last = input.ndim == len(size) + 2 and has_channels_last(input)
    return empty_images(input, (*input.shape[: -len(size)], *size), is_channels_last, dtype)


def _pool(input: Tensor, grid: Grid, takes_max: bool, positions: Tensor | None = None) -> Tensor:
    dims = len(grid)
    out = _empty_result(input, tuple(each.size for each in grid), None if takes_max else input.dtype._computed_as)
    if not input.numel():
        return out.zero_()
    positions = None if positions is None else with_batch(positions, dims)
    kernels(input).pool(with_batch(out, dims), positions, with_batch(input, dims), grid, takes_max)
    return out


def without_channels_last_3d(input: Tensor, grid: Grid) -> Tensor:
    """Of PyTorch's 3-d pools only `max_pool3d` keeps that format, and programs `view` what the others give."""
    return input.contiguous() if len(grid) == 3 and has_channels_last(input) else input


def _counts(like: Tensor, size: Ints, grid: Grid) -> Tensor:
    """How many elements of a plane each window holds."""
    plane = ones((), dtype=like.dtype._computed_as, device=like.device).expand(1, *size)
    return average(plane, grid, 1, "") if _core.would_dispatch((plane,)) else _pool(plane, grid, False)


@operator(public=False, returns=("values", "indices"), batching=FOLDS_INPUT)
def find_maxima(input: Tensor, grid: Grid, name: str) -> tuple[Tensor, Tensor]:
    """The maximum of each window, and its position in the flattened plane. `name` is the pattern of the node's."""
    positions = _empty_result(input, tuple(each.size for each in grid), _dtypes.int64)
    return _pool(input, grid, True, positions), positions


def place(values: Tensor, positions: Tensor, size: Ints, adds: bool) -> Tensor:
    """Planes of zeros, with each value at its position."""
    out = (
        values.new_zeros(*values.shape[: -len(size)], *size)
        if values._is_batched or _core.would_dispatch((values, positions))
        else _empty_result(values, size).zero_()
    )
    planes, positions, values = (each.flatten(-len(size)) for each in (out, positions, values))
    (planes.scatter_add_ if adds else planes.scatter_)(-1, positions, values)
    return out


def _maxima_gradient(grad: Tensor, indices: Tensor, grid: Grid, input_shape: Size) -> Tensor:
    size = input_shape[-len(grid) :]
    if any(each.step > length for each, length in zip(grid, size, strict=True)):
        # A dilated window can step over the whole input.
        grad = grad.masked_fill(_counts(grad, size, grid) == 0, 0)
    return place(grad, indices, size, True)


find_maxima.derivatives(input=_maxima_gradient)


def maxima(input: Tensor, grid: Grid, name: str) -> Tensor:
    """`find_maxima` without the positions, which are found only if a gradient will need them."""
    if input._is_differentiated:
        return find_maxima(input, grid, name)[0]
    return _maxima_alone(input, grid)


@operator(batching=FOLDS_INPUT)
def _maxima_alone(input: Tensor, grid: Grid) -> Tensor:
    return _pool(input, grid, True)


def window_sizes(input: Tensor, grid: Grid, counts_padding: bool) -> Tensor | int:
    """The number of elements in each window, or just one number if they are all alike."""
    size: Ints = input.shape[-len(grid) :]
    if counts_padding:
        size = tuple(length - 2 * each.start for each, length in zip(grid, size, strict=True))
        grid = tuple(each._replace(start=0, end=each.end - each.start) for each in grid)
    if all(
        not start and not scale % divisor and ((count - 1) * scale + end) // divisor <= length
        for length, (count, scale, start, end, divisor, _) in zip(size, grid, strict=True)
    ):
        return prod(each.end // each.divisor for each in grid)
    return _counts(input, size, grid)


@operator(public=False, batching=FOLDS_INPUT, linear="input")
def average(input: Tensor, grid: Grid, sizes: Any, name: str) -> Tensor:
    """The sum of each window over `sizes`, a number or a constant tensor. `name` is the pattern of the node's."""
    input = without_channels_last_3d(input, grid)
    if not input.dtype._is_inexact:
        return _pool(input.long(), grid, False).div_(sizes, rounding_mode="trunc").to(input.dtype)
    sums = _pool(input, grid, False)
    return (sums if isinstance(sizes, int) and sizes == 1 else sums.div_(sizes)).to(input.dtype)


def average_gradient(grad: Tensor, grid: Grid, sizes: Any, name: str, input_shape: Size) -> Tensor:
    shares = grad.to(grad.dtype._computed_as) / sizes
    return average(shares, _transposed(grid, input_shape), 1, name.replace("Backward", "BackwardBackward"))


average.derivatives(input=average_gradient)
