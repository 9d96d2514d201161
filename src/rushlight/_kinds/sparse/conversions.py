"""From one layout to another. An element that was stored stays stored, even if it is zero."""

from __future__ import annotations

import math
from typing import Any

from ... import _core
from ..._base import dtypes as _dtypes
from ..._base.layouts import layout as Layout
from ..._base.layouts import sparse_coo, sparse_csc, sparse_csr
from ..._base.typing import DType, Tensor
from ..._core import Node
from ..._ops.indexing.sparse_indices import (
    compress_rows,
    expand_rows,
    flatten_coordinates,
    group_coordinates,
    sort_rows,
)
from ..._ops.products.sparse import coalesce_entries
from .bridge import Bridge, coalesced, dense, named, sample, sparse_from, values_of
from .invariants import is_in_order
from .pattern import BLOCKED, BY_COLUMNS, Pattern, coo, is_sorted, unravel
from .tensor import SparseTensor, wrap


def as_coo(tensor: Any) -> SparseTensor:
    """The same elements in the same order, as COO."""
    pattern = tensor._pattern
    if pattern.layout is sparse_coo:
        return tensor
    coordinates = pattern.coordinates() if pattern.blocksize else pattern.cells()
    is_coalesced = is_sorted(coordinates, pattern.shape) and (pattern.layout is sparse_csr or pattern.nnz < 2)
    return sparse_from(coo(coordinates, pattern.shape, is_coalesced), pattern.flat(values_of(tensor)))


def check_blocksize(shape: tuple[int, ...], layout: Layout, blocksize: tuple[int, ...]) -> None:
    if len(shape) < 2:
        raise RuntimeError(f"the layout {layout} needs two sparse dimensions, but has the sizes {list(shape)}")
    if (layout in BLOCKED) != bool(blocksize):
        raise RuntimeError(f"the layout {layout} {'takes no' if blocksize else 'needs a'} blocksize")
    if blocksize and (
        len(blocksize) != 2 or min(blocksize) < 1 or shape[-2] % blocksize[0] or shape[-1] % blocksize[1]
    ):
        raise RuntimeError(f"the blocksize {list(blocksize)} must be two divisors of the sizes {list(shape[-2:])}")


