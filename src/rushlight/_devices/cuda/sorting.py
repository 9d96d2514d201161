"""Sorting and searching, along the last dimension."""

from __future__ import annotations

from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._core import Tensor
from .kernel import THREADS, Kernel, blocks_for, power_of_two
from .layout import NARROW_LIMIT

__all__ = ["find_ranked", "search_sorted", "sort"]

_sort_tiles = Kernel("sort.cu", "sort_tiles")
_merge_runs = Kernel("sort.cu", "merge_runs")
_search_sorted = Kernel("sort.cu", "search_sorted")

# As `kTile` in `sort.cu`.
TILE = 2048


def sort(values: Tensor, positions: Tensor, input: Tensor, descending: bool) -> None:
    if not values.numel():
        return
    length, wanted = input.size(-1), values.size(-1)
    lines, size = input.numel() // length, min(power_of_two(length), TILE)
    word = _dtypes.uint32 if input.dtype.itemsize == 4 and length < NARROW_LIMIT else _dtypes.uint64

    def runs_of(size: int) -> tuple[Any, ...]:
        count, kept = blocks_for(length, size), min(size, wanted)
        items = _core.empty((lines, count, kept, 2), word, input.device) if count > 1 else None
        return items, count, kept, length, input, values, positions

    runs = runs_of(size)
    blocks = blocks_for(lines * runs[1] * size, TILE)
    _sort_tiles[input.dtype, word](blocks, THREADS, input, lines, size.bit_length() - 1, descending, runs)
    while size < length:
        size *= 2
        (items, count, kept, *_), runs = runs, runs_of(size)
        _merge_runs[input.dtype, word](lines * runs[1] * blocks_for(runs[2], TILE), THREADS, items, count, kept, runs)


def find_ranked(positions: Tensor, input: Tensor, ranks: Tensor) -> None:
    order = _core.empty_like(input, _dtypes.int64, input.device)
    sort(_core.empty_like(input, input.dtype, input.device), order, input, False)
    positions.copy_(order.gather(-1, ranks))


def search_sorted(out: Tensor, rows: Tensor, values: Tensor, right: bool) -> None:
    count = out.numel()
    each = values.size(-1) if rows.ndim > 1 else count
    _search_sorted[rows.dtype](blocks_for(count), THREADS, out, rows, values, count, rows.size(-1), each, right)
