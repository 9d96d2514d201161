"""The triangles of matrices."""

from __future__ import annotations

from typing import Any

from ..._base import dtypes as _dtypes
from ..._base.typing import Builder, DeviceLike, DType, Tensor
from ..._devices import resolve_device
from ..._dispatch.definitions import factory, operator
from ..._dispatch.rules import STACKED
from ..checks import check_index_dtype, check_matrices
from ..memory.create import empty
from ..memory.ranges import arange
from ..pointwise.logic import where


def _keep(input: Tensor, diagonal: int, upper: bool) -> Tensor:
    check_matrices(input)
    rows, columns = input.shape[-2:]
    # The mask is constant along diagonals, so one vector viewed with a backward stride serves as all its rows.
    offsets = arange(-rows, columns, device=input.device)
    mask = (offsets >= diagonal if upper else offsets <= diagonal).as_strided((rows, columns), (-1, 1), rows)
    return where.operator(mask, input, False, out=input.new_empty(input.shape))


def _keep_in_onnx(g: Builder, input: Tensor, diagonal: int, upper: bool) -> Any:
    if g.opset >= 14:
        return g.Trilu(input, diagonal, upper=upper)
    offsets = g.arange(input.size(-1)) - g.arange(input.size(-2)).unsqueeze(1)
    return input.masked_fill(offsets < diagonal if upper else offsets > diagonal, 0)


@operator(
    inplace=True,
    batching=STACKED(2),
    linear="input",
    onnx=lambda g, input, diagonal: _keep_in_onnx(g, input, diagonal, True),
)
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Keep the elements on and above a diagonal, and zero the rest."""
    return _keep(input, diagonal, upper=True)


triu.derivatives(input=lambda grad, diagonal: grad.triu(diagonal))


@operator(
    inplace=True,
    batching=STACKED(2),
    linear="input",
    onnx=lambda g, input, diagonal: _keep_in_onnx(g, input, diagonal, False),
)
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Keep the elements on and below a diagonal, and zero the rest."""
    return _keep(input, diagonal, upper=False)


tril.derivatives(input=lambda grad, diagonal: grad.tril(diagonal))


def _lower_count(rows: int, columns: int, offset: int) -> int:
    """How many elements `tril` keeps: those of a triangle, less the corners that lie outside the matrix."""

    def triangle(side: int) -> int:
        return max(side, 0) * (side + 1) // 2

    return triangle(rows + offset) - triangle(offset) - triangle(rows + offset - columns) + triangle(offset - columns)


def _define_triangle(name: str, is_upper: bool) -> None:
    def indices(
        row: int, col: int, offset: int = 0, *, dtype: DType | None = None, device: DeviceLike | None = None
    ) -> Tensor:
        if min(row, col) < 0:
            raise RuntimeError(f"a matrix cannot have {row} rows and {col} columns")
        check_index_dtype(dtype := dtype or _dtypes.int64)
        if (place := resolve_device(device)).type == "meta":
            count = _lower_count(col, row, -offset) if is_upper else _lower_count(row, col, offset)
            return empty((2, count), dtype=dtype, device=place)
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
        return steps.cumsum(1).to(place, dtype)

    indices.__name__ = f"{name}_indices"
    indices.__doc__ = f"The rows and the columns of the elements that `{name}` keeps, as the two rows of a matrix."
    factory(indices)


_define_triangle("tril", False)
_define_triangle("triu", True)
