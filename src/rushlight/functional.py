"""A second home of some functions, from which programs import them. The layers' functions are in `nn.functional`."""

from rushlight import (
    Tensor, atleast_1d, atleast_2d, atleast_3d, block_diag, broadcast_shapes, broadcast_tensors, cartesian_prod, cdist,
    chain_matmul, einsum, istft, lu, meshgrid, norm, pca_lowrank, split, stft, svd_lowrank, tensordot, unique,
    unique_consecutive, unravel_index,
)  # fmt: skip
from rushlight.nn import functional as F
