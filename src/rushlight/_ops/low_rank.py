"""Approximate factorisations from a random projection."""

from __future__ import annotations

import rushlight

from .._operator import composite
from .._typing import Tensor
from .checks import check_inexact, check_matrices


@composite
def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Estimate the `q` largest singular values of `A - M` as `(U, S, V)`. Each of `niter` rounds refines them."""
    check_matrices(A)
    check_inexact(A)
    A = A if M is None else A - M
    if A.size(-2) < A.size(-1):
        return svd_lowrank(A.mH, q, niter)[::-1]
    qr = rushlight.linalg.qr
    basis = qr(A @ rushlight.randn(A.size(-1), 6 if q is None else q, dtype=A.dtype, device=A.device))[0]
    for _ in range(2 if niter is None else niter):
        basis = qr(A @ qr(A.mH @ basis)[0])[0]
    u, values, vh = rushlight.linalg.svd(basis.mH @ A, False)
    return basis @ u, values, vh.mH


@composite
def pca_lowrank(A: Tensor, q: int | None = None, center: bool = True, niter: int = 2) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of samples in rows, less their mean with `center`. V's columns are the principal axes."""
    check_matrices(A)
    most = min(A.shape[-2:])
    q = min(6, most) if q is None else q
    if not 0 <= q <= most or niter < 0:
        raise ValueError(f"q must be from 0 to {most} and niter at least 0, but they are {q} and {niter}")
    return svd_lowrank(A, q, niter, A.mean(-2, True) if center else None)
