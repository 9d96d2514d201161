"""What the operators on images share: the layout of their results, and arguments with one value to a dimension."""

from __future__ import annotations

from itertools import pairwise

from ... import _core
from ..._base.layouts import channels_last, channels_last_3d, contiguous_format, memory_format
from ..._base.typing import DType, Ints, Sequence, Tensor
from ..memory.copies import empty_in_format


def has_channels_last(tensor: Tensor) -> bool:
    """Whether the strides rise in the order of a channels-last format, with or without gaps."""
    strides = tensor.stride()
    if len(strides) not in (4, 5) or not 0 < strides[1] <= strides[-1]:
        return False
    shape = tensor.shape
    order = (1, *range(len(shape) - 1, 1, -1), 0)
    rises = all(strides[outer] >= strides[inner] * shape[inner] for inner, outer in pairwise(order))
    # A single pixel of a single channel has no order.
    return rises and strides[2] * shape[2] > strides[1]


def image_format(ndim: int, is_channels_last: bool) -> memory_format:
    return (channels_last if ndim == 4 else channels_last_3d) if is_channels_last else contiguous_format


def empty_images(like: Tensor, shape: Ints, is_channels_last: bool, dtype: DType | None = None) -> Tensor:
    return empty_in_format(shape, dtype or like.dtype, like.device, image_format(len(shape), is_channels_last))


def blank_in_format_of(input: Tensor, shape: Sequence[int]) -> Tensor:
    """An empty tensor of another shape, whose channels come last in memory if those of `input` do."""
    return empty_images(input, tuple(shape), has_channels_last(input))


def per_dimension(name: str, values: Ints, dims: int, least: int = 1) -> Ints:
    """One value for each spatial dimension, from that many or from one."""
    if len(values) not in (1, dims):
        raise RuntimeError(f"{name} must be one number{f' or {dims}' if dims > 1 else ''}, got {list(values)}")
    if min(values) < least:
        raise RuntimeError(f"{name} must be at least {least}, got {list(values)}")
    return values * (dims // len(values))


def check_images(input: Tensor, dims: int) -> None:
    if input.ndim - dims not in (1, 2):
        raise RuntimeError(
            f"expected {dims + 1} dimensions, or {dims + 2} with a batch, but the input's shape is {list(input.shape)}"
        )


def check_filled(input: Tensor, dims: int) -> None:
    """Only the dimensions before the last `dims` may be empty."""
    if 0 in input.shape[-dims:]:
        raise RuntimeError(
            f"the last {dims} dimensions must not be empty, but the input's shape is {list(input.shape)}"
        )


def count_windows(size: Ints, kernel: Ints, stride: Ints, padding: Ints, dilation: Ints) -> Ints:
    """How many whole windows fit along each dimension of the padded input."""
    counts = [
        (length + 2 * pad - gap * (taps - 1) - 1) // step + 1
        for length, taps, step, pad, gap in zip(size, kernel, stride, padding, dilation, strict=True)
    ]
    if min(counts) < 1:
        raise RuntimeError(
            f"a kernel of size {list(kernel)} with dilation {list(dilation)} does not fit in an input of size "
            f"{list(size)} with padding {list(padding)}"
        )
    return tuple(counts)


def with_batch(tensor: Tensor, dims: int) -> Tensor:
    """An alias with a batch dimension, for a kernel."""
    return tensor if tensor.ndim == dims + 2 else _core.unsqueeze(tensor, 0)
