"""Triangular systems."""

from __future__ import annotations

from ..._base.typing import Ints, Tensor
from ..._core import kernels
from ..._dispatch.definitions import operator
from ..._dispatch.rules import STACKED_BROADCASTING
from ..products.shared_matrices import summed_product
from .checks import check_system
from .matrices import solved, transposed


@operator(keywords={"A": "input"}, batching=STACKED_BROADCASTING(2, 2))
def solve_triangular(
    input: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """Solve `input @ X = B`, or without `left`, `X @ input = B`.

    Only one triangle of `input` is read, and with `unitriangular` its diagonal counts as ones.
    """
    if B.dtype is not input.dtype and B.dtype._category <= input.dtype._category:
        B = B.to(input.dtype)
    batch = check_system(input, B, left)
    A, B = (input, B) if left else (transposed(input), transposed(B))
    out = solved(A, B, batch, lambda sides: kernels(sides).solve_triangular(sides, A, upper == left, unitriangular))
    return out if left else transposed(out)


def coefficient_gradient(of_sides: Tensor, solution: Tensor, left: bool, shape: Ints) -> Tensor:
    """The gradient of a system's matrix, which has this shape, from that of its right-hand side."""
    return summed_product(-of_sides, solution.mH, shape) if left else summed_product(solution.mH, -of_sides, shape)


def triangular_gradients(
    grad: Tensor, needs: tuple[bool, ...], input: Tensor, result: Tensor, upper: bool, left: bool, unitriangular: bool
) -> tuple[Tensor | None, Tensor]:
    of_sides = solve_triangular(input.mH, grad, upper=not upper, left=left, unitriangular=unitriangular)
    if not needs[0]:
        return None, of_sides
    whole = coefficient_gradient(of_sides, result, left, input.shape)
    return whole.triu(int(unitriangular)) if upper else whole.tril(-unitriangular), of_sides


solve_triangular.derivatives(input=triangular_gradients, B=triangular_gradients)
