"""Factorisations of symmetric and Hermitian matrices: Cholesky's, and LDL for those that are not definite."""

from __future__ import annotations

from ..._base.dtypes import int32
from ..._base.errors import LinAlgError
from ..._base.typing import Tensor
from ..._core import kernels
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import FLOAT32_ON_CPU, SOLVES_FACTORED, STACKED
from .checks import SINGULAR, check_factorable, check_info, check_system
from .matrices import diagonals, identity, solved, transposed, working_copy
from .triangular import solve_triangular


@operator(returns=("L", "info"), keywords={"A": "input"}, batching=STACKED(2), autocast=FLOAT32_ON_CPU)
def cholesky_ex(input: Tensor, *, upper: bool = False, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    """`cholesky`, with the order of each matrix's first leading minor that is not positive in place of an error."""
    check_factorable(input, square=True)
    out, info = working_copy(input if upper else transposed(input)), input.new_empty(input.shape[:-2], dtype=int32)
    kernels(out).factor_cholesky(out, info)
    if check_errors:
        check_info(info, "is not positive-definite: its leading minor of order {} is not positive")
    return out if upper else transposed(out), info


def cholesky_gradient(grad: Tensor, L: Tensor, upper: bool) -> Tensor:
    grad, U = (grad.mH, L) if upper else (grad, L.mH)
    half = (U @ grad).tril() / 2
    core = half + half.tril(-1).mH
    return solve_triangular(U.mH, solve_triangular(U, core, upper=True), upper=False, left=False)


cholesky_ex.derivatives(input=cholesky_gradient)


@composite(keywords={"A": "input"}, autocast=FLOAT32_ON_CPU)
def cholesky(input: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangle L for which `L @ L.mH` is the input, or with `upper` its adjoint. Only that triangle is read.

    A matrix that is not positive-definite raises `LinAlgError`.
    """
    return cholesky_ex(input, upper=upper, check_errors=True)[0]


def inverse_from_factor(L: Tensor) -> Tensor:
    """The inverse of `L @ L.mH`. Unrecorded."""
    check_factorable(L, square=True)
    if not L.is_meta and not diagonals(L).all():
        raise LinAlgError(f"the factor's diagonal is zero at {(diagonals(L) == 0).nonzero()[0].tolist()}")
    inverse = solve_triangular(L, identity(L, *L.shape[-2:]), upper=False)
    return inverse.mH @ inverse


@operator(returns=("LD", "pivots", "info"), keywords={"A": "input"}, batching=STACKED(2))
def ldl_factor_ex(
    input: Tensor, *, hermitian: bool = False, check_errors: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    """`ldl_factor`, with the position of each matrix's first zero pivot, from 1, in place of an error."""
    check_factorable(input, square=True)
    out = working_copy(transposed(input))
    pivots, info = input.new_empty(input.shape[:-1], dtype=int32), input.new_empty(input.shape[:-2], dtype=int32)
    kernels(out).factor_ldl(out, pivots, info, hermitian)
    if check_errors:
        check_info(info, SINGULAR)
    return transposed(out), pivots, info


@composite(returns=("LD", "pivots"), keywords={"A": "input"})
def ldl_factor(input: Tensor, *, hermitian: bool = False) -> tuple[Tensor, Tensor]:
    """Factorise the symmetric or Hermitian matrix whose lower triangle is given, for `ldl_solve`.

    The results are in the format of LAPACK's `sytrf`, and have no derivative.
    """
    return ldl_factor_ex(input, hermitian=hermitian, check_errors=True)[:2]


@operator(batching=SOLVES_FACTORED)
def ldl_solve(LD: Tensor, pivots: Tensor, B: Tensor, *, hermitian: bool = False) -> Tensor:
    """Solve `A @ X = B`, given `ldl_factor(A)`."""
    batch = check_system(LD, B)
    if pivots.shape != LD.shape[:-1] or pivots.dtype._category != int32._category:
        raise RuntimeError(
            f"expected integer pivots of shape {list(LD.shape[:-1])}, got {pivots.dtype} of shape {list(pivots.shape)}"
        )
    factors, pivots = LD.mT.contiguous(), pivots.to(int32).contiguous()
    return solved(LD, B, batch, lambda sides: kernels(sides).solve_ldl(sides, factors, pivots, hermitian))
