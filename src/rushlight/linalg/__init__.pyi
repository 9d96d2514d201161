# Written by tools/generate_stubs.py.
# ruff: noqa
# fmt: off
"""Linear algebra. Leading dimensions are batches."""
from collections.abc import Sequence
from typing import Any
from typing import NamedTuple
from rushlight._arguments import Ints
from rushlight._arguments import Operand
from rushlight._core import Tensor
from rushlight._base.dtypes import dtype as DType

from rushlight._base.errors import LinAlgError as LinAlgError
def cholesky(input: Tensor, *, upper: bool = False, out: Any = None) -> Tensor:
    """The lower triangle L for which `L @ L.mH` is the input, or with `upper` its adjoint. Only that triangle is read.

    A matrix that is not positive-definite raises `LinAlgError`."""
def cholesky_ex(input: Tensor, *, upper: bool = False, check_errors: bool = False, out: Any = None) -> _LInfo:
    """`cholesky`, with the order of each matrix's first leading minor that is not positive in place of an error."""
def cond(input: Tensor, p: Any = None, *, out: Any = None) -> Tensor:
    """The condition number: a matrix's `matrix_norm` of order `p`, which defaults to 2, times that of its inverse."""
def cross(input: Tensor, other: Tensor, *, dim: int = -1, out: Any = None) -> Tensor:
    """The cross products of the vectors of three elements along `dim`. The other dimensions broadcast."""
def det(A: Tensor, *, out: Any = None) -> Tensor:
    """The determinant of each square matrix."""
def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1, out: Any = None) -> Tensor:
    """`torch.diagonal`, of the last two dimensions by default."""
def eig(input: Tensor, *, out: Any = None) -> _EigenvaluesEigenvectors:
    """The complex eigenvalues of square matrices, in no set order, and the eigenvectors as columns of length one."""
def eigh(input: Tensor, UPLO: str = 'L', *, out: Any = None) -> _EigenvaluesEigenvectors:
    """The rising eigenvalues, and the eigenvectors as columns, of the Hermitian matrices with this triangle."""
def eigvals(input: Tensor, *, out: Any = None) -> Tensor:
    """The eigenvalues of `eig`."""
def eigvalsh(input: Tensor, UPLO: str = 'L', *, out: Any = None) -> Tensor:
    """The eigenvalues of `eigh`."""
def householder_product(input: Tensor, tau: Tensor, *, out: Any = None) -> Tensor:
    """The first columns of the product of the reflections `I - tau * v @ v.mH`, with each v below the diagonal."""
def inv(A: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of each square matrix. A singular one raises `LinAlgError`."""
def inv_ex(A: Tensor, *, check_errors: bool = False, out: Any = None) -> _InverseInfo:
    """`inv`, with the position of each matrix's first zero pivot, from 1, in place of an error."""
def ldl_factor(input: Tensor, *, hermitian: bool = False, out: Any = None) -> _LDPivots:
    """Factorise the symmetric or Hermitian matrix whose lower triangle is given, for `ldl_solve`.

    The results are in the format of LAPACK's `sytrf`, and have no derivative."""
def ldl_factor_ex(input: Tensor, *, hermitian: bool = False, check_errors: bool = False, out: Any = None) -> _LDPivotsInfo:
    """`ldl_factor`, with the position of each matrix's first zero pivot, from 1, in place of an error."""
def ldl_solve(LD: Tensor, pivots: Tensor, B: Tensor, *, hermitian: bool = False, out: Any = None) -> Tensor:
    """Solve `A @ X = B`, given `ldl_factor(A)`."""
def lstsq(input: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None, out: Any = None) -> _SolutionResidualsRankSingularValues:
    """The shortest X that brings `input @ X` closest to `b`, dropping singular values below `rcond` times the largest.

    `driver` says which other results are not empty: the rank for `"gelsy"`, the squared residuals for `"gels"`, and
    both with the singular values for `"gelsd"` and `"gelss"`. Residuals need tall matrices of full rank. The default is
    `"gelsy"`, and on a GPU `"gels"`."""
def lu(A: Tensor, *, pivot: bool = True, out: Any = None) -> _PLU:
    """Factorise as `P @ L @ U`: a permutation, a lower triangle with ones on its diagonal, and an upper triangle."""
def lu_factor(A: Tensor, *, pivot: bool = True, out: Any = None) -> _LUPivots:
    """The L and U of `lu` in one matrix, and the row, from 1, that each row was swapped with in turn."""
def lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False, out: Any = None) -> _LUPivotsInfo:
    """`lu_factor`, with the position of each matrix's first zero pivot, from 1, in place of an error."""
def lu_solve(LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False, out: Any = None) -> Tensor:
    """Solve `A @ X = B`, or without `left`, `X @ A = B`, given `lu_factor(A)`. With `adjoint`, `A.mH` stands for A."""
