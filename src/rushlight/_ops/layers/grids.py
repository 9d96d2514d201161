"""Sampling images at the points of a grid."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base.typing import Builder, Call, Ints, Tensor
from ..._core import kernels
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import FLOAT32_ON_CPU, FOLDS_ALL
from ..._dispatch.shown import aten_namespace, is_shown
from ..checks import check_floating, check_ndim, check_same_dtype
from ..memory.ranges import linspace
from ..reductions.reduce import product, sum_of
from ..shape.join import stack
from ..steps import Step

# Along each axis, for the modes bilinear, nearest and bicubic.
TAPS = (2, 1, 4)


def _dense(tensor: Tensor) -> Tensor:
    return tensor.to(tensor.dtype._computed_as).contiguous()


# `rule` is the taps, the padding and whether corners align. `orders` says how often the interpolant is differentiated
# along each axis, which closes these two operators under differentiation.
@operator(batching=FOLDS_ALL)
def _sample(image: Tensor, grid: Tensor, rule: tuple[int, int, bool], orders: Ints) -> Tensor:
    samples = _core.empty((*image.shape[:2], *grid.shape[1:-1]), image.dtype._computed_as, image.device)
    kernels(image).sample_grid(samples, _dense(image), _dense(grid), *rule, orders, False)
    return samples.to(image.dtype)


@_sample.rule("aten")
def _(aten: Any, image: Tensor, grid: Tensor, rule: tuple[int, int, bool], orders: Ints) -> Tensor:
    if any(orders):
        return NotImplemented
    return getattr(aten, f"grid_sampler_{len(orders)}d").default(image, grid, TAPS.index(rule[0]), *rule[1:])


@operator
def _spread_samples(samples: Tensor, grid: Tensor, rule: tuple[int, int, bool], orders: Ints, shape: Ints) -> Tensor:
    image = samples.new_zeros(shape, dtype=samples.dtype._computed_as)
    kernels(image).sample_grid(_dense(samples), image, _dense(grid), *rule, orders, True)
    return image.to(samples.dtype)


def _grid_gradient(grad: Tensor, image: Tensor, grid: Tensor, rule: tuple[int, int, bool], orders: Ints) -> Tensor:
    if rule[0] == 1:
        return grid.new_zeros(grid.shape)

    def along(axis: int) -> Tensor:
        slopes = _sample(image, grid, rule, [order + (at == axis) for at, order in enumerate(orders)])
        if not _core.may_call_kernels():
            return (slopes * grad).sum(1)
        return sum_of(product, (slopes, grad), (1,), False, grad.dtype)

    return stack([along(axis) for axis in range(len(orders))], -1)


_sample.derivatives(
    image=lambda grad, grid, rule, orders, image_shape: _spread_samples(grad, grid, rule, orders, image_shape),
    grid=_grid_gradient,
)
_spread_samples.derivatives(
    samples=lambda grad, grid, rule, orders: _sample(grad, grid, rule, orders),
    grid=lambda grad, samples, grid, rule, orders: _grid_gradient(samples, grad, grid, rule, orders),
)


@_spread_samples.rule("batching")
def _(call: Call, shape: Ints) -> Any:
    return call.folded(("samples", "grid"), shape=call.times(shape))


@composite(method=False, autocast=FLOAT32_ON_CPU)
def grid_sampler(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`nn.functional.grid_sample`, with numbers for the modes.

    Those count through bilinear, nearest and bicubic, and through zeros, border and reflection.
    """
    axes = input.ndim - 2
    if axes not in (2, 3) or grid.ndim != input.ndim or (len(grid), grid.size(-1)) != (len(input), axes):
        raise RuntimeError(
            "expected the shapes [N, C, H, W] and [N, *, *, 2], or [N, C, D, H, W] and [N, *, *, *, 3]; "
            f"got {list(input.shape)} and {list(grid.shape)}"
        )
    if 0 in input.shape[2:]:
        raise RuntimeError(f"an image of shape {list(input.shape)} has nothing to sample")
    if interpolation_mode not in range(3) or padding_mode not in range(3):
        raise RuntimeError(f"the modes must be 0, 1 or 2, got {interpolation_mode} and {padding_mode}")
    if interpolation_mode == 2 and axes == 3:
        raise RuntimeError(f"bicubic sampling is for images of 4 dimensions, not the shape {list(input.shape)}")
    check_floating(input)
    check_same_dtype(input, grid)
    rule, orders = (TAPS[interpolation_mode], padding_mode, align_corners), (0,) * axes
    if not is_shown(input, grid):
        return _sample(input, grid, rule, orders)
    backward = getattr(aten_namespace(), f"grid_sampler_{axes}d_backward").default
    return Step(
        f"GridSampler{axes}DBackward0",
        lambda input, grid: _sample(input, grid, rule, orders),
        lambda grad, needs, *tensors: backward(grad, *tensors, interpolation_mode, *rule[1:], needs[:2]),
        lambda grad, needs, input, grid: (
            _spread_samples(grad, grid, rule, orders, input.shape) if needs[0] else None,
            _grid_gradient(grad, input, grid, rule, orders) if needs[1] else None,
        ),
    )(input, grid)[0]


