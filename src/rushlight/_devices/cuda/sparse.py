"""The kernels of sparse tensors. None uses atomic additions, so results repeat."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ..._base import dtypes as _dtypes
from ..._core import Tensor
from .copies import fill_range
from .gpu import gpu_of
from .kernel import THREADS, WARP, Kernel, blocks_for, power_of_two
from .sorting import search_sorted, sort

__all__ = [
    "compress_rows",
    "coordinates_rise",
    "expand_rows",
    "find_extreme_terms",
    "flatten_coordinates",
    "group_coordinates",
    "merge_positions",
    "multiply_compressed",
    "multiply_scattered",
    "multiply_sparse",
    "sample_product",
    "sample_sparse_product",
    "sort_rows",
]

_compress_rows = Kernel("sparse.cu", "compress_rows")
_expand_rows = Kernel("sparse.cu", "expand_rows")
_append_coordinate = Kernel("sparse.cu", "append_coordinate")
_multiply_compressed = Kernel("sparse.cu", "multiply_compressed")
_find_extreme_terms = Kernel("sparse.cu", "find_extreme_terms")
_sample_product = Kernel("sparse.cu", "sample_product")

OUT_OF_RANGE = "the sparse index {} is out of range for a dimension of size {}"
BAD_POINTERS = "compressed indices must rise from 0 to the number of stored elements, {}, but a row runs from {} to {}"
UNSORTED = "the sparse indices are not in order, though they must be"


def _bound(indices: Tensor, size: int) -> tuple[Any, ...]:
    return size, gpu_of(indices).faults.site(RuntimeError, OUT_OF_RANGE)


def _row_pointers(pointers: Tensor, rows: int, entries: int) -> tuple[Any, ...]:
    if pointers.size(-1) != rows + 1 or rows < 0 or (entries and not rows):
        raise RuntimeError(f"{pointers.size(-1)} compressed indices do not suit {entries} elements in {rows} rows")
    return pointers.long(), rows, entries, gpu_of(pointers).faults.site(RuntimeError, BAD_POINTERS)


def compress_rows(pointers: Tensor, rows: Tensor) -> None:
    lines, entries, size = math.prod(rows.shape[:-1]), rows.size(-1), pointers.size(-1)
    checks = _bound(rows, size - 1), gpu_of(rows).faults.site(RuntimeError, UNSORTED)
    blocks = blocks_for(lines * max(entries, size))
    _compress_rows[pointers.dtype](blocks, THREADS, pointers, rows.long(), lines, entries, *checks)


def expand_rows(rows: Tensor, pointers: Tensor) -> None:
    lines, entries, count = math.prod(rows.shape[:-1]), rows.size(-1), pointers.size(-1) - 1
    given = _row_pointers(pointers, count, entries)
    _expand_rows[rows.dtype](blocks_for(lines * max(entries, count)), THREADS, rows, given, lines)


def _expanded(pointers: Tensor, entries: int) -> Tensor:
    rows = pointers.new_empty(entries)
    expand_rows(rows, pointers)
    return rows


def _compressed(rows: Tensor, count: int) -> Tensor:
    pointers = rows.new_empty(count + 1)
    compress_rows(pointers, rows)
    return pointers


def sort_rows(pointers: Tensor, order: Tensor, rows: Tensor) -> None:
    rising = rows.new_empty(rows.shape)
    sort(rising, order, rows, False)
    compress_rows(pointers, rising)


def _flattened(coordinates: Tensor, sizes: Sequence[int]) -> Tensor:
    out = coordinates.new_zeros(coordinates.size(1), dtype=_dtypes.int64)
    for along, size in zip(coordinates.unbind(), sizes, strict=True):
        _append_coordinate[along.dtype](blocks_for(len(out)), THREADS, out, along, len(out), _bound(along, size))
    return out


def flatten_coordinates(out: Tensor, coordinates: Tensor, sizes: Sequence[int]) -> None:
    out.copy_(_flattened(coordinates, sizes))


def coordinates_rise(out: Tensor, coordinates: Tensor, sizes: Sequence[int]) -> None:
    positions = _flattened(coordinates, sizes)
    out.copy_((positions[1:] > positions[:-1]).all())


def merge_positions(slots: Tensor, first: Tensor, second: Tensor) -> None:
    both = slots[:-1]
    both[: len(first)], both[len(first) :] = first, second
    distinct, inverse = both.unique(return_inverse=True)
    slots[:-1], slots[-1] = inverse, len(distinct)


def _runs(keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct keys, the order that sorts all of them, and the pointers to the runs of equal ones."""
    rising, order = keys.sort(stable=True)
    is_edge = keys.new_ones(len(keys) + 1, dtype=_dtypes.bool)
    is_edge[1:-1] = rising[1:] != rising[:-1]
    bounds = is_edge.nonzero().view(-1)
    return rising[bounds[:-1]], order, bounds


