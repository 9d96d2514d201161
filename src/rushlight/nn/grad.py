"""The gradients of convolutions, without a graph."""

from __future__ import annotations

from collections.abc import Callable

from .._base.typing import Ints, Tensor
from .._dispatch.definitions import composite
from .._names.publish import claim
from .._ops.checks import check_floating, check_same_dtype
from .._ops.layers.convolution import Geometry, _convolve, _weight_gradient, convolution
from .._ops.layers.images import per_dimension

__all__ = ["conv1d_input", "conv1d_weight", "conv2d_input", "conv2d_weight", "conv3d_input", "conv3d_weight"]


def _geometry(dims: int, input_size: Ints, weight_size: Ints, grad: Tensor, options: Geometry) -> Geometry:
    """Raises unless such a convolution has a result like `grad`."""
    check_floating(grad)
    stride, padding, dilation, groups = options
    input, weight = (grad.new_empty(size, device="meta") for size in (input_size, weight_size))
    shape = convolution(input, weight, None, stride, padding, dilation, False, (0,), groups).shape
    if grad.shape != shape or grad.ndim != dims + 2:
        raise RuntimeError(f"expected {dims + 2} dimensions of shape {list(shape)}, got {list(grad.shape)}")
    steps, gaps = per_dimension("stride", stride, dims), per_dimension("dilation", dilation, dims)
    return steps, per_dimension("padding", padding, dims, 0), gaps, groups


def _define(dims: int) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    @composite(name=f"conv{dims}d_input")
    def of_input(
        input_size: Ints,
        weight: Tensor,
        grad_output: Tensor,
        stride: Ints = (1,),
        padding: Ints = (0,),
        dilation: Ints = (1,),
        groups: int = 1,
    ) -> Tensor:
        """The gradient of a convolution's input, given that of its result."""
        check_same_dtype(weight, grad_output)
        geometry = _geometry(dims, input_size, weight.shape, grad_output, (stride, padding, dilation, groups))
        return _convolve(grad_output, weight, None, geometry, True, input_size)

    @composite(name=f"conv{dims}d_weight")
    def of_weight(
        input: Tensor,
        weight_size: Ints,
        grad_output: Tensor,
        stride: Ints = (1,),
        padding: Ints = (0,),
        dilation: Ints = (1,),
        groups: int = 1,
    ) -> Tensor:
        """The gradient of a convolution's weight, given that of its result."""
        check_same_dtype(input, grad_output)
        geometry = _geometry(dims, input.shape, weight_size, grad_output, (stride, padding, dilation, groups))
        return _weight_gradient(input, grad_output, geometry, weight_size)

    return of_input, of_weight


conv1d_input, conv1d_weight = _define(1)
conv2d_input, conv2d_weight = _define(2)
conv3d_input, conv3d_weight = _define(3)
claim(globals())
