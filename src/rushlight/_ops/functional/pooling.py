"""Pooling in one to three dimensions: by maxima, means and norms, over windows that slide or stretch."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, prod
from typing import TYPE_CHECKING, Any

from ..._base.dtypes import int64
from ..._base.typing import Builder, Ints, Tensor
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import FLOAT32_ON_CPU, FOLDS_ALL
from ..layers.images import check_filled, check_images, per_dimension
from ..layers.pooling import MAX_POOL_NODE, adaptive_average, adaptive_avg_pool1d, adaptive_maxima, avg_pool1d
from ..layers.pooling_onnx import (
    adaptive_avg_pool_in_onnx,
    adaptive_max_pool_in_onnx,
    avg_pool_in_onnx,
    max_pool_in_onnx,
)
from ..layers.pooling_steps import average_pool_rule, max_pool_rule
from ..layers.pooling_windows import average, find_maxima, maxima, place, sliding, window_sizes
from ..precision import rounded, widened
from ..reductions.rescaling import room_for_powers

if TYPE_CHECKING:
    from ..._core import Operator


def _define_max_pool(dims: int, suffix: str = "") -> Operator[Any]:
    @composite(
        name=f"max_pool{dims}d{suffix}",
        autocast=FLOAT32_ON_CPU if dims == 3 and not suffix else None,
        aten=max_pool_rule(dims, bool(suffix)),
        onnx=max_pool_in_onnx(dims, True) if suffix else None,
    )
    def max_pool(
        input: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = (0,),
        dilation: Ints = (1,),
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        """The maximum of each window. `stride` defaults to `kernel_size`; `ceil_mode` keeps a last, partial window.

        With `return_indices`, or under a name that ends in `_with_indices`, also its position in the flattened plane.
        """
        grid = sliding(input, dims, kernel_size, stride, padding, dilation, ceil_mode)
        if return_indices or suffix:
            return tuple(find_maxima(input, grid, MAX_POOL_NODE))
        return maxima(input, grid, MAX_POOL_NODE)

    @max_pool.rule("graph")
    def _(aten: Any, input: Tensor, kernel_size: Ints, stride: Ints | None, *settings: Any) -> Any:
        ending = "_with_indices" if settings[-1] else suffix
        return getattr(aten, f"max_pool{dims}d{ending}").default(input, kernel_size, stride or (), *settings[:-1])

    return max_pool


def _define_avg_pool(dims: int) -> Operator[Tensor]:
    @composite(name=f"avg_pool{dims}d", autocast=FLOAT32_ON_CPU if dims == 3 else None, aten=average_pool_rule(dims))
    def avg_pool(
        input: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = (0,),
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        """The mean of each window, or its sum over `divisor_override`.

        The padding counts as zeros, or with `count_include_pad=False`, not at all.
        """
        if divisor_override == 0:
            raise RuntimeError("divisor_override must not be 0")
        grid = sliding(input, dims, kernel_size, stride, padding, (1,), ceil_mode)
        sizes = divisor_override or window_sizes(input, grid, count_include_pad)
        return average(input, grid, sizes, "AvgPool{}DBackward0")

    @avg_pool.rule("onnx")
    def _(
        g: Builder,
        input: Tensor,
        kernel_size: Ints,
        stride: Any,
        padding: Ints,
        ceil_mode: bool,
        count_include_pad: bool,
        divisor_override: int | None,
    ) -> Any:
        settings = kernel_size, stride, padding, ceil_mode, count_include_pad
        return avg_pool_in_onnx(g, dims, input, *settings, divisor=divisor_override)

    return avg_pool


def _define_lp_pool(dims: int) -> Operator[Tensor]:
    @composite(name=f"lp_pool{dims}d", autocast=FLOAT32_ON_CPU if dims == 3 else None)
    def lp_pool(
        input: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None = None, ceil_mode: bool = False
    ) -> Tensor:
        """Raise to the power `norm_type`, sum each window, and take the root. Partial windows are scaled up."""
        grid = sliding(input, dims, kernel_size, stride, (0,), (1,), ceil_mode)
        if norm_type == inf:
            return maxima(input.abs(), grid, MAX_POOL_NODE)
        if norm_type == -inf:
            return -maxima(-input.abs(), grid, MAX_POOL_NODE)
        root = 1 / norm_type
        short, (wide,) = widened(input)
        values = room_for_powers(wide, norm_type)
        means = average(values.pow(norm_type), grid, window_sizes(values, grid, False), "AvgPool{}DBackward0")
        # The root is infinitely steep at 0, so no gradient passes a window of zeros.
        norms = (means.masked_fill(means == 0, 0) * prod(each.end for each in grid)).pow(root)
        return rounded(norms, short if values is wide else input.dtype)

    @lp_pool.rule("graph")
    def _(aten: Any, input: Tensor, norm_type: float, kernel_size: Ints, stride: Ints | None, ceil_mode: bool) -> Any:
        kernel = per_dimension("kernel_size", kernel_size, dims)
        if abs(norm_type) == inf:
            sign, pool = 1 if norm_type > 0 else -1, getattr(aten, f"max_pool{dims}d").default
            return sign * pool(sign * input.abs(), kernel, stride or (), 0, 1, ceil_mode)
        means = getattr(aten, f"avg_pool{dims}d").default(input.pow(norm_type), kernel, stride or (), 0, ceil_mode)
        return (means.masked_fill(means == 0, 0) * prod(kernel)).pow(1 / norm_type)

    return lp_pool


def _output_size(input: Tensor, dims: int, sizes: Any) -> Ints:
    """One size for each dimension, where None keeps the input's."""
    sizes = sizes if isinstance(sizes, Sequence) else (sizes,) * dims
    if input.ndim <= len(sizes):
        raise ValueError(f"{len(sizes)} output sizes need an input of more dimensions than {list(input.shape)}")
    return _as_ints([input.shape[at] if size is None else size for at, size in enumerate(sizes, -len(sizes))])


