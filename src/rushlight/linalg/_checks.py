"""What every factorisation asks of its input."""

from __future__ import annotations

from .._ops.checks import check_inexact, check_matrices
from .._typing import Tensor


def check_factorable(matrices: Tensor, square: bool = False) -> None:
    check_matrices(matrices, square)
    check_inexact(matrices)
    if matrices.dtype._computed_as is not matrices.dtype:
        raise RuntimeError(f"{matrices.dtype} is too coarse to factorise; convert to {matrices.dtype._computed_as}")
