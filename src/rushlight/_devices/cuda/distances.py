"""Distances between two sets of points."""

from __future__ import annotations

import math

from ..._core import Tensor
from .kernel import THREADS, WARP, Kernel, blocks_for

__all__ = ["add_near_pulls", "distances", "distances_backward", "finish_distances"]

_distances = Kernel("distances.cu", "distances")
_distances_backward = Kernel("distances.cu", "distances_backward")
_finish_distances = Kernel("distances.cu", "finish_distances")
_add_near_pulls = Kernel("distances.cu", "add_near_pulls")

NORMS = {0: "kCount", 1: "kManhattan", 2: "kEuclidean", math.inf: "kLargest"}
# As `kTile` in `distances.cu`.
TILE = 16


def _pairs(table: Tensor, a: Tensor, b: Tensor) -> tuple[int, ...]:
    return len(a), a.size(1), b.size(1), a.size(2), table.ndim == 1


def distances(out: Tensor, a: Tensor, b: Tensor, p: float) -> None:
    tiles = len(a) * blocks_for(a.size(1), TILE) * blocks_for(b.size(1), TILE)
    _distances[out.dtype, NORMS.get(p, "kAnyPower")](tiles, (TILE, TILE), out, a, b, _pairs(out, a, b), p)


def distances_backward(out: Tensor, grad: Tensor, result: Tensor, a: Tensor, b: Tensor, p: float) -> None:
    kernel = _distances_backward[out.dtype, NORMS.get(p, "kAnyPower")]
    kernel(blocks_for(out.numel()), THREADS, out, grad, result, a, b, _pairs(result, a, b), p)


def finish_distances(table: Tensor, a: Tensor, b: Tensor, a_squares: Tensor, b_squares: Tensor, share: float) -> None:
    kernel = _finish_distances[table.dtype]
    kernel(blocks_for(table.numel()), THREADS, table, a, b, a_squares, b_squares, _pairs(table, a, b), share)


def add_near_pulls(out: Tensor, pulls: Tensor, a: Tensor, b: Tensor) -> None:
    blocks = blocks_for(len(b) * b.size(1) * WARP)
    _add_near_pulls[out.dtype](blocks, THREADS, out, pulls, a, b, _pairs(pulls, a, b), *pulls.stride()[1:])
