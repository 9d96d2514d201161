"""Order statistics: the elements of given ranks, and the commonest one. NaN counts as the largest."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, Operand, Tensor
from ..._core import kernels, reduced_shape, wrap_dim
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import ALONG_DIM, FLOAT32_ON_CPU, STACKED
from ..checks import happens
from ..memory.ranges import arange
from ..pointwise.logic import where
from ..shape.join import cat
from .extremes import gradient_at_indices, shared_among_ties
from .sorting import comparable, first_in_order

INTERPOLATIONS = ("linear", "lower", "higher", "midpoint", "nearest")


def _lines(input: Tensor, dim: int) -> Tensor:
    """`input` with `dim`, which must not be empty, moved to the end."""
    dim = wrap_dim(dim, input.ndim)
    if input.ndim and not input.size(dim):
        raise IndexError(f"there is no element to pick: dimension {dim} of the shape {list(input.shape)} is empty")
    return input.movedim(dim, -1) if input.ndim else input[None]


@operator(differentiable=False, batching=STACKED(1, 1))
def _find_ranked(lines: Tensor, ranks: Tensor) -> Tensor:
    ranks = ranks.expand(*lines.shape[:-1], -1).contiguous()
    positions = ranks.new_empty(ranks.shape)
    kernels(lines).find_ranked(positions, comparable(lines), ranks)
    return positions


def _ranked_in_onnx(g: Builder, input: Tensor, ranks: Tensor, dim: int, keepdim: bool) -> Any:
    """`ranks` is a number, or has one for each line."""
    if not input.ndim:
        return input, 0
    order = input.argsort(dim)
    places = order.gather(dim, g.full(input.sum(dim, True).shape, ranks, _dtypes.int64))
    return [each if keepdim else g.Squeeze(each, axes=[dim]) for each in (input.gather(dim, places), places)]


def _picked(input: Tensor, positions: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    """The elements at one position of each line, and those positions, shaped as a reduction's results."""
    shape = reduced_shape(input.shape, _core.wrap_dims((dim,), input.ndim), keepdim)
    return _lines(input, dim).gather(-1, positions).view(shape), positions.view(shape)


def _count_numbers(lines: Tensor) -> Tensor:
    """How many elements of each line are not NaN."""
    if lines.dtype.is_floating_point:
        return (lines == lines).sum(-1, keepdim=True)
    return lines.new_full((1,), lines.size(-1), dtype=_dtypes.int64)


@operator(returns=("values", "indices"), batching=ALONG_DIM)
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """The `k`-th smallest element along `dim`, counted from 1, and its position."""
    lines = _lines(input, dim)
    if not 1 <= k <= lines.size(-1):
        raise RuntimeError(f"k must be from 1 to {lines.size(-1)}, the size of dimension {dim}, but it is {k}")
    return _picked(input, _find_ranked(lines, lines.new_full((1,), k - 1, dtype=_dtypes.int64)), dim, keepdim)


kthvalue.derivatives(input=gradient_at_indices)


kthvalue.rule("onnx")(lambda g, input, k, dim, keepdim: _ranked_in_onnx(g, input, k - 1, dim, keepdim))


