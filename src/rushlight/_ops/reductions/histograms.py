"""Counting elements into bins."""

from __future__ import annotations

import math
from operator import index
from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, Number, Sequence, Tensor
from ..._core import kernels
from ..._dispatch.definitions import composite, operator
from ..._dispatch.fused import fused
from ..checks import check_floating, check_same_dtype
from ..memory.ranges import linspace
from ..pointwise.comparison import minimum
from ..pointwise.logic import where
from .sorting import searchsorted


def _bincount(bins: Tensor, count: int, weights: Tensor | None) -> Tensor:
    """The total weight in each of `count` bins. Without weights it is counted in int64, which never saturates."""
    totals = (bins if weights is None else weights).new_zeros(count)
    kernels(bins).bincount(totals, bins.contiguous(), None if weights is None else weights.contiguous())
    return totals


@operator
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each number from 0 up occurs in a vector, or the sum of its `weights`."""
    if input.dtype._category != 1:
        raise NotImplementedError(f"expected integers, got {input.dtype}")
    if input.ndim != 1 or minlength < 0:
        raise RuntimeError(f"expected a vector and minlength >= 0, got the shape {list(input.shape)} and {minlength}")
    if not len(input):
        return input.new_zeros(minlength, dtype=_dtypes.int64)
    if weights is not None:
        if weights.shape != input.shape:
            raise RuntimeError(f"weights of shape {list(weights.shape)} do not suit the shape {list(input.shape)}")
        weights = weights if weights.dtype is _dtypes.float32 else weights.double()
    lowest, highest = input.amin().item(), input.amax().item()
    if lowest < 0 or highest >= 2**63 - 1:
        raise RuntimeError(f"elements from {lowest} to {highest} cannot all be the positions of bins")
    return _bincount(input.long(), max(highest + 1, minlength), weights)


@bincount.rule("onnx")
def _(g: Builder, input: Tensor, weights: Tensor | None, minlength: int) -> Any:
    bins = input.to(_dtypes.int64)
    g.check(bins >= 0, "bincount() takes no negative elements")
    count = g.cat([bins + 1, g.ints([minlength])]).amax()
    return g.scatter(
        g.full([count], 0, _dtypes.int64 if weights is None else _dtypes.float64),
        0,
        bins,
        1 if weights is None else weights,
        "add",
    )


def _span(values: Tensor, given: Sequence[float] | None, margin: float) -> tuple[float, float]:
    """The outer edges: those given, or else the extremes. If they are equal, they move apart by `margin` each."""
    has_extremes = values.numel() and not values.is_meta
    low, high = given or ((values.amin().item(), values.amax().item()) if has_extremes else (0, 1))
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise RuntimeError(f"the range must be finite and rise, but it is from {low} to {high}")
    return (low - margin, high + margin) if low == high else (low, high)


def _check_bin_count(count: int) -> None:
    if count < 1:
        raise RuntimeError(f"expected at least one bin, got {count}")


# Elements outside the range go to a spare bin at the end.
_even_bin = fused(
    lambda input, low, high, bins: where(
        (input >= low) & (input <= high), minimum((input - low) * bins / (high - low), bins - 1), bins
    )
)


@operator(differentiable=False)
def histc(input: Tensor, bins: int = 100, min: Number = 0, max: Number = 0) -> Tensor:
    """Count the elements in equal bins from `min` to `max`, or if those are equal, between the extremes."""
    check_floating(input)
    _check_bin_count(bins)
    low, high = _span(input, None if min == max else (min, max), 1)
    fits_float32 = bins <= 2**24 and (abs(low) + abs(high)) * 2**-22 < high - low < 2**127 / bins
    values = input.reshape(-1).to(input.dtype._computed_as if fits_float32 else _dtypes.float64)
    return _bincount(_even_bin(values, low, high, bins).long(), bins + 1, None)[:-1].to(input.dtype)


@histc.rule("onnx")
def _(g: Builder, input: Tensor, bins: int, min: Number, max: Number) -> Any:
    if min == max:
        g.refuse("without a range")
    values = input.flatten().to(_dtypes.float64)
    places = (
        ((values - min) * bins / (max - min))
        .clamp(max=bins - 1)
        .masked_fill(~((values >= min) & (values <= max)), bins)
    )
    return g.slice(g.scatter(g.full([bins + 1], 0, _dtypes.int64), 0, places, 1, "add"), 0, 0, -1)


def _edges(points: Tensor, bins: Any, range: Sequence[float] | None) -> list[Tensor]:
    """The edges of the bins along each column of `points`."""
    axes = points.size(1)
    bins = bins if isinstance(bins, tuple | list) else [index(bins)] * axes
    if len(bins) != axes or (range is not None and len(range) != 2 * axes):
        raise RuntimeError(
            f"points of {axes} coordinates need as many bins and pairs of limits, got {len(bins)} and {range}"
        )
    edges = []
    for axis, given in enumerate(bins):
        if isinstance(given, Tensor) and (given.ndim or given.dtype._is_inexact):
            if range is not None:
                raise TypeError("give the edges of the bins or a range, not both")
            check_same_dtype(points, given)
            if given.ndim != 1:
                raise RuntimeError(f"the edges must be a vector, but their shape is {list(given.shape)}")
            _check_bin_count(len(given) - 1)
            edges.append(given.clone())
        else:
            _check_bin_count(count := index(given))
            low, high = _span(points[:, axis], range and range[2 * axis : 2 * axis + 2], 0.5)
            edges.append(linspace(low, high, count + 1, dtype=points.dtype, device=points.device))
    return edges


@operator
def _histogram(points: Tensor, weight: Tensor | None, bins: Any, range: Any, density: bool) -> tuple[Tensor, ...]:
    """The histogram of the rows of a matrix, and then the edges along each axis."""
    check_floating(points)
    if weight is not None:
        check_same_dtype(points, weight)
        weight = weight.to(weight.dtype._computed_as)
    edges = _edges(points, bins, range)
    # Each axis has a spare bin at either end, for what is outside.
    shape = [len(each) + 1 for each in edges]
    cells = points.new_zeros((), dtype=_dtypes.int64).expand(len(points))
    for column, own, size in zip(points.unbind(1), edges, shape, strict=True):
        # The last bin includes its upper edge.
        limits = own.to(own.dtype._computed_as, copy=True)
        limits[-1] = limits[-1].nextafter(limits.new_full((), math.inf))
        places = searchsorted(limits, column, right=True)
        cells = places if own is edges[0] else places.add_(cells, alpha=size)
    totals = _bincount(cells, math.prod(shape), weight).view(shape)[(slice(1, -1),) * len(shape)]
    if density:
        totals = totals.to(points.dtype._computed_as) / totals.sum()
        for axis, own in enumerate(edges):
            totals /= own.diff().view(-1, *(1,) * (len(edges) - 1 - axis))
    return totals.to(points.dtype).contiguous(), *edges


@_histogram.rule("aten")
def _(aten: Any, points: Tensor, weight: Tensor | None, bins: Any, range: Any, density: bool) -> Any:
    if points.size(1) != 1 or not isinstance(bins, list | tuple) or len(bins) != 1:
        return NotImplemented
    limits = {} if range is None else {"range": range}
    return aten.histogram(points[:, 0], bins[0], weight=weight, density=density, **limits)


@composite(returns=("hist", "bin_edges"))
def histogram(
    input: Tensor, bins: Any = 100, *, range: Any = None, weight: Tensor | None = None, density: bool = False
) -> tuple[Tensor, ...]:
    """Count the elements, or add up their `weight`, in bins that are given by their number or their edges.

    Equal bins cover `range`, or else the elements. With `density` the histogram integrates to 1.
    """
    if weight is not None and weight.numel() != input.numel():
        raise RuntimeError(f"weights of shape {list(weight.shape)} do not suit the shape {list(input.shape)}")
    return _histogram(input.reshape(-1, 1), None if weight is None else weight.reshape(-1), [bins], range, density)


@composite(returns=("hist", "bin_edges"), method=False)
def histogramdd(
    input: Tensor, bins: Any, range: Any = None, weight: Tensor | None = None, density: bool = False
) -> tuple[Tensor, tuple[Tensor, ...]]:
    """`histogram` of points whose coordinates run along the last dimension. `range` lists a pair for each."""
    if input.ndim < 2 or (weight is not None and weight.shape != input.shape[:-1]):
        raise RuntimeError(
            f"expected points in at least 2 dimensions with a weight each, got the shape {list(input.shape)}"
            + ("" if weight is None else f" and weights of shape {list(weight.shape)}")
        )
    results = _histogram(input.flatten(0, -2), None if weight is None else weight.reshape(-1), bins, range, density)
    return results[0], results[1:]