@grid_sampler.rule("onnx")
def _(g: Builder, input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool) -> Any:
    if input.ndim == 5 and g.opset < 20:
        g.refuse("for volumes before opset 20")
    mode = ("linear", "nearest", "cubic")[interpolation_mode]
    mode = f"bi{mode}" if g.opset < 20 and mode != "nearest" else mode
    padding = ("zeros", "border", "reflection")[padding_mode]
    return g.GridSample(input, grid, mode=mode, padding_mode=padding, align_corners=align_corners)


@composite(method=False, autocast=FLOAT32_ON_CPU)
def grid_sampler_2d(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`grid_sampler` for planes."""
    check_ndim("the input", input, 4)
    return grid_sampler(input, grid, interpolation_mode, padding_mode, align_corners)


@composite(method=False, autocast=FLOAT32_ON_CPU)
def grid_sampler_3d(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`grid_sampler` for volumes."""
    check_ndim("the input", input, 5)
    return grid_sampler(input, grid, interpolation_mode, padding_mode, align_corners)


def _identity_grid(like: Tensor, space: Ints, align_corners: bool) -> Tensor:
    """A row for each element: its coordinates, the last dimension's first, and then 1."""
    points = like.new_ones(*space, len(space) + 1)
    for axis, size in enumerate(reversed(space)):
        reach = 1 if align_corners and size > 1 else (size - 1) / max(size, 1)
        line = linspace(-reach, reach, size, dtype=like.dtype._computed_as, device=like.device)
        points[..., axis] = line.view(size, *(1,) * axis)
    return points.flatten(0, -2)


@operator
def affine_grid_generator(theta: Tensor, size: Ints, align_corners: bool) -> Tensor:
    """`nn.functional.affine_grid`, with no default for `align_corners`."""
    axes = len(size) - 2
    if axes not in (2, 3) or theta.shape != (size[0], axes, axes + 1):
        raise RuntimeError(f"matrices of shape {list(theta.shape)} cannot map images of shape {list(size)}")
    check_floating(theta)
    grid: Tensor = _identity_grid(theta, size[2:], align_corners) @ theta.mT
    return grid.view(size[0], *size[2:], axes)


affine_grid_generator.derivatives(
    theta=lambda grad, size, align_corners: grad.flatten(1, -2).mT @ _identity_grid(grad, size[2:], align_corners)
)


@affine_grid_generator.rule("batching")
def _(call: Call, theta: Tensor, size: Ints) -> Any:
    return call.folded(("theta",), size=call.times(size)) if theta.ndim == 3 and size else NotImplemented


@affine_grid_generator.rule("onnx")
def _(g: Builder, theta: Tensor, size: Ints, align_corners: bool) -> Any:
    lines = [
        g.along(
            (g.arange(each) * 2 + (1 - each)).to(theta.dtype) / g.maximum(each - align_corners, 1), dim, len(size) - 2
        )
        for dim, each in enumerate(size[2:])
    ]
    points = g.stack(g.broadcast(*reversed(lines), g.constant(1, theta.dtype)), -1).flatten(0, -2)
    return points.matmul(theta.transpose(1, 2)).reshape((*size[:1], *size[2:], len(size) - 2))
