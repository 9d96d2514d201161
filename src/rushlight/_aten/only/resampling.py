"""Resizing, padding and sampling of images, forward and backward."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import rushlight as torch

from ..._base.typing import Builder, Ints, Tensor
from ..._ops.functional.interpolation import MODES
from ..._ops.functional.interpolation_onnx import resize_in_onnx
from ...nn import functional as F
from ..kernels import implements, translates
from .gradients import gradients, transposed


def _define_upsampling(name: str, mode: str, antialias: bool = False) -> None:
    has_corners = not mode.startswith("nearest")

    @implements(f"{name}.vec")
    def by_size_or_factors(input: Tensor, size: Ints | None, *rest: Any) -> Tensor:
        if (size is None) == (rest[-1] is None):
            raise RuntimeError(f"{name}(): give exactly one of output_size and scale_factors")
        return F.interpolate(input, size, rest[-1], mode, rest[0] if has_corners else None, antialias=antialias)

    @implements(name)
    def forward(input: Tensor, size: Ints, *rest: Any) -> Tensor:
        corners, factors = rest[:has_corners], rest[has_corners:]
        if input.ndim != len(factors) + 2 or len(size) != len(factors):
            raise RuntimeError(f"{name}(): cannot resize the shape {list(input.shape)} to the spatial sizes {size}")
        if any(corners) or not any(factors):
            return by_size_or_factors(input, size, *corners, None)
        if None in factors or list(size) != [int(each * by) for each, by in zip(input.shape[2:], factors, strict=True)]:
            raise NotImplementedError(f"{name}(): the scales {list(factors)} do not lead to the size {size}")
        return by_size_or_factors(input, None, *corners, factors)

    @translates(name)
    def _(g: Builder, input: Tensor, size: Ints | None, *rest: Any) -> Any:
        aligns, given = has_corners and rest[0], rest[has_corners:]
        factors = given[0] if len(given) == 1 and isinstance(given[0], list) else None if given[0] is None else given
        return resize_in_onnx(g, input, size, factors, MODES[mode][0], aligns, antialias)

    @implements(f"{name}_backward")
    def backward(grad: Tensor, size: Ints, shape: Ints, *rest: Any) -> Tensor:
        return transposed(lambda input: forward(input, size, *rest), grad, shape)


def _define_padding(name: str, mode: str) -> None:
    @implements(name)
    def forward(input: Tensor, pad: Ints) -> Tensor:
        if len(pad) != 2 * int(name[-2]):
            raise RuntimeError(f"{name}(): expected {2 * int(name[-2])} widths, got {pad}")
        return F.pad(input, pad, mode)

    translates(name)(lambda g, input, pad: g.call(F.pad, input, pad, mode))

    @implements(f"{name}_backward")
    def backward(grad: Tensor, input: Tensor, pad: Ints) -> Tensor:
        return transposed(lambda input: forward(input, pad), grad, input.shape)


for _dims, _linear in enumerate(("linear", "bilinear", "trilinear"), 1):
    _define_upsampling(f"upsample_nearest{_dims}d", "nearest")
    _define_upsampling(f"_upsample_nearest_exact{_dims}d", "nearest-exact")
    _define_upsampling(f"upsample_{_linear}{_dims}d", _linear)
    _define_padding(f"reflection_pad{_dims}d", "reflect")
    _define_padding(f"replication_pad{_dims}d", "replicate")
_define_upsampling("upsample_bicubic2d", "bicubic")
for _mode in "bilinear", "bicubic", "lanczos":
    _define_upsampling(f"_upsample_{_mode}2d_aa", _mode, antialias=True)


@implements("_pad_circular")
def _pad_circular(input: Tensor, pad: Ints) -> Tensor:
    return F.pad(input, pad, "circular")


@implements("_pad_enum")
def _pad_by_code(input: Tensor, pad: Ints, mode: int, value: float | None) -> Tensor:
    if mode not in range(4):
        raise RuntimeError(f"_pad_enum(): the mode must be from 0 to 3, not {mode}")
    return F.pad(input, pad, ("reflect", "replicate", "circular", "constant")[mode], value)


@implements("grid_sampler_2d_backward grid_sampler_3d_backward")
def _sampling_backward(
    grad: Tensor, input: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool, needs: Sequence[bool]
) -> Sequence[Tensor | None]:
    def forward(input: Tensor, grid: Tensor) -> Tensor:
        return torch.grid_sampler(input, grid, mode, padding, align_corners)

    # ATen gives the grid's gradient whether or not it is asked for.
    return gradients(forward, grad, (input, grid), (needs[0], True))


@implements("affine_grid_generator_backward")
def _affine_grid_backward(grad: Tensor, size: Ints, align_corners: bool) -> Tensor:
    shape = (size[0], len(size) - 2, len(size) - 1)
    return transposed(lambda theta: torch.affine_grid_generator(theta, size, align_corners), grad, shape)
