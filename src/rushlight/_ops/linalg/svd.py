"""The singular value decomposition."""

from __future__ import annotations

from ..._base.typing import Tensor
from ..._core import kernels
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import FLOAT32_ON_CPU, STACKED
from ..pointwise.logic import where
from .checks import check_factorable, check_phase_is_unused
from .matrices import transposed
from .qr import factor, reflected, triangle


def _check_driver(driver: str | None, A: Tensor) -> None:
    """A driver trades accuracy for speed. Each of them gets full accuracy here."""
    if driver is not None and not A.is_cuda:
        raise RuntimeError(f"the driver {driver!r} is for CUDA tensors only")
    if driver not in (None, "gesvd", "gesvdj", "gesvda"):
        raise RuntimeError(f"driver must be 'gesvd', 'gesvdj' or 'gesvda', not {driver!r}")


def _is_long(A: Tensor) -> bool:
    """Whether it pays to reduce the matrices to their triangles first."""
    rows, columns = A.size(-2), A.size(-1)
    return rows * columns >= 512 and (rows >= 2 * columns or columns >= 2 * rows)


@operator(
    returns=("U", "S", "Vh"),
    batching=STACKED(2),
    autocast=FLOAT32_ON_CPU,
    aten=lambda aten, A, full, driver: aten._linalg_svd.default(A, full, True, driver=driver),
)
def svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> tuple[Tensor, Tensor, Tensor]:
    """Factorise as `U @ diag(S) @ Vh`, with S falling. Without `full_matrices`, U and Vh are cut to fit S."""
    check_factorable(A)
    _check_driver(driver, A)
    *batch, rows, columns = A.shape
    rank = min(rows, columns)
    if _is_long(A) and not full_matrices:
        lines, tau = factor(A if rows > columns else A.mH)
        if rows > columns:
            u, values, vh = svd(triangle(lines, rank))
            return reflected(u, lines, tau, False), values, vh
        u, values, vh = svd(triangle(lines, rank).mH)
        return u, values, transposed(reflected(vh.mH, lines, tau, False).conj())
    u, vh = (
        A.new_empty(*batch, rows, rows if full_matrices else rank),
        A.new_empty(*batch, columns if full_matrices else rank, columns),
    )
    values = A.new_empty(*batch, rank, dtype=A.dtype.to_real())
    kernels(A).svd(u, values, vh, A)
    return u, values, vh


def _svd_gradient(grads: list[Tensor | None], U: Tensor, S: Tensor, Vh: Tensor) -> Tensor:
    rank = S.size(-1)
    u, v = U[..., :rank], Vh[..., :rank, :].mH
    of_u, of_values, of_vh = grads
    if of_u is None and of_vh is None:
        return (u * of_values.unsqueeze(-2)) @ v.mH  # type: ignore[union-attr]
    of_u = u.new_zeros(u.shape) if of_u is None else of_u[..., :rank]
    of_v = v.new_zeros(v.shape) if of_vh is None else of_vh[..., :rank, :].mH
    # How the vectors turn among themselves, in the basis of the factorisation.
    turn_u, turn_v = u.mH @ of_u, v.mH @ of_v
    check_phase_is_unused(turn_u + turn_v)
    skew_u, skew_v = turn_u - turn_u.mH, turn_v - turn_v.mH
    row, column = S.unsqueeze(-2), S.unsqueeze(-1)
    on_diagonal = S.new_ones(rank, rank).triu().tril().bool()
    diagonal = skew_u / (2 * row) if u.is_complex() else S.new_zeros(())
    diagonal = diagonal if of_values is None else diagonal + of_values.unsqueeze(-2)
    core = where(
        on_diagonal, diagonal, (skew_u * row + column * skew_v) / where(on_diagonal, 1, row * row - column * column)
    )
    # How the longer vectors leave the space that they span.
    left = u @ core + (of_u - u @ turn_u) / row if u.size(-2) > rank else u @ core
    total: Tensor = left @ v.mH
    return total + u @ ((of_v - v @ turn_v) / row).mH if v.size(-2) > rank else total


svd.derivatives(A=_svd_gradient)


@operator(differentiable=False, batching=STACKED(2), aten=lambda aten, A: aten._linalg_svd.default(A, False, False)[1])
def _values_only(A: Tensor) -> Tensor:
    check_factorable(A)
    if _is_long(A):
        lines, tau = factor(A if A.size(-2) > A.size(-1) else transposed(A))
        A = triangle(lines, tau.size(-1))
    values = A.new_empty(*A.shape[:-2], min(A.shape[-2:]), dtype=A.dtype.to_real())
    kernels(A).svd(None, values, None, A)
    return values


@composite(autocast=FLOAT32_ON_CPU)
def svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """The singular values, from the largest down."""
    _check_driver(driver, A)
    return svd(A, False)[1] if A._is_differentiated else _values_only(A)