@composite
def _as_ints(output_size: Ints) -> Ints:
    """The binder does the checking and converting."""
    return output_size


def _define_adaptive_avg_pool(dims: int) -> Operator[Tensor]:
    @composite(
        name=f"adaptive_avg_pool{dims}d", autocast=FLOAT32_ON_CPU if dims == 3 else None, onnx=adaptive_avg_pool_in_onnx
    )
    def adaptive_avg_pool(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
        """The means of windows that are spread evenly to give `output_size`, in which None keeps the input's size."""
        return adaptive_average(input, dims, _output_size(input, dims, output_size))

    @adaptive_avg_pool.rule("graph")
    def _(aten: Any, input: Tensor, output_size: Any) -> Tensor:
        return getattr(aten, f"adaptive_avg_pool{dims}d").default(input, _output_size(input, dims, output_size))

    return adaptive_avg_pool


def _define_adaptive_max_pool(dims: int, suffix: str = "") -> Operator[Any]:
    @composite(
        name=f"adaptive_max_pool{dims}d{suffix}",
        autocast=FLOAT32_ON_CPU if dims == 3 else None,
        onnx=adaptive_max_pool_in_onnx,
    )
    def adaptive_max_pool(input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False) -> Any:
        """The maxima of windows that are spread evenly to give `output_size`, in which None keeps the input's size.

        With `return_indices`, or under a name that ends in `_with_indices`, also their positions in the flat plane.
        """
        found = adaptive_maxima(input, dims, _output_size(input, dims, output_size))
        return found if return_indices or suffix else found[0]

    @adaptive_max_pool.rule("graph")
    def _(aten: Any, input: Tensor, output_size: Any, return_indices: bool) -> Any:
        found = getattr(aten, f"adaptive_max_pool{dims}d").default(input, _output_size(input, dims, output_size))
        return found if return_indices or suffix else found[0]

    return adaptive_max_pool


@operator(batching=FOLDS_ALL)
def _unpool(input: Tensor, indices: Tensor, size: Ints) -> Tensor:
    return place(input, indices, size, False)


@_unpool.rule("graph")
def _(aten: Any, input: Tensor, indices: Tensor, size: Ints) -> Any:
    return aten.max_unpool3d.default(input, indices, size, [1] * 3, [0] * 3) if len(size) == 3 else NotImplemented


@_unpool.rule("aten")
def _(aten: Any, input: Tensor, indices: Tensor, size: Ints) -> Tensor:
    if len(size) == 1:
        return aten.max_unpool2d.default(input.unsqueeze(-1), indices.unsqueeze(-1), (*size, 1)).squeeze(-1)
    return aten.max_unpool2d.default(input, indices, size) if len(size) == 2 else NotImplemented


_unpool.derivatives(
    input=lambda grad, indices, size: (
        grad.flatten(-len(size)).gather(-1, indices.flatten(-len(size))).view(indices.shape)
    ),
    indices=None,
)


def _unpooled_size(size: Ints, kernel: Ints, stride: Ints, padding: Ints, wanted: Ints | None) -> Ints:
    least = tuple(
        (length - 1) * step + taps - 2 * pad
        for length, taps, step, pad in zip(size, kernel, stride, padding, strict=True)
    )
    if wanted is None:
        wanted = least
    if len(wanted) - len(size) not in (0, 2):
        raise ValueError(f"output_size must have {len(size)} or {len(size) + 2} sizes, got {list(wanted)}")
    wanted = wanted[-len(size) :]
    if min(wanted) < 0 or any(abs(own - usual) >= step for own, usual, step in zip(wanted, least, stride, strict=True)):
        raise ValueError(
            f"the output's size {list(wanted)} must not be negative, and must differ from {list(least)} by less than "
            f"the stride {list(stride)}"
        )
    return wanted


def _define_max_unpool(dims: int) -> Operator[Tensor]:
    @composite(name=f"max_unpool{dims}d", autocast=FLOAT32_ON_CPU)
    def max_unpool(
        input: Tensor,
        indices: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = (0,),
        output_size: Ints | None = None,
    ) -> Tensor:
        """Put each element back at the position that max pooling reported for it, among zeros."""
        check_images(input, dims)
        check_filled(input, dims + 1)
        if indices.shape != input.shape or indices.dtype is not int64:
            raise RuntimeError(
                f"expected int64 indices of shape {list(input.shape)}, got {indices.dtype} of {list(indices.shape)}"
            )
        kernel = per_dimension("kernel_size", kernel_size, dims)
        stride, padding = per_dimension("stride", stride or kernel, dims), per_dimension("padding", padding, dims, 0)
        return _unpool(input, indices, _unpooled_size(input.shape[-dims:], kernel, stride, padding, output_size))

    return max_unpool


DIMS = (1, 2, 3)
max_pool1d, max_pool2d, max_pool3d = map(_define_max_pool, DIMS)
max_pool1d_with_indices, max_pool2d_with_indices, max_pool3d_with_indices = (
    _define_max_pool(dims, "_with_indices") for dims in DIMS
)
avg_pool2d, avg_pool3d = map(_define_avg_pool, DIMS[1:])
lp_pool1d, lp_pool2d, lp_pool3d = map(_define_lp_pool, DIMS)
adaptive_avg_pool2d, adaptive_avg_pool3d = map(_define_adaptive_avg_pool, DIMS[1:])
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = map(_define_adaptive_max_pool, DIMS)
adaptive_max_pool1d_with_indices, adaptive_max_pool2d_with_indices, adaptive_max_pool3d_with_indices = (
    _define_adaptive_max_pool(dims, "_with_indices") for dims in DIMS
)
max_unpool1d, max_unpool2d, max_unpool3d = map(_define_max_unpool, DIMS)

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d",
    "adaptive_max_pool1d_with_indices", "adaptive_max_pool2d", "adaptive_max_pool2d_with_indices",
    "adaptive_max_pool3d", "adaptive_max_pool3d_with_indices", "avg_pool1d", "avg_pool2d", "avg_pool3d", "lp_pool1d",
    "lp_pool2d", "lp_pool3d", "max_pool1d", "max_pool1d_with_indices", "max_pool2d", "max_pool2d_with_indices",
    "max_pool3d", "max_pool3d_with_indices", "max_unpool1d", "max_unpool2d", "max_unpool3d",
]  # fmt: skip