def matmul(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`torch.matmul`."""
def matrix_exp(input: Tensor, *, out: Any = None) -> Tensor:
    """The exponential of each square matrix: the sum of `matrix_power(input, k) / k!`."""
def matrix_norm(input: Tensor, ord: Any = 'fro', dim: Ints = ..., keepdim: bool = False, *, dtype: DType | None = None, out: Any = None) -> Tensor:
    """The norm of the matrices that two dimensions span: `"fro"`, `"nuc"`, or plus or minus 1, 2 or infinity."""
def matrix_power(input: Tensor, n: int, *, out: Any = None) -> Tensor:
    """The product of `n` copies of a square matrix, or of its inverse if `n` is negative."""
def matrix_rank(input: Tensor, tol: Operand | None = None, hermitian: bool = False, *, atol: Operand | None = None, rtol: Operand | None = None, out: Any = None) -> Tensor:
    """The number of singular values above `atol`, and above `rtol` times the largest. `tol` is `atol` alone.

    Unless `atol` is positive, `rtol` defaults to the dtype's precision times the longer side."""
def multi_dot(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """The product of a chain of matrices, in the cheapest order. The first and the last may be vectors."""
def norm(input: Tensor, ord: Any = None, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None, out: Any = None) -> Tensor:
    """`matrix_norm` over two dimensions and `vector_norm` over one. Without `ord` and `dim`, the 2-norm of it all."""
def pinv(input: Tensor, rcond: Operand | None = None, hermitian: bool = False, *, atol: Operand | None = None, rtol: Operand | None = None, out: Any = None) -> Tensor:
    """The pseudoinverse, from the singular values that `matrix_rank` would count. `rcond` is `rtol` alone."""
def qr(A: Tensor, mode: str = 'reduced', *, out: Any = None) -> _QR:
    """Factorise as `Q @ R`: orthonormal columns and an upper triangle.

    Q is square in the mode `"complete"`, no wider than A in `"reduced"`, and empty in `"r"`."""
def slogdet(A: Tensor, *, out: Any = None) -> _SignLogabsdet:
    """The sign of each determinant and the logarithm of its magnitude, which does not overflow where `det` would."""
def solve(A: Tensor, B: Tensor, *, left: bool = True, out: Any = None) -> Tensor:
    """Solve `A @ X = B`, or without `left`, `X @ A = B`. B may be one vector, or one for each matrix."""
def solve_ex(A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False, out: Any = None) -> _ResultInfo:
    """`solve`, with the position of each matrix's first zero pivot, from 1, in place of an error."""
def solve_triangular(input: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False, out: Any = None) -> Tensor:
    """Solve `input @ X = B`, or without `left`, `X @ input = B`.

    Only one triangle of `input` is read, and with `unitriangular` its diagonal counts as ones."""
def svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None, out: Any = None) -> _USVh:
    """Factorise as `U @ diag(S) @ Vh`, with S falling. Without `full_matrices`, U and Vh are cut to fit S."""
def svdvals(A: Tensor, *, driver: str | None = None, out: Any = None) -> Tensor:
    """The singular values, from the largest down."""
def tensorinv(input: Tensor, ind: int = 2, *, out: Any = None) -> Tensor:
    """The inverse under `tensordot`, with the first `ind` dimensions as rows and the others as columns."""
def tensorsolve(input: Tensor, other: Tensor, dims: Ints | None = None, *, out: Any = None) -> Tensor:
    """The X for which `tensordot(input, X, X.ndim)` is `other`, once `dims` of `input` are moved to the end."""
def vander(x: Tensor, *, N: int | None = None, out: Any = None) -> Tensor:
    """The powers from 0 to `N - 1` of each element, along a new last dimension. N defaults to the vectors' length."""
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1, out: Any = None) -> Tensor:
    """The dot products along `dim`, with `x` conjugated. The two broadcast."""
def vector_norm(x: Tensor, ord: float = 2.0, dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None, out: Any = None) -> Tensor:
    """The norm of order `ord` of the elements over `dim`, taken as one vector."""

class _LInfo(NamedTuple):
    L: Tensor
    info: Tensor

class _LDPivots(NamedTuple):
    LD: Tensor
    pivots: Tensor

class _LDPivotsInfo(NamedTuple):
    LD: Tensor
    pivots: Tensor
    info: Tensor

class _LUPivots(NamedTuple):
    LU: Tensor
    pivots: Tensor

class _LUPivotsInfo(NamedTuple):
    LU: Tensor
    pivots: Tensor
    info: Tensor

class _PLU(NamedTuple):
    P: Tensor
    L: Tensor
    U: Tensor

class _QR(NamedTuple):
    Q: Tensor
    R: Tensor

class _USVh(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor

class _EigenvaluesEigenvectors(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor

class _InverseInfo(NamedTuple):
    inverse: Tensor
    info: Tensor

class _ResultInfo(NamedTuple):
    result: Tensor
    info: Tensor

class _SignLogabsdet(NamedTuple):
    sign: Tensor
    logabsdet: Tensor

class _SolutionResidualsRankSingularValues(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor
