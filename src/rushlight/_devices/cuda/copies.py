"""Copies and fills: within a GPU, between two, and to and from the CPU."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ... import _core
from ..._base.typing import DType
from ..._core import Tensor
from . import pinned
from .elementwise import elementwise, identity
from .gpu import gpu_of
from .kernel import THREADS, Instance, Kernel, blocks_for, moved_as
from .layout import Axis, axes_of, broadcast_strides, by_layout, count_of, merged, offset_type, walk

__all__ = ["concatenate", "copy", "copy_soon", "fill", "fill_range"]

_fill_range = Kernel("copies.cu", "fill_range")
_join = Kernel("copies.cu", "join")
_transpose = Kernel("copies.cu", "transpose")

# As `kParts` and `kSide` in `copies.cu`.
PARTS = SIDE = 32
# Up to so many elements, the order of access hardly matters.
FEW = 1 << 12
# A larger part is copied by a launch of its own, which moves it in packs.
SMALL_PART = 1 << 18


@by_layout
def _plan_transposition(operands: Sequence[Tensor]) -> tuple[Instance, int, tuple[Any, ...]] | tuple[()]:
    """How to copy by tiles, if the two are contiguous along different axes that are long enough."""
    out, source = operands
    across, *others = merged(axes_of(out.shape, [broadcast_strides(each, out.shape) for each in operands]), 2)
    down = next((axis for axis in others if axis.strides[1] == 1), None)
    if not down or across.strides[0] != 1 or min(across.size, down.size) < SIDE // 2 or out.dtype is not source.dtype:
        return ()
    others.remove(down)
    tiles = [
        Axis(blocks_for(axis.size, SIDE), tuple(SIDE * stride for stride in (*axis.strides, *counts)))
        for axis, counts in ((across, (1, 0)), (down, (0, 1)))
    ]
    tiles += [Axis(size, (*strides, 0, 0)) for size, strides in others]
    tiles_type, steps = walk(tiles, offset_type(tiles))
    geometry = steps, across.size, down.size, down.strides[0], across.strides[1]
    return _transpose[moved_as(out.dtype), tiles_type], count_of(tiles), geometry


def _is_plain(out: Tensor, source: Tensor) -> bool:
    """Whether copying the bytes copies the elements."""
    is_alike = out.dtype is source.dtype and out.shape == source.shape
    return is_alike and (
        (out._is_row_major and source._is_row_major) or (out.stride() == source.stride() and _core.is_dense(out))
    )


def _transfer(out: Tensor, source: Tensor, waits: bool) -> None:
    to, start, nbytes = out._address(), source._address(), out.numel() * out.dtype.itemsize
    gpu = gpu_of(source if out.is_cpu else out)
    stream = gpu.current.stream
    if out.is_cpu:
        gpu.context.download(to, start, nbytes, stream)
    elif source.is_cpu:
        gpu.context.upload(to, start, nbytes, stream)
    else:
        peer = gpu_of(source)
        gpu.order(stream, peer.current.stream, peer)
        gpu.context.copy_from_peer(to, peer.context, start, nbytes, stream)
        return peer.order(peer.current.stream, stream, gpu)
    host = out if out.is_cpu else source
    if not waits and pinned.is_pinned(host):
        pinned.hold(gpu, host)
    elif host is out:
        gpu.finish(stream)


def _start_copy(out: Tensor, source: Tensor, waits: bool) -> None:
    if out.device is source.device and out.numel() > FEW and (plan := _plan_transposition((out, source))):
        instance, tiles, geometry = plan
        return instance(tiles, (SIDE, THREADS // SIDE), out, source, *geometry)
    if out.device is source.device or (source.is_cpu and not source.ndim):
        return elementwise(identity(out.dtype), (out,), (source,))
    if not out.numel():
        return None
    if _is_plain(out, source):
        return _transfer(out, source, waits)
    # The bytes cross as they lie on the CPU, so that a GPU does the casting and the rearranging.
    model = out if out.is_cpu else source
    sent = source
    if out.is_cpu or not _core.is_dense(source):
        sent = _core.empty_like(model, model.dtype, source.device)
        _core.kernels(source).copy(sent, source)
    if _is_plain(out, sent):
        return _transfer(out, sent, waits)
    received = _core.empty_like(sent, sent.dtype, out.device)
    _transfer(received, sent, waits)
    return _core.kernels(out).copy(out, received)


def copy(out: Tensor, source: Tensor) -> None:
    _start_copy(out, source, waits=True)
    if source.is_cpu:  # The driver returns before the bytes have arrived, and any stream may read them next.
        gpu = gpu_of(out)
        gpu.finish(gpu.current.stream)


def copy_soon(out: Tensor, source: Tensor) -> None:
    _start_copy(out, source, waits=False)


def row_major_copy(tensor: Tensor) -> Tensor:
    return _core.empty(tensor.shape, tensor.dtype, tensor.device).copy_(tensor)


def dense(out: Tensor, dtype: DType | None = None) -> Tensor:
    """`out` if it is contiguous and of `dtype`, or else a stand-in that is, to `deliver` later."""
    dtype = dtype or out.dtype
    return out if out._is_row_major and out.dtype is dtype else _core.empty(out.shape, dtype, out.device)


def deliver(out: Tensor, result: Tensor) -> None:
    if result is not out:
        copy(out, result)


def fill(out: Tensor, value: complex) -> None:
    elementwise(identity(out.dtype), (out,), (value,))


def fill_range(out: Tensor, start: float, step: float) -> None:
    counted = "double" if isinstance(start, float) or isinstance(step, float) else "Index"
    _fill_range[out.dtype, counted](blocks_for(out.numel()), THREADS, out, out.numel(), start, step)


def concatenate(out: Tensor, parts: Sequence[Tensor], dim: int) -> None:
    dim = _core.wrap_dim(dim, out.ndim)
    inner, start, small = math.prod(out.shape[dim + 1 :]), 0, []
    for part in parts:
        if count := part.numel():
            length = part.size(dim)
            if count < SMALL_PART and part._is_row_major and out._is_row_major and part.dtype is out.dtype:
                small.append((part, count, start * inner, length * inner))
            else:
                copy(_core.narrow(out, dim, start, length), part)
            start += length
    for first in range(0, len(small), PARTS):
        batch = small[first : first + PARTS]
        grid = blocks_for(max(count for _, count, _, _ in batch)), len(batch)
        _join[moved_as(out.dtype)](grid, THREADS, out, start * inner, (batch, bytes(32 * (PARTS - len(batch)))))
