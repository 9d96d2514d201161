"""The standard's linear algebra. Leading axes are batches."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Sequence

import rushlight as torch

from .._base.errors import LinAlgError
from .._base.typing import DType, Tensor
from ._array import Axes, Function, publish, standard
from ._promotion import inexact, promoted
from ._statistics import reduced, total_dtype

__all__ = [
    "LinAlgError", "cholesky", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv", "matmul",
    "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "outer", "pinv", "qr", "slogdet", "solve", "svd",
    "svdvals", "tensordot", "trace", "vecdot", "vector_norm",
]  # fmt: skip

Eigen = namedtuple("Eigen", "eigenvalues eigenvectors")
QR = namedtuple("QR", "Q R")
SVD = namedtuple("SVD", "U S Vh")
SignedLog = namedtuple("SignedLog", "sign logabsdet")


def _of_matrices(op: Function, fields: Function | None = None) -> Function:
    def apply(x: Tensor, /) -> Tensor | tuple[Tensor, ...]:
        return fields(*op(inexact(x))) if fields else op(inexact(x))

    return standard(apply, op.__doc__)


def _with_tolerance(op: Function) -> Function:
    def apply(x: Tensor, /, *, rtol: float | Tensor | None = None) -> Tensor:
        return op(inexact(x), rtol=rtol)

    return standard(apply, op.__doc__)


det = _of_matrices(torch.linalg.det)
eig = _of_matrices(torch.linalg.eig, Eigen)
eigh = _of_matrices(torch.linalg.eigh, Eigen)
eigvals = _of_matrices(torch.linalg.eigvals)
eigvalsh = _of_matrices(torch.linalg.eigvalsh)
inv = _of_matrices(torch.linalg.inv)
slogdet = _of_matrices(torch.linalg.slogdet, SignedLog)
svdvals = _of_matrices(torch.linalg.svdvals)
matrix_rank = _with_tolerance(torch.linalg.matrix_rank)
pinv = _with_tolerance(torch.linalg.pinv)


@standard
def cholesky(x: Tensor, /, *, upper: bool = False) -> Tensor:
    """The triangular factor of a positive definite matrix."""
    return torch.linalg.cholesky(inexact(x), upper=upper)


@standard
def qr(x: Tensor, /, *, mode: str = "reduced") -> QR:
    """Orthonormal and upper triangular factors. `mode` is "reduced" or "complete"."""
    return QR(*torch.linalg.qr(inexact(x), mode))


@standard
def svd(x: Tensor, /, *, full_matrices: bool = True) -> SVD:
    """The singular value decomposition."""
    return SVD(*torch.linalg.svd(inexact(x), full_matrices))


@standard
def solve(x1: Tensor, x2: Tensor, /) -> Tensor:
    """The `x` for which `x1 @ x` is `x2`, which is a vector only if it has one dimension."""
    matrices, sides = map(inexact, promoted(x1, x2))
    # With one dimension fewer than the matrices, a tensor could be taken for a batch of vectors.
    return torch.linalg.solve(matrices, sides[None] if 1 < sides.ndim == matrices.ndim - 1 else sides)


@standard
def matrix_power(x: Tensor, n: int, /) -> Tensor:
    """A matrix multiplied by itself, or its inverse if `n` is negative."""
    return torch.linalg.matrix_power(inexact(x) if n < 0 else x, n)


@standard
def matrix_norm(x: Tensor, /, *, keepdims: bool = False, ord: float | str = "fro") -> Tensor:
    """A norm of each matrix."""
    return torch.linalg.matrix_norm(inexact(x), ord, keepdim=keepdims)


@standard
def vector_norm(x: Tensor, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Tensor:
    """A norm of the elements along these axes."""
    return reduced(torch.linalg.vector_norm, inexact(x), axis, keepdims, ord=ord)


@standard
def diagonal(x: Tensor, /, *, offset: int = 0) -> Tensor:
    """A view of the diagonal that is `offset` above the main one."""
    return x.diagonal(offset, -2, -1)


@standard
def trace(x: Tensor, /, *, offset: int = 0, dtype: DType | None = None) -> Tensor:
    """The sum of a diagonal."""
    return x.diagonal(offset, -2, -1).sum(-1, dtype=total_dtype(x, dtype))


@standard
def matrix_transpose(x: Tensor, /) -> Tensor:
    """A view with the last two axes swapped."""
    if x.ndim < 2:
        raise ValueError(f"matrix_transpose(): expected matrices, got the shape {tuple(x.shape)}")
    return x.mT


@standard
def matmul(x1: Tensor, x2: Tensor, /) -> Tensor:
    """The matrix product."""
    return torch.matmul(*promoted(x1, x2))


@standard
def outer(x1: Tensor, x2: Tensor, /) -> Tensor:
    """The product of each element of one vector with each of another."""
    return torch.outer(*promoted(x1, x2))


@standard
def tensordot(x1: Tensor, x2: Tensor, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Tensor:
    """Sum the products over pairs of axes: those listed, or so many from the end of `x1` and the start of `x2`."""
    first, second = promoted(x1, x2)
    return torch.tensordot(first, second, axes)


def _vectors(x1: Tensor, x2: Tensor, axis: int) -> Sequence[Tensor]:
    """Both operands with `axis` last, broadcast along the others only."""
    first, second = (each.movedim(axis, -1) for each in promoted(x1, x2))
    if first.shape[-1:] != second.shape[-1:]:
        raise ValueError(f"the shapes {tuple(x1.shape)} and {tuple(x2.shape)} differ along the axis {axis}")
    return torch.broadcast_tensors(first, second)


@standard
def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """The dot products of the vectors along `axis`, with those of `x1` conjugated."""
    first, second = _vectors(x1, x2, axis)
    return (first.conj() * second).sum(-1, dtype=first.dtype)


@standard
def cross(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """The cross products of the vectors of three along `axis`."""
    return torch.linalg.cross(*_vectors(x1, x2, axis)).movedim(-1, axis)


publish(globals())
