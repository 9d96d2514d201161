"""The mathematics that both forms of weight normalisation, and both of spectral normalisation, share."""

from __future__ import annotations

from ..._base.dtypes import promote_types
from ..._base.typing import Ints, Tensor
from ..._dispatch.definitions import with_node_name
from ..._ops.reductions.norms import scaled_norm
from ..._ops.reductions.rescaling import times_scaled
from ...autograd.grad_mode import no_grad
from .. import functional as F
from ..modules.conv import _ConvTransposeNd
from ..modules.module import Module


def _slice_dims(weight: Tensor, dim: int | None) -> Ints | None:
    """Those that a slice along `dim` spans. None asks for the whole, and so, as in PyTorch, does -1."""
    if dim is None or dim == -1:
        return None
    kept = range(weight.ndim)[dim]
    return tuple(each for each in range(weight.ndim) if each != kept)


def slice_norms(weight: Tensor, dim: int | None) -> Tensor:
    dims = _slice_dims(weight, dim)
    return weight.abs() if dims == () else weight.norm(2, dims, dims is not None)


def with_norms(norms: Tensor, weight: Tensor, dim: int | None) -> Tensor:
    """Give each slice of `weight` its norm."""
    dims = _slice_dims(weight, dim)
    if dims == ():
        return weight / weight.abs() * norms
    _, length, scale = scaled_norm(weight, 2, dims)
    result = times_scaled(weight, scale, norms / length)
    return with_node_name(result.to(promote_types(weight.dtype, norms.dtype)), "MulBackward0")


def output_dim(module: Module, dim: int | None) -> int:
    return int(isinstance(module, _ConvTransposeNd)) if dim is None else dim


def check_iterations(count: int) -> int:
    if count <= 0:
        raise ValueError(f"n_power_iterations must be positive, got {count}")
    return count


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.size(dim), -1)


def random_directions(matrix: Tensor, eps: float) -> list[Tensor]:
    """First guesses at the left and the right singular vector."""
    return [F.normalize(matrix.new_empty(size).normal_(), dim=0, eps=eps) for size in matrix.shape]


@no_grad()
def refine(matrix: Tensor, target: Tensor, source: Tensor, count: int, eps: float) -> None:
    """Take power iterations in place, each of which updates `target` first."""
    for _ in range(count):
        target.copy_(F.normalize(matrix @ source, dim=0, eps=eps))
        source.copy_(F.normalize(matrix.mH @ target, dim=0, eps=eps))


def singular_value(matrix: Tensor, left: Tensor, right: Tensor) -> Tensor:
    # The copies let a later call refine the vectors before this one has been differentiated.
    return left.clone().vdot(matrix @ right.clone())
