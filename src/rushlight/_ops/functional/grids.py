"""Spatial transformers: grids of points, and images sampled at them."""

from __future__ import annotations

import warnings

from ..._base.typing import Ints, Tensor
from ..._dispatch.definitions import composite
from ..._dispatch.rules import FLOAT32_ON_CPU, WIDEST_ON_GPU
from ..layers.grids import affine_grid_generator, grid_sampler


def _number_of(name: str, given: str, choices: tuple[str, ...]) -> int:
    if given not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}, not {given!r}")
    return choices.index(given)


def _aligns(align_corners: bool | None) -> bool:
    if align_corners is None:
        warnings.warn("align_corners is taken as False; programs from before PyTorch 1.3 need True", stacklevel=3)
    return bool(align_corners)


@composite(autocast=FLOAT32_ON_CPU | WIDEST_ON_GPU)
def grid_sample(
    input: Tensor, grid: Tensor, mode: str = "bilinear", padding_mode: str = "zeros", align_corners: bool | None = None
) -> Tensor:
    """Interpolate each image at the points of its grid, which are (x, y) or (x, y, z).

    Coordinates run from -1 to 1 between the image's outer edges, or with `align_corners`, between the centres of its
    corner pixels. `mode` is "bilinear", "nearest" or "bicubic". `padding_mode` says what lies outside: "zeros",
    "border" or "reflection".
    """
    interpolation = _number_of("mode", mode, ("bilinear", "nearest", "bicubic"))
    padding = _number_of("padding_mode", padding_mode, ("zeros", "border", "reflection"))
    return grid_sampler(input, grid, interpolation, padding, _aligns(align_corners))


@composite
def affine_grid(theta: Tensor, size: Ints, align_corners: bool | None = None) -> Tensor:
    """The grid for `grid_sample` that gives images of shape `size`, each mapped by its 2x3 or 3x4 matrix."""
    if not theta.dtype.is_floating_point:
        raise ValueError(f"theta must be floating, not {theta.dtype}")
    axes = len(size) - 2
    if axes not in (2, 3):
        raise NotImplementedError(f"size must have 4 or 5 dimensions, got {list(size)}")
    if theta.shape[1:] != (axes, axes + 1):
        raise ValueError(
            f"the size {list(size)} needs a theta of shape [N, {axes}, {axes + 1}], not {list(theta.shape)}"
        )
    if min(size) <= 0:
        raise ValueError(f"every size must be positive, got {list(size)}")
    if align_corners and min(size[2:]) == 1:
        warnings.warn("a dimension of size 1 has no two corners to align, so its coordinate is 0", stacklevel=2)
    return affine_grid_generator(theta, size, _aligns(align_corners))


__all__ = ["affine_grid", "grid_sample"]
