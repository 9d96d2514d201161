"""Rearranges the indices of sparse tensors. Whatever is out of range or out of order raises."""

from __future__ import annotations

from ..._base import dtypes as _dtypes
from ..._base.typing import Ints, Tensor
from ..._core import empty, kernels
from ..._dispatch.definitions import operator


@operator(public=False, differentiable=False)
def compress_rows(rows: Tensor, row_count: int) -> Tensor:
    """The pointers to where each row starts among the sorted `rows`. Leading dimensions are batches."""
    pointers = empty((*rows.shape[:-1], row_count + 1), rows.dtype, rows.device)
    kernels(rows).compress_rows(pointers, rows.contiguous())
    return pointers


@operator(public=False, differentiable=False)
def expand_rows(pointers: Tensor, entries: int) -> Tensor:
    """The row of each entry: the inverse of `compress_rows`."""
    rows = empty((*pointers.shape[:-1], entries), pointers.dtype, pointers.device)
    kernels(rows).expand_rows(rows, pointers.contiguous())
    return rows


@operator(public=False, differentiable=False, returns=("pointers", "order"))
def sort_rows(rows: Tensor, row_count: int) -> tuple[Tensor, Tensor]:
    """The row pointers of entries that come in any order, and the int64 order that sorts them stably."""
    pointers, order = (empty((size,), _dtypes.int64, rows.device) for size in (row_count + 1, len(rows)))
    kernels(rows).sort_rows(pointers, order, rows.contiguous())
    return pointers.to(rows.dtype), order


@operator(public=False, differentiable=False)
def flatten_coordinates(coordinates: Tensor, sizes: Ints) -> Tensor:
    """The int64 position, in a contiguous tensor of these sizes, that each column of `coordinates` names."""
    out = empty((coordinates.size(1),), _dtypes.int64, coordinates.device)
    kernels(out).flatten_coordinates(out, coordinates.contiguous(), sizes)
    return out


@operator(public=False, differentiable=False)
def coordinates_rise(coordinates: Tensor, sizes: Ints) -> Tensor:
    """One bool: whether the columns are sorted and distinct. It is also the cheapest check of their range."""
    out = empty((), _dtypes.bool, coordinates.device)
    kernels(out).coordinates_rise(out, coordinates.contiguous(), sizes)
    return out


@operator(public=False, differentiable=False, returns=("distinct", "order", "bounds"))
def group_coordinates(coordinates: Tensor, sizes: Ints) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct columns, sorted; the stable order of all columns; and the pointers to the runs of equal ones."""
    return kernels(coordinates).group_coordinates(coordinates.contiguous(), sizes)


@operator(public=False, differentiable=False)
def merge_positions(first: Tensor, second: Tensor) -> Tensor:
    """Each position's slot in the union of two vectors, then its size. It may have repeats unless both rise."""
    slots = empty((len(first) + len(second) + 1,), _dtypes.int64, first.device)
    kernels(slots).merge_positions(slots, first.contiguous(), second.contiguous())
    return slots
