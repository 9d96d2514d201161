"""Rearranges the indices of sparse tensors. Whatever is out of range or out of order raises."""

from __future__ import annotations

import math

from ..._base import dtypes as _dtypes
from ..._base.typing import Ints, Tensor
from ..._core import kernels
from ..._dispatch.definitions import operator


def _lines(indices: Tensor) -> Tensor:
    return indices.contiguous().view(math.prod(indices.shape[:-1]), indices.size(-1))


@operator(public=False, differentiable=False)
def compress_rows(rows: Tensor, row_count: int) -> Tensor:
    """The pointers to where each row starts among the sorted `rows`. Leading dimensions are batches."""
    pointers = rows.new_empty((*rows.shape[:-1], row_count + 1))
    kernels(rows).compress_rows(_lines(pointers), _lines(rows))
    return pointers


@operator(public=False, differentiable=False)
def expand_rows(pointers: Tensor, entries: int) -> Tensor:
    """The row of each entry: the inverse of `compress_rows`."""
    rows = pointers.new_empty((*pointers.shape[:-1], entries))
    kernels(rows).expand_rows(_lines(rows), _lines(pointers))
    return rows


@operator(public=False, differentiable=False, returns=("pointers", "order"))
def sort_rows(rows: Tensor, row_count: int) -> tuple[Tensor, Tensor]:
    """The row pointers of entries that come in any order, and the int64 order that sorts them stably."""
    pointers, order = (rows.new_empty(size, dtype=_dtypes.int64) for size in (row_count + 1, len(rows)))
    kernels(rows).sort_rows(pointers, order, rows.contiguous())
    return pointers.to(rows.dtype), order


@operator(public=False, differentiable=False)
def flatten_coordinates(coordinates: Tensor, sizes: Ints) -> Tensor:
    """The int64 position, in a contiguous tensor of these sizes, that each column of `coordinates` names."""
    out = coordinates.new_empty(coordinates.size(1), dtype=_dtypes.int64)
    kernels(out).flatten_coordinates(out, coordinates.contiguous(), sizes)
    return out


@operator(public=False, differentiable=False, returns=("distinct", "order", "bounds"))
def group_coordinates(coordinates: Tensor, sizes: Ints) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct columns, sorted; the stable order of all columns; and the pointers to the runs of equal ones."""
    return kernels(coordinates).group_coordinates(coordinates.contiguous(), sizes)  # type: ignore[no-any-return]
