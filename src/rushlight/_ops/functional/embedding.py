"""Looking up the rows of a table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._base.typing import Size, Tensor
from ..._core import kernels
from ..._dispatch.definitions import IndexedGrad, composite, operator
from ..._dispatch.rules import SAMPLE_BY_SAMPLE
from ..checks import as_indices, check_floating, check_same_dtype
from ..indexing.gather import elements_grad
from ..layers import embedding as lookup
from ..memory.ranges import arange
from ..shape.join import cat
from ..shape.padding import constant_pad_nd
from ..shape.repeats import run_numbers

# The backward pass of bags makes about so many elements at a time: enough to fill a GPU, or to stay in a CPU's cache.
GPU_RUN_ELEMENTS, CPU_RUN_ELEMENTS = 1 << 24, 1 << 19


def _padding_row(padding_idx: int | None, weight: Tensor, error: type[Exception]) -> int:
    if padding_idx is None:
        return -1
    if not -len(weight) <= padding_idx < len(weight):
        raise error(f"padding_idx={padding_idx} names none of the {len(weight)} rows")
    return padding_idx % len(weight)


@composite
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` that `input` names. `max_norm` first shrinks those rows in place."""
    padding = _padding_row(padding_idx, weight, AssertionError)
    if max_norm is not None:
        lookup.embedding_renorm_(weight.detach(), input, max_norm, norm_type)
    return lookup.embedding(weight, input, padding, scale_grad_by_freq, sparse)


def bag_sizes(indices: Tensor, bounds: Tensor, padding: int) -> Tensor:
    if padding >= 0:
        before = indices.new_zeros(len(indices) + 1)
        before[1:] = (indices != padding).cumsum(0)
        bounds = before[bounds]
    return bounds[1:] - bounds[:-1]


@operator(returns=("values", "winners"))
def _bags(
    weight: Tensor,
    indices: Tensor,
    bounds: Tensor,
    scales: Tensor | None,
    mode: str,
    padding: int,
    by_frequency: bool,
    sparse: bool,
) -> tuple[Tensor, Tensor]:
    """Each bag's result and, for the maximum, the place in `indices` that each element came from."""
    wide = weight.dtype._computed_as
    table, names, skipped = weight, indices, padding
    if len(indices) >= len(weight):
        table = weight.to(wide).contiguous()
    elif wide is not weight.dtype or not weight._is_row_major:
        # Only the rows in use are converted, with one more that stands for the padding.
        table = weight.new_empty((len(indices) + 1, weight.size(1)), dtype=wide)
        table[:-1], skipped = lookup.embedding(weight, indices), len(indices)
        names = arange(skipped, device=weight.device).masked_fill_(indices == padding, skipped)
    out = table.new_empty((len(bounds) - 1, weight.size(1)))
    winners = indices.new_empty(out.shape if mode == "max" else 0)
    factors = None if scales is None else scales.to(wide).contiguous()
    kernels(out).reduce_bags(out, winners if mode == "max" else None, table, names, bounds, factors, skipped)
    if mode == "mean":
        out.div_(bag_sizes(indices, bounds, padding).clamp_(min=1)[:, None])
    return out.to(weight.dtype), winners


@_bags.rule("aten")
def _(aten: Any, weight: Tensor, indices: Tensor, bounds: Tensor, scales: Tensor | None, *settings: Any) -> Any:
    mode, padding, by_frequency, sparse = settings
    if mode == "max":  # ATen names the winning rows, and the gradient here needs their places.
        return NotImplemented
    options = by_frequency, int(mode == "mean"), sparse, scales, True, padding
    return aten._embedding_bag.default(weight, indices, bounds, *options)[0], indices.new_empty(0)


