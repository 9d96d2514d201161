"""Where the stored elements of a sparse tensor lie, in each of the five layouts.

A program can write to the indices at any time, and by routes that leave no trace. So whatever reads them checks them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from ..._base.layouts import layout as Layout
from ..._base.layouts import sparse_bsc, sparse_bsr, sparse_coo, sparse_csc, sparse_csr
from ..._base.typing import Device, Tensor
from ..._ops.indexing.sparse_indices import coordinates_rise, expand_rows, flatten_coordinates
from ..._ops.memory.ranges import arange
from ..._ops.shape.join import cat, stack

LAYOUTS = (sparse_coo, sparse_csr, sparse_csc, sparse_bsr, sparse_bsc)
BLOCKED = (sparse_bsr, sparse_bsc)
BY_COLUMNS = (sparse_csc, sparse_bsc)
TRANSPOSED = {sparse_csr: sparse_csc, sparse_csc: sparse_csr, sparse_bsr: sparse_bsc, sparse_bsc: sparse_bsr}


class Pattern(NamedTuple):
    """COO has `indices` of shape (dimensions, nnz). A compressed layout has `pointers`, and `indices` of (*batch, nnz).

    The values have the shape (*batch, nnz, *blocksize, *dense).
    """

    layout: Layout
    shape: tuple[int, ...]  # The batch and sparse dimensions. The values give the dense ones.
    indices: Tensor
    is_coalesced: bool = True  # Sorted, and with no repeats. The compressed layouts always claim it.
    pointers: Tensor = None  # type: ignore[assignment]
    blocksize: tuple[int, ...] = ()

    @property
    def nnz(self) -> int:
        return self.indices.size(-1)

    @property
    def batch(self) -> tuple[int, ...]:
        return () if self.pointers is None else self.shape[:-2]

    @property
    def grid(self) -> tuple[int, ...]:
        """The shape, counted in blocks."""
        if not self.blocksize:
            return self.shape
        return (*self.batch, self.shape[-2] // self.blocksize[0], self.shape[-1] // self.blocksize[1])

    @property
    def entry_ndim(self) -> int:
        """How many dimensions of the values come before the dense ones."""
        return 1 if self.pointers is None else self.indices.ndim + len(self.blocksize)

    def is_shared_with(self, other: Pattern) -> bool:
        """Whether both are read from the same memory in the same way."""
        return self is other or (
            (self.layout, self.shape) == (other.layout, other.shape)
            and self.indices.is_set_to(other.indices)
            and (self.pointers is None or self.pointers.is_set_to(other.pointers))
        )

    def equals(self, other: Pattern) -> bool:
        """Whether both list the same places in the same order."""
        if self.is_shared_with(other):
            return True
        forms = [(each.layout, each.shape, each.blocksize, each.indices.device) for each in (self, other)]
        if forms[0] != forms[1] or self.indices.is_meta or not self.indices.equal(other.indices):
            return False
        return self.pointers is None or self.pointers.equal(other.pointers)

    def cells(self) -> Tensor:
        """The coordinates in the `grid` of each stored element or block, as columns. Their range is not checked."""
        if self.pointers is None:
            return self.indices
        pair = [expand_rows(self.pointers, self.nnz).view(-1).long(), self.indices.reshape(-1).long()]
        places = unravel(arange(math.prod(self.batch), device=self.indices.device), self.batch) if self.batch else None
        cells = stack(pair[::-1] if self.layout in BY_COLUMNS else pair)
        return cells if places is None else cat([places.repeat_interleave(self.nnz, 1), cells])

    def coordinates(self) -> Tensor:
        """The checked coordinates of each stored element, as columns, in the order of the values."""
        coordinates_rise(cells := self.cells(), self.grid)
        if not self.blocksize:
            return cells
        size = math.prod(self.blocksize)
        spread = cells[:, :, None].repeat(1, 1, size)
        offsets = unravel(arange(size, device=cells.device), self.blocksize)
        spread[-2:].mul_(cells.new_tensor(self.blocksize).view(2, 1, 1)).add_(offsets[:, None])
        return spread.flatten(1)

    def positions(self) -> Tensor:
        """The checked position of each stored element in the flattened `shape`."""
        return flatten_coordinates(self.coordinates() if self.blocksize else self.cells(), self.shape)

    def flat(self, values: Tensor) -> Tensor:
        """The values, with one row for each stored element."""
        return values if self.entry_ndim == 1 else values.flatten(0, self.entry_ndim - 1)

    def unflat(self, rows: Tensor) -> Tensor:
        if self.entry_ndim == 1:
            return rows
        return rows.reshape(*self.indices.shape, *self.blocksize, *rows.shape[1:])

    def mapped(self, function: Callable[[Tensor], Tensor]) -> Pattern:
        pointers = self.pointers if self.pointers is None else function(self.pointers)
        return Pattern(self.layout, self.shape, function(self.indices), self.is_coalesced, pointers, self.blocksize)

    def copy(self, device: Device | None = None) -> Pattern:
        """A result that is no view needs indices of its own, since a program may write to them."""
        return self.mapped(Tensor.clone if device in (None, self.indices.device) else lambda each: each.to(device))


def coo(indices: Tensor, shape: tuple[int, ...], is_coalesced: bool = False) -> Pattern:
    """`shape` may go on with the dense dimensions."""
    sparse_dim, nnz = indices.shape
    return Pattern(sparse_coo, tuple(shape[:sparse_dim]), indices, is_coalesced or nnz < 2)


def unravel(positions: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The coordinates, as columns, of positions in a flattened shape."""
    coordinates = positions.new_empty((len(shape), len(positions)))
    for dim in range(len(shape) - 1, 0, -1):
        outer = positions // max(shape[dim], 1)
        coordinates[dim], positions = positions.sub(outer, alpha=shape[dim]), outer
    coordinates[:1] = positions
    return coordinates


def rises(positions: Tensor) -> bool:
    """Whether each is above the one before it."""
    return positions.is_meta or bool((positions[1:] > positions[:-1]).all())


def is_sorted(coordinates: Tensor, shape: tuple[int, ...]) -> bool:
    """Whether the positions of these columns rise. It checks their range too."""
    return coordinates.is_meta or bool(coordinates_rise(coordinates, shape))
