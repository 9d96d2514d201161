"""Pooling under the names that the top of the package has. `nn.functional` has the rest."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..._base.typing import Builder, Ints, Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import FLOAT32_ON_CPU
from ..._dispatch.shown import aten_namespace, is_shown
from .images import check_filled
from .pooling_onnx import adaptive_avg_pool_in_onnx, adaptive_max_pool_in_onnx, avg_pool_in_onnx, max_pool_in_onnx
from .pooling_steps import average_pool_rule, max_pool_rule, show_adaptive_pool
from .pooling_windows import average, find_maxima, maxima, sliding, stretched, window_sizes, without_channels_last_3d

if TYPE_CHECKING:
    from ..._core import Operator

MAX_POOL_NODE = "MaxPool{}DWithIndicesBackward0"


def _define_max_pool(dims: int) -> Operator[Tensor]:
    @composite(
        name=f"max_pool{dims}d",
        method=False,
        autocast=FLOAT32_ON_CPU if dims == 3 else None,
        aten=max_pool_rule(dims, False),
        onnx=max_pool_in_onnx(dims, False),
    )
    def max_pool(
        input: Tensor,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = (0,),
        dilation: Ints = (1,),
        ceil_mode: bool = False,
    ) -> Tensor:
        """The maximum of each window. `stride` defaults to `kernel_size`; `ceil_mode` keeps a last, partial window."""
        return maxima(input, sliding(input, dims, kernel_size, stride, padding, dilation, ceil_mode), MAX_POOL_NODE)

    return max_pool


max_pool1d, max_pool2d, max_pool3d = map(_define_max_pool, (1, 2, 3))


@composite(method=False, aten=max_pool_rule(1, True), onnx=max_pool_in_onnx(1, True))
def max_pool1d_with_indices(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = (0,),
    dilation: Ints = (1,),
    ceil_mode: bool = False,
) -> tuple[Tensor, ...]:
    """`max_pool1d`, and the position of each maximum."""
    return tuple(
        find_maxima(input, sliding(input, 1, kernel_size, stride, padding, dilation, ceil_mode), MAX_POOL_NODE)
    )


@composite(method=False, aten=average_pool_rule(1))
def avg_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window. The padding counts as zeros, or with `count_include_pad=False`, not at all."""
    grid = sliding(input, 1, kernel_size, stride, padding, (1,), ceil_mode)
    return average(input, grid, window_sizes(input, grid, count_include_pad), "AvgPool{}DBackward0")


@avg_pool1d.rule("onnx")
def _(
    g: Builder,
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
) -> Any:
    return avg_pool_in_onnx(g, 1, input, kernel_size, stride, padding, ceil_mode, count_include_pad)


def adaptive_average(input: Tensor, dims: int, output_size: Ints) -> Tensor:
    if output_size == (1,) * dims and dims > 1:
        return input.mean(tuple(range(-dims, 0)), keepdim=True)
    grid = stretched(input, dims, output_size)
    if is_shown(input):
        return show_adaptive_pool(aten_namespace(), input, output_size, False)[0]
    return average(input, grid, window_sizes(input, grid, False), "AdaptiveAvgPool{}DBackward0")


def adaptive_maxima(input: Tensor, dims: int, output_size: Ints) -> tuple[Tensor, ...]:
    grid = stretched(input, dims, output_size)
    check_filled(input, dims + 1)
    if is_shown(input):
        return show_adaptive_pool(aten_namespace(), input, output_size, True)
    return tuple(find_maxima(without_channels_last_3d(input, grid), grid, "AdaptiveMaxPool{}DBackward0"))


@composite(method=False, onnx=adaptive_avg_pool_in_onnx)
def adaptive_avg_pool1d(input: Tensor, output_size: Ints) -> Tensor:
    """The means of `output_size` windows that are spread evenly over the last dimension."""
    if output_size == (1,) and input.ndim in (2, 3):
        return adaptive_average(input.unsqueeze(-2), 2, (1, 1)).squeeze(-2)
    return adaptive_average(input, 1, output_size)


@composite(method=False, onnx=adaptive_max_pool_in_onnx)
def adaptive_max_pool1d(input: Tensor, output_size: Ints) -> tuple[Tensor, ...]:
    """The maxima of `output_size` windows that are spread evenly over the last dimension, and their positions."""
    return adaptive_maxima(input, 1, output_size)
