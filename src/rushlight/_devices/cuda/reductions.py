"""Reductions, of a tensor or of a formula's values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ... import _core
from ..._base import dtypes as _dtypes
from ..._core import Tensor, launch
from ..._dispatch.fused import fused
from ..._ops.pointwise.arithmetic import sqrt
from . import nvidia
from .elementwise import Formula, common_width, division_fault, elementwise, identity
from .faults import NO_FAULT
from .gpu import Gpu, gpu_of
from .kernel import C_TYPES, THREADS, WARP, Kernel, Loaded, blocks_for, power_of_two
from .layout import Axis, axes_of, broadcast_strides, by_layout, count_of, merged, offset_type, packs_of, walk

__all__ = ["find_extremes", "is_in_range", "norm", "reduce", "spread"]

FOLDS = {"sum": "Sum", "prod": "Product", "max": "Largest", "min": "Smallest"}
# The goals of `reduce.cu`, by the types of the values and of the results.
GOALS = {
    **{name: f"Total<{fold}, {{T}}, {{Out}}>" for name, fold in FOLDS.items()},
    "argmax": "FirstExtreme<true, {Out}>",
    "argmin": "FirstExtreme<false, {Out}>",
    "mean": "Mean<{T}, {Out}>",
    "norm1": "Norm<1, {T}, {Out}>",
    "norm2": "Norm<2, {T}, {Out}>",
    "centre": "Centre<{T}>",
}
ORDERED = ("max", "min", "argmax", "argmin")
# The most that the state of a reduction takes.
STATE_BYTES = 32
# About how many blocks each multiprocessor should get, and how many spans a thread before another block helps.
BLOCKS_EACH, SPANS_EACH = 16, 16

_combine_partials = Kernel("reduce.cu", "combine_partials")

squared_gap = fused(lambda input, scale, centre: (input * scale - centre) * (input * scale - centre))
_variance = fused(lambda total, freedom, scale: (total / freedom / scale / scale, sqrt(total / freedom)))
_deviation = fused(lambda total, freedom, scale: (sqrt(total / freedom) / scale, sqrt(total / freedom)))


class Plan(NamedTuple):
    gpu: Gpu
    loaded: Loaded
    grid: tuple[int, int]
    geometry: tuple[bytes, bytes, int]
    goal: str
    length: int  # How many elements go into each result.
    may_fail: bool


def _split(out: Tensor, inputs: Sequence[Any], dims: Sequence[int] | None) -> tuple[list[Axis], list[Axis]]:
    """The kept axes and the reduced ones."""
    shape = _core.broadcast_shapes([each.shape for each in inputs])
    chosen = _core.wrap_dims(dims, len(shape))
    results = out.view(_core.reduced_shape(shape, chosen, True))
    axes = axes_of(shape, [broadcast_strides(each, shape) for each in (*inputs, results)])
    kept = merged((axis for dim, axis in enumerate(axes) if dim not in chosen), len(inputs) + 1)
    return kept, merged((axes[dim] for dim in chosen), len(inputs) + 1)


def _team(results: int, length: int, folds_rows: bool, blocks: int) -> int:
    """How many threads share a result. Neighbouring threads should read neighbouring memory, and all have work."""
    if not folds_rows:
        return min(THREADS // min(power_of_two(results), WARP), power_of_two(length // 4))
    team = min(power_of_two(length), THREADS)
    while team > 8 and length < 8 * team and results * team > blocks * THREADS:
        team //= 2
    return team


@by_layout
def _plan(operands: Sequence[Any], dims: Sequence[int] | None, formula: Formula | None, name: str) -> Plan:
    out, *inputs = operands
    gpu, (kept, reduced) = gpu_of(out), _split(out, inputs, dims)
    folds_rows = (abs(reduced[0].strides[0]) or math.inf) <= (abs(kept[0].strides[0]) or math.inf)
    inner, outer = (reduced, kept) if folds_rows else (kept, reduced)
    offset = offset_type(kept + reduced)
    (packs_type, packs, spans), (others_type, others) = (
        packs_of(inner, common_width(inputs), offset),
        walk(outer, offset),
    )
    results, length = (count_of(outer), spans) if folds_rows else (spans, count_of(outer))
    team = _team(results, length, folds_rows, BLOCKS_EACH * gpu.multiprocessors)
    blocks = blocks_for(results, THREADS // team)
    chunks = min(blocks_for(BLOCKS_EACH * gpu.multiprocessors, blocks), blocks_for(length, SPANS_EACH * team))

    if formula is None:
        dtype = out.dtype._computed_as if out.dtype._is_inexact or name in ORDERED else _dtypes.int64
        formula = identity(_dtypes.uint8 if dtype is _dtypes.bool else dtype)
    if formula.dtype.is_complex and name in ORDERED:
        raise NotImplementedError(f"not implemented for {formula.dtype}")
    goal = GOALS[name].format(T=C_TYPES[formula.dtype], Out=C_TYPES[out.dtype])
    instance = formula.reduce[goal, formula.name, folds_rows, packs_type, others_type, *formula.input_types(inputs)]
    return Plan(
        gpu, instance.load(gpu), (blocks, chunks), (packs, others, team), goal, count_of(reduced), formula.may_fail
    )


def _run(plan: Plan, goal: tuple[Any, ...], inputs: Sequence[Tensor]) -> None:
    gpu, loaded, grid, geometry, goal_type, _, may_fail = plan
    count, chunks = goal[0].numel(), grid[1]
    partials = _core.empty((count, chunks, STATE_BYTES), _dtypes.uint8, gpu.device) if chunks > 1 else None
    fault = division_fault(gpu) if may_fail else NO_FAULT
    if status := launch(loaded, gpu.current.stream, grid, THREADS, (*geometry, goal, partials, fault, *inputs)):
        nvidia.check(status)
    if partials is not None:
        team = min(power_of_two(chunks), THREADS)
        _combine_partials[goal_type](blocks_for(count * team), THREADS, partials, count, chunks, team, goal)


def reduce(
    name: str, out: Tensor, inputs: Sequence[Tensor], dims: Sequence[int] | None, formula: Any, averages: bool
) -> None:
    if out.numel():
        plan = _plan((out, *inputs), tuple(dims) if dims else None, formula, "mean" if averages else name)
        _run(plan, (out, plan.length) if averages else (out,), inputs)


def find_extremes(values: Tensor, positions: Tensor, input: Tensor, dim: int, largest: bool) -> None:
    if values.numel():
        _run(_plan((values, input), (dim,), None, "argmax" if largest else "argmin"), (values, positions), (input,))


def is_in_range(values: Tensor, low: float, high: float) -> bool:
    return False  # Looking would wait for the GPU.


def norm(out: Tensor, length: Tensor, scale: Tensor, input: Tensor, dims: Sequence[int], order: int) -> bool:
    _run(_plan((out, input), tuple(dims), None, f"norm{order}"), (out, length, scale), (input,))
    return True


def locate(centre: Tensor, scale: Tensor, input: Tensor, dims: Sequence[int], centres: bool, floor: float) -> None:
    """Find a scale that brings the larger of `floor` and the elements near 1, and their mean times that."""
    plan = _plan((centre, input), tuple(dims), None, "centre")
    _run(plan, (centre, scale, plan.length, int(centres), floor), (input,))


def spread(
    out: Tensor, centre: Tensor, deviation: Tensor, scale: Tensor, input: Tensor, dims: Sequence[int], freedom: float,
    takes_root: bool,
) -> bool:  # fmt: skip
    device, dtype = out.device, centre.dtype
    locate(centre, scale, input, dims, True, 0.0)
    reduce("sum", deviation, (input, scale, centre), dims, squared_gap.compiled(device, dtype), False)
    finish = (_deviation if takes_root else _variance).compiled(device, dtype)
    elementwise(finish, (out.view(centre.shape), deviation), (deviation, freedom, scale))
    return True
