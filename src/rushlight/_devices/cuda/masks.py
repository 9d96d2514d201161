"""Stream compaction. The size of the result depends on the data, so these wait for the GPU."""

from __future__ import annotations

from ... import _core
from ..._base import dtypes as _dtypes
from ..._core import Tensor
from .kernel import THREADS, WARP, Kernel, blocks_for, moved_as
from .lines import scan

__all__ = ["compress", "nonzero"]

_count_selected = Kernel("masks.cu", "count_selected")
_compress = Kernel("masks.cu", "compress")
_list_coordinates = Kernel("masks.cu", "list_coordinates")

# As `kStretch` in `masks.cu`.
STRETCH = 16 * WARP


def _count(mask: Tensor) -> tuple[int, Tensor, int]:
    """How many blocks cover the mask, how many true elements precede each warp, and how many there are in all."""
    blocks = blocks_for(mask.numel() or 1, STRETCH * THREADS // WARP)
    counts, starts = (_core.empty((blocks * THREADS // WARP + 1,), _dtypes.int64, mask.device) for _ in range(2))
    _count_selected[_dtypes.int64](blocks, THREADS, counts, mask, mask.numel())
    scan("sum", starts, counts, 0)
    return blocks, starts, starts[-1].item()


def nonzero(mask: Tensor) -> Tensor:
    blocks, starts, count = _count(mask)
    out = _core.empty((count, mask.ndim), _dtypes.int64, mask.device)
    if out.numel():
        _list_coordinates[mask.ndim](blocks, THREADS, out, starts, mask, mask.numel(), mask.shape)
    return out


def compress(input: Tensor, mask: Tensor) -> Tensor:
    mask = mask.to(input.device, _dtypes.bool)
    blocks, starts, count = _count(mask)
    out = _core.empty((count,), input.dtype, input.device)
    _compress[moved_as(out.dtype)](blocks, THREADS, out, starts, mask, mask.numel(), input)
    return out
