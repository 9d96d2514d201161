"""The older names of functions in `linalg`, which is loaded when one of them is first called."""

from __future__ import annotations

import math

import rushlight

from .._operator import composite, operator, result_type
from .._pointwise.logic import where
from .._typing import Tensor


@composite
def inverse(input: Tensor) -> Tensor:
    """`linalg.inv`."""
    return rushlight.linalg.inv(input)


@composite
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """`linalg.pinv`."""
    return rushlight.linalg.pinv(input, rcond)


@composite
def det(input: Tensor) -> Tensor:
    """`linalg.det`."""
    return rushlight.linalg.det(input)


@composite(returns=("sign", "logabsdet"))
def slogdet(input: Tensor) -> tuple[Tensor, Tensor]:
    """`linalg.slogdet`."""
    return rushlight.linalg.slogdet(input)[:]


@composite
def logdet(input: Tensor) -> Tensor:
    """The logarithm of each determinant, which is NaN for a negative real one."""
    sign, magnitude = rushlight.linalg.slogdet(input)
    result: Tensor = sign.log() + magnitude if input.is_complex() else where(sign == -1, math.nan, magnitude)
    return result


@composite
def matrix_exp(input: Tensor) -> Tensor:
    """`linalg.matrix_exp`."""
    return rushlight.linalg.matrix_exp(input)


@composite
def matrix_power(input: Tensor, n: int) -> Tensor:
    """`linalg.matrix_power`."""
    return rushlight.linalg.matrix_power(input, n)


@composite(returns=("U", "S", "V"))
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    """`linalg.svd`, reduced by default and giving V, not its adjoint. Without `compute_uv`, U and V are zeros."""
    if compute_uv:
        u, values, vh = rushlight.linalg.svd(input, full_matrices=not some)
        return u, values, vh.mH
    values = rushlight.linalg.svdvals(input)
    *batch, rows, columns = input.shape
    return input.new_zeros(*batch, rows, rows), values, input.new_zeros(*batch, columns, columns)


@composite(returns=("Q", "R"))
def qr(input: Tensor, some: bool = True) -> tuple[Tensor, Tensor]:
    """`linalg.qr`, reduced, or without `some`, complete."""
    return rushlight.linalg.qr(input, "reduced" if some else "complete")[:]


@operator(returns=("a", "tau"))
def geqrf(input: Tensor) -> tuple[Tensor, Tensor]:
    """QR as LAPACK holds it: R with the vectors of Q's reflections below it, and their scales. It has no derivative."""
    return rushlight.linalg._qr.reflections(input)


@composite(keywords={"tau": "input2"})
def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    """`linalg.householder_product`."""
    return rushlight.linalg.householder_product(input, input2)


@composite(keywords={"tau": "input2", "other": "input3"})
def ormqr(input: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False) -> Tensor:
    """Multiply `input3` on the left or the right by the square Q that `geqrf` describes, or by its adjoint."""
    return rushlight.linalg._qr.apply_reflections(input, input2, input3, left, transpose)


@composite(keywords={"A": "input"})
def lu(input: Tensor, pivot: bool = True, get_infos: bool = False) -> tuple[Tensor, ...]:
    """`linalg.lu_factor_ex`, whose last result is left out without `get_infos`."""
    results = rushlight.linalg.lu_factor_ex(input, pivot=pivot)
    return result_type("_lu_with_info", ("LU", "pivots", "info"))(results) if get_infos else results[:2]


@composite(keywords={"b": "input"})
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """`linalg.lu_solve`, with the right-hand side first."""
    return rushlight.linalg.lu_solve(LU_data, LU_pivots, input)


@composite(returns=("P", "L", "U"))
def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> tuple[Tensor, Tensor, Tensor]:
    """Turn the results of `linalg.lu_factor` into those of `linalg.lu`. What is not asked for is empty."""
    P = rushlight.linalg._lu.permutation(LU_data, LU_pivots) if unpack_pivots else LU_data.new_empty(0)
    return P, *rushlight.linalg._lu.unpack(LU_data, unpack_data)


@operator
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """`linalg.cholesky`."""
    return rushlight.linalg.cholesky(input, upper=upper)


cholesky.derivatives(
    input=lambda grad, result, upper: rushlight.linalg._symmetric.cholesky_gradient(grad, result, upper)
)


@operator(keywords={"B": "input", "L": "input2"})
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """Solve `A @ X = input`, given the Cholesky factor of A."""
    rushlight.linalg._checks.check_system(input2, input)
    # The sides are conjugated in place of the factor, which is usually the larger.
    solve = rushlight.linalg.solve_triangular
    if upper:
        return solve(input2, solve(input2.mT, input.conj(), upper=False).conj(), upper=True)
    return solve(input2.mT, solve(input2, input, upper=False).conj(), upper=True).conj()


def _factor_gradient(of_matrix: Tensor, factor: Tensor, upper: bool) -> Tensor:
    """The gradient of a Cholesky factor, from that of the matrix that it stands for."""
    both = of_matrix + of_matrix.mH
    return factor @ both if upper else both @ factor


def _cholesky_solve_gradients(
    grad: Tensor, needs: tuple[bool, ...], input2: Tensor, result: Tensor, upper: bool
) -> tuple[Tensor, Tensor | None]:
    of_sides = cholesky_solve(grad, input2, upper)
    return of_sides, _factor_gradient(-of_sides @ result.mH, input2, upper) if needs[1] else None


cholesky_solve.derivatives(input=_cholesky_solve_gradients, input2=_cholesky_solve_gradients)


@operator(keywords={"L": "input"})
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """The inverse of the matrix that has this Cholesky factor."""
    return rushlight.linalg._symmetric.inverse_from_factor(input.mH if upper else input)


cholesky_inverse.derivatives(
    input=lambda grad, input, result, upper: _factor_gradient(-result @ grad @ result, input, upper)
)


@operator(returns=("solution", "cloned_coefficient"), keywords={"b": "input"})
def triangular_solve(
    input: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> tuple[Tensor, Tensor]:
    """`linalg.solve_triangular` with the right-hand side first, for A or its transpose, and a broadcast copy of A."""
    batch = rushlight.linalg._checks.check_system(A, input)
    solution = rushlight.linalg.solve_triangular(
        A.mT if transpose else A, input, upper=upper != transpose, unitriangular=unitriangular
    )
    return solution, rushlight.linalg._matrices.working_copy(A, batch)


def _triangular_solve_gradients(
    grads: list[Tensor | None],
    needs: tuple[bool, ...],
    A: Tensor,
    solution: Tensor,
    upper: bool,
    transpose: bool,
    unitriangular: bool,
) -> tuple[Tensor | None, Tensor | None]:
    grad, of_copy = grads
    if grad is None:
        return None, of_copy
    of_A, of_sides = rushlight.linalg._triangular.triangular_gradients(
        grad, needs[::-1], A.mT if transpose else A, solution, upper != transpose, True, unitriangular
    )
    if of_A is None:
        return of_sides, None
    of_A = of_A.mT if transpose else of_A
    return of_sides, of_A if of_copy is None else of_A + of_copy


triangular_solve.derivatives(input=_triangular_solve_gradients, A=_triangular_solve_gradients)