def group_coordinates(coordinates: Tensor, sizes: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
    if math.prod(sizes) >= 1 << 63:
        raise RuntimeError(f"the shape {list(sizes)} has too many elements")
    _, order, bounds = _runs(_flattened(coordinates, sizes))
    return coordinates.index_select(1, order[bounds[:-1]]), order, bounds


def multiply_compressed(out: Tensor, pointers: Tensor, columns: Tensor, values: Tensor | None, dense: Tensor) -> None:
    (rows, width), entries = out.shape, len(columns)
    # Where rows are too narrow to fill a warp, its threads share out their entries.
    team = min(power_of_two(entries // max(rows, 1)), max(WARP // power_of_two(width), 1))
    matrix = _row_pointers(pointers, rows, entries), columns.long(), values
    blocks = blocks_for(out.numel() * team)
    _multiply_compressed[dense.dtype](blocks, THREADS, out, *matrix, dense, width, _bound(columns, len(dense)), team)


def multiply_scattered(out: Tensor, rows: Tensor, columns: Tensor, values: Tensor, dense: Tensor) -> None:
    pointers, order = (rows.new_empty(size, dtype=_dtypes.int64) for size in (len(out) + 1, len(rows)))
    sort_rows(pointers, order, rows)
    multiply_compressed(out, pointers, columns[order], values[order], dense)


def find_extreme_terms(
    out: Tensor, winners: Tensor | None, pointers: Tensor, columns: Tensor, values: Tensor, dense: Tensor, largest: bool
) -> None:
    matrix, bound = (_row_pointers(pointers, len(out), len(columns)), columns.long(), values), _bound(out, len(dense))
    blocks = blocks_for(out.numel())
    _find_extreme_terms[out.dtype](blocks, THREADS, out, winners, *matrix, dense, out.size(1), bound, largest)


def sample_product(out: Tensor, rows: Tensor, columns: Tensor, left: Tensor, right: Tensor) -> None:
    entries, width, bounds = len(out), left.size(1), (_bound(rows, len(left)), _bound(columns, len(right)))
    team, operands = min(power_of_two(width), WARP), (rows.long(), columns.long(), left, right)
    _sample_product[left.dtype](blocks_for(entries * team), THREADS, out, *operands, entries, width, *bounds, team)


# The product of two sparse matrices expands its terms, sorts them, and compresses them.


def _positions(pointers: Tensor, columns: Tensor, width: int) -> Tensor:
    pairs = columns.new_empty((2, len(columns)), dtype=_dtypes.int64)
    pairs[0], pairs[1] = _expanded(pointers, len(columns)), columns
    return _flattened(pairs, (len(pointers) - 1, width))


def _product(
    left_pointers: Tensor, left_columns: Tensor, left_values: Tensor, right_pointers: Tensor, right_columns: Tensor,
    right_values: Tensor, width: int,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """The rising positions of its entries, and their values."""
    depth = len(right_pointers) - 1
    rows = _positions(left_pointers, left_columns, depth) // max(depth, 1)
    columns = _positions(right_pointers, right_columns, width) % max(width, 1)
    starts = rows.new_zeros(len(rows) + 1)
    starts[1:] = right_pointers.diff().index_select(0, left_columns).cumsum(0)
    # For each term, its entries in the two factors.
    left = _expanded(starts, int(starts[-1]))
    right = starts.new_empty(len(left))
    fill_range(right, 0, 1)
    right += (right_pointers.index_select(0, left_columns) - starts[:-1])[left]
    positions, order, bounds = _runs(rows[left] * width + columns[right])
    sums = left_values.new_empty((len(positions), 1))
    multiply_compressed(sums, bounds, right[order], left_values[left[order]], right_values[:, None])
    return positions, sums.view(-1)


def multiply_sparse(left_pointers: Tensor, *others: Any) -> tuple[Tensor, Tensor, Tensor]:
    (positions, values), width = _product(left_pointers, *others), max(others[-1], 1)
    return _compressed(positions // width, len(left_pointers) - 1), positions % width, values


def sample_sparse_product(out: Tensor, pointers: Tensor, columns: Tensor, *factors: Any) -> None:
    wanted, (positions, values) = _positions(pointers, columns, factors[-1]), _product(*factors)
    if not len(positions):
        out.zero_()
        return
    places = wanted.new_empty(len(wanted))
    search_sorted(places, positions, wanted, False)
    places.clamp_(max=len(positions) - 1)
    out.copy_(values[places].where(positions[places] == wanted, 0))
