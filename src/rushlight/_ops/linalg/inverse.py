"""Square systems and inverses."""

from __future__ import annotations

import math
from typing import Any

from ..._base.typing import Call, Ints, Tensor
from ..._core import may_call_kernels, wrap_dim
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import FLOAT32_ON_CPU, STACKED, STACKED_BROADCASTING
from .checks import SINGULAR, check_factorable, check_info, check_system, holds_vectors
from .lu import factor, lu_solve, substitute
from .matrices import identity
from .triangular import coefficient_gradient


@operator(returns=("result", "info", "LU", "pivots"))
def _solve(A: Tensor, B: Tensor, left: bool, is_vector: bool, check_errors: bool) -> tuple[Tensor, ...]:
    B = B.unsqueeze(-1) if is_vector else B
    batch = check_system(A, B, left)
    LU, pivots, info = factor(A)
    if check_errors:
        check_info(info, SINGULAR)
    solution = substitute(LU, pivots, B, batch, left, False)
    return solution.squeeze(-1).detach() if is_vector else solution, info, LU, pivots


@_solve.rule("aten")
def _(aten: Any, A: Tensor, B: Tensor, left: bool, is_vector: bool, check_errors: bool) -> tuple[Tensor, ...]:
    # ATen tells vectors by their shape, which a batch of matrices may have too.
    if is_vector != (B.ndim == 1 or B.shape == A.shape[:-1]):
        return NotImplemented
    solution, LU, pivots, info = aten._linalg_solve_ex.default(A, B, left=left, check_errors=check_errors)
    return solution, info, LU, pivots


def _solve_gradients(
    grad: Tensor,
    needs: tuple[bool, ...],
    A: Tensor,
    result: Tensor,
    LU: Tensor,
    pivots: Tensor,
    left: bool,
    is_vector: bool,
) -> tuple[Tensor | None, Tensor]:
    if is_vector:
        grad, result = grad.unsqueeze(-1), result.unsqueeze(-1)
    # The saved factors are quicker, but no gradient flows through them.
    if not may_call_kernels():
        of_sides = _solve(A.mH, grad, left, False, False)[0]
    else:
        of_sides = lu_solve(LU, pivots, grad, left=left, adjoint=True)
    of_matrix = coefficient_gradient(of_sides, result, left, A.shape) if needs[0] else None
    return of_matrix, of_sides.squeeze(-1) if is_vector else of_sides


_solve.derivatives(A=_solve_gradients, B=_solve_gradients)


@_solve.rule("batching")
def _(call: Call, A: Tensor, is_vector: bool) -> Any:
    results = call.apply(STACKED_BROADCASTING(2, 1 if is_vector else 2))
    if results is NotImplemented:
        return results
    # What describes `A` alone keeps its shape, however far the solution broadcasts.
    added = tuple(range(1, results[2].ndim - A.ndim))
    solution, info, LU, pivots = results[0], *(each.squeeze(added) for each in results[1:])
    return solution, info.contiguous(), LU, pivots


@composite(returns=("result", "info"))
def solve_ex(A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    """`solve`, with the position of each matrix's first zero pivot, from 1, in place of an error."""
    result, info, *_ = _solve(A, B, left, holds_vectors(A, B), check_errors)
    return result, info


@composite(autocast=FLOAT32_ON_CPU)
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """Solve `A @ X = B`, or without `left`, `X @ A = B`. B may be one vector, or one for each matrix."""
    return _solve(A, B, left, holds_vectors(A, B), True)[0]


@operator(returns=("inverse", "info"), keywords={"input": "A"}, batching=STACKED(2), autocast=FLOAT32_ON_CPU)
def inv_ex(A: Tensor, *, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    """`inv`, with the position of each matrix's first zero pivot, from 1, in place of an error."""
    check_factorable(A, square=True)
    LU, pivots, info = factor(A)
    if check_errors:
        check_info(info, SINGULAR)
    return substitute(LU, pivots, identity(A, *A.shape[-2:]), A.shape[:-2], True, False), info


inv_ex.derivatives(A=lambda grad, inverse: -inverse.mH @ grad @ inverse.mH)


@composite(keywords={"input": "A"}, autocast=FLOAT32_ON_CPU)
def inv(A: Tensor) -> Tensor:
    """The inverse of each square matrix. A singular one raises `LinAlgError`."""
    return inv_ex(A, check_errors=True)[0]


def _as_square(tensor: Tensor, split: int) -> Tensor:
    rows, columns = tensor.shape[:split], tensor.shape[split:]
    if math.prod(rows) != math.prod(columns):
        raise RuntimeError(f"the sizes {list(rows)} and {list(columns)} must have the same product")
    return tensor.reshape(math.prod(rows), math.prod(columns))


@composite(keywords={"A": "input"}, autocast=FLOAT32_ON_CPU)
def tensorinv(input: Tensor, ind: int = 2) -> Tensor:
    """The inverse under `tensordot`, with the first `ind` dimensions as rows and the others as columns."""
    if ind <= 0:
        raise RuntimeError(f"ind must be positive, not {ind}")
    inverse = inv(_as_square(input, ind)).reshape((*input.shape[ind:], *input.shape[:ind]))
    return inverse


@composite(keywords={"A": "input", "B": "other"}, autocast=FLOAT32_ON_CPU)
def tensorsolve(input: Tensor, other: Tensor, dims: Ints | None = None) -> Tensor:
    """The X for which `tensordot(input, X, X.ndim)` is `other`, once `dims` of `input` are moved to the end."""
    if dims:
        input = input.movedim([wrap_dim(dim, input.ndim) for dim in dims], tuple(range(-len(dims), 0)))
    return solve(_as_square(input, other.ndim), other.flatten()).reshape(input.shape[other.ndim :])
