"""Approximate factorisations from a random projection."""

from __future__ import annotations

from typing import Any

from .. import linalg
from .._base.typing import Tensor
from .._dispatch.definitions import composite
from .._dispatch.rules import FLOAT32_ON_CPU
from .._ops.checks import check_inexact, check_matrices
from .._ops.random.draws import randn
from .._ops.shape.stacking import with_ndim


def _times(A: Tensor, M: Tensor | None, factor: Tensor) -> Tensor:
    """`(A - M) @ factor`, without the difference, which would be dense."""
    return A @ factor if M is None else A @ factor - M @ (factor.sum(-2, True) if M.size(-1) == 1 else factor)


@composite(autocast=FLOAT32_ON_CPU)
def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Estimate the `q` largest singular values of `A - M` as `(U, S, V)`. Each of `niter` rounds refines them."""
    check_matrices(A)
    check_inexact(A)
    if M is not None and not A._is_sparse_layout:
        A, M = A - M, None
    M = M if M is None else with_ndim(M, 2)
    adjoints = A.mH, M if M is None else M.mH
    if A.size(-2) < A.size(-1):
        return svd_lowrank(adjoints[0], q, niter, adjoints[1])[::-1]
    basis = linalg.qr(_times(A, M, randn(A.size(-1), 6 if q is None else q, dtype=A.dtype, device=A.device)))[0]
    for _ in range(2 if niter is None else niter):
        basis = linalg.qr(_times(A, M, linalg.qr(_times(*adjoints, basis))[0]))[0]
    u, values, vh = linalg.svd(basis.mH @ A if M is None else _times(*adjoints, basis).mH, False)
    return basis @ u, values, vh.mH


@composite(autocast=FLOAT32_ON_CPU)
def pca_lowrank(A: Tensor, q: int | None = None, center: bool = True, niter: int = 2) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of samples in rows, less their mean with `center`. V's columns are the principal axes."""
    check_matrices(A)
    most = min(A.shape[-2:])
    q = min(6, most) if q is None else q
    if not 0 <= q <= most or niter < 0:
        raise ValueError(f"q must be from 0 to {most} and niter at least 0, but they are {q} and {niter}")
    if center and A._is_sparse_layout:
        return svd_lowrank(A, q, niter, A.sum(-2, True).to_dense() / A.size(-2))
    return svd_lowrank(A, q, niter, A.mean(-2, True) if center else None)


def _symmetric(matrix: Tensor) -> Tensor:
    """The factorisations read one triangle, while their gradients go to both."""
    check_inexact(matrix)
    return matrix / 2 + matrix.mH / 2


@composite
def lobpcg(
    A: Tensor,
    k: int | None = None,
    B: Tensor | None = None,
    X: Tensor | None = None,
    n: int | None = None,
    iK: Tensor | None = None,
    niter: int | None = None,
    tol: float | None = None,
    largest: bool | None = None,
    method: str | None = None,
    tracker: Any = None,
    ortho_iparams: Any = None,
    ortho_fparams: Any = None,
    ortho_bparams: Any = None,
) -> tuple[Tensor, Tensor]:
    """The `k` largest eigenvalues, or smallest, and their vectors V, for which `A @ V` is `B @ V` times the values.

    A is symmetric and B positive-definite. It solves directly, so both must be dense. That meets any `tol` and
    `niter`, and needs no start `X`, preconditioner `iK` or `method`. There are no steps for a `tracker` to see.
    """
    if tracker is not None:
        raise NotImplementedError("the problem is solved directly, so there are no iterations to track")
    if method not in (None, "ortho", "basic"):
        raise ValueError(f"method must be 'ortho' or 'basic', not {method!r}")
    check_matrices(A, square=True)
    k = (1 if X is None else X.size(-1)) if k is None else k
    if not 0 < k <= A.size(-1):
        raise ValueError(f"k must be from 1 to {A.size(-1)}, not {k}")
    A = _symmetric(A)
    if B is not None:
        U = linalg.cholesky(_symmetric(B), upper=True)
        A = linalg.solve_triangular(U, linalg.solve_triangular(U.mH, A, upper=False), upper=True, left=False)
    values, vectors = (
        each[..., :k].clone() if largest is False else each[..., -k:].flip(-1) for each in linalg.eigh(A)
    )
    vectors = vectors if B is None else linalg.solve_triangular(U, vectors, upper=True)
    return values, vectors
