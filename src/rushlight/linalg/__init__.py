"""Linear algebra. Leading dimensions are batches."""

from .._base.errors import LinAlgError
from .._names.publish import claim as _claim
from .._ops.linalg.determinant import det, slogdet
from .._ops.linalg.eigen import eig, eigh, eigvals, eigvalsh
from .._ops.linalg.inverse import inv, inv_ex, solve, solve_ex, tensorinv, tensorsolve
from .._ops.linalg.least_squares import lstsq, matrix_rank, pinv
from .._ops.linalg.lu import lu, lu_factor, lu_factor_ex, lu_solve
from .._ops.linalg.norms import cond, matrix_norm, norm, vector_norm
from .._ops.linalg.powers import matrix_exp, matrix_power
from .._ops.linalg.products import cross, diagonal, matmul, multi_dot, vander, vecdot
from .._ops.linalg.qr import householder_product, qr
from .._ops.linalg.svd import svd, svdvals
from .._ops.linalg.symmetric import cholesky, cholesky_ex, ldl_factor, ldl_factor_ex, ldl_solve
from .._ops.linalg.triangular import solve_triangular

__all__ = [
    "LinAlgError", "cholesky", "cholesky_ex", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh",
    "householder_product", "inv", "inv_ex", "ldl_factor", "ldl_factor_ex", "ldl_solve", "lstsq", "lu", "lu_factor",
    "lu_factor_ex", "lu_solve", "matmul", "matrix_exp", "matrix_norm", "matrix_power", "matrix_rank", "multi_dot",
    "norm", "pinv", "qr", "slogdet", "solve", "solve_ex", "solve_triangular", "svd", "svdvals", "tensorinv",
    "tensorsolve", "vander", "vecdot", "vector_norm",
]  # fmt: skip

_claim(globals())
