"""The older names of functions in `linalg`, which is loaded when one of them is first called."""

from __future__ import annotations

import rushlight

from .._operator import composite
from .._typing import Tensor


@composite
def inverse(input: Tensor) -> Tensor:
    """`linalg.inv`."""
    return rushlight.linalg.inv(input)


@composite
def det(input: Tensor) -> Tensor:
    """`linalg.det`."""
    return rushlight.linalg.det(input)


@composite(returns=("U", "S", "V"))
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    """`linalg.svd`, reduced by default and giving V in place of its adjoint. Without `compute_uv`, U and V are zeros."""
    if compute_uv:
        u, values, vh = rushlight.linalg.svd(input, full_matrices=not some)
        return u, values, vh.mH
    values = rushlight.linalg.svdvals(input)
    *batch, rows, columns = input.shape
    return input.new_zeros(*batch, rows, rows), values, input.new_zeros(*batch, columns, columns)
