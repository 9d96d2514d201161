"""Kernels on batches of sequences of different lengths: bags of embeddings, and the CTC loss."""

from __future__ import annotations

from collections.abc import Sequence

from ..._base.switches import check_order_may_vary
from ..._core import Tensor
from .gpu import gpu_of
from .kernel import THREADS, Kernel, blocks_for, threads_for

__all__ = ["ctc_loss", "reduce_bags"]

_reduce_bags = Kernel("embedding_bag.cu", "reduce_bags")
_walk_trellis = Kernel("ctc.cu", "walk_trellis")
_trellis_slopes = Kernel("ctc.cu", "trellis_slopes")


def reduce_bags(
    out: Tensor, winners: Tensor | None, table: Tensor, indices: Tensor, bounds: Tensor, scales: Tensor | None,
    skipped: int,
) -> None:  # fmt: skip
    site = gpu_of(out).faults.site
    bad_bag = site(RuntimeError, "a bag runs from {} to {}, but there are {} indices")
    bad_index = site(RuntimeError, "index {} is out of range for a table of {} rows")
    tensors, sizes = (out, winners, table, indices, bounds, scales), (out.numel(), *table.shape, indices.numel())
    _reduce_bags[out.dtype](blocks_for(out.numel()), THREADS, *tensors, skipped, *sizes, bad_bag, bad_index)


def ctc_loss(
    losses: Tensor, slopes: Tensor | None, log_probs: Tensor, targets: Tensor, input_lengths: Sequence[int],
    target_lengths: Sequence[int], blank: int,
) -> None:  # fmt: skip
    (times, batch, classes), longest = log_probs.shape, targets.size(1)
    for steps, length in zip(input_lengths, target_lengths, strict=True):
        if not (0 <= steps <= times and 0 <= length <= longest):
            raise RuntimeError(f"the lengths {steps} and {length} are not within {times} and {longest}")
    if batch and not 0 <= blank < classes:
        raise RuntimeError(f"the label {blank} is not among the {classes} classes")
    lengths, states = targets.new_tensor([input_lengths, target_lengths]), 2 * max(target_lengths, default=0) + 1
    if slopes is not None:
        check_order_may_vary("the gradient of the CTC loss")
    directions = 1 if slopes is None else 2
    tables = log_probs.new_empty(directions, batch, times, states)
    problem = log_probs, targets, lengths, tables, times, batch, classes, longest, states, blank
    fault = gpu_of(losses).faults.site(RuntimeError, "the label {} is not among the {} classes")
    threads = threads_for(states)
    _walk_trellis[losses.dtype]((batch, directions), threads, losses, problem, fault)
    if slopes is not None:
        _trellis_slopes[losses.dtype](times * batch, threads, slopes, losses, problem)
