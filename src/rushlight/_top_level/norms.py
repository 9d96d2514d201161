"""The older norms, of vectors and matrices alike."""

from __future__ import annotations

from typing import Any

from .._base.typing import DType, Ints, Tensor
from .._dispatch.definitions import composite
from .._dispatch.rules import FLOAT32_ON_GPU, REDUCES_STORED
from .._ops.reductions.norms import vector_norm, widened


@composite(follows_out=False, autocast=FLOAT32_ON_GPU, sparse=REDUCES_STORED)
def norm(
    input: Tensor, p: Any = "fro", dim: Ints | None = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """The `p`-norm over `dim`, taken as one vector. `"fro"` is 2, and `"nuc"` the nuclear norm of matrices."""
    if p == "nuc":
        from ..linalg import matrix_norm  # Not at the top, so that the common norms do not load it.

        return matrix_norm(input, p, (-2, -1) if dim is None else dim, keepdim, dtype=dtype)
    if isinstance(p, str) and p != "fro":
        raise RuntimeError(f"p must be a number, 'fro' or 'nuc', not {p!r}")
    return vector_norm(widened(input, dtype), 2 if p is None or p == "fro" else p, dim, keepdim)


@norm.rule("graph")
def _(aten: Any, input: Tensor, p: Any, dim: Ints | None, keepdim: bool, dtype: DType | None) -> Tensor:
    if p == "nuc":
        return aten.linalg_matrix_norm.str_ord(input, p, (-2, -1) if dim is None else dim, keepdim, dtype=dtype)
    return aten.linalg_vector_norm.default(input, 2 if p in (None, "fro") else p, dim or None, keepdim, dtype=dtype)


@composite(method=False)
def frobenius_norm(input: Tensor, dim: Ints, keepdim: bool = False) -> Tensor:
    """The Euclidean norm over one or two dimensions."""
    if len(dim) > 2:
        raise RuntimeError(f"expected at most two dimensions, got {list(dim)}")
    return norm(input, 2, dim, keepdim)


@composite(method=False, graph=False)
def nuclear_norm(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    """The sum of the singular values of the matrices that two dimensions span, by default the last."""
    dim, keepdim = (None, dim) if isinstance(dim, bool) else (dim, keepdim)
    return norm(input, "nuc", dim, keepdim)


@composite(method=False)
def norm_except_dim(v: Tensor, pow: int = 2, dim: int = 0) -> Tensor:
    """The `pow`-norm of each slice along `dim`, shaped to broadcast with `v`. -1 asks for that of the whole."""
    if dim == -1:
        return norm(v, pow)
    slices = v.movedim(dim, 0).unsqueeze(-1).flatten(1)
    norms = norm(slices, pow, 1).view(-1, *[1] * (v.ndim - 1)).movedim(0, dim)
    return norms
