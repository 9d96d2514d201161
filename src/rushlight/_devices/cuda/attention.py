"""Attention, a block of scores at a time. cuBLAS does the products, and one kernel all that lies between them.

`flash_attention.py` takes most calls in 16 bits instead.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.switches import check_order_may_vary
from ..._base.typing import DType
from ..._core import Tensor
from .copies import deliver, dense
from .flash_attention import Tiling, can_tile
from .kernel import THREADS, Kernel, blocks_for
from .layout import axes_of, broadcast_strides, by_layout, merged, walk, words
from .lines import plan_lines
from .products import ALIGNMENT, matmul

__all__ = ["attend", "attend_backward"]

_weigh = Kernel("attention.cu", "weigh")
_weigh_backward = Kernel("attention.cu", "weigh_backward")

MOST_SCORES = 1 << 26
# Causal queries are taken so many at a time, so that the keys beyond a block can be left out.
CAUSAL_QUERIES = 256


class ScoreBlock(NamedTuple):
    """Some of the scores: those of a run of heads and of queries, for the first keys."""

    heads: slice
    queries: slice
    keys: int

    def by_query(self, stack: Tensor) -> Tensor:
        return stack[self.heads, self.queries]

    def by_key(self, stack: Tensor) -> Tensor:
        return stack[self.heads, : self.keys]

    def empty(self, like: Tensor, dtype: DType) -> Tensor:
        sizes = (each.stop - each.start for each in (self.heads, self.queries))
        pitch = blocks_for(self.keys, ALIGNMENT) * ALIGNMENT
        return _core.empty((*sizes, pitch), dtype, like.device)[..., : self.keys]

    def products(self, by_query: Tensor, by_key: Tensor, scale: float) -> tuple[Tensor, Tensor]:
        """Those of the rows, unrounded, and a place for what a kernel makes of them in the rows' own dtype."""
        dtype = by_query.dtype
        wide = self.empty(by_query, dtype._computed_as)
        matmul(wide, self.by_query(by_query), self.by_key(by_key).mT, scale, False)
        return wide, wide if wide.dtype is dtype else self.empty(by_query, dtype)

    def launch(self, scores: Tensor, queries: int, is_causal: bool) -> tuple[int, tuple[Any, ...]]:
        """The grid, and the `ScoreBlock` of `attention.cu`."""
        plan, starts = plan_lines((scores,), 2, False), (self.heads.start, self.queries.start)
        return plan.blocks, (plan.lines, scores.stride(1), scores.size(1), *starts, queries, is_causal)


