"""Matrices that need not have full rank: their rank, pseudoinverse and least-squares solutions."""

from __future__ import annotations

from ..._base import dtypes as _dtypes
from ..._base.limits import finfo
from ..._base.typing import Operand, Tensor
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import FLOAT32_ON_CPU, STACKED
from ..checks import check_same_dtype
from ..memory.data import as_tensor
from ..pointwise.logic import where
from ..products.shared_matrices import shared_dims, summed_product
from .checks import check_factorable
from .eigen import eigh, eigvalsh
from .matrices import identity, or_zeros
from .norms import matrix_norm
from .qr import factor, first_columns, reflected, triangle
from .svd import svd, svdvals
from .triangular import solve_triangular


def _rounding(A: Tensor) -> float:
    return finfo(A.dtype.to_real()).eps * max(A.shape[-2:])


def _significant(sizes: Tensor, A: Tensor, atol: Operand | None, rtol: Operand | None) -> Tensor:
    """Which singular values are above both tolerances."""

    def as_column(tolerance: Operand) -> Tensor:
        if isinstance(tolerance, complex) or (isinstance(tolerance, Tensor) and tolerance.is_complex()):
            raise RuntimeError("a tolerance must be real, not complex")
        return as_tensor(tolerance, dtype=sizes.dtype, device=sizes.device).unsqueeze(-1)

    floor = as_column(0 if atol is None else atol)
    share = (floor <= 0).to(sizes.dtype) * _rounding(A) if rtol is None else as_column(rtol)
    return sizes > floor.maximum(share * (sizes.amax(-1, True) if sizes.size(-1) else sizes))


def _either(old: Operand | None, new: Operand | None, other: Operand | None, name: str) -> Operand | None:
    if old is not None and (new is not None or other is not None):
        raise TypeError(f"{name} cannot be given together with atol or rtol")
    return new if old is None else old


@operator(
    differentiable=False,
    mixes_devices=True,
    keywords={"A": "input"},
    batching=STACKED(2),
    autocast=FLOAT32_ON_CPU,
    aten=True,
)
def matrix_rank(
    input: Tensor,
    tol: Operand | None = None,
    hermitian: bool = False,
    *,
    atol: Operand | None = None,
    rtol: Operand | None = None,
) -> Tensor:
    """The number of singular values above `atol`, and above `rtol` times the largest. `tol` is `atol` alone.

    Unless `atol` is positive, `rtol` defaults to the dtype's precision times the longer side.
    """
    sizes = eigvalsh(input).abs() if hermitian else svdvals(input)
    return _significant(sizes, input, _either(tol, atol, rtol, "tol"), rtol if tol is None else 0).sum(-1)


@operator(mixes_devices=True, batching=STACKED(2))
def _pinv(A: Tensor, hermitian: bool, atol: Operand | None, rtol: Operand | None) -> Tensor:
    if hermitian:
        values, u = eigh(A)
        v = u
    else:
        u, values, vh = svd(A, False)
        v = vh.mH
    return (v * where(_significant(values.abs(), A, atol, rtol), 1 / values, 0).unsqueeze(-2)) @ u.mH


def _pinv_gradient(grad: Tensor, A: Tensor, result: Tensor) -> Tensor:
    # The products are grouped so that none is a square of the longer side.
    if A.size(-2) < A.size(-1):
        return _pinv_gradient(grad.mH, A.mH, result.mH).mH
    turn = result @ grad.mH
    off_range, off_rows = (grad.mH - A @ turn) @ (result @ result.mH), result.mH @ turn
    return off_range + off_rows - off_rows @ (result @ A) - result.mH @ turn.mH


_pinv.derivatives(A=_pinv_gradient, atol=None, rtol=None)


@composite(mixes_devices=True, keywords={"A": "input"})
def pinv(
    input: Tensor,
    rcond: Operand | None = None,
    hermitian: bool = False,
    *,
    atol: Operand | None = None,
    rtol: Operand | None = None,
) -> Tensor:
    """The pseudoinverse, from the singular values that `matrix_rank` would count. `rcond` is `rtol` alone."""
    return _pinv(input, hermitian, atol, _either(rcond, rtol, atol, "rcond"))


def _solve_by_qr(A: Tensor, B: Tensor) -> tuple[Tensor, Tensor]:
    """The solution for matrices of full rank, and a triangle with the same singular values."""
    rows, columns = A.shape[-2:]
    lines, tau = factor(A.mH if rows < columns else A)
    R = triangle(lines, tau.size(-1))
    if rows < columns:
        return reflected(solve_triangular(R.mH, B, upper=False), lines, tau, False), R
    # Reflections work on a whole copy of B for each matrix, where a product with Q makes only the rows that count.
    if shared_dims(B.shape, A.shape) or shared_dims(A.shape, B.shape):
        return solve_triangular(R, first_columns(lines, tau, columns).mH @ B, upper=True), R
    return solve_triangular(R, reflected(B, lines, tau, True)[..., :columns, :], upper=True), R


def _may_lack_rank(R: Tensor, rcond: float) -> Tensor:
    """False where the condition number is certainly below `1 / rcond`."""
    inverse = solve_triangular(R, identity(R, *R.shape[-2:]), upper=True)
    # Frobenius norms bound it cheaply, and those of the squares more tightly.
    bound = matrix_norm(R) * matrix_norm(inverse)
    if not R.is_meta and (bound * rcond >= 1).any():
        bound = (matrix_norm(R.mH @ R) * matrix_norm(inverse.mH @ inverse)).sqrt()
    return ~(bound * rcond < 1)


