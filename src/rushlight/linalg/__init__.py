"""Linear algebra. Leading dimensions are batches."""

from .._errors import LinAlgError
from ._inverse import det, inv
from ._norms import matrix_norm, norm, vector_norm
from ._svd import svd, svdvals

__all__ = ["LinAlgError", "det", "inv", "matrix_norm", "norm", "svd", "svdvals", "vector_norm"]
