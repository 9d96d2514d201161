"""The older names of functions in `linalg`."""

from __future__ import annotations

import math

from .. import linalg
from .._base.typing import Tensor
from .._dispatch.definitions import composite, operator, result_type
from .._dispatch.rules import FLOAT32_ON_CPU, STACKED, STACKED_BROADCASTING, STEPWISE, WIDEST_ON_GPU
from .checks import check_tensors
from .linalg.checks import check_system
from .linalg.lu import permutation, unpack
from .linalg.matrices import working_copy
from .linalg.qr import apply_reflections, reflections
from .linalg.symmetric import cholesky_gradient, inverse_from_factor
from .linalg.triangular import coefficient_gradient, triangular_gradients
from .pointwise.logic import where


@composite(autocast=FLOAT32_ON_CPU)
def inverse(input: Tensor) -> Tensor:
    """`linalg.inv`."""
    return linalg.inv(input)


@composite(autocast=FLOAT32_ON_CPU)
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """`linalg.pinv`."""
    return linalg.pinv(input, rcond)


@composite
def det(input: Tensor) -> Tensor:
    """`linalg.det`."""
    return linalg.det(input)


@composite(returns=("sign", "logabsdet"))
def slogdet(input: Tensor) -> tuple[Tensor, Tensor]:
    """`linalg.slogdet`."""
    return linalg.slogdet(input)[:]


@composite
def logdet(input: Tensor) -> Tensor:
    """The logarithm of each determinant, which is NaN for a negative real one."""
    sign, magnitude = linalg.slogdet(input)
    return sign.log() + magnitude if input.is_complex() else where(sign == -1, math.nan, magnitude)


@composite
def matrix_exp(input: Tensor) -> Tensor:
    """`linalg.matrix_exp`."""
    return linalg.matrix_exp(input)


@composite(autocast=STEPWISE)
def matrix_power(input: Tensor, n: int) -> Tensor:
    """`linalg.matrix_power`."""
    return linalg.matrix_power(input, n)


@composite(returns=("U", "S", "V"), autocast=FLOAT32_ON_CPU)
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    """`linalg.svd`, reduced by default and giving V, not its adjoint. Without `compute_uv`, U and V are zeros."""
    if compute_uv:
        u, values, vh = linalg.svd(input, full_matrices=not some)
        return u, values, vh.mH
    values = linalg.svdvals(input)
    *batch, rows, columns = input.shape
    return input.new_zeros(*batch, rows, rows), values, input.new_zeros(*batch, columns, columns)


@composite(returns=("Q", "R"), autocast=FLOAT32_ON_CPU)
def qr(input: Tensor, some: bool = True) -> tuple[Tensor, Tensor]:
    """`linalg.qr`, reduced, or without `some`, complete."""
    return linalg.qr(input, "reduced" if some else "complete")[:]


@operator(returns=("a", "tau"), batching=STACKED(2), autocast=FLOAT32_ON_CPU)
def geqrf(input: Tensor) -> tuple[Tensor, Tensor]:
    """QR as LAPACK holds it: R with the vectors of Q's reflections below it, and their scales. It has no derivative."""
    return reflections(input)


@composite(keywords={"tau": "input2"}, autocast=FLOAT32_ON_CPU)
def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    """`linalg.householder_product`."""
    return linalg.householder_product(input, input2)


@composite(keywords={"tau": "input2", "other": "input3"}, autocast=FLOAT32_ON_CPU)
def ormqr(input: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False) -> Tensor:
    """Multiply `input3` on the left or the right by the square Q that `geqrf` describes, or by its adjoint."""
    return apply_reflections(input, input2, input3, left, transpose)


@composite(keywords={"A": "input"}, autocast=FLOAT32_ON_CPU, graph=False)
def lu(input: Tensor, pivot: bool = True, get_infos: bool = False) -> tuple[Tensor, ...]:
    """`linalg.lu_factor_ex`, whose last result is left out without `get_infos`."""
    results = linalg.lu_factor_ex(input, pivot=pivot)
    return result_type("_lu_with_info", ("LU", "pivots", "info"))(results) if get_infos else results[:2]


