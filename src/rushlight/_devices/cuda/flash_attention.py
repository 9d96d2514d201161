"""Flash attention in 16 bits on the tensor cores. It stores no scores and reads the heads where they lie."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._base import dtypes as _dtypes
from ..._core import Tensor
from .copies import row_major_copy
from .gpu import gpu_of
from .kernel import Kernel, blocks_for, power_of_two
from .layout import broadcast_strides, by_layout, words

_attend = Kernel("flash_attention.cu", "attend")
_attend_backward = Kernel("flash_attention.cu", "attend_backward")

# As `kTileThreads` and `kOwnRows` in `tiles.cuh`.
THREADS, OWN_ROWS = 128, 64
NARROWEST, WIDEST = 32, 128
# How many elements one access takes.
PACK = 8


def can_tile(result: Tensor, key: Tensor) -> bool:
    width = result.size(-1)
    return (
        result.dtype.itemsize == 2
        and result.ndim <= 4
        and width == key.size(-1) <= WIDEST
        and not width % PACK
        and gpu_of(result).capability >= (8, 0)
    )


@by_layout
def _plan_heads(operands: Sequence[Tensor | None], heads: int) -> tuple[bytes, bool]:
    """The fields of `Heads` after the address, and whether the rows are whole packs."""
    (matrices,) = operands
    steps = broadcast_strides(matrices, (1, 1, 1, 1) if matrices is None else (1, 1, 1, 1, *matrices.shape)[-4:])
    sharers = heads // matrices.size(-3) if matrices is not None and steps[1] else 1
    return words(*steps, sharers), steps[3] == 1 and not any(step % PACK for step in steps[:3])


def _in_packs(matrices: Tensor, heads: int) -> tuple[Tensor, bytes]:
    fields, is_packed = _plan_heads((matrices,), heads)
    if is_packed and not matrices._address() % (2 * PACK):
        return matrices, fields
    return _in_packs(row_major_copy(matrices), heads)


class Tiling:
    """The results must have contiguous rows and no gaps."""

    def __init__(
        self, result: Tensor, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, keep: Tensor | None,
        scale: float, keep_scale: float, is_causal: bool,
    ) -> None:  # fmt: skip
        samples, heads, queries, width = (1, 1, *result.shape)[-4:]
        self._heads, self._count, self._queries, self._keys = heads, samples * heads, queries, key.size(-2)
        self._kind = query.dtype, _dtypes.bool if mask is None else mask.dtype, max(power_of_two(width), NARROWEST)
        self._problem = (
            [_in_packs(each, heads) for each in (query, key, value)],
            [self._as_it_lies(each) for each in (mask, keep)],
            (heads, queries, self._keys, width, is_causal, float(scale), float(keep_scale)),
        )

    def _as_it_lies(self, matrices: Tensor | None) -> tuple[Any, bytes]:
        return matrices, _plan_heads((matrices,), self._heads)[0]

    def attend(self, out: Tensor, statistics: Tensor) -> None:
        grid = self._count * blocks_for(self._queries, OWN_ROWS)
        _attend[self._kind](grid, THREADS, statistics, self._as_it_lies(out), self._problem)

    def attend_backward(self, outs: Sequence[Tensor], grad: Tensor, overlaps: Tensor, statistics: Tensor) -> None:
        (of_query, of_key, of_value), given = map(self._as_it_lies, outs), _in_packs(grad, self._heads)
        for is_by_key, out, rows in (False, of_query, self._queries), (True, of_key, self._keys):
            grid = self._count * blocks_for(rows, OWN_ROWS)
            kernel = _attend_backward[(*self._kind, is_by_key)]
            kernel(grid, THREADS, statistics, overlaps, out, of_value, given, self._problem)