def _truncated_inverse(A: Tensor, rcond: float) -> tuple[Tensor, Tensor]:
    """The pseudoinverse and the rank."""
    if A.dtype.to_real() is _dtypes.float64 or rcond < 1e-5 or not A.isfinite().all():
        u, values, vh = svd(A, False)
        kept = _significant(values, A, None, rcond)
        return (vh.mH * where(kept, 1 / values, 0).unsqueeze(-2)) @ u.mH, kept.sum(-1)
    # Double precision resolves the squares of all that is kept, and their eigenvalues cost a third of an SVD.
    is_wide = A.size(-2) < A.size(-1)
    tall = (A.mH if is_wide else A).to(_dtypes.promote_types(A.dtype, _dtypes.float64))
    squares, v = eigh(tall.mH @ tall)
    kept = squares > rcond**2 * squares[..., -1:]
    inverse = (v * where(kept, 1 / squares, 0).unsqueeze(-2)) @ (tall @ v).mH
    return (inverse.mH if is_wide else inverse).to(A.dtype), kept.sum(-1)


@operator(
    returns=("solution", "residuals", "rank", "singular_values"),
    aten=lambda aten, A, B, rcond, driver, _: aten.linalg_lstsq.default(A, B, rcond, driver=driver),
)
def _lstsq(A: Tensor, B: Tensor, rcond: float, driver: str, is_vector: bool) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    B, (rows, columns) = B.unsqueeze(-1) if is_vector else B, A.shape[-2:]
    nothing = A.new_empty(0, dtype=A.dtype.to_real())
    solution, R = _solve_by_qr(A, B)
    rank = A.new_full(A.shape[:-2], min(rows, columns), dtype=_dtypes.int64)
    # Only matrices that may lack rank need the SVD, which is several times slower.
    is_doubtful = _may_lack_rank(R, rcond)
    if not A.is_meta and is_doubtful.any():
        inverse = A.new_zeros(*A.shape[:-2], columns, rows)
        inverse[is_doubtful], rank[is_doubtful] = _truncated_inverse(A[is_doubtful], rcond)
        solution = where(is_doubtful[..., None, None], inverse @ B, solution)
    has_residuals = rows > columns and driver != "gelsy" and (driver == "gels" or A.is_meta or (rank == columns).all())
    return (
        solution.squeeze(-1).detach() if is_vector else solution,
        (A @ solution - B).abs().square().sum(-2) if has_residuals else nothing.clone(),
        rank.new_empty(0) if driver == "gels" else rank,
        svdvals(R) if driver in ("gelsd", "gelss") else nothing,
    )


def _lstsq_gradients(
    grads: list[Tensor | None],
    needs: tuple[bool, ...],
    A: Tensor,
    B: Tensor,
    solution: Tensor,
    rcond: float,
    is_vector: bool,
) -> tuple[Tensor, Tensor]:
    grad, of_residuals = or_zeros(grads[0], solution), grads[1]
    if is_vector:
        grad, B, solution = grad.unsqueeze(-1), B.unsqueeze(-1), solution.unsqueeze(-1)
    inverse = pinv(A, rcond)
    of_A = _pinv_gradient(summed_product(grad, B.mH, A.shape), A, inverse)
    of_B = summed_product(inverse.mH, grad, B.shape)
    if of_residuals is not None and of_residuals.numel():
        pull = 2 * (A @ solution - B) * of_residuals.unsqueeze(-2)
        of_A, of_B = of_A + summed_product(pull, solution.mH, A.shape), of_B - pull.sum_to_size(B.shape)
    return of_A, of_B.squeeze(-1) if is_vector else of_B


_lstsq.derivatives(A=_lstsq_gradients, B=_lstsq_gradients)


@composite(
    returns=("solution", "residuals", "rank", "singular_values"),
    keywords={"A": "input", "B": "b"},
    autocast=FLOAT32_ON_CPU,
)
def lstsq(
    input: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The shortest X that brings `input @ X` closest to `b`, dropping singular values below `rcond` times the largest.

    `driver` says which other results are not empty: the rank for `"gelsy"`, the squared residuals for `"gels"`, and
    both with the singular values for `"gelsd"` and `"gelss"`. Residuals need tall matrices of full rank. The default is
    `"gelsy"`, and on a GPU `"gels"`.
    """
    check_factorable(input)
    check_same_dtype(input, b)
    driver = ("gels" if input.is_cuda else "gelsy") if driver is None else driver.lower()
    if driver not in ("gels", "gelsy", "gelsd", "gelss"):
        raise RuntimeError(f"driver must be 'gels', 'gelsy', 'gelsd' or 'gelss', not {driver!r}")
    is_vector = b.shape == input.shape[:-1]
    if not is_vector and (b.ndim not in (input.ndim, max(input.ndim - 1, 2)) or b.size(-2) != input.size(-2)):
        raise RuntimeError(f"A of shape {list(input.shape)} and B of shape {list(b.shape)} do not fit A @ X = B")
    if rcond is None or rcond < 0:
        rcond = _rounding(input) if rcond is None else finfo(input.dtype.to_real()).eps
    solution, residuals, rank, values = _lstsq(input, b, rcond, driver, is_vector)
    return solution, residuals, rank, values.detach()
