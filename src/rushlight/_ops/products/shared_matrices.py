"""Folds the batch dimensions along which a matrix is broadcast into the rows or columns of the matrices that it meets.

Many thin products then become one, which reads the shared matrix once and makes one gradient for it.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..._base.typing import Tensor

ROWS, COLUMNS = -2, -1


def shared_dims(shared: Sequence[int], other: Sequence[int]) -> list[int]:
    """The batch dimensions, counted from the end, along which the first shape is broadcast to the second."""
    return [dim for dim in range(-len(other), -2) if other[dim] != 1 and (-dim > len(shared) or shared[dim] == 1)]


def beside(matrices: Tensor, dims: list[int], side: int) -> Tensor:
    """A view with `dims` right before the rows or the columns, which is the order of the elements in `folded`."""
    return matrices.movedim(dims, tuple(range(side - len(dims), side)))


def folded(matrices: Tensor, dims: list[int], side: int) -> Tensor:
    """The matrices along `dims`, joined by their rows or their columns. Those dimensions stay, with a size of 1."""
    shape = list(matrices.shape)
    for dim in dims:
        shape[dim], shape[side] = 1, shape[side] * shape[dim]
    return beside(matrices, dims, side).reshape(shape)


def unfolded(matrices: Tensor, dims: list[int], shape: Sequence[int]) -> Tensor:
    """Undoes a fold into the rows, which gives a tensor of this shape."""
    rest = [shape[dim] for dim in range(-len(shape), -2) if dim not in dims]
    parted = matrices.reshape((*rest, *(shape[dim] for dim in dims), *shape[-2:]))
    return parted.movedim(tuple(range(ROWS - len(dims), ROWS)), dims)


def summed_product(a: Tensor, b: Tensor, shape: Sequence[int]) -> Tensor:
    """`a @ b`, summed down to the batch of `shape`. Both factors must have the dimensions that are summed."""
    if a.ndim == len(shape) == 2 or a.shape[:-2] == (batch := shape[:-2]):
        return a @ b
    rows, depth, columns = a.size(-2), a.size(-1), b.size(-1)
    # Small products cost less than copies of their factors, but short floats would each be rounded before the sum.
    multiplications = max(a.numel() * columns, b.numel() * rows)
    is_small = multiplications <= 2 * depth * (a.numel() + b.numel()) and a.dtype._computed_as is a.dtype
    if is_small or not (dims := shared_dims(shape, a.shape)):
        product: Tensor = a @ b
        return product if product.shape[:-2] == batch else product.sum_to_size((*batch, rows, columns))
    product = folded(a.mT, dims, ROWS).mT @ folded(b, dims, ROWS)
    return product.view((*batch, rows, columns))
