"""The mathematics that both forms of weight normalisation, and both of spectral normalisation, share."""

from __future__ import annotations

from ..._typing import Tensor
from ...autograd.grad_mode import no_grad
from .. import functional as F
from ..modules.conv import _ConvTransposeNd
from ..modules.module import Module


def slice_norms(weight: Tensor, dim: int | None) -> Tensor:
    """The norm of each slice along `dim`. None asks for that of the whole, and so, as in PyTorch, does -1."""
    if dim is None or dim == -1:
        return weight.norm()
    kept = range(weight.ndim)[dim]
    others = [each for each in range(weight.ndim) if each != kept]
    return weight.norm(2, others, True) if others else weight.abs()


def with_norms(norms: Tensor, direction: Tensor, dim: int | None) -> Tensor:
    return direction * (norms / slice_norms(direction, dim))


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