@composite(keywords={"b": "input"}, autocast=FLOAT32_ON_CPU)
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """`linalg.lu_solve`, with the right-hand side first."""
    return linalg.lu_solve(LU_data, LU_pivots, input)


@composite(returns=("P", "L", "U"))
def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> tuple[Tensor, Tensor, Tensor]:
    """Turn the results of `linalg.lu_factor` into those of `linalg.lu`. What is not asked for is empty."""
    P = permutation(LU_data, LU_pivots) if unpack_pivots else LU_data.new_empty(0)
    return P, *unpack(LU_data, unpack_data)


@operator(batching=STACKED(2), autocast=FLOAT32_ON_CPU)
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """`linalg.cholesky`."""
    return linalg.cholesky(input, upper=upper)


cholesky.derivatives(input=lambda grad, result, upper: cholesky_gradient(grad, result, upper))


@operator(keywords={"B": "input", "L": "input2"}, batching=STACKED_BROADCASTING(2, 2), autocast=FLOAT32_ON_CPU)
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """Solve `A @ X = input`, given the Cholesky factor of A."""
    check_system(input2, input)
    # The sides are conjugated in place of the factor, which is usually the larger.
    solve = linalg.solve_triangular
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
    if not needs[1]:
        return of_sides, None
    return of_sides, _factor_gradient(coefficient_gradient(of_sides, result, True, input2.shape), input2, upper)


cholesky_solve.derivatives(input=_cholesky_solve_gradients, input2=_cholesky_solve_gradients)


@operator(keywords={"L": "input"}, batching=STACKED(2), autocast=FLOAT32_ON_CPU)
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """The inverse of the matrix that has this Cholesky factor."""
    return inverse_from_factor(input.mH if upper else input)


cholesky_inverse.derivatives(
    input=lambda grad, input, result, upper: _factor_gradient(-result @ grad @ result, input, upper)
)


@operator(
    returns=("solution", "cloned_coefficient"),
    keywords={"b": "input"},
    batching=STACKED_BROADCASTING(2, 2),
    autocast=FLOAT32_ON_CPU,
)
def triangular_solve(
    input: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> tuple[Tensor, Tensor]:
    """`linalg.solve_triangular` with the right-hand side first, for A or its transpose, and a broadcast copy of A."""
    batch = check_system(A, input)
    solution = linalg.solve_triangular(
        A.mT if transpose else A, input, upper=upper != transpose, unitriangular=unitriangular
    )
    return solution, working_copy(A, batch)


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
    of_A, of_sides = triangular_gradients(
        grad, needs[::-1], A.mT if transpose else A, solution, upper != transpose, True, unitriangular
    )
    if of_A is None:
        return of_sides, None
    of_A = of_A.mT if transpose else of_A
    return of_sides, of_A if of_copy is None else of_A + of_copy.sum_to_size(A.shape)


triangular_solve.derivatives(input=_triangular_solve_gradients, A=_triangular_solve_gradients)


@composite(autocast=WIDEST_ON_GPU)
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross products of the vectors along `dim`, which by default is the first dimension of size 3."""
    if dim is None and 3 not in input.shape:
        raise RuntimeError(f"no dimension of the shape {list(input.shape)} has size 3")
    return linalg.cross(input, other, dim=input.shape.index(3) if dim is None else dim)


@composite(autocast=STEPWISE)
def chain_matmul(*matrices: Tensor) -> Tensor:
    """The product of one or more matrices, taken in the cheapest order."""
    check_tensors(matrices)
    if not matrices or any(each.ndim != 2 for each in matrices):
        raise RuntimeError(f"expected one or more matrices, got the shapes {[list(each.shape) for each in matrices]}")
    return linalg.multi_dot(matrices) if len(matrices) > 1 else matrices[0].clone()