def _compressed(
    cells: Tensor, shape: tuple[int, ...], layout: Layout, blocksize: tuple[int, ...], index_dtype: DType
) -> Pattern:
    """The rows of `cells` are the batch's dimensions, the compressed one and the plain one. Its columns are sorted."""
    batch, axis = shape[:-2], -1 if layout in BY_COLUMNS else -2
    major, minor = cells[-2], cells[-1]
    if batch:
        count = math.prod(batch)
        nnz = cells.size(1) // max(count, 1)
        samples = flatten_coordinates(cells[:-2], batch)
        if not cells.is_meta and (samples.bincount(minlength=count) != nnz).any():
            raise RuntimeError(f"in the layout {layout}, each matrix of a batch must store as many elements")
        major, minor = major.reshape(*batch, nnz), minor.reshape(*batch, nnz)
    pointers = compress_rows(major, shape[axis] // (blocksize[axis] if blocksize else 1))
    return Pattern(layout, shape, minor.to(index_dtype).contiguous(), True, pointers.to(index_dtype), blocksize)


def _major_first(ndim: int, layout: Layout) -> list[int]:
    return [*range(ndim - 2), *((ndim - 1, ndim - 2) if layout in BY_COLUMNS else (ndim - 2, ndim - 1))]


def compress(tensor: Any, layout: Layout, blocksize: tuple[int, ...], index_dtype: DType | None = None) -> SparseTensor:
    """A tensor of any sparse layout in a compressed one."""
    source = tensor._pattern
    shape, index_dtype = source.shape, index_dtype or source.indices.dtype
    check_blocksize(shape, layout, blocksize)
    if len(shape) == 2 and {source.layout, layout} == {sparse_csr, sparse_csc}:
        return _recompressed(tensor, layout, index_dtype)
    if layout is sparse_csr:
        cells, rows = source.coordinates() if source.blocksize else source.cells(), source.flat(values_of(tensor))
        if not (source.is_coalesced and is_sorted(cells, shape)):
            cells, rows = coalesce_entries(cells, rows, shape)
    else:
        cells, rows = source.coordinates(), source.flat(values_of(tensor))
        order, grid = _major_first(len(shape), layout), shape
        if blocksize:
            # Each element becomes a block of its own, and those of one place are added up.
            steps = cells.new_tensor([1] * (len(shape) - 2) + list(blocksize))[:, None]
            grid, offsets = (*shape[:-2], shape[-2] // blocksize[0], shape[-1] // blocksize[1]), (cells % steps)[-2:]
            cells, rows = _in_blocks((cells // steps)[order], [grid[dim] for dim in order], offsets, rows, blocksize)
        else:
            cells, rows = coalesce_entries(cells[order], rows, tuple(grid[dim] for dim in order))
    pattern = _compressed(cells, shape, layout, blocksize, index_dtype)
    return sparse_from(pattern, rows.unflatten(0, pattern.indices.shape) if pattern.batch else rows)


def _recompressed(tensor: Any, layout: Layout, index_dtype: DType) -> SparseTensor:
    """From CSR to CSC or back, by a counting sort."""
    source = tensor._pattern
    pointers, order = sort_rows(source.indices, source.shape[layout in BY_COLUMNS])
    indices = expand_rows(source.pointers, source.nnz).index_select(0, order)
    pattern = Pattern(layout, source.shape, indices.to(index_dtype), True, pointers.to(index_dtype))
    return sparse_from(pattern, values_of(tensor).index_select(0, order))


def _in_blocks(
    cells: Tensor, grid: list[int], offsets: Tensor, rows: Tensor, blocksize: tuple[int, ...]
) -> tuple[Tensor, Tensor]:
    """The sorted cells that hold any element, and their blocks."""
    positions, slots = flatten_coordinates(cells, grid).unique(return_inverse=True)
    places = (slots * blocksize[0] + offsets[0]) * blocksize[1] + offsets[1]
    blocks = rows.new_zeros((len(positions) * math.prod(blocksize), *rows.shape[1:])).index_add(0, places, rows)
    return unravel(positions, tuple(grid)), blocks.view(len(positions), *blocksize, *rows.shape[1:])


def in_layout_of(tensor: Any, model: Pattern) -> SparseTensor:
    if model.layout is sparse_coo:
        return as_coo(tensor)
    return compress(tensor, model.layout, model.blocksize, model.indices.dtype)


def without_repeats(tensor: Any) -> SparseTensor:
    """For what is not linear in the values. A claim is checked, and one that is only out of order keeps its order."""
    pattern = tensor._pattern
    if not pattern.is_coalesced:
        return coalesced(tensor)
    if is_in_order(pattern) or group_coordinates(cells := pattern.cells(), pattern.grid)[0].shape == cells.shape:
        return tensor
    entries = sparse_from(coo(pattern.coordinates(), pattern.shape), pattern.flat(values_of(tensor)))
    return in_layout_of(coalesced(entries), pattern)


class Masking(Bridge):
    """The gradient keeps to the places of a pattern, or else only takes its layout."""

    is_masked: bool

    def _backward(self, grads: list[Any]) -> tuple[Tensor | None]:
        grad, pattern = grads[0], self.pattern
        if grad is None:
            return (None,)
        if not self.is_masked:
            return (convert(dense(grad), pattern.layout, pattern.blocksize, grad.ndim - len(pattern.shape)),)
        if not pattern.is_coalesced:
            pattern = coo(group_coordinates(pattern.indices, pattern.shape)[0], pattern.shape, True)
        return (sparse_from(pattern, sample(grad, pattern)),)


def masking(input: Tensor, result: Tensor, pattern: Pattern, name: str, is_masked: bool = True) -> Tensor:
    if input.requires_grad and _core.is_grad_enabled():
        node = named(Masking, name)()
        node.is_masked = is_masked
        node.record(input, result, pattern)
    return result


def densify(tensor: Any, is_masked: bool) -> Tensor:
    pattern = tensor._pattern
    positions, rows = pattern.positions(), pattern.flat(tensor._stored)
    total = rows.new_zeros(tensor.shape)
    total.view(math.prod(pattern.shape), *rows.shape[1:]).index_add_(0, positions, rows)
    return masking(tensor, total, pattern, "ToDenseBackward0", is_masked)


class Converted(Node):
    """The whole gradient of a conversion goes back, in the layout that the tensor had."""

    source: Pattern | None

    def _backward(self, grads: list[Any]) -> tuple[Tensor | None]:
        grad, source = grads[0], self.source
        if grad is None or source is None:
            return (grad if grad is None else dense(grad),)
        if grad._is_sparse_layout and source.batch:  # The matrices of the gradient may store unequal numbers.
            return (sparse_from(source, sample(grad, source)),)
        return (convert(grad, source.layout, source.blocksize) if grad._is_sparse_layout else grad,)


def convert(
    input: Any, layout: Layout, blocksize: tuple[int, ...], dense_dim: int = 0, node: str = "ToSparseBackward1"
) -> Tensor:
    """A tensor of any layout in a sparse one."""
    source = input._pattern if input._is_sparse_layout else None
    if source and source.layout is layout and blocksize in (source.blocksize, ()):
        return input
    is_recorded = input.requires_grad and _core.is_grad_enabled()
    plain = (wrap(source, input._stored) if source else _core.without_history(input)) if is_recorded else input
    if source is None:
        result = _from_dense(plain, layout, blocksize, dense_dim)
    else:
        result = as_coo(plain) if layout is sparse_coo else compress(plain, layout, blocksize)
    if is_recorded:
        converted = named(Converted, node)()
        converted.source = source
        converted._connect([input])
        converted._add_output(result, True, False)
    return result


def _from_dense(input: Tensor, layout: Layout, blocksize: tuple[int, ...], dense_dim: int) -> SparseTensor:
    """It stores each element, slice or block that is not all zero."""
    ndim = input.ndim - dense_dim
    shape, is_stored = tuple(input.shape[:ndim]), input.detach() != 0
    is_stored = is_stored.flatten(ndim).any(-1) if dense_dim else is_stored
    if layout is sparse_coo:
        pattern = coo(is_stored.nonzero().t().contiguous(), shape, True)
    else:
        if input.ndim < 2:
            raise IndexError(f"the layout {layout} needs two dimensions, but the shape is {list(input.shape)}")
        check_blocksize(shape, layout, blocksize)
        if blocksize:
            grid = shape[-2] // blocksize[0], blocksize[0], shape[-1] // blocksize[1], blocksize[1]
            is_stored = is_stored.reshape(*shape[:-2], *grid).any((-3, -1))
        cells = is_stored.permute(_major_first(ndim, layout)).nonzero().t()
        pattern = _compressed(cells, shape, layout, blocksize, _dtypes.int64)
    return sparse_from(pattern, sample(input, pattern).contiguous())


def in_layout_like(dense: Tensor, model: Any) -> Tensor:
    return convert(dense, model.layout, model._pattern.blocksize, model.dense_dim())


def storing_everything(model: Any) -> Tensor:
    """Ones, in the shape and the layout of a sparse tensor."""
    return in_layout_like(model._stored.new_ones(model.shape), model)


def empty_pattern(
    layout: Layout,
    shape: tuple[int, ...],
    device: Any,
    blocksize: tuple[int, ...] = (),
    index_dtype: DType = _dtypes.int64,
) -> Pattern:
    if layout is sparse_coo:
        return coo(_core.empty((len(shape), 0), index_dtype, device), shape, True)
    check_blocksize(shape, layout, blocksize)
    axis = -1 if layout in BY_COLUMNS else -2
    indices = _core.empty((*shape[:-2], 0), index_dtype, device)
    pointers = indices.new_zeros((*shape[:-2], shape[axis] // (blocksize[axis] if blocksize else 1) + 1))
    return Pattern(layout, shape, indices, True, pointers, blocksize)


def zeros_in(pattern: Pattern, dense_shape: tuple[int, ...], dtype: DType) -> SparseTensor:
    """A tensor with a pattern that stores nothing."""
    shape = (*pattern.batch, 0, *pattern.blocksize, *dense_shape)
    return sparse_from(pattern, _core.empty(shape, dtype, pattern.indices.device))
