"""Reading, writing and counting by tensors of indices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._base.errors import SliceIndexError
from ..._base.switches import are_deterministic_algorithms_enabled, check_order_may_vary
from ..._core import Tensor
from ..interface import Selection
from .gpu import gpu_of
from .kernel import THREADS, Instance, Kernel, blocks_for, moved_as, pack_width
from .layout import Axis, axes_of, broadcast_strides, by_layout, count_of, merged, offset_type, packs_of, walk, words
from .reductions import FOLDS

__all__ = ["bincount", "gather", "scatter"]

_check_indices = Kernel("indexing.cu", "check_indices")
_gather = Kernel("indexing.cu", "gather")
_scatter = Kernel("indexing.cu", "scatter")
_bincount = Kernel("indexing.cu", "bincount")

# As `kSharedBins` in `indexing.cu`.
SHARED_BINS = 2048
NO_LOOKUP = words(0, 0, 0, 0)
OUT_OF_RANGE = "index {} is out of range for dimension {}, which has size {}"


def _lookup(indexed: Tensor, dim: int, wraps: bool) -> tuple[int, int, int, int]:
    return (dim % indexed.ndim, indexed.size(dim), indexed.stride(dim), wraps) if indexed.ndim else (0, 1, 0, wraps)


@by_layout
def _plan(
    operands: Sequence[Tensor],
    dims: Sequence[int],
    walks: Sequence[int],
    index_end: int,
    wraps: bool,
    how: str,
    is_ordered: bool,
) -> tuple[Instance, int, bytes, bytes]:
    regular, indexed, *indices = operands
    shape, lookups = regular.shape, [_lookup(indexed, dim, wraps) for dim in dims]
    strides = [regular.stride(), [indexed.stride(dim) if dim >= 0 else 0 for dim in walks]]
    strides += [broadcast_strides(index, shape[:index_end]) + [0] * len(shape[index_end:]) for index in indices]
    axes = merged(axes_of(shape, strides), len(operands))
    if is_ordered:
        # Threads split only the axes that move through the target, so no two meet and the order of writes is fixed.
        apart = merged((axis for axis in axes if axis.strides[1]), len(operands))
        axes = apart + [axis for axis in axes if not axis.strides[1]]
    jumps = [Axis(1, (0, size * stride, *(0 for _ in indices))) for _, size, stride, _ in lookups]
    moves = how in ("gather", "assign")
    # Neighbours go together only if one look-up serves them all.
    width = pack_width(regular.dtype) if moves and not is_ordered and not any(axes[0].strides[2:]) else 1
    packs_type, packs, spans = packs_of(axes, width, offset_type(axes + jumps))
    types = moved_as(regular.dtype) if moves else regular.dtype, packs_type, len(indices)
    instance = _gather[types] if how == "gather" else _scatter[*types, FOLDS.get(how, "Assignment")]
    return instance, count_of(apart) if is_ordered else spans, packs, words(*sum(lookups, ())) or NO_LOOKUP


@by_layout
def _plan_check(operands: Sequence[Tensor]) -> tuple[Instance, int, bytes]:
    (index,) = operands
    axes = merged(axes_of(index.shape, [index.stride()]), 1)
    walk_type, steps = walk(axes, offset_type(axes))
    return _check_indices[walk_type], blocks_for(count_of(axes)), steps


def _check(indexed: Tensor, indices: Sequence[Tensor], selection: Selection, fault: Any) -> tuple[int, int]:
    abort_flag = gpu_of(indexed).faults.new_abort_flag()
    for index, dim in zip(indices, selection.dims, strict=True):
        instance, blocks, steps = _plan_check((index,))
        instance(blocks, THREADS, index, steps, _lookup(indexed, dim, selection.wraps), abort_flag, fault)
    return abort_flag


def _run(how: str, regular: Tensor, indexed: Tensor, selection: Selection) -> None:
    dims, indices, walks, index_end, wraps, _ = selection
    gpu = gpu_of(indexed)
    regular, *indices = (each.to(gpu.device) if each.is_cpu else each for each in (regular, *indices))
    # Whichever type the CPU would raise, this is one, and a RuntimeError as PyTorch's is.
    fault = gpu.faults.site(SliceIndexError, OUT_OF_RANGE)
    abort_flag = _check(indexed, indices, selection, fault) if how != "gather" or not regular.numel() else None
    if not regular.numel():
        return
    # No atomic operation is wide enough for a product of complex128.
    is_ordered = how != "gather" and (
        are_deterministic_algorithms_enabled() or (how == "prod" and regular.dtype.itemsize > 8)
    )
    instance, threads, packs, lookups = _plan(
        (regular, indexed, *indices), tuple(dims), tuple(walks), index_end, wraps, how, is_ordered
    )
    for_scatter = (abort_flag, threads) if abort_flag else ()
    instance(blocks_for(threads), THREADS, regular, indexed, packs, (indices or None, lookups), fault, *for_scatter)


def gather(out: Tensor, source: Tensor, selection: Selection) -> None:
    _run("gather", out, source, selection)


def scatter(target: Tensor, values: Tensor, selection: Selection, how: str) -> None:
    if how in ("max", "min") and target.dtype.is_complex:
        raise NotImplementedError("complex numbers have no order")
    _run(how, values, target, selection)


def bincount(totals: Tensor, bins: Tensor, weights: Tensor | None) -> None:
    if weights is not None:
        check_order_may_vary("adding weights into bins")
    gpu, size, count = gpu_of(totals), totals.numel(), bins.numel()
    fault = gpu.faults.site(SliceIndexError, "there is no bin {} among {}")
    blocks = min(blocks_for(count), 8 * gpu.multiprocessors)
    _bincount[totals.dtype, size <= SHARED_BINS](blocks, THREADS, totals, size, bins, weights, count, fault)
