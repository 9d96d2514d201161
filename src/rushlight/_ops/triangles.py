"""The triangles of matrices."""

from __future__ import annotations

from .._operator import operator
from .._pointwise.logic import where
from .._typing import Tensor
from .checks import check_matrices
from .create import arange


def _keep(input: Tensor, diagonal: int, upper: bool) -> Tensor:
    check_matrices(input)
    rows, columns = input.shape[-2:]
    # The mask is constant along diagonals, so one vector viewed with a backward stride serves as all its rows.
    offsets = arange(-rows, columns, device=input.device)
    marks = (offsets >= diagonal if upper else offsets <= diagonal).as_strided((rows, columns), (-1, 1), rows)
    kept: Tensor = where.operator(marks, input, False, out=input.new_empty(input.shape))
    return kept


@operator(inplace=True)
def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Keep the elements on and above a diagonal, and zero the rest."""
    return _keep(input, diagonal, upper=True)


triu.derivatives(input=lambda grad, diagonal: grad.triu(diagonal))


@operator(inplace=True)
def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Keep the elements on and below a diagonal, and zero the rest."""
    return _keep(input, diagonal, upper=False)


tril.derivatives(input=lambda grad, diagonal: grad.tril(diagonal))
