"""LU with partial pivoting."""

from __future__ import annotations

from ..._base.dtypes import int32
from ..._base.typing import Sequence, Tensor
from ..._core import kernels
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import FLOAT32_ON_CPU, SOLVES_FACTORED, STACKED
from ..checks import check_matrices
from ..shape.join import cat
from .checks import SINGULAR, check_factorable, check_info, check_system
from .matrices import diagonals, identity, or_zeros, solved, transposed, working_copy
from .triangular import coefficient_gradient, solve_triangular


def factor(A: Tensor, pivot: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    """Both triangles in one matrix, the pivots, and where each matrix is singular. Unrecorded."""
    if not pivot:
        raise RuntimeError(f"LU without pivoting is not supported on {A.device}")
    LU, batch = working_copy(A), A.shape[:-2]
    pivots, info = A.new_empty((*batch, min(A.shape[-2:])), dtype=int32), A.new_empty(batch, dtype=int32)
    kernels(A).factor_lu(LU, pivots, info)
    return LU, pivots, info


def substitute(LU: Tensor, pivots: Tensor, B: Tensor, batch: Sequence[int], left: bool, adjoint: bool) -> Tensor:
    """`lu_solve`, unchecked and unrecorded."""
    device, LU = kernels(B), LU.conj() if adjoint else LU

    def solve(sides: Tensor) -> None:
        if left != adjoint:
            device.swap_rows(sides, pivots, False)
            device.solve_triangular(sides, LU, False, True)
            device.solve_triangular(sides, LU, True, False)
        else:
            device.solve_triangular(sides, transposed(LU), False, False)
            device.solve_triangular(sides, transposed(LU), True, True)
            device.swap_rows(sides, pivots, True)

    # A system on the right is the transpose of one on the left.
    out = solved(LU, B if left else transposed(B), batch, solve)
    return out if left else transposed(out)


@operator(batching=STACKED(2, 1))
def _swap_rows(matrices: Tensor, pivots: Tensor, undoes: bool) -> Tensor:
    out = working_copy(matrices)
    kernels(out).swap_rows(out, pivots.contiguous(), undoes)
    return out


_swap_rows.derivatives(matrices=lambda grad, pivots, undoes: _swap_rows(grad, pivots, not undoes))


def permutation(LU: Tensor, pivots: Tensor) -> Tensor:
    """The matrices P that the pivots stand for."""
    _check_pivots(LU, pivots)
    return _swap_rows(identity(LU, *LU.shape[:-1], LU.size(-2)), pivots, True)


def _check_pivots(LU: Tensor, pivots: Tensor) -> None:
    check_matrices(LU)
    shape = (*LU.shape[:-2], min(LU.shape[-2:]))
    if pivots.dtype is not int32 or pivots.shape != shape:
        raise RuntimeError(
            f"expected int32 pivots of shape {list(shape)}, got {pivots.dtype} of shape {list(pivots.shape)}"
        )


def triangles(LU: Tensor) -> tuple[Tensor, Tensor]:
    rank = min(LU.shape[-2:])
    L = LU[..., :rank].tril(-1)
    diagonals(L).fill_(1)
    return L, LU[..., :rank, :].triu()


def _gradient(of_L: Tensor, of_U: Tensor, L: Tensor, U: Tensor, pivots: Tensor) -> Tensor:
    """Reads only the triangle of each gradient that belongs to its factor."""
    rank, is_tall = L.size(-1), L.size(-2) > L.size(-1)
    top, front = L[..., :rank, :], U[..., :rank]
    # What lies beyond the leading square is the solution of a triangular system.
    rest = None
    if is_tall:
        rest = solve_triangular(front.mH, of_L[..., rank:, :], upper=False, left=False)
        of_L, of_U = of_L[..., :rank, :], of_U - L[..., rank:, :].mH @ rest
    elif U.size(-1) > rank:
        rest = solve_triangular(top.mH, of_U[..., rank:], upper=True, unitriangular=True)
        of_L, of_U = of_L - rest @ U[..., rank:].mH, of_U[..., :rank]
    square = (top.mH @ of_L).tril(-1) + (of_U @ front.mH).triu()
    square = solve_triangular(front.mH, square, upper=False, left=False)
    square = solve_triangular(top.mH, square, upper=True, unitriangular=True)
    return _swap_rows(square if rest is None else cat((square, rest), -2 if is_tall else -1), pivots, True)


@operator(returns=("LU", "pivots", "info"), batching=STACKED(2))
def lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False) -> tuple[Tensor, Tensor, Tensor]:
    """`lu_factor`, with the position of each matrix's first zero pivot, from 1, in place of an error."""
    check_factorable(A)
    results = factor(A, pivot)
    if check_errors:
        check_info(results[2], SINGULAR)
    return results