def _blocks(heads: int, queries: int, keys: int, is_causal: bool) -> Iterator[ScoreBlock]:
    """The last queries come first, since they see the most keys."""
    height = min(queries, max(MOST_SCORES // keys, 1), CAUSAL_QUERIES if is_causal else queries)
    depth = max(MOST_SCORES // (height * keys), 1)
    for head in range(0, heads, depth):
        for query in reversed(range(0, queries, height)):
            end = min(query + height, queries)
            yield ScoreBlock(
                slice(head, min(head + depth, heads)), slice(query, end), min(keys, end) if is_causal else keys
            )


def _stacked(matrices: Tensor, batch: Sequence[int]) -> Tensor:
    """One matrix for each of the batch, along one dimension."""
    if matrices.shape[:-2] != batch:
        for dim, size in enumerate(batch, -2 - len(batch)):
            if -dim <= matrices.ndim and 1 < matrices.size(dim) < size:
                matrices = matrices.repeat_interleave(size // matrices.size(dim), dim)
        matrices = matrices.expand(*batch, -1, -1)
    return matrices.reshape(math.prod(batch), *matrices.shape[-2:])


@by_layout
def _plan_masks(masks: Sequence[Tensor | None], shape: tuple[int, ...]) -> tuple[str, bytes]:
    """The type of the walk through the rows of the mask, `keep` and the mask's gradient, and how `Masks` ends."""
    strides = [broadcast_strides(each, shape) for each in masks]
    order = [math.prod(shape[dim + 1 : -1]) for dim in range(len(shape) - 1)]
    axes = merged(axes_of(shape[:-1], (order, *(each[:-1] for each in strides))), 4)
    walk_type, value = walk(axes, "Index")
    return walk_type, value + words(*(each[-1] for each in strides))


def attend(
    out: Tensor, statistics: Tensor, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None,
    keep: Tensor | None, scale: float, keep_scale: float, is_causal: bool,
) -> None:  # fmt: skip
    batch, queries, keys = out.shape[:-2], out.size(-2), key.size(-2)
    if not out.numel() or not keys:
        out.zero_()
        return
    if can_tile(out, key):
        Tiling(out, query, key, value, mask, keep, scale, keep_scale, is_causal).attend(out, statistics)
        return
    rows, steps = _plan_masks((mask, keep, None), (*batch, queries, keys))
    kernel = _weigh[query.dtype, _dtypes.bool if mask is None else mask.dtype, rows]
    result = dense(out)
    results, query, key, value = (_stacked(each, batch) for each in (result, query, key, value))
    for block in _blocks(len(results), queries, keys, is_causal):
        scores, weights = block.products(query, key, scale)
        grid, place = block.launch(scores, queries, is_causal)
        kernel(grid, THREADS, weights, statistics, scores, place, (mask, keep, None, steps))
        matmul(block.by_query(results), weights, block.by_key(value), keep_scale, False)
    deliver(out, result)


def attend_backward(
    outs: Sequence[Tensor], mask_out: Tensor | None, grad: Tensor, overlaps: Tensor, statistics: Tensor, query: Tensor,
    key: Tensor, value: Tensor, mask: Tensor | None, keep: Tensor | None, scale: float, keep_scale: float,
    is_causal: bool,
) -> None:  # fmt: skip
    batch, queries, keys = grad.shape[:-2], grad.size(-2), key.size(-2)
    grad, overlaps = grad.to(query.dtype), overlaps.contiguous()
    if mask_out is not None and _core.may_overlap_itself(mask_out.shape, mask_out.stride()):
        check_order_may_vary("the gradient of a broadcast mask")
    if mask_out is None and can_tile(grad, key):
        tiling = Tiling(grad, query, key, value, mask, keep, scale, keep_scale, is_causal)
        tiling.attend_backward(outs, grad, overlaps, statistics)
        return
    rows, steps = _plan_masks((mask, keep, mask_out), (*batch, queries, keys))
    kernel = _weigh_backward[query.dtype, _dtypes.bool if mask is None else mask.dtype, rows]
    blocks = list(_blocks(batch.numel(), queries, keys, is_causal))
    # Sums over several blocks of queries are not rounded on the way.
    results = [dense(each, statistics.dtype if blocks[0].queries.start else None) for each in outs]
    of_query, of_key, of_value, grad, query, key, value = (
        _stacked(each, batch) for each in (*results, grad, query, key, value)
    )
    if blocks[0].keys < keys:
        of_key.zero_()
        of_value.zero_()
    masks = mask, keep, mask_out, steps
    for block in blocks:
        scores, weights = block.products(query, key, scale)
        pulls, slopes = block.products(grad, value, keep_scale)
        grid, place = block.launch(scores, queries, is_causal)
        kernel(grid, THREADS, weights, slopes, scores, pulls, statistics, overlaps, place, masks)
        adds = block.queries.stop < queries
        matmul(block.by_query(of_query), slopes, block.by_key(key), scale, False)
        matmul(block.by_key(of_key), slopes.mT, block.by_query(query), scale, adds)
        matmul(block.by_key(of_value), weights.mT, block.by_query(grad), keep_scale, adds)
    for out, result in zip(outs, results, strict=True):
        deliver(out, result)
