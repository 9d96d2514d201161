"""Differences, derivatives and integrals of sampled functions."""

from __future__ import annotations

from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, DType, Ints, Number, Operand, Tensor
from ..._core import wrap_dim
from ..._dispatch.definitions import composite
from ..precision import rounded, widened
from ..shape.join import cat


def _neighbours(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """All but the last slice along `dim`, and all but the first."""
    length = input.size(dim)
    pairs = max(length - 1, 0)
    return input.narrow(dim, 0, pairs), input.narrow(dim, length - pairs, pairs)


@composite
def diff(
    input: Tensor, n: int = 1, dim: int = -1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    """The differences of neighbours along `dim`, taken `n` times, after joining on `prepend` and `append`."""
    if n < 0 or not input.ndim:
        raise RuntimeError(f"expected n >= 0 and at least one dimension, got n={n} and the shape {list(input.shape)}")
    dim = wrap_dim(dim, input.ndim)
    parts = [part for part in (prepend, input, append) if part is not None]
    if any(part.ndim != input.ndim for part in parts):
        raise RuntimeError(f"the shapes {[list(part.shape) for part in parts]} cannot be joined")
    joined = cat(parts, dim) if len(parts) > 1 else input
    if not n:
        return input.clone()
    for _ in range(min(n, joined.size(dim) + 1)):
        before, after = _neighbours(joined, dim)
        joined = after != before if joined.dtype is _dtypes.bool else after - before
    return joined


@diff.rule("onnx")
def _(g: Builder, input: Tensor, n: int, dim: int, prepend: Tensor | None, append: Tensor | None) -> Any:
    joined = g.cat(g.promoted(*(part for part in (prepend, input, append) if part is not None)), dim) if n else input
    for _ in range(n):
        before, after = g.slice(joined, dim, 0, -1), g.slice(joined, dim, 1)
        joined = after != before if joined.dtype is _dtypes.bool else after - before
    return joined


def _slopes(values: Tensor, dim: int, spacing: Operand, edge_order: int) -> Tensor:
    """Differentiates the parabola through each sample and its neighbours, or at the ends of order 1 a line."""
    length = values.size(dim)
    if length <= edge_order:
        raise RuntimeError(f"dimension {dim} of the shape {list(values.shape)} needs at least {edge_order + 1} samples")
    if isinstance(spacing, Tensor) and spacing.ndim:
        if spacing.shape != (length,):
            raise RuntimeError(
                f"expected {length} coordinates for dimension {dim}, got the shape {list(spacing.shape)}"
            )
        steps = diff(spacing).view(-1, *(1,) * (values.ndim - 1 - dim))
        chords = diff(values, 1, dim) / steps
        before, after = _neighbours(chords, dim)
        # A parabola's slope at the end of a chord differs from the chord's by its bend times the step.
        bends = (after - before) / (steps[:-1] + steps[1:])
        inside = before + bends * steps[:-1]
        first, last = chords.narrow(dim, 0, 1), chords.narrow(dim, length - 2, 1)
        if edge_order == 2:
            first = first - bends.narrow(dim, 0, 1) * steps[:1]
            last = last + bends.narrow(dim, length - 3, 1) * steps[-1:]
    else:
        inside = (values.narrow(dim, 2, length - 2) - values.narrow(dim, 0, length - 2)) / (2 * spacing)
        first, last = (diff(values.narrow(dim, start, 2), 1, dim) / spacing for start in (0, length - 2))
        if edge_order == 2:
            first, last = 2 * first - inside.narrow(dim, 0, 1), 2 * last - inside.narrow(dim, length - 3, 1)
    return cat((first, inside, last), dim)


@composite(method=False)
def gradient(input: Tensor, *, spacing: Any = None, dim: Ints | None = None, edge_order: int = 1) -> tuple[Tensor, ...]:
    """Estimate the derivative along each of `dim`, to second order inside and to `edge_order` at the ends.

    `spacing` is one step, or for each dimension a step or a vector of coordinates.
    """
    dims = range(input.ndim) if dim is None else [wrap_dim(each, input.ndim) for each in dim]
    if isinstance(spacing, Tensor) and spacing.ndim:
        raise TypeError("coordinates must come in a list, with one vector for each dimension")
    spacings = spacing if isinstance(spacing, tuple | list) else [1 if spacing is None else spacing] * len(dims)
    if len(spacings) != len(dims) or len(set(dims)) != len(dims):
        raise RuntimeError(f"expected distinct dimensions and a spacing for each, got {list(dims)} and {len(spacings)}")
    if edge_order not in (1, 2):
        raise RuntimeError(f"edge_order must be 1 or 2, not {edge_order}")
    if not input.dtype.is_signed:
        raise RuntimeError(f"differences can be negative, which {input.dtype} cannot hold")
    return tuple(_slopes(input, each, step, edge_order) for each, step in zip(dims, spacings, strict=True))


def _doubled_trapezoids(y: Tensor, x: Tensor | None, dx: Number | None, dim: int) -> tuple[Tensor, DType | None]:
    """Twice the area between each pair of samples, 1 apart unless `x` is given, and the dtype for `rounded`."""
    if x is not None and dx is not None:
        raise TypeError("give x or dx, not both")
    if isinstance(dx, bool | complex) or any(each is not None and each.dtype is _dtypes.bool for each in (x, y)):
        raise RuntimeError(
            f"expected numeric samples and a real step, got {y.dtype} and {dx if x is None else x.dtype}"
        )
    # Short integers would overflow in their sums.
    short, (y, *_) = widened(y if y.dtype._is_inexact else y.long(), *(() if x is None else (x,)))
    before, after = _neighbours(y, dim)
    if x is None:
        return before + after, short
    dim = wrap_dim(dim, y.ndim)
    if x.ndim == 1:
        if len(x) != y.size(dim):
            raise RuntimeError(f"{len(x)} coordinates do not suit dimension {dim} of the shape {list(y.shape)}")
        x = x.view(-1, *(1,) * (y.ndim - 1 - dim))
    return (before + after) * diff(x.to(x.dtype._computed_as)[(None,) * (y.ndim - x.ndim)], 1, dim), short


@composite(aliases=("trapz",))
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: int = -1) -> Tensor:
    """Integrate along `dim` by the trapezoid rule. The samples lie at `x`, or `dx` apart."""
    doubled, short = _doubled_trapezoids(y, x, dx, dim)
    if x is not None:
        return rounded(doubled.sum(dim) / 2, short)
    return rounded(doubled.sum(dim) * (0.5 if dx is None else dx / 2), short)


@composite
def cumulative_trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: int = -1) -> Tensor:
    """`trapezoid` from the first sample to each later one."""
    doubled, short = _doubled_trapezoids(y, x, dx, dim)
    if x is not None:
        return rounded(doubled.cumsum(dim) / 2, short)
    return rounded((doubled * (0.5 if dx is None else dx / 2)).cumsum(dim), short)
