"""A sparse tensor of any layout as the one matrix that the primitives of products take."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ..._base.layouts import sparse_coo, sparse_csr
from ..._base.typing import Tensor
from ..._ops.indexing.sparse_indices import compress_rows, flatten_coordinates, sort_rows
from ..._ops.products.sparse import COLUMNS, NEITHER, ROWS, TRANSPOSED, coordinates_of, spmm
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
            return Matrix(values, *pattern.indices.unbind(), NEITHER, *shape, pattern.is_coalesced)
        if pattern.layout is sparse_csr:
            return Matrix(values, pattern.pointers, pattern.indices, ROWS, *shape)
        return Matrix(values, pattern.indices, pattern.pointers, COLUMNS, *shape)
    coordinates, count = pattern.coordinates(), math.prod(shape[:-2])
    matrices = flatten_coordinates(coordinates[:-2], shape[:-2])
    rows, columns = (coordinates[dim].add(matrices, alpha=shape[dim]) for dim in (-2, -1))
    is_sorted = pattern.is_coalesced and pattern.layout in (sparse_coo, sparse_csr)
    return Matrix(pattern.flat(values), rows, columns, NEITHER, count * shape[-2], count * shape[-1], is_sorted)
