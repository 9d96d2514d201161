"""Repeating elements, and the runs of integers that are built from that."""

from __future__ import annotations

from .. import _dtypes
from .._core import wrap_dim
from .._devices.device import get_default_device
from .._layouts import contiguous_format
from .._operator import composite
from .._typing import DeviceLike, DType, Operand, Tensor
from .create import arange, factory
from .join import stack


def _check_index_dtype(dtype: DType) -> None:
    if dtype is not _dtypes.int64 and dtype is not _dtypes.int32:
        raise NotImplementedError(f"expected int64 or int32, got {dtype}")


def run_numbers(ends: Tensor, total: int) -> Tensor:
    """For each position below `total`, which of the consecutive runs that stop at `ends` holds it."""
    return ends.new_zeros(total + 1).index_add_(0, ends, ends.new_ones(()).expand(ends.shape))[:total].cumsum(0)


def _ranges(firsts: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """Runs of consecutive integers, end to end: the number of each one's run, and the integer."""
    ends, total = counts.cumsum(0), int(counts.sum())
    runs = run_numbers(ends, total)
    return runs, (firsts + counts - ends).index_select(0, runs).add_(arange(total, device=runs.device))


def _check_output_size(output_size: int | None, total: int) -> None:
    if output_size is not None and output_size != total:
        raise RuntimeError(f"output_size is {output_size}, but the repeats add up to {total}")


def _repeated_positions(repeats: Tensor, output_size: int | None) -> Tensor:
    _check_index_dtype(repeats.dtype)
    if repeats.ndim != 1:
        raise RuntimeError(f"the repeats must be a vector, but their shape is {list(repeats.shape)}")
    if repeats.is_meta and output_size is not None:
        return repeats.new_empty(output_size)
    if len(repeats) and (least := int(repeats.min())) < 0:
        raise RuntimeError(f"the repeats must not be negative, got {least}")
    ends = repeats.cumsum(0)
    total = int(ends[-1]) if len(ends) else 0
    _check_output_size(output_size, total)
    return run_numbers(ends, total)


@composite
def repeat_interleave(
    input: Tensor | None = None,
    repeats: Operand | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeat each slice along `dim`, or each element, so many times in a row.

    Given only the counts, it repeats their positions.
    """
    if input is None or repeats is None:
        counts = repeats if input is None else input
        if not isinstance(counts, Tensor) or dim is not None:
            raise TypeError("expected a tensor and its repeats, or only a tensor of repeats")
        return _repeated_positions(counts, output_size).to(counts.dtype)
    if dim is None:
        input, dim = input.reshape(-1), 0
    length, dim = input.size(dim), wrap_dim(dim, input.ndim)
    if isinstance(repeats, Tensor):
        if repeats.ndim > 1 or repeats.numel() not in (1, length):
            raise RuntimeError(f"repeats of shape {list(repeats.shape)} do not suit a dimension of size {length}")
        return input.index_select(dim, _repeated_positions(repeats.expand(length), output_size))
    if type(repeats) is not int:
        raise TypeError(f"the repeats must be an integer or a tensor, not {type(repeats).__name__}")
    if repeats < 0:
        raise RuntimeError(f"the repeats must not be negative, got {repeats}")
    _check_output_size(output_size, length * repeats)
    spread = input.unsqueeze(dim + 1).expand(*input.shape[: dim + 1], repeats, *input.shape[dim + 1 :])
    return spread.clone(memory_format=contiguous_format).flatten(dim, dim + 1)


@composite(method=False)
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Every choice of `r` elements of a vector, one row each, in the order of `itertools`."""
    if input.ndim != 1 or r < 0:
        raise RuntimeError(f"cannot choose {r} elements from the shape {list(input.shape)}")
    if not r:
        return input.new_empty(0)
    gap = int(not with_replacement)
    columns: list[Tensor] = []
    firsts = arange(1, device="cpu")
    for left in reversed(range(r)):
        runs, chosen = _ranges(firsts, (len(input) - left * gap - firsts).clamp_(min=0))
        columns, firsts = [*(column.index_select(0, runs) for column in columns), chosen], chosen + gap
    return stack([input[column] for column in columns], 1)


def _define_triangle(name: str, is_upper: bool) -> None:
    def indices(
        row: int, col: int, offset: int = 0, *, dtype: DType | None = None, device: DeviceLike | None = None
    ) -> Tensor:
        if min(row, col) < 0:
            raise RuntimeError(f"a matrix cannot have {row} rows and {col} columns")
        _check_index_dtype(dtype := dtype or _dtypes.int64)
        # Only the rows that hold part of the triangle are looked at.
        top, bottom = (0, min(row, col - offset)) if is_upper else (max(-offset, 0), row)
        edges = (arange(top, max(top, bottom) if col else top, device="cpu") + (offset + (not is_upper))).clamp_(0, col)
        firsts, stops = (edges, edges.new_full(edges.shape, col)) if is_upper else (edges.new_zeros(edges.shape), edges)
        ends = (stops - firsts).cumsum(0)
        # The steps from each element to the next, which add up to the coordinates.
        steps = ends.new_zeros(2, int(ends[-1]) if len(ends) else 0)
        if len(ends):
            steps[1] = 1
            steps[0, 0], steps[1, 0] = top, firsts[0]
            steps[0, ends[:-1]], steps[1, ends[:-1]] = 1, firsts[1:] - stops[:-1] + 1
        return steps.cumsum(1).to(device or get_default_device(), dtype)

    indices.__name__ = f"{name}_indices"
    indices.__doc__ = f"The rows and the columns of the elements that `{name}` keeps, as the two rows of a matrix."
    factory(indices)


_define_triangle("tril", False)
_define_triangle("triu", True)
