"""Resizing. Every mode stretches one dimension after another by a sparse matrix."""

from __future__ import annotations

import warnings
from math import floor
from operator import index
from typing import Any, NamedTuple

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Ints, Tensor
from ..._core import kernels
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import FLOAT32_ON_GPU, FOLDS_INPUT
from ..._dispatch.shown import aten_namespace, is_shown
from ..checks import check_floating
from ..layers.images import has_channels_last
from ..layers.pooling_steps import show_adaptive_pool
from .taps import RADII, Stretch, taps

# Each mode's filter, and the numbers of spatial dimensions that it takes.
MODES = {
    **{name: (name, (1, 2, 3)) for name in ("nearest", "nearest-exact", "area")},
    "linear": ("linear", (1,)),
    "bilinear": ("linear", (2,)),
    "trilinear": ("linear", (3,)),
    "bicubic": ("cubic", (2,)),
    "lanczos": ("lanczos", (2,)),
}


class Resizing(NamedTuple):
    node: str
    stretches: list[Stretch]
    factors: list[float | None]


@operator(batching=FOLDS_INPUT, linear="input")
def _resize(input: Tensor, resizing: Resizing, transposed: bool) -> Tensor:
    dtype, device, stretches = input.dtype, input.device, resizing.stretches
    sizes = [each.before if transposed else each.after for each in stretches]
    if not input.numel() or 0 in sizes:
        return input.new_zeros(*input.shape[:2], *sizes)
    moved = _core.permute(input, (0, *range(2, input.ndim), 1))
    is_channels_last = has_channels_last(input)
    working = dtype._computed_as
    values = (moved if is_channels_last else input).to(working).contiguous()
    # An image is rounded after each pass, so its order is fixed. Otherwise the costly last dimension gets the least.
    rounds = dtype is _dtypes.uint8 and stretches[0].filter in RADII
    axes = [at for at, each in enumerate(stretches) if each.before != each.after or (each.step != 1 and not rounds)]
    axes.sort(key=lambda axis: -axis if rounds or sizes[axis] > input.size(2 + axis) else axis - 9)
    for axis in axes:
        dim = axis + (1 if is_channels_last else 2)
        out = _core.empty((*values.shape[:dim], sizes[axis], *values.shape[dim + 1 :]), working, device)
        if not input.is_meta:  # The taps are worked out on the CPU.
            kernels(input).resample(out, values, dim, *taps(stretches[axis], transposed, working, device))
        values = out
    values = values.to(dtype, copy=not axes)
    return _core.permute(values, (0, input.ndim - 1, *range(1, input.ndim - 1))) if is_channels_last else values


def _aten_name(filter: str, dims: int, antialias: bool) -> str:
    kind = {"linear": ("", "bi", "tri")[dims - 1] + "linear", "cubic": "bicubic"}.get(filter, filter)
    name = f"upsample_{kind.replace('-', '_')}{dims}d{'_aa' * antialias}"
    return f"_{name}" if antialias or "exact" in name else name


@_resize.rule("aten")
def _(aten: Any, input: Tensor, resizing: Resizing, transposed: bool) -> Tensor:
    first, dims = resizing.stretches[0], input.ndim - 2
    if first.filter == "area":
        return NotImplemented
    name = _aten_name(first.filter, dims, first.antialias)
    sizes = [each.after for each in resizing.stretches]
    settings = [first.align_corners, *resizing.factors] if first.filter in RADII else resizing.factors
    if not transposed:
        return getattr(aten, name).default(input, sizes, *settings)
    shape = [*input.shape[:2], *(each.before for each in resizing.stretches)]
    return getattr(aten, f"{name}_backward").default(input, sizes, shape, *settings)


_resize.derivatives(input=lambda grad, resizing, transposed: _resize(grad, resizing, not transposed))


def _for_each_dimension(name: str, given: Any, input: Tensor) -> list[Any]:
    values = list(given) if isinstance(given, list | tuple) else [given] * (input.ndim - 2)
    if len(values) != input.ndim - 2:
        raise ValueError(f"{name}={given} does not match the spatial dimensions of the shape {list(input.shape)}")
    return values


def _stretch(
    filter: str, before: int, after: int, factor: float | None, align_corners: bool, antialias: bool
) -> Stretch:
    if before == after and (antialias or filter == "linear"):
        step = 1.0
    elif align_corners:
        step = (before - 1) / (after - 1) if after > 1 else 0.0
    else:
        step = 1 / factor if factor and filter != "area" else before / max(after, 1)
    return Stretch(filter, before, after, step, align_corners, antialias)


def _node(mode: str, sizes: Ints, antialias: bool) -> str:
    if mode != "area":
        return f"Upsample{mode.title().replace('-', '')}{len(sizes)}D{'Aa' * antialias}Backward0"
    if len(sizes) == 1:
        return "SqueezeBackward1"
    return "MeanBackward1" if set(sizes) == {1} else f"AdaptiveAvgPool{len(sizes)}DBackward0"


