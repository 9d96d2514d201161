"""What the parts of a sparse tensor must be like."""

from __future__ import annotations

from ..._base.typing import Tensor
from .pattern import BY_COLUMNS, Pattern, is_sorted


class Checking:
    """Whether constructors that are not told otherwise also check the order of the indices."""

    is_on = False


def check_form(pattern: Pattern, values: Tensor, shape: tuple[int, ...]) -> None:
    """The shapes, dtypes and devices, which nothing checks again."""
    indices, pointers = pattern.indices, pattern.pointers
    if any(each is not None and each._is_sparse_layout for each in (indices, pointers, values)):
        raise RuntimeError("the indices and the values of a sparse tensor must be dense themselves")
    if any(each is not None and each.device != values.device for each in (indices, pointers)):
        raise RuntimeError(f"the indices must be on {values.device}, as the values are")
    if min(shape, default=0) < 0:
        raise RuntimeError(f"the size {list(shape)} cannot be negative")
    wanted = (*pattern.batch, pattern.nnz, *pattern.blocksize, *shape[len(pattern.shape) :])
    if values.shape != wanted or len(pattern.shape) != (len(indices) if pointers is None else indices.ndim + 1):
        raise RuntimeError(
            f"indices of shape {list(indices.shape)} and values of shape {list(values.shape)} do not make a tensor of "
            f"size {list(shape)}"
        )
    if pointers is None:
        return
    if indices.dtype is not pointers.dtype or indices.dtype._name not in ("int32", "int64"):
        raise RuntimeError(f"the indices must both be int32 or both int64, not {pointers.dtype} and {indices.dtype}")
    wanted = (*pattern.batch, pattern.grid[-1 if pattern.layout in BY_COLUMNS else -2] + 1)
    if pointers.shape != wanted or indices.shape[:-1] != pattern.batch:
        raise RuntimeError(
            f"a tensor of size {list(shape)} needs compressed indices of shape {list(wanted)} and plain ones of that "
            f"batch, not {list(pointers.shape)} and {list(indices.shape)}"
        )


def is_in_order(pattern: Pattern) -> bool:
    """Whether the indices are sorted and distinct. It raises if they are out of range."""
    cells, grid = pattern.cells(), pattern.grid
    if pattern.layout in BY_COLUMNS:
        order = [*range(len(grid) - 2), -1, -2]
        cells, grid = cells[order], tuple(grid[dim] for dim in order)
    return is_sorted(cells, grid)


def check_indices(pattern: Pattern, with_order: bool) -> None:
    """Their range, and if asked the claim that they are sorted and have no repeats."""
    if not (with_order and pattern.is_coalesced):
        is_sorted(pattern.cells(), pattern.grid)
    elif not is_in_order(pattern):
        raise RuntimeError(f"the indices of this {pattern.layout} tensor must be sorted and distinct, but are not")
