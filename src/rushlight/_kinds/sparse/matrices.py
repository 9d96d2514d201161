"""A sparse tensor of any layout as the one matrix that the primitives of products take."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ..._base.layouts import sparse_bsr, sparse_coo, sparse_csr
from ..._base.typing import Tensor
from ..._ops.indexing.sparse_indices import compress_rows, flatten_coordinates, sort_rows
from ..._ops.memory.ranges import arange
from ..._ops.products.sparse import COLUMNS, NEITHER, ROWS, TRANSPOSED, coordinates_of, spmm
from ..._ops.shape.join import stack
from .bridge import values_of


class Matrix(NamedTuple):
    values: Tensor
    rows: Tensor
    columns: Tensor
    compressed: str
    height: int
    width: int
    is_sorted: bool = False  # By rows, where those are not compressed.

    def transposed(self) -> Matrix:
        return Matrix(self.values, self.columns, self.rows, TRANSPOSED[self.compressed], self.width, self.height)

    def times(self, dense: Tensor) -> Tensor:
        if self.is_sorted:
            return spmm(self.values, dense, compress_rows(self.rows, self.height), self.columns, ROWS, self.height)
        return spmm(self.values, dense, self.rows, self.columns, self.compressed, self.height)

    def in_csr(self) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """The values, and the pointers with the columns. Those may repeat, and come in any order."""
        if self.compressed == ROWS:
            return self.values, (self.rows, self.columns)
        if self.is_sorted:
            return self.values, (compress_rows(self.rows, self.height), self.columns)
        rows, columns = coordinates_of(self.rows, self.columns, self.compressed)
        pointers, order = sort_rows(rows, self.height)
        return self.values.index_select(0, order), (pointers, columns.index_select(0, order))


def matrix_of(tensor: Any) -> Matrix:
    """With the tensor's history. The matrices of a batch lie along the diagonal, and blocks are taken apart."""
    pattern, values = tensor._pattern, values_of(tensor)
    shape = pattern.shape
    if len(shape) != tensor.ndim:
        raise RuntimeError(f"a sparse factor must have no dense dimensions, but has {tensor.ndim - len(shape)}")
    if len(shape) == 2 and not pattern.blocksize:
        if pattern.layout is sparse_coo:
            rows, columns = pattern.indices.unbind()
            return Matrix(values, rows, columns, NEITHER, shape[0], shape[1], pattern.is_coalesced)
        if pattern.layout is sparse_csr:
            return Matrix(values, pattern.pointers, pattern.indices, ROWS, *shape)
        return Matrix(values, pattern.indices, pattern.pointers, COLUMNS, *shape)
    coordinates, count = pattern.coordinates(), math.prod(shape[:-2])
    matrices = flatten_coordinates(coordinates[:-2], shape[:-2])
    rows, columns = (coordinates[dim].add(matrices, alpha=shape[dim]) for dim in (-2, -1))
    is_sorted = pattern.is_coalesced and pattern.layout in (sparse_coo, sparse_csr)
    return Matrix(pattern.flat(values), rows, columns, NEITHER, count * shape[-2], count * shape[-1], is_sorted)


def sparse_times(tensor: Any, dense: Tensor, is_transposed: bool) -> Tensor:
    """`matrix_of(tensor)`, or its transpose, times a dense matrix."""
    pattern = tensor._pattern
    if not pattern.blocksize or tensor.ndim != 2 or (pattern.layout is sparse_bsr) == is_transposed:
        matrix = matrix_of(tensor)
        return (matrix.transposed() if is_transposed else matrix).times(dense)
    # The rows at one height in their blocks make a matrix in CSR, and all of those have one pattern.
    blocks = values_of(tensor).mT if is_transposed else values_of(tensor)
    width, height = blocks.size(2), tensor.size(int(is_transposed)) // blocks.size(1)
    starts = flatten_coordinates(pattern.indices[None], (len(dense) // width,)) * width
    columns = (starts[:, None] + arange(width, device=starts.device)).view(-1)
    pointers = pattern.pointers.long().clamp(-1, pattern.nnz + 1) * width
    products = [spmm(rows.flatten(), dense, pointers, columns, ROWS, height) for rows in blocks.unbind(1)]
    return stack(products, 1).flatten(0, 1)