@composite(autocast=FLOAT32_ON_GPU)
def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the dimensions after the samples and the channels, to `size` or by `scale_factor`.

    The modes are "nearest", "nearest-exact", "area", "linear", "bilinear", "trilinear", "bicubic" and "lanczos".
    `align_corners` maps the centres of the corner elements onto each other, and otherwise their outer edges are.
    `antialias` widens the filter when shrinking. `recompute_scale_factor` takes the factor from the rounded size.
    """
    filter, ranks = MODES.get(mode, ("", ()))
    if align_corners is not None and filter and filter not in RADII:
        raise ValueError(f"align_corners has no meaning in mode {mode!r}")
    if (size is None) == (scale_factor is None):
        raise ValueError(f"give exactly one of size and scale_factor, not {size} and {scale_factor}")
    space = input.shape[2:]
    factors: list[Any] = [None] * len(space)
    if size is None:
        given = [float(each) for each in _for_each_dimension("scale_factor", scale_factor, input)]
        sizes = tuple([int(before * factor) for before, factor in zip(space, given, strict=True)])
        factors = factors if recompute_scale_factor else given
    elif recompute_scale_factor:
        raise ValueError("recompute_scale_factor needs a scale_factor, not a size")
    else:
        sizes = tuple([index(each) for each in _for_each_dimension("size", size, input)])
    if antialias and (filter not in RADII or ranks != (2,) or len(space) != 2):
        raise ValueError(f"antialias is for bilinear, bicubic and lanczos in 4 dimensions, not {mode} in {input.ndim}")
    if len(space) not in ranks:
        raise NotImplementedError(f"there is no mode {mode!r} for the shape {list(input.shape)}")
    if mode == "lanczos" and (align_corners or not antialias):
        raise ValueError("mode 'lanczos' needs antialias=True, and cannot align corners")
    if 0 in space or min(sizes) < 0 or (mode != "area" and 0 in (input.size(1), *sizes)):
        raise RuntimeError(f"cannot resize the shape {list(input.shape)} to the spatial sizes {list(sizes)}")
    if input.dtype is not _dtypes.uint8 or mode == "area":
        check_floating(input)
    if mode == "nearest" and len(sizes) == 2 and sum(sizes) <= 128:
        # For small images PyTorch disregards a factor that rounds to keeping or doubling the size.
        factors = [None if sizes[at] in (space[at], 2 * space[at]) else factors[at] for at in range(2)]
    if mode == "area" and is_shown(input):
        return show_adaptive_pool(aten_namespace(), input, sizes, False)[0]
    stretches = [
        _stretch(filter, *each, bool(align_corners), antialias) for each in zip(space, sizes, factors, strict=True)
    ]
    return _resize(input, Resizing(_node(mode, sizes, antialias), stretches, factors), False)


@interpolate.rule("graph")
def _(
    aten: Any, input: Tensor, size: Any, factor: Any, mode: str, aligns: bool | None, recomputes: Any, antialias: bool
) -> Tensor:
    filter, ranks = MODES.get(mode, ("", ()))
    if (size is None) == (factor is None) or input.ndim - 2 not in ranks:
        return NotImplemented
    given = _for_each_dimension("size" if factor is None else "scale_factor", factor if size is None else size, input)
    numbers = [_core.thread_state.capture.number_in(each) if isinstance(each, Tensor) else each for each in given]
    size, factor = (numbers, None) if factor is None else (None, numbers)
    if factor and (recomputes or mode == "area"):
        size, factor = [floor(before * each) for before, each in zip(input.shape[2:], factor, strict=True)], None
    if mode == "area":
        return getattr(aten, f"adaptive_avg_pool{input.ndim - 2}d").default(input, size)
    resize = getattr(aten, _aten_name(filter, input.ndim - 2, antialias)).vec
    return resize(input, size, *[bool(aligns)] * (filter in RADII), factor)


def _warn_of_old_name(name: str) -> None:
    warnings.warn(f"nn.functional.{name} is deprecated; use nn.functional.interpolate", stacklevel=3)


@composite
def upsample(
    input: Tensor, size: Any = None, scale_factor: Any = None, mode: str = "nearest", align_corners: bool | None = None
) -> Tensor:
    """The older name of `interpolate`."""
    _warn_of_old_name("upsample")
    return interpolate(input, size, scale_factor, mode, align_corners)


@composite
def upsample_nearest(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """The older name of `interpolate` in mode "nearest"."""
    _warn_of_old_name("upsample_nearest")
    return interpolate(input, size, scale_factor)


@composite
def upsample_bilinear(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """The older name of `interpolate` in mode "bilinear", with aligned corners."""
    _warn_of_old_name("upsample_bilinear")
    return interpolate(input, size, scale_factor, "bilinear", True)


__all__ = ["interpolate", "upsample", "upsample_bilinear", "upsample_nearest"]
