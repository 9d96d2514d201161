"""Scans and softmax, which work along the lines of a contiguous tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ... import _core
from ..._base import dtypes as _dtypes
from ..._core import Tensor
from .gpu import gpu_of
from .kernel import C_TYPES, THREADS, WARP, Kernel, blocks_for, power_of_two, spell
from .layout import by_layout, words
from .reductions import BLOCKS_EACH, FOLDS, STATE_BYTES

__all__ = ["scan", "scan_extremes", "softmax", "softmax_backward"]

_scan = Kernel("scan.cu", "scan")
_softmax = Kernel("softmax.cu", "softmax")
_softmax_backward = Kernel("softmax.cu", "softmax_backward")

# As `kItems` in `lines.cuh`.
ITEMS = 4


class Plan(NamedTuple):
    blocks: int
    lines: bytes
    line_count: int
    length: int
    team: int


@by_layout
def plan_lines(operands: Sequence[Tensor], dim: int, may_cut: bool) -> Plan:
    shape = operands[0].shape or (1,)
    dim %= len(shape)
    length, inner = shape[dim], math.prod(shape[dim + 1 :])
    count, threads = math.prod(shape[:dim]) * inner, THREADS * gpu_of(operands[0]).multiprocessors
    team = min(power_of_two(blocks_for(length, ITEMS)), THREADS)
    if inner >= WARP // 2 and (may_cut or count >= threads):
        team = 1  # Neighbouring lines are neighbours in memory.
    while team > 8 and length < 4 * ITEMS * team and count * team > BLOCKS_EACH * threads:
        team //= 2
    return Plan(
        blocks_for(count * team) if length else 0,
        words(count, length, inner, team.bit_length() - 1),
        count,
        length,
        team,
    )


def softmax(out: Tensor, input: Tensor, dim: int, is_log: bool) -> None:
    plan = plan_lines((input,), dim, False)
    _softmax[out.dtype, is_log](plan.blocks, THREADS, out, input, plan.lines)


def softmax_backward(out: Tensor, grad: Tensor, result: Tensor, dim: int, is_log: bool) -> None:
    plan = plan_lines((grad,), dim, False)
    _softmax_backward[out.dtype, is_log](plan.blocks, THREADS, out, grad, result, plan.lines)


def _run_scan(goal: str, outputs: Any, input: Tensor, dim: int) -> None:
    if not input.numel():
        return
    blocks, lines, count, length, team = plan_lines((input,), dim, True)
    step, wanted = team * ITEMS, blocks_for(8 * gpu_of(input).multiprocessors, blocks)
    steps = blocks_for(length, step)
    chunk = step * min(max(blocks_for(steps, wanted), 8), steps)
    chunks, totals = blocks_for(length, chunk), None
    if chunks > 1:
        totals = _core.empty((chunks - 1, count, STATE_BYTES), _dtypes.uint8, input.device)
        _scan[goal, input.dtype, False]((blocks, chunks - 1), THREADS, input, lines, chunk, totals, outputs)
    _scan[goal, input.dtype, True]((blocks, chunks), THREADS, input, lines, chunk, totals, outputs)


def scan(name: str, out: Tensor, input: Tensor, dim: int) -> None:
    _run_scan(
        f"RunningTotal<{'LogSum' if name == 'logsumexp' else FOLDS[name]}, {C_TYPES[out.dtype]}>", (out,), input, dim
    )


def scan_extremes(values: Tensor, positions: Tensor, input: Tensor, dim: int, largest: bool) -> None:
    _run_scan(f"RunningExtreme<{spell(largest)}, {C_TYPES[input.dtype]}>", (values, positions), input, dim)