def _define_median(name: str, skips_nan: bool, doc: str) -> None:
    @operator(name=f"_{name}", returns=("values", "indices"), batching=ALONG_DIM)
    def along(input: Tensor, dim: int, keepdim: bool) -> tuple[Tensor, Tensor]:
        lines = _lines(input, dim)
        count = _count_numbers(lines)
        middle = (count - 1).clamp_(min=0) >> 1
        ranks = middle if skips_nan else where(count < lines.size(-1), count, middle)
        return _picked(input, _find_ranked(lines, ranks), dim, keepdim)

    along.derivatives(input=gradient_at_indices)

    @operator(name=f"_{name}_of_all", aten=name)
    def of_all(input: Tensor) -> Tensor:
        if not input.numel():
            return input.new_full((), math.nan, dtype=_dtypes.float32).to(input.dtype)
        return along(input.reshape(-1), 0, False)[0]

    of_all.derivatives(input=shared_among_ties)

    @along.rule("onnx")
    def in_onnx(g: Builder, input: Tensor, dim: int, keepdim: bool) -> Any:
        count = (input == input).sum(dim, True)
        middle = (count - 1).clamp(min=0) // 2
        ranks = middle if skips_nan else g.where(input.isnan().any(dim, True), count, middle)
        return _ranked_in_onnx(g, input, ranks, dim, keepdim)

    of_all.rule("onnx")(lambda g, input: in_onnx(g, input.flatten(), 0, False)[0])

    def any_form(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
        if dim is None and keepdim:
            raise TypeError("keepdim needs a dim")
        return of_all(input) if dim is None else along(input, dim, keepdim)

    any_form.__doc__ = f"{doc} Of two middle ones it is the lower. Along `dim`, the values and their indices."
    composite(name=name, returns=("values", "indices"))(any_form)


_define_median("median", False, "The middle element in order, or NaN if there is one.")
_define_median("nanmedian", True, "The middle one of the elements that are not NaN.")


@operator(returns=("values", "indices"), batching=ALONG_DIM)
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """The smallest of the commonest elements along `dim`, and where it last occurs."""
    ordered, positions = first_in_order(_lines(input, dim), None, -1, False)
    ranks = arange(ordered.size(-1), device=input.device)
    run_starts = positions.new_zeros(positions.shape)
    run_starts[..., 1:] = ranks[1:] * (ordered[..., 1:] != ordered[..., :-1])
    longest_end = (ranks - run_starts.cummax(-1)[0]).argmax(-1, keepdim=True)
    return _picked(input, positions.gather(-1, longest_end), dim, keepdim)


mode.derivatives(input=gradient_at_indices)


def _as_fractions(input: Tensor, q: Operand) -> Tensor:
    if input.dtype not in (_dtypes.float32, _dtypes.float64) or not input.numel():
        raise RuntimeError(f"expected some float32 or float64 elements, got {input.dtype} of shape {list(input.shape)}")
    fractions = q if isinstance(q, Tensor) else input.new_full((), q)
    if fractions.ndim > 1 or fractions.dtype is not input.dtype:
        raise RuntimeError(
            f"q must be a number or a vector of {input.dtype}, not {fractions.dtype} of shape {list(fractions.shape)}"
        )
    if happens(~((fractions >= 0) & (fractions <= 1))):
        raise RuntimeError(f"q must be from 0 to 1, but it is {fractions._all_samples.tolist()}")
    return fractions


def _quantile(input: Tensor, q: Operand, dim: int | None, keepdim: bool, interpolation: str, skips_nan: bool) -> Tensor:
    if interpolation not in INTERPOLATIONS:
        raise RuntimeError(f"interpolation must be one of {INTERPOLATIONS}, not {interpolation!r}")
    fractions = _as_fractions(input, q)
    lines = input.reshape(-1) if dim is None else _lines(input, dim)
    length, count = lines.size(-1), _count_numbers(lines)
    # Float32 cannot tell all the ranks of a very long line apart.
    ranks = fractions.reshape(-1).to(input.dtype if length <= 2**24 else _dtypes.float64) * (count - 1).clamp_(min=0)
    if not skips_nan:
        ranks = where(count < length, length - 1, ranks)

    def at(whole_ranks: Tensor) -> Tensor:
        return lines.gather(-1, _find_ranked(lines.detach(), whole_ranks.long()))

    if interpolation in ("linear", "midpoint"):
        lower, upper = ranks.detach().floor(), ranks.detach().ceil()
        below, above = at(cat((lower, upper), -1)).tensor_split(2, -1)
        weight = (ranks - lower).to(input.dtype) if interpolation == "linear" else 0.5
        # An infinite element is its own quantile, where interpolating would give NaN.
        values = where(below.isinf() & (below == above), below, below.lerp(above, weight))
    else:
        values = at(
            ranks.floor() if interpolation == "lower" else ranks.ceil() if interpolation == "higher" else ranks.round()
        )
    shape = reduced_shape(input.shape, _core.wrap_dims(None if dim is None else (dim,), input.ndim), keepdim)
    return values.movedim(-1, 0).reshape((*fractions.shape, *shape))


@composite(autocast=FLOAT32_ON_CPU)
def quantile(
    input: Tensor, q: Operand, dim: int | None = None, keepdim: bool = False, *, interpolation: str = "linear"
) -> Tensor:
    """The value that the fraction `q` of the elements lie below. A vector `q` adds a first dimension.

    Between two elements, `interpolation` is "linear", "lower", "higher", "midpoint" or "nearest".
    """
    return _quantile(input, q, dim, keepdim, interpolation, False)


@composite(autocast=FLOAT32_ON_CPU)
def nanquantile(
    input: Tensor, q: Operand, dim: int | None = None, keepdim: bool = False, *, interpolation: str = "linear"
) -> Tensor:
    """`quantile` of the elements that are not NaN."""
    return _quantile(input, q, dim, keepdim, interpolation, True)