def _runs(count: int, grad: Tensor) -> list[slice]:
    """Cuts `count` indices into runs that are short enough to hold a row of the gradient for each."""
    step = max((CPU_RUN_ELEMENTS if grad.is_cpu else GPU_RUN_ELEMENTS) // max(grad.size(1), 1), 1)
    return [slice(None)] if grad.is_meta else [slice(start, start + step) for start in range(0, max(count, 1), step)]


def _for_each_index(grad: Tensor, bounds: Tensor, count: int) -> Callable[[slice], Tensor]:
    """Gives the gradient of each index's bag, for a run of indices. Those after the last bag get zeros."""
    padded, bags = constant_pad_nd(grad, (0, 0, 0, 1)), run_numbers(bounds[1:], count)
    return lambda run: padded.index_select(0, bags[run])


def _table_gradient(
    grad: Tensor,
    weight_shape: Size,
    indices: Tensor,
    bounds: Tensor,
    scales: Tensor | None,
    mode: str,
    padding: int,
    by_frequency: bool,
    sparse: bool,
    winners: Tensor,
) -> IndexedGrad | Tensor:
    if mode == "max" and len(indices):
        return elements_grad(grad.masked_fill(winners < 0, 0), 0, indices[winners])
    dtype, grad = grad.dtype, grad.to(grad.dtype._computed_as)
    if mode == "mean":
        grad = grad / bag_sizes(indices, bounds, padding).clamp_(min=1)[:, None]
    of_bags = _for_each_index(grad, bounds, len(indices))
    rows_of = of_bags if scales is None else lambda run: of_bags(run) * scales[run, None]
    if sparse:
        in_bags = slice(None if bounds.is_meta else int(bounds[-1]))
        rows = rows_of(in_bags).to(dtype)
        return lookup.sparse_table_gradient(rows, indices[in_bags], weight_shape, padding, by_frequency)
    return lookup.table_gradient(rows_of, _runs(len(indices), grad), indices, padding, by_frequency)


def _scales_gradient(grad: Tensor, weight: Tensor, indices: Tensor, bounds: Tensor, padding: int) -> Tensor:
    of_bags = _for_each_index(grad.to(grad.dtype._computed_as), bounds, len(indices))
    parts = [(of_bags(run) * lookup.embedding(weight, indices[run])).sum(1) for run in _runs(len(indices), grad)]
    return cat(parts).masked_fill(indices == padding, 0)


_bags.derivatives(weight=_table_gradient, scales=_scales_gradient, indices=None, bounds=None)


def _bag_bounds(input: Tensor, offsets: Tensor | None, include_last_offset: bool) -> Tensor:
    """Where each bag starts in the flattened input, and where the last one ends."""
    if input.ndim == 2 and offsets is None:
        return arange(len(input) + 1, device=input.device) * input.size(1)
    if input.ndim != 1 or offsets is None or offsets.ndim != 1:
        given = "no offsets" if offsets is None else f"offsets of shape {list(offsets.shape)}"
        raise ValueError(
            f"expected a matrix of indices, or a vector with a vector of offsets, "
            f"but got the shape {list(input.shape)} and {given}"
        )
    offsets = as_indices(offsets)
    if len(offsets) and not offsets.is_meta and (first := int(offsets[0])):
        raise RuntimeError(f"the first offset must be 0, not {first}")
    if include_last_offset and not len(offsets):
        raise RuntimeError("with include_last_offset there must be at least one offset")
    return offsets.contiguous() if include_last_offset else constant_pad_nd(offsets, (0, 1), len(input))


def reduce_bags(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None,
    max_norm: float | None,
    norm_type: float,
    scale_grad_by_freq: bool,
    mode: str,
    sparse: bool,
    scales: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None,
) -> tuple[Tensor, Tensor, Tensor, Tensor, int]:
    """Checks the arguments, and gives the results of `_bags` followed by its indices, bounds and padding row."""
    if weight.ndim != 2:
        raise ValueError(f"weight must be a matrix, but its shape is {list(weight.shape)}")
    if scales is not None and scales.shape != input.shape:
        raise ValueError(f"per_sample_weights has shape {list(scales.shape)}, but the input has {list(input.shape)}")
    if mode not in ("sum", "mean", "max"):
        raise ValueError(f"mode must be 'sum', 'mean' or 'max', not {mode!r}")
    if mode == "max" and (scale_grad_by_freq or sparse):
        raise ValueError("mode 'max' supports neither scale_grad_by_freq nor sparse")
    if scales is not None:
        if mode != "sum":
            raise NotImplementedError(f"per_sample_weights needs mode 'sum', not {mode!r}")
        check_same_dtype(weight, scales)
        scales = scales.reshape(-1)
    check_floating(weight)
    bounds, padding = _bag_bounds(input, offsets, include_last_offset), _padding_row(padding_idx, weight, RuntimeError)
    indices = as_indices(input).contiguous().view(-1)
    if max_norm is not None:
        lookup.embedding_renorm_(weight.detach(), indices, max_norm, norm_type)
    values, winners = _bags(weight, indices, bounds, scales, mode, padding, scale_grad_by_freq, sparse)
    return values, winners, indices, bounds, padding


@composite(batching=SAMPLE_BY_SAMPLE)
def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The "sum", "mean" or "max" of each bag of rows of `weight`. An empty bag gives zeros.

    A bag is a row of `input`, or the stretch of a vector that starts at one of `offsets`. `padding_idx` does not count.
    """
    options = scale_grad_by_freq, mode, sparse, per_sample_weights, include_last_offset, padding_idx
    return reduce_bags(input, weight, offsets, max_norm, norm_type, *options)[0]


@embedding_bag.rule("graph")
def _(aten: Any, input: Tensor, weight: Tensor, offsets: Tensor | None, *options: Any) -> Tensor:
    max_norm, norm_type, by_frequency, mode, sparse, scales, has_last_offset, padding_idx = options
    if mode not in (modes := ("sum", "mean", "max")) or (offsets is None) != (input.ndim == 2):
        return NotImplemented
    if offsets is None:
        offsets = aten.arange.default(input.size(0), dtype=input.dtype, device=input.device) * input.size(1)
        input, scales, has_last_offset = input.reshape(-1), None if scales is None else scales.reshape(-1), False
    if max_norm is not None:
        lookup.embedding_renorm_(weight.detach(), input, max_norm, norm_type)
    settings = by_frequency, modes.index(mode), sparse, scales, has_last_offset, padding_idx
    return aten.embedding_bag.padding_idx(weight, input, offsets, *settings)[0]


__all__ = ["embedding", "embedding_bag"]
