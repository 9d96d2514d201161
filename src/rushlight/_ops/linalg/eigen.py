"""Eigenvalues and eigenvectors."""

from __future__ import annotations

from ..._base.typing import Tensor
from ..._core import kernels
from ..._dispatch.definitions import composite, operator
from ..._dispatch.rules import FLOAT32_ON_CPU, STACKED
from .checks import check_factorable, check_phase_is_unused
from .inverse import solve
from .matrices import diagonals, or_zeros, with_diagonal


def _gaps(values: Tensor) -> Tensor:
    """The differences between eigenvalues, with ones on the diagonal."""
    return with_diagonal(values.unsqueeze(-2) - values.unsqueeze(-1), values.new_ones(()))


def _hermitian(input: Tensor, UPLO: str, vectors: Tensor | None) -> Tensor:
    check_factorable(input, square=True)
    if UPLO.upper() not in ("L", "U"):
        raise RuntimeError(f"UPLO must be 'L' or 'U', not {UPLO!r}")
    values = input.new_empty(input.shape[:-1], dtype=input.dtype.to_real())
    kernels(input).eigh(values, vectors, input, UPLO.upper() == "U")
    return values


@operator(
    returns=("eigenvalues", "eigenvectors"),
    keywords={"A": "input"},
    batching=STACKED(2),
    autocast=FLOAT32_ON_CPU,
    aten="_linalg_eigh",
)
def eigh(input: Tensor, UPLO: str = "L") -> tuple[Tensor, Tensor]:
    """The rising eigenvalues, and the eigenvectors as columns, of the Hermitian matrices with this triangle."""
    vectors = input.new_empty(input.shape)
    return _hermitian(input, UPLO, vectors), vectors


def _eigh_gradient(grads: list[Tensor | None], eigenvalues: Tensor, eigenvectors: Tensor) -> Tensor:
    V, of_values = eigenvectors, or_zeros(grads[0], eigenvalues)
    if grads[1] is None:
        return (V * of_values.unsqueeze(-2)) @ V.mH
    turn = V.mH @ grads[1]
    check_phase_is_unused(turn)
    # Equal eigenvalues do no harm if neither's vector is used, as when `lobpcg` keeps only the first few.
    gaps, is_unused = _gaps(eigenvalues), (grads[1] == 0).all(-2, True)
    gaps = gaps + ((gaps == 0) & is_unused & is_unused.mT)
    return V @ with_diagonal((turn - turn.mH) / (2 * gaps), of_values) @ V.mH


eigh.derivatives(input=_eigh_gradient)


@composite(keywords={"A": "input"}, autocast=FLOAT32_ON_CPU)
def eigvalsh(input: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues of `eigh`."""
    return eigh(input, UPLO)[0] if input._is_differentiated else _eigvalsh(input, UPLO)


@operator(
    differentiable=False,
    batching=STACKED(2),
    aten=lambda aten, input, UPLO: aten._linalg_eigh.default(input, UPLO, False)[0],
)
def _eigvalsh(input: Tensor, UPLO: str) -> Tensor:
    return _hermitian(input, UPLO, None)


@operator(
    returns=("eigenvalues", "eigenvectors"), keywords={"A": "input"}, batching=STACKED(2), autocast=FLOAT32_ON_CPU
)
def eig(input: Tensor) -> tuple[Tensor, Tensor]:
    """The complex eigenvalues of square matrices, in no set order, and the eigenvectors as columns of length one."""
    check_factorable(input, square=True)
    vectors = input.new_empty(input.shape, dtype=input.dtype.to_complex())
    values = vectors.new_empty(input.shape[:-1])
    kernels(input).eig(values, vectors, input)
    return values, vectors


def _eig_gradient(grads: list[Tensor | None], eigenvalues: Tensor, eigenvectors: Tensor) -> Tensor:
    V, of_values = eigenvectors, or_zeros(grads[0], eigenvalues)
    if grads[1] is None:
        return solve(V.mH, of_values.unsqueeze(-1) * V.mH)
    # The vectors keep their length, so what would stretch them is taken out.
    turn = V.mH @ grads[1]
    check_phase_is_unused(turn)
    turn = turn - V.mH @ (V * diagonals(turn).real.unsqueeze(-2))
    return solve(V.mH, with_diagonal(turn / _gaps(eigenvalues).conj(), of_values) @ V.mH)


eig.derivatives(input=_eig_gradient)


@composite(keywords={"A": "input"}, autocast=FLOAT32_ON_CPU)
def eigvals(input: Tensor) -> Tensor:
    """The eigenvalues of `eig`."""
    return eig(input)[0] if input._is_differentiated else _eigvals(input)


@operator(differentiable=False, batching=STACKED(2), aten="_linalg_eigvals")
def _eigvals(input: Tensor) -> Tensor:
    check_factorable(input, square=True)
    values = input.new_empty(input.shape[:-1], dtype=input.dtype.to_complex())
    kernels(input).eig(values, None, input)
    return values
