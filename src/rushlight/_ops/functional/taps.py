"""The weights by which each mode of interpolation stretches one dimension."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

from ..._base import dtypes as _dtypes
from ..._base.typing import Device, DType, Tensor
from ..memory.ranges import arange
from ..pointwise.logic import where
from ..reductions.sorting import searchsorted

RADII = {"linear": 1, "cubic": 2, "lanczos": 3}


class Stretch(NamedTuple):
    filter: str  # "nearest", "nearest-exact", "area", or one of `RADII`.
    before: int
    after: int
    step: float  # The distance between the result's elements, in the input's.
    align_corners: bool
    antialias: bool


def _response(stretch: Stretch, distance: Tensor) -> Tensor:
    x = distance.abs()
    if stretch.filter == "linear":
        weights = 1 - x
    elif stretch.filter == "cubic":
        tension = -0.5 if stretch.antialias else -0.75
        weights = where(x < 1, (x - 1) * ((tension + 2) * x * x - x - 1), tension * (x - 1) * (x - 2) ** 2)
    else:
        turn = x * math.pi
        weights = where(x == 0, 1, 3 * turn.sin() * (turn / 3).sin() / (turn * turn))
    return where(x < RADII[stretch.filter], weights, 0)


def _count(count: int) -> Tensor:
    return arange(count, dtype=_dtypes.float64, device="cpu")


def _unclamped_taps(stretch: Stretch, precision: DType) -> tuple[Tensor, Tensor]:
    """In float64, but with the coordinates rounded to `precision`, where PyTorch's results depend on that."""

    def rounded(values: Tensor) -> Tensor:
        return values.to(precision).double()

    filter, before, after, step, align_corners, antialias = stretch
    places = _count(after)[:, None]
    step = rounded(places.new_full((), step)).item()
    if filter == "area":
        first, end = (places * before / after).floor(), ((places + 1) * before / after).ceil()
        positions = first + _count(before // after + 2)
        return positions, (positions < end) / (end - first)
    if filter.startswith("nearest"):
        positions = ((places + 0.5 if filter == "nearest-exact" else places) * step).float().floor()
        return positions, places.new_ones(after, 1)
    radius = RADII[filter]
    if antialias:
        centres, widening = rounded((places + 0.5) * step) - 0.5, max(step, 1)
        positions = (centres - radius * widening).floor() + 1 + _count(math.ceil(2 * radius * widening))
        weights = _response(stretch, (positions - centres) / widening) * ((positions >= 0) & (positions < before))
        return positions, weights / weights.sum(1, True)
    centres = rounded(places * step if align_corners else (places + 0.5) * step - 0.5)
    centres = centres.clamp(0, before - 1) if filter == "linear" else centres
    positions = centres.floor() + (1 - radius) + _count(2 * radius)
    return positions, _response(stretch, positions - centres)


def _fixed_point(positions: Tensor, weights: Tensor) -> Tensor:
    """Weights as the 16-bit integers with one exponent that 8-bit images are resized by."""
    if positions.size(1) == 4:
        # Taps that meet at an edge are rounded as one.
        weights = weights.new_zeros(weights.shape).scatter_add_(1, positions - positions[:, :1], weights)
        positions.copy_((positions[:, :1] + _count(4).long()).clamp(max=positions[:, -1:]))
    largest = weights.max().item()
    unit = 2 ** next((bits for bits in range(22) if largest * 2 ** (bits + 1) + 0.5 >= 2**15), 22)
    rounded: Tensor = (weights.abs() * unit + 0.5).floor() * weights.sign() / unit
    return rounded


def _transposed(positions: Tensor, weights: Tensor, count: int) -> tuple[Tensor, Tensor]:
    sources, slots = weights.nonzero().unbind(1)
    targets, order = positions[sources, slots].sort(stable=True)
    ranks = _count(len(targets)).long() - searchsorted(targets, targets)
    shape = count, int(ranks.max()) + 1
    new_positions, new_weights = positions.new_zeros(shape), weights.new_zeros(shape)
    new_positions[targets, ranks], new_weights[targets, ranks] = sources[order], weights[sources, slots][order]
    return new_positions, new_weights


@lru_cache(maxsize=64)
def taps(stretch: Stretch, transposed: bool, dtype: DType, device: Device) -> tuple[Tensor, Tensor]:
    """For each element of the result, a row of positions in the input and a row of their weights."""
    is_image = dtype is _dtypes.uint8 and stretch.filter in RADII
    working = _dtypes.float64 if dtype is _dtypes.float64 else _dtypes.float32
    positions, weights = _unclamped_taps(stretch, _dtypes.float64 if is_image else working)
    positions = positions.clamp(0, stretch.before - 1).long()
    weights = _fixed_point(positions, weights) if is_image else weights
    if transposed:
        positions, weights = _transposed(positions, weights, stretch.before)
    return positions.to(device), weights.to(device, working)
