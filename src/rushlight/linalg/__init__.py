"""Linear algebra. Leading dimensions are batches."""

from .._errors import LinAlgError
from .._publish import claim as _claim
from ._determinant import det, slogdet
from ._eigen import eig, eigh, eigvals, eigvalsh
from ._inverse import inv, inv_ex, solve, solve_ex, tensorinv, tensorsolve
from ._least_squares import lstsq, matrix_rank, pinv
from ._lu import lu, lu_factor, lu_factor_ex, lu_solve
from ._norms import cond, matrix_norm, norm, vector_norm
from ._powers import matrix_exp, matrix_power
from ._products import cross, diagonal, matmul, multi_dot, vander, vecdot
from ._qr import householder_product, qr
from ._svd import svd, svdvals
from ._symmetric import cholesky, cholesky_ex, ldl_factor, ldl_factor_ex, ldl_solve
from ._triangular import solve_triangular

__all__ = [
    "LinAlgError", "cholesky", "cholesky_ex", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh",
    "householder_product", "inv", "inv_ex", "ldl_factor", "ldl_factor_ex", "ldl_solve", "lstsq", "lu", "lu_factor",
    "lu_factor_ex", "lu_solve", "matmul", "matrix_exp", "matrix_norm", "matrix_power", "matrix_rank", "multi_dot",
    "norm", "pinv", "qr", "slogdet", "solve", "solve_ex", "solve_triangular", "svd", "svdvals", "tensorinv",
    "tensorsolve", "vander", "vecdot", "vector_norm",
]  # fmt: skip

_claim(globals())