def _packed_gradient(grad: Tensor, LU: Tensor, pivots: Tensor) -> Tensor:
    rank = pivots.size(-1)
    return _gradient(grad[..., :rank], grad[..., :rank, :], *triangles(LU), pivots)


lu_factor_ex.derivatives(A=_packed_gradient)


@composite(returns=("LU", "pivots"))
def lu_factor(A: Tensor, *, pivot: bool = True) -> tuple[Tensor, Tensor]:
    """The L and U of `lu` in one matrix, and the row, from 1, that each row was swapped with in turn."""
    return lu_factor_ex(A, pivot=pivot, check_errors=True)[:2]


@operator(returns=("L", "U", "pivots"), batching=STACKED(2))
def _factor_apart(A: Tensor, pivot: bool) -> tuple[Tensor, Tensor, Tensor]:
    check_factorable(A)
    LU, pivots, _ = factor(A, pivot)
    return *triangles(LU), pivots


_factor_apart.derivatives(
    A=lambda grads, L, U, pivots: _gradient(or_zeros(grads[0], L), or_zeros(grads[1], U), L, U, pivots)
)


@composite(returns=("P", "L", "U"), autocast=FLOAT32_ON_CPU)
def lu(A: Tensor, *, pivot: bool = True) -> tuple[Tensor, Tensor, Tensor]:
    """Factorise as `P @ L @ U`: a permutation, a lower triangle with ones on its diagonal, and an upper triangle."""
    L, U, pivots = _factor_apart(A, pivot)
    return permutation(A, pivots), L, U


@operator(batching=STACKED(2))
def unpack(LU: Tensor, wanted: bool) -> tuple[Tensor, Tensor]:
    check_matrices(LU)
    return triangles(LU) if wanted else (LU.new_empty(0), LU.new_empty(0))


def _unpack_gradient(grads: list[Tensor | None], LU: Tensor, wanted: bool) -> Tensor:
    model = next(each for each in grads if each is not None)
    total, rank = model.new_zeros(LU.shape), min(LU.shape[-2:])
    if wanted and grads[0] is not None:
        total[..., :rank] += grads[0].tril(-1)
    if wanted and grads[1] is not None:
        total[..., :rank, :] += grads[1].triu()
    return total


unpack.derivatives(LU=_unpack_gradient)


@operator(batching=SOLVES_FACTORED, autocast=FLOAT32_ON_CPU)
def lu_solve(LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False) -> Tensor:
    """Solve `A @ X = B`, or without `left`, `X @ A = B`, given `lu_factor(A)`. With `adjoint`, `A.mH` stands for A."""
    batch = check_system(LU, B, left)
    _check_pivots(LU, pivots)
    return substitute(LU, pivots.contiguous(), B, batch, left, adjoint)


def _solve_gradients(
    grad: Tensor, needs: tuple[bool, ...], LU: Tensor, pivots: Tensor, result: Tensor, left: bool, adjoint: bool
) -> tuple[Tensor | None, Tensor]:
    of_sides = lu_solve(LU, pivots, grad, left=left, adjoint=not adjoint)
    if not needs[0]:
        return None, of_sides
    whole, (L, U) = coefficient_gradient(of_sides, result, left, LU.shape), triangles(LU)
    whole = _swap_rows(whole.mH if adjoint else whole, pivots, False)
    return (whole @ U.mH).tril(-1) + (L.mH @ whole).triu(), of_sides


lu_solve.derivatives(LU=_solve_gradients, B=_solve_gradients)
