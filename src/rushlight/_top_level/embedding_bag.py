"""The form of `embedding_bag` that also returns what it found on the way."""

from __future__ import annotations

from typing import Any

from .._base import dtypes as _dtypes
from .._base.typing import Builder, Tensor
from .._dispatch.definitions import composite
from .._dispatch.rules import SAMPLE_BY_SAMPLE
from .._ops.functional.embedding import bag_sizes, reduce_bags
from .._ops.shape.repeats import run_numbers


@composite(method=False, batching=SAMPLE_BY_SAMPLE)
def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`nn.functional.embedding_bag`, where `mode` counts through sum, mean and maximum.

    It also gives the bag of each index, the size of each bag, and the rows that the maxima came from, or else the
    sizes again.
    """
    if mode not in range(3):
        raise RuntimeError(f"mode must be 0, 1 or 2, not {mode}")
    options = scale_grad_by_freq, ("sum", "mean", "max")[mode], sparse, per_sample_weights, include_last_offset
    values, winners, names, bounds, padding = reduce_bags(indices, weight, offsets, None, 2, *options, padding_idx)
    sizes = bag_sizes(names, bounds, padding)
    # A winner of -1 stands for an empty bag, and picks the zero at the end.
    rows = names.new_zeros(len(names) + 1).slice_scatter(names, end=-1)[winners] if mode == 2 else sizes.clone()
    bags = run_numbers(bounds[1:], len(names))
    return values, bags.to(indices.dtype), sizes.to(indices.dtype), rows.to(indices.dtype)


@embedding_bag.rule("onnx")
def _(
    g: Builder,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    mode: int,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None,
) -> Any:
    count = offsets.size(0) - include_last_offset
    # The indices that no bag takes go to an extra one.
    marks = g.scatter(g.full([indices.size(0) + 1], 0, _dtypes.int64), 0, offsets, 1, "add")
    bags = g.slice(marks.cumsum(0), 0, 0, -1) - 1
    bags = bags if padding_idx is None else g.where(indices == padding_idx % weight.size(0), count, bags)
    rows = g.widened(g.Gather(weight, indices))[0] * (
        1 if per_sample_weights is None else per_sample_weights.unsqueeze(1)
    )
    blank, places = g.full((count + 1, weight.size(1)), 0, rows.dtype), g.expand(bags.unsqueeze(1), rows.shape)
    found = blank.scatter_reduce(0, places, rows, ("sum", "mean", "amax")[mode], include_self=False)
    return g.slice(found, 0, 0, count), None, None, None
