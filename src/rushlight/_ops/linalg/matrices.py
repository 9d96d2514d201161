"""Small things to do with batches of matrices."""

from __future__ import annotations

from collections.abc import Callable

from ... import _core
from ..._base.typing import Sequence, Tensor
from ..products.shared_matrices import COLUMNS, beside, folded, shared_dims


def working_copy(matrices: Tensor, batch: Sequence[int] | None = None) -> Tensor:
    """An unrecorded contiguous copy for a kernel to overwrite, broadcast to `batch`."""
    shape = matrices.shape if batch is None else (*batch, *matrices.shape[-2:])
    out = _core.empty(shape, matrices.dtype, matrices.device)
    _core.kernels(out).copy(out, matrices)
    return out


def solved(matrices: Tensor, sides: Tensor, batch: Sequence[int], solve: Callable[[Tensor], object]) -> Tensor:
    """A copy of `sides` that `solve` has overwritten. Narrow sides that share one of the matrices are solved as one."""
    is_narrow = sides.ndim > 2 and sides.size(-1) < sides.size(-2)
    if not is_narrow or not (dims := shared_dims(matrices.shape, sides.shape)):
        solve(out := working_copy(sides, batch))
        return out
    out = _core.empty((*batch, *sides.shape[-2:]), sides.dtype, sides.device)
    solve(wide := working_copy(folded(sides.expand(out.shape), dims, COLUMNS)))
    target = beside(out, dims, COLUMNS)
    _core.kernels(out).copy(target, wide.view(target.shape))
    return out


def transposed(matrices: Tensor) -> Tensor:
    """The transpose for an operator's body to return: it does not count as a view."""
    return _core.transpose(matrices, -2, -1)


def diagonals(matrices: Tensor) -> Tensor:
    return matrices.diagonal(0, -2, -1)


def identity(like: Tensor, *shape: int) -> Tensor:
    out = like.new_zeros(shape)
    diagonals(out).fill_(1)
    return out


def with_diagonal(matrices: Tensor, values: Tensor) -> Tensor:
    out = matrices.clone()
    diagonals(out).copy_(values)
    return out


def or_zeros(grad: Tensor | None, result: Tensor) -> Tensor:
    return result.new_zeros(result.shape) if grad is None else grad
